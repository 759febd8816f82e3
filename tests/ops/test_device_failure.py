"""A fatal device error, which on a GPU comes from a kernel that really traps."""

import pytest

import spiked
from spiked.v1 import job_pb2
from tests.ops.helpers import events, wait_for
from tests.ops.scenes import fingerprint, future, lif_network, small_graph, start_job, tick_network


@pytest.fixture
def fragile(start_daemon, state, tmp_path):
    """A daemon whose slices fail while the file `trap` exists."""
    daemon = start_daemon(state=state, env={"SPIKED_FAULTS": str(tmp_path)}, program="spiked_with_hooks")
    daemon.trap = tmp_path / "trap"
    return daemon


def crash(daemon, name):
    server = daemon.connect(retry_seconds=0)
    wait_for(lambda: not any(info.replaying for info in server.call(list_networks={}).networks))
    network = server.network(name)
    daemon.trap.touch()
    with pytest.raises(spiked.UnavailableError, match="device"):
        network.step(10)
    assert daemon._reap() == 1
    daemon.trap.unlink()
    daemon.start()


def test_a_failure_is_reported_and_a_restart_restores(fragile):
    server = fragile.connect()
    network = tick_network(small_graph(server))
    expected = future(network.fork())
    crash(fragile, "tick")
    assert len(events(fragile, "the device has failed")) == 1
    assert future(server.network("tick")) == expected


def test_a_network_that_crashes_again_is_set_aside(fragile, state):
    server = fragile.connect()
    graph = small_graph(server)
    culprit, innocent = tick_network(graph), lif_network(graph)
    expected = fingerprint(innocent)
    crash(fragile, "tick")
    crash(fragile, "tick")
    [left] = server.networks()
    assert fingerprint(left) == expected
    assert (state / "set-aside" / f"{culprit.id}.network").exists()
    assert "failed twice" in events(fragile, "a file was set aside")[0]["cause"]

    fragile.stop()
    for path in (state / "set-aside").iterdir():
        if path.suffix != ".crashes":
            path.rename(state / path.name)
    fragile.start()
    assert server.network("tick").id == culprit.id


def test_a_clean_stop_forgives_a_crash(fragile):
    server = fragile.connect()
    tick_network(small_graph(server))
    crash(fragile, "tick")
    fragile.stop()
    fragile.start()
    crash(fragile, "tick")
    assert len(server.networks()) == 1


def test_a_job_that_crashes_again_fails_instead_of_resuming(fragile):
    server = fragile.connect()
    start_job(small_graph(server), trials=10**6, steps=10**6)
    fragile.trap.touch()
    assert fragile._reap() == 1
    fragile.start()
    assert fragile._reap() == 1
    fragile.start()
    info = server.job("job").info()
    assert info.state == job_pb2.JOB_STATE_FAILED
    assert "failed twice" in info.failure.message
