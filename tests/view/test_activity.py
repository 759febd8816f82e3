"""What frames hold, and what they cost."""

import math
import time

import numpy as np
import pytest

import spiked
from spiked.view import _activity, _feed
from tests.ops.helpers import stepping
from tests.support.networks import ALL_FIRE, eventually, lively, lively_graph, wired
from tests.support.page import Page, Refused
from tests.view.networks import reflex, two_layers


def bits(array):
    return np.unpackbits(array, bitorder="little")


@pytest.mark.parametrize("kind", ["tick", "exp_lif"])
def test_a_frame_is_exactly_the_latest_window(server, watch, kind):
    network = lively(lively_graph(server, neurons=100), kind)
    page, pieces = watch(network), []
    for steps in (700, 1, 450):
        pieces.append(network.step(steps, spikes=True).spikes)
        activity = page.frame(window_ms=1000 * network.dt_ms, terms=[["neuron", 3]]).activity
    steps, neurons = (np.concatenate([getattr(x, name) for x in pieces]) for name in ("steps", "indices"))
    fired = np.zeros((100, 1151), np.uint8)
    fired[neurons, steps] = 1
    rates = fired[:, 151:].sum(axis=1) / network.dt_ms

    assert (activity["end"], activity["seen"]) == ("1151", 1000) and rates.max() > 0
    np.testing.assert_array_equal(bits(activity["raster"]).reshape(100, -1), fired[activity["rows"], 151:])
    assert activity["rates"] == pytest.approx([rates.mean()])
    assert activity["selected_rate"] == pytest.approx(rates[3])
    assert [neuron["rate"] for neuron in activity["most_active"]] == pytest.approx(sorted(rates)[:-9:-1])
    levels = np.stack([activity["glow"] & 15, activity["glow"] >> 4], axis=1).ravel()
    assert levels[fired[:, -20:].any(axis=1)].min() > 0 and not levels[~fired[:, -200:].any(axis=1)].any()


def test_rates_stay_exact_when_the_window_cannot_hold_every_spike(server, watch, monkeypatch):
    monkeypatch.setattr(_activity, "_MOST_SPIKES", 1050)
    network = wired(server, 100).network(ALL_FIRE)
    page = watch(network)
    network.step(300)
    assert (page.frame().activity["seen"], page.activity["rates"]) == (10, [1000])


def test_the_raster_finds_the_few_neurons_that_fire(server, watch):
    network = wired(server, 5000).network(spiked.ExpLIF(), inputs={"in": spiked.Poisson([7, 4001], 200)})
    page = watch(network)
    network.step(1000)
    assert {7, 4001} <= set(page.frame().activity["rows"].tolist())


def test_a_fast_network_is_only_sampled(server, watch, monkeypatch):
    monkeypatch.setattr(_feed, "MOST_A_SECOND", 1)
    network = wired(server, 100).network(ALL_FIRE)
    page = watch(network)
    with stepping(network):
        eventually(lambda: page.frame().activity["seen"] and not server.streams())
        assert page.activity["rates"] == [1000]


def test_a_page_that_stops_reading_holds_nothing_up(server, view):
    network = wired(server, 4000).network(ALL_FIRE)
    viewer = view(network)
    with Page(viewer.address) as page:
        page.frame()
        for _ in range(30):
            page.ask("frame", **page.settings)
        assert not any(stream.lossless for stream in server.streams())
        assert network.step(2000).spike_count == 8_000_000  # several times what the stream holds
    eventually(lambda: not server.streams())


def test_a_page_gets_under_two_megabytes_a_second_however_much_fires(server, view):
    network = wired(server, 300_000).network(ALL_FIRE)
    with Page(view(network).address) as page:
        start = time.monotonic()
        page.frame()
        for _ in range(4):
            network.step(1)
            page.frame()
        seconds = time.monotonic() - start
    assert page.activity["rates"] == [1000] and page.activity["glow"].min() > 0
    sizes = [size for _, size in page.replies]
    assert max(sizes) < 2e6 and sum(sizes) / seconds < 2e6


def test_traces_of_the_viewers_own_run_are_the_networks(server, watch):
    network = two_layers().network(server)
    twin, page = network.fork(), watch(network)
    page.call("trace", neurons=[7, 1], variable="v")
    page.call("run", speed=1)
    eventually(lambda: network.now > 200)
    page.call("pause")
    activity = page.frame(window_ms=50).activity
    traces = twin.step(network.now, traces=[7, 1], trace_variable="v").traces
    steps = np.rint(activity["trace_times"] * 100).astype(int) + network.now - 100
    assert len(steps) >= 50 and page.status["unit"] == "mV"
    np.testing.assert_array_equal(activity["trace_values"].reshape(-1, 2), traces.values[steps].astype("f4"))
    with pytest.raises(Refused, match="not all of these neurons have the variable 'I'"):
        page.call("trace", neurons=[7, 1], variable="I")


@pytest.mark.parametrize("model", [spiked.Tick(), spiked.ExpLIF(), two_layers()])
def test_traces_are_read_while_a_client_runs_the_network(server, watch, model):
    graph = model.graph(server) if isinstance(model, spiked.Description) else wired(server, 9)
    network = graph.network(model, inputs={"in": spiked.Drive([7, 2], [0.01, 0.02])})
    page = watch(network)
    variable = page.scene["variables"][0]
    page.call("trace", neurons=[7, 2], variable=variable)
    expected = network.step(30, traces=[7, 2], trace_variable=variable).traces.values[-1]
    np.testing.assert_array_equal(page.frame().activity["trace_values"], expected.astype("f4"))


def test_the_run_gives_way_to_a_client_and_ends_with_the_viewer(server, view):
    network = reflex(server).network(spiked.ExpLIF())
    viewer = view(network)
    with Page(viewer.address) as page:
        viewer.run()
        network.step(1)
        assert "another client" in eventually(lambda: page.frame().status["failure"])
        with stepping(network), pytest.raises(Refused, match="another client"):
            page.call("run", speed=1)
    start = network.now
    viewer.run(math.inf)
    eventually(lambda: network.now > start)
    viewer.close()
    network.step(1, expected_step=network.now)


def test_steps_stay_short_on_a_busy_daemon(server, view, monkeypatch):
    """Or Pause would wait ever longer."""
    lengths, step = [], spiked.Network.step

    def queued(network, steps, **options):
        lengths.append(steps)
        time.sleep(min(steps / 1000, 1))  # as if for other users' turns
        return step(network, steps, **options)

    monkeypatch.setattr(spiked.Network, "step", queued)
    view(reflex(server).network(spiked.Tick())).run(math.inf)
    eventually(lambda: len(lengths) > 10)
    assert max(lengths) < 1000


def test_the_page_steers_a_clock_but_leaves_a_closed_loop_its_own(server, watch):
    network = reflex(server).network(spiked.Tick())
    page = watch(network)
    network.start_clock(50)
    page.call("pause")
    page.call("set_speed", speed=0.5)
    assert (page.frame().status["mover"], page.status["set_speed"]) == ("paused clock", 0.5)
    with pytest.raises(Refused, match="cannot be served"):
        page.call("set_speed", speed=1e6)
    page.call("run", speed=1)
    assert (page.frame().status["mover"], page.status["set_speed"]) == ("clock", 0.5)

    network.clock().stop()
    with network.start_clock(50, counts=True) as clock:
        with pytest.raises(Refused, match="closed loop"):
            page.call("set_speed", speed=0.5)
        assert len(next(iter(clock)).counts) == 10


def test_the_callers_handle_still_notices_a_reset(server, watch):
    network = reflex(server).network(spiked.Tick())
    page = watch(network)
    server.network(network.id).reset()
    assert page.frame().events == ["The network was reset or restored."]
    with pytest.raises(spiked.StaleEpochError):
        network.step(1)


@pytest.mark.parametrize("model", [spiked.Tick(kicks=0, baseline_max=0), spiked.ExpLIF()])
def test_the_default_stimulus_spreads_and_silencing_stops_it(server, watch, model):
    network = reflex(server).network(model)
    page = watch(network)
    stimulus = page.scene["stimuli"][0]
    page.call("stimulate", terms=page.find("sensory"), kind=stimulus["kind"], amount=stimulus["amount"])
    assert network.step(seconds=0.5, counts=True).counts.min() > 0
    page.call("silence", terms=page.find("inter"))
    network.step(seconds=0.1)
    assert not network.step(seconds=0.5, counts=True).counts[8:].any()
