"""A leg: as much of a run as one model holds for."""

from __future__ import annotations

from collections.abc import Callable
from typing import TYPE_CHECKING, Any

from ._code import refusal
from ._model import Model
from ._recording import Recording

if TYPE_CHECKING:
    from ._device import SpikedDevice


class Leg:
    """Until it finishes, an array comes to the host only when Python asks for it."""

    def __init__(self, device: SpikedDevice, model: Model, tick: int) -> None:
        self._device, self._model = device, model
        self._mirror = device.mirror_for(model, tick)
        self._recording = Recording(model, self._mirror.network, self._mirror.step)
        fields = list(model.layout.fields())
        self._assigned = [field for field in fields if field.assigned]
        self._watched = [field for field in fields if field.watched]
        self._fields = {field.variable: field for field in fields if field.variable is not None}
        self._sizes = self._present_sizes()
        self._touched: set[Any] = set()
        self._caller, self._callers_tick = "", tick

    def _present_sizes(self) -> list[Any]:
        return [variable.size for variable in self._fields]

    @property
    def step(self) -> int:
        return self._recording.step

    def advance(self, step: int) -> None:
        try:
            self._recording.advance(step)
        finally:
            if self.step != self._mirror.step:
                self._mirror.advanced(self.step, self._assigned)

    def call(self, name: str, function: Callable[[], None], tick: int) -> None:
        """Lets the user's Python read and change the network."""
        self._recording.flush()
        self._touched = {variable for variable in self._fields if self._device.is_lent(variable)}
        self._mirror.pull(self._fields[variable] for variable in self._touched)
        self._device.leg, self._caller, self._callers_tick = self, name, tick
        try:
            function()
        finally:
            self._device.leg = None
        if self._present_sizes() != self._sizes:
            raise self.refusal("it changes the number of synapses during a run")
        self._mirror.push([*(self._fields[variable] for variable in self._touched), *self._watched])

    def refusal(self, why: str) -> NotImplementedError:
        return refusal(self._caller, why)

    def touch(self, variable: Any) -> None:
        """The user's Python is about to read or write it."""
        if variable in self._fields:
            self._mirror.pull([self._fields[variable]])
            self._touched.add(variable)

    def prepare_to_store(self) -> None:
        if self.step != self._model.timing.step_of(self._callers_tick):
            raise self.refusal("it stores the network within a step; give it when='before_start', order=-9")
        self.finish(self._callers_tick)

    def finish(self, tick: int) -> None:
        """Afterwards the host has everything."""
        self._recording.flush()
        self._mirror.pull(self._assigned)
        self._mirror.pull_histories(self._model, tick)
        self._model.timing.set_clocks(tick)
        self._model.note_arrivals()
