"""Kills a busy daemon at random moments, and exits nonzero if anything that it acknowledged is lost."""

import argparse
import json
import random
import sys
import tempfile
import time
import traceback
from collections import Counter
from pathlib import Path
from threading import Event, Thread

import psutil

from tests.ops.helpers import events
from tests.soak.rude import Rude
from tests.soak.scientist import Scientist
from tests.support.daemon import BACKEND, Daemon, is_sanitised

CALM_FRACTION = 0.25  # of the run, at its end, has no kills, so that a leak has time to show
MEMORY_SLACK = 16 << 20


class Run:
    def __init__(self, daemon, witness):
        self.daemon = daemon
        self.witness = witness
        self.kills = self.restarts = 0
        self.over = Event()
        self.failures = []

    def guard(self, work):
        try:
            work()
        except BaseException:
            self.failures.append(traceback.format_exc())
            self.over.set()

    def disrupt(self, chance, until):
        while not self.over.wait(chance.uniform(0.05, 3)) and time.monotonic() < until:
            assert self.daemon.process.poll() is None, "the daemon exited by itself"
            self.restart(gently=chance.random() < 0.1)

    def restart(self, gently):
        if gently:
            self.daemon.stop()
        else:
            self.kills += 1
            self.daemon.kill()
        self.daemon.start()
        self.restarts += 1

    def watch(self, until):
        """The least memory and descriptors in the second and the last quarter of the time."""
        process, samples = psutil.Process(self.daemon.pid), []
        while len(samples) < 8 or (time.monotonic() < until and not self.over.is_set()):
            samples.append((process.memory_info().rss, process.num_fds()))
            time.sleep(0.1)
        quarter = len(samples) // 4
        parts = samples[quarter : 2 * quarter], samples[-quarter:]
        return [[min(sample[column] for sample in part) for part in parts] for column in (0, 1)]


def soak(run, seconds, clients, seed, state):
    start = time.monotonic()
    scientists = [Scientist(run, f"user-{number}", seed + number) for number in range(clients)]
    everyone = [*scientists, Rude(run, seed)]
    threads = [Thread(target=run.guard, args=[client.work]) for client in everyone]
    for thread in threads:
        thread.start()
    try:
        run.disrupt(random.Random(seed), start + seconds * (1 - CALM_FRACTION))
        memory, descriptors = run.watch(start + seconds)
    finally:
        run.over.set()
        for thread in threads:
            thread.join()

    run.restart(gently=False)
    for scientist in scientists:
        run.guard(scientist.reconnect)
    # A sanitizer's own records grow as it runs, so there the resident size says nothing of the daemon.
    memory_grew = memory[1] > memory[0] + MEMORY_SLACK and not is_sanitised()
    if memory_grew or descriptors[1] > descriptors[0] + clients:
        run.failures.append(f"memory {memory} or descriptors {descriptors} grew")
    run.failures += map(
        str, events(run.daemon, "a file was set aside") + events(run.daemon, "storage failed")
    )
    with run.daemon.connect() as server:
        for thing in (*server.jobs(), *server.networks(), *server.graphs()):
            thing.delete()
    run.failures += [f"{path.name} was left behind" for path in state.glob("[0-9]*")]
    return {
        "backend": BACKEND,
        "seed": seed,
        "seconds": round(time.monotonic() - start),
        "kills": run.kills,
        "clean_restarts": run.restarts - run.kills,
        "memory_bytes": memory,
        "descriptors": descriptors,
        "done": dict(sorted(sum((client.tally for client in everyone), Counter()).items())),
        "failures": len(run.failures),
    }


def main():
    parser = argparse.ArgumentParser(prog="./dev soak", description=__doc__)
    parser.add_argument("seconds", type=float)
    parser.add_argument("--clients", type=int, default=8)
    parser.add_argument("--seed", type=int, default=random.randrange(2**31))
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        state, settings = Path(folder, "state"), Path(folder, "spiked.conf")
        settings.write_text('snapshot_seconds = 3; log_level = "warning";')
        with Daemon("--config", settings, state=state) as daemon, Daemon(backend="cpu") as witness:
            run = Run(daemon, witness)
            try:
                report = soak(run, options.seconds, options.clients, options.seed, state)
            finally:
                if run.failures or sys.exc_info()[0]:
                    print(*run.failures[:5], daemon.log()[-4000:], sep="\n", file=sys.stderr)
    print(json.dumps(report))
    return 1 if run.failures else 0


if __name__ == "__main__":
    sys.exit(main())
