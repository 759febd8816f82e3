"""Spikes on their way, as the host keeps them between runs."""

from __future__ import annotations

from typing import Any

import numpy as np
from numpy.typing import NDArray

_BLOCK = 1 << 16
_NONE: NDArray[np.int64] = np.zeros((2, 0), np.int64)


def _in_steps(seconds: NDArray[Any], dt: float) -> NDArray[np.int32]:
    """Rounded as Brian2 does, and only one if all are the same."""
    least, most = (float(it(seconds)) / dt + 0.5 if len(seconds) else 0 for it in (np.min, np.max))
    if not 0 <= least <= most < 2**31:
        raise ValueError("Synaptic delays must be from 0 to 2^31 time steps.")
    if int(least) == int(most):
        return np.array([most], np.int32)
    steps = np.empty(len(seconds), np.int32)
    for first in range(0, len(steps), _BLOCK):  # so that no large temporary is made
        steps[first : first + _BLOCK] = np.divide(seconds[first : first + _BLOCK], dt, dtype=np.float64) + 0.5
    return steps


class Queue:
    """Stands in for the spike queue of one pathway. Its arrays are replaced, never changed in place.

    `sent` has the age and the neuron of each spike, in steps of the source's clock: 0 for the last step. It
    holds only while the synapses, their delays and dt stay as they were. Otherwise the spikes move to `due`,
    which has the steps still to wait and the synapse of each arrival.
    """

    def __init__(self, source_start: int, source_end: int) -> None:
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
        self.delays: NDArray[np.int32] = np.zeros(1, np.int32)  # one, if all are the same
        vars(self).update(state or {})

    @property
    def longest(self) -> int:
        return int(self.delays.max())

    def prepare(self, seconds: NDArray[Any], dt: float, sources: NDArray[Any]) -> None:
        delays = _in_steps(seconds, dt)
        self.sent = self.sent[:, self.sent[0] >= 0]  # Brian2 drops what a run's last step left unqueued
        if (dt, len(sources)) != (self.dt, self.synapses) or not np.array_equal(delays, self.delays):
            self.spell_out(sources)
        if dt != self.dt:
            self.due = np.array([self.due[0] * (self.dt / dt) + 0.5, self.due[1]], np.int64)
        self.dt, self.synapses, self.delays = dt, len(sources), delays

    def spell_out(self, sources: NDArray[Any]) -> None:
        """Moves `sent` to `due`. Synapses are only ever added, so those that it knew are the first."""
        sources, arrivals = sources[: self.synapses], [self.due]
        ages, neurons = self.sent
        for age in np.unique(ages):
            reached = np.flatnonzero(np.isin(sources, neurons[ages == age]) & (self.delays > age))
            waits = np.broadcast_to(self.delays, sources.shape)[reached] - age - 1
            arrivals.append(np.array([waits, reached]))
        self.sent, self.due = _NONE, np.concatenate(arrivals, axis=1)
