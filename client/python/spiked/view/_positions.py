"""Where neurons are drawn. The scene has x to the right, y down and z away, and a radius of about 1."""

from __future__ import annotations

import os
from collections.abc import Callable, Collection, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from spiked._arguments import wrong_type
from spiked._hints import listed
from spiked.errors import InvalidError
from spiked.view._catalogue import Catalogue, Grouping

Points = NDArray[np.float32]  # neurons x 3, with NaN for a neuron that has no position
Column = tuple[Sequence[str], Any]  # texts, and which of them each neuron has

_FARTHEST = 4.0  # in radii; it bounds a stray point


def _numbers(column: Column, width: int) -> NDArray[np.float64]:
    texts, codes = column
    numbers = np.full((len(texts), width), np.nan)
    for row, text in enumerate(texts):
        try:
            parts = [float(part) for part in text.strip("[]() ").replace(",", " ").split()]
        except ValueError:
            continue
        if len(parts) == width:
            numbers[row] = parts
    return np.asarray(numbers[codes])


def _from_columns(names: Collection[str], column: Callable[[str], Column]) -> NDArray[np.float64] | None:
    if "position" in names and "z" not in names:
        return _numbers(column("position"), 3)
    if "x" not in names or "y" not in names:
        return None
    flat = np.hstack([_numbers(column(axis), 1) for axis in "xy"])
    if "z" in names:
        return np.hstack([flat, _numbers(column("z"), 1)])
    # In Codex, x and y alone are the visual columns of a few neurons.
    return None if np.isnan(flat).any() else np.hstack([flat, np.zeros((len(flat), 1))])


def _from_table(catalogue: Catalogue, source: Any) -> NDArray[np.float64]:
    from spiked.importing._coordinates import read_rows

    label = os.fspath(source) if isinstance(source, str | os.PathLike) else "the table of positions"
    keys, columns = read_rows(source)
    rows = _from_columns(columns, lambda name: (columns[name], slice(None)))
    if rows is None or not (usable := np.isfinite(rows).all(axis=1)).any():
        raise InvalidError(
            f"{label} has no positions: they are numbers in the columns x, y and z, or three in the column "
            f"position. Besides the neurons, it has {listed(list(columns))}"
        )
    own = catalogue.graph.names if keys.dtype == object else catalogue.ids
    first_rows = dict(zip(keys[usable][::-1].tolist(), np.flatnonzero(usable)[::-1].tolist(), strict=True))
    places = np.array([first_rows.get(key, -1) for key in ([] if own is None else own.tolist())], np.int64)
    if not (places >= 0).any():
        raise InvalidError(
            f"{label} has none of the network's neurons: it has ones like {keys.tolist()[0]!r}"
        )
    return np.where(places[:, None] >= 0, rows[places], np.nan)


def _from_array(neurons: int, source: Any) -> NDArray[np.float64]:
    try:
        points = np.asarray(source, np.float64)
    except (TypeError, ValueError):
        raise wrong_type(source, "positions", "a table, its file, or an array") from None
    if points.shape not in ((neurons, 2), (neurons, 3)) or not np.isfinite(points).all(axis=1).any():
        raise InvalidError(
            f"positions needs 2 or 3 numbers for each of {neurons} neurons, some of them finite; "
            f"its shape is {points.shape}"
        )
    return np.pad(points, ((0, 0), (0, 3 - points.shape[1])))


def positions_of(catalogue: Catalogue, source: Any) -> Points | None:
    """From `source` or else the annotations; None if they have none."""
    graph = catalogue.graph
    if source is None:
        points = _from_columns(graph.annotations, graph.annotations.coded)
    elif isinstance(source, str | os.PathLike) or hasattr(source, "columns"):
        points = _from_table(catalogue, source)
    else:
        points = _from_array(graph.neurons, source)
    if points is None or not (known := np.asarray(np.isfinite(points).all(axis=1))).any():
        return None
    low, high = np.percentile(points[known], (0.1, 99.9), axis=0) / 2
    scaled = np.clip((points - (low + high)) / ((high - low).max() or 1), -_FARTHEST, _FARTHEST)
    return np.asarray(np.where(known[:, None], scaled, np.nan), np.float32)


def stacked(grouping: Grouping) -> tuple[Points, list[float]]:
    """A column with a disc for each group, like the layers of a cortex. Also the y of each disc."""
    sizes = grouping.sizes
    gap, radius = (1.2 / len(sizes), 1.1) if len(sizes) > 1 else (0, 1)
    depths = np.sqrt(sizes) / (np.sqrt(sizes).sum() or 1) * (0.5 if gap else 0.3)
    middles = np.cumsum(depths + gap) - (depths + gap) / 2 - (depths + gap).sum() / 2
    points, random = np.empty((len(grouping.codes), 3), np.float32), np.random.default_rng(0)
    for code, size in enumerate(sizes):
        turn = np.arange(size)  # a sunflower's seeds, which spread evenly at any number
        angles, radii = turn * np.pi * (3 - np.sqrt(5)), radius * np.sqrt((turn + 0.5) / max(size, 1))
        heights = middles[code] + depths[code] * (random.random(size) - 0.5)
        points[grouping.codes == code] = np.stack(
            [radii * np.cos(angles), heights, radii * np.sin(angles)], 1
        )
    return points, middles.tolist()


def packed(points: Points) -> NDArray[np.int16]:
    """As the page reads them: 8,000 to the radius."""
    return np.asarray(np.rint(points * 8000), np.int16)
