"""Smoothed rates, and matrices of every type applied to them."""

from dataclasses import replace
from fractions import Fraction

import numpy as np
import pytest

import spiked
from tests.support import plain
from tests.support.networks import ALL_FIRE, assert_same_bits, lively, lively_graph, wired


def as_bf16(values):
    return (np.asarray(values, np.float32).view(np.uint32) >> 16).astype(np.uint16)


def from_bf16(bits):
    return (bits.astype(np.uint32) << 16).view(np.float32)


def test_rates_are_smoothed_spikes_however_the_run_is_split(server, kind):
    network, neurons, tau_ms = lively(lively_graph(server), kind), [5, 0, 77, 5, 19], 12.5
    network.set_readout("meter", spiked.Readout(neurons, tau_ms=tau_ms))
    decay = np.float32(plain.exp(-network.dt_ms / tau_ms))
    bump, expected = np.float32((1 - float(decay)) * 1000 / network.dt_ms), np.zeros(5, np.float32)
    for steps in (1, 40, 0, 7, 300):
        result = network.step(steps, spikes=True, rates="meter")
        for step in range(result.first_step, result.step):
            fired = np.isin(neurons, result.spikes.indices[result.spikes.steps == step])
            expected = expected * decay + bump * fired
        assert_same_bits(result.rates["meter"], expected)
    assert expected.any()


def test_a_steady_rate_reads_in_hertz(server):
    network = wired(server, 1).network(spiked.Tick(kicks=0, threshold=-1, refractory=3))
    network.set_readout("meter", spiked.Readout([0]))
    assert network.step(2002, rates="meter").rates["meter"][0] == pytest.approx(250, rel=0.02)


@pytest.mark.parametrize("shape", [(1, 1), (8, 1024), (33, 257), (130, 31)])
def test_outputs_are_within_rounding_of_a_float64_product_in_every_type(server, shape):
    rng, network = np.random.default_rng(0), lively(lively_graph(server))
    # Values that every type holds exactly, so that all must agree to the bit.
    weights = rng.integers(-127, 128, shape) * 2.0 ** rng.integers(-9, 0, shape)
    readout = spiked.Readout(
        rng.integers(0, 20, shape[1]), weights, rng.normal(size=shape[0]).astype(np.float32)
    )
    forms = {dtype: replace(readout, dtype=dtype) for dtype in ("f32", "f16", "bf16")}
    forms["packed"] = replace(readout, dtype="bf16", packed=True)
    for name, form in forms.items():
        network.set_readout(name, form)
    result = network.step(100, readouts=list(forms), rates="f32")
    rates = result.rates["f32"].astype(np.float64)
    error = np.abs(result.readouts["f32"] - (weights @ rates + readout.bias))
    assert rates.any()
    assert (error <= 2e-6 * (np.abs(weights) @ rates + np.abs(readout.bias))).all()
    for outputs in result.readouts.values():
        assert_same_bits(outputs, result.readouts["f32"])


def fused(a, b, c):
    """a * b + c, rounded once to F32."""
    exact = Fraction(float(a)) * Fraction(float(b)) + Fraction(float(c))
    unit = Fraction(2) ** (int(np.frexp(float(exact))[1]) - 24)
    return np.float32(round(exact / unit) * unit)


def test_outputs_are_summed_in_the_documented_order(server):
    rng, network = np.random.default_rng(1), lively(lively_graph(server))
    weights, bias = rng.standard_normal((4, 700), np.float32), rng.standard_normal(4, np.float32)
    network.set_readout("out", spiked.Readout(rng.integers(0, 40, 700), weights, bias))
    result = network.step(100, readouts="out", rates="out")
    lanes = np.zeros((4, 32), np.float32)
    for (row, column), weight in np.ndenumerate(weights):
        lane = row, column // 8 % 32
        lanes[lane] = fused(weight, result.rates["out"][column], lanes[lane])
    for half in (16, 8, 4, 2, 1):
        lanes = lanes[:, :half] + lanes[:, half:]
    assert_same_bits(result.readouts["out"], lanes[:, 0] + bias)


def test_packing_keeps_every_allowed_bit_pattern(server):
    # With a vanishing tau and steps of a second, a neuron that fires has a rate of exactly 1.
    network = wired(server, 8).network(replace(ALL_FIRE, dt_ms=1000, threshold=1))
    patterns = np.random.default_rng(0).permutation(1 << 16).astype(np.uint16)
    allowed = np.abs(from_bf16(patterns)) <= server.limits.magnitude
    matrix = np.where(allowed, patterns, 0).astype(np.uint16).reshape(-1, 8)
    network.set_readout("packed", spiked.Readout(range(8), matrix, tau_ms=1e-3, dtype="bf16", packed=True))
    for column in range(8):
        result = network.step(inputs={"one": spiked.Pulse([column], 5)}, readouts="packed")
        np.testing.assert_array_equal(result.readouts["packed"], from_bf16(matrix[:, column]))


def test_normal_weights_pack_to_at_most_72_percent(server):
    network = lively(lively_graph(server, neurons=1024))
    weights = as_bf16(np.random.default_rng(0).normal(0, 0.02, (1024, 1024)))
    for name in ("plain", "packed"):
        network.set_readout(
            name, spiked.Readout(network.graph.all, weights, dtype="bf16", packed=name == "packed")
        )
    sizes = {readout.name: readout.matrix_bytes for readout in network.info().readouts}
    assert sizes["packed"] <= 0.72 * weights.nbytes <= sizes["plain"]
    assert_same_bits(*network.step(50, readouts=["plain", "packed"]).readouts.values())


def test_weights_are_replaced_and_the_rates_carry_on(server):
    network = lively(lively_graph(server))
    network.set_readout("out", spiked.Readout(range(4), np.eye(4)))
    before = network.step(100, readouts="out").readouts["out"]
    network.set_readout("out", spiked.Readout(range(4), -2 * np.eye(4)[:3]))
    assert before.all()
    assert_same_bits(network.step(0, readouts="out").readouts["out"], -2 * before[:3])
    assert_same_bits(*(n.step(9, readouts="out").readouts["out"] for n in (network.fork(), network)))
    network.set_readout("out", None)
    with pytest.raises(spiked.SpikedError, match="out"):
        network.step(readouts="out")


def test_a_readout_fitted_to_recorded_trials_decodes_new_ones(server):
    graph, model, meter = lively_graph(server), spiked.ExpLIF(), spiked.Readout(range(100), tau_ms=50)

    def run(levels, readout, seed):
        conditions = [spiked.Condition(poisson={range(20): level}) for level in levels]
        return graph.trials(model, conditions=conditions, seconds=0.15, seed=seed, readout=readout)

    taught, asked = np.linspace(20, 400, 60), np.array([50.0, 200, 350])
    fitted = meter.fit([trial.rates for trial in run(taught, meter, 1)], taught, ridge=1e5)
    assert [trial.readout[0] for trial in run(asked, fitted, 2)] == pytest.approx(asked, abs=45)


def test_the_fit_solves_the_ridge_equations():
    rng = np.random.default_rng(0)
    x, y = rng.normal(3, 1, (12, 30)), rng.normal(5, 1, (12, 2))
    fitted = spiked.Readout(range(30)).fit(x, y, ridge=0.7)
    residual = x @ fitted.weights.T + fitted.bias - y
    np.testing.assert_allclose(residual.T @ x + 0.7 * fitted.weights, 0, atol=1e-9)
    np.testing.assert_allclose(residual.sum(axis=0), 0, atol=1e-9)


@pytest.mark.parametrize(
    ("readout", "cause"),
    [
        (spiked.Readout([0, 1], np.ones((2, 3))), "weights"),
        (spiked.Readout([0], [[np.nan]]), "finite|nan"),
        (spiked.Readout([0], [[1e5]], dtype="f16"), "too large"),
        (spiked.Readout([0], np.array([[0x7F80]], np.uint16), dtype="bf16"), "finite|inf"),
        (spiked.Readout([0], [[1]], [1, 2]), "bias"),
        (spiked.Readout([0], [[1]], packed=True), "(?i)bf16"),
        (spiked.Readout([0], tau_ms=-1), "tau"),
    ],
)
def test_a_bad_readout_leaves_the_old_one(server, readout, cause):
    network = wired(server, 2).network(ALL_FIRE)
    network.set_readout("out", spiked.Readout([0], [[0]], [4]))
    with pytest.raises(spiked.InvalidError, match=cause):
        network.set_readout("out", readout)
    assert network.step(readouts="out").readouts["out"].tolist() == [4]


def test_a_matrix_larger_than_one_message_travels_in_pieces(server, unsanitised):
    graph = server.generate(None, 4096, 40_000)
    network = graph.network(spiked.Tick())
    weights = np.random.default_rng(0).standard_normal((4100, 4096), np.float32)
    assert weights.nbytes > 64 << 20
    network.set_readout("wide", spiked.Readout(graph.all, weights))
    result = network.step(50, readouts="wide", rates="wide")
    rates = result.rates["wide"].astype(np.float64)
    assert rates.any()
    assert (abs(result.readouts["wide"] - weights @ rates) <= 1e-5 * (abs(weights) @ rates)).all()
