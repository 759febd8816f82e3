"""One call of `Network.run`: the daemon's steps, with network operations and reports between them."""

from __future__ import annotations

import signal
import sys
import threading
import time
from collections import defaultdict
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from typing import TYPE_CHECKING, Any

from brian2 import Network, second
from brian2.core.network import TextReport

from spiked.errors import InvalidError, LimitError, SpikedError

from ._leg import Leg
from ._model import Model
from ._timing import Timing

if TYPE_CHECKING:
    from ._device import SpikedDevice

_SECONDS_IN_A_CALL = 0.2  # so long may Ctrl-C or a report have to wait
_FIRST_TICKS = 16
_MOST_GROWTH = 16


def _reporter(report: Any) -> Any:
    if report is None or callable(report):
        return report
    if not isinstance(report, str):
        raise TypeError(f"report must be 'text', 'stdout', 'stderr' or a function, not a {type(report)}")
    if report not in ("text", "stdout", "stderr"):
        raise ValueError(f'Do not know how to handle report argument "{report}".')
    return TextReport(sys.stderr if report == "stderr" else sys.stdout)


class Run:
    """Of a prepared network. `seconds` has each operation's time, and the steps' under the network's name."""

    def __init__(self, device: SpikedDevice, network: Any, duration: Any, report: Any, period: float) -> None:
        self._device, self._network, self._things = device, network, network.sorted_objects
        self._start, self._duration = network.t, duration
        self._report, self._report_period = _reporter(report), period
        self._began = self._reported = time.perf_counter()
        self._timing = Timing(self._things)
        self._tick, self._end = self._timing.present(), self._timing.end()
        self._stride, self._interrupted = _FIRST_TICKS, False
        self.seconds = defaultdict[str, float](float)

    def go(self) -> None:
        model = self._model()  # even a run of no length refuses what cannot run
        # As in standalone mode, it leaves out making the network and fetching its final state.
        self._device._last_run_time = 0.0
        self._tell(0.0)
        Network._globally_running = True
        try:
            while self._goes_on(self._end):
                self._run_leg(model)
                if self._goes_on(self._end):
                    model = self._model()
        finally:
            Network._globally_running = False
        if self._interrupted:
            raise KeyboardInterrupt
        if not self._is_stopped():
            self._network.t_ = float(self._start + self._duration)
        self._device._last_run_completed_fraction = self._fraction()
        self._tell(self._fraction())

    def _model(self) -> Model:
        model = Model(self._things, self._timing)
        if (
            model.layout.draws
            and (origin := self._device.seeds.origin_for(self._tick)) != self._timing.origin
        ):
            self._timing.origin = origin
            return Model(self._things, self._timing)
        return model

    def _is_stopped(self) -> bool:
        return bool(self._network._stopped or Network._globally_stopped or self._interrupted)

    def _goes_on(self, end: int) -> bool:
        return self._tick < end and not self._is_stopped()

    def _fraction(self) -> float:
        return float((self._network.t - self._start) / self._duration) if self._duration > 0 else 1.0

    def _tell(self, fraction: float) -> None:
        self._reported = time.perf_counter()
        if self._report is not None:
            self._report((self._reported - self._began) * second, fraction, self._start, self._duration)

    @contextmanager
    def _putting_off_ctrl_c(self) -> Iterator[None]:
        """The first KeyboardInterrupt waits for the call under way, whose records would otherwise be lost."""
        before = signal.getsignal(signal.SIGINT)
        if not callable(before) or threading.current_thread() is not threading.main_thread():
            yield
            return

        def handle(*arguments: Any) -> None:
            try:
                before(*arguments)
            except KeyboardInterrupt:
                if self._interrupted or self._device.leg is not None:
                    raise
                self._interrupted = True

        signal.signal(signal.SIGINT, handle)
        try:
            yield
        finally:
            signal.signal(signal.SIGINT, before)

    def _leg(self, model: Model) -> Leg:
        try:
            return Leg(self._device, model, self._tick)
        except (InvalidError, LimitError):
            # If the cause is a delay that only the daemon had seen, these raise the usual error instead.
            for event in model.travelling():
                event.measure_delays()
            self._model()
            raise

    def _run_leg(self, model: Model) -> None:
        leg, end = self._leg(model), min(self._end, model.valid_until or self._end)
        start = time.perf_counter()
        try:
            with self._putting_off_ctrl_c():
                while self._goes_on(end):
                    self._advance(leg, end)
                    is_due = time.perf_counter() > self._reported + self._report_period
                    if self._report is not None and is_due and self._tick < self._end:
                        leg.call("report", lambda: self._tell(self._fraction()), self._tick)
                self._device._last_run_time += time.perf_counter() - start
                leg.finish(self._tick)
        except BaseException:
            # As in Brian2, an error leaves the variables as they were just then, perhaps within a tick.
            if leg.step > self._timing.step_of(self._tick + 1):
                self._tick = self._timing.origin + leg.step // self._timing.segments
            self._network.t_ = self._timing.set_clocks(self._tick)
            with suppress(SpikedError):
                leg.finish(self._tick)
            self._device.drop_mirror()
            raise
        finally:
            if model.layout.draws:
                self._device.seeds.unused_step = leg.step

    def _advance(self, leg: Leg, end: int) -> None:
        """Runs this tick's operations, and then as many ticks as may pass before Python is next needed."""
        timing, start = self._timing, time.perf_counter()
        for operation in timing.operations:
            if timing.next_tick(operation.clock, self._tick) == self._tick:
                leg.advance(timing.step_of(self._tick) + timing.segment[operation.name])
                called = time.perf_counter()
                leg.call(operation.name, operation.run, self._tick)
                spent = time.perf_counter() - called
                self.seconds[operation.name] += spent
                start += spent
        ahead = 1 if self._is_stopped() else min(self._stride, end - self._tick)
        for operation in timing.operations:
            ahead = min(ahead, timing.next_tick(operation.clock, self._tick + 1) - self._tick)
        leg.advance(timing.step_of(self._tick + ahead))
        self._tick += ahead
        self._network.t_ = timing.set_clocks(self._tick)
        spent = time.perf_counter() - start
        self.seconds[self._network.name] += spent
        if ahead == self._stride or spent > _SECONDS_IN_A_CALL:
            self._stride = max(int(ahead * min(_SECONDS_IN_A_CALL / spent, _MOST_GROWTH)), 1)
