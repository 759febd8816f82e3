"""The cortical microcircuit of Potjans and Diesmann 2014: 77,169 neurons and 299 million synapses.

python microcircuit.py [SCALE]. At a scale of 0.1 it has a tenth of each, and suits a CPU.
"""

import math
import sys

import spiked
from spiked.descriptions import Field, Normal, neurons, synapses, wiring

NAMES = ["L23E", "L23I", "L4E", "L4I", "L5E", "L5I", "L6E", "L6I"]
SIZES = [20683, 5834, 21915, 5479, 4850, 1065, 14395, 2948]
OUTSIDE_INPUTS = [1600, 1500, 2100, 1900, 2000, 1900, 2900, 2100]  # of 8 Hz each
FIRST_MEANS = [-68.28, -63.16, -63.33, -63.45, -63.11, -61.66, -66.72, -61.43]  # mV
FIRST_SDS = [5.36, 4.57, 4.74, 4.94, 4.94, 4.55, 5.46, 4.48]
CHANCES = [  # that a pair has at least one synapse: a row for each target, a column for each source
    [0.1009, 0.1689, 0.0437, 0.0818, 0.0323, 0, 0.0076, 0],
    [0.1346, 0.1371, 0.0316, 0.0515, 0.0755, 0, 0.0042, 0],
    [0.0077, 0.0059, 0.0497, 0.135, 0.0067, 0.0003, 0.0453, 0],
    [0.0691, 0.0029, 0.0794, 0.1597, 0.0033, 0, 0.1057, 0],
    [0.1004, 0.0622, 0.0505, 0.0057, 0.0831, 0.3726, 0.0204, 0],
    [0.0548, 0.0269, 0.0257, 0.0022, 0.06, 0.3158, 0.0086, 0],
    [0.0156, 0.0066, 0.0211, 0.0166, 0.0572, 0.0197, 0.0396, 0.2252],
    [0.0364, 0.001, 0.0034, 0.0005, 0.0277, 0.008, 0.0658, 0.1443],
]
WEIGHT, TAU_SYN = 87.8085, 0.5  # pA, ms


def microcircuit(scale: float = 1.0, *, poisson: bool = True, seed: int = 1) -> spiked.Description:
    """Without `poisson`, a steady current of the same mean stands in for the outside input."""
    circuit, layers = spiked.Description(dt_ms=0.1, seed=seed), []
    for k, name in enumerate(NAMES):
        model = neurons.LIFExp(tau_syn=TAU_SYN, v=Normal(FIRST_MEANS[k], FIRST_SDS[k]))
        layers.append(circuit.population(name, round(SIZES[k] * scale), model))
        if poisson:
            layers[k].background(8 * OUTSIDE_INPUTS[k], WEIGHT)
        else:
            layers[k].set(I_e=8 * OUTSIDE_INPUTS[k] * WEIGHT * TAU_SYN / 1000)

    for t, target in enumerate(layers):
        for s, source in enumerate(layers):
            count = round(scale * math.log(1 - CHANCES[t][s]) / math.log(1 - 1 / (SIZES[s] * SIZES[t])))
            if source.name.endswith("E"):
                mean = WEIGHT * (2 if (source.name, target.name) == ("L4E", "L23E") else 1)
                weight, delay = Normal(mean, 0.1 * mean, low=0), Normal(1.5, 0.75, low=0.05)
            else:
                weight, delay = Normal(-4 * WEIGHT, 0.4 * WEIGHT, high=0), Normal(0.75, 0.375, low=0.05)
            if count:
                synapse = synapses.Static(w=Field(weight, "pA", type="f32"))
                circuit.projection(source, target, wiring.Total(count), synapse, delay_ms=delay)
    return circuit


if __name__ == "__main__":
    circuit = microcircuit(float(sys.argv[1]) if len(sys.argv) > 1 else 1)
    with spiked.local() as server, circuit.network(server) as network:
        network.step(seconds=0.5)  # until the first state is forgotten
        spikes = network.step(seconds=1, groups=circuit.populations.values()).groups
        for layer, fired in zip(circuit.populations.values(), spikes, strict=True):
            print(f"{layer.name:5} {fired / len(layer):5.2f} Hz")
