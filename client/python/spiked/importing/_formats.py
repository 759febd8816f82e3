"""Open a file or a DataFrame as a table."""

import os
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.parquet

from spiked.importing._columns import Role
from spiked.importing._delimited import DelimitedTable
from spiked.importing._errors import DataError, quoted
from spiked.importing._table import BLOCK_ROWS, Block, Table

_SIGNATURES = {
    b"PAR1": "parquet",
    b"ARROW1": "feather",
    b"\x1f\x8b": "gzip",
    b"PK\x03\x04": "zip",
    b"\xd0\xcf\x11\xe0": "xls",
}


def is_path(source: object) -> bool:
    return isinstance(source, str | os.PathLike)


def file_format(path: Path) -> str:
    """Told by the first bytes, since browsers and people rename downloads."""
    if path.exists() and not path.is_file():
        raise DataError(f"{path}: not a regular file")
    try:
        with path.open("rb") as file:
            start = file.read(8)
    except OSError as error:
        raise DataError(f"{path}: {error.strerror}") from None
    return next((name for magic, name in _SIGNATURES.items() if start.startswith(magic)), "text")


def open_table(source: Any, label: str, encoding: str, roles: Sequence[Role]) -> Table:
    """`label` names a source that is not a file; the header is the row that names `roles`."""
    if not is_path(source):
        return _FrameTable(source, label)
    path = Path(source).expanduser()
    form = file_format(path)
    if form in ("zip", "xls"):
        raise DataError(f"{path}: a workbook or an archive; unpack it, or save the table as CSV")
    try:
        if form == "parquet":
            return _ParquetTable(path)
        if form == "feather":
            return _FeatherTable(path)
        return DelimitedTable(path, "gzip" if form == "gzip" else None, encoding, roles)
    except (OSError, pa.ArrowException) as error:
        raise DataError(f"{path}: cannot be read as {form}: {error}") from None


def _numbered(table: Table, columns: Sequence[int], batches: Iterable[Any]) -> Iterator[Block]:
    done = 0
    for batch in batches:
        rows = np.arange(done + 1, done + 1 + batch.num_rows)
        yield Block(table, dict(zip(columns, batch.columns, strict=True)), rows)
        done += batch.num_rows


def _header(names: Iterable[object]) -> list[str]:
    """pandas has its own ways to spell a column without a name."""
    unnamed = ("__index_level_", "Unnamed: ")
    return ["" if str(name).startswith(unnamed) else str(name).strip() for name in names]


class _ParquetTable(Table):
    def __init__(self, path: Path) -> None:
        self.label, self._path = str(path), path
        self._names = pyarrow.parquet.read_schema(path).names
        self.header = _header(self._names)

    def _read(self, columns: Sequence[int]) -> Iterator[Block]:
        names = [self._names[i] for i in columns]
        with pyarrow.parquet.ParquetFile(self._path) as file:
            yield from _numbered(self, columns, file.iter_batches(BLOCK_ROWS, columns=names))


class _FeatherTable(Table):
    def __init__(self, path: Path) -> None:
        self.label, self._path = str(path), path
        with pa.OSFile(str(path)) as file:
            self.header = _header(pa.ipc.open_file(file).schema.names)

    def _read(self, columns: Sequence[int]) -> Iterator[Block]:
        with pa.OSFile(str(self._path)) as file:
            options = pa.ipc.IpcReadOptions(included_fields=list(columns))
            reader = pa.ipc.open_file(file, options=options)
            batches = map(reader.get_batch, range(reader.num_record_batches))
            yield from _numbered(self, columns, batches)


class _FrameTable(Table):
    """A pandas DataFrame, with its index, or anything that Arrow makes a table of."""

    def __init__(self, frame: Any, label: str) -> None:
        self.label = label
        if hasattr(frame, "iloc") and hasattr(frame, "columns"):
            levels = [frame.index.get_level_values(i) for i in range(frame.index.nlevels)]
            index = [level for level in levels if level.name not in frame.columns]
            self._columns = [frame.iloc[:, i] for i in range(frame.shape[1])] + index
            self.header = _header([*frame.columns, *(level.name or "" for level in index)])
            return
        try:
            table = pa.table(frame)
        except (TypeError, ValueError) as error:
            raise DataError(f"{label}: a {type(frame).__name__} is not a table: {error}") from None
        self._columns, self.header = table.columns, _header(table.column_names)

    def _read(self, columns: Sequence[int]) -> Iterator[Block]:
        table = pa.table({str(i): self._array(i) for i in columns})
        yield from _numbered(self, columns, table.to_batches(BLOCK_ROWS))

    def _array(self, column: int) -> pa.Array:
        values = self._columns[column]
        if isinstance(values, pa.ChunkedArray):
            return values
        if values.dtype == object and not any(isinstance(x, list | np.ndarray) for x in values[:1]):
            # Python integers beyond 63 bits, or beside a float, are exact only as text.
            values = values.astype("string")
        try:
            return pa.array(values, from_pandas=True)
        except pa.ArrowException as error:
            name = quoted(self.header[column])
            raise DataError(f"{self.label}, column {name}: {error}") from None
