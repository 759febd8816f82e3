"""A graph's annotations: columns of text with one value for each neuron."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray

from ._arrays import unpack_signed
from .v1 import graph_pb2

if TYPE_CHECKING:
    from .graph import Graph


class Annotations(Mapping[str, NDArray[Any]]):
    """The columns by name. Each is downloaded when first used."""

    def __init__(self, graph: Graph, columns: Sequence[str]) -> None:
        self._graph = graph
        self._columns = list(columns)
        self._coded: dict[str, tuple[list[str], NDArray[np.int32]]] = {}

    def _hold(self, message: graph_pb2.Annotation) -> None:
        self._coded[message.column] = list(message.values), unpack_signed(message.codes, np.uint32)

    def coded(self, column: str) -> tuple[list[str], NDArray[np.int32]]:
        """The column's distinct texts, and each neuron's position among them."""
        if column not in self._columns:
            raise KeyError(column)
        if column not in self._coded:
            self._hold(self._graph._read(annotation=column).annotation)
        return self._coded[column]

    def __getitem__(self, column: str) -> NDArray[Any]:
        values, codes = self.coded(column)
        return np.array(values, object)[codes]

    def __contains__(self, column: object) -> bool:
        return column in self._columns

    def __iter__(self) -> Iterator[str]:
        return iter(self._columns)

    def __len__(self) -> int:
        return len(self._columns)
