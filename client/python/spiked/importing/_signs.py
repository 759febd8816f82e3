"""Give synapse counts their signs, and say in words how."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from spiked.importing import _columns
from spiked.importing._cells import Vocabulary, stated_signs
from spiked.importing._edges import Rows
from spiked.importing._errors import DataError, listing, quoted
from spiked.importing._neurons import NeuronTable
from spiked.importing._options import Options
from spiked.importing._table import Block

UNSIGNED = "unsigned"
DEFAULT_RULE = {
    "acetylcholine": 1,
    "dopamine": 1,
    "octopamine": 1,
    "serotonin": 1,
    "tyramine": 1,
    "gaba": -1,
    "glutamate": -1,
    "histamine": -1,
    "unknown": 1,
}
_SPELLINGS = {
    "acetylcholine": "ach cholinergic",
    "dopamine": "da dop dopaminergic",
    "octopamine": "oct oa octopaminergic",
    "serotonin": "ser 5ht serotonergic",
    "tyramine": "tyr",
    "gaba": "gabaergic",
    "glutamate": "glut glu glutamatergic",
    "histamine": "hist his ha histaminergic",
    "unknown": "unk unclear none na nan null",
}
_FULL_NAMES = {short: name for name, words in _SPELLINGS.items() for short in words.split()}
_OPEN = 2  # in place of a sign that nothing has decided yet


def _transmitter(text: str) -> str:
    word = _columns.key(text) or "unknown"
    return _FULL_NAMES.get(word, word)


class _Rule:
    def __init__(self, changes: Mapping[str, int] | None) -> None:
        self.signs = dict(DEFAULT_RULE)
        self._seen: set[str] = set()
        for name, sign in (changes or {}).items():
            if sign not in (1, 0, -1):
                raise DataError(f"the sign of {quoted(name)} is {sign!r}, not 1, -1 or 0")
            self.signs[_transmitter(name)] = int(sign)

    def apply(self, vocabulary: Vocabulary) -> NDArray[np.int8]:
        """The sign for each word."""
        names = [_transmitter(word) for word in vocabulary.words]
        self._seen.update(names)
        for name, place in zip(names, vocabulary.places, strict=True):
            if name not in self.signs:
                raise DataError(
                    f"{place} is not a transmitter that the sign rule knows; add it with "
                    f"signs={{{quoted(name)}: 1}} or --signs NAME=1 (or -1, or 0 to leave it out)"
                )
        return np.array([_OPEN if x == "unknown" else self.signs[x] for x in names], np.int8)

    def refuse_misspelt(self) -> None:
        if unused := self.signs.keys() - DEFAULT_RULE.keys() - self._seen:
            raise DataError(
                f"signs: no neuron has the transmitter {listing(sorted(unused))}; "
                f"the tables have {listing(sorted(self._seen))}"
            )

    def __str__(self) -> str:
        groups = {"+1": 1, "-1": -1, "left out": 0}
        named = {x: [k for k, sign in self.signs.items() if sign == groups[x]] for x in groups}
        return "; ".join(f"{', '.join(names)} {label}" for label, names in named.items() if names)


@dataclass
class _Cells:
    """One column of a neuron table, for those of its rows that are in the graph."""

    block: Block
    column: int
    neurons: NDArray[np.int32]

    @property
    def name(self) -> str:
        return f"the neurons' column {self.block.table.header[self.column]!r}"


def _neuron_cells(role: _columns.Role, tables: Sequence[NeuronTable], neurons: pa.Array) -> list[_Cells]:
    found = []
    for table in tables:
        if role.matches(table.header):
            column = role.need(table.header, table.label)
            indices = pc.index_in(table.ids, neurons)
            text = table.block.cells[column].cast(pa.string())
            keep = pc.and_kleene(indices.is_valid(), pc.not_equal(text, "")).fill_null(False)
            block = replace(table.block, cells={column: text})
            block = block.filter(keep.to_numpy(zero_copy_only=False))
            found.append(_Cells(block, column, indices.filter(keep).to_numpy()))
    return found


def _fill(signs: NDArray[np.int8], neurons: NDArray[np.integer], new: NDArray[np.integer]) -> None:
    undecided = signs[neurons] == _OPEN
    signs[neurons[undecided]] = new[undecided]


def _majority(
    rows: Rows, sources: NDArray[np.int32], signs: NDArray[np.int8], rule: _Rule, notes: list[str]
) -> None:
    """Codex predicts a transmitter for each row, but a neuron has one sign. Ties go to +1."""
    choices = np.array([1, -1, 0])
    of_row = rule.apply(rows.vocabulary)[rows.transmitters]
    votes = np.stack(
        [np.bincount(sources[of_row == x], rows.counts[of_row == x], len(signs)) for x in choices]
    )
    voted = np.flatnonzero(votes.any(axis=0) & (signs == _OPEN))
    if mixed := int((np.count_nonzero(votes[:, voted], axis=0) > 1).sum()):
        notes.append(f"{mixed:,} neurons have rows of both signs: each takes that of most synapses")
    signs[voted] = choices[votes[:, voted].argmax(axis=0)]


def sign_rows(
    rows: Rows,
    sources: NDArray[np.int32],
    neurons: pa.Array,
    tables: Sequence[NeuronTable],
    options: Options,
    notes: list[str],
) -> str:
    """Sign `rows.counts` in place, and return the rule. `sources` are indices of `neurons`."""
    sign_columns = []
    if not options.by_transmitter:
        # A sign column that the user named outranks negative counts.
        if rows.signed_by and (rows.has_sign_column or options.sign is None):
            return f"signed by {rows.signed_by}"
        sign_columns = _neuron_cells(_columns.SIGN.named(options.sign), tables, neurons)
        if options.sign is not None and not sign_columns:
            raise DataError(f"no table has the sign column {quoted(options.sign)}")

    np.abs(rows.counts, out=rows.counts)
    rule, signs = _Rule(options.signs), np.full(len(neurons), _OPEN, np.int8)
    for cells in sign_columns:
        _fill(signs, cells.neurons, stated_signs(cells.block, cells.column))
    sends = np.bincount(sources, minlength=len(neurons)) > 0
    steps = [f"signed by {cells.name}" for cells in sign_columns]
    if not sign_columns or (signs[sends] == _OPEN).any():
        role = _columns.TRANSMITTER.named(options.transmitter)
        used = _by_transmitter(_neuron_cells(role, tables, neurons), signs, rule)
        if rows.transmitters is not None:
            _majority(rows, sources, signs, rule, notes)
            used.append(f"most synapses in the edges' column {rows.transmitter_column!r}")
        if used:
            rule.refuse_misspelt()
            steps.append(f"by the transmitter of {', else '.join(used)}: {rule}")
    if not steps and options.by_transmitter:
        name = f" {quoted(options.transmitter)}" if options.transmitter else ""
        raise DataError(f"a sign rule needs transmitters, but no table has a column{name} of them")
    if not steps:
        notes.append("the data is unsigned (no signs, no transmitters): every edge is excitatory")
        return UNSIGNED

    if unknown := int((signs[sends] == _OPEN).sum()):
        sign = rule.signs["unknown"]
        notes.append(f"{unknown:,} neurons with edges have no known transmitter: sign {sign:+d}")
    signs[signs == _OPEN] = rule.signs["unknown"]
    rows.counts *= signs[sources]
    return ", else ".join(steps)


def _by_transmitter(columns: Sequence[_Cells], signs: NDArray[np.int8], rule: _Rule) -> list[str]:
    for cells in columns:
        vocabulary = Vocabulary()
        codes = vocabulary.encode(cells.block, cells.column)
        _fill(signs, cells.neurons, rule.apply(vocabulary)[codes])
    return [cells.name for cells in columns]
