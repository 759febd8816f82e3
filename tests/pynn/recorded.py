"""What was recorded, as plain arrays."""

import numpy as np


def signal(cells, name="v", segment=-1):
    return cells.get_data().segments[segment].filter(name=name)[0].magnitude


def trains(cells, segment=-1):
    return [train.magnitude.tolist() for train in cells.get_data().segments[segment].spiketrains]


def arrivals(cells):
    """For counters: the times at which the first one's potential jumped, and by how much."""
    jumps = np.diff(signal(cells)[:, 0], prepend=0).round(6)
    return {round(k * 0.1, 6): float(jumps[k]) for k in np.flatnonzero(jumps)}


def counters(sim, size=1):
    """Neurons whose potential is the sum of the weights that have arrived."""
    kind = sim.IF_curr_delta(tau_m=1e11, v_rest=0, v_thresh=np.inf)
    cells = sim.Population(size, kind, initial_values={"v": 0})
    cells.record("v")
    return cells
