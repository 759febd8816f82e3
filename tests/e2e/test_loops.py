"""Closed loops, stepped and on a clock, and their replay. No test here depends on the machine being quick."""

import itertools
import os
import signal
import time

import numpy as np
import pytest

import spiked
from spiked.v1 import network_pb2
from tests.support import cases
from tests.support.networks import (
    UNHURRIED_MS,
    assert_same_bits,
    eventually,
    lively,
    lively_graph,
    random_wiring,
    unhurried_clock,
    wired,
)

MIRROR = spiked.Tick(kicks=0, baseline_max=0, decay=1, refractory=0)
READOUT = spiked.Readout(range(40), np.random.default_rng(0).normal(size=(2, 40)), tau_ms=20)


def take(clock, count):
    return list(itertools.islice(clock, count))


def test_one_round_trip_carries_inputs_and_a_reward_and_returns_everything(server):
    graph = lively_graph(server)
    looped, stepped = lively(graph), lively(graph)
    for network in (looped, stepped):
        network.set_readout("out", READOUT)
        network.learn(range(200))
    outputs = {"spikes": True, "groups": [range(20), range(20, 200)], "readouts": "out", "rates": "out"}
    answer = {}
    for frame in looped.loop(5, periods=30, **outputs):
        expected = stepped.step(5, **answer, **outputs)
        assert (frame.first_step, frame.step) == (5 * frame.period, 5 * frame.period + 5)
        assert_same_bits(frame.spikes.indices, expected.spikes.indices)
        assert_same_bits(frame.groups, expected.groups)
        assert_same_bits(frame.rates["out"], expected.rates["out"])
        assert_same_bits(frame.readouts["out"], expected.readouts["out"])
        answer = {
            "inputs": {"drive": np.full(20, frame.groups[0] % 3 / 10)},
            "reward": frame.readouts["out"][0],
        }
        frame.send(**answer)
    stepped.change(**answer)
    assert cases.run(looped, [20]) == cases.run(stepped, [20])
    assert_same_bits(looped.gains().values, stepped.gains().values)


def test_a_clock_gives_the_bits_of_steps_and_does_not_drift(server, kind):
    graph = lively_graph(server)
    network, twin = lively(graph, kind), lively(graph, kind)
    with network.start_clock(35, speed=3 * network.dt_ms, spikes=True, counts=[0, 1]) as clock:
        frames = take(clock, 60)
        with pytest.raises(spiked.ConflictError):
            network.step()
    for period, frame in enumerate(frames):
        expected = twin.step(35, spikes=True, counts=[0, 1])
        assert (frame.period, frame.skipped, frame.first_step) == (period, 0, 35 * period)
        assert_same_bits(frame.spikes.indices, expected.spikes.indices)
        assert_same_bits(frame.counts, expected.counts)
        assert frame.due_ns - frames[0].due_ns == pytest.approx(period * 35e6 / 3, abs=100)
        assert frame.ready_ns >= frame.due_ns
    twin.step(network.now - twin.now)
    assert cases.run(network, [30]) == cases.run(twin, [30])


def test_stamped_inputs_land_on_their_step_and_late_ones_as_chosen(server):
    network = wired(server, 2).network(MIRROR, inputs={"in": spiked.Drive([0, 1])})
    with unhurried_clock(network, 4, spikes=True, paused=True) as clock:
        assert network.change({"in": [1, 0]}, at=10, expires_after=3) == ([10], 0)
        clock.resume()
        frames = []
        for frame in clock:
            frames.append(frame)
            if frame.period == 5:
                with pytest.raises(spiked.LateError):
                    network.change({"in": [1, 1]}, at=2)
                (landed,), late = frame.send({"in": [0, 1]}, at=2, expires_after=1)
            if frame.period > 5 and frame.step > landed:
                break
        assert (late, clock.info().late_inputs >= 1) == (1, True)
    assert [step for frame in frames for step in frame.spikes.steps_of(0)] == [10, 11, 12]
    assert [step for frame in frames for step in frame.spikes.steps_of(1)] == [landed]


def test_pause_and_resume(server):
    network = lively(lively_graph(server))
    with unhurried_clock(network, 2) as clock:
        eventually(lambda: network.now)
        clock.pause()
        paused_at, paused_ns = network.now, time.monotonic_ns()
        time.sleep(0.05)
        assert (network.now, clock.info().state) == (paused_at, network_pb2.CLOCK_STATE_PAUSED)
        clock.resume()
        resumed = next(frame for frame in clock if frame.first_step >= paused_at + 2)
    assert resumed.due_ns > paused_ns + 40e6, "it made up for the pause"


def test_a_network_pauses_when_its_controller_falls_silent(server):
    network = lively(lively_graph(server))
    with unhurried_clock(network, 2, silence_ms=30) as clock:
        with pytest.raises(spiked.ConflictError, match="silence_ms"):
            list(clock)
        assert clock.info().state == network_pb2.CLOCK_STATE_SILENT
        silent_at = network.now
        time.sleep(0.05)
        assert network.now == silent_at
        clock.resume()
        eventually(lambda: network.change({"drive": 0.1}) and network.now > silent_at)


def test_after_an_overrun_it_catches_up_without_skipping_and_counts_the_misses(start_daemon):
    daemon = start_daemon()
    network = lively(lively_graph(daemon.connect()))
    with network.start_clock(10) as clock:
        frames = clock.read(20)
        os.kill(daemon.pid, signal.SIGSTOP)
        time.sleep(0.2)
        os.kill(daemon.pid, signal.SIGCONT)
        for frame in clock:
            frames.append(frame)
            if frame.missed_deadlines >= 10 and frame.ready_ns < frame.due_ns + 10e6:
                break
        assert clock.info().missed_deadlines >= 10
    assert [frame.first_step for frame in frames] == list(range(0, 10 * len(frames), 10))
    assert set(np.diff([frame.due_ns for frame in frames])) == {10_000_000}


def test_the_latest_output_only(server):
    network = lively(lively_graph(server))
    with unhurried_clock(network, 1, latest=True, groups=[range(20)]) as clock:
        eventually(lambda: network.now > 50)
        (frame,) = clock.read()
        assert frame.skipped == frame.period >= 49
        assert frame.due_ns <= frame.ready_ns <= time.monotonic_ns()
        (joined,) = server.network(network.id).clock(latest=True).read(20)
        assert (joined.period > frame.period, len(joined.groups)) == (True, 1)


def test_it_never_waits_for_a_reader(server):
    network = wired(server, 4096).network(MIRROR)
    # The server keeps 32 MiB of frames, which is about a hundred of these.
    with network.start_clock(10, traces=network.graph.all) as clock:
        eventually(lambda: network.now > 1300)
        frame = clock.read()[0]
    assert frame.skipped == frame.period > 0
    assert frame.traces.steps.tolist() == list(range(10 * frame.period, 10 * frame.period + 10))


def test_leaving_the_loop_and_coming_back_loses_no_frame(server):
    network = lively(lively_graph(server))
    with unhurried_clock(network, 2) as clock:
        eventually(lambda: network.now > 40)
        assert [frame.period for frame in take(clock, 3) + take(clock, 3)] == list(range(6))


def test_weights_are_replaced_while_the_clock_runs(server):
    network = lively(lively_graph(server))
    network.set_readout("out", spiked.Readout([0], [[0]], [1]))
    with unhurried_clock(network, 2, readouts="out") as clock:
        assert clock.read(20)[0].readouts["out"].tolist() == [1]
        network.set_readout("out", spiked.Readout([0], [[0]], [2]))
        assert any(frame.readouts["out"].tolist() == [2] for frame in clock)


def test_a_loop_over_a_bad_link_replays_bit_for_bit_on_the_cpu(remote, proxy, cpu_server, tmp_path, kind):
    rng = np.random.default_rng(5)
    wiring = random_wiring(rng, 200, 6)
    network = lively(remote.upload(None, *wiring), kind)
    strength, period_steps = (0.3, 2) if kind == "tick" else (20, 20)
    network.change({"eye": spiked.Vision(range(20, 60), rng.random(40), rng.random(40), gain=strength)})
    network.set_readout("out", READOUT)
    if kind == "tick":
        network.learn(range(400), spiked.LearningRule(rate=0.1))
    network.step(33)
    network.record()
    frames, late = [], 0
    with unhurried_clock(network, period_steps, spikes=True, readouts="out") as clock:
        for frame in clock:
            frames.append(frame)
            proxy.delay = 2.5e-3 * UNHURRIED_MS if 20 <= frame.period < 40 else 0
            if frame.period in (50, 70):
                proxy.disconnect()
            if frame.period % 4 == 0:
                proxy.replies_to_lose = int(frame.period == 60)
                image, reward = rng.integers(0, 256, (6, 8, 3)), rng.normal() if kind == "tick" else None
                late += frame.send({"eye": image}, reward=reward, at=frame.step + 3, expires_after=25).late
            if frame.period == 100:
                break
    frames += itertools.chain.from_iterable(iter(lambda: clock.read(0), []))
    assert (late > 0, proxy.connections > 3) == (True, True)
    network.export_recording(tmp_path / "run")

    cpu_server.upload(None, *wiring)
    replay, steps = cpu_server.load_recording(tmp_path / "run")
    assert (replay.now, steps) == (33, network.now - 33)
    for frame in frames:
        again = replay.step(period_steps, spikes=True, readouts="out")
        assert again.first_step == frame.first_step
        assert_same_bits(again.spikes.indices, frame.spikes.indices)
        assert_same_bits(again.readouts["out"], frame.readouts["out"])
    replay.step(network.now - replay.now)
    for name, values in network.state().items():
        assert_same_bits(replay.state(name)[name], values)
    if kind == "tick":
        assert_same_bits(replay.gains().values, network.gains().values)


def test_a_network_moves_to_another_server_with_its_future(server, cpu_server, tmp_path, kind):
    network = lively(lively_graph(server), kind)
    network.step(77)
    network.change({"drive": 0.0}, at=150)
    network.export(tmp_path / "network")
    with pytest.raises(spiked.SpikedError, match="graph"):
        cpu_server.load(tmp_path / "network")
    lively_graph(cpu_server)
    assert cases.run(cpu_server.load(tmp_path / "network"), [200]) == cases.run(network, [200])


@pytest.mark.parametrize(
    "options", [{"period_steps": 0}, {"speed": -1}, {"speed": np.nan}, {"readouts": "absent"}]
)
def test_a_bad_clock_is_refused(server, options):
    network = wired(server, 1).network(MIRROR)
    with pytest.raises(spiked.SpikedError):
        network.start_clock(**options)
    assert network.step().step == 1
