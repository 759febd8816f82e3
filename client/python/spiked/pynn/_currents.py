"""PyNN's current sources, as statements of the populations that they are injected into.

The current in a step is the source's at the step's beginning. Sources of one kind with different neurons
share a statement, whose parameters then have a value for each neuron.
"""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from copy import deepcopy
from dataclasses import dataclass, field
from typing import Any, ClassVar

import numpy as np
from pyNN import errors
from pyNN.parameters import ParameterSpace
from pyNN.standardmodels import electrodes

from spiked.descriptions import Field

from . import _simulator
from ._ends import ends_of
from ._traces import Trace
from ._values import (
    ACTIVE,
    NEVER,
    Array,
    Untranslated,
    Values,
    checked,
    milliseconds,
    nearest_steps,
    padded,
    renamed,
)


@dataclass(eq=False)
class Shared:
    """Sources of one kind that share a statement, each with its neurons."""

    name: str
    taken: Array
    sources: list[tuple[CurrentSource, Array]] = field(default_factory=list)

    def statements(self, step: int) -> tuple[str, dict[str, Field], dict[str, Field]]:
        """They add to the neurons' `injected`. Their parameters and state follow."""
        kind = type(self.sources[0][0])
        parameters, state = kind._fields(self.sources, len(self.taken), step)
        names = {name: f"{self.name}_{name}" for name in (*parameters, *state)}
        own = [{names[name]: it for name, it in fields.items()} for fields in (parameters, state)]
        return renamed(kind._code, **names), own[0], own[1]


class CurrentSource(Untranslated):
    _prefix: ClassVar[str]
    _code: ClassVar[str]

    def __init__(self, **parameters: Any) -> None:
        super().__init__(**parameters)
        self._state = _simulator.state
        self._values: Values = {}
        self._targets: list[tuple[Any, Array, Shared]] = []
        self._recorded: list[Array] | None = None  # from `_recorded_from`, run by run
        self._recorded_from = 0
        self.set_native_parameters(deepcopy(self.parameter_space))

    def __getattr__(self, name: str) -> Any:
        values = self.__dict__.get("_values", {})
        if name not in values:
            raise AttributeError(f"{type(self).__name__} has no parameter or attribute {name!r}")
        return values[name].copy() if values[name].ndim else float(values[name])

    def get_native_parameters(self) -> Any:
        return ParameterSpace({name: getattr(self, name) for name in self._values}, self.get_schema(), (1,))

    def set_native_parameters(self, parameters: Any) -> None:
        parameters.shape = (1,)
        values = dict(self._values)
        for name, given in parameters.evaluate(simplify=True).items():
            given = given.flat[0] if isinstance(given, np.ndarray) else given
            values[name] = checked(type(self).__name__, name, getattr(given, "value", given))
        self._values = self._accepted(values)
        for population, _, _ in self._targets:
            population._changed()

    def _accepted(self, values: Values) -> Values:
        return values

    def inject_into(self, cells: Any, location: Any = None) -> None:
        if location is not None:
            raise NotImplementedError(
                f"spiked has only point neurons, so no location {location!r} to inject at"
            )
        ends = ends_of(cells)
        if not all(end.population.celltype.injectable for end in ends):
            raise TypeError("Can't inject current into a spike source.")
        self._join(_simulator.state)
        for end in ends:
            alike = [s for s in end.population._currents if s.name.startswith(self._prefix)]
            shared = next((s for s in alike if not s.taken[end.positions].any()), None)
            if shared is None:
                shared = Shared(f"{self._prefix}{len(alike)}", np.zeros(end.population.size, bool))
                end.population._currents.append(shared)
            positions = np.unique(end.positions)
            shared.taken[positions] = True
            shared.sources.append((self, positions))
            self._targets.append((end.population, positions, shared))
            end.population._changed()

    def _join(self, state: Any) -> None:
        """A source may be made before `setup`, or serve one simulation after another."""
        if state is not self._state:
            self._state, self._targets, self._recorded = state, [], None
            self._reset()
        state.current_sources[id(self)] = self

    def _numbers(self) -> dict[str, float]:
        """What its statement reads."""
        numbers = {name: float(value) for name, value in self._values.items()}
        first, end = nearest_steps([numbers.pop("start"), numbers.pop("stop")], self._state.dt)
        return {**numbers, "first_step": first, "end_step": end}

    @classmethod
    def _fields(
        cls, sources: Sequence[tuple[Any, Array]], size: int, step: int
    ) -> tuple[dict[str, Field], dict[str, Field]]:
        first, positions = sources[0]
        if len(positions) == size:
            return {name: Field(value) for name, value in first._numbers().items()}, {}
        arrays = {name: np.zeros(size) for name in first._numbers()}
        for source, positions in sources:
            for name, value in source._numbers().items():
                arrays[name][positions] = value
        return {name: Field(values) for name, values in arrays.items()}, {}

    # Recording

    def _at(self, steps: Array) -> Array:
        raise NotImplementedError

    def _active(self, steps: Array) -> Array:
        numbers = self._numbers()
        return (steps >= numbers["first_step"]) & (steps < numbers["end_step"])

    def record(self) -> None:
        self._join(_simulator.state)
        if self._recorded is None:
            self._recorded, self._recorded_from = [], self._state.step

    def _traces(self) -> Iterator[Trace]:
        yield from ()

    def _ran(self, first: int, end: int) -> None:
        if self._recorded is not None:
            self._recorded.append(self._at(np.arange(first, end)))

    def _reset(self) -> None:
        self._recorded, self._recorded_from = None if self._recorded is None else [], 0

    def _get_data(self) -> tuple[Array, Array]:
        if self._recorded is None:
            raise errors.NothingToWriteError(f"this {type(self).__name__} has not been told to record()")
        steps = np.arange(self._recorded_from, self._state.step + 1)
        return milliseconds(steps, self._state.dt), np.concatenate([*self._recorded, self._at(steps[-1:])])


class DCSource(CurrentSource, electrodes.DCSource):
    _prefix = "dc"
    _code = f"injected += amplitude if {ACTIVE}"

    def _at(self, steps: Array) -> Array:
        return np.where(self._active(steps), self.amplitude, 0.0)


class ACSource(CurrentSource, electrodes.ACSource):
    _prefix = "ac"
    _code = f"""turns = (step - first_step) * dt * frequency / 1000 + phase / 360
injected += offset + amplitude * sin(2 * pi * turns) if {ACTIVE}"""

    def _at(self, steps: Array) -> Array:
        turns = (steps - self._numbers()["first_step"]) * self._state.dt * self.frequency / 1000
        wave = self.offset + self.amplitude * np.sin(2 * np.pi * (turns + self.phase / 360))
        return np.where(self._active(steps), wave, 0.0)


class StepCurrentSource(CurrentSource, electrodes.StepCurrentSource):
    _prefix = "steps"
    _code = "next += times[next] <= step\ninjected += amplitudes[next]"
    _held = 0.0  # before the first time: what it gave when it got its present times

    def _accepted(self, values: Values) -> Values:
        times, amplitudes = values["times"].ravel(), values["amplitudes"].ravel()
        if (times < 0).any() or (np.diff(times) <= 0).any():
            raise errors.InvalidParameterValueError("a StepCurrentSource's times must rise, from 0 or later")
        if self._values and self._state.step and len(self.times) == len(self.amplitudes):
            self._held = float(self._at(np.array(self._state.step - 1)))
        if len(times) == len(amplitudes):  # they may be set one after the other
            steps = nearest_steps(times, self._state.dt)
            is_last = np.diff(steps, append=np.inf) > 0
            times, amplitudes = milliseconds(steps[is_last], self._state.dt), amplitudes[is_last]
        return {"times": times, "amplitudes": amplitudes}

    def _table(self) -> tuple[Array, Array]:
        """Each amplitude holds up to the step beside it."""
        if len(self.times) != len(self.amplitudes):
            raise errors.InvalidParameterValueError(
                f"a StepCurrentSource has {len(self.times)} times, but {len(self.amplitudes)} amplitudes"
            )
        steps = nearest_steps(self.times, self._state.dt)
        is_last = np.diff(steps, append=np.inf) > 0
        return np.append(steps[is_last], NEVER), np.append(self._held, self.amplitudes[is_last])

    def _at(self, steps: Array) -> Array:
        ends, amplitudes = self._table()
        return np.asarray(amplitudes[np.searchsorted(ends, steps, "right")])

    def _reset(self) -> None:
        super()._reset()
        self._held = 0.0

    @classmethod
    def _fields(
        cls, sources: Sequence[tuple[Any, Array]], size: int, step: int
    ) -> tuple[dict[str, Field], dict[str, Field]]:
        tables, cursors, length = [(np.array([NEVER]), np.zeros(1))], np.zeros(size, np.int32), 1
        for source, positions in sources:
            ends, amplitudes = source._table()
            ahead = ends >= step
            tables.append((ends[ahead], amplitudes[ahead]))
            cursors[positions] = length
            length += ahead.sum()
        times, amplitudes = (padded(np.concatenate(column), 0) for column in zip(*tables, strict=True))
        parameters = {"times": Field(times, table=True), "amplitudes": Field(amplitudes, table=True)}
        return parameters, {"next": Field(cursors, type="i32")}


class NoisyCurrentSource(CurrentSource, electrodes.NoisyCurrentSource):
    """Each neuron gets noise of its own, and the recording is their mean."""

    _prefix = "noise"
    _code = f"""z = normal() if (step - first_step) % every == 0
current = where({ACTIVE}, mean + stdev * z, 0)
injected += current"""

    def __init__(self, **parameters: Any) -> None:
        super().__init__(**parameters)
        self._samples: list[Trace] = []

    def _numbers(self) -> dict[str, float]:
        numbers = super()._numbers()
        return {"every": max(float(nearest_steps(numbers.pop("dt"), self._state.dt)), 1), **numbers}

    @classmethod
    def _fields(
        cls, sources: Sequence[tuple[Any, Array]], size: int, step: int
    ) -> tuple[dict[str, Field], dict[str, Field]]:
        return super()._fields(sources, size, step)[0], {"z": Field(), "current": Field(0, "nA")}

    def _traces(self) -> Iterator[Trace]:
        if self._recorded is not None:
            for population, positions, shared in self._targets[len(self._samples) :]:
                self._samples.append(
                    Trace(population, f"{shared.name}_current", positions, self._recorded_from)
                )
            yield from self._samples

    def _ran(self, first: int, end: int) -> None:
        pass

    def _reset(self) -> None:
        super()._reset()
        self._samples = []

    def _get_data(self) -> tuple[Array, Array]:
        if self._recorded is None or not self._samples:
            raise errors.NothingToWriteError("a NoisyCurrentSource records once it is injected and has run")
        # A sample holds the current of the step before it. The last step's stands in for the next one's.
        samples = np.nanmean(np.hstack([trace.samples(self._state.step) for trace in self._samples]), axis=1)
        steps = np.arange(self._recorded_from, self._state.step + 1)
        last = np.where(self._active(steps[-1:]), samples[-1], 0.0)
        return milliseconds(steps, self._state.dt), np.append(samples[1:], last)
