"""Faults that users of other simulators have met."""

import numpy as np
import psutil
import pytest

import spiked
from spiked.descriptions import Neuron, Normal, Uniform, neurons, synapses, wiring

SINK = Neuron(state={"v": 0}, target="v")


def relay(times, delay_ms, model=SINK, weight=1):
    description = spiked.Description()
    source = description.population("source", 1, neurons.spike_times([times]))
    sink = description.population("sink", 1, model)
    description.projection(source, sink, wiring.OneToOne(), synapses.Static(w=weight), delay_ms=delay_ms)
    return description, sink


def learning_network():
    description = spiked.Description(seed=3)
    cells = description.population("cells", 40, neurons.LIFExp(v=Uniform(-65, -50), I_e=Normal(330, 30)))
    cells.background(2000, 30)
    plastic = synapses.STDP(w=Uniform(10, 30), w_max=40, a_plus=2, a_minus=2.5, tau_minus=30)
    description.projection(
        cells, cells, wiring.Probability(0.2), plastic, delay_ms=Uniform(0, 4), name="edges"
    )
    description.projection(cells, cells, wiring.InDegree(5), synapses.TsodyksMarkram(w=-90), delay_ms=2)
    return description


@pytest.mark.parametrize(
    ("name", "time_constant"),
    [
        ("LIFExp", "tau_syn"),
        ("LIFAlpha", "tau_syn"),
        ("LIFCond", "tau_exc"),
        ("AdEx", "tau_w"),
        ("HodgkinHuxley", "tau_exc"),
    ],
)
def test_the_response_is_continuous_through_equal_time_constants(server, name, time_constant):
    tau_m = {"AdEx": 281 / 30, "HodgkinHuxley": 20}.get(name, 10)
    offsets = np.array([0, *(sign * 10.0**-k for k in range(3, 16) for sign in (1, -1))])
    description = spiked.Description()
    source = description.population("source", 1, neurons.spike_times([[0]]))
    model = getattr(neurons, name)(**{time_constant: tau_m * (1 + offsets)})
    cells = description.population("cells", len(offsets), model)
    description.projection(source, cells, wiring.AllToAll(), synapses.Static(w=0.5))
    v = description.network(server).step(100, traces=cells).traces.values
    response = np.ptp(v[:, 0])
    assert response > 1e-3
    assert (np.abs(v - v[:, :1]).max(axis=0) <= 2 * response * np.abs(offsets) + 1e-12).all()


@pytest.mark.parametrize("tau_syn", [10, 5.0001, 4.9999, 0.01])
def test_the_alpha_current_is_exact_on_both_sides_of_its_series(server, tau_syn):
    description, sink = relay([0], 0, neurons.LIFAlpha(tau_syn=tau_syn, v_threshold=0), 100)
    v = description.network(server).step(101, traces=sink).traces.values[-1, 0]
    s = np.geomspace(1e-9, 10, 400_001)
    current = 100 * s / tau_syn * np.exp(1 - s / tau_syn) * np.exp((s - 10) / 10) / 250
    assert v + 65 == pytest.approx(np.sum((current[1:] + current[:-1]) / 2 * np.diff(s)), rel=1e-7)


@pytest.mark.parametrize("rate_hz", [50, 20_000, 200_000, 1e9])
@pytest.mark.parametrize("by", ["background", "input"])
def test_poisson_input_has_the_right_mean_and_variance_at_any_rate(server, rate_hz, by):
    description, size, steps = spiked.Description(), 4000, 50
    counter = neurons.LIFExp(tau_syn=1e300, v_threshold=1e300, w_input=1)
    cells = description.population("cells", size, counter)
    if by == "background":
        cells.background(rate_hz, 1)
    network = description.network(
        server, inputs={"on": spiked.Poisson(cells, rate_hz)} if by == "input" else {}
    )
    network.step(steps)
    counts, expected = network.state("cells.I")["cells.I"], rate_hz * steps / 10_000
    assert abs(counts.mean() - expected) < 4 * np.sqrt(expected / size)
    assert abs(counts.var() - expected) < 4 * np.sqrt((expected + 2 * expected**2) / size)


def test_a_source_refuses_a_rate_that_it_cannot_reach(server):
    description = spiked.Description()
    with pytest.raises(spiked.InvalidError, match="at most 10000 Hz, not 10001"):
        description.population("sources", 1, neurons.PoissonSource(rate=10_001))
    sources = description.population("sources", 100, neurons.PoissonSource(rate=9000))
    network = description.network(server)
    assert network.step(100).spike_count == pytest.approx(9000, abs=120)
    with pytest.raises(spiked.SpikedError, match="chance"):
        network.step(10, inputs={"more": spiked.Poisson(sources, 2000)})


@pytest.mark.parametrize(("delay_ms", "steps"), [(0, 0), (0.3, 3), (6553.5, 65_535)])
def test_a_delay_is_exact(server, delay_ms, steps):
    description, sink = relay([0.2], delay_ms)
    v = description.network(server).step(steps + 5, traces=sink).traces.values[:, 0]
    assert np.flatnonzero(np.diff(v, prepend=0)).tolist() == [2 + steps]


@pytest.mark.parametrize(
    ("delay_ms", "cause"), [(0.25, "whole number of steps"), (6553.6, "at most"), (-0.1, "at least")]
)
def test_a_delay_off_the_grid_or_out_of_range_is_refused(delay_ms, cause):
    with pytest.raises(spiked.InvalidError, match=cause):
        relay([0], delay_ms)


def test_a_spike_in_flight_arrives_when_it_was_due_whatever_is_written(server):
    description, sink = relay([0], 5)
    network = description.network(server)
    network.step(20)
    with pytest.raises(spiked.SpikedError, match="delay"):
        network.set_state({"source_to_sink.delay_steps": 10})
    network.set_state({"source_to_sink.w": 3})
    for each in (network.fork(), network):
        assert each.step(32, traces=sink).traces.values[:, 0].tolist() == [0] * 30 + [3] * 2


def test_input_to_a_refractory_neuron_is_lost(server):
    description, sink = relay(np.arange(40) / 10, 0, neurons.LIFDelta(t_ref=2), 20)
    result = description.network(server).step(40, spikes=sink, traces=sink)
    assert result.spikes.steps.tolist() == [1, 23]
    assert np.flatnonzero(result.traces.values[:, 0] != -65).tolist() == [0, 22]


def test_plasticity_with_a_delay_for_each_edge_equals_a_sum_over_pairs(server):
    network = learning_network().network(server, seed=1)
    names = [f"edges.{name}" for name in ("i", "j", "delay_steps", "w")]
    sources, targets, delays, weights = map(network.state(*names).get, names)
    spikes = network.step(2000, spikes=True).spikes
    assert len(set(delays)) > 20 and len(spikes) > 200
    for edge, weight in enumerate(weights):
        arrived, fired = spikes.steps_of(sources[edge]) + delays[edge], spikes.steps_of(targets[edge])
        for step, at_target in sorted(
            [(s, False) for s in arrived[arrived < 2000]] + [(s, True) for s in fired]
        ):
            if at_target:
                weight = min(weight + 2 * np.exp((arrived[arrived <= step] - step) / 200).sum(), 40)
            else:
                weight = max(weight - 2.5 * np.exp((fired[fired < step] - step) / 300).sum(), 0)
        weights[edge] = weight
    np.testing.assert_allclose(network.state("edges.w")["edges.w"], weights, atol=1e-9)


def test_a_reset_network_equals_a_new_one(server):
    used, new = (learning_network().network(server, seed=1) for _ in range(2))
    used.step(777)
    used.set_state({"cells.tau_m": 12})
    used.reset()
    for _ in range(2):
        np.testing.assert_equal(used.state(), new.state())
        np.testing.assert_equal(*(each.step(500, spikes=True).spikes.indices for each in (used, new)))


def test_memory_is_flat_over_a_thousand_runs(start_daemon, unsanitised):
    daemon = start_daemon()
    network, sizes = learning_network().network(daemon.connect()), []
    for _ in range(2):  # the first thousand let its buffers grow
        for _ in range(1000):
            network.step(20, spikes=True, traces=True)
        sizes.append((psutil.Process(daemon.pid).memory_info().rss, network.info().device_bytes))
    assert sizes[1][0] < sizes[0][0] + 1e6  # the traces alone come to 6.4 MB
    assert sizes[1][1] == sizes[0][1]
