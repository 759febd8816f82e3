"""Starts the programs that a platform wheel holds.

This is no part of the package `spiked`, so that a command does not wait for NumPy to load.
"""

import os
import signal
import sys

_PROGRAMS = os.path.join(os.path.dirname(__file__), "bin")
_NVRTC = "nvidia/cu13/lib/libnvrtc.so.13"  # where the extra `cuda` puts it


def find(name: str) -> str | None:
    """The path of `spiked` or `spikectl`, unless the client was installed alone."""
    path = os.path.join(_PROGRAMS, name)
    return path if os.path.exists(path) else None


def environment() -> dict[str, str]:
    """This process's variables, with one that leads the daemon to the NVRTC that pip installed."""
    variables = dict(os.environ)
    found = (os.path.join(folder, _NVRTC) for folder in sys.path if os.path.isabs(folder))
    if not variables.get("SPIKED_NVRTC") and (library := next(filter(os.path.exists, found), None)):
        variables["SPIKED_NVRTC"] = library
    return variables


def _become(name: str) -> None:
    # Python ignores these, and the program would inherit that.
    for number in (signal.SIGPIPE, signal.SIGXFSZ):
        signal.signal(number, signal.SIG_DFL)
    os.execve(os.path.join(_PROGRAMS, name), [name, *sys.argv[1:]], environment())


def spiked() -> None:
    _become("spiked")


def spikectl() -> None:
    _become("spikectl")
