"""`spiked doctor` tells how the daemon would run, and makes nothing."""

import os
import sys

import pytest

import spiked
from spiked._compatibility import explain
from tests.packaging.support import attempt, report_lines
from tests.support.daemon import BIN


@pytest.fixture
def home(tmp_path_factory):
    return tmp_path_factory.mktemp("h")


def doctor(home, *arguments, command=(BIN / "spiked",), **variables):
    env = {**os.environ, "XDG_RUNTIME_DIR": str(home), "XDG_STATE_HOME": f"{home}/a/b", **variables}
    result = attempt(*command, "doctor", *arguments, env=env)
    return result.returncode, report_lines(result.stdout)


def test_it_agrees_with_the_daemon_and_makes_nothing(home, start_daemon):
    info = start_daemon(backend="auto").connect().info()
    _, report = doctor(home)
    assert report["daemon"] == f"spiked {info.version}"
    assert report["back end"] == f"{info.backend}: {info.backend_reason}"
    assert report["socket"] == f"ipc://{home}/spiked/spiked.sock: free"
    assert report["state"] == f"{home}/a/b/spiked/default: will be made"
    assert not list(home.iterdir())


def test_it_reads_the_settings_and_sees_a_running_daemon(home, start_daemon):
    daemon = start_daemon(state=home / "kept")
    (home / "settings").write_text(f'backend = "cpu"; state = "{home}/kept"; listen = ["{daemon.address}"];')
    status, report = doctor(home, "--config", home / "settings")
    assert (status, report["back end"]) == (0, "cpu: it was asked for")
    assert report["socket"] == f"{daemon.address}: a daemon is listening there"
    assert report["state"] == f"{home}/kept: a daemon is using it"
    daemon.stop()
    assert doctor(home, "--config", home / "settings")[1]["state"] == f"{home}/kept: ready"


@pytest.mark.parametrize(
    ("arguments", "problem"),
    [
        (["--device", "63"], "a GPU was asked for, so the daemon would not start"),
        (["--backend", "cpu", "--state", "{}/missing/state"], "the state folder cannot be used"),
        (["--backend", "cpu", "--state", "{}/file"], "the state folder cannot be used"),
        (["--backend", "cpu", "--listen", "ipc://{}/missing/socket"], "the socket cannot be made"),
    ],
)
def test_what_it_calls_a_problem_stops_the_daemon(home, arguments, problem):
    (home / "file").touch()
    arguments = [
        "--temporary",
        "--listen",
        f"ipc://{home}/socket",
        *(word.format(home) for word in arguments),
    ]
    status, report = doctor(home, *arguments)
    assert status == 1 and report["problem"].startswith(problem)
    assert attempt(BIN / "spiked", "--exit-with-stdin", *arguments, input="").returncode == 1


def test_python_adds_the_daemons_that_it_would_use(home, daemon):
    _, report = doctor(home, command=(sys.executable, "-m", "spiked"), SPIKED_ADDRESS=daemon.address)
    assert report["connect()"].startswith(f"spiked {spiked.__version__} at {daemon.address}, on ")
    assert report["local()"] == str(BIN / "spiked")
    assert "back end" in report


@pytest.mark.parametrize(("version", "older"), [("0.1.10", "server"), ("0.100.0", "client")])
def test_a_refusal_says_which_side_to_upgrade(version, older):
    refusal = "this server does not know field 3 of TraceQuery"
    assert explain(refusal, spiked.__version__) == refusal
    assert explain(refusal, version).endswith(f"the {older}: this server does not know TraceQuery.variable")
    assert explain("field 999 of Nothing", version).endswith(": field 999 of Nothing")
