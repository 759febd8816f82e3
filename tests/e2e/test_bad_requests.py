"""Bad requests get errors that name the cause, and change nothing."""

import contextlib
from concurrent import futures

import numpy as np
import pynng
import pytest

import spiked
from spiked.v1 import rpc_pb2
from tests.support import cases
from tests.support.networks import (
    FOR_EVER,
    eventually,
    lively,
    lively_graph,
    lively_options,
    unhurried_clock,
    wired,
)

NAN, INF = float("nan"), float("inf")


@pytest.fixture
def bystander(server):
    """A network in mid-run, which must end as if the test had not happened."""
    graph = lively_graph(server, "bystander")
    network, twin = lively(graph, name="bystander"), lively(graph)
    network.step(20)
    yield network
    twin.step(20)
    assert cases.run(network, [50]) == cases.run(twin, [50])


def assert_all_refused(attempts):
    """Each attempt is a pattern for the error, and a function."""
    wrong = []
    for position, (cause, attempt) in enumerate(attempts):
        try:
            with pytest.raises(spiked.SpikedError, match=f"(?i){cause}") as refusal:
                attempt()
            assert type(refusal.value) not in (spiked.SpikedError, spiked.DisconnectedError)
        except (AssertionError, pytest.fail.Exception) as failure:
            wrong.append(f"attempt {position} ({cause}): {failure}")
    assert not wrong, "\n".join(wrong)


def array(kind, values):
    return {
        "type": f"DATA_TYPE_{kind}",
        "data": np.array(values, f"<{kind[0].lower()}{int(kind[1:]) // 8}").tobytes(),
    }


def test_malformed_graphs(server, bystander):
    def upload(*parts, name="bad", **options):
        return lambda: server.upload(name, *parts, **options)

    assert_all_refused([
        ("indptr", upload([1, 2], [0, 0], [1, 1])),
        ("indptr", upload([0, 2, 1, 2], [0, 0], [1, 1])),
        ("indptr", upload([0, 1], [0, 0], [1, 1])),
        ("indptr", upload([0, 2**32 + 1], [0], [1])),
        ("target", upload([0, 1], [1], [1])),
        ("target", upload([0, 1], [-1], [1])),
        ("weight", upload([0, 2], [0, 0], [1])),
        ("weight", upload([0, 1], [0], [1, 1])),
        ("weights: 32768", upload([0, 1], [0], [32768])),
        ("weights: 0.5", upload([0, 1], [0], [0.5])),
        ("neuron", upload([0], [], [])),
        ("77", upload([0, 0, 0], [], [], ids=[77, 77])),
        ("ids", upload([0, 0, 0], [], [], ids=[1])),
        ("ids", upload([0, 0], [], [], ids=[7.20576e17])),
        ("side", upload([0, 0, 0], [], [], annotations={"side": ["left"]})),
        ("99", upload([0, 0], [], [], groups={"g": [99]})),
        ("name", upload([0, 0], [], [], name="")),
        ("name", upload([0, 0], [], [], name="a\0b")),
        ("name", upload([0, 0], [], [], name="x" * (server.limits.name_bytes + 1))),
        ("neurons", lambda: server.generate("bad", server.limits.neurons + 1, 0)),
        ("edges", lambda: server.generate("bad", 10, 2**63)),
        ("edges", lambda: server.call(begin_upload={"name": "bad", "neurons": 1, "edges": 2**64 - 1})),
    ])  # fmt: skip
    assert server.graphs() == [bystander.graph]


def test_bad_parameters(server, bystander):
    def create(model, **options):
        return lambda: bystander.graph.network(model, "bad", **options)

    assert_all_refused([
        ("decay", create(spiked.Tick(decay=NAN))),
        ("decay", create(spiked.Tick(decay=1.5))),
        ("scale", create(spiked.Tick(scale=1e300))),
        ("refractory", create(spiked.Tick(refractory=256))),
        ("kicks", create(spiked.Tick(kicks=2**32 - 1))),
        ("baseline", create(spiked.Tick(), baseline=[0.5])),
        ("baseline", create(spiked.Tick(), baseline=np.full(200, INF))),
        ("step", create(spiked.Tick(), first_step=2**64 - 1)),
        ("dt", create(spiked.ExpLIF(dt_ms=0))),
        ("tau_m", create(spiked.ExpLIF(tau_m_ms=-1))),
        ("delay", create(spiked.ExpLIF(delay_ms=0.25))),
        ("delay", create(spiked.ExpLIF(delay_ms=1e6))),
        ("refractory", create(spiked.ExpLIF(refractory_ms=0.05))),
        ("gain", create(spiked.ExpLIF(), gains=([0], [1]))),
        ("baseline", create(spiked.ExpLIF(), baseline=np.zeros(200))),
        ("noise", create(spiked.ExpLIF(), inputs={"in": spiked.Noise(1, 1)})),
        ("rate|Hz", create(spiked.ExpLIF(), inputs={"in": spiked.Poisson([0], -1)})),
        ("model", lambda: server.call(create_network={"name": "bad", "graph": {"name": "bystander"}})),
    ])  # fmt: skip
    assert len(server.networks()) == 2


def test_bad_inputs_state_and_outputs(server, bystander):
    network, ref = bystander, {"id": bystander.id}
    too_many = {str(k): spiked.Pulse([0], 1) for k in range(server.limits.inputs)}

    def step(setting, name="new"):
        return lambda: network.step(inputs={"fine": spiked.Drive([0], 1), name: setting})

    def spikes_of(neurons):
        return lambda: server.call(step={"network": ref, "steps": 1, "outputs": {"spikes": neurons}})

    assert_all_refused([
        ("finite|nan", step(spiked.Drive([0], NAN))),
        ("finite|inf", step(spiked.Pulse([0], INF))),
        (r"1e\+?(300|12)", step(spiked.Drive([0], 1e300))),
        ("finite|nan", step(spiked.Events([0], [25], NAN))),
        ("step", step(spiked.Events([0, 1], [25, 26, 27], 1))),
        ("shape", step(spiked.Drive([0, 1], np.zeros((2, 3))))),
        ("poisson", step(spiked.Poisson([0], 10))),
        ("finite|nan", step(np.full(20, NAN), "drive")),
        ("20", step(np.zeros(7), "drive")),
        ("shape", step(np.zeros((20, 3)), "drive")),
        ("absent", step(1.0, "absent")),
        ("absent", step(None, "absent")),
        ("reward|finite", lambda: network.step(reward=NAN)),
        ("steps", lambda: network.step(2**64 - 1)),
        ("steps", lambda: network.step(-1)),
        ("whole number of steps", lambda: network.step(seconds=0.0005)),
        ("absent", lambda: network.step(readouts="absent")),
        ("200", spikes_of({"indices": array("U32", [200])})),
        ("U32|type", spikes_of({"indices": array("F32", [1])})),
        ("bytes", spikes_of({"indices": {"type": "DATA_TYPE_U32", "data": b"abc"}})),
        ("absent", spikes_of({"group": "absent"})),
        ("absent", lambda: network.state("absent")),
        ("finite|nan", lambda: network.set_state({"refractory": 1, "membrane": NAN})),
        ("membrane", lambda: network.set_state({"membrane": [0, 0]})),
        ("membrane", lambda: network.set_state({"membrane": 1e39})),
        ("refractory: 256", lambda: network.set_state({"refractory": 256})),
        ("edge", lambda: network.set_gains([network.graph.edges], [1])),
        ("edge", lambda: network.set_gains([2**32], [1])),
        ("edge", lambda: network.set_gains([3, 3], [1, 2])),
        ("finite|nan", lambda: network.set_gains([0, 1], [2, NAN])),
        ("inputs", lambda: network.change(too_many)),
    ])  # fmt: skip
    assert (len(network.info().inputs), network.info().pending_changes) == (1, 0)


def test_the_largest_values_allowed_overflow_nothing(server):
    large = server.limits.magnitude
    model = spiked.Tick(decay=1, scale=large, threshold=large, floor=-large, refractory=255, kick=-large)
    graph = wired(server, 2, [(0, 1, 32767)] * 1000)
    inputs = {"up": spiked.Drive([0] * 1000, large)}
    network = graph.network(model, inputs=inputs, gains=(np.arange(1000), np.float32(large * 0.99)))
    assert network.step(2000).spike_count
    assert np.isfinite(network.state()["membrane"]).all()


def test_an_oversized_request(server, daemon, bystander):
    too_much = bytes(server.limits.request_bytes + 1)
    with pytest.raises(spiked.LimitError, match=str(server.limits.request_bytes)):
        server.call(echo={"data": too_much})
    with pynng.Req0(dial=daemon.address, resend_time=-1, recv_timeout=60_000) as unchecked:
        unchecked.send(bytes(server.limits.message_bytes + 1 + (1 << 16)))
        with pytest.raises(pynng.ConnectionReset):
            unchecked.recv()


def test_garbage_bytes(daemon, bystander):
    rng = np.random.default_rng(0)
    cut_short = rpc_pb2.Request(step={"network": {"name": "bystander"}, "steps": 9}).SerializeToString()[:-1]
    with pynng.Req0(dial=daemon.address, resend_time=-1, recv_timeout=60_000) as raw:
        for garbage in (
            b"",
            cut_short,
            b"\xfa\x7f\x00",
            *(b"\x07" + rng.bytes(n) for n in range(0, 3000, 50)),
        ):
            raw.send(garbage)
            assert rpc_pb2.Response.FromString(raw.recv()).error.message


@pytest.mark.bulky
def test_no_memory_left(start_daemon):
    server = start_daemon("--device-memory", 32 << 20).connect()
    small = lively_graph(server)
    network, expected = lively(small), cases.run(lively(small), [100])
    with pytest.raises((spiked.NoMemoryError, spiked.QuotaError), match="needs"):
        server.generate(None, 4_000_000, 1000).network(spiked.Tick())
    assert cases.run(network, [100]) == cases.run(lively(small), [100]) == expected
    assert len(server.networks()) == 3


def aimed_at(call, thing):
    """A request for this call, with default arguments but for the thing it names."""
    request = rpc_pb2.Request()
    message = getattr(request, call.name)
    message.SetInParent()
    refs = [
        getattr(message, f.name)
        for f in call.message_type.fields
        if getattr(f.message_type, "name", "") == "Ref"
    ]
    for ref in [message] if call.message_type.name == "Ref" else refs[:1]:
        (ref.add() if hasattr(ref, "add") else ref).id = thing
    return {call.name: message}


@pytest.mark.parametrize("state", ["idle", "stepping", "clocked", "paused", "deleted"])
def test_every_call_in_every_state_leaves_others_intact(server, bystander, background, state, kind):
    graph = lively_graph(server)
    network = lively(graph, kind)
    job = graph.start_trials(lively_options(kind)[0], steps=10)
    if state == "stepping":
        background(network.step, FOR_EVER)
        eventually(lambda: network.now)
    elif state == "deleted":
        for thing in (job, network, graph):
            thing.delete()
    elif state != "idle":
        unhurried_clock(network, 10, paused=state == "paused")
    calls = sorted(rpc_pb2.Request.DESCRIPTOR.oneofs_by_name["call"].fields, key=lambda c: "delete" in c.name)

    def attempt(call):
        with contextlib.suppress(spiked.SpikedError):
            server.call(**call)

    # Calls may queue behind the running Step, so they go from other threads until one cancels it.
    attempts = [
        aimed_at(call, thing) for call in calls for thing in (network.id, graph.id, job.id, 2**64 - 1)
    ]
    with futures.ThreadPoolExecutor(len(attempts)) as pool:
        for call in attempts:
            futures.wait([pool.submit(attempt, call)], 0.02)
        attempt({"cancel_step": {"id": network.id}})
    assert bystander.now == 20
