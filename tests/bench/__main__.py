"""Measures speed and memory. Prints a table and then, as the last line, the same figures as JSON."""

import argparse
import json
import os
import signal
import sys
import time
import traceback
from pathlib import Path

from tests.bench import (
    against_brian2,
    against_nest,
    batches,
    brian2_peers,
    closed_loops,
    daemon_load,
    descriptions,
    many_runs,
    pynn_microcircuit,
    scaling,
    shared_card,
    single_runs,
    watching,
)
from tests.bench.figures import Table
from tests.bench.rig import Rig, Skipped

USUAL = (
    single_runs.tick,
    single_runs.reference,
    single_runs.load,
    single_runs.exp_lif,
    batches.trials,
    batches.runaway,
    closed_loops.round_trip,
    closed_loops.clocked,
    closed_loops.learning,
    closed_loops.readout,
    daemon_load.journal,
    daemon_load.pings,
    shared_card.resident,
    shared_card.fairness,
    scaling.tenfold,
    descriptions.microcircuit,
    descriptions.general,
)
LONG = (
    shared_card.tenants,
    shared_card.second_process,
    single_runs.moving,
    many_runs.variants,
    many_runs.many_loops,
    scaling.dense,
    scaling.plot,
    against_brian2.brian2,
    brian2_peers.brian2_peers,
    against_nest.nest,
    pynn_microcircuit.pynn,
    single_runs.parquet,
    watching.view,
)
BY_NAME = {benchmark.__name__: benchmark for benchmark in USUAL + LONG}


def parse_arguments():
    parser = argparse.ArgumentParser(prog="./dev bench", description=__doc__)
    parser.add_argument("names", nargs="*", metavar="NAME", help="benchmarks to run, or all; see --list")
    parser.add_argument("--list", action="store_true", help="describe the benchmarks")
    parser.add_argument("--backend", choices=("cpu", "cuda"), default=os.environ.get("SPIKED_TEST_BACKEND"))
    parser.add_argument("--seconds", type=int, default=3, help="length of each timed loop (default: 3)")
    parser.add_argument("--timeout", type=int, default=300, help="seconds before a benchmark is given up")
    parser.add_argument("--output", type=Path, help="a folder for bench.json and the plot")
    arguments = parser.parse_args()
    for name in set(arguments.names) - {"all", *BY_NAME}:
        parser.error(f"there is no benchmark {name!r}; choose from all, {', '.join(BY_NAME)}")
    if arguments.seconds < 1 or arguments.timeout < 1:
        parser.error("--seconds and --timeout must be at least 1")
    return arguments


def give_up(*_):
    raise TimeoutError("the benchmark ran past --timeout")


def run(benchmark, rig, table, timeout):
    """Adds the benchmark's figures to the table. Its failure spoils no other."""
    name, start = benchmark.__name__, time.perf_counter()
    # It repeats, because tidying up can hang on the same daemon.
    signal.setitimer(signal.ITIMER_REAL, timeout, 2)
    try:
        for figure in benchmark(rig):
            table.add(name, figure)
        rig.tidy()
    except Skipped as reason:
        table.note("skipped", name, str(reason))
    except Exception as error:
        signal.setitimer(signal.ITIMER_REAL, 0)
        traceback.print_exc()
        print(rig.abandon_daemon(), file=sys.stderr)
        table.note("failed", name, f"{type(error).__name__}: {error}")
    signal.setitimer(signal.ITIMER_REAL, 0)
    table.record["benchmark_seconds"][name] = round(time.perf_counter() - start, 1)


def main():
    arguments = parse_arguments()
    if arguments.list:
        for name, benchmark in BY_NAME.items():
            print(f"{'*' if benchmark in USUAL else ' '} {name:15} {benchmark.__doc__}")
        print("* run when none is named")
        return 0
    chosen = USUAL + LONG if "all" in arguments.names else [BY_NAME[name] for name in arguments.names]
    if arguments.output:
        arguments.output.mkdir(parents=True, exist_ok=True)

    signal.signal(signal.SIGALRM, give_up)
    with Rig(arguments.backend, arguments.seconds, arguments.output or Path()) as rig:
        table = Table(rig.description(), judged=rig.on_gpu and rig.shared is not None)
        for benchmark in chosen or USUAL:
            run(benchmark, rig, table, arguments.timeout)
            if arguments.output:
                (arguments.output / "bench.json").write_text(json.dumps(table.record, indent=1))
    print(json.dumps(table.record))
    return 1 if table.record["failed"] else 0


if __name__ == "__main__":
    sys.exit(main())
