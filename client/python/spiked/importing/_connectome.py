"""A connectome in memory, between its files and a daemon."""

from __future__ import annotations

import hashlib
import time
from dataclasses import dataclass, field, replace
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray

from spiked.errors import ExistsError
from spiked.importing._errors import option
from spiked.importing._shuffle import rewire

if TYPE_CHECKING:
    from spiked.graph import Graph
    from spiked.server import Server

_UPLOAD_PATIENCE_SECONDS = 600


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class Connectome:
    """Compressed sparse rows by source, with what is known of the neurons and of the import.

    Neurons that have `names` get the ids 0, 1, 2 and so on.
    """

    indptr: NDArray[np.uint64]
    targets: NDArray[np.uint32]
    weights: NDArray[np.int16]
    ids: NDArray[np.uint64]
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
            targets=targets,
            weights=weights,
            ids=graph.ids,
            names=annotations.pop("name", None),
            annotations=annotations,
            groups={name: graph.group(name).ids for name in graph.groups},
            metadata=dict(graph.metadata),
        )

    def upload(self, server: Server, name: str | None = None, *, replace: bool = False) -> Graph:
        """Put it on a daemon. If the very same graph has that name already, that one is returned."""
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
        """The sum of absolute weights."""
        return int(np.abs(self.weights, dtype=np.int32).sum(dtype=np.int64))

    @property
    def digest(self) -> str:
        """The SHA-256 of the wiring and ids, as a daemon reports it for the uploaded graph."""
        digest = hashlib.sha256()
        parts = (self.indptr, "<u8"), (self.targets, "<u4"), (self.weights, "<i2"), (self.ids, "<u8")
        for values, stored_as in parts:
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

    def shuffled(self, seed: int = 0) -> Connectome:
        """A control in which targets are drawn at random.

        Every neuron keeps its in-degree, its out-degree and the weights of its outgoing edges.
        """
        targets, order = rewire(self.indptr, self.targets, seed)
        metadata = {**self.metadata, "shuffled_from": self.digest, "shuffle_seed": str(seed)}
        return replace(self, targets=targets, weights=self.weights[order], metadata=metadata)

    def __repr__(self) -> str:
        return f"<Connectome: {self.neurons:,} neurons, {self.edges:,} edges, {self.synapses:,} synapses>"


def shuffled(graph: Graph, seed: int = 0, *, name: str | None = None) -> Graph:
    """`Connectome.shuffled` for a graph on a daemon: the control is uploaded beside it."""
    control = Connectome.from_graph(graph).shuffled(seed)
    return control.upload(graph.server, name or f"shuffled-{graph.digest[:12]}-{seed}")
