"""Putting input changes into the protocol's form, and seeing a Step through to its end."""

from __future__ import annotations

from collections.abc import Callable, Iterable
from typing import TYPE_CHECKING, Any

from numpy.typing import NDArray

from . import errors
from ._arguments import real, text, whole, wrong_type
from ._arrays import fill, numbers, reals, unpack
from ._transport import Watcher
from .inputs import Change, Input, Reward, image_message
from .outputs import Query, StepResult
from .v1 import input_pb2, rpc_pb2
from .v1 import network_pb2 as pb

if TYPE_CHECKING:
    from .network import Network

_UNKNOWN = input_pb2.InputInfo()


def _known(network: Network, name: str, *, afresh: bool = False) -> input_pb2.InputInfo:
    """The input's kind and size, as this client last saw them."""
    if afresh or name not in network._inputs:
        network._inputs.update((entry.name, entry) for entry in network.info().inputs)
    return network._inputs.get(name, _UNKNOWN)


def _misshapen(values: NDArray[Any], known: input_pb2.InputInfo) -> bool:
    """The server sees no shape, so it would take these for several frames."""
    return known.kind == "drive" and values.size > max(known.neurons, 1) and values.shape[-1] != known.neurons


def _update(network: Network, name: str, values: NDArray[Any], update: input_pb2.InputUpdate) -> None:
    update.name = name
    known = _known(network, name)
    if _misshapen(values, known) and _misshapen(values, known := _known(network, name, afresh=True)):
        raise errors.InvalidError(
            f"drive {name!r} has {known.neurons} neurons, but values of shape {values.shape}"
        )
    if known.kind == "vision":
        update.image.CopyFrom(image_message(values))
    else:
        fill(update.values, reals(values, f"the values for {name!r}"))


def _write(network: Network, change: Change | Reward, message: input_pb2.InputChange) -> None:
    if not isinstance(change, Change | Reward):
        raise wrong_type(change, "each of changes", "a Change or a Reward")
    if change.at is not None:
        message.at_step = whole(change.at, "at")
    if isinstance(change, Reward):
        message.reward = real(change.amount, "a reward's amount")
        return
    text(change.name, "an input's name")
    message.expires_after = whole(change.expires_after, "expires_after")
    if change.setting is None:
        message.remove = change.name
    elif isinstance(change.setting, Input):
        message.define.CopyFrom(change.setting._message(change.name, network.graph))
        size = (
            network.graph.neurons
            if message.define.neurons.all
            else len(unpack(message.define.neurons.indices))
        )
        network._inputs[change.name] = input_pb2.InputInfo(
            kind=message.define.WhichOneof("kind"), neurons=size
        )
    else:
        _update(
            network,
            change.name,
            numbers(change.setting, f"the setting of inputs[{change.name!r}]"),
            message.update,
        )


def add_changes(
    network: Network, call: pb.Step | pb.ChangeInputs, changes: Iterable[Change | Reward]
) -> None:
    """Adds all or none. They are written in place, since copying a message copies its arrays."""
    messages = call.changes
    before = len(messages)
    try:
        for change in changes:
            _write(network, change, messages.add())
    except BaseException:
        del messages[before:]
        raise


def run(
    network: Network, request: rpc_pb2.Request, query: Query, report: Callable[[int], None] | None = None
) -> list[pb.StepResult]:
    """Sends a Step, and more for as long as replies come back full."""
    replies: list[pb.StepResult] = []
    total, interrupted = request.step.steps, False

    def waiting() -> None:
        if report is not None and (info := network.info()).target_step > info.step:
            report(max(total - (info.target_step - info.step), 0))

    def interrupt() -> None:
        nonlocal interrupted
        interrupted = True
        network.cancel()

    while True:
        reply: pb.StepResult = network.server._transport.send(request, Watcher(waiting, interrupt))
        replies.append(reply)
        if interrupted:
            raise errors.StepInterrupted(reply.step, StepResult(query, replies))
        if reply.end == pb.STEP_END_FAILED:
            failure = errors.from_message(reply.failure)
            raise type(failure)(f"stopped at step {reply.step}: {failure}")
        done = reply.step - replies[0].first_step
        if report is not None:
            report(done)
        if done == total:
            return replies
        if reply.end != pb.STEP_END_REPLY_FULL:
            raise errors.CancelledError(
                f"the Step was cancelled at step {reply.step}, after {done} of its {total} steps; "
                "this error's `partial` has their outputs",
                StepResult(query, replies),
            )
        rest = pb.Step(
            network=network._ref, steps=total - done, outputs=request.step.outputs, expected_step=reply.step
        )
        request = rpc_pb2.Request(step=rest)
