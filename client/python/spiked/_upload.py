"""Sending graphs and files, in chunks that fit the server's limit."""

from __future__ import annotations

from collections.abc import Iterable, Mapping, Sequence
from contextlib import suppress
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from ._arguments import each, text
from ._arrays import integers, pack
from ._shared import create
from .errors import InvalidError, SpikedError
from .v1 import common_pb2, rpc_pb2, storage_pb2
from .v1 import graph_pb2 as pb

if TYPE_CHECKING:
    from .server import Server

_CHUNK_BYTES = 1 << 20


def _chunk_bytes(server: Server) -> int:
    return min(_CHUNK_BYTES, server.limits.request_bytes // 2)


def graph_parts(
    indptr: ArrayLike, targets: ArrayLike, weights: ArrayLike, ids: ArrayLike | None
) -> dict[pb.GraphPart, NDArray[Any]]:
    starts = integers(indptr, np.uint64, "indptr").ravel()
    parts = {
        pb.GRAPH_PART_INDPTR: starts,
        pb.GRAPH_PART_TARGETS: integers(targets, np.uint32, "targets").ravel(),
        pb.GRAPH_PART_WEIGHTS: integers(weights, np.int16, "weights").ravel(),
    }
    if not len(starts):
        raise InvalidError("indptr is empty; it needs one entry more than there are neurons")
    if ids is not None:
        parts[pb.GRAPH_PART_IDS] = integers(ids, np.uint64, "ids").ravel()
    return parts


def annotation(column: str, texts: Iterable[str], what: str) -> pb.Annotation:
    codes: dict[str, int] = {}
    member = f"each of {what}"
    coded = np.array(
        [codes.setdefault(text(value, member), len(codes)) for value in each(texts, what)], np.uint32
    )
    return pb.Annotation(column=column, values=list(codes), codes=pack(coded))


def group(name: str, ids: ArrayLike) -> pb.Group:
    members = pack(integers(ids, np.uint64, f"the ids of groups[{name!r}]"))
    return pb.Group(name=name, neurons=common_pb2.Neurons(ids=members))


def send_graph(
    server: Server,
    name: str,
    parts: Mapping[pb.GraphPart, NDArray[Any]],
    extras: Sequence[pb.UploadChunk],
    metadata: Mapping[str, str],
) -> pb.GraphInfo:
    begin = pb.BeginUpload(
        name=name,
        neurons=len(parts[pb.GRAPH_PART_INDPTR]) - 1,
        edges=len(parts[pb.GRAPH_PART_TARGETS]),
        metadata=[pb.Metadata(key=key, value=value) for key, value in metadata.items()],
    )
    upload = server.call(begin_upload=begin).id
    try:
        for part, values in parts.items():
            length = _chunk_bytes(server) // values.itemsize
            for offset in range(0, len(values), length):
                piece = pack(values[offset : offset + length])
                server.call(
                    upload_chunk=pb.UploadChunk(upload=upload, part=part, offset=offset, values=piece)
                )
        for extra in extras:
            extra.upload = upload
            server.call(upload_chunk=extra)
        info: pb.GraphInfo = create(server, "graph", rpc_pb2.Request(finish_upload={"upload": upload}), name)
    except BaseException:
        with suppress(SpikedError):
            server.call(finish_upload=pb.FinishUpload(upload=upload, abandon=True))
        raise
    return info


def send_file(server: Server, data: bytes) -> int:
    """Returns the id under which the server holds it."""
    file, length = 0, _chunk_bytes(server)
    for offset in range(0, max(len(data), 1), length):
        piece = data[offset : offset + length]
        request = storage_pb2.WriteFile(file=file, bytes=len(data), offset=offset, data=piece)
        file = server.call(write_file=request).id
    return file
