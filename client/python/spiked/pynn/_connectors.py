"""Wiring on the client: PyNN's own connectors, but for those that it does not do quickly or in full."""

from __future__ import annotations

from collections.abc import Iterator
from itertools import product
from typing import Any, TypeAlias

import numpy as np
from pyNN import connectors, errors
from pyNN.random import NativeRNG, NumpyRNG, RandomDistribution

from spiked._arrays import pack

from ._ends import End
from ._rules import LARGE_PAIRS, Piece
from ._values import Array, Values

Edges: TypeAlias = "tuple[Array, Array, dict[str, Any]]"
"""Indices of sources and of targets, and each parameter's one value or one for each edge."""


def at_edges(lazy: Any, i: Array, j: Array, *, as_matrix: bool = False) -> Array:
    """A lazy matrix's values for these pairs. With `as_matrix`, a small one draws for every pair."""
    if lazy.is_homogeneous:
        return np.asarray(lazy.evaluate(simplify=True))
    if as_matrix and isinstance(lazy.base_value, RandomDistribution) and lazy.size <= LARGE_PAIRS:
        return np.asarray(np.reshape(lazy.evaluate(), lazy.shape)[i, j])
    if not callable(lazy.base_value):
        return np.ravel(lazy[i, j]) if len(i) else np.zeros(0)
    values, order = np.zeros(len(i)), np.argsort(j, kind="stable")
    for column in np.split(order, np.flatnonzero(np.diff(j[order])) + 1) if len(i) else ():
        values[column] = np.ravel(lazy[i[column], int(j[column[0]])])
    return values


def _total(projection: Any) -> tuple[Array, Array]:
    """PyNN's own leaves out neither repeats nor self-connections when it is asked to."""
    connector, shape = projection._connector, projection.shape
    count = int(connector.n.next() if isinstance(connector.n, RandomDistribution) else connector.n)
    if connector.allow_self_connections == "NoMutual":
        raise NotImplementedError(f"{projection!r}: a FixedTotalNumberConnector cannot keep to 'NoMutual'")
    ids = [end.all_cells.astype(int) for end in (projection.pre, projection.post)]
    _, i, j = np.intersect1d(*ids, return_indices=True)
    barred = np.zeros(0, int) if connector.allow_self_connections else np.sort(i * shape[1] + j)
    choices = shape[0] * shape[1] - len(barred)
    if choices < (min(count, 1) if connector.with_replacement else count):
        raise errors.ConnectionError(f"{projection!r} has only {choices} pairs for its {count} connections")
    generator = np.random.default_rng(int(connector.rng.next() * 2**53))
    pairs = generator.choice(choices, count, replace=connector.with_replacement)
    pairs += np.searchsorted(barred - np.arange(len(barred)), pairs, "right")
    return pairs // shape[1], pairs % shape[1]


def _refuse_outsiders(projection: Any) -> None:
    """PyNN would drop these from a list, or count them from the end."""
    rows = getattr(projection._connector, "conn_list", np.zeros(0))
    for k, end in enumerate(("source", "target") if rows.size else ()):
        indices, size = rows[:, k], projection.shape[k]
        if (odd := (indices < 0) | (indices >= size) | (indices % 1 != 0)).any():
            raise errors.ConnectionError(f"{projection!r}: {end} index out of range: {indices[odd][0]:g}")


def _run(projection: Any) -> list[Edges]:
    connector = projection._connector
    kind = type(connector)
    if kind is connectors.SmallWorldConnector:
        raise NotImplementedError(f"{projection!r}: PyNN does not define what a SmallWorldConnector does")
    if type(getattr(connector, "rng", None)) is NativeRNG:
        connector.rng = NumpyRNG(
            projection._state.seed % 2**32 if connector.rng.seed is None else connector.rng.seed
        )
    if kind is connectors.OneToOneConnector:
        i = j = np.arange(min(projection.shape))
    elif kind is connectors.FixedTotalNumberConnector:
        i, j = _total(projection)
    else:
        connector.connect(projection)
        _refuse_outsiders(projection)
        added, projection._added = projection._added, []
        return list(added)
    lazy = connector._parameters_from_synapse_type(projection)
    values = {name: at_edges(matrix, i, j) for name, matrix in lazy.items()}
    projection._check_signs(values["weight"])
    return [(i, j, values)]


def connect(projection: Any) -> tuple[tuple[Array, Array], Values]:
    """The edges, by source and then target, and their parameters."""
    chunks, columns = _run(projection), {}
    i, j = (np.concatenate([np.zeros(0, int), *(chunk[end] for chunk in chunks)]) for end in (0, 1))
    order = np.lexsort((j, i))
    for name in projection.synapse_type.get_parameter_names():
        parts = [np.broadcast_to(np.ravel(values[name]), len(own)) for own, _, values in chunks]
        column = np.concatenate([np.zeros(0), *parts])[order]
        columns[name] = np.asarray(column[0]) if len(column) and not np.ptp(column) else column
    return (i[order], j[order]), columns


def listed(sources: list[End], targets: list[End], i: Array, j: Array) -> Iterator[Piece]:
    """These edges, split by the populations at their ends."""

    def positions(end: End, ends: list[End], indices: Array) -> Array:
        by_index = np.full(sum(len(each.indices) for each in ends), -1)
        by_index[end.indices] = end.positions
        return np.asarray(by_index[indices])

    for source, target in product(sources, targets):
        own = {"i": positions(source, sources, i), "j": positions(target, targets, j)}
        where = np.flatnonzero((own["i"] >= 0) & (own["j"] >= 0))
        if len(where):
            wiring = {
                "sources": {"population": source.population._name},
                "targets": {"population": target.population._name},
                "list": {end: pack(values[where].astype(np.uint32)) for end, values in own.items()},
            }
            yield Piece(source, target, wiring, len(where), where if len(where) < len(i) else slice(None))
