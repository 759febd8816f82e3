"""Stimulates part of a random network on a private daemon, and shows how the activity spreads."""

import spiked

with spiked.local() as server:
    graph = server.generate("example", neurons=10_000, edges=200_000, seed=1)
    stimulated = graph.all[:100]
    network = graph.network(spiked.ExpLIF(), seed=1)

    for rate_hz in (0, 50, 150):
        result = network.step(
            seconds=0.5,
            inputs={"stimulus": spiked.Poisson(stimulated, rate_hz)},
            groups=[stimulated, graph.all - stimulated],
        )
        driven, others = result.groups
        print(f"{rate_hz:3} Hz: {driven} spikes in the stimulated neurons, {others} in the others")
