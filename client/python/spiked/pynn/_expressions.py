"""PyNN's distributions and functions of distance, as expressions that the daemon evaluates for each edge."""

from __future__ import annotations

import math
from collections.abc import Callable
from numbers import Real
from typing import Any

import numpy as np
from numpy.lib.mixins import NDArrayOperatorsMixin
from pyNN.core import IndexBasedExpression
from pyNN.random import RandomDistribution

from ._values import Values

_DISTRIBUTIONS = {  # each has one draw
    "binomial": "binomial(int({n}), {p})",
    "gamma": "{theta} * gamma({k})",
    "exponential": "{beta} * exponential()",
    "lognormal": "exp(normal({mu}, {sigma}))",
    "normal": "normal({mu}, {sigma})",
    "normal_clipped": "normal({mu}, {sigma}, {low}, {high})",
    "normal_clipped_to_boundary": "clip(normal({mu}, {sigma}), {low}, {high})",
    "poisson": "poisson({lambda_})",
    "uniform": "uniform({low}, {high})",
    "uniform_int": "floor(uniform({low}, {high}))",
}
_SAME_NAME = "exp expm1 log log1p log10 sqrt sin cos tan arcsin arccos arctan sinh cosh tanh floor ceil sign"
_FUNCTIONS = {
    **{name: name + "({})" for name in _SAME_NAME.split()},
    "add": "{} + {}",
    "subtract": "{} - {}",
    "multiply": "{} * {}",
    "divide": "{} / {}",
    "power": "{} ** {}",
    "negative": "-{}",
    "absolute": "abs({})",
    "fabs": "abs({})",
    "minimum": "min({}, {})",
    "maximum": "max({}, {})",
    "less": "{} < {}",
    "less_equal": "{} <= {}",
    "greater": "{} > {}",
    "greater_equal": "{} >= {}",
}


class Inexpressible(Exception):
    """Only PyNN can evaluate it."""


def _number(value: Any) -> str:
    if not isinstance(value, Real) or math.isnan(value):
        raise Inexpressible
    return f"({float(value)!r})"


class _Term(NDArrayOperatorsMixin):
    """Stands in for a number, and notes what a function does with it."""

    def __init__(self, text: str) -> None:
        self.text = text

    def __array_ufunc__(self, ufunc: Any, method: Any, *inputs: Any, **kwargs: Any) -> _Term:
        if method != "__call__" or kwargs or ufunc.__name__ not in _FUNCTIONS:
            raise Inexpressible
        return _Term(f"({_FUNCTIONS[ufunc.__name__].format(*map(_text, inputs))})")

    def __bool__(self) -> bool:
        raise Inexpressible


def _text(value: Any) -> str:
    return value.text if isinstance(value, _Term) else _number(value)


def traced(function: Callable[[Any], Any], argument: str) -> str:
    try:
        first, second = (_text(function(_Term(argument))) for _ in range(2))
    except Exception:  # a user's function may do anything with what it takes for an array
        raise Inexpressible from None
    if first != second:  # it draws random numbers of its own
        raise Inexpressible
    return first


def of_lazy(lazy: Any, distance: str) -> str:
    """For a synapse's parameter that is not one number."""
    base = lazy.base_value
    if isinstance(base, RandomDistribution) and base.name in _DISTRIBUTIONS:
        text = _DISTRIBUTIONS[base.name].format(**{n: _number(v) for n, v in base.parameters.items()})
    elif callable(base) and not isinstance(base, IndexBasedExpression):
        text = traced(base, distance)
    else:
        raise Inexpressible
    result = traced(lazy._apply_operations, f"({text})")
    if result.count(text) > 1 and isinstance(base, RandomDistribution):
        raise Inexpressible
    return result


def distance(space: Any) -> str:
    """It reads the tables of `coordinates`."""
    squares = []
    for axis in space.axes:
        gap = f"abs(source_{'xyz'[axis]}[i] - target_{'xyz'[axis]}[j])"
        if space.periodic_boundaries is not None and (bounds := space.periodic_boundaries[axis]) is not None:
            gap = f"min({gap}, {_number(bounds[1] - bounds[0])} - {gap})"
        squares.append(f"{gap} ** 2")
    return f"sqrt({' + '.join(squares)})"


def coordinates(space: Any, sources: Any, targets: Any) -> Values:
    places = {
        "source": sources.positions,
        "target": (space.scale_factor * (targets.positions.T + space.offset)).T,
    }
    return {
        f"{end}_{'xyz'[axis]}": np.array(xyz[axis], float)
        for end, xyz in places.items()
        for axis in space.axes
    }
