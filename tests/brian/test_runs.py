"""Several runs, changes between them, network operations, seeds and interruptions."""

import os
import signal
import threading

import brian2 as b
import numpy as np
import pytest
from brian2 import Hz, ms

from spiked._transport import Transport


def relay():
    """Spikes that take up to 4.5 ms to arrive."""
    sources = b.SpikeGeneratorGroup(3, [0, 1, 2, 0, 1], [0, 0.4, 0.9, 1.2, 3] * ms, name="sources")
    sink = b.NeuronGroup(4, "got : 1", name="sink")
    joins = b.Synapses(sources, sink, "w : 1", on_pre="got += w * t / ms", name="joins")
    joins.connect(i=[2, 0, 1, 0], j=[0, 1, 2, 3])
    joins.w, joins.delay = "1 + j", [0, 1.5, 3.3, 4.5] * ms
    return b.Network(sources, sink, joins)


def other_delays(network):
    network["joins"].delay = [2, 0.1, 0.1, 7] * ms


def more_synapses(network):
    network["joins"].connect(i=[0, 1], j=[0, 0])
    network["joins"].w[4:], network["joins"].delay[4:] = 100, 4 * ms


def another_pathway(network):
    joins = b.Synapses(network["sources"], network["sink"], on_pre="got += 100", delay=3 * ms)
    joins.connect()
    network.add(joins)


def a_pause(network):
    network["joins"].active = False
    network.run(1 * ms)
    network["joins"].active = True


def a_shorter_step(network):
    b.defaultclock.dt = 0.05 * ms


def other_weights(network):
    network["joins"].w[:][1:] *= -3  # through a view


def a_detour(network):
    network.store()
    network.run(2 * ms)
    network.restore()


@pytest.mark.parametrize(
    "change", [other_delays, more_synapses, another_pathway, a_pause, a_shorter_step, other_weights, a_detour]
)
def test_spikes_on_their_way_arrive_when_they_were_due(same_as_numpy, change):
    def script():
        network = relay()
        network.run(1.3 * ms)
        change(network)
        network.run(0.9 * ms)
        network.run(10 * ms)
        return [network["sink"].got]

    same_as_numpy(script)


def test_a_stored_file_goes_on_as_the_original_does(device, tmp_path):
    network = relay()
    network.run(1.3 * ms)
    network.store(filename=tmp_path / "state")
    network.run(9 * ms)
    copy = relay()
    copy.restore(filename=tmp_path / "state")
    copy.run(9 * ms)
    assert list(copy["sink"].got[:]) == list(network["sink"].got[:])


def test_only_what_changed_travels(device, monkeypatch):
    network, requests, send = relay(), [], Transport.send
    network.store()
    network.run(1 * ms)

    def written():
        requests.clear()
        network.run(1 * ms)
        assert not any(request.HasField("create_network") for request in requests)
        return {array.name for it in requests for array in it.write_state.arrays if "._" not in array.name}

    monkeypatch.setattr(Transport, "send", lambda *given: requests.append(given[1]) or send(*given))
    assert written() == set()
    network["joins"].w[2] = 7
    assert written() == {"joins.w"}
    network.restore()
    assert written() == set()


def test_a_network_that_someone_deleted_is_made_again(same_as_numpy, server):
    def script():
        network = relay()
        network.run(1.3 * ms)
        for resident in server.networks():
            resident.delete()
        network.run(9 * ms)
        return [network["sink"].got]

    same_as_numpy(script)


@pytest.mark.parametrize("when", ["before_start", "after_thresholds", "after_synapses", "after_end"])
def test_network_operations_see_and_change_the_state_at_their_slot(same_as_numpy, when):
    def script():
        cells = b.NeuronGroup(4, "v : 1\ngain : 1\nheld : 1", threshold="v > 1", reset="v = 0")
        cells.run_regularly("v += 0.11 + 0.07 * i + gain; held += 1")
        joins = b.Synapses(cells, cells, on_pre="v += 0.013")
        joins.connect()
        joins.delay = "0.2 * ms * j"
        spikes, trace = b.SpikeMonitor(cells), b.StateMonitor(cells, "v", [0, 3], when="resets")
        rate, seen, view = b.PopulationRateMonitor(cells), [], cells.held[:]

        @b.network_operation(when=when, dt=0.3 * ms)
        def operate(t):
            lengths = [len(cells.spikes), spikes.num_spikes, len(trace.t), len(rate.t)]
            seen.append([float(t / ms), *lengths, *cells.v[:], view[0]])
            cells.gain, view[1] = "0.05 * v", 0
            if t > 4 * ms:
                b.stop()

        network = b.Network(cells, joins, spikes, trace, rate, operate)
        network.run(2 * ms)
        network.run(9 * ms)
        return seen, spikes.t, trace.v, rate.rate, cells.held, [float(network.t)]

    same_as_numpy(script)


def test_an_operation_may_store_the_network(same_as_numpy):
    def script():
        network = relay()
        network.add(b.NetworkOperation(lambda: network.store(), dt=1.4 * ms))
        network.run(2.5 * ms)
        network.restore()
        network.run(9 * ms)
        return [network["sink"].got]

    same_as_numpy(script)


def test_an_error_in_an_operation_leaves_the_state_of_that_moment(same_as_numpy):
    def script():
        network = relay()
        network.add(b.NetworkOperation(lambda t: 1 // int(t < 3.95 * ms)))
        with pytest.raises(ZeroDivisionError):
            network.run(9 * ms)
        return network["sink"].got, [float(network.t)]

    same_as_numpy(script)


def test_seeds(device):
    noise = b.PoissonGroup(20, 500 * Hz)
    spikes = b.SpikeMonitor(noise)
    network = b.Network(noise, spikes)
    network.store()

    def trial(seeding, *lengths, **options):
        network.restore(**options)
        seeding()
        for length in lengths or [6]:
            network.run(length * ms)
        return list(spikes.i[:])

    first = trial(lambda: b.seed(3))
    assert trial(lambda: None) != first
    assert trial(lambda: b.seed(3), 0.1, 2.5, 3.4) == first
    assert trial(lambda: np.random.seed(3)) == first
    assert trial(lambda: b.seed(4)) != first
    network.store()
    assert trial(lambda: None) == trial(lambda: None, restore_random_state=True) != trial(lambda: None)


def test_the_same_seed_gives_the_same_noise_at_a_later_time(device):
    noise = b.PoissonGroup(20, 500 * Hz)
    cells = b.NeuronGroup(1, "last : second")
    cells.run_regularly("last = t", dt=0.7 * ms)
    joins = b.Synapses(noise, cells, "count : 1", on_pre="count += 1", delay=1 * ms)
    joins.connect()
    spikes, trace = b.SpikeMonitor(noise), b.StateMonitor(cells, "last", 0, when="end", dt=0.7 * ms)
    network = b.Network(noise, cells, joins, spikes, trace)
    for lengths in ([3], [1, 2]):
        b.seed(8)
        for length in lengths:
            network.run(length * ms)
    (first, second), (early, late) = np.split(spikes.i[:], 2), np.split(spikes.t_[:], 2)
    assert len(first) > 10 and list(first) == list(second) and late == pytest.approx(early + 0.003)
    assert trace.last_[0] == pytest.approx(trace.t_[:]) and trace.t_[:] == pytest.approx(
        np.arange(9) * 0.0007
    )
    assert joins.count[:].sum() == np.count_nonzero(spikes.t < 4.95 * ms)


def endless():
    cells = b.NeuronGroup(1, "count : 1", threshold="True", reset="count += 1", name="cells")
    return b.Network(cells, b.SpikeMonitor(cells, record=False, name="spikes"))


def test_a_report_sees_the_network_as_it_is(device):
    done, network = [], endless()

    def report(elapsed, part, *times):
        assert network["cells"].count[0] == network["spikes"].count[0] == round(part * 10_000)
        done.append(part)

    network.run(1 * b.second, report=report, report_period=0 * ms)
    assert done[0] == 0 and done[-1] == 1 and len(done) > 3 and done == sorted(set(done))


@pytest.mark.parametrize("quietly", [True, False])
def test_ctrl_c_stops_at_a_whole_step_with_every_record(device, monkeypatch, quietly):
    monkeypatch.setitem(b.prefs, "core.stop_on_keyboard_interrupt", quietly)
    before, network = signal.signal(signal.SIGINT, b._int_handler), endless()

    def press(elapsed, done, *times):
        if done and not timer.ident:
            timer.start()

    timer = threading.Timer(0.05, os.kill, (os.getpid(), signal.SIGINT))
    try:
        network.run(1e6 * b.second, report=press, report_period=0 * ms)
        assert quietly
    except KeyboardInterrupt:
        assert not quietly
    finally:
        signal.signal(signal.SIGINT, before)
    network.run(1 * ms)
    assert round(network.t / (0.1 * ms)) == network["cells"].count[0] == network["spikes"].count[0] > 10
