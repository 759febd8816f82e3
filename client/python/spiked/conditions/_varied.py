"""Settings on chosen neurons or pathways of Shiu's model. All the conditions run as one variant."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import replace
from functools import cache
from itertools import chain
from typing import TYPE_CHECKING

import numpy as np

from spiked._arrays import fill
from spiked.errors import InvalidError
from spiked.models import ExpLIF, to_message
from spiked.v1 import job_pb2
from spiked.variants import Variant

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
    lists = {id(settings.pathways): settings.pathways for settings in all_settings}
    variant._changes.gains += dict.fromkeys(chain.from_iterable(lists.values()), 1.0).items()
    table = variant._gain_table()

    @cache
    def fields_for(delay_ms: float) -> Fields:
        own = variant.copy()
        own.base = replace(own.base, delay_ms=delay_ms)
        return Fields(graph, to_message(own._description_on(graph, table), graph))

    for settings in all_settings:
        fields = fields_for(_delay_ms(variant, settings))
        parameters = [each for each in settings.parameters if each.name != _DELAY]
        variant._check_parameters(parameters)
        given = [*parameters, *map(_state, settings.state)]
        first_values = [fields.message(found) for each in given for found in fields.find(each)]
        if table is not None and settings.pathways:
            gains = table.times(settings.pathways, settings.factors)
            if len(places := (gains != table.values).nonzero()[0]):
                first_values.append(message := job_pb2.FirstValues(name="gains"))
                fill(message.values, gains[places])
                if len(places) < len(gains):
                    fill(message.indices, places.astype(np.uint32))
        yield Setup(fields.model, first_values, settings.edge_gains)
