"""Give synapse counts their signs, and say in words how."""

from collections.abc import Sequence

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from spiked.importing._cells import Vocabulary
from spiked.importing._errors import DataError, option, quoted
from spiked.importing._neurons import NeuronTable
from spiked.importing._options import Options
from spiked.importing._rows import Kind, Rows
from spiked.importing._table import Block
from spiked.importing._transmitters import OPEN, Rule

UNSIGNED = "unsigned"


class _Signs:
    """Each neuron's sign. The first column that gives it one holds."""

    def __init__(self, neurons: pa.Array, senders: NDArray[np.int32], rule: Rule) -> None:
        self.values = np.full(len(neurons), OPEN, np.int8)
        self.rule, self._neurons = rule, neurons
        self._sends = np.bincount(senders, minlength=len(neurons)) > 0
        self._faults: list[tuple[DataError, NDArray[np.int32]]] = []

    @property
    def undecided(self) -> int:
        """How many neurons with outgoing synapses have no sign yet."""
        return int((self.values[self._sends] == OPEN).sum())

    @property
    def none_decided(self) -> bool:
        return self.undecided == int(self._sends.sum())

    def open_rows(self, table: NeuronTable) -> tuple[Block, NDArray[np.int32]]:
        """A table's rows for the neurons that have no sign yet, and those neurons."""
        indices = pc.index_in(table.ids, self._neurons).fill_null(-1).to_numpy()
        keep = (indices >= 0) & (self.values[indices] == OPEN)
        return table.block.filter(keep), indices[keep]

    def of_texts(
        self, texts: Vocabulary, codes: NDArray[np.uint16], neurons: NDArray[np.int32]
    ) -> NDArray[np.int8]:
        """A text that the rule cannot sign is a fault only if nothing else signs its neuron."""
        signs = np.full(len(texts.texts), OPEN, np.int8)
        for code, (text, place) in enumerate(zip(texts.texts, texts.places, strict=True)):
            try:
                signs[code] = self.rule.sign(text, place)
            except DataError as fault:
                self._faults.append((fault, neurons[codes == code]))
        result: NDArray[np.int8] = signs[codes]
        return result

    def refuse_faults(self) -> None:
        for fault, neurons in self._faults:
            if (self._sends[neurons] & (self.values[neurons] == OPEN)).any():
                raise fault
        self._faults.clear()


def sign_rows(
    rows: Rows,
    sources: NDArray[np.int32],
    neurons: pa.Array,
    tables: Sequence[NeuronTable],
    options: Options,
    notes: list[str],
) -> str:
    """Sign `rows.counts` in place, and return the rule. `sources` are indices of `neurons`."""
    # A sign column that the user named outranks negative counts.
    overruled = options.unsigned or options.by_transmitter or (options.sign and not rows.has_sign_column)
    if rows.signed_by and not overruled:
        return f"signed by {rows.signed_by}"
    np.abs(rows.counts, out=rows.counts)
    # A gap junction has no transmitter.
    chemical = slice(None) if rows.kinds is None else rows.kinds != Kind.ELECTRICAL
    if options.unsigned or (rows.kinds is not None and not len(sources[chemical])):
        return UNSIGNED

    signs = _Signs(neurons, sources[chemical], Rule(options.signs))
    steps = _by_sign_columns(signs, tables)
    if options.sign is not None and not steps:
        raise DataError(f"no table has the sign column {quoted(options.sign)}")
    if not steps or signs.undecided:
        used = _by_transmitters(signs, tables)
        if rows.transmitters is not None:
            _by_majority(signs, rows, chemical, sources[chemical], notes)
            used.append(f"most synapses in the edges' column {rows.transmitter_column}")
        signs.refuse_faults()
        if used:
            signs.rule.refuse_misspelt()
            steps.append(f"by the transmitter of {', else '.join(used)}: {signs.rule}")

    unused = [*rows.unused_signs, *(name for table in tables for name in table.polarity.unused)]
    if signs.undecided and signs.none_decided and (unused or (steps and options.signs is None)):
        where = (
            f"{unused[0]} may hold signs or transmitters, but"
            if unused
            else "the signs and transmitters are all unknown, so"
        )
        raise DataError(
            f"{where} no neuron gets a sign. Add a neuron table that has them, name their column with "
            f"{option('sign')} or with {option('transmitter')}, or pass {option('unsigned', 'True')}"
        )
    if not steps and options.by_transmitter:
        name = f" {quoted(options.transmitter)}" if options.transmitter else ""
        raise DataError(f"a sign rule needs transmitters, but no table has a column{name} of them")
    if not steps:
        notes.append("the data is unsigned (no signs, no transmitters): every edge is excitatory")
        return UNSIGNED

    unknown = signs.rule.signs["unknown"]
    if signs.undecided:
        notes.append(f"{signs.undecided:,} neurons with edges have no known transmitter: sign {unknown:+d}")
    signs.values[signs.values == OPEN] = unknown
    rows.counts[chemical] *= signs.values[sources[chemical]]
    return ", else ".join(steps)


def _by_sign_columns(signs: _Signs, tables: Sequence[NeuronTable]) -> list[str]:
    steps = []
    for table in tables:
        for column in table.polarity.signs:
            block, neurons = signs.open_rows(table)
            signs.values[neurons] = column.read(block, optional=True)
            steps.append(f"signed by the neurons' column {table.header[column.column]!r}")
    return steps


def _by_transmitters(signs: _Signs, tables: Sequence[NeuronTable]) -> list[str]:
    used = []
    for table in tables:
        for rank, column in enumerate(table.polarity.transmitters):
            block, neurons = signs.open_rows(table)
            texts = Vocabulary()
            signs.values[neurons] = signs.of_texts(texts, column.read(block, texts), neurons)
            if not rank or (signs.values[neurons] != OPEN).any():
                used.append(f"the neurons' column {column.label(table.header)}")
    return used


def _by_majority(
    signs: _Signs,
    rows: Rows,
    chemical: slice | NDArray[np.bool_],
    sources: NDArray[np.int32],
    notes: list[str],
) -> None:
    """Codex predicts a transmitter for each row, but a neuron has one sign. Ties go to +1."""
    assert rows.transmitters is not None
    of_row = signs.of_texts(rows.vocabulary, rows.transmitters[chemical], sources)
    signs.refuse_faults()  # before a neuron's other rows outvote the faulty one
    choices, counts, size = np.array([1, -1, 0]), rows.counts[chemical], len(signs.values)
    votes = np.stack([np.bincount(sources[of_row == x], counts[of_row == x], size) for x in choices])
    voted = np.flatnonzero(votes.any(axis=0) & (signs.values == OPEN))
    if mixed := int((np.count_nonzero(votes[:, voted], axis=0) > 1).sum()):
        notes.append(f"{mixed:,} neurons have rows of both signs: each takes that of most synapses")
    signs.values[voted] = choices[votes[:, voted].argmax(axis=0)]
