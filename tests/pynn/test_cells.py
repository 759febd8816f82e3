"""Neurons and sources, against exact solutions and SciPy's."""

import numpy as np
import pytest
from scipy.integrate import solve_ivp

from tests.pynn.recorded import arrivals, counters, signal, trains


def struck(sim, kind, weight, receptor="excitatory", variables="v"):
    """A spike arrives at 2 ms. Returns the cell, and the times since then of its samples."""
    cell = sim.Population(1, kind)
    source = sim.Population(1, sim.SpikeSourceArray(spike_times=[1.7]))
    synapse = sim.StaticSynapse(weight=weight, delay=0.3)
    sim.Projection(source, cell, sim.AllToAllConnector(), synapse, receptor_type=receptor)
    cell.record(variables)
    sim.run(22)
    return cell, np.arange(201) * 0.1


def solved(slope, first, times):
    return solve_ivp(slope, (0, times[-1]), first, "DOP853", times, rtol=1e-11, atol=1e-12, max_step=0.05).y


SHAPES = {"exp": lambda t, tau: np.exp(-t / tau), "alpha": lambda t, tau: t / tau * np.exp(1 - t / tau)}


@pytest.mark.parametrize("shape", SHAPES)
@pytest.mark.parametrize("tau", [0.4, 20.0, 20.0 + 1e-9])
def test_a_current_is_integrated_exactly(sim, shape, tau):
    kind = getattr(sim, f"IF_curr_{shape}")(tau_syn_I=tau, cm=0.5)
    cell, times = struck(sim, kind, -0.7, "inhibitory")
    (v,) = solved(lambda t, v: (-65 - v) / 20 - 1.4 * SHAPES[shape](t, tau), [-65], times)
    assert signal(cell)[:21, 0].tolist() == [-65] * 21
    np.testing.assert_allclose(signal(cell)[20:, 0], v, atol=1e-8, rtol=0)


@pytest.mark.parametrize("shape", SHAPES)
def test_a_brief_conductance_is_integrated_closely(sim, shape):
    kind = getattr(sim, f"IF_cond_{shape}")(tau_syn_E=0.3)
    cell, times = struck(sim, kind, 0.2, variables=["v", "gsyn_exc"])
    (v,) = solved(lambda t, v: (-65 - v) / 20 - v * 0.2 * SHAPES[shape](t, 0.3), [-65], times)
    np.testing.assert_allclose(signal(cell, "gsyn_exc")[20:, 0], 0.2 * SHAPES[shape](times, 0.3), atol=1e-12)
    np.testing.assert_allclose(signal(cell)[20:, 0], v, atol=2e-3, rtol=0)


@pytest.mark.parametrize("rise", [0.5, 3.0])
def test_a_beta_receptor_peaks_at_the_weight(sim, rise):
    kind = sim.PointNeuron(sim.AdExp(), slow=sim.BetaPSR(tau_rise=rise, tau_decay=3.0), other=sim.ExpPSR())
    cell, _ = struck(sim, kind, 0.002, "slow", ["slow.gsyn", "other.gsyn"])
    assert signal(cell, "slow.gsyn").max() == pytest.approx(0.002, rel=1e-3)
    assert not signal(cell, "other.gsyn").any()
    cell.set(**{"slow.tau_decay": 7.0})
    assert cell.get(["slow.tau_decay", "tau_w"]) == [7, 144]


def test_a_spike_is_dated_at_its_steps_end_and_the_pause_rounds_up(sim):
    cells = sim.Population(2, sim.IF_curr_exp(i_offset=2.0, tau_refrac=[2.0, 2.01]))
    cells.record("spikes")
    sim.run(25)
    assert 9.4 < -20 * np.log(1 - 15 / 40) < 9.5
    assert trains(cells) == [[9.5, 21.0], [9.5, 21.1]]


def test_a_jump_fires_in_the_step_it_arrives(sim):
    for kind in (sim.IF_curr_delta(), sim.Izhikevich()):
        sim.begin()
        assert trains(struck(sim, kind, 150.0, variables="spikes")[0]) == [[2.0]]


def test_the_adaptive_neuron_fires_when_the_equation_does(sim):
    cell = sim.Population(1, sim.EIF_cond_exp_isfa_ista(i_offset=1.0, tau_refrac=0, v_spike=-35))
    cell.record("spikes")
    sim.run(50)

    def slope(t, y):
        v, w = min(y[0], -35), y[1]
        own = (-70.6 - v + 2 * np.exp((v + 50.4) / 2)) / 9.3667
        return own + (1 - w) / 0.281, (0.004 * (v + 70.6) - w) / 144

    def peak(t, y):
        return y[0] + 35

    peak.terminal = True
    expected, w = [0], 0
    for _ in range(3):
        found = solve_ivp(slope, (expected[-1], 99), [-70.6, w], events=peak, rtol=1e-9, atol=1e-9)
        expected.append(found.t[-1])
        w = found.y[1, -1] + 0.0805
    np.testing.assert_allclose(trains(cell)[0], np.add(expected[1:], 0.1), atol=0.1)


def test_hodgkin_and_huxleys_neuron_hardly_depends_on_the_step(sim):
    found = []
    for dt in (0.005, 0.1, 1.0):
        sim.begin(dt)
        cell = sim.Population(1, sim.HH_cond_exp(i_offset=0.4))
        cell.record("spikes")
        sim.run(50)
        found += trains(cell)
    assert len(found[0]) > 2
    np.testing.assert_allclose(found[1], found[0], atol=0.2)
    np.testing.assert_allclose(found[2], found[0], atol=1.5)


def test_every_listed_cell_type_runs(sim):
    populations = [sim.Population(2, getattr(sim, name)()) for name in sim.list_standard_models()]
    for population in populations:
        population.record("all")
    sim.run(1)
    assert len(populations) == 16
    for population in populations:
        signals = population.get_data().segments[0].analogsignals
        assert [s.name for s in signals] == [n for n in population.celltype.recordable if n != "spikes"]
        assert all(s.shape == (11, 2) and np.isfinite(s.magnitude).all() for s in signals)


def test_given_spikes_all_arrive_and_are_recorded_as_given(sim):
    times = [0.0, 1.0, 2.01, 2.02, 2.05, 2.1, 2.1]
    source, cell = sim.Population(1, sim.SpikeSourceArray(spike_times=times)), counters(sim)
    sim.Projection(source, cell, sim.AllToAllConnector(), sim.StaticSynapse(weight=1, delay=0.1))
    source.record("spikes")
    sim.run(5)
    assert arrivals(cell) == {0.2: 1, 1.1: 1, 2.2: 5}
    assert trains(source) == [times]


@pytest.mark.parametrize(("rate", "recorded"), [(15, True), (3000, True), (25_000, True), (25_000, False)])
def test_poisson_counts_have_the_right_mean_and_variance(sim, rate, recorded):
    size = 3000 if rate < 100 else 300
    sources = sim.Population(size, sim.SpikeSourcePoisson(rate=rate, start=1, duration=20))
    cells = counters(sim, size)
    sim.Projection(sources, cells, sim.OneToOneConnector(), sim.StaticSynapse(weight=1, delay=0.5))
    if recorded:
        sources.record("spikes")
    sim.run(23)
    totals = signal(cells).round()
    counts, mean = np.diff(totals, axis=0)[15:215], rate / 1e4
    assert not totals[:16].any()
    assert (totals[-1] - totals[215]).sum() <= 0.001 * totals[-1].sum()
    assert counts.mean() == pytest.approx(mean, rel=4 / np.sqrt(counts.sum()))
    assert counts.var() == pytest.approx(mean, rel=0.03 + 4 / np.sqrt(counts.sum()))
    if recorded:
        assert list(sources.get_spike_counts().values()) == totals[-1].tolist()


def test_renewal_sources_have_their_rates_and_intervals(sim):
    gamma = sim.Population(300, sim.SpikeSourceGamma(alpha=4, beta=800.0))
    pausing = sim.Population(300, sim.SpikeSourcePoissonRefractory(rate=200.0, tau_refrac=2.5))
    (gamma + pausing).record("spikes")
    sim.run(200)
    for sources in (gamma, pausing):
        found = trains(sources)
        intervals = np.concatenate([np.diff(train) for train in found])
        assert sources.mean_spike_count() == pytest.approx(40, rel=0.02)
        assert intervals.std() == pytest.approx(2.5, rel=0.05)
        assert np.mean([train[0] for train in found]) == pytest.approx(3.175, rel=0.15)  # as if long running
    assert intervals.min() > 2.39


def test_current_sources_add_up_and_record_what_they_gave(sim):
    cells = counters(sim, 3)
    steady = sim.DCSource(amplitude=2, start=1, stop=3)
    wave = sim.ACSource(amplitude=1, offset=0.5, frequency=250, phase=90, start=2)
    stairs = sim.StepCurrentSource(times=[0, 1.04, 4], amplitudes=[1, -1, 3])
    steady.inject_into(cells[:2])
    sim.DCSource(amplitude=10).inject_into([cells[1]])
    cells[1:].inject(wave)
    cells[2].inject(stairs)
    for source in (steady, wave, stairs):
        source.record()
    sim.run(2.5)
    steady.amplitude *= 2
    stairs.set_parameters(times=[3.0, 4.5], amplitudes=[7, 8])
    sim.run(2.5)
    dc, ac, steps = (source.get_data().magnitude[:-1, 0] for source in (steady, wave, stairs))
    assert dc.tolist() == [0] * 10 + [2] * 15 + [4] * 5 + [0] * 20
    assert steps.tolist() == [1] * 10 + [-1] * 20 + [7] * 15 + [8] * 5
    np.testing.assert_allclose(ac[19:], [0, *0.5 + np.cos(np.arange(30) * np.pi / 20)], atol=1e-12)
    np.testing.assert_allclose(
        np.diff(signal(cells), axis=0).T * 10, [dc, dc + 10 + ac, ac + steps], atol=0.05
    )


def test_each_neuron_gets_noise_of_its_own(sim):
    cells = counters(sim, 400)
    noise = sim.NoisyCurrentSource(mean=3, stdev=2, start=1, stop=9, dt=0.5)
    cells.inject(noise)
    noise.record()
    sim.run(10)
    given = np.diff(signal(cells), axis=0) * 10
    assert abs(given[:10]).max() < 1e-9 > abs(given[90:]).max()
    np.testing.assert_allclose(given[10:90], np.repeat(given[10:90:5], 5, axis=0), atol=1e-6)
    assert (given[10:90].mean(), given[10:90].std(axis=1).mean()) == pytest.approx((3, 2), abs=0.1)
    np.testing.assert_allclose(noise.get_data().magnitude[:-1, 0], given.mean(axis=1), atol=1e-6)
