"""Runs the network, and hands its spikes and samples to those who record them."""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import Any

import numpy as np

from spiked.errors import CancelledError, InvalidError, StepInterrupted
from spiked.network import Network
from spiked.outputs import OutputKeywords, StepResult

from ._neurons import SAMPLE
from ._parts import Part, first_neurons
from ._planning import Plan
from ._spike_sources import Spikes, SpikeSourceArray
from ._values import Array, milliseconds

_SAMPLES_A_REQUEST = 1 << 24


class Stepper:
    """For one form of the model. Any change makes a new one."""

    def __init__(self, state: Any, network: Network, parts: Sequence[Part], plan: Plan) -> None:
        self.network, self.parts, self._state = network, parts, state
        self._places = first_neurons(parts)
        self._traces = [trace for trace, _ in plan.sampled]
        traced = [
            self._places[owner]
            + (t.positions if owner == t.population._name else np.arange(len(t.positions)))
            for t, owner in plan.sampled
        ]
        self._given: list[tuple[Any, Spikes]] = []
        self._heard: list[
            tuple[Any, int, int]
        ] = []  # a population, its place, and what a spike there is worth
        for population in (p for p in state.populations if len(p.recorder.spiking)):
            if isinstance(population.celltype, SpikeSourceArray):
                spikes = Spikes.of(population._values, state.dt)
                self._given.append((population, spikes.by_step(population.recorder.spiking)))
                continue
            self._heard.append((population, self._places[population._name], 1))
            for digit in range(plan.digits(population)):
                place = self._places[f"{population._name}__extra"] + digit * population.size
                self._heard.append((population, place, 2**digit))
        self._outputs: OutputKeywords = {}
        if self._heard:
            heard = np.concatenate([place + p.recorder.spiking for p, place, _ in self._heard])
            self._outputs["spikes"] = len(heard) == network.graph.neurons or network.graph.at(heard)
        self._traced_count = sum(map(len, traced))
        self._is_traced = 0 < self._traced_count <= network.server.limits.trace_neurons
        if self._is_traced:
            self._outputs |= {"traces": network.graph.at(np.concatenate(traced)), "trace_variable": SAMPLE}

    def run_until(self, end: int) -> None:
        """With more neurons than a trace takes, it stops for each sample."""
        state = self._state
        every = math.gcd(*(n for trace in self._traces for n in (trace.every, trace.start)))
        if not self._is_traced or state.step == end:
            self._read_samples()
        while state.step < end:
            until = end
            if self._traces:
                samples = _SAMPLES_A_REQUEST // self._traced_count if self._is_traced else 1
                until = min(end, (state.step // every + samples) * every)
            try:
                self._take(self.network.step(until - state.step, **self._outputs, **self._every(every)))
            except (StepInterrupted, CancelledError) as error:
                if error.partial is not None:
                    self._take(error.partial)
                    self._read_samples()
                raise
            except (InvalidError, KeyboardInterrupt):  # a value is not finite, or the reply was not taken
                state.step = self.network.now
                raise
            if not self._is_traced or state.step == end:
                self._read_samples()

    def _every(self, every: int) -> Any:
        return {"trace_every": every} if self._is_traced else {}

    def _read_samples(self) -> None:
        step = self._state.step
        due = [(f"{t.population._name}.{t.variable}", t) for t in self._traces if t.is_due(step)]
        values = self.network.state(*{name for name, _ in due}) if due else {}
        for name, trace in due:
            trace.add(np.array([step]), values[name][None, trace.positions])

    def _take(self, result: StepResult) -> None:
        self._state.step, dt = result.step, self._state.dt
        if self._is_traced:
            columns = np.cumsum([len(trace.positions) for trace in self._traces])[:-1]
            for trace, values in zip(self._traces, np.hsplit(result.traces.values, columns), strict=True):
                trace.add(result.traces.steps, values)
        found: dict[Any, list[tuple[Array, Array]]] = {}
        for population, place, worth in self._heard:
            positions = result.spikes.indices - place
            own = np.repeat(np.flatnonzero((positions >= 0) & (positions < population.size)), worth)
            found.setdefault(population, []).append((positions[own], result.spikes.steps[own]))
        for population, chunks in found.items():
            positions, steps = (np.concatenate(column) for column in zip(*chunks, strict=True))
            order = np.argsort(steps, kind="stable")
            population.recorder.add_spikes(positions[order], milliseconds(steps[order] + 1, dt))
        for population, spikes in self._given:
            sent = slice(*np.searchsorted(spikes.steps, [result.first_step, result.step]))
            on_grid = milliseconds(spikes.steps[sent] + 1, dt)
            times = on_grid if self._state.on_grid else np.minimum(spikes.times[sent], on_grid)
            population.recorder.add_spikes(spikes.positions[sent], times)
