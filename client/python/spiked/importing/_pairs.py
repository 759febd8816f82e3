"""Sum the rows of each pair of neurons, in as little time and memory as NumPy allows."""

import numpy as np
from numpy.typing import NDArray


def sum_pairs(
    sources: NDArray[np.int32],
    targets: NDArray[np.int32],
    counts: NDArray[np.int32],
    neurons: int,
    least: int,
) -> tuple[NDArray[np.int64], NDArray[np.int64]]:
    """Ascending `source * neurons + target` and its sum, where that is at least `least` in size."""
    pairs = sources.astype(np.int64)
    pairs *= neurons
    pairs += targets
    if not len(pairs):
        return pairs, pairs
    ordered = _sort(pairs, counts)
    starts = np.flatnonzero(np.append(True, pairs[1:] != pairs[:-1]))
    pairs = pairs[starts]
    sums = np.add.reduceat(ordered, starts)
    del starts, ordered
    keep = (sums >= least) | (sums <= -least)
    return pairs[keep], sums[keep]


def _sort(pairs: NDArray[np.int64], counts: NDArray[np.int32]) -> NDArray[np.int64]:
    """Sort `pairs` in place, and return the counts in the same order."""
    lowest = int(counts.min())
    bits = (int(counts.max()) - lowest).bit_length()
    if int(pairs.max()).bit_length() + bits > 62:
        ordered = counts[np.argsort(pairs)].astype(np.int64)
        pairs.sort()
        return ordered
    # Sorting values is ten times faster than sorting indices, so counts ride in the low bits.
    pairs <<= bits
    pairs += counts
    pairs -= lowest
    pairs.sort()
    ordered = pairs & ((1 << bits) - 1)
    ordered += lowest
    pairs >>= bits
    return ordered
