"""A table of any format, read in blocks whose rows remember where they came from."""

from abc import ABC, abstractmethod
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from spiked.importing._errors import DataError, quoted

BLOCK_ROWS = 1 << 19


def is_text(kind: pa.DataType) -> bool:
    return bool(pa.types.is_string(kind) or pa.types.is_large_string(kind))


@dataclass(frozen=True)
class Block:
    """Some rows of a table. `cells` is keyed by position in the header."""

    table: "Table"
    cells: dict[int, pa.Array]
    rows: NDArray[np.int64]

    def place(self, column: int, at: int) -> str:
        name = self.table.header[column]
        return f"{self.table.label}, row {self.rows[at]}, column {quoted(name) if name else column + 1}"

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


class Table(ABC):
    label: str  # for messages
    header: list[str]

    @abstractmethod
    def _read(self, columns: Sequence[int]) -> Iterator[Block]:
        """These columns as they are stored, in blocks of any size."""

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
