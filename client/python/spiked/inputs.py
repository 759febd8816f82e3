"""Inputs: lists of neurons, each with a way to drive them. A network knows its inputs by name."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Mapping
from dataclasses import KW_ONLY, dataclass, replace
from typing import TYPE_CHECKING, Any, TypeAlias

import numpy as np
from numpy.typing import ArrayLike, NDArray

from . import selection
from ._arguments import by_name, flag, real, whole, wrong_type
from ._arrays import floats, integers, numbers, pack, reals
from .errors import InvalidError
from .selection import Neurons
from .times import Milliseconds, Time, in_steps, period, step_array
from .v1 import input_pb2 as pb

if TYPE_CHECKING:
    from .graph import Graph


class Input(ABC):
    """The base of all inputs."""

    @abstractmethod
    def _kind(self, dt_ms: float) -> dict[str, Any]:
        """The member of the message's `kind`, by its name."""

    def _message(self, name: str, graph: Graph, dt_ms: float) -> pb.Input:
        neurons = getattr(self, "neurons", graph.all)
        return pb.Input(name=name, neurons=selection.to_message(graph, neurons), **self._kind(dt_ms))


@dataclass(frozen=True, eq=False)
class Drive(Input):
    """Values added on every step (Tick), or steady depolarisations in mV (ExpLIF).

    `values` is one for all, one for each neuron, or frames x neurons. Each frame lasts `frame_steps`, and
    they repeat. The first begins at the step `origin`: by default, when the input takes effect.
    """

    neurons: Neurons
    values: ArrayLike = 0.0
    _: KW_ONLY
    frame_steps: Time = 1
    origin: Time | None = None

    def _kind(self, dt_ms: float) -> dict[str, Any]:
        drive = pb.Drive(
            values=pack(reals(self.values, "a drive's values")),
            frame_steps=period(self.frame_steps, dt_ms, "frame_steps", 32),
            origin=None if self.origin is None else in_steps(self.origin, dt_ms, "origin"),
        )
        return {"drive": drive}

    def _message(self, name: str, graph: Graph, dt_ms: float) -> pb.Input:
        shape, count = numbers(self.values, "a drive's values").shape, len(graph.indices(self.neurons))
        # The server sees no shape, so it would take a transposed array for other frames.
        if len(shape) > 2 or (shape not in ((), (1,)) and shape[-1] != count):
            raise InvalidError(f"drive {name!r} has {count} neurons, but values of shape {shape}")
        return super()._message(name, graph, dt_ms)


@dataclass(frozen=True, eq=False)
class Pulse(Input):
    """One amount for all the neurons, for the first `on_steps` of every `period`; always if that is 0.

    The first period begins at the step `origin`: by default, when the input takes effect.
    """

    neurons: Neurons
    amount: float
    _: KW_ONLY
    period: Time = 0
    on_steps: Time = 0
    origin: Time | None = None

    def _kind(self, dt_ms: float) -> dict[str, Any]:
        pulse = pb.Pulse(
            amount=real(self.amount, "amount"),
            period=in_steps(self.period, dt_ms, "period", 32),
            on_steps=in_steps(self.on_steps, dt_ms, "on_steps", 32),
            origin=None if self.origin is None else in_steps(self.origin, dt_ms, "origin"),
        )
        if pulse.on_steps and not pulse.period:
            raise InvalidError("on_steps needs a period; for a single pulse, use a change with expires_after")
        return {"pulse": pulse}


@dataclass(frozen=True, eq=False)
class Vision(Input):
    """Drives each neuron with the luminance of the pixel nearest to (x, y), times the gain.

    Coordinates run from 0 (left, top) to 1, and x is mirrored where `left_eye` is true. An image is height x
    width, or that by 3 or 4 channels: integers from 0 to 255, or floats from 0 to 1.
    """

    neurons: Neurons
    x: ArrayLike
    y: ArrayLike
    _: KW_ONLY
    left_eye: ArrayLike = ()
    gain: float = 1.0
    image: ArrayLike | None = None

    def _kind(self, dt_ms: float) -> dict[str, Any]:
        vision = pb.Vision(
            x=pack(floats(self.x, np.float32, "x")),
            y=pack(floats(self.y, np.float32, "y")),
            left_eye=pack(integers(self.left_eye, np.uint8, "left_eye")),
            gain=real(self.gain, "gain"),
            image=None if self.image is None else image_message(self.image),
        )
        return {"vision": vision}


@dataclass(frozen=True, eq=False)
class Noise(Input):
    """Stands in for the Tick model's noise: `kicks` random neurons get `kick` on every step."""

    kicks: int
    kick: float

    def _kind(self, dt_ms: float) -> dict[str, Any]:
        return {"noise": pb.Noise(kicks=whole(self.kicks, "kicks", 32), kick=real(self.kick, "kick"))}


@dataclass(frozen=True, eq=False)
class Poisson(Input):
    """Random events for ExpLIF neurons.

    With `refractory=False` the neurons lose their refractory period, as in the protocol of Shiu et al.
    """

    neurons: Neurons
    rates_hz: ArrayLike
    _: KW_ONLY
    refractory: bool = True

    def _kind(self, dt_ms: float) -> dict[str, Any]:
        rates = pack(reals(self.rates_hz, "rates_hz"))
        return {
            "poisson": pb.Poisson(rates_hz=rates, waives_refractory=not flag(self.refractory, "refractory"))
        }


@dataclass(frozen=True, eq=False)
class Events(Input):
    """Event k adds `amounts[k]` to the membrane of the k-th neuron at `steps[k]`.

    Any of the three may be a single one, for all events.
    """

    neurons: Neurons
    steps: ArrayLike | Milliseconds
    amounts: ArrayLike

    def _kind(self, dt_ms: float) -> dict[str, Any]:
        steps, amounts = step_array(self.steps, dt_ms, "steps"), reals(self.amounts, "amounts")
        return {"events": pb.Events(steps=pack(steps), amounts=pack(amounts))}

    def _message(self, name: str, graph: Graph, dt_ms: float) -> pb.Input:
        indices, steps = graph.indices(self.neurons), step_array(self.steps, dt_ms, "steps").ravel()
        if 1 in (len(indices), len(steps)):
            indices, steps = np.broadcast_arrays(indices, steps)
        return Input._message(replace(self, neurons=graph.at(indices), steps=steps), name, graph, dt_ms)


@dataclass(frozen=True, eq=False)
class Silence(Input):
    """ExpLIF neurons that still fire, but whose spikes reach no one. Removing the input releases them."""

    neurons: Neurons

    def _kind(self, dt_ms: float) -> dict[str, Any]:
        return {"silence": pb.Silence()}


@dataclass(frozen=True, eq=False)
class Refractory(Input):
    """Refractory periods of their own for ExpLIF neurons."""

    neurons: Neurons
    periods_ms: ArrayLike

    def _kind(self, dt_ms: float) -> dict[str, Any]:
        return {
            "refractory": pb.Refractory(periods_ms=pack(floats(self.periods_ms, np.float64, "periods_ms")))
        }


Setting: TypeAlias = "Input | ArrayLike | None"
"""An input to define, new values or a new image for one that exists, or None to remove it."""


@dataclass(frozen=True, eq=False)
class Change:
    """A setting for one input, at a step (the next if None) and for a number of steps (for good if 0)."""

    name: str
    setting: Setting
    _: KW_ONLY
    at: Time | None = None
    expires_after: Time = 0


@dataclass(frozen=True)
class Reward:
    """Moves the gains of learning edges before this step runs."""

    amount: float
    _: KW_ONLY
    at: Time | None = None


def _pixels(image: NDArray[Any]) -> NDArray[Any]:
    """As U8 or F32, the two depths whose white level is certain."""
    if image.dtype == np.uint8:
        return image
    if image.dtype == np.uint16:
        raise InvalidError(
            "an image of uint16 may come from a camera of 10 to 16 bits, so its range is unknown: "
            "divide it by its white level, such as 65535, to get floats from 0 to 1"
        )
    white = 255 if image.dtype.kind in "iu" else 1
    pixels = image if white == 255 else floats(image, np.float32, "an image")
    if pixels.size and not 0 <= pixels.min() <= pixels.max() <= white:
        raise InvalidError(
            f"an image of {image.dtype} must have pixels from 0 to {white}, but this one's range is "
            f"{pixels.min():g} to {pixels.max():g}: give integers from 0 to 255, or floats from 0 to 1"
        )
    return pixels.astype(np.uint8) if white == 255 else pixels


def image_message(image: ArrayLike) -> pb.Image:
    pixels = _pixels(numbers(image, "an image"))
    if pixels.ndim not in (2, 3):
        raise InvalidError(f"an image is height x width, or that by channels, not of shape {pixels.shape}")
    channels = pixels.shape[2] if pixels.ndim == 3 else 1
    return pb.Image(height=pixels.shape[0], width=pixels.shape[1], channels=channels, pixels=pack(pixels))


def definitions(graph: Graph, dt_ms: float, inputs: Mapping[str, Input] | None) -> list[pb.Input]:
    named = by_name(inputs, "inputs")
    for name, definition in named:
        if not isinstance(definition, Input):
            raise wrong_type(definition, f"inputs[{name!r}]", "an input such as Drive")
    return [definition._message(name, graph, dt_ms) for name, definition in named]
