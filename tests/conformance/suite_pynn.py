"""PyNN's scenario tests: those that it runs on NEST, all of which use point neurons and pass there."""

import re
import shutil
from xml.etree import ElementTree

from tests.conformance.harness import Outcome

VERSION = "0.13.0"
AT_LEAST = 58  # 90% of 64
SLOW = "scenario[234]|Poisson|Gamma|issue4(37|42)|issue274"

# It stands in for the file that names the simulators.
FIXTURES = """
import pytest
import spiked.pynn

def run_with_simulators(*names):
    return pytest.mark.parametrize("sim", [spiked.pynn] * ("nest" in names), ids=lambda _: "spiked")
"""


def run(rig):
    folder = rig.scratch / "scenarios"
    shutil.copytree(rig.source("pynn", VERSION) / "test" / "system" / "scenarios", folder)
    (folder / "fixtures.py").write_text(FIXTURES)
    tests = [
        f"{path}::{name}"
        for path in sorted(folder.glob("test_*.py"))
        for name in re.findall(r"^def (test_\w+)", path.read_text(), re.MULTILINE)
        if rig.wants(name) and not (rig.quick and re.search(SLOW, name))
    ]
    if not tests:
        return
    report = rig.scratch / "report.xml"
    _, output = rig.python("-m", "pytest", "-q", "-p", "no:cacheprovider", f"--junitxml={report}", *tests)
    if not report.exists():
        raise RuntimeError(output[-2000:])
    for case in ElementTree.parse(report).iter("testcase"):
        name = case.get("name").partition("[")[0]
        problem = next((child for child in case if child.tag in ("failure", "error")), None)
        if problem is not None:
            message = problem.get("message", "").partition("\n")[0][:300]
            yield Outcome(name, "refused" if message.startswith("NotImplementedError") else "failed", message)
        elif case.find("skipped") is None:
            yield Outcome(name, "passed")
