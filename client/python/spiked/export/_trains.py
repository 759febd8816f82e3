"""Spikes sorted into one train for each neuron, as NWB and Neo keep them."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from spiked import selection
from spiked._recordings import Recording
from spiked.selection import Neurons, Selection


def exported(parts: Sequence[Recording], neurons: Neurons | None) -> Selection:
    """Each of `neurons` once or, by default, those that fired."""
    graph = parts[0].spikes.graph
    if neurons is None:
        return graph.at(np.unique(np.concatenate([part.spikes.indices for part in parts])))
    return graph.at(list(dict.fromkeys(selection.chosen(graph, neurons).indices.tolist())))


def by_neuron(
    indices: NDArray[np.int32], seconds: NDArray[np.float64], neurons: Selection
) -> tuple[NDArray[np.float64], NDArray[np.int64]]:
    """The times of one neuron after another, and where each neuron's end."""
    place_of = np.full(neurons.graph.neurons, len(neurons))
    place_of[neurons.indices] = np.arange(len(neurons))
    places = place_of[indices]
    counts = np.bincount(places, minlength=len(neurons) + 1)[:-1]
    return seconds[np.argsort(places, kind="stable")[: counts.sum()]], np.cumsum(counts)
