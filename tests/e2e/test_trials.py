"""Batches of trials, and the jobs that run them."""

import itertools
import os
import signal

import numpy as np
import psutil
import pytest

import spiked
from spiked.v1 import job_pb2
from tests.support import cases
from tests.support.networks import (
    ALL_FIRE,
    FOR_EVER,
    assert_same_bits,
    eventually,
    lively_graph,
    lively_options,
    wired,
)


def batch(graph, kind, **options):
    model, inputs = lively_options(kind)
    return graph.trials(model, **{"inputs": inputs, "steps": 150, "seed": 7, **options})


def spike_digests(trials):
    return [cases.spike_digest(trial.spikes.per_step, trial.spikes.indices) for trial in trials]


def test_any_trial_reruns_alone_from_its_seed(server, kind):
    graph, (model, inputs) = lively_graph(server), lively_options(kind)
    readout = spiked.Readout(range(45), np.random.default_rng(0).normal(size=(3, 45)), [1, 2, 3])
    extra = spiked.Silence(range(10)) if kind == "exp_lif" else spiked.Pulse([50], 0.5)
    own = [{}, {"extra": extra}]
    outputs = {"spikes": True, "counts": True, "groups": [range(30), [199]]}
    trials = batch(
        graph,
        kind,
        conditions=[spiked.Condition(inputs=i) for i in own],
        trials=3,
        readout=readout,
        **outputs,
    )
    assert [(trial.trial, trial.condition) for trial in trials] == [(k, k // 3) for k in range(6)]
    assert trials[0].seed == 7
    assert len(set(spike_digests(trials))) == 6
    for trial in trials:
        network = graph.network(model, seed=trial.seed, inputs={**inputs, **own[trial.condition]})
        network.set_readout("out", readout)
        alone = network.step(150, readouts="out", rates="out", **outputs)
        assert spike_digests([alone]) == spike_digests([trial])
        assert alone.spike_count == trial.spike_count
        assert_same_bits(trial.counts, alone.counts)
        assert_same_bits(trial.groups, alone.groups)
        assert_same_bits(trial.rates, alone.rates["out"])
        assert_same_bits(trial.readout, alone.readouts["out"])


def test_a_trial_s_place_in_a_batch_changes_nothing(server, kind):
    graph = lively_graph(server)
    whole = batch(graph, kind, trials=300, steps=60, spikes=True)
    part = batch(graph, kind, trials=300, steps=60, spikes=True, first_trial=290, trial_count=5)
    assert [trial.trial for trial in part] == list(range(290, 295))
    assert spike_digests(part) == spike_digests(whole)[290:295]
    backwards = batch(graph, kind, trials=300, steps=60, spikes=True, seeds=[t.seed for t in whole][::-1])
    assert spike_digests(backwards) == spike_digests(whole)[::-1]


def test_chosen_neurons_are_counted_in_their_order(server, kind):
    graph, chosen = lively_graph(server), [17, 3, 120, 3]
    everyone, few = batch(graph, kind, trials=4), batch(graph, kind, trials=4, counts=chosen, spikes=chosen)
    assert_same_bits(few.counts(), everyone.counts()[:, chosen])
    assert set(few[0].spikes.indices) <= set(chosen)
    assert len(few[0].spikes) == few[0].counts[:3].sum() > 0


def test_rates_are_a_table_by_id(server):
    graph = wired(server, 3, ids=[2**63 + 1, 7, 8])
    poisson = {graph.select(2**63 + 1): 200, 7: 50}
    rates = graph.trials(spiked.ExpLIF(), poisson=poisson, seconds=1, trials=30).rates().nlargest(3)
    assert rates.index.tolist() == [2**63 + 1, 7, 8]
    assert rates.tolist() == pytest.approx([200, 50, 0], rel=0.1)


def test_streams_are_uncorrelated_across_neurons_trials_and_neighbouring_seeds(server):
    graph, steps, rows, seeds = wired(server, 6), 4000, [], []
    for seed in (1, 2, 3):
        for trial in graph.trials(
            spiked.ExpLIF(), poisson={graph.all: 1000}, steps=steps, trials=5, seed=seed, spikes=True
        ):
            raster = np.zeros((6, steps))
            raster[trial.spikes.indices, trial.spikes.steps] = 1
            rows.extend(raster)
            seeds.append(trial.seed)
    assert len(set(seeds)) == 15
    rows = np.array(rows)
    for lag in (0, 1, 2):
        correlations = np.corrcoef(rows, np.roll(rows, lag, axis=1))[: len(rows), len(rows) :]
        np.fill_diagonal(correlations, 0)
        assert np.abs(correlations).max() < 5.5 / np.sqrt(steps)


def test_a_job_survives_its_client_and_resumes_where_it_was_read(server, daemon):
    graph, (model, inputs) = lively_graph(server, "graph"), lively_options("exp_lif")
    with daemon.connect() as first:
        job = first.graph("graph").start_trials(
            model, inputs=inputs, steps=150, seed=7, trials=40, name="screen"
        )
        early = list(itertools.islice(job, 3))
    reports = []
    later = server.job("screen").wait(progress=lambda done, total: reports.append((done, total)))
    assert len(early) == 3 and [trial.trial for trial in later] == list(range(40))
    assert reports[-1] == (40, 40)
    expected = batch(graph, "exp_lif", trials=40)
    assert all((trial.counts == expected[trial.trial].counts).all() for trial in later)


def test_a_vast_job_yields_results_at_once_and_can_be_cancelled(server):
    graph, (model, inputs) = lively_graph(server), lively_options("exp_lif")
    job = graph.start_trials(model, inputs=inputs, steps=100, trials=min(server.limits.trials, 10**9))
    first = next(iter(job))
    with pytest.raises(spiked.ConflictError):
        graph.delete()
    job.cancel()
    rest, info = list(job), job.info()
    assert info.state == job_pb2.JOB_STATE_CANCELLED
    assert 1 + len(rest) == info.finished < info.trials
    assert first.trial not in [trial.trial for trial in rest]


def test_an_unread_job_waits_rather_than_fill_memory(server):
    job = wired(server, 5000).start_trials(ALL_FIRE, steps=200, trials=10**6, spikes=True, counts=False)
    eventually(lambda: job.info().state == job_pb2.JOB_STATE_WAITING)
    held = job.info().finished
    assert held * 4 * 5000 * 200 < 2**31
    assert all(len(trial.spikes) == 5000 * 200 for trial in itertools.islice(job, held + 1))


def test_ctrl_c_cancels_a_batch(server):
    handler = signal.signal(signal.SIGINT, signal.default_int_handler)
    try:
        with pytest.raises(KeyboardInterrupt):
            batch(
                lively_graph(server),
                "exp_lif",
                trials=10**6,
                progress=lambda *_: os.kill(os.getpid(), signal.SIGINT),
            )
    finally:
        signal.signal(signal.SIGINT, handler)
    assert server.jobs() == []


def test_an_endless_trial_delays_no_one_and_can_be_cancelled(server, kind):
    graph, (model, inputs) = lively_graph(server), lively_options(kind)
    job = graph.start_trials(model, inputs=inputs, steps=FOR_EVER, trials=64)
    assert len(batch(graph, kind, trials=3)) == 3
    assert graph.network(model).step(10).step == 10
    job.cancel()
    assert list(job) == []


def test_trials_that_run_away_finish_exactly_and_hold_up_no_others(server):
    size, rng = 6000, np.random.default_rng(0)
    indptr = np.concatenate([[0], np.arange(size) * 12])
    graph = server.upload(None, indptr, rng.integers(1, size, indptr[-1]), np.full(indptr[-1], 400))
    calm, storm = (spiked.Condition(poisson={neuron: 1000}) for neuron in (0, 1))
    job = graph.start_trials(spiked.ExpLIF(), conditions=[storm, *[calm] * 30], steps=3000)
    finished = list(job)
    order = [trial.trial for trial in finished]
    assert order.index(0) > 15
    runaway = finished[order.index(0)]
    alone = graph.network(
        spiked.ExpLIF(), seed=runaway.seed, inputs={"on": spiked.Poisson([1], 1000, refractory=False)}
    )
    assert_same_bits(runaway.counts, alone.step(3000, counts=True).counts)
    assert runaway.spike_count > 50 * size


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"trials": 2**63}, "trials"),
        ({"trials": 3, "first_trial": 3}, "trial"),
        ({"trials": 3, "seeds": [1]}, "seeds"),
        ({"conditions": [spiked.Condition(), spiked.Condition(poisson={0: float("nan")})]}, "finite|nan"),
        ({"steps": 2**64 - 1}, "steps"),
    ],
)
def test_a_bad_batch_is_refused_whole(server, options, cause):
    with pytest.raises((spiked.InvalidError, spiked.LimitError), match=cause):
        wired(server, 2).start_trials(spiked.ExpLIF(), **{"steps": 10, **options})
    assert server.jobs() == []


def test_a_job_read_across_a_restart_yields_each_trial_once(start_daemon, tmp_path):
    daemon = start_daemon(state=tmp_path)
    graph, (model, inputs) = lively_graph(daemon.connect(retry_seconds=60)), lively_options("exp_lif")
    job = graph.start_trials(model, inputs=inputs, steps=150, seed=7, trials=400)
    trials = list(itertools.islice(job, 20))
    daemon.kill()
    daemon.start()
    trials = sorted([*trials, *job], key=lambda trial: trial.trial)
    assert_same_bits([trial.counts for trial in trials], batch(graph, "exp_lif", trials=400).counts())


def test_a_batch_uses_every_thread_of_the_cpu_back_end(start_daemon):
    daemon = start_daemon("--threads", 3, backend="cpu")
    model, inputs = lively_options("exp_lif")
    lively_graph(daemon.connect()).start_trials(model, inputs=inputs, steps=FOR_EVER, trials=30)
    process = psutil.Process(daemon.pid)
    eventually(lambda: sum(thread.user_time > 0.15 for thread in process.threads()) >= 3, 20)
