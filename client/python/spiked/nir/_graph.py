"""A NIR graph with its subgraphs opened, and the shape of what reaches each node."""

from __future__ import annotations

import math
from collections import deque
from dataclasses import dataclass, field
from typing import Any

from spiked.errors import InvalidError

from . import _linear, _neurons
from ._linear import Map, Shape


@dataclass(eq=False)
class Node:
    """What it passes on is the sum of what its `sources` give, through its `map` if it is linear."""

    name: str
    kind: str
    given: Any
    sources: list[Node] = field(default_factory=list)
    shape: Shape = ()  # of what it passes on
    map: Map | None = None

    @property
    def size(self) -> int:
        return math.prod(self.shape)

    def __str__(self) -> str:
        return f"node {self.name!r} ({self.kind})"


def _opened(graph: Any, prefix: str, nodes: dict[str, Node]) -> None:
    """A subgraph's nodes are named as in `outer.inner`, and its inputs and outputs only pass values on."""
    for name, given in graph.nodes.items():
        kind = type(given).__name__
        if kind == "NIRGraph":
            _opened(given, f"{prefix}{name}.", nodes)
        elif prefix + name in nodes:
            raise InvalidError(f"the graph has two nodes named {prefix + name!r}")
        else:
            is_inner = prefix and kind in ("Input", "Output")
            nodes[prefix + name] = Node(prefix + name, "Identity" if is_inner else kind, given)

    def end(name: str, port: str) -> Node:
        inner = getattr(graph.nodes.get(name), "nodes", None)
        if inner is not None:
            ports = [key for key, node in inner.items() if type(node).__name__ == port]
            if len(ports) != 1:
                raise InvalidError(
                    f"an edge names subgraph {prefix + name!r}, which has {len(ports)} {port} nodes"
                )
            name = f"{name}.{ports[0]}"
        if prefix + name not in nodes:
            raise InvalidError(f"an edge names {prefix + name!r}, which is not a node of the graph")
        return nodes[prefix + name]

    for source, target in dict.fromkeys(map(tuple, graph.edges)):
        end(target, "Input").sources.append(end(source, "Output"))


def _shape_it(node: Node, arriving: Shape) -> None:
    try:
        if node.kind in _linear.MAPS:
            node.map = _linear.MAPS[node.kind](node.given, arriving)
            node.shape = node.map.shape
        else:
            node.shape = _neurons.shape_of(node.kind, node.given, arriving)
    except (ValueError, IndexError) as error:
        raise InvalidError(f"{node}, with an input of shape {arriving}: {error}") from None
    if node.size < 1:
        raise InvalidError(f"{node} has no output for an input of shape {arriving}")


def nodes_of(graph: Any) -> list[Node]:
    """Breadth first from the inputs. NIR's own shapes are not used: files of older exporters lack some."""
    by_name: dict[str, Node] = {}
    _opened(graph, "", by_name)
    nodes = sorted(by_name.values(), key=lambda node: node.name)
    for node in nodes:
        if node.kind not in _linear.MAPS and node.kind not in _neurons.KINDS:
            raise NotImplementedError(f"spiked cannot run {node}")
        if node.kind == "Input" and node.sources:
            raise InvalidError(f"{node} has an edge into it")
        node.sources.sort(key=lambda source: source.name)
    arriving: dict[Node, Shape] = {}
    for node in (node for node in nodes if not node.sources):
        stated = [shape for shape in (node.given.input_type or {}).values() if shape is not None]
        if not stated:
            raise InvalidError(f"nothing leads to {node}, and it does not say its input's shape")
        arriving[node] = tuple(map(int, stated[0]))
    waiting = deque(arriving)
    while waiting:
        _shape_it(node := waiting.popleft(), arriving[node])
        for target in (target for target in nodes if node in target.sources):
            if target not in arriving:
                arriving[target] = node.shape
                waiting.append(target)
            elif math.prod(arriving[target]) != node.size:
                raise InvalidError(
                    f"{target} gets the shape {arriving[target]}, but {node.shape} from {node}"
                )
    for node in nodes:
        if node not in arriving:
            raise InvalidError(f"no input leads to {node}")
    return list(arriving)
