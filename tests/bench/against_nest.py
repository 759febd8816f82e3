"""The CPU back end against NEST, with the same threads."""

import os
import sys
import time

import psutil

from client.examples.microcircuit import microcircuit
from tests.bench import standard_networks
from tests.bench.figures import Figure
from tests.bench.rig import last_json, require_module
from tests.support.daemon import Daemon

SETTLING_STEPS, STEPS = 1000, 5000


def _ours(description, threads):
    with Daemon("--threads", threads, backend="cpu") as daemon:
        network = description.network(daemon.connect(), seed=1)
        network.step(SETTLING_STEPS)
        process = psutil.Process(daemon.pid)
        start, before = time.perf_counter(), sum(process.cpu_times()[:2])
        spikes = network.step(STEPS).spike_count
        seconds, used = time.perf_counter() - start, sum(process.cpu_times()[:2]) - before
        return seconds, used, 10_000 * spikes / network.graph.neurons / STEPS


def nest(rig):
    """Brunel's network and a tenth of the microcircuit on one and two CPU threads, and in NEST."""
    require_module("nest")
    for name, description in (("brunel", standard_networks.brunel()), ("microcircuit", microcircuit(0.1))):
        ours, label = {}, "Brunel" if name == "brunel" else "a tenth of the microcircuit"
        for threads in (1, 2):
            ours[threads], used, hz = _ours(description, threads)
            theirs = last_json(sys.executable, "-m", "tests.bench.nest_networks", name, threads, STEPS / 10)
            assert abs(hz - theirs["hz"]) < 0.25 * hz, (
                f"{label} fires at {hz} Hz, and in NEST at {theirs['hz']}"
            )
            note = (
                f"{ours[threads] * 10_000 / STEPS:.2f} s a second at {hz:.1f} Hz; NEST {theirs['version']} "
                f"{theirs['seconds'] * 10_000 / STEPS:.2f} at {theirs['hz']:.1f}; "
                f"load {os.getloadavg()[0]:.1f}"
            )
            speed = theirs["seconds"] / ours[threads]
            yield Figure(f"{label}, threads = {threads}, against NEST", speed, "x", at_least=2, note=note)
            if threads == 1:  # other programs on the machine hardly change this one
                note = f"{used:.2f} s against {theirs['used']:.2f}"
                yield Figure(f"{label}, the same in processor time", theirs["used"] / used, "x", note=note)
        yield Figure(f"{label}, two threads against one", ours[1] / ours[2], "x", at_least=1.6)
