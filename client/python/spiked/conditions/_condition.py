"""A condition, as users give it."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any, TypeAlias

from numpy.typing import ArrayLike

from spiked import selection
from spiked._arguments import by_key
from spiked._arrays import reals
from spiked.inputs import Change, Input, Poisson, Reward, Silence, definitions
from spiked.models import Model
from spiked.selection import Neurons, Selection
from spiked.v1 import input_pb2

if TYPE_CHECKING:
    from spiked.graph import Graph

Values: TypeAlias = "Mapping[str, ArrayLike | Mapping[Any, ArrayLike]]"
"""By name: one value for all, one for each, or a dictionary of either by neurons."""

FirstGains: TypeAlias = "Mapping[tuple[Any, Any], float] | tuple[ArrayLike, ArrayLike]"
"""Factors by `(sources, targets)`, where None stands for all neurons; or a pair of edges and factors."""


@dataclass(frozen=True, eq=False, kw_only=True)
class Condition:
    """What a trial gets, after what its batch gives to all.

    `poisson` has rates in Hz by neurons. It is the protocol of Shiu et al., in which the driven neurons have
    no refractory period. `changes` land as they would on a network. `model` stands in for the batch's, and
    `parameters`, `state` and `gains` change whichever model the trial has.
    """

    poisson: Mapping[Any, ArrayLike] = field(default_factory=dict)
    silenced: Neurons | None = None
    inputs: Mapping[str, Input] = field(default_factory=dict)
    changes: Iterable[Change | Reward] = ()
    model: Model | None = None
    parameters: Values = field(default_factory=dict)
    state: Values = field(default_factory=dict)
    gains: FirstGains | None = None

    def __post_init__(self) -> None:
        if isinstance(self.changes, Iterator):  # or a second batch would find none
            object.__setattr__(self, "changes", list(self.changes))

    @property
    def _has_no_inputs(self) -> bool:
        """False too for anything but the defaults' own types, which must then be checked."""
        given: tuple[object, ...] = self.poisson, self.inputs, self.changes
        return self.silenced is None and tuple(map(type, given)) == (dict, dict, tuple) and not any(given)

    def _inputs(self, graph: Graph, dt_ms: float, prefix: str) -> list[input_pb2.Input]:
        inputs: dict[str, Input] = {}
        for k, (neurons, rates) in enumerate(by_key(self.poisson, "poisson")):
            if not isinstance(neurons, Selection):
                neurons = graph.at(selection.resolve(graph, neurons, "each key of poisson"))
            inputs[f"{prefix}poisson-{k}"] = Poisson(
                neurons, reals(rates, "poisson's rates"), refractory=False
            )
        if self.silenced is not None and len(silenced := selection.resolve(graph, self.silenced, "silenced")):
            inputs[f"{prefix}silenced"] = Silence(
                graph.all if self.silenced is graph.all else graph.at(silenced)
            )
        return definitions(graph, dt_ms, inputs) + definitions(graph, dt_ms, self.inputs)
