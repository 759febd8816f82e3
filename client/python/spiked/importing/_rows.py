"""Edges as they were listed, and the rule that each connection counts once in each of its directions."""

from dataclasses import dataclass, field
from enum import IntEnum
from typing import Any

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from spiked.importing._cells import Vocabulary
from spiked.importing._errors import DataError


class Kind(IntEnum):
    CHEMICAL = 0
    RESTATED = 1  # a chemical synapse as its target lists it
    ELECTRICAL = 2
    UNDIRECTED = 3


@dataclass
class Rows:
    """A pair may have many rows."""

    sources: pa.ChunkedArray
    targets: pa.ChunkedArray
    counts: NDArray[Any]  # I32, or real weights for a description
    delays_ms: NDArray[np.float64] | None = None
    kinds: NDArray[np.uint8] | None = None  # None if all are chemical
    signed_by: str | None = None  # what gave the counts their signs
    has_sign_column: bool = False
    transmitters: NDArray[np.uint16] | None = None  # codes in `vocabulary`
    vocabulary: Vocabulary = field(default_factory=Vocabulary)
    transmitter_column: str = ""
    unused_signs: list[str] = field(default_factory=list)  # columns that may hold signs, but gave none
    unconnected: pa.Array | None = None  # neurons that exist even without an edge


@dataclass
class Ends:
    """The rows' neurons, as indices of the graph's."""

    sources: NDArray[np.int32]
    targets: NDArray[np.int32]

    def take(self, rows: Rows, chosen: NDArray[np.intp]) -> None:
        """Keep these rows, in both objects."""
        self.sources, self.targets = self.sources[chosen], self.targets[chosen]
        for name in ("counts", "delays_ms", "kinds", "transmitters"):
            if (values := getattr(rows, name)) is not None:
                setattr(rows, name, values[chosen])


def count_each_once(rows: Rows, ends: Ends, neurons: pa.Array, label: str, notes: list[str]) -> None:
    """Drop the rows that restate others, and add the missing direction of those that have two."""
    if rows.kinds is None:
        return
    size = len(neurons)
    pairs = ends.sources.astype(np.int64) * size + ends.targets
    reverse = ends.targets.astype(np.int64) * size + ends.sources

    sent, restated = rows.kinds == Kind.CHEMICAL, rows.kinds == Kind.RESTATED
    if differing := _differing(pairs[sent], rows.counts[sent], pairs[restated], rows.counts[restated]):
        pair, by_source, by_target = differing[0]
        source, target = (neurons[i].as_py() for i in divmod(pair, size))
        raise DataError(
            f"{label}: {source!r} -> {target!r} is listed twice, with {by_source:.12g} synapses sent but "
            f"{by_target:.12g} received ({len(differing):,} pairs differ so); keep the rows of one end"
        )
    repeated = restated & np.isin(pairs, pairs[sent])
    if repeated.any():
        notes.append(f"{repeated.sum():,} rows restate an edge from its receiving end, and add nothing")

    one_way = np.zeros(len(pairs), bool)
    for kind in (Kind.ELECTRICAL, Kind.UNDIRECTED):
        chosen = rows.kinds == kind
        one_way[chosen] = ~np.isin(reverse[chosen], pairs[chosen])
        if uneven := _differing(pairs[chosen], rows.counts[chosen], reverse[chosen], rows.counts[chosen]):
            notes.append(
                f"{len(uneven) // 2:,} {kind.name.lower()} pairs have another count from each end; "
                "each direction keeps its own"
            )
    mirrored = np.flatnonzero(one_way)
    ends.take(rows, np.concatenate([mirrored, np.flatnonzero(~repeated)]))
    if added := len(mirrored):
        ends.sources[:added], ends.targets[:added] = ends.targets[:added].copy(), ends.sources[:added].copy()
        notes.append(f"{added:,} electrical or undirected rows are listed one way, and join both ways")


def _differing(
    pairs: NDArray[np.int64], counts: NDArray[Any], others: NDArray[np.int64], theirs: NDArray[Any]
) -> list[tuple[int, float, float]]:
    """The pairs that are in both lists with different sums, and those sums."""
    if not (len(pairs) and len(others)):
        return []
    (first, at), (second, there) = (np.unique(x, return_inverse=True) for x in (pairs, others))
    shared, i, j = np.intersect1d(first, second, assume_unique=True, return_indices=True)
    here, yonder = np.bincount(at, counts)[i], np.bincount(there, theirs)[j]
    differ = ~np.isclose(here, yonder, rtol=1e-12, atol=0)
    return list(zip(*(column[differ].tolist() for column in (shared, here, yonder)), strict=True))
