"""The daemon as a process: what it says of itself, where it listens, and when it ends."""

import os
import stat
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import psutil
import pytest

import spiked
from tests.support.daemon import BIN
from tests.support.networks import FOR_EVER, eventually, lively, lively_graph, unhurried_clock


def test_it_says_what_it_runs_on_and_why(server, backend):
    info = server.info()
    assert info.backend == backend
    assert info.backend_reason
    assert info.devices[0].name
    assert {"tick", "exp_lif"} <= set(info.models)
    assert all(getattr(info.limits, limit.name) > 0 for limit in info.limits.DESCRIPTOR.fields)
    assert info.limits.neurons >= 1_400_000
    assert info.limits.edges >= 27_000_000


def test_with_no_configuration_it_listens_on_a_private_socket_only(monkeypatch):
    with tempfile.TemporaryDirectory() as runtime:
        monkeypatch.setenv("XDG_RUNTIME_DIR", runtime)
        monkeypatch.delenv("SPIKED_ADDRESS", raising=False)
        command = [BIN / "spiked", "--exit-with-stdin", "--temporary"]
        with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True) as process:
            assert process.stdout.readline() == f"listening on ipc://{runtime}/spiked/spiked.sock\n"
            assert stat.S_IMODE(Path(runtime, "spiked").stat().st_mode) == 0o700
            assert psutil.Process(process.pid).net_connections("inet") == []
            with spiked.connect() as server:
                assert server.info().backend_reason
        assert process.returncode == 0


def test_an_idle_daemon_uses_no_cpu(server, daemon, kind):
    network = lively(lively_graph(server), kind)
    network.subscribe()
    network.step(100)
    unhurried_clock(network, 10, paused=True)
    process = psutil.Process(daemon.pid)

    def slept():
        before = sum(process.cpu_times()[:2])
        time.sleep(0.3)
        return sum(process.cpu_times()[:2]) == before

    eventually(slept, 10)


def test_it_stops_cleanly_in_the_midst_of_work(start_daemon, background):
    daemon = start_daemon()
    server = daemon.connect(retry_seconds=0)
    graph = lively_graph(server)
    stepping, idle = lively(graph), lively(graph)
    unhurried_clock(lively(graph, "exp_lif"), 10)
    graph.start_trials(spiked.ExpLIF(), poisson={0: 100}, seconds=100, trials=10_000)
    server.call(begin_upload={"name": "half", "neurons": 5, "edges": 5})
    background(idle.subscribe().read, 20)
    running = background(stepping.step, FOR_EVER)
    eventually(lambda: stepping.now)
    daemon.stop()
    assert isinstance(running.exception(), spiked.SpikedError)


def test_a_local_daemon_ends_with_its_connection(backend):
    before = set(psutil.Process().children())
    with spiked.local(backend=backend) as server:
        (child,) = set(psutil.Process().children()) - before
        assert lively(lively_graph(server)).step(10).spike_count
    assert not child.is_running()
    assert not Path(server.address.removeprefix("ipc://")).parent.exists()


UNFINISHED_LOOP = """
loop = server.generate(None, 5, 5).network(spiked.Tick()).loop()
next(loop).send({"in": spiked.Pulse([0], 1)})
"""


@pytest.mark.parametrize(
    "ending", ["pass", "import os; os._exit(0)", UNFINISHED_LOOP], ids=["exit", "crash", "loop"]
)
def test_a_local_daemon_ends_with_its_process(ending):
    script = f"""
import psutil, spiked
server = spiked.local(backend="cpu")
print(psutil.Process().children()[0].pid, flush=True)
{ending}
"""
    with tempfile.TemporaryDirectory() as folder:
        run = subprocess.run(
            [sys.executable, "-c", script],
            capture_output=True,
            text=True,
            env={**os.environ, "TMPDIR": folder},
        )
        assert (run.returncode, run.stderr) == (0, "")

        def gone():
            try:
                return psutil.Process(int(run.stdout)).status() == psutil.STATUS_ZOMBIE
            except psutil.NoSuchProcess:
                return True

        eventually(gone)


def test_a_local_daemon_that_cannot_start_says_why():
    with pytest.raises(spiked.UnavailableError, match="no-such-flag"):
        spiked.local(arguments=["--no-such-flag"])


def test_a_forked_worker_is_told_what_to_do_instead(daemon):
    script = f"""
import multiprocessing, spiked
server = spiked.connect({daemon.address!r})
def ask(anew):
    return (spiked.connect(server.address) if anew else server).info().version
with multiprocessing.get_context("fork").Pool(1) as pool:
    print(pool.apply(ask, [True]) == ask(False))
    pool.apply(ask, [False])
"""
    run = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True)
    assert run.stdout == "True\n"
    assert "UnsupportedError: this process was forked" in run.stderr
