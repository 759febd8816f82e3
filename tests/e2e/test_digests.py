"""Known answers come back through the protocol, however a run is split, fed or accompanied."""

import json
import subprocess
import sys

import numpy as np
import pytest

import spiked
from tests.support import cases, own_cases
from tests.support.daemon import ROOT
from tests.support.networks import FOR_EVER, eventually, lively, lively_graph, random_split

SMALL_TICK = ["rounding", *(f"tangle-{size}" for size in (1, 31, 33, 1025, 5000, "all-fire"))]
EXP_LIF = ["sugar", "sugar-silenced", "busy"]


@pytest.mark.parametrize("name", [*SMALL_TICK, "flywire", "flywire-storm"])
def test_reference_tick_case_whole_and_split(server, shared, request, name):
    if name not in SMALL_TICK:
        request.getfixturevalue("unsanitised")
    case, expected = cases.reference(shared, "tick", name)
    network = cases.network(cases.upload(server, case), case)
    assert cases.run(network, [case.ticks]) == expected
    network.reset()
    assert cases.run(network, random_split(np.random.default_rng(1), case.ticks, 12)) == expected


@pytest.mark.parametrize("name", EXP_LIF)
@pytest.mark.parametrize("stride", [None, 1, 7, 150])
def test_reference_exp_lif_case(server, shared, request, name, stride):
    if (name, stride) != ("sugar", 150):
        request.getfixturevalue("unsanitised")
    case, expected = cases.reference(shared, "exp_lif", name)
    network = cases.network(cases.upload(server, case), case)
    assert cases.run(network, np.diff([*range(0, case.steps, stride or case.steps), case.steps])) == expected


@pytest.mark.parametrize(("model", "name"), [("tick", "tangle-1025"), ("exp_lif", "sugar-silenced")])
def test_reference_case_as_a_trial(server, shared, model, name):
    case, expected = cases.reference(shared, model, name)
    graph = cases.upload(server, case)
    (trial,) = graph.trials(
        cases.model(case), steps=cases.length(case), spikes=True, **cases.options(graph, case)
    )
    assert cases.spike_digest(trial.spikes.per_step, trial.spikes.indices) == expected["spikes_sha256"]
    assert trial.counts.sum() == expected["spikes"]


def test_baselines_drawn_from_the_seed_are_the_reference_s(server, shared):
    case, expected = cases.reference(shared, "tick", "tangle-5000")
    assert cases.run(cases.network(cases.upload(server, case), case, baseline=None), [case.ticks]) == expected


@pytest.mark.parametrize("name", ["rounding", "tangle-1", "tangle-31", "tangle-33"])
def test_the_plain_loop_agrees_with_the_reference(shared, name):
    case, expected = cases.reference(shared, "tick", name)
    assert own_cases.plain_digest(case) == expected


@pytest.mark.parametrize(("model", "name"), [("tick", "rounding"), ("exp_lif", "sugar")])
def test_replay_prints_the_digest_last(shared, tmp_path, model, name):
    subprocess.run([sys.executable, "-B", shared / "reference" / f"{model}.py", name, tmp_path], check=True)
    printed = subprocess.check_output(
        [sys.executable, "-m", "tests.support.replay", tmp_path], cwd=ROOT, text=True
    )
    assert printed.splitlines()[-1] == json.dumps(cases.reference(shared, model, name)[1])


@pytest.mark.parametrize("name", own_cases.CASES)
def test_own_case_whole_and_split(server, name):
    case = own_cases.CASES[name]()
    network = cases.network(cases.upload(server, case), case)
    assert cases.run(network, [cases.length(case)]) == own_cases.expected(name)
    network.reset()
    lengths = random_split(np.random.default_rng(2), cases.length(case), 20)
    assert cases.run(network, lengths) == own_cases.expected(name)


@pytest.mark.parametrize("name", ["tick-33", "exp_lif-33"])
def test_committed_digests_are_the_plain_loop_s(name):
    assert own_cases.plain_digest(own_cases.CASES[name]()) == own_cases.expected(name)


def frame_at(case, step):
    return case.frames[step // case.frame_ticks % len(case.frames)]


def test_frames_sent_with_each_step(server):
    case = own_cases.CASES["tick-1025"]()
    network = cases.network(cases.upload(server, case), case)
    pieces = [
        network.step(inputs={"visual": frame_at(case, step)}, spikes=True).spikes
        for step in range(case.ticks)
    ]
    assert cases.digest(network, pieces) == own_cases.expected("tick-1025")


def test_frames_and_pulses_as_scheduled_changes(server):
    case = own_cases.CASES["tick-31"]()
    graph = cases.upload(server, case)
    network = cases.network(graph, case, inputs={"visual": spiked.Drive(graph.at(case.visual))})
    pulse = spiked.Pulse(graph.at(case.stimulated), case.drive)
    starts = range(0, case.ticks, case.frame_ticks)
    network.schedule(spiked.Change("visual", frame_at(case, step), at=step) for step in reversed(starts))
    for step in range(0, case.ticks, case.pulse_period):
        network.change({"stimulus": pulse}, at=step)
        network.change({"stimulus": None}, at=step + case.pulse_ticks)
    assert cases.run(network, [case.ticks]) == own_cases.expected("tick-31")


def test_ten_thousand_steps_in_one_in_ones_and_at_random(server, unsanitised, kind):
    graph = lively_graph(server, neurons=60)
    whole = cases.run(lively(graph, kind), [10_000])
    assert whole["spikes"] > 5000
    assert cases.run(lively(graph, kind), random_split(np.random.default_rng(3), 10_000, 200)) == whole
    network = lively(graph, kind)
    assert (
        cases.digest(network, [frame.spikes for frame in network.loop(periods=10_000, spikes=True)]) == whole
    )


@pytest.mark.parametrize("name", ["tick-1025", "exp_lif-1025"])
def test_the_digest_holds_beside_busy_tenants(server, background, name):
    crowd = server.generate(None, 5000, 100_000)
    tenants = [lively(crowd, "tick"), lively(crowd, "exp_lif")]
    for tenant in tenants:
        background(tenant.step, FOR_EVER)
    eventually(lambda: all(tenant.now for tenant in tenants))
    case = own_cases.CASES[name]()
    assert cases.run(
        cases.network(cases.upload(server, case), case), [cases.length(case)]
    ) == own_cases.expected(name)


def test_the_fly_fits_its_memory_budget(server, shared, unsanitised):
    case, _ = cases.reference(shared, "tick", "flywire")
    graph = cases.upload(server, case)
    used = []
    for _ in range(2):
        cases.network(graph, case).step(20, counts=True)
        used.append(sum(device.used_bytes for device in server.info().devices))
    assert graph.info().device_bytes <= 64e6
    assert 0 < used[1] - used[0] <= 8e6
