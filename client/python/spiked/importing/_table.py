"""A table of any format, read in blocks whose rows remember where they came from."""

import re
from abc import ABC, abstractmethod
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from spiked.importing._errors import DataError, quoted

BLOCK_ROWS = 1 << 19
# How pandas and R's readers spell a column without a name.
_UNNAMED = re.compile(r"__index_level_\d+__|Unnamed: \d+|\.\.\.\d+")
_TOTAL = re.compile(r"(?:grand |sub)?totals?:?|sum:?", re.IGNORECASE)
_UNIT = re.compile(r"-*|[(\[].*[)\]]")


def header_of(names: Iterable[object]) -> list[str]:
    return ["" if _UNNAMED.fullmatch(str(name)) else str(name).strip() for name in names]


def is_total(cell: object) -> bool:
    return _TOTAL.fullmatch(str(cell)) is not None


def is_text(kind: pa.DataType) -> bool:
    return bool(pa.types.is_string(kind) or pa.types.is_large_string(kind))


@dataclass(frozen=True)
class Block:
    """Some rows of a table. `cells` is keyed by position in the header."""

    table: "Origin"
    cells: dict[int, pa.Array]
    rows: NDArray[np.int64]

    def place(self, column: int, at: int) -> str:
        return self.table.place(int(self.rows[at]), column)

    def refuse(self, column: int, faulty: pa.Array | NDArray[np.bool_], cause: str) -> None:
        """Raise for the first cell of this column where `faulty` holds, if there is one."""
        at = pc.index(pa.array(faulty), True).as_py()
        if at >= 0:
            value = self.cells[column][at].as_py()
            cell = "the empty cell" if value in (None, "") else quoted(value)
            raise DataError(f"{self.place(column, at)}: {cell} {cause}")

    def filter(self, keep: NDArray[np.bool_]) -> "Block":
        if keep.all():
            return self
        cells = {column: values.filter(keep) for column, values in self.cells.items()}
        return Block(self.table, cells, self.rows[keep])

    def without_margins(self, ends: Sequence[int], notes: list[str]) -> "Block":
        """Without a row of units above the data or of totals below it. `ends` hold neurons."""
        keep = np.ones(len(self.rows), bool)
        if all(is_text(self.cells[i].type) for i in ends):
            first = [cells[0].as_py() or "" for cells in self.cells.values()]
            keep[0] = not all(_UNIT.fullmatch(str(cell)) for cell in first)
            last = [cell for i in ends if (cell := self.cells[i][-1].as_py())]
            if len(last) == 1 and is_total(last[0]):
                keep[-1] = False
        for row in self.rows[~keep]:
            notes.append(f"{self.table.label}, row {row} holds units or totals, and was left out")
        return self.filter(keep)


class Origin:
    """Where cells came from, for messages."""

    label: str
    header: list[str]
    has_decimal_commas = False

    def place(self, row: int, column: int) -> str:
        name = self.header[column]
        return f"{self.label}, row {row}, column {quoted(name) if name else column + 1}"


class Table(Origin, ABC):
    @abstractmethod
    def _read(self, columns: Sequence[int]) -> Iterator[Block]:
        """These columns as they are stored, in blocks of any size."""

    def sample(self) -> Block:
        """The first rows, with every column."""
        first = next(self.blocks(range(len(self.header)), size=1), None)
        if first is None:
            raise DataError(f"{self.label}: there are no rows below the header")
        return first

    def blocks(self, columns: Sequence[int], size: int = BLOCK_ROWS) -> Iterator[Block]:
        """These columns without padding or empty rows, about `size` rows at a time."""
        pending: list[Block] = []
        count = 0
        try:
            for block in self._read(sorted(set(columns))):
                block = _tidied(block)
                pending.append(block)
                count += len(block.rows)
                if count >= size:
                    yield _joined(pending)
                    pending, count = [], 0
        except (OSError, pa.ArrowException) as error:
            raise DataError(f"{self.label}: cannot be read: {error}") from None
        if count:
            yield _joined(pending)


def _tidied(block: Block) -> Block:
    cells = {}
    filled = np.zeros(len(block.rows), bool)
    for column, stored in block.cells.items():
        values = stored.dictionary_decode() if pa.types.is_dictionary(stored.type) else stored
        if is_text(values.type) or values.type in (pa.string_view(), pa.null()):
            values = pc.utf8_trim_whitespace(values.cast(pa.string())).fill_null("")
            present = pc.not_equal(values, "")
        else:
            present = pc.invert(pc.is_null(values, nan_is_null=True))
        filled |= present.to_numpy(zero_copy_only=False)
        cells[column] = values
    return Block(block.table, cells, block.rows).filter(filled)


def _joined(blocks: Sequence[Block]) -> Block:
    if len(blocks) == 1:
        return blocks[0]
    cells = {i: pa.concat_arrays([block.cells[i] for block in blocks]) for i in blocks[0].cells}
    return Block(blocks[0].table, cells, np.concatenate([block.rows for block in blocks]))
