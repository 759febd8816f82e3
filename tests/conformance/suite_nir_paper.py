"""The NIR paper's neuron, against its exact trace. NIR_REPOSITORY names a checkout of neuromorphs/NIR."""

import os
from pathlib import Path

import numpy as np

import spiked
from tests.conformance.harness import Outcome, Skipped


def run(rig):
    if "NIR_REPOSITORY" not in os.environ:
        raise Skipped("no package has the paper's files: set NIR_REPOSITORY to a checkout of neuromorphs/NIR")
    folder = Path(os.environ["NIR_REPOSITORY"], "paper", "01_lif")
    given, _, exact = np.loadtxt(folder / "lif_exact.csv", delimiter=",", unpack=True)
    for method in filter(rig.wants, ("euler", "exact")):
        model = spiked.nir.load(folder / "lif_norse.nir", dt_ms=0.1, method=method)
        with spiked.connect(rig.address, token="") as server:
            found, expected = np.flatnonzero(model.run(server, given[None, :, None])), np.flatnonzero(exact)
        good = len(found) == len(expected) and np.abs(found - expected).max() <= 1
        yield Outcome(method, "passed" if good else "failed", f"spikes at steps {found}, exactly {expected}")
