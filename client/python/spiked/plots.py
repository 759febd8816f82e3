"""Rasters, population rates, traces and heat maps.

Each draws on `ax`, or on a new figure, and returns the axes.
"""

from __future__ import annotations

import os
from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray

from spiked import selection
from spiked._arguments import instance, real, text, whole, wrong_type
from spiked._extras import require
from spiked._labels import condition_columns, labels
from spiked._recordings import Recorded, Recording, recordings
from spiked._spike_tables import read_table
from spiked.errors import InvalidError, NotFoundError
from spiked.outputs import Outputs, Traces
from spiked.selection import Neurons, Selection

if TYPE_CHECKING:
    import pandas as pd
    from matplotlib.axes import Axes

__all__ = ["heatmap", "population_rate", "raster", "traces"]

_MOST_MARKS = 30_000  # beyond this, marks blot each other out and a raster shows density
_AXIS_TITLES = {"input_hz": "Input (Hz)", "first_hz": "First input (Hz)", "second_hz": "Second input (Hz)"}
_MOST_GROUPS = 10
_MOST_NAMED_ROWS = 30
_IMAGE_ROWS, _IMAGE_COLUMNS = 400, 500


def raster(
    source: Recorded,
    neurons: Neurons | Mapping[str, Neurons] | None = None,
    *,
    by: str | None = None,
    condition: int | None = None,
    ax: Axes | None = None,
) -> Axes:
    """A row for each neuron, the busiest on top, and a mark for each spike. Of trials, the first.

    `neurons` are those that fired by default. Named sets, or the annotation `by`, colour them in bands.
    """
    parts = _recordings(source, neurons, condition)
    part, spikes, ax = parts[0], parts[0].spikes, _axes(ax, (9, 4.5))
    if any(other.condition != part.condition for other in parts):
        ax.set_title(f"Condition {part.condition}", loc="right")
    counts = np.bincount(spikes.indices, minlength=spikes.graph.neurons)
    groups = _groups([part], neurons, by)
    bands = [members[np.argsort(-counts[members], kind="stable")] for members in groups.values()]
    sizes = np.array([len(band) for band in bands])
    colours = _colours(len(bands))
    rows, steps = _rows_and_steps(spikes.indices, spikes.steps - spikes.first_step, bands, len(counts))
    total, tints = max(int(sizes.sum()), 1), np.repeat(colours, sizes, axis=0)

    if len(rows) <= _MOST_MARKS:
        height = np.clip(0.8 * ax.get_window_extent().height * 72 / ax.figure.dpi / total, 1.5, 12)
        seconds = part.start + steps * spikes.dt_ms / 1000
        ax.scatter(seconds, rows + 0.5, height**2, tints[rows], marker="|", linewidths=0.7, rasterized=True)
    else:
        image = _density(rows, steps, len(spikes.per_step), tints)
        ax.imshow(image, extent=(part.start, part.stop, total, 0), aspect="auto")
    ax.set(xlim=(part.start, part.stop), ylim=(total, 0), xlabel="Time (s)", ylabel="Neurons")
    if 0 < sizes.sum() <= _MOST_NAMED_ROWS:
        ax.set_yticks(np.arange(total) + 0.5, _distinct_labels(spikes.graph.at(np.concatenate(bands))))
    if "" not in groups:
        marks = [ax.plot([], [], "s", color=colour)[0] for colour in colours]
        _legend(ax, marks, [_text(f"{name} ({len(members):,})") for name, members in groups.items()])
    return ax


def population_rate(
    source: Recorded,
    neurons: Neurons | Mapping[str, Neurons] | None = None,
    *,
    by: str | None = None,
    bin_ms: float | None = None,
    condition: int | None = None,
    ax: Axes | None = None,
) -> Axes:
    """The mean rate per neuron against time, averaged over trials, with a line for each set as in `raster`.

    Each condition has lines of its own, unless one is chosen. A bin is a whole number of steps: by default,
    a hundredth of the recording.
    """
    parts = _recordings(source, neurons, condition)
    first = parts[0].spikes
    length = len(first.per_step)
    if bin_ms is not None and not 0 < real(bin_ms, "bin_ms") < np.inf:
        raise InvalidError(f"bin_ms must be above 0, not {bin_ms}")
    width = max(round(length / 100 if bin_ms is None else bin_ms / first.dt_ms), 1)
    edges = np.append(np.arange(0, length, width), length)
    seconds = edges * first.dt_ms / 1000
    groups, conditions = _groups(parts, neurons, by), sorted({part.condition for part in parts})
    curves = [(name, number) for name in groups for number in conditions]
    if len(conditions) > 1 and len(curves) > _MOST_GROUPS:
        raise InvalidError(
            f"{len(conditions)} conditions would take {len(curves)} lines, and at most {_MOST_GROUPS} can be "
            "told apart: choose one with condition="
        )
    ax, lines, names = _axes(ax, (9, 3)), [], []
    for (name, number), colour in zip(curves, _colours(len(curves)), strict=True):
        members, runs = groups[name], [part.spikes for part in parts if part.condition == number]
        steps = [run.steps[np.isin(run.indices, members)] - first.first_step for run in runs]
        counts = np.bincount(np.concatenate(steps) // width, minlength=len(edges) - 1)
        rates = counts / (np.diff(seconds) * len(runs) * max(len(members), 1))
        lines.append(ax.stairs(rates, parts[0].start + seconds, baseline=None, color=colour, linewidth=1.3))
        names.append(_text(name if len(conditions) == 1 else f"{name}{name and ', '}condition {number}"))
    per = "neuron that fired" if neurons is None else "neuron"
    ax.set(xlim=(parts[0].start, parts[0].stop), ylim=(0, None), xlabel="Time (s)", ylabel=f"Hz per {per}")
    if any(names):
        _legend(ax, lines, names)
    return ax


def traces(source: Traces | Outputs, *, ax: Axes | None = None) -> Axes:
    """A variable against time, from a Step that was asked for `traces=`."""
    if not isinstance(source, Traces | Outputs):
        raise wrong_type(source, "source", "traces, or a Step that was run with traces=")
    sampled, ax = source.traces if isinstance(source, Outputs) else source, _axes(ax, (9, 3))
    lines = ax.plot(sampled.seconds, sampled.values, linewidth=0.9)
    ax.set(xlabel="Time (s)", ylabel=_text(sampled.title))
    ax.margins(x=0)
    if len(lines) <= _MOST_GROUPS:
        _legend(ax, lines, _distinct_labels(sampled.graph.at(sampled.indices)))
    return ax


def heatmap(result: pd.DataFrame | str | os.PathLike[str], *, top: int = 25, ax: Axes | None = None) -> Axes:
    """An experiment's result, some of its rows, or its Parquet file.

    A sweep shows its `top` neurons against the input. A grid shows the mean of its neurons. A screen
    shows the `top` candidates that change them most.
    """
    result = instance(read_table(result), require("pandas", "data").DataFrame, "result")
    if result.empty or whole(top, "top") < 1:
        raise InvalidError("there is nothing to draw: the table has no rows, or top is below 1")
    axes = condition_columns(result)
    keys = ["silenced"] if "silenced" in axes else axes
    if keys and "id" in result and result.duplicated([*keys, "id"]).any():
        one = "one experiment" if keys == axes else f"one value of {axes[0]}"
        raise InvalidError(f"the table has a neuron twice in one condition: draw {one} at a time")
    titles = [_AXIS_TITLES.get(name) or _text(name) for name in axes]
    style: dict[str, Any] = {"cmap": "magma", "vmin": 0}
    if "change_hz" in result:
        table, scale, limit = (
            _screen_table(result, top),
            "Change in rate (Hz)",
            result["change_hz"].abs().max(),
        )
        style = {"cmap": "RdBu_r", "vmin": -(limit or 1), "vmax": limit or 1}
    elif len(axes) == 2:
        means = result.groupby(axes[::-1])["rate_hz"].mean().unstack()
        table = means[::-1].rename(index=_tick, columns=_tick).rename_axis(index=titles[1], columns=titles[0])
        scale = "Mean rate (Hz)"
    elif len(axes) == 1:
        table = _strongest(result.pivot(index="id", columns=axes[0], values="rate_hz"), top)
        table = _named(table, result, "id", "label").rename(columns=_tick).rename_axis(columns=titles[0])
        scale = "Rate (Hz)"
    else:
        raise InvalidError("expected the result of a sweep, a screen or a grid")

    ax = _axes(ax, (6, max(3.0, 1.2 + 0.19 * min(len(table), 60))))
    image = ax.imshow(table.to_numpy(float), aspect="auto", interpolation="nearest", **style)
    ax.figure.colorbar(image, ax=ax, label=scale)
    for axis, index, most in ((ax.xaxis, table.columns, 12), (ax.yaxis, table.index, 60)):
        numeric = index.dtype.kind == "f"
        ticks = range(0, len(index), -(-len(index) // (most if numeric else 60)))
        axis.set_ticks(ticks, [f"{index[i]:g}" if numeric else index[i] for i in ticks])
        axis.set_label_text(str(index.name or ""))
    if "change_hz" in result:
        ax.set_xticklabels(ax.get_xticklabels(), rotation=45, ha="right", rotation_mode="anchor")
    return ax


def _recordings(
    source: Recorded, neurons: Neurons | Mapping[str, Neurons] | None, condition: int | None
) -> list[Recording]:
    # A selection's graph also has the neurons that a file leaves out, because they never fired.
    sets = neurons.values() if isinstance(neurons, Mapping) else [neurons]
    parts = recordings(source, next((x.graph for x in sets if isinstance(x, Selection)), None))
    if condition is None:
        return parts
    if not (chosen := [part for part in parts if part.condition == whole(condition, "condition")]):
        raise NotFoundError(f"no trial has condition {condition}")
    return chosen


def _strongest(table: pd.DataFrame, top: int) -> pd.DataFrame:
    return table.loc[table.abs().sum(axis=1).nlargest(top).index]


def _named(table: pd.DataFrame, result: pd.DataFrame, key: str, label: str) -> pd.DataFrame:
    """The table with labels in place of the keys in its index."""
    known = result.drop_duplicates(key).set_index(key)[label]
    return table.set_axis(_distinct(list(known.loc[table.index]), table.index))


def _screen_table(result: pd.DataFrame, top: int) -> pd.DataFrame:
    changes = _strongest(result.pivot(index="silenced", columns="id", values="change_hz"), top)
    changes = changes.loc[changes.sum(axis=1).sort_values(kind="stable").index]
    by_neuron = _strongest(_named(changes, result, "silenced", "silenced_label").T, top)
    return _named(by_neuron, result, "id", "label").T.rename_axis(index="Silenced", columns="Recorded")


def _axes(ax: Axes | None, size: tuple[float, float]) -> Axes:
    if ax is None:
        ax = require("matplotlib.pyplot", "plot").subplots(figsize=size, layout="constrained")[1]
    instance(ax, require("matplotlib.axes", "plot").Axes, "ax")
    assert ax is not None
    ax.spines[["top", "right"]].set_visible(False)
    return ax


def _legend(ax: Axes, marks: Sequence[Any], names: Sequence[str]) -> None:
    ax.legend(marks, names, loc="upper left", bbox_to_anchor=(1, 1), frameon=False, handlelength=1)


def _colours(count: int) -> NDArray[np.float64]:
    colors = require("matplotlib.colors", "plot")
    return np.array([colors.to_rgb(f"C{i}" if count > 1 else "0.1") for i in range(count)]).reshape(-1, 3)


def _text(name: object) -> str:
    """matplotlib reads text between dollar signs as mathematics."""
    return str(name).replace("$", r"\$")


def _tick(value: Any) -> Any:
    return _text(value) if isinstance(value, str) else value


def _distinct(names: Sequence[str], ids: Iterable[object]) -> list[str]:
    """Neurons of one type are told apart by the ends of their ids."""
    uses = Counter(names)
    return [
        _text(name if uses[name] == 1 else f"{name} \u2026{str(neuron)[-4:]}")
        for name, neuron in zip(names, ids, strict=True)
    ]


def _distinct_labels(neurons: Selection) -> list[str]:
    return _distinct(labels(neurons), neurons)


def _groups(
    parts: Sequence[Recording], neurons: Neurons | Mapping[str, Neurons] | None, by: str | None
) -> dict[str, NDArray[np.int32]]:
    """Positions in the graph by the name of their set; a single set is called ""."""
    graph = parts[0].spikes.graph
    if isinstance(neurons, Mapping):
        if by is not None or not neurons:
            raise InvalidError("give one or more named sets of neurons, or by=, but not both")
        return {
            str(name): np.unique(selection.chosen(graph, members).indices)
            for name, members in neurons.items()
        }
    fired = [part.spikes.indices for part in parts]
    chosen = np.unique(np.concatenate(fired) if neurons is None else selection.chosen(graph, neurons).indices)
    if by is None or not len(chosen):
        return {"": chosen}
    values = graph.at(chosen).annotation(text(by, "by"))
    ranked = [value for value, _ in Counter(values).most_common() if value]
    named = ranked[: _MOST_GROUPS - 1]
    groups = {value: chosen[values == value] for value in named}
    if len(rest := chosen[~np.isin(values, named)]):
        groups["(other)"] = rest
    return groups


def _rows_and_steps(
    indices: NDArray[np.int32], steps: NDArray[np.int64], bands: Sequence[NDArray[np.int32]], neurons: int
) -> tuple[NDArray[np.int64], NDArray[np.int64]]:
    """A neuron that is in several bands has a row in each."""
    rows, times, first = [], [], 0
    for band in bands:
        row_of = np.full(neurons, -1)
        row_of[band] = first + np.arange(len(band))
        found = row_of[indices]
        rows.append(found[found >= 0])
        times.append(steps[found >= 0])
        first += len(band)
    return np.concatenate(rows), np.concatenate(times)


def _density(
    rows: NDArray[np.int64], steps: NDArray[np.int64], length: int, tints: NDArray[np.float64]
) -> NDArray[np.float64]:
    """An RGBA image whose opacity follows the firing rate in each pixel."""
    height, width = min(len(tints), _IMAGE_ROWS), min(length, _IMAGE_COLUMNS)
    pixels = rows * height // len(tints) * width + steps * width // length
    counts = np.bincount(pixels, minlength=height * width).reshape(height, width)
    # Pixels cover unequal numbers of rows and steps, which would show as stripes.
    row_edges = -(-np.arange(height + 1) * len(tints) // height)
    step_edges = -(-np.arange(width + 1) * length // width)
    rates = counts / np.outer(np.diff(row_edges), np.diff(step_edges))
    opacity = np.minimum(rates / np.percentile(rates[rates > 0], 98), 1) ** 0.6
    return np.dstack([np.broadcast_to(tints[row_edges[:-1], None], (height, width, 3)), opacity])
