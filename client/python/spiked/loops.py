"""Closed loops: stepped, where the network waits for the client, and clocked, where it does not."""

from __future__ import annotations

import atexit
import itertools
import threading
from collections import deque
from collections.abc import Callable, Iterator, Mapping
from contextlib import suppress
from typing import TYPE_CHECKING, Any, NamedTuple

from . import _stepping
from ._arguments import by_name, milliseconds
from .errors import (
    ConflictError,
    DisconnectedError,
    NotFoundError,
    SpikedError,
    StaleEpochError,
    from_message,
)
from .inputs import Change, Reward, Setting
from .outputs import Outputs, Query
from .times import Time
from .v1 import network_pb2 as pb
from .v1 import rpc_pb2

if TYPE_CHECKING:
    from .network import Network
    from .server import Server

_WAIT_MS = 200


class Landed(NamedTuple):
    """The step on which each change takes effect, and how many came too late for the step they named."""

    steps: list[int]
    late: int


def listed(
    inputs: Mapping[str, Setting] | None, reward: float | None, at: Time | None, expires_after: Time
) -> list[Change | Reward]:
    changes: list[Change | Reward] = [
        Change(name, setting, at=at, expires_after=0 if setting is None else expires_after)
        for name, setting in by_name(inputs, "inputs")
    ]
    return changes if reward is None else [*changes, Reward(reward, at=at)]


class Frame(Outputs):
    """One period of a loop: its outputs, and a way to answer them.

    Under a clock, `skipped` counts the periods just before this one that the reader did not get,
    and `missed_deadlines` those so far that the server finished late. Times are its CLOCK_MONOTONIC.
    """

    skipped = 0
    missed_deadlines = 0
    due_ns = 0
    ready_ns = 0
    _deliver: Callable[[list[Change | Reward]], Landed] | None = None

    def __init__(
        self,
        query: Query,
        period: int,
        source: pb.Frame | pb.StepResult,
        parts: list[pb.Outputs],
        deliver: Callable[[list[Change | Reward]], Landed],
    ) -> None:
        super().__init__(query, source.first_step, source.step, parts)
        self.period = period
        self._deliver = deliver

    def send(
        self,
        inputs: Mapping[str, Setting] | None = None,
        *,
        reward: float | None = None,
        at: Time | None = None,
        expires_after: Time = 0,
    ) -> Landed:
        """Changes inputs or gives a reward: with the loop's next Step or, if there is none, at once."""
        if self._deliver is None:
            raise DisconnectedError("this frame is a copy, and has no network to send to")
        return self._deliver(listed(inputs, reward, at, expires_after))

    def __getstate__(self) -> dict[str, Any]:
        return {**vars(self), "_deliver": None}

    def __repr__(self) -> str:
        return f"<period {self.period}: steps {self.first_step} to {self.step}>"


class SteppedLoop:
    """What a frame sends waits here for the next period's Step, which saves a round trip.

    It is sent ahead of any other call on the network, and when the loop or the connection ends.
    """

    def __init__(self, network: Network, steps: int, query: Query) -> None:
        self._network = network
        self._query = query
        self._request = rpc_pb2.Request(
            step=pb.Step(network=network._ref, steps=steps, outputs=query.message)
        )
        self._changes = self._request.step.changes
        self._now = 0
        self._holds_changes = False  # while a Step is to come, and none is under way
        self._lock = threading.RLock()  # other threads may use the network

    def flush(self) -> None:
        with self._lock:
            if self._holds_changes and self._changes:
                request = pb.ChangeInputs(network=self._network._ref, changes=self._changes)
                del self._changes[:]
                self._network.server.call(change_inputs=request)

    def _go_first(self) -> None:
        """Only one loop of a network holds changes, so that they arrive in the order they were sent."""
        if self._network._loop is not self:
            self._network._flush()
            self._network._loop = self

    def _deliver(self, changes: list[Change | Reward]) -> Landed:
        with self._lock:
            if self._holds_changes:
                self._go_first()
                self._network._writer.add(self._changes, changes)
                added = self._changes[len(self._changes) - len(changes) :]
                return Landed([each.at_step if each.HasField("at_step") else self._now for each in added], 0)
        return self._network.schedule(changes)

    def _step(self) -> list[pb.StepResult]:
        self._go_first()
        with self._lock:
            self._holds_changes = False
        self._request.step.network.epoch = self._network.epoch  # the loop's body may have reset it
        replies = _stepping.run(self._network, self._request, self._query)
        del self._changes[:]
        return replies

    def frames(self, periods: int | None) -> Iterator[Frame]:
        _open_loops.add(self)
        try:
            for period in itertools.count() if periods is None else range(periods):
                replies = self._step()
                self._now = replies[0].step = replies[-1].step
                self._holds_changes = period + 1 != periods
                outputs = [reply.outputs for reply in replies]
                yield Frame(self._query, period, replies[0], outputs, self._deliver)
        finally:
            _open_loops.discard(self)
            if self._network._loop is self:
                self._network._loop = None
            try:
                with suppress(NotFoundError):  # the network was deleted
                    self.flush()
            finally:
                self._holds_changes = False


_open_loops: set[SteppedLoop] = set()


def flush_loops(server: Server) -> None:
    for loop in _open_loops.copy():
        if loop._network.server is server:
            with suppress(NotFoundError):
                loop.flush()


@atexit.register  # after the transport's handler was, so it runs while connections are still open
def _flush_all_loops() -> None:
    for loop in _open_loops.copy():
        with suppress(SpikedError):
            loop.flush()


class Clock:
    """A network's clock. Iterating yields its frames until it stops. Its starter's `with` stops it."""

    def __init__(
        self, network: Network, query: Query, period: int, *, latest: bool, apply_late: bool, controls: bool
    ) -> None:
        self.network = network
        self._query = query
        self._period = period
        self._latest = latest
        self._apply_late = apply_late
        self._controls = controls
        self._stopped = False
        self._unread: deque[Frame] = deque()

    def info(self) -> pb.ClockInfo:
        return self.network.info().clock

    def _control(self, action: str) -> None:
        self.network.server.call(control_clock={"network": self.network._ref, action: {}})

    def pause(self) -> None:
        self._control("pause")

    def resume(self) -> None:
        self._control("resume")

    def stop(self) -> None:
        if not self._stopped:
            self._stopped = True
            self._control("stop")

    def _deliver(self, changes: list[Change | Reward]) -> Landed:
        return self.network.schedule(changes, apply_late=self._apply_late)

    def read(self, wait_seconds: float = _WAIT_MS / 1000) -> list[Frame]:
        """The unread frames (or only the latest), waiting this long for one."""
        frames = list(self._unread)
        self._unread.clear()
        return frames or self._fetch(wait_seconds)

    def _fetch(self, wait_seconds: float) -> list[Frame]:
        server = self.network.server
        request = pb.ReadFrames(
            network=self.network._ref,
            period=self._period,
            latest=self._latest,
            wait_ms=min(milliseconds(wait_seconds, "wait_seconds"), server.limits.wait_ms),
        )
        reply: pb.Frames = server.call(read_frames=request)
        frames = []
        for message in reply.frames:
            frame = Frame(self._query, message.period, message, [message.outputs], self._deliver)
            frame.skipped = message.period - self._period
            frame.missed_deadlines = message.missed_deadlines
            frame.due_ns, frame.ready_ns = message.due_ns, message.ready_ns
            frames.append(frame)
            self._period = message.period + 1
        # A controller that only answers frames would otherwise wait for ever.
        if reply.clock.state == pb.CLOCK_STATE_SILENT and not frames and self._controls:
            raise ConflictError(
                "the network paused because no input came within silence_ms; resume its clock"
            )
        if reply.clock.state == pb.CLOCK_STATE_OFF and not frames:
            self._stopped = True
            if reply.clock.HasField("failure"):
                raise from_message(reply.clock.failure)
        return frames

    def __iter__(self) -> Iterator[Frame]:
        while not self._stopped:
            if self._unread:
                yield self._unread.popleft()
            else:
                self._unread.extend(self.read())

    def __enter__(self) -> Clock:
        return self

    def __exit__(self, *exception: object) -> None:
        if self._controls:
            with suppress(NotFoundError, StaleEpochError):  # it ended with its network or with a restart
                self.stop()
