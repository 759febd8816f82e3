"""What to ask of a Step or a clock, and what comes back."""

from __future__ import annotations

import os
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING, Any, TypedDict

import numpy as np
from numpy.typing import NDArray

from . import selection
from ._arguments import each, given_keywords, text
from ._arrays import unpack, unpack_signed
from ._extras import require
from ._identity import table_attrs
from .errors import InvalidError, WrongTypeError
from .selection import Neurons, Selection
from .times import Time, period
from .v1 import common_pb2, network_pb2

if TYPE_CHECKING:
    import pandas as pd

    from .graph import Graph


class OutputKeywords(TypedDict, total=False):
    """The keywords that choose outputs."""

    spikes: Neurons | bool  # True for every neuron's
    counts: Neurons | bool  # True for every neuron's
    groups: Iterable[Neurons]  # one count for each
    traces: Neurons | bool  # True for every neuron's
    trace_every: Time
    trace_variable: str  # any with one value for each neuron; "membrane", or a description's "v"
    readouts: str | Sequence[str]
    rates: str | Sequence[str]  # readouts whose smoothed rates are wanted


class _Timed:
    """Gives steps as seconds, and positions as ids."""

    graph: Graph
    dt_ms: float
    steps: NDArray[np.int64]
    indices: NDArray[np.int32]

    @property
    def seconds(self) -> NDArray[np.float64]:
        return self.steps.astype(np.float64) * self.dt_ms / 1000

    @property
    def ids(self) -> NDArray[np.uint64]:
        return self.graph.ids[self.indices]


@dataclass(frozen=True, eq=False)
class Spikes(_Timed):
    """The spikes of consecutive steps: by step, and within one by position in the graph."""

    graph: Graph
    dt_ms: float
    first_step: int
    per_step: NDArray[np.int32]
    indices: NDArray[np.int32]

    @cached_property
    def steps(self) -> NDArray[np.int64]:  # type: ignore[override]
        return np.repeat(np.arange(len(self.per_step)) + self.first_step, self.per_step)

    def __len__(self) -> int:
        return len(self.indices)

    def steps_of(self, neurons: Neurons) -> NDArray[np.int64]:
        """When these neurons fired."""
        return self.steps[np.isin(self.indices, self.graph.indices(neurons))]

    def to_frame(self) -> pd.DataFrame:
        columns = {"step": self.steps, "seconds": self.seconds, "id": self.ids}
        frame: pd.DataFrame = require("pandas", "data").DataFrame(columns)
        frame.attrs.update(table_attrs(self.graph))
        return frame

    @classmethod
    def _join(cls, graph: Graph, dt_ms: float, parts: Sequence[common_pb2.Spikes]) -> Spikes:
        per_step = _joined([unpack_signed(part.per_step, np.uint32) for part in parts])
        indices = _joined([spike_indices(part) for part in parts])
        return cls(graph, dt_ms, parts[0].first_step, per_step, indices)


@dataclass(frozen=True, eq=False)
class Traces(_Timed):
    """One variable's `values` after each of `steps`, as samples x neurons, in the order asked for."""

    graph: Graph
    dt_ms: float
    steps: NDArray[np.int64]
    indices: NDArray[np.int32]
    values: NDArray[np.float64]
    variable: str = "membrane"
    unit: str = ""  # empty if it has none
    every: int = 1  # steps from one sample to the next

    @property
    def title(self) -> str:
        """The variable and its unit, as for an axis."""
        name = "Membrane potential" if self.variable == "membrane" else self.variable
        return f"{name} ({self.unit})" if self.unit else name

    @classmethod
    def _join(
        cls,
        graph: Graph,
        dt_ms: float,
        first_step: int,
        indices: NDArray[np.int32],
        parts: Sequence[network_pb2.Traces],
    ) -> Traces:
        distinct, columns = np.unique(indices, return_inverse=True)
        values = _joined([unpack(part.values, np.float64) for part in parts]).reshape(-1, len(distinct))
        first = parts[0]
        every = max(first.every, 1)
        steps = (-(-first_step // every) + np.arange(len(values))) * every
        return cls(
            graph, dt_ms, steps, indices, values[:, columns], first.variable or "membrane", first.unit, every
        )


def _joined(parts: list[NDArray[Any]]) -> NDArray[Any]:
    return parts[0] if len(parts) == 1 else np.concatenate(parts)


def _names(names: str | Sequence[str], what: str) -> list[str]:
    return (
        [names] if isinstance(names, str) else [text(name, f"each of {what}") for name in each(names, what)]
    )


def _recorded(graph: Graph, neurons: Neurons | bool, what: str) -> Selection | None:
    """All for True, and None for False."""
    if isinstance(neurons, bool | np.bool_):
        return graph.all if neurons else None
    return selection.chosen(graph, neurons, what)


def spike_query(graph: Graph, spikes: Neurons | bool) -> common_pb2.Neurons | None:
    if isinstance(spikes, bool | np.bool_):
        return common_pb2.Neurons(all=True) if spikes else None
    return selection.to_message(graph, spikes, "spikes")


def count_query(
    graph: Graph, counts: Neurons | bool, groups: Iterable[Neurons]
) -> common_pb2.CountQuery | None:
    if isinstance(groups, str) or hasattr(groups, "_is_selection"):
        groups = [groups]
    if isinstance(groups, Mapping):
        raise WrongTypeError("groups is a list, whose sums come back in its order, not a dictionary")
    sums = [selection.to_message(graph, group, "each of groups") for group in each(groups, "groups")]
    if isinstance(counts, bool | np.bool_):
        every = bool(counts)
        return common_pb2.CountQuery(active=every, compact=every, groups=sums) if every or sums else None
    counted = selection.to_message(graph, selection.chosen(graph, counts, "counts"))
    return common_pb2.CountQuery(neurons=counted, groups=sums)


def spike_indices(spikes: common_pb2.Spikes) -> NDArray[np.int32]:
    """From either of the protocol's forms."""
    if not spikes.HasField("compact"):
        return unpack_signed(spikes.neurons, np.uint32)
    pages, lengths = unpack_signed(spikes.compact.runs, np.uint32).reshape(-1, 2).T
    indices: NDArray[np.int32] = np.repeat(pages << 16, lengths)
    indices |= np.frombuffer(spikes.compact.offsets, "<u2")
    return indices


def active_counts(counts: common_pb2.Counts) -> tuple[NDArray[np.int32], NDArray[np.int64]]:
    """The positions of the neurons that fired and their counts, from either of the protocol's forms."""
    if not counts.HasField("compact"):
        return unpack_signed(counts.active_neurons, np.uint32), unpack_signed(counts.active_counts, np.uint64)
    fired = np.unpackbits(np.frombuffer(counts.compact.fired, np.uint8), bitorder="little").view(bool)
    narrow = np.frombuffer(counts.compact.counts, f"<u{counts.compact.width}")
    return np.flatnonzero(fired).astype(np.int32), narrow.astype(np.int64)


def neuron_counts(graph: Graph, counts: common_pb2.Counts) -> NDArray[np.int64]:
    """The counts of the chosen neurons or, if none were chosen, of all."""
    chosen = unpack_signed(counts.neurons, np.uint64)
    if len(chosen):
        return chosen
    every = np.zeros(graph.neurons, np.int64)
    positions, values = active_counts(counts)
    every[positions] = values
    return every


class Query:
    """The output keywords in the protocol's form, made once however often it is sent."""

    def __init__(self, graph: Graph, dt_ms: float, keywords: OutputKeywords) -> None:
        asked = given_keywords(keywords, OutputKeywords.__annotations__)
        self.graph, self.dt_ms = graph, dt_ms
        self.message = network_pb2.OutputQuery(
            spikes=spike_query(graph, asked.get("spikes", False)),
            counts=count_query(graph, asked.get("counts", False), asked.get("groups", ())),
            readouts=_names(asked["readouts"], "readouts") if "readouts" in asked else None,
            rates=_names(asked["rates"], "rates") if "rates" in asked else None,
        )
        self.message.compact_spikes = self.message.HasField("spikes")
        self.traced = _recorded(graph, asked.get("traces", False), "traces")
        every = period(asked.get("trace_every", 1), dt_ms, "trace_every", 32)
        if self.traced is not None:
            self.message.traces.neurons.CopyFrom(selection.to_message(graph, self.traced))
            self.message.traces.every = every
            self.message.traces.variable = text(asked.get("trace_variable", ""), "trace_variable")
        elif "trace_variable" in asked:
            raise InvalidError("trace_variable needs traces=, the neurons to trace")
        if self.message.compact_spikes or self.traced is not None:
            graph._download_labels()

    @classmethod
    def from_message(cls, graph: Graph, dt_ms: float, message: network_pb2.OutputQuery) -> Query:
        """The query that another client made."""
        query = cls(graph, dt_ms, {})
        query.message = message
        graph._download_labels()
        if message.HasField("traces"):
            query.traced = selection.from_message(graph, message.traces.neurons)
        return query


class Outputs:
    """The outputs of the steps from `first_step` up to `step`. One that was not asked for raises."""

    def __init__(
        self, query: Query, first_step: int, step: int, parts: Sequence[network_pb2.Outputs]
    ) -> None:
        self.first_step = first_step
        self.step = step
        self._query = query
        self._parts = parts

    def _require(self, asked: object, keyword: str) -> None:
        if not asked:
            raise InvalidError(f"these outputs have no {keyword}; ask for them with {keyword}=")

    @cached_property
    def spikes(self) -> Spikes:
        self._require(self._query.message.HasField("spikes"), "spikes")
        return Spikes._join(self._query.graph, self._query.dt_ms, [part.spikes for part in self._parts])

    @cached_property
    def counts(self) -> NDArray[np.int64]:
        """Spikes of each neuron, in the order asked for."""
        asked = self._query.message.counts
        self._require(asked.active or asked.HasField("neurons"), "counts")
        first, *rest = (neuron_counts(self._query.graph, part.counts) for part in self._parts)
        return sum(rest, first)

    @cached_property
    def groups(self) -> NDArray[np.int64]:
        """Spikes of each group, in the order asked for."""
        self._require(self._query.message.counts.groups, "groups")
        first, *rest = (unpack_signed(part.counts.groups, np.uint64) for part in self._parts)
        return sum(rest, first)

    @cached_property
    def traces(self) -> Traces:
        query = self._query
        self._require(query.traced, "traces")
        assert query.traced is not None
        parts = [part.traces for part in self._parts]
        return Traces._join(query.graph, query.dt_ms, self.first_step, query.traced.indices, parts)

    @property
    def readouts(self) -> dict[str, NDArray[np.float32]]:
        """Each readout's outputs after the last step."""
        pairs = zip(self._query.message.readouts, self._parts[-1].readouts, strict=False)
        return {name: unpack(values, np.float32) for name, values in pairs}

    @property
    def rates(self) -> dict[str, NDArray[np.float32]]:
        """Each readout's smoothed rates after the last step, in Hz."""
        pairs = zip(self._query.message.rates, self._parts[-1].rates, strict=False)
        return {name: unpack(values, np.float32) for name, values in pairs}


class StepResult(Outputs):
    """What `Network.step` returns."""

    def __init__(self, query: Query, replies: Sequence[network_pb2.StepResult]) -> None:
        super().__init__(query, replies[0].first_step, replies[-1].step, [reply.outputs for reply in replies])
        self._replies = replies

    @property
    def spike_count(self) -> int:
        """Over the whole network."""
        return sum(reply.spike_count for reply in self._replies)

    @property
    def device_seconds(self) -> float:
        return sum(reply.device_time_ns for reply in self._replies) / 1e9

    def save(self, path: str | os.PathLike[str]) -> None:
        """Writes it whole, for `spiked.load_result`."""
        from ._result_files import save  # which imports this module

        save(self, path)

    def __repr__(self) -> str:
        return f"<steps {self.first_step} to {self.step}: {self.spike_count} spikes>"
