"""Requests and replies over nng.

A channel is one REQ socket with its own client id, and carries one request at a time. nng's own resending is
off: after a lost connection the same bytes are sent again, and the server knows them by id and sequence.
"""

from __future__ import annotations

import atexit
import contextlib
import math
import os
import secrets
import select
import time
import weakref
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any, ClassVar
from urllib.parse import urlsplit

import pynng

from . import errors
from .v1 import rpc_pb2

_POLL_MS = 100  # nng does not signal a lost connection, so a wait looks for one this often
_SEND_MS = 250  # a send only waits while there is no connection
_REDIAL_SECONDS = 0.05


@dataclass(frozen=True)
class Endpoint:
    address: str
    token: str | None = field(repr=False)
    ca_file: str | None
    retry_seconds: float
    timeout: float | None


def _open(endpoint: Endpoint) -> Any:
    socket = pynng.Req0(resend_time=-1, send_timeout=_SEND_MS, recv_max_size=0)
    try:
        socket.tcp_keepalive = True
        if endpoint.address.startswith("tls+"):
            if endpoint.ca_file is None:
                raise errors.InvalidError(f"{endpoint.address} needs ca_file or SPIKED_CA_FILE to verify it")
            socket.tls_config = pynng.TLSConfig(
                pynng.TLSConfig.MODE_CLIENT,
                server_name=urlsplit(endpoint.address).hostname,
                ca_files=endpoint.ca_file,
                auth_mode=pynng.TLSConfig.AUTH_MODE_REQUIRED,
            )
        socket.dial(endpoint.address, block=True)
    except BaseException:
        socket.close()
        raise
    return socket


@dataclass
class Watcher:
    """Told about a wait for a reply. It may make calls of its own meanwhile."""

    waiting: Callable[[], None]
    interrupted: Callable[[], None]  # hurries the reply, which is then still waited for


class _Channel:
    def __init__(self, endpoint: Endpoint) -> None:
        self._endpoint = endpoint
        self._socket: Any = None
        self._poller = select.poll()
        self._closed = False
        self.client_id = secrets.randbelow(2**64 - 1) + 1
        self.sequence = 0

    def connect(self) -> None:
        self._socket = _open(self._endpoint)
        self._poller = select.poll()
        self._poller.register(self._socket.recv_fd, select.POLLIN)

    def disconnect(self) -> None:
        socket, self._socket = self._socket, None
        if socket is not None:
            socket.close()

    def close(self) -> None:
        self._closed = True
        self.disconnect()

    def exchange(self, request: bytes, watcher: Watcher | None) -> bytes:
        give_up = math.inf
        while not self._closed:
            try:
                if self._socket is None:
                    self.connect()
                socket, sent = self._socket, time.monotonic()
                socket.send(request)
                try:
                    return self._receive(socket, watcher)
                except pynng.NNGException:
                    # A connection that lasted has earned a fresh allowance of retries.
                    if time.monotonic() - sent > self._endpoint.retry_seconds:
                        give_up = math.inf
                    raise
            except pynng.NNGException as error:
                self.disconnect()
                give_up = min(give_up, time.monotonic() + self._endpoint.retry_seconds)
                if time.monotonic() >= give_up:
                    raise errors.DisconnectedError(f"lost {self._endpoint.address}: {error}") from None
                time.sleep(_REDIAL_SECONDS)
        raise errors.DisconnectedError(f"the connection to {self._endpoint.address} is closed")

    def _receive(self, socket: Any, watcher: Watcher | None) -> bytes:
        start, timeout = time.monotonic(), self._endpoint.timeout
        while True:
            try:
                # Python handles signals in poll, but not inside nng.
                if not self._poller.poll(_POLL_MS) and watcher is not None:
                    watcher.waiting()
            except KeyboardInterrupt:
                if watcher is None:
                    raise
                watcher.interrupted()
                watcher = None
            try:
                reply: bytes = socket.recv(block=False)
                return reply
            except pynng.TryAgain:
                if timeout is not None and time.monotonic() - start > timeout:
                    raise errors.DisconnectedError(
                        f"no reply from {self._endpoint.address} in {timeout} s"
                    ) from None


class Transport:
    """A pool of channels, so that threads do not wait for each other."""

    _instances: ClassVar[weakref.WeakSet[Transport]] = weakref.WeakSet()
    _started_nng = False
    _forked = False

    def __init__(self, endpoint: Endpoint) -> None:
        self._refuse_if_forked()
        Transport._started_nng = True
        self.endpoint = endpoint
        self.request_limit = math.inf
        self.closed = False
        first = _Channel(endpoint)
        try:
            first.connect()
        except pynng.NNGException as error:
            checked = f" (verifying with {endpoint.ca_file})" if endpoint.address.startswith("tls+") else ""
            raise errors.DisconnectedError(
                f"cannot reach spiked at {endpoint.address}{checked}: {error}. "
                "Start `spiked`, set SPIKED_ADDRESS, or use spiked.local()"
            ) from None
        self._all = [first]
        self._idle = [first]
        self._instances.add(self)

    def _refuse_if_forked(self) -> None:
        # nng's threads do not survive a fork, and it aborts the process that uses it afterwards.
        if self._forked:
            raise errors.UnsupportedError(
                "this process was forked from one that had connected to spiked; "
                "start workers with multiprocessing.get_context('spawn'), or use threads"
            )

    def _take(self) -> _Channel:
        self._refuse_if_forked()
        if self.closed:
            raise errors.DisconnectedError(f"the connection to {self.endpoint.address} is closed")
        with contextlib.suppress(IndexError):
            return self._idle.pop()
        channel = _Channel(self.endpoint)
        self._all.append(channel)
        return channel

    def send(self, request: rpc_pb2.Request, watcher: Watcher | None = None) -> Any:
        """The member of the response's result."""
        channel = self._take()
        try:
            channel.sequence += 1
            request.client_id, request.sequence = channel.client_id, channel.sequence
            if self.endpoint.token:
                request.token = self.endpoint.token
            data = request.SerializeToString()
            if len(data) > self.request_limit:
                raise errors.LimitError(
                    f"this {request.WhichOneof('call')} request has {len(data)} bytes, "
                    f"and the server takes at most {self.request_limit}"
                )
            response = rpc_pb2.Response.FromString(channel.exchange(data, watcher))
        finally:
            self._idle.append(channel)
        member = response.WhichOneof("result")
        if member == "error":
            raise errors.from_message(response.error)
        if member is None:
            raise errors.UnsupportedError("the server's reply is of a kind that this client does not know")
        return getattr(response, member)

    def close(self) -> None:
        self.closed = True
        for channel in () if self._forked else self._all:
            channel.close()


def _note_fork() -> None:
    Transport._forked = Transport._started_nng


def _close_all() -> None:
    for transport in list(Transport._instances):
        transport.close()


os.register_at_fork(after_in_child=_note_fork)
atexit.register(_close_all)  # before pynng shuts nng down, after which a late call would hang
