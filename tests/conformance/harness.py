"""What the suites share. A suite is a module `suite_NAME.py` whose `run(rig)` yields Outcomes.

Its docstring describes it, and its AT_LEAST, if any, is how many cases a full run must pass.
"""

import os
import re
import shutil
import signal
import subprocess
import sys
import tarfile
import tempfile
from dataclasses import dataclass
from pathlib import Path
from typing import Literal


class Skipped(Exception):
    """This machine cannot run the suite."""


@dataclass(frozen=True)
class Outcome:
    """`refused` is a NotImplementedError, and `excused` is a failure that the suite lists with its reason."""

    case: str
    status: Literal["passed", "refused", "excused", "failed"]
    note: str = ""


@dataclass(frozen=True)
class Rig:
    packages: Path  # keeps what was fetched, from one run to the next
    scratch: Path
    address: str  # of the daemon, which child processes find by themselves
    quick: bool
    only: str
    timeout: int  # seconds for one case

    def wants(self, case):
        return re.search(self.only, case) is not None

    def _once(self, name, fill):
        folder = self.packages / re.sub(r"[^\w.]+", "-", name)
        if not folder.exists():
            self.packages.mkdir(parents=True, exist_ok=True)
            with tempfile.TemporaryDirectory(dir=self.packages) as partial:
                shutil.move(fill(Path(partial)), folder)
        return folder

    def source(self, name, version):
        """The folder of a package's unpacked source distribution."""

        def fill(folder):
            _pip("download", "--no-deps", "--no-binary", name, "--dest", folder, f"{name}=={version}")
            with tarfile.open(next(folder.glob("*.tar.gz"))) as archive:
                archive.extractall(folder / "unpacked", filter="data")
            return next((folder / "unpacked").iterdir())

        return self._once(f"{name}-{version}-source", fill)

    def install(self, *requirements, dependencies=False):
        """A folder for PYTHONPATH with these packages and, only if asked, those that they depend on."""

        def fill(folder):
            _pip("install", *["--no-deps"] * (not dependencies), "--target", folder / "site", *requirements)
            return folder / "site"

        return self._once("+".join(requirements), fill)

    def python(self, *arguments, cwd=None, path=(), timeout=None, **variables):
        """Runs Python, with `path` on PYTHONPATH. Returns its status (None if time ran out) and output."""
        variables = {
            **os.environ,
            "SPIKED_ADDRESS": self.address,
            "SPIKED_TOKEN": "",
            "PYTHONPATH": os.pathsep.join([*map(str, path), os.environ.get("PYTHONPATH", "")]),
            "MPLBACKEND": "agg",
            "OPENBLAS_NUM_THREADS": "1",
            **variables,
        }
        with subprocess.Popen(
            [sys.executable, *map(str, arguments)],
            cwd=cwd or self.scratch,
            env=variables,
            stdin=subprocess.DEVNULL,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            errors="replace",
            start_new_session=True,
        ) as child:
            try:
                output = child.communicate(timeout=timeout or self.timeout)[0]
                return child.returncode, output
            except BaseException as error:
                os.killpg(child.pid, signal.SIGKILL)
                if not isinstance(error, subprocess.TimeoutExpired):
                    raise
                return None, child.communicate()[0]


def _pip(*arguments):
    subprocess.run([sys.executable, "-m", "pip", "--quiet", *map(str, arguments)], check=True)
