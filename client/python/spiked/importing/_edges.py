"""Read the rows of an edge table."""

from dataclasses import dataclass, field
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from spiked.importing import _columns
from spiked.importing._cells import Identifiers, Vocabulary, stated_signs, whole_numbers
from spiked.importing._errors import DataError, listing, option
from spiked.importing._formats import open_table
from spiked.importing._neurons import Roster
from spiked.importing._options import Options
from spiked.importing._table import Block, is_text

CHEMICAL = {"chemical", "chem", "chemicalsynapse", "send"}
ELECTRICAL = {"electrical", "electric", "elec", "electricalsynapse", "gapjunction", "gap", "gj", "ej"}
_KIND_COLUMNS = {"type", "kind", "synapsetype", "syntype", "connectiontype", "edgetype"}


@dataclass
class Rows:
    """Edges as they were listed: a pair may have many."""

    sources: pa.ChunkedArray
    targets: pa.ChunkedArray
    counts: NDArray[np.int32]
    signed_by: str | None = None  # what gave the counts their signs
    has_sign_column: bool = False
    transmitters: NDArray[np.uint8] | None = None  # codes in `vocabulary`
    vocabulary: Vocabulary = field(default_factory=Vocabulary)
    transmitter_column: str = ""
    unconnected: pa.Array | None = None  # neurons that exist even without an edge


class EdgeTable:
    """A table whose columns have been given their roles."""

    def __init__(self, source: Any, options: Options, notes: list[str]) -> None:
        ends = _columns.SOURCE.named(options.source), _columns.TARGET.named(options.target)
        self._table = open_table(source, "the edge table", options.encoding, ends)
        self._options, self._notes = options, notes
        self.label, header = self._table.label, self._table.header
        self._ends = [end.need(header, self.label) for end in ends]
        self._count = self._find_count()
        if len({*self._ends, self._count}) < 3:
            raise DataError(f"{self.label}: source, target and count must be three columns")
        self._sign = self._find_optional(_columns.SIGN, options.sign)
        if options.by_transmitter or (self._signed_by_name() and options.sign is None):
            self._sign = None
        self._transmitter = self._find_optional(_columns.TRANSMITTER, options.transmitter)

        first = next(self._table.blocks(range(len(header)), size=1), None)
        if first is None:
            raise DataError(f"{self.label}: there are no rows below the header")
        self._kind = self._find_kind(first)
        self.identifiers = Identifiers.of([first.cells[i] for i in self._ends], options.id_kind)
        self.by_position = all(_columns.key(header[i]).endswith("synapticindex") for i in self._ends)

    def _find_count(self) -> int | None:
        header = self._table.header
        if self._options.count_rows:
            return None
        role = _columns.COUNT.named(self._options.count)
        count = role.find(header, self.label)
        if count is None and sum(map(bool, header)) > 2:
            raise DataError(
                f"{role.absent(header, self.label)} or, if each row is one synapse, "
                f"pass {option('count_rows', 'True')}"
            )
        if count is None:
            self._notes.append(f"{self.label} has no counts: each row is one synapse")
        return count

    def _find_optional(self, role: _columns.Role, chosen: str | None) -> int | None:
        """A chosen column that is not here may be in a neuron table."""
        role = role.named(chosen)
        return role.find(self._table.header, self.label) if role.matches(self._table.header) else None

    def _signed_by_name(self) -> bool:
        name = "" if self._count is None else self._table.header[self._count]
        return _columns.key(name) in _columns.SIGNED_COUNTS.split()

    def _find_kind(self, first: Block) -> int | None:
        """The column that says chemical or electrical, by its values: its name varies."""
        for column, cells in first.cells.items():
            name = self._table.header[column]
            usual = _columns.key(name) in _KIND_COLUMNS
            if column in self._ends or pa.types.is_nested(cells.type) or not (usual or is_text(cells.type)):
                continue
            values = cells.unique()[:256].to_pylist()
            if {_columns.key(str(value)) for value in values} & (CHEMICAL | ELECTRICAL):
                return column
            if usual and len(values) > 1:
                self._notes.append(f"rows are taken as chemical whatever their {name}: {listing(values, 5)}")
        if self._options.electrical == "only":
            raise DataError(f"{self.label}: no column marks rows as electrical")
        return None

    def read(self, identifiers: Identifiers, roster: Roster) -> Rows:
        roles = [*self._ends, self._count, self._sign, self._transmitter, self._kind]
        kinds, vocabulary = Vocabulary(), Vocabulary()
        sources, targets, counts, transmitters = [], [], [], []
        other_kind = unlisted = 0
        for listed in self._table.blocks([column for column in roles if column is not None]):
            block = listed.filter(self._of_wanted_kind(listed, kinds))
            other_kind += len(listed.rows) - len(block.rows)
            if not len(block.rows):
                continue
            source, target = (self._neurons(block, i, identifiers, roster) for i in self._ends)
            keep = roster.admits(source) & roster.admits(target)
            unlisted += int((~keep).sum())
            sources.append(source.filter(keep))
            targets.append(target.filter(keep))
            counts.append(self._counts(block)[keep])
            if self._transmitter is not None:
                transmitters.append(vocabulary.encode(block, self._transmitter)[keep])

        self._report(other_kind, unlisted, kept=sum(map(len, counts)))
        rows = Rows(pa.chunked_array(sources), pa.chunked_array(targets), np.concatenate(counts))
        header = self._table.header
        if self._sign is not None:
            rows.signed_by, rows.has_sign_column = f"column {header[self._sign]!r}", True
        elif self._count is not None and (self._signed_by_name() or rows.counts.min() < 0):
            rows.signed_by = f"column {header[self._count]!r}"
        if self._transmitter is not None:
            rows.transmitters, rows.vocabulary = np.concatenate(transmitters), vocabulary
            rows.transmitter_column = header[self._transmitter]
        return rows

    def _report(self, other_kind: int, unlisted: int, kept: int) -> None:
        left_out = []
        if other_kind:
            kind = "chemical" if self._options.electrical == "only" else "electrical"
            left_out.append(f"{other_kind:,} {kind} rows were left out (see {option('electrical')})")
        if unlisted:
            left_out.append(f"{unlisted:,} rows with an unlisted neuron were left out")
        if not kept:
            raise DataError(f"{self.label}: no edges: " + "; ".join(left_out or ["no row has one"]))
        self._notes.extend(left_out)

    def _of_wanted_kind(self, block: Block, kinds: Vocabulary) -> NDArray[np.bool_]:
        if self._kind is None or self._options.electrical == "sum":
            return np.ones(len(block.rows), bool)
        codes = kinds.encode(block, self._kind)
        for word, place in zip(kinds.words, kinds.places, strict=True):
            if word not in CHEMICAL | ELECTRICAL:
                raise DataError(f"{place} is neither chemical nor electrical")
        wanted = ELECTRICAL if self._options.electrical == "only" else CHEMICAL
        keep: NDArray[np.bool_] = np.array([word in wanted for word in kinds.words])[codes]
        return keep

    def _neurons(self, block: Block, column: int, identifiers: Identifiers, roster: Roster) -> pa.Array:
        if not (self.by_position and roster.order is not None):
            return identifiers.parse(block, column)
        positions, size = whole_numbers(block, column), len(roster.order)
        beyond = (positions < 0) | (positions >= size)
        block.refuse(column, beyond, f"is not a position in {roster.label}, which has {size:,} rows")
        return pc.take(roster.order, positions)

    def _counts(self, block: Block) -> NDArray[np.int32]:
        if self._count is None:
            counts = np.ones(len(block.rows), np.int32)
        else:
            counts = whole_numbers(block, self._count)
        if self._sign is None:
            return counts
        signs = stated_signs(block, self._sign)
        block.refuse(self._sign, (counts < 0) & (signs > 0), "contradicts the row's negative count")
        signed: NDArray[np.int32] = np.abs(counts) * signs
        return signed
