"""Graphs: immutable wiring with ids, groups and annotations, shared by many networks."""

from __future__ import annotations

from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike, NDArray

from . import jobs, models, selection
from ._annotations import Annotations
from ._arguments import instance, real, text, whole
from ._arrays import floats, integers, numbers, pack, unpack, unpack_signed
from ._hints import near
from ._identity import Numbering
from ._labels import labels
from ._progress import Progress
from ._shared import Shared, create, name_or_random
from .errors import DisconnectedError, InvalidError, NotFoundError
from .inputs import Input, definitions
from .learning import first_gains
from .network import Network
from .selection import Neurons, Selection, Wanted
from .times import Time, in_steps
from .trials import Trials
from .v1 import graph_pb2 as pb
from .v1 import network_pb2, rpc_pb2

if TYPE_CHECKING:
    from typing_extensions import Unpack

    from .server import Server


class Wiring(NamedTuple):
    """Compressed sparse rows by source."""

    indptr: NDArray[np.int64]
    targets: NDArray[np.int32]
    weights: NDArray[np.int16]


@dataclass(frozen=True, eq=False, kw_only=True)
class Edit:
    """Scales the given `edges`, or those from `sources` to `targets` (all, if left out). 0 cuts them."""

    sources: Neurons | None = None
    targets: Neurons | None = None
    edges: ArrayLike | None = None
    scale: float = 0.0

    def _message(self, graph: Graph) -> pb.EdgeEdit:
        scale = real(self.scale, "scale")
        if self.edges is None:
            sources, targets = (
                selection.to_message(graph, graph.all if end is None else end, what)
                for end, what in ((self.sources, "sources"), (self.targets, "targets"))
            )
            return pb.EdgeEdit(between=pb.Pathway(sources=sources, targets=targets), scale=scale)
        if self.sources is not None or self.targets is not None:
            raise InvalidError("an edit takes either edges, or sources and targets")
        return pb.EdgeEdit(indices=pack(integers(self.edges, np.uint64, "edges")), scale=scale)


class Graph(Shared):
    """A graph on a server. `neurons`, `edges` and `synapses` are its sizes.

    Its pickled copy has the neurons' ids, annotations and groups, but neither the edges nor a server.
    """

    _kind = "graph"

    def __init__(self, server: Server | None, info: pb.GraphInfo) -> None:
        super().__init__(server, info)
        self.neurons = info.neurons
        self.edges = info.edges
        self.synapses = info.synapses
        self.digest = info.digest
        self.metadata = {entry.key: entry.value for entry in info.metadata}
        self.groups = tuple(group.name for group in info.groups)
        self.annotations = Annotations(self, info.annotations)
        self._info = info
        self._groups: dict[str, NDArray[np.int32]] = {}
        self._has_labels = False

    def info(self) -> pb.GraphInfo:
        info: pb.GraphInfo = self.server.call(describe_graph=self._ref)
        return info

    def take_back(self, user: str) -> None:
        """Unshares it, ends the user's jobs on it and sets their networks aside. See `info().holders`."""
        self.server.call(take_back_graph={"graph": {"id": self.id}, "user": text(user, "user")})

    def _read(self, **what: Any) -> pb.GraphData:
        data: pb.GraphData = self.server._call_across_restart(read_graph={"graph": self._ref, **what})
        return data

    def _part(self, part: pb.GraphPart, length: int, dtype: type) -> NDArray[Any]:
        pieces: list[NDArray[Any]] = [np.empty(0, dtype)]
        while (offset := sum(map(len, pieces))) < length:
            pieces.append(unpack(self._read(part=part, offset=offset).values))
        return np.concatenate(pieces)

    def wiring(self) -> Wiring:
        """Downloads the edges."""
        return Wiring(
            self._part(pb.GRAPH_PART_INDPTR, self.neurons + 1, np.uint32).astype(np.int64),
            self._part(pb.GRAPH_PART_TARGETS, self.edges, np.uint32).view(np.int32),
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
        return Selection(self, np.arange(self.neurons, dtype=np.int32))

    @cached_property
    def _ids_in_order(self) -> tuple[NDArray[np.int32], NDArray[np.uint64]]:
        order = np.argsort(self.ids, kind="stable").astype(np.int32)
        return order, self.ids[order]

    @cached_property
    def _indices_by_name(self) -> dict[str, list[int]]:
        indices: dict[str, list[int]] = {}
        for index, name in enumerate(() if self.names is None else self.names):
            indices.setdefault(name, []).append(index)
        return indices

    @cached_property
    def _numbering(self) -> Numbering:
        return Numbering.of(self)

    def _download_labels(self) -> None:
        """Fetches the ids and the names or types now, because a result may outlive the connection."""
        if not self._has_labels and self._server is not None:
            with suppress(NotFoundError):  # a network or job may be shared without its graph
                labels(self.all[:1])
            self._has_labels = True

    def _neurons_message(self) -> pb.UploadChunk:
        """The ids, annotations and groups. If the daemon is out of reach, those that were downloaded."""
        message = pb.UploadChunk(part=pb.GRAPH_PART_IDS)
        with suppress(NotFoundError, DisconnectedError):
            message.values.CopyFrom(pack(self.ids))
            for column in self.annotations:
                self.annotations.coded(column)
            for name in self.groups:
                self.group(name)
        for column, (values, codes) in self.annotations._coded.items():
            message.annotations.add(column=column, values=values, codes=pack(codes.view(np.uint32)))
        for name, indices in self._groups.items():
            message.groups.add(name=name, neurons={"indices": pack(indices.view(np.uint32))})
        return message

    @classmethod
    def _without_server(cls, info: pb.GraphInfo, neurons: pb.UploadChunk) -> Graph:
        graph = cls(None, info)
        if neurons.HasField("values"):
            graph.ids = unpack(neurons.values, np.uint64)
        for annotation in neurons.annotations:
            graph.annotations._hold(annotation)
        graph._groups = {
            group.name: unpack_signed(group.neurons.indices, np.uint32) for group in neurons.groups
        }
        return graph

    def __reduce__(self) -> tuple[Any, ...]:
        return Graph._without_server, (self._info, self._neurons_message())

    def __copy__(self) -> Graph:
        return self  # a graph never changes, and a copy by way of __reduce__ would lose the server

    def __deepcopy__(self, memo: object) -> Graph:
        return self

    def indices(self, neurons: Neurons) -> NDArray[np.int32]:
        """Where these neurons are in the graph."""
        return selection.resolve(self, neurons)

    def at(self, indices: ArrayLike) -> Selection:
        """The neurons at these positions, or where this mask is true."""
        if (mask := numbers(indices, "indices")).dtype == bool:
            if mask.shape != (self.neurons,):
                raise InvalidError(
                    f"a mask needs one value for each of {self.neurons} neurons, not {mask.shape}"
                )
            return self.all[mask]
        positions = integers(indices, np.uint32, "indices").ravel()
        if len(positions) and positions.max() >= self.neurons:
            raise InvalidError(
                f"graph {self.name!r} has {self.neurons} neurons, so none at {positions.max()}"
            )
        return Selection(self, positions)

    def group(self, name: str) -> Selection:
        if text(name, "name") not in self.groups:
            raise NotFoundError(f"graph {self.name!r} has no group {name!r}; {near(name, self.groups)}")
        if name not in self._groups:
            self._groups[name] = unpack_signed(self._read(group=name).values, np.uint32)
        return Selection(self, self._groups[name], name)

    def select(self, neurons: Neurons | None = None, /, **annotations: Wanted) -> Selection:
        """The given neurons, or all, narrowed to those with these annotations. Never empty."""
        chosen = self.all if neurons is None else selection.chosen(self, neurons)
        return chosen.select(**annotations) if annotations else chosen

    def derive(self, name: str | None, *edits: Edit) -> Graph:
        """A new graph with the same neurons, made on the server by applying these edits in order."""
        request = pb.DeriveGraph(
            parent=self._ref,
            name=name_or_random(name, "derived"),
            edits=[instance(edit, Edit, "each of the edits")._message(self) for edit in edits],
        )
        return Graph(
            self.server, create(self.server, "graph", rpc_pb2.Request(derive_graph=request), request.name)
        )

    def network(
        self,
        model: models.Model,
        name: str | None = None,
        *,
        seed: int = 0,
        inputs: Mapping[str, Input] | None = None,
        baseline: ArrayLike | None = None,
        gains: tuple[ArrayLike, ArrayLike] | None = None,
        first_step: Time = 0,
    ) -> Network:
        """Creates a network, which lasts until it is deleted. `gains` is a pair of edges and values."""
        dt_ms = models.dt_ms_of(model)
        message = models.to_message(model, self)
        settings = network_pb2.CreateNetwork(
            name=name_or_random(name, "network"),
            graph=self._ref,
            seed=whole(seed, "seed"),
            baseline=None if baseline is None else pack(floats(baseline, np.float32, "baseline")),
            gains=first_gains(gains),
            inputs=definitions(self, dt_ms, inputs),
            first_step=in_steps(first_step, dt_ms, "first_step"),
        )
        request = rpc_pb2.Request(create_network=settings)
        request.create_network.model.CopyFrom(message)  # a constructor copies large arrays far more slowly
        info = create(self.server, "network", request)
        return Network(self.server, info, self)

    def start_trials(self, model: models.Model, **batch: Unpack[jobs.Batch]) -> jobs.Job:
        """Starts a batch of trials as a job. With a `name`, it goes on after this client has gone."""
        return jobs.start(self, model, batch)

    def trials(
        self, model: models.Model, *, progress: Progress = False, **batch: Unpack[jobs.Batch]
    ) -> Trials:
        """Runs a batch of trials and waits for it. Ctrl-C cancels it."""
        with self.start_trials(model, **batch) as job:
            return job.wait(progress=progress)
