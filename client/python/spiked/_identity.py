"""Finding one graph's neurons in another.

Ids that count up from 0 or 1 are only row numbers. Where a graph has those and names, its names say which
neuron is which, and an id means nothing in any other graph.
"""

from __future__ import annotations

import hashlib
import json
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import numpy as np

from .errors import InvalidError, NotFoundError

if TYPE_CHECKING:
    from .graph import Graph
    from .selection import Selection
    from .server import Server

_ID_COLUMNS = ("id", "silenced")


@dataclass(frozen=True, kw_only=True)
class Numbering:
    """How a graph tells its neurons apart."""

    has_names: bool
    has_own_ids: bool  # and not row numbers
    digest: str  # of all the ids and names

    @classmethod
    def of(cls, graph: Graph) -> Numbering:
        ids, names = graph.ids, graph.names
        digest = hashlib.sha256(ids.astype("<u8").tobytes())
        digest.update(json.dumps(None if names is None else names.tolist()).encode())
        are_rows = ids.min() <= 1 and int(ids.max()) - int(ids.min()) == len(ids) - 1
        return cls(has_names=names is not None, has_own_ids=not are_rows, digest=digest.hexdigest())

    @property
    def needs_names(self) -> bool:
        return self.has_names and not self.has_own_ids


@dataclass(frozen=True, kw_only=True)
class Identities:
    """Some of a graph's neurons, with all that it takes to find them when that graph is not at hand."""

    graph_name: str
    graph_digest: str
    numbering: Numbering
    ids: list[int]
    names: list[str]  # one for each id, or none if the graph has no names
    shared_names: list[str]  # those that several of the graph's neurons have

    @classmethod
    def of(cls, neurons: Selection) -> Identities:
        graph = neurons.graph
        names = [] if graph.names is None else graph.names[neurons.indices].tolist()
        return cls(
            graph_name=graph.name,
            graph_digest=graph.digest,
            numbering=graph._numbering,
            ids=neurons.ids.tolist(),
            names=names,
            shared_names=sorted({name for name in names if len(graph._indices_by_name[name]) > 1}),
        )

    def ids_in(self, graph: Graph) -> list[int]:
        """The ids that the same neurons have in this graph."""
        here, there = self.numbering, graph._numbering
        if not self.ids or here.digest == there.digest:
            return self.ids
        if here.has_names and there.has_names:
            return self._by_names(graph)
        if (here.needs_names or there.needs_names) and self.graph_digest != graph.digest:
            named, other = (self.graph_name, graph.name) if here.has_names else (graph.name, self.graph_name)
            raise InvalidError(
                f"graph {named!r} knows its neurons by name, and graph {other!r} has no names, "
                "so the neurons of one cannot be found in the other; to go by ids, pass `.ids`"
            )
        return self.ids

    def _by_names(self, graph: Graph) -> list[int]:
        assert graph.names is not None
        name_of: dict[int, str] = {}
        if self.numbering.has_own_ids and graph._numbering.has_own_ids:
            present = np.isin(graph.ids, np.array(self.ids, np.uint64))
            name_of = dict(zip(graph.ids[present].tolist(), graph.names[present], strict=True))
        found, shared = [], set(self.shared_names)
        for neuron, name in zip(self.ids, self.names, strict=True):
            if neuron not in name_of:
                found.append(self._id_by_name(graph, neuron, name, name in shared))
            elif name and name_of[neuron] not in (name, ""):
                raise InvalidError(
                    f"id {neuron} is named {name!r} in graph {self.graph_name!r} but {name_of[neuron]!r} in "
                    f"graph {graph.name!r}; pass `.ids` or `.names` to say which counts"
                )
            else:
                found.append(neuron)
        return found

    def _id_by_name(self, graph: Graph, neuron: int, name: str, is_shared: bool) -> int:
        places = graph._indices_by_name.get(name, [])
        if not name:
            raise NotFoundError(
                f"neuron {neuron} of graph {self.graph_name!r} has no name to find it by in {graph.name!r}"
            )
        if not places:
            raise NotFoundError(
                f"graph {graph.name!r} has no neuron named {name!r}, which was chosen in {self.graph_name!r}"
            )
        if is_shared or len(places) > 1:
            raise InvalidError(
                f"several neurons are named {name!r}, so it is unclear which one of graph {graph.name!r} is "
                f"neuron {neuron} of graph {self.graph_name!r}; choose them in {graph.name!r} itself"
            )
        return int(graph.ids[places[0]])


def table_attrs(graph: Graph) -> dict[str, str]:
    """For a DataFrame of this graph's ids. pandas hands attrs on to each column, for `check_column`."""
    return {"row_numbers_of": graph._numbering.digest} if graph._numbering.needs_names else {}


def check_column(column: Any, graph: Graph, what: str) -> None:
    """Refuses a table's ids if they are the row numbers of another graph."""
    numbered_by = column.attrs.get("row_numbers_of") if getattr(column, "name", None) in _ID_COLUMNS else None
    if numbered_by is not None and numbered_by != graph._numbering.digest:
        raise InvalidError(
            f"{what}: these ids are row numbers of another graph, and mean other neurons in {graph.name!r}; "
            "give the neurons' names instead"
        )


def find_graph(server: Server, name: str, digest: str, numbering: Numbering | None) -> Graph:
    """The graph on which a result was made, whatever it is called here. A digest does not cover names."""
    same_wiring = [graph for graph in server.graphs() if graph.digest == digest]
    for graph in sorted(same_wiring, key=lambda graph: (graph.names is None, graph.name != name)):
        if (
            numbering is None
            or not numbering.has_names
            or graph.names is None
            or graph._numbering == numbering
        ):
            return graph
    raise NotFoundError(
        f"{server.address} has no graph with the wiring of {name!r} (digest {digest})"
        f"{' and the same names' if same_wiring else ''}, on which the result was made; upload it"
    )
