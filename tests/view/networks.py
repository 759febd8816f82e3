"""Networks for the viewer's tests."""

import numpy as np

import spiked
from spiked.descriptions import Field, neurons, synapses, wiring
from tests.support.networks import wired

FIRST_ID = 720575940600000001  # which a JavaScript number cannot hold
CLASSES = ["sensory"] * 4 + ["inter"] * 4 + ["motor"] * 2


def reflex(server, name=None, **annotations):
    """Sensory neuron k excites interneuron k + 4, and those excite two motor neurons. One inhibits back."""
    edges = [(k, k + 4, 300 + k) for k in range(4)] + [(k + 4, 8 + k % 2, 250 + k) for k in range(4)]
    return wired(
        server,
        10,
        [*edges, (8, 4, -20)],
        name,
        ids=FIRST_ID + np.arange(10, dtype=np.uint64),
        names=[f"N{k}" for k in range(10)],
        annotations={"class": CLASSES, "side": ["left", "right"] * 5, **annotations},
    )


def two_layers():
    description = spiked.Description(dt_ms=0.5)
    upper = description.population("upper", 6, neurons.LIFExp(I_e=450))
    lower = description.population("lower", 3, neurons.LIFDelta())
    weights = Field(np.arange(18.0).reshape(6, 3) - 8, "mV")
    description.projection(upper, lower, wiring.AllToAll(), synapses.Static(w=weights), delay_ms=1)
    return description
