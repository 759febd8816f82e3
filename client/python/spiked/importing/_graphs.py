"""GraphML, GEXF and GML files, and NetworkX graphs, as a table of edges and one of neurons."""

import re
from collections.abc import Iterable, Mapping
from typing import Any

import pyarrow as pa

from spiked._extras import require
from spiked.importing import _columns
from spiked.importing._columnar import FrameTable
from spiked.importing._files import Part, reading
from spiked.importing._table import Table

GRAPH_FORMS = ("graphml", "gexf", "gml")
NODE_IDS = "node id"


def is_graph(source: Any) -> bool:
    return hasattr(source, "is_multigraph") and hasattr(source, "nodes")


def read_graph(part: Part) -> Any:
    networkx = require("networkx", "data")
    faults = networkx.NetworkXException, SyntaxError, KeyError, TypeError
    with reading(part.label, part.form, *faults), part.path.open("rb") as file:
        return getattr(networkx, f"read_{part.form}")(file)


def graph_tables(graph: Any, label: str) -> tuple[Table, Table]:
    """The edges, whose ends are the columns `source` and `target`, and the neurons."""
    nodes = {node: {**graph.graph.get("node_default", {}), **data} for node, data in graph.nodes(data=True)}
    names = {node: str(node) for node in nodes}
    # igraph numbers its nodes n0, n1 and so on, and keeps their names in an attribute.
    is_numbered = all(re.fullmatch(r"n\d+", name) for name in names.values())
    if is_numbered and len({data.get("name") for data in nodes.values()} - {None}) == len(nodes):
        names = {node: _text(data.pop("name")) for node, data in nodes.items()}
    listed = list(graph.edges(data=True))
    edges = _attributes({**graph.graph.get("edge_default", {}), **data} for *_, data in listed)
    ends = _columns.SOURCE, _columns.TARGET
    edges = {
        "source": [names[edge[0]] for edge in listed],
        "target": [names[edge[1]] for edge in listed],
        **{x: v for x, v in edges.items() if x != "id" and not any(end.matches([x]) for end in ends)},
    }
    neurons = {**_attributes(nodes.values()), NODE_IDS: list(names.values())}
    return FrameTable(pa.table(edges), label), FrameTable(pa.table(neurons), f"{label}, nodes")


def _text(value: object) -> str:
    return "" if value is None else f"{value:.15g}" if isinstance(value, float) else str(value)


def _attributes(records: Iterable[Mapping[Any, object]]) -> dict[str, list[str]]:
    rows = list(records)
    names = dict.fromkeys(name for row in rows for name in row)
    return {str(name): [_text(row.get(name)) for row in rows] for name in names}
