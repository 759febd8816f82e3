"""The neuron of a variant. It has statements only for the changes that are used, so the rest cost nothing."""

from __future__ import annotations

from spiked.descriptions import Field, Neuron
from spiked.models import ExpLIF

from ._changes import Changes

PARAMETERS = {
    "tau_m_ms": "ms",
    "tau_s_ms": "ms",
    "rest": "mV",
    "reset": "mV",
    "threshold": "mV",
    "refractory_ms": "ms",
    "per_synapse": "mV",
    "per_event": "mV",
}


def neuron(base: ExpLIF, changes: Changes) -> Neuron:
    given = changes.parameters
    parameters = {
        name: Field(given.get(name, getattr(base, name)), unit) for name, unit in PARAMETERS.items()
    }
    parameters |= {name: Field(values) for name, values in given.items() if name not in PARAMETERS}
    state = {"v": Field("rest", "mV"), "g": Field(0, "mV"), "arrived": Field(0, "synapses")}
    update = [
        "leak = exp(-dt / tau_m_ms);  fade = exp(-dt / tau_s_ms)",
        "couple = dt / tau_m_ms * max(leak, fade) * exprel(-abs(dt / tau_m_ms - dt / tau_s_ms))",
    ]
    inputs = ["g += arrived * per_synapse if awake", "arrived = 0"]
    drive, kicks = "input_drive", "per_event * binomial(1, input_rate * dt / 1000) + input_events"
    leak, synaptic, noise = "leak", "g * couple", ""
    after, reset, finish = ["g *= fade if awake"], ["v = reset", "g = 0"], ""

    if "adaptation_jump" in given:
        state["adaptation"] = Field(0, "mV")
        drive += " - adaptation"
        after.append("adaptation *= exp(-dt / adaptation_ms)")
        reset.append("adaptation += adaptation_jump")
    if changes.junctions:
        parameters["coupled"] = Field(0, "mV")
        drive += " + coupled"
    if "excitatory_mv" in given:
        for kind, name in (("excitation", "excitatory_mv"), ("inhibition", "inhibitory_mv")):
            parameters[name] = Field(given[name], "mV", unchecked=True)  # infinite for a plain current
            parameters[f"per_{kind}"] = Field(f"1 / ({name} - rest)")
        # With the conductances held for one step, this is exact, and so stable however large they are.
        state |= {"g_inh": Field(0, "mV"), "arrived_inh": Field(0, "synapses")}
        update.append("shunt = -couple * (g * per_excitation + g_inh * per_inhibition)")
        leak, synaptic = "leak * exp(shunt)", "(g + g_inh) * couple * exprel(shunt)"
        inputs += ["g_inh += arrived_inh * per_synapse if awake", "arrived_inh = 0"]
        after.append("g_inh *= fade if awake")
        reset.append("g_inh = 0")
    if "noise_mv" in given:
        noise = " + noise_mv * sqrt(1 - leak * leak) * normal()"
    for k, (rates, weights) in enumerate(changes.backgrounds):
        parameters |= {f"background_hz_{k}": Field(rates, "Hz"), f"background_mv_{k}": Field(weights, "mV")}
        kicks += f" + background_mv_{k} * poisson(background_hz_{k} * dt / 1000)"
    threshold = "v > threshold"
    if "release_hz" in given:
        state["release"] = Field(0, "spikes")
        threshold += " and release_hz == 0"
        finish = (
            "release = release_hz * dt / 1000 * clip((v - release_from) / (release_to - release_from), 0, 1)"
        )

    update.append(f"v = rest + (v - rest) * {leak} + {synaptic} + ({drive}) * (1 - leak){noise} if awake")
    return Neuron(
        parameters=parameters,
        state=state,
        update="\n".join(update + after),
        threshold=threshold,
        reset="\n".join(reset),
        # The model's refractory period includes the step of the spike.
        refractory="where(input_waiver, 0, max(refractory_ms - dt, 0))",
        target="arrived",
        inputs="\n".join([*inputs, f"v += {kicks} if awake"]),
        finish=finish,
    )
