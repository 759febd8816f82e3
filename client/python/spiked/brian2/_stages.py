"""The stages for each of Brian2's templates."""

from __future__ import annotations

from collections.abc import Callable, Iterable
from typing import TYPE_CHECKING, Any

import numpy as np
from brian2 import Subgroup
from brian2.utils.stringtools import get_identifiers
from numpy.typing import NDArray

from spiked.v1 import description_pb2 as pb

from . import _terms as terms
from ._code import Code, refusal
from ._deferred import array_of, values_of
from ._events import Event
from ._layout import Owner
from ._monitors import EventCounter, StateSampler
from ._recipes import Recipe
from ._scope import NEURON, TARGET, Position, Scope, within
from ._terms import Term
from ._timetable import DUE, timetable

if TYPE_CHECKING:
    from ._model import Model

_SMALL_PART = 8  # a subgroup this many times smaller than its group is not worth a pass over the group


def _names_read(statements: Iterable[Any]) -> list[str]:
    return sorted({name for statement in statements for name in get_identifiers(statement.expr)})


def _scalar_lines(model: Model, thing: Any, scope: Scope, *guards: Term) -> list[str]:
    """None are left if they assign any variable, since they then get a stage of their own."""
    code = scope.code
    lines = scope.lines(code.scalar[None], *guards)
    if not any(scope.is_stored(statement.var) for statement in code.scalar[None]):
        return lines
    for name in _names_read(code.vector[None]):
        if (value := scope.temporaries.get(name)) is not None:
            dtype = {"boolean": bool, "integer": np.int64, "real": np.float64}[value.kind]
            field = scope.owner.add(f"_shared{name}", dtype, shared=True)
            lines.append(scope.assignment(field, scope.own, value))
            scope.temporaries[name] = scope.element(field, scope.own)
    model.add_stage(thing, scope.owner, lines, pb.OVER_ONCE)
    return []


def _vector_lines(model: Model, thing: Any, scope: Scope, *guards: Term) -> list[str]:
    """As in NumPy, a link to another element reads its value from before the stage."""
    statements, variables = scope.code.vector[None], scope.code.variables
    assigned = {statement.var: variables.get(statement.var) for statement in statements}
    for name in _names_read(statements):
        if scope.is_stored(name) and name not in assigned and variables[name] in assigned.values():
            field = model.layout.field_of(variables[name], scope.owner)
            if field not in scope.copies and not scope.is_direct(field, scope.position(name)):
                copy = field.owner.add(f"_{field.name}_before", field.dtype, assigned=True)
                model.add_stage(thing, field.owner, [f"{copy.name} = {field.name}"])
                scope.copies[field] = copy
    return scope.lines(statements, *guards)


def _when_listed(model: Model, thing: Any, owner: Owner) -> list[Term]:
    """The condition on the statements of a clock that lists its times."""
    if (ticks := model.timing.listed.get(thing.clock.id)) is None:
        return []
    now = model.timing.timestep(thing.clock)
    table = owner.add("_ticks", np.int64, get=lambda: ticks, length=len(ticks)).path
    place = owner.add("_place", np.int32, get=lambda: now, shared=True, assigned=True).path
    due = owner.add("_is_time", bool, shared=True, assigned=True).path
    lines = [f"{due} = {table}[{place}] == {model.timing.timestep_term(thing.clock)}", f"{place} += {due}"]
    model.add_stage(thing, owner, lines, pb.OVER_ONCE)
    return [Term(due, "boolean")]


def _update(model: Model, thing: Any, code: Code) -> None:
    group, owner = code.owner, model.layout.owner_of(code.owner)
    start, stop = (group.start, group.stop) if isinstance(group, Subgroup) else (0, owner.count)
    own, guards = Position(NEURON, -start) if start else None, _when_listed(model, thing, owner)
    inside = within(owner, start, stop)
    is_small = bool(inside) and (stop - start) * _SMALL_PART <= owner.count
    if is_small:  # it runs over an edge onto each of its neurons
        own, neurons, inside = Position(TARGET, -start), np.arange(start, stop), []
        if _join_last_part(model, thing, code, owner, neurons):
            return
        owner = model.layout.add_projection(thing.name, owner, owner, neurons, neurons)
    scope = Scope(model.layout, model.timing, code, owner, own)
    lines = _scalar_lines(model, thing, scope, *guards)
    if code.vector[None]:
        model.add_stage(thing, owner, lines + _vector_lines(model, thing, scope, *guards, *inside))
        model.open_part = owner if is_small else None


def _join_last_part(model: Model, thing: Any, code: Code, population: Owner, neurons: NDArray[Any]) -> bool:
    """Consecutive subgroups with the same code share a stage, as a PoissonInput for each neuron does."""
    part = model.open_part
    if part is None or part.ends != (population, population):
        return False
    scope, last = (
        Scope(model.layout, model.timing, code, part, Position(TARGET, -neurons[0])),
        model.stages[-1],
    )
    text = "\n".join(scope.all_lines())
    if (text, model.timing.every(thing.clock), model.timing.phase(thing)) != (
        last.code,
        last.every,
        last.phase,
    ):
        return False
    joined = np.concatenate([part.edges[0], neurons])
    part.edges, part.count = (joined, joined), len(joined)
    return True


def _emit(model: Model, thing: Any, event: Event, lines: list[str], condition: Term) -> None:
    last = f"{event.name} = {terms.converted(condition, 'boolean').text}"
    model.add_stage(thing, event.population, [*lines, last])
    event.stage = model.stages[-1]


def _threshold(model: Model, thing: Any, code: Code) -> None:
    event = model.event(code.owner, thing.event)
    scope = Scope(model.layout, model.timing, code, event.population)
    lines = scope.all_lines()
    _emit(model, thing, event, lines, scope.read("_cond"))
    if code.keywords["_uses_refractory"]:
        values = {"not_refractory": terms.literal(False), "lastspike": scope.read("t")}
        fields = {name: model.layout.field_of(code.variables[name], scope.owner) for name in values}
        lines = [scope.assignment(fields[name], scope.own, value) for name, value in values.items()]
        model.add_stage(thing, event.population, lines, pb.OVER_EVENT)


def _generator(model: Model, thing: Any, code: Code) -> None:
    event, timing = model.event(thing, "spike"), model.timing
    neurons, times, period = (
        array_of(code.variables[it]) for it in ("neuron_index", "_timebins", "_period_bins")
    )
    clock, now = timing.timestep_term(thing.clock), timing.timestep(thing.clock)
    _emit(model, thing, event, timetable(event.population, neurons, times, clock, now, int(period[0])), DUE)


def _reset(model: Model, thing: Any, code: Code) -> None:
    event = model.event(code.owner, thing.event)
    if event.emitter is not None:
        over, guards = event.seen_by(thing, model.timing)
        scope = Scope(model.layout, model.timing, code, event.population)
        lines = scope.lines(code.scalar[None]) + _vector_lines(model, thing, scope, *guards)
        model.add_stage(thing, event.population, lines, over, event=event.name)


def _pathway(model: Model, pathway: Any, code: Code) -> None:
    if not len(pathway.synapses):
        return
    owner, event = model.layout.owner_of(code.owner), model.event(pathway.source, pathway.event)
    if pathway.queue.due.size:
        _arrivals(model, pathway, Scope(model.layout, model.timing, code, owner))
    delays, delay = event.delay(pathway, model.timing, owner.rule), ""
    if isinstance(delays, Recipe) or delays.any():
        name, shared = f"_{pathway.objname}_delay", not isinstance(delays, Recipe) and len(delays) == 1
        delay = owner.add(name, np.int32, get=lambda: delays, shared=shared, fixed=True).name
    # Even without statements, the stage keeps the event's history.
    lines = Scope(model.layout, model.timing, code, owner).all_lines() or ["_0 = 0"]
    over = pb.OVER_SOURCE_EVENT if pathway.prepost == "pre" else pb.OVER_TARGET_EVENT
    model.add_stage(pathway, owner, lines, over, event=event.name, delay=delay)


def _arrivals(model: Model, pathway: Any, scope: Scope) -> None:
    """A pass over all edges on every step, so the model is made again once the last has arrived."""
    timing, (waits, synapses) = model.timing, pathway.queue.due
    now = timing.timestep(pathway.clock)
    lines = timetable(scope.owner, synapses, waits + now, timing.timestep_term(pathway.clock), now)
    model.add_stage(pathway, scope.owner, lines + scope.all_lines(DUE))
    # Under a longer dt, several arrivals at one synapse may fall on one step, and then take turns.
    last = now + int(waits.max()) + int(np.bincount(synapses).max())
    model.valid_until = max(model.valid_until or 0, last * timing.ticks(pathway.clock))


def _sum(model: Model, thing: Any, code: Code) -> None:
    """By way of a field of its own, since the synapses may read the variable that they sum into."""
    scope = Scope(model.layout, model.timing, code, model.layout.owner_of(code.owner))
    target = model.layout.field_of(code.keywords["_target_var"], scope.owner)
    if not len(values_of(target.variable)):
        return
    if target.shared or target.length or target.owner is not model.layout.owner_of(thing.target):
        raise refusal(thing.name, "it sums into a shared or linked variable")
    total = target.owner.add(f"_{target.name}_sum", np.float64, assigned=True)
    lines, position = scope.all_lines(), scope.value_at(code.keywords["_index_var"], scope.own)
    lines.append(scope.assignment(total, position, scope.read("_synaptic_var"), "+"))
    model.add_stage(thing, scope.owner, lines)

    there, stop = Scope(model.layout, model.timing, code, target.owner), code.keywords["_target_stop"]
    guards = within(target.owner, code.keywords["_target_start"], target.owner.count if stop < 0 else stop)
    copy = there.assignment(target, there.own, Term(total.name, "real"), "", *guards)
    model.add_stage(thing, target.owner, [copy, f"{total.name} = 0"])


_Template = Callable[["Model", Any, Code], None]
MONITORS: dict[str, _Template] = {
    "statemonitor": lambda model, *given: model.samplers.append(StateSampler(model, *given)),
    "spikemonitor": lambda model, *given: model.counters.append(EventCounter(model, *given)),
    "ratemonitor": lambda model, *given: model.counters.append(EventCounter(model, *given)),
}
TEMPLATES: dict[str, _Template] = {
    "stateupdate": _update,
    "threshold": _threshold,
    "spikegenerator": _generator,
    "reset": _reset,
    "synapses": _pathway,
    "synapses_push_spikes": lambda *given: None,  # the daemon sends events by itself
    "summed_variable": _sum,
    **MONITORS,
}
