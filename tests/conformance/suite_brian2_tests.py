"""Brian2's own tests for standalone devices, from the installed package."""

import json
import sys

from tests.conformance.harness import Outcome

AT_LEAST = 200
QUICK = "^test_(monitor|timedarray|poissoninput|synapses::test_(delay|event_driven$|summed_variable$))"
EXCUSED = {
    "test_network::test_profile": "it wants each object's time, but the daemon runs them together",
    "test_stateupdaters::test_check_for_invalid_values_linear_integrator": "SymPy takes minutes over it",
}


def run(rig):
    results = rig.scratch / "outcomes"
    results.touch()
    pattern = f"(?={QUICK if rig.quick else ''}).*?(?:{rig.only})"
    status, output = rig.python(
        "-m", "tests.conformance.brian2_plugin", results, pattern, timeout=6 * rig.timeout
    )
    failed = False
    for line in results.read_text().splitlines():
        case, outcome, kind, message = json.loads(line)
        if outcome == "passed":
            yield Outcome(case, "passed")
        elif kind == "NotImplementedError":
            yield Outcome(case, "refused", message)
        elif outcome == "skipped" or case in EXCUSED:
            yield Outcome(case, "excused", EXCUSED.get(case, f"Brian2 skips it: {message}"))
        else:
            failed = True
            yield Outcome(case, "failed", f"{kind}: {message}")
    if failed or status != 0:
        print(output, file=sys.stderr)
    if status != 0:
        yield Outcome("brian2.test", "failed", f"it ended with status {status}")
