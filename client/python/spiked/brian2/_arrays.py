"""The host's arrays: their types in the daemon, comparing them, and putting them in messages."""

from __future__ import annotations

from typing import Any

import numpy as np
from numpy.typing import NDArray

from spiked._arrays import pack
from spiked.v1 import common_pb2
from spiked.v1 import description_pb2 as pb

from ._terms import kind_of

BLOCK = 1 << 16  # going by blocks allocates nothing large
_TYPES = {
    np.dtype(np.float64): pb.FIELD_TYPE_F64,
    np.dtype(np.float32): pb.FIELD_TYPE_F32,
    np.dtype(np.int32): pb.FIELD_TYPE_I32,
    np.dtype(np.int64): pb.FIELD_TYPE_I64,
    np.dtype(np.uint8): pb.FIELD_TYPE_BOOL,
}


def stored_type(dtype: Any) -> np.dtype[Any]:
    if kind_of(dtype) == "boolean":
        return np.dtype(np.uint8)
    narrow, wide = (np.float32, np.float64) if kind_of(dtype) == "real" else (np.int32, np.int64)
    return np.dtype(narrow if np.can_cast(dtype, narrow) else wide)


def new_field(name: str, dtype: Any, **details: Any) -> pb.Field:
    # Brian2 goes on with NaN, and warns after the run.
    return pb.Field(name=name, type=_TYPES[stored_type(dtype)], unchecked=kind_of(dtype) == "real", **details)


def has_same_bits(values: NDArray[Any], others: NDArray[Any]) -> bool:
    if len(values) != len(others):
        return False
    values, others = (it.view(f"u{it.itemsize}") for it in (values, others))
    blocks = (slice(start, start + BLOCK) for start in range(0, len(values), BLOCK))
    return all(np.array_equal(values[block], others[block]) for block in blocks)


def fill(message: common_pb2.Array, values: NDArray[Any]) -> NDArray[Any]:
    """Returns a copy of the values, which costs nothing more."""
    message.type, message.data = pack(values[:0]).type, (data := values.tobytes())
    return np.frombuffer(data, values.dtype)
