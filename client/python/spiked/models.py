"""Neuron models and their parameters. docs/models.md defines each to the bit."""

from __future__ import annotations

from dataclasses import asdict, dataclass, fields
from typing import ClassVar

from ._arguments import whole
from .errors import InvalidError, UnsupportedError
from .v1 import model_pb2


@dataclass(frozen=True, kw_only=True)
class Tick:
    """Leaky neurons with noise kicks, whose spikes arrive within the step."""

    kind: ClassVar[str] = "tick"
    dt_ms: float = 1.0
    decay: float = 0.951229453086853  # exp(-1/20), rounded to F32
    threshold: float = 1.0
    refractory: int = 2
    scale: float = 0.005
    floor: float = -2.0
    kicks: int = 300
    kick: float = 0.42
    baseline_max: float = 0.06

    def __post_init__(self) -> None:
        whole(self.refractory, "refractory", 32)
        whole(self.kicks, "kicks", 32)


@dataclass(frozen=True, kw_only=True)
class ExpLIF:
    """The model of Shiu et al. 2024. Potentials are in mV."""

    kind: ClassVar[str] = "exp_lif"
    dt_ms: float = 0.1
    tau_m_ms: float = 20.0
    tau_s_ms: float = 5.0
    rest: float = -52.0
    reset: float = -52.0
    threshold: float = -45.0
    refractory_ms: float = 2.2
    delay_ms: float = 1.8
    per_synapse: float = 0.275
    per_event: float = 68.75


Model = Tick | ExpLIF
_BY_KIND: dict[str | None, type[Model]] = {model.kind: model for model in (Tick, ExpLIF)}


def to_message(model: Model) -> model_pb2.Model:
    if not isinstance(model, Model):
        raise InvalidError(f"a model is spiked.Tick(...) or spiked.ExpLIF(...), not {model!r}")
    return model_pb2.Model(**{model.kind: asdict(model)})


def from_message(message: model_pb2.Model) -> Model:
    model = _BY_KIND.get(message.WhichOneof("kind"))
    if model is None:
        raise UnsupportedError("the network's model is newer than this client")
    values = getattr(message, model.kind)
    return model(**{field.name: getattr(values, field.name) for field in fields(model)})
