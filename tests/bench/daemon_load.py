"""What the journal costs a closed loop, and what one user's load costs another's requests."""

import statistics
import time
from threading import Thread

import spiked
from spiked.v1 import network_pb2
from tests.bench.closed_loops import loop_network
from tests.bench.figures import Figure
from tests.support.daemon import Daemon


def journal(rig):
    """The closed loop's round trip with and without a state folder, by turns."""
    rounds = 5_000 if rig.on_gpu else 1_000
    with Daemon(backend=rig.backend, state=rig.scratch / "journaled") as stored:
        loops = [loop_network(rig.workload("flywire", server)) for server in (rig.server, stored.connect())]

        def median_us(network, width):
            arguments = network.server.address, network.name, "visual", width, rounds
            return rig.program("bench_round_trip", *arguments)["step"]["median_us"]

        turns = [[median_us(*loop) for loop in loops] for _ in range(5)]
    plain, journaled = map(statistics.median, zip(*turns, strict=True))
    note = f"{plain:.1f} to {journaled:.1f} us; {loops[0][1]:,} values a step"
    yield Figure(
        "the journal adds to a round trip", 100 * (journaled / plain - 1), "%", at_most=10, note=note
    )


def pings_during(server, work):
    """The microseconds of each echo, a millisecond apart."""
    thread, times = Thread(target=work), []
    thread.start()
    while thread.is_alive():
        begin = time.perf_counter()
        server.call(echo={})
        times.append(1e6 * (time.perf_counter() - begin))
        time.sleep(0.001)
    return times


def pings(rig):
    """Another user's echoes beside 1,000 streams, and beside a million pending changes."""
    other = rig.daemon.connect(token=rig.server.issue_token("other").secret)
    idle = statistics.median(pings_during(other, lambda: time.sleep(1)))
    network = rig.workload("flywire").network()
    streams = [network.subscribe(network.graph.at([k, k + 1]), buffer_bytes=1 << 20) for k in range(1000)]
    beside = statistics.median(pings_during(other, lambda: network.step(20_000 if rig.on_gpu else 1_000)))
    note = f"{idle:.0f} to {beside:.0f} us, from Python"
    yield Figure("median ping beside 1,000 streams, against idle", beside / idle, "x", at_most=2, note=note)
    for stream in streams:
        stream.close()

    small = rig.server.generate(None, 100, 1000)
    network = small.network(spiked.Tick(), inputs={"d": spiked.Pulse([1], 0.1)})
    one = network_pb2.ChangeInputs(changes=[{"at_step": 100, "reward": 0.5}]).SerializeToString()
    request = network_pb2.ChangeInputs.FromString(one * 10_000)
    request.network.id = network.id

    def use_them():
        for _ in range(100):
            rig.server.call(change_inputs=request)
        network.change({"d": 0.3}, at=50)
        network.fork().delete()
        network.reset()

    worst = max(pings_during(other, use_them)) / 1000
    note = "while they are queued, added to, forked, deleted and dropped"
    yield Figure("slowest ping beside a million pending changes", worst, "ms", at_most=20, note=note)
