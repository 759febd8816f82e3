"""Putting input changes into the protocol's form, and seeing a Step through to its end."""

from __future__ import annotations

from collections.abc import Callable, Iterable
from typing import TYPE_CHECKING

import numpy as np

from . import errors
from ._arrays import fill, reals, whole
from ._transport import Watcher
from .inputs import Change, Input, Reward, image_message
from .v1 import input_pb2, rpc_pb2
from .v1 import network_pb2 as pb

if TYPE_CHECKING:
    from .network import Network


def _takes_images(network: Network, name: str) -> bool:
    if name not in network._kinds:
        network._kinds.update((entry.name, entry.kind) for entry in network.info().inputs)
    return network._kinds.get(name) == "vision"


def _message(network: Network, change: Change | Reward) -> input_pb2.InputChange:
    message = input_pb2.InputChange()
    if change.at is not None:
        message.at_step = whole(change.at, "at")
    if isinstance(change, Reward):
        message.reward = change.amount
        return message
    if change.expires_after:
        message.expires_after = whole(change.expires_after, "expires_after")
    if change.setting is None:
        message.remove = change.name
    elif isinstance(change.setting, Input):
        message.define.CopyFrom(change.setting._message(change.name, network.graph))
        network._kinds[change.name] = str(message.define.WhichOneof("kind"))
    else:
        values = np.asarray(change.setting)
        message.update.name = change.name
        if values.ndim > 1 and _takes_images(network, change.name):
            message.update.image.CopyFrom(image_message(values))
        else:
            fill(message.update.values, reals(values, f"the values for {change.name!r}"))
    return message


def messages(network: Network, changes: Iterable[Change | Reward]) -> list[input_pb2.InputChange]:
    return [_message(network, change) for change in changes]


def run(
    network: Network, request: rpc_pb2.Request, report: Callable[[int], None] | None = None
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
            raise errors.StepInterrupted(reply.step)
        if reply.end == pb.STEP_END_FAILED:
            failure = errors.from_message(reply.failure)
            raise type(failure)(f"stopped at step {reply.step}: {failure}")
        done = reply.step - replies[0].first_step
        if report is not None:
            report(done)
        if reply.end != pb.STEP_END_REPLY_FULL or done == total:
            return replies
        rest = pb.Step(
            network=network._ref, steps=total - done, outputs=request.step.outputs, expected_step=reply.step
        )
        request = rpc_pb2.Request(step=rest)
