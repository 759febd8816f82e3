"""A Brian2 network, prepared for a run, as a description."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np

from spiked.v1 import description_pb2 as pb

from ._code import Code, refusal
from ._events import Event
from ._layout import Layout, Owner
from ._monitors import EventCounter, StateSampler
from ._stages import TEMPLATES
from ._timing import Timing, runs_in_python

_EMITTERS = ("threshold", "spikegenerator")
# So few are added one by one, as in Brian2. In a small model, round weights often just meet a threshold.
_FEW_SYNAPSES = 10_000


def _codes(things: Iterable[Any], timing: Timing) -> list[tuple[Any, Code]]:
    pairs = [(it, code) for it in things if it.active and not runs_in_python(it) for code in it.code_objects]
    for thing, code in pairs:
        if not isinstance(code, Code):
            raise refusal(thing.name, f"it has code of its own kind, '{code.template_name}'")
        if thing.clock.id in timing.listed and code.template_name != "stateupdate":
            raise refusal(thing.name, "its clock has no dt")
    return pairs


class Model:
    """It holds from the clocks' present until the tick `valid_until`, unless that is None."""

    def __init__(self, things: Sequence[Any], timing: Timing, layout: Layout | None = None) -> None:
        self.timing, self.layout = timing, layout or Layout()
        self.stages: list[pb.Stage] = []
        self.samplers: list[StateSampler] = []
        self.counters: list[EventCounter] = []
        self.valid_until: int | None = None
        self.open_part: Owner | None = None  # the last stage's owner, if more subgroups may join it
        self._events: dict[tuple[Owner, str], Event] = {}
        self._noted = self._timesteps()

        codes = _codes(things, timing)
        self._find_events(codes)
        for thing, code in codes:
            TEMPLATES[code.template_name](self, thing, code)
        for event in self._events.values():
            if event.stage and (event.flag or timing.operations):  # which may ask for a group's `spikes`
                event.kept().assigned = True
                event.stage.code += f"\n{event.kept().name} = {event.name}"
        if sum(owner.count for owner in self.layout.owners.values() if owner.ends) <= _FEW_SYNAPSES:
            for stage in self.stages:
                stage.ordered = stage.over == pb.OVER_SOURCE_EVENT
        self._check_monitors_are_not_read()

    def outline(self) -> pb.Description:
        """Without first values or wiring."""
        if not self.layout.neurons:
            self.layout.add_population("nothing", 1)
        message = self.layout.outline()
        message.dt_ms = float(np.clip(self.timing.tick_seconds / self.timing.segments * 1000, 1e-6, 1e6))
        message.stages.extend(self.stages)
        return message

    def add_stage(
        self, thing: Any, owner: Owner, lines: Sequence[str], over: pb.Over = pb.OVER_ALL, **details: Any
    ) -> None:
        label = thing.name[:128]
        stage = pb.Stage(owner=owner.name, over=over, code="\n".join(lines), label=label, **details)
        if over in (pb.OVER_ALL, pb.OVER_ONCE):
            stage.every, stage.phase = self.timing.every(thing.clock), self.timing.phase(thing)
            stage.ClearField("event")
        if lines and (owner.count or over == pb.OVER_ONCE):
            self.stages.append(stage)
            self.open_part = None

    def event(self, group: Any, name: str) -> Event:
        if runs_in_python(group):
            raise refusal(group.name, "its events come from Python")
        owner = self.layout.owner_of(group)
        if (owner, name) not in self._events:
            self._events[owner, name] = Event(owner, owner.event(name), group.variables[f"_{name}space"])
        return self._events[owner, name]

    def travelling(self) -> list[Event]:
        """The events that synapses carry."""
        return [event for event in self._events.values() if event.pathways]

    def note_arrivals(self) -> None:
        """Takes out of the queues what has arrived meanwhile."""
        before, self._noted = self._noted, self._timesteps()
        for pathway in (pathway for event in self.travelling() for pathway in event.pathways):
            passed = self._noted[pathway.clock.id] - before[pathway.clock.id]
            due = np.subtract(pathway.queue.due, [[passed], [0]])
            pathway.queue.due = due[:, due[0] >= 0]

    def _timesteps(self) -> dict[Any, int]:
        return {key: self.timing.timestep(clock) for key, clock in self.timing.clocks.items()}

    def _find_events(self, codes: list[tuple[Any, Code]]) -> None:
        for place, (thing, code) in enumerate(codes):
            if code.template_name in _EMITTERS:
                event = self.event(code.owner, getattr(thing, "event", "spike"))
                event.emitter, event.earlier = thing, {earlier.name for earlier, _ in codes[:place]}
            elif code.template_name == "synapses" and len(thing.synapses):
                self.event(thing.source, thing.event).pathways.append(thing)
        for event in self.travelling():
            event.reconcile()

    def _check_monitors_are_not_read(self) -> None:
        used = {field.variable for field in self.layout.fields()}
        for monitor in (recorder.monitor for recorder in (*self.samplers, *self.counters)):
            for name in ("count", "rate", "N", *getattr(monitor, "record_variables", ())):
                if name in monitor.variables and monitor.variables[name] in used:
                    raise refusal(monitor.name, f"the model reads its '{name}' while it records")
