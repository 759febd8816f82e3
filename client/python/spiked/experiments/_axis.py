"""An axis of an experiment: any condition, as a function of one value."""

from __future__ import annotations

import math
from collections.abc import Callable, Iterable
from typing import Any

import numpy as np

from spiked._arguments import each, instance, text, wrong_type
from spiked.conditions import Condition
from spiked.errors import InvalidError

_COLUMNS = ("input_hz", "first_hz", "second_hz", "silenced", "silenced_label")
_RESULTS = ("id", "label", "neuron", "rate_hz", "std_hz", "change_hz")


class Axis:
    """`condition` is called once for each value, which is a number or text. `name` heads their column."""

    def __init__(self, name: str, values: Iterable[Any], condition: Callable[[Any], Condition]) -> None:
        self.name = text(name, "name")
        if not name or name in _COLUMNS + _RESULTS:
            raise InvalidError(
                f"an axis cannot be named {name!r}, which an experiment's table has for its own"
            )
        self.values = [
            value.item() if isinstance(value, np.generic) else value for value in each(values, "values")
        ]
        are_numbers = all(isinstance(value, int | float) and math.isfinite(value) for value in self.values)
        if not (are_numbers or all(isinstance(value, str) for value in self.values)):
            raise wrong_type(values, "values", "all finite numbers, or all text")
        if not self.values or len(set(self.values)) < len(self.values):
            raise InvalidError(f"axis {name!r} needs values that differ, not {values!r}")
        if not callable(condition):
            raise wrong_type(condition, "condition", "a function that returns a Condition")
        self.conditions = [
            instance(condition(value), Condition, "what condition returns") for value in self.values
        ]

    def __repr__(self) -> str:
        return f"<axis {self.name!r} of {len(self.values)} values>"
