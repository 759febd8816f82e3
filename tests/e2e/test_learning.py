"""Reward-modulated STDP."""

import math

import numpy as np
import pytest

import spiked
from tests.support.networks import (
    QUIET,
    assert_matches_plain,
    assert_same_bits,
    lively,
    lively_graph,
    random_split,
    random_wiring,
    wired,
)
from tests.support.plain_learning import PlainLearner

BRISK = spiked.LearningRule(
    potentiation=0.3, depression=0.4, pair_tau_ms=7, window_ms=12, trace_tau_ms=60, trace_limit=0.5,
    rate=0.8, recovery=0.05, min_gain=0.6, max_gain=1.5,
)  # fmt: skip


def pair(server, source_step, target_step):
    """Two neurons joined by a learning edge, just after each has fired once."""
    fire = spiked.Events([0, 1], [source_step, target_step], 5)
    network = wired(server, 2, [(0, 1, 1)]).network(QUIET, inputs={"fire": fire})
    network.learn([0])
    network.step(max(source_step, target_step) + 1)
    return network


@pytest.mark.parametrize(
    ("gap", "size"),
    [(1, 0.1), (20, 0.1), (100, 0.1), (101, 0), (0, 0), (-1, -0.05), (-100, -0.05), (-101, 0)],
)
def test_a_pair_of_spikes_leaves_the_stated_trace(server, gap, size):
    trace = pair(server, 200, 200 + gap).state("traces")["traces"][0]
    assert trace == pytest.approx(size * math.exp(-abs(gap) / 20), rel=1e-6)


def test_traces_decay_and_a_reward_moves_the_gain_as_stated(server):
    network = pair(server, 0, 1)
    network.set_gains([0], [1.05])
    network.step(5000, reward=0)
    trace = 0.1 * math.exp(-1 / 20) / math.e
    assert network.state("traces")["traces"][0] == pytest.approx(trace, rel=1e-3)
    assert network.gains().values[0] == np.float32(1.05)
    network.step(reward=0.5)
    assert network.gains().values[0] == pytest.approx(
        1.05 + 0.002 * math.tanh(0.5) * trace - 0.0001 * 0.05, abs=2e-7
    )


@pytest.mark.parametrize("rule", [spiked.LearningRule(), BRISK], ids=["default", "brisk"])
@pytest.mark.parametrize("seed", range(3))
def test_it_matches_a_plain_implementation(server, rule, seed):
    rng = np.random.default_rng(seed)
    wiring, model = random_wiring(rng, 45, 5, (-100, 100)), spiked.Tick(kicks=3, dt_ms=[1, 0.5, 2][seed])
    edges = rng.permutation(len(wiring[1]))
    options = {"seed": seed, "gains": (edges[50:120], rng.uniform(0.8, 1.2, 70))}
    network = server.upload(None, *wiring).network(model, **options)
    loop = PlainLearner(wiring, model, edges[:90], rule, **options)
    assert network.learn(edges[:90], rule).tolist() == list(loop.traces)
    for frozen in (False, True, False):
        network.freeze(frozen)
        loop.frozen = frozen
        rewards = [
            spiked.Reward(rng.choice([0, -3, 0.2, 1]), at=loop.now + t) for t in rng.integers(0, 200, 25)
        ]
        network.schedule(rewards)
        loop.schedule(rewards)
        assert assert_matches_plain(network, loop, random_split(rng, 200, 3)) > 100
        assert_same_bits(
            network.gains().values, np.array([g for _, g in sorted(loop.gains.items())], np.float32)
        )


def test_the_strongest_excitatory_edges_between_groups(server):
    edges = [(0, 2, 5), (0, 3, 9), (0, 4, 99), (1, 2, -50), (1, 3, 5), (4, 2, 99)]
    network = wired(server, 5, edges, groups={"KC": [0, 1], "MBON": [2, 3]}).network(QUIET)
    assert network.learn(spiked.Strongest("KC", "MBON", 2)).tolist() == [0, 1]
    assert network.learn(spiked.Strongest("KC", "MBON", 100)).tolist() == [0, 1, 4]
    assert network.learn([]).tolist() == []
    assert network.info().learning.edge_count == 0


def test_gains_are_kept_across_a_reset_only_if_asked(server):
    network = lively(lively_graph(server))
    network.learn(range(300), BRISK)
    network.step(100)
    network.step(reward=1)
    learnt = network.gains().values
    assert (learnt != 1).any()
    assert_same_bits(network.fork().state("traces")["traces"], network.state("traces")["traces"])
    network.reset(keep_gains=True)
    assert_same_bits(network.gains().values, learnt)
    assert not network.state("traces")["traces"].any()
    network.reset()
    assert (network.gains().values == 1).all()


@pytest.mark.parametrize("rewarded", ["A", "B"])
def test_conditioning_favours_the_rewarded_odour(server, rewarded):
    cells = {"A": list(range(20)), "B": list(range(20, 40)), "MBON": list(range(40, 50))}
    edges = [(kenyon, mbon, 25) for kenyon in range(40) for mbon in cells["MBON"]]
    graph = wired(server, 50, edges, groups=cells)
    network = graph.network(spiked.Tick(kicks=2, kick=0.1, baseline_max=0.02))
    network.learn(spiked.Strongest(["A", "B"], "MBON", 400))

    def sniff(odour, rewards=()):
        network.reset(keep_gains=True)
        drive = spiked.Drive(odour, np.linspace(0.05, 0.07, 20))
        return int(network.step(1000, inputs={"odour": drive}, changes=rewards, groups="MBON").groups[0])

    before = {odour: sniff(odour) for odour in "AB"}
    sugar = [spiked.Reward(1, at=step) for step in range(500, 1000, 20)]
    for odour in "AB" * 5:
        sniff(odour, sugar if odour == rewarded else ())
    gain = {odour: sniff(odour) / before[odour] for odour in "AB"}
    assert gain.pop(rewarded) > 1.05
    assert list(gain.values()) == [1]


def test_bad_rules_and_edges_are_refused(server):
    graph = wired(server, 2, [(0, 1, 1)])
    network = graph.network(QUIET)
    for edges, rule in (([1], None), ([0, 0], None), ([0], spiked.LearningRule(min_gain=2, max_gain=1))):
        with pytest.raises(spiked.InvalidError):
            network.learn(edges, rule)
    assert len(network.gains().edges) == 0
    with pytest.raises(spiked.SpikedError, match="exp_lif"):
        graph.network(spiked.ExpLIF()).learn([0])


@pytest.mark.parametrize("then", ["gains", "reset", "fork", "freeze", "learn"])
def test_a_reward_for_the_present_step_counts_before_whatever_comes_next(server, then):
    graph = server.generate(None, 300, 6000, seed=2)

    def trained():
        network = graph.network(spiked.Tick(kicks=40), seed=3)
        network.learn(range(0, 6000, 2), spiked.LearningRule(rate=0.3))
        network.step(60)
        network.change(reward=1.5)
        return network

    stepped, network = trained(), trained()
    stepped.step(1)
    if then == "reset":
        network.reset(keep_gains=True)
    elif then == "fork":
        network = network.fork()
    elif then == "freeze":
        network.freeze()
    elif then == "learn":
        network.learn([])
    assert (stepped.gains().values != 1).any()
    assert np.array_equal(network.gains().values, stepped.gains().values)
