"""The results of finished trials."""

from __future__ import annotations

import os
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import TYPE_CHECKING, overload

import numpy as np
from numpy.typing import NDArray

from . import errors
from ._arguments import whole
from ._arrays import unpack, unpack_signed
from ._extras import require
from .outputs import Spikes, Traces, active_counts, neuron_counts
from .selection import Selection, from_message
from .v1 import common_pb2
from .v1 import job_pb2 as pb

if TYPE_CHECKING:
    import pandas as pd

    from .graph import Graph


@dataclass(frozen=True, eq=False)
class Setup:
    """What the trials of one job have in common."""

    job: pb.JobInfo
    counted: common_pb2.CountQuery
    known_graph: Graph | None
    request: pb.StartJob | None  # known only to the client that started the job

    @property
    def graph(self) -> Graph:
        if self.known_graph is None:
            raise errors.NotFoundError(
                f"the job's graph {self.job.graph.name!r} was deleted or is not shared with you, "
                "so its trials have only `active`, `groups` and `readout`"
            )
        return self.known_graph

    @cached_property
    def counts_neurons(self) -> bool:
        return self.counted.active or self.counted.HasField("neurons")

    def download_labels(self) -> None:
        names_neurons = self.request is None or any(map(self.request.HasField, ("spikes", "traces")))
        if self.known_graph is not None and (self.counts_neurons or names_neurons):
            self.known_graph._download_labels()

    @cached_property
    def group_sizes(self) -> NDArray[np.int64]:
        return np.array([len(from_message(self.graph, group)) for group in self.counted.groups], np.int64)


@dataclass(frozen=True, eq=False)
class Binned:
    """Spikes in each bin, summed over so many `trials`: as bins x counted neurons, and as bins x groups."""

    bin_ms: float
    trials: int
    counts: NDArray[np.int64]
    groups: NDArray[np.int64]
    _setup: Setup = field(repr=False)

    @property
    def seconds(self) -> NDArray[np.float64]:
        """When each bin begins."""
        return np.arange(len(self.counts), dtype=np.float64) * self.bin_ms / 1000

    @property
    def rates_hz(self) -> NDArray[np.float64]:
        return self.counts / (self.trials * self.bin_ms / 1000)

    @property
    def group_rates_hz(self) -> NDArray[np.float64]:
        """The mean over each group's neurons."""
        sizes = np.maximum(self._setup.group_sizes, 1)
        return np.asarray(self.groups / (sizes * self.trials * self.bin_ms / 1000))


class Trial:
    """One finished trial. A network with its `seed` and inputs gives the same bits."""

    def __init__(self, setup: Setup, message: pb.TrialResult) -> None:
        self.trial = message.trial
        self.condition = message.condition
        self.seed = message.seed
        self.spike_count = message.counts.total
        self._setup = setup
        self._message = message

    @property
    def counts(self) -> NDArray[np.int64]:
        """Spikes of each counted neuron, in the order asked for."""
        if not self._setup.counts_neurons:
            raise errors.InvalidError("this trial has no counts; ask for them with counts=")
        return neuron_counts(self._setup.graph, self._message.counts)

    @property
    def active(self) -> tuple[NDArray[np.int32], NDArray[np.int64]]:
        """Where all were counted: the positions of the neurons that fired, and their counts."""
        return active_counts(self._message.counts)

    @property
    def groups(self) -> NDArray[np.int64]:
        return unpack_signed(self._message.counts.groups, np.uint64)

    @cached_property
    def spikes(self) -> Spikes:
        if not self._message.HasField("spikes"):
            raise errors.InvalidError("this trial has no spikes; ask for them with spikes=")
        return Spikes._join(self._setup.graph, self._setup.job.dt_ms, [self._message.spikes])

    @cached_property
    def traces(self) -> Traces:
        if not self._message.HasField("traces"):
            raise errors.InvalidError("this trial has no traces; ask for them with traces=")
        setup, message = self._setup, self._message.traces
        # A client that did not start the job does not know in which order they were asked for.
        ascending = unpack_signed(message.neurons, np.uint32)
        indices = (
            from_message(setup.graph, setup.request.traces.neurons).indices if setup.request else ascending
        )
        return Traces._join(setup.graph, setup.job.dt_ms, 0, indices, [message])

    @property
    def binned(self) -> Binned:
        if not self._message.HasField("binned"):
            raise errors.InvalidError("this trial has no bins; ask for them with bins=")
        job, message = self._setup.job, self._message.binned
        counts, groups = (
            unpack_signed(values, np.uint64).reshape(job.steps // message.bin_steps, -1)
            for values in (message.neurons, message.groups)
        )
        return Binned(message.bin_steps * job.dt_ms, 1, counts, groups, self._setup)

    @property
    def rates(self) -> NDArray[np.float32]:
        """The readout's smoothed rates after the last step, in Hz."""
        return unpack(self._message.rates, np.float32)

    @property
    def readout(self) -> NDArray[np.float32]:
        return unpack(self._message.readout, np.float32)

    def __repr__(self) -> str:
        return (
            f"<trial {self.trial} (condition {self.condition}, seed {self.seed}): {self.spike_count} spikes>"
        )


class Trials:
    """A batch's results, in the order of their trial numbers."""

    def __init__(self, setup: Setup, trials: Iterable[Trial]) -> None:
        self._setup = setup
        self.seconds = setup.job.steps * setup.job.dt_ms / 1000
        self._trials = sorted(trials, key=lambda trial: trial.trial)

    @property
    def graph(self) -> Graph:
        return self._setup.graph

    @cached_property
    def neurons(self) -> Selection:
        """Those that were counted."""
        counted = self._setup.counted
        return from_message(self.graph, counted.neurons) if counted.HasField("neurons") else self.graph.all

    @property
    def recipe(self) -> pb.StartJob | None:
        """The request that ran the batch, for `spiked.rerun`. Only the client that started the job has it."""
        return self._setup.request

    @property
    def conditions(self) -> NDArray[np.int64]:
        """Each trial's condition."""
        return np.array([trial.condition for trial in self], np.int64)

    def __len__(self) -> int:
        return len(self._trials)

    def __iter__(self) -> Iterator[Trial]:
        return iter(self._trials)

    @overload
    def __getitem__(self, position: int) -> Trial: ...

    @overload
    def __getitem__(self, position: slice) -> Trials: ...

    def __getitem__(self, position: int | slice) -> Trial | Trials:
        if isinstance(position, slice):
            return Trials(self._setup, self._trials[position])
        return self._trials[position]

    def of(self, condition: int) -> Trials:
        """The trials of one condition."""
        number = whole(condition, "condition")
        if not (chosen := [trial for trial in self if trial.condition == number]):
            raise errors.NotFoundError(f"no finished trial has condition {number}")
        return Trials(self._setup, chosen)

    def counts(self) -> NDArray[np.int64]:
        """Trials x counted neurons."""
        return np.array([trial.counts for trial in self], np.int64)

    def _of_one(self, condition: int | None, method: str) -> Trials:
        if condition is None:
            present = np.unique(self.conditions).tolist() or [0]
            if len(present) > 1:
                raise errors.InvalidError(
                    f"these trials have {len(present)} conditions, whose rates would be mixed: "
                    f"say which, as in {method}(condition={present[0]})"
                )
            condition = present[0]
        return self.of(condition)

    def binned(self, condition: int | None = None) -> Binned:
        """The bins of a condition's trials together. Of several conditions, name one."""
        first, *rest = (trial.binned for trial in self._of_one(condition, "binned"))
        counts = sum((each.counts for each in rest), first.counts)
        groups = sum((each.groups for each in rest), first.groups)
        return replace(first, trials=1 + len(rest), counts=counts, groups=groups)

    def mean_rates(self, condition: int | None = None) -> NDArray[np.float64]:
        """Each counted neuron's rate in Hz, averaged over a condition's trials. Of several, name one."""
        first, *rest = self._of_one(condition, "rates")
        return sum((trial.counts for trial in rest), first.counts) / ((1 + len(rest)) * self.seconds)

    def rates(self, condition: int | None = None) -> pd.Series[float]:
        """`mean_rates` as a pandas Series, by the neurons' ids or, if they have them, names."""
        pandas, names = require("pandas", "data"), self.neurons.names
        index = (
            pandas.Index(self.neurons.ids, name="id") if names is None else pandas.Index(names, name="name")
        )
        rates: pd.Series[float] = pandas.Series(self.mean_rates(condition), index, name="rate_hz")
        return rates

    def save(self, path: str | os.PathLike[str]) -> None:
        """Writes it whole, with its recipe, for `spiked.load_result`."""
        from ._result_files import save  # which imports this module

        save(self, path)

    def __repr__(self) -> str:
        return f"<{len(self)} trials of {self.seconds} s on {self._setup.job.graph.name!r}>"
