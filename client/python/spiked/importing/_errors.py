"""What the importer raises, and the wording that its messages share."""

from collections.abc import Iterable
from itertools import islice

from spiked.errors import SpikedError


class DataError(SpikedError, ValueError):
    """A file or table cannot be read as it is. The message names the place and the cause."""


class DataWarning(UserWarning):
    """The import went through, with something that its user should know."""


def option(name: str, value: str | None = None) -> str:
    """An option as both the function and the command spell it."""
    flag = "--" + name.replace("_", "-")
    if value is None:
        return f"{name}= or {flag}"
    if value == "True":
        return f"{name}=True or {flag}"
    return f"{name}={value!r} or {flag} {value}"


def quoted(value: object, limit: int = 60) -> str:
    """A cell for a message: short, and with control characters escaped."""
    text = str(value)
    return repr(text if len(text) <= limit else text[:limit] + "...")


def listing(values: Iterable[object], limit: int = 12) -> str:
    first = [quoted(value) for value in islice(values, limit + 1)]
    return ", ".join(first[:limit]) + (", ..." if len(first) > limit else "")
