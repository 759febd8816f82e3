"""Descriptions: populations and projections, put together."""

from __future__ import annotations

import os
import re
from collections.abc import Mapping
from dataclasses import replace
from itertools import count
from textwrap import indent
from typing import TYPE_CHECKING, Any

import numpy as np
from google.protobuf.message import DecodeError
from numpy.typing import NDArray

from spiked._arguments import file_path, flag, instance, positive, real, text, whole
from spiked._arrays import pack
from spiked.errors import InvalidError, LimitError
from spiked.selection import Selection
from spiked.v1 import description_pb2 as pb
from spiked.v1 import model_pb2

from . import _stages
from ._fields import Field, Value, add_fields, as_fields, check_named_bounds, checked, messages
from ._graphs import upload_populations
from ._models import Neuron, Synapse
from ._population import Members, Population
from ._projection import Projection
from .wiring import Rule

if TYPE_CHECKING:
    from typing_extensions import Unpack

    from spiked._progress import Progress
    from spiked.graph import Graph
    from spiked.jobs import Batch
    from spiked.network import Network
    from spiked.server import Server
    from spiked.trials import Trials

_MOST_NEURONS = 1 << 28  # beyond any daemon's limit; it keeps a slip from filling the client's memory


class Description:
    """A network as data, which serves wherever a model is wanted.

    `seed` decides the wiring and the parameters that are drawn. Every statement can read `parameters`: single
    values and tables.
    """

    def __init__(
        self, dt_ms: float = 0.1, *, seed: int = 0, parameters: Mapping[str, Value | Field] | None = None
    ) -> None:
        self._dt_ms, self.seed = real(dt_ms, "dt_ms"), whole(seed, "seed")
        if not 1e-6 <= self._dt_ms <= 1e6:
            raise InvalidError(f"dt_ms must be from 1e-6 to 1e6, not {dt_ms}")
        self.populations: dict[str, Population] = {}
        self.projections: dict[str, Projection] = {}
        self._graph: Graph | None = None
        self._parameters = {}
        for name, field in as_fields(parameters, "parameters").items():
            table = field.table or np.ndim(field.value) > 0  # type: ignore[arg-type]
            self._parameters[name] = checked(
                replace(field, table=table, shared=not table), name, 1, self.dt_ms
            )

    @property
    def dt_ms(self) -> float:
        return self._dt_ms

    def _new_name(self, name: str) -> str:
        if not re.fullmatch(r"[A-Za-z_][A-Za-z0-9_]*", text(name, "name")):
            raise InvalidError(
                f"a name is letters, digits and underscores, and begins with no digit: {name!r}"
            )
        if name in self.populations or name in self.projections:
            raise InvalidError(f"the description has a population or projection {name!r} already")
        return name

    def population(self, name: str, neurons: int | Selection, model: Neuron) -> Population:
        """Adds so many neurons, or those of a graph. Arrays in the model follow the selection's order."""
        name, model = self._new_name(name), instance(model, Neuron, "model")
        if model.reset and not model.threshold:
            raise InvalidError(f"the model of {name!r} has a reset but no threshold, so it would never fire")
        if self.populations and isinstance(neurons, Selection) != (self._graph is not None):
            raise InvalidError(
                "a description's populations are either all sizes or all selections of a graph"
            )
        if isinstance(neurons, Selection):
            graph = self._graph or neurons.graph
            indices, positions = np.unique(graph.indices(neurons), return_inverse=True)
            members = Members(name, model, self.dt_ms, len(indices), 0, graph.at(indices))
        else:
            graph, first = None, sum(map(len, self.populations.values()))
            if first + (size := positive(neurons, "neurons")) > _MOST_NEURONS:
                raise LimitError(f"no daemon takes {first + size} neurons; see server.limits.neurons")
            members, positions = Members(name, model, self.dt_ms, size, first, None), np.arange(size)
        population = Population(members, positions.astype(np.uint32))
        population._distinct()
        members.parameters, members.state = dict(model.parameters), dict(model.state)
        population.set(**model.parameters, **model.state)
        if model.refractory:
            for taken in _stages.REFRACTORY_STATE.keys() & {*model.parameters, *model.state}:
                raise InvalidError(f"a neuron with a refractory period gets its {taken!r} from that")
            members.state |= _stages.REFRACTORY_STATE
        self.populations[name], self._graph = population, graph
        return population

    def projection(
        self,
        sources: Population,
        targets: Population,
        wiring: Rule,
        model: Synapse,
        *,
        delay_ms: Value = 0,
        round_delays: bool = False,
        onto: str | None = None,
        name: str | None = None,
    ) -> Projection:
        """Adds edges. `onto` names the targets' state that they add to, if it is not the model's `target`.

        Delays that are drawn or computed go to the nearest step. Those given as numbers must be whole steps,
        unless `round_delays`. The name is `SOURCES_to_TARGETS`, with `_2` and so on for further ones.
        """
        for end, what in ((sources, "sources"), (targets, "targets")):
            known = self.populations.get(instance(end, Population, what).name)
            if known is None or known._whole is not end._whole:
                raise InvalidError(f"{what}: population {end.name!r} belongs to another description")
        if name is None:
            names = (f"{sources.name}_to_{targets.name}" + f"_{k}" * (k > 1) for k in count(1))
            name = next(name for name in names if name not in self.projections)
        self.projections[name] = Projection(
            self._new_name(name),
            sources,
            targets,
            instance(wiring, Rule, "wiring"),  # type: ignore[type-abstract]
            instance(model, Synapse, "model"),
            delay_ms,
            flag(round_delays, "round_delays"),
            onto,
        )
        return self.projections[name]

    def _stages(self) -> list[pb.Stage]:
        return _stages.stages([p._whole for p in self.populations.values()], list(self.projections.values()))

    def message(self) -> pb.Description:
        """In the protocol's form, which also serves as a model, and can hold what this class cannot say."""
        populations = [population._whole for population in self.populations.values()]
        projections = list(self.projections.values())
        message = pb.Description(dt_ms=self.dt_ms, seed=whole(self.seed, "seed"), stages=self._stages())
        add_fields(message, messages(self._parameters, {}))
        for projection in projections:
            projection._describe(message.projections.add(), self._parameters)
        for members in populations:
            population = message.populations.add(name=members.name)
            add_fields(population, messages(*_stages.fields_of(members, projections), self._parameters))
            if members.selection is None:
                population.first, population.count = members.first, members.count
            else:
                population.neurons.ids.CopyFrom(pack(members.selection.ids))
        return message

    def _message_on(self, graph: Graph) -> pb.Description:
        if self._graph is None and (size := sum(map(len, self.populations.values()))) != graph.neurons:
            raise InvalidError(
                f"the description has {size} neurons, but graph {graph.name!r} has {graph.neurons}"
            )
        for population in self.populations.values() if self._graph not in (None, graph) else ():
            chosen = population._whole.selection
            if chosen is not None and not np.array_equal(graph.select(chosen).ids, chosen.ids):
                raise InvalidError(
                    f"population {population.name!r} has other ids in graph {graph.name!r}; "
                    "describe it on that graph"
                )
        for projection in self.projections.values():
            if projection._wiring.HasField("graph") and not graph.edges:
                raise InvalidError(
                    f"{projection.name!r} is wired as Stored, but graph {graph.name!r} has no edges"
                )
        return self.message()

    def _check_values(self, given: list[tuple[str, NDArray[Any], bool]]) -> None:
        """Holds a condition's values to their bounds. Each has a full name, and may be the whole field."""
        changed: dict[str, dict[str, Field]] = {}
        for full_name, values, is_whole in given:
            owner, _, name = full_name.rpartition(".")
            if owner not in changed:
                changed[owner] = self._fields_of(owner)
            if name not in changed[owner]:  # no model has it: the description added it
                continue
            field = checked(
                replace(changed[owner][name], value=values, table=False), full_name, None, self.dt_ms
            )
            if is_whole:
                changed[owner][name] = field
            if name == "w" and owner in self.projections and (onto := self.projections[owner]._onto):
                self.projections[owner].targets._whole.target(onto.removesuffix("_post"), values)
        for owner, fields in changed.items():
            check_named_bounds(fields, owner)

    def _fields_of(self, owner: str) -> dict[str, Field]:
        if owner in self.populations:
            return {**self.populations[owner]._whole.parameters, **self.populations[owner]._whole.state}
        if owner in self.projections:
            return {**self.projections[owner]._parameters, **self.projections[owner]._state}
        return dict(self._parameters)

    def save(self, path: str | os.PathLike[str]) -> None:
        """Writes a file for `load_description`, the C library and spikectl."""
        file_path(path).write_bytes(model_pb2.Model(description=self.message()).SerializeToString())

    def graph(self, server: Server) -> Graph:
        """The graph that its populations were chosen from or, for sizes, one with a group for each."""
        if not self.populations:
            raise InvalidError("the description has no population")
        if self._graph is None:
            spans = (population._whole for population in self.populations.values())
            outline = pb.Description(
                populations=[{"name": m.name, "first": m.first, "count": m.count} for m in spans]
            )
            return upload_populations(server, outline)
        return self._graph if self._graph._server is server else server.graph(self._graph.name)

    def network(self, server: Server, name: str | None = None, **options: Any) -> Network:
        """`Graph.network`, on its own graph."""
        return self.graph(server).network(self, name, **options)

    def trials(self, server: Server, *, progress: Progress = False, **batch: Unpack[Batch]) -> Trials:
        """`Graph.trials`, on its own graph."""
        return self.graph(server).trials(self, progress=progress, **batch)

    def __str__(self) -> str:
        """A step's statements, as the daemon's messages count their lines and columns."""
        stages = self._stages()
        return "\n".join(f"{stage.owner}, {stage.label}:\n{indent(stage.code, '    ')}" for stage in stages)

    def __repr__(self) -> str:
        return f"<description of {len(self.populations)} populations and {len(self.projections)} projections>"


def load_description(path: str | os.PathLike[str]) -> pb.Description:
    """The message in a file from `Description.save`."""
    try:
        model = model_pb2.Model.FromString(file_path(path).read_bytes())
    except DecodeError:
        model = model_pb2.Model()
    if not model.HasField("description"):
        raise InvalidError(f"{path} is not a whole description, as Description.save writes it")
    return model.description
