"""Starting the page's server, getting its address to the user alone, and ending it."""

from __future__ import annotations

import atexit
import os
import sys
import tempfile
import threading
import webbrowser
from contextlib import ExitStack
from pathlib import Path
from typing import TYPE_CHECKING, Any

from spiked._arguments import flag, whole
from spiked.view._watched import Watched
from spiked.view._web import WebServer

if TYPE_CHECKING:
    from spiked.network import Network


def _has_desktop() -> bool:
    """Without one, `webbrowser` would take over the terminal with a text browser."""
    in_notebook = "ipykernel" in sys.modules
    variables = ("DISPLAY", "WAYLAND_DISPLAY", "BROWSER")
    return not in_notebook and (sys.platform != "linux" or any(map(os.environ.get, variables)))


class Viewer:
    """Serves a page at `address`, in the background, until it is closed or the process ends."""

    def __init__(
        self, network: Network, *, positions: Any = None, port: int = 0, browser: bool | None = None
    ) -> None:
        port = whole(port, "port", 16)
        browser = _has_desktop() if browser is None else flag(browser, "browser")
        self._network = network  # a private daemon lasts only as long as its connection
        self._closed = threading.Event()
        with ExitStack() as cleanup:
            self._watched = Watched(network, positions)
            self._web = WebServer(self._watched, port, cleanup)
            self.address = self._web.address
            if browser:
                self._open_browser(cleanup)
            self._cleanup = cleanup.pop_all()
        atexit.register(self.close)

    def _open_browser(self, cleanup: ExitStack) -> None:
        """By way of a private file, because every user of the machine can read a command line."""
        file = Path(cleanup.enter_context(tempfile.TemporaryDirectory(prefix="spiked-view-")), "open.html")
        file.write_text(f'<meta http-equiv="refresh" content="0;url={self.address}">')
        threading.Thread(target=webbrowser.open, args=(file.as_uri(),), daemon=True).start()

    def run(self, speed: float = 1.0) -> None:
        """Presses Run, at this multiple of real time. `math.inf` is as fast as the network goes."""
        self._watched.subject().runner.run(speed)

    def wait(self) -> None:
        """Serves until Ctrl-C, or until another thread closes it."""
        with self:
            self._closed.wait()

    def close(self) -> None:
        """Ends the page, and any run that the page started. The network and its inputs stay."""
        atexit.unregister(self.close)
        self._cleanup.close()
        self._closed.set()

    def __enter__(self) -> Viewer:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()

    def __repr__(self) -> str:
        return f"<view of network {self._network.name!r}; its page is at .address>"

    def _repr_html_(self) -> str:
        """A notebook saves this where others may read it, so it holds a ticket and not the secret."""
        size = "width: 100%; height: 760px; border: 0"
        return f'<iframe src="{self._web.ticket()}" style="{size}" allow="clipboard-write"></iframe>'
