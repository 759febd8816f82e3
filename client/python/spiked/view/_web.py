"""The web server: who gets in, and how fast a page is fed.

A page makes calls over a WebSocket, and nothing is sent that it did not ask for. A call is JSON. A reply is a
32-bit length, that much JSON, and then the arrays that the JSON points to. A text message means goodbye.
"""

from __future__ import annotations

import asyncio
import json
import re
import secrets
import socket
import struct
import threading
import time
from collections.abc import Callable
from contextlib import ExitStack, suppress
from importlib.resources import files
from typing import Any

import numpy as np
from aiohttp import WSMsgType, web

from spiked.errors import SpikedError
from spiked.view._session import Session
from spiked.view._watched import Watched

BYTES_A_SECOND = 1_600_000
_TICKET_SECONDS = 30
_IDLE_SECONDS = 60  # after which a page that has stopped asking loses its stream
_GOODBYE_SECONDS = 3
_LARGEST_CALL = 1 << 16
_MOST_CALLS = 8  # under way, for one page
_LOOPBACK = re.compile(r"(127\.0\.0\.1|localhost|\[::1\])(:\d+)?")  # any port, as a tunnel may change it
_TYPES = {"html": "text/html", "css": "text/css", "js": "text/javascript", "svg": "image/svg+xml"}
_HEADERS = {
    "Content-Security-Policy": "default-src 'self'; base-uri 'none'; form-action 'none'; "
    "require-trusted-types-for 'script'",
    "Referrer-Policy": "no-referrer",
    "X-Content-Type-Options": "nosniff",
    "Cache-Control": "no-store",
}


def encode(reply: dict[str, Any]) -> bytes:
    arrays = bytearray()

    def place(array: np.ndarray[Any, Any]) -> dict[str, Any]:
        start = len(arrays)
        arrays.extend(array.astype(array.dtype.newbyteorder("<")).tobytes())
        return {"array": array.dtype.name, "start": start, "end": len(arrays)}

    text = json.dumps(reply, default=place, allow_nan=False, separators=(",", ":")).encode()
    return struct.pack("<I", len(text)) + text + arrays


async def _aside(function: Callable[..., Any], *arguments: Any) -> Any:
    """On another thread, since it may wait for the daemon."""
    try:
        result = asyncio.get_running_loop().run_in_executor(None, function, *arguments)
    except RuntimeError:  # Python is exiting, and starts no more threads
        return None
    return await result


class _Page:
    """One socket, and the session that answers its calls."""

    def __init__(self, connection: web.WebSocketResponse, session: Session) -> None:
        self._connection, self._session = connection, session
        self._sending = asyncio.Lock()
        self._sent_at, self._sent_bytes = 0.0, 0

    async def _send(self, data: bytes) -> None:
        """A message has its share of time both before and after it, so that no second is over the limit."""
        async with self._sending:
            due = self._sent_at + max(self._sent_bytes, len(data)) / BYTES_A_SECOND
            await asyncio.sleep(due - time.monotonic())
            with suppress(ConnectionError):
                await self._connection.send_bytes(data)
            self._sent_at, self._sent_bytes = time.monotonic(), len(data)

    def _answer(self, text: str) -> bytes:
        number = None
        try:
            call = json.loads(text)
            number = int(call["id"])
            return encode({"id": number, "result": self._session.answer(call["name"], call["arguments"])})
        except SpikedError as error:
            return encode({"id": number, "error": str(error)})
        except (ValueError, TypeError, LookupError, ArithmeticError, RecursionError) as error:
            return encode({"id": number, "error": f"the page's call is not valid: {error!r}"})

    async def _reply(self, text: str) -> None:
        if (reply := await _aside(self._answer, text)) is not None:
            await self._send(reply)

    async def serve(self, request: web.BaseRequest) -> None:
        calls: set[asyncio.Task[None]] = set()
        try:
            while request.transport is not None:  # a page that has gone may have left calls unread
                try:
                    message = await self._connection.receive(_IDLE_SECONDS)
                except asyncio.TimeoutError:
                    await _aside(self._session.release)
                    continue
                if message.type != WSMsgType.TEXT:
                    return
                calls = {call for call in calls if not call.done()}
                if len(calls) >= _MOST_CALLS:
                    await asyncio.wait(calls, return_when=asyncio.FIRST_COMPLETED)
                calls.add(asyncio.create_task(self._reply(message.data)))
        finally:
            await _aside(self._session.close)
            await asyncio.gather(*calls)


class WebServer:
    """Listens on loopback, on a thread of its own. `cleanup` ends it, and then what it watches."""

    def __init__(self, watched: Watched, port: int, cleanup: ExitStack) -> None:
        cleanup.callback(watched.close)
        self._watched = watched
        self._secret = secrets.token_urlsafe(24)
        self._tickets: dict[str, float] = {}
        self._pages: dict[web.WebSocketResponse, Session] = {}
        self._files = {file.name: file.read_bytes() for file in (files(__package__) / "page").iterdir()}

        listener = cleanup.enter_context(socket.create_server(("127.0.0.1", port)))
        self._origin = f"http://127.0.0.1:{listener.getsockname()[1]}"
        self.address = f"{self._origin}/{self._secret}/"
        self._loop = asyncio.new_event_loop()
        self._stopping = asyncio.Event()
        self._thread = threading.Thread(
            target=self._loop.run_until_complete, args=(self._serve(listener),), daemon=True
        )
        self._thread.start()
        cleanup.callback(self._stop)

    def ticket(self) -> str:
        """An address that leads to the page once, and only for a short while."""
        ticket = secrets.token_urlsafe(24)
        self._tickets[ticket] = time.monotonic() + _TICKET_SECONDS
        return f"{self._origin}/{ticket}/"

    def _stop(self) -> None:
        for session in self._pages.copy().values():  # or their streams would stay in the daemon for an hour
            session.close()
        self._loop.call_soon_threadsafe(self._stopping.set)
        self._thread.join()
        self._loop.close()

    async def _serve(self, listener: socket.socket) -> None:
        # The access log would hold the secret.
        runner = web.ServerRunner(web.Server(self._handle, access_log=None), shutdown_timeout=0.1)
        await runner.setup()
        await web.SockSite(runner, listener).start()
        await self._stopping.wait()
        with suppress(asyncio.TimeoutError):
            await asyncio.wait_for(self._dismiss_pages(), _GOODBYE_SECONDS)
        await runner.cleanup()
        left = asyncio.all_tasks() - {asyncio.current_task()}
        for task in left:
            task.cancel()
        await asyncio.gather(*left, return_exceptions=True)

    async def _dismiss_pages(self) -> None:
        """A socket's own goodbye can be lost with the connection, so pages are told, and hang up."""
        await asyncio.gather(*(page.send_str("closed") for page in self._pages), return_exceptions=True)
        while self._pages:
            await asyncio.sleep(0.01)

    async def _handle(self, request: web.BaseRequest) -> web.StreamResponse:
        # A site in the user's browser can aim at this port, under its own name (Host) or as itself (Origin).
        host, origin = request.headers.get("Host", ""), request.headers.get("Origin")
        key, slash, name = request.path[1:].partition("/")
        allowed = {f"http://{host}"} if name == "socket" else {f"http://{host}", None}
        if not _LOOPBACK.fullmatch(host) or origin not in allowed:
            raise web.HTTPForbidden(text="This page answers only to its own address on this machine.")
        if self._tickets.pop(key, 0) > time.monotonic():
            raise web.HTTPFound(f"/{self._secret}/", headers=_HEADERS)
        if not (key.isascii() and secrets.compare_digest(key, self._secret)):
            raise web.HTTPForbidden(
                text="Open the whole address that the viewer gave. In a notebook, run the cell again."
            )
        if not slash:
            raise web.HTTPFound(f"/{self._secret}/", headers=_HEADERS)
        if name == "socket":
            return await self._serve_page(request)
        if (name := name or "index.html") not in self._files:
            raise web.HTTPNotFound
        kind = _TYPES[name.rpartition(".")[2]]
        return web.Response(body=self._files[name], content_type=kind, charset="utf-8", headers=_HEADERS)

    async def _serve_page(self, request: web.BaseRequest) -> web.WebSocketResponse:
        connection = web.WebSocketResponse(max_msg_size=_LARGEST_CALL)
        await connection.prepare(request)
        session = self._pages[connection] = Session(self._watched)
        try:
            await _Page(connection, session).serve(request)
        finally:
            del self._pages[connection]
        return connection
