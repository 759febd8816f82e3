"""The statistics by which a run of the cortical microcircuit is judged."""

import numpy as np

ROWS = ("Mean rate", "Deviation of rates", "Mean CV")


def of(spikes, neurons):
    """The mean and deviation of their rates, and the mean CV of those with five spikes or more."""
    members = spikes.graph.indices(neurons)
    order = np.argsort(spikes.indices, kind="stable")
    fired, steps, size = spikes.indices[order], spikes.steps[order], spikes.graph.neurons
    counts = np.bincount(fired, minlength=size)[members]
    rates = 1000 * counts / (len(spikes.per_step) * spikes.dt_ms)

    same = fired[1:] == fired[:-1]
    owners, intervals = fired[1:][same], np.diff(steps)[same].astype(float)
    busy = counts >= 5
    mean, square = (
        np.bincount(owners, intervals**k, size)[members][busy] / (counts[busy] - 1) for k in (1, 2)
    )
    return rates.mean(), rates.std(), np.mean(np.sqrt(np.maximum(square - mean**2, 0)) / mean)


def read(reference):
    """For each statistic in the reference's table: its name, its values, and how far off ours may be."""
    lines = reference.read_text().splitlines()
    for name in ROWS:
        (line,) = (line for line in lines if line.startswith(f"| {name}"))
        *values, bound = (cell.strip() for cell in line.strip("|").split("|")[1:])
        wanted = np.array(values, float)
        yield name.lower(), wanted, wanted * float(bound[:-1]) / 100 if bound.endswith("%") else float(bound)
