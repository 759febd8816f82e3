"""A request whose reply is lost runs once, and clients that vanish leave nothing broken."""

import pytest

import spiked
from tests.support import cases
from tests.support.networks import FOR_EVER, eventually, lively, lively_graph, lively_options


def test_every_change_survives_the_loss_of_its_reply(server, remote, proxy):
    def once(call, *arguments, **options):
        proxy.replies_to_lose = 1
        result = call(*arguments, **options)
        assert proxy.replies_to_lose == 0
        return result

    graph = once(remote.generate, "graph", 200, 2000)
    assert len(graph.ids) == 200
    network = once(lively, graph, "tick", "network")
    epoch = network.epoch
    once(network.reset)
    assert network.epoch == epoch + 1
    first = once(network.step, 30, spikes=True)
    assert (first.first_step, network.now) == (0, 30)
    assert cases.digest(network, [first.spikes]) == cases.run(lively(server.graph("graph")), [30])
    once(network.change, {"drive": 0.2}, at=50)
    assert network.info().pending_changes == 1
    once(once(network.fork, "fork").delete)
    job = once(graph.start_trials, lively_options("tick")[0], steps=5)
    assert remote.jobs() == [job]
    once(once(graph.derive, "derived").delete)


def test_a_step_that_is_still_running_is_not_started_again(remote, proxy, background):
    network = lively(lively_graph(remote))
    running = background(network.step, FOR_EVER)
    eventually(lambda: network.now)
    connections = proxy.connections
    proxy.disconnect()
    eventually(lambda: proxy.connections > connections)
    before = network.now
    eventually(lambda: network.now > before)
    reached = network.cancel()
    result = running.exception().partial
    assert (result.first_step, result.step) == (0, reached)
    assert network.info().target_step == reached


def test_an_expected_step_guards_against_other_clients(server):
    network = lively(lively_graph(server))
    network.step(5, expected_step=0)
    with pytest.raises(spiked.ConflictError, match="5"):
        network.step(5, expected_step=0, inputs={"drive": None})
    assert (network.now, len(network.info().inputs), network.info().pending_changes) == (5, 1, 0)


def test_a_client_that_vanishes_mid_step_leaves_its_network_whole(server, daemon):
    graph = lively_graph(server)
    network = lively(graph)
    with daemon.connect(timeout=0.05) as vanishing, pytest.raises(spiked.DisconnectedError, match="no reply"):
        vanishing.network(network.id).step(FOR_EVER, counts=True)
    twin = lively(graph)
    twin.step(network.cancel())
    assert cases.run(network, [50]) == cases.run(twin, [50])


def test_a_client_that_vanishes_mid_upload_does_not_hold_the_name(server, daemon):
    with daemon.connect() as vanishing:
        upload = vanishing.call(begin_upload={"name": "half", "neurons": 1000, "edges": 5000}).id
        values = {"type": "DATA_TYPE_U32", "data": bytes(400)}
        vanishing.call(upload_chunk={"upload": upload, "part": "GRAPH_PART_TARGETS", "values": values})
    assert server.graphs() == []
    assert lively_graph(server, "half").name == "half"


def test_a_daemon_that_is_gone_is_reported(start_daemon):
    daemon = start_daemon(backend="cpu")
    server = daemon.connect(retry_seconds=0.1)
    daemon.kill()
    with pytest.raises(spiked.DisconnectedError, match=daemon.address):
        server.info()
    with pytest.raises(spiked.DisconnectedError, match="cannot reach"):
        daemon.connect()
    daemon.start()
    assert server.info().backend == "cpu"
