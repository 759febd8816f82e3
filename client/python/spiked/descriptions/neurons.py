"""Standard neurons and spike sources, in ms, mV, pA, pF and nS. Copy one to make your own.

Each neuron takes the steady current `I_e`, the current `I_gap` of its gap junctions, and the current of Drive
and Pulse inputs. An Events input acts like synapses of the given weights, and a Poisson input like synapses
of the weight `w_input`.
"""

from __future__ import annotations

from collections.abc import Iterable

import numpy as np
from numpy.typing import ArrayLike

from spiked._arguments import each
from spiked.errors import InvalidError

from ._fields import Field, plain_numbers
from ._models import Neuron

_TINY = 1e-9  # the least of anything that statements divide by
_CURRENTS = {"I_e": Field(0, "pA"), "I_gap": Field(0, "pA")}
_INPUTS = "target += input_events + w_input * poisson(input_rate * dt / 1000)"
_REFRACTORY = "where(input_waiver, 0, t_ref)"


def _tau(ms: float) -> Field:
    return Field(ms, "ms", low=_TINY)


def _once_a_step(dt_ms: float) -> float:
    return 1000 / dt_ms


_LIF = Neuron(
    parameters={
        "C": Field(250, "pF", low=_TINY),
        "tau_m": _tau(10),
        "v_rest": Field(-65, "mV"),
        "v_reset": Field(-65, "mV"),
        "v_threshold": Field(-50, "mV"),
        "t_ref": Field(2, "ms", low=0),
        **_CURRENTS,
    },
    state={"v": Field("v_rest", "mV")},
    threshold="v >= v_threshold",
    reset="v = v_reset",
    refractory=_REFRACTORY,
    inputs=_INPUTS,
)

# These three are integrated exactly. With exprel, the two time constants may be close or equal.

LIFDelta = _LIF.changed(
    parameters={"w_input": Field(1, "mV")},
    update="""
        steady = v_rest + (I_e + I_gap + input_drive) * (tau_m / C)
        v += (v - steady) * expm1(-dt / tau_m) if awake
    """,
    target="v",
    finish="v = v_reset if not awake",
)
"""A leaky integrator whose potential jumps by each weight, in mV. It loses its input while refractory."""

LIFExp = _LIF.changed(
    parameters={"tau_syn": _tau(2), "w_input": Field(100, "pA")},
    state={"I": Field(0, "pA")},
    update="""
        steady = v_rest + (I_e + I_gap + input_drive) * (tau_m / C)
        gain = dt / C * exp(-dt / max(tau_m, tau_syn)) * exprel(-abs(dt / tau_m - dt / tau_syn))
        v += (v - steady) * expm1(-dt / tau_m) + gain * I if awake
        I *= exp(-dt / tau_syn)
    """,
    target="I",
)
"""A leaky integrator with a current that jumps by each weight, in pA, and decays."""

LIFAlpha = _LIF.changed(
    parameters={"tau_syn": _tau(2), "w_input": Field(100, "pA")},
    state={"I": Field(0, "pA"), "rise": Field(0, "pA")},
    update="""
        steady = v_rest + (I_e + I_gap + input_drive) * (tau_m / C)
        x = dt / tau_m - dt / tau_syn
        series = 1/2 + x * (1/3 + x * (1/8 + x * (1/30 + x * (1/144 + x / 840))))
        moment = where(abs(x) < 0.01, series, (exp(x) - exprel(x)) / x)  # of u exp(x u), from 0 to 1
        growth = rise * (exp(1) * dt / tau_syn)
        gained = (I * exprel(x) + growth * moment) * (dt / C * exp(-dt / tau_m))
        v += (v - steady) * expm1(-dt / tau_m) + gained if awake
        I = (I + growth) * exp(-dt / tau_syn)
        rise *= exp(-dt / tau_syn)
    """,
    target="rise",
)
"""A leaky integrator with a current that peaks at each weight, in pA, `tau_syn` after the spike arrives."""

_CONDUCTANCES = {"g_exc": Field(0, "nS", low=0), "g_inh": Field(0, "nS", low=0)}
_RECEPTORS = {
    "tau_exc": _tau(5),
    "tau_inh": _tau(10),
    "E_exc": Field(0, "mV"),
    "E_inh": Field(-80, "mV"),
    "w_input": Field(1, "nS", low=0),
}

LIFCond = _LIF.changed(
    parameters=_RECEPTORS,
    state=_CONDUCTANCES,
    update="""
        g = C / tau_m + g_exc + g_inh
        steady = (C / tau_m * v_rest + g_exc * E_exc + g_inh * E_inh + I_e + I_gap + input_drive) / g
        v += (v - steady) * expm1(g * (-dt / C)) if awake
        g_exc *= exp(-dt / tau_exc)
        g_inh *= exp(-dt / tau_inh)
    """,
    target="g_exc",
)
"""A leaky integrator with two conductances that jump by each weight, in nS. By exponential Euler."""

AdEx = Neuron(
    parameters={
        "C": Field(281, "pF", low=_TINY),
        "g_leak": Field(30, "nS", low=0),
        "v_rest": Field(-70.6, "mV"),
        "v_reset": Field(-70.6, "mV"),
        "v_threshold": Field(-50.4, "mV"),
        "v_peak": Field(-40.4, "mV"),
        "slope": Field(2, "mV", low=_TINY),
        "tau_w": _tau(144),
        "a": Field(4, "nS"),
        "b": Field(80.5, "pA"),
        "t_ref": Field(0, "ms", low=0),
        **_RECEPTORS,
        **_CURRENTS,
    },
    state={"v": Field("v_rest", "mV"), "w": Field(0, "pA"), **_CONDUCTANCES},
    update="""
        own = g_leak * (v_rest - v + slope * exp((v - v_threshold) / slope)) - w
        total = own + g_exc * (E_exc - v) + g_inh * (E_inh - v) + I_e + I_gap + input_drive
        w += dt / tau_w * (a * (v - v_rest) - w)
        v += dt / C * total if awake
        g_exc *= exp(-dt / tau_exc)
        g_inh *= exp(-dt / tau_inh)
    """,
    threshold="v >= v_peak",
    reset="v = v_reset; w += b",
    refractory=_REFRACTORY,
    target="g_exc",
    inputs=_INPUTS,
)
"""The adaptive exponential neuron of Brette and Gerstner 2005, with conductances. By Euler's method."""

Izhikevich = Neuron(
    parameters={"a": 0.02, "b": 0.2, "c": -65, "d": 8, "I_e": 0, "I_gap": 0, "w_input": Field(1, "mV")},
    state={"v": Field(-65, "mV"), "u": "b * v"},
    update="""
        change = 0.04 * v * v + 5 * v + 140 - u + I_e + I_gap + input_drive
        u += dt * a * (b * v - u)
        v += dt * change
    """,
    threshold="v >= 30",
    reset="v = c; u += d",
    target="v",
    inputs=_INPUTS,
)
"""The neuron of Izhikevich 2003, regular spiking by default. Currents are in mV/ms. By Euler's method."""

HodgkinHuxley = Neuron(
    parameters={
        "C": Field(200, "pF", low=_TINY),
        "g_leak": Field(10, "nS", low=_TINY),
        "g_Na": Field(20_000, "nS", low=0),
        "g_K": Field(6_000, "nS", low=0),
        "v_rest": Field(-65, "mV"),
        "E_Na": Field(50, "mV"),
        "E_K": Field(-90, "mV"),
        "v_shift": Field(-63, "mV"),
        "v_threshold": Field(-20, "mV"),
        **_RECEPTORS,
        **_CURRENTS,
    },
    state={"v": Field("v_rest", "mV"), "m": 0.01, "h": 0.998, "n": 0.027, "above": False, **_CONDUCTANCES},
    update="""
        above = v > v_threshold
        x = v - v_shift
        open_m = 1.28 / exprel((13 - x) / 4);    close_m = 1.4 / exprel((x - 40) / 5)
        open_h = 0.128 * exp((17 - x) / 18);     close_h = 4 / (1 + exp((40 - x) / 5))
        open_n = 0.16 / exprel((15 - x) / 5);    close_n = 0.5 * exp((10 - x) / 40)
        sodium = g_Na * m**3 * h;                potassium = g_K * n**4
        g = g_leak + sodium + potassium + g_exc + g_inh
        pull = g_leak * v_rest + sodium * E_Na + potassium * E_K + g_exc * E_exc + g_inh * E_inh
        v += (v - (pull + I_e + I_gap + input_drive) / g) * expm1(g * (-dt / C))
        m += (m - open_m / (open_m + close_m)) * expm1(-dt * (open_m + close_m))
        h += (h - open_h / (open_h + close_h)) * expm1(-dt * (open_h + close_h))
        n += (n - open_n / (open_n + close_n)) * expm1(-dt * (open_n + close_n))
        g_exc *= exp(-dt / tau_exc)
        g_inh *= exp(-dt / tau_inh)
    """,
    threshold="v > v_threshold and not above",
    target="g_exc",
    inputs=_INPUTS,
)
"""Hodgkin and Huxley's channels with Traub and Miles's rates, and conductances. By exponential Euler."""

PoissonSource = Neuron(
    parameters={"rate": Field(0, "Hz", low=0, high=_once_a_step)},
    state={"chance": 0},
    update="""
        wanted = (rate + input_rate) * dt / 1000
        chance = where(wanted <= 1, wanted, inf)  # a rate that it cannot reach stops the run
    """,
    threshold="uniform() < chance",
)
"""Fires at random, at `rate` plus the rates of its Poisson inputs, and at most once a step."""

EventSource = Neuron(threshold="input_events != 0")
"""Fires on the steps of its Events inputs, which a client may send while it runs."""


def spike_times(times_ms: Iterable[ArrayLike]) -> Neuron:
    """Sources that fire at these times after the network's start: one list for each neuron.

    Each time goes to the nearest step. A spike that would share its step with another takes the next.
    """
    trains = [plain_numbers(Field(train, "ms"), "times_ms") for train in each(times_ms, "times_ms")]
    if not trains or any(
        train.ndim != 1 or not (np.isfinite(train) & (train >= 0)).all() for train in trains
    ):
        raise InvalidError("times_ms needs a list of finite times, from 0 up, for each neuron")
    never = 1e300
    trains = [np.append(np.sort(train).astype(float), never) for train in trains]
    return Neuron(
        parameters={"times": Field(np.concatenate(trains), "ms", table=True)},
        state={
            "next": Field(np.cumsum([0, *map(len, trains[:-1])]), type="i32"),
            "age": Field(0, "steps", type="i64"),
        },
        threshold="round(times[next] / dt) <= age",
        finish="age += 1",
        reset="next += 1",
    )
