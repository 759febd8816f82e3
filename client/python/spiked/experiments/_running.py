"""Run a recipe's conditions on one daemon, and reduce their trials as they finish.

Sums are integers, so neither the order of arrival nor how the work is cut changes a bit.
"""

from __future__ import annotations

from collections.abc import Callable, Iterator
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from spiked.experiments._recipe import Recipe
from spiked.graph import Graph
from spiked.jobs import Batch, Job, start
from spiked.trials import Trial

_TRIALS_PER_JOB = 1 << 15
_BYTES_PER_INPUT = 64  # besides its neurons


@dataclass(frozen=True)
class CountSums:
    """One condition's spike counts, summed over its trials, for the columns that have any."""

    columns: NDArray[np.intp]
    sums: NDArray[np.int64]
    squares: NDArray[np.int64]

    @classmethod
    def of(cls, columns: NDArray[np.intp], counts: NDArray[np.int64]) -> CountSums:
        return cls(columns, counts, counts * counts)

    def __add__(self, other: CountSums) -> CountSums:
        columns = np.union1d(self.columns, other.columns)
        sums, squares = np.zeros((2, len(columns)), np.int64)
        for part in (self, other):
            at = np.searchsorted(columns, part.columns)
            sums[at] += part.sums
            squares[at] += part.squares
        return CountSums(columns, sums, squares)


def _sums_of(trial: Trial, recorded: bool) -> CountSums:
    """Columns are places in the recorded list or, without one, positions in the graph."""
    if recorded:
        columns = np.flatnonzero(counts := trial.counts)
        return CountSums.of(columns, counts[columns])
    positions, counts = trial.active
    return CountSums.of(positions.astype(np.intp), counts)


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


def run_conditions(
    graph: Graph,
    recipe: Recipe,
    conditions: range,
    report: Callable[[int], None] = lambda done: None,
    started: Callable[[Job], None] = lambda job: None,
) -> list[CountSums]:
    """`report` is told how many trials are done, and `started` of each job. Any exception ends the job."""
    driven = [graph.select(stimulus.ids) for stimulus in recipe.stimuli]
    sums: dict[int, CountSums] = {}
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
        with start(graph, recipe.model, batch) as job:
            started(job)
            for trial in job:
                number, own = numbers[trial.condition], _sums_of(trial, bool(recipe.record))
                sums[number] = sums[number] + own if number in sums else own
                done += 1
                report(done)
    return [sums[number] for number in conditions]
