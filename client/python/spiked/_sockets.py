"""Connects to a server's socket: locally, by TCP or by TLS."""

from __future__ import annotations

import errno
import os
import select
import socket
import ssl
import struct
import time
from contextlib import ExitStack, suppress
from urllib.parse import urlsplit

from . import errors

_NEXT_ADDRESS_SECONDS = 0.2  # how long one address may be silent before the next is tried beside it
# A Step may take hours, so only probes can tell a slow server from a dead link. The timeout, in ms, ends a
# link that leaves probes or data unacknowledged. macOS lacks it, and counts the probes.
_TCP_OPTIONS = {
    "TCP_NODELAY": 1,
    "TCP_KEEPIDLE": 10,
    "TCP_KEEPALIVE": 10,  # macOS's name for the one before
    "TCP_KEEPINTVL": 5,
    "TCP_KEEPCNT": 4,
    "TCP_USER_TIMEOUT": 30_000,
}


def _check_owner(connected: socket.socket, path: str, owners: frozenset[int]) -> None:
    if hasattr(socket, "SO_PEERCRED"):
        _, uid, _ = struct.unpack("iII", connected.getsockopt(socket.SOL_SOCKET, socket.SO_PEERCRED, 12))
    else:  # macOS
        uid = os.lstat(path).st_uid
    if uid not in owners:
        raise errors.DeniedError(
            f"ipc://{path} is served by another user (uid {uid}), so nothing was sent; "
            "if you trust them, name the address in SPIKED_ADDRESS"
        )


def seconds_until(deadline: float) -> float:
    """`deadline` is by `time.monotonic`. Raises if it has passed."""
    left = deadline - time.monotonic()
    if left <= 0:
        raise TimeoutError("timed out")
    return left


def _connect_locally(path: str, owners: frozenset[int] | None, deadline: float) -> socket.socket:
    with ExitStack() as on_failure:
        opened = on_failure.enter_context(socket.socket(socket.AF_UNIX))
        opened.settimeout(seconds_until(deadline))
        opened.setsockopt(socket.SOL_SOCKET, socket.SO_SNDBUF, 4 << 20)
        opened.connect(path)
        if owners is not None:
            _check_owner(opened, path, owners)
        on_failure.pop_all()
    return opened


def _connect_to_any(host: str, port: int, deadline: float) -> socket.socket:
    """Attempts overlap, because a firewall may leave an address (often the IPv6 one) silent for ever.

    `socket.create_connection` would wait out its whole timeout on each.
    """
    untried = socket.getaddrinfo(host, port, type=socket.SOCK_STREAM)
    pending: dict[int, socket.socket] = {}
    poller, error = select.poll(), 0
    with ExitStack() as attempts:
        while untried or pending:
            if untried:
                family, kind, protocol, _, address = untried.pop(0)
                try:
                    attempt = attempts.enter_context(socket.socket(family, kind, protocol))
                    attempt.setblocking(False)
                    with suppress(BlockingIOError):
                        attempt.connect(address)
                except OSError as failure:
                    error = failure.errno or errno.EIO
                    continue
                pending[attempt.fileno()] = attempt
                poller.register(attempt, select.POLLOUT)
            for ended, _ in poller.poll(1000 * min(seconds_until(deadline), _NEXT_ADDRESS_SECONDS)):
                poller.unregister(ended)
                attempt = pending.pop(ended)
                if not (error := attempt.getsockopt(socket.SOL_SOCKET, socket.SO_ERROR)):
                    return attempt.dup()  # since every attempt is closed
    raise OSError(error, os.strerror(error))


def _tls_context(address: str, ca_file: str | None) -> ssl.SSLContext:
    if ca_file is None:
        raise errors.InvalidError(f"{address} needs ca_file or SPIKED_CA_FILE to verify it")
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)  # which checks the certificate and the host name
    # The file may hold any certificate of the chain, the server's own included.
    context.verify_flags |= ssl.VERIFY_X509_PARTIAL_CHAIN
    context.load_verify_locations(ca_file)
    return context


def _connect_remotely(address: str, ca_file: str | None, deadline: float) -> socket.socket:
    url = urlsplit(address)
    if url.scheme not in ("tcp", "tls+tcp"):
        raise OSError("the address starts with none of ipc://, tcp:// and tls+tcp://")
    if not url.hostname or not url.port:
        raise OSError("the address needs a host and a port")
    context = _tls_context(address, ca_file) if url.scheme == "tls+tcp" else None
    with ExitStack() as on_failure:
        opened = on_failure.enter_context(_connect_to_any(url.hostname, url.port, deadline))
        opened.setsockopt(socket.SOL_SOCKET, socket.SO_KEEPALIVE, 1)
        for name, value in _TCP_OPTIONS.items():
            if hasattr(socket, name):
                opened.setsockopt(socket.IPPROTO_TCP, getattr(socket, name), value)
        opened.settimeout(seconds_until(deadline))
        if context is not None:
            opened = context.wrap_socket(opened, server_hostname=url.hostname, do_handshake_on_connect=False)
            on_failure.enter_context(opened).do_handshake()
        on_failure.pop_all()
    return opened


def open_socket(
    address: str, *, ca_file: str | None, owners: frozenset[int] | None, deadline: float
) -> socket.socket:
    """Raises `OSError` if the server cannot be reached by `deadline`, which is by `time.monotonic`.

    With `owners`, a local socket must be served by one of those uids.
    """
    try:
        if address.startswith("ipc://"):
            return _connect_locally(address.removeprefix("ipc://"), owners, deadline)
        return _connect_remotely(address, ca_file, deadline)
    except (errors.SpikedError, OSError):
        raise
    except ValueError as error:  # a malformed address
        raise OSError(str(error)) from None
