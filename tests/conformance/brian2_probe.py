"""Imported by an example of Brian2's: chooses its device, seeds it, notes its records and bounds its time."""

import os
import pickle
import random
import signal
import threading
import time
from pathlib import Path

import brian2
import numpy as np

import spiked.brian2  # noqa: F401

DEVICE = os.environ["PROBE_DEVICE"]
FOLDER = Path(os.environ["PROBE_FOLDER"])
SECONDS = float(os.environ["PROBE_SECONDS"])
MOST_VALUES = 1_000_000

_run = brian2.Network.run
_spent = 0.0
_is_first_process = not (FOLDER / "begun").exists()
_process = os.getpid()
(FOLDER / "begun").touch()


def _draws(things):
    codes = [code for thing in things for code in thing.code_objects]
    functions = [it for code in codes for it in code.variables.values() if isinstance(it, brian2.Function)]
    return any(not function.stateless for function in functions)


def _records(things):
    for thing in things:
        if isinstance(thing, brian2.EventMonitor) and thing.record:
            yield thing.name, "spikes", np.array(thing.t_[:MOST_VALUES]), np.array(thing.i[:MOST_VALUES])
        elif isinstance(thing, brian2.StateMonitor):
            for name in sorted(thing.record_variables):
                values = thing.variables[name].get_value()[: MOST_VALUES // max(thing.n_indices, 1)]
                yield f"{thing.name}.{name}", "trace", np.array(thing.t_[: len(values)]), np.array(values)
        elif isinstance(thing, brian2.NeuronGroup):
            for name in sorted(thing.equations.diff_eq_names):
                yield f"{thing.name}.{name}", "state", None, np.array(thing.variables[name].get_value())


def _traces_for(things):
    """Monitors for a run without any, which might leave nothing to compare if it is cut short."""
    if any(isinstance(it, brian2.StateMonitor) or getattr(it, "record", None) is True for it in things):
        return set()
    groups = [it for it in things if type(it) is brian2.NeuronGroup and it.equations.diff_eq_names]
    return {
        brian2.StateMonitor(it, sorted(it.equations.diff_eq_names), [0, len(it) - 1], name=f"probe_{it.name}")
        for it in groups
    }


def _stop_in(seconds, done):
    """Counts only the time for which steps run."""
    global _spent
    while not done.wait(0.05):
        _spent += 0.05 * brian2.Network._globally_running
        if _spent > seconds:
            brian2.stop()


def run(network, duration, *arguments, level=0, **keywords):
    added = _traces_for(network.sorted_objects)
    network.objects |= added
    things, done, began = network.sorted_objects, threading.Event(), time.monotonic()
    threading.Thread(target=_stop_in, args=(SECONDS, done), daemon=True).start()
    try:
        _run(network, duration, *arguments, level=level + 1, **keywords)
    finally:
        done.set()
        network.objects -= added
    is_cut = _spent > SECONDS or began - _began > 15 * SECONDS
    note = {"device": type(brian2.get_device()).__name__, "t": float(network.t), "draws": _draws(things)}
    # Workers take their tasks in no fixed order, so their records cannot be compared.
    note["records"] = list(_records(things)) if _is_first_process and os.getpid() == _process else None
    with (FOLDER / f"{os.getpid()}.runs").open("ab") as file:
        file.write(pickle.dumps(note))
    if is_cut:
        (FOLDER / "cut").touch()
        os.killpg(0, signal.SIGKILL)  # the example's own session, with any workers


_began = time.monotonic()
brian2.Network.run = run
brian2.prefs.codegen.target = "numpy"
brian2.set_device(DEVICE)
brian2.seed(1)
random.seed(1)
