"""What to call neurons in tables and figures."""

from __future__ import annotations

from contextlib import suppress
from typing import Any

from numpy.typing import NDArray

from .errors import NotFoundError
from .selection import Selection


def names_or_types(neurons: Selection) -> NDArray[Any] | None:
    known = neurons.names
    if known is None:
        with suppress(NotFoundError):
            known = neurons.annotation("cell_type")
    return known


def keys(neurons: Selection) -> NDArray[Any]:
    """What to index neurons by, so that tables of two graphs line up: ids, unless those are row numbers."""
    graph = neurons.graph
    if graph._numbering.needs_names and len(graph._indices_by_name) == graph.neurons:
        return neurons.annotation("name")
    return neurons.ids


def labels(neurons: Selection) -> list[str]:
    """Each neuron's name, or else its type, or else its id."""
    ids, known = [str(neuron) for neuron in neurons], names_or_types(neurons)
    return ids if known is None else [label or neuron for label, neuron in zip(known, ids, strict=True)]


def condition_columns(table: Any) -> list[str]:
    """Those that name the conditions of an experiment's table."""
    names = (*table.attrs.get("axes", ()), "input_hz", "first_hz", "second_hz", "silenced")
    return [name for name in names if name in table]
