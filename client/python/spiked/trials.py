"""The results of finished trials."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Sequence
from functools import cached_property
from typing import TYPE_CHECKING

import numpy as np
from numpy.typing import NDArray

from . import errors
from ._arrays import unpack
from ._extras import require
from .outputs import Spikes, active_counts, neuron_counts
from .selection import Selection, from_message
from .v1 import job_pb2 as pb

if TYPE_CHECKING:
    import pandas as pd

    from .graph import Graph
    from .jobs import Job


class Trial:
    """One finished trial. A network with its `seed` and inputs gives the same bits."""

    def __init__(self, job: Job, message: pb.TrialResult) -> None:
        self.trial = message.trial
        self.condition = message.condition
        self.seed = message.seed
        self.spike_count = message.counts.total
        self._job = job
        self._message = message

    @property
    def counts(self) -> NDArray[np.uint64]:
        """Spikes of each counted neuron, in the order asked for."""
        if not self._job._counts_neurons:
            raise errors.InvalidError("this trial has no counts; ask for them with counts=")
        return neuron_counts(self._job.graph, self._message.counts)

    @property
    def active(self) -> tuple[NDArray[np.uint32], NDArray[np.uint64]]:
        """Where all were counted: the positions of the neurons that fired, and their counts."""
        return active_counts(self._message.counts)

    @property
    def groups(self) -> NDArray[np.uint64]:
        return unpack(self._message.counts.groups, np.uint64)

    @cached_property
    def spikes(self) -> Spikes:
        if not self._message.HasField("spikes"):
            raise errors.InvalidError("this trial has no spikes; ask for them with spikes=")
        return Spikes._join(self._job.graph, self._job.dt_ms, [self._message.spikes])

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

    def __init__(self, job: Job, trials: Iterable[Trial]) -> None:
        self._job = job
        self.seconds = job.steps * job.dt_ms / 1000
        self._trials: Sequence[Trial] = sorted(trials, key=lambda trial: trial.trial)

    @property
    def graph(self) -> Graph:
        return self._job.graph

    @cached_property
    def neurons(self) -> Selection:
        """Those that were counted."""
        query = self._job._query
        if query is None or not query.HasField("neurons"):
            return self.graph.all
        return from_message(self.graph, query.neurons)

    def __len__(self) -> int:
        return len(self._trials)

    def __iter__(self) -> Iterator[Trial]:
        return iter(self._trials)

    def __getitem__(self, position: int) -> Trial:
        return self._trials[position]

    def counts(self) -> NDArray[np.uint64]:
        """Trials x counted neurons."""
        return np.array([trial.counts for trial in self], np.uint64)

    def mean_rates(self, condition: int | None = None) -> NDArray[np.float64]:
        """Each counted neuron's rate in Hz, averaged over one condition's trials or over all."""
        chosen = [trial for trial in self if condition in (None, trial.condition)]
        if not chosen:
            raise errors.NotFoundError(f"no finished trial has condition {condition}")
        total = sum((trial.counts for trial in chosen[1:]), chosen[0].counts)
        return total / (len(chosen) * self.seconds)

    def rates(self, condition: int | None = None) -> pd.Series[float]:
        """`mean_rates` as a pandas Series, by the neurons' ids or, if they have them, names."""
        pandas, names = require("pandas", "data"), self.neurons.names
        index = (
            pandas.Index(self.neurons.ids, name="id") if names is None else pandas.Index(names, name="name")
        )
        rates: pd.Series[float] = pandas.Series(self.mean_rates(condition), index, name="rate_hz")
        return rates

    def __repr__(self) -> str:
        return f"<{len(self)} trials of {self.seconds} s on {self._job._graph_ref.name!r}>"
