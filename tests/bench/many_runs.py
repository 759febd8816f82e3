"""Many conditions of a changed model, and many closed loops at once, all timed at a Python client."""

import time

import numpy as np

import spiked
from tests.bench import standard_networks
from tests.bench.figures import Figure

PARTS = 10  # of the neurons, whose pairs are the 100 pathways
LONGEST = 10  # seconds; a batch that is still running then is judged by what it has finished


def _trials_a_second(graph, model, **batch):
    """With the time to write the request. Also how many trials had finished."""
    start, done = time.perf_counter(), 0
    with graph.start_trials(model, **batch) as job:
        for done, _ in enumerate(job, 1):  # noqa: B007
            if time.perf_counter() - start > LONGEST:
                break
        return done / (time.perf_counter() - start), f"{done:,} of {job.trials:,} trials"


def variants(rig):
    """Many sets of the fly's gains, the fly with noise, and many parameter sets of a small network."""
    workload, random = rig.workload("sugar"), np.random.default_rng(1)
    brain, steps = workload.graph, workload.steps if rig.on_gpu else 200
    seconds = steps * workload.model.dt_ms / 1000
    parts = [brain.at(part) for part in np.array_split(random.permutation(brain.neurons), PARTS)]
    variant = spiked.Variant(brain)
    for part in parts:
        variant.set(part, threshold=random.uniform(-45.2, -44.8))
    pathways = [(sources, targets) for sources in parts for targets in parts]
    conditions = [
        spiked.Condition(gains=dict(zip(pathways, gains, strict=True)))
        for gains in random.uniform(0.95, 1.05, (1000, len(pathways)))
    ]
    pace, note = _trials_a_second(brain, variant, conditions=conditions, steps=steps, **workload.options)
    yield Figure(
        "sugar, 1,000 sets of gains, summed", pace * seconds, "x real time", at_least=5000, note=note
    )

    variant.noise(sd_mv=1)
    with brain.network(variant, **workload.options) as network:
        network.step(10)
        start = time.perf_counter()
        note = f"{network.step(steps, counts=True).spike_count:,} spikes"
        speed = seconds / (time.perf_counter() - start)
    yield Figure("sugar with noise in every neuron", speed, "x real time", at_least=50, note=note)

    small = standard_networks.brunel(1000)
    conditions = [spiked.Condition(parameters={"tau_m": tau}) for tau in np.linspace(15, 25, 10_000)]
    pace, note = _trials_a_second(small.graph(rig.server), small, conditions=conditions, seconds=1)
    yield Figure(
        "10,000 parameter sets of 1,000 neurons",
        10_000 / pace,
        "s",
        at_most=10,
        note=f"at the pace of {note}",
    )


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
