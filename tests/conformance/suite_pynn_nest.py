"""The same PyNN models on spiked and on NEST: each kind of cell, current and synapse, and a network."""

import pickle

import numpy as np

from tests.conformance import pynn_models
from tests.conformance.harness import Outcome, Skipped

NEST = "nest-simulator==3.10.0"
ROUNDING = 1e-8


def results(rig, module, names, path=()):
    file = rig.scratch / f"{module}.pickle"
    status, output = rig.python(pynn_models.__file__, module, file, *names, path=path)
    if status != 0:
        raise RuntimeError(output[-2000:])
    return pickle.loads(file.read_bytes())


def compared(name, ours, theirs):
    for failure in (ours, theirs):
        if isinstance(failure, str):
            return Outcome(name, "failed", failure)
    good, notes = True, []
    for variable, expected in theirs.items():
        if not expected.size or ours[variable].shape != expected.shape:
            return Outcome(name, "failed", f"{variable}: {ours[variable].shape}, NEST {expected.shape}")
        difference = np.abs(ours[variable] - expected).max()
        good &= difference <= pynn_models.CASES[name][1].get(variable, ROUNDING)
        notes.append(f"{variable} {difference:.1g}")
    return Outcome(name, "passed" if good else "failed", "greatest differences: " + ", ".join(sorted(notes)))


def run(rig):
    if rig.quick:
        raise Skipped("only a full run installs NEST")
    names = [name for name in pynn_models.CASES if rig.wants(name)]
    ours, theirs = results(rig, "spiked.pynn", names), results(rig, "pyNN.nest", names, [rig.install(NEST)])
    for name in names:
        yield compared(name, ours[name], theirs[name])
