"""PyNN's standard neurons."""

from __future__ import annotations

from collections.abc import Sequence
from copy import deepcopy
from typing import Any, ClassVar

import numpy as np
from pyNN.errors import InvalidParameterValueError
from pyNN.parameters import ParameterSpace
from pyNN.standardmodels import cells

from spiked.descriptions import Neuron

from . import _membranes
from ._receptors import JUMP, Receptor, Response
from ._values import Untranslated, Values, same_names


class Cell(Untranslated):
    """A neuron: a membrane and its receptors."""

    conductance_based: bool
    _shape: ClassVar[Any] = "exp"

    def _receptors(self) -> dict[str, Receptor]:
        if self._shape == "jump":
            return {"excitatory": JUMP, "inhibitory": JUMP}
        value, reversal = ("gsyn", "e_rev_{}") if self.conductance_based else ("isyn", "")
        return {
            name: Receptor(self._shape, f"{value}_{name[:3]}", f"tau_syn_{letter}", reversal.format(letter))
            for name, letter in (("excitatory", "E"), ("inhibitory", "I"))
        }

    def _membrane(self, receptors: Sequence[Receptor], dt: float, values: Values) -> Neuron:
        return _membranes.leaky(receptors)

    def _constants(self, values: Values) -> Values:
        """The numbers that its statements read."""
        return values


class _AdaptiveExponential(Cell):
    def _membrane(self, receptors: Sequence[Receptor], dt: float, values: Values) -> Neuron:
        return _membranes.adaptive_exponential(receptors, dt)


class IF_curr_exp(Cell, cells.IF_curr_exp):
    pass


class IF_curr_alpha(Cell, cells.IF_curr_alpha):
    _shape = "alpha"


class IF_curr_delta(Cell, cells.IF_curr_delta):
    _shape = "jump"


class IF_cond_exp(Cell, cells.IF_cond_exp):
    pass


class IF_cond_alpha(Cell, cells.IF_cond_alpha):
    _shape = "alpha"


class EIF_cond_exp_isfa_ista(_AdaptiveExponential, cells.EIF_cond_exp_isfa_ista):
    pass


class EIF_cond_alpha_isfa_ista(_AdaptiveExponential, cells.EIF_cond_alpha_isfa_ista):
    _shape = "alpha"


class IF_cond_exp_gsfa_grr(Cell, cells.IF_cond_exp_gsfa_grr):
    def _membrane(self, receptors: Sequence[Receptor], dt: float, values: Values) -> Neuron:
        adaptation = Receptor("exp", "g_s", "tau_sfa", "e_rev_sfa", scale=1e-3)
        refractoriness = Receptor("exp", "g_r", "tau_rr", "e_rev_rr", scale=1e-3)
        membrane = _membranes.leaky([*receptors, adaptation, refractoriness])
        return membrane.changed(reset=f"{membrane.reset}; g_s += q_sfa; g_r += q_rr")


class IF_facets_hardware1(Cell, cells.IF_facets_hardware1):
    def _membrane(self, receptors: Sequence[Receptor], dt: float, values: Values) -> Neuron:
        fixed = {"cm": 0.2, "tau_refrac": 1.0, "e_rev_E": 0.0, "i_offset": 0.0}
        return _membranes.leaky(receptors, leak="g_leak / 1000").changed(parameters=fixed)


class HH_cond_exp(Cell, cells.HH_cond_exp):
    def _membrane(self, receptors: Sequence[Receptor], dt: float, values: Values) -> Neuron:
        return _membranes.hodgkin_huxley(receptors, dt)


class Izhikevich(Cell, cells.Izhikevich):
    _shape = "jump"

    def _membrane(self, receptors: Sequence[Receptor], dt: float, values: Values) -> Neuron:
        return _membranes.izhikevich()


class GIF_cond_exp(Cell, cells.GIF_cond_exp):
    def _membrane(self, receptors: Sequence[Receptor], dt: float, values: Values) -> Neuron:
        counts = (values[name][0].size for name in ("tau_eta", "tau_gamma"))
        return _membranes.generalised(receptors, *counts)

    def _constants(self, values: Values) -> Values:
        constants = dict(values)
        for names in (("tau_eta", "a_eta"), ("tau_gamma", "a_gamma")):
            if len({row.size for name in names for row in values[name]}) > 1:
                raise InvalidParameterValueError(
                    f"{' and '.join(names)} must have one length in every neuron"
                )
            for name in names:
                for k, column in enumerate(np.stack(list(constants.pop(name))).T):
                    constants[f"{name}_{k}"] = column if np.ptp(column) else np.array(column[0])
        return constants


class LIF(Cell, cells.LIF):
    pass


class AdExp(_AdaptiveExponential, cells.AdExp):
    pass


class PointNeuron(Cell, cells.PointNeuron):
    """Its receptors' parameters are named as in `AMPA.tau_syn`."""

    def __init__(self, neuron: Any, **post_synaptic_receptors: Any) -> None:
        if not post_synaptic_receptors:
            raise InvalidParameterValueError("a PointNeuron needs a receptor")
        for part in (neuron, *post_synaptic_receptors.values()):
            if not isinstance(part, LIF | AdExp if part is neuron else Response):
                raise NotImplementedError(
                    f"spiked cannot run {type(part).__name__} as a part of a PointNeuron"
                )
        super().__init__(neuron, **post_synaptic_receptors)
        flat = dict(neuron.parameter_space.items())
        for receptor, response in post_synaptic_receptors.items():
            flat |= {f"{receptor}.{n}": v for n, v in response.parameter_space.items() if n != "locations"}
        self.translations = same_names(*flat)
        self.parameter_space = ParameterSpace(flat, self.get_schema(), component=type(self))

    def get_parameter_names(self) -> list[str]:
        return list(self.translations)

    def has_parameter(self, name: str) -> bool:
        return name in self.translations

    def get_schema(self) -> dict[str, type]:
        return dict.fromkeys(self.translations, float)

    def translate(self, parameters: Any, copy: bool = True) -> Any:
        return deepcopy(parameters)

    def _receptors(self) -> dict[str, Receptor]:
        return {name: self.post_synaptic_receptors[name]._receptor(name) for name in self.receptor_types}

    def _membrane(self, receptors: Sequence[Receptor], dt: float, values: Values) -> Neuron:
        membrane: Neuron = self.neuron._membrane(receptors, dt, values)
        return membrane
