"""Views, assemblies and lists of cells, as positions in whole populations."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any

import numpy as np
from pyNN import common

from . import _simulator
from ._values import Array


@dataclass(frozen=True, eq=False)
class End:
    """Neurons of one population: their ascending `positions` there, and `indices` in what was given."""

    population: Any
    positions: Array
    indices: Array

    @property
    def is_distinct(self) -> bool:
        return bool(np.diff(self.positions).all())


def ends_of(neurons: Any) -> list[End]:
    if isinstance(neurons, common.Assembly | common.BasePopulation):
        pieces = [(p._whole, p._members) for p in getattr(neurons, "populations", [neurons])]
    else:
        cells = [neurons] if isinstance(neurons, common.IDMixin) else neurons
        pieces = [(cell.parent, np.array([cell - cell.parent.first_id])) for cell in cells]
    gathered: dict[Any, list[tuple[Array, Array]]] = {}
    first = 0
    for population, positions in pieces:
        if population._state is not _simulator.state:
            raise ValueError(f"population {population.label!r} was made before the last call of setup()")
        gathered.setdefault(population, []).append((positions, first + np.arange(len(positions))))
        first += len(positions)
    ends = []
    for population, pairs in gathered.items():
        positions, indices = (np.concatenate(column) for column in zip(*pairs, strict=True))
        order = np.argsort(positions, kind="stable")
        ends.append(End(population, positions[order], indices[order]))
    return ends
