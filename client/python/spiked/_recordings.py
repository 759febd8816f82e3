"""Spikes and traces from any source, in the one form that plots and exports use."""

from __future__ import annotations

import os
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any, TypeAlias

from ._arguments import wrong_type
from .errors import InvalidError
from .outputs import Outputs, Spikes, Traces
from .trials import Trial, Trials

if TYPE_CHECKING:
    import pandas as pd

    from .graph import Graph

Recorded: TypeAlias = "Spikes | Outputs | Trial | Trials | pd.DataFrame | str | os.PathLike[str]"
"""Spikes, a Step's result or trials that were asked for spikes, or a Parquet file of spikes or its table."""


@dataclass(frozen=True)
class Recording:
    """The spikes of one run."""

    spikes: Spikes
    numbers: dict[str, int] = field(default_factory=dict)  # of a trial: `trial`, `condition` and `seed`

    @property
    def start(self) -> float:
        """In seconds, as is `stop`."""
        return self.spikes.first_step * self.spikes.dt_ms / 1000

    @property
    def stop(self) -> float:
        return (self.spikes.first_step + len(self.spikes.per_step)) * self.spikes.dt_ms / 1000

    @property
    def condition(self) -> int:
        return self.numbers.get("condition", 0)


def recordings(source: Recorded, on: Graph | None = None) -> list[Recording]:
    """At least one. A table's neurons are looked up `on` this graph, if one is given."""
    if isinstance(source, Spikes | Outputs):
        return [Recording(source if isinstance(source, Spikes) else source.spikes)]
    if isinstance(source, Trial | Trials):
        trials = [source] if isinstance(source, Trial) else source
        if not len(trials):
            raise InvalidError("source has no trials")
        return [
            Recording(x.spikes, {"trial": x.trial, "condition": x.condition, "seed": x.seed}) for x in trials
        ]
    if isinstance(source, str | os.PathLike) or hasattr(source, "columns"):
        from ._spike_tables import read  # it needs pandas

        return read(source, on)
    raise wrong_type(
        source, "source", "spikes, a Step or trials run with spikes=True, or a Parquet file of spikes"
    )


def spikes_and_traces(source: Recorded | Traces) -> tuple[list[Recording], Traces | None]:
    """A Step may have been asked for either or both."""
    if isinstance(source, Traces):
        return [], source
    if isinstance(source, Outputs) and source._query.traced is not None:
        return recordings(source) if source._query.message.HasField("spikes") else [], source.traces
    return recordings(source), None


def provenance(recorded: Spikes | Traces) -> dict[str, Any]:
    graph = recorded.graph
    return {"graph": graph.name, "graph_digest": graph.digest, "dt_ms": recorded.dt_ms}
