"""Running and inspecting installed copies."""

import os
import re
import shutil
import subprocess
from contextlib import contextmanager
from pathlib import Path

import pytest

from tests.support.daemon import ROOT
from tools import notices

BUILD = ROOT / "build"
MAIN_JOB = Path(__file__).with_name("main_job.py").read_text()
# Nothing that ./dev sets up may help an installed copy.
BARE = {"PATH": os.defpath}


def attempt(*command, **options):
    return subprocess.run(list(map(str, command)), capture_output=True, text=True, **options)


def run(*command, **options):
    result = attempt(*command, **options)
    assert result.returncode == 0, result.stdout + result.stderr
    return result.stdout


@contextmanager
def serving(*command, **options):
    """Runs a daemon that is not the checkout's, which must end cleanly."""
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    with subprocess.Popen([*command, "--exit-with-stdin"], **pipes, **options) as daemon:
        assert daemon.stdout.readline().startswith(b"listening on")
        yield
    assert daemon.returncode == 0


def require(*programs):
    for program in programs:
        if shutil.which(program) is None:
            pytest.skip(f"needs {program}")


def report_lines(report):
    """What `spiked doctor` said, by topic."""
    return {line[:10].strip(): line[11:] for line in report.splitlines()}


def assert_self_contained(top, *programs):
    """Every library is the system's own or lies under `top`."""
    for program in programs:
        listing = run("ldd", program, env=BARE)
        assert "not found" not in listing
        for library in re.findall(r"=> (/.+) \(0x", listing):
            assert library.startswith((str(top), "/lib", "/usr/lib")), f"{program.name} uses {library}"


def assert_has_notices(text, libraries, daemon):
    """Each of others' libraries has a licence, as has each that is compiled into the daemon."""
    wanted = {re.match(r"lib(.+?)(-[0-9a-f]{8})?\.so", path.name)[1] for path in libraries} - {"spiked"}
    wanted |= {"xxhash", "cudart_static"} if b"cudaErrorNoDevice" in daemon.read_bytes() else {"xxhash"}
    sections = re.findall(r"^Files: (.*)\n=+\n+((?s:.{500}))", text, re.MULTILINE)
    covered = {
        name.removeprefix("lib").partition(".")[0] for files, _ in sections for name in files.split(", ")
    }
    assert wanted <= covered
    assert "mpfr" not in wanted or re.search(r"GNU GENERAL PUBLIC LICENSE\s+Version 3", text)
    assert notices.NOT_FOUND not in text
