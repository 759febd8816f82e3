"""The samples of one variable of one population."""

from __future__ import annotations

from dataclasses import dataclass, field
from typing import Any

import numpy as np

from ._values import Array


@dataclass(eq=False)
class Trace:
    """Sample n is the value at the beginning of step `start + n * every`."""

    population: Any
    variable: str
    positions: Array  # ascending
    start: int
    every: int = 1
    _chunks: list[tuple[int, Array, Array]] = field(default_factory=list)

    def is_due(self, step: int) -> bool:
        return (step - self.start) % self.every == 0

    def add(self, steps: Array, values: Array) -> None:
        """Keeps those that are due, of evenly spaced samples x neurons."""
        due = np.flatnonzero((steps - self.start) % self.every == 0)
        if len(due):
            if not steps[0]:  # nothing has run, and the first state may have changed
                self._chunks.clear()
            self._chunks.append(
                ((int(steps[due[0]]) - self.start) // self.every, self.positions, values[due])
            )

    def samples(self, now: int, positions: Array | None = None) -> Array:
        """Samples x neurons, with NaN from before a neuron was recorded."""
        positions = self.positions if positions is None else positions
        samples = np.full(((now - self.start) // self.every + 1, len(positions)), np.nan)
        # Where runs meet, the earlier one's sample stands.
        for first, had, values in reversed(self._chunks):
            _, columns, kept = np.intersect1d(positions, had, assume_unique=True, return_indices=True)
            samples[first : first + len(values), columns] = values[:, kept]
        return samples

    def clear(self, now: int) -> None:
        """Begins again with the present sample."""
        last = [
            (0, had, v[-1:]) for first, had, v in self._chunks[-1:] if self._step(first + len(v) - 1) == now
        ]
        self.start, self._chunks = now, last

    def _step(self, sample: int) -> int:
        return self.start + sample * self.every
