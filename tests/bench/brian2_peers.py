"""The Brian2 device against Brian2CUDA and Brian2's C++ standalone mode, on the same scripts."""

import os
import re
import subprocess
import sys
import tempfile
import time
from contextlib import ExitStack
from itertools import product
from statistics import median

from tests.bench.figures import Figure
from tests.bench.rig import last_json, require_module
from tests.support.daemon import BIN, Daemon


def _variables(rig):
    """Both sides get Python's bytecode, which some machines lack, and Matplotlib's list of fonts."""
    caches = {"MPLCONFIGDIR": "matplotlib", "PYTHONPYCACHEPREFIX": "bytecode"}
    return {**os.environ, "PYTHONDONTWRITEBYTECODE": ""} | {
        k: str(rig.scratch / v) for k, v in caches.items()
    }


def _import_once(rig, modules):
    """Or the first script alone would pay for those."""
    subprocess.run([sys.executable, "-c", f"import {', '.join(modules)}"], env=_variables(rig), check=True)


def _script(rig, name, scale, device, *, on_one_thread=False):
    """Runs it with no code cached. Its whole time includes starting Python and, for ours, the daemon."""
    with tempfile.TemporaryDirectory(dir=rig.scratch) as folder, ExitStack() as running:
        variables = _variables(rig) | {
            "XDG_CACHE_HOME": folder,
            "CCACHE_DISABLE": "1",
            "CUDA_CACHE_DISABLE": "1",
            "XDG_RUNTIME_DIR": folder,
            "SPIKED_ADDRESS": "",
            "SPIKED_BIN": str(BIN),
        }
        start = time.perf_counter()
        if on_one_thread:
            daemon = running.enter_context(Daemon("--threads", 1, backend="cpu", env=variables))
            variables |= {"SPIKED_ADDRESS": daemon.address, "SPIKED_TOKEN": ""}
        command = sys.executable, "-m", "tests.bench.brian2_scripts", name, scale, device, f"{folder}/project"
        return last_json(*command, env=variables) | {"whole": time.perf_counter() - start}


def _on_one_thread(rig, name, scale):
    """Ours and theirs, in turn. A run of under two seconds varies much, so it gets the medians of three."""
    pairs = []
    while len(pairs) < (3 if not pairs or pairs[0][1]["run"] < 2 else 1):
        ours = _script(rig, name, scale, "spiked", on_one_thread=True)
        pairs.append((ours, _script(rig, name, scale, "cpp_standalone")))
    return (
        {key: median(run[key] for run in runs) for key in ("run", "whole", "hz")}
        for runs in zip(*pairs, strict=True)
    )


def _figures(label, ours, theirs, run_target, whole_target):
    # Their random numbers differ, and a few neurons' rates vary much.
    assert abs(ours["hz"] - theirs["hz"]) < 0.5 * theirs["hz"], f"{label}: {ours} but {theirs}"
    for part, what, target in (("run", "run", run_target), ("whole", "whole script", whole_target)):
        note = f"{ours[part]:.3g} s against {theirs[part]:.3g} s"
        note += f"; {ours['hz']:.1f} Hz against {theirs['hz']:.1f}" * (part == "run")
        yield Figure(f"{label}: {what}", theirs[part] / ours[part], "x as fast", at_least=target, note=note)


def brian2_peers(rig):
    """Brian2 scripts against Brian2CUDA and C++ standalone. The pattern SPIKED_PEERS chooses rows."""
    modules = ["brian2", "brian2cuda"] if rig.on_gpu else ["brian2"]
    for module in modules:
        require_module(module)
    _import_once(rig, [*modules, "spiked.brian2"])
    for peer in ("Brian2CUDA", "C++") if rig.on_gpu else ("C++",):
        for scale, name in product((1, 10), ("CUBA", "COBAHH", "Brunel", "STDP")):
            label = f"{name} x{scale} against {peer}"
            if not re.search(os.environ.get("SPIKED_PEERS", ""), label):
                continue
            if peer == "C++":
                yield from _figures(label, *_on_one_thread(rig, name, scale), 0.667, 1)
            else:
                ours = _script(rig, name, scale, "spiked")
                assert ours["backend"] == "cuda" and ours["is_private"], "it must start a daemon on the GPU"
                theirs = _script(rig, name, scale, "cuda_standalone")
                yield from _figures(label, ours, theirs, 5 if scale == 1 else 2, 5)
