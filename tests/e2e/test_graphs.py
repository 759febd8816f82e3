"""Uploading, generating, deriving and deleting graphs, and choosing their neurons."""

import hashlib
import re

import numpy as np
import pytest

import spiked
from tests.support import cases
from tests.support.networks import QUIET, lively, lively_graph, random_wiring, wired

IDS = [720575940620900447, 720575940620900445, 2**64 - 1, 5]


@pytest.fixture
def brain(server):
    wired(
        server,
        4,
        [(0, 1, 10), (0, 2, -3), (1, 2, 5), (3, 2, 1)],
        "brain",
        ids=IDS,
        names=["AVAL", "AVAR", "RIM", "ASH"],
        annotations={
            "cell_type": ["PAM01", "PAM02", "MBON", "MBON"],
            "side": ["left", "right", "left", "left"],
            "class": ["DAN", "DAN", "", "out"],
        },
        groups={"pair": [IDS[2], IDS[0]]},
        metadata={"source": "a test\n"},
    )
    return server.graph("brain")


def test_a_graph_of_many_chunks_comes_back_as_it_went(server):
    indptr, targets, weights = random_wiring(np.random.default_rng(0), 70_000, 10, (-32768, 32768))
    graph = server.upload("big", indptr, targets, weights)
    for actual, sent in zip(graph.wiring(), (indptr, targets, weights), strict=True):
        np.testing.assert_array_equal(actual, sent)
    assert (graph.neurons, graph.edges, graph.synapses) == (70_000, len(targets), np.abs(weights).sum())
    parts = (
        indptr.astype("<u8"),
        targets.astype("<u4"),
        weights.astype("<i2"),
        np.arange(70_000, dtype="<u8"),
    )
    assert graph.digest == hashlib.sha256(b"".join(part.tobytes() for part in parts)).hexdigest()


def test_ids_annotations_and_metadata_reach_a_later_client(brain, daemon):
    later = daemon.connect().graph("brain")
    assert later.ids.tolist() == IDS
    assert list(later.annotations["side"]) == ["left", "right", "left", "left"]
    assert later.metadata == {"source": "a test\n"}
    assert list(later.group("pair")) == [IDS[2], IDS[0]]
    network = later.network(QUIET, inputs={"drive": spiked.Drive([2**64 - 1, IDS[0]], 2)})
    assert network.step(spikes=True).spikes.to_frame()["id"].tolist() == [IDS[0], 2**64 - 1]


def test_selection(brain):
    assert list(brain.select(type="MBON", side="left").names) == ["RIM", "ASH"]
    assert list(brain.select(class_="DAN").names) == ["AVAL", "AVAR"]
    assert list(brain.select(cell_type=re.compile("PAM.*"), side=["right"]).names) == ["AVAR"]
    assert list(brain.select("pair", cell_type=lambda text: "B" in text).names) == ["RIM"]
    assert brain.indices(["ASH", IDS[1], str(IDS[0]), "pair", brain.at([3])]).tolist() == [3, 1, 0, 2, 0, 3]
    left = brain.select(side="left")
    assert [list(s.indices) for s in (left & "pair", left - "pair", left[:1] | "AVAR")] == [
        [0, 2],
        [3],
        [0, 1],
    ]


@pytest.mark.parametrize(
    ("neurons", "annotations", "message"),
    [
        (
            720575940620900446,
            {},
            "'brain' has no neuron with id 720575940620900446; near: 720575940620900445",
        ),
        ("aval", {}, "near: 'AVAL'"),
        ("MBON", {}, r"select\(cell_type='MBON'\)"),
        (None, {"cell_type": "PAM"}, "near: 'PAM01', 'PAM02'"),
        (None, {"sied": "left"}, "no annotation 'sied'; near: 'side'"),
        (None, {"cell_type": "MBON", "side": "right"}, "among the 2 with cell_type='MBON'; there are 'left'"),
        ([], {}, "selects no neuron"),
    ],
)
def test_a_failed_selection_says_what_is_near(brain, neurons, annotations, message):
    with pytest.raises(spiked.NotFoundError, match=message):
        brain.select(neurons, **annotations)


@pytest.mark.parametrize("ids", [7.20576e17, [7.20576e17], np.array([5.0]), [IDS[0], 5.0], [-1], True])
def test_ids_that_are_not_exact_are_refused(brain, ids):
    with pytest.raises(spiked.InvalidError):
        brain.select(ids)


def test_the_server_names_an_unknown_id_and_changes_nothing(server, brain):
    network = brain.network(QUIET)
    ids = {"type": "DATA_TYPE_U64", "data": (720575940620900446).to_bytes(8, "little")}
    changes = [
        {"define": {"name": "good", "neurons": {"group": "pair"}, "pulse": {"amount": 1}}},
        {"define": {"name": "bad", "neurons": {"ids": ids}, "pulse": {"amount": 1}}},
    ]
    with pytest.raises(spiked.SpikedError) as refusal:
        server.call(step={"network": {"id": network.id}, "steps": 1, "changes": changes})
    assert "720575940620900446" in str(refusal.value)
    assert "brain" in str(refusal.value)
    assert (network.now, len(network.info().inputs), network.info().pending_changes) == (0, 0, 0)


def test_names_are_listed_kept_apart_and_freed(server, brain):
    with pytest.raises(spiked.ExistsError, match="brain"):
        wired(server, 1, name="brain")
    with pytest.raises(spiked.NotFoundError, match="near: 'brain'"):
        server.graph("brian")
    with brain.network(QUIET), pytest.raises(spiked.ConflictError):
        brain.delete()
    with pytest.raises(spiked.InvalidError):
        wired(server, 1, [(0, 9, 1)], name="brain", replace=True)
    assert server.graphs() == [brain]
    again = wired(server, 1, name="brain", replace=True)
    assert server.graphs() == [again]
    assert again.id != brain.id
    with pytest.raises(spiked.NotFoundError):
        brain.info()


def test_generated_graphs_are_seeded_exact_in_size_and_heavy_tailed(server):
    first, second, other = (server.generate(None, 20_000, 300_001, seed=seed) for seed in (1, 1, 2))
    assert first.digest == second.digest != other.digest
    indptr, targets, weights = first.wiring()
    assert (len(indptr), len(targets)) == (20_001, 300_001)
    for sizes in (np.diff(indptr), np.bincount(targets), np.abs(weights)):
        assert sizes.max() > 10 * sizes.mean()
    assert weights.min() < 0 < weights.max()


def test_derived_graphs_cut_and_scale_and_keep_the_neurons(brain):
    lesion = brain.derive(
        "lesion", spiked.Edit(sources="AVAL", targets="AVAR"), spiked.Edit(targets="RIM", scale=0.5)
    )
    assert [part.tolist() for part in lesion.wiring()] == [[0, 1, 2, 2, 3], [2, 2, 2], [-2, 2, 1]]
    assert list(lesion.select(brain.select("pair"), side="left").names) == ["RIM", "AVAL"]
    assert brain.derive(None, spiked.Edit(edges=[3], scale=-7)).wiring().weights.tolist() == [10, -3, 5, -7]
    with pytest.raises(spiked.SpikedError, match="weight"):
        brain.derive(None, spiked.Edit(scale=4000))
    brain.delete()
    assert lesion.network(QUIET).step().step == 1


def test_cutting_a_neuron_s_edges_equals_silencing_it(server):
    graph = lively_graph(server)
    silenced = lively(graph, "exp_lif")
    silenced.change({"silence": spiked.Silence(range(5))})
    cut = lively(graph.derive(None, spiked.Edit(sources=range(5))), "exp_lif")
    assert cases.run(cut, [500]) == cases.run(silenced, [500]) != cases.run(lively(graph, "exp_lif"), [500])


def test_a_value_in_another_case_selects_if_only_one_spelling_fits(server):
    graph = server.upload(None, [0] * 5, [], [], annotations={"side": ["Left", "Right", "mAL", "MAL"]})
    assert list(graph.select(side="left")) == [0] and list(graph.select(side=["RIGHT", "mAL"])) == [1, 2]
    with pytest.raises(spiked.NotFoundError, match="side='mal'"):
        graph.select(side="mal")
