"""Requests larger than a network connection's messages."""

import os
import subprocess

import numpy as np
import pytest

import spiked
from spiked.v1 import rpc_pb2
from tests.daemon.wire import error_code
from tests.ops.helpers import used
from tests.support.daemon import BIN
from tests.support.networks import eventually

MIB = 1 << 20


def piece(offset, total, data):
    return {"offset": offset, "total": total, "data": data}


def test_the_last_piece_gets_the_whole_request_s_reply(dial):
    wire, whole = dial(), rpc_pb2.Request(echo={"data": b"abcdefgh"}).SerializeToString()
    wire.call(piece=piece(0, 100, b"never finished"))
    assert wire.ask(piece=piece(0, len(whole), whole[:5])).WhichOneof("result") == "done"
    assert wire.call(piece=piece(5, len(whole), whole[5:])).data == b"abcdefgh"


@pytest.mark.parametrize(
    ("second", "code"),
    [
        (piece(3, 10, b"x"), "CONFLICT"),
        (piece(2, 11, b"x"), "CONFLICT"),
        (piece(2, 10, bytes(9)), "INVALID"),
        (piece(2**64 - 1, 10, b"xx"), "INVALID"),
        (piece(2, 10, b""), "INVALID"),
        (piece(0, 2**40, b"x"), "LIMIT"),
    ],
)
def test_a_piece_that_does_not_fit_is_refused_and_changes_nothing(dial, second, code):
    wire, whole = dial(), rpc_pb2.Request(echo={"data": b"abcdef"}).SerializeToString()
    wire.call(piece=piece(0, 10, whole[:2]))
    assert error_code(wire.ask(piece=second)) == code
    assert wire.call(piece=piece(2, 10, whole[2:])).data == b"abcdef"


def test_pieces_belong_to_their_connection_and_end_with_it(dial, server):
    before = used(server, "host_memory")
    wire = dial()
    wire.call(piece=piece(0, 32 * MIB, b"xx"))
    assert used(server, "host_memory") >= before + 31 * MIB
    assert error_code(dial().ask(piece=piece(2, 32 * MIB, b"xx"))) == "CONFLICT"
    wire.close()
    eventually(lambda: used(server, "host_memory") < before + MIB)


def test_both_clients_send_large_requests_over_tcp(start_daemon, tmp_path):
    daemon = start_daemon(tcp=True)
    token = daemon.connect().issue_token("ada").secret
    ada = daemon.connect(daemon.tcp_address, token=token)
    limit, random = ada.limits.message_bytes, np.random.default_rng(1)
    assert limit == 2 * MIB
    for size in (limit - 200, limit, 2 * (limit - 1024) - 80, 5 * limit):
        data = random.bytes(size)
        assert ada.call(echo={"data": data}).data == data
    with pytest.raises(spiked.LimitError):
        ada.call(echo={"data": bytes(ada.limits.request_bytes)})

    network = ada.generate("wide", 1_500_000, 0).network(spiked.Tick(), "n")
    membrane = random.random(1_500_000, np.float32)
    np.save(tmp_path / "membrane", membrane)
    env = {**os.environ, "SPIKED_ADDRESS": daemon.tcp_address, "SPIKED_TOKEN": token}
    command = [BIN / "spikectl", "state", "set", "n", "membrane", tmp_path / "membrane.npy"]
    subprocess.run(command, env=env, check=True, timeout=60)
    assert np.array_equal(network.state("membrane")["membrane"], membrane)
