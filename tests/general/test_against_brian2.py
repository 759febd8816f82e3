"""Each standard model gives Brian2's spikes and traces. Brian2 gets the equations, in plain ms and mV."""

import numpy as np
import pytest

import spiked
from spiked.descriptions import neurons, synapses, wiring

brian = pytest.importorskip("brian2")

DT, STEPS, SOURCES, CELLS = 0.1, 600, 6, 3
RANDOM = np.random.default_rng(5)
TRAINS = [np.sort(RANDOM.choice(STEPS, 12, replace=False)) * DT for _ in range(SOURCES)]
DELAYS = RANDOM.integers(0, 30, (SOURCES, CELLS)) * DT
SHARES = RANDOM.uniform(0.5, 1, (SOURCES, CELLS))

LEAK = "dv/dt = ((v_rest - v) / tau_m + (I_e + {}) / C) / ms : 1 (unless refractory)\n"
CONDUCTANCES = "dg_exc/dt = -g_exc / tau_exc / ms : 1\ndg_inh/dt = -g_inh / tau_inh / ms : 1\n"
SYNAPTIC = "g_exc * (E_exc - v) + g_inh * (E_inh - v)"
LIF = {"threshold": "v >= v_threshold", "reset": "v = v_reset", "refractory": 1.6 * brian.ms}
# The model, its weights by target, and Brian2's NeuronGroup, which counts the spike's step as refractory.
NEURONS = {
    "LIFDelta": (
        neurons.LIFDelta(I_e=300, t_ref=1.5),
        {"v": 4},
        {"model": LEAK.format(0), "method": "exact", **LIF},
    ),
    "LIFExp": (
        neurons.LIFExp(I_e=300, t_ref=1.5),
        {"I": 500},
        {"model": LEAK.format("I") + "dI/dt = -I / tau_syn / ms : 1", "method": "exact", **LIF},
    ),
    "LIFAlpha": (
        neurons.LIFAlpha(I_e=300, t_ref=1.5),
        {"rise": 200},
        {
            "model": LEAK.format("I") + "dI/dt = (e * rise - I) / tau_syn / ms : 1\n"
            "drise/dt = -rise / tau_syn / ms : 1",
            "method": "exact",
            **LIF,
        },
    ),
    "LIFCond": (
        neurons.LIFCond(I_e=300, t_ref=1.5),
        {"g_exc": 8, "g_inh": 2},
        {"model": LEAK.format(SYNAPTIC) + CONDUCTANCES, "method": "exponential_euler", **LIF},
    ),
    "AdEx": (
        neurons.AdEx(I_e=700, t_ref=1.5),
        {"g_exc": 10, "g_inh": 2},
        {
            "model": "dv/dt = (g_leak * (v_rest - v) + g_leak * slope * exp((v - v_threshold) / slope)"
            f" - w + I_e + {SYNAPTIC}) / C / ms : 1 (unless refractory)\n"
            "dw/dt = (a * (v - v_rest) - w) / tau_w / ms : 1\n"
            "dg_exc/dt = g_exc * expm1(-dt / ms / tau_exc) / dt : 1\n"
            "dg_inh/dt = g_inh * expm1(-dt / ms / tau_inh) / dt : 1",
            "method": "euler",
            **LIF,
            "threshold": "v >= v_peak",
            "reset": "v = v_reset; w += b",
        },
    ),
    "Izhikevich": (
        neurons.Izhikevich(I_e=8, u=-13),
        {"v": 8},
        {
            "model": "dv/dt = (0.04 * v**2 + 5 * v + 140 - u + I_e) / ms : 1\n"
            "du/dt = a * (b * v - u) / ms : 1",
            "method": "euler",
            "threshold": "v >= 30",
            "reset": "v = c; u += d",
        },
    ),
    "HodgkinHuxley": (
        neurons.HodgkinHuxley(I_e=100),
        {"g_exc": 6, "g_inh": 3},
        {
            "model": "dv/dt = (g_leak * (v_rest - v) + g_Na * m**3 * h * (E_Na - v) + g_K * n**4 * (E_K - v)"
            f" + I_e + {SYNAPTIC}) / C / ms : 1\n{CONDUCTANCES}"
            """x = v - v_shift : 1
            dm/dt = (0.32 * (13 - x) / (exp((13 - x) / 4) - 1) * (1 - m)
                     - 0.28 * (x - 40) / (exp((x - 40) / 5) - 1) * m) / ms : 1
            dh/dt = (0.128 * exp((17 - x) / 18) * (1 - h) - 4 / (1 + exp((40 - x) / 5)) * h) / ms : 1
            dn/dt = (0.032 * (15 - x) / (exp((15 - x) / 5) - 1) * (1 - n)
                     - 0.5 * exp((10 - x) / 40) * n) / ms : 1""",
            "method": "exponential_euler",
            "threshold": "v > v_threshold",
            "refractory": "v > v_threshold",
        },
    ),
}
TRACES = "dearly/dt = -early / tau_plus / ms : 1 ({0})\ndlate/dt = -late / tau_minus / ms : 1 ({0})\n"
SYNAPSES = {
    "STDP": (
        synapses.STDP(w_min=200, w_max=500, a_plus=15, a_minus=12, tau_minus=30),
        {
            "model": TRACES.format("event-driven"),
            "on_pre": "I_post += weight; early += 1; weight = clip(weight - a_minus * late, w_min, w_max)",
            "on_post": "late += 1; weight = clip(weight + a_plus * early, w_min, w_max)",
        },
    ),
    "TsodyksMarkram": (
        synapses.TsodyksMarkram(U=0.3, tau_recovery=8, tau_facilitation=20),
        {
            "model": "dused/dt = -used / tau_recovery / ms : 1 (event-driven)\n"
            "du/dt = -u / tau_facilitation / ms : 1 (event-driven)\n",
            "on_pre": "u += U * (1 - u); I_post += weight * u * (1 - used); used += u * (1 - used)",
        },
    ),
}


def numbers(model):
    return {name: float(field.value) for name, field in model.parameters.items() if np.isreal(field.value)}


class Pair:
    """The same sources and cells in spiked and in Brian2."""

    def __init__(self, name, **values):
        model, _, group = NEURONS[name]
        self.description = spiked.Description(DT)
        self.sources = self.description.population("sources", SOURCES, neurons.spike_times(TRAINS))
        self.cells = self.description.population("cells", CELLS, model(**values))

        brian.prefs.codegen.target = "numpy"
        self.clock = brian.Clock(DT * brian.ms)
        indices, times = np.repeat(range(SOURCES), 12), np.concatenate(TRAINS) * brian.ms
        self.generator = brian.SpikeGeneratorGroup(SOURCES, indices, times, clock=self.clock)
        self.group = brian.NeuronGroup(CELLS, **group, namespace=numbers(model), clock=self.clock)
        for field, first in model.state.items():
            if field in self.group.variables:
                setattr(self.group, field, numbers(model).get(first.value, first.value))
        self.parts = []

    def connect(self, synapse, weight, onto, *, model="", **pathways):
        weights = weight * SHARES
        self.description.projection(
            self.sources,
            self.cells,
            wiring.AllToAll(),
            synapse(w=weights),
            delay_ms=DELAYS,
            onto=onto,
            name=f"onto_{onto}",
        )
        constants = {name: value for name, value in numbers(synapse).items() if name != "w"}
        edges = brian.Synapses(
            self.generator,
            self.group,
            model + "weight : 1",
            **pathways,
            namespace=constants,
            clock=self.clock,
        )
        edges.connect()
        edges.weight, edges.delay = weights.ravel(), DELAYS.ravel() * brian.ms
        self.parts.append(edges)
        return edges

    def compare(self, server, network=None):
        trace = brian.StateMonitor(self.group, "v", True, when="end", clock=self.clock)
        spikes = brian.SpikeMonitor(self.group)
        brian.Network(self.generator, self.group, *self.parts, trace, spikes).run(
            STEPS * DT * brian.ms, namespace={}
        )
        network = network or self.description.network(server)
        ours = network.step(STEPS, spikes=self.cells, traces=self.cells)
        assert len(ours.spikes) >= 2 * CELLS
        assert ours.spikes.steps.tolist() == np.rint(spikes.t / self.clock.dt).tolist()
        assert (ours.spikes.indices - SOURCES).tolist() == spikes.i[:].tolist()
        np.testing.assert_allclose(ours.traces.values, trace.v.T, atol=1e-6, rtol=0)
        return network


@pytest.mark.parametrize("name", NEURONS)
def test_a_neuron(server, name):
    pair = Pair(name)
    for onto, weight in NEURONS[name][1].items():
        pair.connect(synapses.Static, weight, onto, on_pre=f"{onto}_post += weight")
    pair.compare(server)


@pytest.mark.parametrize("name", SYNAPSES)
def test_a_synapse_with_a_delay_for_each_edge(server, name):
    pair, (synapse, theirs) = Pair("LIFExp"), SYNAPSES[name]
    edges = pair.connect(synapse, 500 if name == "STDP" else 1500, "I", **theirs)
    weights = pair.compare(server).state("onto_I.w")["onto_I.w"]
    np.testing.assert_allclose(weights, edges.weight[:], rtol=1e-9)
    assert name != "STDP" or np.abs(weights - 500 * SHARES.ravel()).max() > 10


def test_rewards_turn_eligibility_into_weight(server):
    pair = Pair("LIFExp")
    synapse = synapses.RewardSTDP(w_max=900, a_plus=15, a_minus=12, tau_eligible=50)
    edges = pair.connect(
        synapse,
        500,
        "I",
        model=TRACES.format("clock-driven")
        + "deligible/dt = -eligible / tau_eligible / ms : 1 (clock-driven)\n",
        on_pre="I_post += weight; early += 1; eligible -= a_minus * late",
        on_post="late += 1; eligible += a_plus * early",
        method="exact",
    )
    rewards = "2 * int(t_in_timesteps == 200) - 0.5 * int(t_in_timesteps == 410)"
    edges.run_regularly(f"weight = clip(weight + ({rewards}) * eligible, w_min, w_max)", when="thresholds")
    network = pair.description.network(server)
    network.schedule([spiked.Reward(2, at=200), spiked.Reward(-0.5, at=403)])
    weights = pair.compare(server, network).state("onto_I.w")["onto_I.w"]
    np.testing.assert_allclose(weights, edges.weight[:], rtol=1e-9)
    assert np.abs(weights - 500 * SHARES.ravel()).max() > 10


def test_gap_junctions(server, monkeypatch):
    model, weights, group = NEURONS["LIFExp"]
    equations = LEAK.format("I + I_gap") + "dI/dt = -I / tau_syn / ms : 1\nI_gap : 1"
    monkeypatch.setitem(NEURONS, "LIFExp", (model, weights, {**group, "model": equations}))
    pair = Pair("LIFExp")
    del pair.group.namespace["I_gap"]
    pair.connect(synapses.Static, 500, "I", on_pre="I_post += weight")
    pair.description.projection(
        pair.cells, pair.cells, wiring.Edges([0, 2], [1, 1]), synapses.GapJunction(w=[20, 7])
    )
    junctions = brian.Synapses(
        pair.group, pair.group, "g : 1\nI_gap_post = g * (v_pre - v_post) : 1 (summed)", clock=pair.clock
    )
    junctions.connect(i=[0, 1, 2, 1], j=[1, 0, 1, 2])
    junctions.g = [20, 20, 7, 7]
    pair.parts.append(junctions)
    pair.compare(server)
