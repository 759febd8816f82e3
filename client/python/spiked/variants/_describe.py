"""A variant as a description. The edges stay the graph's own, and are only told apart by their numbers."""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray

from spiked.descriptions import Description, Field, Synapse, synapses, wiring
from spiked.errors import InvalidError
from spiked.models import ExpLIF
from spiked.v1 import description_pb2 as pb

from ._changes import Changes, Mask
from ._neuron import neuron

if TYPE_CHECKING:
    from spiked.graph import Graph

_CELLS, _GRADED, _RELEASES = "cells", "graded", "releases"
_JUNCTION = Synapse(
    parameters={"w": 0}, sums={"coupled_post": "w * (v_pre - v_post)", "coupled_pre": "w * (v_post - v_pre)"}
)
_LEARNING = synapses.RewardSTDP.changed(
    parameters={"weight": 1},
    on_source=synapses.RewardSTDP.on_source.replace("target += w\n", "target += weight * w\n"),
)


def _classes(masks: list[Mask]) -> tuple[NDArray[np.int32], Mask]:
    """Neurons that are in the same masks share a class. Gives each one's class, and each class's masks."""
    patterns, classes = np.unique(np.packbits(masks, axis=0).T, axis=0, return_inverse=True)
    return classes.ravel().astype(np.int32), np.unpackbits(patterns, axis=1, count=len(masks)).astype(bool)


class GainTable:
    """A gain for each pair of classes. An edge's is at its source's `row` plus its target's `column`."""

    def __init__(self, changes: Changes) -> None:
        source_class, in_sources = _classes([pathway.sources for pathway, _ in changes.gains])
        self.column, in_targets = _classes([pathway.targets for pathway, _ in changes.gains])
        self.row = source_class * len(in_targets)
        self._places = [
            np.add.outer(np.flatnonzero(rows) * len(in_targets), np.flatnonzero(columns)).ravel()
            for rows, columns in zip(in_sources.T, in_targets.T, strict=True)
        ]
        self.values = np.ones(len(in_sources) * len(in_targets))
        self.values = self.times(enumerate(gain for _, gain in changes.gains))

    def times(self, factors: Iterable[tuple[int, float]]) -> NDArray[np.float64]:
        """Its values with these further factors, each for the pathway of that number."""
        values = self.values.copy()
        for number, factor in factors:
            values[self._places[number]] *= factor
        return values


def _edge_kinds(graph: Graph, changes: Changes) -> Iterator[tuple[str, str, Mask]]:
    """The edges that are not plain: a projection's name, the state that it adds to, and its edges."""
    given = changes.parameters
    if not (changes.learning or {"release_hz", "inhibitory_mv"} & given.keys()):
        return
    indptr, targets, weights = graph.wiring()
    sources, none = np.repeat(np.arange(graph.neurons), np.diff(indptr)), np.zeros(graph.neurons)
    inhibit = np.isfinite(given.get("inhibitory_mv", none - np.inf))[targets] & (weights < 0)
    kinds = {_GRADED: (given.get("release_hz", none) != 0)[sources]}
    for name, (pathway, _) in changes.learning.items():
        edges = pathway.sources[sources] & pathway.targets[targets]
        if not edges.any():
            raise InvalidError(f"{name!r} has no edge to learn on")
        for other in (other for other, theirs in kinds.items() if (edges & theirs).any()):
            raise InvalidError(f"some edges of {name!r} cannot learn, since they are also {other!r}")
        kinds[name] = edges
    yield "inhibitory", "arrived_inh", inhibit & ~np.any(list(kinds.values()), axis=0)
    for name, edges in kinds.items():
        yield name, "arrived", edges & ~inhibit
        yield f"{name}_inhibitory", "arrived_inh", edges & inhibit


def describe(graph: Graph, base: ExpLIF, changes: Changes) -> pb.Description:
    model, weight = neuron(base, changes), Field("graph_weight", "synapses", type="f32")
    tables: dict[str, Any] = {}
    if changes.gains:
        table = GainTable(changes)
        tables["gains"] = table.values
        places = {"gain_row": Field(table.row, type="i32"), "gain_column": Field(table.column, type="i32")}
        model = model.changed(parameters=places)
        weight = Field("graph_weight * gains[gain_row_pre + gain_column_post]", "synapses")
    description = Description(base.dt_ms, parameters=tables)
    cells = description.population(_CELLS, graph.all, model)

    taken, graded = np.zeros(graph.edges, bool), []
    for name, onto, edges in _edge_kinds(graph, changes):
        if not edges.any():
            continue
        taken |= edges
        kind, delay_ms = name.removesuffix("_inhibitory"), base.delay_ms
        synapse = synapses.Static(w=weight)
        if kind == _GRADED:
            synapse, delay_ms = synapse.changed(on_source="target += w * release_pre"), 0
            graded.append(name)
        elif kind in changes.learning:
            synapse = _LEARNING(weight=weight, w=1, **changes.learning[kind][1])
        rule = wiring.Stored(only=edges)
        description.projection(cells, cells, rule, synapse, delay_ms=delay_ms, onto=onto, name=name)
    if not taken.all():
        rule = wiring.Stored(without=taken if taken.any() else None)
        description.projection(
            cells, cells, rule, synapses.Static(w=weight), delay_ms=base.delay_ms, name="edges"
        )
    for k, each in enumerate(changes.junctions):
        pairs = wiring.Edges(each.first, each.second)
        description.projection(cells, cells, pairs, _JUNCTION(w=each.strengths), name=f"junctions_{k}")
    return _send_releases(description.message(), graded)


def _send_releases(message: pb.Description, graded: list[str]) -> pb.Description:
    """A graded neuron sends an event of its own on every step, so that it can be silenced like any other."""
    if graded:
        message.populations[0].events.append(_RELEASES)
    for stage in message.stages if graded else ():
        if stage.owner in graded:
            stage.event = _RELEASES
        elif stage.label == "threshold":
            stage.code += f"\n{_RELEASES} = release > 0"
    return message
