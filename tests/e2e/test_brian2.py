"""Brian2 itself gives the same spikes and traces on small random networks."""

import numpy as np
import pytest

import spiked
from tests.support import plain
from tests.support.networks import random_wiring

SIZE, STEPS, SEED = 40, 600, 11
EQUATIONS = """
dv/dt = (v_rest - v + g + drive) / tau_m : volt (unless refractory)
dg/dt = -g / tau_s : volt (unless refractory)
drive : volt (constant)
t_ref : second (constant)
"""


def poisson_events(model, poisson):
    """The neurons and steps of the events that spiked will draw."""
    loop, events = plain.network(([0] * (SIZE + 1), [], []), model, seed=SEED, inputs={"on": poisson}), []
    for loop.now in range(STEPS):
        events += [(neuron, loop.now) for neuron, _ in loop.poisson_events()]
    return np.array(events).T


@pytest.fixture(autouse=True)
def brian2_s_clock_is_put_back():
    clock = pytest.importorskip("brian2").defaultclock
    dt = clock.dt.copy()
    yield
    clock.dt = dt


def in_brian2(model, wiring, poisson, drive, silenced):
    brian = pytest.importorskip("brian2")
    ms, mv = brian.ms, brian.mV
    brian.prefs.codegen.target = "numpy"
    brian.defaultclock.dt = model.dt_ms * ms
    constants = {
        "v_rest": model.rest * mv,
        "v_reset": model.reset * mv,
        "v_threshold": model.threshold * mv,
        "tau_m": model.tau_m_ms * ms,
        "tau_s": model.tau_s_ms * ms,
        "kick": model.per_event * mv,
    }
    # Brian2's exact solution divides by the difference of two constants, unless they are one symbol.
    equations = EQUATIONS.replace("tau_s", "tau_m") if model.tau_s_ms == model.tau_m_ms else EQUATIONS
    neurons = brian.NeuronGroup(
        SIZE,
        equations,
        "exact",
        threshold="v > v_threshold",
        reset="v = v_reset; g = 0 * mV",
        refractory="t_ref",
    )
    neurons.v, neurons.drive = model.rest * mv, drive * mv
    neurons.t_ref = np.where(np.isin(np.arange(SIZE), poisson.neurons), 0, model.refractory_ms) * ms
    indptr, targets, weights = wiring
    sources = np.repeat(np.arange(SIZE), np.diff(indptr))
    heard = ~np.isin(sources, silenced)
    synapses = brian.Synapses(neurons, neurons, "w : volt", on_pre="g += w", delay=model.delay_ms * ms)
    synapses.connect(i=sources[heard], j=targets[heard])
    synapses.w = weights[heard] * model.per_synapse * mv
    who, when = poisson_events(model, poisson)
    generator = brian.SpikeGeneratorGroup(SIZE, who, when * model.dt_ms * ms)
    kicks = brian.Synapses(generator, neurons, on_pre="v += kick")
    kicks.connect(j="i")
    spikes, traces = brian.SpikeMonitor(neurons), brian.StateMonitor(neurons, "v", record=True, when="end")
    network = brian.Network(neurons, synapses, generator, kicks, spikes, traces)
    network.run(STEPS * model.dt_ms * ms, namespace=constants)
    return np.rint(spikes.t / ms / model.dt_ms), np.asarray(spikes.i), np.asarray(traces.v / mv).T


@pytest.mark.filterwarnings("ignore::DeprecationWarning")
@pytest.mark.parametrize(
    "model",
    [
        spiked.ExpLIF(
            dt_ms=0.25, tau_m_ms=12, tau_s_ms=3, reset=-58, refractory_ms=1.5, delay_ms=0, per_event=5
        ),
        spiked.ExpLIF(tau_m_ms=8, tau_s_ms=8, rest=-60, threshold=-50, delay_ms=0.1, per_synapse=0.4),
        spiked.ExpLIF(dt_ms=0.5, tau_s_ms=31, rest=-44, refractory_ms=4, delay_ms=6.5, per_synapse=0.1),
    ],
    ids=["no delay", "equal time constants", "rest above threshold"],
)
def test_spikes_and_traces_are_brian2_s(server, unsanitised, model):
    rng = np.random.default_rng(round(model.tau_s_ms))
    wiring, drive = random_wiring(rng, SIZE, 5), rng.uniform(-3, 9, SIZE)
    poisson, silenced = spiked.Poisson(range(8), rng.uniform(50, 400, 8), refractory=False), [2, 20]
    steps, neurons, potentials = in_brian2(model, wiring, poisson, drive, silenced)
    graph = server.upload(None, *wiring)
    inputs = {"on": poisson, "drive": spiked.Drive(graph.all, drive), "off": spiked.Silence(silenced)}
    result = graph.network(model, seed=SEED, inputs=inputs).step(STEPS, spikes=True, traces=graph.all)
    assert len(set(neurons)) > SIZE / 2
    assert result.spikes.steps.tolist() == steps.tolist()
    assert result.spikes.indices.tolist() == neurons.tolist()
    np.testing.assert_allclose(result.traces.values, potentials, rtol=0, atol=1e-8)
