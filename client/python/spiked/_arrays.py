"""Between NumPy and the protocol's arrays. A value that does not fit its type is refused, never cast."""

from __future__ import annotations

from typing import Any

import numpy as np
from numpy.typing import ArrayLike, DTypeLike, NDArray

from ._arguments import wrong_type
from .errors import InvalidError
from .v1 import common_pb2 as pb

_TYPES: dict[np.dtype[Any], pb.DataType] = {
    np.dtype("u1"): pb.DATA_TYPE_U8,
    np.dtype("<i2"): pb.DATA_TYPE_I16,
    np.dtype("<u4"): pb.DATA_TYPE_U32,
    np.dtype("<u8"): pb.DATA_TYPE_U64,
    np.dtype("<f2"): pb.DATA_TYPE_F16,
    np.dtype("<u2"): pb.DATA_TYPE_BF16,  # NumPy has no BF16, so its bit patterns stand in
    np.dtype("<f4"): pb.DATA_TYPE_F32,
    np.dtype("<f8"): pb.DATA_TYPE_F64,
    np.dtype("<i4"): pb.DATA_TYPE_I32,
    np.dtype("<i8"): pb.DATA_TYPE_I64,
}
_DTYPES = {code: dtype for dtype, code in _TYPES.items()}
_LARGEST_SURE_INTEGER = 2**53


def _refuse(what: str, values: NDArray[Any], bad: NDArray[np.bool_], why: str) -> InvalidError:
    position = int(np.argmax(bad))
    return InvalidError(f"{what}: {values.flat[position]} at position {position} {why}")


def as_array(values: ArrayLike, what: str) -> NDArray[Any]:
    if hasattr(values, "_is_selection"):  # NumPy would take its ids for positions, edges or amounts
        raise wrong_type(values, what, "numbers")
    try:
        return np.asarray(values)
    except (TypeError, ValueError):
        raise wrong_type(values, what, "numbers, in rows of equal length") from None


def numbers(values: ArrayLike, what: str) -> NDArray[Any]:
    array = as_array(values, what)
    if array.dtype.kind not in "biuf":
        raise wrong_type(values, what, "numbers")
    return array


def integers(values: ArrayLike, dtype: DTypeLike, what: str) -> NDArray[Any]:
    """The same whole numbers in this type."""
    array = as_array(values, what)
    if array.dtype == dtype:
        return array
    listed = isinstance(values, list | tuple) or array.dtype == object
    if listed and array.dtype.kind in "fO":
        # NumPy turns a list into floats when only some of its integers need all 64 bits.
        array = np.array(values, dtype=object)
        if not all(isinstance(value, int | np.integer) for value in array.flat):
            array = numbers(array.tolist(), what)
    else:
        array = numbers(values, what)
    if array.dtype.kind == "f":
        doubtful = (array != np.rint(array)) | (np.abs(array) >= min(_LARGEST_SURE_INTEGER, _exact(array)))
        if doubtful.any():
            raise _refuse(what, array, doubtful, "is a float that is not surely a whole number")
    bounds = np.iinfo(np.dtype(dtype).name)
    if array.size and (int(array.min()) < bounds.min or int(array.max()) > bounds.max):
        outside = (array < bounds.min) | (array > bounds.max)
        raise _refuse(what, array, outside, f"is outside {bounds.min} to {bounds.max}")
    return array.astype(dtype)


def _exact(array: NDArray[Any]) -> int:
    """From here on, the array's float type cannot tell neighbouring integers apart."""
    return 2 << int(np.finfo(array.dtype).nmant)


def floats(values: ArrayLike, dtype: DTypeLike, what: str) -> NDArray[Any]:
    """The nearest values of this float type."""
    array = numbers(values, what)
    if array.dtype == dtype:
        return array
    with np.errstate(over="ignore"):
        rounded = array.astype(dtype)
    overflowed = np.isinf(rounded) & np.isfinite(array)
    if overflowed.any():
        raise _refuse(what, array, overflowed, f"is too large for {rounded.dtype}")
    return rounded


def reals(values: ArrayLike, what: str) -> NDArray[Any]:
    """As F32 if they are that already, and otherwise as F64."""
    array = numbers(values, what)
    return array if array.dtype == np.float32 else floats(array, np.float64, what)


def bfloat16(values: ArrayLike, what: str) -> NDArray[np.uint16]:
    """Bit patterns of the BF16 values nearest to these F32 values, ties to even."""
    single = floats(values, np.float32, what)
    bits = single.view(np.uint32)
    rounded = ((bits + 0x7FFF + (bits >> 16 & 1)) >> 16).astype(np.uint16)
    unfit = ~np.isfinite(single) | (rounded & 0x7F80 == 0x7F80)
    if unfit.any():
        raise _refuse(what, single, unfit, "is not finite as BF16")
    return rounded


def fill(message: pb.Array, array: NDArray[Any]) -> None:
    message.type = _TYPES[array.dtype]
    message.data = array.tobytes()


def pack(array: NDArray[Any]) -> pb.Array:
    return pb.Array(type=_TYPES[array.dtype], data=array.tobytes())


def unpack(message: pb.Array, if_missing: DTypeLike = np.uint8) -> NDArray[Any]:
    """A read-only view of the message's data."""
    return np.frombuffer(message.data, _DTYPES.get(message.type, if_missing))


def unpack_signed(message: pb.Array, stored_as: type[np.uint32] | type[np.uint64]) -> NDArray[Any]:
    """As `unpack`, for counts and positions. They are far below the sign bit, and users subtract them."""
    values = unpack(message, stored_as)
    return values.view(f"<i{values.itemsize}")
