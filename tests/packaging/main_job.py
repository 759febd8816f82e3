"""Runs both models in a private daemon, using whichever spiked is installed, and prints their digest."""

import hashlib

import spiked

digest = hashlib.sha256()
with spiked.local(backend="cpu") as server:
    graph = server.generate("packaged", 2000, 40_000, seed=1)
    ticks = graph.network(spiked.Tick(kicks=20), seed=2).step(200, spikes=True).spikes
    trials = graph.trials(spiked.ExpLIF(), poisson={graph.all[:20]: 150}, seconds=0.1, trials=3).counts()
    assert len(ticks) and trials.any()
    for array in (ticks.per_step, ticks.indices, trials):
        digest.update(array.tobytes())
print(digest.hexdigest())
