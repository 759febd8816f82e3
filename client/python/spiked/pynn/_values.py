"""Parameters: PyNN's lazy arrays as checked numbers, in PyNN's own names and units."""

from __future__ import annotations

import math
import re
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import ArrayLike, NDArray
from pyNN.errors import InvalidParameterValueError
from pyNN.standardmodels import build_translations

Array: TypeAlias = "NDArray[Any]"
Values: TypeAlias = "dict[str, NDArray[Any]]"
"""By name. An array without dimensions is one value for all."""

NEVER = 2.0**62  # a step
ACTIVE = "step >= first_step and step < end_step"
_ABOVE_ZERO = (1e-9, math.inf)
_FROM_ZERO = (0.0, math.inf)
_RANGES = {
    r"tau_refrac|tau_facil|duration|delta_T|stdev|n|mu_.*": _FROM_ZERO,
    r"rate|beta|lambda0|gbar_.*|g_leak": _FROM_ZERO,
    r"tau.*|cm|delta_v|alpha|dt": _ABOVE_ZERO,
    r"U|p|dendritic_delay_fraction": (0.0, 1.0),
}
_MAY_BE_INFINITE = ("start", "stop", "duration", "v_thresh")


class Untranslated:
    """A standard model whose parameters keep their names and units."""

    def __init_subclass__(cls) -> None:
        super().__init_subclass__()
        names = getattr(cls, "default_parameters", ())
        cls.translations = same_names(*names)  # type: ignore[attr-defined]


def same_names(*names: str) -> Any:
    return build_translations(*((name, name) for name in names))


def checked(owner: str, name: str, given: ArrayLike) -> Array:
    """A copy as reals."""
    try:
        values = np.array(given, float)
    except (TypeError, ValueError):
        raise InvalidParameterValueError(f"{owner}: {name} must be numbers, not {given!r:.80}") from None
    short = name.rpartition(".")[2]
    low, high = next((r for names, r in _RANGES.items() if re.fullmatch(names, short)), (-math.inf, math.inf))
    good = (values >= low) & (values <= high) & (np.isfinite(values) | (short in _MAY_BE_INFINITE))
    if not good.all():
        odd = values[~good].flat[0]
        wanted = f"at least {low:g}" if odd < low else f"at most {high:g}" if odd > high else "finite"
        raise InvalidParameterValueError(f"{owner}: {name} must be {wanted}, not {odd:g}")
    return values


def replaced(old: Array, size: int, positions: Array, new: ArrayLike) -> Array:
    """A copy with a value for each of `size`, and the new ones at these positions."""
    values = np.array(np.broadcast_to(old, size))
    values[positions] = new
    return values


def nearest_steps(ms: ArrayLike, dt: float) -> Array:
    """As reals, with halves going up."""
    return np.asarray(np.clip(np.floor(np.multiply(ms, 1 / dt) + 0.5), -NEVER, NEVER))


def steps_until(ms: ArrayLike, dt: float) -> Array:
    """The number of the first step that begins at or after each time, as reals."""
    return np.asarray(np.clip(np.ceil(np.divide(ms, dt) - 1e-6), -NEVER, NEVER))


def milliseconds(steps: ArrayLike, dt: float) -> Array:
    """Rounded, so that 3 steps of 0.1 are 0.3."""
    return np.asarray(np.round(np.multiply(steps, dt), 9))


def padded(table: Array, filler: float) -> Array:
    """To a power of two, so that new contents seldom change a table's length and need a new network."""
    return np.pad(table, (0, (1 << max(len(table), 63).bit_length()) - len(table)), constant_values=filler)


def field_name(variable: str) -> str:
    """`AMPA.gsyn` is the field `AMPA_gsyn`."""
    return re.sub(r"[^A-Za-z0-9_]|^(?=\d)", "_", variable)


def renamed(code: str, /, **names: str) -> str:
    """Statements with other text in place of some names."""
    return re.sub(r"(?<![\w.])[A-Za-z_]\w*", lambda name: names.get(name[0], name[0]), code)
