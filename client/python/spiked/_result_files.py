"""Results as files that load without a daemon.

A file is a zip archive of the protocol's own messages, so a newer client can read it. Its members are:

- `result.json`: the format's number, the kind of result, and a Step's `dt_ms`.
- `graph` and `neurons`: a GraphInfo, and an UploadChunk with the ids, annotations and groups.
- Of a batch, `job`, `counted` and `recipe`: a JobInfo, a CountQuery and, if known, a StartJob.
- Of a Step, `query`: an OutputQuery.
- `parts/0`, `parts/1` and so on: JobResults with some of a batch's trials, or a Step's StepResults.
"""

from __future__ import annotations

import itertools
import json
import os
import secrets
import zipfile
import zlib
from collections.abc import Iterator
from typing import Any, TypeVar

from google.protobuf.message import DecodeError, Message

from ._arguments import file_path
from .errors import InvalidError, UnsupportedError
from .graph import Graph
from .outputs import Query, StepResult
from .trials import Setup, Trial, Trials
from .v1 import common_pb2, graph_pb2, job_pb2, network_pb2

_FORMAT = 1
_PART_BYTES = 1 << 24  # far below the 2 GiB that one message can have

M = TypeVar("M", bound=Message)


def _batches(trials: Trials) -> Iterator[Message]:
    batch, size = job_pb2.JobResults(), 0
    for trial in trials:
        if size > _PART_BYTES:
            yield batch
            batch, size = job_pb2.JobResults(), 0
        batch.results.append(trial._message)
        size += trial._message.ByteSize()
    yield batch


def save(result: Trials | StepResult, path: str | os.PathLike[str]) -> None:
    target = file_path(path)
    header: dict[str, Any] = {"format": _FORMAT}
    members: dict[str, Message | None]
    if isinstance(result, Trials):
        setup = result._setup
        header |= {"kind": "trials"}
        graph, parts = setup.known_graph, _batches(result)
        members = {"job": setup.job, "counted": setup.counted, "recipe": setup.request}
    else:
        header |= {"kind": "step", "dt_ms": result._query.dt_ms}
        graph, parts = result._query.graph, iter(result._replies)
        members = {"query": result._query.message}
    if graph is not None:
        members |= {"graph": graph._info, "neurons": graph._neurons_message()}

    # An older file of that name stays until this one is whole.
    partial = target.with_name(f"{target.name}.{secrets.token_hex(4)}.partial")
    try:
        with zipfile.ZipFile(partial, "w", zipfile.ZIP_DEFLATED, compresslevel=1) as archive:
            archive.writestr("result.json", json.dumps(header))
            numbered = ((f"parts/{number}", part) for number, part in enumerate(parts))
            for name, message in itertools.chain(members.items(), numbered):
                if message is not None:
                    archive.writestr(name, message.SerializeToString())
        partial.replace(target)
    finally:
        partial.unlink(missing_ok=True)


def load_result(path: str | os.PathLike[str]) -> Trials | StepResult:
    """The batch or the Step's result whose `save` wrote this file."""
    try:
        with zipfile.ZipFile(file_path(path)) as archive:
            return _load(archive)
    except (zipfile.BadZipFile, zlib.error, DecodeError, KeyError, json.JSONDecodeError) as error:
        raise InvalidError(f"{os.fspath(path)} is not a saved result, or is damaged: {error}") from None


def _load(archive: zipfile.ZipFile) -> Trials | StepResult:
    header, names = json.loads(archive.read("result.json")), archive.namelist()
    if header["format"] > _FORMAT:
        raise UnsupportedError("this result was saved by a newer spiked")

    def read(name: str, kind: type[M]) -> M:
        return kind.FromString(archive.read(name))

    def graph() -> Graph:
        return Graph._without_server(
            read("graph", graph_pb2.GraphInfo), read("neurons", graph_pb2.UploadChunk)
        )

    parts = [name for name in names if name.startswith("parts/")]
    if header["kind"] == "step":
        query = Query.from_message(graph(), header["dt_ms"], read("query", network_pb2.OutputQuery))
        return StepResult(query, [read(name, network_pb2.StepResult) for name in parts])
    setup = Setup(
        read("job", job_pb2.JobInfo),
        read("counted", common_pb2.CountQuery),
        graph() if "graph" in names else None,
        read("recipe", job_pb2.StartJob) if "recipe" in names else None,
    )
    return Trials(
        setup, (Trial(setup, trial) for name in parts for trial in read(name, job_pb2.JobResults).results)
    )
