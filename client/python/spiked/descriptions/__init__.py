"""Networks of any point neurons, as data. docs/concepts.md explains the parts.

description = Description(dt_ms=0.1)
cells = description.population("cells", 1000, neurons.LIFExp(I_e=Normal(380, 10)))
description.projection(cells, cells, wiring.Probability(0.1), synapses.Static(w=-20), delay_ms=1.5)
spikes = description.network(server).step(seconds=1, spikes=cells).spikes
"""

from . import neurons, synapses, wiring
from ._description import Description, load_description
from ._distributions import Distribution, Exponential, Gamma, LogNormal, Normal, Uniform
from ._fields import Field
from ._graphs import upload_populations
from ._models import Neuron, Synapse
from ._population import Population
from ._projection import Projection

__all__ = [
    "Description",
    "Distribution",
    "Exponential",
    "Field",
    "Gamma",
    "LogNormal",
    "Neuron",
    "Normal",
    "Population",
    "Projection",
    "Synapse",
    "Uniform",
    "load_description",
    "neurons",
    "synapses",
    "upload_populations",
    "wiring",
]
