"""Batches of independent trials, which run on the server as jobs."""

from __future__ import annotations

import copy
from collections.abc import Iterable, Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, TypedDict

import numpy as np
from numpy.typing import ArrayLike

from . import errors, models
from ._arguments import each, given_keywords, instance, positive, text, whole
from ._arrays import floats, integers, pack
from ._progress import Progress, reporter
from ._shared import Shared, create
from .conditions import Condition, FirstGains, Values, write_conditions
from .inputs import Change, Input, Reward
from .outputs import OutputKeywords, Query
from .readout import Readout
from .selection import Neurons
from .times import Time, duration, period
from .trials import Setup, Trial, Trials
from .v1 import job_pb2 as pb
from .v1 import rpc_pb2

if TYPE_CHECKING:
    from .graph import Graph
    from .server import Server

_WAIT_MS = 200
_UNDER_WAY = (pb.JOB_STATE_RUNNING, pb.JOB_STATE_WAITING)


class Common(TypedDict, total=False):
    """What every condition gets, as in `Condition`."""

    poisson: Mapping[Any, ArrayLike]
    silenced: Neurons | None
    inputs: Mapping[str, Input]
    changes: Iterable[Change | Reward]
    parameters: Values
    state: Values
    gains: FirstGains


class Batch(Common, total=False):
    """The keywords that describe a batch. Trial i runs condition i // trials."""

    seconds: float
    steps: Time
    trials: int  # of each condition; 1
    seed: int  # 0; trial 0 uses it, and the others draw theirs from it
    conditions: Iterable[Condition]
    counts: Neurons | bool  # True, for every neuron's, unless there are groups
    groups: Iterable[Neurons]
    bins: Time  # the counts and groups also come for each stretch of this length
    spikes: Neurons | bool  # False
    traces: Neurons | bool  # this and the next two are as for `Network.step`
    trace_every: Time
    trace_variable: str
    readout: Readout  # evaluated after each trial's last step
    first_trial: int  # with trial_count, runs one part of the batch
    trial_count: int
    seeds: ArrayLike  # one for each trial run, instead of those drawn
    baseline: ArrayLike
    name: str


def common_condition(keywords: Mapping[str, Any]) -> Condition:
    return Condition(**{key: keywords[key] for key in Common.__annotations__ if key in keywords})


def start(graph: Graph, model: models.Model, batch: Batch) -> Job:
    batch = given_keywords(batch, Batch.__annotations__)
    conditions = [
        [instance(c, Condition, "each of conditions")]
        for c in each(batch.get("conditions", ()), "conditions")
    ]
    if "conditions" in batch and not conditions:
        raise errors.InvalidError("conditions is empty")
    dt_ms = models.dt_ms_of(model)
    outputs: Any = {key: value for key, value in batch.items() if key in OutputKeywords.__annotations__}
    outputs.setdefault("counts", "groups" not in batch)
    query = Query(graph, dt_ms, outputs).message
    request = pb.StartJob(
        name=text(batch.get("name", ""), "name"),
        graph=graph._ref,
        seed=whole(batch.get("seed", 0), "seed"),
        steps=duration(batch.get("steps"), batch.get("seconds"), dt_ms),
        repeats=positive(batch.get("trials", 1), "trials"),
        first_trial=whole(batch.get("first_trial", 0), "first_trial"),
        trial_count=whole(batch.get("trial_count", 0), "trial_count"),
        seeds=pack(integers(batch["seeds"], np.uint64, "seeds")) if "seeds" in batch else None,
        baseline=pack(floats(batch["baseline"], np.float32, "baseline")) if "baseline" in batch else None,
        bin_steps=period(batch["bins"], dt_ms, "bins") if "bins" in batch else 0,
        readout=instance(batch["readout"], Readout, "readout")._message("readout", graph)
        if "readout" in batch
        else None,
        **{key: getattr(query, key) for key in ("counts", "spikes", "traces") if query.HasField(key)},
    )
    write_conditions(request, graph, model, common_condition(batch), conditions)
    return submit(graph, request)


def submit(graph: Graph, request: pb.StartJob) -> Job:
    server = graph.server
    message = rpc_pb2.Request()
    message.start_job.CopyFrom(request)  # ten times as fast as the constructor
    info = server._across_restart(lambda: create(server, "job", message))
    return Job(server, info, Setup(info, request.counts, graph, request))


@dataclass
class _Cursor:
    """How many results a reader has had, in which epoch of the job. A restart may begin a new epoch."""

    count: int = 0
    epoch: int = 0


class Job(Shared):
    """A running or finished batch. `wait` gives all its trials, and iterating yields them as they finish."""

    _kind = "job"

    def __init__(self, server: Server, info: pb.JobInfo, setup: Setup | None = None) -> None:
        super().__init__(server, info)
        self.trials = info.trials
        self.steps = info.steps
        self.dt_ms = info.dt_ms
        self._info = info
        self._known_setup = setup
        self._cancelled_here = False
        # `wait` keeps every trial. Iterating keeps none, so that a batch may be larger than memory.
        self._waited_to = _Cursor()
        self._kept: dict[int, Trial] = {}
        self._iterated_to = _Cursor(info.cursor, info.epoch)
        self._yielded_below = setup.request.first_trial if setup and setup.request else 0
        self._yielded_beyond: set[int] = set()

    @property
    def _setup(self) -> Setup:
        """For a job that another client started, the daemon is asked."""
        if self._known_setup is None:
            # An epoch that the job never had reads from the oldest result held, and acknowledges no more.
            request = pb.ReadJob(job=self._ref, epoch=2**64 - 1, with_query=True)
            counted, graph = self.server._call_across_restart(read_job=request).query, None
            with suppress(errors.NotFoundError):
                graph = self.server.graph(self._info.graph.id)
            self._known_setup = Setup(self._info, copy.deepcopy(counted), graph, None)
        return self._known_setup

    @property
    def graph(self) -> Graph:
        return self._setup.graph

    def info(self) -> pb.JobInfo:
        info: pb.JobInfo = self.server._call_across_restart(describe_job=self._ref)
        return info

    def cancel(self) -> None:
        """Stops it. Iterating still yields the trials that have finished."""
        self._cancelled_here = True
        self.server._call_across_restart(cancel_job=self._ref)

    def delete(self) -> None:
        self.server._call_across_restart(delete_job=self._ref)

    def _read(self, cursor: _Cursor) -> Iterator[Trial]:
        """The trials from the cursor to the job's end. After a restart or an exception, some come again."""
        setup = self._setup
        setup.download_labels()
        while True:
            request = pb.ReadJob(job=self._ref, cursor=cursor.count, epoch=cursor.epoch, wait_ms=_WAIT_MS)
            reply: pb.JobResults = self.server._call_across_restart(read_job=request)
            cursor.epoch, cursor.count = reply.job.epoch, reply.next_cursor - len(reply.results)
            for result in reply.results:
                yield Trial(setup, result)
                cursor.count += 1
            if reply.results or reply.job.state in _UNDER_WAY:
                continue
            if reply.job.state == pb.JOB_STATE_FAILED:
                raise errors.from_message(reply.job.failure)
            if reply.job.state == pb.JOB_STATE_CANCELLED:
                by = "" if self._cancelled_here else " by someone else"
                raise errors.CancelledError(
                    f"the job was cancelled{by}, after {reply.job.finished} of its {self.trials} trials"
                )
            return

    def _is_new(self, trial: int) -> bool:
        if trial < self._yielded_below or trial in self._yielded_beyond:
            return False
        self._yielded_beyond.add(trial)
        while self._yielded_below in self._yielded_beyond:
            self._yielded_beyond.remove(self._yielded_below)
            self._yielded_below += 1
        return True

    def __iter__(self) -> Iterator[Trial]:
        """The trials that iterating has not yet yielded. It raises if someone else cancels the job."""
        try:
            yield from (trial for trial in self._read(self._iterated_to) if self._is_new(trial.trial))
        except errors.CancelledError:
            if not self._cancelled_here:
                raise

    def wait(self, *, progress: Progress = False) -> Trials:
        """The whole batch, however often it is called. If the whole cannot be had, it raises."""
        with reporter(progress, self.trials, "trial") as report:
            try:
                for trial in self._read(self._waited_to) if len(self._kept) < self.trials else ():
                    self._kept[trial.trial] = trial
                    report(len(self._kept))
            except errors.CancelledError as error:
                partial = Trials(self._setup, self._kept.values())
                raise errors.CancelledError(f"{error}; this error's `partial` has them", partial) from None
            except errors.ConflictError:
                if self.info().cursor <= self._waited_to.count:  # it is not that results were dropped
                    raise
        if len(self._kept) < self.trials:
            raise errors.ConflictError(
                "some of the job's trials were already read, and the daemon has dropped them to make room; "
                "iterate over the job for the rest"
            )
        return Trials(self._setup, self._kept.values())
