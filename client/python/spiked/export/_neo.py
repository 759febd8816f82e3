"""Spikes and traces as Neo objects, which Neo can write to a NIX file."""

from __future__ import annotations

from typing import Any

import numpy as np

from spiked._extras import require
from spiked._labels import labels
from spiked._recordings import Recorded, provenance, spikes_and_traces
from spiked.export._trains import by_neuron, exported
from spiked.outputs import Traces
from spiked.selection import Neurons, Selection


def to_neo(source: Recorded | Traces, *, neurons: Neurons | None = None) -> Any:
    """A neo.Block with a segment for each trial, each with a train for the same neurons.

    Those are `neurons`, or all that fired. A train's `neuron_id` annotation is its id. Traces are an
    AnalogSignal with a channel for each traced neuron.
    """
    neo = require("neo", "neo")
    parts, traces = spikes_and_traces(source)
    block = neo.Block(**provenance(traces or parts[0].spikes))
    if parts:
        units = exported(parts, neurons)
        names, ids = labels(units), _ids(units)
    for part in parts:
        times, ends = by_neuron(part.spikes.indices, part.spikes.seconds, units)
        # NIX has no integers from 2^63, and half of all seeds are.
        segment = neo.Segment(**{key: str(n) if key == "seed" else n for key, n in part.numbers.items()})
        segment.spiketrains.extend(
            [
                neo.SpikeTrain(train, part.stop, "s", t_start=part.start, name=name, neuron_id=neuron)
                for train, name, neuron in zip(np.split(times, ends)[:-1], names, ids, strict=True)
            ]
        )
        block.segments.append(segment)
    if not parts:
        block.segments.append(neo.Segment())
    if traces is not None and len(traces.steps):
        block.segments[0].analogsignals.append(_signal(neo, traces))
    return block


def _ids(neurons: Selection) -> list[int] | list[str]:
    """As decimal text, if the graph has any that NIX cannot hold."""
    return list(map(str, neurons)) if neurons.graph.ids.max(initial=0) >= 2**63 else list(neurons)


def _signal(neo: Any, traces: Traces) -> Any:
    quantities, neurons = require("quantities", "neo"), traces.graph.at(traces.indices)
    try:
        unit = quantities.unit_registry[traces.unit] if traces.unit.isalpha() else quantities.dimensionless
    except LookupError:  # such as "steps"
        unit = quantities.dimensionless
    return neo.AnalogSignal(
        traces.values,
        units=unit,
        t_start=traces.seconds[0] * quantities.s,
        sampling_period=traces.every * traces.dt_ms / 1000 * quantities.s,
        name=traces.variable,
        description=traces.title,
        array_annotations={"neuron_id": np.array(_ids(neurons)), "label": np.array(labels(neurons))},
    )
