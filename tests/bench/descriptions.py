"""Networks that are written as descriptions: the microcircuit, the fly, and the usual benchmark networks."""

import time
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from pathlib import Path
from statistics import median

import numpy as np

from client.examples import fly_description
from client.examples.microcircuit import microcircuit as describe_microcircuit
from tests.bench import standard_networks
from tests.bench.figures import Figure
from tests.support import microcircuit_statistics

SETTLING_STEPS = 5000
NETWORKS = {
    "Brunel": standard_networks.brunel,
    "Hodgkin-Huxley": standard_networks.hodgkin_huxley,
    "STDP with delays": standard_networks.stdp,
}


def _pace(rig, network, label, returning, seconds, **target):
    """At a C client, after the network has settled."""
    steps, runs, settling = round(seconds * 10_000), 3 * rig.on_gpu, SETTLING_STEPS if rig.on_gpu else 500
    result = rig.program(
        "bench_step", rig.daemon.address, network.name, steps, returning, runs, 5000, settling
    )
    network.refresh()
    note = f"{result['spikes'] / network.graph.neurons / seconds:.2f} Hz, over {seconds} s"
    return Figure(label, result["seconds"] / seconds, "s a second", note=note, **target)


def statistics(network, circuit, reference):
    """Each statistic's worst population, as a share of what the reference allows."""
    network.reset()
    network.step(SETTLING_STEPS)
    spikes = network.step(seconds=5, spikes=True).spikes
    found = np.array([microcircuit_statistics.of(spikes, layer) for layer in circuit.populations.values()])
    for (name, wanted, allowed), values in zip(microcircuit_statistics.read(reference), found.T, strict=True):
        worst = float(np.max(np.abs(values - wanted) / allowed))
        note = " ".join(f"{value:.3f}" for value in values)
        yield Figure(f"microcircuit, {name}", worst, "of its bound", at_most=1, note=note)
        assert worst <= 1, f"{name} is outside the reference's bounds, so the times count for nothing"


def microcircuit(rig):
    """The cortical microcircuit (a tenth of it on a CPU): speed, start, memory and statistics."""
    scale, seconds, name = (
        (1, 10, "microcircuit") if rig.on_gpu else (0.1, 0.2, "a tenth of the microcircuit")
    )
    server, start = rig.server, time.perf_counter()
    circuit = describe_microcircuit(scale)
    with circuit.network(server, seed=1) as network:
        network.step(1)
        yield Figure(f"{name}, description to first step", time.perf_counter() - start, "s", at_most=1.5)
        yield _pace(rig, network, f"{name}, Poisson input", "counts", seconds, at_most=0.025)
        yield _pace(rig, network, f"{name}, every spike streamed", "stream", seconds, at_most=0.03)
        yield _pace(rig, network, f"{name}, every spike in replies", "spikes", seconds)
        held = sum(device.used_bytes for device in server.info().devices)
        yield Figure(f"{name}, device memory", held / 1e9, "GB", at_most=4, note=_profile(network))
        if rig.on_gpu and rig.shared:
            yield from statistics(network, circuit, Path(rig.shared, "reference/microcircuit.md"))
    with describe_microcircuit(scale, poisson=False).network(server, seed=1) as network:
        yield _pace(rig, network, f"{name}, constant input", "counts", seconds)


def _fly(rig, name):
    workload = rig.workload(name)
    if not rig.on_gpu:
        workload = replace(workload, steps=100, expected_spikes=None)
    with workload.graph.network(fly_description.fly(workload.graph), **workload.options) as network:
        result = rig.program(
            "bench_step", rig.daemon.address, network.name, workload.steps, "counts", rig.repeats()
        )
    # Its Poisson input takes other random numbers than the reference's.
    expected = workload.expected_spikes or result["spikes"]
    assert abs(result["spikes"] - expected) < 0.2 * expected, (
        f"{result['spikes']} spikes, not about {expected}"
    )
    speed, note = (
        workload.simulated_seconds / result["seconds"],
        f"{result['spikes']:,} spikes in {workload.steps:,} steps",
    )
    return Figure(f"the fly as a description, {name}", speed, "x real time", at_least=100, note=note)


def _step_us(network):
    """The median of three Steps of about 0.1 s at a Python client, and the mean rate."""

    def timed(steps):
        start = time.perf_counter()
        spikes = network.step(steps).spike_count
        return (time.perf_counter() - start) / steps, 1000 * spikes / (
            steps * network.dt_ms * network.graph.neurons
        )

    steps = int(np.clip(0.1 / timed(200)[0], 100, 20_000))
    seconds, rates = zip(*(timed(steps) for _ in range(3)), strict=True)
    return 1e6 * median(seconds), np.mean(rates)


def _profile(network):
    """The mean length of each kind of span in the timeline of some Steps."""
    with ThreadPoolExecutor(1) as pool:
        recording = pool.submit(network.timeline, 0.02)
        while not recording.done():
            network.step(200 if network.server.backend == "cuda" else 2)
    timeline = recording.result()
    kinds = np.frombuffer(timeline.name.data, np.uint8)
    begins, ends = (np.frombuffer(times.data, np.int64) for times in (timeline.begin_ns, timeline.end_ns))
    means = (
        f"{timeline.names[k]} {np.mean((ends - begins)[kinds == k]) / 1000:.3g}" for k in np.unique(kinds)
    )
    return f"spans (us): {', '.join(means) or 'none'}"


def _at_three_sizes(rig, name, describe):
    smaller = None
    for size in (1000, 10_000, 100_000) if rig.on_gpu else (1000, 10_000):
        label = f"{name}, {size:,} neurons"
        with describe(size).network(rig.server, seed=1) as network:
            network.step(500)
            (us, rate), megabytes = _step_us(network), network.info().device_bytes / 1e6
            yield Figure(
                label, us, "us a step", note=f"{rate:.1f} Hz, {megabytes:.1f} MB; {_profile(network)}"
            )
            network.set_state({"cells.v_threshold": 1e9})
            yield Figure(f"{label}, floor", _step_us(network)[0], "us a step", note="with no spikes")
        if smaller:
            # The spikes that arrive are most of the work, and rates differ between sizes.
            more = 10 * max(rate / smaller[2], 1)
            note = f"for {more:.1f} times the work"
            yield Figure(
                f"{label}, time over a tenth's", us / smaller[0], "x", at_most=round(more, 1), note=note
            )
            yield Figure(f"{label}, memory over a tenth's", megabytes / smaller[1], "x", at_most=10)
        smaller = us, megabytes, rate


def general(rig):
    """The fly as a description, and the Brunel, Hodgkin-Huxley and STDP networks at three sizes."""
    yield _fly(rig, "sugar")
    yield _fly(rig, "busy")
    for name, describe in NETWORKS.items():
        yield from _at_three_sizes(rig, name, describe)
