"""Results save and load whole, run again from their recipe, and convert to xarray."""

import json
import zipfile

import numpy as np
import pytest

import spiked
from spiked import Condition, ExpLIF, Tick, _result_files, export
from tests.support.networks import wired

NAMES = ["eye", "relay", "wing", "idle"]


def chain(server, names=NAMES):
    edges = [(names.index(a), names.index(b), 400) for a, b in (("eye", "relay"), ("relay", "wing"))]
    return wired(
        server, len(names), edges, names=names, annotations={"long": [str(len(x) > 3) for x in names]}
    )


def batch(graph, **options):
    return graph.trials(
        ExpLIF(delay_ms=1),
        conditions=[
            Condition(poisson={"eye": 60}),
            Condition(inputs={"on": spiked.Drive(["relay", "eye"], [30, 9])}),
        ],
        trials=3,
        seconds=0.1,
        seed=2**64 - 5,
        counts=["wing", "eye"],
        groups=[["eye", "relay"]],
        spikes=True,
        readout=spiked.Readout(["wing", "relay"], [[1, -2]]),
        **options,
    )


def assert_same(one, other):
    assert export.to_xarray(one).equals(export.to_xarray(other))
    assert export.to_xarray(one)["counts"].sum() > 0


def test_a_batch_loads_whole_and_reruns_elsewhere(server, cpu_server, tmp_path, monkeypatch):
    monkeypatch.setattr(_result_files, "_PART_BYTES", 300)
    result = batch(chain(server), name="kept")
    result.save(path := tmp_path / "batch.result")
    assert "parts/1" in zipfile.ZipFile(path).namelist() and list(tmp_path.iterdir()) == [path]
    loaded = spiked.load_result(path)
    assert export.to_xarray(loaded).identical(export.to_xarray(result))
    assert list(loaded.graph.select(long="False").names) == ["eye"]
    assert loaded.recipe.model.exp_lif.delay_ms == 1
    with pytest.raises(spiked.NotFoundError, match="no graph with the wiring"):
        spiked.rerun(loaded, cpu_server)
    chain(cpu_server)
    assert_same(spiked.rerun(loaded, cpu_server), result)


def test_a_part_of_a_batch_reruns_as_that_part(server):
    for options in ({}, {"first_trial": 1, "seeds": [9, 8, 7, 6, 5]}):
        part = batch(chain(server), **options)[1::2]
        assert_same(spiked.rerun(part, server), part)


def test_a_batch_reruns_on_the_same_neurons_of_another_graph(server):
    first, other = chain(server), chain(server, NAMES[::-1])
    assert_same(spiked.rerun(batch(first), other), batch(other))

    def ticks(graph, order, **more):
        inputs = {
            "each": spiked.Drive(graph.all, np.array([0.3, 0, 0.1, 0.2])[order]),
            "noise": spiked.Noise(0, 0),
        }
        return graph.trials(
            Tick(), steps=90, inputs=inputs, baseline=np.array([0, 0.1, 0, 0.4])[order], **more
        )

    assert_same(spiked.rerun(ticks(first, [0, 1, 2, 3]), other), ticks(other, [3, 2, 1, 0]))
    with pytest.raises(spiked.InvalidError, match="other edges"):
        spiked.rerun(ticks(first, [0, 1, 2, 3], gains=([0], [2])), other)


def test_a_job_that_another_client_started_saves_without_a_recipe(server, tmp_path):
    job = chain(server).start_trials(ExpLIF(), poisson={"eye": 90}, seconds=0.1)
    server.job(job.id).wait().save(path := tmp_path / "theirs")
    assert_same(loaded := spiked.load_result(path), job.wait())
    with pytest.raises(spiked.InvalidError, match="another client"):
        spiked.rerun(loaded, server)


def test_a_step_loads_whole_and_converts(server, tmp_path):
    network = chain(server).network(ExpLIF(), inputs={"on": spiked.Poisson("eye", 200)})
    network.set_readout("turn", spiked.Readout(["wing", "eye"], [[1, 0], [0, 1], [1, 1]]))
    network.step(55)
    asked = {"spikes": True, "counts": True, "groups": ["eye"], "readouts": "turn", "rates": "turn"}
    result = network.step(500, traces=["wing", "relay"], trace_every=10, trace_variable="g", **asked)
    result.save(path := tmp_path / "step.result")
    data = export.to_xarray(spiked.load_result(path))
    assert data.identical(export.to_xarray(result))
    assert data["g"].sel(traced="relay").values.tolist() == result.traces.values[:, 1].tolist()
    assert (data["g"].attrs["units"], float(data["time"][0]), int(data["step"][0])) == ("mV", 0.006, 60)
    assert data["counts"].sel(neuron="eye") == data["groups"][0] == (data["spike_neuron"] == "eye").sum() > 0
    assert data["readout_turn"].values.tolist() == result.readouts["turn"].tolist()
    assert data["rates_turn"].values.tolist() == result.rates["turn"].tolist()


def test_a_batch_in_xarray(server):
    result = batch(chain(server))
    data = export.to_xarray(result)
    means = data["rate_hz"].groupby("condition").mean()
    assert means.sel(condition=1).to_series().to_dict() == pytest.approx(result.rates(1).to_dict())
    assert data["seed"].values.tolist() == [trial.seed for trial in result]
    own = (data["spike_trial"] == 4) & (data["spike_neuron"] == "wing")
    assert data["spike_seconds"][own].values == pytest.approx(result[4].spikes.steps_of("wing") / 1e4)
    assert data["readout"].sel(trial=4).values.tolist() == result[4].readout.tolist()
    assert json.loads(data.attrs["recipe"])["steps"] == "1000"


def test_experiments_in_xarray(server, brain, sugar, mn9):
    short = {"trials": 2, "seconds": 0.1}
    grid = spiked.grid(chain(server), "eye", [90, 30], "relay", [0, 20, 40], **short)
    data = export.to_xarray(grid)
    assert (
        data["rate_hz"].dims == ("first_hz", "second_hz", "neuron")
        and data.attrs["recipe"] == grid.attrs["recipe"]
    )
    for row in grid.itertuples():
        cell = data.sel(first_hz=row.first_hz, second_hz=row.second_hz, neuron=row.label)
        assert (cell["rate_hz"], cell["std_hz"]) == (row.rate_hz, row.std_hz)
    assert export.to_xarray(grid[1:])["rate_hz"].isnull().sum() == 1

    screen = spiked.screen(brain, brain.all - sugar, by="type", poisson={sugar: 150}, record=mn9, **short)
    changes = export.to_xarray(screen)["change_hz"].sel(neuron=mn9.ids[0])
    assert changes["silenced"][0] == "(none)" and changes.values.tolist() == screen["change_hz"].tolist()


def test_a_damaged_or_newer_file_is_refused(server, tmp_path):
    batch(chain(server)).save(path := tmp_path / "result")
    whole = path.read_bytes()
    flipped = bytearray(whole)
    flipped[whole.index(b"parts/0") + 40] ^= 1
    for damaged in (whole[:-30], bytes(flipped), b""):
        path.write_bytes(damaged)
        with pytest.raises(spiked.InvalidError, match="not a saved result, or is damaged"):
            spiked.load_result(path)
    with zipfile.ZipFile(path, "w") as archive:
        archive.writestr("result.json", '{"format": 2}')
    with pytest.raises(spiked.UnsupportedError, match="newer"):
        spiked.load_result(path)
