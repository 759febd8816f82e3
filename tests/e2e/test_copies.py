"""Many networks stepped by one request, each as if it were alone."""

import numpy as np
import pytest

import spiked
from spiked._arrays import pack, unpack
from tests.ops.scenes import state_digest
from tests.support.networks import eventually

COUNT = 5


def make(server, kind="exp_lif", name=None):
    graph = server.generate(name, 200, 4000, seed=1)
    eye, model = graph.all[:12], spiked.Tick(kicks=30)
    if kind != "tick":
        model = spiked.Variant(graph)
    if kind == "described":
        model.learn("taste", sources=eye, rate=0.3)
    inputs = {"eye": spiked.Drive(eye, 0), "all": spiked.Drive(graph.all, 0)}
    network = graph.network(model, seed=9, inputs=inputs)
    if kind == "tick":
        network.learn(range(300), spiked.LearningRule(rate=0.05))
    else:
        network.change({"noise": spiked.Poisson(graph.all, 20)})
    network.set_readout("out", spiked.Readout(graph.all[:7], np.arange(21).reshape(3, 7)))
    return network


@pytest.mark.parametrize("kind", ["tick", "exp_lif", "described"])
def test_each_copy_equals_the_same_network_stepped_alone(server, kind, periods=8, steps=60):
    network, random = make(server, kind), np.random.default_rng(0)
    graph, scale = network.graph, 0.3 if kind == "tick" else 40
    outputs = {"counts": graph.all[[5, 0, 5]], "groups": [graph.all], "readouts": "out", "rates": "out"}
    with network.copies(COUNT) as copies:
        twins = [network.fork(seed=9 + k) for k in range(COUNT)]
        for period in range(periods):
            eye, each = random.uniform(0, scale, (COUNT, 12)), random.uniform(0, scale / 9, COUNT)
            rewards, resets, seeds = (
                random.normal(size=COUNT),
                random.random(COUNT) < 0.3,
                random.integers(99, size=COUNT),
            )
            keep = period % 2 == 1
            rows = copies.step(
                steps,
                inputs={"eye": eye, "all": each},
                reward=rewards,
                reset=resets,
                seeds=seeds,
                keep_gains=keep,
                **outputs,
            )
            for k, twin in enumerate(twins):
                if resets[k]:
                    twin.reset(seed=seeds[k], keep_gains=keep)
                own = twin.step(steps, inputs={"eye": eye[k], "all": each[k]}, reward=rewards[k], **outputs)
                np.testing.assert_equal(
                    (
                        rows.step[k],
                        rows.spike_count[k],
                        rows.counts[k],
                        rows.groups[k],
                        rows.readouts["out"][k],
                        rows.rates["out"][k],
                    ),
                    (
                        own.step,
                        own.spike_count,
                        own.counts,
                        own.groups,
                        own.readouts["out"],
                        own.rates["out"],
                    ),
                )
        assert rows.spike_count.min() > 0
        assert [(c.seed, state_digest(c)) for c in copies] == [(t.seed, state_digest(t)) for t in twins]
        np.testing.assert_equal(
            copies.step(9, counts=True).counts, [t.step(9, counts=True).counts for t in twins]
        )
    assert len(server.networks()) == 1 + COUNT


def spoil_rates(copies):
    return {"inputs": {"noise": [1, 1, 1, -1, 1]}}


def remove_input(copies):
    copies[3].change({"eye": None})
    return {"inputs": {"eye": 1}}


def start_clock(copies):
    copies[3].start_clock(100, paused=True)


def record(copies):
    copies[3].record()


def reset_elsewhere(copies):
    copies[3].server.network(copies[3].name).reset()


def change_readout(copies):
    copies[4].set_readout("out", spiked.Readout(copies[4].graph.all[:2], [[1, 2]]))
    return {"readouts": "out"}


@pytest.mark.parametrize(
    ("spoil", "cause"),
    [
        (spoil_rates, "network 3 .*negative"),
        (remove_input, "network 3 .*no input named 'eye'"),
        (start_clock, "network 3 .*clock"),
        (record, "network 3 .*being recorded"),
        (reset_elsewhere, "network 3 .*has been reset"),
        (change_readout, "readouts differ in size"),
        (lambda copies: {"reward": [0, 0, 0, np.inf, 0]}, "network 3 .*must be finite"),
        (lambda copies: {"rates": "other"}, "no readout named 'other'"),
        (lambda copies: {"inputs": {"eye": np.ones((4, 12))}}, "a row for each of 5"),
        (lambda copies: {"inputs": {"eye": np.ones((5, 12, 2))}}, "has 12 neurons"),
        (lambda copies: {"reset": [0, 2]}, "True or False"),
    ],
)
def test_a_bad_row_changes_no_network(server, spoil, cause):
    copies = make(server).copies(COUNT)
    copies.step(30)
    keywords = spoil(copies) or {}
    before = [(own.info().epoch, own.now, own.info().pending_changes) for own in copies]
    with pytest.raises(spiked.SpikedError, match=cause):
        copies.step(10, **{"reset": True, **keywords})
    assert [(own.info().epoch, own.now, own.info().pending_changes) for own in copies] == before


def test_bad_requests(server):
    one, other = make(server), make(server)
    refs = [{"id": one.id}]
    for request, cause in [
        ({}, "names no network"),
        ({"networks": refs * 2}, "named twice"),
        ({"networks": refs * 4097}, "the limit is 4096"),
        ({"networks": [*refs, {"id": other.id}]}, "different graphs"),
        ({"networks": [{"name": one.name}]}, "by its id"),
        ({"networks": refs, "rewards": pack(np.ones(2))}, "2 rewards for 1 networks"),
        ({"networks": refs, "resets": {}}, "resets"),
        ({"networks": refs, "inputs": [{"name": "eye"}]}, "0 values are not a row"),
        ({"networks": refs, "counts": {"active": True}}, "list the neurons"),
        ({"networks": refs, "steps": 2**49}, "the limit is"),
    ]:
        with pytest.raises(spiked.SpikedError, match=cause):
            server.call(step_many=request)
    with pytest.raises(spiked.LimitError, match="at most 4096"):
        one.copies(4097)
    assert one.now == 0


def test_it_needs_control_of_every_network(server, daemon):
    copies = make(server).copies(2)
    guest = daemon.connect(token=server.issue_token("guest").secret)
    request = {"networks": [{"id": own.id} for own in copies], "steps": 3}
    copies[0].share("guest", "control")
    with pytest.raises(spiked.NotFoundError):
        guest.call(step_many=request)
    copies[1].share("guest", "read")
    with pytest.raises(spiked.DeniedError):
        guest.call(step_many=request)
    copies[1].share("guest", "control")
    assert unpack(guest.call(step_many=request).steps).tolist() == [3, 3]


def wait_until_running(copies):
    eventually(lambda: all(own.info().spikes for own in copies))


def test_cancelling_or_deleting_one_ends_only_its_step(server, background):
    copies = make(server).copies(3)
    stepping = background(copies.step, 2**40, counts=True)
    wait_until_running(copies)
    reached = copies[0].cancel()
    copies[1].delete()
    assert not stepping.done()
    copies[2].cancel()
    with pytest.raises(spiked.CancelledError, match="network 0 was cancelled") as caught:
        stepping.result()
    rows = caught.value.partial
    assert rows.step[0] == reached and rows.counts[0].sum() == rows.spike_count[0] > 0


def test_requests_that_share_networks_in_any_order_all_end(server, background):
    copies = make(server).copies(300)
    orders = [spiked.Copies(list(copies)[::way]) for way in (1, -1, 1, -1)]
    for future in [background(lambda own=own: [own.step(2) for _ in range(3)]) for own in orders]:
        future.result()
    assert {own.now for own in copies} == {24}


def test_what_was_acknowledged_survives_a_crash(start_daemon, tmp_path):
    daemon = start_daemon(state=tmp_path / "state")
    copies = make(daemon.connect(), "tick").copies(3)
    for reset in (False, [True, False, True], False):
        copies.step(40, inputs={"all": [0.02, 0.04, 0.06]}, reward=1, reset=reset)
    expected = [(own.now, state_digest(own)) for own in copies]
    daemon.kill()
    daemon.start()
    assert [(own.refresh().step, state_digest(own)) for own in copies] == expected


def test_a_client_that_goes_ends_all_its_steps(server, daemon):
    pynng = pytest.importorskip("pynng")
    copies = make(server).copies(3)
    request = spiked.v1.rpc_pb2.Request(
        step_many={"networks": [{"id": c.id} for c in copies], "steps": 2**40}
    )
    with pynng.Req0(dial=daemon.address, block_on_dial=True, resend_time=-1) as socket:
        socket.send(request.SerializeToString())
        wait_until_running(copies)
    assert copies.step(0).step.max() < 2**40
