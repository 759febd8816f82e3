"""Runs other projects' own tests and examples on spiked. Their code comes from their packages."""

import argparse
import importlib
import sys
import tempfile
import traceback
from collections import Counter
from pathlib import Path

from tests.conformance.harness import Rig, Skipped
from tests.support.daemon import Daemon

SUITES = {
    path.stem.removeprefix("suite_"): importlib.import_module(f"tests.conformance.{path.stem}")
    for path in sorted(Path(__file__).parent.glob("suite_*.py"))
}


def parse_arguments():
    parser = argparse.ArgumentParser(prog="./dev conformance", description=__doc__)
    parser.add_argument("suites", nargs="*", metavar="SUITE", help="all, if none is named; see --list")
    parser.add_argument("--list", action="store_true", help="describe the suites")
    parser.add_argument("--quick", action="store_true", help="only the few cases that CI runs")
    parser.add_argument("--only", default="", metavar="PATTERN", help="only the cases whose names match")
    parser.add_argument("--timeout", type=int, default=600, help="seconds before a case is given up")
    parser.add_argument("--packages", type=Path, required=True, help=argparse.SUPPRESS)
    arguments = parser.parse_args()
    for name in set(arguments.suites) - SUITES.keys():
        parser.error(f"there is no suite {name!r}; choose from {', '.join(SUITES)}")
    return arguments


def run(name, arguments):
    """Prints each case's outcome. Returns whether the suite met its mark, and its line of the summary."""
    suite, counts = SUITES[name], Counter()
    with Daemon() as daemon, tempfile.TemporaryDirectory(prefix="spiked-conformance-") as scratch:
        options = arguments.quick, arguments.only, arguments.timeout
        for outcome in suite.run(Rig(arguments.packages, Path(scratch), daemon.address, *options)):
            counts[outcome.status] += 1
            print(f"{outcome.status:8} {name}: {outcome.case}  {outcome.note}".rstrip(), flush=True)
    least = 0 if arguments.quick or arguments.only else getattr(suite, "AT_LEAST", 0)
    others = "".join(f", {count} {status}" for status, count in counts.items() if status != "passed")
    summary = f"{counts['passed']} of {counts.total()} passed{others}" + f"; {least} must pass" * bool(least)
    return counts["passed"] >= least and not counts["failed"], summary


def main():
    arguments = parse_arguments()
    if arguments.list:
        for name, suite in SUITES.items():
            print(f"{name:16} {suite.__doc__.splitlines()[0]}")
        return 0
    results = {}
    for name in arguments.suites or SUITES:
        try:
            results[name] = run(name, arguments)
        except Skipped as reason:
            results[name] = True, f"skipped: {reason}"
        except Exception as error:
            traceback.print_exc()
            results[name] = False, f"{type(error).__name__}: {error}"
    for name, (good, summary) in results.items():
        print(f"{name:16} {'ok' if good else 'FAILED':7} {summary}")
    return 0 if all(good for good, _ in results.values()) else 1


if __name__ == "__main__":
    sys.exit(main())
