"""A network in the daemon that mirrors the host's arrays. Only those that differ travel."""

from __future__ import annotations

from collections.abc import Iterable
from contextlib import ExitStack, suppress
from typing import Any

import numpy as np
from numpy.typing import NDArray

from spiked._shared import create
from spiked.errors import SpikedError
from spiked.network import Network
from spiked.server import Server
from spiked.v1 import description_pb2 as pb
from spiked.v1 import rpc_pb2

from ._arrays import fill, has_same_bits
from ._daemon import read, scratch_graph, scratch_name, write
from ._layout import Field, Layout
from ._model import Model
from ._recipes import Recipe, Values

_EXACT_IN_A_DOUBLE = 2**53


def _is_same(values: Values, held: Values | None) -> bool:
    if isinstance(values, np.ndarray) and isinstance(held, np.ndarray):
        return has_same_bits(values, held)
    return isinstance(values, Recipe) and isinstance(held, Recipe) and values == held


def _wiring(layout: Layout) -> dict[str, Values]:
    return {
        f"{owner.name}.{end}": positions if owner.rule else np.asarray(positions, np.int32).view(np.uint32)
        for owner in layout.owners.values()
        if owner.ends
        for end, positions in zip("ij", owner.edges, strict=True)
    }


def _give(entry: pb.Field, values: NDArray[Any]) -> NDArray[Any]:
    """Makes them its first values, and returns a copy."""
    even = np.broadcast_to(values[:1].copy(), values.shape)
    number = values[0].item() if len(values) else 0
    if abs(number) < _EXACT_IN_A_DOUBLE and has_same_bits(values, even):
        entry.number = number
        return even
    return fill(entry.values, values)


def fill_in(description: pb.Description, layout: Layout) -> dict[str, Values]:
    """Adds the wiring and the first values to an outline, and returns copies of them by path."""
    copies = _wiring(layout)
    for projection in description.projections:
        if rule := layout.owners[projection.name].rule:
            rule.describe(projection)
            continue
        for path, ends in ((f"{projection.name}.{end}", getattr(projection.list, end)) for end in "ij"):
            copies[path] = fill(ends, np.asarray(copies[path]))
    owners: list[pb.Population | pb.Projection] = [*description.populations, *description.projections]
    for owner in owners:
        fields, parts = layout.owners[owner.name].fields, list[pb.Field]()
        for field, entry in ((fields[it.name], it) for it in owner.fields if fields[it.name].get):
            if isinstance(values := field.values(), Recipe):
                values.describe(entry, description, parts)
            copies[field.path] = values if isinstance(values, Recipe) else _give(entry, values)
        for place, part in enumerate(parts):
            owner.fields.insert(place, part)
    return copies


def write_histories(network: Network, model: Model, tick: int, known: dict[str, bytes]) -> None:
    """`known` has those that the daemon holds, as `Event.bits` gives them. The others are empty."""
    bits = {}
    for event in model.travelling():
        if (present := event.bits(model.timing, tick)).tobytes() == known.get(event.history, b""):
            continue
        if present.size:  # the daemon has no bits past the longest delay
            event.measure_delays()
        bits[event] = event.bits(model.timing, tick)
    held = read(network, [event.history for event in bits])
    write(network, {it.history: it.words(bits[it], len(held[it.history])) for it in bits})


class Mirror:
    """It keeps none of Brian2's objects, so it can outlive them and serve the next like model."""

    def __init__(self, server: Server, model: Model, tick: int, seed: int) -> None:
        self._outline = model.outline()
        self._first_step = self.step = model.timing.step_of(tick)
        request = rpc_pb2.Request()  # filled in place, since copying a message copies its arrays
        making = request.create_network
        making.name, making.seed, making.first_step = scratch_name(), seed, self.step
        making.model.description.CopyFrom(self._outline)
        self._first = fill_in(making.model.description, model.layout)
        self._held, self._histories = dict(self._first), dict[str, bytes]()
        with ExitStack() as on_failure:
            self._graph = on_failure.enter_context(scratch_graph(server, model.layout.neurons))
            making.graph.id = self._graph.id
            self.network = Network(server, create(server, "network", request), self._graph)
            on_failure.enter_context(self.network)
            write_histories(self.network, model, tick, {})
            on_failure.pop_all()

    def delete(self) -> None:
        for thing in (self.network, self._graph):
            with suppress(SpikedError):
                thing.delete()

    def take_over(self, model: Model, tick: int, seed: int) -> bool:
        """Becomes this model at this tick, if other values are all that it takes."""
        step = model.timing.step_of(tick)
        if step not in (self.step, self._first_step) or model.outline() != self._outline:
            return False
        held = self._held if step == self.step else self._first
        given = [(field, field.values()) for field in model.layout.fields() if field.get]
        # Only a new network can make another recipe, and that is quicker than sending its values.
        fixed = {it.path: values for it, values in given if it.fixed or isinstance(values, Recipe)}
        if not all(_is_same(it, held.get(path)) for path, it in (_wiring(model.layout) | fixed).items()):
            return False
        if self.network.info().step != self.step:
            return False
        if step != self.step:
            self.network.reset(seed=seed)
            self.step, self._held, self._histories = step, dict(self._first), {}
        elif seed != self.network.seed and model.layout.draws:
            with self.network as old:
                self.network = old.fork(scratch_name(), seed=seed)
        self.push(field for field, _ in given if field.path not in fixed)
        write_histories(self.network, model, tick, self._histories)
        return True

    def is_stale(self, field: Field) -> bool:
        """Whether the daemon has values that the host has not seen."""
        return field.path not in self._held

    def push(self, fields: Iterable[Field]) -> None:
        changed = (field for field in fields if not _is_same(field.values(), self._held.get(field.path)))
        self._held |= write(self.network, {field.path: field.array() for field in changed})

    def advanced(self, step: int, assigned: Iterable[Field]) -> None:
        self.step = step
        for field in assigned:
            self._held.pop(field.path, None)

    def pull(self, fields: Iterable[Field]) -> None:
        stale = {field.path: field for field in fields if field.put and self.is_stale(field)}
        for path, values in read(self.network, stale).items():
            put = stale[path].put
            assert put is not None
            put(values)
            self._held[path] = values

    def pull_histories(self, model: Model, tick: int) -> None:
        held = read(self.network, [event.history for event in model.travelling()])
        for event in model.travelling():
            event.take(held[event.history], model.timing, tick)
            self._histories[event.history] = event.bits(model.timing, tick).tobytes()
