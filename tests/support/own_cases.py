"""The project's own small cases. Run as a module, it prints their digests from the plain loops."""

import json
from pathlib import Path
from types import SimpleNamespace

import numpy as np

import spiked
from tests.support import cases, plain

FIXTURE_STREAM = 200


def draw(part, count, below):
    """Integers that, unlike NumPy's random ones, are the same in every release."""
    return np.array([plain.random_word(5, FIXTURE_STREAM, part, k) % below for k in range(count)], np.int64)


def knot(neurons, fan):
    """Mostly excitatory rows of uneven length, with a hub, repeated edges and self-loops."""
    indptr = np.concatenate([[0], np.cumsum(draw(0, neurons, 2 * fan + 1))])
    targets = draw(1, indptr[-1], neurons)
    targets[::5] = neurons - 1
    return {"indptr": indptr, "targets": targets, "weights": draw(2, indptr[-1], 200) - 80}


def tick(neurons, fan, **changes):
    wiring, columns = knot(neurons, fan), neurons // 3 + 1
    plastic = np.arange(0, len(wiring["targets"]), 3)
    values = {
        **{
            name: getattr(spiked.Tick(), name)
            for name in ("decay", "threshold", "refractory", "scale", "floor")
        },
        "ticks": 300,
        "seed": 2**63 + neurons,
        "kicks": neurons // 10 + 1,
        "kick": 0.42,
        "baseline_max": 0.06,
        "baseline": (draw(3, neurons, 600) / 10_000).astype(np.float32),
        "visual": draw(4, columns, neurons),
        "frames": (draw(5, 4 * columns, 300) / 1000 - 0.05).astype(np.float32).reshape(4, -1),
        "frame_ticks": 9,
        "stimulated": draw(6, neurons // 7 + 1, neurons),
        "drive": 0.2,
        "pulse_period": 70,
        "pulse_ticks": 25,
        "plastic": plastic,
        "gains": (draw(7, len(plastic), 2000) / 1000).astype(np.float32),
    }
    return SimpleNamespace(model="tick", **wiring, **{**values, **changes})


def exp_lif(neurons, fan, **changes):
    values = {
        **{
            name: getattr(spiked.ExpLIF(), name)
            for name in ("rest", "reset", "threshold", "per_synapse", "per_event")
        },
        "steps": 1000,
        "seed": 2**40 + neurons,
        "driven": np.arange(0, neurons, 6),
        "rate": 180.0,
        "silenced": np.arange(6, neurons, 18),
        "dt": 0.1,
        "tau_m": 20.0,
        "tau_s": 5.0,
        "refractory_steps": 22,
        "delay_steps": 18,
    }
    return SimpleNamespace(model="exp_lif", **knot(neurons, fan), **{**values, **changes})


CASES = {
    "tick-1": lambda: tick(1, 6),
    "tick-31": lambda: tick(31, 5, floor=0.0),
    "tick-33": lambda: tick(33, 5, floor=-0.0, refractory=0),
    "tick-1025": lambda: tick(1025, 12, ticks=120),
    "tick-storm": lambda: tick(300, 20, scale=0.05, ticks=100),
    "exp_lif-1": lambda: exp_lif(1, 6),
    "exp_lif-31": lambda: exp_lif(31, 5, delay_steps=0, reset=-55.0),
    "exp_lif-33": lambda: exp_lif(33, 5, delay_steps=1, tau_s=20.0),
    "exp_lif-1025": lambda: exp_lif(1025, 8, steps=400),
}


def expected(name):
    return json.loads(Path(__file__).with_suffix(".json").read_text())[name]


def plain_digest(case):
    positions_as_ids = SimpleNamespace(at=np.ndarray.tolist)
    wiring = (case.indptr, case.targets, case.weights)
    loop = plain.network(wiring, cases.model(case), **cases.options(positions_as_ids, case))
    return cases.digest_of(case.model, *loop.run(cases.length(case)), loop.state())


if __name__ == "__main__":
    print(json.dumps({name: plain_digest(make()) for name, make in CASES.items()}, indent=1))
