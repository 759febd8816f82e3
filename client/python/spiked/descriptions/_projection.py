"""Projections: edges that share a model, from one population to another."""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from dataclasses import replace

import numpy as np

from spiked._arguments import real
from spiked._hints import near
from spiked.errors import InvalidError
from spiked.v1 import description_pb2 as pb

from ._distributions import Distribution
from ._fields import Field, Value, add_fields, bracketed, check_named_bounds, checked, messages, plain_numbers
from ._models import Synapse
from ._population import Members, Population, with_target
from .wiring import AllToAll, Rule

DELAY = "delay_steps"
LONGEST_DELAY = 65_535


class Projection:
    """A network's state has its fields as `NAME.field`, and its edges' ends as `NAME.i` and `NAME.j`."""

    def __init__(
        self,
        name: str,
        sources: Population,
        targets: Population,
        rule: Rule,
        model: Synapse,
        delay_ms: Value,
        round_delays: bool,
        onto: str | None,
    ) -> None:
        self.name, self.sources, self.targets, self.model = name, sources, targets, model
        self._rule, self._dt_ms = rule, sources._whole.dt_ms
        self._wiring = pb.Projection(
            name=name, sources=sources._end(), targets=targets._end(), **rule._members(sources, targets)
        )
        self._parameters = {key: self._checked(key, field) for key, field in model.parameters.items()}
        self._state = {key: self._checked(key, field) for key, field in model.state.items()}
        check_named_bounds({**self._parameters, **self._state}, name)
        if DELAY in self._parameters or DELAY in self._state:
            raise InvalidError(f"a synapse cannot have a field {DELAY!r}: that holds its projection's delays")
        delay = self._delay(delay_ms, round_delays)
        if model.on_source:
            self._parameters[DELAY] = delay
        elif np.any(delay.value != 0):
            raise InvalidError(f"delay_ms has no effect on {name!r}, whose synapse has no on_source")

        self._onto = ""
        if any(with_target(code, "") != code for code in (model.on_source, model.on_target, model.update)):
            weights = {**self._parameters, **self._state}.get("w", Field())
            self._onto = targets._whole.target(onto, weights.value) + "_post"
        elif onto is not None:
            raise InvalidError(f"onto has no effect on {name!r}, whose statements never use `target`")
        if not 0 <= real(model.period_ms, "period_ms") / self._dt_ms < 2**31:
            raise InvalidError(f"period_ms must be from 0 to 2^31 steps, not {model.period_ms}")
        for members, summed, _ in self._sums():
            if summed not in (known := {**members.parameters, **members.state}):
                raise InvalidError(
                    f"{name!r} sums into {summed!r}, which population {members.name!r} does not have; "
                    + near(summed, known)
                )

    def _checked(self, name: str, field: Field) -> Field:
        what, shape = f"{self.name}.{name}", self._rule._shape(self.sources, self.targets)
        if not (field.table or isinstance(field.value, str | Distribution)):
            values = plain_numbers(field, what)
            if values.ndim and shape not in (None, values.shape):
                raise InvalidError(
                    f"{what} needs one number or an array of shape {shape}, not {values.shape}"
                )
            if values.ndim and isinstance(self._rule, AllToAll):
                field = replace(field, value=values[self._rule._pairs(self.sources, self.targets)])
        return checked(field, what, None, self._dt_ms)

    def _delay(self, delay_ms: Value, rounded: bool) -> Field:
        longest = Field(delay_ms, "ms", low=0, high=(LONGEST_DELAY + 0.49) * self._dt_ms)
        ms = self._checked("delay_ms", longest).value
        if not isinstance(ms, np.ndarray):
            return Field(f"round({bracketed(str(ms))} / dt)", "steps", type="i32")
        exact = ms / self._dt_ms
        off_grid = ~np.isclose(exact, np.rint(exact), rtol=1e-6, atol=1e-9)
        if off_grid.any() and not rounded:
            raise InvalidError(
                f"{self.name}: a delay of {ms[off_grid][0]:g} ms is not a whole number of steps of "
                f"{self._dt_ms:g} ms; round_delays=True takes the nearest"
            )
        return Field(np.asarray(np.rint(exact), np.int32), "steps", type="i32")

    def _sums(self) -> Iterator[tuple[Members, str, str]]:
        """For each sum: the population, its field, and the statement."""
        for key, expression in self.model.sums.items():
            name, _, end = key.rpartition("_")
            yield (self.targets if end == "post" else self.sources)._whole, name, f"{key} += {expression}"

    def _describe(self, message: pb.Projection, outer: Iterable[str]) -> None:
        message.CopyFrom(self._wiring)
        add_fields(message, messages(self._parameters, self._state, outer))

    def __repr__(self) -> str:
        return f"<projection {self.name!r}>"
