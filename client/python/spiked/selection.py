"""Choosing neurons by id, name, group and annotation."""

from __future__ import annotations

import difflib
import re
from collections.abc import Callable, Iterable, Iterator
from typing import TYPE_CHECKING, Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

from . import _arrays
from .errors import InvalidError, NotFoundError
from .v1 import common_pb2

if TYPE_CHECKING:
    from .graph import Graph

Neurons: TypeAlias = "Selection | int | np.integer[Any] | str | NDArray[Any] | Iterable[Neurons]"
"""A selection, an id, a neuron's or group's name, or a list of those. An integer is never a position."""

Wanted: TypeAlias = "str | int | re.Pattern[str] | Callable[[str], object] | Iterable[str | int]"
"""What an annotation must be: this text, any of these, a match of this pattern, or true under this test."""

# What releases of connectomes call the same column, without case or underscores.
_SYNONYMS = (
    ("type", "celltype", "primarytype"),
    ("side", "somaside", "hemisphere"),
    ("class", "cellclass"),
    ("subclass", "cellsubclass"),
)
_SHOWN = 5


class Selection:
    """A list of one graph's neurons. Order and repeats are kept, except by `|`, `&` and `-`."""

    def __init__(self, graph: Graph, indices: NDArray[np.uint32], label: str | None = None) -> None:
        self.graph = graph
        self.indices = np.array(indices, np.uint32, ndmin=1)
        self.indices.flags.writeable = False
        self.label = label

    @property
    def ids(self) -> NDArray[np.uint64]:
        return self.graph.ids[self.indices]

    @property
    def names(self) -> NDArray[Any] | None:
        return None if self.graph.names is None else self.graph.names[self.indices]

    def annotation(self, column: str) -> NDArray[Any]:
        return self.graph.annotations[_column(self.graph, column)][self.indices]

    def select(self, **annotations: Wanted) -> Selection:
        """Those of these neurons that have all the given annotations."""
        graph, kept = self.graph, self.indices
        met = [self.label] if self.label else []
        for key, wanted in annotations.items():
            column = _column(graph, key)
            values, codes = graph.annotations.coded(column)
            chosen = _matching(values, wanted, column, graph)[codes[kept]]
            condition = f"{column}={getattr(wanted, 'pattern', wanted)!r}"
            if not chosen.any():
                present = [values[code] for code in np.unique(codes[kept])]
                among = f" among the {len(kept)} with {', '.join(met)}" if met else ""
                raise NotFoundError(
                    f"no neuron of graph {graph.name!r} has {condition}{among}; there are {_listed(present)}"
                )
            kept = kept[chosen]
            met.append(condition)
        return Selection(graph, kept, ", ".join(met) or None)

    def __len__(self) -> int:
        return len(self.indices)

    def __iter__(self) -> Iterator[int]:
        """The neurons' ids."""
        return map(int, self.ids)

    def __getitem__(self, where: int | slice | NDArray[Any] | list[int]) -> Selection:
        return Selection(self.graph, self.indices[where])

    def __or__(self, other: Neurons) -> Selection:
        return Selection(self.graph, np.union1d(self.indices, self.graph.indices(other)))

    def __and__(self, other: Neurons) -> Selection:
        return Selection(self.graph, np.intersect1d(self.indices, self.graph.indices(other)))

    def __sub__(self, other: Neurons) -> Selection:
        return Selection(self.graph, np.setdiff1d(self.indices, self.graph.indices(other)))

    def __repr__(self) -> str:
        return f"<{len(self)} neurons of {self.graph.name!r}{f': {self.label}' if self.label else ''}>"


def _listed(texts: list[str]) -> str:
    more = f" and {len(texts) - 2 * _SHOWN} more" if len(texts) > 2 * _SHOWN else ""
    return ", ".join(map(repr, texts[: 2 * _SHOWN])) + more if texts else "none"


def near(text: str, known: Iterable[str]) -> str:
    """A clause that offers the known texts most like this one."""
    folded = {candidate.casefold(): candidate for candidate in known}
    containing = sorted((key for key in folded if text.casefold() in key), key=len)
    keys = dict.fromkeys(containing[:_SHOWN] + difflib.get_close_matches(text.casefold(), folded, _SHOWN))
    if keys:
        return "near: " + _listed([folded[key] for key in keys][:_SHOWN])
    return "there are " + _listed(list(folded.values()))


def _column(graph: Graph, key: str) -> str:
    if key in graph.annotations:
        return key
    plain, *columns = (name.casefold().replace("_", "") for name in (key, *graph.annotations))
    for name in (plain, *(name for names in _SYNONYMS if plain in names for name in names)):
        if name in columns:
            return list(graph.annotations)[columns.index(name)]
    raise NotFoundError(f"graph {graph.name!r} has no annotation {key!r}; {near(key, graph.annotations)}")


def _matching(values: list[str], wanted: Wanted, column: str, graph: Graph) -> NDArray[np.bool_]:
    test = wanted.fullmatch if isinstance(wanted, re.Pattern) else wanted
    if callable(test):
        return np.array([bool(test(value)) for value in values], bool)
    listed = test if isinstance(test, Iterable) and not isinstance(test, str) else [test]
    texts = {str(text) for text in listed}
    for text in sorted(texts.difference(values)):
        raise NotFoundError(f"no neuron of graph {graph.name!r} has {column}={text!r}; {near(text, values)}")
    return np.array([value in texts for value in values], bool)


def _by_ids(graph: Graph, given: Any) -> NDArray[np.uint32]:
    ids = _arrays.integers(given, np.uint64, "neuron ids").ravel()
    order, ascending = graph._ids_in_order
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


def _by_text(graph: Graph, text: str) -> NDArray[np.uint32]:
    if text in graph._indices_by_name:
        return np.array(graph._indices_by_name[text], np.uint32)
    if text in graph.groups:
        return graph.group(text).indices
    if text.isdecimal():
        return _by_ids(graph, [int(text)])
    for column in graph.annotations:
        if text in graph.annotations.coded(column)[0]:
            hint = f"use select({column}={text!r})"
            break
    else:
        hint = near(text, [*graph._indices_by_name, *graph.groups])
    raise NotFoundError(f"graph {graph.name!r} has no neuron or group named {text!r}; {hint}")


def resolve(graph: Graph, neurons: Neurons) -> NDArray[np.uint32]:
    if isinstance(neurons, Selection):
        return neurons.indices if neurons.graph == graph else _by_ids(graph, neurons.ids)
    if isinstance(neurons, str):
        return _by_text(graph, neurons)
    if isinstance(neurons, np.ndarray) and neurons.dtype.kind in "iu":
        return _by_ids(graph, neurons)
    if isinstance(neurons, int | np.integer) and not isinstance(neurons, bool):
        return _by_ids(graph, [neurons])
    if isinstance(neurons, float | np.floating):
        raise InvalidError(f"neuron id {neurons} is a float, which cannot hold every 64-bit id; use integers")
    if not isinstance(neurons, Iterable) or isinstance(neurons, bytes):
        raise InvalidError(f"{neurons!r} names no neuron; give ids, names or a selection")
    parts = list(neurons)
    if all(type(part) is int for part in parts):
        return _by_ids(graph, parts)
    return np.concatenate([resolve(graph, part) for part in parts])


def from_message(graph: Graph, neurons: common_pb2.Neurons) -> Selection:
    if neurons.all:
        return graph.all
    if neurons.HasField("group"):
        return graph.group(neurons.group)
    if neurons.HasField("ids"):
        return Selection(graph, _by_ids(graph, _arrays.unpack(neurons.ids, np.uint64)))
    return Selection(graph, _arrays.unpack(neurons.indices, np.uint32))


def to_message(graph: Graph, neurons: Neurons) -> common_pb2.Neurons:
    if neurons is graph.all:
        return common_pb2.Neurons(all=True)
    return common_pb2.Neurons(indices=_arrays.pack(resolve(graph, neurons)))
