"""Scripts written for the paper's model.py."""

import threading

import numpy as np
import pandas as pd
import pyarrow.parquet
import pytest
from brian2 import Hz, ms, mV
from matplotlib.figure import Figure

import spiked
from spiked import shiu
from spiked.shiu import default_params, run_exp

# A -> B -> C, and D alone; listed out of order.
A, B, C, D = IDS = 720575940600000009, 720575940600000001, 720575940600000005, 720575940600000003
SHORT = {**default_params, "t_run": 300 * ms, "n_run": 3}


@pytest.fixture
def config(tmp_path, daemon, server, monkeypatch):
    pd.DataFrame({"Completed": True}, index=IDS).to_csv(tmp_path / "comp.csv")
    edges = {
        "Presynaptic_Index": [0, 1],
        "Postsynaptic_Index": [1, 2],
        "Excitatory x Connectivity": [200, 300],
    }
    pd.DataFrame(edges).to_parquet(tmp_path / "con.parquet")
    monkeypatch.setenv("SPIKED_ADDRESS", daemon.address)
    yield {
        "path_res": tmp_path / "results",
        "path_comp": tmp_path / "comp.csv",
        "path_con": str(tmp_path / "con.parquet"),
    }
    shiu._session.close()


def run(config, name, *arguments, **options):
    run_exp(name, *arguments, **{"params": SHORT, **config, **options})
    return pd.read_parquet(config["path_res"] / f"{name}.parquet")


def test_spikes_are_those_of_the_same_batch(config, server):
    changes = {"v_0": -53 * mV, "v_rst": -55 * mV, "v_th": -46 * mV, "t_mbr": 15 * ms, "tau": 4 * ms}
    changes |= {"t_rfc": 1.1 * ms, "t_dly": 0.3 * ms, "w_syn": 0.3 * mV, "f_poi": 20}
    params = {**SHORT, **changes, "r_poi": 400 * Hz, "r_poi2": 200 * Hz}
    table = run(config, "both", [A], params=params, neu_exc2=[D], seed=3)
    model = spiked.ExpLIF(
        rest=-53,
        reset=-55,
        threshold=-46,
        tau_m_ms=15,
        tau_s_ms=4,
        refractory_ms=1.1,
        delay_ms=0.3,
        per_synapse=0.3,
        per_event=6,
    )
    (graph,) = server.graphs()
    trials = graph.trials(model, poisson={A: 400, D: 200}, seconds=0.3, trials=3, seed=3, spikes=True)
    expected = [
        (step * 0.0001, x.trial, i, "both") for x in trials for i in IDS for step in x.spikes.steps_of(i)
    ]
    assert list(table.itertuples(index=False, name=None)) == expected
    assert set(table["flywire_id"]) == set(IDS)


def test_a_silenced_neuron_fires_but_reaches_no_one(config):
    assert set(run(config, "all", [A])["flywire_id"]) == {A, B, C}
    assert set(run(config, "cut", [A], neu_slnc=[B])["flywire_id"]) == {A, B}
    assert run(config, "nothing", []).empty


def test_the_file_has_the_published_schema(config, data):
    run(config, "sugar", [A])
    ours, theirs = config["path_res"] / "sugar.parquet", data / "samples/sugarR_100Hz.parquet"
    assert pyarrow.parquet.read_schema(ours).equals(pyarrow.parquet.read_schema(theirs))
    published = pd.read_parquet(theirs)["t"]
    assert np.array_equal(published, np.rint(published / 0.0001) * 0.0001)  # times round as ours do


def test_the_plots_read_the_file(config):
    table = run(config, "sugar", [A])
    ax = spiked.plots.population_rate(
        config["path_res"] / "sugar.parquet", A, bin_ms=1e6, ax=Figure().subplots()
    )
    seconds = float(SHORT["t_run"]) * SHORT["n_run"]
    assert ax.patches[0].get_data().values == pytest.approx([(table["flywire_id"] == A).sum() / seconds])


def test_a_result_is_kept_unless_forced(config, capsys):
    first = run(config, "x", [A])
    assert run(config, "x", [D]).equals(first)
    assert "skipped" in capsys.readouterr().out
    run_exp("x", [D], *config.values(), SHORT, [], [], 1, True)
    assert set(run(config, "x", [])["flywire_id"]) == {D}
    assert run(config, "x", [A], force_overwrite=True).equals(first)
    assert not run(config, "y", [A])["t"].equals(first["t"])


def test_a_script_waits_for_another_that_is_uploading_the_same_graph(config, server):
    first = run(config, "x", [A])
    (graph,) = server.graphs()
    graph.delete()
    upload = server.call(begin_upload={"name": graph.name, "neurons": 4, "edges": 2}).id
    abandon = threading.Timer(0.3, server.call, kwargs={"finish_upload": {"upload": upload, "abandon": True}})
    abandon.start()
    assert run(config, "x", [A], force_overwrite=True).equals(first)
    abandon.join()


def test_default_params_can_be_changed_in_place(config, monkeypatch):
    assert (default_params["r_poi"], default_params["n_run"]) == (150 * Hz, 30)
    monkeypatch.setitem(default_params, "n_run", 2)
    monkeypatch.setitem(default_params, "eq_rst", "v=v_rst\ng = 0*mV  # no w")
    run_exp("x", [A], **config)
    table = pd.read_parquet(config["path_res"] / "x.parquet")
    assert set(table["trial"]) == {0, 1} and 0.9 < table["t"].max() < 1


def test_without_a_daemon_a_private_one_is_started(config, monkeypatch, tmp_path, server):
    shared = run(config, "x", [A])
    shiu._session.close()
    monkeypatch.delenv("SPIKED_ADDRESS")
    monkeypatch.setattr(spiked.server, "default_address", lambda: f"ipc://{tmp_path}/absent")
    assert run(config, "x", [A], force_overwrite=True, n_proc=1).equals(shared)
    assert shiu._session.server(1).address != server.address


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"eqs": default_params["eqs"].replace("+ g", "- g")}, "'eqs'.* differs from the paper's"),
        ({"eq_th": "v >= v_th"}, "'eq_th'.* differs"),
        ({"eq_rst": "v = v_rst"}, "'eq_rst'.* differs"),
        ({"r_poi": 150}, r"'r_poi'.* is 150, but must be one quantity, such as 1 \* Hz"),
        ({"tau": 5 * mV}, "'tau'"),
        ({"n_run": 2.5}, "not a whole number"),
        ({"t_dly": 1.85 * ms}, "delay"),
    ],
)
def test_what_cannot_be_run_is_refused(config, change, message):
    with pytest.raises(spiked.InvalidError, match=message):
        run_exp("x", [A], params={**SHORT, **change}, **config)
    assert not (config["path_res"] / "x.parquet").exists()


def test_an_id_of_another_release_is_named(config):
    with pytest.raises(spiked.NotFoundError, match="no neuron with id 720575940620900446"):
        run_exp("x", [A, 720575940620900446], **config)
