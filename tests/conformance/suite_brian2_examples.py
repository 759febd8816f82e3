"""Brian2's examples, from its source distribution. Those without draws are compared with its NumPy target.

An example is cut short after a few seconds of steps, and is then judged by what it did so far.
"""

import pickle
import re
import shutil
from importlib.metadata import version

import numpy as np

from tests.conformance.harness import Outcome

AT_LEAST = 75
QUICK = ("CUBA.py",)
SECONDS = 3
EXCUSED = {
    "advanced/float_32_64_benchmark.py": "it times Brian2's own devices",
    "advanced/modelfitting_sbi.py": "it needs sbi and PyTorch",
    "advanced/opencv_movie.py": "it needs OpenCV and a film, and its input is C++",
    "coupled_oscillators.py": "its animation fails in today's Matplotlib, whatever the device",
    "frompapers/Stimberg_et_al_2019/example_3_bisection_standalone.py": "it needs device.run",
    "frompapers/Diehl_Cook_2015.py": "it needs the MNIST files",
}
# By the number of the run: when NumPy parts from itself, if the last bit of a parameter is changed.
CHAOTIC_FROM = {"frompapers/Naud_et_al_2008_adex_firing_patterns.py": {7: 0.24}}
IMPORTED = ("joblib==1.4.2", "noise==1.2.2")

_PROBE = "__import__('tests.conformance.brian2_probe', fromlist=['']).DEVICE"


def attempt(rig, examples, case, device):
    """Runs a copy. Returns what went wrong, if anything, whether it was cut short, and a note on each run."""
    folder = rig.scratch / "example"
    shutil.rmtree(folder, ignore_errors=True)
    script = shutil.copytree((examples / case).parent, folder) / (examples / case).name
    text = re.sub(r"""['"]cpp_standalone['"]""", _PROBE, script.read_text())
    script.write_text(f"{_PROBE}\n{text}")
    variables = {"PROBE_DEVICE": device, "PROBE_FOLDER": str(folder), "PROBE_SECONDS": str(SECONDS)}
    status, output = rig.python(
        script,
        cwd=folder,
        path=[] if rig.quick else [rig.install(*IMPORTED)],
        TMPDIR=str(folder),
        **variables,
    )
    runs, is_cut = [], (folder / "cut").exists()
    for path in folder.glob("*.runs"):
        with path.open("rb") as file:
            while file.peek(1):
                try:
                    runs.append(pickle.load(file))
                except (pickle.UnpicklingError, EOFError):  # a worker was ended as it wrote
                    break
    errors = re.findall(r"^[\w.]*(?:Error|Exception)\b.*", output, re.MULTILINE)
    refusals = [error for error in errors if error.startswith("NotImplementedError")]
    problem = "time ran out" if status is None else (refusals or errors or [f"status {status}"])[-1]
    return None if status == 0 or is_cut else problem[:200], is_cut, runs


def first_difference(kind, times, values, their_times, their_values, until):
    """The time at which two records part, or None."""
    if kind == "state":
        scale = np.abs(their_values).max(initial=0)
        return None if np.allclose(values, their_values, 1e-6, 1e-6 * scale, equal_nan=True) else until
    count = min(len(times), len(their_times))
    same = times[:count] == their_times[:count]
    if kind == "spikes":
        same &= values[:count] == their_values[:count]
    else:
        ours, theirs = values[:count].astype(float), their_values[:count].astype(float)
        scale = np.abs(theirs[np.isfinite(theirs)]).max(initial=0)
        same &= np.isclose(ours, theirs, 1e-6, 1e-6 * scale, equal_nan=True).all(axis=1)
    first = np.argmin(np.append(same, False))
    parted = min((each[first] for each in (times, their_times) if first < len(each)), default=np.inf)
    return parted if parted < until else None


def compare(ours, theirs, chaotic_from):
    spikes = others = 0
    for number, (own, their) in enumerate(zip(ours, theirs, strict=False)):
        if own["draws"]:
            break
        until, partings = min(own["t"], their["t"], chaotic_from.get(number, np.inf)), []
        for (name, kind, *record), (_, _, *their_record) in zip(
            own["records"], their["records"], strict=True
        ):
            if kind == "state" and not own["t"] == their["t"] == until:
                continue
            if (parted := first_difference(kind, *record, *their_record, until)) is not None:
                partings.append((parted, name))
            spikes = max(spikes, np.count_nonzero(record[0] < until)) if kind == "spikes" else spikes
            others += kind != "spikes"
        if partings:
            parted, name = min(partings)
            return "failed", f"as NumPy until {parted:.4g} s, where {name} differs"
    if not spikes + others:
        return "passed", "it recorded nothing to compare"
    return "passed", f"as NumPy: {spikes} spikes, {others} other records"


def judge(rig, examples, case):
    if case in EXCUSED:
        return "excused", EXCUSED[case]
    problem, is_cut, runs = attempt(rig, examples, case, "spiked")
    if problem and problem.startswith("NotImplementedError"):
        return "refused", problem
    if problem:
        return "failed", problem
    if not runs:
        return "passed", "it runs no network"
    if any(run["device"] != "SpikedDevice" for run in runs):
        return "failed", "it ran on another device"
    extent = "cut short; " if is_cut else ""
    if runs[0]["draws"] or any(run["records"] is None for run in runs):
        return "passed", extent + ("draws" if runs[0]["draws"] else "runs in workers")
    problem, _, theirs = attempt(rig, examples, case, "runtime")
    if not theirs:
        return "failed", f"on the NumPy target: {problem}"
    status, note = compare(runs, theirs, CHAOTIC_FROM.get(case, {}))
    return status, extent + note


def run(rig):
    examples = rig.source("brian2", version("brian2")) / "examples"
    cases = sorted(str(path.relative_to(examples)) for path in examples.rglob("*.py"))
    for case in filter(rig.wants, QUICK if rig.quick else cases):
        yield Outcome(case, *judge(rig, examples, case))
