"""What is too large for one message is still sent, read, saved and loaded whole."""

import json
import subprocess

import numpy as np
import pytest

import spiked
from spiked.v1 import network_pb2
from tests.support.daemon import BIN

pytestmark = pytest.mark.bulky


def test_state_larger_than_a_message_is_written_and_read(cpu_server, unsanitised):
    network = cpu_server.generate(None, 9_000_000, 10).network(spiked.ExpLIF())
    values = np.arange(9_000_000) / 2**24
    assert values.nbytes > cpu_server.limits.message_bytes
    network.set_state({"u": values})
    assert np.array_equal(network.state("u")["u"], values)


def test_a_reply_larger_than_the_limit_reaches_both_clients(cpu_daemon, cpu_server, unsanitised):
    network = cpu_server.generate(None, 100_000, 10).network(spiked.ExpLIF(), "wide")
    network.set_state({"u": np.arange(100_000) / 2**20})
    names = ["u"] * 340
    arrays = cpu_server.call(read_state={"network": {"id": network.id}, "names": names}).arrays
    assert sum(len(array.values.data) for array in arrays) > cpu_server.limits.reply_bytes
    assert arrays[-1].values.data == network.state("u")["u"].tobytes()
    del arrays
    result = subprocess.run(
        [BIN / "large_reply", cpu_daemon.address, "wide"], capture_output=True, check=True
    )
    assert json.loads(result.stdout) == {"arrays": 340, "last": 99_999 / 2**20}


def test_more_pending_changes_than_one_request_holds_are_saved_and_loaded(stored, unsanitised):
    server = stored.connect()
    network = server.generate(None, 10, 10).network(spiked.Tick(), "n")
    pulse = {"name": "p", "neurons": {"all": True}, "pulse": {"amount": 0.5}}
    one = network_pb2.ChangeInputs(changes=[{"at_step": 10**6, "define": pulse}])
    request = network_pb2.ChangeInputs.FromString(one.SerializeToString() * 100_000)
    request.network.id = network.id
    for _ in range(3):
        server.call(change_inputs=request)
    stored.stop()
    stored.start()
    assert network.refresh().pending_changes == 300_000
