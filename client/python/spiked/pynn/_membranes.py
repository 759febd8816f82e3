"""The statements of each kind of membrane, with any receptors. They read the temporary `current`, in nA.

Where a standard neuron of spiked.descriptions integrates as NEST does, these are its statements under PyNN's
names. Its units of pA, pF and nS are as consistent as PyNN's nA, nF and µS.
"""

from __future__ import annotations

import math
from collections.abc import Sequence

from spiked.descriptions import Neuron, neurons

from ._receptors import JUMP, Receptor
from ._values import renamed

_LONGEST_SUBSTEP_MS = 0.025
_MOST_SUBSTEPS = 40
_REFRACTORY = "ceil(tau_refrac / dt - 1e-6) * dt"
_NO_CURRENT = {"I_e": "0", "I_gap": "0", "input_drive": "0"}
_LEAK = "cm / tau_m"


def _lines(*lines: str) -> str:
    return "\n".join(line.strip() for text in lines for line in text.strip().splitlines())


def _substeps(dt: float) -> tuple[int, str]:
    """How many a step takes, and their length."""
    count = min(math.ceil(dt / _LONGEST_SUBSTEP_MS - 1e-6), _MOST_SUBSTEPS) or 1
    return count, f"(dt / {count})"


def _synaptic(receptors: Sequence[Receptor], h: str, leak: str, rest: str) -> str:
    """Advances the receptors. `g` is then the membrane's mean conductance, and `flow` its current at `v`."""
    conductances = [r.mean for r in receptors if r.reversal]
    currents = [f"{r.mean} * ({r.reversal} - v)" if r.reversal else r.mean for r in receptors]
    return _lines(
        *(receptor.advance(h) for receptor in receptors),
        f"g = {' + '.join([leak, *conductances])}",
        f"flow = {' + '.join([f'{leak} * ({rest} - v)', *currents])} + current",
    )


def _moved(flow: str, h: str, g: str = "g") -> str:
    """How far the potential goes in `h` ms. This is stable for any conductance."""
    return f"({flow}) * ({h} / cm) * exprel({g} * (-{h} / cm))"


def _current_based(receptors: Sequence[Receptor]) -> str:
    names = {**_NO_CURRENT, "C": "cm", "I_e": "current"}
    if receptors[0] is JUMP:
        return _lines(renamed(neurons.LIFDelta.update, **names), "v += jump if awake; jump = 0")
    updates = []
    for receptor in receptors:
        standard = neurons.LIFExp if receptor.shape == "exp" else neurons.LIFAlpha
        own = {"I": receptor.value, "rise": receptor.target, "tau_syn": receptor.tau}
        updates.append(renamed(standard.update, **names, **own))
        names |= {"I_e": "0", "v_rest": "v"}  # the equation is linear, so the others only add their share
    return _lines(*updates)


def leaky(receptors: Sequence[Receptor], leak: str = _LEAK) -> Neuron:
    if any(receptor.reversal for receptor in receptors):
        update = _lines(_synaptic(receptors, "dt", leak, "v_rest"), f"v += {_moved('flow', 'dt')} if awake")
    else:
        update = _current_based(receptors)
    return Neuron(update=update, threshold="v >= v_thresh", reset="v = v_reset", refractory=_REFRACTORY)


def adaptive_exponential(receptors: Sequence[Receptor], dt: float) -> Neuron:
    """By the exponential midpoint rule. It is reset within the step, as the upswing is too steep to wait."""
    count, h = _substeps(dt)

    def upswing(v: str) -> str:
        return f"where(delta_T > 0, {_LEAK} * delta_T * exp(({v} - v_thresh) / delta_T), 0)"

    substep = f"""
        {_synaptic(receptors, h, _LEAK, "v_rest")}
        v_half = where(moving, min(v + {_moved(f"flow + {upswing('v')} - w", f"({h} / 2)")}, peak), v)
        w_half = w + {h} / 2 / tau_w * (a / 1000 * (v - v_rest) - w)
        v += {_moved(f"flow + {upswing('v_half')} - w_half", h)} if moving
        w += {h} / tau_w * (a / 1000 * (v_half - v_rest) - w_half)
        crossed = moving and v >= peak
        v = v_reset if crossed;  w += b if crossed
        fired = fired or crossed
        moving = moving and not (crossed and tau_refrac > 0)
    """
    start = "peak = where(delta_T > 0, v_spike, v_thresh);  moving = awake;  fired = false;  v = min(v, peak)"
    update = _lines(start, *[substep] * count)
    return Neuron(state={"fired": False}, update=update, threshold="fired", refractory=_REFRACTORY)


def izhikevich() -> Neuron:
    standard = neurons.Izhikevich
    update = _lines(
        renamed(standard.update, **{**_NO_CURRENT, "I_e": "1000 * current"}), "v += jump; jump = 0"
    )
    return Neuron(update=update, threshold=standard.threshold, reset=standard.reset)


def hodgkin_huxley(receptors: Sequence[Receptor], dt: float) -> Neuron:
    """Half a substep of the potential, a whole one of the gates, and the other half. It fires at its peak."""
    count, h = _substeps(dt)
    rates = [line for line in neurons.HodgkinHuxley.update.splitlines() if line.startswith("open_")]
    channels = "flow + sodium * (e_rev_Na - v) + potassium * (e_rev_K - v) - g * (v - v_start)"
    half = f"""
        sodium = gbar_Na * m**3 * h;  potassium = gbar_K * n**4
        v += {_moved(channels, f"({h} / 2)", "(g + sodium + potassium)")}
    """
    gate = "x += (x - open / (open + close)) * expm1(-length * (open + close))"
    gates = [renamed(gate, x=x, open=f"open_{x}", close=f"close_{x}", length=h) for x in "mhn"]
    synaptic = _synaptic(receptors, h, "g_leak", "e_rev_leak")
    substep = _lines(synaptic, "v_start = v", half, "x = v - v_offset", *rates, *gates, half)
    # A long step may hold a whole spike.
    test = "peaked = highest >= v_offset + 30 and (v < v_before or v < v_offset + 30)"
    update = _lines("v_before = v;  highest = -inf", *[substep, "highest = max(highest, v)"] * count, test)
    return Neuron(state={"peaked": False}, update=update, threshold="peaked", refractory="2")


def generalised(receptors: Sequence[Receptor], currents: int, thresholds: int) -> Neuron:
    """Each spike adds to so many currents, and so many parts of the threshold. It fires at random."""
    etas, gammas = [f"eta_{k}" for k in range(currents)], [f"gamma_{k}" for k in range(thresholds)]
    membrane = leaky(receptors)
    return membrane.changed(
        state=dict.fromkeys(etas + gammas, 0),
        update=_lines(
            f"i_eta = {' + '.join(['0', *etas])};  v_t = {' + '.join(['v_t_star', *gammas])}",
            *(f"{x} *= exp(-dt / tau_{x})" for x in etas + gammas),
            "current -= i_eta",
            membrane.update,
        ),
        threshold="uniform() < -expm1(lambda0 * (-dt / 1000) * exp((v - v_t) / delta_v))",
        reset=_lines(membrane.reset, *(f"{x} += a_{x}" for x in etas + gammas)),
    )
