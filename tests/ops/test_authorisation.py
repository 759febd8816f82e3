"""Walks every call in the schema as each kind of user. A call with no row in CALLS fails the first test."""

import itertools
from types import SimpleNamespace

import pytest

import spiked
from spiked.v1 import common_pb2, graph_pb2, rpc_pb2
from tests.ops.helpers import login
from tests.ops.scenes import small_graph, start_job, state_digest, tick_network
from tests.support.daemon import Daemon

ROLES = ["outsider", "reader", "controller", "owner", "administrator"]
ANYONE, READER, CONTROLLER, OWNER = ROLES[:4]
GRANT = {"user": "colleague", "access": common_pb2.ACCESS_READ}


def on_network(**rest):
    return lambda s: {"network": s.network, **rest}


def whole_upload(s):
    indptr = {"type": common_pb2.DATA_TYPE_U32, "data": bytes(8)}
    return {"upload": s.upload, "part": graph_pb2.GRAPH_PART_INDPTR, "values": indptr}


# For each call, the least role that may make it, and a request that is right in every other way.
CALLS = {
    "server_info": (ANYONE, lambda s: {}),
    "echo": (ANYONE, lambda s: {}),
    "usage": (ANYONE, lambda s: {}),
    "share": (OWNER, on_network(grant=GRANT)),
    "share/graph": (OWNER, lambda s: {"graph": s.unused_graph, "grant": GRANT}),
    "share/job": (OWNER, lambda s: {"job": s.job, "grant": GRANT}),
    "share/stream": (OWNER, lambda s: {"stream": {"id": s.stream.id}, "grant": GRANT}),
    "issue_token": (OWNER, lambda s: {"user": s.owner.user}),
    "list_tokens": (ANYONE, lambda s: {}),
    "revoke_token": (OWNER, lambda s: {"id": s.token}),
    "trace_timeline": (CONTROLLER, on_network(duration_ms=1)),
    "begin_upload": (ANYONE, lambda s: {"name": s.new, "neurons": 1}),
    "upload_chunk": (OWNER, whole_upload),
    "finish_upload": (OWNER, lambda s: {"upload": s.upload, "abandon": True}),
    "generate_graph": (ANYONE, lambda s: {"name": s.new, "neurons": 10, "edges": 20}),
    "derive_graph": (READER, lambda s: {"parent": s.graph, "name": s.new}),
    "list_graphs": (ANYONE, lambda s: {}),
    "describe_graph": (READER, lambda s: s.graph),
    "read_graph": (READER, lambda s: {"graph": s.graph, "group": "eye"}),
    "delete_graph": (OWNER, lambda s: s.unused_graph),
    "take_back_graph": (OWNER, lambda s: {"graph": s.unused_graph, "user": READER}),
    "create_network": (READER, lambda s: {"name": s.new, "graph": s.graph, "model": {"tick": {}}}),
    "list_networks": (ANYONE, lambda s: {}),
    "describe_network": (READER, lambda s: s.network),
    "reset_network": (CONTROLLER, on_network()),
    "fork_network": (READER, lambda s: {"network": s.network, "name": s.new}),
    "delete_network": (OWNER, lambda s: s.network),
    "change_inputs": (CONTROLLER, on_network(changes=[{"reward": 1}])),
    "read_state": (READER, on_network()),
    "write_state": (CONTROLLER, on_network()),
    "read_gains": (READER, lambda s: s.network),
    "write_gains": (CONTROLLER, on_network(gains={})),
    "set_learning": (CONTROLLER, on_network(frozen=True)),
    "set_readout": (CONTROLLER, on_network(remove="out")),
    "step": (CONTROLLER, on_network(steps=1)),
    "step_many": (CONTROLLER, lambda s: {"networks": [s.network], "steps": 1}),
    "cancel_step": (CONTROLLER, lambda s: s.network),
    "control_clock": (CONTROLLER, on_network(start={"period_steps": 100, "speed": 0.001, "paused": True})),
    "read_frames": (READER, on_network()),
    "subscribe": (READER, on_network()),
    "subscribe/lossless": (CONTROLLER, on_network(lossless=True)),
    "read_stream": (OWNER, lambda s: {"stream": s.stream.id, "step": s.stream.step}),
    "unsubscribe": (OWNER, lambda s: {"stream": s.stream.id}),
    "list_streams": (ANYONE, lambda s: {}),
    "start_job": (READER, lambda s: {"graph": s.graph, "model": {"tick": {}}, "steps": 1}),
    "list_jobs": (ANYONE, lambda s: {}),
    "describe_job": (READER, lambda s: s.job),
    "read_job": (READER, lambda s: {"job": s.job}),
    "cancel_job": (CONTROLLER, lambda s: s.job),
    "delete_job": (OWNER, lambda s: s.job),
    "save_snapshot": (CONTROLLER, on_network(label="more")),
    "list_snapshots": (READER, lambda s: s.network),
    "restore_snapshot": (CONTROLLER, on_network(label="kept")),
    "delete_snapshot": (CONTROLLER, on_network(label="kept")),
    "record": (CONTROLLER, on_network(on=True)),
    "export_network": (READER, on_network(present={})),
    "read_file": (OWNER, lambda s: {"file": s.file}),
    "write_file": (OWNER, lambda s: {"file": s.file}),
    "import_network": (OWNER, lambda s: {"file": s.file, "name": s.new}),
}


def test_every_call_in_the_schema_has_a_row():
    schema = {field.name for field in rpc_pb2.Request.DESCRIPTOR.oneofs_by_name["call"].fields}
    assert schema == {name.partition("/")[0] for name in CALLS}


@pytest.fixture(scope="module")
def lab(tmp_path_factory):
    with Daemon(state=tmp_path_factory.mktemp("lab") / "state", tcp=True) as daemon:
        users = {role: login(daemon, role) for role in ROLES[:-1]} | {"administrator": daemon.connect()}
        yield SimpleNamespace(daemon=daemon, users=users, numbers=itertools.count())


def make_scene(lab):
    """Something of every kind, all the owner's, and shared with the reader and the controller."""
    owner, number = lab.users[OWNER], next(lab.numbers)
    graph = small_graph(owner, f"graph-{number}")
    things = {
        "graph": graph,
        "unused_graph": small_graph(owner, f"unused-{number}"),
        "network": tick_network(graph, f"network-{number}"),
        "job": start_job(graph, f"job-{number}", trials=1, steps=1),
    }
    for thing in things.values():
        thing.share(READER, "read")
        thing.share(CONTROLLER, "control")
    network = things["network"]
    network.save("kept")
    network.start_clock(100, speed=0.001, paused=True).stop()
    return SimpleNamespace(
        **{kind: {"id": thing.id} for kind, thing in things.items()},
        things=things,
        owner=owner,
        new=f"new-{number}",
        token=owner.issue_token().id,
        upload=owner.call(begin_upload={"name": f"upload-{number}", "neurons": 1}).id,
        stream=owner.call(subscribe={"network": {"id": network.id}}),
        file=owner.call(export_network={"network": {"id": network.id}, "present": {}}).id,
    )


def observed(scene):
    network = scene.things["network"]
    return network.info(), network.snapshots(), state_digest(network), len(scene.owner.tokens())


@pytest.fixture(scope="module")
def untouched(lab):
    return make_scene(lab)


@pytest.mark.parametrize("row", CALLS)
def test_a_call_is_refused_below_its_role(lab, untouched, row):
    least, request = CALLS[row]
    call = {row.partition("/")[0]: request(untouched)}
    before = observed(untouched)
    for role in ROLES[: ROLES.index(least)]:
        # An outsider may not even learn that the thing exists.
        hidden = role == "outsider" and row != "issue_token"
        with pytest.raises(
            spiked.NotFoundError if hidden else (spiked.DeniedError, spiked.NotFoundError)
        ) as refusal:
            lab.users[role].call(**call)
        assert not hidden or OWNER not in str(refusal.value)
    assert observed(untouched) == before


@pytest.mark.parametrize("row", CALLS)
def test_a_call_works_for_its_role_and_for_the_owner(lab, row):
    least, request = CALLS[row]
    for role in {least, OWNER}:
        assert lab.users[role].call(**{row.partition("/")[0]: request(make_scene(lab))}) is not None


def test_no_call_works_without_a_token(lab, untouched):
    token = lab.users["administrator"].issue_token(OWNER)
    for row, (_, request) in CALLS.items():
        with lab.daemon.connect(lab.daemon.tcp_address, token=token.secret) as caller:
            object.__setattr__(caller._transport.endpoint, "token", "")
            with pytest.raises(spiked.UnauthenticatedError):
                caller.call(**{row.partition("/")[0]: request(untouched)})


def test_lists_and_names_show_only_what_is_shared(lab):
    scene = make_scene(lab)
    outsider = login(lab.daemon, "newcomer")
    for role in ROLES[1:]:
        user = lab.users[role]
        listed = {thing.id for thing in (*user.graphs(), *user.networks(), *user.jobs())}
        assert {thing.id for thing in scene.things.values()} <= listed
    assert not {thing.id for thing in scene.things.values()} & {
        thing.id for thing in (*outsider.graphs(), *outsider.networks(), *outsider.jobs())
    }
    assert [user.user for user in outsider.usage().users] == ["newcomer"]
    name = scene.things["network"].name
    assert lab.users[READER].network(name, owner=OWNER).id == scene.network["id"]
    with pytest.raises(spiked.NotFoundError):
        outsider.network(name, owner=OWNER)


def test_an_administrator_removes_anything(lab):
    scene = make_scene(lab)
    for kind, ref in (("job", scene.job), ("network", scene.network), ("graph", scene.graph)):
        lab.users["administrator"].call(**{f"delete_{kind}": ref})
        with pytest.raises(spiked.NotFoundError):
            scene.things[kind].info()


def test_taking_access_back_ends_a_readers_stream(lab):
    scene = make_scene(lab)
    reader, network = lab.users[READER], scene.things["network"]
    stream = reader.call(subscribe={"network": scene.network})
    network.share(READER, None)
    assert network.step(20).spike_count > 0
    data = reader.call(read_stream={"stream": stream.id, "step": stream.step})
    assert data.ended and data.next_step == stream.step


def test_a_file_does_not_open_a_graph_that_is_not_shared(lab, tmp_path):
    scene = make_scene(lab)
    scene.things["network"].export(tmp_path / "file")
    outsider = login(lab.daemon, "importer")
    for graph in (None, scene.things["graph"]):
        with pytest.raises(spiked.NotFoundError):
            outsider.load(tmp_path / "file", graph=graph)
