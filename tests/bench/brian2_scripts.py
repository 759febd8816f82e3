"""Four standard networks as Brian2 scripts: python -m tests.bench.brian2_scripts NAME SCALE DEVICE FOLDER.

A larger scale has more neurons, each with as many synapses. The last line printed is JSON.
"""

import importlib
import json
import sys

import brian2 as b
from brian2 import Hz, ms, mV, nS, pF

SECONDS = 1


def _random_pairs(cells, excite, inhibit, inputs):
    cut = len(cells) * 4 // 5
    pathways = b.Synapses(cells[:cut], cells, on_pre=excite), b.Synapses(cells[cut:], cells, on_pre=inhibit)
    for pathway in pathways:
        pathway.connect(p=inputs / len(cells))
    return pathways


def cuba(scale):
    """Benchmark 2 of Brette et al. 2007."""
    equations = """dv/dt = (excited + inhibited - 49 * mV - v) / (20 * ms) : volt (unless refractory)
                   dexcited/dt = -excited / (5 * ms) : volt
                   dinhibited/dt = -inhibited / (10 * ms) : volt"""
    cells = b.NeuronGroup(
        round(4000 * scale),
        equations,
        "exact",
        threshold="v > -50 * mV",
        reset="v = -60 * mV",
        refractory=5 * ms,
    )
    cells.v = "(10 * rand() - 60) * mV"
    return cells, *_random_pairs(cells, "excited += 1.62 * mV", "inhibited -= 9 * mV", 80)


def cobahh(scale):
    """Benchmark 3 of Brette et al. 2007, with the channels of Traub and Miles."""
    equations = """dv/dt = (leak + synaptic + sodium + potassium) / capacitance : volt
        leak = 10 * nS * (-60 * mV - v) : amp
        synaptic = -excited * v + inhibited * (-80 * mV - v) : amp
        sodium = 20 * usiemens * m**3 * h * (50 * mV - v) : amp
        potassium = 6 * usiemens * n**4 * (-90 * mV - v) : amp
        u = v / mV + 63 : 1
        dm/dt = (1.28 / exprel((13 - u) / 4) * (1 - m) - 1.4 / exprel((u - 40) / 5) * m) / ms : 1
        dh/dt = (0.128 * exp((17 - u) / 18) * (1 - h) - 4 / (1 + exp((40 - u) / 5)) * h) / ms : 1
        dn/dt = (0.16 / exprel((15 - u) / 5) * (1 - n) - 0.5 * exp((10 - u) / 40) * n) / ms : 1
        dexcited/dt = -excited / (5 * ms) : siemens
        dinhibited/dt = -inhibited / (10 * ms) : siemens"""
    options = {"threshold": "v > -20 * mV", "refractory": 3 * ms, "namespace": {"capacitance": 200 * pF}}
    cells = b.NeuronGroup(round(4000 * scale), equations, "exponential_euler", **options)
    cells.v, cells.excited = "(5 * randn() - 65) * mV", "(15 * randn() + 40) * nS"
    cells.inhibited = (120 * b.randn(len(cells)) + 200) * nS
    return cells, *_random_pairs(cells, "excited += 6 * nS", "inhibited += 67 * nS", 80)


def brunel(scale):
    """The inhibitory network of Brunel and Hakim 1999, with delays from 0 to 4 ms."""
    equations = "dv/dt = (25 * mV - v + mV * sqrt(20 * ms) * xi) / (20 * ms) : volt"
    options = {"threshold": "v > 20 * mV", "reset": "v = 10 * mV", "refractory": 2 * ms}
    cells = b.NeuronGroup(round(5000 * scale), equations, "euler", **options)
    cells.v = 10 * mV
    synapses = b.Synapses(cells, cells, on_pre="v -= 0.1 * mV")
    synapses.connect(p=1000 / len(cells))
    synapses.delay = "4 * ms * rand()"
    return cells, synapses


def stdp(scale):
    """Song, Miller and Abbott 2000: each neuron has 1,000 plastic Poisson inputs."""
    equations = """dv/dt = (-g * v - 74 * mV - v) / (10 * ms) : volt
                   dg/dt = -g / (5 * ms) : 1"""
    cells = b.NeuronGroup(
        max(round(scale), 1), equations, "euler", threshold="v > -54 * mV", reset="v = -60 * mV"
    )
    inputs = b.PoissonGroup(1000 * len(cells), 15 * Hz)
    traces = """w : 1
                dearly/dt = -early / (20 * ms) : 1 (event-driven)
                dlate/dt = -late / (20 * ms) : 1 (event-driven)"""
    on_pre = "g += w; early += 1e-4; w = clip(w + late, 0, 0.01)"
    synapses = b.Synapses(
        inputs, cells, traces, on_pre=on_pre, on_post="late -= 1.05e-4; w = clip(w + early, 0, 0.01)"
    )
    synapses.connect(j="i // 1000")
    synapses.w = "0.01 * (i % 1000) / 1000"  # not drawn, or one neuron's rate would differ much by peer
    return cells, inputs, synapses


def use_cpp17():
    """Brian2CUDA asks for C++11, in which CUDA 13's Thrust does not compile. The last such flag counts."""
    b.prefs.devices.cuda_standalone.cuda_backend.extra_compile_args_nvcc += ["-std=c++17"]
    b.prefs.codegen.cpp.extra_compile_args_gcc += ["-std=c++17"]


NETWORKS = {"CUBA": cuba, "COBAHH": cobahh, "Brunel": brunel, "STDP": stdp}
MODULES = {"spiked": "spiked.brian2", "cuda_standalone": "brian2cuda", "cpp_standalone": "brian2"}

if __name__ == "__main__":
    name, scale, device, folder = sys.argv[1:]
    importlib.import_module(MODULES[device])
    if device == "cuda_standalone":
        use_cpp17()
    b.set_device(device, directory=folder, with_output=False)
    b.seed(1)
    cells, *others = NETWORKS[name](float(scale))
    spikes = b.SpikeMonitor(cells)
    b.Network(cells, *others, spikes).run(SECONDS * b.second)
    result = {"run": b.device._last_run_time, "hz": int(spikes.num_spikes) / len(cells) / SECONDS}
    if device == "spiked":
        from spiked.server import default_address

        server = b.device.server
        result |= {"backend": server.backend, "is_private": server.address != default_address()}
    print(json.dumps(result))
