"""Finding a daemon, refusals and resident networks."""

import re
import runpy
import socket
import subprocess
import sys

import brian2 as b
import numpy as np
import psutil
import pytest
from brian2 import ms
from brian2.devices.device import reset_device

import spiked
import spiked.brian2
from tests.support.daemon import ROOT
from tests.support.docs import code_blocks


def count_steps(**options):
    b.set_device("spiked", **options)
    try:
        cells = b.NeuronGroup(1, "count : 1")
        cells.run_regularly("count += 1")
        b.Network(cells).run(1 * ms)
        assert cells.count[0] == 10
        return b.get_device().server
    finally:
        b.get_device().reinit()
        reset_device()


@pytest.fixture
def unconnected(monkeypatch, tmp_path):
    """A device that has no connection yet, where the default sockets lead nowhere."""
    monkeypatch.setitem(b.devices.all_devices, "spiked", spiked.brian2.SpikedDevice())
    monkeypatch.setattr(spiked.server, "_SERVICE_SOCKET", str(tmp_path / "none"))
    monkeypatch.setenv("XDG_RUNTIME_DIR", str(tmp_path))
    monkeypatch.delenv("SPIKED_ADDRESS", raising=False)


def test_without_a_daemon_it_starts_its_own_while_the_model_is_built(unconnected):
    before = set(psutil.Process().children())
    b.set_device("spiked")
    reset_device()
    (child,) = set(psutil.Process().children()) - before
    with count_steps():
        assert set(psutil.Process().children()) - before == {child}
    assert not child.is_running()


def test_its_own_daemon_ends_if_another_turns_up(unconnected, server, monkeypatch):
    before = set(psutil.Process().children())
    b.set_device("spiked")
    reset_device()
    (child,) = set(psutil.Process().children()) - before
    monkeypatch.setenv("SPIKED_ADDRESS", server.address)
    with count_steps() as found:
        assert found.address == server.address and not child.is_running()


def test_an_address_that_does_not_answer_is_an_error(unconnected, monkeypatch, tmp_path):
    with pytest.raises(spiked.DisconnectedError, match="gone"):
        count_steps(address=f"ipc://{tmp_path}/gone")
    monkeypatch.setenv("SPIKED_ADDRESS", f"ipc://{tmp_path}/lost")
    with pytest.raises(spiked.DisconnectedError, match="lost"):
        count_steps()


def test_it_finds_the_daemon_and_clears_away_what_ended_scripts_left(unconnected, server, monkeypatch):
    with subprocess.Popen([sys.executable, "-S", "-c", ""]) as ended:
        pass
    names = [f"brian2-{socket.gethostname()}-{process}-0123abcd" for process in (ended.pid, 1)]
    for name in names:
        server.generate(name, 5, 5).network(spiked.Tick(), name)
    monkeypatch.setenv("SPIKED_ADDRESS", server.address)
    with count_steps() as found:
        assert found.address == server.address
    assert [it.name for it in (*server.networks(), *server.graphs())] == [names[1]] * 2


@b.check_units(x=1, result=1)
def looping(x):
    for _ in range(3):
        x = x * x
    return x


def calling(function):
    cells = b.NeuronGroup(1, "v : 1", name="odd")
    cells.run_regularly(f"v = {function}(v)")
    return [cells]


@b.implementation("cpp", "double compiled(double x) { return 2 * x; }")
@b.check_units(x=1, result=1)
def compiled(x):
    return x


def far():
    cells = b.NeuronGroup(1, "v : 1", threshold="True")
    joins = b.Synapses(cells, cells, on_pre="v += 1", delay=7 * b.second, name="odd")
    joins.connect()
    return cells, joins


def watching():
    source = b.PoissonGroup(1, 1 * b.Hz)
    spikes, cells = b.SpikeMonitor(source, name="odd"), b.NeuronGroup(1, "n : integer (linked)\nv : 1")
    cells.n = b.linked_var(spikes, "count")
    cells.run_regularly("v = n")
    return source, spikes, cells


@pytest.mark.parametrize(
    ("make", "why"),
    [
        (
            lambda: [b.SpatialNeuron(b.Soma(b.um), "Im = 0 * amp / meter**2 : amp / meter**2", name="odd")],
            "compartments",
        ),
        (lambda: [b.NeuronGroup(1, "dv/dt = -v / ms : 1", "gsl_rk4", name="odd")], "GSL"),
        (lambda: [b.NeuronGroup(1, "v : 1"), b.NeuronGroup(1, "v : 1", dt=np.pi * ms, name="odd")], "dt"),
        (lambda: calling("compiled"), "'compiled' is foreign code"),
        (lambda: calling("looping"), "'looping' is foreign code, since `for _ in range"),
        (far, "70000 steps"),
        (watching, "reads its 'count'"),
    ],
)
def test_what_cannot_run_is_refused_by_name(device, make, why):
    network = b.Network(*make())
    with pytest.raises(NotImplementedError, match=f"'odd.*{why}"):
        network.run(1 * ms)
    assert network.t == 0 * ms


def test_a_resident_network_goes_on_as_the_model_would(device, server):
    cells = b.NeuronGroup(6, "v : 1\npush : 1", threshold="v > 1", reset="v = 0")
    cells.run_regularly("v += push + 0.01 * t / ms", dt=0.3 * ms)
    cells.push = "0.1 + 0.03 * i"
    joins = b.Synapses(cells, cells, on_pre="v += 0.17", delay=2 * ms)
    joins.connect("i != j")
    spikes = b.SpikeMonitor(cells)
    model = b.Network(cells, joins, spikes)
    model.run(2.2 * ms)
    resident, before = spiked.brian2.resident("ring", model, drives=[cells.push]), spikes.num_spikes
    model.run(10 * ms)

    driven = resident.fork()
    fired = server.network("ring").step(100, spikes=True).spikes
    assert before and list(fired.indices) == list(spikes.i[before:])
    assert fired.seconds + 0.0022 == pytest.approx(spikes.t_[before:])
    held = {"hold": spiked.Drive(resident.neurons(cells[4:]), -9)}
    assert list(driven.step(100, inputs=held, counts=True).counts > 0) == [True] * 4 + [False] * 2
    conditions = [spiked.Condition(), spiked.Condition(inputs=held)]
    assert list(resident.trials(steps=100, conditions=conditions).counts()[:, 5] > 0) == [True, False]

    with pytest.raises(spiked.ExistsError):
        spiked.brian2.resident("ring", model)
    with pytest.raises(spiked.InvalidError, match="v cannot be driven"):
        spiked.brian2.resident("other", model, drives=[cells.v])


@pytest.fixture
def as_a_script(unconnected, server, monkeypatch):
    monkeypatch.setenv("SPIKED_ADDRESS", server.address)
    yield
    b.get_device().reinit()
    b.get_device().server.close()
    reset_device()


def test_the_manual(as_a_script, server):
    code = "".join(code_blocks(ROOT / "docs/brian2.md"))
    exec(code, names := {})
    assert names["spikes"].num_spikes > 100 and server.network("ramp").now == 1000


def test_the_example(as_a_script, server, capsys):
    runpy.run_path(f"{ROOT}/client/examples/brian2_resident.py")
    streamed, _, forked, trials = (re.findall(r"[\d.]+", it) for it in capsys.readouterr().out.splitlines())
    assert int(streamed[0]) > 100 and float(forked[0]) < float(forked[1])
    assert float(trials[0]) < float(trials[1]) < float(trials[2])
    assert not server.networks() and not server.graphs()
