"""Neuron models and their parameters. docs/models.md defines each to the bit."""

from __future__ import annotations

from dataclasses import asdict, dataclass
from typing import TYPE_CHECKING, ClassVar, Protocol, runtime_checkable

from ._arguments import real, whole, wrong_type
from .descriptions import Description
from .errors import UnsupportedError
from .v1 import description_pb2, model_pb2

if TYPE_CHECKING:
    from .graph import Graph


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
    kicks: int | None = None  # a step, over all neurons; None is 300 for every 139,255 neurons
    kick: float = 0.42
    baseline_max: float = 0.06

    def __post_init__(self) -> None:
        whole(self.refractory, "refractory", 32)
        if self.kicks is not None:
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
    coupling: float | None = None  # the part of g that u gains in a step; None follows the time constants


@runtime_checkable
class _Changed(Protocol):
    """A `Variant`, which is made from the models above."""

    @property
    def dt_ms(self) -> float: ...

    def _model_on(self, graph: Graph) -> ExpLIF | description_pb2.Description: ...


Model = Tick | ExpLIF | Description | description_pb2.Description | _Changed
_BY_KIND: dict[str | None, type[Tick | ExpLIF]] = {model.kind: model for model in (Tick, ExpLIF)}


def dt_ms_of(model: Model) -> float:
    if not isinstance(model, Model):
        raise wrong_type(model, "model", "a description, spiked.Tick(...) or spiked.ExpLIF(...)")
    return real(model.dt_ms, "dt_ms")


def to_message(model: Model, graph: Graph) -> model_pb2.Model:
    dt_ms_of(model)
    if isinstance(model, _Changed):
        model = model._model_on(graph)
    if isinstance(model, Description):
        model = model._message_on(graph)
    if isinstance(model, description_pb2.Description):
        message = model_pb2.Model()
        message.description.CopyFrom(model)
        return message
    for name, value in asdict(model).items():
        if value is not None or getattr(type(model), name) is not None:
            real(value, name)
    return model_pb2.Model(**{model.kind: asdict(model)})


def from_message(message: model_pb2.Model) -> Model:
    if message.HasField("description"):
        return message.description
    model = _BY_KIND.get(message.WhichOneof("kind"))
    if model is None:
        raise UnsupportedError("the network's model is newer than this client")
    values = getattr(message, model.kind)
    return model(**{field.name: value for field, value in values.ListFields()})
