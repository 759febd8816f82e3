"""The Python that would do what the pages did."""

from __future__ import annotations

from spiked.network import Network


class Script:
    """It has the steps between changes too, so that running it gives the same spikes."""

    def __init__(self, network: Network) -> None:
        owner = f", owner={network.owner!r}" * (network.owner != network.server.user)
        self.lines = [
            "import spiked",
            f"server = spiked.connect({network.server.address!r})",
            f"network = server.network({network.name!r}{owner})",
            "graph = network.graph",
        ]
        self._step: int | None = None  # that the lines reach, while the viewer steps the network

    def _reach(self, step: int) -> None:
        if self._step is not None and step > self._step:
            self.lines.append(f"network.step({step - self._step})")
            self._step = step

    def add(self, *lines: str, at: int = 0) -> None:
        self._reach(at)
        self.lines += lines

    def begin_run(self, step: int) -> None:
        self._step = step

    def end_run(self, step: int) -> None:
        self._reach(step)
        self._step = None
