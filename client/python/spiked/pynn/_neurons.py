"""A population of neurons as a part of a description, with its currents, backgrounds and samples."""

from __future__ import annotations

from dataclasses import dataclass, replace
from typing import Any

from spiked.descriptions import Field, Neuron

from ._backgrounds import Background
from ._parts import Part, Phase, population_part
from ._receptors import Receptor
from ._traces import Trace
from ._values import field_name

SAMPLE = "sample"


@dataclass(frozen=True)
class Surroundings:
    """What a population's part depends on, besides the population."""

    is_merged: bool  # its two currents are the one field `isyn`
    is_coupled: bool  # by electrical synapses
    backgrounds: tuple[Background, ...]
    sampled: str  # the variable that it copies to `sample`, if any


def receptors_of(population: Any, is_merged: bool) -> dict[str, Receptor]:
    receptors: dict[str, Receptor] = population.celltype._receptors()
    return (
        dict.fromkeys(receptors, replace(receptors["excitatory"], value="isyn")) if is_merged else receptors
    )


def neurons_part(population: Any, around: Surroundings, dt: float, step: int) -> Part:
    kind, receptors = population.celltype, receptors_of(population, around.is_merged)
    distinct, initial = list(dict.fromkeys(receptors.values())), dict(population._initial)
    if around.is_merged:
        initial["isyn"] = initial.pop("isyn_exc") + initial.pop("isyn_inh")
    units = kind.units
    parameters = {
        field_name(name): Field(values, units.get(name, ""), unchecked=name == "v_thresh")
        for name, values in kind._constants(population._values).items()
    }
    state = {receptor.target: Field() for receptor in distinct}
    state |= {field_name(name): Field(values, units.get(name, "")) for name, values in initial.items()}
    stages = []
    if around.sampled:
        state[SAMPLE] = Field()
        stages.append((Phase.SAMPLE, SAMPLE, f"{SAMPLE} = {around.sampled}"))
    if is_injected := around.is_coupled or bool(population._currents):
        state["injected"] = Field(0, "nA")
        stages.append((Phase.CLEAR_CURRENTS, "currents", "injected = 0"))
    for shared in population._currents:
        code, own_parameters, own_state = shared.statements(step)
        parameters, state = parameters | own_parameters, state | own_state
        stages.append((Phase.CURRENTS, shared.name, code))
    for background in around.backgrounds:
        code, own_parameters = background.statement(receptors[background.projection.receptor_type])
        parameters |= own_parameters
        stages.append((Phase.FINISH, background.source._name, code))
    membrane = kind._membrane(distinct, dt, population._values)
    model = membrane.changed(
        parameters=parameters,
        state=state,
        update=f"current = i_offset + input_drive{' + injected' * is_injected}\n{membrane.update}",
        inputs=f"{distinct[0].target} += input_events",
    )
    part = population_part(population._name, population.size, model, dt)
    part.cursors = [
        f"{shared.name}_next" for shared in population._currents if f"{shared.name}_next" in state
    ]
    for stage in stages:
        part.add(*stage)
    return part


def sampler_part(name: str, trace: Trace, dt: float) -> Part:
    """A run traces only one name, so each further variable is copied to a population of its own."""
    model = Neuron(parameters={"of": Field(trace.positions, type="i32")}, state={SAMPLE: 0})
    part = population_part(name, len(trace.positions), model, dt)
    part.add(Phase.SAMPLE, SAMPLE, f"{SAMPLE} = {trace.population._name}.{trace.variable}[of]")
    return part
