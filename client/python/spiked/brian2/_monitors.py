"""Monitors: the stages that take their samples, and the way from there to Brian2's arrays."""

from __future__ import annotations

from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray

from . import _terms as terms
from ._code import Code
from ._deferred import array_of
from ._events import Event
from ._layout import Field
from ._scope import NEURON, Position, Scope, within
from ._terms import Term

if TYPE_CHECKING:
    from ._model import Model

SAMPLE = "_sample"
_LEAST_LOG_ENTRIES = 1 << 14
_LEAST_LOG_STEPS = 32


def _append(monitor: Any, columns: dict[str, NDArray[Any]], count: int) -> None:
    before = int(array_of(monitor.variables["N"])[0])
    monitor.resize(before + count)
    array_of(monitor.variables["N"])[0] = before + count
    for name, values in columns.items():
        array_of(monitor.variables[name])[before:] = values


class _Monitor:
    def __init__(self, model: Model, monitor: Any) -> None:
        self.monitor, self._dt = monitor, monitor.clock.dt_
        self._earlier = -model.timing.step_of(0)  # the steps from Brian2's time 0 to the daemon's
        self.every, self.phase = model.timing.every(monitor.clock), model.timing.phase(monitor)

    def steps(self, first: int, end: int) -> NDArray[np.int64]:
        """Those on which it runs."""
        return np.arange(self.next_step(first), end, self.every)

    def next_step(self, step: int) -> int:
        return step + (self.phase - step) % self.every

    def _times(self, steps: NDArray[np.int64]) -> NDArray[np.float64]:
        times: NDArray[np.float64] = (steps + self._earlier) // self.every * self._dt
        return times


class StateSampler(_Monitor):
    """Each variable is copied to a population with a neuron for each index, where it waits to be fetched."""

    def __init__(self, model: Model, monitor: Any, code: Code) -> None:
        super().__init__(model, monitor)
        self.samples: dict[str, Field] = {}
        indices = array_of(monitor.variables["_indices"])
        for name in monitor.record_variables if len(indices) else ():
            owner = model.layout.add_population(f"{monitor.name}_{name}", len(indices))
            index = owner.add("_index", np.int32, get=lambda: indices)
            scope = Scope(model.layout, model.timing, code, owner, Position(Term(index.name, "integer")))
            lines = scope.all_lines()
            self.samples[name] = owner.add(SAMPLE, monitor.variables[name].dtype)
            lines.append(
                scope.assignment(self.samples[name], Position(NEURON), scope.read(f"_to_record_{name}"))
            )
            model.add_stage(monitor, owner, lines)

    @property
    def size(self) -> int:
        return sum(field.owner.count for field in self.samples.values())

    def add(self, steps: NDArray[np.int64], values: dict[str, NDArray[Any]]) -> None:
        _append(self.monitor, {"t": self._times(steps), **values}, len(steps))


@dataclass(frozen=True)
class Log:
    """Tables that take an entry for each event."""

    used: Field
    columns: dict[str, Field]
    steps: Field
    neurons: Field


class EventCounter(_Monitor):
    """A spike, event or rate monitor. Plain spikes come with each reply, and the rest by a `log`."""

    def __init__(self, model: Model, monitor: Any, code: Code) -> None:
        super().__init__(model, monitor)
        self._is_rate = code.template_name == "ratemonitor"
        event = model.event(monitor.source, "spike" if self._is_rate else monitor.event)
        self.population = event.population
        self.start, self.stop = (int(code.variables[it].value) for it in ("_source_start", "_source_stop"))
        self._names = set(code.keywords.get("record_variables", ()))
        self.log: Log | None = None
        extra = sorted(self._names - {"i", "t"})
        self.hears_spikes = event.name == "spike" and not extra and event.is_fresh_for(monitor, model.timing)
        if event.emitter is None:
            self.hears_spikes = self._is_rate  # which goes on recording zeros
        elif not self.hears_spikes:
            self._add_log(model, code, event, extra)

    def _add_log(self, model: Model, code: Code, event: Event, extra: list[str]) -> None:
        monitor = self.monitor
        length = max(_LEAST_LOG_ENTRIES, _LEAST_LOG_STEPS * (self.stop - self.start))

        def table(name: str, dtype: Any) -> Field:
            return self.population.add(f"_{monitor.name}_{name}", dtype, length=length, assigned=True)

        used = self.population.add(f"_{monitor.name}_used", np.int32, shared=True, assigned=True)
        columns = {name: table(name, monitor.variables[name].dtype) for name in extra}
        self.log = Log(used, columns, table("steps", np.int64), table("neurons", np.int32))

        scope = Scope(model.layout, model.timing, code, self.population)
        over, guards = event.seen_by(monitor, model.timing)
        guards += within(self.population, self.start, self.stop)
        lines, entry = scope.all_lines(), Position(Term(used.path, "integer"))
        values = {self.log.steps: Term("step", "integer"), self.log.neurons: NEURON}
        values |= {field: scope.read(f"_to_record_{name}") for name, field in columns.items()}
        lines += [scope.assignment(field, entry, value, "", *guards) for field, value in values.items()]
        lines.append(scope.assignment(used, entry, terms.literal(1), "+", *guards))
        model.add_stage(monitor, self.population, lines, over, event=event.name)

    def add(
        self,
        span: range,
        steps: NDArray[np.int64],
        counts: NDArray[Any],
        neurons: NDArray[Any],
        columns: dict[str, NDArray[Any]],
    ) -> None:
        """Takes all the events in a span of steps: so many on each of these, at these positions."""
        if self._is_rate:
            own = self.steps(span.start, span.stop)
            totals = np.bincount(np.searchsorted(own, steps), counts, len(own))
            rates = totals / self._dt / (self.stop - self.start)
            _append(self.monitor, {"t": self._times(own), "rate": rates}, len(own))
        elif len(neurons):
            neurons = neurons - self.start if self.start else neurons
            columns = {"i": neurons, "t": np.repeat(self._times(steps), counts), **columns}
            _append(self.monitor, {name: columns[name] for name in self._names}, len(neurons))
            fired = np.bincount(neurons, minlength=self.stop - self.start)
            array_of(self.monitor.variables["count"])[:] += fired.astype(np.int32)
