"""`python -m spiked doctor`: which daemons this client would use, and how its own would run."""

import subprocess

from ._local import daemon_program
from ._version import __version__
from .errors import SpikedError
from .server import connect

_PATIENCE_SECONDS = 5


def _shared_daemon() -> str:
    try:
        with connect(timeout=_PATIENCE_SECONDS, retry_seconds=0) as server:
            info = server.info()
    except SpikedError as error:
        return str(error)
    return f"spiked {info.version} at {server.address}, on {info.backend}: {info.backend_reason}"


def report() -> tuple[list[str], int]:
    """The lines to print, and the status of `spiked doctor`. A client with no daemon of its own is sound."""
    lines = [f"client     spiked {__version__}", f"connect()  {_shared_daemon()}"]
    try:
        program, variables = daemon_program()
    except SpikedError as error:
        return [*lines, f"local()    {error}"], 0
    daemon = subprocess.run(
        [program, "doctor"], env=variables, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, errors="replace"
    )
    return [*lines, f"local()    {program}", *daemon.stdout.splitlines()], daemon.returncode
