"""Today's clients and the last release's daemon."""

import ctypes

import pytest

import spiked
from spiked.v1 import common_pb2
from tests.packaging.support import BARE, attempt, run, serving
from tests.support.daemon import BIN

pytestmark = pytest.mark.xdist_group("release")

UPGRADE = f"the server is spiked 0.1.0 and this client is {spiked.__version__}, so upgrade the server: "


@pytest.fixture(scope="module")
def old(release, tmp_path_factory):
    address = f"ipc://{tmp_path_factory.mktemp('old')}/socket"
    with (
        serving(release / "bin/spiked", "--backend", "cpu", "--listen", address),
        spiked.connect(address) as server,
    ):
        server.generate("old", 500, 5000, seed=1)
        yield server


def test_what_it_has_still_works(old, server):
    def work(graph):
        with graph.network(spiked.Tick(kicks=20), seed=2) as network:
            result = network.step(50, spikes=True, traces=graph.all[:3])
        trials = graph.trials(spiked.ExpLIF(), poisson={graph.all[:20]: 150}, seconds=0.1, trials=2)
        return result.spikes.indices.tolist(), result.traces.values.tolist(), trials.counts().tolist()

    assert work(old.graph("old")) == work(server.generate("new", 500, 5000, seed=1))


def test_python_names_a_new_call_and_a_new_field(old):
    with pytest.raises(spiked.UnsupportedError, match=UPGRADE + ".* Request.take_back_graph$"):
        old.graph("old").take_back("someone")
    with pytest.raises(spiked.UnsupportedError, match=UPGRADE + ".* Model.description$"):
        old.call(create_network={"graph": {"name": "old"}, "model": {"description": {}}})
    assert not old.networks()


def test_spikectl_names_a_new_call(old):
    result = attempt(BIN / "spikectl", "stream", "list", "--address", old.address, env=BARE)
    assert result.returncode == 2
    assert UPGRADE in result.stderr and result.stderr.endswith(" Request.list_streams\n")
    assert "old" in run(BIN / "spikectl", "graph", "list", "--address", old.address, env=BARE)


def test_libspiked_names_a_new_call(old, monkeypatch):
    monkeypatch.setenv("SPIKED_ADDRESS", old.address)
    library = ctypes.CDLL(BIN.parent / "lib/libspiked.so")
    library.spiked_error.restype = ctypes.c_char_p
    client, streams, count = ctypes.c_void_p(), ctypes.c_void_p(), ctypes.c_size_t()
    assert library.spiked_connect(None, ctypes.byref(client)) == 0
    status = library.spiked_list_streams(client, ctypes.byref(streams), ctypes.byref(count))
    message = library.spiked_error().decode()
    library.spiked_close(client)
    assert status == common_pb2.ERROR_CODE_UNSUPPORTED
    assert message == UPGRADE + "this server does not know Request.list_streams"


def test_local_names_an_old_program(release, monkeypatch):
    monkeypatch.setenv("SPIKED_BIN", str(release / "bin"))
    with pytest.raises(spiked.UnavailableError, match="bin/spiked is spiked 0.1.0 and this client is"):
        spiked.local()
