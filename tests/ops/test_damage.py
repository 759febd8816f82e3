"""Damaged files, a full disk, and files from other versions."""

import json
import resource
import shutil
import signal

import pytest

import spiked
from tests.fixtures import make_state
from tests.ops import container
from tests.ops.helpers import events
from tests.ops.scenes import (
    fingerprint,
    future,
    job_digest,
    lif_network,
    small_graph,
    state_digest,
    tick_network,
)

DAMAGE = {
    "cut short": lambda data: data[: len(data) // 2],
    "too short": lambda data: b"",
    "checksum": lambda data: data[:100] + bytes([data[100] ^ 1]) + data[101:],
    "does not begin": lambda data: data.replace(b"\r\n", b"\n"),
}


def damage(path, how="cut short"):
    """Replaces the file, so that other links to it stay whole."""
    data = DAMAGE[how](path.read_bytes())
    path.unlink()
    path.write_bytes(data)
    return data


def set_aside(daemon):
    return {entry["file"]: entry["cause"] for entry in events(daemon, "a file was set aside")}


@pytest.mark.parametrize("how", DAMAGE)
def test_a_damaged_snapshot_is_set_aside_and_the_one_before_takes_over(stored, state, how):
    graph = small_graph(stored.connect())
    network, other = tick_network(graph), lif_network(graph)
    network.save()
    other.save()
    future(network), future(other)
    network.save()
    network.step(3)
    expected = [fingerprint(network), fingerprint(other)]
    stored.kill()
    name = f"{network.id}.network"
    damaged = damage(state / name, how)

    for _ in range(2):
        stored.start()
        assert [fingerprint(network) for network in stored.connect().networks()] == expected
        stored.kill()
    assert list(set_aside(stored)) == [name] and how in set_aside(stored)[name]
    assert (state / "set-aside" / name).read_bytes() == damaged


def test_a_labelled_snapshot_is_the_last_resort(stored, state):
    network = tick_network(small_graph(stored.connect()))
    network.save("kept")
    expected = future(network)
    stored.stop()
    for suffix in ("network", "previous"):
        damage(state / f"{network.id}.{suffix}")
    stored.start()
    assert future(stored.connect().network("tick")) == expected


def test_networks_of_a_damaged_graph_can_be_imported_once_it_is_back(stored, state):
    server = stored.connect()
    graph, other = small_graph(server), small_graph(server, "other", seed=1)
    network = tick_network(graph)
    network.save()
    expected = future(network)
    stored.kill()
    damage(state / f"{graph.id}.graph")
    stored.start()
    assert [graph.id for graph in server.graphs()] == [other.id]
    assert "its graph 'brain'" in set_aside(stored)[f"{network.id}.network"]
    small_graph(server)
    assert future(server.load(state / "set-aside" / f"{network.id}.network")) == expected


def test_damage_to_grants_or_a_token_only_takes_access_away(stored, state):
    server = stored.connect()
    lost, kept = server.issue_token("ada"), server.issue_token("ada")
    graph = small_graph(server)
    graph.share("ada")
    stored.kill()
    damage(state / f"{graph.id}.grants")
    damage(state / f"token-{lost.id}")
    stored.start()
    assert stored.connect(token=kept.secret).graphs() == []
    assert [token.id for token in server.tokens()] == [kept.id]
    assert len(server.graphs()) == 1


def test_damage_while_running_fails_the_restore_alone(stored, state):
    network = tick_network(small_graph(stored.connect()))
    network.save("kept")
    [path] = state.glob("*.snapshot")
    damage(path, "checksum")
    before = network.info()
    with pytest.raises(spiked.StorageError, match=f"{path.name}.*checksum"):
        network.restore("kept")
    assert network.info() == before


def test_a_later_format_stops_the_start_and_is_left_alone(stored, state):
    path = state / f"{small_graph(stored.connect()).id}.graph"
    stored.stop()
    path.write_bytes(container.pack(*container.unpack(path.read_bytes()), version=3))
    with pytest.raises(AssertionError, match=f"{path.name}: a later version"):
        stored.start()
    assert path.exists()


def test_other_files_are_left_alone_and_half_written_ones_dropped(stored, state):
    stored.stop()
    for name in ("notes.txt", "2024.tar.gz", "7.graph.spiked-partial"):
        (state / name).write_text("something")
    stored.start()
    assert [(state / name).exists() for name in ("notes.txt", "2024.tar.gz", "7.graph.spiked-partial")] == [
        True,
        True,
        False,
    ]


def whole_files(state):
    """Those that are never appended to."""
    return {path.name: path.read_bytes() for path in state.iterdir() if path.suffix != ".journal"}


def test_a_full_disk_loses_nothing_saved_earlier(stored, state):
    server = stored.connect()
    graph = server.generate("large", 20000, 40000)
    network = graph.network(spiked.Tick(), "network")
    network.step(10)
    network.save("kept")
    files = whole_files(state)
    network.step(10)

    # Writes now fail part of the way through, as they do when a disk fills up.
    resource.prlimit(stored.pid, resource.RLIMIT_FSIZE, (30000, resource.RLIM_INFINITY))
    for attempt in (
        network.save,
        lambda: network.save("kept"),
        lambda: network.fork("fork"),
        lambda: server.generate("another", 20000, 40000),
    ):
        with pytest.raises(spiked.StorageError, match="cannot write"):
            attempt()
    assert [thing.name for thing in server.graphs() + server.networks()] == ["large", "network"]
    assert network.step(10).step == 30
    expected = state_digest(network)

    stored.process.send_signal(signal.SIGTERM)
    assert stored._reap() == 1
    assert whole_files(state) == files
    stored.start()
    assert (server.network("network").now, state_digest(server.network("network"))) == (30, expected)


def test_saving_works_again_once_there_is_room(stored, state):
    network = tick_network(small_graph(stored.connect()))
    (state / f"{network.id}.network.spiked-partial").symlink_to("/dev/full")
    with pytest.raises(spiked.StorageError, match="No space left"):
        network.save()
    assert network.save().step == 37


@pytest.mark.parametrize("fixture", make_state.FIXTURES, ids=lambda path: path.name)
def test_a_folder_of_each_format_still_loads(start_daemon, state, fixture):
    shutil.copytree(fixture / "state", state)
    expected = json.loads((fixture / "expected.json").read_text())
    daemon = start_daemon(state=state)
    ada = daemon.connect(token=expected["token"])
    assert set_aside(daemon) == {}
    assert ada.graph("brain").digest == expected["graph"]
    assert [grant.user for grant in ada.graph("brain").info().grants] == ["bob"]
    assert {network.name: future(network) for network in ada.networks()} == expected["networks"]
    assert job_digest(ada.job("job")) == expected["job"]
    network = ada.network("tick")
    network.restore("kept")
    assert future(network) == expected["networks"]["tick"]
    assert future(ada.load(fixture / "tick.spiked")) == expected["networks"]["tick"]


@pytest.mark.parametrize("name", ["close-taus", "small-tick"])
def test_a_network_of_format_1_keeps_what_has_changed_for_new_ones(server, name):
    """One has almost equal time constants, and one the default noise and origins, pending too."""
    folder = make_state.FIXTURES[0]
    small_graph(server)
    network = server.load(folder / f"{name}.spiked")
    assert future(network) == json.loads((folder / "exports.json").read_text())[name]
