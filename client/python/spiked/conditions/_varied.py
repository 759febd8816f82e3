"""Settings on chosen neurons or pathways of Shiu's model. All the conditions run as one variant."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import replace
from functools import cache
from typing import TYPE_CHECKING

import numpy as np

from spiked._arrays import pack
from spiked.errors import InvalidError
from spiked.models import ExpLIF, to_message
from spiked.v1 import job_pb2
from spiked.variants import Variant
from spiked.variants._describe import GainTable

from ._built_in import POTENTIAL
from ._described import Fields
from ._settings import Setting, Settings, Setup

if TYPE_CHECKING:
    from spiked.graph import Graph

_DELAY = "delay_ms"


def _delay_ms(variant: Variant, settings: Settings) -> float:
    own = [each for each in settings.parameters if each.name == _DELAY]
    if not all(each.is_uniform for each in own):
        raise InvalidError(f"{_DELAY} is one number for all neurons")
    return float(own[-1].values) if own else variant.base.delay_ms


def _state(setting: Setting) -> Setting:
    return setting._replace(name="v") if setting.name in POTENTIAL else setting


def setups(graph: Graph, model: ExpLIF | Variant, all_settings: list[Settings]) -> Iterator[Setup]:
    variant = model.copy() if isinstance(model, Variant) else Variant(graph, model)
    variant._make_room({each.name for settings in all_settings for each in settings.parameters})
    pathways = list(dict.fromkeys(pathway for settings in all_settings for pathway, _ in settings.gains))
    numbers = {pathway: len(variant._changes.gains) + k for k, pathway in enumerate(pathways)}
    for pathway in pathways:
        variant.gain(
            1, *(None if end is None else graph.at(end) for end in (pathway.sources, pathway.targets))
        )
    table = GainTable(variant._changes) if pathways else None

    @cache
    def fields_for(delay_ms: float) -> Fields:
        own = variant.copy()
        own.base = replace(own.base, delay_ms=delay_ms)
        return Fields(graph, to_message(own._description_on(graph), graph))

    for settings in all_settings:
        fields = fields_for(_delay_ms(variant, settings))
        parameters = [each for each in settings.parameters if each.name != _DELAY]
        variant._check_parameters(parameters)
        given = [*parameters, *map(_state, settings.state)]
        first_values = [fields.message(found) for each in given for found in fields.find(each)]
        if table is not None:
            gains = table.times((numbers[pathway], factor) for pathway, factor in settings.gains)
            if len(places := np.flatnonzero(gains != table.values)):
                message = job_pb2.FirstValues(
                    name="gains", values=pack(gains[places]), indices=pack(places.astype(np.uint32))
                )
                first_values.append(message)
        yield Setup(fields.model, first_values, settings.edge_gains)
