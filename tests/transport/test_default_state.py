"""Where a daemon keeps its state when nobody says, and what `spiked.local` tells of its own."""

import os
import resource
import stat
import subprocess
import tempfile
from contextlib import contextmanager
from pathlib import Path

import psutil
import pytest

import spiked
from tests.support.daemon import BIN


@pytest.fixture
def home(monkeypatch):
    with tempfile.TemporaryDirectory() as folder:
        monkeypatch.setenv("HOME", folder)
        monkeypatch.setenv("XDG_RUNTIME_DIR", folder)
        monkeypatch.setenv("XDG_STATE_HOME", f"{folder}/xdg/state")
        yield Path(folder)


def command(*arguments):
    return [BIN / "spiked", "--backend", "cpu", "--exit-with-stdin", *arguments]


@contextmanager
def running(*arguments, cwd=None):
    with subprocess.Popen(command(*arguments), stdin=-1, stdout=-1, text=True, cwd=cwd) as process:
        address = process.stdout.readline().split()[-1]
        with spiked.connect(f"ipc://{cwd}/{address[6:]}" if cwd else address, token="") as server:
            yield server
    assert process.returncode == 0


def refusal(*arguments):
    result = subprocess.run(command(*arguments), input="", capture_output=True, text=True, timeout=60)
    assert result.returncode != 0
    return result.stderr


def names(server):
    return [graph.name for graph in server.graphs()]


@pytest.mark.parametrize("variable", ["absolute", "", "relative"])
def test_a_plain_daemon_keeps_its_state(home, monkeypatch, variable):
    if variable != "absolute":
        monkeypatch.setenv("XDG_STATE_HOME", variable)
    with running() as server:
        server.generate("kept", 10, 10).network(spiked.Tick(), "n").step(7)
    with running("--listen", f"ipc://{home}/extra", "--listen", f"ipc://{home}/spiked/spiked.sock") as server:
        assert server.network("n").now == 7
    folder = home / ("xdg/state" if variable == "absolute" else ".local/state") / "spiked/default"
    assert any(folder.iterdir()) and stat.S_IMODE(folder.stat().st_mode) == 0o700


def test_daemons_at_other_addresses_each_keep_their_own(home):
    first, second = (("--listen", f"ipc://{home}/{name}") for name in ("a.b", "a-b"))
    with running() as plain, running(*first) as one, running(*second) as other:
        for server, name in ((plain, "plain"), (one, "one"), (other, "other")):
            server.generate(name, 10, 10)
        assert "another spiked is using it" in refusal(*first)
    with running(*second) as other, running("--listen", "ipc://a.b", cwd=home) as one:
        assert (names(one), names(other)) == (["one"], ["other"])


def test_nothing_is_stored_where_that_is_asked(home):
    (home / "conf").write_text("temporary = true;")
    for arguments in (["--temporary"], ["--config", home / "conf"]):
        with running(*arguments) as server:
            assert not server.info().persistent
    with spiked.local(backend="cpu") as server:
        assert not server.info().persistent
    subprocess.run(command("--check"), check=True, capture_output=True)
    assert not (home / "xdg").exists()


def test_a_folder_that_is_named_is_always_used(home):
    (home / "conf").write_text(f'state = "{home}/named";')
    with spiked.local(backend="cpu", arguments=["--config", f"{home}/conf"]) as server:
        server.generate("g", 10, 10)
    with running("--state", home / "named", "--temporary") as server:
        assert names(server) == ["g"]


def test_a_home_that_cannot_hold_the_state_is_named_with_the_cure(home):
    (home / "xdg").touch()
    assert f"{home}/xdg/state (Not a directory)" in refusal() and "--temporary" in refusal()


def daemon_of(server):
    (process,) = (child for child in psutil.Process().children() if server.address in child.cmdline())
    return process


def test_closing_a_local_daemon_raises_if_its_last_save_failed(tmp_path):
    server = spiked.local(backend="cpu", state=tmp_path)
    server.generate("g", 5000, 5000).network(spiked.Tick(), "precious").step(30)
    daemon_of(server).rlimit(resource.RLIMIT_FSIZE, (8192, 8192))  # stands in for a full disk
    with pytest.raises(spiked.StorageError, match="last save failed"):
        server.close()
    server.close()
    assert not os.path.exists(os.path.dirname(server.address.removeprefix("ipc://")))


def test_a_local_daemon_that_stores_nothing_has_nothing_to_lose():
    with spiked.local(backend="cpu") as server:
        process = daemon_of(server)
        process.kill()
    assert not process.is_running()


@pytest.mark.parametrize(
    ("news", "warning"),
    [
        (
            {"set_aside": [f"{n}.graph: it is cut short" for n in range(12)]},
            r"(?s)9.graph: it is cut.*2 more",
        ),
        ({"gpu_unusable": True, "backend_reason": "driver 535 is too old"}, "CPU.*driver 535 is too old"),
    ],
)
def test_a_local_daemon_s_bad_news_is_a_warning(monkeypatch, news, warning):
    real_info = spiked.Server.info

    def info(server):
        reported = real_info(server)
        reported.MergeFrom(type(reported)(**news))
        return reported

    monkeypatch.setattr(spiked.Server, "info", info)
    with pytest.warns(RuntimeWarning, match=warning):
        spiked.local(backend="cpu").close()
