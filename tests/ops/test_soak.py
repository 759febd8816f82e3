import json
import subprocess
import sys

from tests.support.daemon import ROOT


def test_a_short_soak_loses_nothing():
    command = [sys.executable, "-m", "tests.soak", "5", "--clients", "3", "--seed", "1"]
    result = subprocess.run(command, cwd=ROOT, capture_output=True, text=True)
    assert result.returncode == 0, result.stderr
    assert json.loads(result.stdout)["kills"] >= 1
