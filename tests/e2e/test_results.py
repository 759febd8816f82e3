"""Results are whole, safe to compute with, and outlive their connection."""

import copy
import pickle

import numpy as np
import pytest

import spiked
from spiked import ExpLIF
from tests.support.networks import ALL_FIRE, FOR_EVER, eventually, lively, lively_graph, wired


def fires(times):
    return spiked.Condition(inputs={"go": spiked.Events("B", np.arange(times) * 50, 60)})


@pytest.fixture
def graph(server):
    options = {"names": ["A", "B", "C"], "annotations": {"side": ["l", "r", "r"]}, "groups": {"ends": [9, 4]}}
    return wired(server, 3, [(1, 2, 700)], ids=[9, 2**63, 4], **options)


def test_counts_steps_and_positions_are_signed(server, kind):
    graph = lively_graph(server)
    network = lively(graph, kind)
    with network.subscribe() as stream:
        everyone = network.step(300, spikes=True, counts=True, groups=[range(9)], traces=[1])
        streamed = stream.read().spikes
    batch = graph.trials(network.model, steps=50, counts=True, groups=[range(9)], spikes=True)
    arrays = [
        everyone.counts,
        everyone.groups,
        network.step(9, counts=[3]).counts,
        next(network.loop(counts=True)).counts,
    ]
    arrays += [batch.counts(), batch.conditions, batch[0].counts, batch[0].groups, *batch[0].active]
    for spikes in (everyone.spikes, streamed, batch[0].spikes):
        arrays += [spikes.steps, spikes.indices, spikes.per_step, spikes.steps_of(0)]
    arrays += [
        everyone.traces.steps,
        everyone.traces.indices,
        graph.all.indices,
        graph.indices([3]),
        *graph.wiring(),
    ]
    if kind == "tick":
        arrays += [network.learn([1, 2]), network.gains().edges]
    assert [array.dtype.kind for array in arrays] == ["i"] * len(arrays)
    assert np.diff(everyone.spikes.per_step).min() < 0


def test_wait_gives_the_whole_batch_every_time(graph):
    job = graph.start_trials(ExpLIF(), conditions=[fires(n) for n in (3, 1, 4, 2)], steps=300, counts="B")
    assert len(list(job)) == 4
    for handle in (job, job, graph.server.job(job.id)):
        assert handle.wait().counts().tolist() == [[3], [1], [4], [2]]


def test_wait_goes_on_after_ctrl_c(graph):
    def interrupt(done, total):
        if done == 2:
            raise KeyboardInterrupt

    job = graph.start_trials(ExpLIF(), trials=5, steps=10)
    with pytest.raises(KeyboardInterrupt):
        job.wait(progress=interrupt)
    assert [trial.trial for trial in job.wait()] == list(range(5))


@pytest.mark.bulky
def test_wait_says_so_if_trials_were_read_and_dropped(server):
    job = wired(server, 5000).start_trials(ALL_FIRE, steps=200, trials=60, spikes=True, counts=False)
    assert sum(1 for _ in job) == 60
    for handle in (job, server.job(job.id)):
        with pytest.raises(spiked.ConflictError, match="already read"):
            handle.wait()


def test_a_cancelled_job_never_passes_for_whole(graph, daemon):
    job = graph.start_trials(ExpLIF(), trials=10**9, steps=1000, counts="A")
    first = next(iter(job))
    daemon.connect().job(job.id).cancel()
    with pytest.raises(spiked.CancelledError, match="by someone else") as caught:
        job.wait()
    assert len(caught.value.partial) == job.info().finished
    assert first.trial in [trial.trial for trial in caught.value.partial]
    with pytest.raises(spiked.CancelledError):
        list(job)


def test_a_cancelled_loop_raises(server, background):
    network = lively(lively_graph(server))
    running = background(list, network.loop(FOR_EVER, periods=3))
    eventually(lambda: network.now)
    reached = server.network(network.id).cancel()
    assert running.exception().partial.step == reached


def test_conditions_are_never_averaged_together(graph):
    batch = graph.trials(ExpLIF(), conditions=[fires(1), fires(5)], trials=2, seconds=0.05, counts="B")
    for average in (batch.rates, batch.mean_rates):
        with pytest.raises(spiked.InvalidError, match="2 conditions"):
            average()
    assert batch.conditions.tolist() == [0, 0, 1, 1]
    assert [batch.rates(0)["B"], batch.of(1).rates()["B"], batch[2:].mean_rates()[0]] == [20, 100, 100]


def test_every_result_survives_pickling(graph):
    network = graph.network(ExpLIF(), inputs=fires(3).inputs)
    with network.subscribe() as stream:
        step, chunk = network.step(200, spikes=True, counts=True, traces="C"), stream.read()
    frame = next(network.loop(5, counts="B"))
    batch = graph.trials(ExpLIF(), conditions=[fires(2)], trials=2, steps=200, spikes=True)
    readout = spiked.Readout(graph.select(side="r")).fit([[1, 0], [0, 2]], [1, 2])
    originals = (step, step.traces, chunk, frame, batch, batch[1], readout)
    step2, traces, chunk2, frame2, batch2, trial, readout2 = (
        pickle.loads(pickle.dumps(x)) for x in originals
    )

    assert step2.counts.tolist() == step.counts.tolist() and step2.spike_count == step.spike_count > 3
    assert step2.spikes.to_frame().equals(step.spikes.to_frame())
    assert chunk2.spikes.steps_of(graph.select("B")).tolist() == [1, 51, 101]
    assert (traces.ids.tolist(), traces.values.tolist()) == ([4], step.traces.values.tolist())
    assert (frame2.step, frame2.counts.tolist()) == (205, [0])
    assert batch2.rates().equals(batch.rates()) and trial.seed == batch[1].seed
    assert list(batch2.graph.select("ends", side="r").names) == ["C"]
    network.set_readout("copy", readout2)
    for needs_a_daemon in (frame2.send, batch2.graph.wiring):
        with pytest.raises(spiked.DisconnectedError, match="copy|saved result"):
            needs_a_daemon()
    assert copy.deepcopy(readout).neurons.graph.wiring().targets.tolist() == [2]


def test_results_outlive_their_connection(daemon, graph):
    with daemon.connect() as brief:
        batch = brief.graph(graph.id).trials(ExpLIF(), conditions=[fires(2)], seconds=0.1)
        step = brief.graph(graph.id).network(ExpLIF(), inputs=fires(1).inputs).step(5, spikes=True)
    for kept_batch, kept_step in ((batch, step), pickle.loads(pickle.dumps((batch, step)))):
        assert kept_batch.rates()["B"] == 20
        assert kept_step.spikes.ids.tolist() == [2**63]


def test_errors_survive_pickling_and_a_connection_says_that_it_cannot(server):
    interrupted, cancelled = pickle.loads(
        pickle.dumps([spiked.StepInterrupted(7), spiked.CancelledError("x", 3)])
    )
    assert (interrupted.step, str(interrupted), cancelled.partial) == (7, "stopped at step 7", 3)
    with pytest.raises(TypeError, match="connection cannot be pickled"):
        pickle.dumps(server)


def test_a_trace_of_another_variable(graph):
    network, twin = (graph.network(ExpLIF(), inputs=fires(1).inputs) for _ in range(2))
    traces = network.step(26, traces="C", trace_variable="g", trace_every=5).traces
    twin.step(26)
    assert (traces.variable, traces.unit) == ("g", "mV")
    assert traces.values[-1, 0] == twin.state("g")["g"][2] > 0
    assert network.step(traces=True).traces.variable == "membrane"
    with pytest.raises(spiked.SpikedError, match="can trace only"):
        network.step(traces="C", trace_variable="calcium")
