"""Sockets that say nothing, at either end, and hosts with several addresses."""

import select
import signal
import socket
import subprocess
from contextlib import ExitStack, suppress

import psutil
import pytest

from tests.ops.helpers import events, fetch
from tests.support.daemon import Daemon, free_port
from tests.support.networks import eventually
from tests.transport.support import TlsDaemon, make_certificate, run_client, start_client

GREETING = b"\0SP\0\0\x30\0\0"


def dial(sockets, port, count=1):
    return [sockets.enter_context(socket.create_connection(("127.0.0.1", port), 30)) for _ in range(count)]


def wait_until_closed(connection):
    with suppress(ConnectionResetError):
        while connection.recv(4096):
            pass


def is_closed(connection):
    poller = select.poll()
    poller.register(connection, select.POLLRDHUP)
    return bool(poller.poll(0))


@pytest.fixture
def metrics(start_daemon, tmp_path):
    (tmp_path / "conf").write_text('metrics_listen = "http://127.0.0.1:0";')
    daemon = start_daemon("--config", tmp_path / "conf")
    return daemon, events(daemon, "serving metrics")[0]["port"]


def test_silent_sockets_are_closed_on_every_port_and_keep_nobody_out(tls_daemon, metrics):
    watched, metrics_port = metrics
    process = psutil.Process(tls_daemon.pid)
    ada = tls_daemon.connect_by_tls(retry_seconds=0)
    descriptors, threads = process.num_fds(), process.num_threads()
    with ExitStack() as sockets:
        ports = (tls_daemon.port, tls_daemon.tls_port, metrics_port)
        silent = [connection for port in ports for connection in dial(sockets, port, 50)]
        for port, beginning in zip(ports, (GREETING[:3], b"\x16\x03\x01", b"GET /health"), strict=True):
            silent += dial(sockets, port)
            silent[-1].sendall(beginning)
        with tls_daemon.connect_by_tls() as newcomer:
            assert newcomer.user == "ada"
        eventually(lambda: fetch(watched, "/health") == (200, "ok\n"))
        for connection in silent:
            wait_until_closed(connection)
        eventually(lambda: process.num_fds() <= descriptors and process.num_threads() <= threads)
    assert ada.info().user == "ada"


def test_only_the_newest_that_have_shown_no_token_are_kept(tls_daemon):
    with ExitStack() as sockets:
        greeted = []
        for _ in range(128 + 10):
            greeted += dial(sockets, tls_daemon.port)
            greeted[-1].sendall(GREETING)
            greeted[-1].recv(8)
        wait_until_closed(greeted[9])
        assert not is_closed(greeted[10])


@pytest.mark.parametrize(
    ("request_", "status", "body"),
    [
        (b"GET /metrics?name[]=up HTTP/1.1\r\nHost: x\r\n\r\n", b"200", True),
        (b"HEAD /metrics HTTP/1.0\n\n", b"200", False),
        (b"GET /metricsx HTTP/1.1\r\n\r\n", b"404", True),
        (b"POST /metrics HTTP/1.1\r\n\r\n", b"405", True),
        (b"\r\n\r\n", b"400", True),
    ],
)
def test_the_metrics_port_answers_http(metrics, request_, status, body):
    with (
        socket.create_connection(("127.0.0.1", metrics[1]), 30) as connection,
        connection.makefile("rb") as reply,
    ):
        connection.sendall(request_[:3])
        connection.sendall(request_[3:])
        head, _, rest = reply.read().partition(b"\r\n\r\n")
    assert (head.split()[1], bool(rest)) == (status, body)
    assert not body or f"Content-Length: {len(rest)}\r".encode() in head


@pytest.fixture(params=["tcp", "tls+tcp"])
def silent_server(request, tmp_path):
    """A listening socket, and the variables that send a client there."""
    with socket.create_server(("127.0.0.1", 0)) as listening:
        listening.settimeout(60)
        address = f"{request.param}://127.0.0.1:{listening.getsockname()[1]}"
        yield listening, {"SPIKED_ADDRESS": address, "SPIKED_CA_FILE": make_certificate(tmp_path)}


def test_connecting_to_a_silent_port_times_out(client, silent_server):
    listening, variables = silent_server
    with start_client(client, timeout=0.3, **variables) as process, listening.accept()[0]:
        output, _ = process.communicate(timeout=8)  # without the timeout, it would wait for 10 s
    assert process.returncode > 0 and ("timed out" in output or "in time" in output)


def test_connecting_to_a_silent_port_heeds_ctrl_c(client, silent_server):
    listening, variables = silent_server
    with start_client(client, **variables) as process, listening.accept()[0] as accepted:
        accepted.recv(1)
        process.send_signal(signal.SIGINT)
        process.communicate(timeout=8)
    assert process.returncode in (-signal.SIGINT, 128 + signal.SIGINT)


def test_both_ends_probe_an_idle_link_within_seconds(tls_daemon):
    def seconds_to_probes():
        with open("/proc/net/tcp") as table:
            rows = [line.split() for line in table][1:]
        ours = [row for row in rows if f":{tls_daemon.tls_port:04X}" in row[1] + row[2] and row[3] == "01"]
        return [int(row[5][3:], 16) / 100 if row[5].startswith("02:") else 7200 for row in ours]

    with tls_daemon.connect_by_tls():
        eventually(lambda: len(times := seconds_to_probes()) >= 2 and max(times) <= 10)


@pytest.fixture
def three_addresses(tmp_path):
    """The prefix of a command for which the host `gpu.test` has 127.0.0.2 to 127.0.0.4."""
    (tmp_path / "hosts").write_text("".join(f"127.0.0.{last} gpu.test\n" for last in (2, 3, 4)))
    prefix = [
        "unshare",
        "--mount",
        "sh",
        "-c",
        'mount --bind "$0" /etc/hosts && exec "$@"',
        tmp_path / "hosts",
    ]
    if subprocess.run([*prefix, "true"], capture_output=True).returncode:
        pytest.skip("needs root, for a hosts file of its own")
    return prefix


@pytest.mark.parametrize(("serving", "silent"), [(4, 2), (2, 4)])
def test_every_address_of_a_name_is_tried(client, three_addresses, tmp_path, serving, silent):
    certificate = make_certificate(tmp_path, hosts="DNS:gpu.test")
    with TlsDaemon(certificate, host=f"127.0.0.{serving}") as daemon:
        # Once its queue is full, a listening socket ignores new connections, as a firewall does.
        place = (f"127.0.0.{silent}", daemon.tls_port)
        with socket.create_server(place, backlog=0), socket.create_connection(place):
            succeeded, output = run_client(
                client,
                prefix=three_addresses,
                SPIKED_ADDRESS=f"tls+tcp://gpu.test:{daemon.tls_port}",
                SPIKED_TOKEN=daemon.token,
                SPIKED_CA_FILE=certificate,
            )
    assert succeeded and "ada" in output, output


def test_the_daemon_listens_on_every_address_of_a_name(three_addresses, tmp_path):
    (tmp_path / "conf").write_text("allow_plain_tcp = true;")
    port = free_port()
    with Daemon(
        "--config", tmp_path / "conf", "--listen", f"tcp://gpu.test:{port}", prefix=three_addresses
    ) as daemon:
        token = daemon.connect().issue_token("ada").secret
        users = [daemon.connect(f"tcp://127.0.0.{last}:{port}", token=token).user for last in (2, 3, 4)]
    assert users == ["ada"] * 3
