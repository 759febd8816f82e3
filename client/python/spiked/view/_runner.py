"""Run, Pause and the speed.

A network without a clock is stepped from here. Unlike a clock, that is never refused for being too fast, lets
traces change at any time, and cannot outlive the viewer.
"""

from __future__ import annotations

import math
import threading
import time

from spiked._arguments import real
from spiked.errors import (
    ConflictError,
    DisconnectedError,
    InvalidError,
    SpikedError,
    StaleEpochError,
    UnavailableError,
)
from spiked.network import Network
from spiked.v1 import network_pb2 as pb
from spiked.view._script import Script
from spiked.view._traces import Traces

_STEP_SECONDS = 0.025  # from one Step to the next; at top speed, twice this
_MOST_LAG_SECONDS = 0.25  # that is made up for


def _checked(speed: float) -> float:
    if not (speed := real(speed, "speed")) > 0:
        raise InvalidError(f"speed must be above 0, not {speed}")
    return speed


class Runner:
    def __init__(self, network: Network, traces: Traces, script: Script) -> None:
        self._network, self._traces, self._script = network, traces, script
        self.lock = threading.RLock()
        self._thread: threading.Thread | None = None
        self._stopping = threading.Event()
        self.speed = 1.0
        self.failure = ""  # why it last stopped by itself

    @property
    def is_stepping(self) -> bool:
        return (thread := self._thread) is not None and thread.is_alive()

    def _step(self, step: int) -> None:
        seconds_a_step, due, affordable = self._network.dt_ms / 1000, time.monotonic(), 1.0
        paced_for, quickest = self.speed, math.inf
        try:
            while not self._stopping.wait(min(due - time.monotonic(), _STEP_SECONDS)):
                start, speed, asked = time.monotonic(), self.speed, self._traces.keywords()
                if speed != paced_for:
                    due, paced_for = start, speed
                if start < due:
                    continue
                steps = max(round(min(speed * _STEP_SECONDS / seconds_a_step, affordable)), 1)
                result = self._network.step(steps, expected_step=step, **asked)
                self._traces.take(asked, result)
                step, now = result.step, time.monotonic()
                # The quickest Step tells the round trip, which a distant daemon should not spend its time on.
                quickest = min(quickest, now - start)
                affordable = steps * min(2 * max(_STEP_SECONDS, quickest) / (now - start), 4)
                if asked:  # traces come only when a Step ends, and must not trail the spikes by much
                    affordable = min(affordable, self._traces.window / 4)
                due = max(due + steps * seconds_a_step / speed, now - _MOST_LAG_SECONDS)
        except (DisconnectedError, UnavailableError, StaleEpochError):
            pass  # the page tells of these already
        except ConflictError:
            self.failure = "Paused, because another client is running the network."
        except SpikedError as error:
            self.failure = f"Paused: {error}"
        self._script.end_run(step)

    def stop(self) -> None:
        with self.lock:
            self._stopping.set()
            if self._thread is not None:
                self._thread.join()

    def _note_speed(self) -> None:
        period = max(round(min(self.speed, 100) * 10 / self._network.dt_ms), 1)
        like = (
            "at top speed" if math.isinf(self.speed) else f"like start_clock({period}, speed={self.speed:g})"
        )
        self._script.add(f"# Running {like}")

    def run(self, speed: float) -> None:
        with self.lock:
            info, speed = self._network.info(), _checked(speed)
            self.failure = ""
            if info.clock.state != pb.CLOCK_STATE_OFF:
                self._network.clock().resume()
                self._script.add("network.clock().resume()")
                return
            self.speed = speed
            if not self.is_stepping:
                if info.target_step > info.step:
                    raise ConflictError("another client is running the network")
                self._stopping.clear()
                self._script.begin_run(info.step)
                self._note_speed()
                self._thread = threading.Thread(target=self._step, args=(info.step,), daemon=True)
                self._thread.start()

    def pause(self) -> None:
        with self.lock:
            self.stop()
            if self._network.info().clock.state != pb.CLOCK_STATE_OFF:
                self._network.clock().pause()
                self._script.add("network.clock().pause()")

    def set_speed(self, speed: float) -> None:
        with self.lock:
            clock, speed = self._network.info().clock, _checked(speed)
            if clock.state != pb.CLOCK_STATE_OFF:
                self._restart_clock(clock, speed)
                return
            self.speed = speed
            if self.is_stepping:
                self._note_speed()

    def _restart_clock(self, before: pb.ClockInfo, speed: float) -> None:
        """A clock's speed is fixed, and stopping one would end the loop of whoever reads its frames."""
        network, clock = self._network, self._network.clock()
        if clock._query.message.ByteSize():
            raise ConflictError("the network's clock feeds a closed loop, so only that can change its speed")
        if math.isinf(speed):
            raise InvalidError("the network is on a clock, which needs a set speed")
        steps, paused = before.period_steps, before.state != pb.CLOCK_STATE_RUNNING
        clock.stop()
        try:
            network.start_clock(steps, speed=speed, paused=paused)
        except SpikedError:
            network.start_clock(steps, speed=clock_speed(before, network.dt_ms), paused=paused)
            raise
        options = f"speed={speed:g}" + ", paused=True" * paused
        self._script.add("network.clock().stop()", f"network.start_clock({steps}, {options})")


def clock_speed(clock: pb.ClockInfo, dt_ms: float) -> float:
    return clock.period_steps * dt_ms * 1e6 / clock.period_ns
