"""The bundle, used away from the checkout, gives what the checkout gives."""

import re
import sys
from pathlib import Path

from tests.packaging.support import BARE, MAIN_JOB, assert_has_notices, run
from tools import notices


def test_bundle_runs_on_a_python_with_no_packages(tmp_path, expected):
    heavy = "brian2,distributed,matplotlib,neo,pandas,pooch,pyarrow,pynwb,scipy"
    run(sys.executable, "-m", "tools.bundle", "--without", heavy, "--output", tmp_path / "bundle.tar.gz")
    run("tar", "xf", "bundle.tar.gz", cwd=tmp_path)
    run("uv", "venv", "--python", sys.executable, tmp_path / "venv")
    runner, env = tmp_path / "spiked-bundle/run", {**BARE, "PYTHON": tmp_path / "venv/bin/python"}
    assert run(runner, "py", "-", input=MAIN_JOB, cwd="/", env=env) == expected
    libraries = re.findall(r"(\S+) => (/.+) \(0x", run("ldd", runner.parent / "build/bin/spiked", env=BARE))
    assert Path(dict(libraries)["libnng.so.1"]).resolve().is_relative_to(runner.parent)
    assert Path(dict(libraries)["libcrypto.so.3"]).resolve().is_relative_to(runner.parent)
    text = (runner.parent / notices.FILE_NAME).read_text()
    assert_has_notices(text, runner.parent.glob("build/lib/**/*.so*"), runner.parent / "build/bin/spiked")
