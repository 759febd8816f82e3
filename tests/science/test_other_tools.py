"""Exports open in the tools that people use them for, and the plots read the Parquet files."""

import json

import neo
import numpy as np
import pandas as pd
import pyarrow.parquet
import pynwb
import pytest
from matplotlib.figure import Figure

import spiked
from spiked import ExpLIF, export, plots
from tests.support.networks import wired

FLY = {"subject_id": "FAFB", "species": "Drosophila melanogaster", "sex": "F", "age": "P7D"}
WIDE_IDS = [2**64 - 1, 2**63, 2**53 + 1, 3]
NAMES = ["in/left", "relay: 1", "µ", "idle"]


@pytest.fixture
def chain(server, request):
    edges, kinds = [(0, 1, 400), (1, 2, 400)], {"kind": ["sensory", "inter", "inter", "inter"]}
    return wired(server, 4, edges, ids=getattr(request, "param", WIDE_IDS), names=NAMES, annotations=kinds)


@pytest.fixture
def batch(chain):
    """The last condition is silent, and so is the last part of each trial."""
    bursts = [spiked.Events(NAMES[0], np.arange(times) * 70 + 3, 60) for times in (6, 2)]
    conditions = [*(spiked.Condition(inputs={"go": burst}) for burst in bursts), spiked.Condition()]
    return chain.trials(ExpLIF(), conditions=conditions, trials=2, seconds=0.1, seed=2**64 - 2, spikes=True)


@pytest.fixture
def network(chain):
    network = chain.network(ExpLIF(), inputs={"go": spiked.Poisson(NAMES[0], 300)})
    network.step(123)
    return network


def through_nix(block, path):
    pytest.importorskip("nixio")
    with neo.NixIO(str(path), "ow") as file:
        file.write_block(block)
    with neo.NixIO(str(path), "ro") as file:
        return file.read_block()


def through_nwb(source, path, **options):
    nwbinspector = pytest.importorskip("nwbinspector")
    export.to_nwb(source, path, **{"subject": FLY, **options})
    assert not pynwb.validate(path=str(path))
    found = nwbinspector.inspect_nwbfile(path, importance_threshold=nwbinspector.Importance.CRITICAL)
    assert [message.message for message in found] == []
    file = neo.NWBIO(str(path), "r")
    (segment,) = file.read_block().segments
    file.close()
    return segment


@pytest.mark.parametrize("chain", [None, WIDE_IDS], indirect=True)
def test_trials_in_nix(batch, chain, tmp_path):
    block = through_nix(export.to_neo(batch, neurons=chain.all), tmp_path / "trials.nix")
    assert block.annotations["graph_digest"] == chain.digest
    for segment, trial in zip(block.segments, batch, strict=True):
        assert (int(segment.annotations["seed"]), segment.annotations["condition"]) == (
            trial.seed,
            trial.condition,
        )
        assert [int(train.annotations["neuron_id"]) for train in segment.spiketrains] == list(chain.all)
        for train, name in zip(segment.spiketrains, NAMES, strict=True):
            assert (train.name, list(train.magnitude)) == (
                name,
                pytest.approx(trial.spikes.steps_of(name) / 1e4),
            )


@pytest.mark.parametrize(
    ("traced", "variable", "unit"), [(NAMES[2::-1], "g", "mV"), (NAMES[1:2], "refractory", "dimensionless")]
)
def test_traces_in_nix(network, tmp_path, traced, variable, unit):
    step = network.step(400, traces=traced, trace_every=10, trace_variable=variable)
    (signal,) = through_nix(export.to_neo(step), tmp_path / "step.nix").segments[0].analogsignals
    assert (signal.name, str(signal.dimensionality)) == (variable, unit)
    assert signal.magnitude.tolist() == step.traces.values.tolist() and signal.magnitude.any()
    assert signal.times.rescale("s").magnitude == pytest.approx(step.traces.seconds)
    assert list(signal.array_annotations["label"]) == traced
    assert list(map(int, signal.array_annotations["neuron_id"])) == step.traces.ids.tolist()


def test_trials_in_nwb(batch, chain, tmp_path):
    segment = through_nwb(batch, tmp_path / "trials.nwb", neurons=chain.all)
    for train, name in zip(segment.spiketrains, NAMES, strict=True):
        expected = np.concatenate([0.1 * x.trial + x.spikes.steps_of(name) / 1e4 for x in batch])
        assert (train.name, list(train.magnitude)) == (name, pytest.approx(expected))
        assert (float(train.t_start), float(train.t_stop)) == pytest.approx((0, 0.6))
    assert segment.epochs[0].times.magnitude == pytest.approx(np.arange(6) / 10)


def test_a_silent_run_in_nwb(batch, tmp_path):
    assert len(through_nwb(batch[5], tmp_path / "silent.nwb").spiketrains) == 0


@pytest.mark.parametrize(
    ("steps", "spikes"), [(400, True), (30, False)], ids=["long", "fewer samples than neurons"]
)
def test_traces_in_nwb(network, chain, tmp_path, steps, spikes):
    step = network.step(steps, traces=chain.all, trace_every=10, spikes=spikes)
    subject = pynwb.file.Subject(species="Drosophila melanogaster")
    segment = through_nwb(step, tmp_path / "step.nwb", subject=subject)
    signals = segment.analogsignals
    assert np.hstack([signal.rescale("mV").magnitude for signal in signals]) == pytest.approx(
        step.traces.values
    )
    assert signals[-1].times.rescale("s").magnitude == pytest.approx(step.traces.seconds)
    assert [neuron for signal in signals for neuron in signal.annotations["notes"]["neuron_id"]] == list(
        chain.all
    )
    assert sum(map(len, segment.spiketrains)) == (len(step.spikes) if spikes else 0)


def marks(source, *neurons, **options):
    ax = plots.raster(source, *neurons, ax=Figure().subplots(), **options)
    names = [label.get_text() for label in ax.get_yticklabels()]
    return ax.collections[0].get_offsets().tolist(), ax.get_xlim(), names


def rates(source, *neurons, **options):
    ax = plots.population_rate(source, *neurons, bin_ms=25, ax=Figure().subplots(), **options)
    return [line.get_data().values.tolist() for line in ax.patches]


@pytest.mark.parametrize("chain", [None, WIDE_IDS], indirect=True)
def test_a_parquet_file_plots_as_its_result_does(batch, network, chain, tmp_path):
    for source in (network.step(500, spikes=True), batch):
        export.to_parquet(source, path := tmp_path / "spikes.parquet")
        for stored in (path, str(path), pd.read_parquet(path).sample(frac=1, random_state=0)):
            assert marks(stored, by="kind") == marks(source, by="kind")
            assert rates(stored, ["idle", NAMES[1]]) == rates(source, ["idle", NAMES[1]])
            assert rates(stored, chain.all) == rates(source, chain.all)
    table = pd.read_parquet(path)
    assert table["trial"].dtype == table["condition"].dtype == np.int64
    assert rates(table[table["condition"] == 1]) == rates(batch, condition=1)
    with pytest.raises(spiked.InvalidError, match="rows were taken out"):
        rates(table[table["step"] > 300])


def test_a_file_of_a_large_graph_finds_silent_neurons_through_a_selection(server, tmp_path):
    graph = wired(server, 3000, names=[f"n{k}" for k in range(3000)])
    batch = graph.trials(ExpLIF(), poisson={"n2500": 200}, seconds=0.05, spikes=True)
    export.to_parquet(batch, path := tmp_path / "spikes.parquet")
    assert json.loads(pd.read_parquet(path).attrs["spiked"])["ids"] == [2500]
    both = graph.select(["n7", "n2500"])
    assert rates(path, both) == rates(batch, both) != rates(batch, "n2500") == rates(path, "n2500")


def test_a_file_without_a_description(batch, tmp_path):
    export.to_parquet(batch.of(0), path := tmp_path / "spikes.parquet")
    table = pyarrow.parquet.read_table(path)
    pyarrow.parquet.write_table(
        table.replace_schema_metadata({"spiked": table.schema.metadata[b"spiked"]}), path
    )
    assert marks(path, NAMES[1])[0] == marks(batch, NAMES[1])[0] != []
    assert rates(path, NAMES[0])[0][0] == rates(batch.of(0), NAMES[0])[0][0] > 0


def test_a_file_of_the_paper_s(data):
    table = pd.read_parquet(path := data / "samples/sugarR_100Hz.parquet")
    assert len(marks(path)[0]) == (table["trial"] == 0).sum()
    neuron = int(table["flywire_id"].mode()[0])
    assert np.mean(rates(path, neuron)) == pytest.approx((table["flywire_id"] == neuron).sum() / 30, rel=0.01)


def test_an_experiment_s_file_and_files_of_other_kinds(chain, tmp_path):
    sweep = spiked.sweep(chain, NAMES[0], [50, 100], trials=2, seconds=0.1)
    sweep.to_parquet(path := tmp_path / "sweep.parquet")
    read, direct = (plots.heatmap(x, ax=Figure().subplots()).images[0].get_array() for x in (path, sweep))
    assert read.tolist() == direct.tolist()
    with pytest.raises(spiked.InvalidError, match="this one has input_hz"):
        plots.raster(path)
    sweep.to_csv(path)
    with pytest.raises(spiked.InvalidError, match="not a Parquet file"):
        plots.heatmap(path)
