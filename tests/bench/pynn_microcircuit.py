"""The microcircuit written in PyNN, beside the same one written as a description."""

import importlib
import sys
import time
from pathlib import Path

from client.examples import microcircuit as described
from tests.bench.figures import Figure
from tests.bench.rig import Skipped


def _timed(work, *arguments):
    start = time.perf_counter()
    work(*arguments)
    return time.perf_counter() - start


def pynn(rig):
    """The microcircuit in PyNN (a tenth of it on a CPU), against the description: start, speed and rates."""
    try:
        import spiked.pynn as sim
    except ModuleNotFoundError as error:
        raise Skipped(str(error)) from None
    sys.path.append(str(Path(described.__file__).parent))
    example = importlib.import_module("pynn_microcircuit")
    scale, seconds, settling = (1, 10, 0.5) if rig.on_gpu else (0.1, 0.3, 0.1)

    circuit = described.microcircuit(scale)
    with circuit.network(rig.server, seed=1) as network:
        network.step(seconds=settling)
        pace = min(_timed(network.step, round(10_000 * seconds)) for _ in range(3)) / seconds
        counts = network.step(seconds=seconds, groups=circuit.populations.values()).groups
    yield Figure("microcircuit as a description", pace, "s a second")

    start = time.perf_counter()
    sim.setup(0.1, server=rig.server)
    layers = example.microcircuit(scale)
    sim.run(0.1)
    yield Figure("microcircuit in PyNN, setup to first step", time.perf_counter() - start, "s", at_most=5)
    sim.run_until(1000 * settling)
    own_pace = min(_timed(sim.run, 1000 * seconds) for _ in range(3)) / seconds
    yield Figure("microcircuit in PyNN", own_pace, "s a second")
    yield Figure("microcircuit in PyNN, over the description", own_pace / pace, "x", at_most=1.2)

    for layer in layers:
        layer.record("spikes")
    sim.run(1000 * seconds)
    ratios = [
        layer.mean_spike_count() * layer.size / max(n, 1) for layer, n in zip(layers, counts, strict=True)
    ]
    sim.end()
    note = " ".join(f"{ratio:.2f}" for ratio in ratios)
    yield Figure(
        "microcircuit in PyNN, rates' greatest difference",
        100 * max(abs(r - 1) for r in ratios),
        "%",
        note=note,
    )
