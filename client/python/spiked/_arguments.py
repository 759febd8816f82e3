"""Checks of single arguments, which name the one at fault."""

from __future__ import annotations

import operator
import os
import reprlib
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any, TypeVar, cast

import numpy as np

from ._hints import near
from .errors import InvalidError, WrongTypeError

K = TypeVar("K")
T = TypeVar("T")
Keywords = TypeVar("Keywords", bound=Mapping[str, object])


def wrong_type(value: object, what: str, wanted: str) -> WrongTypeError:
    shown = "None" if value is None else f"{type(value).__name__} ({reprlib.repr(value)})"
    return WrongTypeError(f"{what} must be {wanted}, not {shown}")


def whole(value: Any, what: str, bits: int = 64) -> int:
    """An unsigned integer for a field of this width."""
    try:
        number = operator.index(value)
    except TypeError:
        number = None
    if number is None or isinstance(value, bool):
        raise wrong_type(value, what, "a whole number")
    if not 0 <= number < 1 << bits:
        raise InvalidError(f"{what} must be from 0 to {(1 << bits) - 1}, not {number}")
    return number


def real(value: Any, what: str) -> float:
    """Any single number, such as a NumPy scalar. Unlike `float`, it refuses text."""
    if not isinstance(value, str | bytes | complex):
        try:
            return float(value)
        except (TypeError, ValueError):
            pass
        except OverflowError:
            raise InvalidError(f"{what} is too large for a float") from None
    raise wrong_type(value, what, "a number")


def flag(value: object, what: str) -> bool:
    if not isinstance(value, int | np.integer | np.bool_) or value not in (0, 1):
        raise wrong_type(value, what, "True or False")
    return bool(value)


def text(value: object, what: str) -> str:
    if not isinstance(value, str):
        raise wrong_type(value, what, "text")
    return value


def file_path(value: object, what: str = "path") -> Path:
    if not isinstance(value, str | os.PathLike):
        raise wrong_type(value, what, "a file's path")
    return Path(value)


def milliseconds(seconds: float, what: str) -> int:
    """For a 32-bit field. A longer time, infinity included, becomes the longest that fits."""
    if not (seconds := real(seconds, what)) >= 0:
        raise InvalidError(f"{what} must be 0 or more, not {seconds}")
    return round(min(seconds * 1000, 2**32 - 1))


def positive(value: Any, what: str, bits: int = 64) -> int:
    """For a field in which the protocol would take 0 for the default."""
    if not (number := whole(value, what, bits)):
        raise InvalidError(f"{what} must be at least 1")
    return number


def instance(value: object, kind: type[T], what: str) -> T:
    if not isinstance(value, kind):
        raise wrong_type(value, what, f"of type {kind.__name__}")
    return value


def each(values: Iterable[T], what: str) -> list[T]:
    """The members of a list or other iterable. Text and dictionaries, which also iterate, are refused."""
    if isinstance(values, str | bytes | Mapping) or not np.iterable(values):
        raise wrong_type(values, what, "a list")
    return list(values)


def by_key(value: Mapping[K, T] | None, what: str) -> Iterable[tuple[K, T]]:
    """The items of a dictionary; none for None."""
    if value is None:
        return ()
    if not isinstance(value, Mapping):
        raise wrong_type(value, what, "a dictionary")
    return value.items()


def by_name(value: Mapping[str, T] | None, what: str) -> list[tuple[str, T]]:
    return [(text(name, f"each key of {what}"), item) for name, item in by_key(value, what)]


def given_keywords(keywords: Keywords, known: Iterable[str]) -> Keywords:
    """Those that are not None, which stands for a keyword left out. An unknown keyword is refused."""
    for key in keywords.keys() - known:
        raise WrongTypeError(f"unexpected keyword {key!r}; {near(key, known)}")
    return cast(Keywords, {key: value for key, value in keywords.items() if value is not None})
