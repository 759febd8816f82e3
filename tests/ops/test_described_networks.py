"""All that the daemon does with a network, on a described one."""

from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

import spiked
from spiked.v1.description_pb2 import Description
from tests.daemon.wire import Wire, array, ref, values
from tests.ops.helpers import login, used, wait_for
from tests.support.networks import unhurried_clock

EVEN, ODD = np.arange(0, 300, 2), np.arange(1, 300, 2)


def constant(name, kind="F64", **more):
    return {"name": name, "type": f"FIELD_TYPE_{kind}", "constant": True, **more}


def stage(owner, over, code, **more):
    return {"owner": owner, "over": f"OVER_{over}", "code": code, **more}


def ends(sources, targets):
    return {"sources": {"population": sources}, "targets": {"population": targets}}


def described(edges=3000):
    """Interleaved populations, with summed edges from a rule and plastic ones from the graph."""
    fields = [
        {"name": "v", "unit": "mV", "expression": "uniform()"},
        {"name": "fired", "type": "FIELD_TYPE_I64"},
        constant("leak", shared=True, number=0.9),
    ]
    update = """
        v = v * leak + 0.2 * uniform() + input_drive + input_events + poisson(input_rate * dt / 1000)
        spike = v > 1.1
    """
    delay = constant("delay", "I32", expression="int(uniform(0, 40))")
    return Description(
        dt_ms=0.5,
        seed=3,
        fields=[{"name": "dopamine", "takes_reward": True}, constant("gain", number=1)],
        populations=[
            {"name": "even", "neurons": {"group": "even"}, "fields": fields},
            {"name": "odd", "neurons": {"indices": array(ODD, "u4")}, "fields": fields},
        ],
        projections=[
            {
                "name": "fixed",
                **ends("even", "odd"),
                "total": edges,
                "fields": [constant("w", "F32", expression="normal(0.05, 0.005)"), delay],
            },
            {
                "name": "plastic",
                **ends("odd", "even"),
                "graph": {},
                "fields": [{"name": "w", "expression": "sign(graph_weight) / 50"}, delay],
            },
        ],
        stages=[
            *(stage(name, "ALL", update) for name in ("even", "odd")),
            stage("fixed", "SOURCE_EVENT", "v_post += w", delay="delay"),
            stage("plastic", "SOURCE_EVENT", "v_post += w * gain; w += dopamine / 100", delay="delay"),
            *(stage(name, "EVENT", "v = 0; fired += 1", label="reset") for name in ("even", "odd")),
            stage("", "ONCE", "dopamine *= 0.9"),
        ],
    )


def upload(server, even=EVEN[::-1]):
    rng = np.random.default_rng(0)
    wiring = {
        "indptr": np.arange(301) * 8,
        "targets": rng.integers(0, 300, 2400),
        "weights": rng.integers(-3, 9, 2400),
    }
    return server.upload("cells", **wiring, groups={"even": even})


def spikes_of(result):
    return result.spikes.steps.tolist(), result.spikes.indices.tolist()


def future(network, steps=120):
    spikes = spikes_of(network.step(steps, spikes=True))
    assert len(spikes[0]) > 100
    return spikes, {name: state.tolist() for name, state in network.state().items()}


def eventful(graph, name="net"):
    """With spikes on their way, written constants and state, a readout, and changes to come."""
    network = graph.network(described(), name, seed=7, inputs={"rain": spiked.Poisson(EVEN[:40], 300)})
    network.set_readout("out", spiked.Readout(ODD[:20], weights=np.ones((2, 20)), tau_ms=10))
    network.step(30, reward=0.5)
    network.set_state({"fixed.w": np.linspace(0.01, 0.1, 3000, dtype="f4"), "odd.leak": 0.92, "even.v": 0.5})
    network.step(25)
    network.change({"push": spiked.Drive(ODD, 0.02)}, reward=-1, at=80)
    return network


@pytest.fixture
def graph(server):
    return upload(server)


@pytest.fixture
def network(graph):
    return graph.network(described(), seed=7)


def test_outputs_agree_with_each_other_and_with_the_fields(network):
    network.set_readout("out", spiked.Readout(ODD, weights=np.ones((1, 150)), tau_ms=10))
    with network.subscribe() as stream:
        result = network.step(
            200, spikes=True, counts=np.arange(300), traces=[4, 5], readouts="out", rates="out"
        )
        streamed = stream.read().spikes
    counts = np.bincount(result.spikes.indices, minlength=300)
    state = network.state()
    assert counts.min() > 0 and np.array_equal(result.counts, counts)
    assert np.array_equal(state["even.fired"], counts[EVEN]) and np.array_equal(
        state["odd.fired"], counts[ODD]
    )
    assert streamed.indices.tolist() == result.spikes.indices[: len(streamed)].tolist() != []
    assert result.traces.values[-1].tolist() == [state["even.v"][2], state["odd.v"][2]]
    assert result.readouts["out"] == pytest.approx(result.rates["out"].sum(), rel=1e-5) != 0


def test_the_split_into_steps_changes_nothing(graph):
    whole, split = eventful(graph, "whole"), eventful(graph, "split")
    whole.step(90)
    for steps in (1, 1, 22, 1, 0, 65):
        split.step(steps, spikes=steps > 1)
    assert future(whole) == future(split)


def test_any_field_is_traced(daemon, network):
    def trace(variable, elements=None):
        query = {"variable": variable, "neurons": elements and {"indices": array(elements, "u4")}}
        return wire.ask(step={"network": ref(network), "steps": 3, "outputs": {"traces": query}})

    wire = Wire(daemon)
    network.step(60, reward=1)
    for variable, elements, chosen in (
        ("dopamine", None, [0]),
        ("plastic.w", [3, 500], [3, 500]),
        ("odd.fired", [1, 7], [0, 3]),
    ):
        samples = values(trace(variable, elements).step.outputs.traces.values, "f8").reshape(3, -1)
        assert samples[-1].tolist() == network.state(variable)[variable][chosen].tolist()
    assert trace("", [1, 2]).step.outputs.traces.unit == "mV"
    assert "neuron 2 has no odd.v" in trace("odd.v", [1, 2]).error.message
    assert "no field 'u'" in trace("u", [1]).error.message
    assert "edge 2400 has no plastic.w" in trace("plastic.w", [2400]).step.failure.message
    wire.close()


def test_fields_are_read_and_written_by_neuron(graph, network):
    network.set_state({"odd.v": [0.25, 0.5]}, neurons=[299, 1])
    assert network.state("odd.v")["odd.v"][[0, -1]].tolist() == [0.5, 0.25]
    assert set(network.state(neurons=[1])) == {"odd.v", "odd.fired"}
    assert "fixed.w" not in network.state() and "plastic.w" in network.state()
    edges = network.state("plastic.i", "plastic.j", "plastic.edge_count")
    wiring = graph.wiring()
    sources = np.repeat(np.arange(300), 8)
    chosen = (sources % 2 == 1) & (wiring.targets % 2 == 0)
    assert edges["plastic.edge_count"].tolist() == [chosen.sum()]
    assert np.array_equal(ODD[edges["plastic.i"]], sources[chosen])
    assert np.array_equal(EVEN[edges["plastic.j"]], wiring.targets[chosen])


def test_what_is_refused_changes_nothing(graph):
    model = described()
    model.stages[2].code = "v_post += w / gain"
    network, untouched = graph.network(model), graph.network(model)
    for attempt, words in (
        (
            lambda: network.set_state({"odd.v": 1, "odd.leak": 0.5, "gain": 0}),
            "an amount that edges add to odd.v is not finite",
        ),
        (lambda: network.set_state({"odd.v": 1, "fixed.delay": 1}), "delays are fixed"),
        (lambda: network.set_state({"odd.v": 1}, neurons=[2]), "not all of the chosen neurons"),
        (lambda: network.change({"noise": spiked.Noise(3, 0.1)}), "takes no noise input"),
        (lambda: network.set_gains([0], [2]), "gains"),
        (lambda: network.learn([0]), "gains|learn"),
    ):
        with pytest.raises(spiked.InvalidError, match=words):
            attempt()
    assert future(network) == future(untouched)


def test_inputs_and_rewards_hold_from_their_step(network):
    network.change({"kick": spiked.Events([4], [10], 5), "storm": spiked.Poisson([5], 1e5)}, at=10)
    network.change(reward=2, at=12)
    network.step(10)
    assert {4, 5} <= set(network.step(1, spikes=True).spikes.indices.tolist())
    network.step(2)
    assert network.state("dopamine")["dopamine"].tolist() == [2 * 0.9]


def test_a_reset_network_equals_a_new_one(graph):
    network = eventful(graph)
    network.reset(seed=11, clear_inputs=True)
    network.set_readout("out", None)
    assert future(network) == future(graph.network(described(), seed=11))


def test_a_fork_has_the_same_future_and_with_a_new_seed_the_same_wiring(graph):
    network = eventful(graph)
    same, other = network.fork(), network.fork(seed=1)
    assert np.array_equal(*(each.state("fixed.j")["fixed.j"] for each in (network, other)))
    assert future(network) == future(same) != future(other)


def test_a_clocked_run_replays_on_another_daemon_whose_groups_differ(graph, cpu_server, tmp_path):
    network = eventful(graph)
    network.record()
    with unhurried_clock(network, 4, traces=[4]) as clock:
        for frame in clock:
            frame.send({"push": spiked.Drive(EVEN, 0.01 * (frame.period % 3))}, reward=0.1)
            if frame.period >= 8:
                break
    network.export_recording(tmp_path / "run.spiked")
    upload(cpu_server, even=ODD)
    replay, steps = cpu_server.load_recording(tmp_path / "run.spiked")
    replay.step(steps)
    assert future(replay) == future(network)


def test_each_trial_equals_a_network(graph):
    inputs = {"rain": spiked.Poisson(EVEN[:40], 300)}
    with graph.start_trials(described(), inputs=inputs, trials=5, steps=100, spikes=True) as job:
        trials = list(job)
    assert len({trial.seed for trial in trials}) == 5
    for trial in trials:
        alone = graph.network(described(), seed=trial.seed, inputs=inputs)
        assert spikes_of(trial) == spikes_of(alone.step(100, spikes=True))


@pytest.mark.parametrize("end", ["kill", "stop"])
def test_it_comes_back_after_a_restart(graph, stored, end):
    with stored.connect() as server:
        network = eventful(upload(server))
        network.save("early")
        network.step(40)
        network.set_state({"gain": 2})
    getattr(stored, end)()
    stored.start()
    twin = eventful(graph)
    early = future(twin.fork())
    twin.step(40)
    twin.set_state({"gain": 2})
    with stored.connect() as server:
        network = server.network("net")
        assert future(network) == future(twin)
        network.restore("early")
        assert future(network) == early


def test_a_snapshot_leaves_out_what_the_description_makes(graph, tmp_path):
    network = graph.network(described(edges=400_000))
    network.step(2)
    network.export(tmp_path / "net.spiked")
    assert (tmp_path / "net.spiked").stat().st_size < 30_000
    assert network.info().model.description.populations[1].neurons.indices.data == b""
    assert network.info().model.description.stages == described().stages


@pytest.mark.parametrize("end", ["kill", "stop"])
def test_a_state_that_is_not_finite_is_reported_and_kept(stored, end):
    model = described()
    model.stages[1].code += "\nv = where(step == 20 and i == 3, inf - inf, v)"
    with stored.connect() as server:
        graph = upload(server)
        network = graph.network(model, "net")
        with pytest.raises(spiked.InvalidError, match="odd.v of neuron 7 is not finite after step 20"):
            network.step(21, counts=[7])
        assert network.refresh().step == 21
        with pytest.raises(spiked.SpikedError, match="odd.v of neuron 7 is not finite"):
            graph.trials(model, trials=2, steps=50)
    getattr(stored, end)()
    stored.start()
    with stored.connect() as server:
        network = server.network("net")
        assert np.isnan(network.state("odd.v")["odd.v"][3]) and network.refresh().step == 21
        network.reset()
        network.step(20)


def test_a_mistake_is_named_and_makes_nothing(server, graph):
    def spoilt(change):
        model = described()
        change(model)
        return model

    for change, words in (
        (
            lambda m: setattr(m.stages[4], "code", "v = 0\nfired += v"),
            "population 'even', stage 'reset', line 2, column 1",
        ),
        (lambda m: m.projections[0].ClearField("total"), "projection 'fixed': it has no wiring"),
        (lambda m: m.projections[0].ClearField("targets"), "needs both sources and targets"),
        (
            lambda m: setattr(m.populations[0].fields[0].values, "data", b"12345678"),
            "population 'even': the type of v must be F64",
        ),
        (lambda m: m.populations[0].fields[0].values.SetInParent(), "0 values, but needs 150"),
        (lambda m: setattr(m.populations[0].neurons, "group", "none"), "none"),
        (lambda m: m.populations.extend([m.populations[0]] * 1000), "some are in two"),
        (lambda m: setattr(m.projections[0], "total", 1 << 40), "over the limit"),
    ):
        for attempt in (graph.network, lambda model: graph.trials(model, steps=1)):
            with pytest.raises(spiked.SpikedError, match=words):
                attempt(spoilt(change))
    assert not server.networks() and not server.jobs()


def test_quotas_count_the_wiring_and_the_description(configured):
    ada = login(configured('quota = { device_memory = "8M"; host_memory = "8M"; };'), "ada")
    graph = upload(ada)
    graph.network(described()).delete()
    before = used(ada, "device_memory"), used(ada, "host_memory")
    bulky = described()
    bulky.fields.add(**constant("table", length=600_000, values=array(np.ones(600_000), "f8")))
    for model in (described(edges=2_000_000), bulky):
        with pytest.raises(spiked.QuotaError):
            graph.network(model)
    wait_for(lambda: (used(ada, "device_memory"), used(ada, "host_memory")) == before)


def test_slow_wiring_holds_up_nobody_and_ends_with_its_client(start_daemon):
    daemon = start_daemon(backend="cpu")
    slow = Description(
        dt_ms=1,
        populations=[{"name": "all", "count": 100_000}],
        projections=[{"name": "none", **ends("all", "all"), "probability_expression": "exp(i - j) * 0"}],
    )
    with daemon.connect() as server:
        large = server.generate("large", 100_000, 100_000)
        wire = Wire(daemon)
        wire.send(create_network={"name": "slow", "graph": ref(large), "model": {"description": slow}})
        future(upload(server).network(described()))
        wire.close()
        wait_for(lambda: large.info().networks == 0)


def test_a_long_step_can_be_read_and_cancelled(daemon, network):
    with ThreadPoolExecutor() as pool, daemon.connect() as other:
        running = pool.submit(network.step, 10**9)
        same = other.network(network.name)
        wait_for(lambda: same.state("odd.fired")["odd.fired"].any())
        reached = same.cancel()
        with pytest.raises(spiked.CancelledError):
            running.result()
    assert 0 < reached == network.refresh().step


def test_a_reward_does_not_hide_a_failed_reset(server):
    gate = {"name": "gate", "expression": "log(uniform() - 0.5)"}
    model = Description(
        dt_ms=1,
        fields=[{"name": "dopamine", "takes_reward": True}, gate],
        populations=[{"name": "cells", "count": 300}],
        stages=[stage("cells", "ALL", "spike = gate > -1")],
    )
    graph, refused = upload(server), []
    for seed in range(20):
        try:
            network = graph.network(model, seed=seed)
        except spiked.InvalidError:
            refused.append(seed)
    network.reset(seed=refused[0])
    for reward in (None, 1):
        with pytest.raises(spiked.InvalidError, match="gate"):
            network.step(1, reward=reward)
    network.set_state({"gate": 0})
    assert network.step(1).spike_count == 300
