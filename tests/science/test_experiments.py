"""Sweeps, screens and grids against plain batches, on a circuit whose answer is known."""

import os
import signal
import threading
import time

import numpy as np
import pandas as pd
import pytest

import spiked
from spiked.experiments import _running
from tests.support.networks import wired

SHORT = {"trials": 4, "seconds": 0.2, "seed": 7}


def test_a_sweep_is_the_mean_and_deviation_of_plain_batches(brain, sugar, mn9):
    result = spiked.sweep(brain, sugar, [0, 60, 150], **SHORT)
    assert list(result) == ["input_hz", "id", "label", "rate_hz", "std_hz"]
    for rate, rows in result.groupby("input_hz"):
        hz = brain.trials(spiked.ExpLIF(), poisson={sugar: rate}, **SHORT).counts() / SHORT["seconds"]
        positions = brain.indices(rows["id"])
        assert rows["rate_hz"].to_numpy() == pytest.approx(hz.mean(axis=0)[positions], rel=1e-12)
        assert rows["std_hz"].to_numpy() == pytest.approx(hz.std(axis=0, ddof=1)[positions], rel=1e-12)
        assert not np.delete(hz, positions, axis=1).any()
    motor = result[result["label"] == "CB0701"]
    assert 0 == motor["rate_hz"].iloc[0] < motor["rate_hz"].iloc[1] < motor["rate_hz"].iloc[2]
    assert motor.iloc[0]["id"] == next(iter(mn9))  # a whole row keeps the id exact


def test_a_screen_finds_the_pathway(brain, sugar, mn9):
    relay, crowd = brain.select(cell_type="relay"), brain.select(cell_type="crowd")
    options = {"poisson": {sugar: 150}, "record": [mn9, relay[0]], **SHORT}
    by_type = spiked.screen(brain, relay | crowd, by="cell_type", **options).set_index(["silenced", "label"])
    assert by_type.loc[("(none)", "CB0701"), "rate_hz"] > 20
    assert by_type.loc[("relay", "CB0701"), "rate_hz"] == 0
    assert by_type.loc[("relay", "CB0701"), "change_hz"] == -by_type.loc[("(none)", "CB0701"), "rate_hz"]
    assert by_type.loc[("relay", "relay"), "change_hz"] == 0  # a silenced neuron still fires
    assert (by_type.loc["crowd", "change_hz"] == 0).all()  # conditions share their seeds

    named = spiked.screen(brain, {"both": relay}, **options)
    assert named["rate_hz"].tolist()[2:] == by_type.loc["relay", "rate_hz"].tolist()
    single = spiked.screen(brain, relay, **{**options, "record": mn9})
    assert single["silenced"].tolist() == ["(none)", *map(str, relay)]
    assert single["silenced_label"].tolist() == ["(none)", "relay (1 of 2)", "relay (1 of 2)"]
    assert (single["change_hz"][1:] < 0).all()


def test_a_grid_crosses_two_stimuli(brain, sugar, mn9):
    bitter = brain.select(sub_class="bitter")
    result = spiked.grid(brain, sugar, [0, 100, 150], bitter, [0, 200], record=mn9, **SHORT)
    rates = result.set_index(["first_hz", "second_hz"])["rate_hz"]
    assert len(rates) == 6 and rates[0, 200] == 0
    assert rates[150, 200] < rates[150, 0] / 2
    plain = brain.trials(spiked.ExpLIF(), poisson={sugar: 100, bitter: 200}, counts=mn9, **SHORT)
    assert rates[100, 200] == plain.mean_rates()[0]


def test_cutting_into_jobs_changes_nothing(brain, sugar, monkeypatch):
    whole = spiked.sweep(brain, sugar, range(0, 200, 40), **SHORT)
    monkeypatch.setattr(_running, "_TRIALS_PER_JOB", 9)
    assert spiked.sweep(brain, sugar, range(0, 200, 40), **SHORT).equals(whole)


def test_a_saved_result_reruns_on_another_daemon(brain, sugar, mn9, cpu_server, tmp_path):
    options = {"model": spiked.ExpLIF(per_synapse=0.3), "silenced": sugar[0], **SHORT}
    result = spiked.screen(brain, sugar, poisson={sugar: np.linspace(50, 200, 8)}, record=mn9, **options)
    result.to_parquet(tmp_path / "screen.parquet")
    saved = pd.read_parquet(tmp_path / "screen.parquet")
    with pytest.raises(spiked.NotFoundError, match="no graph with the wiring of 'toy'"):
        spiked.rerun(saved, cpu_server)
    spiked.Connectome.from_graph(brain).upload(cpu_server, "renamed")
    assert spiked.rerun(saved, cpu_server).equals(result)
    with pytest.raises(spiked.InvalidError, match="no recipe"):
        spiked.rerun(pd.DataFrame(), cpu_server)


def test_the_first_recipe_format_still_runs(brain, sugar):
    recipe = f"""{{"version": 1, "graph_name": "toy", "graph_digest": "{brain.digest}", "model": {{}},
        "seconds": 0.2, "seed": 7, "trial_seeds": [7], "poisson": [], "silenced": [], "record": null,
        "stimuli": [{{"column": "input_hz", "ids": {list(sugar)}, "rates_hz": [90.0]}}], "candidates": []}}"""
    result = spiked.rerun(recipe, brain.server)
    assert result.equals(spiked.sweep(brain, sugar, [90], trials=1, seconds=0.2, seed=7))
    assert result["std_hz"].isna().all()


def test_a_shuffled_control(brain, sugar, mn9):
    control = spiked.shuffled(brain, seed=1)
    assert control.metadata["shuffled_from"] == brain.digest != control.digest
    assert list(control.select(cell_type="CB0701")) == list(mn9)
    assert spiked.shuffled(brain, seed=1) == control
    real = spiked.sweep(brain, sugar, [150], record=mn9, **SHORT)
    rerun = spiked.rerun(real, control)
    assert rerun["rate_hz"][0] < real["rate_hz"][0]
    assert control.digest in rerun.attrs["recipe"]


@pytest.mark.parametrize("within", ["side", ["side", "type"]])
def test_a_shuffle_can_keep_to_annotations(server, within):
    rng, size = np.random.default_rng(4), 120
    columns = {"side": rng.choice(["left", "right"], size), "cell_type": rng.choice(["a", "b", ""], size)}
    pairs = {tuple(pair) for pair in rng.integers(0, size, (900, 2)).tolist() if pair[0] != pair[1]}
    graph = wired(server, size, [(*pair, rng.integers(1, 99)) for pair in pairs], annotations=columns)
    kinds = columns["side"] if within == "side" else np.char.add(columns["side"], columns["cell_type"])

    def edges(of):
        indptr, targets, weights = of.wiring()
        return list(
            zip(np.repeat(np.arange(size), np.diff(indptr)).tolist(), targets.tolist(), weights, strict=True)
        )

    def kept(of):
        return sorted((a, kinds[b], weight) for a, b, weight in edges(of)), sorted(b for _, b, _ in edges(of))

    control = spiked.shuffled(graph, 2, within=within)
    assert kept(control) == kept(graph) != kept(spiked.shuffled(graph, 2))
    new = {(a, b) for a, b, _ in edges(control) if a != b}
    assert len(new) == len(pairs) and len(new & pairs) < len(pairs) / 3
    assert spiked.shuffled(graph, 2, within=within) == control
    with pytest.raises(spiked.NotFoundError, match="no annotation 'sid'; near: 'side'"):
        spiked.shuffled(graph, within="sid")


def test_progress(brain, sugar, capsys):
    seen = []
    spiked.sweep(brain, sugar, [10, 20], progress=lambda *state: seen.append(state), **SHORT)
    assert seen == [(done, 8) for done in range(1, 9)]
    spiked.sweep(brain, sugar, [10, 20], progress=True, **SHORT)
    assert "8/8" in capsys.readouterr().err


def once_a_job_runs(server, act):
    def watch():
        while not (jobs := [job for job in server.jobs() if job.steps > 1 and job.info().device_time_ns]):
            time.sleep(0.01)
        act(jobs[0])

    threading.Thread(target=watch, daemon=True).start()


def test_ctrl_c_cancels_the_job(brain, sugar, server):
    previous = signal.signal(signal.SIGINT, signal.default_int_handler)
    try:
        once_a_job_runs(server, lambda job: os.kill(os.getpid(), signal.SIGINT))
        with pytest.raises(KeyboardInterrupt):
            spiked.sweep(brain, sugar, range(100, 200), seconds=3600)
    finally:
        signal.signal(signal.SIGINT, previous)
    assert server.jobs() == []


def test_a_job_cancelled_elsewhere_gives_no_partial_table(brain, sugar, server):
    once_a_job_runs(server, lambda job: job.cancel())
    with pytest.raises(spiked.ConflictError, match="cancelled by someone else"):
        spiked.sweep(brain, sugar, range(100, 200), seconds=3600)


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (
            lambda g, s: spiked.sweep(g, 720575940620900446, [1]),
            "'toy' has no neuron with id 720575940620900446",
        ),
        (lambda g, s: spiked.sweep(g, s, []), "list of different numbers"),
        (lambda g, s: spiked.sweep(g, s, [5, 5]), "list of different numbers"),
        (lambda g, s: spiked.sweep(g, s, [-1]), "from 0 up"),
        (lambda g, s: spiked.sweep(g, s, [1], trials=0), "at least 1"),
        (lambda g, s: spiked.sweep(g, s, [1], seconds=0), "above 0"),
        (lambda g, s: spiked.sweep(g, s, [1], record=[]), "empty list"),
        (lambda g, s: spiked.sweep(g, s, [1], trails=3), "near: 'trials'"),
        (lambda g, s: spiked.sweep(g, s, [1], model=spiked.Tick()), "tick model takes no Poisson"),
        (lambda g, s: spiked.screen(g, s, record=s), "needs a drive"),
    ],
)
def test_mistakes_are_named(brain, sugar, server, call, message):
    with pytest.raises((spiked.SpikedError, TypeError), match=message):
        call(brain, sugar)
    assert server.jobs() == []
