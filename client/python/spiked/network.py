"""Networks: a model, its parameters, a seed and a state, on one graph."""

from __future__ import annotations

import os
from collections.abc import Iterable, Iterator, Mapping
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from . import _stepping, loops, models, selection
from ._arguments import (
    by_name,
    each,
    file_path,
    flag,
    instance,
    milliseconds,
    real,
    text,
    whole,
)
from ._arrays import fill, floats, integers, pack, unpack, unpack_signed
from ._changes import ChangeWriter
from ._progress import Progress, reporter
from ._shared import Shared, create, name_or_random
from .copies import Copies
from .errors import ConflictError, InvalidError
from .inputs import Change, Reward, Setting
from .learning import Gains, LearningRule, Strongest, gains_message
from .outputs import OutputKeywords, Query, StepResult
from .readout import Readout
from .selection import Neurons
from .streams import Stream
from .times import Time, duration, in_steps, period
from .v1 import learning_pb2, rpc_pb2, server_pb2, storage_pb2, stream_pb2
from .v1 import network_pb2 as pb

if TYPE_CHECKING:
    from typing_extensions import Unpack

    from .graph import Graph
    from .server import Server
    from .view import Viewer


class Network(Shared):
    """A network on a server. If someone else resets or restores it, calls fail until `refresh`."""

    _kind = "network"

    def __init__(self, server: Server, info: pb.NetworkInfo, graph: Graph | None = None) -> None:
        super().__init__(server, info)
        self.dt_ms = info.dt_ms
        self._graph = graph
        self._loop: loops.SteppedLoop | None = None
        self._adopt(info)

    def _flush(self) -> None:
        """Sends what a loop's frames have sent since its last Step."""
        if (loop := self._loop) is not None:
            loop.flush()

    def _call(self, **call: Any) -> Any:
        self._flush()
        return self.server.call(**call)

    def _adopt(self, info: pb.NetworkInfo) -> None:
        self._ref.epoch = info.epoch
        self._known = info
        self._inputs = {entry.name: entry for entry in info.inputs}

    @property
    def _writer(self) -> ChangeWriter:
        return ChangeWriter(self.graph, self.dt_ms, self._inputs, lambda: self.info().inputs)

    @property
    def graph(self) -> Graph:
        if self._graph is None:
            self._graph = self.server._graph_of(self._known)
        return self._graph

    @property
    def model(self) -> models.Model:
        return models.from_message(self._known.model)

    @property
    def seed(self) -> int:
        return self._known.seed

    @property
    def epoch(self) -> int:
        return self._ref.epoch

    @property
    def now(self) -> int:
        """The next step to run."""
        return self.info().step

    def info(self) -> pb.NetworkInfo:
        info: pb.NetworkInfo = self.server.call(describe_network={"id": self.id})
        return info

    def refresh(self) -> pb.NetworkInfo:
        """Accepts a reset or restore made elsewhere, and tells where the network is now."""
        self._adopt(self.info())
        return self._known

    def reset(self, *, seed: int | None = None, keep_gains: bool = False, clear_inputs: bool = False) -> None:
        """Back to the first step and state. Inputs stay, and pending changes are dropped."""
        request = pb.ResetNetwork(
            network=self._ref,
            seed=None if seed is None else whole(seed, "seed"),
            keep_gains=flag(keep_gains, "keep_gains"),
            clear_inputs=flag(clear_inputs, "clear_inputs"),
        )
        self._adopt(self._call(reset_network=request))

    def fork(self, name: str | None = None, *, seed: int | None = None) -> Network:
        """A copy that has the same future, unless it gets another seed or other inputs."""
        request = pb.ForkNetwork(
            network=self._ref,
            name=name_or_random(name, "fork"),
            seed=None if seed is None else whole(seed, "seed"),
        )
        self._flush()
        info = create(self.server, "network", rpc_pb2.Request(fork_network=request))
        return Network(self.server, info, self._graph)

    def copies(self, count: int, *, seeds: ArrayLike | None = None) -> Copies:
        """So many forks, to be stepped together. Unless `seeds` has one for each, copy k gets `seed + k`."""
        return Copies._of(self, count, seeds)

    # Inputs

    def schedule(self, changes: Iterable[Change | Reward], *, apply_late: bool = False) -> loops.Landed:
        """Queues all these changes, or none. One whose step has passed is refused unless `apply_late`."""
        request = rpc_pb2.Request(
            change_inputs={"network": self._ref, "apply_late": flag(apply_late, "apply_late")}
        )
        self._writer.add(request.change_inputs.changes, each(changes, "changes"))
        self._flush()
        landed = self.server._transport.send(request)
        return loops.Landed(list(landed.steps), landed.late)

    def change(
        self,
        inputs: Mapping[str, Setting] | None = None,
        *,
        reward: float | None = None,
        at: Time | None = None,
        expires_after: Time = 0,
        apply_late: bool = False,
    ) -> loops.Landed:
        """Defines, updates or (with None) removes inputs by name, on the next step or `at` a later one."""
        return self.schedule(loops.listed(inputs, reward, at, expires_after), apply_late=apply_late)

    # Running

    def step(
        self,
        steps: Time | None = None,
        *,
        seconds: float | None = None,
        inputs: Mapping[str, Setting] | None = None,
        reward: float | None = None,
        changes: Iterable[Change | Reward] = (),
        expected_step: int | None = None,
        progress: Progress = False,
        **outputs: Unpack[OutputKeywords],
    ) -> StepResult:
        """Changes inputs, advances (one step if no length is given) and returns outputs, in one round trip.

        Ctrl-C stops the network and raises `StepInterrupted`. A `cancel` raises `CancelledError`.
        """
        query = Query(self.graph, self.dt_ms, outputs)
        request = rpc_pb2.Request()
        step = request.step
        step.network.CopyFrom(self._ref)
        step.steps = 1 if steps is None and seconds is None else duration(steps, seconds, self.dt_ms)
        step.outputs.CopyFrom(query.message)
        if expected_step is not None:
            step.expected_step = whole(expected_step, "expected_step")
        self._writer.add(step.changes, [*loops.listed(inputs, reward, None, 0), *each(changes, "changes")])
        self._flush()
        if progress is False:
            return StepResult(query, _stepping.run(self, request, query))
        with reporter(progress, step.steps, "step") as report:
            return StepResult(query, _stepping.run(self, request, query, report))

    def cancel(self) -> int:
        """Ends the running and queued Steps, whoever sent them, and returns the step reached."""
        return int(self.server.call(cancel_step={"id": self.id}).step)

    def loop(
        self, period_steps: Time = 1, *, periods: int | None = None, **outputs: Unpack[OutputKeywords]
    ) -> Iterator[loops.Frame]:
        """A stepped closed loop. Each period is one round trip, which carries what the last frame sent."""
        query = Query(self.graph, self.dt_ms, outputs)
        loop = loops.SteppedLoop(self, period(period_steps, self.dt_ms, "period_steps"), query)
        return loop.frames(None if periods is None else whole(periods, "periods"))

    def start_clock(
        self,
        period_steps: Time = 1,
        *,
        speed: float = 1.0,
        latest: bool = False,
        apply_late: bool = True,
        silence_ms: int = 0,
        paused: bool = False,
        **outputs: Unpack[OutputKeywords],
    ) -> loops.Clock:
        """Lets the network run by itself at `speed` times real time, until the clock is stopped.

        With `latest`, a slow reader skips to the newest frame. Unless `silence_ms` is 0, the network pauses
        after that long without an input change.
        """
        latest, apply_late = flag(latest, "latest"), flag(apply_late, "apply_late")
        if (speed := real(speed, "speed")) == 0:
            raise InvalidError("speed must be above 0; to start paused, use paused=True")
        query = Query(self.graph, self.dt_ms, outputs)
        start = pb.StartClock(
            period_steps=in_steps(period_steps, self.dt_ms, "period_steps", 32),
            speed=speed,
            outputs=query.message,
            silence_ms=whole(silence_ms, "silence_ms", 32),
            paused=flag(paused, "paused"),
        )
        self._call(control_clock=pb.ControlClock(network=self._ref, start=start))
        return loops.Clock(self, query, 0, latest=latest, apply_late=apply_late, controls=True)

    def clock(self, *, latest: bool = False, apply_late: bool = True) -> loops.Clock:
        """Joins a clock that is on already. Its frames have the outputs that it was started with."""
        latest, apply_late = flag(latest, "latest"), flag(apply_late, "apply_late")
        reply = self.server.call(read_frames=pb.ReadFrames(network=self._ref, latest=True, with_query=True))
        if reply.clock.state == pb.CLOCK_STATE_OFF:
            raise ConflictError(f"network {self.name!r} has no clock to join; start_clock starts one")
        query = Query.from_message(self.graph, self.dt_ms, reply.query)
        return loops.Clock(
            self, query, reply.clock.periods, latest=latest, apply_late=apply_late, controls=False
        )

    def subscribe(
        self,
        neurons: Neurons | None = None,
        *,
        lossless: bool = False,
        lease_ms: int = 0,
        buffer_bytes: int = 0,
    ) -> Stream:
        """A stream of spikes from now on. The network waits for a `lossless` one, up to the lease."""
        request = stream_pb2.Subscribe(
            network=self._ref,
            neurons=None if neurons is None else selection.to_message(self.graph, neurons),
            lossless=flag(lossless, "lossless"),
            lease_ms=whole(lease_ms, "lease_ms", 32),
            buffer_bytes=whole(buffer_bytes, "buffer_bytes"),
        )
        return Stream(self, self._call(subscribe=request))

    def stream(self, stream_id: int, step: int) -> Stream:
        """A stream of this network's that was shared with you, from this step on. Closing leaves it open."""
        return Stream(
            self, stream_pb2.Stream(id=whole(stream_id, "stream_id"), step=whole(step, "step")), owns=False
        )

    def view(self, *, positions: Any = None, port: int = 0, browser: bool | None = None) -> Viewer:
        """Serves a page that shows the network and steers it, in the background. A notebook displays it.

        `positions` is a table of neurons' coordinates, its file, or an array with a row for each neuron.
        Outside a notebook, a `browser` opens the page if there is a desktop.
        """
        from .view import Viewer  # which needs an extra

        return Viewer(self, positions=positions, port=port, browser=browser)

    def timeline(self, seconds: float) -> server_pb2.Timeline:
        """Records where the network's time goes, for this long."""
        request = server_pb2.TraceTimeline(network=self._ref, duration_ms=milliseconds(seconds, "seconds"))
        timeline: server_pb2.Timeline = self._call(trace_timeline=request)
        return timeline

    # State, gains, learning and readouts

    def state(self, *names: str, neurons: Neurons | None = None) -> dict[str, NDArray[Any]]:
        """The named state arrays, or all of them, each of the type that its model stores."""
        names = tuple(text(name, "each of names") for name in names)
        chosen = None if neurons is None else selection.to_message(self.graph, neurons)
        state = self._call(read_state=pb.ReadState(network=self._ref, names=names, neurons=chosen))
        return {array.name: unpack(array.values).copy() for array in state.arrays}

    def set_state(self, arrays: Mapping[str, ArrayLike], *, neurons: Neurons | None = None) -> None:
        """Writes state arrays by name. A single value goes to every element."""
        chosen = None if neurons is None else selection.to_message(self.graph, neurons)
        request = pb.WriteState(network=self._ref, neurons=chosen)
        names = [name for name, _ in by_name(arrays, "arrays")]
        for name, present in (self.state(*names, neurons=neurons) if names else {}).items():
            values = (floats if present.dtype.kind == "f" else integers)(arrays[name], present.dtype, name)
            request.arrays.add(
                name=name, values=pack(values if values.ndim else np.full_like(present, values))
            )
        self._call(write_state=request)

    def gains(self) -> Gains:
        """The edges that have gains, ascending, and their values. All others have gain 1."""
        gains = self._call(read_gains=self._ref)
        return Gains(unpack_signed(gains.edges, np.uint32), unpack(gains.values, np.float32))

    def set_gains(self, edges: ArrayLike, values: ArrayLike) -> None:
        request = learning_pb2.WriteGains(network=self._ref, gains=gains_message(edges, values))
        self._call(write_gains=request)

    def learn(
        self, edges: ArrayLike | Strongest, rule: LearningRule | None = None, *, frozen: bool = False
    ) -> NDArray[np.int32]:
        """Learns on these edges from now on, or on none if there are none. Returns them, ascending."""
        rule = LearningRule() if rule is None else instance(rule, LearningRule, "rule")
        request = learning_pb2.SetLearning(
            network=self._ref, rule=rule._message(), frozen=flag(frozen, "frozen")
        )
        if isinstance(edges, Strongest):
            request.strongest.sources.CopyFrom(selection.to_message(self.graph, edges.sources, "sources"))
            request.strongest.targets.CopyFrom(selection.to_message(self.graph, edges.targets, "targets"))
            request.strongest.count = whole(edges.count, "count")
        else:
            fill(request.edges, integers(edges, np.uint64, "edges"))
        return unpack_signed(self._call(set_learning=request).edges, np.uint32)

    def freeze(self, frozen: bool = True) -> None:
        """While frozen, rewards move no gain. Traces go on."""
        self._call(set_learning=learning_pb2.SetLearning(network=self._ref, frozen=flag(frozen, "frozen")))

    def set_readout(self, name: str, readout: Readout | None) -> None:
        """Defines a readout or, with None, removes it. With the same neurons and tau, its rates carry on."""
        text(name, "name")
        if readout is None:
            request = learning_pb2.SetReadout(network=self._ref, remove=name)
        else:
            request = learning_pb2.SetReadout(
                network=self._ref, define=instance(readout, Readout, "readout")._message(name, self.graph)
            )
        self._call(set_readout=request)

    # Snapshots and recordings

    def save(self, label: str = "") -> storage_pb2.SnapshotInfo:
        """Takes a snapshot, and returns once it is on the server's disk. A labelled one is kept."""
        info: storage_pb2.SnapshotInfo = self._call(
            save_snapshot={"network": self._ref, "label": text(label, "label")}
        )
        return info

    def snapshots(self) -> list[storage_pb2.SnapshotInfo]:
        return list(self.server.call(list_snapshots=self._ref).snapshots)

    def restore(self, label: str = "") -> None:
        self._adopt(self._call(restore_snapshot={"network": self._ref, "label": text(label, "label")}))

    def delete_snapshot(self, label: str = "") -> None:
        self.server.call(delete_snapshot={"network": self._ref, "label": text(label, "label")})

    def record(self, on: bool = True) -> None:
        """Starts recording input changes with the steps they land on, or stops."""
        self._call(record={"network": self._ref, "on": flag(on, "on")})

    def export(self, path: str | os.PathLike[str], *, snapshot: str | None = None) -> None:
        """Writes the network as it is now, or a saved snapshot, to a file for `Server.load`."""
        self._download(
            path, {"present": {}} if snapshot is None else {"snapshot": text(snapshot, "snapshot")}
        )

    def export_recording(self, path: str | os.PathLike[str]) -> None:
        """Writes the recording to a file for `Server.load_recording`."""
        self._download(path, {"recording": {}})

    def _download(self, path: str | os.PathLike[str], what: dict[str, Any]) -> None:
        target = file_path(path)
        file = self._call(export_network={"network": self._ref, **what})
        target.write_bytes(self.server._transport.read_file(file))
