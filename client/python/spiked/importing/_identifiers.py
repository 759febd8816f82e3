"""Cells as neurons: integer ids or names. A damaged one never becomes a neuron of its own."""

import re
import unicodedata
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from decimal import Decimal

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from spiked.importing._cells import ZERO_FRACTION, normalized
from spiked.importing._errors import DataError, option, quoted
from spiked.importing._rounding import LOST_DIGITS, refuse_rounded
from spiked.importing._table import Block, is_text

# Spreadsheets keep a long id intact as '123 or ="123".
_WHOLE_ID = rf"""^(?:'|=")?0*(?P<digits>[0-9]+){ZERO_FRACTION}"?$"""
_NUMBER_LIKE = r"""^(?:'|=")?[-+]?\p{Nd}[\p{Nd}.,'\pZ]*(?:[eE][-+]?[0-9]+)?"?$"""
_EXPONENT = r"^[0-9]+(?:[.,][0-9]+[eE]\+?|[eE]\+)[0-9]{1,3}$"
_NOT_A_NAME = r"(?i)^(?:#[a-z/0]+[!?]?|<?n/?a>?|nan|null|none|unknown|-+|\?+)$"
_DATE = r"^(?:[0-9]{4}-[0-9]{2}-[0-9]{2}|[0-9]{1,2}-(?:Mar|Sep|Oct|Nov|Dec|Apr))$"
_LARGEST_ID = str(2**64 - 1)


@dataclass
class Identifiers:
    """How a connectome names its neurons. `stated` by the user, it is not second-guessed."""

    named: bool
    stated: bool
    respelt: dict[str, str] = field(default_factory=dict)
    _first: dict[str, str] = field(default_factory=dict)  # the first spelling of each folded name
    _in_file: dict[tuple[str, str], str] = field(default_factory=dict)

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
        encoded = block.cells[column].dictionary_encode()
        trust = f"if it is a name, pass {option('id_kind', 'names')}"
        faults = {r"[\p{Cc}\x{200b}\x{feff}\x{202a}-\x{202e}]": "has a control character"}
        if not self.stated:
            faults[_EXPONENT] = f"is an id saved in scientific notation, {LOST_DIGITS}"
            faults[_NOT_A_NAME] = f"stands for a missing value; {trust}"
            faults[_DATE] = f"is a date, as a spreadsheet makes of names like DEC1; {trust}"
        for pattern, cause in faults.items():
            if (faulty := pc.match_substring_regex(encoded.dictionary, pattern)).true_count:
                block.refuse(column, faulty.take(encoded.indices), cause)
        names = normalized(encoded.dictionary)
        if not self.stated:
            names = pa.array([self._spelling(x, block.table.label) for x in names.to_pylist()], pa.string())
        return names.take(encoded.indices)

    def _spelling(self, name: str, label: str) -> str:
        """Two files may spell a neuron differently. Within one file, that could be two neurons."""
        folded = _folded(name)
        if (twin := self._in_file.setdefault((label, folded), name)) != name:
            how = "letter case" if twin.casefold() == name.casefold() else "leading zeros or punctuation"
            raise DataError(
                f"{label}: {quoted(twin)} and {quoted(name)} differ only in {how}; spell "
                f"them alike or, if they are two neurons, pass {option('id_kind', 'names')}"
            )
        if (first := self._first.setdefault(folded, name)) != name:
            self.respelt[name] = first
        return first

    def check(self, distinct: pa.Array, place: str) -> None:
        """Faults that no single cell shows."""
        if self.guards_integers:
            refuse_rounded(distinct.to_numpy(), place)

    @property
    def guards_integers(self) -> bool:
        return not (self.named or self.stated)

    def zero_is_no_neuron(self, distinct: pa.Array, column_name: str) -> bool:
        """A segmentation gives the id 0 to what is in no segment. Neurons numbered from 0 have small ids."""
        if not self.guards_integers:
            return False
        ids = distinct.to_numpy()
        others = ids[ids > 0]
        if not 0 < len(others) < len(ids) or others.min() == 1:
            return False
        of_segments = re.search(r"root|body|seg|_ID\(", column_name, re.IGNORECASE)
        return bool(np.median(others) >= (10**3 if of_segments else 10**8))


def _folded(name: str) -> str:
    """The same for VB9, vb9, VB09 and VB-9."""
    text = unicodedata.normalize("NFKC", name).casefold().rstrip(".")
    return re.sub(r"(?<=[^\W\d_])[-_\s]+(?=\w)|(?<![\d.])0+(?=\d)", "", text)


def _integer_ids(block: Block, column: int) -> pa.Array:
    cells = block.cells[column]
    if is_text(cells.type) or pa.types.is_decimal(cells.type):
        return _ids_from_text(replace(block, cells={column: cells.cast(pa.string())}), column)
    if pa.types.is_floating(cells.type):
        values = cells.to_numpy()
        exact_below = 2.0 ** (np.finfo(values.dtype).nmant + 1)
        block.refuse(column, values >= exact_below, f"is an id saved as a float, {LOST_DIGITS}")
        block.refuse(column, values != np.rint(values), "is not a whole number, so not an id")
    elif not pa.types.is_integer(cells.type):
        raise DataError(f"{block.place(column, 0)}: values of type {cells.type} are not ids")
    block.refuse(column, pc.less(cells, pa.scalar(0, cells.type)), "is negative, so not an id")
    return cells.cast(pa.uint64())


def _without_exponents(block: Block, column: int, cells: pa.Array) -> pa.Array:
    """Writes out the ids in scientific notation, if that notation has lost nothing."""
    texts = cells.filter(pc.match_substring_regex(cells, _EXPONENT)).unique()
    numbers = {text: Decimal(text.replace(",", ".")) for text in texts.to_pylist()}
    precision = max((len(number.as_tuple().digits) for number in numbers.values()), default=0)
    plain = []
    for text, number in numbers.items():
        digits = number.adjusted() + 1
        # R takes the shorter of two exact spellings. Spreadsheets shorten, and round, from 12 digits up.
        is_exact = digits <= precision or len(text) < digits < 12
        if not is_exact or number >= 2**53 or number % 1:
            cause = f"is an id saved in scientific notation, {LOST_DIGITS}"
            block.refuse(column, pc.equal(cells, text), cause)
        plain.append(str(int(number)))
    return pc.coalesce(pa.array(plain, pa.string()).take(pc.index_in(cells, texts)), cells)


def _ids_from_text(block: Block, column: int) -> pa.Array:
    digits = block.cells[column]
    if not pc.all(pc.ascii_is_decimal(digits)).as_py():
        found = pc.extract_regex(_without_exponents(block, column, normalized(digits, "NFKC")), _WHOLE_ID)
        cause = f"is not an integer id; if neurons have names, pass {option('id_kind', 'names')}"
        block.refuse(column, found.is_null(), cause)
        digits = found.field(0)
    if pc.max(pc.binary_length(digits)).as_py() >= len(_LARGEST_ID):
        padded = pc.ascii_lpad(pc.ascii_ltrim(digits, "0"), len(_LARGEST_ID), "0")
        longer = pc.greater(pc.binary_length(padded), len(_LARGEST_ID))
        block.refuse(column, pc.or_(longer, pc.greater(padded, _LARGEST_ID)), "is over 64 bits")
    return digits.cast(pa.uint64())
