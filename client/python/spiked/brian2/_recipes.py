"""Recipes: wiring and values that the daemon can make at any time, with the same bits in any description."""

from __future__ import annotations

import ast
import re
from dataclasses import dataclass, replace
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

from spiked.v1 import description_pb2 as pb

from . import _terms as terms
from ._arrays import fill, new_field, stored_type

INPUTS = "inputs"  # the owner that a recipe's text names for whatever it reads
INPUT = re.compile(rf"\b{INPUTS}\.(\w+)")


@dataclass(frozen=True)
class Rule:
    """Joins each pair of these positions with one probability, source by source."""

    sources: range
    targets: range
    probability: float
    no_self: bool
    seed: int

    def describe(self, projection: pb.Projection) -> None:
        for end, span in ((projection.sources, self.sources), (projection.targets, self.targets)):
            end.first, end.count = span.start, len(span)
        projection.probability = self.probability
        projection.no_self, projection.seed = self.no_self, self.seed


@dataclass(frozen=True)
class Given:
    """A copy of a number or a table that a recipe reads, as it was at the time."""

    data: bytes
    dtype: np.dtype[Any]
    shared: bool

    def describe(self, description: pb.Description) -> str:
        """Adds a field to it, and returns that one's name."""
        values, name = np.frombuffer(self.data, stored_type(self.dtype)), f"_given_{len(description.fields)}"
        description.fields.append(
            new_field(name, self.dtype, constant=True, length=0 if self.shared else len(values))
        )
        fill(description.fields[-1].values, values)
        return name


@dataclass(frozen=True)
class Recipe:
    """A value for each of a rule's edges or, without a rule, for each entry of a table."""

    text: str
    dtype: np.dtype[Any]
    length: int
    rule: Rule | None = None
    seed: int = 0
    inputs: tuple[tuple[str, Given | Recipe], ...] = ()

    def __len__(self) -> int:
        return self.length

    @property
    def number(self) -> NDArray[Any] | None:
        """Its one value, if its text is a literal."""
        try:
            return np.array([ast.literal_eval(self.text)]).astype(self.dtype)
        except (ValueError, SyntaxError):
            return None

    @property
    def parts(self) -> int:
        """How many fields of edges it takes to make it."""
        return 1 + sum(it.parts for _, it in self.inputs if isinstance(it, Recipe))

    def filled_with(self, value: Any, dtype: Any) -> Recipe:
        """For the same edges."""
        return Recipe(terms.literal(np.array(value, dtype)).text, np.dtype(dtype), self.length, self.rule)

    def passed_to(self, form: str, dtype: Any) -> Recipe:
        """The recipe for `form`, an expression with one `{}` where this one's value goes."""
        if self.dtype == np.float64:  # no field need round it, which saves the daemon an array
            return replace(self, text=form.format(f"float({self.text})"), dtype=np.dtype(dtype))
        return Recipe(form.format(f"{INPUTS}.x"), np.dtype(dtype), self.length, self.rule, 0, (("x", self),))

    def describe(self, entry: pb.Field, description: pb.Description, parts: list[pb.Field]) -> None:
        """Makes it the entry's first value. `parts` takes the fields that must come before, in its owner."""
        names = {}
        for name, it in self.inputs:
            if isinstance(it, Given):
                names[name] = it.describe(description)
                continue
            part = new_field("", it.dtype, constant=True)
            it.describe(part, description, parts)
            names[name] = part.name = f"_part_{len(parts)}"
            parts.append(part)
        entry.expression, entry.seed = INPUT.sub(lambda found: names[found[1]], self.text), self.seed


Values: TypeAlias = "NDArray[Any] | Recipe"


def ends_of(rule: Rule, count: int) -> tuple[Recipe, Recipe]:
    return Recipe("i", np.dtype(np.int32), count, rule), Recipe("j", np.dtype(np.int32), count, rule)
