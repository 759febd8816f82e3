"""Graphs: immutable wiring with ids, groups and annotations, shared by many networks."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike, NDArray

from . import jobs, models, selection
from ._arguments import instance, whole
from ._arrays import floats, integers, pack, unpack
from ._progress import Progress
from ._shared import Shared, name_or_random
from .errors import ConflictError, InvalidError, NotFoundError
from .inputs import Input, definitions
from .learning import gains_message
from .network import Network
from .selection import Neurons, Selection, Wanted
from .trials import Trials
from .v1 import graph_pb2 as pb
from .v1 import network_pb2

if TYPE_CHECKING:
    from typing_extensions import Unpack

    from .server import Server


class Wiring(NamedTuple):
    """Compressed sparse rows by source."""

    indptr: NDArray[Any]
    targets: NDArray[np.uint32]
    weights: NDArray[np.int16]


@dataclass(frozen=True, eq=False, kw_only=True)
class Edit:
    """Scales the given `edges`, or those from `sources` to `targets` (all, if left out). 0 cuts them."""

    sources: Neurons | None = None
    targets: Neurons | None = None
    edges: ArrayLike | None = None
    scale: float = 0.0

    def _message(self, graph: Graph) -> pb.EdgeEdit:
        if self.edges is None:
            sources, targets = (
                selection.to_message(graph, graph.all if end is None else end)
                for end in (self.sources, self.targets)
            )
            return pb.EdgeEdit(between=pb.Pathway(sources=sources, targets=targets), scale=self.scale)
        if self.sources is not None or self.targets is not None:
            raise InvalidError("an edit takes either edges, or sources and targets")
        return pb.EdgeEdit(indices=pack(integers(self.edges, np.uint64, "edges")), scale=self.scale)


class Annotations(Mapping[str, NDArray[Any]]):
    """A graph's columns of text, one value a neuron. Each is downloaded when first used."""

    def __init__(self, graph: Graph, columns: Sequence[str]) -> None:
        self._graph = graph
        self._columns = list(columns)
        self._coded: dict[str, tuple[list[str], NDArray[np.uint32]]] = {}

    def coded(self, column: str) -> tuple[list[str], NDArray[np.uint32]]:
        """The column's distinct texts, and each neuron's position among them."""
        if column not in self._columns:
            raise KeyError(column)
        if column not in self._coded:
            message = self._graph._read(annotation=column).annotation
            self._coded[column] = list(message.values), unpack(message.codes, np.uint32)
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


class Graph(Shared):
    """A graph on a server. `neurons`, `edges` and `synapses` are its sizes."""

    _kind = "graph"

    def __init__(self, server: Server, info: pb.GraphInfo) -> None:
        super().__init__(server, info)
        self.neurons = info.neurons
        self.edges = info.edges
        self.synapses = info.synapses
        self.digest = info.digest
        self.metadata = {entry.key: entry.value for entry in info.metadata}
        self.groups = tuple(group.name for group in info.groups)
        self.annotations = Annotations(self, info.annotations)

    def info(self) -> pb.GraphInfo:
        info: pb.GraphInfo = self.server.call(describe_graph=self._ref)
        return info

    def _read(self, **what: Any) -> pb.GraphData:
        data: pb.GraphData = self.server.call(read_graph=pb.ReadGraph(graph=self._ref, **what))
        return data

    def _part(self, part: pb.GraphPart, length: int, dtype: type) -> NDArray[Any]:
        pieces: list[NDArray[Any]] = [np.empty(0, dtype)]
        while (offset := sum(map(len, pieces))) < length:
            pieces.append(unpack(self._read(part=part, offset=offset).values))
        return np.concatenate(pieces)

    def wiring(self) -> Wiring:
        """Downloads the edges."""
        return Wiring(
            self._part(pb.GRAPH_PART_INDPTR, self.neurons + 1, np.uint32),
            self._part(pb.GRAPH_PART_TARGETS, self.edges, np.uint32),
            self._part(pb.GRAPH_PART_WEIGHTS, self.edges, np.int16),
        )

    @cached_property
    def ids(self) -> NDArray[np.uint64]:
        ids = self._part(pb.GRAPH_PART_IDS, self.neurons, np.uint64)
        ids.flags.writeable = False
        return ids

    @cached_property
    def names(self) -> NDArray[Any] | None:
        return self.annotations.get("name")

    @cached_property
    def all(self) -> Selection:
        return Selection(self, np.arange(self.neurons, dtype=np.uint32))

    @cached_property
    def _ids_in_order(self) -> tuple[NDArray[np.uint32], NDArray[np.uint64]]:
        order = np.argsort(self.ids, kind="stable").astype(np.uint32)
        return order, self.ids[order]

    @cached_property
    def _indices_by_name(self) -> dict[str, list[int]]:
        indices: dict[str, list[int]] = {}
        for index, name in enumerate(() if self.names is None else self.names):
            indices.setdefault(name, []).append(index)
        return indices

    def indices(self, neurons: Neurons) -> NDArray[np.uint32]:
        """Where these neurons are in the graph."""
        return selection.resolve(self, neurons)

    def at(self, indices: ArrayLike) -> Selection:
        """The neurons at these positions, or where this mask is true."""
        if np.asarray(indices).dtype == bool:
            return self.all[np.asarray(indices)]
        positions = integers(indices, np.uint32, "neuron positions").ravel()
        if len(positions) and positions.max() >= self.neurons:
            raise InvalidError(
                f"graph {self.name!r} has {self.neurons} neurons, so none at {positions.max()}"
            )
        return Selection(self, positions)

    def group(self, name: str) -> Selection:
        if name not in self.groups:
            raise NotFoundError(
                f"graph {self.name!r} has no group {name!r}; {selection.near(name, self.groups)}"
            )
        return Selection(self, unpack(self._read(group=name).values, np.uint32), name)

    def select(self, neurons: Neurons | None = None, /, **annotations: Wanted) -> Selection:
        """The given neurons, or all, narrowed to those with these annotations. Never empty."""
        if neurons is None:
            chosen = self.all
        elif isinstance(neurons, Selection) and neurons.graph == self:
            chosen = neurons
        else:
            chosen = Selection(self, self.indices(neurons), neurons if isinstance(neurons, str) else None)
        if not len(chosen):
            raise NotFoundError(f"an empty list selects no neuron of graph {self.name!r}")
        return chosen.select(**annotations) if annotations else chosen

    def derive(self, name: str | None, *edits: Edit) -> Graph:
        """A new graph with the same neurons, made on the server by applying these edits in order."""
        request = pb.DeriveGraph(
            parent=self._ref,
            name=name_or_random(name, "derived"),
            edits=[instance(edit, Edit, "an edit")._message(self) for edit in edits],
        )
        return Graph(self.server, self.server.call(derive_graph=request))

    def network(
        self,
        model: models.Model,
        name: str | None = None,
        *,
        seed: int = 0,
        inputs: Mapping[str, Input] | None = None,
        baseline: ArrayLike | None = None,
        gains: tuple[ArrayLike, ArrayLike] | None = None,
        first_step: int = 0,
    ) -> Network:
        """Creates a network, which lasts until it is deleted. `gains` is a pair of edges and values."""
        request = network_pb2.CreateNetwork(
            name=name_or_random(name, "network"),
            graph=self._ref,
            model=models.to_message(model),
            seed=whole(seed, "seed"),
            baseline=None if baseline is None else pack(floats(baseline, np.float32, "baseline")),
            gains=None if gains is None else gains_message(*gains),
            inputs=definitions(self, inputs),
            first_step=whole(first_step, "first_step"),
        )
        return Network(self.server, self.server.call(create_network=request), self)

    def start_trials(self, model: models.Model, **batch: Unpack[jobs.Batch]) -> jobs.Job:
        """Starts a batch of trials as a job, which goes on if this client disconnects."""
        return jobs.start(self, model, batch)

    def trials(
        self, model: models.Model, *, progress: Progress = False, **batch: Unpack[jobs.Batch]
    ) -> Trials:
        """Runs a batch of trials and waits for it. Ctrl-C cancels it."""
        with self.start_trials(model, **batch) as job:
            finished = job.wait(progress=progress)
        if len(finished) < job.trials:
            raise ConflictError(
                f"someone cancelled or read the job: {len(finished)} of {job.trials} trials came"
            )
        return finished
