"""Following edges: what they reach, and the strongest paths. A hop is one edge."""

from __future__ import annotations

import heapq
import math
from collections.abc import Iterator
from itertools import islice

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from spiked._arguments import positive
from spiked._identity import table_attrs
from spiked._labels import labels
from spiked.circuits._matrices import Pairs, mask, pairs_of
from spiked.errors import LimitError
from spiked.graph import Graph
from spiked.selection import Neurons

_MOST_HOPS_IN_A_PATH = 32
_MOST_PARTIAL_PATHS = 2_000_000


def downstream(graph: Graph, neurons: Neurons, hops: int = 1, *, min_synapses: int = 1) -> pd.DataFrame:
    """The other neurons that these reach in at most `hops`, along connections of at least `min_synapses`.

    Returns `id, label, hops, synapses`, the nearest and strongest first. `hops` is the fewest that it takes,
    and `synapses` are those with all the neurons that are one hop nearer.
    """
    pairs = pairs_of(graph)
    pairs = pairs[pairs.synapses >= positive(min_synapses, "min_synapses")]
    return _reach(graph, neurons, hops, pairs.sources, pairs.targets, pairs.synapses)


def upstream(graph: Graph, neurons: Neurons, hops: int = 1, *, min_synapses: int = 1) -> pd.DataFrame:
    """As `downstream`, against the direction of the edges."""
    pairs = pairs_of(graph)
    pairs = pairs[pairs.synapses >= positive(min_synapses, "min_synapses")]
    return _reach(graph, neurons, hops, pairs.targets, pairs.sources, pairs.synapses)


def _reach(
    graph: Graph,
    neurons: Neurons,
    hops: int,
    near: NDArray[np.int32],
    far: NDArray[np.int32],
    synapses: NDArray[np.int64],
) -> pd.DataFrame:
    seen = mask(graph, neurons, "neurons")
    latest = seen.copy()
    distance, strength = np.zeros((2, graph.neurons), np.int64)
    for hop in range(1, positive(hops, "hops") + 1):
        onward = latest[near] & ~seen[far]
        sums = np.bincount(far[onward], synapses[onward], graph.neurons)
        if not (latest := sums > 0).any():
            break
        distance[latest], strength[latest] = hop, sums[latest]
        seen |= latest
    found = np.flatnonzero(distance)
    found = found[np.lexsort((-strength[found], distance[found]))]
    reached = graph.at(found)
    table = pd.DataFrame(
        {"id": reached.ids, "label": labels(reached), "hops": distance[found], "synapses": strength[found]}
    )
    table.attrs.update(table_attrs(graph))
    return table


def paths(
    graph: Graph, sources: Neurons, targets: Neurons, count: int = 10, *, hops: int = 4, min_synapses: int = 1
) -> pd.DataFrame:
    """The `count` strongest paths of at most `hops` from any of `sources` to any of `targets`.

    An edge's share is its part of all the synapses onto its target, and a path's `strength` is the product of
    its edges' shares. A path has no neuron twice, and no source or target between its ends.
    Returns `strength, hops, sign, weakest, path, ids`. `weakest` is the fewest synapses on one of its edges.
    """
    pairs = pairs_of(graph)
    is_source, is_target = mask(graph, sources, "sources"), mask(graph, targets, "targets")
    if positive(hops, "hops") > _MOST_HOPS_IN_A_PATH:
        raise LimitError(f"hops is {hops}, and the limit is {_MOST_HOPS_IN_A_PATH}")
    all_input = np.bincount(pairs.targets, pairs.synapses, graph.neurons)
    usable = (pairs.synapses >= positive(min_synapses, "min_synapses")) & (pairs.sources != pairs.targets)
    pairs = pairs[usable & (is_target | ~is_source)[pairs.targets]]
    shares = pairs.synapses / all_input[pairs.targets]

    found = islice(
        _cheapest(pairs, -np.log(shares), is_source, is_target, hops), positive(count, "count", 32)
    )
    rows = []
    for edges in map(list, found):
        neurons = graph.at([pairs.sources[edges[0]], *pairs.targets[edges]])
        sign = int(np.sign(pairs.weights[edges]).prod())
        route = " > ".join(labels(neurons))
        rows.append(
            (shares[edges].prod(), len(edges), sign, pairs.synapses[edges].min(), route, tuple(neurons))
        )
    return pd.DataFrame(rows, columns=["strength", "hops", "sign", "weakest", "path", "ids"])


def _cheapest(
    pairs: Pairs,
    costs: NDArray[np.float64],
    is_source: NDArray[np.bool_],
    is_target: NDArray[np.bool_],
    hops: int,
) -> Iterator[tuple[int, ...]]:
    """Paths as tuples of edges, cheapest first, by A* search.

    NetworkX's search for shortest simple paths has no limit on hops, and needs the graph as Python objects.
    """
    # to_go[k][n] is the least cost from neuron n to a target in at most k hops.
    to_go = [np.where(is_target, 0.0, math.inf)]
    for _ in range(hops - 1):
        to_go.append(to_go[-1].copy())
        np.minimum.at(to_go[-1], pairs.sources, costs + to_go[-2][pairs.targets])
    starts = np.searchsorted(pairs.sources, np.arange(len(is_source) + 1))

    # Each entry is the least that a path can cost in the end, minus its hops, its cost so far, and its edges.
    queue: list[tuple[float, int, float, tuple[int, ...]]] = []
    queued = 0

    def extend(path: tuple[int, ...], cost: float, edges: NDArray[np.intp]) -> None:
        nonlocal queued
        so_far = cost + costs[edges]
        least = so_far + to_go[hops - len(path) - 1][pairs.targets[edges]]
        viable = np.isfinite(least)
        if (queued := queued + int(viable.sum())) > _MOST_PARTIAL_PATHS:
            raise LimitError(
                f"the search passed {_MOST_PARTIAL_PATHS:,} partial paths: "
                "lower count or hops, raise min_synapses, or choose fewer sources"
            )
        for bound, own, edge in zip(*(x[viable].tolist() for x in (least, so_far, edges)), strict=True):
            heapq.heappush(queue, (bound, -len(path), own, (*path, edge)))

    extend((), 0.0, np.flatnonzero(is_source[pairs.sources]))
    while queue:
        _, _, cost, path = heapq.heappop(queue)
        end = pairs.targets[path[-1]]
        if is_target[end]:
            yield path
        else:
            onward = np.arange(starts[end], starts[end + 1])
            extend(path, cost, onward[~np.isin(pairs.targets[onward], pairs.sources[list(path)])])
