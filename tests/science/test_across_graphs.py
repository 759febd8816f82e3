"""Selections and experiments that are carried to another graph mean the same neurons there."""

import json

import numpy as np
import pandas as pd
import pytest

import spiked
from spiked import ExpLIF
from tests.support.networks import wired

SHORT = {"trials": 2, "seconds": 0.2, "seed": 3}
PATHWAYS = [("AWC", "AIB"), ("AWC", "AIY"), ("AIB", "RIM"), ("AIY", "RIM")]
KINDS = {"AWC": "sensory", "AIB": "inter", "AIY": "inter", "AIZ": "inter", "RIM": "motor"}
BIG = 2**62


@pytest.fixture
def worm(server):
    def upload(names, **options):
        names = names.split(" ")
        edges = [(names.index(a), names.index(b), 450) for a, b in PATHWAYS if {a, b} <= set(names)]
        kinds = {"kind": [KINDS.get(name, "") for name in names]}
        return wired(server, len(names), edges, names=names, annotations=kinds, **options)

    return upload


@pytest.mark.parametrize("ids", [None, [1, 2, 3, 4], [BIG, BIG + 5, BIG + 7, BIG + 9]])
def test_a_selection_goes_by_name_wherever_it_is_used(worm, ids):
    first, second = worm("AWC AIB AIY RIM", ids=ids), worm("RIM AIZ AIY AWC AIB")
    carried = first.select(["AIY", "AWC"])
    assert list(second.select(carried).names) == ["AIY", "AWC"]
    assert list(second.select([carried, "RIM"]).names) == ["AIY", "AWC", "RIM"]
    assert set((second.all - carried).names) == {"RIM", "AIZ", "AIB"}
    assert carried in second.all and "AWC" in carried and "AIZ" not in carried
    assert list(worm("AIY RIM AWC", groups={"both": carried}).group("both").names) == ["AIY", "AWC"]
    assert second.derive(None, spiked.Edit(sources=carried)).edges == 1

    def counts(neurons):
        options = {"poisson": {neurons: [0, 150]}, "silenced": neurons[:1], "counts": neurons, **SHORT}
        return second.trials(ExpLIF(), **options).counts().tolist()

    assert counts(carried) == counts(second.select(["AIY", "AWC"]))
    spikes = (
        second.network(ExpLIF(), inputs={"go": spiked.Events(carried[1], 4, 50)}).step(9, spikes=True).spikes
    )
    assert (spikes.steps_of("AWC").tolist(), spikes.steps_of(carried).tolist()) == ([5], [5])


def test_what_is_in_doubt_is_refused(server, worm):
    named = worm("AWC AIB AIB ")
    for other, neurons, cause in [
        (worm("AIB RIM"), named.select("AWC"), "no neuron named 'AWC'"),
        (worm("AIB RIM"), named.at([1]), "several neurons are named 'AIB'"),
        (worm("AWC AWC"), named.select("AWC"), "several neurons are named 'AWC'"),
        (worm("AIB RIM"), named.at([3]), "has no name"),
        (wired(server, 4), named.select("AWC"), "has no names"),
        (named, wired(server, 4).at([0]), "has no names"),
        (worm("AIB AWC", ids=[70, 90]), worm("AWC AIB", ids=[70, 90]).at([0]), "id 70 is named 'AWC'"),
    ]:
        with pytest.raises(spiked.SpikedError, match=cause):
            other.select(neurons)


def test_ids_serve_where_they_are_real_or_the_neurons_are_the_same(server, worm):
    twins = worm("AWC AIB AIB ")
    assert twins.derive(None, spiked.Edit()).indices(twins.at([3, 2])).tolist() == [3, 2]
    first = worm("AIB AIB", ids=[BIG, BIG + 3])
    for other in (worm("RIM AIB AIB", ids=[5, BIG + 3, BIG]), wired(server, 3, ids=[5, BIG + 3, BIG])):
        assert other.indices(first.all).tolist() == [2, 1]


def test_a_table_s_row_numbers_are_refused_on_another_graph(worm, tmp_path):
    first, second = worm("AWC AIB AIY RIM"), worm("RIM AIZ AIY AWC AIB")
    sweep = spiked.sweep(first, "AWC", [90], **SHORT)
    batch = first.trials(ExpLIF(), poisson={"AWC": 90}, spikes=True, **SHORT)
    spiked.export.to_parquet(batch, tmp_path / "spikes.parquet")
    tables = [sweep, batch[0].spikes.to_frame(), pd.read_parquet(tmp_path / "spikes.parquet")]
    for table in (*tables, spiked.circuits.upstream(first, "AIB")):
        ids = table[table["id"] == 0][:1]["id"]
        assert list(first.derive(None).select(ids).names) == ["AWC"]
        with pytest.raises(spiked.InvalidError, match="row numbers of another graph"):
            second.select(ids)
    assert list(second.select(sweep["label"]).names) == ["AWC", "AIB", "AIY", "RIM"]


def test_a_rerun_is_the_experiment_on_the_other_graph(worm):
    first, second = worm("AWC AIB AIY RIM"), worm("RIM AIZ AIY AWC AIB")
    experiments = [
        lambda g: spiked.grid(
            g, "AWC", [50, 90], "AIY", [20], silenced="AIB", record=["RIM", "AWC"], **SHORT
        ),
        lambda g: spiked.screen(g, ["AIY", "AIB"], poisson={("AWC", "AIB"): [90, 5]}, record="RIM", **SHORT),
        lambda g: spiked.screen(g, ["AIY", "AIB"], by="kind", poisson={"AWC": 90}, record="RIM", **SHORT),
    ]
    for run in experiments:
        result, direct = run(first), run(second)
        again = spiked.rerun(result.attrs["recipe"], second)
        assert again.equals(direct) and direct["rate_hz"].any()
        assert spiked.rerun(again, first).equals(result)
    assert (result["silenced"][1], direct["silenced"][1]) == ("inter", "inter (2 of 3)")
    with pytest.raises(spiked.NotFoundError, match="'AIY'"):
        spiked.rerun(result, worm("AWC AIB RIM"))


def test_a_server_s_graph_with_the_same_wiring_and_other_names_is_not_the_same(server):
    first = wired(server, 2, [(0, 1, 400)], names=["A", "B"])
    result = spiked.sweep(first, "A", [80], **SHORT)
    first.delete()
    wired(server, 2, [(0, 1, 400)], names=["B", "A"], name=first.name)
    with pytest.raises(spiked.NotFoundError, match="the same names"):
        spiked.rerun(result, server)
    wired(server, 2, [(0, 1, 400)], names=["A", "B"])
    assert spiked.rerun(result, server).equals(result)


def test_a_recipe_without_names_takes_them_from_its_own_graph(worm):
    first, second = worm("AWC AIB AIY RIM"), worm("RIM AIZ AIY AWC AIB")
    result = spiked.screen(first, ["AIB"], poisson={"AWC": 90}, record="RIM", **SHORT)
    stored = json.loads(result.attrs["recipe"]) | {"version": 1, "candidates": [["(none)", []], ["1", [1]]]}
    stored |= {"model": {}, "poisson": [[[0], 90]], "silenced": []}
    del stored["by"], stored["identities"], stored["request"], stored["axes"]
    assert spiked.rerun(json.dumps(stored), first.server).equals(result)
    assert spiked.rerun(json.dumps(stored), second).equals(spiked.rerun(result, second))
    first.delete()
    with pytest.raises(spiked.NotFoundError, match="on which the result was made"):
        spiked.rerun(json.dumps(stored), second)


def test_a_screen_tells_a_type_from_an_id_that_reads_the_same(server):
    graph = wired(server, 3, [(0, 1, 400), (1, 2, 400)], annotations={"cluster": ["", "", "1"]})
    result = spiked.screen(graph, [1, 2], by="cluster", poisson={0: 90}, record=2, **SHORT)
    assert result["silenced"].tolist() == ["(none)", "id 1", "1"]
    assert np.sign(result["change_hz"]).tolist() == [0, -1, 0]
