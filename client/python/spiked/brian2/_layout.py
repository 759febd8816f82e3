"""Where Brian2's groups and arrays go in a description."""

from __future__ import annotations

from collections.abc import Callable, Container, Hashable, Iterator
from dataclasses import dataclass, field
from itertools import count
from typing import Any

import numpy as np
from brian2 import Subgroup, Synapses
from brian2.core.spikesource import SpikeSource
from numpy.typing import NDArray

from spiked.descriptions._names import RESERVED
from spiked.v1 import description_pb2 as pb

from ._arrays import new_field, stored_type
from ._deferred import ENDS, array_of, overwrite, values_of
from ._recipes import Recipe, Rule, Values
from ._terms import Kind, kind_of

_LONGEST_NAME = 100


def whole_group(group: Any) -> Any:
    return group.source if isinstance(group, Subgroup) else group


def free_name(wanted: str, *taken: Container[str]) -> str:
    plain = wanted.encode("ascii", "replace").decode().replace("?", "_")[:_LONGEST_NAME]
    names = (plain + f"_{k}" * (k > 0) for k in count())
    return next(name for name in names if not any(name in each for each in (RESERVED, *taken)))


@dataclass(eq=False)
class Field:
    """`get` gives the host's values and `put` takes the daemon's. Without `get`, it begins as zeros."""

    owner: Owner
    name: str
    dtype: Any
    get: Callable[[], Any] | None = None
    put: Callable[[NDArray[Any]], None] | None = None
    variable: Any = None  # through which Python sees it
    shared: bool = False
    length: int = 0  # of a table
    unit: str = ""
    expression: str = ""  # its first value, in place of `get`
    assigned: bool = False  # by a stage
    fixed: bool = False  # only a new network can have other values
    watched: bool = False  # Python may change it without going through a variable

    @property
    def path(self) -> str:
        return f"{self.owner.name}.{self.name}"

    @property
    def kind(self) -> Kind:
        return kind_of(self.dtype)

    def values(self) -> Values:
        assert self.get is not None
        given = self.get()
        if isinstance(given, Recipe):
            return given
        values = np.asarray(given, stored_type(self.dtype)).ravel()
        return np.pad(values, (0, self.length - len(values))) if self.length > len(values) else values

    def array(self) -> NDArray[Any]:
        """Only a field of a rule's edges may have a recipe instead."""
        values = self.values()
        assert not isinstance(values, Recipe)
        return values

    def outline(self) -> pb.Field:
        return new_field(
            self.name,
            self.dtype,
            unit=self.unit,
            constant=not self.assigned,
            shared=self.shared,
            length=self.length,
            expression=self.expression or None,
        )


@dataclass(eq=False)
class Owner:
    """A population or, with `ends`, a projection."""

    name: str
    count: int
    first: int = 0  # a population's place in the graph
    ends: tuple[Owner, Owner] | None = None
    edges: tuple[Any, Any] = ((), ())  # arrays, or the recipes of a rule
    fields: dict[str, Field] = field(default_factory=dict)
    events: dict[str, str] = field(default_factory=lambda: {"spike": "spike"})  # ours, by Brian2's name

    @property
    def rule(self) -> Rule | None:
        return self.edges[0].rule if isinstance(self.edges[0], Recipe) else None

    def add(self, name: str, dtype: Any, **details: Any) -> Field:
        name = free_name(name, self.fields, self.events.values())
        self.fields[name] = Field(self, name, dtype, **details)
        return self.fields[name]

    def event(self, name: str) -> str:
        if name not in self.events:
            self.events[name] = free_name(name, self.fields, self.events.values())
        return self.events[name]


class Layout:
    """Makes each population, projection and field when it is first asked for."""

    def __init__(self) -> None:
        self.owners: dict[str, Owner] = {}
        self.neurons = 0
        self.draws = False  # whether any statement takes random numbers
        self._made: dict[Hashable, Any] = {}

    def once(self, key: Hashable, make: Callable[[], Any]) -> Any:
        if key not in self._made:
            self._made[key] = make()
        return self._made[key]

    def fields(self) -> Iterator[Field]:
        return (each for owner in self.owners.values() for each in owner.fields.values())

    def add_population(self, name: str, size: int) -> Owner:
        owner = Owner(free_name(name, self.owners), max(size, 1), self.neurons)
        self.owners[owner.name] = owner
        self.neurons += owner.count
        return owner

    def add_projection(self, name: str, sources: Owner, targets: Owner, i: Any, j: Any) -> Owner:
        owner = Owner(free_name(name, self.owners), len(i), ends=(sources, targets), edges=(i, j))
        self.owners[owner.name] = owner
        return owner

    def owner_of(self, group: Any) -> Owner:
        """A group's population, which is its parent's for a subgroup, or the projection of synapses."""
        group = whole_group(group)

        def make() -> Owner:
            if not isinstance(group, Synapses):
                return self.add_population(group.name, len(group))
            edges = [values_of(group.variables[name]) for name in ENDS]
            if not all(isinstance(end, Recipe) for end in edges):
                edges = [array_of(group.variables[name]) for name in ENDS]
            return self.add_projection(group.name, self._end(group.source), self._end(group.target), *edges)

        owner: Owner = self.once(group.id, make)
        return owner

    def _end(self, group: Any) -> Owner:
        """Edges join only neurons, so neurons without fields stand in for synapses that have synapses."""
        if not isinstance(group, Synapses):
            return self.owner_of(group)
        owner: Owner = self.once((group.id, "end"), lambda: self.add_population(group.name, len(group)))
        return owner

    def field_of(self, variable: Any, user: Owner) -> Field:
        """`user` takes the arrays that belong to no neurons or synapses."""
        found: Field = self.once(variable, lambda: self._add_variable(variable, user))
        return found

    def _home(self, variable: Any) -> Owner | None:
        try:
            group = variable.owner
            return self.owner_of(group) if isinstance(group, SpikeSource | Synapses) else None
        except ReferenceError:  # a link keeps a variable alive, but not its group
            return None

    def _add_variable(self, variable: Any, user: Owner) -> Field:
        home, size = self._home(variable), len(values_of(variable))
        is_table = not variable.scalar and (home is None or home.count != size or not size)

        rule = None if home is None or is_table else home.rule

        def get() -> Values:
            values = values_of(variable)
            return values if isinstance(values, Recipe) and values.rule == rule else array_of(variable)

        return (home or user).add(
            variable.name,
            variable.dtype,
            get=get,
            put=lambda values: overwrite(variable, values[:size]),
            variable=variable,
            shared=variable.scalar,
            length=max(size, 1) if is_table else 0,
            unit="" if variable.dim.is_dimensionless else str(variable.dim),
        )

    def constant(self, owner: Owner, name: str, value: Any) -> Field:
        """As a field and not a literal, so that another value needs no new network."""
        value = np.asarray(value)
        found: Field = self.once(
            (owner, name, value.dtype, value.tobytes()),
            lambda: owner.add(name, value.dtype, get=lambda: value, shared=True),
        )
        return found

    def outline(self) -> pb.Description:
        """Without first values or wiring."""
        message = pb.Description()
        for owner in self.owners.values():
            fields = [each.outline() for each in owner.fields.values()]
            if owner.ends is None:
                events = list(owner.events.values())[1:]
                message.populations.add(
                    name=owner.name, first=owner.first, count=owner.count, fields=fields, events=events
                )
            else:
                sources, targets = ({"population": end.name} for end in owner.ends)
                message.projections.add(name=owner.name, sources=sources, targets=targets, fields=fields)
        return message
