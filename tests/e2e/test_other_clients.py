"""Jobs, clocks and streams as a client sees them that did not start them."""

import numpy as np
import pytest

import spiked
from tests.support.networks import lively, lively_graph

DRIVEN = {"poisson": {range(20): 200}, "steps": 500, "trials": 3}


@pytest.fixture
def graph(server):
    return lively_graph(server)


@pytest.mark.parametrize("counts", [True, [7, 3, 11]])
def test_a_job_collected_later_knows_what_it_counted(daemon, graph, counts):
    graph.start_trials(spiked.ExpLIF(), name="later", counts=counts, **DRIVEN)
    later = daemon.connect().job("later").wait().rates()
    assert later.sum() > 0
    assert later.equals(graph.trials(spiked.ExpLIF(), counts=counts, **DRIVEN).rates())


def test_a_job_outlives_its_graph_and_says_what_is_left(server, graph):
    sums = [
        trial.groups[0]
        for trial in graph.start_trials(spiked.ExpLIF(), name="j", groups=[[3]], **DRIVEN).wait()
    ]
    graph.delete()
    later = server.job("j").wait()
    assert [trial.groups[0] for trial in later] == sums
    with pytest.raises(spiked.InvalidError, match="no counts"):
        later.counts()
    with pytest.raises(spiked.NotFoundError, match="was deleted"):
        later.rates()


def test_a_joined_clock_has_the_starter_s_outputs_and_outlasts_the_joiner(daemon, graph):
    network = lively(graph)
    network.set_readout("r", spiked.Readout([1, 2], [[1, 1]]))
    other = daemon.connect().network(network.id)
    with pytest.raises(spiked.ConflictError, match="no clock"):
        other.clock()
    with network.start_clock(5, speed=0.1, paused=True, counts=[9, 4], traces=[8, 2], readouts="r") as clock:
        with other.clock() as joined:
            clock.resume()
            theirs, ours = next(iter(joined)), next(iter(clock))
        assert list(theirs.traces.ids) == [8, 2]
        assert np.array_equal(theirs.traces.values, ours.traces.values)
        assert np.array_equal(theirs.counts, ours.counts)
        assert theirs.readouts == ours.readouts
        with pytest.raises(spiked.InvalidError, match="no spikes"):
            len(theirs.spikes)
        with pytest.raises(spiked.ConflictError, match="on a clock"):
            network.step()


def test_a_shared_stream(server, daemon, graph):
    network = lively(graph)
    network.share("ada")
    ada = daemon.connect(token=server.issue_token("ada").secret).network(network.id)
    with network.subscribe() as stream:
        spikes = network.step(20, spikes=True).spikes
        with pytest.raises(spiked.NotFoundError, match="stream"):
            ada.stream(stream.id, stream.step).read()
        stream.share("ada")
        with ada.stream(stream.id, stream.step) as theirs:
            assert np.array_equal(theirs.read().spikes.indices, spikes.indices)
        assert np.array_equal(stream.read().spikes.indices, spikes.indices)


def test_a_deletion_elsewhere_does_not_hide_the_error_that_ends_a_with(server, graph):
    with pytest.raises(KeyError), lively(graph) as network, network.start_clock(10, speed=0.01):
        server.network(network.id).delete()
        raise KeyError
