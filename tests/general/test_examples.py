"""The examples of descriptions are right, and the code in their manuals runs."""

import re
import runpy
from types import SimpleNamespace

import numpy as np
import pytest

import spiked
from client.examples import fly_description, microcircuit
from tests.support import microcircuit_statistics
from tests.support.daemon import ROOT
from tests.support.docs import code_blocks


def test_the_microcircuit_has_the_published_size():
    message = microcircuit.microcircuit().message()
    assert sum(population.count for population in message.populations) == 77_169
    assert sum(projection.total for projection in message.projections) == 298_880_968


def test_a_small_microcircuit_runs(monkeypatch, capsys, unsanitised):
    monkeypatch.setattr("sys.argv", ["microcircuit.py", "0.003"])
    runpy.run_path(microcircuit.__file__, run_name="__main__")
    rates = [float(rate) for rate in re.findall(r"([\d.]+) Hz", capsys.readouterr().out)]
    assert len(rates) == 8 and 1 < np.mean(rates) < 100


def test_the_statistics_of_known_trains():
    trains = [[0, 1, 4, 5, 8], [2, 4, 6, 8, 10, 12], [3, 9], []]
    steps, indices = np.array(sorted((step, k) for k, train in enumerate(trains) for step in train)).T
    graph = SimpleNamespace(neurons=4, indices=np.array)
    spikes = spiked.Spikes(graph, 50, 0, np.bincount(steps, minlength=20), indices)
    assert microcircuit_statistics.of(spikes, range(4)) == pytest.approx((3.25, np.std([5, 6, 2, 0]), 0.25))


def test_the_full_microcircuit_is_within_the_reference_s_bounds(server, gpu, shared):
    from tests.bench.descriptions import statistics

    circuit = microcircuit.microcircuit()
    figures = list(statistics(circuit.network(server, seed=1), circuit, shared / "reference/microcircuit.md"))
    assert [figure.verdict() for figure in figures] == ["met"] * 3


def test_the_fly_s_description_fires_as_the_built_in_model(server):
    brain, random = server.generate("brain", 500, 20_000, seed=2), np.random.default_rng(2)
    inputs = {
        "drive": spiked.Drive(brain.all[:100], random.uniform(5, 60, 100)),
        "events": spiked.Events(random.integers(0, 500, 300), random.integers(0, 2000, 300), 6),
        "silence": spiked.Silence(brain.all[90:110]),
        "waiver": spiked.Poisson(brain.all[:20], 0, refractory=False),
    }
    ours, built_in = (
        brain.trials(model, steps=2000, inputs=inputs, spikes=True)[0].spikes
        for model in (fly_description.fly(brain), spiked.ExpLIF())
    )
    assert (ours.indices >= 100).sum() > 300
    np.testing.assert_equal((ours.steps, ours.indices), (built_in.steps, built_in.indices))


@pytest.mark.parametrize("page", ["concepts.md", "simulating.md"])
def test_the_manual(server, page, tmp_path, monkeypatch, unsanitised):
    pytest.importorskip("matplotlib")
    monkeypatch.chdir(tmp_path)
    server.upload("flywire", [0, 1, 1], [1], [90], annotations={"side": ["left", "right"]})
    names = {"server": server}
    for block in code_blocks(ROOT / "docs" / page):
        exec(compile(block, page, "exec"), names)
    assert any(tmp_path.iterdir())
