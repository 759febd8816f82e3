"""A batch's model and conditions, written into its request."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from typing import TYPE_CHECKING, Any

from spiked._arguments import each
from spiked._changes import ChangeWriter
from spiked.descriptions import Description
from spiked.errors import InvalidError
from spiked.models import ExpLIF, Model, Tick, dt_ms_of, to_message
from spiked.v1 import description_pb2
from spiked.v1 import job_pb2 as pb

from . import _built_in, _described
from ._condition import Condition
from ._settings import Reader, Settings, Setup

if TYPE_CHECKING:
    from spiked.graph import Graph


def _is_uniform(settings: Settings) -> bool:
    """Whether the built-in form of Shiu's model can hold them."""
    return not settings.pathways and all(
        each.is_uniform and hasattr(ExpLIF, each.name) for each in settings.parameters
    )


def _setups(graph: Graph, model: Any, settings: list[Settings]) -> Iterable[Setup]:
    if not any(settings):
        return [Setup(to_message(model, graph), [], None)] * len(settings)
    if isinstance(model, Description | description_pb2.Description):
        return _described.setups(graph, model, settings)
    from spiked.variants import Variant  # which imports graphs, and so this

    from . import _varied

    if isinstance(model, Variant) and not model._changes:
        model = model._model_on(graph)
    if isinstance(model, Tick) or (isinstance(model, ExpLIF) and all(map(_is_uniform, settings))):
        return _built_in.setups(graph, model, settings)
    return _varied.setups(graph, model, settings)


def _model_of(parts: Sequence[Condition], default: Model) -> Model:
    given = [part.model for part in parts if part.model is not None]
    if len(given) > 1:
        raise InvalidError("only one axis can give a condition its model; let the other set parameters")
    if given and (dt_ms := dt_ms_of(given[0])) != default.dt_ms:
        raise InvalidError(f"a batch has one dt_ms, that of its model: {default.dt_ms}, not {dt_ms}")
    return given[0] if given else default


def _write_setups(request: pb.StartJob, setups: list[Setup]) -> None:
    request.model.CopyFrom(setups[0].model)
    numbers = {id(setups[0].model): 0}
    for message, setup in zip(request.conditions, setups, strict=True):
        if id(setup.model) not in numbers:
            request.other_models.append(setup.model)
            numbers[id(setup.model)] = len(request.other_models)
        message.model = numbers[id(setup.model)]
        _write_values(message, setup)


def _write_values(message: pb.StartJob | pb.Condition, setup: Setup) -> None:
    message.first_values.extend(setup.first_values)
    if setup.gains is not None:
        message.gains.CopyFrom(setup.gains)


def _write_models(
    request: pb.StartJob,
    graph: Graph,
    model: Model,
    common: Condition,
    conditions: Sequence[Sequence[Condition]],
) -> None:
    reader = Reader(graph)
    if not any(part.model is not None or reader.read([part]) for parts in conditions for part in parts):
        [setup] = _setups(graph, model, [reader.read([common])])
        request.model.CopyFrom(setup.model)
        _write_values(request, setup)
        return
    by_model: dict[Any, tuple[Model, dict[int, Settings]]] = {}
    for number, parts in enumerate(conditions):
        own = _model_of(parts, model)
        key = own if isinstance(own, Tick | ExpLIF) else id(own)
        by_model.setdefault(key, (own, {}))[1][number] = reader.read([common, *parts])
    setups: dict[int, Setup] = {}
    for own, settings in by_model.values():
        setups.update(zip(settings, _setups(graph, own, list(settings.values())), strict=True))
    _write_setups(request, [setups[number] for number in range(len(conditions))])


def _write_inputs(
    message: pb.StartJob | pb.Condition,
    graph: Graph,
    dt_ms: float,
    parts: dict[str, Condition],
    known: dict[str, Any],
) -> None:
    """The parts are by the prefix of the names that are made up for their inputs."""
    writer = ChangeWriter(graph, dt_ms, known, tuple)
    for prefix, part in parts.items():
        message.inputs.extend(part._inputs(graph, dt_ms, prefix))
    for definition in message.inputs:
        writer.note(definition)
    for part in parts.values():
        writer.add(message.changes, each(part.changes, "changes"))


def write_conditions(
    request: pb.StartJob,
    graph: Graph,
    model: Model,
    common: Condition,
    conditions: Sequence[Sequence[Condition]],
) -> None:
    """Each condition is made of parts, which come after the common one in their order."""
    for _ in conditions:
        request.conditions.add()
    _write_models(request, graph, model, common, conditions)
    dt_ms = model.dt_ms
    known: dict[str, Any] = {}
    _write_inputs(request, graph, dt_ms, {"": common}, known)
    for message, parts in zip(request.conditions, conditions, strict=True):
        if all(part._has_no_inputs for part in parts):
            continue
        named = {f"own-{k}-" if k else "own-": part for k, part in enumerate(parts)}
        _write_inputs(message, graph, dt_ms, named, dict(known))
