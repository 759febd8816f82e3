"""Large `connect` calls and initialisers: they run in the daemon, and stay there as recipes if they can."""

import gc

import brian2 as b
import numpy as np
import pytest
from brian2 import Hz, ms
from brian2.devices.device import reset_device

import spiked
import spiked.brian2
from spiked._transport import Transport
from spiked.brian2 import _setup


@pytest.fixture(autouse=True)
def in_daemon(monkeypatch):
    """Makes all set-up count as large, and lists what NumPy is spared."""
    calls, run = [], _setup.run
    monkeypatch.setitem(b.prefs, "devices.spiked.large_setup", 10)
    monkeypatch.setattr(_setup, "run", lambda *given: run(*given) and not calls.append(given[1].name))
    yield calls
    gc.collect()  # or Brian2 warns of groups that never ran after pytest has ended


@pytest.fixture
def traffic(monkeypatch):
    """Each request's kind, and the bytes of it and its reply."""
    calls, send = [], Transport.send

    def noted(transport, request, *more):
        reply = send(transport, request, *more)
        calls.append((request.WhichOneof("call"), request.ByteSize() + reply.ByteSize()))
        return reply

    monkeypatch.setattr(Transport, "send", noted)
    return calls


def test_large_set_up_without_draws(same_as_numpy, in_daemon):
    def script():
        cells, reach = b.NeuronGroup(40, "x : 1\nfar = 2 * x : 1"), 9.5  # noqa: F841
        cells.x = "i ** 1.5 / N"
        cells.x["i % 3 == 0"] = "-x"
        joins = b.Synapses(cells[5:30], cells[10:], "w : 1", multisynaptic_index="k")
        joins.connect("i != j and abs(far_pre - x_post) < reach / 4")
        joins.connect()
        joins.connect(j="i + 1")
        joins.w["i > 2"] = "x_pre * j + k + N_incoming"
        return cells.x, joins.i[:], joins.j[:], joins.w

    same_as_numpy(script)
    assert len(in_daemon) == 5


def test_large_set_up_with_draws(device, in_daemon):
    def wire(**how):
        b.seed(2)
        joins = b.Synapses(cells, cells[100:], "w : 1")
        joins.connect(**how)
        return joins

    cells = b.NeuronGroup(300, "x : 1")
    even, sloped = wire(condition="i != j", p=0.2), wire(p="j / 200")
    assert len(even) == pytest.approx(0.2 * 299 * 200, rel=0.04) and not np.any(even.i[:] == even.j[:])
    assert np.array_equal(even.j[:], wire(condition="i != j", p=0.2).j[:])
    assert (len(sloped), np.mean(sloped.j[:])) == pytest.approx((29850, 133), rel=0.02)
    twice = wire(condition="rand() < 0.5", p=0.2)
    assert len(twice) == pytest.approx(6000, rel=0.05)
    even.w = "3 + 2 * randn()"
    assert (np.mean(even.w[:]), np.std(even.w[:])) == pytest.approx((3, 2), rel=0.03)
    assert len(in_daemon) == 5 and not device.server.graphs()


def test_many_sources_make_a_sparse_connect_large(device, in_daemon, monkeypatch):
    monkeypatch.setitem(b.prefs, "devices.spiked.large_setup", 40_000)
    few, many = b.NeuronGroup(50, ""), b.NeuronGroup(1000, "")
    b.Synapses(few, many).connect(p=0.01)
    assert not in_daemon
    for p, synapses in ((0.01, 500), (0, 0)):
        joins = b.Synapses(many, few, "w : 1")
        joins.connect(p=p)
        assert len(joins) == len(joins.w[:]) == sum(joins.N_incoming_post) == pytest.approx(synapses, rel=0.2)
    assert len(in_daemon) == 2


def recurrent(size=120, p=0.5):
    """Two kinds of synapses from one group, whose spikes are on their way whenever a run ends."""
    b.seed(3)
    cells = b.NeuronGroup(size, "v : 1\ngot : 1\nx : 1", threshold="rand() < 0.02", name="cells")
    cells.x = "rand()"
    fixed = b.Synapses(cells[10:], cells, "w : 1", on_pre="v += w", name="fixed")
    fixed.connect(p=p)
    fixed.w, fixed.delay = "randn() * x_pre + j", "3 * ms * rand()"
    fixed.w["i % 2 == 0"] = "w * rand()"
    plastic = b.Synapses(cells, cells, "w : 1", on_pre="got += w; w += 0.1 * rand()", name="plastic")
    plastic.connect("i != j", p=p)
    plastic.w, plastic.delay = 0.25, "(1 + x_post) * ms"
    cells.x = 7  # too late to matter
    return b.Network(cells, fixed, plastic)


def arrays(network):
    joins = network["fixed"], network["plastic"]
    names = "i", "j", "w", "delay", "N_incoming", "N_outgoing"
    return [np.array(getattr(each, name)[:]) for each in joins for name in names]


def nothing(network):
    pass


def one_weight(network):
    network["fixed"].w[:][3] = 1000


def other_weights(network):
    network["fixed"].w = "w + rand() / N_incoming"


def other_delays(network):
    network["fixed"].delay = "ms * rand()"


def the_same_delays(network):
    network["fixed"].delay = np.array(network["fixed"].delay_[:]) * b.second


def more_synapses(network):
    network["fixed"].connect(p=0.1)
    network["fixed"].w["w == 0"] = "rand()"


def a_pause(network):
    network["fixed"].active = False
    network.run(0.5 * ms)
    network["fixed"].active = True


def a_monitor(network):
    network.add(b.StateMonitor(network["fixed"], "w", [5]))


def a_shorter_step(network):
    b.defaultclock.dt = 0.05 * ms


def an_operation(network):
    def double():
        network["fixed"].w[:] *= 2

    network.add(b.NetworkOperation(double, dt=1 * ms, when="after_thresholds"))


def a_detour(network):
    network.store()
    network["fixed"].w = 0
    network.run(1 * ms)
    network.restore()


CHANGES = [nothing, one_weight, other_weights, other_delays, the_same_delays, more_synapses, a_pause]


@pytest.mark.parametrize("change", [*CHANGES, a_monitor, a_shorter_step, an_operation, a_detour])
def test_recipes_give_what_their_arrays_give_whether_or_not_anyone_looks(device, change):
    def to_arrays(network):
        arrays(network)
        for variable in list(device.deferred._recipes):
            device.deferred.fetch(variable)
            device.deferred.forget(variable)

    def outcome(between):
        b.defaultclock.dt = 0.1 * ms
        network = recurrent()
        for act in (lambda it: it.run(4 * ms), change, lambda it: it.run(4 * ms)):
            between(network)
            act(network)
        return [np.array(network["cells"].v), np.array(network["cells"].got), *arrays(network)]

    unseen = outcome(nothing)
    assert all(each.any() for each in unseen)
    for between in (arrays, to_arrays):
        for own, other in zip(unseen, outcome(between), strict=True):
            np.testing.assert_array_equal(own, other)


@pytest.mark.parametrize("dtype", [np.float64, np.float32])
def test_recipes_without_draws_run_as_in_numpy(same_as_numpy, monkeypatch, dtype):
    monkeypatch.setitem(b.prefs, "core.default_float_dtype", dtype)

    def script():
        cells = b.NeuronGroup(30, "v : 1", threshold="timestep(t, dt) % 17 == i")
        model = "w : 1\nn : integer\nopen : boolean"
        joins = b.Synapses(cells[4:20], cells[4:], model, on_pre="v += w * n * int(open)", on_post="w += 1")
        joins.connect("i != j")
        joins.w, joins.n, joins.open = "i + j / 4", 3, "(i + j) % 3 > 0"
        joins.delay = "(w % 2 + 0.01) * ms"
        joins.w = "w * 2 + n"
        network = b.Network(cells, joins, b.NeuronGroup(1, "x : 1", dt=0.05 * ms))
        network.run(2 * ms)
        network.run(3 * ms)
        return cells.v, joins.w, joins.i[:], joins.j[:], joins.N_incoming_post, joins.N_outgoing_pre

    same_as_numpy(script)


def test_no_array_of_fixed_synapses_travels_until_it_is_looked_at(device, traffic):
    network = recurrent(400)
    network["plastic"].active, before = False, len(traffic)
    network.run(2 * ms)
    network.run(2 * ms)
    kinds, sizes = zip(*traffic, strict=True)
    assert sum(sizes) < len(network["fixed"]) and kinds[before:].count("create_network") == 1

    network.store()
    network.restore()
    traffic.clear()
    network.run(2 * ms)
    assert not {"create_network", "write_state"} & {kind for kind, _ in traffic}


def test_a_view_shows_a_later_recipe(device):
    network = recurrent()
    view = network["fixed"].w[:]
    network["fixed"].w = "j + 0.5"
    assert np.array_equal(view, network["fixed"].j[:] + 0.5)
    network["fixed"].w = 2
    assert (view == 2).all()
    with pytest.raises(b.DimensionMismatchError):
        network["fixed"].w = 2 * Hz


def test_a_long_chain_of_recipes_becomes_an_array(device):
    network = recurrent()
    first = np.array(network["fixed"].w)
    for _ in range(12):
        network["fixed"].w = "w + w"
    assert np.array_equal(network["fixed"].w[:], first * 2**12)


@pytest.mark.parametrize(
    ("delay", "error", "words"),
    [
        ("(rand() - 0.5) * ms", ValueError, "must be from 0"),
        ("sqrt(rand() - 0.5) * ms", ValueError, "must be from 0"),
        ("(7 + rand()) * second", NotImplementedError, "'fixed_pre.*longest delay"),
    ],
)
def test_a_bad_delay_in_a_recipe_gives_the_usual_error(device, delay, error, words):
    network = recurrent()
    network["fixed"].delay = delay
    with pytest.raises(error, match=words):
        network.run(1 * ms)


def test_recipes_go_into_files_and_resident_networks(device, tmp_path):
    network = recurrent()
    network.run(2 * ms)
    resident = spiked.brian2.resident("kept", network)
    assert np.array_equal(resident.state("fixed.j")["fixed.j"], network["fixed"].j[:])
    network.store(filename=tmp_path / "state")
    network.run(2 * ms)
    copy = recurrent()
    copy.restore(filename=tmp_path / "state", restore_random_state=True)
    copy.run(2 * ms)
    assert np.array_equal(copy["cells"].v[:], network["cells"].v[:])


def test_variables_can_be_read_after_their_daemon_has_ended(device):
    expected = arrays(recurrent())
    with spiked.local(backend="cpu") as server:
        b.set_device("spiked", server=server)
        network = recurrent()
    reset_device()
    assert np.array_equal(network["fixed"].w[:], expected[2])
