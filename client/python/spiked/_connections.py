"""One connection to a server. It never reconnects or resends, and after a failure can only be closed.

It speaks the REQ side of nng's wire format. After a greeting from each side, a message is the byte 1 (on ipc
only), its length, the request's id with the top bit set, and the payload.

pynng is not used, because it passes each message between threads: on two cores, the median of 20,000 echoes
took 124 us through it and 83 us this way. It also tries only a host's first address, and neither times out
nor heeds Ctrl-C in a TLS handshake.
"""

from __future__ import annotations

import contextlib
import select
import socket
import struct
import time
import weakref
from dataclasses import dataclass, field

from ._sockets import open_socket, seconds_until

_OPEN_SECONDS = 10
_REQ_GREETING, _REP_GREETING = b"\0SP\0\0\x30\0\0", b"\0SP\0\0\x31\0\0"
_ID_BYTES, _ID_MARK = 4, 1 << 31
_FIRST_BUFFER, _LARGEST_KEPT, _LARGEST_REPLY = 1 << 16, 1 << 24, 1 << 32
# Every read has room for a whole TLS record. The rest of one would wait inside OpenSSL, unseen by `poll`.
_TLS_RECORD_BYTES = 1 << 14


@dataclass(frozen=True)
class Endpoint:
    address: str
    token: str | None = field(repr=False)
    ca_file: str | None
    retry_seconds: float
    timeout: float | None
    owners: frozenset[int] | None = None  # the uids that may serve the socket; None for any


class Connection:
    def __init__(self, endpoint: Endpoint) -> None:
        local = endpoint.address.startswith("ipc://")
        self._prefix = (1,) if local else ()
        self._header = struct.Struct(">BQI" if local else ">QI")
        self._id = _ID_MARK
        self._buffer, self._held = memoryview(bytearray(_FIRST_BUFFER)), 0
        deadline = time.monotonic() + min(endpoint.timeout or _OPEN_SECONDS, _OPEN_SECONDS)
        self._socket = open_socket(
            endpoint.address, ca_file=endpoint.ca_file, owners=endpoint.owners, deadline=deadline
        )
        weakref.finalize(self, self._socket.close).atexit = False
        self._greet(deadline)
        self._socket.settimeout(endpoint.timeout or None)
        self.poller = select.poll()  # ready when `receive` has something to do
        self.poller.register(self._socket, select.POLLIN)

    def _greet(self, deadline: float) -> None:
        self._socket.sendall(_REQ_GREETING)
        greeting = b""
        while greeting != _REP_GREETING:
            self._socket.settimeout(seconds_until(deadline))
            with contextlib.suppress(ConnectionResetError):
                more = self._socket.recv(len(_REP_GREETING) - len(greeting))
                greeting += more
                if more and _REP_GREETING.startswith(greeting):
                    continue
            raise ConnectionError("what listens there is not spiked, or it wants tls+tcp://")

    def send(self, request: bytes) -> None:
        """Abandons any earlier request."""
        self._id = (self._id + 1) % _ID_MARK | _ID_MARK
        self._socket.sendall(self._header.pack(*self._prefix, _ID_BYTES + len(request), self._id) + request)

    def receive(self, ready: bool) -> memoryview | None:
        """The reply, which lasts until the next send, or None if it has not all come."""
        if not ready:
            return None
        got = self._socket.recv_into(self._buffer[self._held :])
        if not got:
            raise ConnectionError("the server closed the connection, or the link to it died")
        self._held += got
        while self._held >= self._header.size:
            length, request_id = self._header.unpack_from(self._buffer)[-2:]
            if not _ID_BYTES <= length <= _LARGEST_REPLY:
                raise ConnectionError("the server sent something that is not a reply")
            end = self._header.size + length - _ID_BYTES
            if end + _TLS_RECORD_BYTES > len(self._buffer):
                self._keep(0, end + end // 4 + _TLS_RECORD_BYTES)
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
            # This wakes a thread that waits for a reply. SSLSocket's own method would turn TLS off first.
            socket.socket.shutdown(self._socket, socket.SHUT_RDWR)
        self._socket.close()
