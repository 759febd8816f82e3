"""Neuron tables: who is in the graph, in what order, and with what annotations."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from spiked.importing import _columns
from spiked.importing._cells import Identifiers, composed
from spiked.importing._errors import DataError, listing, option, quoted
from spiked.importing._formats import open_table
from spiked.importing._options import Options
from spiked.importing._table import Block


class NeuronTable:
    """One table, whole: a row for each neuron."""

    def __init__(self, source: Any, number: int, options: Options) -> None:
        role = _columns.NEURON.named(options.id_column)
        roles = role, _columns.NEURON, _columns.COMPLETED
        table = open_table(source, f"neuron table {number}", options.encoding, roles)
        self.label, self.header = table.label, table.header
        self.is_completeness = bool(_columns.COMPLETED.matches(self.header))
        if not role.matches(self.header) and number > 1:
            role = _columns.NEURON  # tables of one release often name their ids differently
        if self.is_completeness and "" in self.header and not role.matches(self.header):
            self.id_column = self.header.index("")
        else:
            self.id_column = role.need(self.header, self.label)
        columns = [i for i, name in enumerate(self.header) if name or i == self.id_column]
        blocks = list(table.blocks(columns, size=2**62))
        if not blocks:
            raise DataError(f"{self.label}: there are no rows below the header")
        self.block: Block = blocks[0]
        self.ids: pa.Array = pa.array([])

    def identify(self, identifiers: Identifiers, fixes_order: bool) -> None:
        """Parse the ids. A neuron may be listed twice only to no effect."""
        ids = identifiers.parse(self.block, self.id_column)
        first = pc.index_in(ids, ids).to_numpy()
        repeated = first != np.arange(len(ids))
        if fixes_order:
            self.block.refuse(self.id_column, repeated, "is in this ordered list twice")
        for name, cells in self.annotations().items() if repeated.any() else ():
            differs = pc.not_equal(cells, cells.take(first))
            self.block.refuse(self.id_column, differs, f"is listed again with another {name}")
        self.block, self.ids = self.block.filter(~repeated), ids.filter(~repeated)
        identifiers.check(self.ids, self.label)

    def annotations(self) -> dict[str, pa.Array]:
        """Every column but the ids as text, under a name that can be a keyword."""
        found = {}
        for column, cells in self.block.cells.items():
            name = _columns.snake_case(self.header[column])
            if column == self.id_column or not name or pa.types.is_nested(cells.type):
                continue
            if name == "name":  # on a daemon, that column stands in for the ids
                name = "neuron_name"
            if name in found:
                raise DataError(f"{self.label}: two columns are named {quoted(name)}")
            try:
                found[name] = composed(cells.cast(pa.string()).fill_null(""))
            except pa.ArrowException:
                raise DataError(f"{self.label}: column {quoted(name)} is not text") from None
            has_nul = pc.match_substring(found[name], "\0")
            self.block.refuse(column, has_nul, "has a NUL character")
        return found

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

    @classmethod
    def of(cls, tables: list[NeuronTable], identifiers: Identifiers, options: Options) -> "Roster":
        drops_others = options.listed_only or bool(options.where)
        if not tables and (drops_others or options.keep_order):
            raise DataError("listed_only, where and keep_order need a neuron table")
        ordered = ordering_table(tables, options)
        for table in tables:
            table.identify(identifiers, fixes_order=table is ordered)
        if ordered is None and not drops_others:
            return cls(tables)
        listed = ordered or tables[0]
        members = _matching(listed.ids, tables, options.where)
        return cls(tables, members, ordered.ids if ordered else None, drops_others, listed.label)

    def admits(self, ids: pa.Array) -> NDArray[np.bool_]:
        """False for the neurons that the user asked to leave out."""
        if not self.drops_others:
            return np.ones(len(ids), bool)
        known: NDArray[np.bool_] = pc.is_in(ids, self.members).to_numpy(zero_copy_only=False)
        return known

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


def merged_annotations(
    neurons: pa.Array, tables: Sequence[NeuronTable], notes: list[str]
) -> dict[str, pa.Array]:
    """Columns of one name are merged, and the earlier table wins where both have a value."""
    merged: dict[str, pa.Array] = {}
    for table in tables:
        positions = table.positions(neurons)
        for name, cells in table.annotations().items():
            values = cells.take(positions).fill_null("")
            if name in merged:
                blank = pc.equal(merged[name], "")
                both = pc.and_not(pc.not_equal(values, ""), blank)
                if count := pc.and_(both, pc.not_equal(values, merged[name])).true_count:
                    notes.append(
                        f"{table.label} disagrees with an earlier table about the {name} of "
                        f"{count:,} neurons; the earlier one holds"
                    )
                values = pc.if_else(blank, values, merged[name])
            merged[name] = values
    return merged


def _matching(
    neurons: pa.Array, tables: Sequence[NeuronTable], where: Mapping[str, str | Sequence[str]]
) -> pa.Array:
    annotations = merged_annotations(neurons, tables, []) if where else {}
    columns = {_columns.key(name): cells for name, cells in annotations.items()}
    keep = pa.array(np.ones(len(neurons), bool))
    for name, wanted in where.items():
        if (cells := columns.get(_columns.key(name))) is None:
            raise DataError(f"where: no column {quoted(name)} among {listing(annotations)}")
        values = pa.array([wanted] if isinstance(wanted, str) else list(wanted), pa.string())
        keep = pc.and_(keep, pc.is_in(pc.utf8_lower(cells), pc.utf8_lower(values)))
        if not keep.true_count:
            raise DataError(
                f"where: no neuron is left with {name} {listing(values)}; "
                f"that column has {listing(cells.unique())}"
            )
    return neurons.filter(keep)
