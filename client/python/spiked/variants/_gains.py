"""The gains of many pathways, as one small table."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from spiked._pathways import End, Pathway


def _classes(ends: Sequence[End], neurons: int) -> tuple[NDArray[np.int32], int, list[NDArray[np.intp]]]:
    """Neurons in the same ends share a class. Gives each one's, their number, and those of each end."""
    distinct = {id(end): end for end in ends if end is not None}
    labels, count = np.zeros(neurons, np.intp), 1
    for end in distinct.values():
        is_split = np.bincount(before := labels[end], minlength=count) > 0
        labels[end] = (count - 1 + np.cumsum(is_split))[before]
        count += int(is_split.sum())
    is_used = np.bincount(labels) > 0
    classes, count = (np.cumsum(is_used, dtype=np.int32) - 1)[labels], int(is_used.sum())
    within = {key: np.flatnonzero(np.bincount(classes[end])) for key, end in distinct.items()}
    return classes, count, [np.arange(count) if end is None else within[id(end)] for end in ends]


class GainTable:
    """A gain for each pair of classes. An edge's is at its source's `row` plus its target's `column`."""

    def __init__(self, gains: Sequence[tuple[Pathway, float]], neurons: int) -> None:
        source_class, height, rows = _classes([pathway.sources for pathway, _ in gains], neurons)
        self.column, width, columns = _classes([pathway.targets for pathway, _ in gains], neurons)
        self.row = source_class * width
        self.values = np.ones(height * width)
        self._places: dict[Pathway, NDArray[np.intp]] = {}
        for (pathway, factor), own_rows, own_columns in zip(gains, rows, columns, strict=True):
            places = self._places[pathway] = np.add.outer(own_rows * width, own_columns).ravel()
            self.values[places] *= factor
        self._latest: tuple[Sequence[Pathway], NDArray[np.intp], NDArray[np.intp]] | None = None

    def times(self, pathways: Sequence[Pathway], factors: NDArray[np.float64]) -> NDArray[np.float64]:
        """Its values with a further factor for each of these. Conditions mostly have the same pathways."""
        if self._latest is None or self._latest[0] is not pathways:
            each = [self._places[pathway] for pathway in pathways]
            owners = np.repeat(np.arange(len(each)), [len(places) for places in each])
            self._latest = pathways, np.concatenate(each), owners
        _, places, owners = self._latest
        values = self.values.copy()
        np.multiply.at(values, places, factors[owners])
        return values
