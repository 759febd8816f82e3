"""Beginning, running and ending a simulation, and handing its model to the rest of spiked."""

from __future__ import annotations

import atexit
import os
from functools import cache, partial
from typing import TYPE_CHECKING, Any, Literal

from pyNN import common, random
from pyNN.recording import get_io

from spiked._arguments import instance, real, text, whole
from spiked._local import found_or_local
from spiked.descriptions import upload_populations
from spiked.errors import InvalidError
from spiked.network import Network
from spiked.server import Server
from spiked.trials import Trials
from spiked.v1 import description_pb2 as pb

from . import _simulator
from ._simulation import Simulation
from ._values import milliseconds, steps_until

if TYPE_CHECKING:
    from typing_extensions import Unpack

    from spiked._progress import Progress
    from spiked.jobs import Batch


@cache
def _connection(address: str | None, process: int) -> Server:
    return found_or_local(address)


def _close() -> None:
    if os.getpid() == _simulator.state.process:  # a forked child leaves its parent's network alone
        _simulator.state.close()


def _connect(server: Server | str | None) -> Server:
    if not isinstance(server, Server):
        server = _connection(server or os.environ.get("SPIKED_ADDRESS"), os.getpid())
    atexit.unregister(_close)
    atexit.register(_close)  # last, so that it runs before a private daemon is stopped
    return server


_simulator.state = Simulation(partial(_connect, None))


def setup(
    timestep: float = common.control.DEFAULT_TIMESTEP,
    min_delay: float | str = common.control.DEFAULT_MIN_DELAY,
    *,
    server: Server | str | None = None,
    wiring: Literal["auto", "pynn", "daemon"] = "auto",
    **extra_params: Any,
) -> int:
    """Begins a new simulation. Other simulators' options, such as `threads`, have no effect.

    `server` is a connection or an address: by default the daemon that `spiked.connect` finds, or else a
    private one. `wiring` says who makes the connections, and `rng_seed` decides the noise.
    """
    common.setup(timestep, min_delay, **extra_params)
    if not 1e-6 <= real(timestep, "timestep") <= 1e6:
        raise InvalidError(f"timestep must be from 1e-6 to 1e6 ms, not {timestep}")
    if wiring not in ("auto", "pynn", "daemon"):
        raise InvalidError(f"wiring is 'auto', 'pynn' or 'daemon', not {wiring!r}")
    if not isinstance(server, str | None):
        instance(server, Server, "server")
    seeds = [extra_params.get(name) for name in ("rng_seed", "rng_seeds_seed", "grng_seed", "seed")]
    seed = whole(
        next((s for s in (*seeds, *extra_params.get("rng_seeds", ())) if s is not None), 42), "rng_seed"
    )
    delays = min_delay, extra_params.get("max_delay", common.control.DEFAULT_MAX_DELAY)
    on_grid = extra_params.get("spike_precision") == "on_grid"
    _close()
    _simulator.state = Simulation(partial(_connect, server), float(timestep), delays, seed, wiring, on_grid)
    return 0


def end(compatible_output: bool = True) -> None:
    """Writes the files that `record` named, and frees the daemon's memory. Results can still be read."""
    state = _simulator.state
    for population, variables, filename in state.write_on_end:
        population.write_data(get_io(filename), variables)
    state.write_on_end = []
    state.suspend()


_run_until = common.build_run(_simulator)[1]


def run_until(time_point: float, callbacks: Any = None) -> float:
    """Runs to the first step at or after this time, in ms, and returns the time reached."""
    dt = _simulator.state.dt
    if not abs(real(time_point, "the time to run to")) < 2**53 * dt:
        raise InvalidError(f"cannot run to the time {time_point}")
    return float(_run_until(float(milliseconds(steps_until(time_point, dt), dt)), callbacks))


def run(simtime: float, callbacks: Any = None) -> float:
    """Runs for so many ms. Each callback takes the time, and returns that of its next call."""
    return run_until(_simulator.state.t + real(simtime, "the time to run for"), callbacks)


def resident(name: str) -> Network:
    """The model as it is now, as a network of this name that stays on the daemon until it is deleted."""
    return _simulator.state.resident(text(name, "name"))


def description() -> pb.Description:
    """The model at time 0, with the parameters and the weights that it has now."""
    return _simulator.state.description()


def trials(*, progress: Progress = False, **batch: Unpack[Batch]) -> Trials:
    """Runs `description()` as a batch of trials. The keywords are those of `Graph.trials`."""
    model = description()
    return upload_populations(_simulator.state.connect(), model).trials(model, progress=progress, **batch)


class NativeRNG(random.NumpyRNG, random.NativeRNG):
    """The daemon wires any projection that uses one, if it can. Elsewhere it is a NumpyRNG."""

    def __init__(self, seed: int | None = None) -> None:
        random.NumpyRNG.__init__(self, _simulator.state.seed % 2**32 if seed is None else seed)
