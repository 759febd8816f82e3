"""Many conditions of a changed model, and many closed loops at once, all timed at a Python client."""

import time

import numpy as np

import spiked
from tests.bench import standard_networks
from tests.bench.figures import Figure

PARTS = 10  # of the neurons, whose pairs are the 100 pathways


def _timed_batch(graph, model, conditions, repeats, **batch):
    """The seconds of the first run, which compiles, and the median of the others', with the time to write the
    request and to read every trial. Some trials must equal those of batches too small for block trials."""
    seconds = []
    for _ in range(1 + repeats):
        start = time.perf_counter()
        result = graph.trials(model, conditions=conditions, **batch)
        seconds.append(time.perf_counter() - start)
    for number in (0, len(conditions) // 2, len(conditions) - 1):
        [alone] = graph.trials(model, conditions=conditions, first_trial=number, trial_count=1, **batch)
        assert np.array_equal(alone.counts, result[number].counts), f"trial {number} differs when it is alone"
    note = f"{sum(trial.spike_count for trial in result):,} spikes; {seconds[0]:.2f} s the first time"
    return float(np.median(seconds[1:] or seconds)), note


def variants(rig):
    """Many sets of the fly's gains, the fly with noise, and many parameter sets of a small network."""
    workload, random = rig.workload("sugar"), np.random.default_rng(1)
    brain, steps = workload.graph, workload.steps if rig.on_gpu else 200
    seconds, count = steps * workload.model.dt_ms / 1000, 1000 if rig.on_gpu else 10
    parts = [brain.at(part) for part in np.array_split(random.permutation(brain.neurons), PARTS)]
    variant = spiked.Variant(brain)
    for part in parts:
        variant.set(part, threshold=random.uniform(-45.2, -44.8))
    pathways = [(sources, targets) for sources in parts for targets in parts]
    conditions = [
        spiked.Condition(gains=dict(zip(pathways, gains, strict=True)))
        for gains in random.uniform(0.95, 1.05, (count, len(pathways)))
    ]
    taken, note = _timed_batch(brain, variant, conditions, rig.repeats(), steps=steps, **workload.options)
    speed = count * seconds / taken
    yield Figure(f"sugar, {count:,} sets of gains, summed", speed, "x real time", at_least=5000, note=note)

    variant.noise(sd_mv=1)
    with brain.network(variant, **workload.options) as network:
        network.step(10)
        start = time.perf_counter()
        note = f"{network.step(steps, counts=True).spike_count:,} spikes"
        speed = seconds / (time.perf_counter() - start)
    yield Figure("sugar with noise in every neuron", speed, "x real time", at_least=50, note=note)

    small, count = standard_networks.brunel(1000), 10 * count
    conditions = [spiked.Condition(parameters={"tau_m": tau}) for tau in np.linspace(15, 25, count)]
    taken, note = _timed_batch(small.graph(rig.server), small, conditions, 0, seconds=1)
    yield Figure(f"{count:,} parameter sets of 1,000 neurons", taken, "s", at_most=10, note=note)


def many_loops(rig):
    """256 flies under sugar (16 on a CPU), each with new rates every 15 ms and counts out."""
    workload, random = rig.workload("sugar"), np.random.default_rng(1)
    driven, period = workload.options["inputs"]["driven"].neurons, spiked.ms(15)
    with workload.network() as network, network.copies(256 if rig.on_gpu else 16) as copies:
        twin, history = copies[-1].fork(), []
        start = time.perf_counter()
        while time.perf_counter() - start < rig.seconds:
            rates = random.uniform(100, 200, (len(copies), len(driven)))
            history.append(
                (rates[-1], copies.step(period, inputs={"driven": rates}, counts=driven).counts[-1])
            )
        speed = len(history) * len(copies) * 0.015 / (time.perf_counter() - start)
        for rates, counts in history:
            assert (twin.step(period, inputs={"driven": rates}, counts=driven).counts == counts).all()
        yield Figure(f"{len(copies)} closed loops, summed", speed, "x real time", at_least=1000)
