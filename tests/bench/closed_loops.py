"""Closed loops: round trips, the clock, learning and readouts."""

import time

import numpy as np

import spiked
from tests.bench.figures import Figure
from tests.bench.rig import require_module
from tests.ops.scenes import state_digest

READOUT_SIDE = 3584


def loop_network(workload, fed="visual"):
    """A network with a 1,024 x 8 readout "out", and the number of values of the input that is fed."""
    random, graph = np.random.default_rng(2), workload.graph
    network = workload.network()
    neurons = graph.at(np.sort(random.choice(graph.neurons, 1024, replace=False)))
    network.set_readout("out", spiked.Readout(neurons, random.standard_normal((8, 1024), np.float32)))
    return network, len(workload.options["inputs"][fed].neurons)


def round_trip(rig):
    """One tick with drive values in and a readout out, beside a bare echo."""
    network, width = loop_network(rig.workload("flywire"))
    rounds = 20_000 if rig.on_gpu else 2_000
    result = rig.program("bench_round_trip", rig.daemon.address, network.name, "visual", width, rounds)
    step, echo = result["step"], result["echo"]
    yield Figure("echo, C, median", echo["median_us"], "us", note=f"99th percentile {echo['p99_us']:.0f}")
    yield Figure("round trip, C, median", step["median_us"], "us", note=f"{rounds:,} rounds")
    yield Figure(
        "round trip, C, median over the echo", step["median_us"] - echo["median_us"], "us", at_most=30
    )
    yield Figure("round trip, C, 99th percentile", step["p99_us"], "us", at_most=300)
    step, echo = result["spinning"]["step"], result["spinning"]["echo"]
    note = f"echo {echo['median_us']:.0f}; 99th percentile {step['p99_us']:.0f}"
    yield Figure("round trip, a spinning client, median", step["median_us"], "us", note=note)

    frames = 0.2 * np.random.default_rng(3).random((8, width), np.float32)
    stamps = []
    for frame in network.loop(periods=rounds + 1, readouts="out"):
        assert len(frame.readouts["out"]) == 8
        frame.send({"visual": frames[frame.period // 16 % 8]})
        stamps.append(time.perf_counter())
    median, p99 = np.percentile(1e6 * np.diff(stamps), [50, 99])
    yield Figure("round trip, Python, median", median, "us", at_most=350, note=f"99th percentile {p99:.0f}")


def _on_a_clock(rig, network, values, label, most_late, spin_us=0):
    """`values` has the input that answers each frame, its width and its greatest value."""
    network.record()
    result = rig.program("bench_clocked", rig.daemon.address, network.name, *values, rig.seconds, spin_us)
    label, lateness = f"clocked at {label} for {rig.seconds} s", result["lateness"]
    note = f"{result['late']} of {result['outputs']:,}; the daemon missed {result['missed']} deadlines"
    yield Figure(
        f"{label}, late outputs", 100 * result["late"] / result["outputs"], "%", at_most=most_late, note=note
    )
    note = f"99th percentile {lateness['p99_us']:.0f}, most {lateness['max_us']:.0f}"
    yield Figure(f"{label}, arrival after due, median", lateness["median_us"], "us", note=note)

    network.export_recording(rig.scratch / label)
    replay, steps = rig.server.load_recording(rig.scratch / label)
    spikes = replay.step(steps).spike_count
    assert spikes and state_digest(replay) == state_digest(network), "the replay differs from the clocked run"
    yield Figure(f"{label}, drift", result["drift_us"], "us", note=f"the replay matches; {spikes:,} spikes")


def clocked(rig):
    """The tick model at 1 kHz and, on a GPU, exp_lif at 10 kHz, with a spinning client; and their replays."""
    network, width = loop_network(rig.workload("flywire"))
    yield from _on_a_clock(rig, network, ("visual", width, 0.2), "1 kHz", 0.1)
    if rig.on_gpu:
        network, width = loop_network(rig.workload("sugar"), "driven")
        yield from _on_a_clock(rig, network, ("driven", width, 300), "10 kHz", 1, spin_us=2000)


def learning(rig):
    """What learning adds to a tick."""
    flywire = rig.workload("flywire")
    with flywire.network() as network:
        plain, _ = rig.time_steps(flywire, network)
        edges = network.learn(flywire.options["gains"][0])
        learning, _ = rig.time_steps(flywire, network)
    note = f"{1e6 * plain / flywire.steps:.1f} to {1e6 * learning / flywire.steps:.1f} us a tick"
    yield Figure(
        f"learning on {len(edges):,} edges adds", 100 * (learning / plain - 1), "%", at_most=25, note=note
    )


def cublas_microseconds():
    """Back to back on one stream, with the fewest Python calls that CuPy allows."""
    import cupy
    from cupy_backends.cuda.libs import cublas

    side, count = READOUT_SIDE, 500
    matrix, vector, result = (cupy.ones(shape, cupy.float32) for shape in ((side, side), side, side))
    one, zero, handle = np.ones(1, np.float32), np.zeros(1, np.float32), cupy.cuda.Device().cublas_handle
    times = []
    for layout in (cublas.CUBLAS_OP_N, cublas.CUBLAS_OP_T) * 2:
        arguments = (handle, layout, side, side, one.ctypes.data, matrix.data.ptr, side)
        arguments += (vector.data.ptr, 1, zero.ctypes.data, result.data.ptr, 1)
        begin, end = cupy.cuda.Event(), cupy.cuda.Event()
        begin.record()
        for _ in range(count):
            cublas.sgemv(*arguments)
        end.record()
        end.synchronize()
        times.append(1e3 * cupy.cuda.get_elapsed_time(begin, end) / count)
    assert float(result[0]) == side
    return min(times)


def readout(rig):
    """A 3584 x 3584 readout in each weight format, beside cuBLAS."""
    result = rig.program("bench_readout", rig.server.backend)
    note = f"error {result['f32_max_error']:.1e} of the sum of magnitudes"
    yield Figure("readout 3584 x 3584, f32", result["f32_us"], "us", note=note)
    for kind in ("f16", "bf16", "packed"):
        yield Figure(f"readout 3584 x 3584, {kind}", result[f"{kind}_us"], "us")
    yield Figure("packed size of normal BF16 weights", 100 * result["packed_fraction"], "%", at_most=72)
    if rig.on_gpu:
        require_module("cupy")
        cublas = cublas_microseconds()
        note = f"cuBLAS takes {cublas:.1f} us"
        yield Figure("f32 readout against cuBLAS", result["f32_us"] / cublas, "x", at_most=1.25, note=note)
