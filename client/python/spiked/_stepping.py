"""Seeing a Step through to its end."""

from __future__ import annotations

from collections.abc import Callable
from typing import TYPE_CHECKING

from . import errors
from ._transport import Watcher
from .outputs import Query, StepResult
from .v1 import network_pb2 as pb
from .v1 import rpc_pb2

if TYPE_CHECKING:
    from .network import Network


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
