"""Delays and refractory periods mean what they do in NEST, whose microcircuit is the reference."""

import numpy as np
import pytest

import spiked
from spiked.descriptions import neurons, synapses, wiring

nest = pytest.importorskip("nest")
TIMES = np.array([1.0, 3.2, 3.5, 10.0, 17.7, 18.0, 18.1, 30.0])


@pytest.mark.parametrize(
    ("model", "theirs"), [(neurons.LIFExp, "iaf_psc_exp"), (neurons.LIFAlpha, "iaf_psc_alpha")]
)
def test_a_neuron_with_its_default_parameters(server, model, theirs):
    nest.ResetKernel()
    cell = nest.Create(theirs, params={"E_L": -65, "V_reset": -65, "V_th": -50, "V_m": -65, "I_e": 300})
    meter = nest.Create("voltmeter", params={"interval": 0.1})
    # NEST dates a spike by the end of its step.
    source = nest.Create("spike_generator", params={"spike_times": TIMES + 0.1})
    nest.Connect(source, cell, syn_spec={"weight": 900, "delay": 0.7})
    nest.Connect(meter, cell)
    nest.Simulate(49)

    description = spiked.Description()
    source = description.population("source", 1, neurons.spike_times([TIMES]))
    cell = description.population("cell", 1, model(I_e=300))
    description.projection(source, cell, wiring.OneToOne(), synapses.Static(w=900), delay_ms=0.7)
    ours = description.network(server).step(450, traces=cell, counts=cell)
    assert ours.counts[0] >= 2
    np.testing.assert_allclose(ours.traces.values[:, 0], meter.events["V_m"][:450], atol=1e-9, rtol=0)
