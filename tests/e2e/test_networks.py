"""A network's life, its state and its outputs."""

import os
import signal
from dataclasses import asdict

import numpy as np
import pytest

import spiked
from tests.support import cases
from tests.support.networks import (
    ALL_FIRE,
    FOR_EVER,
    QUIET,
    assert_same_bits,
    eventually,
    lively,
    lively_graph,
    wired,
)


@pytest.mark.parametrize("model", [spiked.Tick(), spiked.ExpLIF()])
def test_the_client_s_defaults_are_the_server_s(server, model):
    graph = wired(server, 1)
    server.call(create_network={"name": "bare", "graph": {"id": graph.id}, "model": {model.kind: {}}})
    assert asdict(server.network("bare").model) == asdict(model)


def test_networks_outlive_connections_and_share_a_graph(server, daemon, kind):
    graph = lively_graph(server, "shared")
    with daemon.connect() as first:
        lively(first.graph("shared"), kind, "kept").step(50)
    twin = lively(graph, kind, "twin")
    twin.step(50)
    assert cases.run(server.network("kept"), [50]) == cases.run(twin, [50])
    assert sorted(network.name for network in server.networks()) == ["kept", "twin"]
    assert graph.info().networks == 2
    with pytest.raises(spiked.ExistsError, match="twin"):
        lively(graph, kind, "twin")
    twin.delete()
    assert lively(graph, kind, "twin").id != twin.id
    with pytest.raises(spiked.NotFoundError):
        twin.step()


def test_reset_starts_a_new_epoch(server, kind):
    network = lively(lively_graph(server), kind, "net")
    elsewhere = server.network("net")
    first = cases.run(network, [200])
    network.change({"drive": None}, at=300)
    network.reset()
    assert network.info().pending_changes == 0
    assert cases.run(network, [200]) == first
    with pytest.raises(spiked.StaleEpochError):
        elsewhere.step()
    assert elsewhere.refresh().step == 200
    elsewhere.reset(seed=8)
    assert cases.run(elsewhere, [200]) == cases.run(lively(network.graph, kind, seed=8), [200]) != first
    elsewhere.reset(clear_inputs=True)
    assert not elsewhere.info().inputs


def test_counts_groups_and_chosen_spikes_agree_with_all_spikes(server, kind):
    graph = lively_graph(server)
    spikes = lively(graph, kind).step(400, spikes=True).spikes
    counts = np.bincount(spikes.indices, minlength=graph.neurons)
    chosen, groups = [9, 3, 150, 3], [range(50), [4, 4, 7], graph.all]
    network = lively(graph, kind)
    halves = [network.step(200, spikes=chosen, counts=chosen, groups=groups) for _ in range(2)]
    assert sum(half.counts for half in halves).tolist() == counts[chosen].tolist()
    assert sum(half.groups for half in halves).tolist() == [counts[list(group)].sum() for group in groups]
    assert sum(half.spike_count for half in halves) == len(spikes) == network.info().spikes
    assert np.concatenate([half.spikes.steps for half in halves]).tolist() == spikes.steps_of(chosen).tolist()
    assert_same_bits(lively(graph, kind).step(400, counts=True).counts, counts)


def test_a_step_of_no_length_only_changes_inputs(server):
    network = wired(server, 2).network(QUIET)
    result = network.step(0, inputs={"on": spiked.Drive([1], 2)}, spikes=True, counts=True)
    assert (result.step, len(result.spikes), result.counts.tolist()) == (0, 0, [0, 0])
    assert network.step(counts=True).counts.tolist() == [0, 1]


def test_traces_sample_the_membrane(server, kind):
    graph, chosen = lively_graph(server), [40, 2, 40, 199]
    watched, polled = lively(graph, kind), lively(graph, kind)
    watched.step(4)
    traces = watched.step(96, traces=chosen, trace_every=7).traces
    assert traces.steps.tolist() == list(range(7, 100, 7))
    for step, sample in zip(traces.steps, traces.values, strict=True):
        polled.step(step + 1 - polled.now)
        state = polled.state()
        assert sample.tolist() == (state["membrane"] if kind == "tick" else state["u"] - 52)[chosen].tolist()


def test_copying_the_state_copies_the_future(server, kind):
    graph = lively_graph(server)
    original, copy = lively(graph, kind), lively(graph, kind, first_step=333)
    original.step(333)
    copy.set_state(original.state())
    assert cases.run(copy, [200]) == cases.run(original, [200])


def test_the_state_of_chosen_neurons(server):
    network = wired(server, 4).network(QUIET)
    network.set_state({"membrane": [5, 0.25], "refractory": 0}, neurons=[3, 1])
    assert network.state("membrane", neurons=[1, 2, 3])["membrane"].tolist() == [0.25, 0, 5]
    assert network.step(spikes=True).spikes.indices.tolist() == [3]


def test_gains_belong_to_the_network(server):
    graph = wired(server, 3, [(0, 1, 100), (0, 2, 100)])
    scaled, other = (graph.network(QUIET, inputs={"on": spiked.Drive([0], 2)}) for _ in range(2))
    scaled.set_gains([1], [0.5])
    scaled.set_gains([0], 0.25)
    assert [part.tolist() for part in scaled.gains()] == [[0, 1], [0.25, 0.5]]
    for network, expected in ((scaled, [0, 0.125, 0.25]), (other, [0, 0.5, 0.5])):
        network.step()
        assert network.state()["membrane"].tolist() == expected


@pytest.mark.bulky
def test_every_spike_arrives_when_they_fill_several_replies(server):
    size = 20_000
    steps = (160 << 20) // (4 * size)
    result = (
        wired(server, size)
        .network(ALL_FIRE)
        .step(steps, spikes=True, counts=[7], groups=[range(3)], traces=[1])
    )
    replies = len(result._replies)
    assert replies > 1
    assert (result.spikes.per_step == size).all()
    assert (result.spikes.indices.reshape(steps, size) == np.arange(size)).all()
    assert (result.counts[0], result.groups[0], len(result.traces.values)) == (steps, 3 * steps, steps)


def test_a_long_step_delays_no_one_and_reports_where_it_was_cancelled(server, background, kind):
    graph = lively_graph(server)
    network = lively(graph, kind)
    running = background(network.step, FOR_EVER, counts=True)
    eventually(lambda: network.now)
    assert lively(graph, kind).step(10).step == 10
    assert network.info().target_step == FOR_EVER
    reached = network.cancel()
    assert isinstance(running.exception(), spiked.CancelledError)
    result = running.exception().partial
    assert result.step == reached == network.now < FOR_EVER
    twin = lively(graph, kind)
    assert_same_bits(result.counts, twin.step(reached, counts=True).counts)
    assert cases.run(network, [50]) == cases.run(twin, [50])


def test_progress_is_reported_and_ctrl_c_cancels(server):
    network, reports = lively(lively_graph(server)), []

    def progress(done, total):
        reports.append((done, total))
        if done:
            os.kill(os.getpid(), signal.SIGINT)

    handler = signal.signal(signal.SIGINT, signal.default_int_handler)
    try:
        with pytest.raises(spiked.StepInterrupted) as interrupt:
            network.step(FOR_EVER, progress=progress)
    finally:
        signal.signal(signal.SIGINT, handler)
    assert 0 < reports[-1][0] <= interrupt.value.step == network.now == network.info().target_step
    assert reports[-1][1] == FOR_EVER


def test_steps_from_many_threads_queue_up(server, background):
    graph = lively_graph(server)
    network = lively(graph)
    results = [future.result() for future in [background(network.step, 25, spikes=True) for _ in range(16)]]
    pieces = sorted((result.spikes for result in results), key=lambda spikes: spikes.first_step)
    assert cases.digest(network, pieces) == cases.run(lively(graph), [400])


def test_a_fork_has_the_same_future_unless_reseeded(server, kind):
    network = lively(lively_graph(server), kind)
    network.step(137)
    network.change({"drive": 0.0}, at=250)
    fork, reseeded = network.fork("fork"), network.fork(seed=1)
    future = cases.run(network, [200])
    network.delete()
    assert cases.run(fork, [200]) == future != cases.run(reseeded, [200])


def test_a_network_shared_without_its_graph_works_by_position(server, daemon):
    network = lively(lively_graph(server), name="mine")
    network.share("guest", "control")
    token = server.issue_token("guest")
    theirs = daemon.connect(token=token.secret).network("mine", owner=server.user)
    assert cases.run(theirs, [50]) == cases.run(lively(network.graph), [50])
    assert len(theirs.step(counts=theirs.graph.at([1, 2])).counts) == 2
    network.share("guest", None)
    with pytest.raises(spiked.NotFoundError):
        theirs.step()
    server.revoke_token(token.id)
    assert token.id not in [kept.id for kept in server.tokens()]


def test_snapshots_by_label(start_daemon, tmp_path):
    server = start_daemon(state=tmp_path / "state").connect()
    network = lively(lively_graph(server))
    network.step(40)
    assert network.save("early").step == 40
    future = cases.run(network, [60])
    network.export(tmp_path / "early", snapshot="early")
    network.restore("early")
    assert cases.run(network, [60]) == cases.run(server.load(tmp_path / "early"), [60]) == future
    network.delete_snapshot("early")
    assert "early" not in [snapshot.label for snapshot in network.snapshots()]


def test_a_timeline_of_a_running_network(server, background):
    network = lively(lively_graph(server))
    background(network.step, FOR_EVER)
    eventually(lambda: network.now)
    timeline = eventually(lambda: (recorded := network.timeline(0.05)).name.data and recorded)
    begin, end = (np.frombuffer(times.data, np.uint64) for times in (timeline.begin_ns, timeline.end_ns))
    assert (begin <= end).all()
    assert max(timeline.name.data) < len(timeline.names)
