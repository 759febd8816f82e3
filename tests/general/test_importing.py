"""A table with real weights and delays runs as a description."""

import numpy as np
import pytest

import spiked
from spiked.descriptions import Neuron, synapses

pytest.importorskip("pyarrow")
pytestmark = pytest.mark.filterwarnings("ignore::spiked.importing.DataWarning")

ROWS = [("B", "C", 0.0, 0.0), ("A", "B", 1.125, 2.0), ("A", "C", -2.5e-7, 0.1), ("A", "B", 40000.5, 0.3)]
IN_ORDER = [(0, 1, 40000.5, 0.3), (0, 1, 1.125, 2.0), (0, 2, -2.5e-7, 0.1), (1, 2, 0.0, 0.0)]


@pytest.fixture
def read(tmp_path):
    def read_text(text, **options):
        (tmp_path / "edges.csv").write_text(text)
        return spiked.read_connectome(tmp_path / "edges.csv", for_description=True, **options)

    return read_text


def csv(header, rows):
    return header + "\n" + "".join(",".join(map(str, row)) + "\n" for row in rows)


def listed(table):
    return list(zip(table.edge_list().i, table.edge_list().j, table.weights, table.delays_ms, strict=True))


def test_every_format_keeps_each_row(read, tmp_path):
    pandas, networkx = pytest.importorskip("pandas"), pytest.importorskip("networkx")
    text = csv("pre,post,weight,delay", ROWS)
    assert listed(read(text)) == listed(read(text.replace(",", ";").replace(".", ","))) == IN_ORDER
    np.savez(
        tmp_path / "g.npz",
        indptr=[0, 3, 4, 4],
        **dict(zip(("targets", "weights", "delays"), list(zip(*IN_ORDER, strict=True))[1:], strict=True)),
    )
    for source in (
        pandas.DataFrame(ROWS, columns=["source", "target", "w", "delay_ms"]),
        networkx.MultiDiGraph([(a, b, {"weight": w, "latency": d}) for a, b, w, d in ROWS]),
        tmp_path / "g.npz",
    ):
        assert listed(spiked.read_connectome(source, for_description=True)) == IN_ORDER


def test_a_matrix(tmp_path):
    np.savez(tmp_path / "g.npz", weights=[[0, 0.5], [-1.5, 0]], delays_ms=[[np.nan, 2], [3, np.nan]])
    assert listed(spiked.read_connectome(tmp_path / "g.npz", for_description=True)) == [
        (0, 1, 0.5, 2),
        (1, 0, -1.5, 3),
    ]


@pytest.mark.parametrize(
    ("name", "ms"),
    [("Delay (ms)", 2), ("delay (s)", 2000), ("delaySec", 2000), ("delay [\u00b5s]", 0.002), ("delays", 2)],
)
def test_a_delay_s_unit(read, name, ms):
    assert listed(read(f"pre,post,{name}\nA,B,2\n")) == [(0, 1, 1, ms)]


def test_signs_and_shuffles_keep_weights_with_their_delays(read):
    rows = [(k, (k * 7 + 1) % 20, k + 0.5, k / 10, ["ach", "gaba", "dopamine"][k % 3]) for k in range(20)]
    table = read(csv("pre,post,weight,delay,nt_type", rows), signs={"dopamine": 0})
    kept = [(k, (k + 0.5) * (-1) ** (k % 3), k / 10) for k in range(20) if k % 3 < 2]
    for each in (table, table.shuffled(1)):
        assert [(i, w, d) for i, _, w, d in listed(each)] == kept


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("pre,post,weight,delay\nA,B,1,-1\n", "row 2, column 'delay': '-1' is a negative delay"),
        ("pre,post,weight,delay\nA,B,1,1\nB,A,1,\n", "row 3, column 'delay': the empty cell is not a number"),
        ("pre,post,weight\nA,B,1e999\n", "not a finite number"),
        ("pre;post;weight\nA;B;1,200\n", "may be a fraction or have a thousands separator"),
        ("pre;post;weight\nA;B;1.200\nB;A;0,5\n", "other cells have decimal commas"),
        ("pre,post,weight,delay_steps\nA,B,1,3\n", "steps of unknown length"),
        ("pre,post,weight,delay,latency\nA,B,1,3,4\n", "could each be the delay"),
    ],
)
def test_what_is_doubtful_is_refused(read, text, cause):
    with pytest.raises(spiked.DataError, match=cause):
        read(text)


def test_the_table_runs(server, read):
    table = read(csv("pre,post,weight,delay", ROWS))
    with pytest.raises(spiked.DataError, match="neither real weights nor delays"):
        table.upload(server)
    brain, description = table.without_edges().upload(server), spiked.Description()
    cells = description.population(
        "cells", brain.all, Neuron(state={"v": 0}, threshold="step == 0", target="v")
    )
    description.projection(
        cells, cells, table.edge_list(), synapses.Static(w=table.weights), delay_ms=table.delays_ms
    )
    v = brain.network(description).step(21, traces=["B", "C"]).traces.values
    assert v[:, 0].tolist() == [0] * 3 + [40000.5] * 17 + [40001.625]
    assert v[:2, 1].tolist() == [0, pytest.approx(-2.5e-7)]
