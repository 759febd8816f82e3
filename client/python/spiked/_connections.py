"""One connection to a server. It never reconnects or resends, and after a failure can only be closed."""

from __future__ import annotations

import contextlib
import select
import socket
import struct
import weakref
from dataclasses import dataclass, field
from typing import Protocol
from urllib.parse import urlsplit

import pynng

from . import errors

FAILURES = (OSError, pynng.NNGException)

_OPEN_SECONDS = 10
_SEND_MS = 250  # nng's send only waits while there is no connection
_REQ_GREETING, _REP_GREETING = b"\0SP\0\0\x30\0\0", b"\0SP\0\0\x31\0\0"
_ID_BYTES, _ID_MARK = 4, 1 << 31
_FIRST_BUFFER, _LARGEST_KEPT, _LARGEST_REPLY = 1 << 16, 1 << 24, 1 << 32


@dataclass(frozen=True)
class Endpoint:
    address: str
    token: str | None = field(repr=False)
    ca_file: str | None
    retry_seconds: float
    timeout: float | None


class Connection(Protocol):
    poller: select.poll  # ready when `receive` has something to do

    def send(self, request: bytes) -> None:
        """Abandons any earlier request."""

    def receive(self, ready: bool) -> bytes | memoryview | None:
        """The reply, which lasts until the next send, or None if it has not all come."""

    def close(self) -> None: ...


def connect(endpoint: Endpoint) -> Connection:
    return _Plain(endpoint) if endpoint.address.startswith(("ipc://", "tcp://")) else _Library(endpoint)


class _Library:
    """Through nng's own REQ socket, which TLS needs."""

    def __init__(self, endpoint: Endpoint) -> None:
        self._socket = pynng.Req0(resend_time=-1, send_timeout=_SEND_MS, recv_max_size=0)
        try:
            self._socket.tcp_keepalive = True
            if endpoint.address.startswith("tls+"):
                if endpoint.ca_file is None:
                    raise errors.InvalidError(
                        f"{endpoint.address} needs ca_file or SPIKED_CA_FILE to verify it"
                    )
                self._socket.tls_config = pynng.TLSConfig(
                    pynng.TLSConfig.MODE_CLIENT,
                    server_name=urlsplit(endpoint.address).hostname,
                    ca_files=endpoint.ca_file,
                    auth_mode=pynng.TLSConfig.AUTH_MODE_REQUIRED,
                )
            self._socket.dial(endpoint.address, block=True)
        except BaseException:
            self.close()
            raise
        self.poller = select.poll()
        self.poller.register(self._socket.recv_fd, select.POLLIN)

    def send(self, request: bytes) -> None:
        self._socket.send(request)

    def receive(self, ready: bool) -> bytes | None:
        del ready  # nng does not signal a lost connection, so only trying tells
        try:
            reply: bytes = self._socket.recv(block=False)
        except pynng.TryAgain:
            return None
        return reply

    def close(self) -> None:
        self._socket.close()


def _dial_tcp(address: str, timeout: float) -> socket.socket:
    try:
        url = urlsplit(address)
        if not url.hostname or not url.port:
            raise OSError("the address needs a host and a port")
        opened = socket.create_connection((url.hostname, url.port), timeout)
    except ValueError as error:
        raise OSError(str(error)) from None
    opened.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    # A Step may take hours, so only probes can tell a slow server from a dead link.
    opened.setsockopt(socket.SOL_SOCKET, socket.SO_KEEPALIVE, 1)
    for name, value in (("TCP_KEEPIDLE", 10), ("TCP_KEEPINTVL", 5), ("TCP_KEEPCNT", 4)):
        if hasattr(socket, name):  # macOS lacks the first
            opened.setsockopt(socket.IPPROTO_TCP, getattr(socket, name), value)
    return opened


class _Plain:
    """nng's wire format on a plain socket, which spares the thread switches of nng's client.

    After a greeting from each side, a message is the byte 1 (on ipc only), its length, the request's id with
    the top bit set, and the payload.
    """

    def __init__(self, endpoint: Endpoint) -> None:
        local = endpoint.address.startswith("ipc://")
        self._prefix = (1,) if local else ()
        self._header = struct.Struct(">BQI" if local else ">QI")
        self._id = _ID_MARK
        self._buffer, self._held = memoryview(bytearray(_FIRST_BUFFER)), 0
        patience = min(endpoint.timeout or _OPEN_SECONDS, _OPEN_SECONDS)
        self._socket = socket.socket(socket.AF_UNIX) if local else _dial_tcp(endpoint.address, patience)
        weakref.finalize(self, self._socket.close).atexit = False
        if local:
            self._socket.settimeout(patience)
            self._socket.setsockopt(socket.SOL_SOCKET, socket.SO_SNDBUF, 4 << 20)
            self._socket.connect(endpoint.address.removeprefix("ipc://"))
        self._socket.sendall(_REQ_GREETING)
        with self._socket.makefile("rb") as stream:
            if stream.read(len(_REP_GREETING)) != _REP_GREETING:
                raise ConnectionError("what listens there is not spiked, or it wants tls+tcp://")
        self._socket.settimeout(endpoint.timeout or None)
        self.poller = select.poll()
        self.poller.register(self._socket, select.POLLIN)

    def send(self, request: bytes) -> None:
        self._id = (self._id + 1) % _ID_MARK | _ID_MARK
        self._socket.sendall(self._header.pack(*self._prefix, _ID_BYTES + len(request), self._id) + request)

    def receive(self, ready: bool) -> memoryview | None:
        if not ready:
            return None
        got = self._socket.recv_into(self._buffer[self._held :])
        if not got:
            raise ConnectionError("the server closed the connection")
        self._held += got
        while self._held >= self._header.size:
            length, request_id = self._header.unpack_from(self._buffer)[-2:]
            if not _ID_BYTES <= length <= _LARGEST_REPLY:
                raise ConnectionError("the server sent something that is not a reply")
            end = self._header.size + length - _ID_BYTES
            if end > len(self._buffer):
                self._keep(0, end + end // 4)
            if self._held < end:
                break
            reply = self._buffer[self._header.size : end]
            if self._held > end or end > _LARGEST_KEPT:
                self._keep(end, self._held - end + _FIRST_BUFFER)
            else:
                self._held = 0
            if request_id == self._id:  # any other answers a request that was abandoned
                return reply
        return None

    def _keep(self, start: int, capacity: int) -> None:
        """Moves what is held from `start` on to a new buffer."""
        kept, self._buffer = self._buffer[start : self._held], memoryview(bytearray(capacity))
        self._held = len(kept)
        self._buffer[: self._held] = kept

    def close(self) -> None:
        with contextlib.suppress(OSError):
            self._socket.shutdown(socket.SHUT_RDWR)  # wakes a thread that waits for a reply
        self._socket.close()
