"""Every argument of the public calls, given a value of the wrong type, is named in the error."""

import dataclasses
import inspect
import re
from types import SimpleNamespace

import numpy as np
import pytest
from matplotlib.figure import Figure

import spiked
from spiked import ExpLIF, Tick
from spiked.experiments import Options
from spiked.jobs import Batch
from spiked.outputs import OutputKeywords
from tests.support.networks import wired, wiring

INDPTR, TARGETS, WEIGHTS = wiring(3, [(0, 1, 5)])
TICK = Tick(kicks=0)


# A call, arguments that it accepts, and the TypedDict of its further keywords.
CALLS = {
    "connect": lambda s: (spiked.connect, {"address": s.server.address}),
    "local": lambda s: (spiked.local, {}),
    "upload": lambda s: (
        s.server.upload,
        {"name": None, "indptr": INDPTR, "targets": TARGETS, "weights": WEIGHTS},
    ),
    "generate": lambda s: (s.server.generate, {"name": None, "neurons": 9, "edges": 9}),
    "graph": lambda s: (s.server.graph, {"key": s.graph.id}),
    "load": lambda s: (s.server.load, {"path": s.file}),
    "issue_token": lambda s: (s.server.issue_token, {}),
    "revoke_token": lambda s: (s.server.revoke_token, {"token_id": "x"}),
    "share": lambda s: (s.graph.share, {"user": "ada"}),
    "at": lambda s: (s.graph.at, {"indices": [0]}),
    "indices": lambda s: (s.graph.indices, {"neurons": [0]}),
    "group": lambda s: (s.graph.group, {"name": "x"}),
    "annotation": lambda s: (s.graph.all.annotation, {"column": "x"}),
    "derive": lambda s: (s.graph.derive, {"name": None}),
    "network": lambda s: (s.graph.network, {"model": TICK}),
    "trials": lambda s: (s.graph.trials, {"model": TICK, "steps": 1}, Batch),
    "rates": lambda s: (s.graph.trials(TICK, steps=1).rates, {}),
    "step": lambda s: (s.network.step, {"traces": [0]}, OutputKeywords),
    "change": lambda s: (s.network.change, {"inputs": {"in": spiked.Drive([0])}}),
    "schedule": lambda s: (s.network.schedule, {"changes": []}),
    "loop": lambda s: (s.network.loop, {}),
    "send": lambda s: (next(s.network.loop(periods=1)).send, {"inputs": {"in": spiked.Drive([0])}}),
    "start_clock": lambda s: (s.network.start_clock, {}),
    "clock": lambda s: (s.network.clock, {}),
    "reset": lambda s: (s.network.reset, {}),
    "fork": lambda s: (s.network.fork, {}),
    "subscribe": lambda s: (s.network.subscribe, {}),
    "stream": lambda s: (s.network.stream, {"stream_id": 1, "step": 0}),
    "read": lambda s: (s.network.subscribe().read, {}),
    "view": lambda s: (s.network.view, {"browser": False}),
    "timeline": lambda s: (s.network.timeline, {"seconds": 0}),
    "state": lambda s: (s.network.state, {}),
    "set_state": lambda s: (s.network.set_state, {"arrays": {}}),
    "set_gains": lambda s: (s.network.set_gains, {"edges": [0], "values": [1]}),
    "learn": lambda s: (s.network.learn, {"edges": [0]}),
    "freeze": lambda s: (s.network.freeze, {}),
    "set_readout": lambda s: (s.network.set_readout, {"name": "r", "readout": None}),
    "save": lambda s: (s.network.save, {}),
    "restore": lambda s: (s.network.restore, {}),
    "record": lambda s: (s.network.record, {}),
    "export": lambda s: (s.network.export, {"path": s.file}),
    "fit": lambda s: (spiked.Readout([0]).fit, {"rates": [[1]], "targets": [1]}),
    "sweep": lambda s: (
        spiked.sweep,
        {"graph": s.graph, "neurons": 0, "rates_hz": [1], "trials": 1},
        Options,
    ),
    "grid": lambda s: (
        spiked.grid,
        {"graph": s.graph, "first": 0, "first_hz": [1], "second": 1, "second_hz": [1]},
    ),
    "screen": lambda s: (spiked.screen, {"graph": s.graph, "candidates": 1, "record": 2, "poisson": {0: 1}}),
    "raster": lambda s: (spiked.plots.raster, {"source": s.spikes, "ax": Figure().subplots()}),
    "population_rate": lambda s: (
        spiked.plots.population_rate,
        {"source": s.spikes, "ax": Figure().subplots()},
    ),
    "traces": lambda s: (spiked.plots.traces, {"source": s.network.step(traces=0)}),
    "heatmap": lambda s: (spiked.plots.heatmap, {"result": spiked.sweep(s.graph, 0, [90], trials=1)}),
    "to_parquet": lambda s: (spiked.export.to_parquet, {"source": s.spikes, "path": s.file}),
    "to_nwb": lambda s: (spiked.export.to_nwb, {"source": s.spikes, "path": s.file}),
    "to_neo": lambda s: (spiked.export.to_neo, {"source": s.spikes}),
    "to_xarray": lambda s: (spiked.export.to_xarray, {}),
    "save a result": lambda s: (s.spikes.save, {}),
    "load_result": lambda s: (spiked.load_result, {}),
    "upstream": lambda s: (spiked.circuits.upstream, {"graph": s.graph, "neurons": 1}),
    "paths": lambda s: (spiked.circuits.paths, {"graph": s.graph, "sources": 0, "targets": 1}),
    "connectivity": lambda s: (spiked.circuits.connectivity, {"graph": s.graph, "by": "side"}),
    "to_scipy": lambda s: (spiked.circuits.to_scipy, {"graph": s.graph}),
    "to_networkx": lambda s: (spiked.circuits.to_networkx, {"graph": s.graph}),
    "shuffled": lambda s: (spiked.shuffled, {"graph": s.graph}),
    "rerun": lambda s: (spiked.rerun, {"result": spiked.sweep(s.graph, 0, [1], trials=1), "on": s.graph}),
}


def drives(model):
    return lambda s, made: s.graph.network(model, inputs={"in": made})


# A value of each dataclass, and a call that uses it.
VALUES = [
    (TICK, lambda s, made: s.graph.network(made)),
    (ExpLIF(), lambda s, made: s.graph.trials(made, seconds=0.001)),
    (spiked.Drive([0], 1), drives(TICK)),
    (spiked.Pulse([0], 1), drives(TICK)),
    (spiked.Vision([0], [0], [0]), drives(TICK)),
    (spiked.Noise(1, 1), drives(TICK)),
    (spiked.Events([0], [1], [1]), drives(TICK)),
    (spiked.Poisson([0], 1), drives(ExpLIF())),
    (spiked.Silence([0]), drives(ExpLIF())),
    (spiked.Refractory([0], 1), drives(ExpLIF())),
    (spiked.Change("in", spiked.Drive([0])), lambda s, made: s.network.schedule([made])),
    (spiked.Reward(1), lambda s, made: s.network.schedule([made])),
    (spiked.Edit(), lambda s, made: s.graph.derive(None, made)),
    (spiked.Condition(), lambda s, made: s.graph.trials(ExpLIF(), steps=1, conditions=[made])),
    (spiked.Readout([0], [[1]]), lambda s, made: s.network.set_readout("r", made)),
    (spiked.LearningRule(), lambda s, made: s.network.learn([0], made)),
    (spiked.Strongest([0], [1], 1), lambda s, made: s.network.learn(made)),
]


@pytest.fixture
def scene(server, tmp_path):
    graph = wired(server, 3, [(0, 1, 5)], annotations={"side": ["l", "r", "r"]})
    network = graph.network(TICK)
    network.export(tmp_path / "network")
    spikes = network.fork().step(inputs={"on": spiked.Drive([0], 5)}, spikes=True)
    return SimpleNamespace(
        spikes=spikes, server=server, graph=graph, network=network, file=tmp_path / "network"
    )


def failures(name, call):
    """The wrong values for which `call(value)` gives no error of ours that names the argument."""
    for wrong in (object(), [[object()], []], 1j):
        try:
            call(wrong)
            yield f"{name}={wrong!r} was accepted"
        except Exception as error:
            if not isinstance(error, spiked.InvalidError) or not re.search(rf"\b{name}\b", str(error)):
                yield f"{name}={wrong!r} gave {error!r}"


@pytest.mark.parametrize("name", CALLS)
def test_arguments(scene, name):
    if extra := {"to_nwb": "pynwb", "to_neo": "neo"}.get(name):
        pytest.importorskip(extra)
    function, good, *keywords = CALLS[name](scene)
    parameters = inspect.signature(function).parameters.values()
    names = [p.name for p in parameters if p.kind in (p.POSITIONAL_OR_KEYWORD, p.KEYWORD_ONLY)]
    names += [key for typed in keywords for key in typed.__annotations__]
    found = []
    for key in names:
        others = {k: v for k, v in good.items() if (key, k) != ("seconds", "steps")}
        found += failures(key, lambda wrong: function(**{**others, key: wrong}))  # noqa: B023
    assert not found, "\n".join(found)


@pytest.mark.parametrize(("good", "use"), VALUES, ids=[type(good).__name__ for good, _ in VALUES])
def test_fields(scene, good, use):
    use(scene, good)
    found = []
    for key in (field.name for field in dataclasses.fields(good)):
        found += failures(key, lambda wrong: use(scene, dataclasses.replace(good, **{key: wrong})))  # noqa: B023
    assert not found, "\n".join(found)


@pytest.mark.parametrize(
    ("cause", "call"),
    [
        ("seconds must be a number, not str", lambda s: s.network.step(seconds="0.5")),
        ("steps must be a whole number, not bool", lambda s: s.network.step(True)),
        ("keep_gains must be True or False, not str", lambda s: s.network.reset(keep_gains="no")),
        ("names must be a list, not str", lambda s: s.server.upload(None, [0, 0, 0], [], [], names="AB")),
        ("graph.at takes a mask", lambda s: s.graph.select(np.array([True, False, True]))),
        ("indices must be numbers", lambda s: s.graph.at(s.graph.all)),
        ("neurons must be ids, names or a selection, not None", lambda s: spiked.sweep(s.graph, None, [1])),
    ],
)
def test_values_that_python_would_quietly_convert(scene, cause, call):
    with pytest.raises(spiked.WrongTypeError, match=cause):
        call(scene)


def test_none_leaves_an_optional_keyword_out(scene):
    assert scene.network.step(2, counts=None, spikes=None, traces=None, readouts=None).step == 2
    assert len(scene.graph.trials(TICK, steps=1, seconds=None, readout=None, name=None, gains=None)) == 1
