"""Several runs, changes between them, resets, recording, and the model as a resident network."""

import importlib
import os
import subprocess
import sys
import threading
import time
from contextlib import ExitStack
from signal import SIGINT

import numpy as np
import pytest

import spiked
from spiked._local import found_or_local
from spiked.v1 import description_pb2 as pb
from tests.pynn.recorded import arrivals, counters, signal, trains
from tests.support.daemon import ROOT
from tests.support.docs import code_blocks


def busy(sim):
    """Noise, given spikes, currents and plasticity."""
    rng = sim.NumpyRNG(4)
    cells = sim.Population(20, sim.IF_cond_exp(tau_refrac=2), label="busy cells")
    cells.initialize(v=sim.RandomDistribution("uniform", (-65, -50), rng=rng))
    noise = sim.Population(20, sim.SpikeSourcePoisson(rate=400), label="noise")
    given = sim.Population(
        2, sim.SpikeSourceArray(spike_times=[np.arange(1, 60, 3.0), np.arange(2, 60, 7.0)])
    )
    cells.inject(sim.StepCurrentSource(times=[5, 15, 35], amplitudes=[0.5, 0.1, 0.7]))
    sim.Projection(noise, cells, sim.OneToOneConnector(), sim.StaticSynapse(weight=0.02, delay=1))
    sim.Projection(given, cells, sim.AllToAllConnector(), sim.TsodyksMarkramSynapse(weight=0.02, delay=4))
    rule = sim.STDPMechanism(
        sim.SpikePairRule(), sim.AdditiveWeightDependence(w_max=0.01), weight=0.005, delay="1 + d / 4"
    )
    plastic = sim.Projection(cells, cells, sim.FixedProbabilityConnector(0.3, rng=rng), rule)
    cells.record(["spikes", "v", "gsyn_exc"])
    return cells, noise, plastic


def outcome(cells, plastic):
    return (
        trains(cells),
        signal(cells).tolist(),
        signal(cells, "gsyn_exc").tolist(),
        plastic.get("weight", "list"),
    )


def test_splitting_a_run_or_remaking_the_network_changes_nothing(sim, server):
    cells, _, plastic = busy(sim)
    sim.run(50)
    whole = outcome(cells, plastic)
    assert sum(map(len, whole[0])) > 50
    sim.begin()
    cells, noise, plastic = busy(sim)
    sim.run(0)
    sim.run(13.3)
    (first,) = server.networks()
    cells.set(tau_m=20.0)
    noise.set(rate=400.0)
    sim.run(0.1)
    assert server.networks() == [first]
    sim.Population(3, sim.IF_curr_exp())
    sim.run_until(31)
    assert server.networks() != [first]
    sim.end()
    assert server.networks() == []
    sim.run_until(49.95, callbacks=[lambda t: t + 0.7])
    sim.end()
    assert outcome(cells, plastic) == whole
    assert server.networks() == []


def test_a_reset_gives_a_new_network_but_for_the_noise(sim):
    cells, noise, plastic = busy(sim)
    sim.run(20)
    sim.reset()
    sim.run(20)
    assert trains(cells, 0) != trains(cells, 1)
    sim.Population(1, sim.IF_curr_exp())
    noise.set(rate=0.0)
    sim.run(1)
    found = []
    for _ in range(2):
        sim.reset()
        sim.run(40)
        found.append(outcome(cells, plastic))
    sim.begin()
    cells, noise, plastic = busy(sim)
    noise.set(rate=0.0)
    sim.run(40)
    assert found[0] == found[1]
    assert found[0][0] == trains(cells)
    np.testing.assert_allclose(found[0][1], signal(cells), atol=1e-10)


def test_the_seed_decides_the_noise(sim):
    found = []
    for seed in (1, 1, 2):
        sim.begin(rng_seed=seed)
        cells, *_ = busy(sim)
        sim.run(20)
        found.append(trains(cells))
    assert found[0] == found[1] != found[2]


@pytest.mark.parametrize("wiring", ["pynn", "daemon"])
def test_spikes_on_their_way_arrive_when_and_where_they_were_due(sim, wiring):
    sim.begin(wiring=wiring)
    source, cell = sim.Population(1, sim.SpikeSourceArray(spike_times=[1.0, 2.5, 3.5, 4.5])), counters(sim)
    connect = sim.AllToAllConnector()
    old = sim.Projection(source, cell, connect, sim.StaticSynapse(weight=1, delay="5 + d"))
    sim.run(2)
    sim.Projection(source, cell, connect, sim.StaticSynapse(weight=10, delay=7))
    sim.run(1)
    old.set(delay=0.2)
    sim.run(1)
    sim.end()
    old.set(delay=9.0)
    sim.run(12)
    assert arrivals(cell) == {6.0: 1, 7.5: 1, 3.7: 1, 13.5: 1, 9.5: 10, 10.5: 10, 11.5: 10}


def test_a_new_rate_arrives_after_the_delay(sim):
    sources, cells = sim.Population(200, sim.SpikeSourcePoisson(rate=5000)), counters(sim, 200)
    sim.Projection(sources, cells, sim.OneToOneConnector(), sim.StaticSynapse(weight=1, delay=2))
    assert len(sim.description().populations) == 1
    sim.run(5)
    sources.set(rate=40_000.0)
    sim.run(5)
    counts = np.diff(signal(cells), axis=0).mean(axis=1)
    np.testing.assert_allclose(counts, [0] * 20 + [0.5] * 50 + [4] * 30, rtol=0.4, atol=1e-6)


def test_values_change_between_runs(sim):
    source, cells = sim.Population(1, sim.SpikeSourceArray(spike_times=[1.0, 4.0])), counters(sim, 2)
    rule = sim.STDPMechanism(sim.SpikePairRule(), sim.AdditiveWeightDependence(w_max=9), weight=1, delay=0.5)
    projection = sim.Projection(source, cells, sim.AllToAllConnector(), rule)
    sim.run(2)
    projection[0].weight = 3
    source.set(spike_times=[0.5, *np.arange(3.0, 300)])
    cells[:1].initialize(v=100)
    sim.run(2)
    assert arrivals(cells) == {1.5: 1, 2.1: 99, 3.5: 3}
    sim.reset()
    sim.run(2)
    assert signal(cells)[[0, -1]].round(6).tolist() == [[100, 0], [103, 1]]
    assert source.get("spike_times")[:2].tolist() == [0.5, 3]


def test_sampling_late_recording_and_clearing(sim):
    slow, late = (
        sim.Population(3, sim.IF_curr_delta(tau_m=1e11, i_offset=1.0, v_thresh=1e9)) for _ in range(2)
    )
    slow[1:].record("v", sampling_interval=0.4)
    late[:1].record("v", sampling_interval=0.6)
    late.initialize(v=0)
    sim.run(0)
    late.initialize(v=-65)
    sim.run(1.2)
    late[2:].record("v")
    sim.run(0.7)
    np.testing.assert_allclose(
        signal(late) + 65, [[0, np.nan], [0.6, np.nan], [1.2, 1.2], [1.8, 1.8]], atol=1e-8
    )
    slow.get_data(clear=True)
    sim.run(1)
    (found,) = slow[2:].get_data().segments[0].analogsignals
    np.testing.assert_allclose([found.times.magnitude, found.magnitude[:, 0] + 65], [[1.9, 2.3, 2.7]] * 2)


def test_more_neurons_than_a_trace_takes(sim, server):
    size = server.limits.trace_neurons + 1
    cells = sim.Population(size, sim.IF_curr_delta(tau_m=1e11, i_offset=np.arange(size) * 1.0, v_thresh=1e9))
    cells.record("v", sampling_interval=0.2)
    sim.run(0.5)
    sim.run(0.5)
    np.testing.assert_allclose(signal(cells) + 65, np.outer(np.arange(6) * 0.2, np.arange(size)), atol=1e-6)


@pytest.mark.parametrize("first_ms", [0, 21])
def test_a_resident_network_goes_on_as_the_simulation_would(sim, server, first_ms):
    cells, noise, _ = busy(sim)
    sim.run(first_ms)
    network = sim.resident("mine")
    sim.run(30)
    expected = [[t for t in train if t > first_ms] for train in trains(cells)]
    sim.begin()
    twin = server.network("mine").fork()
    spikes = network.step(300, spikes=cells).spikes
    assert [((spikes.steps_of(cell) + 1) / 10).tolist() for cell in cells] == expected
    driven = twin.step(300, inputs={"more": spiked.Poisson(noise[:5], 2000)}, counts=cells[:5]).counts
    assert (driven > list(map(len, expected[:5]))).all()
    assert network.state("busy_cells.v")["busy_cells.v"].shape == (20,)


def test_trials_have_the_weights_that_were_learnt(sim):
    cells, noise, plastic = busy(sim)
    sim.run(30)
    (message,) = [p for p in sim.description().projections if p.name == "busy_cells_to_busy_cells"]
    (weights,) = [np.frombuffer(f.values.data) for f in message.fields if f.name == "weight"]
    assert weights.tolist() == plastic.get("weight", "list", with_address=False)
    conditions = [spiked.Condition(), spiked.Condition(poisson={noise[:10]: 1500})]
    batch = sim.trials(seconds=0.03, trials=3, conditions=conditions, counts=cells[:10])
    assert len({tuple(row) for row in batch.counts()}) == 6
    assert batch.mean_rates(1).mean() > 1.3 * batch.mean_rates(0).mean()


def test_what_cannot_run_is_named_and_changes_nothing(sim):
    import pyNN.mock

    cells = sim.Population(3, sim.IF_cond_exp(), label="mine")
    everyone, errors = sim.AllToAllConnector(), sim.errors

    def connect(connector=everyone, **values):
        return sim.Projection(
            cells, cells, connector, sim.StaticSynapse(**values), receptor_type="inhibitory"
        )

    projection = connect(weight=0.5)
    for error, message, attempt in [
        (NotImplementedError, "SpikeSourceInhGamma", sim.SpikeSourceInhGamma),
        (NotImplementedError, "iaf_psc_exp", lambda: sim.native_cell_type("iaf_psc_exp")),
        (
            NotImplementedError,
            "'odd'.*mock.*IF_cond_exp",
            lambda: sim.Population(1, pyNN.mock.IF_cond_exp(), label="odd"),
        ),
        (NotImplementedError, "mine.*SmallWorld", lambda: connect(sim.SmallWorldConnector(1, 0.1))),
        (NotImplementedError, "soma", lambda: cells.record("v", locations="soma")),
        (
            errors.InvalidParameterValueError,
            "mine: tau_m must be at least",
            lambda: cells.set(cm=2.0, tau_m=0.0),
        ),
        (errors.InvalidParameterValueError, "v must be finite", lambda: cells.initialize(v=np.nan)),
        (errors.NonExistentParameterError, "tau", lambda: cells.set(tau=1.0)),
        (errors.NonExistentParameterError, "U", lambda: projection.set(U=0.1)),
        (
            errors.ConnectionError,
            "delay must be from 0.1 to 6553.5 ms, not 0.04",
            lambda: connect(delay=0.04),
        ),
        (errors.ConnectionError, "not 7000", lambda: projection.set(weight=1.0, delay=7000.0)),
        (errors.ConnectionError, "weight", lambda: connect(sim.FromListConnector([(0, 1, -1, 1)]))),
        (
            errors.ConnectionError,
            "target index out of range: 3",
            lambda: connect(sim.FromListConnector([(0, 3)])),
        ),
        (errors.InvalidDimensionsError, "9 connections", lambda: projection.set(weight=[1, 2])),
        (ValueError, "multiple of the time step", lambda: cells.record("v", sampling_interval=0.15)),
        (ValueError, "in the past", lambda: sim.run(-1)),
        (ValueError, "cannot run", lambda: sim.run(np.inf)),
    ]:
        with pytest.raises(error, match=message):
            attempt()
    assert (cells.get("cm"), projection[0].weight, sim.run(1)) == (1, 0.5, 1)
    assert [len(sim.description().populations), len(sim.description().projections)] == [1, 1]
    sim.reset()
    sim.begin()
    with pytest.raises(ValueError, match="'mine' was made before"):
        connect()


def test_a_drawn_delay_of_under_a_step_is_refused(sim):
    sim.begin(wiring="daemon")
    cells = sim.Population(400, sim.IF_curr_exp())
    rarely_short = sim.RandomDistribution("uniform", (0.04, 100), rng=sim.NumpyRNG(1))
    sim.Projection(cells, cells, sim.AllToAllConnector(), sim.StaticSynapse(delay=rarely_short))
    with pytest.raises(sim.errors.ConnectionError, match="under a step"):
        sim.run(1)


def test_an_address_that_was_given_must_answer(sim, tmp_path):
    sim.setup(server=f"ipc://{tmp_path}/nobody")
    sim.Population(1, sim.IF_curr_exp())
    with pytest.raises(spiked.DisconnectedError, match="nobody"):
        sim.run(1)


def test_without_a_daemon_it_starts_its_own(sim, tmp_path, monkeypatch):
    monkeypatch.delenv("SPIKED_ADDRESS", raising=False)
    monkeypatch.setattr("spiked.server.default_address", lambda: f"ipc://{tmp_path}/nobody")
    monkeypatch.setattr(
        "spiked.pynn._control._connection", lambda address, _: started.enter_context(found_or_local(address))
    )
    with ExitStack() as started:
        sim.setup()
        cell = counters(sim)
        sim.run(1)
        sim.end()
    assert signal(cell).shape == (11, 1)


def test_ctrl_c_keeps_what_was_recorded_and_the_run_can_go_on(sim, server):
    cell = sim.Population(1, sim.IF_curr_exp(i_offset=2.0, tau_refrac=490.5))
    cell.record("spikes")
    sim.run(1)
    (network,) = server.networks()

    def interrupt():
        while network.now < 20_000:
            time.sleep(0.005)
        os.kill(os.getpid(), SIGINT)

    threading.Thread(target=interrupt).start()
    with pytest.raises(KeyboardInterrupt):
        sim.run(1e9)
    assert sim.get_current_time() == network.now / 10
    end = sim.run(1000)
    assert trains(cell) == [np.arange(9.5, end + 0.05, 500).tolist()]


def test_the_microcircuit_has_the_form_that_runs_fastest(sim, monkeypatch):
    monkeypatch.syspath_prepend(ROOT / "client" / "examples")
    importlib.import_module("pynn_microcircuit").microcircuit(0.05)
    description = sim.description()
    weights = [f for projection in description.projections for f in projection.fields if f.name == "weight"]
    delivery = [stage for stage in description.stages if stage.delay]
    assert len(description.populations) == 8
    assert {projection.WhichOneof("wiring") for projection in description.projections} == {"total", "list"}
    assert ({f.type for f in weights}, len(weights)) == ({pb.FIELD_TYPE_F32}, 55)
    assert {stage.code for stage in delivery} == {"isyn_post += weight"}


def test_the_manual(sim, daemon, monkeypatch):
    monkeypatch.setenv("SPIKED_ADDRESS", daemon.address)
    blocks, names = code_blocks(ROOT / "docs" / "pynn.md"), {}
    exec("\n".join(blocks), names)
    assert len(names["trains"]) == 200
    assert names["counts"].sum() > sum(map(len, names["trains"])) > 0
    assert names["batch"].counts().shape == (5, 200)


def test_the_examples(sim, daemon, server, unsanitised):
    def run(example, *arguments):
        command = [sys.executable, ROOT / "client" / "examples" / example, *arguments]
        return subprocess.check_output(
            command, text=True, env={**os.environ, "SPIKED_ADDRESS": daemon.address}
        )

    assert "L6I" in run("pynn_microcircuit.py", "0.002", "0.05")
    assert "Hz" in run("pynn_resident.py")
    assert server.networks() == []
