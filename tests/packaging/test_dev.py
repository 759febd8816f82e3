"""./dev's own verbs: the demo, the benchmark driver, and what it says when it cannot go on."""

import json
import os
import re
import shutil
import subprocess
import sys

import pytest

from tests.bench.figures import Figure
from tests.support.daemon import ROOT


def run(*command, **env):
    return subprocess.run(command, cwd=ROOT, env={**os.environ, **env}, capture_output=True, text=True)


def module(name, *arguments, **env):
    return run(sys.executable, "-m", name, *arguments, **env)


def test_demo_responds_only_once_stimulated_and_cleans_up(tmp_path_factory):
    scratch = tmp_path_factory.mktemp("t")
    result = module("tools.demo", TMPDIR=str(scratch))
    assert result.returncode == 0, result.stderr
    assert "139,255 neurons" in result.stdout
    bins = re.findall(r"\d+ ms (stimulus)? +([\d,]+)", result.stdout)
    assert bins[0] == ("", "0")
    assert all(count != "0" for stimulus, count in bins if stimulus)
    assert result.stdout.count("x real time") == 2
    assert not list(scratch.iterdir())


def test_demo_on_a_users_connectome(tmp_path):
    (tmp_path / "edges.csv").write_text("source,target,weight\nAVA,DB1,200\nDB1,VD2,-5\n")
    result = module("tools.demo", tmp_path / "edges.csv")
    assert result.returncode == 0, result.stderr
    assert "3 neurons, 2 edges" in result.stdout
    assert re.search(r"1 neurons responded.*\n  neuron 'DB1'", result.stdout)


def test_demo_names_a_missing_file():
    result = module("tools.demo", "no-such-edges.csv")
    assert result.returncode == 1
    assert "no-such-edges.csv" in result.stderr and "Traceback" not in result.stderr


def test_a_failed_benchmark_does_not_stop_the_next(tmp_path):
    (tmp_path / "spiked").symlink_to(ROOT / "build/bin/spiked")
    arguments = ("--backend", "cpu", "--output", tmp_path, "tick", "reference", "resident")
    result = module("tests.bench", *arguments, SPIKED_BIN=str(tmp_path), SPIKED_SHARED="")
    record = json.loads(result.stdout.splitlines()[-1])
    assert result.returncode == 1
    assert "bench_step" in record["failed"]["tick"]
    assert list(record["skipped"]) == ["reference"]
    assert [figure["benchmark"] for figure in record["figures"]] == ["resident"]
    assert json.loads((tmp_path / "bench.json").read_text()) == record


@pytest.mark.parametrize(
    ("value", "target", "verdict"),
    [
        (12.6, {"at_most": 12.5, "aim": 7}, "MISSED"),
        (12.5, {"at_most": 12.5, "aim": 7}, "met"),
        (7, {"at_most": 12.5, "aim": 7}, "aim met"),
        (149, {"at_least": 150, "aim": 300}, "MISSED"),
        (299, {"at_least": 150, "aim": 300}, "met"),
        (0.5, {"at_most": 0}, "MISSED"),
        (float("nan"), {"at_most": 1}, "MISSED"),
        (1, {}, ""),
    ],
)
def test_verdicts(value, target, verdict):
    assert Figure("speed", value, **target).verdict() == verdict


def test_dev_names_what_to_install_when_it_has_no_installer(tmp_path):
    programs = tmp_path / "bin"
    programs.mkdir()
    for name in ("bash", "cc", "dirname", "grep", "mkdir", "readlink", "realpath", "sort"):
        (programs / name).symlink_to(shutil.which(name))
    result = run("./dev", "build", PATH=str(programs), SPIKED_DEPS=str(tmp_path / "deps"), SPIKED_JOBS="1")
    assert result.returncode == 1
    assert re.search("please install micromamba, or these packages .*cmake.* ninja-build", result.stderr)


def test_dev_refuses_an_unknown_verb():
    result = run("./dev", "biuld")
    assert result.returncode == 2
    assert "unknown verb 'biuld'" in result.stderr and "bundle" in result.stderr
