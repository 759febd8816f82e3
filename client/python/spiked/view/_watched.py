"""Follows a network through resets, restarts of its daemon, and being deleted and made again."""

from __future__ import annotations

import threading
import time
from collections import deque
from dataclasses import replace
from typing import Any, NamedTuple

from spiked._transport import Transport
from spiked.errors import DisconnectedError, InvalidError, NotFoundError, SpikedError, UnavailableError
from spiked.network import Network
from spiked.server import Server
from spiked.v1 import common_pb2, network_pb2
from spiked.view._catalogue import Catalogue
from spiked.view._partners import Partners
from spiked.view._positions import positions_of
from spiked.view._runner import Runner
from spiked.view._script import Script
from spiked.view._traces import Traces

_RETRY_SECONDS, _TIMEOUT_SECONDS = 0.2, 60
_PACE_SECONDS = 2.0  # over which the speed is measured


class Subject:
    """One network, and what all its pages share."""

    def __init__(self, network: Network, positions: Any) -> None:
        self.network = network
        self.catalogue = Catalogue(network.graph)
        self.positions = positions_of(self.catalogue, positions)
        self.partners = Partners(network)
        self.traces = Traces(network)
        self.script = Script(network)
        self.runner = Runner(network, self.traces, self.script)


class Status(NamedTuple):
    subject: Subject
    info: network_pb2.NetworkInfo
    controls: bool
    steps_a_second: float
    spikes_a_second: float


class Watched:
    """It has a connection and a handle of its own, so the caller's handle still notices a new epoch."""

    def __init__(self, network: Network, positions: Any) -> None:
        endpoint = network.server._transport.endpoint
        timeout = endpoint.timeout or _TIMEOUT_SECONDS
        self._server = Server(Transport(replace(endpoint, retry_seconds=_RETRY_SECONDS, timeout=timeout)))
        self._positions = positions
        self._lock = threading.Lock()
        self._history: deque[tuple[float, int, int]] = deque()
        self._is_running = False
        self.events: list[str] = []  # the latest last
        try:
            self._daemon = self._server.info()
            self._subject = Subject(self._server.network(network.id), positions)
        except BaseException:
            self._server.close()
            raise

    def close(self) -> None:
        self._subject.runner.stop()
        self._server.close()

    def subject(self) -> Subject:
        return self._subject

    def _restarted(self) -> bool:
        before, self._daemon = self._daemon, self._server.info()
        if restarted := before.instance != self._daemon.instance:
            self.events.append("The daemon restarted.")
        return restarted

    def _follow(self, network: Network) -> None:
        self.events.append("This is a new network of the same name.")
        try:
            self._subject = Subject(network, self._positions)
        except (InvalidError, OSError) as error:
            self.events.append(f"The positions are not used: {error}")
            self._subject = Subject(network, None)
        self._history.clear()

    def _describe(self) -> network_pb2.NetworkInfo:
        network = self._subject.network
        try:
            info = network.info()
        except NotFoundError:
            self._subject.runner.stop()
            self._restarted()
            try:
                successor = self._server.network(network.name, owner=network.owner)
            except NotFoundError:
                raise NotFoundError(
                    f"The network {network.name!r} has been deleted, or is no longer shared with you. "
                    "Waiting for another of that name."
                ) from None
            self._follow(successor)
            return successor._known
        if info.epoch != network.epoch:
            self._subject.runner.stop()
            if not self._restarted():
                self.events.append("The network was reset or restored.")
            network._adopt(info)
            self._subject.traces.clear()
            self._history.clear()
        return info

    def _controls(self, info: network_pb2.NetworkInfo) -> bool:
        user = self._server.user
        granted = any(g.user in (user, "*") and g.access == common_pb2.ACCESS_CONTROL for g in info.grants)
        return granted or info.owner == user or self._daemon.administrator

    def status(self) -> Status:
        """Raises, in words for the page, while there is nothing to show."""
        with self._lock:
            try:
                info = self._describe()
            except (DisconnectedError, UnavailableError) as error:
                raise SpikedError(f"The daemon cannot be reached. Trying again. ({error})") from None
            if info.replaying:
                raise SpikedError("The daemon restarted, and is bringing the network back to where it was.")
            history, now = self._history, time.monotonic()
            was_running = self._is_running
            self._is_running = (
                self._subject.runner.is_stepping or info.clock.state == network_pb2.CLOCK_STATE_RUNNING
            )
            if self._is_running != was_running:
                history.clear()
            history.append((now, info.step, info.spikes))
            while len(history) > 2 and history[1][0] < now - _PACE_SECONDS:
                history.popleft()
            then, step, spikes = history[0]
            seconds = max(now - then, 1e-3)
            pace = (info.step - step) / seconds, (info.spikes - spikes) / seconds
            return Status(self._subject, info, self._controls(info), *pace)
