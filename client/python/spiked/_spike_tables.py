"""Tables with a row for each spike, as `export.to_parquet` and `spiked.shiu` write them.

Rows cannot show silent trials, silent neurons or the length of a run. So a file also has a description, in
JSON, which pandas gives as `attrs["spiked"]`. For a table without one, all that is taken from the rows.
"""

from __future__ import annotations

import json
import os
from collections import Counter
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import asdict
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ._arrays import integers, pack
from ._extras import require
from ._identity import Numbering, table_attrs
from ._recordings import Recording, provenance
from ._upload import annotation
from .errors import DisconnectedError, InvalidError
from .graph import Graph
from .outputs import Spikes
from .selection import Selection
from .v1 import graph_pb2

_MOST_SILENT_NEURONS = 2000  # of a larger graph, a description has only the neurons that fired
_PAPER_DT_MS = 0.1
_NUMBERS = ("trial", "condition", "seed")


def metadata(parts: Sequence[Recording]) -> dict[str, str]:
    """For the schema of a Parquet file with all these spikes."""
    first = parts[0].spikes
    graph = first.graph
    neurons = graph.all
    if graph.neurons > _MOST_SILENT_NEURONS:
        neurons = graph.at(np.unique(np.concatenate([part.spikes.indices for part in parts])))
    annotations = {}
    for column in graph.annotations:
        with suppress(DisconnectedError):  # the connection was closed before this column was ever used
            annotations[column] = neurons.annotation(column).tolist()
    description = {
        **provenance(first),
        "first_step": first.first_step,
        "steps": len(first.per_step),
        "trials": [{**part.numbers, "spikes": len(part.spikes)} for part in parts],
        "numbering": asdict(graph._numbering),
        "ids": neurons.ids.tolist(),
        "annotations": annotations,
    }
    attrs = {"spiked": json.dumps(description, separators=(",", ":")), **table_attrs(graph)}
    return {"spiked": json.dumps(provenance(first)), "PANDAS_ATTRS": json.dumps(attrs)}


def read_table(source: Any) -> Any:
    """A Parquet file as a DataFrame, or the DataFrame itself."""
    if not isinstance(source, str | os.PathLike):
        return source
    pa, parquet = require("pyarrow", "data"), require("pyarrow.parquet", "data")
    with open(source, "rb") as file:
        try:
            stored, frame = (
                parquet.read_schema(file).metadata or {},
                require("pandas", "data").read_parquet(file),
            )
        except pa.ArrowInvalid as error:
            raise InvalidError(f"{os.fspath(source)} is not a Parquet file: {error}") from None
    if b"spiked" in stored:
        frame.attrs.setdefault("spiked", stored[b"spiked"].decode())
    return frame


def read(source: Any, on: Graph | None) -> list[Recording]:
    frame = read_table(source)
    known = json.loads(frame.attrs.get("spiked", "{}"))
    ids, steps, dt_ms = _ids_and_steps(frame, known)
    graph = _graph(frame, ids, known)
    fired, columns = np.unique(ids, return_inverse=True)
    neurons = Selection(graph, graph.indices(fired))
    indices = (on or graph).indices(neurons)[columns]

    first_step = known.get("first_step", 0 if "trial" in frame else int(steps.min()) if len(steps) else 0)
    length = known.get("steps", int(steps.max(initial=first_step)) + 1 - first_step)
    if len(steps) and not first_step <= steps.min() <= steps.max() < first_step + length:
        raise InvalidError("the table has spikes outside the run that its attrs describe")
    parts = []
    for numbers, rows in _trials(frame, known):
        rows = rows[np.lexsort((indices[rows], steps[rows]))]
        per_step = np.bincount(steps[rows] - first_step, minlength=length).astype(np.int32)
        parts.append(Recording(Spikes(on or graph, dt_ms, first_step, per_step, indices[rows]), numbers))
    return parts


def _ids_and_steps(frame: Any, known: dict[str, Any]) -> tuple[NDArray[np.uint64], NDArray[np.int64], float]:
    """Of each row, and the length of a step in ms."""
    if {"step", "seconds", "id"} <= set(frame.columns):
        ids, steps = frame["id"], integers(frame["step"], np.int64, "the column step")
        last = int(steps.max(initial=0))
        dt_ms = known.get("dt_ms", 1000 * frame["seconds"].max() / last if last else _PAPER_DT_MS)
    elif {"t", "flywire_id"} <= set(frame.columns):
        ids, dt_ms = frame["flywire_id"], known.get("dt_ms", _PAPER_DT_MS)
        steps = np.rint(frame["t"].to_numpy() * 1000 / dt_ms).astype(np.int64)
    else:
        raise InvalidError(
            "a table of spikes has the columns step, seconds and id, or t and flywire_id; "
            f"this one has {', '.join(map(str, frame.columns)) or 'none'}"
        )
    if not len(frame) and "ids" not in known:
        raise InvalidError("the table has no spikes, and does not say how long the run was")
    return integers(ids, np.uint64, "the table's ids"), steps, dt_ms


def _graph(frame: Any, ids: NDArray[np.uint64], known: dict[str, Any]) -> Graph:
    """The neurons that the table knows of."""
    if "ids" in known:
        listed, texts = np.array(known["ids"], np.uint64), known["annotations"]
        numbering = Numbering(**known["numbering"])
    else:
        listed, rows = np.unique(ids, return_index=True)
        texts = {"name": frame["name"].to_numpy()[rows]} if "name" in frame else {}
        numbering = Numbering(has_names=bool(texts), has_own_ids=not texts, digest="")
    info = graph_pb2.GraphInfo(
        name=known.get("graph", "spikes"),
        digest=known.get("graph_digest"),
        neurons=len(listed),
        annotations=texts,
    )
    columns = [annotation(column, values, column) for column, values in texts.items()]
    graph = Graph._without_server(info, graph_pb2.UploadChunk(values=pack(listed), annotations=columns))
    graph._numbering = numbering
    return graph


def _trials(frame: Any, known: dict[str, Any]) -> list[tuple[dict[str, int], NDArray[np.intp]]]:
    """Each trial's numbers and rows."""
    no_rows = np.empty(0, np.intp)
    if "trial" not in frame:
        if len(known.get("trials", ())) > 1:
            raise InvalidError("the table has the spikes of several trials, but has lost its column trial")
        return [({}, np.arange(len(frame)))]
    if "trials" not in known:
        if "exp_name" in frame:
            frame = frame.assign(condition=frame["exp_name"].factorize()[0])
        keys = [key for key in _NUMBERS if key in frame]
        groups = sorted(frame.groupby(keys).indices.items())
        return [
            (dict(zip(keys, map(int, key if len(keys) > 1 else [key]), strict=True)), rows)
            for key, rows in groups
        ]

    # The user may have kept only some rows. A trial without any was then either left out, or silent.
    rows = frame.groupby("trial").indices
    listed = known["trials"]
    left_out = Counter(
        trial["condition"] for trial in listed if trial["spikes"] and trial["trial"] not in rows
    )
    if left_out:
        if any(len(rows[trial["trial"]]) != trial["spikes"] for trial in listed if trial["trial"] in rows):
            raise InvalidError(
                "rows were taken out of this table, so it is unclear which trials it stands for: "
                "pass the whole table, with neurons= or condition="
            )
        whole = {trial["condition"] for trial in listed if trial["trial"] in rows} - left_out.keys()
        listed = [trial for trial in listed if trial["trial"] in rows or trial["condition"] in whole]
    if not listed:
        raise InvalidError("the table has no rows left")
    return [({key: trial[key] for key in _NUMBERS}, rows.get(trial["trial"], no_rows)) for trial in listed]
