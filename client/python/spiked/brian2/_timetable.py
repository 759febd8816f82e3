"""Listed times for each neuron or edge: a spike generator's spikes, and arrivals that no history can hold."""

from __future__ import annotations

from typing import Any

import numpy as np
from numpy.typing import NDArray

from ._layout import Owner
from ._terms import Term

DUE = Term("_due", "boolean")
_LEAST_ENTRIES = 1024


def timetable(
    owner: Owner, elements: NDArray[Any], times: NDArray[Any], clock: Term, now: int, period: int = 0
) -> list[str]:
    """Statements that set DUE where `clock`, which is at `now`, has reached a time of the element's.

    Each element keeps its place in one table, which is sorted by element and then by time.
    """
    order = np.lexsort((times, elements))
    elements, times = elements[order], times[order].astype(np.int64)
    # With room to spare, most other lists fit the same network. The last entry is never due.
    length = max(1 << len(times).bit_length(), _LEAST_ENTRIES)
    table, following = np.full(length, np.iinfo(np.int64).max), np.arange(1, length + 1)
    table[: len(times)] = times

    starts = np.searchsorted(elements, np.arange(owner.count + 1))
    starts, ends = starts[:-1], starts[1:]
    afterwards = np.where((starts < ends) & bool(period), starts, length - 1)
    following[ends[starts < ends] - 1] = afterwards[starts < ends]
    passed = np.bincount(elements[times < (now % period if period else now)], minlength=owner.count)
    places = np.where(starts + passed < ends, starts + passed, afterwards)

    time = owner.add("_times", np.int64, get=lambda: table, length=length).path
    after = owner.add("_following", np.int32, get=lambda: following, length=length).path
    place = owner.add("_place", np.int32, get=lambda: places, assigned=True).name
    test = f"== {clock} % {period}" if period else f"<= {clock}"
    return [f"{DUE} = {time}[{place}] {test}", f"{place} = {after}[{place}] if {DUE}"]
