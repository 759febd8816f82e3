"""Seeded random graphs, parameters, inputs and changes give the plain loops' bits."""

import numpy as np
import pytest

import spiked
from tests.support import plain
from tests.support.networks import assert_matches_plain, lively_options, random_split, random_wiring

STEPS = 160


def some(rng, neurons):
    return rng.integers(0, neurons, rng.integers(1, neurons + 2)).tolist()


def random_tick(rng):
    return spiked.Tick(
        decay=rng.uniform(0.5, 1),
        threshold=rng.uniform(0.3, 1.5),
        refractory=rng.integers(0, 5),
        scale=rng.choice([0.001, 0.005, 0.05]),
        floor=rng.choice([-2.0, -0.1, -0.0, 0.0]),
        kicks=rng.integers(0, 12),
        kick=rng.uniform(-0.1, 0.6),
        baseline_max=rng.uniform(0, 0.2),
    )


def random_exp_lif(rng):
    dt = rng.choice([0.1, 0.25, 1.0])
    return spiked.ExpLIF(
        dt_ms=dt,
        tau_m_ms=rng.choice([5.0, 20.0]),
        tau_s_ms=rng.choice([2.0, 5.0, 30.0]),
        rest=rng.choice([-52.0, -52.0, -60.0, -44.0]),
        reset=rng.uniform(-60, -48),
        refractory_ms=dt * rng.integers(0, 25),
        delay_ms=dt * rng.choice([0, 1, 2, 7, 18, 31]),
        per_synapse=rng.uniform(0.1, 0.6),
        per_event=rng.uniform(3, 70),
    )


def random_rates(rng, model, neurons):
    """All five inputs together stay within one event a step on each neuron."""
    _, place, mentions = np.unique(neurons, return_inverse=True, return_counts=True)
    return rng.uniform(0, 1000 / model.dt_ms / 5, len(neurons)) / mentions[place]


def random_input(rng, model, size, now):
    neurons, strength = some(rng, size), 0.3 if model.kind == "tick" else 15
    origin = now + rng.integers(0, 20)
    frames = rng.uniform(-0.3, 1, (rng.integers(1, 4), len(neurons))) * strength
    choices = [
        spiked.Drive(
            neurons, frames.astype(rng.choice(["f4", "f8"])), frame_steps=rng.integers(1, 30), origin=origin
        ),
        spiked.Pulse(
            neurons,
            rng.uniform(0, strength),
            period=rng.integers(9, 40),
            on_steps=rng.integers(1, 9),
            origin=origin,
        ),
        spiked.Events(neurons, now + rng.integers(0, 40, len(neurons)), frames[0] * 3),
    ]
    if model.kind == "tick":
        choices.append(spiked.Noise(rng.integers(0, 20), rng.uniform(0, 0.5)))
    else:
        distinct = sorted(set(neurons))
        choices += [
            spiked.Poisson(neurons, random_rates(rng, model, neurons), refractory=rng.random() < 0.5),
            spiked.Silence(neurons[: len(neurons) // 2 + 1]),
            spiked.Refractory(distinct, model.dt_ms * rng.integers(0, 30, len(distinct))),
        ]
    return choices[rng.integers(len(choices))]


def random_changes(rng, model, size, inputs, first_step):
    inputs = dict(inputs)
    for step in (first_step + np.sort(rng.integers(0, STEPS, 12))).tolist():
        name = str(rng.choice(list("abcde")))
        old, chance = inputs.get(name), rng.random()
        if old is not None and chance < 0.25:
            del inputs[name]
            yield spiked.Change(name, None, at=step)
            continue
        if isinstance(old, spiked.Drive) and chance < 0.8:
            setting = rng.uniform(0, 0.5, len(old.neurons))
        elif isinstance(old, spiked.Poisson) and chance < 0.8:
            setting = random_rates(rng, model, old.neurons)
        elif isinstance(old, spiked.Pulse) and chance < 0.8:
            setting = rng.uniform(0, 0.5)
        else:
            setting = inputs[name] = random_input(rng, model, size, step)
        yield spiked.Change(name, setting, at=step, expires_after=rng.choice([0, 0, 1, 25]))


@pytest.mark.parametrize("family", range(4))
def test_random_experiments(server, kind, family):
    spikes = 0
    for seed in range(family * 10, family * 10 + 10):
        print("seed", seed)
        rng = np.random.default_rng(seed)
        size, first_step = int(rng.choice([1, 2, 31, 33, 70])), int(rng.choice([0, 0, 1001]))
        wiring = random_wiring(rng, size, rng.integers(0, 9))
        model = random_tick(rng) if kind == "tick" else random_exp_lif(rng)
        inputs = {name: random_input(rng, model, size, first_step) for name in "abc"}
        options = {"seed": int.from_bytes(rng.bytes(8), "little"), "inputs": inputs, "first_step": first_step}
        if kind == "tick":
            edges = rng.permutation(len(wiring[1]))[::3]
            options["gains"] = edges, rng.uniform(-1, 3, len(edges))
        network, loop = (
            server.upload(None, *wiring).network(model, **options),
            plain.network(wiring, model, **options),
        )
        changes = list(random_changes(rng, model, size, inputs, first_step))
        network.schedule(changes)
        loop.schedule(changes)
        spikes += assert_matches_plain(network, loop, random_split(rng, STEPS, 4))
    assert spikes > 300


@pytest.mark.parametrize("boundary", [2**24, 2**32, 2**53])
def test_nothing_changes_across_a_large_step_number(server, kind, boundary):
    wiring = random_wiring(np.random.default_rng(0), 40, 5)
    model, inputs = lively_options(kind)
    inputs["pulse"] = spiked.Pulse([30, 31], 9, period=7, on_steps=2)
    inputs["frames"] = spiked.Drive([32], [[0], [0.5], [12]], frame_steps=5)
    inputs["events"] = spiked.Events([33, 34, 35], [boundary - 1, boundary, boundary + 1], 9)
    options = {"seed": 3, "inputs": inputs, "first_step": boundary - 100}
    network = server.upload(None, *wiring).network(model, **options)
    assert assert_matches_plain(network, plain.network(wiring, model, **options), [90, 110]) > 100
    assert network.now == boundary + 100


def test_subnormal_membranes_are_not_flushed(server):
    wiring, model = ([0, 0], [], []), spiked.Tick(kicks=0, baseline_max=0, decay=0.5)
    inputs = {"once": spiked.Events([0], [0], 1e-30)}
    network = server.upload(None, *wiring).network(model, inputs=inputs)
    assert_matches_plain(network, plain.network(wiring, model, inputs=inputs), [35])
    assert 0 < network.state()["membrane"][0] < np.finfo(np.float32).tiny
