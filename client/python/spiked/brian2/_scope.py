"""Turns Brian2's statements into ours, for the elements that one stage runs over."""

from __future__ import annotations

import ast
import re
from collections.abc import Iterable
from dataclasses import dataclass
from itertools import count
from typing import Any

import numpy as np
from brian2.core.functions import DEFAULT_CONSTANTS
from brian2.core.namespace import DEFAULT_UNITS
from brian2.core.variables import ArrayVariable, Constant

from . import _functions
from . import _terms as terms
from ._code import Code, refusal
from ._deferred import array_of
from ._layout import Field, Layout, Owner
from ._terms import Term
from ._timing import Timing


@dataclass(frozen=True)
class Position:
    """An index: an integer expression, such as `i`, plus an offset."""

    base: Term
    offset: int = 0

    @property
    def term(self) -> Term:
        return terms.shifted(self.base, self.offset)


SOURCE, TARGET, EDGE = (Term(name, "integer") for name in ("i", "j", "edge"))
NEURON = SOURCE
_REFRACTORY_TEST = re.compile(
    r"timestep\(t - lastspike, (?P<dt>\w+)\) >= (?P<steps>_lio_\d+|timestep\(\w+, \w+\))"
)


def within(owner: Owner, start: int, stop: int) -> list[Term]:
    """The conditions, if any, for an element to be in this part of its owner."""
    element = EDGE if owner.ends else NEURON
    lower = [terms.compare(element, ">=", terms.literal(start))] * (start > 0)
    return lower + [terms.compare(element, "<", terms.literal(stop))] * (stop < owner.count)


def _first_of_range(variable: Any) -> int | None:
    """If it is a fixed array of consecutive integers, as `i` is."""
    if variable.dynamic or variable.scalar or not (variable.read_only and variable.is_integer):
        return None
    values = array_of(variable)
    return int(values[0]) if variable.constant and len(values) and (np.diff(values) == 1).all() else None


class Scope:
    """A stage of `owner`'s, in which Brian2's own index is `own`: by default, the neuron or edge."""

    def __init__(
        self, layout: Layout, timing: Timing | None, code: Code, owner: Owner, own: Position | None = None
    ) -> None:
        self.layout, self.timing, self.code, self.owner = layout, timing, code, owner
        self.own = own or Position(EDGE if owner.ends else NEURON)
        self.temporaries: dict[str, Term] = {}
        self.copies: dict[Field, Field] = {}  # read in place of fields, at other elements than its own
        self._lines: list[str] = []
        self._numbers = count()  # name the temporaries; no field's name begins like theirs
        self._suffixes = (
            {(owner, EDGE): "", (owner.ends[0], SOURCE): "_pre", (owner.ends[1], TARGET): "_post"}
            if owner.ends
            else {(owner, NEURON): ""}
        )

    def refusal(self, why: str) -> NotImplementedError:
        return refusal(self.code.owner.name, why)

    def position(self, name: str) -> Position:
        """The index at which Brian2 takes the variable."""
        index = self.code.variable_indices[name]
        if index in ("_idx", name):
            return self.own
        if index == "0":
            return Position(terms.literal(0))
        return self.value_at(self.code.variables[index], self.position(index))

    def value_at(self, variable: Any, position: Position) -> Position:
        if (first := _first_of_range(variable)) is not None:
            return Position(position.base, position.offset + first)
        if position == Position(EDGE):
            for name, end in (("_synaptic_pre", SOURCE), ("_synaptic_post", TARGET)):
                if variable.name == name and self.layout.owner_of(variable.owner) is self.owner:
                    return Position(end)
        field = self.layout.field_of(variable, self.owner)
        if not self.is_direct(field, position):
            field = self.copies.get(field, field)
        return Position(self.element(field, position))

    def is_direct(self, field: Field, position: Position) -> bool:
        """Whether it needs no index: it is shared, or belongs to the element or to one of its ends."""
        return field.shared or (
            (field.owner, position.base) in self._suffixes and not (position.offset or field.length)
        )

    def element(self, field: Field, position: Position) -> Term:
        if field.shared:
            return Term(field.path, field.kind)
        if self.is_direct(field, position):
            return Term(field.name + self._suffixes[field.owner, position.base], field.kind)
        return Term(f"{field.path}[{terms.converted(position.term, 'integer').text}]", field.kind)

    def constant(self, name: str, value: Any) -> Term:
        field = self.layout.constant(self.owner, name, value)
        return Term(field.path, field.kind)

    def read(self, name: str) -> Term:
        if name in self.temporaries:
            return self.temporaries[name]
        variable = self.code.variables.get(name)
        if isinstance(variable, Constant):
            is_fixed = name in DEFAULT_UNITS or name in DEFAULT_CONSTANTS or variable.owner is not None
            return terms.literal(variable.value) if is_fixed else self.constant(name, variable.value)
        if not isinstance(variable, ArrayVariable):
            raise self.refusal(f"'{name}' has no value in its statements")
        if self.timing and (time := self.timing.read(variable)):
            return time
        if variable.scalar and variable.read_only and variable.constant:
            return terms.literal(array_of(variable)[0])
        return self.value_at(variable, self.position(name)).term

    def expression(self, text: str) -> Term:
        return _functions.translate(ast.parse(text.strip(), mode="eval").body, self.read, self._call, self)

    def _call(self, function: ast.expr, arguments: list[Term]) -> Term:
        name = ast.unparse(function)
        return _functions.apply(self, name, self.code.variables[name], arguments)

    def _right_side(self, statement: Any) -> Term:
        """Brian2's targets split an expression by a boolean where that is simpler, which changes rounding."""
        if statement.var == "not_refractory" and (test := _REFRACTORY_TEST.fullmatch(statement.expr)):
            # The same test without a division for each neuron, which is much of a simple neuron's work.
            return self.expression(f"t - lastspike >= (({test['steps']}) - 0.001) * {test['dt']}")
        booleans = statement.used_boolean_variables or []
        is_real = terms.kind_of(statement.dtype) == "real"
        if len(booleans) == 1 and is_real and statement.complexity_std > sum(statement.complexities.values()):
            no, yes = (statement.boolean_simplified_expressions[((booleans[0], it),)] for it in (False, True))
            return terms.where(self.read(booleans[0]), self.expression(yes), self.expression(no))
        return self.expression(statement.expr)

    def is_stored(self, name: str) -> bool:
        return isinstance(self.code.variables.get(name), ArrayVariable)

    def argument(self, value: Term) -> Term:
        """For a function that may use it many times, but must not draw it again."""
        return self.named(value)

    def named(self, value: Term) -> Term:
        name = Term(f"_{next(self._numbers)}", value.kind)
        self._lines.append(f"{name} = {value.text}")
        return name

    def lines(self, statements: Iterable[Any], *guards: Term) -> list[str]:
        """Variables are assigned only where all the guards hold."""
        self._lines = []
        for statement in statements:
            self._translate(statement, guards)
        return self._lines

    def all_lines(self, *guards: Term) -> list[str]:
        return self.lines([*self.code.scalar[None], *self.code.vector[None]], *guards)

    def _translate(self, statement: Any, guards: tuple[Term, ...]) -> None:
        name, value = statement.var, self._right_side(statement)
        symbol = statement.op[:-1] if statement.inplace else ""
        if not self.is_stored(name):
            value = terms.arithmetic(self.read(name), symbol, value) if symbol else value
            self.temporaries[name] = self.named(value)
            return
        variable, position = self.code.variables[name], self.position(name)
        if name in self.code.guarded:
            guards += (self.value_at(variable.conditional_write, position).term,)
        field = self.layout.field_of(variable, self.owner)
        self._lines.append(self.assignment(field, position, value, symbol, *guards))

    def assignment(
        self, field: Field, position: Position, value: Term, symbol: str = "", *guards: Term
    ) -> str:
        field.assigned = True
        target = self.element(field, position)
        if symbol and (field.kind != "real" or symbol not in ("+", "-", "*", "/")):
            value, symbol = terms.arithmetic(target, symbol, value), ""
        if symbol and self._is_single(value):
            value = terms.arithmetic(value, "*", terms.literal(1.0))
        condition = f" if {terms.logic('and', *guards).text}" if guards else ""
        return f"{target} {symbol}= {terms.converted(value, field.kind).text}{condition}"

    def _is_single(self, value: Term) -> bool:
        """Sums of a bare f32 field would be rounded to 32-bit totals."""
        field = self.owner.fields.get(value.text.removeprefix(f"{self.owner.name}."))
        return field is not None and field.dtype == np.float32
