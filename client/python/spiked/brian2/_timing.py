"""Brian2's clocks in terms of the daemon's steps.

A *tick* is the longest time of which every clock's times are multiples. Network operations cut a tick into
*segments*, and the daemon takes one step for each.
"""

from __future__ import annotations

import math
from collections.abc import Iterable
from fractions import Fraction
from typing import Any

import numpy as np
from brian2 import BrianObject, Clock
from numpy.typing import NDArray

from . import _terms as terms
from ._code import refusal
from ._terms import Term

NEVER = 2**62
_MOST_TICKS_IN_SHORTEST_DT = 1000
_MOST_STEPS_IN_DT = 2**32 - 1


def runs_in_python(thing: Any) -> bool:
    return thing.__class__.run is not BrianObject.run  # `type` would not see through a weak proxy


def _clock_of(thing: Any) -> Any:
    return thing.clock.variables["t"].owner  # `defaultclock` is a proxy


def _times(clock: Any) -> NDArray[np.float64]:
    """A clock's dt or, if it has none, the times that it lists."""
    times = [clock.dt_] if isinstance(clock, Clock) else clock.variables["times"].get_value()[:-1]
    return np.array(times, np.float64)


class Timing:
    """`things` are a network's sorted objects. The daemon's step 0 is the tick `origin`."""

    def __init__(self, things: Iterable[Any]) -> None:
        things = list(things)
        self.origin = 0
        self.segment: dict[str, int] = {}  # by name; an operation runs before the segment that it has here
        self.operations: list[Any] = []
        self._cut([thing for thing in things if thing.active])
        self.clocks = {thing.clock.id: _clock_of(thing) for thing in things}
        self.listed: dict[Any, NDArray[np.int64]] = {}  # the ticks of each clock without a dt, and NEVER
        self._ticks: dict[Any, int] = {}
        self._measure(things)

    def _cut(self, active: list[Any]) -> None:
        current, filled = 0, False
        for thing in active:
            if runs_in_python(thing):
                self.operations.append(thing)
                current, filled = current + filled, False
            elif thing.code_objects:
                filled = True
            self.segment[thing.name] = current
        self.segments = max(current + filled, 1)

    def _measure(self, things: list[Any]) -> None:
        shortest = min((it.dt_ for it in self.clocks.values() if isinstance(it, Clock)), default=1e-4)
        parts = 1
        for thing in things:
            for exact in _times(_clock_of(thing)) / shortest:
                ratio = Fraction(exact).limit_denominator(_MOST_TICKS_IN_SHORTEST_DT)
                parts = math.lcm(parts, ratio.denominator)
                if not math.isclose(ratio, exact, rel_tol=1e-12) or parts > _MOST_TICKS_IN_SHORTEST_DT:
                    why = f"its clock's {exact * shortest:g} s is no simple fraction of the other clocks' dt"
                    raise refusal(thing.name, why)
        self.tick_seconds = shortest / parts
        for thing in things:
            key, ticks = thing.clock.id, np.rint(_times(_clock_of(thing)) / self.tick_seconds)
            if not isinstance(_clock_of(thing), Clock):
                self.listed[key] = np.append(ticks.astype(np.int64), NEVER)
            self._ticks[key] = 1 if key in self.listed else int(ticks[0])
            if self.every(thing.clock) > _MOST_STEPS_IN_DT:
                raise refusal(thing.name, f"its dt of {thing.clock.dt} is more than 2^32 of the shortest")

    def ticks(self, clock: Any) -> int:
        """In one step of the clock's; 1 if it lists its times."""
        return self._ticks[clock.id]

    def every(self, clock: Any) -> int:
        """The daemon's steps in one of the clock's."""
        return self.ticks(clock) * self.segments

    def phase(self, thing: Any) -> int:
        return (self.segment[thing.name] + self.step_of(0)) % self.every(thing.clock)

    def step_of(self, tick: int) -> int:
        return (tick - self.origin) * self.segments

    @staticmethod
    def timestep(clock: Any) -> int:
        return int(clock.variables["timestep"].get_value()[0])

    def _tick_of(self, clock: Any, timestep: int) -> int:
        listed = self.listed.get(clock.id)
        return int(timestep) * self.ticks(clock) if listed is None else int(listed[timestep])

    def _timestep_at(self, clock: Any, tick: int) -> int:
        listed = self.listed.get(clock.id)
        return -(-tick // self.ticks(clock)) if listed is None else int(np.searchsorted(listed, tick))

    def next_tick(self, clock: Any, tick: int) -> int:
        """The first on which the clock runs, from this one on."""
        return self._tick_of(clock, self._timestep_at(clock, tick))

    def present(self) -> int:
        """The next tick on which any clock runs."""
        return min(self._tick_of(clock, self.timestep(clock)) for clock in self.clocks.values())

    def end(self) -> int:
        return min(self._tick_of(clock, clock._i_end) for clock in self.clocks.values())

    def set_clocks(self, tick: int) -> float:
        """Between its own steps, a clock shows the time of its next. Returns the earliest."""
        times = []
        for key, clock in self.clocks.items():
            timestep = self._timestep_at(clock, tick)
            times.append(
                clock.variables["times"].get_value()[timestep] if key in self.listed else timestep * clock.dt_
            )
            clock.variables["timestep"].set_value(timestep)
            clock.variables["t"].set_value(times[-1])
        return float(min(times))

    def read(self, variable: Any) -> Term | None:
        """A running clock's `t` or `timestep`, as `set_clocks` would leave it. None for anything else."""
        for clock in self.clocks.values():
            if clock.id in self.listed and variable in clock.variables.values():
                raise refusal(clock.name, "the model reads the time of this clock, which has no dt")
            if variable is clock.variables["timestep"]:
                return self.timestep_term(clock)
            if variable is clock.variables["t"]:
                return terms.arithmetic(self.timestep_term(clock), "*", terms.literal(clock.dt_))
        return None

    def timestep_term(self, clock: Any) -> Term:
        """The tick, for a clock that lists its times."""
        every = self.every(clock)
        step = terms.shifted(Term("step", "integer"), every - self.segments - self.step_of(0))
        return terms.arithmetic(step, "//", terms.literal(every)) if every > 1 else step
