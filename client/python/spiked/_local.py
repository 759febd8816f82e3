"""A private daemon that lasts as long as its connection."""

from __future__ import annotations

import json
import os
import shutil
import subprocess
import tempfile
import threading
import warnings
import weakref
from collections.abc import Sequence
from contextlib import ExitStack, suppress
from pathlib import Path
from typing import Literal

import spiked_programs

from ._arguments import each, file_path, text, whole
from ._version import __version__
from .errors import DisconnectedError, StorageError, UnavailableError
from .server import Server, connect, default_address

_MOST_LISTED = 10


def daemon_program() -> tuple[str, dict[str, str] | None]:
    """The daemon in SPIKED_BIN, in this package or on PATH, and its environment if that is not ours."""
    if program := shutil.which("spiked", path=os.environ.get("SPIKED_BIN", "")):
        return program, None
    if program := spiked_programs.find("spiked"):
        return program, spiked_programs.environment()
    if program := shutil.which("spiked"):
        return program, None
    raise UnavailableError(
        "the program `spiked` is not installed: pip includes it only on x86-64 Linux, and not with "
        "SPIKED_DAEMON=0. Use spiked.connect() to reach a server, or put the program's folder on PATH or "
        "in SPIKED_BIN"
    )


def _listed(items: Sequence[str]) -> str:
    more = [f"and {len(items) - _MOST_LISTED} more"] if len(items) > _MOST_LISTED else []
    return "".join(f"\n  {item}" for item in [*items[:_MOST_LISTED], *more])


def _logged_errors(log: Path) -> list[str]:
    """Each error in a daemon's log, and each line that is not the log's own, such as a usage message."""
    found = []
    for line in log.read_text(errors="replace").splitlines():
        try:
            entry = json.loads(line)
            if entry["level"] == "error":
                fields = (f"{k}: {v}" for k, v in entry.items() if k not in ("time", "level", "event"))
                found.append("; ".join([entry["event"], *fields]))
        except (ValueError, TypeError, KeyError):
            found.append(line)
    return found


class _Daemon:
    """The process and the folder of its socket and log."""

    def __init__(self, arguments: Sequence[str]) -> None:
        self.keeps_state = False
        self._parent = os.getpid()
        with ExitStack() as on_failure:
            self._folder = Path(tempfile.mkdtemp(prefix="spiked-"))
            on_failure.callback(shutil.rmtree, self._folder)
            self.address = f"ipc://{self._folder}/spiked.sock"
            self._program, variables = daemon_program()
            flags = ["--listen", self.address, "--exit-with-stdin", "--temporary", *arguments]
            with (self._folder / "log").open("wb") as log:
                # In a session of its own, Ctrl-C cancels the work and not the daemon.
                self._process = subprocess.Popen(
                    [self._program, *flags],
                    env=variables,
                    stdin=subprocess.PIPE,
                    stdout=subprocess.PIPE,
                    stderr=log,
                    start_new_session=True,
                )
            on_failure.pop_all()

    def wait_until_listening(self) -> None:
        assert self._process.stdout is not None
        if any(line.startswith(b"listening on") for line in self._process.stdout):
            return
        causes = _logged_errors(self._folder / "log")
        version = subprocess.run([self._program, "--version"], capture_output=True, errors="replace").stdout
        if version.startswith("spiked ") and version.split() != ["spiked", __version__]:
            causes.insert(
                0, f"{self._program} is {version.strip()} and this client is {__version__}: upgrade the older"
            )
        raise UnavailableError(f"spiked did not start:{_listed(causes)}")

    def stop(self) -> None:
        if os.getpid() != self._parent:  # a forked child must leave its parent's daemon alone
            return
        try:
            self._process.terminate()
            if not self.keeps_state and not threading.main_thread().is_alive():
                return  # it takes a while to let go of a GPU, which a script that is ending need not await
            with self._process:
                pass
            if self._process.returncode and self.keeps_state:
                latest_first = _logged_errors(self._folder / "log")[::-1]
                raise StorageError(
                    f"spiked ended with status {self._process.returncode}, so its last save failed or did "
                    f"not run, and the state folder may lack the latest work{_listed(latest_first)}"
                )
        finally:
            shutil.rmtree(self._folder, ignore_errors=True)


def local(
    *,
    backend: Literal["cpu", "cuda"] | None = None,
    threads: int | None = None,
    state: str | os.PathLike[str] | None = None,
    arguments: Sequence[str] = (),
) -> Server:
    """Starts a daemon of your own and connects to it. It ends with the connection, or with this process.

    It stores nothing unless you give a `state` folder, where graphs and networks are there again the next
    time. Closing then raises `StorageError` if the last save failed. A `RuntimeWarning` tells of stored files
    that could not be loaded, and of a GPU that cannot be used. `arguments` go to `spiked`.
    """
    flags = [
        text(os.fspath(flag) if isinstance(flag, os.PathLike) else flag, "each of arguments")
        for flag in each(arguments, "arguments")
    ]
    for name, value, check in (
        ("backend", backend, text),
        ("threads", threads, whole),
        ("state", state, file_path),
    ):
        if value is not None:
            flags += [f"--{name}", str(check(value, name))]
    return _connect_to(_Daemon(flags), state)


def _connect_to(daemon: _Daemon, state: object = None) -> Server:
    with ExitStack() as on_failure:
        on_failure.callback(daemon.stop)
        daemon.wait_until_listening()
        server = on_failure.enter_context(connect(daemon.address, token="", retry_seconds=1))
        info = server.info()
        if info.gpu_unusable:
            message = f"spiked is running on the CPU, because it cannot use the GPU: {info.backend_reason}"
            warnings.warn(message, RuntimeWarning, stacklevel=2)
        if info.set_aside:
            message = (
                f"spiked moved files that it could not load to set-aside/ in {state or 'its state folder'}:"
            )
            warnings.warn(message + _listed(info.set_aside), RuntimeWarning, stacklevel=2)
        daemon.keeps_state = info.persistent
        server._cleanup.callback(weakref.finalize(server, daemon.stop))
        on_failure.pop_all()
    return server


class HeadStart:
    """If `found_or_local` looks like needing a private daemon, this starts it while the caller works."""

    def __init__(self) -> None:
        self._daemon: _Daemon | None = None
        if not os.environ.get("SPIKED_ADDRESS") and not os.path.exists(
            default_address().removeprefix("ipc://")
        ):
            with suppress(UnavailableError, OSError):  # `local` will tell
                self._daemon = _Daemon([])
                self._unless_taken = weakref.finalize(self, self._daemon.stop)

    def take(self) -> _Daemon | None:
        return self._daemon if self._daemon and self._unless_taken.detach() else None


def found_or_local(
    address: str | None = None, *, threads: int | None = None, head_start: HeadStart | None = None
) -> Server:
    """The daemon that `connect` finds, or else a private one. An address that was given must answer."""
    try:
        return connect(address)
    except DisconnectedError:
        if address or os.environ.get("SPIKED_ADDRESS"):
            raise
    daemon = head_start and head_start.take()
    return _connect_to(daemon) if daemon else local(threads=threads)
