import os
import sys

import pytest

from tests.packaging.support import MAIN_JOB, attempt, require, run
from tests.support.daemon import ROOT

LAST_RELEASE = "ad1272a"


@pytest.fixture(scope="session")
def expected():
    """What the checkout gives for the main job."""
    return run(sys.executable, "-", input=MAIN_JOB)


@pytest.fixture(scope="session")
def release(tmp_path_factory):
    """The last release's build folder, for the CPU alone and with little optimisation."""
    require("git")
    folder = tmp_path_factory.mktemp("release")
    if attempt("git", "archive", "-o", folder / "sources.tar", LAST_RELEASE, cwd=ROOT).returncode:
        pytest.skip(f"needs commit {LAST_RELEASE} in the checkout's history")
    run("tar", "xf", "sources.tar", cwd=folder)
    env = {**os.environ, "SPIKED_CUDA": "0", "CMAKE_BUILD_TYPE": "None"}
    run(folder / "dev", "build", "spiked", "spikectl", env=env)
    return folder / "build"
