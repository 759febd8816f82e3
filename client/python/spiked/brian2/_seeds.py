"""Seeds for the daemon. They come from NumPy's generator, which is the one that Brian2 seeds and stores.

The daemon's draws depend on its seed and its step, so a seed must never meet a step twice.
"""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from ._timing import Timing


def new_seed() -> int:
    return int(np.random.randint(2**64, dtype=np.uint64))


def _numpy_state() -> bytes:
    _, key, *rest = np.random.get_state()
    return np.asarray(key).tobytes() + repr(rest).encode()


@dataclass
class Seeds:
    """One seed serves run after run, until time goes back or NumPy's generator is seeded or used."""

    origin: int | None = 0  # the tick of the daemon's step 0; None for that of the next run with draws
    value: int = 0
    unused_step: int = 0
    numpy: bytes = b""

    def origin_for(self, tick: int) -> int:
        """Steps count from Brian2's `seed`, so that it repeats the noise whenever it is called."""
        if self.origin is None:
            self.origin = tick
        elif self.origin > tick:
            self.origin, self.numpy = 0, b""
        return self.origin

    def seed_for(self, timing: Timing, tick: int) -> int:
        if timing.step_of(tick) < self.unused_step or self.numpy != _numpy_state():
            self.value = new_seed()
            self.numpy = _numpy_state()
        return self.value
