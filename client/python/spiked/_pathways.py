"""Pathways: the edges from some neurons to others."""

from __future__ import annotations

from dataclasses import dataclass
from typing import TypeAlias

import numpy as np
from numpy.typing import NDArray

End: TypeAlias = "NDArray[np.int32] | None"
"""Positions in the graph, or None for all of its neurons."""


def mask_of(end: End, neurons: int) -> NDArray[np.bool_]:
    mask = np.zeros(neurons, bool)
    mask[slice(None) if end is None else end] = True
    return mask


@dataclass(frozen=True, eq=False)
class Pathway:
    sources: End
    targets: End

    def has(self, indptr: NDArray[np.integer], targets: NDArray[np.integer]) -> NDArray[np.bool_]:
        """For each edge of this wiring, whether it is one of the pathway's."""
        neurons = len(indptr) - 1
        chosen = np.repeat(mask_of(self.sources, neurons), np.diff(indptr))
        chosen &= mask_of(self.targets, neurons)[targets]
        return chosen
