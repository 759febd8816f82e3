"""Small graphs and networks for tests, and comparisons of their results."""

import time

import numpy as np

import spiked
from tests.support import cases

QUIET = spiked.Tick(kicks=0, baseline_max=0)
ALL_FIRE = spiked.Tick(kicks=0, threshold=-1e9, refractory=0)
FOR_EVER = 10**9
# Processes that share a GPU wait milliseconds for their turns, and a shorter period would rightly be refused.
UNHURRIED_MS = 10


def wiring(neurons, edges=()):
    """From triples of source, target and weight."""
    sources, targets, weights = np.array(sorted(edges), np.int64).reshape(-1, 3).T
    return np.searchsorted(sources, np.arange(neurons + 1)), targets, weights


def wired(server, neurons, edges=(), name=None, **options):
    return server.upload(name, *wiring(neurons, edges), **options)


def random_wiring(rng, neurons, fan, weights=(-80, 120)):
    indptr = np.concatenate([[0], np.cumsum(rng.integers(0, 2 * fan + 1, neurons))])
    return indptr, rng.integers(0, neurons, indptr[-1]), rng.integers(*weights, indptr[-1])


def lively_graph(server, name=None, neurons=200):
    return server.upload(name, *random_wiring(np.random.default_rng(neurons), neurons, 6))


def lively_options(kind):
    """A model and inputs that keep a lively_graph firing."""
    if kind == "tick":
        return spiked.Tick(kicks=20), {"drive": spiked.Drive(range(20), 0.1)}
    return spiked.ExpLIF(), {"drive": spiked.Poisson(range(20), 300, refractory=False)}


def lively(graph, kind="tick", name=None, **options):
    model, inputs = lively_options(kind)
    return graph.network(model, name, **{"seed": 7, "inputs": inputs, **options})


def unhurried_clock(network, period_steps, **options):
    return network.start_clock(period_steps, speed=period_steps * network.dt_ms / UNHURRIED_MS, **options)


def random_split(rng, total, pieces):
    return np.diff([0, *np.sort(rng.choice(np.arange(1, total), pieces - 1, replace=False)), total])


def assert_same_bits(actual, expected):
    actual, expected = np.asarray(actual), np.asarray(expected)
    assert actual.dtype == expected.dtype
    np.testing.assert_array_equal(actual, expected)
    assert actual.tobytes() == expected.tobytes(), "equal, but for the sign of a zero"


def assert_matches_plain(network, loop, lengths):
    """Runs both, the network in Steps of these lengths."""
    per_step, indices = cases.joined([network.step(int(steps), spikes=True).spikes for steps in lengths])
    expected_per_step, expected_indices = loop.run(int(sum(lengths)))
    assert_same_bits(per_step, expected_per_step)
    assert_same_bits(indices, expected_indices)
    state = network.state()
    for name, values in loop.state().items():
        assert_same_bits(state[name], values)
    return len(indices)


def eventually(condition, seconds=60):
    deadline = time.monotonic() + seconds
    while not (result := condition()):
        assert time.monotonic() < deadline, "the condition never came true"
        time.sleep(0.005)
    return result
