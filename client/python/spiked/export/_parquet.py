"""Spikes as a Parquet file."""

from __future__ import annotations

import os

from spiked import _spike_tables
from spiked._arguments import file_path
from spiked._extras import require
from spiked._recordings import Recorded, recordings


def to_parquet(source: Recorded, path: str | os.PathLike[str]) -> None:
    """A row for each spike: `step, seconds, id`, and any `trial, condition, seed` and `name`."""
    pa, parquet = require("pyarrow", "data"), require("pyarrow.parquet", "data")
    parts = recordings(source)
    graph, tables = parts[0].spikes.graph, []
    for part in parts:
        spikes = part.spikes
        columns = {
            key: pa.repeat(pa.scalar(number, pa.uint64() if key == "seed" else pa.int64()), len(spikes))
            for key, number in part.numbers.items()
        }
        columns |= {"step": spikes.steps, "seconds": spikes.seconds, "id": spikes.ids}
        if graph.names is not None:
            columns["name"] = pa.array(graph.names[spikes.indices], pa.string())
        tables.append(pa.table(columns))
    table = pa.concat_tables(tables).replace_schema_metadata(_spike_tables.metadata(parts))
    parquet.write_table(table, file_path(path), compression="zstd")
