"""What comes back after the daemon stops or is killed."""

import signal
from threading import Timer

import numpy as np
import pytest

import spiked
from spiked.v1 import job_pb2
from tests.ops.helpers import events, login, step_until_stopped, stepping, used, wait_for
from tests.ops.scenes import NETWORKS, future, job_digest, small_graph, start_job, tick_network


def restart(daemon, how="kill"):
    getattr(daemon, how)()
    daemon.start()
    return daemon.connect()


def test_an_acknowledged_graph_survives_a_kill(stored):
    server = stored.connect()
    graph = small_graph(server)
    graphs = [
        graph,
        graph.derive("lesion", spiked.Edit(sources="eye", scale=0)),
        server.generate("generated", 500, 4000, seed=3),
        server.upload("../one neuron ✓", [0, 0], [], []),
    ]

    def facts(graph):
        info = graph.info()
        info.ClearField("device_bytes")
        arrays = (
            *graph.wiring(),
            graph.ids,
            *graph.annotations.values(),
            *(graph.indices(g) for g in graph.groups),
        )
        return info, [list(array) for array in arrays]

    before = [facts(graph) for graph in graphs]
    assert [facts(graph) for graph in restart(stored).graphs()] == before


@pytest.mark.parametrize("model", NETWORKS)
def test_a_network_continues_bit_for_bit_after_a_kill(stored, model):
    network = NETWORKS[model](small_graph(stored.connect()))
    saved = network.save()
    reached = network.step(21).step
    expected = future(network.fork())

    restored = restart(stored).network(model)
    with pytest.raises(spiked.StaleEpochError):
        network.step()
    info = network.refresh()
    assert (restored.id, info.step, info.restored_step, info.saved_step) == (
        network.id,
        reached,
        reached,
        saved.step,
    )
    assert future(restored) == expected


@pytest.mark.parametrize("model", NETWORKS)
def test_sigterm_saves_what_nobody_did(stored, server, model):
    NETWORKS[model](small_graph(stored.connect()))
    restart(stored, "stop")
    assert future(restart(stored, "stop").network(model)) == future(NETWORKS[model](small_graph(server)))


def test_a_network_that_was_never_saved_comes_back_where_it_was(stored):
    network = small_graph(stored.connect()).network(spiked.Tick(), "fresh", seed=9)
    network.step(20)
    spikes = network.fork().step(50, spikes=True).spikes
    again = restart(stored).network("fresh").step(50, spikes=True).spikes
    assert np.array_equal(again.indices, spikes.indices) and again.first_step == 20


def test_sigterm_in_the_middle_of_a_step_and_a_clock(stored, server):
    graph = small_graph(stored.connect(retry_seconds=0))
    running, clocked = tick_network(graph, "running"), tick_network(graph, "clocked")
    clocked.start_clock(200, speed=0.01)
    thread = step_until_stopped(running)
    wait_for(lambda: min(running.now, clocked.now) > 100)
    after = restart(stored, "stop")
    thread.join()
    twins = small_graph(server)
    after.call(control_clock={"network": {"name": "clocked"}, "stop": {}})
    for network in after.networks():
        assert network.now > 100
        twin = tick_network(twins, network.name)
        twin.step(network.now - twin.now)
        assert future(network) == future(twin)


def test_a_clocked_loop_does_not_take_sigterm_for_its_end(stored):
    network = tick_network(small_graph(stored.connect(retry_seconds=0)))
    clock = network.start_clock(100, speed=0.01, paused=True)
    stop = Timer(0.2, stored.stop)
    stop.start()
    with pytest.raises((spiked.UnavailableError, spiked.DisconnectedError)):
        clock.read(60)
    stop.join()


def test_a_snapshot_does_not_wait_for_a_long_step(stored, server):
    network = tick_network(small_graph(stored.connect()))
    with stepping(network):
        step = network.save("during").step
    network.restore("during")
    twin = tick_network(small_graph(server))
    twin.step(step - twin.now)
    assert future(network) == future(twin)


def test_periodic_snapshots_save_only_what_has_changed(configured, state):
    daemon = configured("snapshot_seconds = 1;", state=state)
    graph = small_graph(daemon.connect())
    idle, busy = graph.network(spiked.Tick(), "idle"), tick_network(graph)
    first = idle.snapshots()
    wait_for(lambda: busy.info().saved_step == 37)
    busy.step(3)
    wait_for(lambda: busy.info().saved_step == 40)
    assert idle.snapshots() == first
    assert restart(daemon).network("tick").now == 40


def test_labelled_snapshots_are_kept_restored_and_deleted(stored):
    network = tick_network(small_graph(stored.connect()))
    network.save("../before training")
    expected = future(network)
    network.save("after")
    network.step(5)
    network.save("after")

    network = restart(stored).network("tick")
    assert {s.label: s.step for s in network.snapshots()} == {"../before training": 37, "after": 122}
    epoch = network.epoch
    network.restore("../before training")
    assert network.epoch != epoch and network.info().restored_step == 37
    assert future(network) == expected

    network.delete_snapshot("after")
    for attempt in (network.restore, network.delete_snapshot):
        with pytest.raises(spiked.NotFoundError, match="'after'"):
            attempt("after")
    with pytest.raises(spiked.NotFoundError, match="without a label"):
        network.delete_snapshot()
    assert len(restart(stored).network("tick").snapshots()) == 1


def test_without_a_state_folder_a_snapshot_is_refused(server):
    network = small_graph(server).network(spiked.Tick())
    with pytest.raises(spiked.StorageError, match="--state"):
        network.save()
    assert network.snapshots() == []


def test_owners_grants_and_disk_use_survive(stored, state):
    ada, bob = login(stored, "ada"), login(stored, "bob")
    graph = small_graph(ada)
    network = tick_network(graph)
    network.save("kept")
    network.share("bob", "control")
    graph.share("bob")
    graph.share("bob", None)
    on_disk = sum(path.stat().st_size for path in state.glob("[0-9]*"))
    assert used(ada, "disk") == on_disk
    restart(stored)
    assert used(ada, "disk") == on_disk
    assert bob.graphs() == []
    assert bob.call(step={"network": {"name": "tick", "owner": "ada"}, "steps": 1}).step == 38


def test_what_is_deleted_stays_deleted_and_its_id_is_not_reused(stored, state):
    server = stored.connect()
    graph = small_graph(server)
    network, job = tick_network(graph), start_job(graph)
    network.save("kept")
    network.share("bob")
    for thing in (job, network, graph):
        thing.delete()
    assert list(state.glob("[0-9]*")) == []
    assert used(server, "disk") == 0
    server = restart(stored)
    assert server.graphs() + server.networks() + server.jobs() == []
    assert small_graph(server).id > job.id


def test_a_deletion_that_was_cut_short_is_finished(stored, state):
    network = tick_network(small_graph(stored.connect()))
    network.save("kept")
    stored.kill()
    (state / f"{network.id}.network").rename(state / f"{network.id}.deleted")
    stored.start()
    assert stored.connect().networks() == []
    assert list(state.glob(f"{network.id}.*")) == []


@pytest.mark.parametrize("how", ["stop", "kill"])
def test_a_job_resumes_and_its_reader_gets_each_trial_once(configured, state, server, how):
    """The quota holds only some of its results, so it cannot finish before the restart."""
    daemon = configured('quota = { host_memory = "256K"; };', state=state)
    size = {"trials": 1500, "steps": 40}
    job = start_job(small_graph(daemon.connect(retry_seconds=60)), **size)
    reading = iter(job)
    trials = [next(reading) for _ in range(3)]
    wait_for(lambda: job.info().state == job_pb2.JOB_STATE_WAITING)
    finished = job.info().finished
    restart(daemon, how)
    assert how == "kill" or job.info().finished >= finished
    trials += reading
    assert len(trials) == 1500
    assert job_digest(trials) == job_digest(start_job(small_graph(server), **size))


def test_ended_jobs_stay_ended_and_outlive_their_graph(stored, server):
    graph = small_graph(stored.connect())
    done = start_job(graph, "done")
    wait_for(lambda: done.info().state == job_pb2.JOB_STATE_DONE)
    start_job(graph, "cancelled", trials=10**6, steps=10**6).cancel()
    graph.delete()
    after = restart(stored)
    assert after.job("cancelled").info().state == job_pb2.JOB_STATE_CANCELLED
    results = after.call(read_job={"job": {"name": "done"}}).results
    expected = {trial.trial: trial.spike_count for trial in start_job(small_graph(server))}
    assert {result.trial: result.counts.total for result in results} == expected


def test_a_lowered_quota_loses_nothing(configured, settings, state):
    daemon = configured("", state=state)
    ada = login(daemon, "ada")
    graph = small_graph(ada)
    networks = [tick_network(graph, name) for name in "ab"]
    settings.write_text("quota = { host_memory = 1; disk = 1; networks = 1; };")
    daemon.process.send_signal(signal.SIGHUP)
    wait_for(lambda: events(daemon, "settings reloaded"))
    after = restart(daemon, "stop")
    assert [after.network(network.id).now for network in networks] == [37, 37]


def test_two_daemons_cannot_share_a_folder(stored, start_daemon, state):
    with pytest.raises(AssertionError, match="another spiked is using it"):
        start_daemon(state=state)
