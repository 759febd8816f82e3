"""The network on the daemon, kept in step with a model that changes between runs.

New values are written in place. Any other change makes a new network, which takes over the old one's state.
"""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from contextlib import ExitStack, suppress
from typing import Any

from spiked._arrays import unpack
from spiked._shared import name_or_random
from spiked.descriptions import upload_populations
from spiked.errors import DisconnectedError, NotFoundError
from spiked.network import Network
from spiked.server import Server
from spiked.v1 import description_pb2 as pb

from ._in_flight import Draining, set_aside
from ._parts import Part, assembled
from ._values import Array, Values


def _outline(part: Part) -> list[Any]:
    """What cannot be written. A projection's wiring never changes."""
    fields = [(f.name, f.constant, f.shared, f.length, f.type, f.expression) for f in part.message.fields]
    if isinstance(part.message, pb.Population):
        return [part.stages, fields, part.message.count, list(part.message.events)]
    return [part.stages, fields, part.delays()]


def _alike(old: dict[str, Part], new: dict[str, Part]) -> bool:
    return list(old) == list(new) and all(
        old[name] is part or _outline(old[name]) == _outline(part) for name, part in new.items()
    )


def _differences(old: Part, new: Part, step: int) -> Iterator[tuple[str, Any]]:
    for before, field in zip(old.message.fields, new.message.fields, strict=True) if old is not new else ():
        if field.name in new.cursors or ((field.constant or not step) and field != before):
            yield (
                f"{new.name}.{field.name}",
                unpack(field.values) if field.HasField("values") else field.number,
            )


def _state_names(parts: Sequence[Part], draining: Sequence[Draining]) -> list[str]:
    fields = [f"{part.name}.{f.name}" for part in parts for f in part.message.fields if not f.constant]
    events = [
        f"{population}.{event}.history" for part in parts for (population, event), _ in part.triggered()
    ]
    return [*fields, *dict.fromkeys(events), *(each.history for each in draining)]


def _only(state: Values, parts: Sequence[Part], draining: Sequence[Draining], stale: set[str]) -> Values:
    """What a network of these parts takes over."""
    return {
        name: state[name] for name in _state_names(parts, draining) if name in state and name not in stale
    }


class Running:
    def __init__(self, server: Server, dt: float) -> None:
        self._server, self._dt = server, dt
        self._network: Network | None = None
        self._made_from: dict[str, Part] = {}
        self._first_step = self._wiring_seed = 0
        self._parts: dict[str, Part] = {}  # as they were last written
        self._draining: list[Draining] = []
        self._kept: Values = {}  # the state, while there is no network

    def synced(self, parts: Sequence[Part], step: int, wiring_seed: int, seed: int) -> Network:
        new = {part.name: part for part in parts}
        if self._network is None and self._kept:
            self._create(self._parts, step, seed)
        if self._network is not None and _alike(self._parts, new) and wiring_seed == self._wiring_seed:
            if changes := dict(d for name in new for d in _differences(self._parts[name], new[name], step)):
                self._network.set_state(changes)
            self._parts = new
            return self._network
        state, draining = self._handed_over(new, step) if step else ({}, [])
        self.suspend(step)
        before = self._kept, self._draining, self._wiring_seed
        self._kept, self._draining, self._wiring_seed = state, draining, wiring_seed
        try:
            return self._create(new, step, seed)
        except BaseException:
            self._kept, self._draining, self._wiring_seed = before
            raise

    def _state(self) -> Values:
        names = _state_names(list(self._parts.values()), self._draining)
        return self._network.state(*names) if self._network and names else dict(self._kept)

    def _handed_over(self, new: dict[str, Part], step: int) -> tuple[Values, list[Draining]]:
        state = self._state()
        draining = set_aside(self._draining, self._parts, new, state, self.read, step)
        stale = {
            f"{n}.{c}" for n, part in new.items() if part is not self._parts.get(n) for c in part.cursors
        }
        return _only(state, list(new.values()), draining, stale), draining

    def _made(self, parts: Sequence[Part], name: str, step: int, seed: int, state: Values) -> Network:
        message = assembled(parts, self._dt, self._wiring_seed)
        for each in self._draining:
            each.add_to(message)
        with ExitStack() as on_failure:
            graph = upload_populations(self._server, message)
            network = on_failure.enter_context(graph.network(message, name, seed=seed, first_step=step))
            needed = {key: v for key, v in state.items() if v.any() or not key.endswith(".history")}
            if needed:
                network.set_state(needed)
            on_failure.pop_all()
        return network

    def _create(self, parts: dict[str, Part], step: int, seed: int) -> Network:
        self._network = self._made(list(parts.values()), name_or_random(None, "pynn"), step, seed, self._kept)
        self._made_from, self._parts, self._first_step, self._kept = parts, parts, step, {}
        return self._network

    def copy(self, name: str, parts: Sequence[Part], step: int, wiring_seed: int, seed: int) -> Network:
        """A network of its own, with the present state. After the first step, this one must be in step."""
        if not step and wiring_seed != self._wiring_seed:
            self.suspend(step)
            self._wiring_seed = wiring_seed
        cursors = {f"{part.name}.{cursor}" for part in parts for cursor in part.cursors}
        return self._made(
            parts, name, step, seed, _only(self._state() if step else {}, parts, self._draining, cursors)
        )

    def keeps(self, name: str) -> bool:
        return name in self._kept

    def read(self, name: str) -> Array:
        return self._network.state(name)[name] if self._network else self._kept[name]

    def suspend(self, step: int) -> None:
        """Frees the daemon's memory, and keeps the state here."""
        if self._network is not None:
            self._kept = self._state() if step else {}
            self.delete()

    def delete(self) -> None:
        network, self._network = self._network, None
        if network is not None:
            with suppress(NotFoundError, DisconnectedError):
                network.delete()

    def reset(self, seed: int) -> None:
        if self._first_step:
            self.delete()
        elif self._network is not None:
            self._network.reset(seed=seed)
        self._parts, self._draining, self._kept = self._made_from, [], {}
