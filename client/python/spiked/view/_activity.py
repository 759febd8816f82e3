"""The spikes of the latest steps, and the pictures that are made of them."""

from __future__ import annotations

import numpy as np
from numpy.typing import NDArray

from spiked.outputs import Spikes
from spiked.view._catalogue import Grouping

RASTER_COLUMNS = 1000
_RASTER_ROWS = 160
_MOST_SPIKES = 2_000_000
_GLOW_SHARE = 0.05  # of the window: the time in which a spike's light falls to 1/e


class Window:
    """The spikes that were seen in the `length` steps before `end`. `spans` are the steps that were seen."""

    def __init__(self, length: int, neurons: int) -> None:
        self.length, self._neurons = length, neurons
        self.end = 0
        self.spans: list[tuple[int, int]] = []
        self.steps, self.indices = np.empty(0, np.int64), np.empty(0, np.intp)

    def add(self, spikes: Spikes) -> None:
        self.end = spikes.first_step + len(spikes.per_step)
        first = self.spans.pop()[0] if self.spans and self.spans[-1][1] == spikes.first_step else None
        self.spans.append((spikes.first_step if first is None else first, self.end))
        self.steps = np.concatenate([self.steps, spikes.steps])
        self.indices = np.concatenate([self.indices, spikes.indices])
        self.resize(self.length)

    def resize(self, length: int) -> None:
        """Drops whole steps, so that rates stay exact."""
        self.length, start = length, self.end - length
        if len(self.steps) > _MOST_SPIKES:
            start = max(start, min(int(self.steps[-_MOST_SPIKES - 1]) + 1, self.end - 1))
        kept = np.searchsorted(self.steps, start)
        self.steps, self.indices = self.steps[kept:], self.indices[kept:]
        self.spans = [(max(first, start), end) for first, end in self.spans if end > start]

    @property
    def seen(self) -> int:
        return sum(end - first for first, end in self.spans)

    def counts(self) -> NDArray[np.int64]:
        return np.bincount(self.indices, minlength=self._neurons)

    def glow(self, drawn: NDArray[np.intp]) -> NDArray[np.uint8]:
        """Four bits for each of these neurons, the first in the low ones. One fresh spike gives 6 of 15."""
        fade = _GLOW_SHARE * self.length
        recent = np.searchsorted(self.steps, self.end - int(3 * fade) - 1)
        weights = np.exp((self.steps[recent:] - (self.end - 1)).astype(np.float32) / np.float32(fade))
        light = np.bincount(self.indices[recent:], weights, self._neurons)[drawn].astype(np.float32)
        levels = np.pad((15.9 * light / (light + 1.5)).astype(np.uint8), (0, len(drawn) % 2))
        return np.asarray(levels[::2] | levels[1::2] << 4)

    def raster(self, neurons: NDArray[np.intp]) -> NDArray[np.uint8]:
        """A row of bits for each of these neurons: whether it fired in each column of the window."""
        distinct, rows = np.unique(neurons, return_inverse=True)
        shown = np.zeros(self._neurons, bool)
        shown[distinct] = True
        spikes = np.flatnonzero(shown[self.indices])
        columns = (self.steps[spikes] - (self.end - self.length)) * RASTER_COLUMNS // self.length
        fired = np.zeros((len(distinct), RASTER_COLUMNS), bool)
        fired[np.searchsorted(distinct, self.indices[spikes]), columns] = True
        return np.packbits(fired[rows], axis=1, bitorder="little")


class RasterRows:
    """Which neurons the raster shows: a band for each group.

    In a large network nearly all may be silent, so a silent neuron's row goes to one that fires.
    """

    def __init__(self, grouping: Grouping) -> None:
        self._codes, sizes = grouping.codes, grouping.sizes
        weights = sizes**0.25
        shares = np.rint(_RASTER_ROWS * weights / (weights.sum() or 1)).astype(np.int64)
        self.heights = sizes if sizes.sum() <= _RASTER_ROWS else np.minimum(shares, sizes)
        bands = [np.flatnonzero(self._codes == code) for code in range(len(sizes))]
        self.neurons = np.concatenate(
            [
                band[np.arange(rows) * len(band) // max(rows, 1)]
                for band, rows in zip(bands, self.heights, strict=True)
            ]
        )
        self._random = np.random.default_rng(0)

    def favour(self, counts: NDArray[np.int64]) -> None:
        silent = counts[self.neurons] == 0
        waiting = counts > 0
        waiting[self.neurons] = False
        candidates = np.flatnonzero(waiting)
        groups = self._codes[candidates]
        for code in np.unique(self._codes[self.neurons[silent]]):
            rows = self._random.permutation(np.flatnonzero(silent & (self._codes[self.neurons] == code)))
            ready = candidates[groups == code]
            chosen = self._random.choice(ready, min(len(rows), len(ready)), replace=False)
            self.neurons[rows[: len(chosen)]] = chosen
