"""Input changes in the protocol's form."""

from __future__ import annotations

from collections.abc import Callable, Iterable
from typing import TYPE_CHECKING, Any

from numpy.typing import NDArray

from . import errors
from ._arguments import real, text, wrong_type
from ._arrays import fill, numbers, reals, unpack
from .inputs import Change, Input, Reward, image_message
from .times import in_steps
from .v1 import input_pb2 as pb

if TYPE_CHECKING:
    from google.protobuf.internal.containers import RepeatedCompositeFieldContainer

    from .graph import Graph

_UNKNOWN = pb.InputInfo()


def _misshapen(values: NDArray[Any], known: pb.InputInfo) -> bool:
    """The server sees no shape, so it would take these for several frames."""
    return known.kind == "drive" and values.size > max(known.neurons, 1) and values.shape[-1] != known.neurons


class ChangeWriter:
    """For the inputs of one network or trial. `ask` gives them as they are now, and `known` as last seen."""

    def __init__(
        self,
        graph: Graph,
        dt_ms: float,
        known: dict[str, pb.InputInfo],
        ask: Callable[[], Iterable[pb.InputInfo]],
    ) -> None:
        self._graph, self._dt_ms, self._known, self._ask = graph, dt_ms, known, ask

    def note(self, definition: pb.Input) -> None:
        size = self._graph.neurons if definition.neurons.all else len(unpack(definition.neurons.indices))
        self._known[definition.name] = pb.InputInfo(kind=definition.WhichOneof("kind"), neurons=size)

    def _info(self, name: str, *, afresh: bool = False) -> pb.InputInfo:
        if afresh or name not in self._known:
            self._known.update((entry.name, entry) for entry in self._ask())
        return self._known.get(name, _UNKNOWN)

    def checked(self, name: str, values: NDArray[Any]) -> pb.InputInfo:
        """The input's kind and size, if these values' shape suits it."""
        known = self._info(name)
        if _misshapen(values, known) and _misshapen(values, known := self._info(name, afresh=True)):
            raise errors.InvalidError(
                f"drive {name!r} has {known.neurons} neurons, but values of shape {values.shape}"
            )
        return known

    def _write(self, change: Change | Reward, message: pb.InputChange) -> None:
        if not isinstance(change, Change | Reward):
            raise wrong_type(change, "each of changes", "a Change or a Reward")
        if change.at is not None:
            message.at_step = in_steps(change.at, self._dt_ms, "at")
        if isinstance(change, Reward):
            message.reward = real(change.amount, "a reward's amount")
            return
        name = text(change.name, "an input's name")
        message.expires_after = in_steps(change.expires_after, self._dt_ms, "expires_after")
        if change.setting is None:
            message.remove = name
        elif isinstance(change.setting, Input):
            message.define.CopyFrom(change.setting._message(name, self._graph, self._dt_ms))
            self.note(message.define)
        else:
            values, message.update.name = numbers(change.setting, f"the setting of inputs[{name!r}]"), name
            if self.checked(name, values).kind == "vision":
                message.update.image.CopyFrom(image_message(values))
            else:
                fill(message.update.values, reals(values, f"the values for {name!r}"))

    def add(
        self, messages: RepeatedCompositeFieldContainer[pb.InputChange], changes: Iterable[Change | Reward]
    ) -> None:
        """Adds all or none. They are written in place, since copying a message copies its arrays."""
        before = len(messages)
        try:
            for change in changes:
                self._write(change, messages.add())
        except BaseException:
            del messages[before:]
            raise
