"""Columns of delays, which a description can hold and a graph cannot."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from spiked.importing import _columns
from spiked.importing._cells import real_numbers
from spiked.importing._errors import DataError, listing, quoted
from spiked.importing._options import Options
from spiked.importing._table import Block

_DELAY = _columns.Role("delay", (".*(?:delay|latenc).*",))
_UNITS = {
    1.0: "ms msec millisecond milliseconds",
    1e3: "s sec secs second seconds",
    1e-3: "us \u03bcs usec microsecond microseconds",
    None: "step steps timestep timesteps tick ticks sample samples frame frames dt",
}


@dataclass(frozen=True)
class DelayColumn:
    column: int
    unit_ms: float

    def read(self, block: Block) -> NDArray[np.float64]:
        values = real_numbers(block, self.column)
        block.refuse(self.column, values < 0, "is a negative delay")
        return values * self.unit_ms


def find_delays(names: Sequence[str], label: str, options: Options, notes: list[str]) -> DelayColumn | None:
    """`names` has "" for each column that cannot be it."""
    found = _DELAY.matches(names)
    if not found:
        return None
    name = quoted(names[found[0]])
    if not options.for_description:
        raise DataError(
            f"{label}: {name} gives the edges delays, but a graph has none: its model has one delay for all "
            "edges. Remove it to import the graph without them or, in Python, pass for_description=True"
        )
    if len(found) > 1:
        raise DataError(f"{label}: {listing(names[i] for i in found)} could each be the delay; keep one")
    words = _columns.words(names[found[0]].replace("(s)", " s").replace("(S)", " s"))
    for unit_ms, spellings in _UNITS.items():
        if words.intersection(spellings.split()):
            if unit_ms is None:
                raise DataError(f"{label}: {name} counts steps of unknown length; give the delays in ms")
            return DelayColumn(found[0], unit_ms)
    notes.append(f"{name} names no unit: the delays are taken as ms")
    return DelayColumn(found[0], 1.0)
