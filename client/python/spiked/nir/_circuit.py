"""Which of a graph's nodes become populations, the matrices between those, and their order in a step.

Linear nodes have no neurons: a chain of them is multiplied out into one matrix.
"""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from spiked.errors import InvalidError

from ._graph import Node
from ._linear import sparse
from ._neurons import SPIKING, Options, delay_steps


@dataclass(frozen=True, eq=False)
class Signal:
    """A bias, plus matrices times what populations gave so many steps ago."""

    terms: dict[tuple[Node, int], sparse.csr_array]  # type: ignore[name-defined]
    bias: NDArray[np.float64]

    def __add__(self, other: Signal) -> Signal:
        terms = dict(self.terms)
        for key, matrix in other.terms.items():
            terms[key] = terms[key] + matrix if key in terms else matrix
        return Signal(terms, self.bias + other.bias)


@contextmanager
def naming(node: Node) -> Iterator[None]:
    try:
        yield
    except ValueError as error:
        raise InvalidError(f"{node}: {error}") from None


def _depth_first(
    roots: Iterable[Node], following: Callable[[Node], Iterable[Node]]
) -> tuple[list[Node], set[Node]]:
    """The nodes with each before those that follow it, but for edges that close loops; and their ends."""
    finished: dict[Node, None] = {}
    closing = set()
    for root in (root for root in roots if root not in finished):
        path = {root: iter(following(root))}
        while path:
            node = next(reversed(path))
            if (after := next(path[node], None)) is None:
                finished[path.popitem()[0]] = None
            elif after in path:
                closing.add(after)
            elif after not in finished:
                path[after] = iter(following(after))
    return list(finished)[::-1], closing


class Circuit:
    def __init__(self, nodes: list[Node], options: Options) -> None:
        self._options = options
        self._kept = {node for node in nodes if node.map is None and node.kind != "Delay"}
        self._given: dict[Node, Signal] = {}
        passing = [node for node in nodes if node not in self._kept]
        following = {node: [other for other in nodes if node in other.sources] for node in nodes}
        targets = {node: [other for other in following[node] if other in passing] for node in passing}
        # A node that takes a value from the step before needs neurons if it is read twice, or if nothing else
        # in its loop has any.
        self._kept |= {
            node for node in _depth_first(nodes, following.__getitem__)[1] if len(following[node]) > 1
        }
        linear = {node: [other for other in own if other.kind != "Delay"] for node, own in targets.items()}
        self._kept |= _depth_first((node for node in passing if node.kind != "Delay"), linear.__getitem__)[1]
        for node in (node for node in passing if node.kind == "Delay"):
            if node in _depth_first(targets[node], targets.__getitem__)[0]:
                self._kept.add(node)
        rest = {node: [t for t in own if t not in self._kept] for node, own in targets.items()}
        for node in _depth_first((n for n in passing if n not in self._kept), rest.__getitem__)[0]:
            self._given[node] = self._passed_on(node)
        self.outputs = {node: self._output(node) for node in nodes if node.kind == "Output"}
        self.inputs = {node: self._taken(node) for node in nodes if node in self._kept}
        self.order = self._ordered()

    def fires(self, node: Node) -> bool:
        return node.kind in SPIKING or (node.kind == "Input" and self._options.spiking_inputs)

    def _gives(self, node: Node) -> Signal:
        if node in self._kept:
            return Signal({(node, 0): sparse.csr_array(sparse.identity(node.size))}, np.zeros(node.size))
        return self._given[node]

    def _taken(self, node: Node) -> Signal:
        """The sum of its sources, through its map if it has one."""
        size = node.size if node.map is None else node.map.matrix.shape[1]
        total = sum(map(self._gives, node.sources), Signal({}, np.zeros(size)))
        if node.map is None:
            return total
        matrix = node.map.matrix
        return Signal(
            {key: matrix @ own for key, own in total.terms.items()}, matrix @ total.bias + node.map.bias
        )

    def _steps(self, delay: Node) -> NDArray[np.int32]:
        with naming(delay):
            return delay_steps(delay.given, delay.shape, self._options.dt_ms)

    def _passed_on(self, node: Node) -> Signal:
        taken = self._taken(node)
        if node.kind != "Delay":
            return taken
        if taken.bias.any() or not all(self.fires(source) for source, _ in taken.terms):
            self._kept.add(node)  # only spikes can wait on edges
            return self._gives(node)
        steps, delayed = self._steps(node), Signal({}, taken.bias)
        for own in np.unique(steps).tolist():
            rows = sparse.diags((steps == own).astype(float))
            delayed += Signal(
                {(s, d + own): rows @ matrix for (s, d), matrix in taken.terms.items()}, taken.bias
            )
        return delayed

    def _output(self, node: Node) -> Node:
        """The population that has its values: its own, unless it only repeats another."""
        signal = self._gives(node)
        if len(signal.terms) == 1 and not signal.bias.any():
            (((source, delay), matrix),) = signal.terms.items()
            if not delay and source.size == node.size and not (matrix != sparse.identity(node.size)).nnz:
                return source
        self._kept.add(node)
        return node

    def waits(self, node: Node) -> bool:
        """Whether it gives only what it took in earlier steps."""
        return node.kind == "Delay" and bool(self._steps(node).all())

    def _ordered(self) -> list[Node]:
        """Each population comes after those that reach it within a step, but for one edge of each loop."""
        following: dict[Node, list[Node]] = {node: [] for node in self.inputs}
        for node, signal in self.inputs.items():
            for source, delay in signal.terms:
                if not delay and not self.waits(node):
                    following[source].append(node)
        return _depth_first(self.inputs, following.__getitem__)[0]
