"""Stands in for the viewer's page, without a browser."""

import asyncio
import json
import struct
import time
from urllib.parse import urlsplit

import aiohttp
import numpy as np


class Refused(Exception):
    """The viewer answered a call with an error."""


def decode(data):
    start = 4 + struct.unpack_from("<I", data)[0]

    def array(value):
        if "array" not in value:
            return value
        return np.frombuffer(data[start + value["start"] : start + value["end"]], value["array"])

    return json.loads(data[4:start], object_hook=array)


class Page:
    """Its attributes are the latest of each part of a frame. `replies` has times and uncompressed sizes."""

    def __init__(self, address):
        self.scene = self.status = self.activity = self.trouble = None
        self.events, self.python, self.replies = [], [], []
        self.settings = {"column": None, "window_ms": 1000, "terms": None}
        self._loop = asyncio.new_event_loop()
        self._run(self._connect(address))

    def _run(self, work):
        return self._loop.run_until_complete(work)

    async def _connect(self, address):
        self._session = aiohttp.ClientSession()
        origin = f"http://{urlsplit(address).netloc}"
        self._socket = await self._session.ws_connect(f"{address}socket", origin=origin)

    def send(self, text):
        self._run(self._socket.send_str(text))

    def ask(self, name, /, **arguments):
        self.send(json.dumps({"id": 1, "name": name, "arguments": arguments}))

    def receive(self):
        data = self._run(self._socket.receive_bytes())
        self.replies.append((time.monotonic(), len(data)))
        reply = decode(data)
        if "error" in reply:
            raise Refused(reply["error"])
        return reply["result"]

    def call(self, name, /, **arguments):
        self.ask(name, **arguments)
        return self.receive()

    def frame(self, **settings):
        """Asks until it has more than a new scene."""
        self.settings.update(settings)
        frame = self.call("frame", **self.settings)
        self.events += frame.pop("events")
        self.python = [] if "scene" in frame else self.python + frame.pop("python", [])
        vars(self).update({"trouble": None, **frame})
        return self.frame() if "scene" in frame else self

    def find(self, words):
        return self.call("search", words=words)[0]["terms"]

    def close(self):
        if not self._loop.is_closed():
            self._run(self._session.close())
            self._loop.close()

    def __enter__(self):
        return self

    def __exit__(self, *exception):
        self.close()
