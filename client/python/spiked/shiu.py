"""A stand-in for `model.py` of Shiu et al. 2024: `from spiked.shiu import run_exp, default_params`.

Experiments run on the daemon that `spiked.connect()` finds or, if there is none, on a private one.
"""

from __future__ import annotations

import atexit
import copy
import hashlib
import os
import time
import warnings
from collections.abc import Iterable, Mapping
from contextlib import ExitStack
from pathlib import Path
from typing import Any

import numpy as np

from spiked import ExpLIF, Graph, InvalidError, Server, Trials
from spiked._arguments import by_name, file_path, flag, instance, real
from spiked._extras import require
from spiked._local import found_or_local
from spiked._recordings import recordings
from spiked._spike_tables import metadata
from spiked.importing import read_connectome
from spiked.selection import resolve

__all__ = ["default_params", "run_exp"]

_brian2 = require("brian2", "shiu")
_UNITS = {
    **dict.fromkeys(("t_run", "t_mbr", "tau", "t_rfc", "t_dly"), _brian2.ms),
    **dict.fromkeys(("v_0", "v_rst", "v_th", "w_syn"), _brian2.mV),
    **dict.fromkeys(("r_poi", "r_poi2"), _brian2.Hz),
}
_PAPER = ExpLIF()
_NUMBERS = {
    "t_run": 1000,
    "n_run": 30,
    "v_0": _PAPER.rest,
    "v_rst": _PAPER.reset,
    "v_th": _PAPER.threshold,
    "t_mbr": _PAPER.tau_m_ms,
    "tau": _PAPER.tau_s_ms,
    "t_rfc": _PAPER.refractory_ms,
    "t_dly": _PAPER.delay_ms,
    "w_syn": _PAPER.per_synapse,
    "r_poi": 150,
    "r_poi2": 0,
    "f_poi": 250,
}
_EQUATIONS = {
    "eqs": "dv/dt = (v_0 - v + g) / t_mbr : volt (unless refractory)\n"
    "dg/dt = -g / tau : volt (unless refractory)\n"
    "rfc : second\n",
    "eq_th": "v > v_th",
    "eq_rst": "v = v_rst; w = 0; g = 0 * mV",
}
_DEFAULTS = {name: number * _UNITS.get(name, 1) for name, number in _NUMBERS.items()} | _EQUATIONS

default_params: dict[str, Any] = copy.deepcopy(_DEFAULTS)
"""The paper's parameters as Brian2 quantities. Change them in place, or pass a changed copy."""


def run_exp(
    exp_name: str,
    neu_exc: Iterable[int],
    path_res: str | os.PathLike[str],
    path_comp: str | os.PathLike[str],
    path_con: str | os.PathLike[str],
    params: Mapping[str, Any] = default_params,
    neu_slnc: Iterable[int] = (),
    neu_exc2: Iterable[int] = (),
    n_proc: int = -1,
    force_overwrite: bool = False,
    *,
    seed: int | None = None,
    server: Server | None = None,
) -> None:
    """Drive `neu_exc` at `r_poi` and `neu_exc2` at `r_poi2`, silence `neu_slnc`, and save the spikes.

    They go to `path_res/exp_name.parquet`; if that exists, nothing is run unless `force_overwrite`.
    The `seed` comes from `exp_name` by default. `n_proc` is the threads of a private daemon.
    """
    path_comp, path_con = file_path(path_comp, "path_comp"), file_path(path_con, "path_con")
    output = file_path(path_res, "path_res") / f"{exp_name}.parquet"
    if not flag(force_overwrite, "force_overwrite") and output.is_file():
        print(f"{exp_name}: skipped, since {output} exists (force_overwrite=True runs it again)")
        return
    started, values = time.monotonic(), _numbers(params)
    if seed is None:
        seed = int.from_bytes(hashlib.sha256(str(exp_name).encode()).digest()[:8], "little")
    server = _session.server(real(n_proc, "n_proc")) if server is None else instance(server, Server, "server")
    graph = _session.graph(server, path_comp, path_con)
    drives = [
        (resolve(graph, neu_exc, "neu_exc"), values["r_poi"]),
        (resolve(graph, neu_exc2, "neu_exc2"), values["r_poi2"]),
    ]
    silenced = graph.at(resolve(graph, neu_slnc, "neu_slnc"))
    output.parent.mkdir(parents=True, exist_ok=True)
    trials = graph.trials(
        _model(values),
        poisson={graph.at(positions): rate for positions, rate in drives if len(positions)},
        silenced=silenced,
        seconds=values["t_run"] / 1000,
        trials=int(values["n_run"]),
        seed=seed,
        counts=False,
        spikes=True,
    )
    count = _write(trials, str(exp_name), seed, output)
    print(
        f"{exp_name}: {count:,} spikes in {len(trials)} trials, {time.monotonic() - started:.1f} s: {output}"
    )


def _statements(code: object) -> set[str]:
    """Without spaces, comments or order. The paper's reset has `w = 0`, which does nothing."""
    lines = [line.partition("#")[0] for line in str(code).splitlines()]
    return {"".join(part.split()) for line in lines for part in line.split(";")} - {"", "w=0"}


def _numbers(params: Mapping[str, Any]) -> dict[str, float]:
    """The parameters in ms, mV and Hz."""
    given = {**_DEFAULTS, **dict(by_name(params, "params"))}
    for name, paper in _EQUATIONS.items():
        if _statements(given[name]) != _statements(paper):
            raise InvalidError(f"params[{name!r}] differs from the paper's, and spiked runs only {paper!r}")
    if unknown := sorted(map(repr, given.keys() - _DEFAULTS.keys())):
        warnings.warn(f"these params have no effect: {', '.join(unknown)}", stacklevel=3)
    numbers = {name: _in_unit(given[name], _UNITS.get(name, 1), f"params[{name!r}]") for name in _NUMBERS}
    if not numbers["n_run"].is_integer():
        raise InvalidError(f"params['n_run'] is {given['n_run']!r}, not a whole number")
    return numbers


def _in_unit(value: Any, unit: Any, name: str) -> float:
    if np.ndim(value) or isinstance(value, str | None) or not _brian2.have_same_dimensions(value, unit):
        wanted = "a plain number" if isinstance(unit, int) else f"one quantity, such as 1 * {unit}"
        raise InvalidError(f"{name} is {value!r}, but must be {wanted}")
    return float(f"{float(value / unit):.14g}")  # undoes the rounding of the trip through SI units


def _model(values: Mapping[str, float]) -> ExpLIF:
    return ExpLIF(
        dt_ms=_in_unit(_brian2.defaultclock.dt, _brian2.ms, "defaultclock.dt"),
        tau_m_ms=values["t_mbr"],
        tau_s_ms=values["tau"],
        rest=values["v_0"],
        reset=values["v_rst"],
        threshold=values["v_th"],
        refractory_ms=values["t_rfc"],
        delay_ms=values["t_dly"],
        per_synapse=values["w_syn"],
        per_event=values["w_syn"] * values["f_poi"],
    )


def _write(trials: Trials, exp_name: str, seed: int, output: Path) -> int:
    """Rows go by trial, then neuron, then time. The file appears whole, or a later run would skip it."""
    pa, parquet = require("pyarrow", "data"), require("pyarrow.parquet", "data")
    columns = {"t": pa.float64(), "trial": pa.int64(), "flywire_id": pa.int64(), "exp_name": pa.string()}
    about = {"seed": str(seed), "graph_digest": trials.graph.digest, **metadata(recordings(trials))}
    schema = pa.schema(columns, about)
    tables = []
    for trial in trials:
        spikes = trial.spikes
        order = np.argsort(spikes.indices, kind="stable")
        times = spikes.steps[order] * (spikes.dt_ms * 0.001)  # as Brian2 rounds them
        repeated = [pa.repeat(value, len(order)) for value in (trial.trial, exp_name)]
        tables.append(
            pa.table([times, repeated[0], spikes.ids[order], repeated[1]], list(columns)).cast(schema)
        )
    partial = output.with_name(f"{output.name}.{os.getpid()}.partial")
    try:
        parquet.write_table(pa.concat_tables(tables), partial, compression="brotli", compression_level=4)
        partial.replace(output)
    finally:
        partial.unlink(missing_ok=True)
    return sum(map(len, tables))


class _Session:
    """Scripts call run_exp thousands of times, so the daemon and the last graph are kept."""

    def __init__(self) -> None:
        self._server: Server | None = None
        self._graph: Graph | None = None
        self._files: object = None
        self._open = ExitStack()

    def server(self, threads: float) -> Server:
        if self._server is None:
            server = found_or_local(threads=int(threads) if threads > 0 else None)
            self._server = self._open.enter_context(server)
        return self._server

    def graph(self, server: Server, completeness: Path, connectivity: Path) -> Graph:
        stats = [path.stat() for path in (completeness, connectivity)]
        files = [(stat.st_dev, stat.st_ino, stat.st_size, stat.st_mtime_ns) for stat in stats]
        if self._graph is None or files != self._files or self._graph not in server.graphs():
            # The paper's code takes these three columns, whatever the others say.
            connectome = read_connectome(
                connectivity,
                completeness,
                source="Presynaptic_Index",
                target="Postsynaptic_Index",
                count="Excitatory x Connectivity",
                keep_order=True,
            )
            self._graph, self._files = connectome._resident(server, "shiu"), files
        return self._graph

    def close(self) -> None:
        self._server = self._graph = None
        self._open.close()


_session = _Session()
atexit.register(_session.close)
