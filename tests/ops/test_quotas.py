"""Each quota refuses with the need, the use and the limit, touches nobody else, and is given back."""

import re
import signal
import socket
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import psutil
import pytest

import spiked
from tests.ops.helpers import events, login, stepping, used, wait_for
from tests.ops.scenes import future, small_graph, start_job, tick_network

MIB = 1 << 20


def refusal(attempt, resource):
    """The need, the use and the limit that the refusal gives."""
    with pytest.raises(spiked.QuotaError, match=resource) as error:
        attempt()
    return [
        int(n) for n in re.search(r"needs (\d+).* uses (\d+) .*limited to (\d+)", str(error.value)).groups()
    ]


def test_the_number_of_networks(configured):
    daemon = configured('quota = { networks = 2; }; user_quotas = ({ user = "bob"; networks = 3; });')
    ada, bob = (small_graph(login(daemon, user)) for user in ("ada", "bob"))
    first, _ = ada.network(spiked.Tick()), ada.network(spiked.Tick())
    assert (
        refusal(lambda: ada.network(spiked.Tick()), "networks")
        == refusal(first.fork, "networks")
        == [1, 2, 2]
    )
    for _ in range(3):
        bob.network(spiked.Tick())
    first.delete()
    ada.network(spiked.Tick())


def test_host_memory(configured):
    daemon = configured('quota = { host_memory = "4M"; };')
    ada, bob = login(daemon, "ada"), login(daemon, "bob")
    graph = ada.generate("first", 1000, 400_000)
    before = used(ada, "host_memory")
    for attempt in (
        lambda: ada.generate("second", 1000, 400_000),
        lambda: ada.call(begin_upload={"name": "huge", "neurons": 10**7, "edges": 10**9}),
        lambda: ada.call(write_file={"bytes": 10**9}),
    ):
        need, use, limit = refusal(attempt, "host memory")
        assert before <= use <= limit == 4 * MIB < need + use
    wait_for(lambda: used(ada, "host_memory") == before)
    bob.generate("first", 1000, 400_000)
    graph.delete()
    ada.generate("second", 1000, 400_000)


def run_wide_network(server):
    server.generate("wide", 200_000, 200_000).network(spiked.Tick()).step()


def test_device_memory(configured):
    daemon = configured('user_quotas = ({ user = "ada"; device_memory = "1M"; });')
    ada, bob = login(daemon, "ada"), login(daemon, "bob")
    need, use, limit = refusal(lambda: run_wide_network(ada), "device memory")
    assert use <= limit == MIB < need + use
    assert ada.networks() == []
    run_wide_network(bob)


def test_disk(configured, state):
    daemon = configured('quota = { disk = "200K"; };', state=state)
    ada = login(daemon, "ada")
    need, use, limit = refusal(lambda: ada.generate("large", 1000, 100_000), "disk")
    assert need > 600_000 and (use, limit) == (0, 200 * 1024)
    network = tick_network(small_graph(ada))
    refusal(lambda: [network.save(str(number)) for number in range(100)], "disk")
    assert used(ada, "disk") == sum(path.stat().st_size for path in state.glob("[0-9]*")) <= limit
    network.save("0")
    network.delete_snapshot("1")
    network.save("again")


def test_queued_requests(configured):
    daemon = configured("quota = { queued_requests = 3; };")
    ada, bob = login(daemon, "ada"), login(daemon, "bob")
    network = small_graph(ada).network(spiked.Tick())
    with ThreadPoolExecutor() as pool, stepping(network):
        queued = [pool.submit(ada.call, step={"network": {"id": network.id}, "steps": 1}) for _ in range(2)]
        wait_for(lambda: daemon.connect().usage().users[1].quotas[4].used == 3)
        assert refusal(ada.graphs, "queued requests") == [1, 3, 3]
        assert bob.graphs() == []
    assert all(request.result().step > 0 for request in queued)


def test_everything_is_given_back(stored):
    ada = login(stored, "ada")
    graph = small_graph(ada)
    network, job = tick_network(graph), start_job(graph)
    network.save("kept")
    network.restore("kept")
    future(network)
    job.wait()
    for thing in (job, network, graph):
        thing.delete()
    assert [used(ada, resource) for resource in ("device_memory", "disk", "networks")] == [0, 0, 0]
    assert used(ada, "host_memory") < 65536  # replies that are kept for retries may share some


def test_idle_networks_leave_a_full_device_and_come_back_unchanged(configured, settings, server):
    daemon = configured("")
    ada, bob = login(daemon, "ada"), login(daemon, "bob")
    graphs = [small_graph(user) for user in (ada, bob)]
    networks = [tick_network(graph, f"first-{seed}", seed) for seed, graph in enumerate(graphs)]
    cap = ada.info().devices[0].used_bytes + networks[0].info().device_bytes
    settings.write_text(f'device_memory = "{cap}";')
    daemon.process.send_signal(signal.SIGHUP)
    wait_for(lambda: events(daemon, "settings reloaded"))

    networks += [tick_network(graphs[seed % 2], f"later-{seed}", seed) for seed in range(2, 8)]
    assert sum(network.info().parked for network in networks) >= 5
    alone = small_graph(server)
    for seed, network in enumerate(networks):
        assert future(network) == future(tick_network(alone, None, seed))
        assert not network.info().parked
        assert ada.info().devices[0].used_bytes <= cap


def test_the_cap_on_the_device_refuses_what_can_never_fit(start_daemon):
    server = start_daemon("--device-memory", "1M").connect()
    with pytest.raises((spiked.QuotaError, spiked.NoMemoryError), match=f"needs .*limited to {MIB}"):
        run_wide_network(server)


def connect_as_stranger(daemon):
    stranger = socket.create_connection(("127.0.0.1", daemon.port), timeout=60)
    stranger.sendall(b"\x00SP\x00\x00\x30\x00\x00")
    return stranger


def wait_until_dropped(stranger):
    with stranger:
        try:
            while stranger.recv(4096):
                pass
        except ConnectionResetError:
            return


def test_strangers_get_little_time_and_memory(start_daemon):
    daemon = start_daemon(tcp=True)
    ada = daemon.connect(daemon.tcp_address, token=daemon.connect().issue_token("ada").secret)
    process = psutil.Process(daemon.pid)
    descriptors = process.num_fds()
    strangers = [connect_as_stranger(daemon) for _ in range(200)]
    assert np.array_equal(small_graph(ada).indices("eye"), np.arange(12))
    for stranger in strangers:
        wait_until_dropped(stranger)
    wait_for(lambda: process.num_fds() <= descriptors)


def test_a_stranger_cannot_make_the_daemon_buffer_a_large_message(start_daemon):
    daemon = start_daemon(tcp=True)
    with connect_as_stranger(daemon) as stranger, pytest.raises(ConnectionError):
        stranger.sendall((48 * MIB).to_bytes(8, "big") + bytes(47 * MIB))


@pytest.mark.bulky
def test_with_no_quotas_the_machine_s_memory_is_the_limit(start_daemon, tmp_path, state):
    options = {"program": "spiked_with_hooks", "env": {"SPIKED_FAULTS": str(tmp_path)}, "backend": "cpu"}
    daemon = start_daemon(state=state, **options)
    graph = daemon.connect().generate("wide", 200_000, 1000)
    saved = [graph.network(spiked.Tick()).name for _ in range(30)]
    daemon.stop()
    (tmp_path / "small-machine").touch()
    daemon.start()

    server = daemon.connect()
    assert sorted(network.name for network in server.networks()) == sorted(saved)
    for network in server.networks():
        network.delete()
    refusal = r"server's host memory of user .* needs \d+ more bytes, uses \d+ and is limited to 32000000"
    with pytest.raises(spiked.QuotaError, match=refusal):
        login(daemon, "ada").generate(None, 1000, 10**7)
    graph = server.graph("wide")
    first = graph.network(spiked.Tick())
    with pytest.raises(spiked.QuotaError, match=refusal):
        [graph.network(spiked.Tick()) for _ in range(30)]
    assert first.step(5).step == 5
