"""One network at a time: speed, loading and memory."""

import sys
import time
from pathlib import Path

import numpy as np
import psutil

import spiked
from tests.bench.figures import Figure
from tests.bench.rig import Skipped, last_json, require_module


def tick_figure(rig, label, workload, returning="counts", **target):
    seconds, spikes = rig.time_run(workload, returning)
    note = f"{spikes / workload.steps:,.0f} spikes a tick"
    return Figure(label, 1e6 * seconds / workload.steps, "us a tick", note=note, **target)


def exp_lif_figure(rig, label, workload, **target):
    seconds, spikes = rig.time_run(workload)
    return Figure(
        label, workload.simulated_seconds / seconds, "x real time", note=f"{spikes:,} spikes", **target
    )


def tick(rig):
    """The tick model at a C client."""
    flywire = rig.workload("flywire")
    yield tick_figure(rig, "tick flywire, counts", flywire, at_most=12.5, aim=7)
    yield tick_figure(rig, "tick flywire, every spike delivered", flywire, "spikes", at_most=25, aim=10)
    yield tick_figure(rig, "tick flywire, every spike through a stream", flywire, "stream")
    yield tick_figure(rig, "tick flywire-storm, counts", rig.workload("flywire-storm"), at_most=60, aim=30)


def reference(rig):
    """The reference kernels on the same card, in device time."""
    if not (rig.on_gpu and rig.shared):
        raise Skipped("needs a GPU and SPIKED_SHARED")
    require_module("cupy")
    for name in ("flywire", "flywire-storm"):
        result = last_json(sys.executable, "-B", Path(rig.shared, "reference/tick_baseline.py"), name)
        yield Figure(f"reference kernels, {name}", result["us_per_tick"], "us a tick")


def exp_lif(rig):
    """Single trials of the exp_lif model at a C client."""
    yield exp_lif_figure(rig, "exp_lif sugar, 1 trial", rig.workload("sugar"), at_least=150, aim=300)
    yield exp_lif_figure(rig, "exp_lif busy, 1 trial", rig.workload("busy"), at_least=100, aim=180)


def load(rig):
    """Upload to first tick, memory for a graph and a network, and an idle daemon's CPU."""
    flywire = rig.workload("flywire")
    wiring, options = flywire.graph.wiring(), flywire.options
    start = time.perf_counter()
    with rig.server.upload(None, *wiring) as graph:
        inputs = {name: rebound(given, graph) for name, given in options["inputs"].items()}
        with graph.network(flywire.model, **{**options, "inputs": inputs}) as network:
            network.step(1)
            yield Figure("upload to first tick", time.perf_counter() - start, "s", at_most=1)
            network.step(flywire.steps, counts=True)
            yield Figure("device memory, graph", graph.info().device_bytes / 1e6, "MB", at_most=64)
            yield Figure("device memory, each network", network.info().device_bytes / 1e6, "MB", at_most=8)

            daemon, seconds = psutil.Process(rig.daemon.pid), 2
            time.sleep(0.2)
            before = sum(daemon.cpu_times()[:2])
            time.sleep(seconds)
            yield Figure(
                "idle daemon's CPU", 100 * (sum(daemon.cpu_times()[:2]) - before) / seconds, "%", at_most=0
            )


def rebound(given, graph):
    """The same input, on a copy of its graph."""
    return type(given)(**{**vars(given), "neurons": graph.at(given.neurons.indices)})


def moving(rig):
    """600 simulated seconds (10 on a CPU) of a stimulus that moves over the sensory neurons."""
    busy, seconds = rig.workload("busy"), 600 if rig.on_gpu else 10
    sensory = busy.options["inputs"]["driven"].neurons.indices
    width, moves, move_steps = 20, 10, 1000

    def stimulus(move):
        first = move * (len(sensory) - width) // (seconds * moves)
        lit = busy.graph.at(sensory[first + np.arange(width)])
        return spiked.Change("driven", spiked.Poisson(lit, 150, refractory=False), at=move * move_steps)

    with busy.network(inputs={}) as network:
        start, spikes = time.perf_counter(), 0
        for second in range(seconds):
            changes = [stimulus(second * moves + move) for move in range(moves)]
            spikes += int(network.step(moves * move_steps, changes=changes, counts=True).counts.sum())
        speed = seconds / (time.perf_counter() - start)
    note = f"{spikes:,} spikes; at a Python client"
    yield Figure(f"exp_lif, {seconds} s of a moving stimulus", speed, "x real time", note=note)


def parquet(rig):
    """Importing 15 million rows of Parquet, and half and twice as many."""
    for result in last_json(sys.executable, Path(__file__).with_name("import_parquet.py"), "--json"):
        label = f"import {result['rows']:,} rows of Parquet"
        seconds, megabytes = (15, 2000) if 15e6 <= result["rows"] < 16e6 else (None, None)
        yield Figure(label, result["seconds"], "s", at_most=seconds)
        yield Figure(f"{label}, peak memory", result["peak_mb"], "MB", at_most=megabytes)
