"""The parts of a description: each population or projection with its stages."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from enum import IntEnum, auto
from typing import Any

from spiked.descriptions import Description, Neuron
from spiked.v1 import description_pb2 as pb


class Phase(IntEnum):
    """The order of a step. Step k runs from the time k * dt, and its spikes are dated at its end."""

    SAMPLE = auto()
    CLEAR_CURRENTS = auto()
    CURRENTS = auto()
    UPDATE = auto()
    AFTER_UPDATE = auto()
    TARGET_EVENTS = auto()
    STATIC_SYNAPSES = auto()  # next to each other, they share their sums
    OTHER_SYNAPSES = auto()
    FINISH = auto()


@dataclass(eq=False)
class Part:
    """`cursors` name state that points into its tables, and is right only for the step it was made for."""

    message: Any  # a pb.Population or a pb.Projection
    stages: list[tuple[Phase, pb.Stage]] = field(default_factory=list)
    cursors: Sequence[str] = ()

    @property
    def name(self) -> str:
        return str(self.message.name)

    def add(self, phase: Phase, label: str, code: str, **options: Any) -> None:
        self.stages.append((phase, pb.Stage(owner=self.name, label=label, code=code, **options)))

    def delays(self) -> list[pb.Field]:
        """A projection's delays, and the fields that they are computed from."""
        return [field for field in self.message.fields if "delay" in field.name]

    def triggered(self) -> Iterator[tuple[tuple[str, str], pb.Stage]]:
        """The stages that an event triggers on edges, each after that event's population and name."""
        for _, stage in self.stages:
            if stage.over in (pb.OVER_SOURCE_EVENT, pb.OVER_TARGET_EVENT):
                end = self.message.sources if stage.over == pb.OVER_SOURCE_EVENT else self.message.targets
                yield (end.population, stage.event or "spike"), stage


def population_part(name: str, size: int, model: Neuron, dt: float) -> Part:
    alone = Description(dt)
    alone.population(name, size, model)
    message = alone.message()
    early = ("refractory", "update", "threshold")
    stages = [(Phase.UPDATE if stage.label in early else Phase.FINISH, stage) for stage in message.stages]
    return Part(message.populations[0], stages)


def first_neurons(parts: Iterable[Part]) -> dict[str, int]:
    """Each population's place in the graph."""
    places, first = {}, 0
    for part in parts:
        if isinstance(part.message, pb.Population):
            places[part.name] = first
            first += part.message.count
    return places


def assembled(parts: Sequence[Part], dt: float, seed: int) -> pb.Description:
    message, places = pb.Description(dt_ms=dt, seed=seed), first_neurons(parts)
    for part in parts:
        if part.name in places:
            message.populations.append(part.message)
            message.populations[-1].first = places[part.name]
        else:
            message.projections.append(part.message)
    stages = sorted((each for part in parts for each in part.stages), key=lambda each: each[0])
    message.stages.extend(stage for _, stage in stages)
    return message
