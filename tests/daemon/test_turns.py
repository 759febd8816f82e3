"""Many requests at once on one network: who waits for whom, and that nobody disturbs the result."""

import random

import numpy as np
import pytest

from spiked.v1 import network_pb2
from tests.daemon.wire import array, error_code, ref, result, values
from tests.support import cases
from tests.support.networks import ALL_FIRE, FOR_EVER, lively, lively_graph, wired


def test_reads_pass_a_running_step_and_changes_wait_for_it(wire, network):
    running = wire.send(step={"network": ref(network), "steps": FOR_EVER * 1000})
    queued = wire.send(step={"network": ref(network), "steps": 5})
    reset = wire.send(reset_network={"network": ref(network)})
    epoch = wire.call(read_state={"network": ref(network)}).epoch
    assert wire.call(fork_network={"network": ref(network), "name": "fork"}).name == "fork"
    assert network.info().epoch == epoch
    wire.call(cancel_step=ref(network))
    first, second = result(wire.receive(running)), result(wire.receive(queued))
    assert first.end == second.end == network_pb2.STEP_END_CANCELLED
    assert first.step == second.first_step == second.step
    assert result(wire.receive(reset)).epoch == epoch + 1


def test_a_queued_request_is_held_to_its_epoch(wire, network):
    named = {"id": network.id, "epoch": network.epoch}
    wire.send(reset_network={"network": named})
    assert error_code(wire.ask(step={"network": named, "steps": 1})) == "STALE_EPOCH"


def test_deleting_a_network_answers_all_who_wait_on_it(wire, network):
    stream = wire.call(subscribe={"network": ref(network), "neurons": {"indices": array([], "u4")}})
    running = wire.send(step={"network": ref(network), "steps": FOR_EVER * 1000})
    queued = wire.send(step={"network": ref(network), "steps": 1})
    timeline = wire.send(trace_timeline={"network": ref(network), "duration_ms": 60_000})
    wire.call(delete_network=ref(network))
    assert result(wire.receive(running)).end == network_pb2.STEP_END_CANCELLED
    assert error_code(wire.receive(queued)) == "NOT_FOUND"
    result(wire.receive(timeline))
    wire.call(unsubscribe={"stream": stream.id})


def test_a_flood_of_reads_does_not_stop_a_step(wire, network):
    wire.send(step={"network": ref(network), "steps": FOR_EVER * 1000})
    tickets = [wire.send(read_state={"network": ref(network)}) for _ in range(30)]
    steps = [result(wire.receive(ticket)).step for ticket in tickets]
    assert steps == sorted(set(steps))


def test_a_timeline_has_the_daemon_s_spans_around_the_engine_s(server, wire, network):
    tracing = wire.send(trace_timeline={"network": ref(network), "duration_ms": 60_000})
    assert error_code(wire.ask(trace_timeline={"network": ref(network), "duration_ms": 1})) == "CONFLICT"
    lively(lively_graph(server)).step(50)
    network.step(3)
    network.delete()
    timeline = result(wire.receive(tracing))
    names = np.array(timeline.names)[values(timeline.name, "u1")]
    begin, end = values(timeline.begin_ns, "u8"), values(timeline.end_ns, "u8")
    own = values(timeline.block, "u4") == 0xFFFFFFFF
    assert set(names[own]) == {"request", "queue", "slice", "reply"}
    assert (begin <= end).all() and (~own).any() and values(timeline.step, "u8").max() <= 3
    slack_ns = 1_000_000  # a GPU's clock is matched to the host's by measurement
    assert begin[names == "slice"].min() - slack_ns <= begin[~own].min()
    assert end[~own].max() <= end[names == "slice"].max() + slack_ns


def test_a_shared_stream_is_read_without_being_consumed(server, wire):
    storm = wired(server, 10).network(ALL_FIRE)
    stream = wire.call(subscribe={"network": ref(storm)}).id
    token = server.issue_token("onlooker")

    def look(step):
        return wire.ask(token=token.secret, read_stream={"stream": stream, "step": step})

    assert error_code(look(0)) == "NOT_FOUND"
    wire.call(share={"stream": {"id": stream}, "grant": {"user": "onlooker", "access": "ACCESS_READ"}})
    storm.step(5)
    assert [len(values(result(look(step)).spikes.neurons, "u4")) for step in (0, 3, 5)] == [50, 20, 0]
    assert error_code(wire.ask(token=token.secret, unsubscribe={"stream": stream})) == "DENIED"
    storm.step(4)
    assert wire.call(read_stream={"stream": stream, "step": 0}).next_step == 9
    wire.call(read_stream={"stream": stream, "step": 8})
    late = result(look(5))
    assert (late.missed_steps, late.missed_spikes, late.spikes.first_step, late.next_step) == (3, 30, 8, 9)
    server.revoke_token(token.id)


def random_request(rng, graph):
    network = {"name": f"n{rng.randrange(6)}"}
    everyone = {"all": True}
    drive = {"name": "x", "neurons": everyone, "drive": {"values": array([0.05], "f8")}}
    change = rng.choice(
        [
            {"define": drive},
            {"remove": "x"},
            {"reward": 1},
            {"update": {"name": "x", "values": array([0.1], "f4")}},
        ]
    ) | rng.choice([{}, {"at_step": rng.randrange(300)}, {"expires_after": 3}])
    outputs = rng.choice([{}, {"spikes": everyone}, {"counts": {"active": True}}, {"readouts": ["r"]}])
    readout = {"name": "r", "neurons": {"indices": array([1, 2], "u4")}, "weights": array([1, 2], "f4")}
    clock = rng.choice(
        [
            {"start": {"period_steps": 5, "speed": 0.5, "outputs": outputs, "silence_ms": 20}},
            {"pause": {}},
            {"resume": {}},
        ]
        + [{"stop": {}}] * 3
    )
    job = {"name": f"j{rng.randrange(2)}"}
    return rng.choice(
        [
            *[{"create_network": {**network, "graph": ref(graph), "model": {"tick": {}}, "inputs": [drive]}}]
            * 2,
            *[
                {
                    "step": {
                        "network": network,
                        "steps": rng.choice([0, 1, 30]),
                        "changes": [change],
                        "outputs": outputs,
                    }
                }
            ]
            * 3,
            {"step": {"network": network, "steps": 300, "outputs": outputs}},
            {"change_inputs": {"network": network, "changes": [change], "apply_late": True}},
            {"change_inputs": {"network": network, "changes": [change], "then_read": {"wait_ms": 20}}},
            {"fork_network": {"network": network, "name": f"n{rng.randrange(6)}"}},
            {"reset_network": {"network": network, "clear_inputs": rng.random() < 0.3}},
            {"control_clock": {"network": network, **clock}},
            {"read_frames": {"network": network, "period": rng.randrange(5), "wait_ms": 20}},
            {"subscribe": {"network": network, "lossless": True, "lease_ms": 10, "buffer_bytes": 1000}},
            {"set_readout": {"network": network, **rng.choice([{"define": readout}, {"remove": "r"}])}},
            {"set_learning": {"network": network, "edges": array(range(50), "u4")}},
            {"record": {"network": network, "on": rng.random() < 0.3}},
            {"trace_timeline": {"network": network, "duration_ms": 5}},
            {"read_state": {"network": network}},
            {"list_networks": {}},
            {rng.choice(["cancel_step", "cancel_step", "delete_network"]): network},
            {"start_job": {**job, "graph": ref(graph), "model": {"tick": {}}, "steps": 20, "repeats": 5}},
            rng.choice([{"cancel_job": job}, {"delete_job": job}, {"read_job": {"job": job, "wait_ms": 20}}]),
        ]
    )


@pytest.mark.parametrize("seed", range(2))
def test_random_traffic_on_a_crowded_device_disturbs_no_bystander(start_daemon, server, dial, seed):
    """There is room for a few networks, so they are parked and brought back throughout."""
    roomy = server.generate(None, 3000, 20_000)
    twin = lively(roomy)
    room = roomy.info().device_bytes + 5 * twin.info().device_bytes
    daemon = start_daemon("--device-memory", room, "--threads", 2)
    graph = daemon.connect().generate(None, 3000, 20_000)
    bystander, steps = lively(graph), 0
    rng = random.Random(seed)
    wires = [dial(daemon) for _ in range(3)]
    for _ in range(12):
        sent = [(wire, wire.send(**random_request(rng, graph))) for wire in wires for _ in range(10)]
        stepping = wires[0].send(step={"network": ref(bystander), "steps": 10})
        vanishing = dial(daemon)
        vanishing.send(**random_request(rng, graph))
        vanishing.close()
        for wire, ticket in sent:
            response = wire.receive(ticket)
            assert not response.HasField("error") or error_code(response) != "INTERNAL"
        steps += 10 * wires[0].receive(stepping).HasField("step")
    for number in range(6):
        wires[0].ask(delete_network={"name": f"n{number}"})
        wires[0].ask(delete_job={"name": f"j{number}"})
    assert bystander.now == steps > 0
    twin.step(steps)
    assert cases.run(bystander, [50]) == cases.run(twin, [50])
