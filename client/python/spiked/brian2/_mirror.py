"""A network in the daemon that mirrors the host's arrays. Only those that differ travel."""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from contextlib import ExitStack, suppress
from typing import Any

import numpy as np
from numpy.typing import NDArray

from spiked._arrays import pack, unpack
from spiked._shared import create
from spiked.errors import SpikedError
from spiked.network import Network
from spiked.server import Server
from spiked.v1 import common_pb2, network_pb2, rpc_pb2
from spiked.v1 import description_pb2 as pb

from ._daemon import scratch_graph, scratch_name
from ._layout import Field, Layout
from ._model import Model

_EXACT_IN_A_DOUBLE = 2**53
_BLOCK = 1 << 16


def _bits(values: NDArray[Any]) -> NDArray[Any]:
    return values.view(f"u{values.itemsize}")


def _is_same(values: NDArray[Any], held: NDArray[Any] | None) -> bool:
    """To the bit. Going by blocks allocates nothing large, and stops at the first difference."""
    if held is None or len(held) != len(values):
        return False
    blocks = (slice(start, start + _BLOCK) for start in range(0, len(values), _BLOCK))
    return all(np.array_equal(_bits(values[block]), _bits(held[block])) for block in blocks)


def _fill(message: common_pb2.Array, values: NDArray[Any]) -> NDArray[Any]:
    """Returns a copy of the values, which costs nothing more."""
    message.type, message.data = pack(values[:0]).type, (data := values.tobytes())
    return np.frombuffer(data, values.dtype)


def _wiring(layout: Layout) -> dict[str, NDArray[np.uint32]]:
    return {
        f"{owner.name}.{end}": np.asarray(positions, np.int32).view(np.uint32)
        for owner in layout.owners.values()
        if owner.ends
        for end, positions in zip("ij", owner.edges, strict=True)
    }


def fill_in(description: pb.Description, layout: Layout) -> dict[str, NDArray[Any]]:
    """Adds the wiring and the first values to an outline, and returns copies of them by path."""
    copies, wiring = {}, _wiring(layout)
    for projection in description.projections:
        for path, ends in ((f"{projection.name}.{end}", getattr(projection.list, end)) for end in "ij"):
            copies[path] = _fill(ends, wiring[path])
    parts: list[pb.Population | pb.Projection] = [*description.populations, *description.projections]
    for field, entry in ((layout.owners[it.name].fields[e.name], e) for it in parts for e in it.fields):
        if field.get is None:
            continue
        values = field.values()
        even = np.broadcast_to(values[:1].copy(), values.shape)
        number = values[0].item() if len(values) else 0
        if abs(number) < _EXACT_IN_A_DOUBLE and _is_same(values, even):
            entry.number, copies[field.path] = number, even
        else:
            copies[field.path] = _fill(entry.values, values)
    return copies


def read(network: Network, paths: Iterable[str]) -> dict[str, NDArray[Any]]:
    request = network_pb2.ReadState(network=network._ref, names=paths)
    arrays = network.server.call(read_state=request).arrays if request.names else ()
    return {array.name: unpack(array.values) for array in arrays}


def write(network: Network, arrays: Mapping[str, NDArray[Any]]) -> dict[str, NDArray[Any]]:
    """Returns copies of them."""
    request = rpc_pb2.Request(write_state={"network": network._ref})
    copies = {
        path: _fill(request.write_state.arrays.add(name=path).values, it) for path, it in arrays.items()
    }
    if copies:
        network.server._transport.send(request)
    return copies


def write_histories(network: Network, model: Model, tick: int, known: dict[str, bytes]) -> None:
    """`known` has those that the daemon holds, as `Event.bits` gives them. The others are empty."""
    bits = {event: event.bits(model.timing, tick) for event in model.travelling()}
    bits = {event: it for event, it in bits.items() if it.tobytes() != known.get(event.history, b"")}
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
        fixed = _wiring(model.layout) | {it.path: it.values() for it in model.layout.fields() if it.fixed}
        if not all(_is_same(values, self._first[path]) for path, values in fixed.items()):
            return False
        if self.network.info().step != self.step:
            return False
        if step != self.step:
            self.network.reset(seed=seed)
            self.step, self._held, self._histories = step, dict(self._first), {}
        elif seed != self.network.seed and model.layout.draws:
            with self.network as old:
                self.network = old.fork(scratch_name(), seed=seed)
        self.push(field for field in model.layout.fields() if field.get)
        write_histories(self.network, model, tick, self._histories)
        return True

    def is_stale(self, field: Field) -> bool:
        """Whether the daemon has values that the host has not seen."""
        return field.path not in self._held

    def push(self, fields: Iterable[Field]) -> None:
        present = {field.path: field.values() for field in fields}
        changed = {path: it for path, it in present.items() if not _is_same(it, self._held.get(path))}
        self._held |= write(self.network, changed)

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
