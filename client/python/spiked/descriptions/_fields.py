"""Fields: the named values of a model, from what users give to the protocol's messages."""

from __future__ import annotations

import math
import re
from collections.abc import Callable, Iterable, Mapping
from dataclasses import KW_ONLY, dataclass, fields, replace
from typing import Any, Literal, TypeAlias

import numpy as np
from numpy.typing import ArrayLike, NDArray

from spiked._arguments import by_name, flag, text
from spiked._arrays import fill, floats, integers, numbers
from spiked._hints import listed
from spiked.errors import InvalidError
from spiked.v1 import description_pb2 as pb

from ._distributions import Distribution

Value: TypeAlias = "ArrayLike | Distribution | str"
"""One number for all, one each, a distribution or an expression."""

_TYPES: dict[str, tuple[pb.FieldType, type[np.generic]]] = {
    "f64": (pb.FIELD_TYPE_F64, np.float64),
    "f32": (pb.FIELD_TYPE_F32, np.float32),
    "i32": (pb.FIELD_TYPE_I32, np.int32),
    "i64": (pb.FIELD_TYPE_I64, np.int64),
    "bool": (pb.FIELD_TYPE_BOOL, np.uint8),
}
DTYPES: dict[int, type[np.generic]] = dict(_TYPES.values())  # by the protocol's FieldType
_NAME = re.compile(r"(?<![\w.])([A-Za-z_]\w*)(\s*\()?")
_DRAWS = frozenset(["uniform", "normal", "exponential", "gamma", "poisson", "binomial"])
_SAME_FOR_ALL = frozenset(["dt", "pi", "inf", "true", "false", "True", "False"])


@dataclass(frozen=True, eq=False)
class Field:
    """A first value, with what else there is to say about it. A bare value stands for `Field(value)`.

    Unless `shared` says otherwise, a parameter that is the same for all is stored once, and state is not.
    A `table` is an array of its own length, which statements index. A given value must lie from `low` to
    `high`: numbers or the names of other fields. `high` may also be a function of the step's length in ms.
    """

    value: Value = 0.0
    unit: str = ""
    _: KW_ONLY
    type: Literal["f64", "f32", "i32", "i64", "bool"] = "f64"
    shared: bool | None = None
    table: bool = False
    low: float | str = -math.inf
    high: float | str | Callable[[float], float] = math.inf
    unchecked: bool = False
    takes_reward: bool = False

    def __post_init__(self) -> None:
        text(self.unit, "unit")
        if text(self.type, "type") not in _TYPES:
            raise InvalidError(f"a field's type is one of {listed(list(_TYPES))}, not {self.type!r}")
        for name in ("table", "unchecked", "takes_reward"):
            flag(getattr(self, name), name)

    def given(self, value: Value | Field) -> Field:
        """With this value, and with whatever else a Field says that is not the default."""
        if not isinstance(value, Field):
            return replace(self, value=value)
        said = {f.name: getattr(value, f.name) for f in fields(value)[1:]}
        changes = {name: it for name, it in said.items() if it != getattr(Field, name)}
        return replace(self, value=value.value, **changes)


def as_fields(values: Mapping[str, Value | Field] | None, what: str) -> dict[str, Field]:
    return {
        name: Field(type="bool" if isinstance(value, bool) else "f64").given(value)
        for name, value in by_name(values, what)
    }


def extent(value: Value) -> tuple[float, float] | None:
    """The least and the greatest that a value may be, where that is known and it is not empty."""
    if isinstance(value, Distribution):
        low, high = value.bounds
        # An unbounded normal is judged by its mean: its far tail is the user's choice.
        centre = getattr(value, "mean", low)
        return (low if low > -math.inf else centre), (high if high < math.inf else centre)
    if isinstance(value, str) or not np.size(value):
        return None
    return float(np.min(value)), float(np.max(value))


def checked(field: Field, what: str, count: int | None, dt_ms: float) -> Field:
    """With numbers copied into an array of the field's type, and of `count` values unless it has one."""
    value = field.value
    if not isinstance(value, str | Distribution):
        value = _typed(field, what)
        if value.ndim > 1 or (field.table and not (value.ndim and value.size)):
            raise InvalidError(f"{what} must be a list of numbers, not of shape {value.shape}")
        if value.ndim and not field.table and count not in (None, len(value)):
            raise InvalidError(f"{what} needs one number or {count}, not {len(value)}")
    elif field.table:
        raise InvalidError(f"{what} is a table, so it must be a list of numbers")
    low = -math.inf if isinstance(field.low, str) else field.low
    high = (
        math.inf if isinstance(field.high, str) else field.high(dt_ms) if callable(field.high) else field.high
    )
    least, most = extent(value) or (low, high)
    if least < low or most > high:
        limit, odd = (f"least {low:g}", least) if least < low else (f"most {high:g}", most)
        raise InvalidError(f"{what} must be at {limit} {field.unit}".rstrip() + f", not {odd:g}")
    return replace(field, value=value)


def check_named_bounds(owned: Mapping[str, Field], owner: str) -> None:
    """For checked fields whose `low` or `high` is another of them."""
    for name, field in owned.items():
        for end, (bound, side) in enumerate(((field.low, "below"), (field.high, "above"))):
            if not isinstance(bound, str):
                continue
            if bound not in owned:
                raise InvalidError(f"{owner}.{name} is bounded by {bound!r}, which is no field of its model")
            values, limits = extent(field.value), extent(owned[bound].value)
            if values and limits and (values[end] > limits[end] if end else values[end] < limits[end]):
                raise InvalidError(
                    f"{owner}.{name} reaches {values[end]:g}, {side} its {bound} of {limits[end]:g}"
                )


def bracketed(expression: str) -> str:
    return f"({expression}\n)" if "#" in expression else f"({expression})"


def plain_numbers(field: Field, what: str) -> NDArray[Any]:
    first = field.value[0] if isinstance(field.value, list | tuple) and field.value else field.value
    if any(kind.__name__ == "Quantity" for kind in type(first).__mro__):  # NumPy would take volts for mV
        raise InvalidError(f"{what} must be plain numbers in {field.unit or 'the units of its model'}")
    return numbers(field.value, what)  # type: ignore[arg-type]


def _typed(field: Field, what: str) -> NDArray[Any]:
    given, dtype = plain_numbers(field, what), _TYPES[field.type][1]
    values = np.array((floats if field.type[0] == "f" else integers)(given, dtype, what))
    if field.type == "bool" and (values > 1).any():
        raise InvalidError(f"{what} must be true or false")
    if not field.unchecked and not np.isfinite(values).all():
        raise InvalidError(f"{what} is not finite at position {np.argmin(np.isfinite(values))}")
    return values


def _names(field: Field) -> list[str]:
    """The names that its first value reads, and its draws."""
    if not isinstance(field.value, str | Distribution):
        return []
    return [name for name, call in _NAME.findall(str(field.value)) if not call or name in _DRAWS]


def _in_order_of_use(owned: Mapping[str, Field]) -> list[str]:
    """A first value can read only the fields before it. The daemon refuses a cycle."""
    order: list[str] = []
    seen: set[str] = set()

    def visit(name: str) -> None:
        if name in owned and name not in seen:
            seen.add(name)
            for used in _names(owned[name]):
                visit(used)
            order.append(name)

    for name in owned:
        visit(name)
    return order


def messages(
    parameters: Mapping[str, Field], state: Mapping[str, Field], outer: Iterable[str] = ()
) -> list[pb.Field]:
    """One owner's checked fields. `outer` names the description's own."""
    owned, result = {**parameters, **state}, []
    same = set(_SAME_FOR_ALL.union(outer) - owned.keys())
    for name in _in_order_of_use(owned):
        field, constant = owned[name], name in parameters
        message = pb.Field(
            name=name,
            type=_TYPES[field.type][0],
            unit=field.unit,
            constant=constant,
            unchecked=bool(field.unchecked),
            takes_reward=bool(field.takes_reward),
        )
        if not isinstance(field.value, np.ndarray):
            message.expression = str(field.value)
        elif field.value.ndim:
            fill(message.values, field.value)
            message.length = len(field.value) if field.table else 0
        elif field.type == "i64":  # a double cannot hold every one
            message.expression = str(field.value)
        else:
            message.number = float(field.value)
        uniform = not message.HasField("values") and same.issuperset(_names(field))
        message.shared = constant and uniform if field.shared is None else flag(field.shared, "shared")
        if message.shared or field.table:
            same.add(name)
        result.append(message)
    return result


def add_fields(owner: pb.Description | pb.Population | pb.Projection, added: Iterable[pb.Field]) -> None:
    """Constructors, `extend` and `MergeFrom` copy an array several times as slowly."""
    for field in added:
        owner.fields.add().CopyFrom(field)
