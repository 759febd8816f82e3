"""Many networks on one graph, stepped by one request with arrays in and out."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import ExitStack, suppress
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from . import errors
from ._arguments import by_name, each, flag, positive, wrong_type
from ._arrays import fill, floats, integers, numbers, reals, unpack, unpack_signed
from ._transport import Watcher
from .outputs import Query
from .selection import Neurons
from .times import Time, duration
from .v1 import network_pb2 as pb
from .v1 import rpc_pb2

if TYPE_CHECKING:
    from typing_extensions import Self

    from .network import Network


class Rows:
    """What `Copies.step` returns. Each array has a row for each network."""

    def __init__(self, request: pb.StepMany, reply: pb.ManyResult) -> None:
        self.step: NDArray[np.int64] = unpack_signed(reply.steps, np.uint64)  # the next to run
        self.spike_count: NDArray[np.int64] = unpack_signed(reply.spike_counts, np.uint64)
        self._request, self._reply = request, reply

    def _counted(self, asked: object, values: Any, keyword: str) -> NDArray[np.int64]:
        if not asked:
            raise errors.InvalidError(f"these outputs have no {keyword}; ask for them with {keyword}=")
        return unpack_signed(values, np.uint64).reshape(len(self.step), -1)

    def _named(self, names: Iterable[str], arrays: Iterable[Any]) -> dict[str, NDArray[np.float32]]:
        pairs = zip(names, arrays, strict=True)
        return {name: unpack(values, np.float32).reshape(len(self.step), -1) for name, values in pairs}

    @property
    def counts(self) -> NDArray[np.int64]:
        return self._counted(self._request.counts.HasField("neurons"), self._reply.counts, "counts")

    @property
    def groups(self) -> NDArray[np.int64]:
        return self._counted(self._request.counts.groups, self._reply.groups, "groups")

    @property
    def readouts(self) -> dict[str, NDArray[np.float32]]:
        return self._named(self._request.readouts, self._reply.readouts)

    @property
    def rates(self) -> dict[str, NDArray[np.float32]]:
        return self._named(self._request.rates, self._reply.rates)

    def __repr__(self) -> str:
        return f"<outputs of {len(self.step)} networks: {self.spike_count.sum()} spikes>"


class Copies:
    """Networks of one graph and one `dt_ms`. Each is an ordinary network too, and `with` deletes them all."""

    def __init__(self, networks: Iterable[Network]) -> None:
        self._networks = each(networks, "networks")
        if not self._networks:
            raise errors.InvalidError("networks is empty")
        first = self._networks[0]
        for network in self._networks:
            if getattr(network, "_kind", None) != "network":
                raise wrong_type(network, "each of networks", "a Network")
            if network.server is not first.server or network.dt_ms != first.dt_ms:
                raise errors.InvalidError(
                    f"networks {first.name!r} and {network.name!r} differ in their connection or their dt_ms"
                )
        self._epochs: list[int] = []
        self._named = pb.StepMany()

    @classmethod
    def _of(cls, network: Network, count: int, seeds: ArrayLike | None) -> Copies:
        count = positive(count, "count")
        if count > (most := network.server.limits.networks_a_step or count):
            raise errors.LimitError(f"{count} copies are asked for, and one request steps at most {most}")
        own = (
            np.arange(count, dtype=np.uint64) + np.uint64(network.seed)
            if seeds is None
            else integers(seeds, np.uint64, "seeds")
        )
        if own.shape != (count,):
            raise errors.InvalidError(f"seeds needs one for each of {count} copies, not shape {own.shape}")
        with ExitStack() as made:
            copies = cls([made.enter_context(network.fork(seed=seed)) for seed in own.tolist()])
            made.pop_all()
        return copies

    def __len__(self) -> int:
        return len(self._networks)

    def __iter__(self) -> Iterator[Network]:
        return iter(self._networks)

    def __getitem__(self, position: int) -> Network:
        return self._networks[position]

    def _column(self, values: NDArray[Any], what: str) -> NDArray[Any]:
        if values.shape not in ((), (len(self),)):
            raise errors.InvalidError(
                f"{what} needs one value or {len(self)}, not an array of shape {values.shape}"
            )
        return np.broadcast_to(values, len(self))

    def _add_input(self, request: pb.StepMany, name: str, given: ArrayLike) -> None:
        values = reals(given, f"inputs[{name!r}]")
        if values.ndim and len(values) != len(self):
            raise errors.InvalidError(
                f"inputs[{name!r}] needs a row for each of {len(self)} networks, not shape {values.shape}"
            )
        values = values if values.ndim else np.broadcast_to(values, len(self))
        if self[0]._writer.checked(name, values[0]).kind == "vision":
            raise errors.InvalidError(
                f"input {name!r} takes images, which only a network's own step can send"
            )
        fill(request.inputs.add(name=name).values, values)

    def step(
        self,
        steps: Time | None = None,
        *,
        seconds: float | None = None,
        inputs: Mapping[str, ArrayLike] | None = None,
        reward: ArrayLike | None = None,
        reset: ArrayLike | None = None,
        seeds: ArrayLike | None = None,
        keep_gains: bool = False,
        counts: Neurons | bool = False,
        groups: Iterable[Neurons] = (),
        readouts: str | Sequence[str] = (),
        rates: str | Sequence[str] = (),
    ) -> Rows:
        """As `Network.step` on each, with its own row of `inputs` and of `reward`.

        Where `reset` is true, the network is reset first, with its row of `seeds` if there are any.
        """
        first, whole = self[0], rpc_pb2.Request()
        graph, request = first.graph, whole.step_many
        request.steps = 1 if steps is None and seconds is None else duration(steps, seconds, first.dt_ms)
        counted = graph.all if isinstance(counts, bool | np.bool_) and counts else counts
        query = Query(
            graph, first.dt_ms, {"counts": counted, "groups": groups, "readouts": readouts, "rates": rates}
        ).message
        request.MergeFrom(
            pb.StepMany(
                counts=query.counts if query.HasField("counts") else None,
                readouts=query.readouts,
                rates=query.rates,
                keep_gains=flag(keep_gains, "keep_gains"),
            )
        )
        for name, values in by_name(inputs, "inputs"):
            self._add_input(request, name, values)
        if reward is not None:
            fill(request.rewards, self._column(floats(reward, np.float64, "reward"), "reward"))
        if reset is not None:
            if (mask := numbers(reset, "reset")).dtype != bool:
                raise wrong_type(reset, "reset", "True or False, or one of those for each network")
            fill(request.resets, self._column(mask.astype(np.uint8), "reset"))
        elif seeds is not None or keep_gains:
            raise errors.InvalidError("seeds and keep_gains are for the networks that reset= names")
        if seeds is not None:
            fill(request.seeds, self._column(integers(seeds, np.uint64, "seeds"), "seeds"))
        return self._send(whole)

    def _refs(self) -> pb.StepMany:
        """Adding hundreds one by one takes long, so they are kept until an epoch changes."""
        if (epochs := [network._ref.epoch for network in self._networks]) != self._epochs:
            self._named = pb.StepMany(networks=[network._ref for network in self._networks])
            self._epochs = epochs
        return self._named

    def _send(self, request: rpc_pb2.Request) -> Rows:
        interrupted = False

        def interrupt() -> None:
            nonlocal interrupted
            interrupted = True
            for network in self:
                network.cancel()

        for network in self._networks:
            if network._loop is not None:
                network._flush()
        request.step_many.MergeFrom(self._refs())
        reply: pb.ManyResult = self[0].server._transport.send(request, Watcher(lambda: None, interrupt))
        epochs, seeds = unpack(reply.epochs), unpack(request.step_many.seeds)
        for row in np.flatnonzero(unpack(request.step_many.resets)):
            if reply.HasField("failure"):  # it may or may not have been reset
                with suppress(errors.SpikedError):
                    self[row].refresh()
            else:
                self[row]._ref.epoch = int(epochs[row])
                self[row]._known.seed = int(seeds[row]) if len(seeds) else self[row].seed
        if interrupted:
            raise KeyboardInterrupt
        if reply.HasField("failure"):
            raise errors.from_message(reply.failure)
        result = Rows(request.step_many, reply)
        if len(cancelled := np.flatnonzero(unpack(reply.ends))):
            raise errors.CancelledError(
                f"the Step of network {cancelled[0]} was cancelled; this error's `partial` has the outputs",
                result,
            )
        return result

    def delete(self) -> None:
        for network in self:
            with suppress(errors.NotFoundError):  # already deleted
                network.delete()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.delete()

    def __repr__(self) -> str:
        return f"<{len(self)} networks on {self[0].graph.name!r}>"
