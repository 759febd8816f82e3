"""Connectors, whoever runs them, and synapses against plain loops."""

import numpy as np
import pytest

from tests.pynn.recorded import arrivals, counters, signal, trains

EITHER = pytest.mark.parametrize("wiring", ["pynn", "daemon"])


def listed(projection, *names):
    return np.array(projection.get(list(names), "list")).T


def wired_by_rule(sim):
    return [not projection.HasField("list") for projection in sim.description().projections]


@EITHER
def test_connectors_keep_their_promises(sim, wiring):
    sim.begin(wiring=wiring)
    cells = sim.Population(60, sim.IF_curr_exp())

    def pairs(connector, **options):
        matrix = sim.Projection(cells, cells, connector(**options), sim.StaticSynapse(weight=1)).get(
            "weight", "array"
        )
        assert options.get("allow_self_connections", True) or np.isnan(matrix.diagonal()).all()
        return np.nan_to_num(matrix)

    others = {"allow_self_connections": False}
    assert pairs(sim.AllToAllConnector, **others).sum() == 60 * 59
    assert pairs(sim.FixedProbabilityConnector, p_connect=0.3, **others).mean() == pytest.approx(
        0.295, abs=0.03
    )
    incoming, outgoing = (
        pairs(c, n=7, **others) for c in (sim.FixedNumberPreConnector, sim.FixedNumberPostConnector)
    )
    assert {*incoming.sum(axis=0), *outgoing.sum(axis=1)} == {7}
    assert incoming.max() == outgoing.max() == 1
    repeated = pairs(sim.FixedTotalNumberConnector, n=3000)
    distinct = pairs(sim.FixedTotalNumberConnector, n=3000, with_replacement=False, **others)
    assert (repeated.sum(), distinct.sum(), distinct.max()) == (3000, 3000, 1)
    assert repeated.max() > 1
    near = pairs(sim.DistanceDependentProbabilityConnector, d_expression="d < 2.5")
    np.testing.assert_array_equal(near, abs(np.subtract.outer(range(60), range(60))) < 2.5)
    assert set(wired_by_rule(sim)) == {wiring == "daemon"}


@EITHER
def test_views_assemblies_and_distances(sim, wiring):
    sim.begin(wiring=wiring)
    sources = sim.Population(9, sim.SpikeSourceArray(spike_times=[[1.0 + k] for k in range(9)]))
    first, second = counters(sim, 5), counters(sim, 4)
    pre, post = sources[7:1:-2], second[[0, 3]] + first[1:4]
    ring = sim.Space(axes="x", periodic_boundaries=((0, 9), None, None))
    synapse = sim.StaticSynapse(weight=lambda d: 1 + np.sqrt(d), delay="0.2 + 0.1 * d")
    projection = sim.Projection(pre, post, sim.AllToAllConnector(), synapse, space=ring)
    gaps = abs(np.subtract.outer([7, 5, 3], [0, 3, 1, 2, 3]))
    gaps = np.minimum(gaps, 9 - gaps)
    assert (len(projection), projection.receptor_type) == (15, "excitatory")
    assert wired_by_rule(sim) == [wiring == "daemon"] * 2
    np.testing.assert_allclose(
        projection.get(["weight", "delay"], "array"), [1 + gaps**0.5, 0.2 + 0.1 * gaps], 1e-6
    )
    weights = np.arange(15.0).reshape(3, 5)
    projection.set(weight=weights)
    sim.run(10)
    np.testing.assert_allclose(
        signal(second)[-1], [weights[:, 0].sum(), 0, 0, weights[:, 1].sum()], atol=1e-6
    )
    np.testing.assert_allclose(signal(first)[-1], [0, *weights[:, 2:].sum(axis=0), 0], atol=1e-6)


@pytest.mark.parametrize(
    ("name", "parameters"),
    [
        ("binomial", (10, 0.3)),
        ("gamma", (3, 0.5)),
        ("exponential", (2,)),
        ("lognormal", (0.3, 0.4)),
        ("normal", (10, 2)),
        ("normal_clipped", (1, 2, 0, 3)),
        ("normal_clipped_to_boundary", (1, 2, 0, 3)),
        ("poisson", (4,)),
        ("uniform", (2, 5)),
        ("uniform_int", (2, 5)),
    ],
)
def test_the_daemon_draws_what_pynn_would(sim, name, parameters):
    cells = sim.Population(150, sim.IF_curr_exp())
    distribution = sim.RandomDistribution(name, parameters, rng=sim.NativeRNG(5))
    projection = sim.Projection(cells, cells, sim.AllToAllConnector(), sim.StaticSynapse(weight=distribution))
    drawn, expected = projection.get("weight", "array"), distribution.next(100_000)
    assert wired_by_rule(sim) == [True]
    assert (drawn.mean(), drawn.std()) == pytest.approx((expected.mean(), expected.std()), rel=0.04)


def test_a_rule_keeps_its_edges_whatever_else_changes(sim):
    def make(seed):
        sim.begin(wiring="daemon")
        cells = sim.Population(30, sim.IF_cond_exp())
        weight, delay = (
            sim.RandomDistribution("uniform", (0.1, top), rng=sim.NumpyRNG(1)) for top in (0.2, 3)
        )
        connector = sim.FixedProbabilityConnector(0.2, rng=sim.NumpyRNG(seed))
        rule = sim.STDPMechanism(
            sim.SpikePairRule(), sim.AdditiveWeightDependence(), weight=weight, delay=delay
        )
        return cells, [
            sim.Projection(cells, cells, connector, s)
            for s in (sim.StaticSynapse(weight=weight, delay=delay), rule)
        ]

    expected = listed(make(1)[1][1], "weight", "delay")
    cells, (first, second) = make(1)
    sim.run(1)
    first.set(weight=0.5, delay=1.0)
    sim.Projection(sim.Population(30, sim.SpikeSourcePoisson(rate=0)), cells, sim.OneToOneConnector())
    sim.Projection(cells, cells, sim.FixedTotalNumberConnector(9))
    sim.run(1)
    sim.reset()
    np.testing.assert_array_equal(listed(second, "weight", "delay"), expected)
    assert listed(make(2)[1][1], "weight")[:2].tolist() != expected[:2].tolist()


def test_a_large_projection_is_a_rule_and_what_no_rule_says_is_still_wired(sim):
    large, small = sim.Population(5000, sim.IF_curr_exp()), sim.Population(4, sim.IF_curr_exp())
    assert len(sim.Projection(large, large, sim.FixedNumberPreConnector(2))) == 10_000
    assert len(sim.Projection(large, large, sim.OneToOneConnector())) == 5000
    branching = sim.StaticSynapse(weight=lambda d: np.where(d > 1, 2.0, 1.0))
    odd = sim.Projection(small, small, sim.FixedProbabilityConnector(1, rng=sim.NativeRNG()), branching)
    assert odd.get("weight", "array")[0].tolist() == [1, 1, 2, 2]
    assert wired_by_rule(sim) == [True, False, False]


def test_lists_files_and_repeated_pairs(sim, tmp_path):
    cells = sim.Population(3, sim.IF_curr_exp())
    rows = [(2, 0, 0.3, 0.25), (0, 1, 0.1, 1.0), (0, 1, 0.2, 2.0)]
    projection = sim.Projection(cells, cells, sim.FromListConnector(rows))
    assert projection.get(["weight", "delay"], "list") == [*rows[1:], (2, 0, 0.3, 0.3)]
    merged = [
        projection.get("delay", "array", multiple_synapses=how)[0, 1]
        for how in ("sum", "min", "max", "first", "last")
    ]
    assert merged == [3, 1, 2, 1, 2]
    projection.set(weight=[w * 2 for w in projection.get("weight", "list", with_address=False)])
    projection[2].weight = 9
    projection.save("all", str(tmp_path / "edges"))
    again = sim.Projection(cells, cells, sim.FromFileConnector(str(tmp_path / "edges")))
    assert [c.weight for c in again] == [0.2, 0.4, 9]
    empty = sim.Projection(cells, cells, sim.FromListConnector([]))
    empty.set(weight=sim.RandomDistribution("uniform", (0, 1)))
    sim.run(1)
    assert (len(empty), empty.get("weight", "list"), np.isnan(empty.get("weight", "array")).all()) == (
        0,
        [],
        True,
    )


@pytest.mark.parametrize("fraction", [0, 0.5, 1])
@pytest.mark.parametrize("kind", ["IF_curr_exp", "IF_curr_delta"])
def test_stdp_is_a_plain_loops_with_a_delay_for_each_edge(sim, kind, fraction):
    generator = np.random.default_rng(3)
    times = [np.sort(generator.choice(1000, 60, replace=False) + 1) for _ in range(4)]
    sources = sim.Population(4, sim.SpikeSourceArray(spike_times=[t / 10 for t in times]))
    cells = sim.Population(3, getattr(sim, kind)(i_offset=[4.0, 6.0, 9.0]))
    rule = sim.SpikePairRule(tau_plus=5, tau_minus=9, A_plus=0.02, A_minus=0.015)
    bounds = sim.MultiplicativeWeightDependence(w_min=0.01, w_max=0.1)
    synapse = sim.STDPMechanism(rule, bounds, None, fraction, 0.05, "0.2 + 0.6 * d")
    projection = sim.Projection(sources, cells, sim.AllToAllConnector(), synapse)
    cells.record("spikes")
    sim.run(100)
    cells.set(i_offset=-100.0)
    sim.run(10)
    # Without a dendritic delay, a jump may be the cause of its target's spike of the same time.
    source_goes_first = (kind, fraction) == ("IF_curr_delta", 0)
    for i, j, found, delay in projection.get(["weight", "delay"], "list"):
        pre, post = (
            times[i] + round(10 * delay * (1 - fraction)),
            np.rint(10 * (np.array(trains(cells)[j]) + delay * fraction)),
        )
        weight = 0.05
        events = [(t, True) for t in pre] + [(t, False) for t in post]
        for now, is_pre in sorted(events, key=lambda event: (event[0], event[1] != source_goes_first)):
            if is_pre:
                weight -= 0.015 * (weight - 0.01) * np.exp((post[post < now] - now) / 90).sum()
            else:
                weight += 0.02 * (0.1 - weight) * np.exp((pre[pre < now] - now) / 50).sum()
        assert found == pytest.approx(weight, rel=1e-10)
    sim.reset()
    assert set(projection.get("weight", "list", with_address=False)) == {0.05}


@pytest.mark.parametrize("tau_rec", [40.0, 3.0])
def test_short_term_plasticity_is_a_plain_loops(sim, tau_rec):
    from scipy.linalg import expm

    times = [2.0, 3.0, 7.5, 8.0, 30.0]
    source = sim.Population(1, sim.SpikeSourceArray(spike_times=times))
    cell = sim.Population(1, sim.IF_cond_exp(tau_syn_E=3.0))
    synapse = sim.TsodyksMarkramSynapse(weight=0.01, delay=1, U=0.3, tau_rec=tau_rec, tau_facil=15)
    sim.Projection(source, cell, sim.AllToAllConnector(), synapse)
    cell.record("gsyn_exc")
    sim.run(35)
    rates = np.array([[0, 0, 1 / tau_rec], [0, -1 / 3, 0], [0, 1 / 3, -1 / tau_rec]])
    shares, u = np.array([1.0, 0, 0]), 0
    for now, gap in zip(times, np.diff(times, prepend=0), strict=True):
        shares, u = expm(rates * gap) @ shares, 0.3 + 0.7 * u * np.exp(-gap / 15)
        shares += np.array([-1, 1, 0]) * u * shares[0]
        assert signal(cell, "gsyn_exc")[round(now * 10) + 10, 0] == pytest.approx(0.01 * shares[1])


def test_stochastic_synapses_match_the_deterministic_one_on_average(sim):
    source = sim.Population(1, sim.SpikeSourceArray(spike_times=[1.0, 3.0, 4.0]))
    dynamics = {"U": 0.4, "tau_rec": 5.0, "tau_facil": 8.0}
    found = []
    for synapse in (
        sim.TsodyksMarkramSynapse(weight=1, **dynamics),
        sim.StochasticTsodyksMarkramSynapse(weight=1, **dynamics),
        sim.MultiQuantalSynapse(weight=0.2, n=5, **dynamics),
        sim.SimpleStochasticSynapse(weight=1, p=0.2),
    ):
        found.append(counters(sim, 800))
        sim.Projection(source, found[-1], sim.AllToAllConnector(), synapse)
    sim.run(5)
    exact, single, several, simple = (signal(cells)[-1] for cells in found)
    assert (single.mean(), several.mean(), simple.mean()) == pytest.approx(
        (exact[0], exact[0], 0.6), abs=0.07
    )
    assert single.std() > 1.5 * several.std() > 0


def test_an_electrical_synapse_carries_current_both_ways(sim):
    one, other = (sim.Population(1, sim.IF_cond_exp(tau_m=2.0, i_offset=i)) for i in (3.0, 0.0))
    sim.Projection(one, other, sim.AllToAllConnector(), sim.ElectricalSynapse(weight=0.25))
    (one + other).record("v")
    sim.run(50)
    assert signal(one + other)[-1] == pytest.approx([-65 + 4.5, -65 + 1.5])


def test_delays_round_to_the_nearest_step_and_the_longest_works(sim):
    source, cell = sim.Population(1, sim.SpikeSourceArray(spike_times=[1.0])), counters(sim)
    rows = [(0, 0, 1, 0.05), (0, 0, 2, 0.3), (0, 0, 3, 0.44), (0, 0, 4, 6553.5)]
    sim.Projection(source, cell, sim.FromListConnector(rows))
    sim.run(6555)
    assert {t: round(w) for t, w in arrivals(cell).items()} == {1.1: 1, 1.3: 2, 1.4: 3, 6554.5: 4}
    assert (sim.get_min_delay(), sim.get_max_delay()) == (0.1, 6553.5)
