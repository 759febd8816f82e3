"""What a variant changes, as arrays over the graph's neurons."""

from __future__ import annotations

from dataclasses import dataclass, field
from typing import Any

import numpy as np
from numpy.typing import NDArray

from spiked._pathways import Pathway


@dataclass(frozen=True, eq=False)
class Junctions:
    first: NDArray[np.int32]
    second: NDArray[np.int32]
    strengths: NDArray[np.float64]


@dataclass(eq=False)
class Changes:
    """Arrays are replaced and never written to, so copies can share them."""

    parameters: dict[str, NDArray[Any]] = field(default_factory=dict)  # one value for each neuron
    gains: list[tuple[Pathway, float]] = field(default_factory=list)
    backgrounds: list[tuple[NDArray[np.float64], NDArray[np.float64]]] = field(default_factory=list)
    junctions: list[Junctions] = field(default_factory=list)
    learning: dict[str, tuple[Pathway, dict[str, float]]] = field(default_factory=dict)

    def __bool__(self) -> bool:
        return any(vars(self).values())

    def copy(self) -> Changes:
        return Changes(**{name: part.copy() for name, part in vars(self).items()})
