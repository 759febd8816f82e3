"""Batches of independent trials, which run on the server as jobs."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any, TypedDict

import numpy as np
from numpy.typing import ArrayLike

from . import errors, models
from ._arguments import by_key, duration, instance, positive, whole
from ._arrays import floats, integers, pack
from ._progress import Progress, reporter
from ._shared import Shared
from .inputs import Input, Poisson, Silence, definitions
from .learning import gains_message
from .outputs import count_query, spike_query
from .readout import Readout
from .selection import Neurons, near
from .trials import Trial, Trials
from .v1 import common_pb2, input_pb2
from .v1 import job_pb2 as pb

if TYPE_CHECKING:
    from .graph import Graph
    from .server import Server

_WAIT_MS = 200
_UNDER_WAY = (pb.JOB_STATE_RUNNING, pb.JOB_STATE_WAITING)


@dataclass(frozen=True, eq=False, kw_only=True)
class Condition:
    """What a trial gets: Poisson rates in Hz by neurons, silenced neurons, and any other inputs."""

    poisson: Mapping[Any, ArrayLike] = field(default_factory=dict)
    silenced: Neurons | None = None
    inputs: Mapping[str, Input] = field(default_factory=dict)

    def _messages(self, graph: Graph, prefix: str) -> list[input_pb2.Input]:
        inputs: dict[str, Input] = {
            f"{prefix}poisson-{k}": Poisson(neurons, rates)
            for k, (neurons, rates) in enumerate(by_key(self.poisson, "poisson"))
        }
        if self.silenced is not None and len(graph.indices(self.silenced)):
            inputs[f"{prefix}silenced"] = Silence(self.silenced)
        return definitions(graph, inputs) + definitions(graph, self.inputs)


class Batch(TypedDict, total=False):
    """The keywords that describe a batch. Trial i runs condition i // trials."""

    seconds: float
    steps: int
    trials: int  # of each condition; 1
    seed: int  # 0; trial 0 uses it, and the others draw theirs from it
    poisson: Mapping[Any, ArrayLike]  # this and the next two apply to every condition
    silenced: Neurons | None
    inputs: Mapping[str, Input]
    conditions: Iterable[Condition]
    counts: Neurons | bool  # True, for every neuron's, unless there are groups
    groups: Iterable[Neurons]
    spikes: Neurons | bool  # False
    readout: Readout  # evaluated after each trial's last step
    first_trial: int  # with trial_count, runs one part of the batch
    trial_count: int
    seeds: ArrayLike  # one for each trial run, instead of those drawn
    baseline: ArrayLike
    gains: tuple[ArrayLike, ArrayLike]
    name: str


def start(graph: Graph, model: models.Model, batch: Batch) -> Job:
    for key in batch.keys() - Batch.__annotations__.keys():
        raise TypeError(f"unexpected keyword {key!r}; {near(key, Batch.__annotations__)}")
    conditions = [instance(c, Condition, "a condition") for c in batch.get("conditions", ())]
    if "conditions" in batch and not conditions:
        raise errors.InvalidError("conditions is empty")
    common = Condition(
        poisson=batch.get("poisson", {}), silenced=batch.get("silenced"), inputs=batch.get("inputs", {})
    )
    counts = batch.get("counts", "groups" not in batch)
    request = pb.StartJob(
        name=batch.get("name", ""),
        graph=graph._ref,
        model=models.to_message(model),
        seed=whole(batch.get("seed", 0), "seed"),
        steps=duration(batch.get("steps"), batch.get("seconds"), model.dt_ms),
        inputs=common._messages(graph, ""),
        conditions=[pb.Condition(inputs=c._messages(graph, "own-")) for c in conditions],
        repeats=positive(batch.get("trials", 1), "trials"),
        first_trial=whole(batch.get("first_trial", 0), "first_trial"),
        trial_count=whole(batch.get("trial_count", 0), "trial_count"),
        seeds=pack(integers(batch["seeds"], np.uint64, "seeds")) if "seeds" in batch else None,
        baseline=pack(floats(batch["baseline"], np.float32, "baseline")) if "baseline" in batch else None,
        gains=gains_message(*batch["gains"]) if "gains" in batch else None,
        counts=count_query(graph, counts, batch.get("groups", ())),
        spikes=spike_query(graph, batch.get("spikes", False)),
        readout=instance(batch["readout"], Readout, "a readout")._message("readout", graph)
        if "readout" in batch
        else None,
    )
    job = Job(graph.server, graph.server.call(start_job=request), graph)
    job._query, job._first_unseen = request.counts, request.first_trial
    return job


class Job(Shared):
    """A running or finished batch. Iterating yields the unread trials as they finish."""

    _kind = "job"

    def __init__(self, server: Server, info: pb.JobInfo, graph: Graph | None = None) -> None:
        super().__init__(server, info)
        self.trials = info.trials
        self.steps = info.steps
        self.dt_ms = info.dt_ms
        self._epoch, self._cursor = info.epoch, info.cursor
        self._first_unseen = 0
        self._seen_beyond: set[int] = set()
        self._query: common_pb2.CountQuery | None = (
            None  # unless this client started it, the first read tells
        )
        self._graph = graph
        self._graph_ref = info.graph

    @property
    def graph(self) -> Graph:
        try:
            self._graph = self._graph or self.server.graph(self._graph_ref.id)
        except errors.NotFoundError:
            raise errors.NotFoundError(
                f"the job's graph {self._graph_ref.name!r} was deleted or is not shared with you, "
                "so its trials have only `active`, `groups` and `readout`"
            ) from None
        return self._graph

    @property
    def _counts_neurons(self) -> bool:
        return self._query is not None and (self._query.active or self._query.HasField("neurons"))

    def info(self) -> pb.JobInfo:
        info: pb.JobInfo = self.server.call(describe_job=self._ref)
        return info

    def cancel(self) -> None:
        """Stops it. Trials that have finished stay readable."""
        self.server.call(cancel_job=self._ref)

    def _is_new(self, trial: int) -> bool:
        """A server that has restarted sends some trials again."""
        if trial < self._first_unseen or trial in self._seen_beyond:
            return False
        self._seen_beyond.add(trial)
        while self._first_unseen in self._seen_beyond:
            self._seen_beyond.remove(self._first_unseen)
            self._first_unseen += 1
        return True

    def __iter__(self) -> Iterator[Trial]:
        while True:
            request = pb.ReadJob(job=self._ref, cursor=self._cursor, epoch=self._epoch, wait_ms=_WAIT_MS)
            request.with_query = self._query is None
            reply: pb.JobResults = self.server.call(read_job=request)
            if request.with_query:
                self._query = common_pb2.CountQuery()
                self._query.CopyFrom(reply.query)
            self._epoch, self._cursor = reply.job.epoch, reply.next_cursor - len(reply.results)
            for result in reply.results:
                self._cursor += 1
                if self._is_new(result.trial):
                    yield Trial(self, result)
            if reply.job.state == pb.JOB_STATE_FAILED and not reply.results:
                raise errors.from_message(reply.job.failure)
            if reply.job.state not in _UNDER_WAY and not reply.results:
                return

    def wait(self, *, progress: Progress = False) -> Trials:
        """Collects the unread trials until the job ends."""
        finished = []
        with reporter(progress, self.trials, "trial") as report:
            for trial in self:
                finished.append(trial)
                report(self._cursor)
        return Trials(self, finished)
