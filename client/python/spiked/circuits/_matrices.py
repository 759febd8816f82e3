"""A graph's edges as sparse matrices, and what follows from summing them."""

from __future__ import annotations

import weakref
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from scipy import sparse

from spiked import selection
from spiked._arguments import instance, text
from spiked._extras import require
from spiked._labels import keys
from spiked.graph import Graph
from spiked.selection import Neurons, Selection


@dataclass(frozen=True)
class Pairs:
    """The pairs of neurons that are connected, by source and then target, with repeated edges summed."""

    sources: NDArray[np.int32]
    targets: NDArray[np.int32]
    synapses: NDArray[np.int64]  # the sum of absolute weights, never 0
    weights: NDArray[np.int64]  # the sum of signed weights

    def __getitem__(self, kept: NDArray[np.bool_]) -> Pairs:
        return Pairs(self.sources[kept], self.targets[kept], self.synapses[kept], self.weights[kept])


_downloaded: weakref.WeakKeyDictionary[Graph, Pairs] = weakref.WeakKeyDictionary()


def pairs_of(graph: Graph) -> Pairs:
    if instance(graph, Graph, "graph") not in _downloaded:
        indptr, targets, weights = graph.wiring()
        sources = np.repeat(np.arange(graph.neurons), np.diff(indptr))
        real = weights != 0
        pairs, which = np.unique((sources << 32 | targets)[real], return_inverse=True)
        signed = weights[real].astype(np.int64)
        sums = (np.bincount(which, x, len(pairs)).astype(np.int64) for x in (np.abs(signed), signed))
        _downloaded[graph] = Pairs(
            (pairs >> 32).astype(np.int32), (pairs & 0xFFFFFFFF).astype(np.int32), *sums
        )
    return _downloaded[graph]


def mask(graph: Graph, neurons: Neurons, what: str) -> NDArray[np.bool_]:
    """True at these neurons' positions."""
    members = np.zeros(graph.neurons, bool)
    members[selection.chosen(graph, neurons, what).indices] = True
    return members


def _chosen(graph: Graph, neurons: Neurons | None, what: str) -> Selection:
    return graph.all if neurons is None else selection.chosen(graph, neurons, what)


def to_scipy(graph: Graph, sources: Neurons | None = None, targets: Neurons | None = None) -> Any:
    """A `scipy.sparse.csr_array` of signed weights, sources x targets. Both are all neurons by default."""
    pairs = pairs_of(graph)
    matrix = sparse.csr_array((pairs.weights, (pairs.sources, pairs.targets)), shape=(graph.neurons,) * 2)
    return matrix[_chosen(graph, sources, "sources").indices][:, _chosen(graph, targets, "targets").indices]


def to_networkx(graph: Graph, neurons: Neurons | None = None) -> Any:
    """A `networkx.DiGraph` of these neurons, or all, with their annotations.

    An edge has a signed `weight`, and its `synapses` without a sign.
    """
    pairs = pairs_of(graph)
    members = mask(graph, _chosen(graph, neurons, "neurons"), "neurons")
    pairs, chosen, nodes = (
        pairs[members[pairs.sources] & members[pairs.targets]],
        graph.at(members),
        keys(graph.all),
    )
    columns = {column: chosen.annotation(column) for column in graph.annotations}
    network = require("networkx", "data").DiGraph(name=graph.name, digest=graph.digest)
    network.add_nodes_from(
        (node, {column: values[k] for column, values in columns.items()})
        for k, node in enumerate(nodes[chosen.indices].tolist())
    )
    arrays = nodes[pairs.sources], nodes[pairs.targets], pairs.weights, pairs.synapses
    network.add_edges_from(
        (source, target, {"weight": weight, "synapses": synapses})
        for source, target, weight, synapses in zip(*(array.tolist() for array in arrays), strict=True)
    )
    return network


def connectivity(
    graph: Graph, by: str, *, sources: Neurons | None = None, targets: Neurons | None = None
) -> pd.DataFrame:
    """Synapses summed over the neurons that share the annotation `by`, the most first.

    Returns `source, target, synapses, excitatory, inhibitory, pairs, input_share`. The last is the part of
    all synapses onto those targets that comes from those sources.
    """
    pairs = pairs_of(graph)
    codes, values = pd.factorize(graph.all.annotation(text(by, "by")), sort=True)
    pairs = pairs[mask(graph, _chosen(graph, targets, "targets"), "targets")[pairs.targets]]
    all_input = np.bincount(codes[pairs.targets], pairs.synapses, len(values))
    pairs = pairs[mask(graph, _chosen(graph, sources, "sources"), "sources")[pairs.sources]]
    each_pair = {
        "source": codes[pairs.sources],
        "target": codes[pairs.targets],
        "synapses": pairs.synapses,
        "excitatory": (pairs.synapses + pairs.weights) // 2,
        "inhibitory": (pairs.synapses - pairs.weights) // 2,
        "pairs": np.ones_like(pairs.synapses),
    }
    table = pd.DataFrame(each_pair).groupby(["source", "target"], as_index=False).sum()
    table["input_share"] = table["synapses"] / all_input[table["target"]]
    for end in ("source", "target"):
        table[end] = values[table[end]]
    return table.sort_values("synapses", ascending=False, kind="stable", ignore_index=True)
