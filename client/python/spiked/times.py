"""Times, which are counted in steps unless they are given as `ms(...)`."""

from __future__ import annotations

import math
from dataclasses import dataclass
from functools import lru_cache
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import ArrayLike, NDArray

from ._arguments import positive, real, whole
from ._arrays import floats, integers
from .errors import InvalidError


@dataclass(frozen=True, eq=False)
class Milliseconds:
    """What `ms` returns."""

    value: NDArray[np.float64]

    def __repr__(self) -> str:
        return f"ms({self.value.tolist()})"


Time: TypeAlias = "int | Milliseconds"


def ms(value: ArrayLike) -> Milliseconds:
    """A time or times in milliseconds, for wherever steps are wanted. Each must be whole steps."""
    return Milliseconds(np.array(floats(value, np.float64, "a time in ms")))


def step_array(times: ArrayLike | Milliseconds, dt_ms: float, what: str) -> NDArray[np.uint64]:
    if not isinstance(times, Milliseconds):
        return integers(times, np.uint64, what)
    with np.errstate(all="ignore"):
        exact = times.value / dt_ms
        fits = (exact >= 0) & (exact < 2**53) & (abs(exact - np.rint(exact)) <= 1e-6 + 1e-12 * exact)
    if not fits.all():
        raise InvalidError(
            f"{what}: {times.value[~fits].flat[0]} ms is not a whole number of steps of {dt_ms} ms, from 0 up"
        )
    return np.asarray(np.rint(exact), np.uint64)


@lru_cache(64, typed=True)  # a loop asks for the same every period
def _steps_in(length_ms: float, dt_ms: float, what: str) -> int:
    return int(step_array(ms(length_ms), dt_ms, what))


def in_steps(time: Any, dt_ms: float, what: str, bits: int = 64) -> int:
    """For a field of this width."""
    if isinstance(time, Milliseconds):
        time = (
            step_array(time, dt_ms, what)[()]
            if time.value.ndim
            else _steps_in(float(time.value), dt_ms, what)
        )
    return whole(time, what, bits)


def period(time: Any, dt_ms: float, what: str, bits: int = 64) -> int:
    """The same, where there must be at least one step."""
    return positive(in_steps(time, dt_ms, what, bits), what, bits)


def duration(steps: Time | None, seconds: float | None, dt_ms: float) -> int:
    """A length given by either keyword, in steps."""
    if (steps is None) == (seconds is None):
        raise InvalidError("give the length as either steps or seconds")
    if seconds is None:
        return in_steps(steps, dt_ms, "steps")
    seconds = real(seconds, "seconds")
    exact = seconds * 1000 / dt_ms if dt_ms > 0 else math.nan
    if not math.isfinite(exact) or not math.isclose(exact, round(exact), rel_tol=1e-9):
        raise InvalidError(f"{seconds} s is not a whole number of steps of {dt_ms} ms")
    return whole(round(exact), "the length in steps")
