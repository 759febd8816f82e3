"""Read the rows of an edge table."""

import re
from collections import Counter
from collections.abc import Mapping
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from spiked.importing import _columns
from spiked.importing._cells import Vocabulary, common_texts, real_numbers, whole_numbers
from spiked.importing._delays import find_delays
from spiked.importing._errors import DataError, option
from spiked.importing._identifiers import Identifiers
from spiked.importing._kinds import find_kinds
from spiked.importing._neurons import Roster
from spiked.importing._options import Options
from spiked.importing._polarity import Polarity, TransmitterColumn
from spiked.importing._rows import Kind, Rows
from spiked.importing._table import Block, Table, is_text

_NEUTRAL_END = re.compile(r"(?:neuron|cell|node)[12ab]")


class EdgeTable:
    """A table whose columns have been given their roles. `kind` is that of rows that state none."""

    def __init__(self, table: Table, kind: Kind, options: Options, notes: list[str]) -> None:
        self._table, self._kind, self._options, self._notes = table, kind, options, notes
        self.label, header = table.label, table.header
        ends = _columns.SOURCE.named(options.source), _columns.TARGET.named(options.target)
        self._ends = [end.need(header, self.label) for end in ends]
        self.id_name = header[self._ends[0]]
        sample = table.sample().without_margins(self._ends, [])
        spare = [i for i in sample.cells if i not in self._ends and header[i]]
        filled = [
            name if i in spare and not _is_empty(sample.cells[i]) else "" for i, name in enumerate(header)
        ]
        self._delays = find_delays(filled, self.label, options, notes)
        spare = [i for i in spare if not (self._delays and i == self._delays.column)]
        counts = _columns.COUNT.named(options.count).matches(header)
        texts = {i: common_texts(sample.cells[i]) for i in spare if i not in counts}

        self._kinds = find_kinds(sample, texts, options.electrical == "sum", notes)
        if options.electrical == "only" and not self._kinds and kind != Kind.ELECTRICAL:
            raise DataError(f"{self.label}: no column marks rows as electrical")
        self._count = self._find_count()
        if len({*self._ends, self._count}) < 3:
            raise DataError(f"{self.label}: source, target and count must be three columns")
        self._find_polarity(sample, texts)
        self.identifiers = Identifiers.of([sample.cells[i] for i in self._ends], options.id_kind)
        self.by_position = all(_columns.key(header[i]).endswith("synapticindex") for i in self._ends)
        self._restated_are_reversed = self._lists_receivers_first(texts)

    def _lists_receivers_first(self, texts: Mapping[int, Mapping[str, int]]) -> bool:
        """A row that says "A receives from B" does. Under pre and post, one marked "input" does not."""
        if any(_columns.key(text).startswith("r") for kind in self._kinds for text in texts[kind.column]):
            return True
        name = self._table.header[self._ends[0]]
        return not _columns.SOURCE.matches([name]) or bool(_NEUTRAL_END.fullmatch(_columns.key(name)))

    def _find_count(self) -> int | None:
        header = self._table.header
        if self._options.count_rows:
            return None
        role = _columns.COUNT.named(self._options.count)
        count = role.find(header, self.label)
        if count is None and sum(map(bool, header)) > 2 + len(self._kinds) + bool(self._delays):
            raise DataError(
                f"{role.absent(header, self.label)} or, if each row is one synapse, "
                f"pass {option('count_rows', 'True')}"
            )
        if count is None:
            self._notes.append(f"{self.label} has no counts: each row is one synapse")
        return count

    def _find_polarity(self, sample: Block, texts: Mapping[int, Mapping[str, int]]) -> None:
        if self._kinds:
            chemical = sample.filter(self._kinds_of(sample) != Kind.ELECTRICAL)
            texts = {i: common_texts(chemical.cells[i]) for i in texts}
        polarity = Polarity.of(sample, texts, self._options)
        self._sign = next(iter(polarity.signs), None)
        if self._signed_by_name() and self._options.sign is None:
            self._sign = None
        self._transmitter = next(iter(polarity.transmitters), None)
        if len(polarity.transmitters) > 1:
            self._transmitter = TransmitterColumn(tuple(x.columns[0] for x in polarity.transmitters))
        self._unused_signs = polarity.unused
        # A column that is empty at first may be filled further down.
        role = _columns.TRANSMITTER.named(self._options.transmitter)
        if self._transmitter is None and role.matches(self._table.header) and not self._options.unsigned:
            self._transmitter = TransmitterColumn((role.need(self._table.header, self.label),))

    def _signed_by_name(self) -> bool:
        name = "" if self._count is None else self._table.header[self._count]
        return _columns.key(name) in _columns.SIGNED_COUNTS.split()

    def read(self, identifiers: Identifiers, roster: Roster) -> Rows:
        columns = [*self._ends, *(x.column for x in (*self._kinds, self._sign, self._delays) if x)]
        columns += [] if self._count is None else [self._count]
        columns += self._transmitter.columns if self._transmitter else ()
        vocabulary, left_out = Vocabulary(), Counter[str]()
        read: dict[str, list[Any]] = {
            x: [] for x in ("sources", "targets", "counts", "kinds", "transmitters", "delays_ms")
        }
        for listed in self._table.blocks(columns):
            block, kinds = self._wanted(listed.without_margins(self._ends, self._notes), left_out)
            if not len(block.rows):
                continue
            source, target = self._neurons(block, kinds, identifiers, roster)
            keep = roster.admits(source) & roster.admits(target)
            left_out["rows with an unlisted neuron were left out"] += int((~keep).sum())
            read["sources"].append(source.filter(keep))
            read["targets"].append(target.filter(keep))
            read["counts"].append(self._counts(block, kinds)[keep])
            if self._delays:
                read["delays_ms"].append(self._delays.read(block)[keep])
            if self._kinds or self._kind:
                read["kinds"].append(kinds[keep])
            if self._transmitter:
                read["transmitters"].append(self._transmitter.read(block, vocabulary)[keep])

        reasons = [f"{count:,} {reason}" for reason, count in left_out.items() if count]
        if not sum(map(len, read["counts"])):
            raise DataError(f"{self.label}: no edges: " + "; ".join(reasons or ["no row has one"]))
        self._notes.extend(reasons)
        sources, targets = (pa.chunked_array(read.pop(end)) for end in ("sources", "targets"))
        arrays: dict[str, Any] = {name: np.concatenate(parts) for name, parts in read.items() if parts}
        rows = Rows(sources, targets, **arrays, vocabulary=vocabulary, unused_signs=self._unused_signs)
        header = self._table.header
        if self._sign:
            rows.signed_by, rows.has_sign_column = f"column {header[self._sign.column]!r}", True
        elif self._count is not None and (self._signed_by_name() or rows.counts.min() < 0):
            rows.signed_by = f"column {header[self._count]!r}"
        if self._transmitter:
            rows.transmitter_column = self._transmitter.label(header)
        return rows

    def _kinds_of(self, block: Block) -> NDArray[np.uint8]:
        if not self._kinds:
            return np.full(len(block.rows), self._kind, np.uint8)
        stated = [column.read(block, lenient=self._options.electrical == "sum") for column in self._kinds]
        kinds: NDArray[np.uint8] = np.max(stated, axis=0)
        kinds[kinds == Kind.CHEMICAL] = Kind.UNDIRECTED if self._kind == Kind.UNDIRECTED else Kind.CHEMICAL
        kinds[(np.array(stated) == Kind.ELECTRICAL).any(axis=0)] = Kind.ELECTRICAL
        return kinds

    def _wanted(self, block: Block, left_out: Counter[str]) -> tuple[Block, NDArray[np.uint8]]:
        kinds = self._kinds_of(block)
        if not self._kinds:
            return block, kinds
        keep = np.ones(len(kinds), bool)
        if self._options.electrical != "sum":
            only = self._options.electrical == "only"
            keep = (kinds == Kind.ELECTRICAL) == only
            other = "chemical" if only else "electrical"
            left_out[f"{other} rows were left out (see {option('electrical')})"] += int((~keep).sum())
        if is_text((targets := block.cells[self._ends[1]]).type):
            # NeuronConnect tables give all muscles the one name NMJ.
            unnamed = keep & pc.equal(pc.utf8_upper(targets), "NMJ").to_numpy(zero_copy_only=False)
            left_out["rows to NMJ, which names no cell, were left out"] += int(unnamed.sum())
            keep &= ~unnamed
        return block.filter(keep), kinds[keep]

    def _neurons(
        self, block: Block, kinds: NDArray[np.uint8], identifiers: Identifiers, roster: Roster
    ) -> tuple[pa.Array, pa.Array]:
        first, second = (self._end(block, column, identifiers, roster) for column in self._ends)
        if self._restated_are_reversed and (turned := kinds == Kind.RESTATED).any():
            return pc.if_else(turned, second, first), pc.if_else(turned, first, second)
        return first, second

    def _end(self, block: Block, column: int, identifiers: Identifiers, roster: Roster) -> pa.Array:
        if not (self.by_position and roster.order is not None):
            return identifiers.parse(block, column)
        positions, size = whole_numbers(block, column), len(roster.order)
        beyond = (positions < 0) | (positions >= size)
        block.refuse(column, beyond, f"is not a position in {roster.label}, which has {size:,} rows")
        return pc.take(roster.order, positions)

    def _counts(self, block: Block, kinds: NDArray[np.uint8]) -> NDArray[Any]:
        if self._count is None:
            counts: NDArray[Any] = np.ones(len(block.rows), np.int32)
        else:
            counts = (real_numbers if self._options.for_description else whole_numbers)(block, self._count)
        if self._sign is not None:
            chemical = kinds != Kind.ELECTRICAL
            block = block.filter(chemical)
            signs, stated = self._sign.read(block, optional=False), counts[chemical]
            block.refuse(
                self._sign.column, (stated < 0) & (signs > 0), "contradicts the row's negative count"
            )
            counts[chemical] = np.abs(stated) * signs
        return counts


def _is_empty(cells: pa.Array) -> bool:
    empty = pc.equal(cells, "") if is_text(cells.type) else cells.is_null(nan_is_null=True)
    return not empty.false_count
