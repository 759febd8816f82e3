"""A page's supply of spikes, which the network never waits for."""

from __future__ import annotations

import time
from contextlib import suppress

from spiked.errors import NotFoundError, SpikedError
from spiked.network import Network
from spiked.outputs import Spikes
from spiked.streams import Stream

# Steps and spikes together. Beyond this, a stream costs the network and the link more than a page can show.
MOST_A_SECOND = 2_000_000
_BUFFER_BYTES = 8 << 20
_SAMPLE_WAIT_SECONDS = 0.05
_LEAST_PAUSE_SECONDS = 0.08  # even a short sample cuts the network's long slices


class Feed:
    """Streams every step of a network that is slow enough. Of a faster one it takes short samples."""

    def __init__(self, network: Network) -> None:
        self._network = network
        self._stream: Stream | None = None
        self._next_sample = 0.0

    def read(self, a_second: float) -> Spikes | None:
        """The newest steps, if there are any. `a_second` is the network's steps and spikes of late."""
        samples = a_second > MOST_A_SECOND
        size = max(_BUFFER_BYTES, 8 * self._network.graph.neurons)
        if self._stream is None:
            if samples and time.monotonic() < self._next_sample:
                return None
            self._stream = self._network.subscribe(buffer_bytes=size)
        try:
            chunk = self._stream.read(_SAMPLE_WAIT_SECONDS * samples, max_bytes=2 * size)
        except NotFoundError:  # the daemon restarted
            self._stream = None
            return None
        steps = len(chunk.spikes.per_step)
        if chunk.ended or (samples and steps):
            self.close()
            pause = max((steps + len(chunk.spikes)) / MOST_A_SECOND, _LEAST_PAUSE_SECONDS)
            self._next_sample = time.monotonic() + pause
        return chunk.spikes if steps else None

    def close(self) -> None:
        stream, self._stream = self._stream, None
        if stream is not None:
            with suppress(SpikedError):  # the daemon drops a stream that nobody reads
                stream.close()
