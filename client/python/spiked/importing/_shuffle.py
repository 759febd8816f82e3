"""Rewire a graph at random while every neuron keeps its in-degree and out-degree."""

import numpy as np
from numpy.typing import NDArray

ROUNDS = 10  # each offers every edge one swap


def rewire(
    indptr: NDArray[np.uint64], targets: NDArray[np.uint32], seed: int, classes: NDArray[np.intp] | None
) -> tuple[NDArray[np.uint32], NDArray[np.intp]]:
    """New targets, ascending within each row, and the old edge that each one continues.

    Pairs of edges swap their targets (Maslov and Sneppen's move), unless that would repeat an
    edge or make a self-loop. With `classes`, a number for each neuron, only targets of one class swap.
    """
    # Unlike Generator's methods, RandomState's give the same numbers in every NumPy.
    random = np.random.RandomState(np.random.Philox(seed))
    sources = np.repeat(np.arange(len(indptr) - 1), np.diff(indptr.astype(np.int64)))
    ends = targets.astype(np.int64)
    half = len(ends) // 2
    for _ in range(ROUNDS):
        edges = random.permutation(len(ends))
        if classes is not None:
            # Neighbours in this order are partners. The classes' own order decides who is left without one.
            rank = random.permutation(classes.max() + 1)
            edges = (
                edges[np.argsort(rank[classes[ends[edges]]], kind="stable")][: 2 * half]
                .reshape(-1, 2)
                .T.ravel()
            )
        edges = edges[: 2 * half]
        starts, offered = sources[edges], np.roll(ends[edges], half)
        wanted = starts << 32 | offered
        refused = (starts == offered) | _repeated(wanted, sources << 32 | ends)
        if classes is not None:
            refused |= classes[offered] != classes[ends[edges]]
        swapped = np.tile(~(refused[:half] | refused[half:]), 2)
        ends[edges[swapped]] = offered[swapped]
    order = np.argsort(sources << 32 | ends, kind="stable")
    return ends[order].astype(np.uint32), order


def _repeated(wanted: NDArray[np.int64], present: NDArray[np.int64]) -> NDArray[np.bool_]:
    """Which wanted edges are present already, or wanted twice."""
    every = np.concatenate([wanted, present])
    every.sort()
    twice = np.append(every[1:][every[1:] == every[:-1]], np.iinfo(np.int64).max)
    found: NDArray[np.bool_] = twice[np.searchsorted(twice, wanted)] == wanted
    return found
