"""Progress reports: to the caller's function, or on a bar."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from contextlib import contextmanager

from ._arguments import flag
from ._extras import require

Progress = bool | Callable[[int, int], None]
"""True for a bar on stderr, or a function that takes the work done and the whole."""


@contextmanager
def reporter(progress: Progress, total: int, unit: str) -> Iterator[Callable[[int], None]]:
    if callable(progress):
        yield lambda done: progress(done, total)
    elif flag(progress, "progress, unless it is a function,"):
        with require("tqdm.auto", "data").tqdm(total=total, unit=unit) as bar:
            yield lambda done: bar.update(done - bar.n)
    else:
        yield lambda done: None
