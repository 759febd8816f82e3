"""Changes that are scheduled ahead, and how they meet those already pending."""

import pytest

from tests.daemon.wire import array, error_code, ref, result, values
from tests.support.networks import FOR_EVER, QUIET, eventually, wired


def define(neurons, amount=0.0, **change):
    drive = {"values": array([amount], "f8")}
    return {"define": {"name": "x", "neurons": {"indices": array(neurons, "u4")}, "drive": drive}, **change}


def update(amounts, **change):
    return {"update": {"name": "x", "values": array(amounts, "f4")}, **change}


@pytest.fixture
def quiet(server):
    return wired(server, 4).network(QUIET)


@pytest.fixture
def change(wire, quiet):
    return lambda *changes: wire.ask(change_inputs={"network": ref(quiet), "changes": changes})


def fired(wire, network, steps):
    """Pairs of step and neuron."""
    spikes = wire.call(
        step={"network": ref(network), "steps": steps, "outputs": {"spikes": {"all": True}}}
    ).outputs.spikes
    steps = [
        spikes.first_step + step
        for step, count in enumerate(values(spikes.per_step, "u4"))
        for _ in range(count)
    ]
    return list(zip(steps, values(spikes.neurons, "u4").tolist(), strict=True))


def test_changes_land_by_step_and_then_in_the_order_sent(wire, quiet, change):
    landed = result(change(update([0, 9], at_step=20, expires_after=1), define([0, 1], at_step=5)))
    assert landed.steps == [20, 5]
    result(change(update([9, 0], at_step=10), update([0, 9], at_step=10, expires_after=1)))
    result(change(update([9, 0], at_step=20, expires_after=1)))
    assert fired(wire, quiet, 30) == [(10, 1), (20, 0)]


@pytest.mark.parametrize("spoiler", [{"remove": "x", "at_step": 7}, define([0, 1, 2], at_step=7)])
def test_a_change_that_would_spoil_a_pending_one_is_refused(wire, quiet, change, spoiler):
    result(change(define([0, 1]), update([0, 9], at_step=10, expires_after=1)))
    response = change(spoiler)
    assert error_code(response) == "CONFLICT"
    assert "pending at step 10" in response.error.message
    assert fired(wire, quiet, 20) == [(10, 1)]


def test_an_update_needs_its_input_to_exist_at_its_step(quiet, change):
    result(change(define([0], at_step=10), {"remove": "x", "at_step": 20}))
    assert [error_code(change(update([1], at_step=step))) for step in (9, 20)] == ["NOT_FOUND"] * 2
    result(change(update([1], at_step=19)))
    assert quiet.info().pending_changes == 3


def test_one_bad_change_refuses_them_all(quiet, change):
    assert error_code(change(define([0]), update([float("nan")], at_step=5))) == "INVALID"
    assert (len(quiet.info().inputs), quiet.info().pending_changes) == (0, 0)


def test_a_long_schedule_is_delivered_whole(wire, quiet, change):
    steps = range(0, 12_000, 4)
    result(change(define([3]), *(update([9], at_step=step, expires_after=1) for step in reversed(steps))))
    assert fired(wire, quiet, 12_000) == [(step, 3) for step in steps]


def test_counts_span_the_slices_that_changes_cut(wire, quiet, change):
    result(change(define([2]), *(update([9], at_step=step, expires_after=1) for step in (3, 9, 15))))
    counts = {"neurons": {"indices": array([2, 0], "u4")}, "groups": [{"all": True}]}
    reply = wire.call(step={"network": ref(quiet), "steps": 20, "outputs": {"counts": counts}}).outputs.counts
    assert (values(reply.neurons, "u8").tolist(), values(reply.groups, "u8").tolist()) == ([3, 0], [3])


def test_a_change_lands_in_the_middle_of_a_running_step(wire, quiet, change):
    outputs = {"counts": {"active": True}}
    running = wire.send(step={"network": ref(quiet), "steps": FOR_EVER * 1000, "outputs": outputs})
    eventually(lambda: quiet.now)
    (landed,) = result(change(define([1], 9, expires_after=1))).steps
    eventually(lambda: quiet.now > landed)
    quiet.cancel()
    assert values(result(wire.receive(running)).outputs.counts.active_neurons, "u4").tolist() == [1]


def test_a_reset_leaves_an_input_the_time_it_had_left(wire, quiet, change):
    result(change(define([0], 9, expires_after=10)))
    quiet.step(6)
    quiet.reset()
    assert fired(wire, quiet, 20) == [(0, 0), (3, 0)]
