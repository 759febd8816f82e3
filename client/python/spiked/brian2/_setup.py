"""Large `connect` calls and string initialisers, which become recipes or are worked out by the daemon."""

from __future__ import annotations

import re
from typing import TYPE_CHECKING, Any

import numpy as np
from brian2 import prefs
from brian2.core.preferences import BrianPreference
from brian2.synapses.synapses import SynapticPathway

from . import _terms as terms
from ._arrays import stored_type
from ._code import Code
from ._deferred import ENDS, array_of, values_of
from ._layout import Field, Layout, Owner, whole_group
from ._mirror import fill_in
from ._recipes import INPUT, INPUTS, Given, Recipe, Rule, ends_of
from ._scope import EDGE, SOURCE, TARGET, Position, Scope
from ._scratch import count_edges, read_once
from ._seeds import new_seed
from ._terms import Term

if TYPE_CHECKING:
    from ._device import SpikedDevice

prefs.register_preferences(
    "devices.spiked",
    "Preferences of the spiked device",
    large_setup=BrianPreference(
        default=2**24,
        docs="""From so many tested pairs, synapses or values on, a `connect` call or a string initialiser
        runs in the daemon, with its random numbers. A smaller one runs in NumPy, with NumPy's.""",
    ),
)
_CONNECT, _INITIALISE = "synapses_create_generator", "group_variable_set_conditional"
_MOST_PAIRS = 2**34  # the daemon's limit
_COST_OF_A_SOURCE = 512  # in synapses; NumPy connects each source in a turn of a Python loop
_MOST_PARTS = 4  # of a recipe; the daemon holds an array for each


class _Inputs(Layout):
    """Every array is a table of the first population's, so no synapses travel unless they are read."""

    def __init__(self) -> None:
        super().__init__()
        self.tables = self.add_population(INPUTS, 1)

    def _home(self, variable: Any) -> None:
        return None

    def field_of(self, variable: Any, user: Owner) -> Field:
        return super().field_of(variable, self.tables)


class _Inlining(Scope):
    """Each name that statements assign comes to stand for its whole expression.

    With a `rule` it is for that one's edges, and reads their recipes in place of their arrays.
    """

    layout: _Inputs

    def __init__(self, code: Code, rule: Rule | None = None) -> None:
        layout = _Inputs()
        super().__init__(layout, None, code, layout.tables, Position(EDGE) if rule else None)
        self._rule, self._recipes = rule, dict[Recipe, str]()

    def inline(self, block: str) -> None:
        self.lines([*self.code.scalar[block], *self.code.vector[block]])

    def is_stored(self, name: str) -> bool:
        return False

    def named(self, value: Term) -> Term:
        return value

    def argument(self, value: Term) -> Term:
        if self.layout.draws:
            raise self.refusal("a draw would be repeated wherever the function uses its argument")
        return value

    def position(self, name: str) -> Position:
        index = self.code.variable_indices[name]  # `connect` has temporaries for the ends of a pair
        return Position(self.temporaries[index]) if index in self.temporaries else super().position(name)

    def value_at(self, variable: Any, position: Position) -> Position:
        recipe = values_of(variable) if position == Position(EDGE) else None
        if not isinstance(recipe, Recipe) or recipe.rule != self._rule:
            return super().value_at(variable, position)
        if variable.name in ENDS:
            return Position(Term(recipe.text, "integer"))
        if (number := recipe.number) is not None:
            return Position(terms.literal(number))
        name = self._recipes.setdefault(recipe, f"_recipe_{len(self._recipes)}")
        return Position(Term(f"{INPUTS}.{name}", terms.kind_of(recipe.dtype)))

    def recipe(self, value: Term, dtype: Any, length: int) -> Recipe:
        """It keeps copies of what it reads, since that may change before the daemon makes it."""
        inputs: dict[str, Given | Recipe] = {name: it for it, name in self._recipes.items()}
        for name, field in self.layout.tables.fields.items():
            inputs[name] = Given(field.array().tobytes(), np.dtype(field.dtype), field.shared)
        used = tuple((name, inputs[name]) for name in dict.fromkeys(INPUT.findall(value.text)))
        seed = new_seed() if self.layout.draws else 0
        return Recipe(value.text, np.dtype(dtype), length, self._rule, seed, used)


def may_be_large(group: Any, template: str) -> bool:
    if template == _CONNECT:
        return bool(len(group.source) * len(group.target) >= prefs.devices.spiked.large_setup)
    return template == _INITIALISE and bool(len(group) >= prefs.devices.spiked.large_setup)


def run(device: SpikedDevice, code: Code) -> bool:
    """False if it is small after all, or of a form that only NumPy can do."""
    try:
        return _connect(device, code) if code.template_name == _CONNECT else _initialise(device, code)
    except NotImplementedError:
        return False


# Initialisers


def _wiring_of(group: Any) -> Recipe | None:
    """The recipe for its sources, if it is synapses that one rule made."""
    group = group.synapses if isinstance(group, SynapticPathway) else group  # which owns the delays
    ends = [values_of(group.variables[name]) for name in ENDS if name in group.variables]
    return ends[0] if ends and isinstance(ends[0], Recipe) and isinstance(ends[1], Recipe) else None


def _is_held_alike(dtype: Any) -> bool:
    """Whether the host's array and the daemon's have the same values."""
    return stored_type(dtype) == dtype or terms.kind_of(dtype) == "boolean"


def _is_worth_keeping(recipe: Recipe) -> bool:
    """It is not if it has a copy of an array as long as its own, which would travel with it."""
    copies = (it for _, it in recipe.inputs if isinstance(it, Given))
    return (
        recipe.rule is not None
        and recipe.parts <= _MOST_PARTS
        and _is_held_alike(recipe.dtype)
        and all(len(it.data) < len(recipe) * it.dtype.itemsize for it in copies)
    )


def _initialise(device: SpikedDevice, code: Code) -> bool:
    name = code.vector["statement"][-1].var if code.vector["statement"] else ""
    variable = code.variables.get(name)
    if variable is None or code.variable_indices[name] != "_idx" or len(variable) != len(code.owner):
        return False
    wiring = _wiring_of(code.owner)
    scope = _Inlining(code, None if wiring is None else wiring.rule)
    scope.inline("condition")
    scope.inline("statement")
    guards = [guard for guard in [scope.read("_cond")] if guard.text != "True"]
    if name in code.guarded:
        guards.append(scope.value_at(variable.conditional_write, scope.own).term)
    value = terms.converted(scope.read(name), terms.kind_of(variable.dtype))
    if guards:
        value = terms.where(terms.logic("and", *guards), value, scope.value_at(variable, scope.own).term)
    recipe = scope.recipe(value, variable.dtype, len(variable))
    if _is_worth_keeping(recipe):
        device.deferred.define(variable, recipe)
    else:
        variable.set_value(device.deferred.evaluate(recipe)[0])
    return True


def even_recipe(device: SpikedDevice, variable: Any, value: Any) -> Recipe | None:
    """One number for all of a rule's synapses needs no array. None for any other variable or value."""
    if not isinstance(value, int | float | np.number | np.ndarray) or np.ndim(value):
        return None
    recipe, number = device.deferred.recipe_of(variable), np.asarray(value)
    if recipe is None or not np.can_cast(number.dtype, variable.dtype, "same_kind"):
        return None
    fits = number.astype(variable.dtype) == number if variable.is_integer else np.isfinite(number)
    return recipe.filled_with(number, variable.dtype) if fits and _is_held_alike(variable.dtype) else None


# Wiring


def _is_plain(code: Code) -> bool:
    """Whether it offers each pair once, source by source."""
    given, span = code.keywords, code.keywords["iterator_kwds"]
    return bool(
        (given["outer_index"], given["element"]) == ("i", given["inner_variable"])
        and (span["low"], span["high"], span["step"]) == ("0", "N_post", "1")
        and span.get("sample_size") != "fixed"
        and re.search(r"^_n = 1$", code.code["update"], re.MULTILINE)
    )


def _connect(device: SpikedDevice, code: Code) -> bool:
    if not _is_plain(code):
        return False
    synapses, scope = code.owner, _Inlining(code)
    offsets = [int(synapses.variables[it].get_value()) for it in ("_source_offset", "_target_offset")]
    scope.temporaries = {"_i": SOURCE, code.keywords["inner_variable"]: TARGET}
    scope.temporaries |= {"_raw_pre_idx": terms.shifted(SOURCE, offsets[0])}
    scope.temporaries |= {"_raw_post_idx": terms.shifted(TARGET, offsets[1])}
    for block in ("setup_iterator", "generator_expr", "create_cond"):
        scope.inline(block)
    condition = terms.converted(scope.read("_cond"), "boolean")
    chance = scope.read("_iter_p") if code.keywords["iterator_func"] == "sample" else terms.literal(1)
    scope.layout.draws |= chance.text != "1"
    p, pairs = _number(chance, scope.layout), len(synapses.source) * len(synapses.target)
    if p is None or not 0 <= p * pairs <= min(pairs, _MOST_PAIRS):
        return False
    if p * pairs + _COST_OF_A_SOURCE * len(synapses.source) < prefs.devices.spiked.large_setup:
        return False

    seed = new_seed() if scope.layout.draws else 0
    is_recurrent = whole_group(synapses.source).id == whole_group(synapses.target).id
    no_self = condition.text in ("i != j", "j != i") and is_recurrent and offsets[0] == offsets[1]
    if not len(synapses) and (no_self or condition.text == "True"):
        sources = range(offsets[0], offsets[0] + len(synapses.source))
        targets = range(offsets[1], offsets[1] + len(synapses.target))
        _connect_by_rule(device, synapses, Rule(sources, targets, p, no_self, seed))
    else:
        _append(synapses, _chosen_pairs(device, scope, p, condition, seed), offsets)
    return True


def _connect_by_rule(device: SpikedDevice, synapses: Any, rule: Rule) -> None:
    count = count_edges(device.server, rule)
    ends = dict(zip((synapses.variables[name] for name in ENDS), ends_of(rule, count), strict=True))
    zeros = next(iter(ends.values())).filled_with
    for variable in {*ends, *synapses._registered_variables} if count else ():
        if variable in device.arrays:
            device.deferred.define(variable, ends[variable] if variable in ends else zeros(0, variable.dtype))
            variable.resize(count)
    synapses._resize(count)
    for name, end, span in zip(("N_outgoing", "N_incoming"), ends, (rule.sources, rule.targets), strict=True):
        synapses.variables[name].resize(span.stop)
        device.deferred.define_degrees(synapses.variables[name], end)


def _chosen_pairs(device: SpikedDevice, scope: _Inlining, p: float, condition: Term, seed: int) -> list[Any]:
    layout, synapses = scope.layout, scope.code.owner
    sources, targets = (layout.add_population(it, len(getattr(synapses, it))) for it in ("source", "target"))
    edges = layout.add_projection("synapses", sources, targets, (), ())
    # State is kept, whereas each read of a constant or of the edges' own ends would wire them again.
    paths = [edges.add(f"end_{it}", np.int32, expression=it, assigned=True).path for it in "ij"]
    if p != 1 and condition.text != "True":
        paths.append(edges.add("kept", bool, expression=condition.text, assigned=True).path)
    description = layout.outline()
    fill_in(description, layout)
    description.seed = seed
    if p == 1 and condition.text != "True":
        description.projections[0].probability_expression = terms.call("float", "real", condition).text
    else:
        description.projections[0].probability = p
    i, j, *kept = read_once(device.server, description, paths)
    return [end[kept[0].view(bool)] if kept else end for end in (i, j)]


def _append(synapses: Any, pairs: list[Any], offsets: list[int]) -> None:
    before = len(synapses)
    for name, ends, offset in zip(ENDS, pairs, offsets, strict=True):
        synapses.variables[name].resize(before + len(ends))
        np.add(ends, offset, out=array_of(synapses.variables[name])[before:])
    synapses._resize(before + len(pairs[0]))
    synapses._update_synapse_numbers(before)


def _number(term: Term, layout: Layout) -> float | None:
    """Its value, if it is a literal or one shared field."""
    for field in layout.fields():
        if field.shared and field.path == term.text:
            return float(field.array()[0])
    try:
        return float(term.text)
    except ValueError:
        return None
