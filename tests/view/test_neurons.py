"""Positions, groups, the search and partners."""

import gzip

import numpy as np
import pandas as pd
import pytest

import spiked
from spiked.descriptions import neurons, synapses, wiring
from spiked.view import _partners
from tests.support.networks import eventually, wired
from tests.support.page import Refused
from tests.view.networks import FIRST_ID, reflex, two_layers

POINTS = np.random.default_rng(3).integers(1000, 900_000, (10, 3))
IDS = [FIRST_ID + k for k in range(10)]


def assert_drawn_at(page, expected):
    """But for one shift and one scale."""
    drawn, expected = (x - x.mean(axis=0) for x in (page.scene["points"].reshape(-1, 3), expected))
    np.testing.assert_allclose(drawn / drawn.std(), expected / expected.std(), atol=1e-3)


def partners(page, terms, asked=False):
    found = page.call("partners", terms=terms, asked=asked)
    return found and [[(x["neuron"], x["weight"]) for x in found[side]] for side in ("sources", "targets")]


def test_positions_come_from_annotations(server, watch):
    axes = {axis: [str(value) for value in values] for axis, values in zip("xyz", POINTS.T, strict=True)}
    axes["y"][2] = ""
    page = watch(reflex(server, **axes).network(spiked.Tick()))
    assert_drawn_at(page, np.delete(POINTS, 2, axis=0))
    assert page.call("neuron_at", point=2)["neuron"] == 3 and "x" not in page.scene["columns"]


def test_positions_come_from_codexs_table_by_id(server, watch, tmp_path):
    rows = [f"{id},{point},1" for id, point in zip(IDS, POINTS, strict=True)][::-1]
    lines = ["root_id,position,supervoxel_id", *rows, f"{IDS[0]},[1 1 1],2", f"{FIRST_ID + 99},[5 5 5],3"]
    (tmp_path / "coordinates.csv.gz").write_bytes(gzip.compress("\r\n".join(lines).encode("utf-8-sig")))
    assert_drawn_at(
        watch(reflex(server).network(spiked.Tick()), positions=tmp_path / "coordinates.csv.gz"), POINTS
    )


def test_positions_come_from_a_spreadsheet_or_a_frame_by_name(server, watch, tmp_path):
    network = reflex(server).network(spiked.Tick())
    frame = pd.DataFrame(POINTS / 8, columns=["X", "Y", "Z"]).assign(Neuron=network.graph.names)[::-1]
    frame.to_csv(tmp_path / "places.csv", sep=";", decimal=",", index=False)
    for positions in (frame, str(tmp_path / "places.csv")):
        assert_drawn_at(watch(network, positions=positions), POINTS)


@pytest.mark.parametrize(
    ("positions", "cause"),
    [
        (pd.DataFrame({"root_id": IDS, "depth": 1}), "has no positions.*'depth'"),
        (pd.DataFrame({"root_id": [5, 6], "x": 1, "y": 2, "z": 3}), "none of the network's neurons"),
        (POINTS[:9], "each of 10 neurons"),
        (np.full((10, 3), np.nan), "finite"),
        ({"x": 1}, "positions must be"),
    ],
)
def test_unusable_positions_are_refused(server, view, positions, cause):
    with pytest.raises(spiked.InvalidError, match=cause):
        view(reflex(server).network(spiked.Tick()), positions=positions)


def test_without_positions_groups_are_stacked_in_order(server, watch):
    scene = watch(two_layers().network(server)).scene
    heights = scene["points"][1::3]
    assert [(group["label"], group["size"]) for group in scene["groups"]] == [("upper", 6), ("lower", 3)]
    assert heights[:6].max() < heights[6:].min()


def test_the_commonest_values_get_colours_and_the_rest_share_one(server, watch):
    types = [f"T{k}" for k in range(20) for _ in range(k + 1)] + [""] * 50
    graph = wired(server, len(types), annotations={"type": types}, groups={"few": [0, 1], "more": [1, 2, 3]})
    page = watch(graph.network(spiked.Tick()))
    assert [group["label"] for group in page.scene["groups"]] == [
        *(f"T{k}" for k in range(19, 7, -1)),
        "others",
    ]
    groups = page.frame(column="").scene["groups"]
    assert {group["label"]: group["size"] for group in groups} == {"few": 1, "more": 3, "others": 256}


def test_search_finds_ids_names_and_values_and_selections_narrow(server, watch):
    page = watch(reflex(server).network(spiked.ExpLIF()))
    assert page.find(f" {FIRST_ID + 7} ") == [["neuron", 7]]
    assert page.call("select", terms=page.find("n7"))["first"][0]["id"] == str(FIRST_ID + 7)
    assert [(x["text"], x["count"]) for x in page.call("search", words="OR")] == [
        ("motor", 2),
        ("sensory", 4),
    ]
    assert page.call("search", words="9" * 30) == page.call("search", words="") == []

    terms = page.find("sensory") + page.find("left")
    assert [neuron["neuron"] for neuron in page.call("select", terms=terms)["first"]] == [0, 2]
    page.call("silence", terms=terms)
    assert "neurons = graph.select(**{'class': 'sensory', 'side': 'left'})" in page.frame().python


def test_partners_are_the_strongest_by_summed_weight(server, watch):
    page = watch(reflex(server).network(spiked.Tick()))
    assert partners(page, [["neuron", 4]]) == [[(0, 300), (8, -20)], [(8, 250)]]
    assert partners(page, page.find("inter"))[1] == [(9, 251 + 253), (8, 250 + 252)]


def test_a_descriptions_partners_come_from_its_projections(server, watch, monkeypatch):
    page = watch(two_layers().network(server))
    assert partners(page, [["neuron", 1]]) == [[], [(6, -5), (7, -4), (8, -3)]]
    monkeypatch.setattr(_partners, "_MOST_UNASKED", 17)
    assert partners(page, [["neuron", 8]]) is None
    assert partners(page, [["neuron", 8]], asked=True)[0][:3] == [(5, 9), (0, -6), (4, 6)]
    monkeypatch.setattr(_partners, "MOST_EDGES", 17)
    with pytest.raises(Refused, match="18 edges, and the limit is 17"):
        partners(page, [["neuron", 8]], asked=True)


def test_a_description_on_a_graph_has_its_partners_and_traces(server, watch):
    graph, description = reflex(server), spiked.Description()
    left = description.population("left", graph.select(side="left"), neurons.LIFDelta())
    description.population("right", graph.select(side="right"), neurons.LIFDelta(v_rest=-70))
    description.projection(left, left, wiring.Stored(), synapses.Static())
    network = description.network(server)
    page = watch(network)
    assert partners(page, [["neuron", 0]]) == [[], [(4, 300)]]
    page.call("trace", neurons=[3, 4], variable="v")
    network.step(5)
    assert eventually(lambda: page.frame().activity["trace_values"].tolist()) == [-70, -65]
