"""What a page of the viewer costs the network that it shows, and the bytes that it gets.

On a GPU, the same steps are timed with and without a page, by turns. On a CPU that would measure the
machine's other work. So two daemons run them at once on one core, and their CPU times are compared. The page
and the viewer then keep time by the watched daemon's CPU time, as if that had the core to itself.
"""

import ctypes
import math
import os
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, contextmanager
from statistics import median, quantiles
from types import SimpleNamespace
from unittest import mock

from tests.bench.figures import Figure
from tests.bench.rig import require_module
from tests.support.daemon import Daemon
from tests.support.networks import ALL_FIRE, eventually

FRAME_SECONDS = 0.05  # as in the page
RUN_SECONDS = 1


@contextmanager
def watched(network, clock=time.monotonic):
    """Gives a viewer, and a page on it that draws in no time."""
    from spiked.view import _feed, _watched
    from tests.support.page import Page

    closing, timer = threading.Event(), SimpleNamespace(monotonic=clock)

    def ask():
        due = clock()
        while not closing.wait(max(due - clock(), 0.002)):
            if clock() >= due:
                due = clock() + FRAME_SECONDS
                page.frame()

    with (
        mock.patch.object(_feed, "time", timer),
        mock.patch.object(_watched, "time", timer),
        network.view(browser=False) as viewer,
        Page(viewer.address) as page,
        ThreadPoolExecutor() as pool,
    ):
        page.frame()
        asking = pool.submit(ask)
        try:
            yield viewer, page
        finally:
            closing.set()
        asking.result()
    assert page.activity["active"], "the page saw no spike"
    eventually(lambda: not network.server.streams())


def cpu_clock(daemon):
    clock = ctypes.c_int()
    assert ctypes.CDLL(None).clock_getcpuclockid(daemon.pid, ctypes.byref(clock)) == 0
    return lambda: time.clock_gettime(clock.value)


def timed(network, clock, steps):
    start = clock()
    network.step(steps)
    return clock() - start


def steps_of_a_run(network, clock):
    steps = 100
    while (seconds := timed(network, clock, steps)) < RUN_SECONDS / 4:
        steps *= 3
    return math.ceil(steps * RUN_SECONDS / seconds)


def by_turns(workload, pairs):
    """Yields the seconds of a step, alone and watched."""
    with workload.network() as network:
        steps = steps_of_a_run(network, time.monotonic)
        for _ in range(pairs):
            network.reset()
            alone = timed(network, time.monotonic, steps)
            network.reset()
            with watched(network):
                yield alone / steps, timed(network, time.monotonic, steps) / steps


def side_by_side(workloads, clocks, pairs):
    """Likewise. The daemons swap parts, in case one has better memory."""
    with workloads[0].network() as first, workloads[1].network() as second, ThreadPoolExecutor() as pool:
        twins = [(first, clocks[0]), (second, clocks[1])]
        steps = steps_of_a_run(*twins[0])
        for _ in range(pairs):
            twins.reverse()
            first.reset()
            second.reset()
            with watched(*twins[1]):
                yield tuple(pool.map(lambda twin: timed(*twin, steps) / steps, twins))


def busiest_second(network, seconds):
    """In MB, of a page that opens while the viewer runs the network at top speed."""
    with watched(network) as (viewer, page):
        viewer.run(math.inf)
        time.sleep(seconds)
    replies = page.replies
    return max(sum(size for at, size in replies if start <= at < start + 1) for start, _ in replies) / 1e6


def view(rig):
    """The speed that the fly loses to a page of the viewer, and that page's bytes."""
    require_module("aiohttp")
    pairs, pinned = 2 * rig.seconds, ("taskset", "-c", str(max(os.sched_getaffinity(0))))
    with ExitStack() as running:
        daemons = (
            [] if rig.on_gpu else [Daemon("--threads", 1, backend="cpu", prefix=pinned) for _ in range(2)]
        )
        servers = [running.enter_context(daemon).connect() for daemon in daemons]
        for name in ("flywire", "sugar", "flywire-storm"):
            if rig.on_gpu:
                runs = list(by_turns(rig.workload(name), pairs))
            else:
                workloads = [rig.workload(name, server) for server in servers]
                runs = list(side_by_side(workloads, [*map(cpu_clock, daemons)], pairs))
            low, middle, high = quantiles([100 * (1 - a / b) for a, b in runs], method="inclusive")
            alone = 1e6 * median(seconds for seconds, _ in runs)
            note = f"quartiles {low:.1f} and {high:.1f}; {alone:,.2f} us a step alone"
            yield Figure(f"speed lost to a page, {name}", middle, "%", at_most=5, note=note)

    fly = rig.workload("flywire")
    for label, network in (("flywire", fly.network()), ("every neuron firing", fly.graph.network(ALL_FIRE))):
        yield Figure(
            f"a page's busiest second, {label}", busiest_second(network, rig.seconds), "MB", at_most=2
        )
