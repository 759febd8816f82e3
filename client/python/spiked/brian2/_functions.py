"""Operators and functions: Brian2's own, timed arrays, binomial draws, and users' that are plain formulas."""

from __future__ import annotations

import ast
import inspect
import math
import textwrap
from collections.abc import Callable
from functools import partial
from typing import TYPE_CHECKING, Any

import numpy as np
from brian2 import BinomialFunction, TimedArray
from brian2.codegen.runtime.numpy_rt import NumpyCodeObject
from brian2.core.functions import DEFAULT_FUNCTIONS
from brian2.input.timedarray import _find_K
from brian2.units import unitsafefunctions

from . import _terms as terms
from ._terms import Term

if TYPE_CHECKING:
    from ._scope import Scope

_ARITHMETIC = {ast.Add: "+", ast.Sub: "-", ast.Mult: "*", ast.Div: "/", ast.FloorDiv: "//", ast.Mod: "%"}
_ARITHMETIC[ast.Pow] = "**"
_COMPARISONS = {ast.Lt: "<", ast.LtE: "<=", ast.Gt: ">", ast.GtE: ">=", ast.Eq: "==", ast.NotEq: "!="}
_REAL = {"sqrt", "exp", "expm1", "exprel", "log", "log1p", "log10", "floor", "ceil", "sin", "cos", "tan"}
_REAL |= {"arcsin", "arccos", "arctan", "sinh", "cosh", "tanh"}
_LIKE_ARGUMENTS = {"abs": "abs", "sign": "sign", "clip": "clip", "minimum": "min", "maximum": "max"}
_ARGUMENTS = {"clip": 3, "where": 3, "minimum": 2, "maximum": 2}  # the others that Python has take 1
_COMPILED_TARGETS = ("cpp", "cython", "cuda", "genn")
_DRAWS = {"rand": "uniform", "randn": "normal"}

# By identity, since a script may put a function of its own under one of these names.
_DEFAULTS = {id(function): name for name, function in DEFAULT_FUNCTIONS.items()}
_OF_PYTHON = {
    getattr(module, name): name
    for module in (np, math, unitsafefunctions)
    for name in (*_REAL, *_LIKE_ARGUMENTS, "where")
    if hasattr(module, name)
} | {abs: "abs", int: "int"}


def translate(
    node: ast.expr, read: Callable[[str], Term], call: Callable[[ast.expr, list[Term]], Term], scope: Scope
) -> Term:
    def walk(node: ast.expr) -> Term:
        match node:
            case ast.Constant(value=int() | float()):
                return terms.literal(node.value)
            case ast.Name() | ast.Attribute():
                return read(ast.unparse(node))
            case ast.BinOp() if type(node.op) in _ARITHMETIC:
                return terms.arithmetic(walk(node.left), _ARITHMETIC[type(node.op)], walk(node.right))
            case ast.BinOp(op=ast.BitAnd() | ast.BitOr()):
                sides = walk(node.left), walk(node.right)
                if all(side.kind == "boolean" for side in sides):
                    return terms.logic("and" if isinstance(node.op, ast.BitAnd) else "or", *sides)
            case ast.UnaryOp(op=ast.UAdd()):
                return walk(node.operand)
            case ast.UnaryOp(op=ast.USub()):
                return terms.negative(walk(node.operand))
            case ast.UnaryOp(op=ast.Not()):
                return terms.negation(walk(node.operand))
            case ast.BoolOp():
                return terms.logic("and" if isinstance(node.op, ast.And) else "or", *map(walk, node.values))
            case ast.Compare(ops=[op], comparators=[right]) if type(op) in _COMPARISONS:
                return terms.compare(walk(node.left), _COMPARISONS[type(op)], walk(right))
            case ast.Call(keywords=[]):
                return call(node.func, [walk(argument) for argument in node.args])
        raise scope.refusal(f"`{ast.unparse(node)}` is not a formula")

    return walk(node)


def _built_in(scope: Scope, name: str, arguments: list[Term]) -> Term:
    if name in _REAL:
        return terms.call(name, "real", *arguments)
    if name in _LIKE_ARGUMENTS:
        return terms.call(_LIKE_ARGUMENTS[name], terms.number_kind(*arguments), *arguments)
    if name == "where":
        return terms.where(*arguments)
    if name == "int":
        return terms.call("int", "integer", *arguments)
    if name == "timestep":
        time, dt = arguments[0], scope.argument(arguments[1])
        return Term(f"int(({time} + 0.001 * {dt}) / {dt})", "integer")
    if name in _DRAWS or name == "poisson":
        scope.layout.draws = True
        return terms.call(_DRAWS.get(name, name), "real" if name in _DRAWS else "integer", *arguments)
    raise scope.refusal(f"it has no function '{name}'")


def apply(scope: Scope, name: str, function: Any, arguments: list[Term]) -> Term:
    if id(function) in _DEFAULTS:
        return _built_in(scope, _DEFAULTS[id(function)], arguments)
    if isinstance(function, TimedArray):
        return _timed_array(scope, name, function, *arguments)
    implementation = function.implementations[NumpyCodeObject].get_code(scope.code.owner)
    if isinstance(function, BinomialFunction):
        return _binomial(scope, inspect.getclosurevars(implementation).nonlocals)
    try:
        for target in _COMPILED_TARGETS:
            if target in function.implementations:
                raise scope.refusal(f"it is written for the target '{target}'")
        return _formula(scope, _unwrapped(implementation), arguments, ())
    except NotImplementedError as reason:
        why = str(reason).split(": ", 1)[-1]
        raise scope.refusal(f"the function '{name}' is foreign code, since {why}") from None


def _timed_array(scope: Scope, name: str, array: Any, time: Term, column: Term | None = None) -> Term:
    def make() -> Any:
        length = array.values.size
        return scope.owner.add(name, np.float64, get=lambda: array.values, length=length, watched=True)

    table = scope.layout.once(array.id, make)
    parts = _find_K(scope.code.owner.clock.dt_, array.dt)
    row = f"clip(int(round({time} / {array.dt / parts!r}) / {parts}), 0, {len(array.values) - 1})"
    if column is None:
        return Term(f"{table.path}[{row}]", "real")
    # A column outside the array gives NaN, and never a neighbouring row's value.
    width, column = array.values.shape[1], scope.argument(terms.converted(column, "integer"))
    inside = f"{column} >= {-width} and {column} < {width}"
    return Term(f"{table.path}[where({inside}, {row} * {width} + {column} % {width}, -1)]", "real")


def _binomial(scope: Scope, given: Any) -> Term:
    """Brian2 keeps the parameters only in its sampler, which is a normal one where that is close."""
    scope.layout.draws = True
    if "loc" in given:
        mean, sd = (scope.constant(f"_binomial_{it}", float(given[it])) for it in ("loc", "scale"))
        return terms.call("normal", "real", mean, sd)
    if not 0 <= given["p"] <= 1:
        raise ValueError(f"'{scope.code.owner.name}' draws from a binomial with p = {float(given['p'])}")
    n, p = scope.constant("_binomial_n", int(given["n"])), scope.constant("_binomial_p", float(given["p"]))
    return terms.call("binomial", "integer", n, p)


def _unwrapped(function: Any) -> Any:
    """Without the wrappers in which Brian2 adds and checks units."""
    while inspect.isfunction(function) and function.__globals__.get("__name__", "").startswith("brian2."):
        closure = inspect.getclosurevars(function).nonlocals
        inner = getattr(function, "_orig_func", None) or closure.get("orig_func") or closure.get("f")
        if inner is None:
            break
        function = inner
    return function


def _look_up(function: Any, dotted: str) -> Any:
    """What a name that is not the function's own means there; None if nothing."""
    outer, (first, *rest) = inspect.getclosurevars(function), dotted.split(".")
    found = {**outer.builtins, **outer.globals, **outer.nonlocals}.get(first)
    for name in rest:
        found = getattr(found, name, None) if inspect.ismodule(found) else None
    return found


def _formula(scope: Scope, function: Any, arguments: list[Term], callers: tuple[Any, ...]) -> Term:
    """A Python function that is some assignments and a return, with its arguments put in."""
    try:
        definition = ast.parse(textwrap.dedent(inspect.getsource(function.__code__))).body[0]
    except (AttributeError, OSError, SyntaxError):
        raise scope.refusal("it has no Python source") from None
    if not isinstance(definition, ast.FunctionDef) or definition.name != function.__code__.co_name:
        raise scope.refusal("it is not defined by `def`")
    if function in callers:
        raise scope.refusal("it calls itself")
    names = [argument.arg for argument in (*definition.args.posonlyargs, *definition.args.args)]
    if len(names) != len(arguments):
        raise scope.refusal(f"it takes {len(names)} arguments, and is given {len(arguments)}")
    known = dict(zip(names, map(scope.argument, arguments), strict=True))

    def read(dotted: str) -> Term:
        if dotted in known:
            return known[dotted]
        value = _look_up(function, dotted)
        if not isinstance(value, int | float | np.number | np.ndarray) or np.ndim(value):
            raise scope.refusal(f"`{dotted}` is not a number")
        name, dtype = dotted.replace(".", "_"), np.asarray(value).dtype
        field = scope.owner.add(
            name, dtype, get=partial(_look_up, function, dotted), shared=True, watched=True
        )
        return Term(field.path, field.kind)

    def call(node: ast.expr, given: list[Term]) -> Term:
        callee = _look_up(function, ast.unparse(node))
        if callable(callee) and callee in _OF_PYTHON and len(given) == _ARGUMENTS.get(_OF_PYTHON[callee], 1):
            return _built_in(scope, _OF_PYTHON[callee], given)
        if isinstance(callee, TimedArray):
            return _timed_array(scope, callee.name, callee, *given)
        inner = _unwrapped(getattr(callee, "pyfunc", callee))
        if not inspect.isfunction(inner) or inner.__globals__ is not function.__globals__:
            raise scope.refusal(f"it calls `{ast.unparse(node)}`")
        return _formula(scope, inner, given, (*callers, function))

    for statement in definition.body:
        match statement:
            case ast.Expr(value=ast.Constant()):
                pass
            case ast.Assign(targets=[ast.Name(id=name)]) if name in function.__code__.co_varnames:
                known[name] = scope.argument(translate(statement.value, read, call, scope))
            case ast.Return(value=ast.expr() as value):
                return translate(value, read, call, scope)
            case _:
                raise scope.refusal(f"`{ast.unparse(statement).splitlines()[0]}` is not a formula")
    raise scope.refusal("it returns nothing")
