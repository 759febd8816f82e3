"""Small PyNN models for any simulator. python pynn_models.py MODULE FILE CASE... pickles their results."""

import importlib
import pickle
import sys
from functools import partial

import numpy as np
from pyNN.random import NumpyRNG, RandomDistribution

CASES = {}  # each is a function of the simulator, and the greatest difference allowed in each result


def case(name, function, **allowed):
    CASES[name] = function, allowed


def begin(sim, dt=0.1):
    sim.setup(timestep=dt, min_delay=dt, max_delay=20.0, spike_precision="on_grid")


def trains(seed, count, spikes, end=290):
    """Within steps: for a time at a step's very end, NEST's rounding may choose the next."""
    generator = np.random.default_rng(seed)
    return [
        np.sort(generator.choice(np.arange(10.5, 10 * end), spikes, replace=False)) / 10 for _ in range(count)
    ]


def results(cells):
    segment = cells.get_data().segments[0]
    found = {signal.name: signal.magnitude for signal in segment.analogsignals}
    if len(segment.spiketrains):
        found["spikes"] = np.concatenate([train.magnitude for train in segment.spiketrains])
    return found


def driven(sim, kind, parameters, weights, variables=("v", "spikes"), dt=0.1):
    begin(sim, dt)
    celltype = getattr(sim, kind)(**parameters) if isinstance(kind, str) else kind(sim)
    cells = sim.Population(3, celltype)
    for seed, (receptor, weight) in enumerate(weights.items()):
        sources = sim.Population(3, sim.SpikeSourceArray(spike_times=trains(seed, 3, 40)))
        synapse = sim.StaticSynapse(weight=weight, delay=(3 + 4 * seed) * dt)
        sim.Projection(sources, cells, sim.OneToOneConnector(), synapse, receptor_type=receptor)
    cells.record(list(variables))
    sim.run(300)
    return results(cells)


def cell(name, kind, parameters, excitatory, inhibitory, variables=("v", "spikes"), **allowed):
    weights = {"excitatory": excitatory, "inhibitory": inhibitory}
    case(
        name,
        partial(driven, kind=kind, parameters=parameters, weights=weights, variables=variables),
        **allowed,
    )


LEAKY = {"i_offset": [0.5, 0.8, 1.1], "tau_refrac": 2.03, "v_reset": -68.0}
TAUS = {"tau_syn_E": 1.5, "tau_syn_I": 7.0}
CONDUCTANCES = ("v", "gsyn_exc", "gsyn_inh", "spikes")
cell("IF_curr_exp", "IF_curr_exp", LEAKY | TAUS, 2.0, -0.4)
cell("IF_curr_alpha", "IF_curr_alpha", LEAKY | TAUS, 1.0, -0.2)
cell("IF_curr_delta", "IF_curr_delta", LEAKY, 4.0, -2.0)
cell(
    "IF_cond_exp", "IF_cond_exp", LEAKY | TAUS, 0.04, 0.03, CONDUCTANCES, v=1e-3, gsyn_exc=1e-6, gsyn_inh=1e-6
)
cell("IF_cond_alpha", "IF_cond_alpha", LEAKY, 0.06, 0.05, CONDUCTANCES, v=5e-3, gsyn_exc=1e-4, gsyn_inh=1e-4)
cell("IF_cond_exp_gsfa_grr", "IF_cond_exp_gsfa_grr", LEAKY | TAUS, 0.04, 0.03, v=2e-2)
cell("IF_facets_hardware1", "IF_facets_hardware1", {}, 0.004, 0.003, v=1e-3)
cell("Izhikevich", "Izhikevich", {"i_offset": [0.002, 0.005, 0.01]}, 6.0, -3.0, ("v", "u", "spikes"), v=1e-6)
for shape in ("exp", "alpha"):
    kind = f"EIF_cond_{shape}_isfa_ista"
    cell(kind, kind, {"i_offset": [0.5, 0.8, 1.1]}, 0.005, 0.003, ["spikes"], spikes=0.11)
    cell(f"{kind} below threshold", kind, {"i_offset": 0.3}, 0.001, 0.003, ["v", "w"], v=1e-3, w=1e-6)
cell("HH_cond_exp", "HH_cond_exp", {"i_offset": [0.1, 0.2, 0.5]}, 0.02, 0.01, ["spikes"], spikes=0.21)
cell("HH_cond_exp below threshold", "HH_cond_exp", {"i_offset": -0.1}, 0.005, 0.005, ["v"], v=1e-3)
CERTAIN = {"i_offset": [1.0, 1.5, 2.0], "delta_v": 1e-9, "a_eta": [0.1, 0.05, 0.01]}
cell("GIF_cond_exp", "GIF_cond_exp", CERTAIN, 0.02, 0.01, ["v_t", "i_eta", "spikes"])


def adaptive_with_receptors(sim):
    receptors = {
        "fast": sim.BetaPSR(tau_rise=0.3, tau_decay=2.0),
        "slow": sim.BetaPSR(tau_rise=2.0, tau_decay=30.0, e_syn=-75.0),
    }
    return sim.PointNeuron(sim.AdExp(), **receptors)


def leaky_with_receptors(sim):
    response = sim.CurrExpPostSynapticResponse
    return sim.PointNeuron(sim.LIF(i_offset=0.5), fast=response(tau_syn=1.0), slow=response(tau_syn=30.0))


for name, kind, weight, allowed in (
    ("AdExp with beta receptors", adaptive_with_receptors, 0.004, 1e-3),
    ("LIF with two currents", leaky_with_receptors, 0.2, 1e-8),
):
    model = partial(
        driven, kind=kind, parameters={}, weights={"fast": weight, "slow": weight}, variables=["v"]
    )
    case(name, model, v=allowed)


def currents(sim):
    begin(sim)
    cells = sim.Population(3, sim.IF_curr_exp())
    steady = sim.DCSource(amplitude=0.9, start=10.0, stop=160.0)
    steady.inject_into(cells[:2])
    sim.ACSource(amplitude=1.0, offset=0.3, frequency=35.0, phase=40.0, start=20.0, stop=180.0).inject_into(
        cells[1:]
    )
    sim.StepCurrentSource(times=[5.0, 50.0, 120.5], amplitudes=[0.3, -0.2, 0.6]).inject_into(cells[2:])
    cells.record(["v", "spikes"], sampling_interval=0.5)
    sim.run(100)
    sim.run(100)
    return results(cells)


case("current sources", currents)


def coincident(sim):
    begin(sim)
    sources = sim.Population(
        1, sim.SpikeSourceArray(spike_times=[5.01, 5.02, 5.07, 5.1, 5.1, 9.0, 12.34, 12.36])
    )
    cells = sim.Population(2, sim.IF_curr_exp())
    sim.Projection(sources, cells[:1], sim.AllToAllConnector(), sim.StaticSynapse(weight=0.1, delay=0.25))
    sim.Projection(
        sources, cells[1:], sim.AllToAllConnector(), sim.TsodyksMarkramSynapse(weight=0.1, delay=0.35)
    )
    cells.record("v")
    sim.run(30)
    return results(cells)


case("several spikes in a step", coincident)


def short_term(sim, **parameters):
    begin(sim)
    sources = sim.Population(3, sim.SpikeSourceArray(spike_times=trains(3, 3, 30)))
    cells = sim.Population(3, sim.IF_curr_exp(tau_syn_E=3.0))
    sim.Projection(
        sources,
        cells,
        sim.AllToAllConnector(),
        sim.TsodyksMarkramSynapse(weight=1.0, delay=1.0, **parameters),
    )
    cells.record("v")
    sim.run(300)
    return results(cells)


case("depression", partial(short_term, U=0.4, tau_rec=150.0))
case("facilitation", partial(short_term, U=0.05, tau_rec=20.0, tau_facil=400.0))


def quantal(sim):
    begin(sim)
    source = sim.Population(1, sim.SpikeSourceArray(spike_times=trains(4, 1, 8, end=50)))
    cells = sim.Population(1000, sim.IF_curr_exp())
    synapse = sim.MultiQuantalSynapse(weight=0.2, delay=1.0, U=0.2, n=6, tau_rec=30.0, tau_facil=20.0)
    projection = sim.Projection(source, cells, sim.AllToAllConnector(), synapse)
    if sim.__name__ == "pyNN.nest":  # PyNN would hand it a real for `a`
        projection.nest_connections.set(a=3, u=0.6)
    else:
        projection.initialize(a=3, u=0.6)
    cells.record("v", sampling_interval=2.0)
    sim.run(60)
    v = results(cells)["v"]
    return {"mean": v.mean(axis=1), "deviation": v.std(axis=1)}


case("quantal release, over 1,000 synapses", quantal, mean=0.2, deviation=0.15)


def stdp(sim, dependence, kind="IF_curr_exp", scale=1.0):
    """NEST brings a weight up to date at a source's spike, so the targets stop before the last of those."""
    begin(sim)
    sources = sim.Population(
        6, sim.SpikeSourceArray(spike_times=[np.append(t, 380) for t in trains(5, 6, 60)])
    )
    cells = sim.Population(4, getattr(sim, kind)())
    sim.DCSource(amplitude=1.5, start=1.0, stop=280.0).inject_into(cells)
    synapse = sim.STDPMechanism(
        sim.SpikePairRule(tau_plus=15.0, tau_minus=30.0, A_plus=0.05, A_minus=0.03),
        getattr(sim, dependence)(w_max=0.2 * scale),
        weight=0.1 * scale,
        delay="0.1 + 1.3 * d",
    )
    projection = sim.Projection(sources, cells, sim.AllToAllConnector(), synapse)
    cells.record(["v", "spikes"])
    sim.run(400)
    return {**results(cells), "weights": projection.get("weight", "array")}


for dependence in (
    "AdditiveWeightDependence",
    "MultiplicativeWeightDependence",
    "AdditivePotentiationMultiplicativeDepression",
    "GutigWeightDependence",
):
    case(f"STDP with {dependence}", partial(stdp, dependence=dependence))


def network(sim):
    """With PyNN's random numbers, which every simulator is to turn into the same network."""
    begin(sim)
    rng = NumpyRNG(seed=7)

    def uniform(low, high):
        return RandomDistribution("uniform", (low, high), rng=rng)

    kind = sim.IF_curr_exp(i_offset=uniform(0.7, 1.0), tau_refrac=2.0, tau_syn_I=8.0)
    exciting, inhibiting = sim.Population(80, kind), sim.Population(20, kind)
    cells = exciting + inhibiting
    cells.initialize(v=uniform(-65, -50))
    made = [
        sim.Projection(
            *ends, connector, sim.StaticSynapse(weight=weight, delay=delay), receptor_type=receptor
        )
        for *ends, connector, weight, delay, receptor in (
            (
                exciting,
                cells,
                sim.FixedProbabilityConnector(0.1, rng=rng),
                uniform(0.01, 0.1),
                uniform(0.2, 3),
                "excitatory",
            ),
            (
                inhibiting,
                exciting[10:],
                sim.FixedNumberPreConnector(5, rng=rng),
                -0.2,
                "0.1 + d / 33",
                "inhibitory",
            ),
            (inhibiting, inhibiting, sim.FixedNumberPostConnector(3, rng=rng), -0.1, 1.0, "inhibitory"),
        )
    ]
    cells.record("spikes")
    sim.run(200)
    weights = np.concatenate([np.nan_to_num(p.get("weight", "array")).ravel() for p in made])
    return {"spikes": np.concatenate([results(p)["spikes"] for p in cells.populations]), "weights": weights}


case("a random network", network)

if __name__ == "__main__":
    module, file, *names = sys.argv[1:]
    simulator, found = importlib.import_module(module), {}
    if module == "pyNN.nest":  # PyNN 0.13 lacks these names, and so cannot run the two cells there
        simulator.IF_curr_delta.variable_map, simulator.IF_curr_delta.scale_factors = {"v": "V_m"}, {"v": 1}
        simulator.IF_cond_exp_gsfa_grr.variable_map |= {"g_r": "g_rr", "g_s": "g_sfa"}
    for name in names:
        try:
            found[name] = CASES[name][0](simulator)
        except Exception as error:
            found[name] = f"{module}: {type(error).__name__}: {error}"
    with open(file, "wb") as output:
        pickle.dump(found, output)
