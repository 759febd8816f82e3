"""Results as xarray datasets."""

from __future__ import annotations

from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

import numpy as np
from google.protobuf import json_format

from spiked import selection
from spiked._arguments import wrong_type
from spiked._extras import require
from spiked._labels import condition_columns, keys, labels
from spiked.errors import InvalidError
from spiked.outputs import Outputs, Spikes, Traces
from spiked.selection import Selection
from spiked.trials import Trials

if TYPE_CHECKING:
    import pandas as pd
    import xarray as xr

Variables = dict[str, Any]


def to_xarray(source: Trials | Outputs | pd.DataFrame) -> xr.Dataset:
    """A dataset with all that a batch, a Step or an experiment returned."""
    xarray = require("xarray", "xarray")
    if isinstance(source, Trials):
        parts = _batch(source)
    elif isinstance(source, Outputs):
        parts = _step(source)
    elif isinstance(source, require("pandas", "data").DataFrame):
        parts = _experiment(source)
    else:
        raise wrong_type(source, "source", "a batch's trials, a Step's result or an experiment's table")
    dataset: xr.Dataset = xarray.Dataset(*parts)
    return dataset


def _neuron_axis(neurons: Selection, axis: str = "neuron", prefix: str = "") -> Variables:
    return {
        axis: keys(neurons),
        f"{prefix}id": (axis, neurons.ids),
        f"{prefix}label": (axis, labels(neurons)),
    }


def _spikes(runs: Sequence[Spikes]) -> Variables:
    """One entry for each spike, since a raster of all steps and neurons would be nearly all zeros."""
    fired = runs[0].graph.at(np.concatenate([run.indices for run in runs]))
    return {
        "spike_seconds": ("spike", np.concatenate([run.seconds for run in runs]), {"units": "s"}),
        "spike_neuron": ("spike", keys(fired)),
    }


def _add_traces(
    traces: Traces, outer: tuple[str, ...], values: Any, data: Variables, coords: Variables
) -> None:
    data[traces.variable] = (*outer, "time", "traced"), values, {"units": traces.unit} if traces.unit else {}
    coords |= {"time": ("time", traces.seconds, {"units": "s"}), "step": ("time", traces.steps)}
    coords |= _neuron_axis(traces.graph.at(traces.indices), "traced", "traced_")


def _batch(trials: Trials) -> tuple[Variables, Variables, Variables]:
    if not len(trials):
        raise InvalidError("source has no trials")
    setup, first, numbers = trials._setup, trials[0], [trial.trial for trial in trials]
    data: Variables = {"spike_count": ("trial", [trial.spike_count for trial in trials])}
    coords: Variables = {
        "trial": numbers,
        "condition": ("trial", trials.conditions),
        "seed": ("trial", np.array([trial.seed for trial in trials], np.uint64)),
    }
    if setup.counts_neurons:
        data["counts"] = ("trial", "neuron"), (counts := trials.counts())
        data["rate_hz"] = ("trial", "neuron"), counts / trials.seconds, {"units": "Hz"}
        coords |= _neuron_axis(trials.neurons)
    for name, axis in (("groups", "group"), ("readout", "output"), ("rates", "readout_neuron")):
        if len(getattr(first, name)):
            data[name] = ("trial", axis), np.array([getattr(trial, name) for trial in trials])
    if first._message.HasField("spikes"):
        data |= _spikes([trial.spikes for trial in trials])
        data["spike_trial"] = "spike", np.repeat(numbers, [len(trial.spikes) for trial in trials])
    if first._message.HasField("traces"):
        values = np.array([trial.traces.values for trial in trials])
        _add_traces(first.traces, ("trial",), values, data, coords)
    if first._message.HasField("binned"):
        binned = [trial.binned for trial in trials]
        coords["bin"] = "bin", binned[0].seconds, {"units": "s"}
        if setup.counts_neurons:
            data["binned_hz"] = (
                ("trial", "bin", "neuron"),
                np.array([each.rates_hz for each in binned]),
                {"units": "Hz"},
            )
        if len(first.groups):
            data["binned_groups"] = ("trial", "bin", "group"), np.array([each.groups for each in binned])
    attrs: Variables = {"graph": setup.job.graph.name, "dt_ms": setup.job.dt_ms, "seconds": trials.seconds}
    if setup.known_graph is not None:
        attrs["graph_digest"] = setup.graph.digest
    if trials.recipe is not None:
        attrs["recipe"] = json_format.MessageToJson(
            trials.recipe, preserving_proto_field_name=True, indent=None
        )
    return data, coords, attrs


def _step(outputs: Outputs) -> tuple[Variables, Variables, Variables]:
    graph, asked = outputs._query.graph, outputs._query.message
    data: Variables = {}
    coords: Variables = {}
    if asked.counts.active or asked.counts.HasField("neurons"):
        data["counts"] = "neuron", outputs.counts
        coords |= _neuron_axis(
            graph.all if asked.counts.active else selection.from_message(graph, asked.counts.neurons)
        )
    if asked.counts.groups:
        data["groups"] = "group", outputs.groups
    if asked.HasField("spikes"):
        data |= _spikes([outputs.spikes])
    if asked.HasField("traces"):
        _add_traces(outputs.traces, (), outputs.traces.values, data, coords)
    for kind, axis, by_name in (("readout", "output", outputs.readouts), ("rates", "neuron", outputs.rates)):
        data |= {f"{kind}_{name}": (f"{name}_{axis}", values) for name, values in by_name.items()}
    attrs = {"graph": graph.name, "graph_digest": graph.digest, "dt_ms": outputs._query.dt_ms}
    return data, coords, attrs | {"first_step": outputs.first_step, "end_step": outputs.step}


def _experiment(table: pd.DataFrame) -> tuple[Variables, Variables, Variables]:
    from spiked.experiments._recipe import Recipe  # it needs pandas

    axes = condition_columns(table)
    if not axes or not {"id", "label"} <= set(table.columns):
        raise InvalidError("source is not the table of a sweep, a screen or a grid")
    if table.duplicated([*axes, "id"]).any():
        raise InvalidError("the table has a neuron twice in one condition: convert one experiment at a time")
    # Each axis keeps the table's order, in which a screen's control comes first.
    places, levels = zip(*(table[name].factorize() for name in (*axes, "id")), strict=True)
    data: Variables = {}
    for name in (name for name in ("rate_hz", "std_hz", "change_hz") if name in table):
        values = np.full([len(level) for level in levels], np.nan)
        values[places] = table[name]
        data[name] = (*axes, "neuron"), values, {"units": "Hz"}

    ids, names = levels[-1].to_numpy(), table.drop_duplicates("id")["label"].to_numpy(object)
    stored = table.attrs.get("recipe")
    known = None if stored is None else Recipe.from_json(stored).identities
    by_name = known is not None and known.numbering.needs_names and len(set(names)) == len(names)
    coords: Variables = {axis: level.to_numpy() for axis, level in zip(axes, levels, strict=False)}
    coords |= {"neuron": names if by_name else ids, "id": ("neuron", ids), "label": ("neuron", names)}
    if "silenced_label" in table:
        coords["silenced_label"] = (
            "silenced",
            table.drop_duplicates("silenced")["silenced_label"].to_numpy(object),
        )
    return data, coords, {} if stored is None else {"recipe": stored}
