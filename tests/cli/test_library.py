"""libspiked, through api_test, the examples and the benchmark programs."""

import json
import re
import signal
import socket
import struct
import subprocess
import threading
from contextlib import contextmanager, suppress
from itertools import count

import numpy as np
import pytest

from spiked.v1.rpc_pb2 import Request
from tests.cli.programs import Programs, wait_until
from tests.support.daemon import BIN, ROOT
from tests.support.networks import UNHURRIED_MS

GREETING = b"\0SP\0\0\x31\0\0"


def read_message(link):
    header = link.recv(9, socket.MSG_WAITALL)
    if len(header) < 9:
        raise ConnectionError
    return header + link.recv(struct.unpack(">BQ", header)[1], socket.MSG_WAITALL)


@contextmanager
def listening(path, serve):
    def guarded(link):
        with link, suppress(OSError):
            serve(link)

    def accept():
        with suppress(OSError):
            while True:
                threading.Thread(target=guarded, args=(listener.accept()[0],), daemon=True).start()

    with socket.create_server(str(path), family=socket.AF_UNIX) as listener:
        threading.Thread(target=accept, daemon=True).start()
        yield f"ipc://{path}"
        listener.shutdown(socket.SHUT_RDWR)


def cutting_proxy(daemon, every, cuts):
    """Hangs up in the middle of every so-manyth reply, once the daemon has done what was asked."""
    replies = count(1)

    def serve(client):
        with socket.socket(socket.AF_UNIX) as server:
            server.connect(daemon.address.removeprefix("ipc://"))
            server.sendall(client.recv(8, socket.MSG_WAITALL))
            client.sendall(server.recv(8, socket.MSG_WAITALL))
            for number in count():
                server.sendall(read_message(client))
                reply = read_message(server)
                if number and next(replies) % every == 0:  # the first only introduces the server
                    cuts.append(number)
                    client.sendall(reply[: len(reply) // 2])
                    return
                client.sendall(reply)

    return listening(daemon.folder / "proxy.sock", serve)


def test_the_whole_api(own_daemon, tmp_path):
    assert "[       OK ] a_recording_replays" in Programs(own_daemon.address, tmp_path).text("", "api_test")


def test_the_api_test_leaves_a_daemon_in_use_alone(ctl, chain):
    with ctl.start("", "api_test") as process:
        ctl.finish(process, 2)
    assert len(ctl("graph list")) == 1


def test_the_whole_api_runs_each_request_once_though_every_third_reply_is_cut(own_daemon, tmp_path):
    cuts = []
    with cutting_proxy(own_daemon, 3, cuts) as address:
        Programs(address, tmp_path).text("", "api_test")
    assert len(cuts) > 100


def test_the_api_test_calls_every_function_and_the_library_exports_no_other():
    declared = set(re.findall(r"\b(spiked_\w+)\(", (ROOT / "client/c/include/spiked.h").read_text()))
    tests = "".join(path.read_text() for path in (ROOT / "tests/cli/api").glob("*.[ch]"))
    assert declared - set(re.findall(r"\b(spiked_\w+)\(", tests)) == set()
    try:
        symbols = subprocess.check_output(
            ["nm", "-D", "--defined-only", BIN.parent / "lib/libspiked.so.0"], text=True
        )
    except FileNotFoundError:
        pytest.skip("needs nm")
    assert set(re.findall(r" T (\w+)", symbols)) == declared


def test_every_rpc_has_a_function():
    sources = "".join(path.read_text() for path in (ROOT / "client/c/src").glob("*.c"))
    calls = {field.name.upper() for field in Request.DESCRIPTOR.oneofs_by_name["call"].fields}
    assert calls - set(re.findall(r"(?:RPC|SEND)\(client, (\w+),", sources)) == set()


@pytest.fixture
def loop(ctl, busy):
    ctl("input drive n eye index:0-15 0")
    ctl("readout set n out --neurons index:0-1 --weights 1,1")


def test_sleeping_and_spinning_clients_step_exactly_once_through_cuts(ctl, daemon, loop):
    cuts = []
    with cutting_proxy(daemon, 37, cuts) as address:
        figures = json.loads(ctl.text(f"{address} n eye 16 175", "bench_round_trip"))
    (daemon.folder / "proxy.sock").unlink()
    warm_up, paths = 200, 2
    assert len(cuts) > 20
    assert ctl("network show n")["step"] == paths * (warm_up + 175)
    assert figures["spinning"]["step"]["median_us"] > 0


def test_a_step_is_not_repeated_on_a_restarted_server(own_daemon, tmp_path):
    ctl = Programs(own_daemon.address, tmp_path)
    ctl("graph generate g --neurons 1000 --edges 10000")
    ctl("network create n g")
    ctl("snapshot save n")
    with ctl.start("call step network=n steps=1000000000") as stepping:
        wait_until(lambda: ctl("network show n")["step"])
        own_daemon.kill()
        own_daemon.start()
        assert "may or may not have taken effect: the server has restarted" in ctl.finish(stepping, 3)[1]
    shown = ctl("network show n")
    assert shown["step"] == shown["restored_step"] < 1000000000


def test_an_idle_client_finds_the_restarted_server(own_daemon, tmp_path):
    ctl = Programs(own_daemon.address, tmp_path)
    with ctl.start("top --json --count 3 --interval 0.3") as top:
        top.stdout.readline()
        own_daemon.kill()
        own_daemon.start()
        ctl.finish(top)


@pytest.mark.parametrize(
    "answer",
    [
        lambda request: struct.pack(">BQ", 1, 2**60) + request[9:13],
        lambda request: struct.pack(">BQ", 1, 7) + request[9:13] + b"\xff\xff\xff",
        lambda request: struct.pack(">BQI", 1, 4, 12345),
    ],
)
def test_a_peer_that_talks_nonsense_is_reported(own_daemon, tmp_path, answer):
    def serve(link):
        link.recv(8, socket.MSG_WAITALL)
        link.sendall(GREETING)
        link.sendall(answer(read_message(link)))
        link.recv(1)

    with listening(own_daemon.folder / "nonsense.sock", serve) as address:
        assert (
            json.loads(Programs(address, tmp_path).refusal("info --json", 3))["error"]["code"] == "protocol"
        )


@pytest.mark.parametrize(
    "line", ["graph generate new --neurons 10 --edges 20", "graph derive chain new --from ends"]
)
def test_ctrl_c_leaves_no_graph(ctl, daemon, chain, line):
    def serve(client):
        """Presses Ctrl-C just before it passes the request for the graph on."""
        with socket.socket(socket.AF_UNIX) as server:
            server.connect(daemon.address.removeprefix("ipc://"))
            server.sendall(client.recv(8, socket.MSG_WAITALL))
            client.sendall(server.recv(8, socket.MSG_WAITALL))
            while request := read_message(client):
                if Request.FromString(request[13:]).WhichOneof("call") == f"{line.split()[1]}_graph":
                    started.wait()
                    making.send_signal(signal.SIGINT)
                server.sendall(request)
                client.sendall(read_message(server))

    started = threading.Event()
    with (
        listening(daemon.folder / "proxy.sock", serve) as address,
        ctl.start(f"{line} --address {address}") as making,
    ):
        started.set()
        ctl.finish(making, 130)
    (daemon.folder / "proxy.sock").unlink()
    assert [graph["name"] for graph in ctl("graph list")] == ["chain"]


def test_first_example(ctl):
    rest, light = map(float, re.findall(r"stimulated neurons ([\d.]+) Hz", ctl.text("", "example_first")))
    assert light > rest + 50
    assert ctl("graph list") == []


def test_control_loop_example(ctl):
    output = ctl.text("2000", "example_control_loop")
    assert float(re.search(r"reached ([\d.]+) Hz", output)[1]) == pytest.approx(40, abs=4)
    assert sum(map(int, re.findall(r"under +\d+ us +(\d+)", output))) == 2000


def test_every_way_of_timing_a_run_gets_the_same_spikes(ctl, daemon, busy):
    expected = ctl("step n 500")["spikes"]
    for mode in ("counts", "spikes", "spikes 2 7", "stream"):
        assert json.loads(ctl.text(f"{daemon.address} n 500 {mode}", "bench_step"))["spikes"] == expected


def test_the_batch_benchmark_counts_what_spikectl_does(ctl, daemon, chain):
    np.array([0], dtype=np.uint32).tofile(ctl.folder / "driven")
    figures = json.loads(ctl.text(f"{daemon.address} chain driven 150 1000 4 9", "bench_batch"))
    assert (
        figures["spikes"] == ctl("trials chain 1000 --repeats 4 --seed 9 --poisson index:0:150")["spikes"] > 0
    )


@pytest.mark.parametrize("busy", [f"--set dt_ms={UNHURRIED_MS}"], indirect=True)
def test_the_clocked_benchmark_gets_every_period(ctl, daemon, loop):
    figures = json.loads(
        ctl.text(f"{daemon.address} n eye 16 0.2 {200 * UNHURRIED_MS / 1000} 0", "bench_clocked")
    )
    assert (figures["outputs"], figures["skipped"]) == (200, 0)
    assert ctl("network show n")["clock"]["state"] == "paused"


def test_trials_outlive_a_restart_and_each_counts_once(own_daemon, tmp_path):
    ctl = Programs(own_daemon.address, tmp_path)
    ctl("graph generate g --neurons 1000 --edges 10000")
    batch = "trials g 100 --model tick --repeats 60 --sum all --spikes s.csv --json"
    expected = ctl(batch)["rates"]
    # Spikes that nobody reads from the pipe hold the client in the middle of the job.
    with ctl.start(batch.replace("s.csv", "-") + " --each each.csv") as reading:
        reading.stdout.readline()
        own_daemon.stop()
        own_daemon.start()
        ctl.finish(reading)
    each = ctl.table("each.csv")
    assert sorted(int(row["trial"]) for row in each) == list(range(60))
    assert np.mean([int(row["spikes"]) * 10 for row in each]) == pytest.approx(expected[0]["mean_hz"])
