"""What a network's model lets a page do, and the names of its variables."""

from __future__ import annotations

import re
from typing import Any

from spiked.v1 import description_pb2, model_pb2


def _reads(description: description_pb2.Description, name: str) -> bool:
    return any(re.search(rf"^[^#]*\b{name}\b", stage.code, re.MULTILINE) for stage in description.stages)


def stimuli(model: model_pb2.Model) -> list[dict[str, Any]]:
    """The kinds of stimulus that it takes, the likeliest first, with amounts that make its defaults fire."""
    poisson: dict[str, Any] = {"kind": "Poisson", "unit": "Hz", "amount": 150}
    if model.HasField("tick"):
        return [{"kind": "Drive", "unit": "", "amount": float(f"{0.2 * model.tick.threshold:.3g}")}]
    if model.HasField("exp_lif"):
        return [poisson, {"kind": "Drive", "unit": "mV", "amount": 20}]
    description = model.description
    # The standard neurons add a drive to their steady current.
    units = {field.unit for group in description.populations for field in group.fields if field.name == "I_e"}
    unit = units.pop() if len(units) == 1 else ""
    drive: dict[str, Any] = {"kind": "Drive", "unit": unit, "amount": 500 if unit == "pA" else 10}
    taken = [(drive, "input_drive"), (poisson, "input_rate")][:: 1 if unit else -1]
    return [stimulus for stimulus, name in taken if _reads(description, name)]


def variables(model: model_pb2.Model) -> dict[str, str]:
    """Those that change and have a value for each neuron, with their units. The potential is first."""
    if model.HasField("tick"):
        return {"membrane": "", "refractory": "steps"}
    if model.HasField("exp_lif"):
        return {"membrane": "mV", "g": "mV", "refractory": "steps"}
    fields = (field for population in model.description.populations for field in population.fields)
    units = {
        field.name: field.unit for field in fields if not (field.constant or field.shared or field.length)
    }
    return dict(sorted(units.items(), key=lambda item: item[0] != "v"))
