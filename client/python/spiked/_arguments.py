"""Checks of single arguments, which name the one at fault."""

from __future__ import annotations

import math
import operator
from collections.abc import Iterable, Mapping
from typing import Any, TypeVar

from .errors import InvalidError

K = TypeVar("K")
T = TypeVar("T")


def whole(value: Any, what: str, bits: int = 64) -> int:
    """An unsigned integer for a field of this width."""
    try:
        number = operator.index(value)
    except TypeError:
        raise InvalidError(f"{what} must be a whole number, not {value!r}") from None
    if not 0 <= number < 1 << bits:
        raise InvalidError(f"{what} must be from 0 to {(1 << bits) - 1}, not {number}")
    return number


def milliseconds(seconds: float, what: str) -> int:
    """For a 32-bit field. A longer time, infinity included, becomes the longest that fits."""
    if not seconds >= 0:
        raise InvalidError(f"{what} must be 0 or more, not {seconds}")
    return round(min(seconds * 1000, 2**32 - 1))


def positive(value: Any, what: str, bits: int = 64) -> int:
    """For a field in which the protocol would take 0 for the default."""
    if not (number := whole(value, what, bits)):
        raise InvalidError(f"{what} must be at least 1")
    return number


def instance(value: object, kind: type[T], what: str) -> T:
    if not isinstance(value, kind):
        raise InvalidError(f"{what} must be of type {kind.__name__}, not {type(value).__name__}")
    return value


def by_key(value: Mapping[K, T], what: str) -> Iterable[tuple[K, T]]:
    if not isinstance(value, Mapping):
        raise InvalidError(f"{what} must be a dictionary, not {type(value).__name__}")
    return value.items()


def duration(steps: int | None, seconds: float | None, dt_ms: float) -> int:
    """A length given in either unit, in steps."""
    if (steps is None) == (seconds is None):
        raise InvalidError("give the length as either steps or seconds")
    if seconds is None:
        return whole(steps, "steps")
    exact = seconds * 1000 / dt_ms if dt_ms > 0 else math.nan
    if not math.isfinite(exact) or not math.isclose(exact, round(exact), rel_tol=1e-9):
        raise InvalidError(f"{seconds} s is not a whole number of steps of {dt_ms} ms")
    return whole(round(exact), "the length in steps")
