"""Receptors: the currents and conductances that spikes add to, and their exact course between spikes."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any, ClassVar, Literal

from pyNN.standardmodels import receptors

from ._values import Untranslated, field_name


@dataclass(frozen=True)
class Receptor:
    """Its fields' names. With a `reversal` it is a conductance, and a `jump` moves the potential itself."""

    shape: Literal["exp", "alpha", "beta", "jump"]
    value: str
    tau: str = ""
    reversal: str = ""
    tau_rise: str = ""
    scale: float = 1.0  # of its value, in µS

    @property
    def target(self) -> str:
        """The field that weights are added to."""
        return f"{self.value}_rise" if self.shape in ("alpha", "beta") else self.value

    @property
    def early_steps(self) -> int:
        """A jump must count before its step's threshold is tested, so it is delivered in the step before."""
        return int(self.shape == "jump")

    @property
    def mean(self) -> str:
        return f"mean_{self.value}"

    def advance(self, h: str) -> str:
        """Statements that move it on by `h` ms, and leave its mean over that time in a temporary."""
        x, rise, tau, fast = self.value, self.target, self.tau, self.tau_rise or self.tau
        if self.shape == "exp":
            return f"{self.mean} = {x} * ({self.scale} * exprel(-{h} / {tau}))\n{x} *= exp(-{h} / {tau})"
        # It peaks at the weight. With exprel, the two time constants may be close or equal.
        return "\n".join(
            [
                f"fed = {rise} * (exp({tau} / exprel(log({tau} / {fast})) / {fast}) / {tau})",
                f"gain = {h} * exp(-{h} / max({tau}, {fast})) * exprel(-abs({h} / {tau} - {h} / {fast}))",
                f"change = {x} * expm1(-{h} / {tau}) + fed * gain",
                f"{self.mean} = {tau} * (fed * exprel(-{h} / {fast}) - change / {h})",
                f"{x} += change",
                f"{rise} *= exp(-{h} / {fast})",
            ]
        )


JUMP = Receptor("jump", "jump")


class Response(Untranslated):
    """A receptor of a PointNeuron."""

    recordable: ClassVar[list[str]] = ["gsyn"]
    _shape: ClassVar[Any] = "exp"

    def _receptor(self, name: str) -> Receptor:
        own = field_name(name)
        if self._shape == "beta":
            return Receptor("beta", f"{own}_gsyn", f"{own}_tau_decay", f"{own}_e_syn", f"{own}_tau_rise")
        reversal = f"{own}_e_syn" if self.recordable == ["gsyn"] else ""
        return Receptor(self._shape, f"{own}_{self.recordable[0]}", f"{own}_tau_syn", reversal)


class CurrExpPostSynapticResponse(Response, receptors.CurrExpPostSynapticResponse):
    recordable: ClassVar[list[str]] = ["isyn"]


class CondExpPostSynapticResponse(Response, receptors.CondExpPostSynapticResponse):
    pass


class CondAlphaPostSynapticResponse(Response, receptors.CondAlphaPostSynapticResponse):
    _shape = "alpha"


class CondBetaPostSynapticResponse(Response, receptors.CondBetaPostSynapticResponse):
    _shape = "beta"
