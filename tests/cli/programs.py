"""Runs the C programs as a user would."""

import csv
import fcntl
import json
import os
import pty
import select
import shlex
import signal
import struct
import subprocess
import termios
import time
from contextlib import contextmanager, suppress

from tests.support.daemon import BIN, SANITIZER_REPORT

CHAIN_IDS = [720575940620900441, 720575940620900443, 720575940620900445, 2**64 - 1]
A, B, C, D = map(str, CHAIN_IDS)
PATIENCE = 120


def wait_until(condition):
    deadline = time.monotonic() + PATIENCE
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.01)


class Programs:
    def __init__(self, address, folder, **env):
        self.folder = folder
        self.env = {**os.environ, "SPIKED_ADDRESS": address, "SPIKED_TOKEN": "", **env}

    @contextmanager
    def start(self, line, program="spikectl", **streams):
        streams = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True, **streams}
        with subprocess.Popen(
            [BIN / program, *shlex.split(line)], cwd=self.folder, env=self.env, **streams
        ) as process:
            try:
                yield process
            finally:
                process.kill()

    def finish(self, process, code=0):
        output, errors = process.communicate(timeout=PATIENCE)
        assert process.returncode == code, f"{process.args}\n{output}\n{errors}"
        assert not SANITIZER_REPORT.search(errors), errors
        return output, errors

    def text(self, line, program="spikectl"):
        with self.start(line, program) as process:
            return self.finish(process)[0]

    def __call__(self, line):
        return json.loads(self.text(f"--json {line}"))

    def lines(self, line):
        return [json.loads(each) for each in self.text(f"--json {line}").splitlines()]

    def refusal(self, line, code):
        with self.start(line) as process:
            return self.finish(process, code)[1]

    def table(self, name):
        with (self.folder / name).open() as file:
            return list(csv.DictReader(file))

    def in_terminal(self, line, until):
        """Presses Ctrl-C once `until` has been drawn, and returns the exit code and all that was drawn."""
        ours, theirs = pty.openpty()
        fcntl.ioctl(ours, termios.TIOCSWINSZ, struct.pack("4H", 30, 100, 0, 0))
        drawn, pressed = b"", False
        with self.start(line, stdout=theirs, stderr=theirs) as process:
            os.close(theirs)
            deadline = time.monotonic() + PATIENCE
            with (
                suppress(OSError),
                open(ours, "rb", buffering=0) as terminal,
            ):  # reading fails once it has exited
                while select.select([terminal], [], [], PATIENCE)[0]:
                    assert time.monotonic() < deadline, drawn[-2000:]
                    drawn += terminal.read(1 << 16)
                    if until.encode() in drawn and not pressed:
                        pressed = True
                        process.send_signal(signal.SIGINT)
            assert pressed, drawn
            return process.wait(PATIENCE), drawn.decode()
