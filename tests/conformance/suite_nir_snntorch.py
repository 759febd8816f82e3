"""Networks that snnTorch trains on scikit-learn's digits and exports to NIR. It installs PyTorch."""

from pathlib import Path

import numpy as np

import spiked
from tests.conformance.harness import Outcome, Skipped

PACKAGES = "torch", "snntorch==1.0.0", "nirtorch==2.6", "nir==1.0.8", "scikit-learn"
NETWORKS = {  # and their resets, which NIR's files leave out
    "leaky": "set",
    "subtracting": "subtract_next",
    "synaptic": "set_next",
    "recurrent": {"1.lif": "set_next"},
    "convolutional": "set",
}


def run(rig):
    if rig.quick:
        raise Skipped("only a full run installs PyTorch")
    trainer, site = Path(__file__).with_name("snntorch_digits.py"), rig.install(*PACKAGES, dependencies=True)
    for name in filter(rig.wants, NETWORKS):
        status, output = rig.python(trainer, rig.scratch, name, path=[site], OMP_NUM_THREADS="1")
        if status != 0:
            yield Outcome(name, "failed", f"snnTorch: {output[-600:]}")
            continue
        theirs = np.load(rig.scratch / f"{name}.npz")
        model = spiked.nir.load(rig.scratch / f"{name}.nir", dt_ms=0.1, reset=NETWORKS[name])
        with spiked.connect(rig.address, token="") as server:
            spikes = model.run(server, theirs["images"], steps=theirs["spikes"].shape[1])
        classes, expected = (found.sum(axis=1).argmax(axis=1) for found in (spikes, theirs["spikes"]))
        same, right = np.mean(classes == expected), np.mean(classes == theirs["labels"])
        identical = (spikes == theirs["spikes"]).all(axis=(1, 2)).mean()
        note = f"of {len(classes)}, {same:.2%} same class, {identical:.2%} same spikes, {right:.1%} right"
        yield Outcome(name, "passed" if same >= 0.99 and right > 0.8 else "failed", note)
