"""Models of neurons and synapses: fields, and statements for each part of a step."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, field, fields, replace
from textwrap import dedent
from typing import TYPE_CHECKING, Any

from spiked._arguments import by_name, text
from spiked._hints import near
from spiked.errors import InvalidError, WrongTypeError

from ._fields import Field, Value, as_fields

if TYPE_CHECKING:
    from typing_extensions import Self


def given_values(owned: Mapping[str, Field], values: Mapping[str, Value | Field]) -> dict[str, Field]:
    for name in values.keys() - owned.keys():
        raise InvalidError(f"the model has no parameter or state {name!r}; {near(name, owned)}")
    return {name: owned[name].given(value) for name, value in values.items()}


@dataclass(frozen=True, eq=False, kw_only=True)
class _Model:
    parameters: Mapping[str, Any] = field(default_factory=dict)
    state: Mapping[str, Any] = field(default_factory=dict)

    def __post_init__(self) -> None:
        for part in ("parameters", "state"):
            object.__setattr__(self, part, as_fields(getattr(self, part), part))
        for name in self.parameters.keys() & self.state.keys():
            raise InvalidError(f"{name!r} is both a parameter and state")
        for name in (f.name for f in fields(self) if f.type == "str"):
            object.__setattr__(self, name, dedent(text(getattr(self, name), name)).strip())

    def __call__(self, /, **values: Value | Field) -> Self:
        """The same model with other parameters or first state."""
        changed = given_values({**self.parameters, **self.state}, values)
        return replace(
            self,
            parameters={name: changed.get(name, old) for name, old in self.parameters.items()},
            state={name: changed.get(name, old) for name, old in self.state.items()},
        )

    def changed(self, **parts: Any) -> Self:
        """A copy with other statements. `parameters` and `state` are added to those that it has."""
        known = [f.name for f in fields(self)]
        for name in parts.keys() - known:
            raise WrongTypeError(f"a {type(self).__name__} has no part {name!r}; {near(name, known)}")
        owned = {**self.parameters, **self.state}
        new = {part: dict(by_name(parts.pop(part, None), part)) for part in ("parameters", "state")}
        for part, other in (("parameters", "state"), ("state", "parameters")):
            parts[part] = {name: old for name, old in getattr(self, part).items() if name not in new[other]}
            for name, value in new[part].items():
                parts[part][name] = owned[name].given(value) if name in owned else value
        return replace(self, **parts)


@dataclass(frozen=True, eq=False, kw_only=True)
class Neuron(_Model):
    """A model of a neuron. Calling it gives a copy with other values: `LIFExp(tau_m=20)`.

    A step runs `update`, tests `threshold`, delivers spikes, and runs `inputs`, `finish` and, if the neuron
    fired, `reset`. Synapses add to the state field `target` unless they name another.

    `refractory` is an expression in ms, which is rounded to steps. It adds the state `awake`, which is false
    for that long after a spike. The threshold is not tested then, and statements may read the flag.
    """

    update: str = ""
    threshold: str = ""
    reset: str = ""
    refractory: str = ""
    target: str = ""
    inputs: str = ""
    finish: str = ""


@dataclass(frozen=True, eq=False, kw_only=True)
class Synapse(_Model):
    """A model of a synapse. Calling it gives a copy with other values: `Static(w=0.5)`.

    `on_source` runs when a source's spike arrives, and `on_target` when the target fires. In them, `target`
    stands for the target neuron's field that the projection leads onto.

    `update` runs on every edge, and `after_update` then once, every `period_ms` (to the nearest step; on
    every step if 0). `sums` maps a neuron's field, as `x_post` or `x_pre`, to an expression. Before each step
    the field becomes the sum of that expression over the neuron's edges.
    """

    on_source: str = ""
    on_target: str = ""
    update: str = ""
    after_update: str = ""
    period_ms: float = 0.0
    sums: Mapping[str, str] = field(default_factory=dict)

    def __post_init__(self) -> None:
        super().__post_init__()
        for name, expression in by_name(self.sums, "sums"):
            text(expression, f"sums[{name!r}]")
            if not name.endswith(("_pre", "_post")):
                raise InvalidError(f"a key of sums is a neuron's field, such as {name}_post, not {name!r}")
