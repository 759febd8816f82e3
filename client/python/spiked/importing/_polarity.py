"""Find the columns that hold signs or transmitters, by their names and by what they hold."""

import re
import unicodedata
from collections.abc import Mapping
from dataclasses import dataclass, field, replace

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from spiked.importing import _columns
from spiked.importing._cells import Vocabulary, as_text
from spiked.importing._columns import key, words
from spiked.importing._errors import DataError
from spiked.importing._options import Options
from spiked.importing._table import Block, is_text
from spiked.importing._transmitters import DEFAULT_RULE, FAST, OPEN, is_transmitter, transmitter, transmitters

FLAGS = {"1": True, "10": True, "true": True, "t": True, "yes": True, "y": True}
FLAGS |= {"0": False, "00": False, "false": False, "f": False, "no": False, "n": False}
_SIGN_WORDS = {1: r"exc(?:it[a-z]*)?|ex|e|pos(?:itive)?", -1: r"inh(?:ib[a-z]*)?|in|i|neg(?:ative)?"}
_SIGN_NAME = re.compile(r"signs?|polarity|ei|dale|exc(?:it\w*)?|inh(?:ib\w*)?")
_INHIBITS = re.compile("inhibitory|gabaergic", re.IGNORECASE)
_TRANSMITTER_NAME = re.compile(r"nts?|\w*transmitters?")
_ABOUT_ANOTHER_NEURON = re.compile(r"post\w*|target\w*|to|dst|dest\w*|rece\w+|inputs?|upstream|downstream")
_ABOUT_A_TRANSMITTER = {"score", "conf", "confidence", "prob", "probability", "p", "source", "evidence"}
_PROBABILITY = {"avg", "mean", "prob", "probability", "p", "score", "nt"}


def _sign(text: str) -> int | None:
    plain = unicodedata.normalize("NFKC", text).replace("\u2212", "-")
    if re.fullmatch(r"[-+]|[-+]?1(?:[.,]0*)?(?:[eE][-+]?0+)?", plain):
        return -1 if plain[0] == "-" else 1
    found = (sign for sign, pattern in _SIGN_WORDS.items() if re.fullmatch(pattern, key(text)))
    return next(found, OPEN if transmitter(text) == "unknown" else None)


def is_polarity(text: str) -> bool:
    """Whether this is a word for a sign or a transmitter, and so speaks of a chemical synapse."""
    return (bool(key(text).isalpha()) and _sign(text) in (1, -1)) or is_transmitter(text)


@dataclass(frozen=True)
class SignColumn:
    column: int
    if_true: int | None = None  # set for a column of true and false

    def read(self, block: Block, optional: bool) -> NDArray[np.int8]:
        """1 and -1 and, if `optional`, OPEN where a cell gives none."""
        vocabulary = Vocabulary()
        cells = block.cells[self.column]
        if self.if_true is None and pa.types.is_integer(cells.type) and not cells.null_count:
            values = cells.to_numpy()
            block.refuse(self.column, np.abs(values) != 1, "is not a sign: 1 or -1")
            return np.asarray(values, np.int8)
        codes, signs = vocabulary.encode(block, self.column), []
        for text, place in zip(vocabulary.texts, vocabulary.places, strict=True):
            sign = _sign(text)
            if self.if_true is not None and sign != OPEN:
                flag = None if text.startswith("-") else FLAGS.get(key(text))
                sign = None if flag is None else self.if_true if flag else -self.if_true
            if sign is None or (sign == OPEN and not optional):
                raise DataError(f"{place} is not a sign: 1 or -1")
            signs.append(sign)
        result: NDArray[np.int8] = np.array(signs, np.int8)[codes]
        return result


@dataclass(frozen=True)
class TransmitterColumn:
    """Columns of names, of which a row's first filled one holds, or of the probability of each of `names`."""

    columns: tuple[int, ...]
    names: tuple[str, ...] = ()

    def read(self, block: Block, vocabulary: Vocabulary) -> NDArray[np.uint16]:
        if self.names:
            chances = np.stack([_probabilities(block, i) for i in self.columns])
            likeliest = np.where(chances.any(axis=0), chances.argmax(axis=0), len(self.names))
            block = replace(block, cells={self.columns[0]: pa.array([*self.names, ""]).take(likeliest)})
        elif len(self.columns) > 1:
            texts = [as_text(block.cells[i]) for i in self.columns]
            filled = [pc.if_else(pc.equal(cells, ""), None, cells) for cells in texts]
            block = replace(block, cells={self.columns[0]: pc.coalesce(*filled)})
        return vocabulary.encode(block, self.columns[0])

    def label(self, header: list[str]) -> str:
        return ", ".join(repr(header[i]) for i in self.columns)


def _probabilities(block: Block, column: int) -> NDArray[np.float64]:
    cells = block.cells[column]
    if is_text(cells.type):
        cells = pc.replace_substring(cells, ",", ".")
        missing = pc.is_in(cells, pa.array(["", "NA"]))
        is_number = pc.match_substring_regex(cells, r"(?i)^(?:[0-9]*\.?[0-9]+(?:e[-+]?[0-9]+)?|nan)$")
        block.refuse(column, pc.invert(pc.or_(missing, is_number)), "is not a probability")
        cells = pc.if_else(missing, "0", cells)
    return np.asarray(np.nan_to_num(cells.cast(pa.float64()).to_numpy(zero_copy_only=False)))


@dataclass
class Polarity:
    """A table's columns that say what its neurons do to their targets, the most trusted first."""

    signs: list[SignColumn] = field(default_factory=list)
    transmitters: list[TransmitterColumn] = field(default_factory=list)
    unused: list[str] = field(default_factory=list)  # those that may say so, in a way that is not understood

    @classmethod
    def of(cls, sample: Block, texts: Mapping[int, Mapping[str, int]], options: Options) -> "Polarity":
        """`texts` counts the values of each column that has no other role."""
        found = cls()
        if options.unsigned:
            return found
        header, label = sample.table.header, sample.table.label
        spare = {
            i: values
            for i, values in texts.items()
            if header[i] and not any(map(_ABOUT_ANOTHER_NEURON.fullmatch, words(header[i])))
        }
        sign, nt = _columns.SIGN.named(options.sign), _columns.TRANSMITTER.named(options.transmitter)
        if not options.by_transmitter:
            named = [sign.need(header, label)] if sign.matches(header) else []
            found.signs = [SignColumn(i, _if_true(header[i], texts.get(i, {}))) for i in named]
            if options.sign is None and not named:
                found._guess_signs(sample, spare)
        if options.transmitter is None:
            found._guess_transmitters(sample, spare)
        elif nt.matches(header):
            found.transmitters = [TransmitterColumn((nt.need(header, label),))]
        return found

    def _doubt(self, sample: Block, column: int) -> None:
        self.unused.append(f"column {sample.table.header[column]!r} of {sample.table.label}")

    def _guess_signs(self, sample: Block, texts: Mapping[int, Mapping[str, int]]) -> None:
        for column, values in texts.items():
            name = sample.table.header[column]
            is_hinted = any(map(_SIGN_NAME.fullmatch, {key(name), *words(name)}))
            stated = {text: _sign(text) for text in values if _sign(text) != OPEN}
            keys = {key(text) for text, sign in stated.items() if sign is not None}
            in_words = {"e", "i"} <= keys or any(x.startswith(("exc", "inh")) for x in keys)
            if if_true := _if_true(name, values):
                self.signs.append(SignColumn(column, if_true))
            elif stated and None not in stated.values() and (is_hinted or in_words):
                self.signs.append(SignColumn(column))
            elif (
                is_hinted or in_words or set(stated.values()) == {1, -1} or any(map(_INHIBITS.search, values))
            ):
                self._doubt(sample, column)

    def _guess_transmitters(self, sample: Block, texts: Mapping[int, Mapping[str, int]]) -> None:
        header = sample.table.header
        columns, probabilities = [], {}
        for column, values in texts.items():
            name = words(header[column])
            is_usual = _columns.TRANSMITTER.evidence([header[column]]) > 0
            is_hinted = any(map(_TRANSMITTER_NAME.fullmatch, name)) and not name & _ABOUT_A_TRANSMITTER
            known = sum(count for text, count in values.items() if is_transmitter(text))
            filled = sum(count for text, count in values.items() if transmitter(text) != "unknown")
            # DA and OA also name glomeruli and cell classes.
            is_telling = is_hinted or any(transmitters(text) & FAST - {"histamine"} for text in values)
            if (is_usual and _is_filled(sample, column)) or (is_telling and 2 * known > filled):
                columns.append(column)
            elif (of := transmitter("".join(name - _PROBABILITY))) in DEFAULT_RULE.keys() - {"unknown"}:
                probabilities[column] = of
            elif is_usual or is_hinted or (is_telling and known):
                self._doubt(sample, column)
        columns.sort(key=lambda i: -_columns.TRANSMITTER.evidence([header[i]]))
        if columns and key(header[columns[0]]) == "consensusnt":
            del columns[1:]  # its "unclear" is a verdict on the other columns
        self.transmitters = [TransmitterColumn((i,)) for i in columns]
        if not columns and {"gaba", "acetylcholine"} <= set(probabilities.values()):
            self.transmitters = [TransmitterColumn(tuple(probabilities), tuple(probabilities.values()))]
        elif not columns:
            for column in probabilities:
                if probabilities[column] in FAST:
                    self._doubt(sample, column)


def _is_filled(sample: Block, column: int) -> bool:
    return bool(pc.not_equal(as_text(sample.cells[column]), "").true_count)


def _if_true(name: str, values: Mapping[str, int]) -> int | None:
    """The sign of a true cell, in a column such as `is_inhibitory`."""
    flags = [text for text in values if _sign(text) != OPEN]
    if not flags or any(key(text) not in FLAGS or text.startswith("-") for text in flags):
        return None
    word = key(name).removeprefix("is")
    return _sign(word) if word.startswith(("exc", "inh")) else None
