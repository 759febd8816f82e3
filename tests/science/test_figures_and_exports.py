"""What is drawn and written is what was simulated."""

import json

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
import pyarrow.parquet
import pynwb
import pytest

import spiked
from spiked import export, plots


@pytest.fixture(autouse=True)
def every_figure_renders():
    yield
    for number in plt.get_fignums():
        plt.figure(number).canvas.draw()
    plt.close("all")


@pytest.fixture
def trials(brain, sugar):
    return brain.trials(
        spiked.ExpLIF(), poisson={sugar: 150}, seconds=0.25, trials=3, seed=2**64 - 1, spikes=True
    )


def texts(artists):
    return [artist.get_text() for artist in artists]


def test_a_raster_marks_every_spike_in_its_row(trials, sugar, mn9):
    spikes = trials[0].spikes
    assert len(plots.raster(trials, by="super_class").collections[0].get_offsets()) == len(spikes)
    ax = plots.raster(spikes, {"sugar": sugar, r"_$\MN9$": mn9})
    seconds, rows = ax.collections[0].get_offsets().T
    assert seconds[rows == 8.5].tolist() == pytest.approx(spikes.steps_of(mn9) / 1e4)
    assert texts(ax.get_yticklabels())[8] == "CB0701"
    assert texts(ax.get_legend().get_texts())[0] == "sugar (8)"


def test_a_million_spikes_stay_legible(server):
    graph, random = server.upload(None, np.zeros(20_001, int), [], []), np.random.default_rng(0)
    early, late = random.integers(0, 20_000, (5000, 40)), random.integers(0, 20_000, (5000, 160))
    per_step = np.repeat([40, 160], 5000)
    spikes = spiked.Spikes(graph, 0.1, 0, per_step, np.concatenate([early.ravel(), late.ravel()]))
    ax = plots.raster(spikes)
    assert len(spikes) == 10**6 and not ax.collections
    opacity = ax.images[0].get_array()[..., 3]
    before, after = (half.mean() for half in np.hsplit(opacity, 2))
    assert 0.1 < before < after - 0.2 and after < 0.9


def test_population_rate_is_in_hz_per_neuron(trials, sugar):
    (line,) = plots.population_rate(trials, sugar, bin_ms=100).patches
    rates, edges, _ = line.get_data()
    assert edges.tolist() == pytest.approx([0, 0.1, 0.2, 0.25])
    assert np.average(rates, weights=np.diff(edges)) == pytest.approx(
        trials.mean_rates()[sugar.indices].mean()
    )


def test_each_condition_has_its_own_line(brain, sugar, mn9):
    conditions = [spiked.Condition(poisson={sugar: hz}) for hz in (40, 160, 0, 10, 20, 30)]
    batch = brain.trials(
        spiked.ExpLIF(), conditions=conditions, trials=2, seconds=0.1, spikes=True, counts=sugar
    )
    ax = plots.population_rate(batch, sugar, bin_ms=100)
    expected = [batch.mean_rates(condition).mean() for condition in range(6)]
    assert [line.get_data().values[0] for line in ax.patches] == pytest.approx(expected)
    assert texts(ax.get_legend().get_texts())[1] == "condition 1"
    sets = {"in": sugar, "out": mn9}
    with pytest.raises(spiked.InvalidError, match="condition="):
        plots.population_rate(batch, sets)
    assert (
        plots.population_rate(batch, sets, bin_ms=100, condition=1).patches[0].get_data().values
        == expected[1]
    )
    assert plots.raster(batch).get_title("right") == "Condition 0"
    assert len(plots.raster(batch, condition=1).collections[0].get_offsets()) == len(batch[2].spikes)


def test_traces_and_a_later_step(brain, sugar, mn9):
    network = brain.network(spiked.ExpLIF(), inputs={"sugar": spiked.Poisson(sugar, 150)})
    network.step(seconds=0.1)
    result = network.step(seconds=0.1, traces=mn9, spikes=True)
    (line,) = plots.traces(result).lines
    assert np.array_equal(line.get_ydata(), result.traces.values[:, 0])
    assert line.axes.get_ylabel() == "Membrane potential (mV)"
    assert plots.traces(network.fork().step(9, traces=mn9, trace_variable="g")).get_ylabel() == "g (mV)"
    ax = plots.raster(result)
    assert ax.get_xlim() == pytest.approx((0.1, 0.2))
    assert np.sort(ax.collections[0].get_offsets()[:, 0]).tolist() == pytest.approx(result.spikes.seconds)
    (segment,) = export.to_neo(result).segments
    assert sum(map(len, segment.spiketrains)) == len(result.spikes)


def test_heat_maps(brain, sugar, mn9):
    short = {"trials": 2, "seconds": 0.2}
    sweep = spiked.sweep(brain, sugar, [150, 50], **short)
    ax = plots.heatmap(sweep, top=5)
    busiest = sweep[sweep["id"] == sweep.groupby("id")["rate_hz"].sum().idxmax()]
    assert ax.images[0].get_array().shape == (5, 2)
    assert ax.images[0].get_array()[0].tolist() == busiest["rate_hz"].tolist()[::-1]
    assert texts(ax.get_xticklabels()) == ["50", "150"]

    grid = spiked.grid(
        brain, sugar, [0, 80, 150], brain.select(sub_class="bitter"), [0, 100], record=mn9, **short
    )
    assert plots.heatmap(grid).images[0].get_array()[1].tolist() == grid["rate_hz"][::2].tolist()

    with pytest.raises(spiked.InvalidError, match="one experiment at a time"):
        plots.heatmap(pd.concat([grid, grid]))

    screen = spiked.screen(
        brain, brain.all - sugar, by="cell_type", poisson={sugar: 150}, record=mn9, **short
    )
    ax = plots.heatmap(screen)
    assert texts(ax.get_yticklabels())[0] == "relay"
    assert ax.images[0].get_array()[0, 0] == screen["change_hz"].min() < 0


def test_silence_draws_and_exports(brain, tmp_path):
    quiet = brain.trials(spiked.ExpLIF(), seconds=0.01, spikes=True)
    assert len(plots.raster(quiet, by="side").collections[0].get_offsets()) == 0
    assert not plots.population_rate(quiet).patches[0].get_data().values.any()
    export.to_parquet(quiet, tmp_path / "s.parquet")
    assert pd.read_parquet(tmp_path / "s.parquet").empty
    assert len(export.to_neo(quiet).segments[0].spiketrains) == 0
    export.to_nwb(quiet, tmp_path / "s.nwb", neurons=brain.all[:2])
    with pynwb.NWBHDF5IO(tmp_path / "s.nwb") as stored:
        assert [len(times) for times in stored.read().units["spike_times"][:]] == [0, 0]


def test_parquet(trials, brain, tmp_path):
    export.to_parquet(trials, tmp_path / "s.parquet")
    table = pd.read_parquet(tmp_path / "s.parquet")
    for trial in trials:
        rows = table[table["trial"] == trial.trial]
        assert rows["id"].tolist() == trial.spikes.ids.tolist()
        assert rows["seconds"].tolist() == trial.spikes.seconds.tolist()
        assert set(rows["seed"].tolist()) == {trial.seed}
    metadata = pyarrow.parquet.read_schema(tmp_path / "s.parquet").metadata
    assert json.loads(metadata[b"spiked"])["graph_digest"] == brain.digest


def test_nwb(trials, mn9, tmp_path):
    export.to_nwb(trials, tmp_path / "s.nwb")
    assert not pynwb.validate(path=str(tmp_path / "s.nwb"))
    with pynwb.NWBHDF5IO(tmp_path / "s.nwb") as stored:
        file = stored.read()
        unit = file.units["neuron_id"][:].tolist().index(next(iter(mn9)))
        expected = np.concatenate([0.25 * x.trial + x.spikes.steps_of(mn9) / 1e4 for x in trials])
        assert len(expected) and file.units["spike_times"][unit] == pytest.approx(expected)
        assert len(file.units.spike_times.data) == sum(len(trial.spikes) for trial in trials)
        assert file.trials["seed"][:].tolist() == [trial.seed for trial in trials]
        assert file.trials["stop_time"][:].tolist() == [0.25, 0.5, 0.75]


def test_neo(trials, sugar, mn9):
    block = export.to_neo(trials, neurons=[mn9, sugar])
    for segment, trial in zip(block.segments, trials, strict=True):
        assert [train.annotations["neuron_id"] for train in segment.spiketrains] == [*mn9, *sugar]
        train = segment.spiketrains[0]
        assert train.rescale("ms").magnitude == pytest.approx(trial.spikes.steps_of(mn9) / 10)
        assert (float(train.t_stop), segment.annotations["seed"]) == (0.25, str(trial.seed))


def test_a_missing_library_names_its_extra(trials, monkeypatch):
    monkeypatch.setattr(spiked._extras, "find_spec", lambda name: None)
    with pytest.raises(ModuleNotFoundError, match=r"pip install 'spiked\[neo\]'"):
        export.to_neo(trials)
