"""Run a recipe's conditions on one daemon, and reduce their trials as they finish.

Sums are integers, so neither the order of arrival nor how the work is cut changes a bit.
"""

from __future__ import annotations

from collections.abc import Callable, Iterator
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from spiked._arrays import pack
from spiked.experiments._recipe import Recipe
from spiked.graph import Graph
from spiked.jobs import Job, submit
from spiked.models import from_message
from spiked.outputs import count_query
from spiked.times import duration
from spiked.trials import Trial
from spiked.v1 import job_pb2

_TRIALS_PER_JOB = 1 << 15
_CHANGES_PER_JOB = 1 << 18
_BY_CONDITION = ("conditions", "other_models")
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
    limits, trials, request = graph.server.limits, len(recipe.trial_seeds), recipe.request
    neurons = sum(len(stimulus.ids) for stimulus in recipe.stimuli)
    model_bytes = [model.ByteSize() for model in (request.model, *request.other_models)]
    first, size, changes, models = conditions.start, 0, 0, {0}
    for number in conditions:
        level = _level(recipe, number)
        own = len(recipe.candidates[number % recipe.for_each_level][1]) if recipe.candidates else neurons
        need = 4 * own + 2 * _BYTES_PER_INPUT + 8 * trials + level.ByteSize()
        own_changes = len(request.changes) + len(level.changes)
        is_full = (
            (number + 1 - first) * trials > min(_TRIALS_PER_JOB, limits.trials)
            or changes + own_changes > _CHANGES_PER_JOB
            or size + need + model_bytes[level.model] * (level.model not in models)
            > limits.request_bytes // 8
        )
        if number > first and is_full:
            yield range(first, number)
            first, size, changes, models = number, 0, 0, {0}
        size += need + model_bytes[level.model] * (level.model not in models)
        changes += own_changes
        models.add(level.model)
    yield range(first, conditions.stop)


def _level(recipe: Recipe, number: int) -> job_pb2.Condition:
    """What the axes give to this condition."""
    levels = recipe.request.conditions
    return levels[number // recipe.for_each_level] if levels else job_pb2.Condition()


def _request(graph: Graph, recipe: Recipe, numbers: range) -> job_pb2.StartJob:
    whole, dt_ms = recipe.request, from_message(recipe.request.model).dt_ms
    request = job_pb2.StartJob(
        graph=graph._ref,
        steps=duration(None, recipe.seconds, dt_ms),
        repeats=len(recipe.trial_seeds),
        seeds=pack(np.tile(np.array(recipe.trial_seeds, np.uint64), len(numbers))),
        counts=count_query(graph, recipe.record or True, ()),
        **{field.name: value for field, value in whole.ListFields() if field.name not in _BY_CONDITION},
    )
    driven, models = [graph.select(stimulus.ids) for stimulus in recipe.stimuli], {0: 0}
    for number in numbers:
        message = request.conditions.add()
        message.CopyFrom(_level(recipe, number))
        message.inputs.extend(recipe.condition(number, driven)._inputs(graph, dt_ms, "varied-"))
        if message.model not in models:
            request.other_models.append(whole.other_models[message.model - 1])
            models[message.model] = len(request.other_models)
        message.model = models[message.model]
    return request


def run_conditions(
    graph: Graph,
    recipe: Recipe,
    conditions: range,
    report: Callable[[int], None] = lambda done: None,
    started: Callable[[Job], None] = lambda job: None,
) -> list[CountSums]:
    """`report` is told how many trials are done, and `started` of each job. Any exception ends the job."""
    sums: dict[int, CountSums] = {}
    done = 0
    for numbers in _jobs(graph, recipe, conditions):
        with submit(graph, _request(graph, recipe, numbers)) as job:
            started(job)
            for trial in job:
                number, own = numbers[trial.condition], _sums_of(trial, bool(recipe.record))
                sums[number] = sums[number] + own if number in sums else own
                done += 1
                report(done)
    return [sums[number] for number in conditions]
