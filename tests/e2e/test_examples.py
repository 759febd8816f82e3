"""The examples, and the code in the Python manual, run."""

import re
import subprocess
import sys

import numpy as np
import pytest

import spiked
from tests.support.daemon import ROOT
from tests.support.docs import code_blocks

EXAMPLES = ROOT / "client" / "examples"


def run(example, *arguments):
    return subprocess.check_output([sys.executable, EXAMPLES / example, *arguments], text=True)


def test_first_run():
    silent, weak, strong = (
        [int(n) for n in re.findall(r"\d+", line)] for line in run("first_run.py").splitlines()
    )
    assert silent == [0, 0, 0]
    assert 0 < weak[1] < strong[1]
    assert 0 < weak[2] < strong[2]


def correlation(printed):
    return float(re.search(r"correlation ([\d.]+)", printed)[1])


def test_a_generated_eye_tracks_the_target(tmp_path, unsanitised):
    pytest.importorskip("matplotlib")
    assert correlation(run("track_target.py", "--plot", tmp_path / "plot.png")) > 0.9
    assert (tmp_path / "plot.png").read_bytes().startswith(b"\x89PNG")


def test_the_fly_tracks_the_target(shared, unsanitised):
    pytest.importorskip("pyarrow")
    data = shared / "data" / "flywire783"
    assert (
        correlation(run("track_target.py", "--connectome", data / "graph.npz", data / "neurons.csv.gz")) > 0.9
    )


@pytest.mark.parametrize("page", ["python.md", "closed-loops.md"])
def test_the_manual(server, page, tmp_path, monkeypatch):
    pytest.importorskip("pandas")
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("SPIKED_ADDRESS", server.address)
    server.upload(
        "flywire", [0, 1, 1], [1], [90], annotations={"sub_class": ["sugar/water", ""], "side": ["left"] * 2}
    )
    blocks = code_blocks(ROOT / "docs" / page)
    names = {"spiked": spiked, "np": np}
    for block in blocks:
        exec(block, names := {**names, "server": server})
    assert len(blocks) > 3
    assert names["network"].now > 0


def test_a_fit_recovers_the_planted_gains(unsanitised):
    pytest.importorskip("scipy")
    planted, found = np.array(re.findall(r"planted (\S+), found (\S+)", run("fit_gains.py")), float).T
    assert len(found) == 4
    np.testing.assert_allclose(found, planted, rtol=0.15)


def test_a_controller_learns_to_balance_its_pole(unsanitised):
    pytest.importorskip("gymnasium")
    first, *_, last = map(int, re.findall(r"for (\d+) of 200 steps", run("balance_poles.py")))
    assert first < 70 and last > 170
