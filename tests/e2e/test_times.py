"""Wherever steps are wanted, `ms(...)` gives the same."""

import numpy as np
import pytest

import spiked
from spiked import ms


def run(graph, time):
    some = graph.all[:20]
    inputs = {
        "frames": spiked.Drive(
            some, np.outer([0, 20, 9], np.ones(20)), frame_steps=time(30), origin=time(17)
        ),
        "pulse": spiked.Pulse(some, 30, period=time(70), on_steps=time(23), origin=time(11)),
        "events": spiked.Events(graph.all[30:33], time([12, 13, 290]), 20),
    }
    network = graph.network(spiked.ExpLIF(), inputs=inputs, first_step=time(7))
    assert network.change({"pulse": 90}, at=time(103), expires_after=time(57)).steps == [103]
    changes = [spiked.Change("frames", 40, at=time(201), expires_after=time(3)), spiked.Reward(1, at=time(9))]
    result = network.step(time(301), changes=changes, traces=graph.all[15:35], trace_every=time(3))
    landed = [frame.send({"pulse": 1}, at=time(999)).steps for frame in network.loop(time(13), periods=2)]
    with network.start_clock(time(100), paused=True) as clock:
        period = clock.info().period_steps
    return result.traces.steps, result.traces.values, landed, network.now, period


def test_every_time_may_be_in_ms(server):
    graph = server.generate("graph", 50, 300)
    in_steps = run(graph, lambda steps: steps)
    assert in_steps[2:] == ([[999], [999]], 334, 100)
    np.testing.assert_equal(run(graph, lambda steps: ms(np.multiply(steps, 0.1))), in_steps)


@pytest.mark.parametrize("time", [0.15, -1, np.nan, np.inf, 1e300])
def test_a_time_between_steps_is_refused(server, time):
    network = server.generate("graph", 50, 300).network(spiked.ExpLIF())
    with pytest.raises(spiked.InvalidError, match=r"steps: .* ms is not a whole number of steps of 0\.1 ms"):
        network.step(ms(time))
    assert network.now == 0
