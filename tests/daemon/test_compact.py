"""The compact forms of counts and spikes say what the plain ones do, in fewer bytes, and only when asked."""

import numpy as np
import pytest

import spiked
from spiked.outputs import active_counts, spike_indices
from spiked.v1 import common_pb2
from tests.daemon.wire import ref, values

NEURONS = 140_000  # three pages
STEPS = 12


def driven_network(server, positions, neurons=NEURONS):
    """The driven neurons fire at many different rates, and no other does."""
    graph = server.upload(
        None, np.zeros(neurons + 1, np.uint32), np.zeros(0, np.uint32), np.zeros(0, np.int16)
    )
    drive = spiked.Drive(graph.at(positions), np.random.default_rng(1).uniform(0.3, 2, len(positions)))
    return graph.network(spiked.Tick(), inputs={"drive": drive})


def outputs(wire, network, steps, compact):
    network.reset()
    counts = {"active": True, "compact": compact}
    query = {"spikes": {"all": True}, "counts": counts, "compact_spikes": compact}
    return wire.call(step={"network": ref(network), "steps": steps, "outputs": query}).outputs


@pytest.mark.parametrize(
    "positions",
    [
        np.arange(NEURONS),
        np.arange(0, NEURONS, 7),
        np.r_[0:9000, 65_535, 65_536, NEURONS - 1],
        np.r_[131_072:139_000],
    ],
    ids=["all", "spread", "edges of pages", "last page"],
)
def test_both_forms_agree(server, wire, positions):
    network = driven_network(server, positions)
    plain, compact = (outputs(wire, network, STEPS, asked) for asked in (False, True))
    assert not plain.counts.HasField("compact") and not plain.spikes.HasField("compact")
    assert compact.counts.ByteSize() < plain.counts.ByteSize() / 3
    assert compact.spikes.ByteSize() < plain.spikes.ByteSize() * 0.55
    neurons, counts = active_counts(compact.counts)
    assert (neurons.dtype, counts.dtype, spike_indices(compact.spikes).dtype) == ("i4", "i8", "i4")
    assert np.array_equal(neurons, values(plain.counts.active_neurons, "u4"))
    assert np.array_equal(counts, values(plain.counts.active_counts, "u8"))
    assert np.array_equal(spike_indices(compact.spikes), values(plain.spikes.neurons, "u4"))


def test_a_stream_is_compact_from_any_cursor(server, wire):
    network = driven_network(server, np.arange(0, NEURONS, 7))
    stream = wire.call(subscribe={"network": ref(network)}).id
    for _ in range(3):
        network.step(STEPS)
    for step in (0, 5, STEPS, 3 * STEPS - 1):
        read = {"stream": stream, "step": step, "max_bytes": 500_000}
        plain, compact = (wire.call(read_stream={**read, "compact_spikes": asked}) for asked in (False, True))
        assert compact.spikes.HasField("compact") and compact.next_step == plain.next_step
        assert np.array_equal(spike_indices(compact.spikes), values(plain.spikes.neurons, "u4"))


@pytest.mark.parametrize(
    ("steps", "width"), [(200, 1), (900, 2), pytest.param(200_000, 4, marks=pytest.mark.bulky)]
)
def test_counts_take_the_narrowest_width(server, wire, steps, width):
    network = driven_network(server, np.arange(300), neurons=300)
    step = {"network": ref(network), "steps": steps, "outputs": {"counts": {"active": True, "compact": True}}}
    counts = wire.call(step=step).outputs.counts
    assert counts.compact.width == width
    assert active_counts(counts)[1].sum() == counts.total


@pytest.mark.parametrize("steps", [20, 1500])
def test_thin_activity_stays_plain(server, wire, steps):
    graph = driven_network(server, [0]).graph
    drive = spiked.Drive(graph.at([5, 70_000, 139_000]), 1000.0)
    network = graph.network(spiked.ExpLIF(refractory_ms=0), inputs={"drive": drive})
    plain, compact = (outputs(wire, network, steps, asked) for asked in (False, True))
    assert plain == compact and plain.counts.total > 0.7 * steps


def test_python_reads_counts_past_32_bits():
    wide = np.array([2**32 + 5, 2**62 + 1], "u8")
    fired = np.array([1 << 63, 2], "u8").tobytes()
    neurons, counts = active_counts(
        common_pb2.Counts(compact={"fired": fired, "width": 8, "counts": wide.tobytes()})
    )
    assert (neurons.tolist(), counts.tolist()) == ([63, 65], wide.tolist())
