"""Text tables as programs and spreadsheets save them."""

import csv
import io
import re
from collections.abc import Callable, Iterator, Sequence
from itertools import islice

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv

from spiked._extras import require
from spiked.importing._columns import Role
from spiked.importing._errors import DataError, option, quoted
from spiked.importing._files import Part, reading
from spiked.importing._grid import HEADER_SEARCH_ROWS, Grid, Row
from spiked.importing._table import BLOCK_ROWS, Block, Table

SEPARATORS = ",;\t|"
SPACES = " "  # any run of spaces and tabs
BLOCK_BYTES = 1 << 22  # also the longest row
SAMPLE_CHARACTERS = 1 << 14
SAMPLE_LINE = 500  # the time to sniff a cell grows with the square of its length
_FENCE = re.compile(r"```\w*")  # around a table copied from a README


def open_text(part: Part, encoding: str, roles: Sequence[Role]) -> Grid:
    for usual in ",\t":  # the sniffer takes half a second to load, which plain CSV and TSV are spared
        if _is_plain(grid := TextGrid(part, encoding, usual), roles):
            return grid
    # Spaces also occur within cells, so they separate them only where the sniffed separator fails.
    spaced = TextGrid(part, encoding, SPACES)
    separated = TextGrid(part, encoding, _separator(spaced.lines()))
    (_, evidence), (header, by_spaces) = separated.header(roles), spaced.header(roles)
    if by_spaces > evidence and header.width > 1 and _fits(header, spaced):
        return spaced
    return spaced if not evidence and separated.top[-1].width == 1 else separated


def _is_plain(grid: Grid, roles: Sequence[Role]) -> bool:
    header, evidence = grid.header(roles)
    widths = {len(row.cells) for row in grid.top if row.number >= header.number}
    return evidence > 0 and len(widths) == 1 and widths != {1}


def _fits(header: Row, grid: Grid) -> bool:
    """A title is not followed by rows with as many cells as it has words."""
    below = next((row for row in grid.top if row.number > header.number), header)
    return below.width - header.width in (0, 1)


def _separator(lines: Iterator[str]) -> str:
    clevercsv = require("clevercsv", "data")
    sample = ""
    for line in islice(lines, 2 * HEADER_SEARCH_ROWS):
        if len(sample) > SAMPLE_CHARACTERS:
            break
        if line.strip() and not line.startswith("#"):
            start = line[:SAMPLE_LINE].replace("\0", "")
            sample += start + '"' * (start.count('"') % 2) + "\n"
    try:
        dialect = clevercsv.Sniffer().sniff(sample, delimiters=list(SEPARATORS))
    except clevercsv.Error:
        dialect = None
    return (dialect and dialect.delimiter) or ","


class TextGrid(Grid):
    def __init__(self, part: Part, encoding: str, separator: str) -> None:
        self.label, self._part, self.encoding, self.separator = part.label, part, encoding, separator

    def open(self) -> pa.NativeFile:
        return pa.input_stream(self._part.path, compression=self._part.compression)

    def not_text(self, place: str) -> DataError:
        return DataError(
            f"{place}: not {self.encoding} text; save it as CSV in UTF-8, or give its "
            f"encoding (such as utf-16 or cp1252) with {option('encoding')}"
        )

    def lines(self) -> Iterator[str]:
        with reading(self.label, "text"):
            try:
                with io.TextIOWrapper(self.open(), self.encoding) as text:
                    for number, line in enumerate(iter(lambda: text.readline(BLOCK_BYTES), ""), 1):
                        if number == 1 and "\0" in line:
                            raise self.not_text(self.label)
                        if len(line) >= BLOCK_BYTES:
                            raise DataError(
                                f"{self.label}, row {number}: over {BLOCK_BYTES:,} characters long"
                            )
                        yield line.lstrip("\ufeff").rstrip("\n")
            except UnicodeError:
                raise self.not_text(self.label) from None
            except LookupError:
                raise DataError(f"unknown encoding {quoted(self.encoding)}") from None

    def _cells(self) -> Iterator[list[str]]:
        for line in self.lines():
            text = line.replace("\t", " ").strip() if self.separator == SPACES else line
            try:
                cells = next(csv.reader([text], delimiter=self.separator, skipinitialspace=True))
            except csv.Error:  # a cell too long to be a column's name or a number
                cells = [text]
            yield [cell.strip() for cell in cells]

    def below(self, row: int, header: list[str]) -> Table:
        return (_SpacedTable if self.separator == SPACES else _SeparatedTable)(self, row, header)


class _TextTable(Table):
    def __init__(self, grid: TextGrid, header_row: int, header: list[str]) -> None:
        self.label, self.header, self._grid, self._header_row = grid.label, header, grid, header_row
        self.has_decimal_commas = grid.separator == ";"
        self._has_rows = grid.top[-1].number > header_row


class _SpacedTable(_TextTable):
    """Arrow cannot take a run of spaces as one separator, but pandas can."""

    def _read(self, columns: Sequence[int]) -> Iterator[Block]:
        if not self._has_rows:
            return
        width, last_row = len(self.header), self._header_row
        with reading(self.label, "a table with spaces between its cells"), self._grid.open() as stream:
            for frame in require("pandas", "data").read_csv(
                io.TextIOWrapper(stream, self._grid.encoding),
                sep=r"\s+",
                names=range(width + 1),  # with no spare column, pandas makes an index of extra cells
                skiprows=self._header_row,
                skip_blank_lines=False,
                dtype=str,
                na_filter=False,
                chunksize=BLOCK_ROWS,
            ):
                rows = np.arange(last_row + 1, last_row + 1 + len(frame))
                last_row += len(frame)
                if (extra := (frame[width] != "").to_numpy()).any():
                    raise DataError(f"{self.label}, row {rows[extra][0]}: has over {width} cells")
                cells = pa.table({str(i): frame[i] for i in columns}).combine_chunks().to_batches()[0]
                block = Block(self, dict(zip(columns, cells.columns, strict=True)), rows)
                yield block.filter(~frame[0].str.startswith(("#", "```")).to_numpy(bool))


class _SeparatedTable(_TextTable):
    def _read(self, columns: Sequence[int]) -> Iterator[Block]:
        if not self._has_rows:
            return
        skipped: list[int] = []
        ragged: list[pyarrow.csv.InvalidRow] = []

        def on_ragged_row(row: pyarrow.csv.InvalidRow) -> str:
            text = row.text.replace(self._grid.separator, "").replace('"', "").strip()
            if text and not _FENCE.fullmatch(text) and not (text[0] == "#" and row.actual_columns == 1):
                ragged.append(row)
                return "error"
            skipped.append(row.number)
            return "skip"

        last_row = self._header_row
        try:
            with self._grid.open() as stream:
                for batch in self._reader(stream, on_ragged_row):
                    if not batch.num_rows:
                        continue
                    texts = self._decoded(batch, last_row)
                    rows = np.arange(last_row + 1, last_row + 1 + batch.num_rows + len(skipped))
                    rows = rows[~np.isin(rows, skipped)][: batch.num_rows]
                    last_row = int(rows[-1])
                    skipped[:] = [row for row in skipped if row > last_row]
                    self._refuse_open_quotes(Block(self, dict(enumerate(texts)), rows))
                    yield Block(self, {i: _unquoted(texts[i]) for i in columns}, rows)
        except UnicodeError:
            raise self._grid.not_text(f"{self.label}, after row {last_row}") from None
        except pa.ArrowInvalid as error:
            if ragged:
                raise DataError(
                    f"{self.label}, row {ragged[0].number}: {quoted(ragged[0].text)} has "
                    f"{ragged[0].actual_columns} cells, but the table has {len(self.header)} columns"
                ) from None
            raise DataError(
                f"{self.label}, after row {last_row}: a quote is not closed, or a row is too long ({error})"
            ) from None

    def _reader(
        self, stream: pa.NativeFile, on_ragged_row: Callable[[pyarrow.csv.InvalidRow], str]
    ) -> pyarrow.csv.CSVStreamingReader:
        names = [str(i) for i in range(len(self.header))]
        return pyarrow.csv.open_csv(
            stream,
            pyarrow.csv.ReadOptions(
                column_names=names,
                skip_rows=self._header_row,
                encoding=self._grid.encoding,
                block_size=BLOCK_BYTES,
                use_threads=False,  # or rows have no numbers
            ),
            pyarrow.csv.ParseOptions(
                delimiter=self._grid.separator,
                newlines_in_values=True,
                ignore_empty_lines=False,
                invalid_row_handler=on_ragged_row,
            ),
            # Inferring types would pass ids through floats.
            pyarrow.csv.ConvertOptions(column_types=dict.fromkeys(names, pa.binary())),
        )

    def _decoded(self, batch: pa.RecordBatch, last_row: int) -> list[pa.Array]:
        try:
            return [cells.cast(pa.string()) for cells in batch.columns]
        except pa.ArrowInvalid:
            raise self._grid.not_text(f"{self.label}, after row {last_row}") from None

    def _refuse_open_quotes(self, block: Block) -> None:
        """A stray quote makes one cell of the rows after it, which would vanish unseen."""
        whole_row = f"[\r\n]([^\r\n]*[{self._grid.separator}]){{{len(self.header) - 1}}}"
        for column, cells in block.cells.items():
            text = np.frombuffer(cells.buffers()[2] or b"", np.uint8)
            if (text <= ord("\r")).any():
                swallowed = pc.match_substring_regex(cells, whole_row)
                block.refuse(column, swallowed, "runs over other rows: a quote is not closed")


def _unquoted(cells: pa.Array) -> pa.Array:
    """Arrow keeps the quotes of a cell that has padding before them."""
    if not pc.any(pc.starts_with(cells, " ")).as_py():
        return cells
    return pc.replace_substring_regex(cells, r'^ +"(.*)" *$', r"\1")
