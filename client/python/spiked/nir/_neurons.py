"""NIR's nodes that have a state or a threshold, as models of neurons.

Edges add to a neuron's `x`. What it passes on is its spike, or else its `y`. NIR's times are in seconds.
"""

from __future__ import annotations

import math
from dataclasses import dataclass
from typing import Any, Literal, TypeAlias

import numpy as np
from numpy.typing import NDArray

from spiked.descriptions import Field, Neuron
from spiked.descriptions._projection import LONGEST_DELAY

from ._linear import Shape, reals, spread

_LEAKY = ("tau", "r", "v_leak")
_CURRENT_BASED = ("tau_syn", "tau_mem", "r", "v_leak", "w_in")
_FIRING = ("v_threshold", "v_reset")
KINDS = {  # and their parameters
    "Input": (),
    "I": ("r",),
    "IF": ("r", *_FIRING),
    "LI": _LEAKY,
    "LIF": (*_LEAKY, *_FIRING),
    "CubaLI": _CURRENT_BASED,
    "CubaLIF": (*_CURRENT_BASED, *_FIRING),
    "Threshold": ("threshold",),
    "Delay": ("delay",),
}
SPIKING = ("IF", "LIF", "CubaLIF", "Threshold")
Reset: TypeAlias = Literal["set", "set_next", "subtract", "subtract_next"]
_TAKE = "given = x + bias + input_drive;  x = 0"


@dataclass(frozen=True)
class Options:
    dt_ms: float
    method: Literal["euler", "exact"]
    spiking_inputs: bool


def shape_of(kind: str, node: Any, arriving: Shape) -> Shape:
    """Its input's shape or, for a flat input, that of its parameters."""
    for name in KINDS[kind]:
        spread(node, name, arriving)
    shapes = [reals(getattr(node, name), name).shape for name in KINDS[kind]]
    return max([arriving, *(own for own in shapes if math.prod(own) == math.prod(arriving))], key=len)


def one_or_each(values: NDArray[Any]) -> NDArray[Any]:
    return values if np.ptp(values) else np.asarray(values[0])


def delay_steps(node: Any, shape: Shape, dt_ms: float) -> NDArray[np.int32]:
    steps = np.rint(spread(node, "delay", shape) * 1000 / dt_ms)
    if steps.min() < 0 or steps.max() > LONGEST_DELAY:
        raise ValueError(f"its delay must be from 0 to {LONGEST_DELAY} steps, and NIR gives it in seconds")
    return steps.astype(np.int32)


def _check_times(values: dict[str, Any], options: Options) -> None:
    for name in (name for name in values if name.startswith("tau")):
        least = 1000 * values[name].min()
        if least <= 0:
            raise ValueError(f"its {name} must be above 0")
        if options.method == "euler" and options.dt_ms > least * (1 + 1e-5):
            raise ValueError(
                f"its {name} of {least:g} ms is shorter than the step, so Euler's method would overshoot; "
                "give the dt_ms that it was trained with, or method='exact'"
            )


def _integration(kind: str, method: str) -> str:
    if kind in ("I", "IF"):
        return "v += r * given * (dt / 1000)"

    def share(tau: str) -> str:
        return f"(dt / 1000 / {tau})" if method == "euler" else f"-expm1(-dt / 1000 / {tau})"

    if kind in ("LI", "LIF"):
        return f"v += (v_leak - v + r * given) * {share('tau')}"
    current = f"I += (w_in * given - I) * {share('tau_syn')}"
    if method == "euler":
        return f"{current}\nv += (v_leak - v + r * I) * {share('tau_mem')}"
    return f"""slow = dt / 1000 / tau_mem;  fast = dt / 1000 / tau_syn
fading = slow * exp(-min(slow, fast)) * exprel(-abs(slow - fast))
v += (v_leak - v + r * w_in * given) * {share("tau_mem")} + r * (I - w_in * given) * fading
{current}"""


def _neuron(kind: str, values: dict[str, Any], options: Options, reset: Reset) -> Neuron:
    _check_times(values, options)
    state: dict[str, Any] = {"x": 0, "v": 0, **({"I": 0} if kind.startswith("Cuba") else {})}
    update = f"{_TAKE}\n{_integration(kind, options.method)}"
    if kind not in SPIKING:
        return Neuron(parameters=values, state={**state, "y": 0}, update=f"{update}\ny = v", target="x")
    code = "v = v_reset" if reset.startswith("set") else "v -= v_threshold"
    if reset.endswith("_next"):
        state, update = {**state, "fired": False}, f"{update}\n{code} if fired;  fired = false"
        code = "fired = true"
    return Neuron(
        parameters=values, state=state, update=update, threshold="v > v_threshold", reset=code, target="x"
    )


def _delay_line(steps: NDArray[np.int32], bias: NDArray[np.float64]) -> Neuron:
    """If no delay is 0, it gives its values before it has taken the step's, and so can close a loop."""
    length = int(steps.max()) + 1
    take = f"{_TAKE}\nring[i * {length} + step % {length}] = given"
    give = f"y = ring[i * {length} + (step - delay) % {length}]"
    return Neuron(
        parameters={"delay": Field(one_or_each(steps), "steps", type="i32"), "bias": bias},
        state={"x": 0, "y": 0, "ring": Field(np.zeros(length * len(steps)), table=True)},
        update=give if steps.all() else f"{take}\n{give}",
        finish=take if steps.all() else "",
        target="x",
    )


def model_of(
    kind: str, node: Any, shape: Shape, bias: NDArray[np.float64], options: Options, reset: Reset
) -> Neuron:
    """`bias` is the constant part of its input. A linear node's model passes its input on."""
    bias = one_or_each(bias)
    if kind == "Input" and options.spiking_inputs:
        return Neuron(threshold="input_drive + input_events != 0")
    if kind == "Input":
        return Neuron(state={"y": 0}, update="y = input_drive + input_events")
    if kind == "Delay":
        return _delay_line(delay_steps(node, shape, options.dt_ms), bias)
    if kind not in KINDS:
        return Neuron(
            parameters={"bias": bias}, state={"x": 0, "y": 0}, update=f"{_TAKE}\ny = given", target="x"
        )
    values = {"bias": bias, **{name: one_or_each(spread(node, name, shape)) for name in KINDS[kind]}}
    if kind == "Threshold":
        update = f"{_TAKE}\nv = given"
        return Neuron(
            parameters=values, state={"x": 0, "v": 0}, update=update, threshold="v > threshold", target="x"
        )
    return _neuron(kind, values, options, reset)
