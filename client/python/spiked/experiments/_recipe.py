"""Everything that decides an experiment's result, in a form that survives as JSON."""

from __future__ import annotations

import json
import math
from dataclasses import asdict, dataclass, fields, replace
from typing import Any

import numpy as np
import pandas as pd

from spiked.errors import InvalidError, UnsupportedError
from spiked.graph import Graph
from spiked.jobs import Condition
from spiked.models import ExpLIF
from spiked.selection import Selection

VERSION = 1
CONTROL = "(none)"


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
    candidates: list[tuple[str, list[int]]]  # labels and ids; the first is the control

    @property
    def conditions(self) -> int:
        return len(self.candidates) or math.prod(len(stimulus.rates_hz) for stimulus in self.stimuli)

    def condition(self, number: int, driven: list[Selection]) -> Condition:
        """`driven` holds the neurons of each stimulus."""
        if self.candidates:
            return Condition(silenced=self.candidates[number][1] or None)
        return Condition(poisson=dict(zip(driven, self._rates(number), strict=True)))

    def _rates(self, number: int) -> list[float]:
        levels = np.unravel_index(number, [len(stimulus.rates_hz) for stimulus in self.stimuli])
        return [stimulus.rates_hz[level] for stimulus, level in zip(self.stimuli, levels, strict=True)]

    def factors(self) -> pd.DataFrame:
        """A row for each condition, with what sets it apart."""
        if self.candidates:
            return pd.DataFrame({"silenced": [label for label, _ in self.candidates]})
        rates = [self._rates(number) for number in range(self.conditions)]
        return pd.DataFrame(rates, columns=[stimulus.column for stimulus in self.stimuli])

    def on(self, graph: Graph) -> Recipe:
        """The same experiment on this graph, which must have all the neurons that it names."""
        lists = [self.silenced, self.record or [], *(stimulus.ids for stimulus in self.stimuli)]
        lists += [ids for ids, _ in self.poisson] + [ids for _, ids in self.candidates]
        graph.indices([neuron for ids in lists for neuron in ids])
        return replace(self, graph_name=graph.name, graph_digest=graph.digest)

    def to_json(self) -> str:
        return json.dumps({"version": VERSION, **asdict(self)}, default=lambda value: value.item())

    @classmethod
    def from_json(cls, text: str) -> Recipe:
        try:
            stored = json.loads(text)
            if stored["version"] > VERSION:
                raise UnsupportedError("this result was made by a newer spiked")
            values = {field.name: stored[field.name] for field in fields(cls)}
            values["model"] = ExpLIF(**values["model"])
            values["stimuli"] = [Stimulus(**stimulus) for stimulus in values["stimuli"]]
        except (ValueError, KeyError, TypeError) as error:
            raise InvalidError(f"this is not an experiment's recipe: {error!r}") from None
        return cls(**values)


def draw_seeds(graph: Graph, model: ExpLIF, seed: int, trials: int) -> list[int]:
    """The seeds of a batch's trials, as the daemon draws them."""
    return [trial.seed for trial in graph.trials(model, steps=1, trials=trials, seed=seed, counts=False)]
