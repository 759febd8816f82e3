"""Neuron tables: who is in the graph, in what order, and with what annotations."""

from collections.abc import Sequence
from dataclasses import dataclass, field

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from spiked.importing import _columns
from spiked.importing._annotations import annotations_of, folded, spelt_alike
from spiked.importing._cells import as_text, common_texts
from spiked.importing._errors import DataError, listing, option, quoted
from spiked.importing._identifiers import Identifiers
from spiked.importing._options import Options
from spiked.importing._polarity import Polarity
from spiked.importing._table import Block, Table, is_text

_UNLISTED_SAMPLE = 1 << 18


class NeuronTable:
    """One table, whole: a row for each neuron. `named` is whether the edges have names, if known."""

    def __init__(
        self, table: Table, role: _columns.Role, named: bool | None, options: Options, notes: list[str]
    ) -> None:
        self.label, self.header = table.label, table.header
        self.is_completeness = bool(_columns.COMPLETED.matches(self.header))
        blocks = list(table.blocks(range(len(self.header)), size=2**62))
        if not blocks:
            raise DataError(f"{self.label}: there are no rows below the header")
        self.block: Block = blocks[0]
        self.id_column = self._find_ids(role, named)
        self.block = self.block.without_margins([self.id_column], notes)
        if not len(self.block.rows):
            raise DataError(f"{self.label}: no row has a neuron")
        self.ids: pa.Array = pa.array([])
        self.annotations: dict[str, pa.Array] = {}
        texts = {i: common_texts(cells) for i, cells in self.block.cells.items() if i != self.id_column}
        self.polarity = Polarity.of(self.block, texts, options)

    def _find_ids(self, role: _columns.Role, named: bool | None) -> int:
        """pandas and R save an index without a name. It holds the ids unless it only counts the rows."""
        column = role.find(self.header, self.label)
        if column is not None and (role.chosen is not None or named in (None, self._has_names(column))):
            return column
        for index in (i for i, name in enumerate(self.header) if not name or name == "index"):
            texts = as_text(self.block.cells[index])
            if not pc.not_equal(texts, "").true_count or named not in (None, self._has_names(index)):
                continue
            if not (self._counts_rows(texts) and self._may_have_other_ids(index)):
                return index
        return role.need(self.header, self.label)

    def _has_names(self, column: int) -> bool:
        return Identifiers.of([self.block.cells[column]], None).named

    def _counts_rows(self, texts: pa.Array) -> bool:
        return any(texts.equals(pa.array(np.arange(len(texts)) + x).cast(pa.string())) for x in (0, 1))

    def _may_have_other_ids(self, index: int) -> bool:
        return any(
            len(cells.unique()) == len(cells) and pc.all(pc.ascii_is_decimal(as_text(cells))).as_py()
            for column, cells in self.block.cells.items()
            if column != index and (is_text(cells.type) or pa.types.is_integer(cells.type))
        )

    def identify(self, identifiers: Identifiers, fixes_order: bool) -> None:
        """Parse the ids. A neuron may be listed twice only to no effect."""
        ids = identifiers.parse(self.block, self.id_column)
        if not fixes_order and identifiers.zero_is_no_neuron(ids, self.header[self.id_column]):
            real = ids.to_numpy() != 0
            self.block, ids = self.block.filter(real), ids.filter(real)
        annotations = annotations_of(self.block, self.id_column)
        first = pc.index_in(ids, ids).to_numpy()
        repeated = first != np.arange(len(ids))
        if fixes_order:
            self.block.refuse(self.id_column, repeated, "is in this ordered list twice")
        for name, cells in annotations.items() if repeated.any() else ():
            differs = pc.not_equal(pc.utf8_lower(cells), pc.utf8_lower(cells.take(first)))
            self.block.refuse(self.id_column, differs, f"is listed again with another {name}")
        self.block, self.ids = self.block.filter(~repeated), ids.filter(~repeated)
        self.annotations = {name: cells.filter(~repeated) for name, cells in annotations.items()}
        identifiers.check(self.ids, self.label)

    def positions(self, neurons: pa.Array) -> pa.Array:
        """The row of each of these neurons, or null."""
        return pc.index_in(neurons, self.ids)


@dataclass
class Roster:
    """What the neuron tables say about who belongs in the graph."""

    tables: list[NeuronTable]
    members: pa.Array | None = None  # when set, nobody else does
    order: pa.Array | None = None  # a list whose positions mean something
    drops_others: bool = False  # or refuses them
    label: str = ""
    unlisted: list[pa.Array] = field(default_factory=list)  # some of the ids that were left out

    @classmethod
    def of(
        cls,
        tables: list[NeuronTable],
        ordered: NeuronTable | None,
        identifiers: Identifiers,
        options: Options,
    ) -> "Roster":
        drops_others = options.listed_only or bool(options.where)
        if not tables and (drops_others or options.keep_order):
            raise DataError("listed_only, where and keep_order need a neuron table")
        for table in tables:
            table.identify(identifiers, fixes_order=table is ordered)
        if ordered is None and not drops_others:
            return cls(tables)
        listed = ordered or tables[0]
        members = _matching(listed.ids, tables, options)
        return cls(tables, members, ordered.ids if ordered else None, drops_others, listed.label)

    def admits(self, ids: pa.Array) -> NDArray[np.bool_]:
        """False for the neurons that the user asked to leave out."""
        if not self.drops_others:
            return np.ones(len(ids), bool)
        known: NDArray[np.bool_] = pc.is_in(ids, self.members).to_numpy(zero_copy_only=False)
        if sum(map(len, self.unlisted)) < _UNLISTED_SAMPLE:
            self.unlisted.append(ids.filter(~known).unique())
        return known

    def strangers(self, connected: pa.Array) -> pa.Array:
        """Ids of the edges that no table lists."""
        ids = pa.chunked_array([connected, *self.unlisted]).unique()
        for table in self.tables:
            ids = ids.filter(table.positions(ids).is_null())
        return ids

    def neurons(self, connected: pa.Array, notes: list[str]) -> pa.Array:
        """The graph's neurons, in their final order."""
        if self.members is not None and len(
            strangers := connected.filter(pc.invert(pc.is_in(connected, self.members)))
        ):
            raise DataError(
                f"{self.label} lacks {len(strangers):,} of the neurons in the edges "
                f"({listing(strangers, 3)}); are both of one release? "
                f"To leave their edges out, pass {option('listed_only', 'True')}"
            )
        for table in self.tables:
            unlisted = table.positions(connected).null_count
            if unlisted and unlisted == len(connected):
                raise DataError(
                    f"{table.label} has none of the neurons in the edges: it has ids like "
                    f"{quoted(table.ids[0])}, and they have ids like {quoted(connected[0])}"
                )
            if unlisted and table is self.tables[0]:
                notes.append(f"{unlisted:,} neurons with edges are not in {table.label}")
        if self.order is not None:
            return self.members
        if self.members is not None:
            return self.members.sort()
        return pa.chunked_array([connected, *(table.ids for table in self.tables)]).unique().sort()


def ordering_table(tables: Sequence[NeuronTable], options: Options) -> NeuronTable | None:
    if options.keep_order and tables:
        return tables[0]
    return next((table for table in tables if table.is_completeness), None)


def table_of_positions(
    tables: Sequence[NeuronTable], size: int | None, label: str, options: Options, notes: list[str]
) -> NeuronTable | None:
    """The table whose rows the positions 0, 1, 2 count, or None if those numbers are its ids too.

    `size` is that of a matrix.
    """
    if not tables or options.id_kind == "integers":
        return None
    table = tables[0]
    identifiers = Identifiers.of([table.block.cells[table.id_column]], options.id_kind)
    listed = identifiers.parse(table.block, table.id_column)
    is_shuffled = False
    if not identifiers.named:
        ids = listed.to_numpy()
        if ids.min() == 0 and (size is None or ids.max() < size):
            return None
        # Either the rows or the ids, counted from 1, could give the order.
        is_shuffled = ids.max() == len(ids) and bool((ids[1:] < ids[:-1]).any())
    if len(listed) == size and not is_shuffled:
        notes.append(f"the rows of {label} are those of {table.label}, in that order")
        return table
    raise DataError(
        f"{label} gives its neurons by position, from 0, and it is not clear which of the "
        f"{len(listed):,} rows of {table.label} those are. If they are its rows in order, "
        f"pass {option('keep_order', 'True')}. If its ids are positions, "
        f"pass {option('id_kind', 'integers')}. A matrix also takes ids="
    )


def merged_annotations(
    neurons: pa.Array, tables: Sequence[NeuronTable], options: Options, notes: list[str]
) -> dict[str, pa.Array]:
    """Columns of one name are merged, and the earlier table wins where both have a value."""
    merged: dict[str, pa.Array] = {}
    for table in tables:
        positions = table.positions(neurons)
        for name, cells in table.annotations.items():
            values = cells.take(positions).fill_null("")
            if name in merged:
                blank = pc.equal(merged[name], "")
                both = pc.and_not(pc.not_equal(values, ""), blank)
                if count := pc.and_(
                    both, pc.not_equal(*map(pc.utf8_lower, (values, merged[name])))
                ).true_count:
                    notes.append(
                        f"{table.label} disagrees with an earlier table about the {name} of "
                        f"{count:,} neurons; the earlier one holds"
                    )
                values = pc.if_else(blank, values, merged[name])
            merged[name] = values
    return {name: spelt_alike(name, cells, options.letter_case, notes) for name, cells in merged.items()}


def _matching(neurons: pa.Array, tables: Sequence[NeuronTable], options: Options) -> pa.Array:
    annotations = merged_annotations(neurons, tables, options, []) if options.where else {}
    columns = {_columns.key(name): name for name in annotations}
    keep = pa.array(np.ones(len(neurons), bool))
    for name, wanted in options.where.items():
        if (column := columns.get(_columns.key(name))) is None:
            raise DataError(f"where: no column {quoted(name)} among {listing(annotations)}")
        values = [wanted] if isinstance(wanted, str) else list(wanted)
        present, sought = annotations[column].unique().to_pylist(), {folded(x, column) for x in values}
        found = [text for text in present if folded(text, column) in sought]
        if options.letter_case == "keep":
            found = [text for text in found if text in values]
        keep = pc.and_(keep, pc.is_in(annotations[column], pa.array(found, pa.string())))
        if not keep.true_count:
            raise DataError(
                f"where: no neuron is left with {name} {listing(values)}; that column has {listing(present)}"
            )
    return neurons.filter(keep)
