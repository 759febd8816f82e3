"""Tables whose columns have names and types: Parquet, Feather and DataFrames."""

from collections.abc import Iterable, Iterator, Sequence
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.feather
import pyarrow.parquet

from spiked.importing._errors import DataError, quoted
from spiked.importing._files import Part, reading
from spiked.importing._table import BLOCK_ROWS, Block, Table, header_of


def _is_pandas(frame: object) -> bool:
    return hasattr(frame, "iloc") and hasattr(frame, "columns")


def _numbered(table: Table, columns: Sequence[int], batches: Iterable[Any]) -> Iterator[Block]:
    done = 0
    for batch in batches:
        rows = np.arange(done + 1, done + 1 + batch.num_rows)
        yield Block(table, dict(zip(columns, batch.columns, strict=True)), rows)
        done += batch.num_rows


class ArrowFile(Table):
    """A Parquet or Feather file."""

    def __init__(self, part: Part) -> None:
        self.label, self._part = part.label, part
        with reading(part.label, part.form), pa.OSFile(str(part.path)) as file:
            is_parquet = part.form == "parquet"
            schema = pyarrow.parquet.read_schema(file) if is_parquet else pa.ipc.open_file(file).schema
            indexes = (schema.pandas_metadata or {}).get("index_columns", [])
        self._names: list[str] = schema.names
        # pandas stores an evenly spaced index as a start and a step, not as a column.
        self._ranges = [x for x in indexes if isinstance(x, dict) and x["name"] not in self._names]
        self.header = header_of([*self._names, *(index["name"] or "" for index in self._ranges)])

    def frame(self) -> Any:
        with reading(self.label, self._part.form):
            read = pyarrow.parquet.read_table if self._part.form == "parquet" else pyarrow.feather.read_table
            return read(self._part.path).to_pandas()

    def _read(self, columns: Sequence[int]) -> Iterator[Block]:
        stored = [i for i in columns if i < len(self._names)]
        for block in _numbered(self, stored, self._batches(stored)):
            for column, index in enumerate(self._ranges, len(self._names)):
                if column in columns:
                    block.cells[column] = pa.array(index["start"] + index["step"] * (block.rows - 1))
            yield block

    def _batches(self, columns: list[int]) -> Iterator[pa.RecordBatch]:
        if self._part.form == "parquet":
            with pyarrow.parquet.ParquetFile(self._part.path) as file:
                yield from file.iter_batches(BLOCK_ROWS, columns=[self._names[i] for i in columns])
            return
        with pa.OSFile(str(self._part.path)) as file:
            reader = pa.ipc.open_file(file, options=pa.ipc.IpcReadOptions(included_fields=columns))
            yield from map(reader.get_batch, range(reader.num_record_batches))


class FrameTable(Table):
    """A pandas DataFrame, with its index, or anything that Arrow makes a table of."""

    def __init__(self, frame: Any, label: str) -> None:
        self.label, self._frame = label, frame
        if _is_pandas(frame):
            levels = [frame.index.get_level_values(i) for i in range(frame.index.nlevels)]
            index = [level for level in levels if level.name not in frame.columns]
            self._columns = [frame.iloc[:, i] for i in range(frame.shape[1])] + index
            self.header = header_of([*frame.columns, *(level.name or "" for level in index)])
            return
        try:
            table = pa.table(frame)
        except (TypeError, ValueError) as error:
            raise DataError(f"{label}: a {type(frame).__name__} is not a table: {error}") from None
        self._columns, self.header = table.columns, header_of(table.column_names)

    def frame(self) -> Any:
        return self._frame if _is_pandas(self._frame) else pa.table(self._frame).to_pandas()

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
