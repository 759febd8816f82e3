"""The field's usual benchmark networks. In-degrees do not depend on the size, so work grows with it."""

import spiked
from spiked.descriptions import Field, Normal, Uniform, neurons, synapses, wiring

BRUNEL_NEURON = neurons.LIFDelta(tau_m=20, v_rest=0, v_reset=10, v_threshold=20, v=Uniform(0, 20))


def _cells(size, model):
    description = spiked.Description(dt_ms=0.1, seed=1)
    cells = description.population("cells", size, model)
    return description, cells, cells[: size * 4 // 5], cells[size * 4 // 5 :]


def _static(weight):
    return synapses.Static(w=Field(weight, type="f32"))


def brunel(size=12_500):
    """Brunel 2000, model A, asynchronous and irregular: g = 5, and input at twice the threshold rate."""
    description, cells, excitatory, inhibitory = _cells(size, BRUNEL_NEURON)
    cells.background(20_000, 0.1)
    description.projection(excitatory, cells, wiring.InDegree(1000), _static(0.1), delay_ms=1.5)
    description.projection(inhibitory, cells, wiring.InDegree(250), _static(-0.5), delay_ms=1.5)
    return description


def hodgkin_huxley(size):
    """COBAHH (Brette et al. 2007), whose neurons fire by themselves."""
    description, cells, excitatory, inhibitory = _cells(
        size, neurons.HodgkinHuxley(v_rest=-60, v=Normal(-65, 5))
    )
    description.projection(excitatory, cells, wiring.InDegree(64), _static(6))
    description.projection(inhibitory, cells, wiring.InDegree(16), _static(67), onto="g_inh")
    return description


def stdp(size):
    """Like Brunel's, with a tenth of the edges. The excitatory ones learn, and each has its own delay."""
    description, cells, excitatory, inhibitory = _cells(size, BRUNEL_NEURON)
    cells.background(12_000, 0.1)
    plastic = synapses.STDP(w=0.2, w_max=0.4)
    description.projection(excitatory, cells, wiring.InDegree(100), plastic, delay_ms=Uniform(0.5, 3))
    description.projection(inhibitory, cells, wiring.InDegree(25), _static(-1), delay_ms=1.5)
    return description
