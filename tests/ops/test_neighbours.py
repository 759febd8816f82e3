"""What one user holds can be seen, is bounded, and comes back to the others."""

from threading import Thread

import numpy as np
import pytest

import spiked
from spiked.v1 import job_pb2, network_pb2
from tests.ops.helpers import login, stepping, used, wait_for
from tests.ops.scenes import small_graph, start_job, tick_network


def test_an_owner_sees_who_holds_a_graph_and_takes_it_back(stored, state):
    ada, bob = login(stored, "ada"), login(stored, "bob")
    graph = small_graph(ada)
    network = tick_network(graph)
    graph.share("bob")
    network.share("bob")
    fork = bob.network("tick", owner="ada").fork("mine")
    job = start_job(bob.graph("brain", owner="ada"), trials=10**6, steps=10**6)
    network.delete()
    assert [(h.user, h.networks, h.jobs) for h in graph.info().holders] == [("bob", 1, 1)]
    assert list(bob.graph("brain", owner="ada").info().holders) == []
    with pytest.raises(spiked.ConflictError, match="bob"):
        graph.delete()

    graph.take_back("bob")
    assert bob.graphs() + bob.networks() == []
    assert "taken it back" in job.info().failure.message
    graph.delete()
    small_graph(ada)
    assert ada.load(state / "set-aside" / f"{fork.id}.network").now == 37


def test_streams_are_listed_for_those_who_may_read_them(start_daemon):
    daemon = start_daemon()
    ada, bob = login(daemon, "ada"), login(daemon, "bob")
    network = tick_network(small_graph(ada))
    whole, part = network.subscribe(lossless=True), network.subscribe("eye")
    network.step(20)
    part.share("bob")
    assert [(s.id, s.network, s.lossless) for s in ada.streams()] == [
        (whole.id, network.id, True),
        (part.id, network.id, False),
    ]
    assert [stream.id for stream in bob.streams()] == [part.id]


def test_streams_free_their_memory_with_their_network(start_daemon):
    server = start_daemon().connect()
    graph = small_graph(server)
    before = used(server, "host_memory")
    network = tick_network(graph)
    streams = [network.subscribe(buffer_bytes=1 << 22) for _ in range(8)]
    network.step(2000)
    network.delete()
    wait_for(lambda: used(server, "host_memory") < before + (1 << 16))
    assert streams[0].read(0).ended


def test_many_streams_each_get_their_own_neurons(server):
    graph = small_graph(server)
    network = tick_network(graph)
    chosen = [np.arange(first, 96, 7) for first in range(40)]
    streams = [network.subscribe(graph.at(indices), lossless=True) for indices in chosen]
    spikes = network.step(300, spikes=True).spikes
    for indices, stream in zip(chosen, streams, strict=True):
        got = []
        while stream.step < network.now:
            got += stream.read().spikes.indices.tolist()
        assert got == spikes.indices[np.isin(spikes.indices, indices)].tolist()


def test_a_queued_request_is_charged_what_it_holds_once_parsed(configured):
    server = configured('quota = { host_memory = "8M"; };').connect()
    network = tick_network(small_graph(server))
    one = network_pb2.Step(changes=[{"reward": 1.0}]).SerializeToString()
    request = network_pb2.Step.FromString(one * 200_000)
    request.network.id, request.steps = network.id, 1
    assert request.ByteSize() < 3 << 20
    with stepping(network), pytest.raises(spiked.QuotaError, match="host memory"):
        server.call(step=request)


def test_with_no_quotas_one_user_leaves_memory_for_the_others(start_daemon, tmp_path):
    (tmp_path / "small-machine").touch()
    daemon = start_daemon(program="spiked_with_hooks", env={"SPIKED_FAULTS": str(tmp_path)}, backend="cpu")
    graph = login(daemon, "ada").generate(None, 20_000, 1000)
    with pytest.raises(spiked.QuotaError, match="ada"):
        [graph.network(spiked.Tick()) for _ in range(1000)]
    assert login(daemon, "bob").generate(None, 20_000, 100_000).network(spiked.Tick()).step(3).step == 3


def test_many_rewards_on_one_step_can_be_cancelled_and_go_on_exactly(server):
    graph = server.generate(None, 20_000, 400_000)

    def learner():
        network = graph.network(spiked.Tick(kicks=300))
        network.learn(np.arange(graph.edges))
        network.step(20)
        network.schedule([spiked.Reward(0.001)] * 300)
        return network

    def step_unless_cancelled():
        try:
            interrupted.step(1)
        except spiked.CancelledError:
            return

    whole, interrupted = learner(), learner()
    thread = Thread(target=step_unless_cancelled)
    thread.start()
    wait_for(lambda: interrupted.info().pending_changes < 300)
    interrupted.cancel()
    thread.join()
    whole.step(5)
    interrupted.step(25 - interrupted.now)
    assert np.array_equal(interrupted.gains().values, whole.gains().values)


def test_a_job_that_nobody_named_ends_when_its_client_has_gone(configured):
    daemon = configured("abandoned_job_seconds = 1;")
    watcher = daemon.connect()
    small_graph(watcher)
    size = {"trials": 10**6, "steps": 10**6}
    kept = start_job(watcher.graph("brain"), "", **size)
    with daemon.connect() as leaver:
        named, nameless = (start_job(leaver.graph("brain"), name, **size).id for name in ("job", ""))

    def states():
        return {job.id: job.state for job in watcher.call(list_jobs={}).jobs}

    wait_for(lambda: states()[nameless] == job_pb2.JOB_STATE_CANCELLED)
    assert states()[named] == states()[kept.id] == job_pb2.JOB_STATE_RUNNING
