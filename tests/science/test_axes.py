"""Sweeps, grids and screens along any axis."""

import pandas as pd
import pytest

import spiked
from spiked import Axis, Change, Condition, ms
from tests.science import circuit

SHORT = {"steps": ms(200), "trials": 3, "seed": 4}


def gain_axis(brain, values=(0.5, 1, 2)):
    pathway = brain.select(type="LB3"), brain.select(type="relay")
    return Axis("gain", values, lambda gain: Condition(gains={pathway: gain}))


def rate(brain, mn9, **keywords):
    return brain.trials(spiked.ExpLIF(), counts=mn9, **SHORT, **keywords).mean_rates()[0]


def test_each_level_equals_a_batch_with_that_change(brain, sugar, mn9):
    axis = gain_axis(brain)
    result = spiked.sweep(brain, axis, poisson={sugar: 100}, record=mn9, **SHORT)
    assert list(result.columns) == ["gain", "id", "label", "rate_hz", "std_hz"]
    assert result["gain"].tolist() == [0.5, 1, 2] and result["rate_hz"].is_monotonic_increasing
    expected = [rate(brain, mn9, poisson={sugar: 100}, gains=own.gains) for own in axis.conditions]
    assert result["rate_hz"].tolist() == pytest.approx(expected, rel=1e-15) and len(set(expected)) == 3


def test_a_grid_of_a_parameter_and_an_onset(brain, sugar, mn9, tmp_path):
    thresholds = Axis("threshold", [-48, -45], lambda mv: Condition(parameters={"threshold": mv}))
    onsets = Axis("onset_ms", [0, 50, 150], lambda at: Condition(changes=[Change("taste", 150, at=ms(at))]))
    inputs = {"taste": spiked.Poisson(sugar, 0)}
    result = spiked.grid(brain, thresholds, onsets, inputs=inputs, record=mn9, **SHORT)
    assert len(result) == 6
    for row in result.itertuples():
        changes = [Change("taste", 150, at=ms(row.onset_ms))]
        expected = rate(brain, mn9, inputs=inputs, changes=changes, parameters={"threshold": row.threshold})
        assert row.rate_hz == pytest.approx(expected, rel=1e-15)

    result.to_parquet(tmp_path / "grid.parquet")
    loaded = pd.read_parquet(tmp_path / "grid.parquet")
    assert spiked.rerun(loaded, brain.server).equals(result)
    assert spiked.export.to_xarray(loaded)["rate_hz"].dims == ("threshold", "onset_ms", "neuron")
    ax = spiked.plots.heatmap(tmp_path / "grid.parquet")
    assert (ax.get_xlabel(), ax.get_ylabel()) == ("threshold", "onset_ms")


def test_an_axis_goes_with_rates_on_either_side(brain, sugar, mn9):
    axis, options = gain_axis(brain), {"record": mn9, **SHORT}
    first = spiked.grid(brain, axis, sugar, [50, 100], **options)
    assert first.equals(spiked.grid(brain, axis, second=sugar, second_hz=[50, 100], **options))
    second = spiked.grid(brain, sugar, [50, 100], axis, **options)
    assert second.rename(columns={"first_hz": "second_hz"}).equals(first)
    swept = spiked.sweep(brain, axis, poisson={sugar: 100}, **options)
    assert first.query("second_hz == 100")["rate_hz"].tolist() == swept["rate_hz"].tolist()


def test_a_screen_has_a_control_for_each_level(brain, sugar, mn9):
    axis, options = gain_axis(brain, [0.7, 2]), {"poisson": {sugar: 100}, "record": mn9, **SHORT}
    result = spiked.screen(brain, brain.select(type="relay"), across=axis, **options)
    for value, condition in zip(axis.values, axis.conditions, strict=True):
        alone = spiked.screen(brain, brain.select(type="relay"), gains=condition.gains, **options)
        assert result[result["gain"] == value].drop(columns="gain").reset_index(drop=True).equals(alone)
    assert spiked.export.to_xarray(result)["change_hz"].shape == (2, 3, 1)
    with pytest.raises(spiked.InvalidError, match="one value of gain at a time"):
        spiked.plots.heatmap(result)


def test_named_models_in_several_jobs(brain, sugar, mn9, monkeypatch):
    adapting = spiked.Variant(brain)
    adapting.adapt(jump_mv=4)
    models = {"plain": None, "$adapting": adapting, "slow": spiked.ExpLIF(tau_m_ms=40)}
    axis = Axis("model", list(models), lambda name: Condition(model=models[name]))
    result = spiked.sweep(brain, axis, poisson={sugar: 100}, record=mn9, **SHORT)
    assert result["rate_hz"].nunique() == 3
    assert (
        result["rate_hz"][1] == brain.trials(adapting, poisson={sugar: 100}, counts=mn9, **SHORT).mean_rates()
    )
    monkeypatch.setattr("spiked.experiments._running._TRIALS_PER_JOB", 3)
    assert spiked.rerun(result, brain.server).equals(result)
    spiked.plots.heatmap(result).figure.canvas.draw()


def test_an_axis_finds_its_neurons_on_another_graph(server, brain, sugar, mn9):
    edges, table = circuit.tables()
    other = spiked.read_connectome(edges, pd.concat([table[:1].assign(root_id=7), table])).upload(
        server, "more"
    )
    assert other.indices(mn9) != brain.indices(mn9)

    def run(graph):
        relay = graph.select(type="relay")
        axis = Axis("mv", [0, 30], lambda mv: Condition(changes=[Change("x", spiked.Drive(relay, mv), at=9)]))
        return spiked.sweep(graph, axis, state={"g": {relay: [90, 0]}}, record=mn9, **SHORT)

    assert run(brain)["rate_hz"][1] > 0
    assert spiked.rerun(run(brain), other).equals(run(other))


@pytest.mark.parametrize(
    ("make", "cause"),
    [
        (lambda g: Axis("rate_hz", [1], lambda _: Condition()), "cannot be named"),
        (lambda g: Axis("x", [1, 1.0], lambda _: Condition()), "values that differ"),
        (lambda g: Axis("x", [1, "a"], lambda _: Condition()), "all finite numbers, or all text"),
        (lambda g: Axis("x", [1], lambda _: {}), "what condition returns"),
        (lambda g: spiked.sweep(g, gain_axis(g), [1]), "takes no rates_hz"),
        (lambda g: spiked.grid(g, gain_axis(g), gain_axis(g)), "both axes are named"),
        (lambda g: spiked.grid(g, gain_axis(g), gain_axis(g), [1]), "a grid has two axes"),
        (lambda g: spiked.grid(g, gain_axis(g)), "second"),
    ],
)
def test_mistakes(brain, make, cause):
    with pytest.raises(spiked.InvalidError, match=cause):
        make(brain)
