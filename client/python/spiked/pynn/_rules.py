"""Connectors as wiring rules, which the daemon runs.

A small projection is wired by PyNN instead, and so gets the edges and values that every other simulator gives
it under the same seeds.
"""

from __future__ import annotations

from copy import deepcopy
from dataclasses import dataclass, field
from itertools import product
from typing import Any

import numpy as np
from pyNN import connectors
from pyNN.random import NativeRNG, RandomDistribution

from spiked._arrays import pack
from spiked.v1 import description_pb2 as pb

from . import _expressions
from ._ends import End
from ._expressions import Inexpressible
from ._values import Array, Values

LARGE_PAIRS = 1 << 24
LARGE_TOTAL = 1 << 14  # PyNN draws these one by one
_MOST_TESTED_PAIRS = 1 << 34


@dataclass(eq=False)
class Piece:
    """A projection's edges between two whole populations: one projection of the description."""

    sources: End
    targets: End
    wiring: dict[str, Any]  # members of the message
    count: int | None = None
    where: Array | slice | None = None  # each edge's place among the whole projection's, once that is known
    tables: Values = field(default_factory=dict)
    name: str = ""


@dataclass(frozen=True)
class Rule:
    pieces: list[Piece]
    expressions: dict[str, str]  # for the parameters that are not one number
    entropy: list[int]  # from the script's generators, for the seed of the wiring


def _message(end: End) -> pb.End:
    name, positions = end.population._name, end.positions
    if positions[-1] - positions[0] + 1 == len(positions):
        return pb.End(population=name, first=int(positions[0]), count=len(positions))
    return pb.End(population=name, members=pack(positions.astype(np.uint32)))


def _common(sources: End, targets: End) -> int:
    same = sources.population is targets.population
    return len(np.intersect1d(sources.positions, targets.positions, assume_unique=True)) if same else 0


def _counted(connector: Any, sources: End, targets: End, no_self: bool, alone: tuple[bool, bool]) -> Piece:
    kind, n, distinct = type(connector), connector.n, not connector.with_replacement
    size_in, size_out = len(sources.positions), len(targets.positions)
    shared = _common(sources, targets) if no_self else 0
    if kind is connectors.FixedNumberPreConnector:
        member, fits, choices, count = "in_degree", alone[0], size_in - bool(shared), size_out
    elif kind is connectors.FixedNumberPostConnector:
        member, fits, choices, count = "out_degree", alone[1], size_out - bool(shared), size_in
    else:
        fits = all(alone) and (not shared or shared == size_in == size_out)
        member, choices, count = "total", size_in * size_out - shared, 1
    if not (fits and isinstance(n, int) and choices >= (n if distinct else 1)):
        raise Inexpressible
    return Piece(sources, targets, {member: n, "distinct": distinct}, n * count)


def _piece(connector: Any, sources: End, targets: End, alone: tuple[bool, bool], distance: str) -> Piece:
    kind, allowed = type(connector), getattr(connector, "allow_self_connections", None)
    if not (isinstance(allowed, bool) and sources.is_distinct and targets.is_distinct):
        raise Inexpressible
    pairs = len(sources.positions) * len(targets.positions)
    if kind is connectors.AllToAllConnector:
        piece = Piece(
            sources, targets, {"all_to_all": {}}, pairs - (0 if allowed else _common(sources, targets))
        )
    elif kind is connectors.FixedProbabilityConnector:
        piece = Piece(sources, targets, {"probability": min(connector.p_connect, 1)})
    elif kind is connectors.DistanceDependentProbabilityConnector and pairs <= _MOST_TESTED_PAIRS:
        chance = _expressions.traced(connector.distance_function, distance)
        piece = Piece(sources, targets, {"probability_expression": f"float({chance})"})
    elif kind in (
        connectors.FixedNumberPreConnector,
        connectors.FixedNumberPostConnector,
        connectors.FixedTotalNumberConnector,
    ):
        piece = _counted(connector, sources, targets, not allowed, alone)
    else:
        raise Inexpressible
    piece.wiring |= {"sources": _message(sources), "targets": _message(targets), "no_self": not allowed}
    return piece


def _is_wanted(projection: Any, generators: list[Any], wiring: str) -> bool:
    connector = projection._connector
    if wiring != "auto":
        return wiring == "daemon"
    if type(connector) is connectors.FixedTotalNumberConnector and isinstance(connector.n, int):
        is_large = connector.n > LARGE_TOTAL
    else:
        is_large = projection.pre.size * projection.post.size > LARGE_PAIRS
    return is_large or any(isinstance(generator, NativeRNG) for generator in generators)


def _entropy(generator: Any) -> int:
    if type(generator) is NativeRNG:  # it has only a seed
        return int(generator.seed or 0) % 2**64
    return int(generator.next() * 2**53)


def rule_for(projection: Any, sources: list[End], targets: list[End], wiring: str) -> Rule | None:
    """None if PyNN is to wire it."""
    connector = projection._connector
    varied = {n: v for n, v in projection.synapse_type.parameter_space.items() if not v.is_homogeneous}
    drawing = [v.base_value.rng for v in varied.values() if isinstance(v.base_value, RandomDistribution)]
    own = [connector.rng] if hasattr(connector, "rng") else []
    if not _is_wanted(projection, own + drawing, wiring) or "dendritic_delay_fraction" in varied:
        return None
    distance, alone = _expressions.distance(projection.space), (len(sources) == 1, len(targets) == 1)
    try:
        expressions = {name: _expressions.of_lazy(lazy, distance) for name, lazy in varied.items()}
        pieces = [_piece(connector, *ends, alone, distance) for ends in product(sources, targets)]
    except Inexpressible:
        return None
    for piece in pieces:
        if any(
            distance in text
            for text in (piece.wiring.get("probability_expression", ""), *expressions.values())
        ):
            piece.tables = _expressions.coordinates(
                projection.space, piece.sources.population, piece.targets.population
            )
    return Rule(pieces, expressions, [_entropy(generator) for generator in own + deepcopy(drawing)])
