"""Graphs without edges, which give the neurons of a description their indices and groups."""

from __future__ import annotations

import hashlib
import time
from contextlib import suppress
from typing import TYPE_CHECKING

import numpy as np

from spiked.errors import ConflictError, ExistsError, InvalidError, NotFoundError
from spiked.v1 import description_pb2 as pb

if TYPE_CHECKING:
    from spiked.graph import Graph
    from spiked.server import Server

_MARK = {"made_for": "any description with these populations"}
_SPARE_GRAPHS = 4
_UPLOAD_PATIENCE_SECONDS = 60


def upload_populations(server: Server, description: pb.Description, name: str | None = None) -> Graph:
    """A graph for a description's message, with a group for each population and the annotation `population`.

    Without a name, descriptions with the same populations share it, and it is deleted some time after its
    last network or job.
    """
    spans = [(population.name, population.first, population.count) for population in description.populations]
    if not spans or any(population.HasField("neurons") for population in description.populations):
        raise InvalidError("only a description whose populations were made from sizes can have a graph made")
    if name is not None:
        return _upload(server, name, spans, {})
    name = f"populations-{hashlib.sha256(repr(spans).encode()).hexdigest()[:16]}"
    give_up = time.monotonic() + _UPLOAD_PATIENCE_SECONDS
    while True:
        made = [graph for graph in server.graphs() if (graph.owner, graph.metadata) == (server.user, _MARK)]
        for graph in made:
            if graph.name == name:
                return graph
        for graph in sorted(made, key=lambda graph: graph.id)[:-_SPARE_GRAPHS]:
            with suppress(ConflictError, NotFoundError):
                graph.delete()
        try:
            return _upload(server, name, spans, _MARK)
        except ExistsError:  # another process is uploading it
            if time.monotonic() > give_up:
                raise
            time.sleep(0.05)


def _upload(server: Server, name: str, spans: list[tuple[str, int, int]], metadata: dict[str, str]) -> Graph:
    size = max(first + count for _, first, count in spans)
    if size > server.limits.neurons:
        raise InvalidError(f"the populations have {size} neurons; the limit is {server.limits.neurons}")
    labels = [""] * size
    for label, first, count in spans:
        labels[first : first + count] = [label] * count
    return server.upload(
        name,
        np.zeros(size + 1, np.uint64),
        [],
        [],
        annotations={"population": labels},
        groups={label: np.arange(first, first + count, dtype=np.uint64) for label, first, count in spans},
        metadata=metadata,
    )
