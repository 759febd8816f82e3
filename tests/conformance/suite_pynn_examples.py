"""PyNN's examples, unchanged, which must run to their end."""

import shutil

from tests.conformance.harness import Outcome, Skipped
from tests.conformance.suite_pynn import VERSION

ARGUMENTS = {"VAbenchmarks": ["COBA"]}
EXCUSED = {
    "distrib_example": "it is about MPI",
    "nineml_brunel": "it imports NEURON",
    "nineml_neuron": "it needs NineML, which only NEURON and NEST compile",
    "nrn_artificial_cell": "it imports NEURON",
    "simpleRandomNetwork_csa": "it needs the csa package, which is not installed",
}


def run(rig):
    if rig.quick:
        raise Skipped("only in a full run")
    folder = rig.scratch / "examples"
    shutil.copytree(rig.source("pynn", VERSION) / "examples", folder)
    for script in sorted(folder.glob("*.py")):
        if not rig.wants(name := script.stem):
            continue
        status, output = rig.python(
            "-m", "spiked.pynn", script, "spiked", *ARGUMENTS.get(name, ()), cwd=folder
        )
        last = "timed out" if status is None else output.strip().rpartition("\n")[2][:300]
        if status == 0:
            yield Outcome(name, "passed")
        elif name in EXCUSED:
            yield Outcome(name, "excused", EXCUSED[name])
        else:
            yield Outcome(name, "refused" if last.startswith("NotImplementedError") else "failed", last)
