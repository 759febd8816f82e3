"""Steps a network, and brings what its monitors record to the host."""

from __future__ import annotations

import math
from typing import Any

import numpy as np
from numpy.typing import NDArray

from spiked import errors
from spiked._arrays import pack, unpack
from spiked.network import Network
from spiked.outputs import spike_indices
from spiked.v1 import network_pb2 as pb
from spiked.v1 import rpc_pb2

from ._daemon import read, write
from ._model import Model
from ._monitors import SAMPLE, EventCounter, StateSampler

_MOST_TRACED = 4096  # the daemon's limit
_VALUES_WORTH_A_CALL = 8192
_MOST_VALUES_IN_A_REPLY = 1 << 22


class Recording:
    """Samples come as one trace, as far as they fit. For the others, the network stops after each sample."""

    def __init__(self, model: Model, network: Network, step: int) -> None:
        self._network, self.step = network, step
        self._query = pb.OutputQuery()
        self._counters = [counter for counter in model.counters if counter.hears_spikes]
        # For each log: its entries, and the step from which it has them.
        self._logs = {counter: (0, step) for counter in model.counters if counter.log}
        self._traced: list[StateSampler] = []
        self._fetched: list[StateSampler] = []
        self._every = 0
        for sampler in sorted(model.samplers, key=lambda sampler: sampler.every):
            self._place(sampler)
        self._ask(model.layout.neurons)

    def _place(self, sampler: StateSampler) -> None:
        every = math.gcd(self._every, sampler.every, sampler.phase)
        size = sampler.size + sum(other.size for other in self._traced)
        is_exact = all(np.dtype(field.dtype) != np.int64 for field in sampler.samples.values())
        is_cheap = sampler.size * (sampler.every // every - 1) <= _VALUES_WORTH_A_CALL
        if size <= _MOST_TRACED and is_exact and is_cheap:
            self._traced.append(sampler)
            self._every = every
        else:
            self._fetched.append(sampler)

    def _ask(self, neurons: int) -> None:
        listened = np.zeros(neurons, bool)
        for counter in self._counters:
            listened[counter.population.first :][counter.start : counter.stop] = True
        if listened.mean() > 0.5:  # the list would cost more than the spikes that it keeps out
            self._query.spikes.all = True
        elif listened.any():
            self._query.spikes.indices.CopyFrom(pack(np.flatnonzero(listened).astype(np.uint32)))
        owners = [field.owner for sampler in self._traced for field in sampler.samples.values()]
        self._probes = np.array(sorted(it.first + k for it in owners for k in range(it.count)), np.uint32)
        if owners:
            self._query.traces.neurons.indices.CopyFrom(pack(self._probes))
            self._query.traces.every, self._query.traces.variable = self._every, SAMPLE

    def _furthest(self) -> int:
        """The step that the next call may not pass."""
        limits = [sampler.next_step(self.step) + 1 for sampler in self._fetched]
        limits.append(self.step + _MOST_VALUES_IN_A_REPLY // max(len(self._probes), 1) * max(self._every, 1))
        for counter, (used, _) in self._logs.items():
            assert counter.log is not None
            room = (counter.log.steps.length - used) // (counter.stop - counter.start)
            limits.append(counter.next_step(self.step) + room * counter.every)
        return min(limits)

    def advance(self, end: int) -> None:
        while self.step < end:
            request = rpc_pb2.Request()
            request.step.network.CopyFrom(self._network._ref)
            request.step.steps, request.step.expected_step = min(end, self._furthest()) - self.step, self.step
            request.step.outputs.CopyFrom(self._query)
            reply = self._network.server._transport.send(request)
            if reply.end == pb.STEP_END_FAILED:
                raise errors.from_message(reply.failure)
            first, self.step = self.step, reply.step
            self._take_spikes(first, reply.outputs)
            self._take_samples(first, reply.outputs)
            self._empty_logs(0.5)
            if reply.end == pb.STEP_END_CANCELLED:
                raise errors.CancelledError(f"another client cancelled the run at step {reply.step}")

    def _take_spikes(self, first: int, outputs: pb.Outputs) -> None:
        if not self._counters:
            return
        per_step, neurons = unpack(outputs.spikes.per_step, np.uint32), spike_indices(outputs.spikes)
        busy = np.flatnonzero(per_step)
        counts = per_step[busy].astype(np.int64)
        for counter in self._counters:
            positions, own_counts = neurons - counter.population.first, counts
            if len(positions) and not counter.start <= positions.min() <= positions.max() < counter.stop:
                own = (positions >= counter.start) & (positions < counter.stop)
                positions, own_counts = (
                    positions[own],
                    np.add.reduceat(own, counts.cumsum() - counts, dtype=np.int64),
                )
            some = own_counts > 0
            counter.add(range(first, self.step), first + busy[some], own_counts[some], positions, {})

    def _take_samples(self, first: int, outputs: pb.Outputs) -> None:
        trace = unpack(outputs.traces.values, np.float64).reshape(-1, max(len(self._probes), 1))
        for sampler in self._traced:
            steps, values = sampler.steps(first, self.step), dict[str, NDArray[Any]]()
            rows = steps // self._every + first // -self._every
            for name, field in sampler.samples.items():
                column = np.searchsorted(self._probes, field.owner.first)
                values[name] = trace[rows, column : column + field.owner.count]
            sampler.add(steps, values)
        for sampler in self._fetched:
            if len(steps := sampler.steps(first, self.step)):
                held = read(self._network, [field.path for field in sampler.samples.values()])
                sampler.add(steps, {name: held[field.path] for name, field in sampler.samples.items()})

    def flush(self) -> None:
        """Afterwards, every monitor is up to date."""
        self._empty_logs(0)

    def _empty_logs(self, least_full: float) -> None:
        for counter, (_, since) in self._logs.items():
            assert counter.log is not None
            (used,) = read(self._network, [counter.log.used.path])[counter.log.used.path].tolist()
            self._logs[counter] = used, since
            if used >= least_full * counter.log.steps.length:
                self._empty_log(counter, used, since)

    def _empty_log(self, counter: EventCounter, used: int, since: int) -> None:
        log = counter.log
        assert log is not None
        fields = [log.steps, log.neurons, *log.columns.values()]
        held = read(self._network, [field.path for field in fields] if used else [])
        steps, neurons, *rest = (held.get(field.path, np.zeros(0, np.int64))[:used] for field in fields)
        columns = dict(zip(log.columns, rest, strict=True))
        counter.add(range(since, self.step), steps, np.ones_like(steps), neurons, columns)
        write(self._network, {log.used.path: np.zeros(1, np.int32)} if used else {})
        self._logs[counter] = 0, self.step
