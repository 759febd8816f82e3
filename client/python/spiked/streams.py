"""Streams of a network's spikes, read while someone else steps it."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from typing import TYPE_CHECKING

from ._arguments import milliseconds, whole
from ._shared import Access, share
from .errors import NotFoundError
from .outputs import Spikes
from .v1 import stream_pb2 as pb

if TYPE_CHECKING:
    from .network import Network


@dataclass(frozen=True, eq=False)
class Chunk:
    """The spikes of the steps before `step`, and exactly what was dropped just before them."""

    spikes: Spikes
    step: int
    missed_steps: int
    missed_spikes: int
    lease_expired: bool  # a lossless stream went unread for too long, and is lossy now
    ended: bool  # the network was reset, restored or deleted
    uncounted: bool = False  # missed_spikes leaves out steps that were dropped before they could be filtered


class Stream:
    """A subscription. Iterating yields chunks until it ends; `step` is the next step it will deliver."""

    def __init__(self, network: Network, info: pb.Stream, *, owns: bool = True) -> None:
        self.network = network
        self.id = info.id
        self.step = info.step
        self._graph = network.graph
        self._graph._download_labels()
        self._open = True
        self._owns = owns

    def read(self, wait_seconds: float = 1.0, *, max_bytes: int = 0) -> Chunk:
        """What has arrived, waiting this long for at least one step."""
        server = self.network.server
        wait_ms = min(milliseconds(wait_seconds, "wait_seconds"), server.limits.wait_ms)
        request = pb.ReadStream(
            stream=self.id,
            step=self.step,
            wait_ms=wait_ms,
            max_bytes=whole(max_bytes, "max_bytes"),
            compact_spikes=True,
        )
        data: pb.StreamData = server.call(read_stream=request)
        self.step = data.next_step
        spikes = Spikes._join(self._graph, self.network.dt_ms, [data.spikes])
        return Chunk(
            spikes,
            self.step,
            data.missed_steps,
            data.missed_spikes,
            data.lease_expired,
            data.ended,
            data.uncounted,
        )

    def __iter__(self) -> Iterator[Chunk]:
        while self._open:
            chunk = self.read()
            if len(chunk.spikes.per_step) or chunk.missed_steps:
                yield chunk
            if chunk.ended:
                return

    def share(self, user: str, access: Access = "read") -> None:
        """Lets a user read it through `Network.stream`. Only reads with "control" acknowledge steps."""
        share(self.network.server, "stream", self.id, user, access)

    def close(self) -> None:
        was_open, self._open = self._open, False
        if was_open and self._owns:
            with suppress(NotFoundError):  # it went with its network
                self.network.server.call(unsubscribe=pb.Unsubscribe(stream=self.id))

    def __enter__(self) -> Stream:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()
