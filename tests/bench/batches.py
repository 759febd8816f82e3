"""Batches of exp_lif trials."""

import time

import numpy as np

import spiked
from tests.bench.figures import Figure


def batch_figure(rig, label, workload, count, **target):
    """A CPU gets at most 30 trials, and so no target that was set for more."""
    if not rig.on_gpu and count > 30:
        count, target = 30, {}
    seconds, spikes = rig.time_batch(workload, count)
    speed = count * workload.simulated_seconds / seconds
    note = f"{spikes / count:,.0f} spikes a trial"
    return Figure(f"{label}, {count:,} trials, summed", speed, "x real time", note=note, **target)


def trials(rig):
    """Batches at a C client."""
    sugar = rig.workload("sugar")
    yield batch_figure(rig, "exp_lif sugar", sugar, 30, at_least=2500)
    if rig.on_gpu:
        yield batch_figure(rig, "exp_lif sugar", sugar, 5000, at_least=10_000, aim=25_000)
    yield batch_figure(rig, "exp_lif busy", rig.workload("busy"), 30, at_least=120, aim=250)


def runaway(rig):
    """A batch whose first trials are a hundred times as active as the rest."""
    sugar, sensory = rig.workload("sugar"), rig.workload("busy").options["inputs"]["driven"].neurons
    wild_count, quiet_count = (8, 1000) if rig.on_gpu else (2, 10)
    wild = {"driven": spiked.Poisson(sensory, 50, refractory=False)}
    wild_trials = [spiked.Condition(inputs=wild)] * wild_count
    quiet_trials = [spiked.Condition(inputs=sugar.options["inputs"])] * quiet_count

    def arrivals(conditions):
        start = time.perf_counter()
        with sugar.start_trials(inputs={}, conditions=conditions) as job:
            return {trial.trial: (time.perf_counter() - start, trial) for trial in job}

    alone = max(seconds for seconds, _ in arrivals(quiet_trials).values())
    mixed = arrivals(wild_trials + quiet_trials)
    assert len(mixed) == wild_count + quiet_count
    _, last_wild = mixed[wild_count - 1]
    with sugar.network(inputs=wild, seed=last_wild.seed) as network:
        assert np.array_equal(network.step(sugar.steps, counts=True).counts, last_wild.counts)

    beside = max(seconds for trial, (seconds, _) in mixed.items() if trial >= wild_count)
    yield Figure(f"{quiet_count:,} sugar trials alone", alone, "s", note="at a Python client")
    yield Figure(f"the same behind {wild_count} runaway trials", beside, "s")
    note = f"{last_wild.spike_count:,} spikes in one, which equals its solo run"
    yield Figure("the whole of that batch", max(seconds for seconds, _ in mixed.values()), "s", note=note)
