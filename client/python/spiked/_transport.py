"""Requests and replies, over as many connections as they take.

A channel has its own client id, and carries one request at a time. After a lost connection the same bytes are
sent again, and the server knows them by id and sequence.
"""

from __future__ import annotations

import atexit
import math
import os
import secrets
import sys
import time
import weakref
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, ClassVar, TypeVar

from . import errors
from ._compatibility import explain
from ._connections import Connection, Endpoint
from .v1 import rpc_pb2, storage_pb2

_POLL_MS = 100  # how often a wait tells its watcher, and looks at the time
_REDIAL_SECONDS = 0.05
_PIECE_ENVELOPE_BYTES = 1024
_PIECE_BYTES = 4 << 20  # both ends reuse buffers of this size, where larger ones would be fresh pages

_Result = TypeVar("_Result")


@dataclass
class Watcher:
    """Told about a wait for a reply. It may make calls of its own meanwhile."""

    waiting: Callable[[], None]
    interrupted: Callable[[], None]  # hurries the reply, which is then still waited for


def _result(
    reply: bytes | bytearray | memoryview, read_file: Callable[[storage_pb2.File], bytearray] | None = None
) -> Any:
    response = rpc_pb2.Response.FromString(reply)  # type: ignore[arg-type]
    member = response.WhichOneof("result")
    if member == "error":
        raise errors.from_message(response.error)
    if member == "in_file" and read_file:  # the reply was too large for one message
        return _result(read_file(response.in_file))
    if member is None:
        raise errors.UnsupportedError("the server's reply is of a kind that this client does not know")
    return getattr(response, member)


class _Channel:
    def __init__(self, endpoint: Endpoint) -> None:
        self._endpoint = endpoint
        self._connection: Connection | None = None
        self._closed = False
        self.client_id = secrets.randbelow(2**64 - 1) + 1
        self.sequence = 0

    def connect(self) -> Connection:
        self._connection = connection = Connection(self._endpoint)
        return connection

    def disconnect(self) -> None:
        connection, self._connection = self._connection, None
        if connection is not None:
            connection.close()

    def close(self) -> None:
        self._closed = True
        self.disconnect()

    def exchange(self, request: bytes, message_limit: int, watcher: Watcher | None) -> bytes | memoryview:
        give_up = math.inf
        while not self._closed:
            sent = math.inf
            try:
                connection = self._connection or self.connect()
                if len(request) <= message_limit:
                    self._use(connection.send, request)
                else:
                    self._send_in_pieces(
                        connection, request, min(message_limit - _PIECE_ENVELOPE_BYTES, _PIECE_BYTES)
                    )
                sent = time.monotonic()
                return self._receive(connection, watcher, sent)
            except errors.SpikedError:
                raise
            except OSError as error:
                self.disconnect()
                now, allowance = time.monotonic(), self._endpoint.retry_seconds
                # A connection that lasted has earned a fresh allowance of retries.
                give_up = now + allowance if now - sent > allowance else min(give_up, now + allowance)
                if now >= give_up:
                    raise errors.DisconnectedError(f"lost {self._endpoint.address}: {error}") from None
                time.sleep(_REDIAL_SECONDS)
        raise errors.DisconnectedError(f"the connection to {self._endpoint.address} is closed")

    def _send_in_pieces(self, connection: Connection, request: bytes, most: int) -> None:
        """The last piece's reply is the request's, and is left to the caller."""
        for offset in range(0, len(request), most):
            piece = rpc_pb2.Piece(offset=offset, total=len(request), data=request[offset : offset + most])
            self._use(
                connection.send, rpc_pb2.Request(token=self._endpoint.token, piece=piece).SerializeToString()
            )
            if offset + most < len(request):
                _result(self._receive(connection, None, time.monotonic()))

    def _use(self, transfer: Callable[[Any], _Result], argument: object) -> _Result:
        try:
            return transfer(argument)
        except BaseException:  # even Ctrl-C may have cut a message in two
            self.disconnect()
            raise

    def _receive(self, connection: Connection, watcher: Watcher | None, sent: float) -> bytes | memoryview:
        timeout = self._endpoint.timeout
        while True:
            ready = False
            try:
                ready = bool(connection.poller.poll(_POLL_MS))
                if not ready and watcher is not None:
                    watcher.waiting()
            except KeyboardInterrupt:
                if watcher is None:
                    raise
                watcher.interrupted()
                watcher = None
            reply = self._use(connection.receive, ready)
            if reply is not None:
                return reply
            if timeout is not None and time.monotonic() - sent > timeout:
                raise errors.DisconnectedError(f"no reply from {self._endpoint.address} in {timeout} s")


class Transport:
    """A pool of channels, so that threads do not wait for each other."""

    _instances: ClassVar[weakref.WeakSet[Transport]] = weakref.WeakSet()

    def __init__(self, endpoint: Endpoint) -> None:
        self._process = os.getpid()
        self.endpoint = endpoint
        self.request_limit = self.message_limit = sys.maxsize
        self.closed = False
        first = _Channel(endpoint)
        try:
            first.connect()
        except OSError as error:
            checked = f" (verifying with {endpoint.ca_file})" if endpoint.address.startswith("tls+") else ""
            raise errors.DisconnectedError(
                f"cannot reach spiked at {endpoint.address}{checked}: {error}. "
                "Start `spiked`, set SPIKED_ADDRESS, or use spiked.local()"
            ) from None
        self._all = [first]
        self._idle = [first]
        self._instances.add(self)

    def _take(self) -> _Channel:
        if self._process != os.getpid():  # two processes cannot share a socket or a client id
            raise errors.UnsupportedError(
                "this process was forked from the one that made this connection; call spiked.connect() again"
            )
        if self.closed:
            raise errors.DisconnectedError(f"the connection to {self.endpoint.address} is closed")
        try:
            return self._idle.pop()
        except IndexError:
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
            return _result(channel.exchange(data, self.message_limit, watcher), self.read_file)
        except errors.UnsupportedError as error:
            if request.HasField("server_info"):
                raise
            # Asked afresh, since another version may have taken over the address.
            version = self.send(rpc_pb2.Request(server_info={})).version
            raise errors.UnsupportedError(explain(str(error), version)) from None
        finally:
            self._idle.append(channel)

    def read_file(self, file: storage_pb2.File) -> bytearray:
        data = bytearray()
        while len(data) < file.bytes:
            data += self.send(rpc_pb2.Request(read_file={"file": file.id, "offset": len(data)})).data
        return data

    def close(self) -> None:
        self.closed = True
        for channel in self._all if self._process == os.getpid() else ():
            channel.close()


@atexit.register
def _close_all() -> None:
    """Clean-up code that runs as Python exits then makes no calls, to a server that may have gone."""
    for transport in list(Transport._instances):
        transport.close()
