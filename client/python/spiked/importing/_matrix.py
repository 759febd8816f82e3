"""Edges as the entries of a matrix."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from spiked.importing._cells import real_numbers, whole_numbers
from spiked.importing._errors import DataError, option, quoted
from spiked.importing._identifiers import Identifiers
from spiked.importing._neurons import Roster
from spiked.importing._options import Options
from spiked.importing._rows import Kind, Rows
from spiked.importing._table import Block, Origin


class _Values(Origin):
    def __init__(self, label: str, name: str, place: Callable[[int], str] | None) -> None:
        self.label, self.header, self._place = label, [name], place

    def place(self, row: int, column: int) -> str:
        return f"{self.label}, {self._place(row - 1)}" if self._place else super().place(row, column)


def as_block(label: str, name: str, values: Any, place: Callable[[int], str] | None = None) -> Block:
    """One array as a column, so that it is checked as cells are."""
    try:
        if not isinstance(values, np.ndarray) or values.dtype == object:
            values = [str(value).strip() for value in values]  # exact at any size
        cells = pa.array(values, None if len(values) else pa.int64())
    except (pa.ArrowException, TypeError) as error:
        raise DataError(f"{label}: {name} is not a list of values: {error}") from None
    return Block(_Values(label, name, place), {0: cells}, np.arange(1, len(cells) + 1))


@dataclass(frozen=True)
class Entries:
    """The cells of a matrix that are not zero."""

    shape: tuple[int, ...]
    rows: NDArray[np.integer]
    columns: NDArray[np.integer]
    weights: Any
    row_labels: Any = None
    column_labels: Any = None  # None if they are the rows'
    rows_are: str | None = None  # "sources" or "targets", if the matrix says so
    delays_ms: NDArray[np.float64] | None = None


class Matrix:
    """Has the same surface as an EdgeTable."""

    id_name = ""

    def __init__(
        self, label: str, entries: Entries, ids: Any, kind: Kind, options: Options, notes: list[str]
    ) -> None:
        self.label, self._kind, self._notes = label, kind, notes
        self._numbers = real_numbers if options.for_description else whole_numbers
        if options.electrical == "only":
            self._kind = Kind.ELECTRICAL
        if ids is not None:
            entries = replace(entries, row_labels=ids, column_labels=None)
        self._entries, self.size = entries, entries.shape[0] if entries.shape else 0
        if entries.column_labels is None and entries.shape != (self.size, self.size):
            raise DataError(f"{label}: its shape is {entries.shape}, which is not square")
        if not self.size:
            raise DataError(f"{label}: there are no neurons")
        rows_are = options.matrix_rows or entries.rows_are or "sources"
        self._rows_are_sources = rows_are == "sources"
        if entries.column_labels is not None and options.matrix_rows is None:
            notes.append(f"{label} is a matrix whose rows are {rows_are} (see {option('matrix_rows')})")
        self.by_position = entries.row_labels is None
        labels = np.arange(self.size) if self.by_position else entries.row_labels
        self._labels = [as_block(label, "ids", labels, lambda at: f"label of row {at + 1}")]
        if len(self._labels[0].rows) != self.size:
            raise DataError(f"{label}: {len(self._labels[0].rows):,} ids for {self.size:,} neurons")
        if entries.column_labels is not None:
            self._labels.append(
                as_block(label, "ids", entries.column_labels, lambda at: f"label of column {at + 1}")
            )
        self.identifiers = Identifiers.of([block.cells[0] for block in self._labels], options.id_kind)

    def read(self, identifiers: Identifiers, roster: Roster) -> Rows:
        axes = [self._parse_ids(block, identifiers, roster) for block in self._labels]
        down, across, entries = axes[0], axes[-1], self._entries
        admitted = [roster.admits(ids) for ids in axes]
        keep = admitted[0][entries.rows] & admitted[-1][entries.columns]
        if not keep.all():
            self._notes.append(f"{(~keep).sum():,} entries with an unlisted neuron were left out")

        def place(at: int) -> str:
            return f"row {quoted(down[entries.rows[at]])}, column {quoted(across[entries.columns[at]])}"

        counts = self._numbers(as_block(self.label, "weights", entries.weights, place), 0)[keep]
        ends = down.take(entries.rows[keep]), across.take(entries.columns[keep])
        sources, targets = ends if self._rows_are_sources else ends[::-1]
        return Rows(
            pa.chunked_array([sources]),
            pa.chunked_array([targets]),
            counts,
            delays_ms=None if entries.delays_ms is None else entries.delays_ms[keep],
            kinds=np.full(len(counts), self._kind, np.uint8) if self._kind else None,
            signed_by="the matrix's weights" if (counts < 0).any() else None,
            unconnected=pa.chunked_array(map(pc.filter, axes, admitted)).unique(),
        )

    def _parse_ids(self, labels: Block, identifiers: Identifiers, roster: Roster) -> pa.Array:
        if self.by_position and roster.order is not None:
            if len(roster.order) != self.size:
                raise DataError(
                    f"{roster.label} lists {len(roster.order):,} neurons, but {self.label} has {self.size:,}"
                )
            return roster.order
        ids = identifiers.parse(labels, 0)
        first = pc.index_in(ids, ids).to_numpy()
        if len(repeats := np.flatnonzero(first != np.arange(len(ids)))):
            raise DataError(f"{self.label}: the id {quoted(ids[repeats[0]])} is given twice")
        return ids
