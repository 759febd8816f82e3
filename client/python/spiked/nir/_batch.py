"""A data set as a batch of trials, with a condition for each sample.

A trial returns only spikes. So for each real output value, 64 added neurons fire its binary digits.
"""

from __future__ import annotations

import math
from collections.abc import Iterator, Mapping
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray

from spiked._arguments import positive
from spiked._arrays import numbers, pack
from spiked.conditions import Condition
from spiked.descriptions import upload_populations
from spiked.errors import InvalidError
from spiked.inputs import Drive, Events, Input
from spiked.outputs import Spikes
from spiked.v1 import description_pb2 as pb

if TYPE_CHECKING:
    from spiked._progress import Progress
    from spiked.selection import Selection
    from spiked.server import Server

    from ._model import Model

_BITS, _MANTISSA_BITS, _LEAST_EXPONENT = 64, 53, -970
_BYTES_A_JOB = 1 << 26
_BYTES_AN_EVENT = 20
# A sign, 52 bits of magnitude and 11 of exponent. One bit is spare, as the logarithm is rounded.
_DIGITS = f"""
exponent = int(clip(floor(log(abs(value)) / log(2)), {_LEAST_EXPONENT}, 1023))
mantissa = 2 * round(abs(value) * pow(2, 50 - exponent)) + (value < 0)
word = where(i % {_BITS} < {_MANTISSA_BITS}, mantissa, exponent - {_LEAST_EXPONENT})
spike = word // worth % 2 == 1 and value != 0
"""
_WORTH = np.concatenate([2 ** np.arange(_MANTISSA_BITS), 2 ** np.arange(_BITS - _MANTISSA_BITS)])


def _add_digits(message: pb.Description, source: str, size: int) -> slice:
    """Returns the new neurons' places in the graph."""
    first, name = sum(p.count for p in message.populations), f"_digits_{len(message.populations)}"
    worth = pb.Field(name="worth", type=pb.FIELD_TYPE_I64, constant=True, values=pack(np.tile(_WORTH, size)))
    message.populations.add(name=name, first=first, count=size * _BITS, fields=[worth])
    message.stages.add(owner=name, label="digits", code=f"value = {source}.y[i // {_BITS}]{_DIGITS}")
    return slice(first, first + size * _BITS)


def _decoded(spikes: Spikes, place: slice, steps: int, is_real: bool) -> NDArray[Any]:
    own = (spikes.indices >= place.start) & (spikes.indices < place.stop)
    fired = np.zeros((steps, place.stop - place.start), bool)
    fired[spikes.steps[own], spikes.indices[own] - place.start] = True
    if not is_real:
        return fired
    words = np.packbits(fired, axis=1, bitorder="little").view("<u8").astype(np.int64)
    mantissa, exponent = words % 2**_MANTISSA_BITS, (words >> _MANTISSA_BITS) % 2 ** (_BITS - _MANTISSA_BITS)
    return np.asarray(np.ldexp(mantissa // 2 * (1 - mantissa % 2 * 2), exponent + _LEAST_EXPONENT - 50))


def _frames(model: Model, data: Any, is_held: bool) -> dict[str, NDArray[Any]]:
    """For each input: samples x frames x neurons."""
    given = data if isinstance(data, Mapping) else dict.fromkeys(list(model.inputs)[:1], data)
    if not given or given.keys() != model.inputs.keys():
        raise InvalidError(
            f"the data must be a dictionary with an array for each input: {list(model.inputs)}"
        )
    frames = {}
    for name, values in given.items():
        values, shape = numbers(values, f"the data for {name!r}"), model.shapes[name]
        own = [n for n in values.shape[1 if is_held else 2 :] if n > 1]
        fits = own in ([n for n in shape if n > 1], [math.prod(shape)])
        if not (fits and values.size and values.ndim >= 2 - is_held):
            axes = "samples" if is_held else "samples x steps"
            raise InvalidError(
                f"the data for {name!r} must be {axes} x {shape}, not {values.shape}"
                + "; for samples that do not change, give steps=" * (not is_held)
            )
        if not np.isfinite(values).all():
            raise InvalidError(f"the data for {name!r} is not finite")
        if model.inputs[name].name in model._spiking and ((values != 0) & (values != 1)).any():
            raise InvalidError(f"with spiking_inputs, the data for {name!r} must be 0 or 1")
        frames[name] = values.reshape(len(values), -1, math.prod(shape))
    if len({values.shape[:2] for values in frames.values()}) > 1:
        raise InvalidError("the inputs' data must have the same numbers of samples and of steps")
    return frames


def _input(neurons: Selection, frames: NDArray[Any]) -> tuple[Input, int]:
    """In the shorter form, and its bytes."""
    steps, positions = np.nonzero(frames)
    if len(frames) > 1 and 0 < len(steps) * _BYTES_AN_EVENT < 4 * frames.size:
        return Events(neurons[positions], steps, frames[steps, positions]), len(steps) * _BYTES_AN_EVENT
    return Drive(neurons, frames if len(steps) else frames[:1]), 8 * frames.size + 4 * len(neurons)


def _jobs(inputs: Mapping[str, Selection], frames: Mapping[str, NDArray[Any]]) -> Iterator[list[Condition]]:
    """One, unless the data is too large for a request."""
    conditions, size = [], 0
    for sample in zip(*frames.values(), strict=True):
        made = [_input(inputs[name], own) for name, own in zip(frames, sample, strict=True)]
        conditions.append(Condition(inputs={f"data-{k}": given for k, (given, _) in enumerate(made)}))
        if (size := size + sum(count for _, count in made)) > _BYTES_A_JOB:
            yield conditions
            conditions, size = [], 0
    if conditions:
        yield conditions


def run(
    model: Model, server: Server, data: Any, steps: int | None, progress: Progress
) -> dict[str, NDArray[Any]]:
    if not model.outputs:
        raise InvalidError("the graph has no Output node")
    frames = _frames(model, data, steps is not None)
    steps = next(iter(frames.values())).shape[1] if steps is None else positive(steps, "steps")
    message, places = model.message(), {}
    firsts = {population.name: population.first for population in message.populations}
    for name, population in model.outputs.items():
        places[name] = slice(firsts[population.name], firsts[population.name] + len(population))
        if population.name not in model._spiking:
            places[name] = _add_digits(message, population.name, len(population))
    graph = upload_populations(server, message)
    heard = graph.at(np.unique(np.concatenate([np.r_[place] for place in places.values()])))
    inputs = {name: graph.group(population.name) for name, population in model.inputs.items()}
    results: dict[str, list[NDArray[Any]]] = {name: [] for name in places}
    for conditions in _jobs(inputs, frames):
        options: Any = {"steps": steps, "conditions": conditions, "spikes": heard, "counts": False}
        for trial in graph.trials(message, progress=progress, **options):
            for name, place in places.items():
                values = _decoded(trial.spikes, place, steps, model.outputs[name].name not in model._spiking)
                results[name].append(values.reshape(steps, *model.shapes[name]))
    return {name: np.stack(samples) for name, samples in results.items()}
