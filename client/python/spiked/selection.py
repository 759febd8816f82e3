"""Choosing neurons by id, name, group and annotation."""

from __future__ import annotations

import re
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping
from typing import TYPE_CHECKING, Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

from . import _arrays
from ._arguments import text, wrong_type
from ._hints import listed, near
from ._identity import Identities, check_column
from .errors import NotFoundError, WrongTypeError
from .v1 import common_pb2

if TYPE_CHECKING:
    from .descriptions import Population
    from .graph import Graph

Neurons: TypeAlias = "Selection | Population | int | np.integer[Any] | str | NDArray[Any] | Iterable[Neurons]"
"""A selection, a population, an id, a name, or a list of those. An integer is never a position."""

Wanted: TypeAlias = "str | int | re.Pattern[str] | Callable[[str], object] | Iterable[str | int]"
"""What an annotation must be: this text, any of these, a match of this pattern, or true under this test."""

# What releases of connectomes call the same column, without case or underscores.
_SYNONYMS = (
    ("type", "celltype", "primarytype"),
    ("side", "somaside", "hemisphere"),
    ("class", "cellclass"),
    ("subclass", "cellsubclass"),
)


class Selection:
    """A list of one graph's neurons. Order and repeats are kept, except by `|`, `&` and `-`."""

    _is_selection = True  # for modules that this one imports

    def __init__(self, graph: Graph, indices: NDArray[np.int32], label: str | None = None) -> None:
        self.graph = graph
        self.indices = np.array(indices, np.int32, ndmin=1)
        self.indices.flags.writeable = False
        self.label = label

    @property
    def ids(self) -> NDArray[np.uint64]:
        return self.graph.ids[self.indices]

    @property
    def names(self) -> NDArray[Any] | None:
        return None if self.graph.names is None else self.graph.names[self.indices]

    def annotation(self, column: str) -> NDArray[Any]:
        values, codes = self.graph.annotations.coded(_column(self.graph, text(column, "column")))
        return np.array(values, object)[codes[self.indices]]

    def select(self, **annotations: Wanted) -> Selection:
        """Those of these neurons that have all the given annotations."""
        graph, kept = self.graph, self.indices
        met = [self.label] if self.label else []
        for key, wanted in annotations.items():
            column = _column(graph, key)
            values, codes = graph.annotations.coded(column)
            matches = _matching(values, wanted, column, graph)[codes[kept]]
            condition = f"{column}={getattr(wanted, 'pattern', wanted)!r}"
            if not matches.any():
                present = [values[code] for code in np.unique(codes[kept])]
                among = f" among the {len(kept)} with {', '.join(met)}" if met else ""
                raise NotFoundError(
                    f"no neuron of graph {graph.name!r} has {condition}{among}; there are {listed(present)}"
                )
            kept = kept[matches]
            met.append(condition)
        return Selection(graph, kept, ", ".join(met) or None)

    def __len__(self) -> int:
        return len(self.indices)

    def __iter__(self) -> Iterator[int]:
        """The neurons' ids."""
        return map(int, self.ids)

    def __contains__(self, neurons: Neurons) -> bool:
        try:
            return bool(np.isin(resolve(self.graph, neurons), self.indices).all())
        except NotFoundError:
            return False

    def __getitem__(self, where: int | slice | NDArray[Any] | list[int]) -> Selection:
        if not isinstance(where, slice):
            _arrays.numbers(where, "a selection's index")
        return Selection(self.graph, self.indices[where])

    def __or__(self, other: Neurons) -> Selection:
        return Selection(self.graph, np.union1d(self.indices, self.graph.indices(other)))

    def __and__(self, other: Neurons) -> Selection:
        return Selection(self.graph, np.intersect1d(self.indices, self.graph.indices(other)))

    def __sub__(self, other: Neurons) -> Selection:
        return Selection(self.graph, np.setdiff1d(self.indices, self.graph.indices(other)))

    def __repr__(self) -> str:
        return f"<{len(self)} neurons of {self.graph.name!r}{f': {self.label}' if self.label else ''}>"


def find_column(columns: Collection[str], key: str, owner: str) -> str:
    """The annotation that this key means. `owner` names the graph in errors."""
    if key in columns:
        return key
    plain, *known = (name.casefold().replace("_", "") for name in (key, *columns))
    for name in (plain, *(name for names in _SYNONYMS if plain in names for name in names)):
        if name in known:
            return list(columns)[known.index(name)]
    raise NotFoundError(f"{owner} has no annotation {key!r}; {near(key, columns)}")


def _column(graph: Graph, key: str) -> str:
    return find_column(graph.annotations, key, f"graph {graph.name!r}")


def _matching(values: list[str], wanted: Wanted, column: str, graph: Graph) -> NDArray[np.bool_]:
    test = wanted.fullmatch if isinstance(wanted, re.Pattern) else wanted
    if callable(test):
        return np.array([bool(test(value)) for value in values], bool)
    texts = set(map(str, test if isinstance(test, Iterable) and not isinstance(test, str) else [test]))
    for odd in sorted(texts.difference(values)):
        spellings = [value for value in values if value.casefold() == odd.casefold()]
        if len(spellings) != 1:
            raise NotFoundError(
                f"no neuron of graph {graph.name!r} has {column}={odd!r}; {near(odd, values)}"
            )
        texts.update(spellings)
    return np.array([value in texts for value in values], bool)


def _by_ids(graph: Graph, given: Any) -> NDArray[np.int32]:
    ids = _arrays.integers(given, np.uint64, "neuron ids").ravel()
    order, ascending = graph._ids_in_order
    if len(ids) and not len(order):
        raise NotFoundError(f"graph {graph.name!r} has no neurons here, so none with id {ids[0]}")
    places = np.searchsorted(ascending, ids)
    found = np.minimum(places, len(order) - 1)
    unknown = np.flatnonzero(ascending[found] != ids)
    if len(unknown):
        place = int(places[unknown[0]])
        others = f" (nor {len(unknown) - 1} more of the {len(ids)} given)" if len(unknown) > 1 else ""
        nearest = ", ".join(map(str, ascending[max(place - 1, 0) : place + 1]))
        raise NotFoundError(
            f"graph {graph.name!r} has no neuron with id {ids[unknown[0]]}{others}; near: {nearest}. "
            "Ids change between releases of a connectome"
        )
    return np.asarray(order[found])


def _by_name(graph: Graph, name: str) -> NDArray[np.int32]:
    if name in graph._indices_by_name:
        return np.array(graph._indices_by_name[name], np.int32)
    if name in graph.groups:
        return graph.group(name).indices
    if name.isdecimal():
        return _by_ids(graph, [int(name)])
    for column in graph.annotations:
        if name in graph.annotations.coded(column)[0]:
            hint = f"use select({column}={name!r})"
            break
    else:
        hint = near(name, [*graph._indices_by_name, *graph.groups])
    raise NotFoundError(f"graph {graph.name!r} has no neuron or group named {name!r}; {hint}")


def resolve(graph: Graph, neurons: Neurons, what: str = "neurons") -> NDArray[np.int32]:
    """The neurons' positions in this graph. `what` names the argument in errors."""
    if isinstance(neurons, Selection):
        if neurons.graph == graph:
            return neurons.indices
        return _by_ids(graph, Identities.of(neurons).ids_in(graph))
    if hasattr(neurons, "_in_graph"):  # a population, whose module imports this one
        return np.asarray(neurons._in_graph(graph))
    if isinstance(neurons, str):
        return _by_name(graph, neurons)
    if isinstance(neurons, np.ndarray) and neurons.dtype.kind in "iu":
        return _by_ids(graph, neurons)
    if isinstance(neurons, bool | np.bool_):
        raise wrong_type(neurons, what, "ids, names or a selection (graph.at takes a mask)")
    if isinstance(neurons, int | np.integer):
        return _by_ids(graph, [neurons])
    if isinstance(neurons, float | np.floating):
        raise WrongTypeError(
            f"{what}: the id {neurons} is a float, which cannot hold every 64-bit id; use integers"
        )
    if not np.iterable(neurons) or isinstance(neurons, bytes | Mapping):
        raise wrong_type(neurons, what, "ids, names or a selection")
    if hasattr(neurons, "attrs"):
        check_column(neurons, graph, what)
    parts = list(neurons)
    if all(type(part) is int for part in parts):
        return _by_ids(graph, parts)
    return np.concatenate([resolve(graph, part, what) for part in parts])


def chosen(graph: Graph, neurons: Neurons, what: str = "neurons") -> Selection:
    """These neurons, of which there must be at least one."""
    if not (isinstance(neurons, Selection) and neurons.graph == graph):
        label = neurons if isinstance(neurons, str) else None
        neurons = Selection(graph, resolve(graph, neurons, what), label)
    if not len(neurons):
        raise NotFoundError(f"{what}: an empty list selects no neuron of graph {graph.name!r}")
    return neurons


def from_message(graph: Graph, neurons: common_pb2.Neurons) -> Selection:
    if neurons.all:
        return graph.all
    if neurons.HasField("group"):
        return graph.group(neurons.group)
    if neurons.HasField("ids"):
        return Selection(graph, _by_ids(graph, _arrays.unpack(neurons.ids, np.uint64)))
    return Selection(graph, _arrays.unpack_signed(neurons.indices, np.uint32))


def to_message(graph: Graph, neurons: Neurons, what: str = "neurons") -> common_pb2.Neurons:
    if neurons is graph.all:
        return common_pb2.Neurons(all=True)
    return common_pb2.Neurons(indices=_arrays.pack(resolve(graph, neurons, what).view(np.uint32)))
