"""Settings on a built-in model. A parameter makes another model, and the rest are first values and gains."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import fields, replace
from functools import cache
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray

from spiked._arrays import unpack
from spiked._hints import near
from spiked._pathways import Pathway
from spiked.errors import InvalidError
from spiked.learning import gains_message
from spiked.models import ExpLIF, Tick, to_message
from spiked.v1 import job_pb2, learning_pb2

from ._settings import Setting, Settings, Setup

if TYPE_CHECKING:
    from spiked.graph import Graph

_STATE: dict[str, dict[str, type[np.generic]]] = {
    Tick.kind: {"membrane": np.float32, "refractory": np.uint8, "baseline": np.float32},
    ExpLIF.kind: {"u": np.float64, "g": np.float64, "refractory": np.uint32},
}
POTENTIAL = ("v", "membrane")


def _changed(model: Tick | ExpLIF, parameters: list[Setting]) -> Tick | ExpLIF:
    known = [each.name for each in fields(model)]
    values: dict[str, Any] = {}
    for setting in parameters:
        if setting.name not in known:
            raise InvalidError(f"{model.kind} has no parameter {setting.name!r}; {near(setting.name, known)}")
        if not setting.is_uniform:
            raise InvalidError(f"{setting.name} of {model.kind} is one number for all neurons")
        values[setting.name] = setting.values.item()
    return replace(model, **values)


def _first_values(model: Tick | ExpLIF, setting: Setting) -> job_pb2.FirstValues:
    known, name = _STATE[model.kind], setting.name
    if isinstance(model, ExpLIF) and name in POTENTIAL:
        name, setting = "u", setting._replace(values=np.asarray(setting.values.astype(float) - model.rest))
    if name not in known:
        raise InvalidError(f"{model.kind} has no state {name!r}; {near(name, {'membrane', *known})}")
    message = setting.message(name, known[name])
    if setting.neurons is None and setting.values.ndim:  # so that a rerun can find them on another graph
        message.neurons.all = True
    return message


def setups(graph: Graph, model: Tick | ExpLIF, all_settings: list[Settings]) -> Iterator[Setup]:
    message_of, wiring = cache(lambda own: to_message(own, graph)), cache(graph.wiring)

    @cache
    def edges_of(pathway: Pathway) -> NDArray[np.intp]:
        indptr, targets, _ = wiring()
        return np.flatnonzero(pathway.has(indptr, targets))

    def gains_of(settings: Settings) -> learning_pb2.Gains | None:
        if not settings.pathways:
            return settings.edge_gains
        parts: list[tuple[NDArray[np.intp], Any]] = [
            (edges_of(pathway), factor)
            for pathway, factor in zip(settings.pathways, settings.factors, strict=True)
        ]
        if settings.edge_gains is not None:
            parts.append(
                (unpack(settings.edge_gains.edges).astype(np.intp), unpack(settings.edge_gains.values))
            )
        edges = np.unique(np.concatenate([own for own, _ in parts]))
        factors = np.ones(len(edges))
        for own, factor in parts:
            factors[np.searchsorted(edges, own)] *= factor
        return gains_message(edges, factors)

    for settings in all_settings:
        own = _changed(model, settings.parameters)
        yield Setup(
            message_of(own), [_first_values(own, each) for each in settings.state], gains_of(settings)
        )
