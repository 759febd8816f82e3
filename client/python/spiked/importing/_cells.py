"""Cells as exact values: ids, names, whole numbers and words. What is doubtful is refused."""

import unicodedata
from collections.abc import Sequence
from dataclasses import dataclass, field, replace

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from spiked.importing._columns import key
from spiked.importing._errors import DataError, option, quoted
from spiked.importing._table import Block, is_text

# "1.000" is left out: it is one in some countries and a thousand in others.
_ZERO_FRACTION = r"(?:[.,](?:00?|0000+))?"
# Spreadsheets keep a long id intact as '123 or ="123".
_WHOLE_ID = rf"""^(?:'|=")?0*(?P<digits>[0-9]+){_ZERO_FRACTION}"?$"""
_PLAIN_NUMBER = rf"^[-+]?[0-9]+(?:{_ZERO_FRACTION}|(?:[.,][0-9]+)?[eE][-+]?[0-9]{{1,2}})$"
_NUMBER_LIKE = r"""^(?:'|=")?[-+]?[0-9][0-9.,'\pZ]*(?:[eE][-+]?[0-9]+)?"?$"""
_EXPONENT = r"^[0-9]+(?:[.,][0-9]+[eE]\+?|[eE]\+)[0-9]+$"
_NOT_A_NAME = r"(?i)^(?:#[a-z/0]+[!?]?|n/?a|nan|null|none|-+|\?)$"
_SIGN_WORDS = {"+": "1", "-": "-1", "excitatory": "1", "inhibitory": "-1"}
_NUMERIC = pa.types.is_integer, pa.types.is_floating, pa.types.is_decimal, pa.types.is_boolean
_LARGEST_ID = str(2**64 - 1)
_LARGEST_COUNT = 2**31 - 1
_LOST_DIGITS = "which loses its last digits; export the ids again, as text or 64-bit integers"


@dataclass(frozen=True)
class Identifiers:
    """How a connectome names its neurons. `stated` by the user, it is not second-guessed."""

    named: bool
    stated: bool

    @classmethod
    def of(cls, samples: Sequence[pa.Array], kind: str | None) -> "Identifiers":
        """Names where most of the cells are not numbers."""
        if kind is not None:
            return cls(kind == "names", True)
        texts = [cells for cells in samples if is_text(cells.type)]
        numbers = sum(pc.match_substring_regex(x, _NUMBER_LIKE).true_count for x in texts)
        filled = sum(pc.not_equal(x, "").true_count for x in texts)
        return cls(2 * numbers < filled, False)

    @property
    def type(self) -> pa.DataType:
        return pa.string() if self.named else pa.uint64()

    def parse(self, block: Block, column: int) -> pa.Array:
        cells = block.cells[column]
        empty = pc.equal(cells, "") if is_text(cells.type) else cells.is_null(nan_is_null=True)
        block.refuse(column, empty, "names no neuron")
        if self.named and is_text(cells.type):
            return self._names(block, column)
        return _integer_ids(block, column).cast(self.type)

    def _names(self, block: Block, column: int) -> pa.Array:
        cells = block.cells[column]
        if not self.stated:
            _refuse_exponents(block, column)
            cause = f"stands for a missing value; if it is a name, pass {option('id_kind', 'names')}"
            block.refuse(column, pc.match_substring_regex(cells, _NOT_A_NAME), cause)
        block.refuse(column, pc.match_substring_regex(cells, r"\pC"), "has a control character")
        return composed(cells)

    def check(self, distinct: pa.Array, place: str) -> None:
        """Faults that no single cell shows."""
        if self.stated:
            return
        if self.named:
            _refuse_case_twins(distinct, place)
        else:
            _refuse_rounded(distinct.to_numpy(), place)


def composed(text: pa.Array) -> pa.Array:
    """macOS may spell an accented letter as two characters; other systems use one."""
    if pc.all(pc.string_is_ascii(text)).as_py():
        return text
    return pa.array([unicodedata.normalize("NFC", cell) for cell in text.to_pylist()], pa.string())


def _integer_ids(block: Block, column: int) -> pa.Array:
    cells = block.cells[column]
    if is_text(cells.type) or pa.types.is_decimal(cells.type):
        return _ids_from_text(replace(block, cells={column: cells.cast(pa.string())}), column)
    if pa.types.is_floating(cells.type):
        values = cells.to_numpy()
        exact_below = 2.0 ** (np.finfo(values.dtype).nmant + 1)
        block.refuse(column, values >= exact_below, f"is an id saved as a float, {_LOST_DIGITS}")
        block.refuse(column, values != np.rint(values), "is not a whole number, so not an id")
    elif not pa.types.is_integer(cells.type):
        raise DataError(f"{block.place(column, 0)}: values of type {cells.type} are not ids")
    block.refuse(column, pc.less(cells, pa.scalar(0, cells.type)), "is negative, so not an id")
    return cells.cast(pa.uint64())


def _refuse_exponents(block: Block, column: int) -> None:
    rounded = pc.match_substring_regex(block.cells[column], _EXPONENT)
    block.refuse(column, rounded, f"is an id saved in scientific notation, {_LOST_DIGITS}")


def _ids_from_text(block: Block, column: int) -> pa.Array:
    digits = block.cells[column]
    if not pc.all(pc.ascii_is_decimal(digits)).as_py():
        _refuse_exponents(block, column)
        found = pc.extract_regex(digits, _WHOLE_ID)
        cause = f"is not an integer id; if neurons have names, pass {option('id_kind', 'names')}"
        block.refuse(column, found.is_null(), cause)
        digits = found.field(0)
    if pc.max(pc.binary_length(digits)).as_py() >= len(_LARGEST_ID):
        padded = pc.ascii_lpad(pc.ascii_ltrim(digits, "0"), len(_LARGEST_ID), "0")
        longer = pc.greater(pc.binary_length(padded), len(_LARGEST_ID))
        block.refuse(column, pc.or_(longer, pc.greater(padded, _LARGEST_ID)), "is over 64 bits")
    return digits.cast(pa.uint64())


def _refuse_rounded(ids: NDArray[np.uint64], place: str) -> None:
    """Spreadsheets keep 15 digits, and floats 53 bits. Four real ids do not end so by chance."""
    long = ids[ids >= 10**17]
    if len(long) >= 4 and not ((long % 1000).any() and (long % 128).any()):
        raise DataError(
            f"{place}: every id ends like {long[0]}, as when a spreadsheet or a float has rounded "
            f"it, {_LOST_DIGITS}. If they are right, pass {option('id_kind', 'integers')}"
        )


def _refuse_case_twins(names: pa.Array, place: str) -> None:
    seen: dict[str, str] = {}
    for name in names.to_pylist():
        if (twin := seen.setdefault(name.casefold(), name)) != name:
            raise DataError(
                f"{place}: {quoted(twin)} and {quoted(name)} differ only in letter case; spell "
                f"them alike or, if they are two neurons, pass {option('id_kind', 'names')}"
            )


def whole_numbers(block: Block, column: int) -> NDArray[np.int32]:
    cells = block.cells[column]
    not_whole = "is not a whole number, written without units or thousands separators"
    if is_text(cells.type):
        if not pc.all(pc.ascii_is_decimal(cells)).as_py():
            cells = pc.replace_substring(cells, "\u2212", "-")
            block.refuse(column, pc.invert(pc.match_substring_regex(cells, _PLAIN_NUMBER)), not_whole)
            cells = pc.replace_substring(cells, ",", ".")
    elif not any(test(cells.type) for test in _NUMERIC):
        raise DataError(f"{block.place(column, 0)}: values of type {cells.type} are not counts")
    values = cells.cast(pa.float64(), safe=False).to_numpy(zero_copy_only=False)
    block.refuse(column, values != np.rint(values), not_whole)
    block.refuse(column, np.abs(values) > _LARGEST_COUNT, "does not fit a weight (-32768 to 32767)")
    whole: NDArray[np.int32] = values.astype(np.int32)
    return whole


def stated_signs(block: Block, column: int) -> NDArray[np.int32]:
    cells = block.cells[column]
    if is_text(cells.type):
        word = pc.index_in(pc.utf8_lower(cells), pa.array(list(_SIGN_WORDS)))
        cells = pc.coalesce(pa.array(list(_SIGN_WORDS.values())).take(word), cells)
    signs = whole_numbers(replace(block, cells={column: cells}), column)
    block.refuse(column, np.abs(signs) != 1, "is not a sign: 1 or -1")
    return signs


@dataclass
class Vocabulary:
    """The distinct words of a column, without case or punctuation, and where each first stood."""

    words: dict[str, int] = field(default_factory=dict)
    places: list[str] = field(default_factory=list)

    def encode(self, block: Block, column: int) -> NDArray[np.uint8]:
        encoded = block.cells[column].cast(pa.string()).fill_null("").dictionary_encode()
        indices = encoded.indices.to_numpy()
        codes = []
        for index, text in enumerate(encoded.dictionary.to_pylist()):
            if key(text) not in self.words:
                place = f"{block.place(column, int(np.argmax(indices == index)))}: {quoted(text)}"
                if len(self.words) > np.iinfo(np.uint8).max:
                    raise DataError(f"{place} is one of over 256 different values, far too many")
                self.words[key(text)] = len(self.words)
                self.places.append(place)
            codes.append(self.words[key(text)])
        result: NDArray[np.uint8] = np.array(codes, np.uint8)[indices]
        return result
