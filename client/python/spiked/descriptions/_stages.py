"""The statements of every model in a description, in the order of a step."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import replace

import numpy as np

from spiked.v1 import description_pb2 as pb

from ._fields import Field, bracketed
from ._population import Members, with_target
from ._projection import DELAY, Projection

REFRACTORY_STATE = {
    "awake": Field(np.ones((), np.uint8), type="bool"),
    "refractory": Field(np.zeros((), np.int32), "steps", type="i32"),
}


def summed_fields(members: Members, projections: Sequence[Projection]) -> list[str]:
    sums = (each for projection in projections for each in projection._sums())
    return list(dict.fromkeys(name for owner, name, _ in sums if owner is members))


def fields_of(
    members: Members, projections: Sequence[Projection]
) -> tuple[dict[str, Field], dict[str, Field]]:
    """Its parameters and its state. A parameter that a projection sums into becomes state."""
    parameters, state = dict(members.parameters), dict(members.state)
    for name in summed_fields(members, projections):
        if name in parameters:
            state[name] = replace(parameters.pop(name), shared=None)
    return parameters, state


def stages(populations: Sequence[Members], projections: Sequence[Projection]) -> list[pb.Stage]:
    return [stage for stage in _step(populations, projections) if stage.code]


def _step(populations: Sequence[Members], projections: Sequence[Projection]) -> Iterator[pb.Stage]:
    for members in populations:
        code = "\n".join(f"{name} = 0" for name in summed_fields(members, projections))
        yield pb.Stage(owner=members.name, label="sums", code=code)
    for projection in projections:
        for _, _, statement in projection._sums():
            yield pb.Stage(owner=projection.name, label="sums", code=statement)
    for projection in projections:
        every = max(round(projection.model.period_ms / projection._dt_ms), 1)
        yield _of_synapse(projection, "update", pb.OVER_ALL, every=every)
        yield _of_synapse(projection, "after_update", pb.OVER_ONCE, every=every)
    for members in populations:
        yield from _before_spikes(members)
    # Static synapses share their sums if their stages are next to each other.
    for projection in sorted(projections, key=lambda projection: bool(projection.model.state)):
        yield _of_synapse(projection, "on_source", pb.OVER_SOURCE_EVENT, delay=DELAY)
    for projection in projections:
        yield _of_synapse(projection, "on_target", pb.OVER_TARGET_EVENT)
    for members in populations:
        yield from _after_spikes(members)


def _of_synapse(
    projection: Projection, part: str, over: pb.Over, every: int = 0, delay: str = ""
) -> pb.Stage:
    code = with_target(getattr(projection.model, part), projection._onto or "target")
    return pb.Stage(owner=projection.name, over=over, label=part, code=code, every=every, delay=delay)


def _before_spikes(members: Members) -> Iterator[pb.Stage]:
    model, owner = members.model, members.name
    if model.refractory:
        yield pb.Stage(
            owner=owner, label="refractory", code="awake = refractory <= 0; refractory -= not awake"
        )
    yield pb.Stage(owner=owner, label="update", code=model.update)
    if model.threshold:
        test = f"awake and {bracketed(model.threshold)}" if model.refractory else model.threshold
        yield pb.Stage(owner=owner, label="threshold", code=f"spike = {test}")


def _after_spikes(members: Members) -> Iterator[pb.Stage]:
    model, owner = members.model, members.name
    for name, target in members.backgrounds.items():
        code = f"{target} += {name}_weight * poisson({name}_rate * dt / 1000)"
        yield pb.Stage(owner=owner, label=name, code=code)
    yield pb.Stage(owner=owner, label="inputs", code=with_target(model.inputs, model.target or "target"))
    yield pb.Stage(owner=owner, label="finish", code=model.finish)
    if model.threshold:
        pause = f"\nrefractory = round({bracketed(model.refractory)} / dt)" if model.refractory else ""
        yield pb.Stage(owner=owner, over=pb.OVER_EVENT, label="reset", code=(model.reset + pause).strip())
