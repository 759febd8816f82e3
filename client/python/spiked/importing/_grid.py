"""Text files and sheets, in which the table starts wherever its author put it."""

import re
from abc import ABC, abstractmethod
from bisect import bisect_right
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import islice

import numpy as np
import pyarrow as pa

from spiked.importing._columns import Role
from spiked.importing._errors import DataError
from spiked.importing._files import Part, workbook
from spiked.importing._table import Block, Table, header_of

HEADER_SEARCH_ROWS = 100
_NUMBER = re.compile(r"[-+]?(?:\d+(?:[.,]\d*)?|\.\d+)(?:[eE][-+]?\d+)?")
_Range = tuple[tuple[int, int], tuple[int, int]]  # row and column of the first cell and of the last


def is_number(cell: str) -> bool:
    return _NUMBER.fullmatch(cell) is not None


@dataclass(frozen=True)
class Row:
    number: int  # as a spreadsheet shows it
    cells: list[str]

    @property
    def is_comment(self) -> bool:
        return self.cells[0].startswith(("#", "%", "```"))

    @property
    def width(self) -> int:
        """Without empty cells at the end."""
        return next(i + 1 for i in reversed(range(len(self.cells))) if self.cells[i])


class Grid(ABC):
    """Rows of text cells."""

    label: str

    @abstractmethod
    def _cells(self) -> Iterator[list[str]]:
        """Every row, empty ones too."""

    @abstractmethod
    def below(self, row: int, header: list[str]) -> Table:
        """The rows after the one with this number."""

    def rows(self) -> Iterator[Row]:
        return (Row(number, cells) for number, cells in enumerate(self._cells(), 1) if any(cells))

    @cached_property
    def top(self) -> list[Row]:
        return list(islice(self.rows(), HEADER_SEARCH_ROWS + 1))

    @cached_property
    def _headers(self) -> dict[tuple[Role, ...], tuple[Row, int]]:
        """Kept, because a search of a wide matrix takes a second."""
        return {}

    def header(self, roles: Sequence[Role]) -> tuple[Row, int]:
        """The row that looks most like a header with these columns, and the evidence for it."""
        if (key := tuple(roles)) not in self._headers:
            self._headers[key] = self._find_header(roles)
        return self._headers[key]

    def _find_header(self, roles: Sequence[Role]) -> tuple[Row, int]:
        if not self.top:
            raise DataError(f"{self.label}: the file is empty")
        fullest = sum(map(bool, self.top[-1].cells))
        found, below_index = [], False
        for row, below in zip(self.top[:HEADER_SEARCH_ROWS], [*self.top[1:], self.top[-1]], strict=False):
            names = [row.cells[0].lstrip("# "), *row.cells[1:]]
            if row.cells[0] == "#" and len(names) > len(below.cells):  # as numpy.savetxt writes a header
                del names[0]
            fits = len(names) == len(below.cells)
            is_data = is_number(row.cells[0]) or (row.is_comment and not fits)
            matched = {column for role in roles for column in role.matches(names)}
            # Below a header with an unnamed index, "neuron" is a cell's type, not a column's name.
            is_data |= below_index and len(matched) == 1 and 0 not in matched
            below_index |= fits and not names[0] and all(names[1:])
            evidence = 0 if is_data else sum(role.evidence(names) for role in roles)
            is_title = not any(names[1:])  # a title may hold a column's name
            is_full = not row.is_comment and sum(map(bool, names)) >= fullest - 1
            rank = (evidence > 0, not is_title, evidence, fits and evidence > 0, is_full, -row.number)
            found.append((rank, Row(row.number, names), evidence))
        return max(found, key=lambda candidate: candidate[0])[1:]

    def table(self, roles: Sequence[Role]) -> Table:
        row, _ = self.header(roles)
        names = header_of(row.cells)
        body = [x.cells for x in self.top if x.number > row.number]
        if body and all(len(cells) == len(names) + 1 for cells in body):
            if not any(cells[-1] for cells in body):
                names.append("")
            elif 1 < len({cells[0] for cells in body}) == len(body):  # R gives row names no heading
                names.insert(0, "")
        return self.below(row.number, names)


class Sheet(Grid):
    """One sheet of a workbook."""

    def __init__(self, part: Part) -> None:
        self.label = part.label
        with workbook(part.label, part.path) as book:
            sheet = book.get_sheet_by_name(part.name)
            values = sheet.to_python(skip_empty_area=False)
            self._merged: list[_Range] | None = sheet.merged_cell_ranges
        self._rows = [[_text(value) for value in row] for row in values]

    def _cells(self) -> Iterator[list[str]]:
        return iter(self._rows)

    def below(self, row: int, header: list[str]) -> Table:
        return _SheetTable(self.label, header, self._rows, row, self._merged)


def _text(value: object) -> str:
    """A spreadsheet keeps 15 digits, so a longer number must not look exact."""
    if isinstance(value, int | float) and not isinstance(value, bool):
        return f"{value:.15g}"
    return str(value).strip()


class _SheetTable(Table):
    """The rows from `start`, counted from 0. `merged` is None for a format whose merges cannot be read."""

    def __init__(
        self, label: str, header: list[str], rows: list[list[str]], start: int, merged: list[_Range] | None
    ) -> None:
        self.label, self.header, self._rows, self._start, self._merged = label, header, rows, start, merged

    def _read(self, columns: Sequence[int]) -> Iterator[Block]:
        # A row with nothing of its own only adds height to the row above, and must not count twice.
        kept = [at for at in range(self._start, len(self._rows)) if any(self._rows[at][i] for i in columns)]
        cells = {i: [self._rows[at][i] for at in kept] for i in columns}
        if self._merged is None:
            self._refuse_gaps(cells, kept)
        for (top, column), (bottom, _) in self._merged or ():
            if column in cells and top >= self._start:
                for at in range(bisect_right(kept, top), bisect_right(kept, bottom)):
                    cells[column][at] = self._rows[top][column]
        arrays = {i: pa.array(values, pa.string()) for i, values in cells.items()}
        yield Block(self, arrays, np.array(kept, np.int64) + 1)

    def _refuse_gaps(self, cells: dict[int, list[str]], kept: list[int]) -> None:
        for column, values in cells.items():
            for at, above, value in zip(kept[1:], values, values[1:], strict=False):
                if above and not value:
                    raise DataError(
                        f"{self.place(at + 1, column)}: the empty cell may be merged with the one above, "
                        "which cannot be told in this format; save the workbook as .xlsx"
                    )
