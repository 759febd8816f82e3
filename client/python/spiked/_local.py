"""A private daemon that lasts as long as its connection."""

from __future__ import annotations

import os
import shutil
import subprocess
import tempfile
import weakref
from collections.abc import Sequence
from contextlib import ExitStack
from pathlib import Path
from typing import Literal

from .errors import UnavailableError
from .server import Server, connect


def _program() -> str:
    program = shutil.which("spiked", path=os.environ.get("SPIKED_BIN")) or shutil.which("spiked")
    if program is None:
        raise UnavailableError(
            "the program `spiked` is not installed: put its folder on PATH or in SPIKED_BIN"
        )
    return program


def local(
    *,
    backend: Literal["cpu", "cuda"] | None = None,
    threads: int | None = None,
    state: str | os.PathLike[str] | None = None,
    arguments: Sequence[str] = (),
) -> Server:
    """Starts a daemon of your own and connects to it. It ends with the connection, or with this process.

    With a `state` folder, graphs and networks are there again the next time. `arguments` go to `spiked`.
    """
    with ExitStack() as cleanup:
        folder = Path(cleanup.enter_context(tempfile.TemporaryDirectory(prefix="spiked-")))
        address = f"ipc://{folder}/spiked.sock"
        command = [_program(), "--listen", address, "--exit-with-stdin", *arguments]
        for flag, value in (("--backend", backend), ("--threads", threads), ("--state", state)):
            if value is not None:
                command += [flag, str(value)]
        with (folder / "log").open("wb") as log:
            # In a session of its own, Ctrl-C cancels the work and not the daemon.
            process = subprocess.Popen(
                command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, stderr=log, start_new_session=True
            )
        cleanup.enter_context(process)
        cleanup.callback(process.terminate)
        assert process.stdout is not None
        if not any(line.startswith(b"listening on") for line in process.stdout):
            raise UnavailableError(
                f"spiked did not start: {(folder / 'log').read_text(errors='replace').strip()}"
            )
        server = connect(address, token="", retry_seconds=1)
        server._cleanup.callback(weakref.finalize(server, cleanup.pop_all().close))
        return server
