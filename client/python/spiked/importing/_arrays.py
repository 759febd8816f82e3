"""Matrices in NumPy's and SciPy's forms, in memory or in files."""

from dataclasses import replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from spiked._extras import require
from spiked.importing._delays import find_delays
from spiked.importing._errors import DataError, listing
from spiked.importing._files import Part, reading
from spiked.importing._matrix import Entries, as_block
from spiked.importing._options import Options

ARRAY_FORMS = ("npy", "npz", "mtx")


def is_array(source: Any) -> bool:
    return hasattr(source, "tocoo") or (isinstance(source, np.ndarray) and source.dtype.names is None)


def array_entries(matrix: Any, label: str) -> Entries:
    if len(matrix.shape) != 2:
        raise DataError(f"{label}: its shape is {matrix.shape}, which is not square")
    if hasattr(matrix, "tocoo"):
        sparse = matrix.tocoo()
        return Entries(matrix.shape, sparse.row, sparse.col, sparse.data)
    dense = np.asarray(np.ma.filled(matrix, 0))
    rows, columns = np.nonzero(dense)
    return Entries(dense.shape, rows, columns, dense[rows, columns].astype(dense.dtype.newbyteorder("=")))


def stored_entries(part: Part, options: Options, notes: list[str]) -> Entries:
    with reading(part.label, f".{part.form}", KeyError), part.path.open("rb") as file:
        if part.form == "mtx":
            return array_entries(require("scipy.io", "data").mmread(file), part.label)
        if part.form == "npy":
            return array_entries(np.load(file), part.label)
        with np.lib.npyio.NpzFile(file) as archive:
            if "format" in archive:
                return array_entries(require("scipy.sparse", "data").load_npz(part.path), part.label)
            arrays = dict(archive)
    delay = find_delays(list(arrays), part.label, options, notes)
    delays = arrays.pop(list(arrays)[delay.column]) if delay else np.zeros(())
    dense = [values for values in arrays.values() if values.ndim == 2]
    if {"indptr", "targets", "weights"} <= arrays.keys():
        entries = _csr_entries(part.label, arrays["indptr"], arrays["targets"], arrays["weights"])
    elif len(dense) == 1 and len(arrays.keys() - {"ids", "names"}) == 1:
        entries = array_entries(dense[0], part.label)
    else:
        raise DataError(
            f"{part.label}: needs indptr, targets and weights, or one matrix, but has {listing(arrays)}"
        )
    if delay:
        is_csr = "indptr" in arrays
        if delays.shape != (arrays["weights"] if is_csr else dense[0]).shape:
            raise DataError(f"{part.label}: the delays' shape, {delays.shape}, is not that of the weights")
        listed = delays if is_csr else delays[entries.rows, entries.columns]
        entries = replace(
            entries, delays_ms=replace(delay, column=0).read(as_block(part.label, "delays", listed))
        )
    return replace(entries, row_labels=arrays.get("ids", arrays.get("names")))


def _csr_entries(label: str, indptr: NDArray[Any], targets: NDArray[Any], weights: NDArray[Any]) -> Entries:
    for name, values in (("indptr", indptr), ("targets", targets)):
        if values.ndim != 1 or values.dtype.kind not in "iu":
            raise DataError(f"{label}: {name} is not a list of integers")
    if weights.shape != targets.shape:
        raise DataError(f"{label}: {weights.size:,} weights for {len(targets):,} targets")
    degrees = np.diff(indptr.astype(np.int64))
    if not len(indptr) or indptr[0] != 0 or indptr[-1] != len(targets) or (degrees < 0).any():
        raise DataError(f"{label}: indptr does not rise from 0 to {len(targets):,}")
    size = len(degrees)
    beyond = (targets < 0) | (targets >= size)
    as_block(label, "targets", targets).refuse(0, beyond, f"is not one of the {size:,} neurons")
    return Entries((size, size), np.repeat(np.arange(size, dtype=np.uint32), degrees), targets, weights)
