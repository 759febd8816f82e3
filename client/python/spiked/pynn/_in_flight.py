"""Spikes on their way while projections are added or delays change.

The daemon keeps such spikes as each neuron's history of events, which new edges and delays would read too.
So that history moves to an event that never happens again, and copies of the old stages deliver it.
"""

from __future__ import annotations

from collections.abc import Callable, Mapping
from dataclasses import dataclass

from spiked._arrays import pack
from spiked.v1 import description_pb2 as pb

from ._parts import Part
from ._values import Array, Values


@dataclass(eq=False)
class Draining:
    """One former event. Each stage on it comes with its own copy of the delays."""

    population: str
    event: str
    until: int
    stages: list[tuple[pb.Stage, pb.Field]]

    @property
    def history(self) -> str:
        return f"{self.population}.{self.event}.history"

    def add_to(self, message: pb.Description) -> None:
        next(p for p in message.populations if p.name == self.population).events.append(self.event)
        message.stages.insert(0, pb.Stage(owner=self.population, code=f"{self.event} = false"))
        for stage, delays in self.stages:
            next(p for p in message.projections if p.name == stage.owner).fields.append(delays)
            beside = (stage.owner, stage.over)
            place = next(k for k, other in enumerate(message.stages) if (other.owner, other.over) == beside)
            message.stages.insert(place, stage)


def set_aside(
    draining: list[Draining],
    old: Mapping[str, Part],
    new: Mapping[str, Part],
    state: Values,
    read: Callable[[str], Array],
    step: int,
) -> list[Draining]:
    """What drains from this step on. It moves histories in `state`, and may `read` the old delays."""
    changed = {name for name, part in new.items() if name not in old or old[name].delays() != part.delays()}
    draining = [each for each in draining if each.until > step]
    for population, event in dict.fromkeys(
        key for name in sorted(changed) for key, _ in new[name].triggered()
    ):
        history = state.pop(f"{population}.{event}.history", None)
        if history is None or not history.any():
            continue
        steps = 32 * len(history) // old[population].message.count
        former = Draining(population, f"{event}_before_{step}", step + steps, [])
        for stage in (
            s for part in old.values() for key, s in part.triggered() if key == (population, event)
        ):
            copy = pb.Stage(event=former.event, delay=f"{stage.delay}_of_{former.event}")
            copy.owner, copy.over, copy.label, copy.code = stage.owner, stage.over, stage.label, stage.code
            delays = pb.Field(name=copy.delay, type=pb.FIELD_TYPE_I32, constant=True, expression=stage.delay)
            delays.shared = next(f.shared for f in old[stage.owner].delays() if f.name == stage.delay)
            former.stages.append((copy, delays))
        state[former.history] = history
        draining.append(former)
    for stage, delays in (pair for each in draining for pair in each.stages):
        if stage.owner in changed and delays.HasField("expression"):
            delays.values.CopyFrom(pack(read(f"{stage.owner}.{delays.expression}")))
    return draining
