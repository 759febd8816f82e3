"""What the daemon does with requests that our own clients would never send."""

import secrets

import pytest

from spiked.v1 import network_pb2, rpc_pb2
from tests.daemon.wire import array, error_code, ref, result
from tests.support.networks import ALL_FIRE, FOR_EVER, eventually, lively, lively_graph, wired


def field(number, body):
    """A length-delimited field."""

    def varint(value):
        return bytes([value]) if value < 128 else bytes([value & 127 | 128]) + varint(value >> 7)

    return varint(number << 3 | 2) + varint(len(body)) + body


def identity(sequence=1):
    return {"client_id": secrets.randbits(63) + 1, "sequence": sequence}


@pytest.mark.parametrize(
    ("body", "code", "cause"),
    [
        (b"", "UNSUPPORTED", "no call"),
        (field(127, b""), "UNSUPPORTED", "field 127 of Request"),
        (field(26, field(99, b"")), "UNSUPPORTED", "field 99 of Ref"),
        (field(27, b"\x10\x63"), "UNSUPPORTED", "99 as a value of 'part'"),
        (field(26, field(2, b"a\0b")), "INVALID", "NUL"),
        (field(26, field(2, b"\xff")), "INVALID", "UTF-8"),
        (field(26, b"")[:-1], "INVALID", "not a spiked.v1.Request"),
        (field(60, field(6, b"") * 500_000), "LIMIT", "too many parts"),
        (field(43, b""), "INVALID", "names no network"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_malformed_request_is_refused_by_its_cause(wire, body, code, cause):
    response = wire.receive(wire.send_bytes(body))
    assert error_code(response) == code
    assert cause in response.error.message
    assert wire.call(echo={"data": b"still here"}).data == b"still here"


def test_a_long_error_is_cut_between_characters(wire):
    for padding in range(3):
        response = wire.ask(describe_graph={"name": "x" * padding + "€" * 1000})
        assert error_code(response) == "NOT_FOUND"


def test_pipelined_steps_run_in_the_order_they_were_sent(wire, network):
    tickets = [wire.send(step={"network": ref(network), "steps": steps}) for steps in range(1, 201)]
    reached = [result(wire.receive(ticket)).step for ticket in tickets]
    assert reached == [steps * (steps + 1) // 2 for steps in range(1, 201)]


def test_a_repeat_of_a_running_request_gets_the_same_reply(dial, network):
    first, second = dial(), dial()
    request = {**identity(), "step": {"network": ref(network), "steps": FOR_EVER, "outputs": {"counts": {}}}}
    tickets = first.send(**request), second.send(**request)
    second.call(echo={})
    reached = network.cancel()
    replies = first.receive(tickets[0]), second.receive(tickets[1]), dial().ask(**request)
    assert replies[0] == replies[1] == replies[2]
    assert (result(replies[0]).first_step, result(replies[0]).step, network.now) == (0, reached, reached)


def test_a_repeat_never_runs_again_even_when_its_reply_has_gone(wire, network):
    client = identity()["client_id"]
    step = {"network": ref(network), "steps": 1}
    for sequence in range(1, 301):
        wire.call(client_id=client, sequence=sequence, step=step)
    assert wire.call(client_id=client, sequence=290, step=step).step == 290
    assert error_code(wire.ask(client_id=client, sequence=1, step=step)) == "CONFLICT"
    assert error_code(wire.ask(client_id=client, sequence=300, delete_network=ref(network))) == "INVALID"
    assert network.now == 300


def test_requests_may_arrive_out_of_sequence(wire, network):
    client = identity()["client_id"]
    step = {"network": ref(network), "steps": 1}
    assert [wire.call(client_id=client, sequence=n, step=step).step for n in (3, 1, 2, 1)] == [1, 2, 3, 2]


def test_one_user_cannot_read_another_s_replies(server, wire, network):
    request = {**identity(), "step": {"network": ref(network), "steps": 1}}
    wire.call(**request)
    token = server.issue_token("stranger")
    assert error_code(wire.ask(**request, token=token.secret)) == "NOT_FOUND"
    server.revoke_token(token.id)


@pytest.mark.parametrize("may_return", [False, True])
def test_a_step_whose_client_has_vanished_is_cancelled(dial, network, may_return):
    request = {
        **(identity() if may_return else {}),
        "step": {"network": ref(network), "steps": FOR_EVER * 1000},
    }
    vanishing = dial()
    vanishing.send(**request)
    eventually(lambda: network.now)
    vanishing.close()
    eventually(lambda: (info := network.info()).target_step == info.step)
    if may_return:
        reply = dial().call(**request)
        assert (reply.end, reply.step) == (network_pb2.STEP_END_CANCELLED, network.now)


def test_long_polls_end_with_their_connection(server, dial, network):
    def queued():
        (mine,) = (user for user in server.usage().users if user.user == server.user)
        return next(quota.used for quota in mine.quotas if quota.resource == "queued_requests")

    idle, vanishing = queued(), dial()
    stream = vanishing.call(subscribe={"network": ref(network)})
    for _ in range(20):
        vanishing.send(read_stream={"stream": stream.id, "wait_ms": 60_000})
    eventually(lambda: queued() == idle + 20)
    vanishing.close()
    eventually(lambda: queued() == idle, seconds=30)


def test_a_client_that_never_reads_holds_up_nobody(server, dial):
    storm = wired(server, 1000).network(ALL_FIRE)
    deaf = dial()
    for _ in range(100):
        deaf.send(step={"network": ref(storm), "steps": 50, "outputs": {"spikes": {"all": True}}})
    eventually(lambda: storm.now == 5000)
    assert lively(lively_graph(server)).step(10).step == 10


def test_chunks_of_an_upload_may_be_pipelined_and_repeated(server, wire):
    upload = wire.call(begin_upload={"name": "piped", "neurons": 2, "edges": 100}).id

    def chunk(part, offset, data):
        return wire.send(
            upload_chunk={"upload": upload, "part": f"GRAPH_PART_{part}", "offset": offset, "values": data}
        )

    tickets = [chunk("INDPTR", 0, array([0, 100, 100], "u8"))]
    for edge in (*range(100), 7):
        tickets += [chunk("TARGETS", edge, array([1], "u4")), chunk("WEIGHTS", edge, array([edge], "i2"))]
    tickets.append(wire.send(finish_upload={"upload": upload}))
    assert [result(wire.receive(ticket)) for ticket in tickets][-1].synapses == sum(range(100))
    assert [graph.name for graph in server.graphs()] == ["piped"]


def test_every_call_survives_being_sent_empty(wire):
    for call in rpc_pb2.Request.DESCRIPTOR.oneofs_by_name["call"].fields:
        response = wire.ask(**{call.name: {}})
        assert "no call that this server knows" not in response.error.message, call.name
        if call.name == "issue_token":
            wire.call(revoke_token={"id": response.token.id})
