"""An experiment's summed counts as a table of firing rates."""

from __future__ import annotations

from collections import Counter

import numpy as np
import pandas as pd

from spiked._identity import table_attrs
from spiked._labels import labels, names_or_types
from spiked.errors import NotFoundError
from spiked.experiments._recipe import CONTROL, Recipe
from spiked.experiments._running import CountSums
from spiked.graph import Graph


def to_frame(graph: Graph, recipe: Recipe, by_condition: list[CountSums]) -> pd.DataFrame:
    conditions = len(by_condition)
    if recipe.record:
        neurons, columns = graph.select(recipe.record), np.arange(len(recipe.record))
    else:
        columns = np.unique(np.concatenate([own.columns for own in by_condition]))
        neurons = graph.at(columns)
    sums, squares = np.zeros((2, conditions, len(columns)), np.int64)
    for row, own in enumerate(by_condition):
        at = np.searchsorted(columns, own.columns)
        sums[row, at], squares[row, at] = own.sums, own.squares

    trials = len(recipe.trial_seeds)
    whole, rest = np.divmod(sums, trials)
    # The sum of squared deviations from the mean, in integers but for the last term.
    scatter = squares - whole * (sums + rest) - rest * rest / trials
    frame = (
        _conditions(graph, recipe).loc[np.repeat(np.arange(conditions), len(columns))].reset_index(drop=True)
    )
    frame["id"] = np.tile(neurons.ids, conditions)
    # A column of text also keeps pandas from turning a row's id into a float.
    frame["label"] = np.tile(np.array(labels(neurons), object), conditions)
    frame["rate_hz"] = (sums / (trials * recipe.seconds)).ravel()
    frame["std_hz"] = (np.sqrt(scatter / (trials - 1)) / recipe.seconds).ravel() if trials > 1 else np.nan
    if recipe.candidates:
        controls = np.repeat(sums[:: recipe.for_each_level], recipe.for_each_level, axis=0)
        frame["change_hz"] = ((sums - controls) / (trials * recipe.seconds)).ravel()
    frame.attrs.update(table_attrs(graph), recipe=recipe.to_json())
    if recipe.axes:
        frame.attrs["axes"] = [axis.column for axis in recipe.axes]
    return frame


def _conditions(graph: Graph, recipe: Recipe) -> pd.DataFrame:
    """A row for each condition, with what sets it apart."""
    numbers = range(recipe.conditions)
    frame = pd.DataFrame(
        [recipe.values(number) + recipe.rates(number) for number in numbers],
        columns=[axis.column for axis in recipe.axes] + [stimulus.column for stimulus in recipe.stimuli],
    )
    if not recipe.candidates:
        return frame
    candidates = _candidates(graph, recipe).loc[np.array(numbers) % recipe.for_each_level]
    return pd.concat([frame, candidates.reset_index(drop=True)], axis=1) if recipe.axes else candidates


def _candidates(graph: Graph, recipe: Recipe) -> pd.DataFrame:
    alone = _single_neurons(graph, [ids[0] for label, ids in recipe.candidates if label is None])
    sets = _sets(graph, recipe)
    rows = [
        (str(ids[0]), alone[ids[0]]) if label is None else (sets[label],) * 2
        for label, ids in recipe.candidates
    ]
    # An annotation's value may read like an id.
    taken = set(sets.values())
    keys = [
        f"id {key}" if label is None and key in taken else key
        for (key, _), (label, _) in zip(rows, recipe.candidates, strict=True)
    ]
    return pd.DataFrame({"silenced": keys, "silenced_label": [label for _, label in rows]})


def _part_of(label: str, silenced: int, total: int) -> str:
    """A bare label would claim that every neuron which has it was silenced."""
    return label if silenced == total else f"{label} ({silenced} of {total})"


def _single_neurons(graph: Graph, ids: list[int]) -> dict[int, str]:
    if (known := names_or_types(graph.all)) is None:
        return {neuron: str(neuron) for neuron in ids}
    uses = Counter(known)
    own = zip(ids, known[graph.indices(ids)], strict=True)
    return {neuron: _part_of(label, 1, uses[label]) if label else str(neuron) for neuron, label in own}


def _sets(graph: Graph, recipe: Recipe) -> dict[str, str]:
    """What to call each labelled set of candidates. In a rerun, the graph may have other annotations."""
    sets = {label: ids for label, ids in recipe.candidates[1:] if label is not None}
    shown = {label: label for label in (CONTROL, *sets)}
    if recipe.by is not None:
        try:
            values = graph.all.annotation(recipe.by)
        except NotFoundError:
            values = np.full(graph.neurons, "", object)
        uses = Counter(values)
        for label, ids in sets.items():
            if (values[graph.indices(ids)] == label).all():
                shown[label] = _part_of(label, len(ids), uses[label])
            else:
                shown[label] = f"{label} (the {len(ids)} listed)"
    return shown
