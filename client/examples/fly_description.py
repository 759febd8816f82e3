"""The whole-brain model of Shiu et al. 2024 as a description, for you to change.

python fly_description.py [GRAPH] tastes sugar on a running daemon's graph, by default "flywire". As written,
it fires as spiked.ExpLIF() does, but for the random numbers of its Poisson input.
"""

import sys

import spiked
from spiked.descriptions import Field, Neuron, synapses, wiring

FLY_NEURON = Neuron(
    parameters={
        "tau_m": Field(20, "ms"),
        "tau_s": Field(5, "ms"),
        "threshold": Field(7, "mV"),  # above rest, as all potentials here
        "t_ref": Field(2.1, "ms"),  # the paper's 2.2 ms includes the step of the spike
        "per_synapse": Field(0.275, "mV"),
        "per_event": Field(68.75, "mV"),
    },
    state={"v": Field(0, "mV"), "g": Field(0, "mV"), "arrived": Field(0, "synapses")},
    update="""
        leak = exp(-dt / tau_m);  fade = exp(-dt / tau_s)
        couple = dt / tau_m * leak * exprel(dt / tau_m - dt / tau_s)
        v = v * leak + g * couple + input_drive * (1 - leak) if awake
        g *= fade if awake
    """,
    threshold="v > threshold",
    reset="v = 0; g = 0",
    refractory="where(input_waiver, 0, t_ref)",
    target="arrived",
    inputs="""
        g += arrived * per_synapse if awake
        arrived = 0
        v += per_event * binomial(1, input_rate * dt / 1000) + input_events if awake
    """,
)


def fly(brain: spiked.Graph) -> spiked.Description:
    description = spiked.Description(dt_ms=0.1)
    cells = description.population("cells", brain.all, FLY_NEURON)
    synapse = synapses.Static(w=Field("graph_weight", "synapses", type="f32"))
    description.projection(cells, cells, wiring.Stored(), synapse, delay_ms=1.8)
    return description


if __name__ == "__main__":
    with spiked.connect() as server:
        brain = server.graph(sys.argv[1] if len(sys.argv) > 1 else "flywire")
        sugar = brain.select(sub_class="sugar/water", side="left")
        print(brain.trials(fly(brain), poisson={sugar: 150}, seconds=1).rates().nlargest(10))
