"""What a population records. PyNN turns it into Neo's objects."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import numpy as np
from pyNN import recording

from . import _simulator
from ._traces import Trace
from ._values import Array, field_name, nearest_steps


class Recorder(recording.Recorder):
    _simulator = _simulator

    def __init__(self, population: Any, file: Any = None) -> None:
        super().__init__(population, file)
        self._state = _simulator.state
        self._start = self._state.step
        self._reset()

    def _reset(self) -> None:
        self.traces: dict[str, Trace] = {}
        self.spiking = np.zeros(0, int)  # the positions whose spikes are recorded
        self._spikes: list[tuple[Array, Array]] = []
        self._state.changed()

    def restart(self) -> None:
        """Back at time 0."""
        self._start, self._spikes = 0, []
        self.traces = {
            n: Trace(t.population, t.variable, t.positions, 0, t.every) for n, t in self.traces.items()
        }

    def _positions(self, ids: Any) -> Array:
        return np.asarray(np.fromiter(ids, int, len(ids)) - int(self.population.first_id))

    def record(self, variables: Any, ids: Any, sampling_interval: Any = None, locations: Any = None) -> None:
        if locations is not None:
            raise NotImplementedError(
                f"spiked has only point neurons, so no location {locations!r} to record"
            )
        if sampling_interval is not None:
            steps = sampling_interval / self._state.dt
            if not (steps > 0.5 and np.isclose(steps, np.rint(steps))):
                raise ValueError(
                    f"a sampling interval must be a multiple of the time step, not {sampling_interval} ms"
                )
        every = isinstance(variables, str) and variables == "all"
        super().record(self.population.celltype.recordable if every else variables, ids, sampling_interval)

    def _record(self, variable: Any, new_ids: Any, sampling_interval: float | None = None) -> None:
        positions = np.sort(self._positions(self.recorded[variable]))
        self._state.changed()
        if variable.name == "spikes":
            self.spiking = positions
            return
        if sampling_interval is not None:
            self.sampling_interval = sampling_interval
        every = int(nearest_steps(self.sampling_interval, self._state.dt))
        trace = Trace(self.population, field_name(variable.name), positions, self._start, every)
        self.traces.setdefault(variable.name, trace).positions = positions

    def add_spikes(self, positions: Array, times: Array) -> None:
        if len(times):
            self._spikes.append((positions, times))

    def _spikes_of(self, ids: Sequence[int]) -> tuple[Array, Array]:
        chunks = [(np.zeros(0, int), np.zeros(0)), *self._spikes]
        positions, times = (np.concatenate(column) for column in zip(*chunks, strict=True))
        wanted = np.isin(positions, self._positions(ids))
        return positions[wanted], times[wanted]

    def _get_spiketimes(self, ids: Sequence[int], clear: bool = False) -> Any:
        positions, times = self._spikes_of(ids)
        return (positions + int(self.population.first_id), times) if len(ids) else {}

    def _local_count(self, variable: Any, filter_ids: Any = None) -> dict[int, int]:
        ids = sorted(map(int, self.filter_recorded(variable, filter_ids)))
        counts = np.bincount(self._spikes_of(ids)[0], minlength=self.population.size)
        return dict(zip(ids, counts[self._positions(ids)].tolist(), strict=True))

    def _get_current_segment(
        self, filter_ids: Any = None, variables: Any = "all", clear: bool = False
    ) -> Any:
        # Counting spikes leaves an empty entry, and PyNN takes the variables in the order of a set.
        for variable in [variable for variable, ids in self.recorded.items() if not ids]:
            del self.recorded[variable]
        segment = super()._get_current_segment(filter_ids, variables, clear)
        order = list(self.traces)
        segment.analogsignals = sorted(segment.analogsignals, key=lambda signal: order.index(signal.name))
        return segment

    def _get_all_signals(self, variable: Any, ids: Sequence[int], clear: bool = False) -> tuple[Array, None]:
        return self.traces[variable.name].samples(self._state.step, self._positions(ids)), None

    def _clear_simulator(self) -> None:
        self._start, self._spikes = self._state.step, []
        for trace in self.traces.values():
            trace.clear(self._start)
