"""A Brian2 model becomes a resident network, which is streamed, clocked, forked and run as trials."""

import brian2 as b
from brian2 import ms, mV

import spiked
import spiked.brian2

b.set_device("spiked")
b.seed(1)

equations = """dv/dt = (push + recurrent - v) / (20 * ms) + 2 * mV * xi / sqrt(20 * ms) : volt
               drecurrent/dt = -recurrent / (5 * ms) : volt
               push : volt"""
cells = b.NeuronGroup(400, equations, "euler", threshold="v > 20 * mV", reset="v = 0 * mV", name="cells")
cells.v, cells.push = "20 * mV * rand()", 18 * mV
inhibition = b.Synapses(cells, cells, on_pre="recurrent -= 0.5 * mV", delay=1 * ms)
inhibition.connect(p=0.1)

network = spiked.brian2.resident("inhibitory", drives=[cells.push])
with network.graph, network:  # without this line, both would outlive the script
    everyone, first_half = network.neurons(cells), network.neurons(cells[:200])

    # Other clients find it as server.network("inhibitory"), and other users after network.share(user).
    with network.subscribe() as stream:
        network.step(seconds=0.2)
        print(f"streamed: {len(stream.read().spikes)} spikes")

    # In real time, a controller holds the rate near 20 Hz. Drives are in volts, like all of Brian2's values.
    network.change({"control": spiked.Drive(everyone, 0.0)})
    volts = 0.0
    with network.start_clock(period_steps=200, counts=True) as clock:
        for _, frame in zip(range(40), clock, strict=False):
            hz = frame.counts.mean() / 0.02
            volts += 5e-5 * (20 - hz)
            frame.send({"control": volts})
    print(f"clocked: {hz:.1f} Hz at a drive of {1000 * volts:.1f} mV")

    with network.fork() as lesioned:
        lesioned.change({"lesion": spiked.Silence(first_half)})
        rates = [each.step(seconds=0.5, counts=True).counts.mean() / 0.5 for each in (network, lesioned)]
        print(f"forked: {rates[0]:.1f} Hz, and {rates[1]:.1f} Hz with half of the inhibition")

    conditions = [spiked.Condition(inputs={"push": spiked.Drive(everyone, it)}) for it in (0, 0.005, 0.01)]
    trials = network.trials(seconds=0.2, trials=4, conditions=conditions)
    print("trials:", ", ".join(f"{trials.mean_rates(k).mean():.1f} Hz" for k in range(3)))
