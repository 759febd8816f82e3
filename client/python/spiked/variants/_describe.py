"""A variant as a description. The edges stay the graph's own, and are only told apart by their numbers."""

from __future__ import annotations

from collections.abc import Iterator
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray

from spiked.descriptions import Description, Field, Synapse, synapses, wiring
from spiked.errors import InvalidError
from spiked.models import ExpLIF
from spiked.v1 import description_pb2 as pb

from ._changes import Changes
from ._gains import GainTable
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


def _edge_kinds(graph: Graph, changes: Changes) -> Iterator[tuple[str, str, NDArray[np.bool_]]]:
    """The edges that are not plain: a projection's name, the state that it adds to, and its edges."""
    given = changes.parameters
    if not (changes.learning or {"release_hz", "inhibitory_mv"} & given.keys()):
        return
    indptr, targets, weights = graph.wiring()
    none = np.zeros(graph.neurons)
    inhibit = np.isfinite(given.get("inhibitory_mv", none - np.inf))[targets] & (weights < 0)
    kinds = {_GRADED: np.repeat(given.get("release_hz", none) != 0, np.diff(indptr))}
    for name, (pathway, _) in changes.learning.items():
        edges = pathway.has(indptr, targets)
        if not edges.any():
            raise InvalidError(f"{name!r} has no edge to learn on")
        for other in (other for other, theirs in kinds.items() if (edges & theirs).any()):
            raise InvalidError(f"some edges of {name!r} cannot learn, since they are also {other!r}")
        kinds[name] = edges
    yield "inhibitory", "arrived_inh", inhibit & ~np.any(list(kinds.values()), axis=0)
    for name, edges in kinds.items():
        yield name, "arrived", edges & ~inhibit
        yield f"{name}_inhibitory", "arrived_inh", edges & inhibit


def describe(graph: Graph, base: ExpLIF, changes: Changes, table: GainTable | None) -> pb.Description:
    model, weight = neuron(base, changes), Field("graph_weight", "synapses", type="f32")
    tables: dict[str, Any] = {}
    if table is not None:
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
