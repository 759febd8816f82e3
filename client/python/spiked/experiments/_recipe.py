"""Everything that decides an experiment's result, in a form that survives as JSON."""

from __future__ import annotations

import copy
import json
import math
from dataclasses import asdict, dataclass, fields, replace
from typing import Any

import numpy as np
from google.protobuf import json_format

from spiked._arrays import fill, unpack
from spiked._identity import Identities, Numbering, find_graph
from spiked.conditions import Condition
from spiked.errors import InvalidError, UnsupportedError
from spiked.experiments._requests import check_fits, neuron_lists
from spiked.graph import Graph
from spiked.models import ExpLIF
from spiked.selection import Selection
from spiked.v1 import job_pb2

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
class Levels:
    """The values of an `Axis`."""

    column: str
    values: list[Any]


@dataclass(frozen=True, kw_only=True)
class Recipe:
    """The conditions combine the axes' values with the stimuli's rates, or with the candidates."""

    graph_name: str
    graph_digest: str
    # The models, what every condition gets, and a condition for each combination of the axes' values.
    request: job_pb2.StartJob
    seconds: float
    seed: int
    trial_seeds: list[int]
    record: list[int] | None  # None for every neuron that fires
    axes: list[Levels]
    stimuli: list[Stimulus]
    candidates: list[Candidate]  # the first is the control
    by: str | None  # the annotation whose values label the candidates
    identities: Identities | None  # of all the neurons above; a recipe of version 1 has none

    @property
    def for_each_level(self) -> int:
        """How many consecutive conditions have the same values of the axes."""
        return len(self.candidates) or math.prod(len(stimulus.rates_hz) for stimulus in self.stimuli)

    @property
    def conditions(self) -> int:
        return max(len(self.request.conditions), 1) * self.for_each_level

    def condition(self, number: int, driven: list[Selection]) -> Condition:
        """What it has besides the request's. `driven` holds the neurons of each stimulus."""
        if self.candidates:
            return Condition(silenced=self.candidates[number % self.for_each_level][1] or None)
        return Condition(poisson=dict(zip(driven, self.rates(number), strict=True)))

    def rates(self, number: int) -> list[float]:
        return _combination([stimulus.rates_hz for stimulus in self.stimuli], number % self.for_each_level)

    def values(self, number: int) -> list[Any]:
        return _combination([axis.values for axis in self.axes], number // self.for_each_level)

    def _neurons_in(self, graph: Graph) -> Selection:
        """All that the recipe mentions, going by their ids."""
        lists = [self.record or [], *(stimulus.ids for stimulus in self.stimuli)]
        lists += [ids for _, ids in self.candidates]
        lists += [unpack(neurons.ids).tolist() for neurons in neuron_lists(self.request)]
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

        request, same_neurons = copy.deepcopy(self.request), known.numbering == graph._numbering
        same_edges = self.graph_digest == graph.digest
        check_fits(request, self.graph_name, graph.name, same_edges=same_edges, same_neurons=same_neurons)
        for neurons in neuron_lists(request):
            if not neurons.all:
                fill(neurons.ids, np.array(carried(unpack(neurons.ids).tolist()), np.uint64))
            elif not same_neurons:
                raise InvalidError(
                    f"a condition is for all neurons of {self.graph_name!r}, and {graph.name!r} has others"
                )
        return replace(
            self,
            request=request,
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
        request = json_format.MessageToDict(self.request, preserving_proto_field_name=True)
        stored = {"version": VERSION, **asdict(self), "request": request}
        return json.dumps(stored, default=lambda value: value.item())

    @classmethod
    def from_json(cls, text: str) -> Recipe:
        try:
            stored = json.loads(text)
            if stored["version"] > VERSION:
                raise UnsupportedError("this result was made by a newer spiked")
            if stored["version"] == 1:
                stored |= _from_version_1(stored)
            else:
                stored["request"] = json_format.ParseDict(stored["request"], job_pb2.StartJob())
            values = {field.name: stored[field.name] for field in fields(cls)}
            if known := values["identities"]:
                values["identities"] = Identities(**{**known, "numbering": Numbering(**known["numbering"])})
            values["axes"] = [Levels(**axis) for axis in values["axes"]]
            values["stimuli"] = [Stimulus(**stimulus) for stimulus in values["stimuli"]]
        except (ValueError, KeyError, TypeError, json_format.ParseError) as error:
            raise InvalidError(f"this is not an experiment's recipe: {error!r}") from None
        return cls(**values)


def _combination(lists: list[list[Any]], number: int) -> list[Any]:
    places = np.unravel_index(number, [len(values) for values in lists]) if lists else ()
    return [values[place] for values, place in zip(lists, places, strict=True)]


def _from_version_1(stored: dict[str, Any]) -> dict[str, Any]:
    """It had only Shiu's model, with Poisson input and silenced neurons."""
    request = job_pb2.StartJob(model={"exp_lif": asdict(ExpLIF(**stored["model"]))})
    for k, (ids, rates) in enumerate(stored["poisson"]):
        poisson = request.inputs.add(name=f"poisson-{k}", poisson={"waives_refractory": True})
        fill(poisson.neurons.ids, np.array(ids, np.uint64))
        fill(poisson.poisson.rates_hz, np.array(rates, np.float64))
    if stored["silenced"]:
        fill(
            request.inputs.add(name="silenced", silence={}).neurons.ids,
            np.array(stored["silenced"], np.uint64),
        )
    alone = [(None if [label] == list(map(str, ids)) else label, ids) for label, ids in stored["candidates"]]
    return {"request": request, "axes": [], "candidates": alone, "by": None, "identities": None}


def draw_seeds(graph: Graph, seed: int, trials: int) -> list[int]:
    """The seeds of a batch's trials, as the daemon draws them for any model."""
    return [trial.seed for trial in graph.trials(ExpLIF(), steps=1, trials=trials, seed=seed, counts=False)]
