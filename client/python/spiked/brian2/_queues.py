"""Spikes on their way, as the host keeps them between runs."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray

from ._arrays import BLOCK
from ._recipes import Recipe, Values

if TYPE_CHECKING:
    from ._deferred import Deferred

UNKNOWN = 2**31 - 1  # stands for the longest of delays that only the daemon has seen
_NONE: NDArray[np.int64] = np.zeros((2, 0), np.int64)
_OUT_OF_RANGE = "Synaptic delays must be from 0 to 2^31 time steps."


def _in_steps(seconds: Values, dt: float) -> Values:
    """Rounded as Brian2 does, and only one if all are known to be the same."""
    if isinstance(seconds, Recipe):
        if (number := seconds.number) is not None:
            return _in_steps(number, dt)
        # NaN becomes -1, so that the daemon refuses it.
        return seconds.passed_to(
            f"int(clip(floor({{}} / {float(dt)!r} + 0.5) + 1, 0, {UNKNOWN + 1})) - 1", np.int32
        )
    least, most = (float(it(seconds)) / dt + 0.5 if len(seconds) else 0 for it in (np.min, np.max))
    if not 0 <= least <= most < UNKNOWN:
        raise ValueError(_OUT_OF_RANGE)
    if int(least) == int(most):
        return np.array([most], np.int32)
    steps = np.empty(len(seconds), np.int32)
    for first in range(0, len(steps), BLOCK):
        steps[first : first + BLOCK] = np.divide(seconds[first : first + BLOCK], dt, dtype=np.float64) + 0.5
    return steps


class Queue:
    """Stands in for the spike queue of one pathway. Its arrays are replaced, never changed in place.

    `sent` has the age and the neuron of each spike, in steps of the source's clock: 0 for the last step. It
    holds only while the synapses, their delays and dt stay as they were. Otherwise the spikes move to `due`,
    which has the steps still to wait and the synapse of each arrival.

    While the longest delay is UNKNOWN, `sent` may also have spikes that have arrived everywhere.
    """

    def __init__(self, source_start: int, source_end: int, deferred: Deferred) -> None:
        self._deferred = deferred
        self._measured: dict[Recipe, NDArray[np.int32]] = {}  # the last that was needed
        self._state_tuple = (source_start, source_end)  # Brian2 caches statements by it
        self._restore_from_full_state(None)

    def get_capsule(self) -> None:
        """Brian2 asks for it on behalf of compiled code, of which there is none."""

    def _full_state(self) -> dict[str, Any]:
        return {name: getattr(self, name) for name in ("dt", "synapses", "delays", "sent", "due")}

    def _restore_from_full_state(self, state: Any) -> None:
        if state is not None and not isinstance(state, dict):
            raise NotImplementedError("spiked cannot restore the spike queues that another device stored")
        self.dt, self.synapses, self.sent, self.due = 0.0, 0, _NONE, _NONE
        self.delays: Values = np.zeros(1, np.int32)
        vars(self).update(state or {})
        self.longest = self._longest_known()

    def _longest_known(self) -> int:
        known = self._measured.get(self.delays) if isinstance(self.delays, Recipe) else self.delays
        return UNKNOWN if known is None else int(known.max())

    def _array(self, delays: Values) -> NDArray[np.int32]:
        if not isinstance(delays, Recipe):
            return delays
        if delays not in self._measured:
            (steps,) = self._deferred.evaluate(delays)
            least, most = steps.min(), steps.max()
            if not 0 <= least <= most < UNKNOWN:
                raise ValueError(_OUT_OF_RANGE)
            self._measured = {delays: steps[:1].copy() if least == most else steps}
        return self._measured[delays]

    def measure(self) -> NDArray[np.int32]:
        """Gives the delays as an array, which for a recipe is slow the first time."""
        delays = self._array(self.delays)
        self.longest = self._longest_known()
        self.sent = self.sent[:, self.sent[0] < self.longest]
        return delays

    def _has_delays(self, delays: Values) -> bool:
        if isinstance(delays, Recipe) and isinstance(self.delays, Recipe) and delays == self.delays:
            return True
        return np.array_equal(self._array(delays), self._array(self.delays))

    def prepare(self, seconds: Values, dt: float, sources: Values) -> None:
        delays = _in_steps(seconds, dt)
        self.sent = self.sent[:, self.sent[0] >= 0]  # Brian2 drops what a run's last step left unqueued
        if self.sent.size and (
            (dt, len(sources)) != (self.dt, self.synapses) or not self._has_delays(delays)
        ):
            self.spell_out(sources)
        if dt != self.dt:
            self.due = np.array([self.due[0] * (self.dt / dt) + 0.5, self.due[1]], np.int64)
        self.dt, self.synapses, self.delays = dt, len(sources), delays
        self.longest = self._longest_known()

    def spell_out(self, sources: Values) -> None:
        """Moves `sent` to `due`. Synapses are only ever added, so those that it knew are the first."""
        if not self.sent.size:
            return
        sources = self._deferred.evaluate(sources)[0] if isinstance(sources, Recipe) else sources
        sources, delays, arrivals = sources[: self.synapses], self.measure(), [self.due]
        ages, neurons = self.sent
        for age in np.unique(ages):
            reached = np.flatnonzero(np.isin(sources, neurons[ages == age]) & (delays > age))
            waits = np.broadcast_to(delays, sources.shape)[reached] - age - 1
            arrivals.append(np.array([waits, reached]))
        self.sent, self.due = _NONE, np.concatenate(arrivals, axis=1)
