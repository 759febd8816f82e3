"""Read edges from a CSR .npz file or a SciPy sparse matrix. Rows are sources."""

import zipfile
import zlib
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from spiked._extras import require
from spiked.importing._cells import Identifiers, whole_numbers
from spiked.importing._edges import Rows
from spiked.importing._errors import DataError, listing, quoted
from spiked.importing._formats import is_path
from spiked.importing._neurons import Roster
from spiked.importing._options import Options
from spiked.importing._table import Block, Table


def is_matrix(source: Any) -> bool:
    return Path(source).suffix.lower() == ".npz" if is_path(source) else hasattr(source, "tocoo")


class _Array(Table):
    """One array as a table, so that it is checked as cells are."""

    def __init__(self, label: str, name: str, values: Any) -> None:
        self.label, self.header = label, [name]
        try:
            if not isinstance(values, np.ndarray):
                values = [str(value).strip() for value in values]  # exact at any size
            self.block = Block(self, {0: pa.array(values)}, np.arange(1, len(values) + 1))
        except (pa.ArrowException, TypeError) as error:
            raise DataError(f"{label}: {name} is not a list of values: {error}") from None

    def _read(self, columns: Sequence[int]) -> Iterator[Block]:
        yield self.block


class Matrix:
    """Has the same surface as an EdgeTable."""

    def __init__(self, source: Any, ids: Any, options: Options, notes: list[str]) -> None:
        self._notes = notes
        if is_path(source):
            self.label = str(source)
            stored = self._load(Path(source).expanduser())
            ids = stored if ids is None else ids
        else:
            self.label = "the matrix"
            self._take_sparse(source)
        if not self._size:
            raise DataError(f"{self.label}: there are no neurons")
        self.by_position = ids is None
        self._ids = _Array(self.label, "ids", np.arange(self._size) if ids is None else ids).block
        if len(self._ids.rows) != self._size:
            raise DataError(f"{self.label}: {len(self._ids.rows):,} ids for {self._size:,} neurons")
        self.identifiers = Identifiers.of([self._ids.cells[0]], options.id_kind)

    def _take_sparse(self, matrix: Any) -> None:
        if len(matrix.shape) != 2 or matrix.shape[0] != matrix.shape[1]:
            raise DataError(f"{self.label}: its shape is {matrix.shape}, which is not square")
        entries = matrix.tocoo()
        self._size: int = matrix.shape[0]
        self._sources, self._targets, self._weights = entries.row, entries.col, entries.data

    def _load(self, path: Path) -> NDArray[Any] | None:
        """Takes the file's edges, and returns its ids if it has them."""
        try:
            with path.open("rb") as file, np.lib.npyio.NpzFile(file) as archive:
                saved_by_scipy = "format" in archive
                arrays = {} if saved_by_scipy else dict(archive)
            sparse = require("scipy.sparse", "all").load_npz(path) if saved_by_scipy else None
        except (OSError, ValueError, EOFError, zipfile.BadZipFile, zlib.error) as error:
            raise DataError(f"{path}: cannot be read as .npz: {error}") from None
        if sparse is not None:
            self._take_sparse(sparse)
            return None
        if not {"indptr", "targets", "weights"} <= arrays.keys():
            raise DataError(f"{path}: needs indptr, targets and weights, but has {listing(arrays)}")
        self._take_csr(arrays["indptr"], arrays["targets"], arrays["weights"])
        return arrays.get("ids")

    def _take_csr(self, indptr: NDArray[Any], targets: NDArray[Any], weights: NDArray[Any]) -> None:
        for name, values in (("indptr", indptr), ("targets", targets)):
            if values.ndim != 1 or values.dtype.kind not in "iu":
                raise DataError(f"{self.label}: {name} is not a list of integers")
        if weights.shape != targets.shape:
            raise DataError(f"{self.label}: {weights.size:,} weights for {len(targets):,} targets")
        degrees = np.diff(indptr.astype(np.int64))
        if not len(indptr) or indptr[0] != 0 or indptr[-1] != len(targets) or (degrees < 0).any():
            raise DataError(f"{self.label}: indptr does not rise from 0 to {len(targets):,}")
        self._size = len(degrees)
        beyond = (targets < 0) | (targets >= self._size)
        cause = f"is not one of the {self._size:,} neurons"
        _Array(self.label, "targets", targets).block.refuse(0, beyond, cause)
        self._sources = np.repeat(np.arange(self._size, dtype=np.uint32), degrees)
        self._targets, self._weights = targets, weights

    def read(self, identifiers: Identifiers, roster: Roster) -> Rows:
        ids = self._parse_ids(identifiers, roster)
        admitted = roster.admits(ids)
        keep = admitted[self._sources] & admitted[self._targets]
        if not keep.all():
            self._notes.append(f"{(~keep).sum():,} entries with an unlisted neuron were left out")
        counts = whole_numbers(_Array(self.label, "weights", self._weights).block, 0)[keep]
        return Rows(
            pa.chunked_array([ids.take(self._sources[keep])]),
            pa.chunked_array([ids.take(self._targets[keep])]),
            counts,
            signed_by="the matrix's weights" if (counts < 0).any() else None,
            unconnected=ids.filter(admitted),
        )

    def _parse_ids(self, identifiers: Identifiers, roster: Roster) -> pa.Array:
        if self.by_position and roster.order is not None:
            if len(roster.order) != self._size:
                raise DataError(
                    f"{roster.label} lists {len(roster.order):,} neurons, but {self.label} has {self._size:,}"
                )
            return roster.order
        ids = identifiers.parse(self._ids, 0)
        first = pc.index_in(ids, ids).to_numpy()
        if len(repeats := np.flatnonzero(first != np.arange(len(ids)))):
            raise DataError(f"{self.label}: the id {quoted(ids[repeats[0]])} is given twice")
        return ids
