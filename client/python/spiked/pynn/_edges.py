"""One piece of a projection as a part of a description: its fields, delays and stages."""

from __future__ import annotations

from dataclasses import replace
from typing import Any

from pyNN.random import RandomDistribution

from spiked.descriptions import Field, Synapse
from spiked.descriptions._fields import checked, messages
from spiked.v1 import description_pb2 as pb

from ._parts import Part, Phase
from ._receptors import Receptor
from ._rules import Piece
from ._spike_sources import extra_event
from ._synapses import StaticSynapse
from ._values import Values, nearest_steps, renamed

_MOST_REPEATED_DIGITS = 4


def _delays(delay: Any, fraction: Any, receptor: Receptor, dt: float) -> dict[str, Field]:
    """In steps. A synapse that learns has a dendritic `fraction`, and a delay from its target too."""
    early = receptor.early_steps
    delays: dict[str, Any]
    if isinstance(delay, str):
        # The remainder turns a delay of under a step into one that the daemon refuses.
        delays = {"delay_steps": f"(int(floor({delay} * {1 / dt!r} + 0.5)) - 1) % 1000000 + 1"}
    else:
        delays = {"delay_steps": nearest_steps(delay, dt)}
    if early:
        delays["early_delay_steps"] = "delay_steps - 1"
    if fraction is not None:
        delays["back_delay_steps"] = f"max(round(2 * dendritic_delay_fraction * delay_steps) - {early}, 0)"
    return {name: Field(value, "steps", type="i32") for name, value in delays.items()}


def _fields(
    projection: Any, piece: Piece, values: Values, model: Synapse, receptor: Receptor, is_large: bool
) -> list[pb.Field]:
    dt, expressions = projection._state.dt, projection._expressions
    constants = {name: Field(table, table=True) for name, table in piece.tables.items()}
    state = dict(model.state)
    for name in dict.fromkeys([*projection.synapse_type.get_parameter_names(), *values]):
        value = expressions[name] if name not in values else values[name]
        if not isinstance(value, str) and value.ndim:
            value = value[piece.where]
        if name in values and name in expressions and _draws(projection, name):
            constants[f"former_{name}"] = Field("uniform()", shared=True)  # later draws keep their streams
        if name == "delay":
            delays = _delays(value, values.get("dendritic_delay_fraction"), receptor, dt)
            constants |= delays
        elif name in state and isinstance(value, str):  # a constant keeps its draws through a reset
            constants[f"first_{name}"], state[name] = Field(value, shared=False), Field(f"first_{name}")
        elif name in state:
            state[name] = Field(value)
        else:
            constants[name] = Field(value, shared=False if isinstance(value, str) else None)
    # Weights are summed faster if all that reach a neuron have 32 bits.
    if is_large and type(projection.synapse_type) is StaticSynapse:
        constants["weight"] = replace(constants["weight"], type="f32")
    if "delay" in expressions and "delay" not in values:
        constants["delay_steps"] = replace(constants["delay_steps"], shared=False)
    typed = [
        {n: checked(f, f"{piece.name}.{n}", None, dt) for n, f in own.items()} for own in (constants, state)
    ]
    return messages(*typed)


def _draws(projection: Any, name: str) -> bool:
    return isinstance(projection.synapse_type.parameter_space[name].base_value, RandomDistribution)


def projection_part(
    projection: Any, piece: Piece, values: Values, receptor: Receptor, digits: int, is_large: bool
) -> Part:
    """`digits` counts its source's extra events. It is `large` if any rule leads to its targets."""
    model = projection.synapse_type._synapse(receptor)
    fields = _fields(projection, piece, values, model, receptor, is_large)
    part = Part(pb.Projection(name=piece.name, fields=fields, **piece.wiring))
    for end, flow in model.sums.items():
        part.add(Phase.CURRENTS, "gap junctions", f"{end} += {flow}")
    if model.on_target:
        part.add(
            Phase.TARGET_EVENTS,
            "on_target",
            model.on_target,
            over=pb.OVER_TARGET_EVENT,
            delay="back_delay_steps",
        )
    if not model.on_source:
        return part
    code = renamed(model.on_source, target=f"{receptor.target}_post")
    is_static = type(projection.synapse_type) is StaticSynapse
    if not is_static and digits > _MOST_REPEATED_DIGITS:
        raise NotImplementedError(
            f"{projection!r}: its source may fire over {2**_MOST_REPEATED_DIGITS} times in a step, "
            "which only static synapses take"
        )
    phase = Phase.STATIC_SYNAPSES if is_static else Phase.OTHER_SYNAPSES
    delay = "early_delay_steps" if receptor.early_steps else "delay_steps"
    part.add(phase, "on_source", code, over=pb.OVER_SOURCE_EVENT, delay=delay)
    for digit in range(digits):
        several = f"{code} * {2**digit}" if is_static else "\n".join([code] * 2**digit)
        part.add(
            phase, "on_source", several, over=pb.OVER_SOURCE_EVENT, delay=delay, event=extra_event(digit)
        )
    return part
