"""Questions about the wiring, against NetworkX and plain loops."""

import itertools
import math
from collections import Counter

import numpy as np
import pytest

import spiked
from spiked import circuits
from tests.support.networks import wired

nx = pytest.importorskip("networkx")
SIZE = 14


@pytest.fixture(params=range(3))
def tangle(server, request):
    """A graph with repeated edges, self-loops and weights of 0, and the same as a NetworkX graph by id."""
    rng = np.random.default_rng(request.param)
    ids, kinds = (
        (2**63 + rng.permutation(SIZE).astype(np.uint64)).tolist(),
        rng.choice(["a", "b", ""], SIZE).tolist(),
    )
    edges = [(*rng.integers(0, SIZE, 2).tolist(), int(rng.integers(-9, 20))) for _ in range(60)] + [
        (0, 5, 0),
        (1, 4, 7),
    ]
    plain = nx.DiGraph()
    plain.add_nodes_from((neuron, {"kind": kind}) for neuron, kind in zip(ids, kinds, strict=True))
    for source, target, weight in (edge for edge in edges if edge[2]):
        old = plain.get_edge_data(ids[source], ids[target], {"weight": 0, "synapses": 0})
        plain.add_edge(
            ids[source], ids[target], weight=old["weight"] + weight, synapses=old["synapses"] + abs(weight)
        )
    return wired(server, SIZE, edges, ids=ids, annotations={"kind": kinds}), plain, ids


def test_networkx_and_scipy(tangle):
    graph, plain, ids = tangle
    some = ids[9:2:-1]
    for ours, expected in (
        (circuits.to_networkx(graph), plain),
        (circuits.to_networkx(graph, some), plain.subgraph(some)),
    ):
        assert (dict(ours.nodes), dict(ours.edges)) == (dict(expected.nodes), dict(expected.edges))
    matrix = nx.to_numpy_array(plain, ids)
    assert (circuits.to_scipy(graph).toarray() == matrix).all()
    assert (circuits.to_scipy(graph, some, ids[:4]).toarray() == matrix[9:2:-1, :4]).all()


@pytest.mark.parametrize(("hops", "least"), [(1, 1), (2, 9), (10**9, 12)])
def test_up_and_downstream(tangle, hops, least):
    graph, plain, ids = tangle
    plain.remove_edges_from([edge for edge in plain.edges if plain.edges[edge]["synapses"] < least])
    for ask, directed in ((circuits.downstream, plain), (circuits.upstream, plain.reverse())):
        layers = list(nx.bfs_layers(directed, ids[:2]))[: hops + 1]
        expected = {
            neuron: (
                hop,
                sum(
                    directed.edges[a, neuron]["synapses"]
                    for a in directed.pred[neuron]
                    if a in layers[hop - 1]
                ),
            )
            for hop in range(1, len(layers))
            for neuron in layers[hop]
        }
        rows = list(ask(graph, ids[:2], hops, min_synapses=least).itertuples())
        assert {row.id: (row.hops, row.synapses) for row in rows} == expected
        assert rows == sorted(rows, key=lambda row: (row.hops, -row.synapses))


@pytest.mark.parametrize(("hops", "least"), [(1, 1), (3, 1), (6, 5)])
def test_the_strongest_paths_are_those_of_a_full_search(tangle, hops, least):
    graph, plain, ids = tangle
    sources, targets, expected = ids[:3], ids[2:6], {}
    for source, target in itertools.product(sources, targets):
        for path in nx.all_simple_paths(plain, source, target, hops) if source != target else ():
            edges = [plain.edges[edge] for edge in itertools.pairwise(path)]
            weakest = min(edge["synapses"] for edge in edges)
            if weakest >= least and not set(path[1:-1]) & set(ids[:6]):
                inputs = math.prod(plain.in_degree(neuron, "synapses") for neuron in path[1:])
                strength = math.prod(edge["synapses"] for edge in edges) / inputs
                expected[tuple(path)] = (
                    strength,
                    len(edges),
                    np.sign(math.prod(e["weight"] for e in edges)),
                    weakest,
                )
    table = circuits.paths(graph, sources, targets, 10**6, hops=hops, min_synapses=least)
    assert len(table) == len(expected) > 0
    for row in table.itertuples():
        assert (row.strength, row.hops, row.sign, row.weakest) == pytest.approx(expected[row.ids])
    assert table["strength"].tolist() == pytest.approx(sorted(table["strength"], reverse=True))
    assert circuits.paths(graph, sources, targets, 2, hops=hops, min_synapses=least).equals(table[:2])


def test_connectivity_by_annotation(tangle):
    graph, plain, ids = tangle
    kind, synapses, weights, inputs = dict(plain.nodes("kind")), Counter(), Counter(), Counter()
    for source, target, edge in plain.in_edges(ids[4:], data=True):
        inputs[kind[target]] += edge["synapses"]
        if source in ids[:9]:
            synapses[kind[source], kind[target]] += edge["synapses"]
            weights[kind[source], kind[target]] += edge["weight"]
    table = circuits.connectivity(graph, "kind", sources=ids[:9], targets=ids[4:])
    assert table["synapses"].tolist() == sorted(synapses.values(), reverse=True)
    for row in table.itertuples():
        assert row.excitatory + row.inhibitory == row.synapses == synapses[row.source, row.target]
        assert row.excitatory - row.inhibitory == weights[row.source, row.target]
        assert row.input_share == pytest.approx(row.synapses / inputs[row.target])
    assert circuits.connectivity(graph, "kind")["pairs"].sum() == plain.number_of_edges()


def test_names_and_questions_without_an_answer(server):
    graph = wired(server, 4, [(0, 1, 3), (1, 2, -4), (3, 2, 12)], names=["ASH", "AIB", "RIM", "AVA"])
    assert circuits.paths(graph, "ASH", "RIM").iloc[0].tolist() == [
        0.25,
        2,
        -1,
        3,
        "ASH > AIB > RIM",
        (0, 1, 2),
    ]
    assert circuits.to_networkx(graph).edges["AIB", "RIM"] == {"weight": -4, "synapses": 4}
    assert circuits.paths(graph, "RIM", "ASH").empty and circuits.upstream(graph, "ASH", 3).empty
    assert circuits.connectivity(wired(server, 2, names=["A", "B"]), "name").empty
    with pytest.raises(spiked.LimitError, match="limit is 32"):
        circuits.paths(graph, "ASH", "RIM", hops=33)


def test_a_search_without_end_is_refused(server, monkeypatch):
    monkeypatch.setattr(circuits._paths, "_MOST_PARTIAL_PATHS", 1000)
    graph = wired(server, 12, [(a, b, 1) for a in range(12) for b in range(12)])
    with pytest.raises(spiked.LimitError, match="partial paths"):
        circuits.paths(graph, 0, 1, 10**6, hops=11)
