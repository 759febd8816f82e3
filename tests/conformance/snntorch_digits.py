"""Trains networks on scikit-learn's digits.

python snntorch_digits.py FOLDER NAME... leaves NAME.nir and NAME.npz there.
"""

import sys
from pathlib import Path

import nir
import numpy as np
import snntorch as snn
import torch
from sklearn.datasets import load_digits
from snntorch.export_nir import export_to_nir
from torch import nn

STEPS = 20


def leaky(*shape, reset="zero"):
    options = {"beta": torch.full(shape, 0.9), "threshold": torch.ones(shape)}
    return snn.Leaky(**options, reset_mechanism=reset, init_hidden=True)


def synaptic(size):
    each = torch.ones(size)
    return snn.Synaptic(0.5 * each, 0.9 * each, each, reset_mechanism="zero", init_hidden=True)


NETWORKS = {
    "leaky": lambda: [nn.Linear(64, 64), leaky(64), nn.Linear(64, 10), leaky(10)],
    "subtracting": lambda: [
        nn.Linear(64, 64),
        leaky(64, reset="subtract"),
        nn.Linear(64, 10),
        leaky(10, reset="subtract"),
    ],
    "synaptic": lambda: [nn.Linear(64, 48), synaptic(48), nn.Linear(48, 10), synaptic(10)],
    "recurrent": lambda: [
        nn.Linear(64, 48),
        snn.RLeaky(0.9, linear_features=48, reset_mechanism="zero", init_hidden=True),
        nn.Linear(48, 10),
        leaky(10),
    ],
    "convolutional": lambda: [
        nn.Conv2d(1, 6, 3, padding=1),
        leaky(6, 8, 8),
        nn.AvgPool2d(2),
        nn.Flatten(),
        nn.Linear(96, 10),
        leaky(10),
    ],
}


def spikes(network, images):
    for layer in network:
        if hasattr(layer, "reset_mem"):
            layer.reset_mem()
            for name in ("mem", "syn", "spk"):
                if hasattr(layer, name):
                    setattr(layer, name, getattr(layer, name).detach())
    return torch.stack([network(images) for _ in range(STEPS)], dim=1)


def main(folder, *names):
    digits = load_digits()
    labels = torch.tensor(digits.target)
    for name in names:
        torch.manual_seed(0)
        images = torch.tensor(digits.data / 16, dtype=torch.float32)
        images = images.reshape(-1, 1, 8, 8) if name == "convolutional" else images
        network = nn.Sequential(*NETWORKS[name]())
        optimiser = torch.optim.Adam(network.parameters(), 5e-3)
        for batch in torch.randint(len(images), (120, 64)):
            optimiser.zero_grad()
            nn.functional.cross_entropy(spikes(network, images[batch]).sum(dim=1), labels[batch]).backward()
            optimiser.step()
        with torch.no_grad():
            found = spikes(network, images).numpy() > 0
            nir.write(Path(folder, f"{name}.nir"), export_to_nir(network, images[:1], ignore_dims=[0]))
        np.savez(Path(folder, f"{name}.npz"), images=images.numpy(), spikes=found, labels=digits.target)


if __name__ == "__main__":
    main(*sys.argv[1:])
