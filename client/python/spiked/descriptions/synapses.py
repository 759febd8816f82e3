"""Standard synapses, with times in ms. The weight `w` has the unit of the field that it is added to.

Traces are brought up to date only when a spike needs them; `last` is the step at which that was.
"""

from ._fields import Field
from ._models import Synapse

_LAST = Field(0, "steps", type="i64")

Static = Synapse(parameters={"w": 1}, on_source="target += w")
"""A fixed weight."""

_PAIRS = {"tau_plus": Field(20, "ms", low=1e-9), "tau_minus": Field(20, "ms", low=1e-9), "w_min": 0}
_DECAY = """
    elapsed = (step - last) * dt;  last = step
    source_trace *= exp(-elapsed / tau_plus)
    target_trace *= exp(-elapsed / tau_minus)
"""

STDP = Synapse(
    parameters={**_PAIRS, "w_max": 1, "a_plus": "0.01 * w_max", "a_minus": "0.0105 * w_max"},
    state={"w": Field(0.5, low="w_min", high="w_max"), "source_trace": 0, "target_trace": 0, "last": _LAST},
    on_source=_DECAY
    + """
    target += w
    source_trace += 1
    w = clip(w - a_minus * target_trace, w_min, w_max)
    """,
    on_target=_DECAY
    + """
    target_trace += 1
    w = clip(w + a_plus * source_trace, w_min, w_max)
    """,
)
"""Additive STDP over all pairs (Song, Miller and Abbott 2000). A source's spike counts when it arrives."""

RewardSTDP = Synapse(
    parameters={
        **_PAIRS,
        "w_max": 1,
        "a_plus": "0.01 * w_max",
        "a_minus": "0.0105 * w_max",
        "tau_eligible": Field(1000, "ms", low=1e-9),
    },
    state={**STDP.state, "eligible": 0, "reward": Field(0, shared=True, takes_reward=True)},
    on_source=_DECAY
    + """
    target += w
    source_trace += 1
    eligible = eligible * exp(-elapsed / tau_eligible) - a_minus * target_trace
    """,
    on_target=_DECAY
    + """
    target_trace += 1
    eligible = eligible * exp(-elapsed / tau_eligible) + a_plus * source_trace
    """,
    update="""
        faded = eligible * exp((last - step) * dt / tau_eligible)
        w = clip(w + reward * faded, w_min, w_max) if reward != 0
    """,
    after_update="reward = 0",
    period_ms=1,
)
"""STDP's changes collect in a fading trace. Within `period_ms`, a reward adds that many times it to `w`."""

TsodyksMarkram = Synapse(
    parameters={
        "w": 1,
        "U": Field(0.5, low=0, high=1),
        "tau_recovery": Field(800, "ms", low=1e-9),
        "tau_facilitation": Field(0, "ms", low=0),
    },
    state={"u": 0, "x": 1, "last": _LAST},
    on_source="""
        elapsed = (step - last) * dt;  last = step
        x = 1 + (x - 1) * exp(-elapsed / tau_recovery)
        u = U + (1 - U) * u * where(tau_facilitation > 0, exp(-elapsed / tau_facilitation), 0)
        target += w * u * x
        x -= u * x
    """,
)
"""Short-term depression and facilitation: a spike uses the share `u` of the resources `x`."""

GapJunction = Synapse(
    parameters={"w": Field(1, "nS", low=0)},
    sums={"I_gap_post": "w * (v_pre - v_post)", "I_gap_pre": "w * (v_post - v_pre)"},
)
"""A conductance between two membranes. One edge carries current both ways, so list each pair once."""
