"""CSV and TSV as programs and spreadsheets save them: find the header, then read text cells."""

import csv
import io
import zlib
from collections.abc import Callable, Iterator, Sequence
from itertools import islice
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv

from spiked.importing._columns import Role
from spiked.importing._errors import DataError, option, quoted
from spiked.importing._table import Block, Table

SEPARATORS = ",;\t|"
HEADER_SEARCH_LINES = 100
LINE_LIMIT = 1 << 17
BLOCK_BYTES = 1 << 22


class DelimitedTable(Table):
    """A text table. Its rows are numbered as a spreadsheet shows them."""

    def __init__(self, path: Path, compression: str | None, encoding: str, roles: Sequence[Role]) -> None:
        self.label = str(path)
        self._path, self._compression, self._encoding = path, compression, encoding
        lines = self._first_lines()
        self._header_row, self._separator, self.header = _find_header(lines, roles)
        if not any(self.header):
            raise DataError(f"{self.label}: the file is empty")
        self._has_rows = len(lines) > self._header_row

    def _open(self) -> pa.NativeFile:
        return pa.input_stream(self._path, compression=self._compression)

    def _not_text(self, place: str) -> DataError:
        return DataError(
            f"{place}: not {self._encoding} text; save it as CSV in UTF-8, or give its "
            f"encoding (such as utf-16 or cp1252) with {option('encoding')}"
        )

    def _first_lines(self) -> list[str]:
        try:
            with io.TextIOWrapper(self._open(), self._encoding, newline="") as text:
                lines = iter(lambda: text.readline(LINE_LIMIT), "")
                first = [line.lstrip("\ufeff") for line in islice(lines, HEADER_SEARCH_LINES + 1)]
        except UnicodeError:
            raise self._not_text(self.label) from None
        except LookupError:
            raise DataError(f"unknown encoding {quoted(self._encoding)}") from None
        if any("\0" in line for line in first[:1]):
            raise self._not_text(self.label)
        for number, line in enumerate(first, 1):
            if len(line) >= LINE_LIMIT:
                raise DataError(f"{self.label}, row {number}: over {LINE_LIMIT:,} characters long")
        return first

    def _read(self, columns: Sequence[int]) -> Iterator[Block]:
        if not self._has_rows:
            return
        skipped: list[int] = []
        ragged: list[pyarrow.csv.InvalidRow] = []

        def on_ragged_row(row: pyarrow.csv.InvalidRow) -> str:
            if row.text.replace(self._separator, "").replace('"', "").strip():
                ragged.append(row)
                return "error"
            skipped.append(row.number)
            return "skip"

        last_row = self._header_row
        try:
            with self._open() as stream:
                for batch in self._reader(stream, on_ragged_row):
                    if not batch.num_rows:
                        continue
                    rows = np.arange(last_row + 1, last_row + 1 + batch.num_rows + len(skipped))
                    rows = rows[~np.isin(rows, skipped)][: batch.num_rows]
                    last_row = int(rows[-1])
                    skipped[:] = [row for row in skipped if row > last_row]
                    block = Block(self, dict(enumerate(batch.columns)), rows)
                    self._refuse_open_quotes(block)
                    yield Block(self, {i: _unquoted(block.cells[i]) for i in columns}, rows)
        except (pa.ArrowInvalid, UnicodeError, zlib.error) as error:
            raise self._explain(error, ragged, last_row) from None

    def _reader(
        self, stream: pa.NativeFile, on_ragged_row: Callable[[pyarrow.csv.InvalidRow], str]
    ) -> pyarrow.csv.CSVStreamingReader:
        names = [str(i) for i in range(len(self.header))]
        return pyarrow.csv.open_csv(
            stream,
            pyarrow.csv.ReadOptions(
                column_names=names,
                skip_rows=self._header_row,
                encoding=self._encoding,
                block_size=BLOCK_BYTES,
                use_threads=False,  # or rows have no numbers
            ),
            pyarrow.csv.ParseOptions(
                delimiter=self._separator,
                newlines_in_values=True,
                ignore_empty_lines=False,
                invalid_row_handler=on_ragged_row,
            ),
            # Inferring types would pass ids through floats.
            pyarrow.csv.ConvertOptions(column_types=dict.fromkeys(names, pa.string())),
        )

    def _refuse_open_quotes(self, block: Block) -> None:
        """A stray quote makes one cell of the rows after it, which would vanish unseen."""
        whole_row = f"[\r\n]([^\r\n]*[{self._separator}]){{{len(self.header) - 1}}}"
        for column, cells in block.cells.items():
            text = np.frombuffer(cells.buffers()[2] or b"", np.uint8)
            if (text <= ord("\r")).any():
                swallowed = pc.match_substring_regex(cells, whole_row)
                block.refuse(column, swallowed, "runs over other rows: a quote is not closed")

    def _explain(self, error: Exception, ragged: list[pyarrow.csv.InvalidRow], last_row: int) -> DataError:
        if ragged:
            row = ragged[0]
            return DataError(
                f"{self.label}, row {row.number}: {quoted(row.text)} has {row.actual_columns} "
                f"cells, but the header in row {self._header_row} has {row.expected_columns}"
            )
        if isinstance(error, UnicodeError) or "UTF8" in str(error):
            return self._not_text(f"{self.label}, after row {last_row}")
        if "straddl" in str(error):
            return DataError(f"{self.label}, after row {last_row}: a quote is not closed")
        return DataError(f"{self.label}, after row {last_row}: {error}")


def _find_header(lines: Sequence[str], roles: Sequence[Role]) -> tuple[int, str, list[str]]:
    """The row, separator and names of the line that looks most like a header with these columns."""
    found = []
    filled = [(row, line) for row, line in enumerate(lines, 1) if line.strip().strip(SEPARATORS)]
    for at, (row, line) in enumerate(filled[:HEADER_SEARCH_LINES]):
        for separator in SEPARATORS:
            names = _split(line, separator)
            below = _split(filled[at + 1][1], separator) if at + 1 < len(filled) else names
            evidence = sum(role.evidence(names) for role in roles)
            is_title = not any(names[1:])  # a title may hold a column's name
            rank = (evidence > 0, not is_title, evidence, len(names) == len(below), len(names), -row)
            found.append((rank, row, separator, names))
    return max(found, key=lambda candidate: candidate[0])[1:] if found else (0, ",", [])


def _split(line: str, separator: str) -> list[str]:
    cells = next(csv.reader([line.rstrip("\r\n")], delimiter=separator, skipinitialspace=True))
    return [cell.strip() for cell in cells]


def _unquoted(cells: pa.Array) -> pa.Array:
    """Arrow keeps the quotes of a cell that has padding before them."""
    if not pc.any(pc.starts_with(cells, " ")).as_py():
        return cells
    return pc.replace_substring_regex(cells, r'^ +"(.*)" *$', r"\1")
