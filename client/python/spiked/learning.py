"""Gains on edges, and the rule that learns them. Both belong to the Tick model."""

from __future__ import annotations

from dataclasses import asdict, dataclass
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike, NDArray

from ._arguments import each, real, wrong_type
from ._arrays import floats, integers, pack
from .errors import InvalidError
from .selection import Neurons
from .v1 import learning_pb2


class Gains(NamedTuple):
    """Factors on the weights of edges, which are positions in the graph's targets."""

    edges: NDArray[np.int32]
    values: NDArray[np.float32]


@dataclass(frozen=True, eq=False)
class Strongest:
    """The `count` excitatory edges of greatest weight from `sources` to `targets`."""

    sources: Neurons
    targets: Neurons
    count: int


@dataclass(frozen=True, kw_only=True)
class LearningRule:
    """Reward-modulated STDP, as docs/models.md defines it."""

    potentiation: float = 0.1
    depression: float = 0.05
    pair_tau_ms: float = 20.0
    window_ms: float = 100.0
    trace_tau_ms: float = 5000.0
    trace_limit: float = 1.0
    rate: float = 0.002
    recovery: float = 0.0001
    min_gain: float = 0.9
    max_gain: float = 1.1

    def _message(self) -> learning_pb2.LearningRule:
        return learning_pb2.LearningRule(**{name: real(value, name) for name, value in asdict(self).items()})


def gains_message(edges: ArrayLike, values: ArrayLike) -> learning_pb2.Gains:
    positions, factors = (
        integers(edges, np.uint64, "the gains' edges"),
        floats(values, np.float32, "the gains' values"),
    )
    if factors.ndim and factors.size != positions.size:
        raise InvalidError(f"there are {positions.size} edges but {factors.size} gains")
    return learning_pb2.Gains(edges=pack(positions), values=pack(np.resize(factors, positions.size)))


def first_gains(gains: tuple[ArrayLike, ArrayLike] | None) -> learning_pb2.Gains | None:
    """The message for the keyword `gains`."""
    if gains is None:
        return None
    if len(pair := each(gains, "gains")) != 2:
        raise wrong_type(gains, "gains", "a pair of edges and values")
    return gains_message(*pair)
