"""A PyNN model as a resident network: run in real time, streamed, forked, and run as a batch of trials."""

from itertools import islice

import spiked
import spiked.pynn as sim

sim.setup(timestep=0.1)
sensors = sim.Population(50, sim.SpikeSourcePoisson(rate=10.0), label="sensors")
cells = sim.Population(200, sim.IF_cond_exp(tau_refrac=2.0), label="cells")
sim.Projection(sensors, cells, sim.FixedProbabilityConnector(0.2), sim.StaticSynapse(weight=0.02, delay=1.0))
sim.Projection(
    cells,
    cells,
    sim.FixedProbabilityConnector(0.05),
    sim.StaticSynapse(weight=0.01),
    receptor_type="inhibitory",
)

# Without `with`, it would stay on the daemon for any client to find by its name.
with sim.resident("pynn-example") as network:
    with network.start_clock(100, groups=[cells]) as clock:
        for frame in islice(clock, 10):  # one every 10 ms
            frame.send({"touch": spiked.Poisson(sensors, 5 * frame.period)})
            print(f"period {frame.period}: {frame.groups[0]} spikes")

    with network.fork() as twin, twin.subscribe(cells) as stream:
        twin.step(seconds=0.1, inputs={"touch": None})
        print(f"its untouched twin: {len(stream.read().spikes)} spikes in 0.1 s")

conditions = [spiked.Condition(poisson={sensors: extra}) for extra in (0, 20, 40)]
batch = sim.trials(seconds=0.1, trials=4, conditions=conditions, counts=cells)
print("rates by condition:", *(f"{batch.mean_rates(k).mean():.1f} Hz" for k in range(3)))
