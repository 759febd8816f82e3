"""PyNN's standard synapses. In their statements, `target` is the field that the receptor takes weights in."""

from __future__ import annotations

from copy import deepcopy
from typing import Any, ClassVar

from pyNN.standardmodels import synapses

from spiked.descriptions import Field, Synapse
from spiked.descriptions import synapses as standard

from . import _simulator
from ._receptors import Receptor
from ._values import Untranslated, renamed, same_names

_LAST = Field(0, "steps", type="i64")
_NEVER = Field(-1, "steps", type="i64")
_FACILITATED = "U + (1 - U) * u * where(tau_facil > 0, exp(-elapsed / tau_facil), 0)"


class SynapseType(Untranslated):
    def _get_minimum_delay(self) -> float:
        return _simulator.state.default_delay

    def _synapse(self, receptor: Receptor) -> Synapse:
        """Its statements and state. Any other of its parameters is a constant."""
        raise NotImplementedError


class StaticSynapse(SynapseType, synapses.StaticSynapse):
    def _synapse(self, receptor: Receptor) -> Synapse:
        return Synapse(on_source=renamed(standard.Static.on_source, w="weight"))


class ElectricalSynapse(SynapseType, synapses.ElectricalSynapse):
    def _synapse(self, receptor: Receptor) -> Synapse:
        sums = standard.GapJunction.sums.items()
        return Synapse(
            sums={end.replace("I_gap", "injected"): renamed(flow, w="weight") for end, flow in sums}
        )


class TsodyksMarkramSynapse(SynapseType, synapses.TsodyksMarkramSynapse):
    def _synapse(self, receptor: Receptor) -> Synapse:
        if not receptor.tau:
            model, names = (
                standard.TsodyksMarkram,
                {"tau_recovery": "tau_rec", "tau_facilitation": "tau_facil"},
            )
            return Synapse(state=model.state, on_source=renamed(model.on_source, w="weight", **names))
        # Resources are ready (x), active (y) for as long as the target's receptor is, or recovering.
        code = f"""
            elapsed = (step - last) * dt;  last = step
            u = {_FACILITATED}
            active = elapsed / {receptor.tau}_post;  recovering = elapsed / tau_rec
            spent = (1 - x - y) * exp(-recovering)
            spent += y * active * exp(-min(active, recovering)) * exprel(-abs(active - recovering))
            y *= exp(-active)
            used = u * (1 - y - spent)
            x = 1 - y - spent - used
            y += used
            target += weight * used
        """
        return Synapse(state={"u": 0, "x": 1, "y": 0, "last": _LAST}, on_source=code)


class SimpleStochasticSynapse(SynapseType, synapses.SimpleStochasticSynapse):
    def _synapse(self, receptor: Receptor) -> Synapse:
        return Synapse(on_source="target += weight if uniform() < p")


def _quantal(sites: str) -> Synapse:
    """`a` sites are ready. The first spike finds `a` and `u` as initialized, or else all and `U`."""
    code = f"""
        elapsed = where(last < 0, 0, (step - last) * dt)
        u = where(last < 0, where(u < 0, U, u), {_FACILITATED});  last = step
        a = min(a, {sites})
        a += binomial(int({sites} - a), -expm1(-elapsed / tau_rec))
        released = binomial(int(a), u)
        a -= released
        target += weight * released
    """
    return Synapse(state={"u": -1, "a": 1e9, "last": _NEVER}, on_source=code)


class StochasticTsodyksMarkramSynapse(SynapseType, synapses.StochasticTsodyksMarkramSynapse):
    def _synapse(self, receptor: Receptor) -> Synapse:
        return _quantal("1")


class MultiQuantalSynapse(SynapseType, synapses.MultiQuantalSynapse):
    def _synapse(self, receptor: Receptor) -> Synapse:
        return _quantal("floor(n)")


class _WeightDependence(Untranslated):
    """What the timing's amplitudes are multiplied by."""

    _up: ClassVar[str] = "w_max"
    _down: ClassVar[str] = "w_max"


class AdditiveWeightDependence(_WeightDependence, synapses.AdditiveWeightDependence):
    pass


class MultiplicativeWeightDependence(_WeightDependence, synapses.MultiplicativeWeightDependence):
    _up = "(w_max - weight)"
    _down = "(weight - w_min)"


class AdditivePotentiationMultiplicativeDepression(
    _WeightDependence, synapses.AdditivePotentiationMultiplicativeDepression
):
    _down = "(weight - w_min)"


class GutigWeightDependence(_WeightDependence, synapses.GutigWeightDependence):
    _up = "w_max * max((w_max - weight) / w_max, 0) ** mu_plus"
    _down = "w_max * max((weight - w_min) / w_max, 0) ** mu_minus"


class SpikePairRule(Untranslated, synapses.SpikePairRule):
    pass


class STDPMechanism(SynapseType, synapses.STDPMechanism):
    """The synapse acts when a spike reaches the target, which is the dendritic delay after it saw that spike.

    So the target's spikes come to it twice that delay late, and every interval is what the synapse saw.
    """

    def _build_translations(self) -> None:
        for part, kind in (
            (self.timing_dependence, SpikePairRule),
            (self.weight_dependence, _WeightDependence),
            (self.voltage_dependence, type(None)),
        ):
            if not isinstance(part, kind):
                raise NotImplementedError(f"spiked cannot run an STDPMechanism with {part!r} in it")
        self.translations = same_names(*self.get_schema())

    @property
    def native_parameters(self) -> Any:
        return deepcopy(self.parameter_space)

    def _synapse(self, receptor: Receptor) -> Synapse:
        up, down = self.weight_dependence._up, self.weight_dependence._down
        # Spikes at the same time make no pair.
        source_trace = "(source_trace * exp((last_source - now) * dt / tau_plus) - (last_source == now))"
        target_trace = "(target_trace * exp((last_target - now) * dt / tau_minus) - (last_target == now))"
        bounds = "min(w_min, w_max), max(w_min, w_max)"
        return Synapse(
            state={
                "weight": 0,
                "source_trace": 0,
                "target_trace": 0,
                "last_source": _NEVER,
                "last_target": _NEVER,
            },
            on_source=f"""
                now = step + {receptor.early_steps}
                weight = clip(weight - A_minus * {down} * {target_trace}, {bounds})
                target += weight
                source_trace = source_trace * exp((last_source - now) * dt / tau_plus) + 1
                last_source = now
            """,
            on_target=f"""
                now = step + {"(back_delay_steps > 0)" if receptor.early_steps else 0}
                weight = clip(weight + A_plus * {up} * {source_trace}, {bounds})
                target_trace = target_trace * exp((last_target - now) * dt / tau_minus) + 1
                last_target = now
            """,
        )
