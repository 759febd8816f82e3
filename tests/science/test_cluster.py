"""A screen over Dask workers, each a process of its own with a real daemon."""

import os
import signal
import time

import pytest
from distributed import Client, LocalCluster, get_worker

import spiked
from spiked.cluster import Cluster


@pytest.fixture(scope="module")
def client(tmp_path_factory):
    options = {"host": "127.0.0.1", "dashboard_address": None, "silence_logs": 50, "memory_limit": 0}
    folder = str(tmp_path_factory.mktemp("dask"))
    with (
        LocalCluster(n_workers=3, threads_per_worker=1, local_directory=folder, **options) as workers,
        Client(workers) as connection,
    ):
        yield connection


@pytest.fixture
def daemons(start_daemon):
    return [start_daemon("--threads", 1) for _ in range(3)]


@pytest.fixture
def cluster(client, daemons):
    addresses = [daemon.address for daemon in daemons]
    client.wait_for_workers(3)
    with Cluster(
        client, connect=lambda: spiked.connect(addresses[get_worker().name], retry_seconds=0.1)
    ) as made:
        yield made


@pytest.fixture
def screen(brain, sugar, mn9):
    defaults = {"poisson": {sugar: 120}, "record": mn9 | sugar, "trials": 3, "seconds": 0.2, "seed": 5}
    return lambda **options: spiked.screen(brain, brain.all, **{**defaults, **options})


def once(act):
    """A progress function that acts when the first results are in."""
    calls = []

    def report(done, total):
        if done and not calls:
            assert done < total
            calls.append(act())

    return report


def test_results_equal_one_daemons_and_the_graph_is_uploaded_once(screen, brain, cluster, daemons):
    alone = screen()
    assert alone["change_hz"].nunique() > 3
    spread = screen(cluster=cluster)
    assert spread.equals(alone) and spread.attrs == alone.attrs
    servers = [daemon.connect() for daemon in daemons]
    first = [server.graphs() for server in servers]
    assert [[graph.digest for graph in graphs] for graphs in first] == [[brain.digest]] * 3
    assert spiked.rerun(alone, brain, cluster=cluster).equals(alone)
    assert [server.graphs() for server in servers] == first
    assert not any(server.jobs() for server in servers)


def test_an_axis_that_changes_the_model(screen, sugar, mn9, cluster):
    axis = spiked.Axis("gain", [0.8, 1.2], lambda gain: spiked.Condition(gains={(sugar, None): gain}))
    options = {"across": axis, "parameters": {"threshold": {mn9: -46}}, "trials": 1, "seconds": 0.05}
    assert screen(cluster=cluster, **options).equals(screen(**options))


def test_workers_that_share_a_daemon_share_one_upload(screen, client, start_daemon):
    shared = start_daemon()
    address = shared.address
    with Cluster(client, connect=lambda: spiked.connect(address)) as cluster:
        assert screen(cluster=cluster).equals(screen())
    assert len(shared.connect().graphs()) == 1


def test_private_daemons(screen, client, backend):
    with Cluster(client, connect=lambda: spiked.local(backend=backend, threads=1)) as cluster:
        assert screen(cluster=cluster).equals(screen())


def test_losing_a_daemon(screen, cluster, daemons):
    assert screen(cluster=cluster, progress=once(daemons[1].kill)).equals(screen())
    daemons[0].kill()
    daemons[2].kill()
    with pytest.raises(spiked.UnavailableError, match="no worker can reach its daemon"):
        screen(cluster=cluster)


def test_ctrl_c_stops_every_daemons_job(screen, cluster, daemons):
    def interrupt():
        raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        screen(cluster=cluster, seconds=5, progress=once(interrupt))
    servers, deadline = [daemon.connect() for daemon in daemons], time.monotonic() + 60
    while any(server.jobs() for server in servers):
        assert time.monotonic() < deadline
        time.sleep(0.01)
    assert screen(cluster=cluster).equals(screen())


def test_losing_a_worker(screen, client, cluster):
    worker, pid = next(iter(client.run(os.getpid).items()))
    result = screen(cluster=cluster, seconds=2, progress=once(lambda: os.kill(pid, signal.SIGKILL)))
    assert worker not in client.nthreads()
    assert result.equals(screen(seconds=2))
