"""Clauses for error messages, which offer what the user may have meant."""

import difflib
from collections.abc import Iterable

_MOST_NEAR, _MOST_LISTED = 5, 10


def listed(texts: list[str]) -> str:
    more = f" and {len(texts) - _MOST_LISTED} more" if len(texts) > _MOST_LISTED else ""
    return ", ".join(map(repr, texts[:_MOST_LISTED])) + more if texts else "none"


def near(text: str, known: Iterable[str]) -> str:
    """A clause that offers the known texts most like this one."""
    folded = {candidate.casefold(): candidate for candidate in known}
    containing = sorted((key for key in folded if text.casefold() in key), key=len)
    keys = dict.fromkeys(containing + difflib.get_close_matches(text.casefold(), folded, _MOST_NEAR))
    if keys:
        return "near: " + listed([folded[key] for key in keys][:_MOST_NEAR])
    return "there are " + listed(list(folded.values()))
