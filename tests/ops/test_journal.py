"""Every acknowledged change is there after kill -9, and a change that cannot be stored is refused."""

import resource
import signal
from contextlib import contextmanager

import numpy as np
import pytest

import spiked
from spiked.v1 import network_pb2
from tests.ops import container
from tests.ops.helpers import events, login, wait_for
from tests.ops.scenes import (
    NEURONS,
    eye_values,
    fingerprint,
    future,
    small_graph,
    state_digest,
    tick_network,
)
from tests.support.networks import unhurried_clock


def after_a_kill(daemon, name="tick"):
    daemon.kill()
    daemon.start()
    return daemon.connect().network(name)


def restore_an_earlier_snapshot(network):
    network.save("early")
    network.step(40, reward=2.0)
    network.restore("early")


def run_a_clock(network):
    clock = unhurried_clock(network, 5)
    network.change({"eye": eye_values(8)}, apply_late=True)
    wait_for(lambda: network.now > 70)
    clock.stop()


CHANGES = {
    "step": lambda n: n.step(13, inputs={"eye": eye_values(5)}, reward=0.5),
    "steps without changes": lambda n: [n.step(3) for _ in range(5)],
    "schedule": lambda n: n.change({"new": spiked.Pulse("eye", 0.8), "taps": None}, at=45, expires_after=9),
    "reset": lambda n: n.reset(seed=77, keep_gains=True),
    "restore": restore_an_earlier_snapshot,
    "state": lambda n: n.set_state({"membrane": 0.9}, neurons="eye"),
    "gains": lambda n: n.set_gains(range(96), np.full(96, 3.0)),
    "learning": lambda n: n.learn(range(1, 700, 3)),
    "freezing": lambda n: n.freeze(),
    "readout": lambda n: n.set_readout("out", spiked.Readout(n.graph.all, np.ones((1, NEURONS)), tau_ms=3)),
    "clock": run_a_clock,
}


@pytest.mark.parametrize("kind", CHANGES)
def test_a_change_of_each_kind_survives_a_kill(stored, kind):
    network = tick_network(small_graph(stored.connect()))
    before = fingerprint(network)
    CHANGES[kind](network)
    expected = fingerprint(network)
    assert (expected == before) == (kind == "restore")
    assert fingerprint(after_a_kill(stored)) == expected
    assert fingerprint(after_a_kill(stored)) == expected


def test_a_refused_change_is_not_replayed(stored):
    network = tick_network(small_graph(stored.connect()))
    expected = fingerprint(network)
    for attempt in (
        lambda: network.set_gains([10**6], [1.0]),
        lambda: network.change({"eye": eye_values(1), "nothing": 0.5}),
        lambda: network.step(5, inputs={"eye": eye_values(1)}, expected_step=3),
    ):
        with pytest.raises(spiked.SpikedError):
            attempt()
    assert fingerprint(after_a_kill(stored)) == expected


def test_a_step_that_was_read_from_a_stream_is_not_undone(stored):
    network = tick_network(small_graph(stored.connect(retry_seconds=0)))
    stream = network.subscribe()
    unhurried_clock(network, 50)
    while stream.step < 200:
        stream.read()
    assert after_a_kill(stored).now >= stream.step


@pytest.mark.parametrize("how", ["kill", "stop"])
def test_a_clock_comes_back_paused(stored, how):
    network = tick_network(small_graph(stored.connect(retry_seconds=0)))
    unhurried_clock(network, 4, readouts="out").read(30)
    getattr(stored, how)()
    stored.start()
    network = stored.connect().network("tick")
    assert network.info().clock.state == network_pb2.CLOCK_STATE_PAUSED
    paused_at, clock = network.now, network.clock()
    clock.resume()
    frame = clock.read(30)[0]
    assert frame.step == paused_at + 4 and len(frame.readouts["out"]) == 3


@pytest.mark.parametrize("tear", [1, 9, 20])
def test_a_torn_tail_is_cut_off(stored, state, tear):
    network = tick_network(small_graph(stored.connect()))
    expected = fingerprint(network)
    network.step(5, inputs={"eye": eye_values(4)})
    stored.kill()
    [path] = state.glob(f"{network.id}.*.journal")
    path.write_bytes(path.read_bytes()[:-tear])
    stored.start()
    network = stored.connect().network("tick")
    assert fingerprint(network) == expected
    network.step(2)
    assert after_a_kill(stored).now == 39
    assert events(stored, "a file was set aside") == []


def test_damage_inside_a_journal_is_reported_and_the_file_kept(stored, state):
    network = tick_network(small_graph(stored.connect()))
    network.save()
    network.step(5)
    expected = fingerprint(network)
    for _ in range(3):
        network.step(5, inputs={"eye": eye_values(4)})
    stored.kill()
    path = max(state.glob(f"{network.id}.*.journal"))
    data = bytearray(path.read_bytes())
    data[sum(16 + len(record) for record in container.records(data)[:2]) + 20] ^= 1
    path.write_bytes(data)
    stored.start()
    server = stored.connect()
    assert fingerprint(server.network("tick")) == expected
    assert any(path.name in line for line in server.info().set_aside)
    assert (state / "set-aside" / path.name).read_bytes() == data


@contextmanager
def full_disk(daemon):
    resource.prlimit(daemon.pid, resource.RLIMIT_FSIZE, (1, resource.RLIM_INFINITY))
    try:
        yield
    finally:
        resource.prlimit(daemon.pid, resource.RLIMIT_FSIZE, (resource.RLIM_INFINITY,) * 2)


@pytest.mark.parametrize("kind", CHANGES)
def test_a_full_disk_refuses_each_change(stored, kind):
    network = tick_network(small_graph(stored.connect()))
    expected = fingerprint(network)
    with full_disk(stored), pytest.raises(spiked.StorageError, match="cannot write"):
        CHANGES[kind](network)
    assert fingerprint(network) == expected
    network.step(1)
    assert after_a_kill(stored).now == 38


def test_unsharing_works_on_a_full_disk(stored):
    network, bob = tick_network(small_graph(stored.connect())), login(stored, "bob")
    network.share("bob")
    network.share("carol")
    with full_disk(stored):
        network.share("bob", None)
    assert bob.networks() == []
    after_a_kill(stored)
    assert bob.networks() == []


def test_a_long_replay_holds_up_nothing_else(start_daemon, state, tmp_path):
    daemon = start_daemon(state=state, program="spiked_with_hooks", env={"SPIKED_FAULTS": str(tmp_path)})
    graph = small_graph(daemon.connect())
    expected = fingerprint(tick_network(graph))
    graph.network(spiked.Tick(), "idle")
    daemon.kill()
    (tmp_path / "hang").touch()
    daemon.start()
    server = daemon.connect()
    assert {info.name: info.replaying for info in server.call(list_networks={}).networks}["tick"]
    assert server.network("idle").state("membrane")["membrane"].size == NEURONS
    (tmp_path / "hang").unlink()
    assert fingerprint(server.network("tick")) == expected


@pytest.mark.parametrize("how", ["kill", "stop"])
def test_a_recording_goes_on_over_a_restart(stored, tmp_path, how):
    network = tick_network(small_graph(stored.connect()))
    network.record()
    for number in range(3):
        network.step(11, inputs={"eye": eye_values(number)}, reward=number - 1)
        network.save()
        network.step(4, inputs={"eye": eye_values(9)})
        getattr(stored, how)()
        stored.start()
        assert network.refresh().recording
    network.export_recording(tmp_path / "recording")
    replay, steps = network.server.load_recording(tmp_path / "recording")
    replay.step(steps)
    assert (steps, state_digest(replay)) == (45, state_digest(network))


def test_a_recording_that_has_no_room_refuses_the_change(configured, state, tmp_path):
    server = configured('quota = { disk = "200K"; };', state=state).connect()
    network = tick_network(small_graph(server))
    network.record()
    frames = np.zeros((1000, 12), np.float32)
    with pytest.raises(spiked.QuotaError, match="disk"):
        [network.step(1, inputs={"eye": frames}) for _ in range(20)]
    network.export_recording(tmp_path / "recording")
    network.record(False)
    now = network.now
    network.delete()
    assert server.load_recording(tmp_path / "recording")[1] == now - 37 > 0


@pytest.mark.parametrize("label", ["", "kept"])
def test_restore_returns_what_was_saved_and_never_a_checkpoint(configured, state, label):
    daemon = configured("snapshot_seconds = 1;", state=state)
    network = tick_network(small_graph(daemon.connect()))
    with pytest.raises(spiked.NotFoundError, match="no snapshot"):
        network.restore()
    network.save(label)
    expected = future(network)
    wait_for(lambda: network.info().saved_step == network.now)
    daemon.process.send_signal(signal.SIGTERM)
    daemon._reap()
    daemon.start()
    network.refresh()
    network.restore()
    assert future(network) == expected
