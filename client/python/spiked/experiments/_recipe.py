"""Everything that decides an experiment's result, in a form that survives as JSON."""

from __future__ import annotations

import json
import math
from dataclasses import asdict, dataclass, fields, replace
from typing import Any

import numpy as np

from spiked._identity import Identities, Numbering, find_graph
from spiked.errors import InvalidError, UnsupportedError
from spiked.graph import Graph
from spiked.jobs import Condition
from spiked.models import ExpLIF
from spiked.selection import Selection

VERSION = 2
CONTROL = "(none)"

Candidate = tuple[str | None, list[int]]
"""A label, or None for a single neuron, and the ids to silence."""


@dataclass(frozen=True, kw_only=True)
class Stimulus:
    """Neurons that get each of these rates in turn. `column` names the rate in the result."""

    column: str
    ids: list[int]
    rates_hz: list[float]


@dataclass(frozen=True, kw_only=True)
class Recipe:
    """The conditions are every combination of the stimuli's rates or, in a screen, the candidates."""

    graph_name: str
    graph_digest: str
    model: ExpLIF
    seconds: float
    seed: int
    trial_seeds: list[int]
    poisson: list[tuple[list[int], Any]]  # ids and rates, in every condition
    silenced: list[int]  # in every condition
    record: list[int] | None  # None for every neuron that fires
    stimuli: list[Stimulus]
    candidates: list[Candidate]  # the first is the control
    by: str | None  # the annotation whose values label the candidates
    identities: Identities | None  # of all the neurons above; a recipe of version 1 has none

    @property
    def conditions(self) -> int:
        return len(self.candidates) or math.prod(len(stimulus.rates_hz) for stimulus in self.stimuli)

    def condition(self, number: int, driven: list[Selection]) -> Condition:
        """`driven` holds the neurons of each stimulus."""
        if self.candidates:
            return Condition(silenced=self.candidates[number][1] or None)
        return Condition(poisson=dict(zip(driven, self.rates(number), strict=True)))

    def rates(self, number: int) -> list[float]:
        levels = np.unravel_index(number, [len(stimulus.rates_hz) for stimulus in self.stimuli])
        return [stimulus.rates_hz[level] for stimulus, level in zip(self.stimuli, levels, strict=True)]

    def _neurons_in(self, graph: Graph) -> Selection:
        """All that the recipe mentions, going by their ids."""
        lists = [self.silenced, self.record or [], *(stimulus.ids for stimulus in self.stimuli)]
        lists += [ids for ids, _ in self.poisson] + [ids for _, ids in self.candidates]
        return graph.select(sorted({neuron for ids in lists for neuron in ids}))

    def written_for(self, graph: Graph) -> Recipe:
        """With its ids taken as this graph's."""
        identities = Identities.of(self._neurons_in(graph))
        return replace(self, graph_name=graph.name, graph_digest=graph.digest, identities=identities)

    def carried_to(self, graph: Graph) -> Recipe:
        """The same experiment on the same neurons of this graph, which must have them all."""
        known = self.identities or self._recovered_identities(graph)
        new_id = dict(zip(known.ids, known.ids_in(graph), strict=True))

        def carried(ids: list[int]) -> list[int]:
            return [new_id[neuron] for neuron in ids]

        return replace(
            self,
            poisson=[(carried(ids), rates) for ids, rates in self.poisson],
            silenced=carried(self.silenced),
            record=self.record and carried(self.record),
            stimuli=[replace(stimulus, ids=carried(stimulus.ids)) for stimulus in self.stimuli],
            candidates=[(label, carried(ids)) for label, ids in self.candidates],
        ).written_for(graph)

    def _recovered_identities(self, graph: Graph) -> Identities:
        """A recipe of version 1 has only ids, so names must come from the graph that it ran on."""
        if graph._numbering.needs_names and self.graph_digest not in (
            graph.digest,
            graph.metadata.get("shuffled_from"),
        ):
            graph = find_graph(graph.server, self.graph_name, self.graph_digest, None)
        return Identities.of(self._neurons_in(graph))

    def to_json(self) -> str:
        return json.dumps({"version": VERSION, **asdict(self)}, default=lambda value: value.item())

    @classmethod
    def from_json(cls, text: str) -> Recipe:
        try:
            stored = json.loads(text)
            if stored["version"] > VERSION:
                raise UnsupportedError("this result was made by a newer spiked")
            if stored["version"] == 1:
                alone = [
                    (None if [label] == list(map(str, ids)) else label, ids)
                    for label, ids in stored["candidates"]
                ]
                stored |= {"candidates": alone, "by": None, "identities": None}
            values = {field.name: stored[field.name] for field in fields(cls)}
            if known := values["identities"]:
                values["identities"] = Identities(**{**known, "numbering": Numbering(**known["numbering"])})
            values["model"] = ExpLIF(**values["model"])
            values["stimuli"] = [Stimulus(**stimulus) for stimulus in values["stimuli"]]
        except (ValueError, KeyError, TypeError) as error:
            raise InvalidError(f"this is not an experiment's recipe: {error!r}") from None
        return cls(**values)


def draw_seeds(graph: Graph, model: ExpLIF, seed: int, trials: int) -> list[int]:
    """The seeds of a batch's trials, as the daemon draws them."""
    return [trial.seed for trial in graph.trials(model, steps=1, trials=trials, seed=seed, counts=False)]
