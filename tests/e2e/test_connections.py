"""The Python client's own reading of nng's wire format."""

import os
import signal

import pytest

import spiked
from tests.support.networks import FOR_EVER, lively, lively_graph


def test_replies_of_any_size_follow_each_other(server):
    for size in (0, 65_500, 65_536, 3, 20_000_000, 1, 300_000):
        data = os.urandom(size)
        assert server.call(echo={"data": data}).data == data


def test_a_reply_that_came_too_late_is_not_taken_for_the_next(start_daemon):
    daemon = start_daemon()
    server = daemon.connect(timeout=3)
    os.kill(daemon.pid, signal.SIGSTOP)
    try:
        with pytest.raises(spiked.DisconnectedError):
            server.call(echo={"data": bytes(100_000)})
    finally:
        os.kill(daemon.pid, signal.SIGCONT)
    assert server.call(echo={"data": b"next"}).data == b"next"


def test_closing_ends_another_threads_wait(server, daemon, background):
    network = lively(lively_graph(server))
    other = daemon.connect()
    running = background(other.network(network.id).step, FOR_EVER)
    while not network.now:
        assert not running.done()
    other.close()
    with pytest.raises(spiked.DisconnectedError, match="is closed"):
        running.result()
    network.cancel()


@pytest.mark.parametrize(
    "address", ["tcp://127.0.0.1", "tcp://127.0.0.1:port", "tcp://[::1", "ipc://" + "x" * 300]
)
def test_a_malformed_address_is_named(address):
    with pytest.raises(spiked.DisconnectedError, match="cannot reach spiked at"):
        spiked.connect(address)
