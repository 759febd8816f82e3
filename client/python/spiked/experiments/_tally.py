"""Run a recipe's conditions on one daemon, and reduce their trials as they finish.

Sums are integers, so neither the order of arrival nor how the work is cut changes a bit.
"""

from __future__ import annotations

from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from spiked._labels import labels
from spiked._shared import name_or_random
from spiked.errors import ConflictError, DisconnectedError, NotFoundError
from spiked.experiments._recipe import Recipe
from spiked.graph import Graph
from spiked.jobs import Batch, Job, start
from spiked.models import Model
from spiked.trials import Trial

_TRIALS_PER_JOB = 1 << 15
_BYTES_PER_INPUT = 64  # besides its neurons


@dataclass(frozen=True)
class Tally:
    """One condition's spike counts, summed over its trials, for the columns that have any."""

    columns: NDArray[np.intp]
    sums: NDArray[np.int64]
    squares: NDArray[np.int64]

    @classmethod
    def of(cls, columns: NDArray[np.intp], counts: NDArray[np.int64]) -> Tally:
        return cls(columns, counts, counts * counts)

    def __add__(self, other: Tally) -> Tally:
        columns = np.union1d(self.columns, other.columns)
        sums, squares = np.zeros((2, len(columns)), np.int64)
        for part in (self, other):
            at = np.searchsorted(columns, part.columns)
            sums[at] += part.sums
            squares[at] += part.squares
        return Tally(columns, sums, squares)


def _tally(trial: Trial, recorded: bool) -> Tally:
    """Columns are places in the recorded list or, without one, positions in the graph."""
    if recorded:
        columns = np.flatnonzero(counts := trial.counts)
        return Tally.of(columns, counts[columns].astype(np.int64))
    positions, counts = trial.active
    return Tally.of(positions.astype(np.intp), counts.astype(np.int64))


def _jobs(graph: Graph, recipe: Recipe, conditions: range) -> Iterator[range]:
    """Cut the conditions into runs whose requests the daemon will take."""
    limits, trials = graph.server.limits, len(recipe.trial_seeds)
    neurons = sum(len(stimulus.ids) for stimulus in recipe.stimuli)
    first, size = conditions.start, 0
    for number in conditions:
        own = len(recipe.candidates[number][1]) if recipe.candidates else neurons
        need = 4 * own + 2 * _BYTES_PER_INPUT + 8 * trials
        too_many = (number + 1 - first) * trials > min(_TRIALS_PER_JOB, limits.trials)
        if number > first and (too_many or size + need > limits.request_bytes // 8):
            yield range(first, number)
            first, size = number, 0
        size += need
    yield range(first, conditions.stop)


@contextmanager
def _job(graph: Graph, model: Model, prefix: str, batch: Batch) -> Iterator[Job]:
    """Deleted by name, which also works when Ctrl-C comes before the daemon's reply."""
    name = name_or_random(None, prefix)
    try:
        yield start(graph, model, {**batch, "name": name})
    finally:
        with suppress(NotFoundError, DisconnectedError):
            graph.server.call(delete_job={"name": name})


def run_conditions(
    graph: Graph,
    recipe: Recipe,
    conditions: range,
    report: Callable[[int], None] = lambda done: None,
    job_prefix: str = "experiment",
) -> list[Tally]:
    """`report` is told how many trials are done. Any exception, as from Ctrl-C, ends the job."""
    driven = [graph.select(stimulus.ids) for stimulus in recipe.stimuli]
    tallies: dict[int, Tally] = {}
    done = 0
    for numbers in _jobs(graph, recipe, conditions):
        batch = Batch(
            seconds=recipe.seconds,
            trials=len(recipe.trial_seeds),
            seeds=np.tile(np.array(recipe.trial_seeds, np.uint64), len(numbers)),
            poisson={graph.select(ids): rates for ids, rates in recipe.poisson},
            silenced=recipe.silenced or None,
            conditions=[recipe.condition(number, driven) for number in numbers],
            counts=recipe.record or True,
        )
        with _job(graph, recipe.model, job_prefix, batch) as job:
            for trial in job:
                number, tally = numbers[trial.condition], _tally(trial, bool(recipe.record))
                tallies[number] = tallies[number] + tally if number in tallies else tally
                done += 1
                report(done)
        if done != (numbers.stop - conditions.start) * len(recipe.trial_seeds):
            raise ConflictError(f"the experiment's job was cancelled by someone else, after {done} trials")
    return [tallies[number] for number in conditions]


def to_frame(graph: Graph, recipe: Recipe, tallies: list[Tally]) -> pd.DataFrame:
    if recipe.record:
        neurons, columns = graph.select(recipe.record), np.arange(len(recipe.record))
    else:
        columns = np.unique(np.concatenate([tally.columns for tally in tallies]))
        neurons = graph.at(columns)
    sums, squares = np.zeros((2, len(tallies), len(columns)), np.int64)
    for row, tally in enumerate(tallies):
        at = np.searchsorted(columns, tally.columns)
        sums[row, at], squares[row, at] = tally.sums, tally.squares

    trials = len(recipe.trial_seeds)
    whole, rest = np.divmod(sums, trials)
    scatter = squares - whole * (sums + rest) - rest * rest / trials  # exact up to the last term
    frame = recipe.factors().loc[np.repeat(np.arange(len(tallies)), len(columns))].reset_index(drop=True)
    frame["id"] = np.tile(neurons.ids, len(tallies))
    # A column of text also keeps pandas from turning a row's id into a float.
    frame["label"] = np.tile(np.array(labels(neurons), object), len(tallies))
    frame["rate_hz"] = (sums / (trials * recipe.seconds)).ravel()
    frame["std_hz"] = (np.sqrt(scatter / (trials - 1)) / recipe.seconds).ravel() if trials > 1 else np.nan
    if recipe.candidates:
        frame["change_hz"] = ((sums - sums[0]) / (trials * recipe.seconds)).ravel()
        names = _candidate_labels(graph, recipe)
        frame.insert(1, "silenced_label", np.repeat(np.array(names, object), len(columns)))
    frame.attrs["recipe"] = recipe.to_json()
    return frame


def _candidate_labels(graph: Graph, recipe: Recipe) -> list[str]:
    """Where a candidate is known by its id, the label of that neuron."""
    by_id = [ids[0] for label, ids in recipe.candidates if ids and label == str(ids[0])]
    known = dict(zip(map(str, by_id), labels(graph.select(by_id)), strict=True)) if by_id else {}
    return [known.get(label, label) for label, _ in recipe.candidates]
