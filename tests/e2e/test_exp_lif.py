"""The corners of exp_lif in which other simulators have gone wrong."""

import numpy as np
import pytest

import spiked
from tests.support import plain
from tests.support.networks import assert_matches_plain, random_wiring, wired, wiring

EVERY_STEP_HZ = 10_000


def fire(neuron, *steps):
    """Events that make the neuron fire on these steps."""
    return spiked.Events([neuron] * len(steps), [step - 1 for step in steps], 100)


def first_step_with_input(network, neuron, limit):
    return next(step for step in range(limit) if network.step() and network.state("g")["g"][neuron])


def test_a_silenced_neuron_fires_but_reaches_no_one(server):
    chain = wired(server, 3, [(0, 1, 500), (1, 2, 500)], names=["A", "B", "C"])
    network = chain.network(
        spiked.ExpLIF(), inputs={"on": spiked.Poisson("A", 200), "off": spiked.Silence("B")}
    )
    a, b, c = network.step(seconds=0.2, counts=True).counts
    assert (a > 0, b > 0, c) == (True, True, 0)
    assert network.step(seconds=0.2, inputs={"off": None}, counts="C").counts[0] > 0


def test_silence_is_judged_when_the_neuron_fires(server):
    network = wired(server, 2, [(0, 1, 1)]).network(spiked.ExpLIF(), inputs={"fire": fire(0, 5, 40)})
    network.change({"off": spiked.Silence([0])}, at=6)
    network.change({"off": None}, at=41)
    assert first_step_with_input(network, 1, 40) == 5 + 18
    network.set_state({"g": 0})
    network.step(100)
    assert network.state("g")["g"][1] == 0


def test_input_to_a_refractory_neuron_is_lost(server):
    inputs = {"barrage": spiked.Drive([0], 1e4), "tireless": spiked.Refractory([0], 0), "fire": fire(1, 30)}
    network = wired(server, 2, [(0, 1, 1)]).network(spiked.ExpLIF(), inputs=inputs)
    assert network.step(31, spikes=True).spikes.steps_of(1).tolist() == [30]
    assert 1 + first_step_with_input(network, 1, 40) == 22


@pytest.mark.parametrize(
    ("delay_ms", "steps"), [(0, 0), (0.1, 1), (0.3, 3), (3.1, 31), (3.2, 32), (102.3, 1023)]
)
def test_a_delay_is_exact(server, delay_ms, steps):
    graph = wired(server, 2, [(0, 1, 4)])
    network = graph.network(spiked.ExpLIF(delay_ms=delay_ms), inputs={"fire": fire(0, 3)})
    network.step(3 + steps)
    assert network.state("g")["g"][1] == 0
    network.step()
    assert network.state("g")["g"][1] == 4 * 0.275


@pytest.mark.parametrize("delay_ms", [102.4, 0.15, -0.1])
def test_a_delay_too_long_or_off_the_grid_is_refused(server, delay_ms):
    with pytest.raises(spiked.SpikedError, match="delay"):
        wired(server, 1).network(spiked.ExpLIF(delay_ms=delay_ms))


def test_a_new_rate_holds_from_its_very_step(server):
    network = wired(server, 1).network(spiked.ExpLIF(per_event=1), inputs={"on": spiked.Poisson([0], 1e-3)})
    network.schedule(spiked.Change("on", rate, at=step) for step, rate in ((25, EVERY_STEP_HZ), (28, 0)))
    jumps = np.diff(network.step(60, traces=[0]).traces.values[:, 0], prepend=-52)
    assert np.flatnonzero(jumps > 0.5).tolist() == [25, 26, 27]


def test_rates_add_up_to_one_event_a_step(server):
    graph = wired(server, 1)

    def potential(*rates):
        inputs = {str(k): spiked.Poisson([0], rate) for k, rate in enumerate(rates)}
        return (
            graph.network(spiked.ExpLIF(per_event=0.01), inputs=inputs)
            .step(300, traces=[0])
            .traces.values.tolist()
        )

    assert potential(300, 700) == potential(1000) != potential(700)
    assert potential(4000, 6000) == potential(EVERY_STEP_HZ)
    with pytest.raises(spiked.LimitError, match="one event"):
        potential(8000, 9000)


def test_driven_neurons_keep_their_refractory_period_unless_it_is_waived(server):
    inputs = {
        "waived": spiked.Poisson([0, 2], EVERY_STEP_HZ, refractory=False),
        "kept": spiked.Poisson([1], EVERY_STEP_HZ),
        "own": spiked.Refractory([2], 1.0),
    }
    spikes = wired(server, 3).network(spiked.ExpLIF(), inputs=inputs).step(200, spikes=True).spikes
    assert [set(np.diff(spikes.steps_of(neuron))) for neuron in range(3)] == [{2}, {23}, {11}]


def test_only_the_paper_s_protocol_waives_the_refractory_period(server):
    graph, background = wired(server, 1), {"on": spiked.Poisson([0], EVERY_STEP_HZ)}
    for keywords, interval in (({"poisson": {0: EVERY_STEP_HZ}}, 2), ({"inputs": background}, 23)):
        for batch in (keywords, {"conditions": [spiked.Condition(**keywords)]}):
            (trial,) = graph.trials(spiked.ExpLIF(), steps=200, spikes=True, **batch)
            assert set(np.diff(trial.spikes.steps)) == {interval}


def test_a_constant_drive_settles_at_its_value(server):
    network = wired(server, 2).network(spiked.ExpLIF(), inputs={"drive": spiked.Drive([0, 1], [5, -9])})
    assert network.step(seconds=0.5, traces=[0, 1]).traces.values[-1] == pytest.approx([-47, -61])


@pytest.mark.parametrize("changes", [{"rest": -40}, {"delay_ms": 0}, {"delay_ms": 0.1}, {"tau_s_ms": 20}, {}])
def test_rates_and_silence_changed_in_mid_window(server, changes):
    graph, model = random_wiring(np.random.default_rng(1), 50, 6), spiked.ExpLIF(**changes)
    options = {"seed": 4, "inputs": {"on": spiked.Poisson(range(10), 400)}}
    network, loop = (
        server.upload(None, *graph).network(model, **options),
        plain.network(graph, model, **options),
    )
    schedule = [spiked.Change("on", 100.0 * (step % 11), at=step) for step in range(5, 400, 13)]
    schedule += [
        spiked.Change("off", spiked.Silence(range(5)), at=s, expires_after=8) for s in range(7, 400, 29)
    ]
    network.schedule(schedule)
    loop.schedule(schedule)
    assert assert_matches_plain(network, loop, [400]) > 100


@pytest.mark.parametrize("weight", [32767, -32768])
def test_seventy_thousand_simultaneous_inputs_sum_exactly(server, weight):
    sources = 70_000
    graph = server.upload(
        None, *wiring(sources + 1, [(source, sources, weight) for source in range(sources)])
    )
    inputs = {"volley": spiked.Events(graph.all[:sources], np.zeros(sources, int), 100)}
    network = graph.network(spiked.ExpLIF(), inputs=inputs)
    assert network.step(20).spike_count == sources
    assert network.state("g")["g"][-1] == sources * weight * 0.275
    (trial,) = graph.trials(spiked.ExpLIF(), inputs=inputs, steps=22, counts=[sources])
    assert trial.counts[0] == (weight > 0)
