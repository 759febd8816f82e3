"""Cases: a graph, a model and its inputs, as a namespace of the arrays and scalars in a case's folder."""

import hashlib
import importlib
import json
import sys
from dataclasses import fields
from functools import cache
from pathlib import Path
from types import SimpleNamespace
from unittest import mock

import numpy as np

import spiked


def load(folder):
    """Reads params.json and the .npy files beside it."""
    folder = Path(folder)
    arrays = {path.stem: np.load(path) for path in folder.glob("*.npy")}
    return SimpleNamespace(**json.loads((folder / "params.json").read_text()), **arrays)


@cache
def reference(shared, model, name):
    """A case of the reference script for `model` ("tick" or "exp_lif"), and its expected digest."""
    folder = Path(shared) / "reference"
    with (
        mock.patch.object(sys, "path", [str(folder), *sys.path]),
        mock.patch.object(sys, "dont_write_bytecode", True),
    ):
        case = importlib.import_module(model).CASES[name]()
    values = {field.name: getattr(case, field.name) for field in fields(case)}
    expected = json.loads((folder / f"{model}_expected.json").read_text())[name]
    return SimpleNamespace(model=model, **values), expected


def length(case):
    return case.ticks if case.model == "tick" else case.steps


def upload(server, case, name=None):
    return server.upload(name, case.indptr, case.targets, case.weights)


def model(case):
    if case.model == "tick":
        names = ("decay", "threshold", "refractory", "scale", "floor", "kicks", "kick", "baseline_max")
        return spiked.Tick(**{name: getattr(case, name) for name in names})
    return spiked.ExpLIF(
        dt_ms=case.dt,
        tau_m_ms=case.tau_m,
        tau_s_ms=case.tau_s,
        refractory_ms=case.refractory_steps * case.dt,
        delay_ms=case.delay_steps * case.dt,
        **{name: getattr(case, name) for name in ("rest", "reset", "threshold", "per_synapse", "per_event")},
    )


def inputs(graph, case):
    if case.model == "tick":
        return {
            "visual": spiked.Drive(graph.at(case.visual), case.frames, frame_steps=case.frame_ticks),
            "stimulus": spiked.Pulse(
                graph.at(case.stimulated), case.drive, period=case.pulse_period, on_steps=case.pulse_ticks
            ),
        }
    silence = {"silenced": spiked.Silence(graph.at(case.silenced))} if len(case.silenced) else {}
    return {"driven": spiked.Poisson(graph.at(case.driven), case.rate, refractory=False), **silence}


def options(graph, case):
    """The keywords that give Graph.network or Graph.trials this case."""
    common = {"seed": case.seed, "inputs": inputs(graph, case)}
    if case.model != "tick":
        return common
    return {**common, "baseline": case.baseline, "gains": (case.plastic, case.gains)}


def network(graph, case, name=None, **changes):
    return graph.network(model(case), name, **{**options(graph, case), **changes})


def sha256(array):
    return hashlib.sha256(array.tobytes()).hexdigest()


def spike_digest(per_step, indices):
    """Hashes each step's U32 count followed by its U32 indices."""
    starts = np.cumsum(per_step, dtype=np.int64) - per_step
    return sha256(np.insert(np.asarray(indices, "<u4"), starts, per_step))


def joined(pieces):
    """The counts per step and the indices of consecutive Spikes."""
    return np.concatenate([p.per_step for p in pieces]), np.concatenate([p.indices for p in pieces])


def digest_of(kind, per_step, indices, state):
    active = {} if kind == "tick" else {"active_neurons": len(np.unique(indices))}
    names = ("membrane", "refractory") if kind == "tick" else ("u", "g")
    return {
        "spikes": len(indices),
        **active,
        "spikes_sha256": spike_digest(per_step, indices),
        **{f"{name}_sha256": sha256(state[name]) for name in names},
    }


def digest(network, pieces):
    """Of a run's Spikes and the state it left, in the reference scripts' form."""
    return digest_of(network.model.kind, *joined(pieces), network.state())


def run(network, lengths):
    """Steps by each of these lengths, and returns the digest."""
    return digest(network, [network.step(int(steps), spikes=True).spikes for steps in lengths])
