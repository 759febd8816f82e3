"""Spread experiments over the daemons of a Dask cluster.

Each worker talks to one daemon. Conditions go out in pieces, and Dask runs a lost worker's again.
"""

from __future__ import annotations

import secrets
import threading
import warnings
from collections.abc import Callable
from contextlib import suppress
from typing import TYPE_CHECKING, Any

import numpy as np

from spiked._extras import require

require("distributed", "cluster")

from distributed import Client, Worker, WorkerPlugin, as_completed, get_worker  # noqa: E402

from spiked import errors  # noqa: E402
from spiked._arguments import instance, wrong_type  # noqa: E402
from spiked.experiments._recipe import Recipe  # noqa: E402
from spiked.experiments._running import CountSums, run_conditions  # noqa: E402
from spiked.graph import Graph  # noqa: E402
from spiked.importing import Connectome  # noqa: E402
from spiked.jobs import Job  # noqa: E402
from spiked.server import Server, connect  # noqa: E402

if TYPE_CHECKING:
    from typing_extensions import Self

__all__ = ["Cluster"]

_PIECES_PER_WORKER = 8
_MOST_TRIALS_IN_A_PIECE = 4096


class Cluster:
    """Pass it to an experiment as `cluster=`. The result equals one daemon's, bit for bit.

    `connect` runs on each worker and gives its daemon: `spiked.connect` for the one on its machine,
    `spiked.local` for a private one, or any function that returns a Server.
    """

    def __init__(self, client: Client, *, connect: Callable[[], Server] = connect) -> None:
        if not callable(connect):
            raise wrong_type(connect, "connect", "a function that returns a Server")
        self._client = instance(client, Client, "client")
        self._name = f"spiked-{secrets.token_hex(6)}"
        self._wirings: dict[str, Any] = {}
        client.register_plugin(_WorkerDaemon(connect), name=self._name)

    def close(self) -> None:
        """Closes the workers' connections. Uploaded graphs stay on the daemons, for next time."""
        self._wirings.clear()
        self._client.unregister_worker_plugin(self._name)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()

    def _share(self, value: Any) -> Any:
        """A task's result, unlike scattered data, is made again when its workers are lost."""
        with warnings.catch_warnings():
            warnings.filterwarnings("ignore", "Sending large graph")
            return self._client.submit(_identity, value, pure=False)

    def _run(self, graph: Graph, recipe: Recipe, report: Callable[[int], None]) -> list[CountSums]:
        if graph.digest not in self._wirings:
            self._wirings[graph.digest] = self._share(_wiring_and_ids(graph))
        run = f"{self._name}-{secrets.token_hex(4)}"
        shared = self._name, run, self._wirings[graph.digest], self._share(recipe)
        pending, pieces = as_completed(loop=self._client.loop), {}
        lost: set[str] = set()

        def submit(piece: range) -> None:
            where = {"workers": self._workers() - lost, "allow_other_workers": True} if lost else {}
            future = self._client.submit(_run_piece, *shared, piece, pure=False, **where)
            pieces[future] = piece
            pending.add(future)

        sums: dict[int, CountSums] = {}
        try:
            for piece in _pieces(recipe, len(self._workers())):
                submit(piece)
            for future in pending:
                try:
                    sums.update(zip(pieces[future], future.result(), strict=True))
                except _DaemonLost as failure:
                    worker, cause = failure.args
                    lost.add(worker)
                    if self._workers() <= lost:
                        raise errors.UnavailableError(f"no worker can reach its daemon: {cause}") from None
                    submit(pieces[future])
                del pieces[future]
                report(len(sums) * len(recipe.trial_seeds))
        finally:
            self._client.cancel(list(pieces))
            self._client.run(_end_run, self._name, run, on_error="ignore")
        return [sums[number] for number in range(recipe.conditions)]

    def _workers(self) -> set[str]:
        return set(self._client.nthreads())


def _wiring_and_ids(graph: Graph) -> Connectome:
    indptr, targets, weights = graph.wiring()
    return Connectome(
        indptr=indptr.astype(np.uint64), targets=targets.view(np.uint32), weights=weights, ids=graph.ids
    )


def _pieces(recipe: Recipe, workers: int) -> list[range]:
    even = recipe.conditions // (_PIECES_PER_WORKER * max(workers, 1))
    size = max(min(even, _MOST_TRIALS_IN_A_PIECE // len(recipe.trial_seeds)), 1)
    conditions = range(recipe.conditions)
    return [conditions[first : first + size] for first in conditions[::size]]


class _DaemonLost(Exception):
    """Its arguments are the worker that lost its daemon, and the cause."""


class _WorkerDaemon(WorkerPlugin):
    """A worker's connection to its daemon, made when first needed and shared by its threads."""

    def __init__(self, connect: Callable[[], Server]) -> None:
        self._connect = connect

    def setup(self, worker: Worker) -> None:
        self._lock = threading.Lock()
        self._server: Server | None = None
        self._graphs: dict[str, Graph] = {}
        self.ended: set[str] = set()
        self.jobs: dict[Job, str] = {}  # those under way, with their runs

    def teardown(self, worker: Worker) -> None:
        if self._server is not None:
            self.forget(self._server)

    def forget(self, server: Server) -> None:
        with self._lock:
            if self._server is server:
                self._server, self._graphs = None, {}
        server.close()

    def server(self) -> Server:
        with self._lock:
            self._server = self._server or self._connect()
            return self._server

    def graph(self, server: Server, digest: str, wiring: Connectome) -> Graph:
        with self._lock:
            if digest not in self._graphs:
                self._graphs[digest] = wiring._resident(server, "cluster")
            return self._graphs[digest]

    def end(self, run: str) -> None:
        """Stops the run's jobs. The daemon itself ends those of a lost worker, since they have no name."""
        self.ended.add(run)
        self._graphs = {}  # someone may delete them before the next run
        for job, its_run in self.jobs.copy().items():
            if its_run == run:
                with suppress(errors.NotFoundError):
                    job.delete()


def _daemon_of(worker: Worker, cluster: str) -> _WorkerDaemon:
    daemon = worker.plugins[cluster]
    assert isinstance(daemon, _WorkerDaemon)
    return daemon


def _identity(value: Any) -> Any:
    return value


def _run_piece(cluster: str, run: str, wiring: Connectome, recipe: Recipe, piece: range) -> list[CountSums]:
    daemon, server = _daemon_of(get_worker(), cluster), None

    def stop_if_ended(done: int) -> None:
        if run in daemon.ended:
            raise errors.ConflictError("the experiment was cancelled")

    jobs: list[Job] = []

    def started(job: Job) -> None:
        jobs.append(job)
        daemon.jobs[job] = run
        stop_if_ended(0)

    try:
        server = daemon.server()
        graph = daemon.graph(server, recipe.graph_digest, wiring)
        return run_conditions(graph, recipe, piece, stop_if_ended, started)
    # A daemon that came back without its state no longer finds the graph or the job.
    except (errors.DisconnectedError, errors.UnavailableError, errors.NotFoundError) as error:
        if server is not None and run not in daemon.ended:
            daemon.forget(server)
        raise _DaemonLost(get_worker().address, str(error)) from None
    finally:
        for job in jobs:
            del daemon.jobs[job]


def _end_run(cluster: str, run: str, dask_worker: Worker) -> None:
    _daemon_of(dask_worker, cluster).end(run)
