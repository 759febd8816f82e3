"""Times a network in NEST: `python -m tests.bench.nest_networks NAME THREADS MS`. The last line is JSON."""

import json
import math
import sys
import time

import nest

from client.examples import microcircuit as example

SETTLING_MS = 100


def _background(cells, rate, weight):
    nest.Connect(
        nest.Create("poisson_generator", params={"rate": rate}),
        cells,
        syn_spec={"weight": weight, "delay": 1.5},
    )


def brunel():
    neuron = {"tau_m": 20, "E_L": 0, "V_reset": 10, "V_th": 20, "t_ref": 2, "V_m": nest.random.uniform(0, 20)}
    cells = nest.Create("iaf_psc_delta", 12_500, neuron)
    _background(cells, 20_000, 0.1)
    for sources, count, weight in ((cells[:10_000], 1000, 0.1), (cells[10_000:], 250, -0.5)):
        nest.Connect(
            sources, cells, {"rule": "fixed_indegree", "indegree": count}, {"weight": weight, "delay": 1.5}
        )
    return len(cells)


def _normal(mean, sd, low=-math.inf, high=math.inf):
    return nest.math.redraw(nest.random.normal(mean, sd), min=low, max=high)


def microcircuit():
    """A tenth of it, with the example's sizes."""
    described, layers = example.microcircuit(0.1).message(), {}
    neuron = {
        "E_L": -65,
        "V_reset": -65,
        "V_th": -50,
        "tau_syn_ex": example.TAU_SYN,
        "tau_syn_in": example.TAU_SYN,
    }
    for k, population in enumerate(described.populations):
        first = nest.random.normal(example.FIRST_MEANS[k], example.FIRST_SDS[k])
        layers[population.name] = nest.Create("iaf_psc_exp", population.count, {**neuron, "V_m": first})
        _background(layers[population.name], 8 * example.OUTSIDE_INPUTS[k], example.WEIGHT)
    for projection in described.projections:
        source, target = projection.sources.population, projection.targets.population
        if source.endswith("E"):
            mean = example.WEIGHT * (2 if (source, target) == ("L4E", "L23E") else 1)
            synapse = {"weight": _normal(mean, mean / 10, low=0), "delay": _normal(1.5, 0.75, low=0.05)}
        else:
            mean = -4 * example.WEIGHT
            synapse = {"weight": _normal(mean, -mean / 10, high=0), "delay": _normal(0.75, 0.375, low=0.05)}
        nest.Connect(
            layers[source], layers[target], {"rule": "fixed_total_number", "N": projection.total}, synapse
        )
    return sum(map(len, layers.values()))


if __name__ == "__main__":
    name, threads, ms = sys.argv[1], int(sys.argv[2]), float(sys.argv[3])
    nest.verbosity = nest.VerbosityLevel.ERROR
    nest.set(resolution=0.1, local_num_threads=threads)
    size = {"brunel": brunel, "microcircuit": microcircuit}[name]()
    with nest.RunManager():
        nest.Run(SETTLING_MS)
        start, before = time.perf_counter(), time.process_time()
        nest.Run(ms)
        seconds, spikes = time.perf_counter() - start, nest.local_spike_counter  # of the last Run
        used = time.process_time() - before
    print(
        json.dumps(
            {"seconds": seconds, "used": used, "hz": 1000 * spikes / size / ms, "version": nest.__version__}
        )
    )
