"""What benchmarks share: a daemon, graphs loaded once, and the C programs that do the timing."""

import importlib.util
import json
import os
import subprocess
import tempfile
from contextlib import suppress
from pathlib import Path

import numpy as np

from tests.bench import workloads
from tests.support import cases
from tests.support.daemon import BIN, Daemon


class Skipped(Exception):
    """This machine cannot run the benchmark."""


def require_module(name):
    if importlib.util.find_spec(name) is None:
        raise Skipped(f"needs the Python package {name}")


def last_json(*command, **options):
    """Runs a program whose last line of output is a JSON object."""
    output = subprocess.run(list(map(str, command)), stdout=subprocess.PIPE, check=True, **options).stdout
    return json.loads(output.splitlines()[-1])


class Rig:
    """Starts its daemon on first use, and again after one was abandoned."""

    def __init__(self, backend, seconds, output):
        self.backend, self.seconds, self.output = backend, seconds, output
        self.shared = os.environ.get("SPIKED_SHARED") or None
        self._scratch = tempfile.TemporaryDirectory(prefix="spiked-bench-")
        self.scratch = Path(self._scratch.name)
        self._daemon = None

    def __enter__(self):
        return self

    def __exit__(self, *exception):
        self.abandon_daemon()
        self._scratch.cleanup()

    @property
    def daemon(self):
        if self._daemon is None:
            self._daemon = Daemon(backend=self.backend)
            self._server = self._daemon.connect(retry_seconds=1)
            self._graphs = {}
        return self._daemon

    @property
    def server(self):
        return self.daemon and self._server

    @property
    def on_gpu(self):
        return self.server.backend == "cuda"

    def abandon_daemon(self):
        """Ends the daemon, whatever state it is in, and returns its latest complaints."""
        daemon, self._daemon = self._daemon, None
        if daemon is None:
            return ""
        daemon.kill()
        log = "\n".join(line for line in daemon.log().splitlines() if '"info"' not in line)[-2000:]
        with suppress(AssertionError):
            daemon.close()
        return log

    def tidy(self):
        for thing in (*self.server.jobs(), *self.server.networks()):
            thing.delete()

    def description(self):
        info = self.server.info()
        real = "FlyWire v783, pairs with five or more synapses, edges within a hemisphere only"
        return {
            "version": info.version,
            "backend": info.backend,
            "devices": ", ".join(device.name for device in info.devices),
            "cores": os.cpu_count(),
            "data": real if self.shared else "generated, of the fly's size (SPIKED_SHARED is not set)",
        }

    def workload(self, name, server=None):
        """A reference case or, without the reference data, its like on a generated graph."""
        server = server or self.server
        loaded = self._graphs if server is self.server else {g.name: g for g in server.graphs()}
        if not self.shared:
            if "fly" not in loaded:
                loaded["fly"] = server.generate("fly", *workloads.FLY)
            return workloads.generated(loaded["fly"], name)
        case, expected = cases.reference(self.shared, workloads.MODELS[name], name)
        if "fly" not in loaded:
            loaded["fly"] = cases.upload(server, case, "fly")
        return workloads.of_case(loaded["fly"], case, expected)

    def program(self, name, *arguments):
        return last_json(BIN / name, *arguments)

    def repeats(self):
        """Timed runs after the warm-up. On a CPU, the first run is slow enough to be timed itself."""
        return 7 if self.on_gpu else 0

    def time_steps(self, workload, network, returning="counts"):
        """The median seconds, at a C client, of the whole run from its first step, and its spikes."""
        arguments = network.server.address, network.name, workload.steps, returning, self.repeats()
        result = self.program("bench_step", *arguments)
        network.refresh()  # the program has reset it
        workload.check(result["spikes"])
        return result["seconds"], result["spikes"]

    def time_run(self, workload, returning="counts"):
        with workload.network() as network:
            return self.time_steps(workload, network, returning)

    def time_batch(self, workload, trials):
        """Likewise for a batch of the workload's Poisson input. A long one is run only once."""
        driven, path = workload.options["inputs"]["driven"], self.scratch / "driven"
        workload.graph.indices(driven.neurons).astype(np.uint32).tofile(path)
        arguments = (
            workload.graph.name,
            path,
            driven.rates_hz,
            workload.steps,
            trials,
            workload.options["seed"],
        )
        result = self.program("bench_batch", self.daemon.address, *arguments, self.repeats())
        workload.check_batch(trials, result["spikes"])
        return result["seconds"], result["spikes"]
