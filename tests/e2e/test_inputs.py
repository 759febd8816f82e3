"""When inputs take effect, and in which order."""

import numpy as np
import pytest

import spiked
from tests.support.networks import FOR_EVER, eventually, wired

# Each neuron fires exactly on the steps on which it gets an input of 1.
MIRROR = spiked.Tick(kicks=0, baseline_max=0, decay=1, refractory=0)


@pytest.fixture
def network(server):
    return wired(server, 3).network(MIRROR)


def firing(network, steps):
    return network.step(steps, spikes=True).spikes.steps.tolist()


def test_changes_land_on_their_step(network):
    assert network.change({"in": spiked.Drive([0], 1)}, at=3) == ([3], 0)
    network.change({"in": 0}, at=5)
    network.change({"in": 1}, at=8)
    network.change({"in": None}, at=9)
    assert network.info().pending_changes == 4
    assert firing(network, 20) == [3, 4, 8]


@pytest.mark.parametrize(("origin", "expected"), [(None, [13, 14, 18, 19]), (0, [15, 16, 20, 21])])
def test_a_pattern_begins_when_it_lands_unless_it_has_an_origin(server, origin, expected):
    drive = spiked.Drive([0], [[1], [1], [0], [0], [0]], origin=origin)
    for pattern in (drive, spiked.Pulse([0], 1, period=5, on_steps=2, origin=origin)):
        network = wired(server, 1).network(MIRROR)
        network.step(4)
        network.change({"in": pattern}, at=13)
        assert firing(network, 18) == expected


def test_an_input_expires_until_it_is_renewed(network):
    network.change({"in": spiked.Drive([0], 1)}, at=2, expires_after=3)
    assert firing(network, 10) == [2, 3, 4]
    assert network.info().inputs[0].expired
    network.change({"in": 1}, expires_after=2)
    network.change({"in": 1}, at=11, expires_after=2)
    assert firing(network, 10) == [10, 11, 12]


def test_a_late_change_is_refused_or_applied_as_chosen(network):
    network.step(10)
    with pytest.raises(spiked.LateError):
        network.schedule([spiked.Change("a", spiked.Drive([0], 1), at=step) for step in (12, 9)])
    assert firing(network, 5) == []
    assert network.change({"a": spiked.Drive([0], 1)}, at=9, apply_late=True, expires_after=1) == ([15], 1)
    assert firing(network, 5) == [15]


def test_drives_apply_in_the_order_created_and_events_after_them(server):
    # In F32, a quarter is lost beside 2^30, so it only survives if it is added last.
    graph = wired(server, 1)
    up, down, quarter = spiked.Drive([0], 2.0**30), spiked.Pulse([0], -(2.0**30)), spiked.Drive([0], 0.25)

    def membrane(inputs, redefined=None):
        network = graph.network(MIRROR, inputs=inputs)
        network.step(inputs=redefined)
        return network.state()["membrane"][0]

    assert membrane({"z": up, "y": down, "x": quarter}) == 0.25
    assert membrane({"x": quarter, "z": up, "y": down}) == 0
    assert membrane({"x": quarter, "z": up, "y": down}, {"x": quarter}) == 0
    assert membrane({"x": spiked.Events([0], [0], 0.25), "z": up, "y": down}) == 0.25


def test_a_million_events_are_all_delivered(server):
    size, steps = 1000, 1000
    order = np.random.default_rng(0).permutation(size * steps)
    graph = wired(server, size)
    events = spiked.Events(graph.at(order % size), order // size * 2, 1)
    result = graph.network(MIRROR, inputs={"events": events}).step(2 * steps + 10, spikes=True, counts=True)
    assert (result.counts == steps).all()
    assert result.spikes.per_step.tolist() == [size, 0] * steps + [0] * 10


def test_events_in_the_past_are_refused_whole(network):
    network.step(5)
    with pytest.raises((spiked.LateError, spiked.InvalidError)):
        network.change({"events": spiked.Events([0, 1], [7, 4], 1)})
    assert firing(network, 5) == []


def test_a_change_does_not_wait_for_a_running_step(network, background):
    running = background(network.step, FOR_EVER, counts=True)
    eventually(lambda: network.now)
    (landed,) = network.change({"in": spiked.Drive([1], 1)}).steps
    eventually(lambda: network.now > landed)
    reached = network.cancel()
    assert running.exception().partial.counts.tolist() == [0, reached - landed, 0]
