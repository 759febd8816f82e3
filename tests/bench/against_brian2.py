"""One CPU thread against Brian2's C++ standalone mode."""

import numpy as np

from tests.bench.figures import Figure
from tests.bench.rig import require_module
from tests.support.daemon import Daemon


def standalone_seconds(workload, folder):
    """Brian2's own timing of its run loop, which leaves out compiling and loading, and its spikes."""
    import brian2 as b

    b.set_device("cpp_standalone", directory=str(folder))
    model, poisson = workload.model, workload.options["inputs"]["driven"]
    wiring, driven = workload.graph.wiring(), poisson.neurons.indices.astype(int)
    b.defaultclock.dt = model.dt_ms * b.ms
    b.seed(1)
    equations = f"""
        dv/dt = (g + {model.rest} * mV - v) / ({model.tau_m_ms} * ms) : volt (unless refractory)
        dg/dt = -g / ({model.tau_s_ms} * ms) : volt (unless refractory)
        refractory_period : second"""
    neurons = b.NeuronGroup(
        workload.graph.neurons,
        equations,
        method="exact",
        threshold=f"v > {model.threshold} * mV",
        reset=f"v = {model.reset} * mV; g = 0 * mV",
        refractory="refractory_period",
    )
    periods = np.full(workload.graph.neurons, model.refractory_ms)
    periods[driven] = 0
    neurons.v, neurons.refractory_period = model.rest * b.mV, periods * b.ms

    synapses = b.Synapses(neurons, neurons, "w : volt", on_pre="g += w", delay=model.delay_ms * b.ms)
    sources = np.repeat(np.arange(workload.graph.neurons), np.diff(wiring.indptr).astype(int))
    synapses.connect(i=sources, j=wiring.targets.astype(int))
    synapses.w = wiring.weights * model.per_synapse * b.mV
    events = b.PoissonGroup(len(driven), poisson.rates_hz * b.Hz)
    stimulus = b.Synapses(events, neurons, on_pre=f"v += {model.per_event} * mV")
    stimulus.connect(i=np.arange(len(driven)), j=driven)
    counts = b.SpikeMonitor(neurons, record=False)
    b.Network(neurons, synapses, events, stimulus, counts).run(workload.simulated_seconds * b.second)
    return b.device._last_run_time, int(counts.count[:].sum())


def brian2(rig):
    """sugar on one CPU thread, and in Brian2 (which needs a C++ compiler)."""
    require_module("brian2")
    with Daemon("--threads", 1, backend="cpu") as daemon:
        sugar = rig.workload("sugar", daemon.connect())
        ours, our_spikes = rig.time_run(sugar)
        theirs, their_spikes = standalone_seconds(sugar, rig.scratch / "brian2")
    simulated = sugar.simulated_seconds
    yield Figure(
        "exp_lif sugar, one CPU thread", simulated / ours, "x real time", note=f"{our_spikes:,} spikes"
    )
    note = f"{their_spikes:,} spikes, from its own random numbers"
    yield Figure("Brian2 C++ standalone, one thread", simulated / theirs, "x real time", note=note)
    yield Figure("one CPU thread against Brian2", theirs / ours, "x", at_least=20)
