"""Streams deliver every spike, or say exactly what was missed."""

import itertools
from concurrent import futures

import numpy as np
import pytest

import spiked
from tests.support import cases
from tests.support.networks import ALL_FIRE, assert_same_bits, eventually, lively, lively_graph, wired

SIZE, STEPS, SMALL_BUFFER = 2000, 2000, 1 << 18


def read_until(stream, step, **options):
    chunks = []
    while stream.step < step:
        chunks.append(stream.read(**options))
    return chunks


@pytest.fixture
def storm(server):
    return wired(server, SIZE).network(ALL_FIRE)


def test_reads_at_odd_offsets_make_up_the_whole_record(server, kind):
    network = lively(lively_graph(server), kind)
    network.step(3)
    everyone, few = network.subscribe(), network.subscribe([5, 1, 77])
    truth, chunks = [], []
    for steps, max_bytes in zip([1, 31, 2, 133, 7, 260], itertools.cycle([1, 333, 0])):
        truth.append(network.step(steps, spikes=True).spikes)
        chunks.append(everyone.read(max_bytes=max_bytes))
    chunks += read_until(everyone, network.now, max_bytes=777)
    for actual, expected in zip(cases.joined([c.spikes for c in chunks]), cases.joined(truth), strict=True):
        assert_same_bits(actual, expected)
    steps = np.concatenate([chunk.spikes.steps for chunk in read_until(few, network.now)])
    assert steps.tolist() == [step for spikes in truth for step in spikes.steps_of([1, 5, 77])]


def test_reading_at_the_same_cursor_again_is_safe(server):
    network = lively(lively_graph(server))
    stream = network.subscribe()
    network.step(50)
    first = stream.read()
    stream.step = 0
    assert len(first.spikes)
    assert_same_bits(stream.read().spikes.indices, first.spikes.indices)


def test_a_slow_reader_learns_exactly_what_it_missed(storm):
    stream = storm.subscribe(buffer_bytes=SMALL_BUFFER)
    storm.step(STEPS)
    chunks = read_until(stream, STEPS)
    assert chunks[0].missed_steps == chunks[0].spikes.first_step > 0
    assert all(chunk.missed_spikes == SIZE * chunk.missed_steps for chunk in chunks)
    assert sum(chunk.missed_spikes + len(chunk.spikes) for chunk in chunks) == SIZE * STEPS


def test_the_network_waits_for_a_lossless_reader(storm, background):
    stream = storm.subscribe(lossless=True, buffer_bytes=SMALL_BUFFER, lease_ms=storm.server.limits.lease_ms)
    running = background(storm.step, STEPS)
    eventually(lambda: storm.now)
    with pytest.raises(futures.TimeoutError):
        running.result(0.2)
    chunks = read_until(stream, STEPS)
    assert not any(chunk.missed_steps or chunk.lease_expired for chunk in chunks)
    assert sum(len(chunk.spikes) for chunk in chunks) == SIZE * STEPS == running.result().spike_count


def test_a_lossless_reader_that_vanishes_holds_the_network_only_for_its_lease(storm, daemon):
    with daemon.connect() as reader:
        reader.network(storm.id).subscribe(lossless=True, buffer_bytes=SMALL_BUFFER, lease_ms=100)
    stalled = storm.subscribe(lossless=True, buffer_bytes=SMALL_BUFFER, lease_ms=100)
    assert storm.step(STEPS).step == STEPS
    chunks = read_until(stalled, STEPS)
    assert chunks[0].lease_expired
    assert sum(chunk.missed_spikes + len(chunk.spikes) for chunk in chunks) == SIZE * STEPS


@pytest.mark.parametrize("release", ["unsubscribe", "cancel"])
def test_a_held_network_can_be_released(storm, background, release):
    stream = storm.subscribe(lossless=True, buffer_bytes=SMALL_BUFFER, lease_ms=storm.server.limits.lease_ms)
    running = background(storm.step, STEPS)
    eventually(lambda: storm.now)
    stream.close() if release == "unsubscribe" else storm.cancel()
    assert isinstance(running.exception(), spiked.CancelledError if release == "cancel" else type(None))


@pytest.mark.parametrize("ending", ["reset", "delete"])
def test_a_stream_ends_with_its_epoch_after_giving_what_it_holds(server, ending):
    network = lively(lively_graph(server))
    with network.subscribe() as stream:
        total = network.step(100).spike_count
        getattr(network, ending)()
        assert sum(len(chunk.spikes) for chunk in stream) == total


def test_a_waiting_read_wakes_when_steps_run(storm, background):
    stream = storm.subscribe([0])
    assert len(stream.read(0.01).spikes) == 0
    waiting = background(stream.read, 20)
    storm.step()
    assert waiting.result().spikes.steps.tolist() == [0]
