"""A described network does all that a built-in model's does, from Python and from spikectl."""

import numpy as np
import pytest

import spiked
from spiked.descriptions import Field, Neuron, Uniform, neurons, synapses, wiring
from tests.cli.programs import Programs

STANDARD = ["LIFDelta", "LIFExp", "LIFAlpha", "LIFCond", "AdEx", "Izhikevich", "HodgkinHuxley"]


@pytest.fixture
def description():
    described = spiked.Description(seed=2)
    sources = described.population("sources", 20, neurons.PoissonSource(rate=100))
    model = neurons.LIFExp(v=Uniform(-65, -50)).changed(state={"tag": Field(-3, type="i64")})
    cells = described.population("cells", 30, model)
    described.projection(
        sources, cells, wiring.InDegree(10), synapses.STDP(w=250, w_max=400), delay_ms=Uniform(0.1, 3)
    )
    described.projection(cells, cells, wiring.Probability(0.2), synapses.Static(w=-30), delay_ms=1)
    return described


def listed(spikes):
    assert len(spikes)
    return list(zip(spikes.steps.tolist(), spikes.indices.tolist(), strict=True))


def test_a_stream_a_fork_an_export_and_a_trial_give_the_same_spikes(server, description, tmp_path):
    cells = description.populations["cells"]
    inputs = {"push": spiked.Drive(cells[:5], 200)}
    network = description.network(server, seed=9, inputs=inputs)
    first = listed(network.step(333, spikes=cells).spikes)
    network.export(tmp_path / "network")
    copies = network.fork(), server.load(tmp_path / "network")
    with network.subscribe(cells) as stream:
        network.step(667)
        rest = listed(stream.read().spikes)
    for copy in copies:
        assert listed(copy.step(667, spikes=cells).spikes) == rest
    trials = description.trials(server, seconds=0.1, trials=2, seed=9, inputs=inputs, spikes=cells)
    assert listed(trials[0].spikes) == first + rest != listed(trials[1].spikes)
    assert listed(spiked.rerun(trials, server)[1].spikes) == listed(trials[1].spikes)


def test_any_field_is_traced_read_and_written(server, description):
    cells, network = description.populations["cells"], description.network(server)
    network.set_state({"cells.I": 50, "cells.tag": -(2**60)}, neurons=cells[[4]])
    traces = network.step(1, traces=cells[3:5], trace_variable="I").traces
    assert (traces.values.tolist(), traces.unit) == ([[0, pytest.approx(50 * np.exp(-0.05))]], "pA")
    assert network.state("cells.tag")["cells.tag"][3:5].tolist() == [-3, -(2**60)]
    assert [population.name for population in network.model.populations] == ["sources", "cells"]


def test_a_written_time_constant_takes_effect(server, description):
    cells, written = description.populations["cells"], description.network(server)
    written.set_state({"cells.tau_m": 25})
    cells.set(tau_m=25)
    np.testing.assert_array_equal(
        *(each.step(300, traces=cells).traces.values for each in (written, description.network(server)))
    )


@pytest.mark.parametrize("name", STANDARD)
def test_a_standard_neuron_takes_every_kind_of_input(server, name):
    description, current = spiked.Description(), 10 if name == "Izhikevich" else 900
    weight = {"LIFExp": 9000, "LIFAlpha": 4000, "LIFCond": 150, "AdEx": 150}.get(name, 40)
    cells = description.population(
        "cells", 6, getattr(neurons, name)(w_input=weight, I_e=np.arange(6) // 5 * current)
    )
    source = description.population("source", 1, neurons.EventSource)
    description.projection(source, cells[4], wiring.OneToOne(), synapses.Static(w=weight))
    inputs = {
        "drive": spiked.Drive(cells[1], current),
        "events": spiked.Events([cells[3], source], 50, weight),
    }
    spikes = description.trials(server, steps=500, poisson={cells[2]: 200}, inputs=inputs, spikes=True)[
        0
    ].spikes
    quiet, driven, random, pushed, relayed, steady = (spikes.steps_of(cells[k]).tolist() for k in range(6))
    assert not quiet and random and driven and pushed
    assert (driven, pushed) == (steady, relayed)


def test_spikectl_runs_a_saved_description(daemon, server, description, tmp_path):
    ctl = Programs(daemon.address, tmp_path)
    description.save(tmp_path / "saved")
    ctl("graph populations g saved")
    ctl("network create n g --description saved --seed 9 --set cells.I_e=50")
    description.populations["cells"].set(I_e=50)
    expected = description.network(server, seed=9).step(1000).spike_count
    ctl("step n 100ms")
    assert server.network("n").info().spikes == expected
    assert (
        ctl("trials g 100ms --description saved --seed 9 --set cells.I_e=50 --sum cells")["spikes"]
        == expected
    )
    assert "a description" in ctl.text("network show n")
    assert "description" in ctl.text("network list")
    assert ctl("network show n")["model"]["description"]["populations"][1]["name"] == "cells"

    ctl("state set n --neurons cells -- cells.tag -9223372036854775808")
    assert ctl("state get n cells.tag")["cells.tag"] == [str(-(2**63))] * 30
    np.save(tmp_path / "waits.npy", np.arange(30.0) - 5)
    ctl("state set n cells.refractory waits.npy")
    ctl("state get n cells.refractory sources_to_cells.w --to out")
    assert np.load(tmp_path / "out/cells.refractory.npy").tolist() == list(range(-5, 25))
    assert np.load(tmp_path / "out/sources_to_cells.w.npy").shape == (300,)

    np.save(tmp_path / "waits.npy", [2**31] * 30)
    (tmp_path / "cut").write_bytes((tmp_path / "saved").read_bytes()[:-9])
    for line, cause in {
        "state set n cells.refractory waits.npy": "does not fit the type i4",
        "network create m g --description cut": "not a whole description",
        "graph populations h cut": "not a whole description",
        "network create m g --description saved --set I_e=1": "OWNER.FIELD",
        "network create m g --description saved --model tick": "only one of",
    }.items():
        assert cause in ctl.refusal(line, 2)


def test_statements_that_the_interpreter_joins_or_skips_keep_their_bits(server):
    random = np.random.default_rng(4)
    a, b, x, y = random.normal(size=(4, 700))
    on, unused = random.random(700) < 0.5, random.random(700).astype(np.float32)
    update = """
        early = a * x
        chosen = where(on, where(on, early * b + y, unused + uniform()), where(on, unused, x * x + x))
        old = x
        x = b * y
        y = chosen + old * y - early
    """
    parameters = {"a": a, "b": b, "on": Field(on, type="bool"), "unused": Field(unused, type="f32")}
    description = spiked.Description()
    description.population("cells", 700, Neuron(parameters=parameters, state={"x": x, "y": y}, update=update))
    network = description.network(server)
    for _ in range(3):
        network.step(1)
        x, y = b * y, np.where(on, a * x * b + y, x * x + x) + x * y - a * x
        np.testing.assert_equal(network.state("cells.x", "cells.y"), {"cells.x": x, "cells.y": y})
