"""Populations: neurons that share a model, and parts of them."""

from __future__ import annotations

import re
from dataclasses import dataclass, field, replace
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray

from spiked._arguments import text
from spiked._arrays import numbers, pack
from spiked._hints import near
from spiked.errors import InvalidError
from spiked.selection import Selection
from spiked.v1 import description_pb2 as pb

from ._fields import Field, Value, bracketed, check_named_bounds, checked, extent
from ._models import Neuron, given_values

if TYPE_CHECKING:
    from spiked.graph import Graph


@dataclass(eq=False)
class Members:
    """All of a population. Its arrays are in the graph's order."""

    name: str
    model: Neuron
    dt_ms: float
    count: int
    first: int  # its place in the graph, unless it is a `selection`
    selection: Selection | None
    parameters: dict[str, Field] = field(default_factory=dict)
    state: dict[str, Field] = field(default_factory=dict)
    backgrounds: dict[str, str] = field(default_factory=dict)  # the field that each adds to

    def target(self, onto: str | None, weights: Value) -> str:
        """The field that takes an input of these weights."""
        name = self.model.target if onto is None else text(onto, "onto")
        if name not in self.state:
            problem = f"has no state {name!r}" if name else "has no target, so onto= must name its state"
            raise InvalidError(f"population {self.name!r} {problem}; {near(name, self.state)}")
        if self.state[name].low == 0 and (extent(weights) or (0, 0))[0] < 0:
            raise InvalidError(
                f"{self.name}.{name} cannot be negative, nor can the weights onto it; "
                "to inhibit, send positive weights onto another field, as with onto='g_inh'"
            )
        return name


def with_target(code: str, name: str) -> str:
    return re.sub(r"(?<![\w.])target\b", name, code)


class Population:
    """A population, or some of it. It serves wherever neurons are wanted.

    Index it by position, slice or mask, or with a selection of its graph.
    """

    _is_selection = True

    def __init__(self, whole: Members, positions: NDArray[np.uint32]) -> None:
        self.name = whole.name
        self._whole = whole
        self._positions = positions

    def __len__(self) -> int:
        return len(self._positions)

    def __getitem__(self, where: int | slice | NDArray[Any] | list[int] | Selection) -> Population:
        if isinstance(where, Selection):
            return Population(self._whole, self._positions_of(where))
        if not isinstance(where, slice):
            numbers(where, "a population's index")
        return Population(self._whole, np.ravel(self._positions[where]))

    def _positions_of(self, chosen: Selection) -> NDArray[np.uint32]:
        if self._whole.selection is None:
            raise InvalidError(f"population {self.name!r} was made from a size, so index it by position")
        members = self._whole.selection
        indices = members.graph.indices(chosen)
        if (outside := ~np.isin(indices, members.indices[self._positions])).any():
            raise InvalidError(f"neuron {chosen.ids[outside][0]} is not among {self!r}")
        return np.searchsorted(members.indices, indices).astype(np.uint32)

    def _in_graph(self, graph: Graph) -> NDArray[np.int32]:
        whole = self._whole
        if whole.selection is not None:
            return graph.indices(whole.selection[self._positions])
        if "population" in graph.annotations:
            group = graph.group(self.name).indices
            if (group[0], len(group)) != (whole.first, whole.count):
                raise InvalidError(
                    f"population {self.name!r} of graph {graph.name!r} is another description's"
                )
        return graph.at(self._positions + np.uint32(whole.first)).indices

    @property
    def _ascends(self) -> bool:
        return bool((self._positions[1:] > self._positions[:-1]).all())

    def _distinct(self) -> NDArray[np.uint32]:
        distinct = self._positions if self._ascends else np.unique(self._positions)
        if len(distinct) != len(self) or not len(self):
            raise InvalidError(f"{self!r} must hold at least one neuron, and none twice")
        return distinct

    def _end(self) -> pb.End:
        members = self._distinct()
        if members[-1] - members[0] + 1 == len(members):
            return pb.End(population=self.name, first=int(members[0]), count=len(members))
        return pb.End(population=self.name, members=pack(members))

    def set(self, /, **values: Value | Field) -> None:
        """Gives these neurons other parameters or first state, in networks that are made from now on."""
        whole = self._whole
        parameters, state = dict(whole.parameters), dict(whole.state)
        for name, new in given_values({**parameters, **state}, values).items():
            self._assign(parameters, state, name, new)
        check_named_bounds({**parameters, **state}, self.name)
        whole.parameters, whole.state = parameters, state

    def _assign(self, parameters: dict[str, Field], state: dict[str, Field], name: str, new: Field) -> None:
        whole, owner = self._whole, parameters if name in parameters else state
        new = checked(new, f"{self.name}.{name}", len(self), whole.dt_ms)
        is_array = isinstance(new.value, np.ndarray) and new.value.ndim
        if len(self._distinct()) == whole.count and (new.table or not is_array):
            owner[name] = new
            return
        if new.table or new.shared:
            raise InvalidError(f"{self.name}.{name} has one value for the whole population")
        old = owner[name].value if len(self) < whole.count else np.zeros(())
        value = self._spread(new.value, old)
        if not (isinstance(old, np.ndarray) and isinstance(new.value, np.ndarray)):
            # Only the daemon can evaluate one of the two, so it chooses between them.
            def term(part: Any, kind: Any = new.type) -> str:
                if not isinstance(part, np.ndarray):
                    return bracketed(str(part))
                hidden = f"_{name}_{len(parameters)}"
                parameters[hidden] = Field(part, type=kind, unchecked=new.unchecked)
                return hidden

            chosen = self._spread(np.ones((), np.uint8), 0)
            value = f"where({term(chosen, 'bool')}, {term(value)}, {term(old)})"
        owner[name] = replace(new, value=value)

    def _spread(self, values: Value, others: Any) -> Any:
        """These neurons' numbers in an array for the whole population."""
        if not isinstance(values, np.ndarray):
            return values
        spread = np.zeros(self._whole.count, values.dtype)
        spread[:] = others if isinstance(others, np.ndarray) else 0
        spread[self._positions] = values
        return spread

    def background(
        self, rate_hz: Value, weight: Value, *, onto: str | None = None, name: str = "background"
    ) -> None:
        """Gives each of these neurons a Poisson train of its own, with any number of events in a step.

        For many trains of one weight, give the sum of their rates. The parameters `NAME_rate` and
        `NAME_weight` hold the two values.
        """
        whole, text_name = self._whole, text(name, "name")
        rate, amount = f"{text_name}_rate", f"{text_name}_weight"
        if {rate, amount} & {*whole.parameters, *whole.state}:
            raise InvalidError(f"population {self.name!r} has a background {name!r}; give this one a name")
        target = whole.target(onto, checked(Field(weight), "weight", len(self), whole.dt_ms).value)
        parameters = {**whole.parameters, rate: Field(np.zeros(())), amount: Field(np.zeros(()))}
        self._assign(parameters, whole.state, rate, Field(rate_hz, "Hz", low=0))
        self._assign(parameters, whole.state, amount, Field(weight, whole.state[target].unit))
        whole.parameters = parameters
        whole.backgrounds[name] = target

    def __repr__(self) -> str:
        return f"<{len(self)} neurons of population {self.name!r}>"
