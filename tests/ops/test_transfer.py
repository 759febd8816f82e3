"""Export and import, between servers and back ends."""

import numpy as np
import pytest

import spiked
from spiked.v1 import stored_pb2
from tests.ops import container
from tests.ops.helpers import stepping
from tests.ops.scenes import NETWORKS, eye_values, future, small_graph, state_digest, tick_network


@pytest.fixture
def path(tmp_path):
    return tmp_path / "network.spiked"


@pytest.mark.parametrize("model", NETWORKS)
def test_a_network_goes_to_the_cpu_and_back(server, cpu_server, path, model):
    network = NETWORKS[model](small_graph(server))
    small_graph(cpu_server, "under another name")
    network.export(path)
    copy = cpu_server.load(path)
    assert future(copy, 15) == future(network, 15)
    copy.export(path)
    assert future(server.load(path)) == future(network)


def test_a_state_folder_opens_on_the_other_back_end(start_daemon, state, backend):
    expected = {}
    for name, make in NETWORKS.items():
        for writer, reader in ((backend, "cpu"), ("cpu", backend)):
            folder = state.with_name(f"{name}-{len(expected)}")
            first = start_daemon(backend=writer, state=folder)
            network = make(small_graph(first.connect()))
            expected[folder] = future(network.fork())
            first.stop()
            assert (
                future(start_daemon(backend=reader, state=folder).connect().network(name)) == expected[folder]
            )


def test_a_saved_snapshot_is_exported_without_its_owner(stored, path):
    server = stored.connect()
    network = tick_network(small_graph(server))
    network.save("kept")
    expected = future(network)
    network.export(path, snapshot="kept")
    assert container.unpack(path.read_bytes())[1][0] == b""
    assert future(server.load(path)) == expected
    with pytest.raises(spiked.NotFoundError, match="'other'"):
        network.export(path, snapshot="other")


def test_an_export_does_not_wait_for_a_long_step(server, path):
    graph = small_graph(server)
    network, twin = tick_network(graph), tick_network(graph, "twin")
    with stepping(network):
        network.export(path)
    copy = server.load(path)
    twin.step(copy.now - twin.now)
    assert future(copy) == future(twin)


def test_a_recording_replays_on_the_cpu(server, cpu_server, path):
    network = tick_network(small_graph(server))
    with pytest.raises(spiked.ConflictError, match="no recording"):
        network.export_recording(path)
    network.record()
    for number in range(10):
        network.step(7, inputs={"eye": eye_values(number)}, reward=number - 4)
    network.export_recording(path)
    small_graph(cpu_server)
    replay, steps = cpu_server.load_recording(path)
    replay.step(steps)
    assert (steps, state_digest(replay)) == (70, state_digest(network))


def test_a_file_of_many_pieces(server, path):
    graph = server.generate("wide", 3000, 3000)
    network = graph.network(spiked.Tick(kicks=300))
    network.set_readout("out", spiked.Readout(graph.all, np.random.default_rng(0).normal(size=(1500, 3000))))
    network.export(path)
    assert path.stat().st_size > 16 << 20
    assert future(server.load(path), 5) == future(network, 5)


def test_files_that_have_been_read_make_way(server, path):
    network = small_graph(server).network(spiked.Tick())
    unread = server.call(export_network={"network": {"id": network.id}})
    for _ in range(300):
        network.export(path)
    assert server.call(read_file={"file": unread.id}).data == path.read_bytes()


def test_the_graph_must_be_the_same(server, cpu_server, path):
    graph = small_graph(server)
    tick_network(graph).export(path)
    other = small_graph(cpu_server, seed=1)
    with pytest.raises(spiked.NotFoundError, match=graph.digest):
        cpu_server.load(path)
    with pytest.raises(spiked.ConflictError, match="digest"):
        cpu_server.load(path, graph=other)
    assert cpu_server.networks() == []


def with_array(name, change):
    """Changes one of a network's raw sections: gains' edges and values, learning edges, then its fields."""

    def edit(data):
        kind, sections = container.unpack(data)
        fields = [array.name for array in stored_pb2.StoredNetwork.FromString(sections[1]).engine.arrays]
        place = 2 + ["gain edges", "gains", "learning edges", *fields].index(name)
        tag, values = sections[place][:8], sections[place][8:]
        sections[place] = tag + change(len(values))
        return container.pack(kind, sections)

    return edit


@pytest.mark.parametrize(
    ("edit", "cause"),
    [
        (lambda data: b"", "empty"),
        (lambda data: data[:-1], "cut short"),
        (lambda data: b"pre,post,weight\n" * 9, "does not begin"),
        (lambda data: data[:200] + b"?" + data[201:], "checksum"),
        (lambda data: container.pack(3, [b"", b""]), "does not hold a network"),
        (lambda data: container.pack(2, [b"", b"\xff"]), "not a .*StoredNetwork"),
        (lambda data: container.pack(*container.unpack(data), version=3), "later version"),
        (with_array("membrane", lambda n: b"\xff" * n), "membrane"),
        (with_array("membrane", lambda n: bytes(n - 4)), "membrane"),
        (with_array("learning edges", lambda n: b"\xff" * 4), "edge"),
        (lambda data: container.pack(2, container.unpack(data)[1][:3]), "should have"),
    ],
)
def test_a_bad_file_is_refused_by_its_cause(server, path, edit, cause):
    network = tick_network(small_graph(server))
    network.export(path)
    path.write_bytes(edit(path.read_bytes()))
    with pytest.raises(spiked.SpikedError, match=cause):
        server.load(path)
    assert server.networks() == [network]


def test_pieces_may_be_repeated_but_not_skipped(server):
    file = server.call(write_file={"bytes": 6, "data": b"ab"}).id
    for piece, cause in (
        ({"offset": 3, "data": b"d"}, "gap"),
        ({"offset": 2, "data": b"cdefg"}, "runs past"),
    ):
        with pytest.raises(spiked.InvalidError, match=cause):
            server.call(write_file={"file": file, **piece})
    for call in ({"read_file": {"file": file}}, {"import_network": {"file": file, "name": "n"}}):
        with pytest.raises(spiked.ConflictError, match="2 of the file's 6 bytes"):
            server.call(**call)
    for offset, data in ((0, b"ab"), (1, b"bcdef"), (4, b"ef")):
        server.call(write_file={"file": file, "offset": offset, "data": data})
    assert server.call(read_file={"file": file, "offset": 1}).data == b"bcdef"
    with pytest.raises(spiked.LimitError, match="limit"):
        server.call(write_file={"bytes": 2**41})
