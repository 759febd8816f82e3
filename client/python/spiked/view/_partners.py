"""The neurons that a selection's strongest edges come from and go to."""

from __future__ import annotations

import threading
from collections.abc import Iterator
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray

from spiked.errors import LimitError, NotFoundError, UnsupportedError
from spiked.graph import Wiring
from spiked.network import Network
from spiked.v1 import description_pb2 as pb

MOST_EDGES = 1 << 25
_MOST_UNASKED = 1 << 18  # of a description's edges: the network waits while they are read
_MOST_PARTNERS = 6

Edges = tuple[NDArray[Any], NDArray[Any], NDArray[Any]]  # sources, targets and weights
Strongest = list[tuple[int, float]]


def _check_size(edges: int) -> None:
    if edges > MOST_EDGES:
        raise LimitError(f"finding partners would read {edges:,} edges, and the limit is {MOST_EDGES:,}")


def _strongest(totals: NDArray[np.float64]) -> Strongest:
    partners = np.flatnonzero(np.isfinite(totals) & (totals != 0))
    best = partners[np.argsort(-np.abs(totals[partners]), kind="stable")[:_MOST_PARTNERS]]
    return [(int(neuron), float(totals[neuron])) for neuron in best]


class Partners:
    """A description's edges are its projections', with their field `w`.

    The daemon does not list a population that was selected from a graph, so there the graph's edges stand in.
    """

    def __init__(self, network: Network) -> None:
        self._network = network
        self._lock = threading.Lock()
        model = network._known.model
        self._populations = {population.name: population for population in model.description.populations}
        self._projections = list(model.description.projections)
        on_graph = [projection.HasField("graph") for projection in self._projections]
        is_selected = any(population.HasField("neurons") for population in self._populations.values())
        described = model.HasField("description")
        self._of_graph = not described or (is_selected and any(on_graph))
        units = {f.unit for projection in self._projections for f in projection.fields if f.name == "w"}
        self.unit = units.pop() if len(units) == 1 else ""
        if self._of_graph:
            self.unit = "synapses in the graph" if described else "synapses"

    @cached_property
    def _wiring(self) -> Wiring:
        _check_size(self._network.graph.edges)
        try:
            return self._network.graph.wiring()
        except NotFoundError:
            raise NotFoundError("the network's graph is not shared with you") from None

    def _graph_edges(self) -> Iterator[Edges]:
        indptr, targets, weights = self._wiring
        yield np.repeat(np.arange(len(indptr) - 1, dtype=np.int32), np.diff(indptr)), targets, weights

    def _read(self, projection: pb.Projection, name: str) -> NDArray[Any]:
        (values,) = self._network.state(f"{projection.name}.{name}").values()
        return values

    def _span(self, end: pb.End) -> slice:
        population = self._populations[end.population]
        if population.HasField("neurons"):
            raise UnsupportedError("the daemon does not tell which neurons these projections join")
        return slice(population.first, population.first + population.count)

    def _projection_edges(self, projections: list[pb.Projection]) -> Iterator[Edges]:
        for projection in projections:
            sources = self._read(projection, "i") + self._span(projection.sources).start
            targets = self._read(projection, "j") + self._span(projection.targets).start
            has_weights = any(field.name == "w" and not field.length for field in projection.fields)
            weights = self._read(projection, "w") if has_weights else np.ones(1)
            yield sources, targets, np.broadcast_to(weights, sources.shape)

    def of(self, neurons: NDArray[np.int32], asked: bool) -> tuple[Strongest, Strongest] | None:
        """Sources and targets, by summed weight. None if the network would wait, unless that was `asked`."""
        size = self._network.graph.neurons
        chosen, inward, outward = np.zeros(size, bool), np.zeros(size), np.zeros(size)
        chosen[neurons] = True
        with self._lock:
            edges = self._graph_edges()
            if not self._of_graph:
                near = [
                    projection
                    for projection in self._projections
                    if any(chosen[self._span(end)].any() for end in (projection.sources, projection.targets))
                ]
                _check_size(count := sum(int(self._read(projection, "edge_count")[0]) for projection in near))
                if count > _MOST_UNASKED and not asked:
                    return None
                edges = self._projection_edges(near)
            for sources, targets, weights in edges:
                for totals, own, other in ((inward, targets, sources), (outward, sources, targets)):
                    kept = np.flatnonzero(chosen[own])
                    totals += np.bincount(other[kept], weights[kept], size)
        return _strongest(inward), _strongest(outward)
