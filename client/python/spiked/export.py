"""Spikes for other tools: Parquet, NWB and Neo. Times are in seconds, and ids stay 64-bit integers."""

from __future__ import annotations

import json
import os
import uuid
from collections.abc import Sequence
from datetime import datetime
from typing import Any

import numpy as np
from numpy.typing import NDArray

from spiked._extras import require
from spiked._labels import labels
from spiked._recordings import Recorded, Recording, recordings
from spiked.selection import Neurons, Selection

__all__ = ["to_neo", "to_nwb", "to_parquet"]


def to_parquet(source: Recorded, path: str | os.PathLike[str]) -> None:
    """A row for each spike: `step, seconds, id`, and any `trial, condition, seed` and `name`."""
    pa, parquet = require("pyarrow", "data"), require("pyarrow.parquet", "data")
    parts = recordings(source)
    graph, tables = parts[0].spikes.graph, []
    for part in parts:
        spikes = part.spikes
        columns = {key: pa.repeat(pa.scalar(n, pa.uint64()), len(spikes)) for key, n in part.numbers.items()}
        columns |= {"step": spikes.steps, "seconds": spikes.seconds, "id": spikes.ids}
        if graph.names is not None:
            columns["name"] = pa.array(graph.names[spikes.indices], pa.string())
        tables.append(pa.table(columns, metadata={"spiked": json.dumps(_provenance(parts))}))
    parquet.write_table(pa.concat_tables(tables), path, compression="zstd")


def to_nwb(
    source: Recorded,
    path: str | os.PathLike[str],
    *,
    neurons: Neurons | None = None,
    description: str = "A spiking network simulated by spiked",
) -> None:
    """A unit for each neuron that fired, or each of `neurons`, with its id in `neuron_id`.

    Trials lie end to end in time, and the trials table gives their bounds and seeds.
    """
    pynwb, common = require("pynwb", "nwb"), require("hdmf.common", "nwb")
    parts = recordings(source)
    units = _units(parts, neurons)
    file = pynwb.NWBFile(description, str(uuid.uuid4()), datetime.now().astimezone())
    file.notes = json.dumps(_provenance(parts))

    def column(name: str, about: str, data: Any) -> Any:
        return common.VectorData(name=name, description=about, data=data)

    length = parts[0].stop - parts[0].start
    offsets = np.arange(len(parts) + 1) * length
    seconds = np.concatenate([part.spikes.seconds + offsets[k] for k, part in enumerate(parts)])
    times, ends = _by_neuron(np.concatenate([part.spikes.indices for part in parts]), seconds, units)
    spike_times = column("spike_times", "in seconds", times)
    columns = [
        spike_times,
        common.VectorIndex(name="spike_times_index", data=ends.astype(np.uint64), target=spike_times),
        column("neuron_id", "the neuron's id in the connectome", units.ids),
        column("label", "the neuron's name or type", labels(units)),
    ]
    if len(units):
        resolution = parts[0].spikes.dt_ms / 1000
        file.units = pynwb.misc.Units(
            name="units", id=np.arange(len(units)), columns=columns, resolution=resolution
        )
    if parts[0].trial is not None:
        columns = [
            column("start_time", "in seconds", offsets[:-1]),
            column("stop_time", "in seconds", offsets[1:]),
        ]
        for key in parts[0].numbers:
            columns.append(
                column(key, f"the batch's {key}", np.array([x.numbers[key] for x in parts], np.uint64))
            )
        file.trials = pynwb.epoch.TimeIntervals(
            name="trials", description="independent runs", columns=columns
        )
    with pynwb.NWBHDF5IO(os.fspath(path), "w") as output:
        output.write(file)


def to_neo(source: Recorded, *, neurons: Neurons | None = None) -> Any:
    """A neo.Block with a segment for each trial, each with a train for the same neurons.

    Those are `neurons`, or all that fired. A train's `neuron_id` annotation is its id.
    """
    neo = require("neo", "neo")
    parts = recordings(source)
    units = _units(parts, neurons)
    names, block = labels(units), neo.Block(**_provenance(parts))
    for part in parts:
        times, ends = _by_neuron(part.spikes.indices, part.spikes.seconds, units)
        segment = neo.Segment(**part.numbers)
        segment.spiketrains.extend(
            [
                neo.SpikeTrain(train, part.stop, "s", t_start=part.start, name=name, neuron_id=neuron)
                for train, name, neuron in zip(np.split(times, ends)[:-1], names, units, strict=True)
            ]
        )
        block.segments.append(segment)
    return block


def _provenance(parts: Sequence[Recording]) -> dict[str, Any]:
    graph = parts[0].spikes.graph
    return {"graph": graph.name, "graph_digest": graph.digest, "dt_ms": parts[0].spikes.dt_ms}


def _units(parts: Sequence[Recording], neurons: Neurons | None) -> Selection:
    graph = parts[0].spikes.graph
    if neurons is None:
        return graph.at(np.unique(np.concatenate([part.spikes.indices for part in parts])))
    return graph.select(list(dict.fromkeys(graph.select(neurons))))


def _by_neuron(
    indices: NDArray[np.uint32], seconds: NDArray[np.float64], units: Selection
) -> tuple[NDArray[np.float64], NDArray[np.int64]]:
    """The times of one unit after another, and where each unit's end."""
    unit_of = np.full(units.graph.neurons, len(units))
    unit_of[units.indices] = np.arange(len(units))
    owners = unit_of[indices]
    counts = np.bincount(owners, minlength=len(units) + 1)[:-1]
    return seconds[np.argsort(owners, kind="stable")[: counts.sum()]], np.cumsum(counts)
