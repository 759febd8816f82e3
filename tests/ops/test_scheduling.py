"""Who gets the device. These compare shares of device time, which a loaded machine does not change."""

from contextlib import ExitStack

import pytest

import spiked
from tests.ops.helpers import login, stepping, usage, wait_for
from tests.ops.scenes import future, job_digest, small_graph, start_job, tick_network

SECOND = 10**9


def shares(users):
    """Of the next two seconds of device time."""
    start = [usage(user).device_time_ns for user in users]

    def spent():
        return [usage(user).device_time_ns - first for user, first in zip(users, start, strict=True)]

    wait_for(lambda: sum(spent()) > 2 * SECOND)
    times = spent()
    return [time / sum(times) for time in times]


@pytest.mark.parametrize("flood", ["steps", "jobs"])
def test_time_is_shared_by_user_not_by_request(start_daemon, flood):
    daemon = start_daemon("--threads", 1)
    modest, greedy = users = [login(daemon, user) for user in ("modest", "greedy")]
    graph = greedy.generate("graph", 5000, 50000)
    with ExitStack() as running:
        running.enter_context(stepping(modest.generate("graph", 5000, 50000).network(spiked.Tick())))
        for _ in range(10):
            if flood == "steps":
                running.enter_context(stepping(graph.network(spiked.Tick())))
            else:
                running.enter_context(graph.start_trials(spiked.Tick(), steps=10**9, trials=4))
        little, much = sorted(shares(users))
    assert much < 1.1 * little


def test_a_clock_that_cannot_be_served_is_refused_at_the_start(server):
    network = server.generate("graph", 100_000, 1_000_000).network(spiked.Tick())
    with pytest.raises(spiked.LimitError, match="cannot be served"):
        network.start_clock(100_000, speed=100_000)
    assert network.step().step == 1


def test_clocks_are_held_to_the_priority_quota(configured):
    daemon = configured("quota = { priority_percent = 1; };", "--threads", 1)
    graph = login(daemon, "ada").generate("graph", 20_000, 200_000)
    with pytest.raises(spiked.QuotaError, match="priority quota.*needs .*uses .*limited to 1%"):
        for _ in range(1000):
            graph.network(spiked.Tick()).start_clock(100, speed=0.05)


def test_work_spreads_over_several_devices(start_daemon, server, tmp_path):
    """The CPU stands in for each GPU."""
    (tmp_path / "cpu-as-gpu").touch()
    options = {"backend": "cuda", "env": {"SPIKED_FAULTS": str(tmp_path)}, "program": "spiked_with_hooks"}
    several = start_daemon("--device", 0, "--device", 1, **options).connect()
    graph, alone = small_graph(several), small_graph(server)
    networks = [tick_network(graph, None, seed) for seed in range(4)]
    assert sorted(network.info().device for network in networks) == [0, 0, 1, 1]
    assert [future(network) for network in networks] == [
        future(tick_network(alone, None, s)) for s in range(4)
    ]
    assert job_digest(start_job(graph, trials=40)) == job_digest(start_job(alone, trials=40))
