"""Ctrl-C leaves nothing behind, a batch rides out a restart, and what a loop's frame sends is never lost."""

import os
import signal
import subprocess
import sys
import threading

import pytest

import spiked
from tests.support.networks import assert_same_bits, eventually, lively_graph, lively_options, wired

# Its membrane is the sum of its inputs.
ADDER = spiked.Tick(kicks=0, baseline_max=0, decay=1, threshold=1e6)
ONE_MORE = {"in": spiked.Drive([0], 1)}


@pytest.fixture
def ctrl_c_in_the_next_wait(server, monkeypatch):
    """The next request that waits for its reply gets a real SIGINT then."""
    previous, send = signal.signal(signal.SIGINT, signal.default_int_handler), server._transport.send

    def send_and_interrupt(request, watcher=None):
        if watcher is not None:
            watcher.waiting = lambda: os.kill(os.getpid(), signal.SIGINT)
        return send(request, watcher)

    yield lambda: monkeypatch.setattr(server._transport, "send", send_and_interrupt)
    signal.signal(signal.SIGINT, previous)


@pytest.mark.bulky
@pytest.mark.parametrize("call", ["generate", "derive"])
def test_ctrl_c_leaves_no_graph(server, ctrl_c_in_the_next_wait, call):
    parent = server.generate("parent", 1000, 300_000)
    ctrl_c_in_the_next_wait()
    with pytest.raises(KeyboardInterrupt):
        if call == "generate":
            server.generate("slow", 200_000, 5_000_000)
        else:
            parent.derive("slow", *[spiked.Edit(scale=-1)] * 400)
    assert server.graphs() == [parent]
    eventually(lambda: wired(server, 1, name="slow"))


def test_ctrl_c_spares_an_older_graph_of_the_same_name(server, monkeypatch):
    older, send = server.generate("taken", 10, 10), server._transport.send

    def interrupt_and_send(request, watcher=None):
        if watcher is not None:
            watcher.interrupted()
        return send(request)

    monkeypatch.setattr(server._transport, "send", interrupt_and_send)
    with pytest.raises(KeyboardInterrupt):
        server.generate("taken", 20, 20)
    assert server.graphs() == [older]


@pytest.mark.parametrize("how", ["stop", "kill"])
def test_a_batch_rides_out_a_restart(start_daemon, tmp_path, how):
    daemon = start_daemon(state=tmp_path)
    server, (model, inputs) = daemon.connect(retry_seconds=60), lively_options("exp_lif")
    graph, batch = lively_graph(server), {"inputs": inputs, "steps": 2000, "trials": 150, "counts": range(30)}
    restart = threading.Thread(target=lambda: (getattr(daemon, how)(), daemon.start()))
    result = graph.trials(
        model, progress=lambda done, _: done == 3 and not restart.ident and restart.start(), **batch
    )
    restart.join()
    assert_same_bits(result.counts(), graph.trials(model, **batch).counts())
    assert server.jobs() == []


def test_a_job_s_calls_are_tried_again_while_the_daemon_says_that_it_is_stopping(server, monkeypatch):
    graph, send, refused = wired(server, 2), server._transport.send, set()

    def refuse_each_call_once(request, watcher=None):
        if (call := request.WhichOneof("call")) not in refused:
            refused.add(call)
            raise spiked.UnavailableError("the server is stopping")
        return send(request, watcher)

    monkeypatch.setattr(server._transport, "send", refuse_each_call_once)
    assert len(graph.trials(ADDER, steps=1, trials=3)) == 3
    assert refused == {"start_job", "read_graph", "read_job", "delete_job"}


@pytest.fixture
def network(server):
    return wired(server, 1).network(ADDER)


def after_one_step(network):
    return network.step(traces=[0]).traces.values[0, 0]


@pytest.mark.parametrize(
    "ending", ["last period", "after the loop", "break", "left open", "closed connection"]
)
def test_what_the_last_frame_sends_reaches_the_network(daemon, network, ending):
    own = daemon.connect().network(network.id)
    frames = own.loop(periods=1 if ending == "last period" else 3)
    frame = list(frames)[-1] if ending == "after the loop" else next(frames)
    frame.send(ONE_MORE)
    if ending == "break":
        del frames
    elif ending == "closed connection":
        own.server.close()
    assert after_one_step(own if ending == "left open" else network) == 1


def test_it_also_does_when_the_program_ends(server, network):
    program = f"""
import spiked
frames = spiked.connect({server.address!r}).network({network.id}).loop()
next(frames).send({{"in": spiked.Drive([0], 1)}})
"""
    subprocess.run([sys.executable, "-c", program], check=True)
    assert after_one_step(network) == 1


def test_a_refused_change_in_the_last_period_raises_where_it_is_sent(network):
    with pytest.raises(spiked.SpikedError, match="absent"):
        next(network.loop(periods=1)).send({"absent": 1.0})


def test_a_loop_s_body_may_fork_and_reset_after_sending(network):
    seen = []
    for frame in network.loop(2, periods=3, traces=[0]):
        seen.append((frame.step, frame.traces.values[-1, 0]))
        if frame.period == 0:
            frame.send(ONE_MORE)
            assert after_one_step(network.fork()) == 1
        elif frame.period == 1:
            frame.send({"in": 50.0})
            network.reset(clear_inputs=True)
    assert seen == [(2, 0), (4, 2), (2, 0)]
