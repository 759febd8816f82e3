"""Cells as exact values: numbers and words. What is doubtful is refused."""

import unicodedata
from dataclasses import dataclass, field
from typing import Literal

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from spiked.importing._errors import DataError, quoted
from spiked.importing._table import Block, is_text

# "1.000" is left out: it is one in some countries and a thousand in others.
ZERO_FRACTION = r"(?:[.,](?:00?|0000+))?"
_PLAIN_NUMBER = rf"^[-+]?[0-9]+(?:{ZERO_FRACTION}|(?:[.,][0-9]+)?[eE][-+]?[0-9]{{1,2}})$"
_REAL_NUMBER = r"^[-+]?(?:[0-9]+[.,]?[0-9]*|[.,][0-9]+)(?:[eE][-+]?[0-9]+)?$"
_KEEP_FRACTIONS = " (in Python, for_description=True keeps fractions)"
_TWO_READINGS = r"^[-+]?[1-9][0-9]{0,2}[.,][0-9]{3}$"
_NUMERIC = pa.types.is_integer, pa.types.is_floating, pa.types.is_decimal, pa.types.is_boolean
_LARGEST_COUNT = 2**31 - 1
MOST_WORDS = 4096


def normalized(text: pa.Array, form: Literal["NFC", "NFKC"] = "NFC") -> pa.Array:
    """macOS may spell an accented letter as two characters. NFKC also narrows full-width ones."""
    if pc.all(pc.string_is_ascii(text)).as_py():
        return text
    return pa.array([unicodedata.normalize(form, cell) for cell in text.to_pylist()], pa.string())


def as_text(cells: pa.Array) -> pa.Array:
    """Lists of texts are joined by semicolons."""
    if pa.types.is_list(cells.type) or pa.types.is_large_list(cells.type):
        cells = pc.binary_join(cells.cast(pa.list_(pa.string())), "; ")
    return cells.cast(pa.string()).fill_null("")


def whole_numbers(block: Block, column: int) -> NDArray[np.int32]:
    cells = block.cells[column]
    not_whole = "is not a whole number"
    if is_text(cells.type):
        if not pc.all(pc.ascii_is_decimal(cells)).as_py():
            cells = pc.replace_substring(normalized(cells, "NFKC"), "\u2212", "-")
            cells = pc.replace_substring_regex(cells, r"^([-+]?[0-9]{1,3})[ '\x{2019}]([0-9]{3})", r"\1\2")
            if pc.match_substring_regex(cells, _PLAIN_NUMBER).false_count:
                cause = "may be a fraction or have a thousands separator; save the counts as plain digits"
                block.refuse(column, pc.match_substring_regex(cells, _TWO_READINGS), cause + _KEEP_FRACTIONS)
                fractions = pc.match_substring_regex(cells, _REAL_NUMBER)
                plain = pc.match_substring_regex(cells, _PLAIN_NUMBER)
                block.refuse(column, pc.and_not(fractions, plain), not_whole + _KEEP_FRACTIONS)
                block.refuse(column, pc.invert(plain), not_whole)
            cells = pc.replace_substring(cells, ",", ".")
    elif not any(test(cells.type) for test in _NUMERIC):
        raise DataError(f"{block.place(column, 0)}: values of type {cells.type} are not counts")
    values = cells.cast(pa.float64(), safe=False).to_numpy(zero_copy_only=False)
    block.refuse(column, values != np.rint(values), not_whole + _KEEP_FRACTIONS)
    block.refuse(column, np.abs(values) > _LARGEST_COUNT, "does not fit a weight (-32768 to 32767)")
    whole: NDArray[np.int32] = values.astype(np.int32)
    return whole


def real_numbers(block: Block, column: int) -> NDArray[np.float64]:
    cells = block.cells[column]
    if is_text(cells.type):
        cells = pc.replace_substring(normalized(cells, "NFKC"), "\u2212", "-")
        block.refuse(column, pc.invert(pc.match_substring_regex(cells, _REAL_NUMBER)), "is not a number")
        # A point is a decimal point, unless the column has decimal commas. A comma needs such a proof too.
        commas, doubtful = pc.match_substring(cells, ","), pc.match_substring_regex(cells, _TWO_READINGS)
        if pc.and_not(commas, doubtful).true_count:
            block.refuse(
                column, pc.match_substring(cells, "."), "has a point, but other cells have decimal commas"
            )
        else:
            block.refuse(column, commas, "may be a fraction or have a thousands separator")
        cells = pc.replace_substring(cells, ",", ".")
    elif not any(test(cells.type) for test in _NUMERIC):
        raise DataError(f"{block.place(column, 0)}: values of type {cells.type} are not numbers")
    values = np.array(cells.cast(pa.float64(), safe=False).to_numpy(zero_copy_only=False))
    block.refuse(column, ~np.isfinite(values), "is not a finite number")
    return values


@dataclass
class Vocabulary:
    """The distinct texts of a column, and where each first stood."""

    texts: dict[str, int] = field(default_factory=dict)
    places: list[str] = field(default_factory=list)

    def encode(self, block: Block, column: int) -> NDArray[np.uint16]:
        cells = block.cells[column]
        encoded = (as_text(cells) if pa.types.is_nested(cells.type) else cells).dictionary_encode("encode")
        indices = encoded.indices.to_numpy()
        codes = []
        for index, text in enumerate(as_text(encoded.dictionary).to_pylist()):
            if text not in self.texts:
                place = f"{block.place(column, int(np.argmax(indices == index)))}: {quoted(text)}"
                if len(self.texts) >= MOST_WORDS:
                    raise DataError(f"{place} is one of over {MOST_WORDS:,} different values, far too many")
                self.texts[text] = len(self.texts)
                self.places.append(place)
            codes.append(self.texts[text])
        result: NDArray[np.uint16] = np.array(codes, np.uint16)[indices]
        return result


def common_texts(cells: pa.Array) -> dict[str, int]:
    """What a column holds, with how often, if that could be a few words or codes; else nothing."""
    if pa.types.is_integer(cells.type) or pa.types.is_floating(cells.type):
        low, high = pc.min_max(cells).as_py().values()
        if low is None or high - low > MOST_WORDS:
            return {}
    try:
        counted = (as_text(cells) if pa.types.is_nested(cells.type) else cells).value_counts()
        if len(counted) > MOST_WORDS:
            return {}
        texts = as_text(counted.field("values")).to_pylist()
    except pa.ArrowException:  # a type that has no text
        return {}
    return {
        x: n for x, n in zip(texts, counted.field("counts").to_pylist(), strict=True) if x not in ("", "nan")
    }
