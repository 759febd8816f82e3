"""Runs Brian2's tests on the device, as a pytest plugin that writes down each outcome.

python -m tests.conformance.brian2_plugin FILE PATTERN
"""

import json
import re
import sys

import pytest


def name_of(item):
    return f"{item.path.stem}::{item.name}"


def pytest_collection_modifyitems(items):
    items[:] = [item for item in items if re.search(sys.argv[2], name_of(item))]


@pytest.hookimpl(wrapper=True)
def pytest_runtest_makereport(item, call):
    report = yield
    if call.when == "call" or not report.passed:
        error = call.excinfo and call.excinfo.value
        # Brian2 wraps some refusals, and turns others into skips.
        causes = (error, error and error.__context__)
        cause = next((each for each in causes if isinstance(each, NotImplementedError)), error)
        outcome = [name_of(item), report.outcome, type(cause).__name__, " ".join(str(cause).split())[:200]]
        with open(sys.argv[1], "a") as file:
            print(json.dumps(outcome), file=file)
    return report


if __name__ == "__main__":
    import brian2

    import spiked.brian2  # noqa: F401

    options = ["-p", "tests.conformance.brian2_plugin", "-p", "no:cacheprovider", "--tb=short"]
    every_test = {"long_tests": True, "test_GSL": True, "test_codegen_independent": False}
    brian2.test([], test_standalone="spiked", additional_args=options, **every_test)
