"""Spikes and traces as a Neurodata Without Borders file."""

from __future__ import annotations

import json
import os
import uuid
from collections.abc import Iterator, Mapping, Sequence
from datetime import datetime
from typing import Any

import numpy as np

from spiked._arguments import by_name, file_path, text, wrong_type
from spiked._extras import require
from spiked._labels import labels
from spiked._recordings import Recorded, Recording, provenance, spikes_and_traces
from spiked.errors import InvalidError
from spiked.export._trains import by_neuron, exported
from spiked.outputs import Traces
from spiked.selection import Neurons, Selection

_ANY_AGE, _UNKNOWN_SEX = "P0D/", "U"
_ABOUT = {
    "trial": "the trial's number in its batch",
    "condition": "the number of the trial's condition",
    "seed": "with the same inputs, this seed repeats the trial",
}


def to_nwb(
    source: Recorded | Traces,
    path: str | os.PathLike[str],
    *,
    neurons: Neurons | None = None,
    description: str = "A spiking network simulated by spiked",
    subject: Any = None,
) -> None:
    """A unit for each neuron that fired, or each of `neurons`, with its id in `neuron_id`, and any traces.

    Trials lie end to end in time, and the trials table gives their bounds and seeds. `subject` is the animal
    that the graph came from: a `pynwb.file.Subject`, or a dictionary of its fields.
    """
    pynwb, target = require("pynwb", "nwb"), file_path(path)
    parts, traces = spikes_and_traces(source)
    file = pynwb.NWBFile(
        text(description, "description"),
        str(uuid.uuid4()),
        datetime.now().astimezone(),
        notes=json.dumps(provenance(traces or parts[0].spikes)),
        subject=None if subject is None else _subject(pynwb, subject),
    )
    if parts:
        _add_spikes(pynwb, file, parts, exported(parts, neurons))
    for series in () if traces is None else _series(pynwb, traces):
        file.add_acquisition(series)
    with pynwb.NWBHDF5IO(os.fspath(target), "w") as output:
        output.write(file)


def _subject(pynwb: Any, subject: Any) -> Any:
    """Archives require an id, an age and a sex, so those that are left out are marked as unknown."""
    if not isinstance(subject, pynwb.file.Subject | Mapping):
        raise wrong_type(subject, "subject", "a pynwb.file.Subject or a dictionary of its fields")
    given = dict(by_name(subject if isinstance(subject, Mapping) else subject.fields, "subject"))
    age = {} if "date_of_birth" in given else {"age": _ANY_AGE}
    try:
        return pynwb.file.Subject(**{"subject_id": "unknown", "sex": _UNKNOWN_SEX, **age, **given})
    except (TypeError, ValueError) as error:
        raise InvalidError(f"subject: {error}") from None


def _add_spikes(pynwb: Any, file: Any, parts: Sequence[Recording], neurons: Selection) -> None:
    common, first = require("hdmf.common", "nwb"), parts[0]

    def column(name: str, about: str, data: Any) -> Any:
        return common.VectorData(name=name, description=about, data=data)

    def ragged(name: str, about: str, data: Any, ends: Any) -> list[Any]:
        values = column(name, about, data)
        return [values, common.VectorIndex(name=f"{name}_index", data=ends.astype(np.uint64), target=values)]

    def intervals(name: str, about: str, columns: list[Any]) -> Any:
        times = [
            column("start_time", "in seconds", bounds[:-1]),
            column("stop_time", "in seconds", bounds[1:]),
        ]
        return pynwb.epoch.TimeIntervals(name=name, description=about, columns=times + columns)

    offsets = np.arange(len(parts) + 1) * (first.stop - first.start)
    bounds = np.append(first.start + offsets[:-1], first.stop + offsets[-2])
    if len(neurons):
        seconds = np.concatenate([part.spikes.seconds + offsets[k] for k, part in enumerate(parts)])
        times, ends = by_neuron(np.concatenate([part.spikes.indices for part in parts]), seconds, neurons)
        # Neo needs exactly one observed interval for each unit, and takes its name from `_name`.
        observed, names = np.tile(bounds[[0, -1]], (len(neurons), 1)), labels(neurons)
        columns = [
            *ragged("spike_times", "in seconds", times, ends),
            *ragged("obs_intervals", "in seconds", observed, np.arange(len(neurons)) + 1),
            column("neuron_id", "the neuron's id in the connectome", neurons.ids),
            column("label", "the neuron's name or type", names),
            column("_name", "the label, for Neo", names),
        ]
        file.units = pynwb.misc.Units(
            name="units",
            description="simulated neurons",
            id=np.arange(len(neurons)),
            columns=columns,
            resolution=first.spikes.dt_ms / 1000,
        )
    # Neo reads epochs, and not trials.
    tags = [f"trial {part.numbers['trial']}" if part.numbers else "run" for part in parts]
    file.epochs = intervals("epochs", "runs", ragged("tags", "which run", tags, np.arange(len(parts)) + 1))
    if first.numbers:
        columns = [
            column(
                key,
                _ABOUT[key],
                np.array([x.numbers[key] for x in parts], np.uint64 if key == "seed" else np.int64),
            )
            for key in first.numbers
        ]
        file.trials = intervals("trials", "independent runs", columns)


def _series(pynwb: Any, traces: Traces) -> Iterator[Any]:
    """NWB's tools take the longest axis for time, so a series has no more neurons than samples."""
    neurons, samples = traces.graph.at(traces.indices), len(traces.steps)
    unit, conversion = ("volts", 1e-3) if traces.unit == "mV" else (traces.unit or "dimensionless", 1.0)
    for first in range(0, len(neurons), samples) if samples else ():
        own = slice(first, first + samples)
        yield pynwb.TimeSeries(
            name=traces.variable if len(neurons) <= samples else f"{traces.variable}_{first:04}",
            description=json.dumps({"neuron_id": list(neurons[own]), "label": labels(neurons[own])}),
            data=np.ascontiguousarray(traces.values[:, own]),
            unit=unit,
            conversion=conversion,
            starting_time=float(traces.seconds[0]),
            rate=1000 / (traces.every * traces.dt_ms),
        )
