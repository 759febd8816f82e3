"""Mistakes in a user's Python get an error that names them, and change nothing."""

import numpy as np
import pytest

import spiked
from spiked import Drive, Events, ExpLIF, Pulse, Tick

MISTAKES = [
    ("empty list", lambda n: n.step(counts=[])),
    ("not a dictionary", lambda n: n.step(groups={"left": [1]})),
    ("trace_every must be at least 1", lambda n: n.step(traces=[1], trace_every=0)),
    ("frame_steps must be at least 1", lambda n: n.step(inputs={"a": Drive([1], 1, frame_steps=0)})),
    ("needs a period", lambda n: n.step(inputs={"a": Pulse([1], 1, on_steps=5)})),
    ("must be a dictionary", lambda n: n.step(inputs=[Drive([1], 1)])),
    ("period_steps must be at least 1", lambda n: n.loop(0)),
    ("speed must be above 0", lambda n: n.start_clock(speed=0)),
    ("0 or more", lambda n: n.subscribe().read(-1)),
    ("0 or more", lambda n: n.timeline(float("nan"))),
    ("type Readout", lambda n: n.set_readout("r", np.ones(3))),
    ("such as Drive", lambda n: n.graph.network(Tick(), inputs={"a": 0.5})),
    ("type Edit", lambda n: n.graph.derive(None, [spiked.Edit()])),
    ("poisson must be a dictionary", lambda n: n.graph.trials(ExpLIF(), steps=1, poisson=n.graph.all)),
    ("conditions is empty", lambda n: n.graph.trials(ExpLIF(), steps=1, conditions=[])),
    ("type Condition", lambda n: n.graph.trials(ExpLIF(), steps=1, conditions=[{}])),
]


@pytest.fixture
def network(server):
    return server.upload(None, [0, 0, 0, 0], [], []).network(Tick(kicks=0, baseline_max=0))


@pytest.mark.parametrize(("cause", "mistake"), MISTAKES)
def test_a_mistake_is_named_and_changes_nothing(network, cause, mistake):
    before = network.info()
    with pytest.raises(spiked.SpikedError, match=cause):
        mistake(network)
    assert (network.now, network.info().inputs) == (before.step, before.inputs)
    assert not network.server.jobs()


def test_one_neuron_or_one_step_serves_all_events(network):
    inputs = {"train": Events(0, [2, 6], 5), "volley": Events([1, 2], 4, 5)}
    spikes = network.step(10, inputs=inputs, spikes=True).spikes
    assert (list(spikes.steps), list(spikes.ids)) == ([2, 4, 4, 6], [0, 1, 2, 0])


@pytest.mark.bulky
def test_all_neurons_cost_no_memory_for_each_mention(server):
    graph = server.generate(None, 100_000, 1000)
    conditions = [spiked.Condition(poisson={graph.all: 0})] * 2000

    def host_memory():
        (mine,) = (user for user in server.usage().users if user.user == server.user)
        return next(quota.used for quota in mine.quotas if quota.resource == "host_memory")

    before = host_memory()  # the daemon is shared with other tests
    with graph.start_trials(ExpLIF(), steps=1, conditions=conditions, trial_count=1):
        assert host_memory() - before < 100e6


def test_edits_that_would_take_minutes_are_refused(server):
    graph = server.generate(None, 1000, 600_000)
    with pytest.raises(spiked.LimitError, match="join edits"):
        graph.derive(None, *[spiked.Edit(targets=[k % 1000]) for k in range(4096)])
