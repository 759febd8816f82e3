"""A connectome in memory, between its files and a daemon."""

from __future__ import annotations

import hashlib
import time
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray

from spiked._arguments import each, instance, text, whole
from spiked.descriptions.wiring import Edges
from spiked.errors import ExistsError
from spiked.graph import Graph
from spiked.importing._errors import DataError, option
from spiked.importing._shuffle import rewire
from spiked.selection import find_column

if TYPE_CHECKING:
    from spiked.server import Server

_UPLOAD_PATIENCE_SECONDS = 600


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class Connectome:
    """Compressed sparse rows by source, with what is known of the neurons and of the import.

    Neurons that have `names` get the ids 0, 1, 2 and so on. `weights` are 16-bit integers unless it was read
    `for_description`; they are then floats, and it may have `delays_ms`.
    """

    indptr: NDArray[np.uint64]
    targets: NDArray[np.uint32]
    weights: NDArray[Any]
    ids: NDArray[np.uint64]
    delays_ms: NDArray[np.float64] | None = None
    names: list[str] | None = None
    annotations: dict[str, list[str]] = field(default_factory=dict)
    groups: dict[str, NDArray[np.uint64]] = field(default_factory=dict)
    metadata: dict[str, str] = field(default_factory=dict)
    notes: tuple[str, ...] = ()

    @classmethod
    def from_graph(cls, graph: Graph) -> Connectome:
        """Download a daemon's graph."""
        indptr, targets, weights = graph.wiring()
        annotations = {column: list(values) for column, values in graph.annotations.items()}
        return cls(
            indptr=indptr.astype(np.uint64),
            targets=targets.view(np.uint32),
            weights=weights,
            ids=graph.ids,
            names=annotations.pop("name", None),
            annotations=annotations,
            groups={name: graph.group(name).ids for name in graph.groups},
            metadata=dict(graph.metadata),
        )

    def upload(self, server: Server, name: str | None = None, *, replace: bool = False) -> Graph:
        """Put it on a daemon. If the very same graph has that name already, that one is returned."""
        if self._is_for_description:
            raise DataError(
                "a graph holds neither real weights nor delays: upload without_edges(), "
                "and give edge_list(), weights and delays_ms to a description's projection"
            )
        for graph in server.graphs():
            if (graph.name, graph.owner) != (name, server.user):
                continue
            if self._is(graph):
                return graph
            if not replace:
                raise ExistsError(
                    f"another graph is named {name!r}; choose a new name, or pass {option('replace', 'True')}"
                )
        return server.upload(
            name,
            self.indptr,
            self.targets,
            self.weights,
            ids=self.ids,
            names=self.names,
            annotations=self.annotations,
            groups=self.groups,
            metadata=self.metadata,
            replace=replace,
        )

    @property
    def _is_for_description(self) -> bool:
        return np.asarray(self.weights).dtype.kind == "f" or self.delays_ms is not None

    def without_edges(self) -> Connectome:
        """Its neurons, with their ids and annotations."""
        none = np.zeros(0, np.int16)
        return replace(
            self, indptr=np.zeros_like(self.indptr), targets=self.targets[:0], weights=none, delays_ms=None
        )

    def edge_list(self) -> Edges:
        """The wiring of a projection from all its neurons to all, in the order of `weights`."""
        return Edges(np.repeat(np.arange(self.neurons), np.diff(self.indptr.astype(np.int64))), self.targets)

    def _resident(self, server: Server, prefix: str) -> Graph:
        """Any graph with this wiring and these ids. If there is none, it is uploaded."""
        digest, give_up = self.digest, time.monotonic() + _UPLOAD_PATIENCE_SECONDS
        while True:
            for graph in server.graphs():
                if graph.digest == digest:
                    return graph
            try:
                return self.upload(server, f"{prefix}-{digest[:16]}")
            except ExistsError:  # another process is uploading it
                if time.monotonic() > give_up:
                    raise
                time.sleep(0.1)

    def _is(self, graph: Graph) -> bool:
        columns = self.annotations if self.names is None else {**self.annotations, "name": self.names}
        return (
            (graph.digest, graph.metadata) == (self.digest, self.metadata)
            and {column: list(values) for column, values in graph.annotations.items()} == columns
            and {name: list(graph.group(name)) for name in graph.groups}
            == {name: ids.tolist() for name, ids in self.groups.items()}
        )

    @property
    def neurons(self) -> int:
        return len(self.ids)

    @property
    def edges(self) -> int:
        return len(self.targets)

    @property
    def synapses(self) -> int:
        """The sum of absolute weights. With real weights, each edge is one."""
        return (
            self.edges
            if self._is_for_description
            else int(np.abs(self.weights, dtype=np.int32).sum(dtype=np.int64))
        )

    @property
    def digest(self) -> str:
        """The SHA-256 of the wiring and ids, as a daemon reports it for the uploaded graph."""
        digest = hashlib.sha256()
        weights = self.weights, "<f8" if self._is_for_description else "<i2"
        delays = () if self.delays_ms is None else self.delays_ms, "<f8"
        for values, stored_as in (
            (self.indptr, "<u8"),
            (self.targets, "<u4"),
            weights,
            (self.ids, "<u8"),
            delays,
        ):
            digest.update(np.ascontiguousarray(values, stored_as).data)
        return digest.hexdigest()

    def summary(self) -> dict[str, Any]:
        """What `python -m spiked import --json` prints."""
        return {
            "neurons": self.neurons,
            "edges": self.edges,
            "synapses": self.synapses,
            "inhibitory_edges": int((self.weights < 0).sum()),
            "digest": self.digest,
            "annotations": list(self.annotations),
            "metadata": self.metadata,
            "notes": list(self.notes),
        }

    def shuffled(self, seed: int = 0, *, within: str | Sequence[str] = ()) -> Connectome:
        """A control in which targets are drawn at random.

        Every neuron keeps its in-degree, its out-degree and the weights of its outgoing edges. With `within`,
        an edge's new target has the same values of those annotations, such as "side", as its old one.
        """
        kept = [within] if isinstance(within, str) else each(within, "within")
        columns = [
            find_column(self.annotations, text(key, "each of within"), "the connectome") for key in kept
        ]
        codes = [np.unique(self.annotations[column], return_inverse=True)[1] for column in columns]
        classes = np.unique(codes, axis=1, return_inverse=True)[1].ravel() if codes else None
        targets, order = rewire(self.indptr, self.targets, whole(seed, "seed"), classes)
        metadata = {**self.metadata, "shuffled_from": self.digest, "shuffle_seed": str(seed)}
        metadata.pop("shuffled_within", None)
        if columns:
            metadata["shuffled_within"] = ", ".join(columns)
        delays = None if self.delays_ms is None else self.delays_ms[order]
        return replace(
            self, targets=targets, weights=self.weights[order], delays_ms=delays, metadata=metadata
        )

    def __repr__(self) -> str:
        return f"<Connectome: {self.neurons:,} neurons, {self.edges:,} edges, {self.synapses:,} synapses>"


def shuffled(
    graph: Graph, seed: int = 0, *, within: str | Sequence[str] = (), name: str | None = None
) -> Graph:
    """`Connectome.shuffled` for a graph on a daemon: the control is uploaded beside it."""
    control = Connectome.from_graph(instance(graph, Graph, "graph")).shuffled(seed, within=within)
    suffix = f"-{control.digest[:8]}" if "shuffled_within" in control.metadata else ""
    return control.upload(graph.server, name or f"shuffled-{graph.digest[:12]}-{seed}{suffix}")
