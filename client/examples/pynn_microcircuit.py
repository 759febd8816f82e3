"""The cortical microcircuit of microcircuit.py, written in PyNN.

python pynn_microcircuit.py [SCALE [SECONDS]]. At a scale of 0.1 it suits a CPU.
"""

import math
import sys
import time
from typing import Any

from microcircuit import CHANCES, FIRST_MEANS, FIRST_SDS, NAMES, OUTSIDE_INPUTS, SIZES, TAU_SYN, WEIGHT  # type: ignore[import-not-found]

import spiked.pynn as sim


def microcircuit(scale: float = 1.0, seed: int = 1) -> list[Any]:
    rng, layers = sim.NumpyRNG(seed), []

    def normal(mean: float, sd: float, low: float = -math.inf, high: float = math.inf) -> Any:
        return sim.RandomDistribution("normal_clipped", mu=mean, sigma=sd, low=low, high=high, rng=rng)

    neuron = sim.IF_curr_exp(cm=0.25, tau_m=10.0, tau_refrac=2.0, tau_syn_E=TAU_SYN, tau_syn_I=TAU_SYN)
    for k, name in enumerate(NAMES):
        layers.append(sim.Population(round(SIZES[k] * scale), neuron, label=name))
        layers[k].initialize(v=normal(FIRST_MEANS[k], FIRST_SDS[k]))
        outside = sim.Population(layers[k].size, sim.SpikeSourcePoisson(rate=8.0 * OUTSIDE_INPUTS[k]))
        sim.Projection(outside, layers[k], sim.OneToOneConnector(), sim.StaticSynapse(weight=WEIGHT / 1000))

    for t, target in enumerate(layers):
        for s, source in enumerate(layers):
            count = round(scale * math.log(1 - CHANCES[t][s]) / math.log(1 - 1 / (SIZES[s] * SIZES[t])))
            if source.label.endswith("E"):
                mean = WEIGHT / 1000 * (2 if (source.label, target.label) == ("L4E", "L23E") else 1)
                synapse = sim.StaticSynapse(
                    weight=normal(mean, 0.1 * mean, low=0), delay=normal(1.5, 0.75, 0.05)
                )
            else:
                mean = -4 * WEIGHT / 1000
                synapse = sim.StaticSynapse(
                    weight=normal(mean, -0.1 * mean, high=0), delay=normal(0.75, 0.375, 0.05)
                )
            if count:
                sim.Projection(source, target, sim.FixedTotalNumberConnector(count, rng=rng), synapse)
    return layers


if __name__ == "__main__":
    scale, seconds = (float(sys.argv[k]) if len(sys.argv) > k else 1 for k in (1, 2))
    began = time.perf_counter()
    sim.setup(timestep=0.1)
    layers = microcircuit(scale)
    sim.run(0.1)
    print(f"built in {time.perf_counter() - began:.2f} s")
    sim.run_until(500)  # until the first state is forgotten
    began = time.perf_counter()
    sim.run(1000 * seconds)
    print(f"{(time.perf_counter() - began) / seconds:.4f} s for each second")
    for layer in layers:
        layer.record("spikes")
    sim.run(1000 * seconds)
    for layer in layers:
        print(f"{layer.label:5} {layer.mean_spike_count() / seconds:5.2f} Hz")
    sim.end()
