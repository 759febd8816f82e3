"""Settings on a description, as first values of its fields."""

from __future__ import annotations

import re
from collections.abc import Iterator
from typing import TYPE_CHECKING

import numpy as np
from numpy.typing import NDArray

from spiked import selection
from spiked._hints import near
from spiked.descriptions import Description
from spiked.descriptions._fields import DTYPES
from spiked.descriptions._projection import DELAY
from spiked.errors import InvalidError
from spiked.models import to_message
from spiked.times import ms, step_array
from spiked.v1 import description_pb2 as pb
from spiked.v1 import job_pb2, model_pb2

from ._settings import Setting, Settings, Setup

if TYPE_CHECKING:
    from spiked.graph import Graph

_Owner = pb.Population | pb.Projection


class Fields:
    """Those of a model's message, which it changes so that they can hold what is set."""

    def __init__(self, graph: Graph, model: model_pb2.Model) -> None:
        self.model, self._graph = model, graph
        message = model.description
        self._named: dict[str, tuple[_Owner | None, pb.Field]] = {f.name: (None, f) for f in message.fields}
        owners: list[_Owner] = [*message.populations, *message.projections]
        self._named |= {f"{owner.name}.{f.name}": (owner, f) for owner in owners for f in owner.fields}
        self._members: dict[str, NDArray[np.bool_]] = {}

    def _full_names(self, name: str) -> list[str]:
        """A name without its owner means that field of every population that has it."""
        if name in self._named:
            return [name]
        names = [f"{population.name}.{name}" for population in self.model.description.populations]
        if not (found := [each for each in names if each in self._named]):
            raise InvalidError(f"the model has no field {name!r}; {near(name, self._named)}")
        return found

    def _is_member(self, population: pb.Population) -> NDArray[np.bool_]:
        if population.name not in self._members:
            mask = self._members[population.name] = np.zeros(self._graph.neurons, bool)
            if population.HasField("neurons"):
                mask[selection.from_message(self._graph, population.neurons).indices] = True
            else:
                mask[population.first : population.first + population.count] = True
        return self._members[population.name]

    def _unshare(self, name: str) -> None:
        """Gives a parameter a value for each neuron or edge, and so too those that are computed from it."""
        owner, field = self._named[name]
        if not field.shared:
            return
        if owner is None or not field.constant:
            raise InvalidError(f"{name} has only one value")
        field.shared, varying = False, {field.name}
        for other in owner.fields:
            if other.shared and other.constant and varying & set(re.findall(r"\w+", other.expression)):
                other.shared = False
                varying.add(other.name)

    def _by_population(self, setting: Setting, neurons: NDArray[np.int32]) -> Iterator[Setting]:
        left = np.ones(len(neurons), bool)
        for name in self._full_names(setting.name):
            owner, field = self._named[name]
            if not isinstance(owner, pb.Population) or field.length:
                raise InvalidError(f"{name} is not a field of neurons, so give its values without any")
            if (own := self._is_member(owner)[neurons]).any():
                left &= ~own
                yield Setting(
                    name, neurons[own], setting.values[own] if setting.values.ndim else setting.values
                )
        if left.any():
            raise InvalidError(f"neuron {self._graph.ids[neurons[left][0]]} has no field {setting.name!r}")

    def find(self, setting: Setting) -> list[Setting]:
        """The same for each field that it means, under that field's full name."""
        owner, _, short = setting.name.rpartition(".")
        if short == "delay_ms" and setting.name not in self._named and f"{owner}.{DELAY}" in self._named:
            steps = step_array(ms(setting.values), self.model.description.dt_ms, setting.name)
            setting = Setting(f"{owner}.{DELAY}", setting.neurons, steps)
        if setting.neurons is not None:
            return list(self._by_population(setting, setting.neurons))
        names = self._full_names(setting.name)
        if len(names) > 1 and setting.values.ndim:
            raise InvalidError(f"an array of {setting.name} needs its population's name, as in {names[0]!r}")
        return [setting._replace(name=name) for name in names]

    def message(self, found: Setting) -> job_pb2.FirstValues:
        if not found.is_uniform:
            self._unshare(found.name)
        return found.message(found.name, DTYPES[self._named[found.name][1].type])


def setups(
    graph: Graph, model: Description | pb.Description, all_settings: list[Settings]
) -> Iterator[Setup]:
    fields = Fields(graph, to_message(model, graph))
    for settings in all_settings:
        if settings.pathways:
            raise InvalidError(
                "a description has no gains on pathways: set a projection's weight, "
                "as in parameters={'NAME.w': 2}"
            )
        found = [own for each in (*settings.parameters, *settings.state) for own in fields.find(each)]
        if isinstance(model, Description):
            model._check_values([(each.name, each.values, each.neurons is None) for each in found])
        yield Setup(fields.model, [fields.message(each) for each in found], settings.edge_gains)
