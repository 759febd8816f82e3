"""One simulation, from `setup` to the next: its objects, its time and its network on the daemon."""

from __future__ import annotations

import hashlib
import os
from collections.abc import Callable
from typing import TYPE_CHECKING, Any

import numpy as np
from pyNN import common, errors

from spiked.descriptions._names import name_from
from spiked.errors import InvalidError, LimitError
from spiked.network import Network
from spiked.server import Server
from spiked.v1 import description_pb2 as pb

from ._parts import Part, assembled
from ._planning import Plan
from ._running import Running
from ._stepping import Stepper
from ._values import Array, milliseconds, replaced, steps_until

if TYPE_CHECKING:
    from ._traces import Trace


def _seed(*entropy: int) -> int:
    return int.from_bytes(hashlib.blake2b(repr(entropy).encode(), digest_size=8).digest(), "little")


class Simulation(common.control.BaseState):
    mpi_rank = 0
    num_processes = 1

    def __init__(
        self,
        connect: Callable[[], Server],
        dt: float = 0.1,
        delays: tuple[Any, Any] = ("auto", "auto"),
        seed: int = 42,
        wiring: str = "auto",
        on_grid: bool = False,
    ) -> None:
        super().__init__()
        self.connect, self.dt, self.seed, self.wiring, self.on_grid = connect, dt, seed, wiring, on_grid
        self.process = os.getpid()
        self._given_delays = delays
        self.default_delay = dt if delays[0] == "auto" else float(delays[0])
        self.populations: list[Any] = []
        self.projections: list[Any] = []
        self.current_sources: dict[int, Any] = {}
        self.wiring_entropy: list[int] = []
        self.step = self.segment_counter = 0
        self.next_id = 1
        self._names: set[str] = set()
        self._wiring_seed: int | None = None
        self._plan = Plan(self)
        self._running: Running | None = None
        self._stepper: Stepper | None = None  # while the daemon has the model as it is

    @property
    def t(self) -> float:
        return float(milliseconds(self.step, self.dt))

    def _delay(self, given: Any, extreme: Callable[..., float]) -> float:
        if given != "auto":
            return float(given)
        chemical = [p for p in self.projections if p._pieces and "delay" in p._attribute_names]
        delays = [values for p in chemical if (values := p._attribute("delay")).size]
        return float(extreme([extreme(values) for values in delays] or [self.default_delay]))

    @property
    def min_delay(self) -> float:
        given = self._given_delays[0]
        if given == "auto" and any(
            "delay" in p._expressions.keys() - p._values.keys() for p in self.projections
        ):
            return self.dt  # the least that the daemon may draw; to ask would fetch every delay
        return self._delay(given, np.min)

    @property
    def max_delay(self) -> float:
        return self._delay(self._given_delays[1], np.max)

    def new_name(self, label: Any) -> str:
        name = name_from(str(label), self._names)
        self._names.add(name)
        return name

    # The network

    def changed(self) -> None:
        self._stepper = None

    def _traces(self) -> list[Trace]:
        recorded = [trace for population in self.populations for trace in population.recorder.traces.values()]
        return recorded + [trace for source in self.current_sources.values() for trace in source._traces()]

    def _seeds(self) -> tuple[int, int]:
        """Of the wiring, which is fixed once a rule has run, and of this segment's noise."""
        if self._wiring_seed is None and any(projection._by_rule for projection in self.projections):
            self._wiring_seed = _seed(self.seed, *self.wiring_entropy)
        return self._wiring_seed or 0, _seed(self.seed, self.segment_counter)

    def _daemon(self) -> Running:
        if self._running is None:
            self._running = Running(self.connect(), self.dt)
        return self._running

    def _synced(self) -> Stepper:
        if self._stepper is None:
            parts = self._plan.parts(self.step, self._traces(), {})
            try:
                network = self._daemon().synced(parts, self.step, *self._seeds())
            except LimitError as error:
                if "a delay of" not in str(error):
                    raise
                raise errors.ConnectionError(
                    f"{str(error).partition(',')[0]} has a delay of under a step or over 65,535"
                ) from None
            self._stepper = Stepper(self, network, parts, self._plan)
            self._mark_started()
        return self._stepper

    def _mark_started(self) -> None:
        """An object that has started has its state on the daemon, and no longer in its first values."""
        for each in (*self.populations, *self.projections):
            each._has_started = self.step > 0

    def read(self, owner: str, field: str) -> Array:
        name = f"{owner}.{field}"
        if not self._daemon().keeps(name):
            self._synced()
        return self._daemon().read(name)

    def write(self, owner: str, field: str, where: Any, values: Array) -> None:
        stepper = self._synced()
        if not any(
            f.name == field for part in stepper.parts if part.name == owner for f in part.message.fields
        ):
            raise NotImplementedError(
                f"{owner} keeps its two synaptic currents as one, so {field} can be set only at time 0"
            )
        present = self.read(owner, field)
        stepper.network.set_state({f"{owner}.{field}": replaced(present, len(present), where, values)})

    def run_until(self, time: float) -> None:
        first, end = self.step, max(int(steps_until(time, self.dt)), self.step)
        stepper = self._synced() if self.populations else None
        self.running = True
        try:
            if stepper:
                stepper.run_until(end)
            else:
                self.step = end
        finally:
            if self.step > first:
                self._mark_started()
                for recorder in self.recorders:
                    recorder.clear_flag = False
                for source in self.current_sources.values():
                    source._ran(first, self.step)

    def reset(self) -> None:
        self.step, self.running = 0, False
        self.segment_counter += 1
        self._mark_started()
        for population in self.populations:
            population.recorder.restart()
        for source in self.current_sources.values():
            source._reset()
        self._plan = self._plan.restarted()
        self.changed()
        if self._running is not None:
            self._running.reset(_seed(self.seed, self.segment_counter))

    def suspend(self) -> None:
        self.changed()
        if self._running is not None:
            self._running.suspend(self.step)

    def close(self) -> None:
        self.changed()
        if self._running is not None:
            self._running.delete()

    # Copies for the rest of spiked

    def _parts_to_hand_out(self, plan: Plan, step: int) -> list[Part]:
        if not self.populations:
            raise InvalidError("the PyNN model has no population")
        learnt = {
            p: p._attribute("weight") for p in self.projections if p._has_started and p._learns("weight")
        }
        return plan.parts(step, [], learnt)

    def resident(self, name: str) -> Network:
        if self.step:
            self._synced()
        parts = self._parts_to_hand_out(self._plan.afresh(), self.step)
        return self._daemon().copy(name, parts, self.step, *self._seeds())

    def description(self) -> pb.Description:
        return assembled(self._parts_to_hand_out(Plan(self), 0), self.dt, self._seeds()[0])
