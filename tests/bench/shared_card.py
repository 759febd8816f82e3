"""Many networks and several users on one card."""

import threading
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, contextmanager

import numpy as np

from tests.bench.closed_loops import loop_network
from tests.bench.figures import Figure
from tests.bench.rig import Skipped
from tests.bench.workloads import FLY
from tests.support import cases
from tests.support.daemon import Daemon

JOBS = ("sugar", "busy", "flywire-storm")


def resident(rig):
    """200 fly brains at once (20 on a CPU), stepped in turn."""
    flywire, count, turns = rig.workload("flywire"), 200 if rig.on_gpu else 20, [32, 32]
    solo = []
    for seed in range(count):
        with flywire.network(seed=seed) as network:
            solo.append(cases.run(network, [sum(turns)]))
    networks = [flywire.network(seed=seed) for seed in range(count)]
    pieces = [[network.step(steps, spikes=True).spikes for network in networks] for steps in turns]
    assert not any(network.info().parked for network in networks), "some were moved to host memory"
    assert [cases.digest(network, own) for network, *own in zip(networks, *pieces, strict=True)] == solo
    used = sum(network.info().device_bytes for network in networks) + flywire.graph.info().device_bytes
    yield Figure(f"{count} resident brains", used / 1e6, "MB", note="each matches its solo digest")


def connect_as(daemon, user):
    return daemon.connect(
        daemon.tcp_address, token=daemon.connect().issue_token(user).secret, retry_seconds=1
    )


@contextmanager
def repeating(*tasks):
    """Calls each task again and again, on a thread of its own. A task's failure is raised at the end."""
    stop = threading.Event()

    def repeat(task):
        while not stop.is_set():
            task()

    pool = ThreadPoolExecutor(len(tasks))
    running = [pool.submit(repeat, task) for task in tasks]
    try:
        yield
    finally:
        stop.set()
        pool.shutdown(wait=False)
    for task in running:
        task.result()


def fairness(rig):
    """Two busy users, of whom one sends ten times the requests."""
    with Daemon(backend=rig.backend, tcp=True) as daemon:
        tasks = []
        for user, count in (("modest", 1), ("greedy", 10)):
            flywire = rig.workload("flywire", connect_as(daemon, user))
            networks = [flywire.network(seed=seed) for seed in range(count)]
            steps = 16_384 if rig.on_gpu else 256
            tasks += [lambda network=network, steps=steps: network.step(steps) for network in networks]
        administrator = daemon.connect()

        def device_times():
            used = {entry.user: entry.device_time_ns for entry in administrator.usage().users}
            return np.array([used["modest"], used["greedy"]], float)

        with repeating(*tasks):
            time.sleep(0.5)
            before = device_times()
            time.sleep(rig.seconds)
            modest, greedy = (device_times() - before) / 1e9
    difference = 100 * abs(greedy - modest) / max(greedy, modest)
    note = f"{modest:.2f} s with one request in flight, {greedy:.2f} s with ten"
    yield Figure("two users' device time differs by", difference, "%", at_most=10, note=note)


@contextmanager
def endless_jobs(rig, server, names):
    """Runs a long job of each workload, and gives a function that tells how many trials each has finished."""
    with ExitStack() as stack:
        jobs = []
        for name in names:
            workload = rig.workload(name, server)
            trials = min(10_000_000, server.limits.trials)
            jobs.append(
                stack.enter_context(workload.start_trials(trials=trials, groups=[workload.graph.at([0])]))
            )
        cursors = dict.fromkeys(jobs, 0)

        def drain():
            # Unread results would stop a job. They are not decoded, to keep this process light.
            for job in jobs:
                cursors[job] = server.call(
                    read_job={"job": {"id": job.id}, "cursor": cursors[job]}
                ).next_cursor
            time.sleep(0.05)

        with repeating(drain):
            time.sleep(0.5)
            yield lambda: np.array([job.info().finished for job in jobs])


def trials_a_second(finished, action):
    before, start = finished(), time.perf_counter()
    result = action()
    return (finished() - before) / (time.perf_counter() - start), result


def paced_loop(rig, network, width):
    """A C client's round trips at 1 kHz."""
    arguments = (network.server.address, network.name, "visual", width, 1000 * rig.seconds, 1000)
    return rig.program("bench_round_trip", *arguments)["step"]


def loop_figure(label, latency, **target):
    note = f"median {latency['median_us']:.0f}, most {latency['max_us']:.0f}"
    return Figure(f"1 kHz loop beside {label}, 99th percentile", latency["p99_us"], "us", note=note, **target)


def disturbances(rig, server):
    """A large upload, and snapshots of a network that changes."""
    neurons, fan, random = FLY[0], 108, np.random.default_rng(4)
    indptr = np.arange(neurons + 1) * fan
    targets, weights = (
        random.integers(neurons, size=neurons * fan, dtype=np.uint32),
        np.ones(neurons * fan, np.int16),
    )
    network = rig.workload("flywire", server).network()

    def upload():
        server.upload(None, indptr, targets, weights).delete()

    def snapshot():
        network.step(1)
        network.save()
        time.sleep(0.2)

    return upload, snapshot


def tenants(rig):
    """A 1 kHz loop for --seconds beside another user's jobs, uploads and snapshots."""
    with Daemon(backend=rig.backend, tcp=True, state=rig.scratch / "tenants") as daemon:
        network, width = loop_network(rig.workload("flywire", daemon.connect()))
        other = connect_as(daemon, "other")
        tasks = disturbances(rig, other)
        with endless_jobs(rig, other, JOBS) as finished:
            alone, _ = trials_a_second(finished, lambda: time.sleep(min(rig.seconds, 10)))
            with repeating(*tasks):
                beside, latency = trials_a_second(finished, lambda: paced_loop(rig, network, width))
    yield loop_figure("another user", latency, at_most=1000)
    for name, before, after in zip(JOBS, alone, beside, strict=True):
        if before:
            note = f"{before:,.1f} to {after:,.1f} trials a second"
            yield Figure(
                f"speed that the {name} job keeps", 100 * after / before, "%", at_least=50, note=note
            )


def second_process(rig):
    """The same loop while another process, a second daemon, runs those jobs on the card."""
    if not rig.on_gpu:
        raise Skipped("needs a GPU")
    network, width = loop_network(rig.workload("flywire"))
    with Daemon(backend="cuda") as second, endless_jobs(rig, second.connect(), JOBS) as finished:
        alone, _ = trials_a_second(finished, lambda: time.sleep(min(rig.seconds, 10)))
        beside, latency = trials_a_second(finished, lambda: paced_loop(rig, network, width))
    yield loop_figure("a second process", latency)
    yield Figure("speed that its slowest job keeps", 100 * min(beside / alone), "%")
