"""From PyNN's objects to the parts of a description."""

from __future__ import annotations

from collections.abc import Callable, Hashable, Iterator, Mapping, Sequence
from copy import copy
from functools import partial
from typing import Any

import numpy as np

from spiked.v1 import description_pb2 as pb

from ._backgrounds import Background, backgrounds_at
from ._edges import projection_part
from ._neurons import Surroundings, neurons_part, receptors_of, sampler_part
from ._parts import Part
from ._receptors import JUMP
from ._spike_sources import MOST_DIGITS, SpikeSource, SpikeSourcePoisson, extras_part
from ._synapses import ElectricalSynapse
from ._traces import Trace
from ._values import Array


class Plan:
    """It lasts from time 0 to a reset, and makes a part anew only when its object has changed."""

    def __init__(self, state: Any) -> None:
        self._state, self._dt = state, state.dt
        self._made: dict[str, tuple[Hashable, Part]] = {}
        self._backgrounds: list[Background] = []
        self._merged: dict[Any, bool] = {}
        self._digits: dict[Any, tuple[int, int]] = {}  # for a version of each source
        self.sampled: list[tuple[Trace, str]] = []  # each with the population that has its samples

    def afresh(self) -> Plan:
        """With the same decisions, and parts that will be made for the present step."""
        plan = copy(self)
        plan._made, plan._merged, plan._digits = {}, dict(self._merged), dict(self._digits)
        return plan

    def restarted(self) -> Plan:
        """For time 0. A projection's part is the same at any step, and may be large."""
        plan = Plan(self._state)
        plan._made = {n: made for n, made in self._made.items() if isinstance(made[1].message, pb.Projection)}
        return plan

    def parts(self, step: int, traces: Sequence[Trace], weights: Mapping[Any, Array]) -> list[Part]:
        """`weights` stand in for some projections' own."""
        self._backgrounds, self.sampled = backgrounds_at(step, self._state, self._backgrounds), []
        drawn = {it for b in self._backgrounds if not b.has_ended for it in (b.source, b.projection)}
        projections = [projection for projection in self._state.projections if projection not in drawn]
        ruled = {piece.targets.population for p in projections if p._by_rule for piece in p._pieces}
        junctions = [
            x for p in projections if isinstance(p.synapse_type, ElectricalSynapse) for x in p._pieces
        ]
        coupled = {end.population for piece in junctions for end in (piece.sources, piece.targets)}
        parts: list[Part] = []
        for population in (p for p in self._state.populations if p not in drawn):
            if isinstance(population.celltype, SpikeSource):
                parts += self._source(population, step)
            else:
                self._decide_to_merge(population, population in ruled, step)
                own = [trace for trace in traces if trace.population is population]
                parts += self._neurons(population, population in coupled, own, step)
        # A rule's edges and draws depend on its place, so rules come first and keep their order.
        for projection in sorted(projections, key=lambda projection: not projection._by_rule):
            parts += self._edges(projection, weights.get(projection), ruled)
        return parts

    def _once(self, name: str, key: Hashable, make: Callable[[], Part]) -> Part:
        if name not in self._made or self._made[name][0] != key:
            self._made[name] = key, make()
        return self._made[name][1]

    def digits(self, population: Any) -> int:
        """How many extra events it has. Some may be on their way, so until a reset it never has fewer."""
        return self._digits.get(population, (0, 0))[1]

    def _source(self, source: Any, step: int) -> Iterator[Part]:
        kind, name, dt = source.celltype, source._name, self._dt
        if self._digits.get(source, (None,))[0] != source._version:
            if (needed := kind._digits(source._values, dt)) > MOST_DIGITS:
                raise NotImplementedError(
                    f"population {source.label!r}: a source can fire at most {2**MOST_DIGITS} times in a step"
                )
            self._digits[source] = source._version, max(needed, self.digits(source) if step else 0)
        digits = self.digits(source)
        make = partial(kind._part, name, source.size, source._values, digits, dt, step)
        yield self._once(name, source._version, make)
        if digits and isinstance(kind, SpikeSourcePoisson) and len(source.recorder.spiking):
            yield self._once(f"{name}__extra", digits, partial(extras_part, name, source.size, digits, dt))

    def _decide_to_merge(self, population: Any, is_large: bool, step: int) -> None:
        """In a large network, two currents with one time constant are one field, which halves the sums."""
        values = population._values
        could = "isyn_exc" in population._initial and bool(np.all(values["tau_syn_E"] == values["tau_syn_I"]))
        if not step or population not in self._merged:
            self._merged[population] = could and is_large
        elif self._merged[population] and not could:
            raise NotImplementedError(
                f"population {population.label!r} began with tau_syn_E equal to tau_syn_I, so its two "
                "synaptic currents are kept as one; they can differ only after a reset()"
            )

    def _neurons(self, population: Any, is_coupled: bool, traces: list[Trace], step: int) -> Iterator[Part]:
        name, sampled = population._name, traces[0].variable if traces else ""
        backgrounds = tuple(each for each in self._backgrounds if each.targets.population is population)
        around = Surroundings(self._merged[population], is_coupled, backgrounds, sampled)
        make = partial(neurons_part, population, around, self._dt, step)
        yield self._once(name, (population._version, around), make)
        for k, trace in enumerate(traces):
            owner = f"{name}__sample_{k}" if k else name
            self.sampled.append((trace, owner))
            if k:
                key = trace.variable, trace.positions.tobytes()
                yield self._once(owner, key, partial(sampler_part, owner, trace, self._dt))

    def _edges(self, projection: Any, weights: Array | None, ruled: set[Any]) -> Iterator[Part]:
        values = projection._values if weights is None else {**projection._values, "weight": weights}
        for piece in projection._pieces:
            targets, digits = piece.targets.population, self.digits(piece.sources.population)
            receptor = receptors_of(targets, self._merged[targets]).get(projection.receptor_type, JUMP)
            ends = receptor, digits, targets in ruled
            make = partial(projection_part, projection, piece, values, *ends)
            yield self._once(piece.name, (projection._version, *ends), make)
