"""Real daemons for tests. Stopping one fails the test if it exits badly or a sanitizer spoke."""

import os
import re
import shutil
import signal
import socket
import subprocess
import tempfile
from pathlib import Path

import spiked

BACKEND = os.environ.get("SPIKED_TEST_BACKEND", "cpu")
ROOT = Path(__file__).resolve().parents[2]
BIN = Path(os.environ.get("SPIKED_BIN", ROOT / "build" / "bin"))
SANITIZER_REPORT = re.compile(r"(ERROR|WARNING): \w+Sanitizer|runtime error:")


def is_sanitised():
    return re.search(rb"__[at]san_init", (BIN / "spiked").read_bytes()) is not None


def free_port():
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        return probe.getsockname()[1]


class Daemon:
    """`arguments` go to spiked. It listens on ipc at `address`, and with tcp=True also at `tcp_address`.

    It stores nothing unless it is given a `state` folder. `prefix` is a command that runs it.
    """

    def __init__(
        self, *arguments, backend=BACKEND, state=None, tcp=False, env=None, program="spiked", prefix=()
    ):
        # Not pytest's tmp_path, which can be too long for a socket's name.
        self.folder = Path(tempfile.mkdtemp(prefix="spiked-test-"))
        self.address = f"ipc://{self.folder}/spiked.sock"
        self.port = free_port() if tcp else None
        self.tcp_address = f"tcp://127.0.0.1:{self.port}" if tcp else None
        self.command = [*prefix, BIN / program, "--exit-with-stdin", "--temporary", "--listen", self.address]
        self.command += map(str, arguments)
        for flag, value in (("--listen", self.tcp_address), ("--backend", backend), ("--state", state)):
            if value is not None:
                self.command += [flag, str(value)]
        self.env = {**os.environ, **(env or {})}
        self.process = None
        self._connections = []
        self.start()

    def start(self):
        """Also starts it again, at the same addresses, after `stop` or `kill`."""
        with (self.folder / "log").open("ab") as log:
            self.process = subprocess.Popen(
                self.command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, stderr=log, env=self.env
            )
        if not any(line.startswith(b"listening on") for line in self.process.stdout):
            raise AssertionError(f"spiked exited with {self._reap()} before listening:\n{self.log()}")

    @property
    def pid(self):
        return self.process.pid

    def log(self):
        return (self.folder / "log").read_text(errors="replace")

    def connect(self, address=None, **options):
        """A connection that is closed with the daemon."""
        self._connections.append(spiked.connect(address or self.address, **{"token": "", **options}))
        return self._connections[-1]

    def _reap(self):
        process, self.process = self.process, None
        with process:
            try:
                return process.wait(60)
            except subprocess.TimeoutExpired:
                process.kill()
                return "no status, a minute after it was told to"

    def kill(self):
        self.process.kill()
        self._reap()

    def stop(self):
        self.process.send_signal(signal.SIGTERM)
        status = self._reap()
        assert status == 0, f"spiked exited with {status}:\n{self.log()[-8000:]}"

    def close(self):
        try:
            for connection in self._connections:
                connection.close()
            if self.process is not None:
                self.stop()
            report = SANITIZER_REPORT.search(self.log())
            assert report is None, self.log()[report.start() :][:8000]
        finally:
            shutil.rmtree(self.folder)

    def __enter__(self):
        return self

    def __exit__(self, *exception):
        self.close()
