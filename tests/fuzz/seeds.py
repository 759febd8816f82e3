"""Valid inputs for the fuzzers to start from. In the harness, ids count from 1."""

import itertools
import struct

import numpy as np

from spiked._arrays import pack
from spiked.v1 import common_pb2, graph_pb2, rpc_pb2
from tests.fixtures.make_state import FIXTURES
from tests.ops import container

ADA, BOB, ROOT = range(3)
RAW_BYTES, JOURNAL = 0, 7  # kinds of file, beside those of containers
GRAPH, NETWORK, JOB = {"name": "g"}, {"name": "n"}, {"name": "j"}
ALL = {"all": True}
THIRD = 3  # the id of what is made after the graph and the network


def piece(data):
    return struct.pack("<H", len(data)) + data


def array(dtype, *values):
    return pack(np.array(values, dtype))


def neurons(*indices):
    return {"indices": array("u4", *indices)}


def on_network(call, **rest):
    return {call: {"network": NETWORK, **rest}}


DRIVE = {
    "name": "d",
    "neurons": neurons(0, 1),
    "drive": {"values": array("f4", 1, 2, 3, 4), "frame_steps": 2},
}
EVENTS = {"name": "e", "neurons": neurons(2), "events": {"steps": array("u8", 9), "amounts": array("f8", 50)}}
IMAGE = {"width": 2, "height": 1, "channels": 1, "pixels": array("u1", 10, 200)}
VISION = {"x": array("f4", 0, 1), "y": array("f4", 0, 1), "left_eye": array("u1", 0, 1), "gain": 1}
INPUTS = {
    "tick": [
        DRIVE,
        EVENTS,
        {"name": "p", "neurons": ALL, "pulse": {"amount": 0.5, "period": 3, "on_steps": 1}},
        {"name": "v", "neurons": neurons(3, 4), "vision": {**VISION, "image": IMAGE}},
        {"name": "k", "noise": {"kicks": 2, "kick": 0.5}},
    ],
    "exp_lif": [
        DRIVE,
        EVENTS,
        {"name": "p", "neurons": ALL, "poisson": {"rates_hz": array("f8", 900), "waives_refractory": True}},
        {"name": "s", "neurons": neurons(1), "silence": {}},
        {"name": "r", "neurons": neurons(3), "refractory": {"periods_ms": array("f8", 1)}},
    ],
}
INPUTS["description"] = INPUTS["exp_lif"][:-1]
ENDS = {
    "sources": {"population": "a", "count": 6},
    "targets": {"population": "a", "members": array("u4", 1, 2, 5)},
}
EDGE_FIELDS = [
    {"name": "w", "type": "FIELD_TYPE_F32", "constant": True, "expression": "normal(1, 0.1)"},
    {"name": "d", "type": "FIELD_TYPE_I32", "constant": True, "expression": "edge % 3"},
    {"name": "x"},
]
WIRINGS = {
    "r": {"in_degree": 2, "distinct": True},
    "g": {"graph": {"without": array("u4", 1)}},
    "l": {"list": {"i": array("u4", 0), "j": array("u4", 5)}},
}
DESCRIPTION = {
    "fields": [
        {"name": "reward", "takes_reward": True},
        {"name": "table", "length": 2, "values": array("f8", 1, 2)},
    ],
    "populations": [{"name": "a", "neurons": ALL, "events": ["e"], "fields": [{"name": "v", "number": 0.5}]}],
    "projections": [
        {"name": name, **ENDS, **wiring, "fields": EDGE_FIELDS} for name, wiring in WIRINGS.items()
    ],
    "stages": [
        {"owner": "a", "code": "v += input_drive + input_events + input_rate * dt / 1000; spike = v > 1"},
        {"owner": "r", "over": "OVER_SOURCE_EVENT", "delay": "d", "code": "v_post += w"},
        {"owner": "g", "over": "OVER_TARGET_EVENT", "delay": "d", "code": "x += reward * v_pre"},
        {"owner": "l", "every": 2, "code": "v_post -= table[j % 2] / 9"},
        {"owner": "a", "over": "OVER_EVENT", "code": "v = 0"},
    ],
}
STATE = {
    "description": {"name": "a.v", "values": array("f8", 1)},
    "tick": {"name": "membrane", "values": array("f4", 1)},
    "exp_lif": {"name": "u", "values": array("f8", 1)},
}
READOUT = {"name": "o", "neurons": neurons(0, 1), "weights": array("f4", 1, 2), "bias": array("f4", 1)}
PACKED = {"name": "o", "weights": {"type": common_pb2.DATA_TYPE_BF16, "data": b"\x80?\0@"}, "packed": True}
COUNTS = {"active": True, "neurons": neurons(1), "groups": [ALL]}
OUTPUTS = {"spikes": ALL, "counts": COUNTS, "traces": {"neurons": neurons(0), "every": 2}}
CHANGES = [
    {"update": {"name": "d", "values": array("f4", 5, 6, 7, 8)}, "expires_after": 3},
    {"at_step": 30, "define": DRIVE},
    {"at_step": 31, "remove": "p"},
]
STEP = on_network("step", steps=20, outputs=OUTPUTS)
GAINS = {"edges": array("u4", 0, 3), "values": array("f4", 2, 0.5)}
GENERATE = {"generate_graph": {"name": "g", "neurons": 8, "edges": 24, "seed": 1}}


def network_stories(model):
    """What follows the making of a graph and a network."""
    yield [
        on_network("step", steps=40, changes=CHANGES, outputs=OUTPUTS),
        on_network("reset_network", seed=3),
        STEP,
    ]
    yield [
        on_network("change_inputs", changes=CHANGES),
        on_network("fork_network", name="f"),
        {"list_networks": {}},
    ]
    yield [on_network("step", steps=2**40), STEP, on_network("read_state"), {"cancel_step": NETWORK}]
    yield [on_network("step", steps=2**40), on_network("save_snapshot"), {"delete_network": NETWORK}]
    yield [
        on_network("set_readout", define=READOUT),
        on_network("set_readout", define=PACKED),
        on_network("step", steps=5, outputs={"readouts": ["o"], "rates": ["o"]}),
        on_network("set_readout", remove="o"),
    ]
    yield [
        on_network(
            "set_learning", strongest={"sources": ALL, "targets": ALL, "count": 5}, rule={"rate": 0.1}
        ),
        on_network("write_gains", gains=GAINS),
        on_network(
            "step", steps=9, changes=[{"at_step": 5, "reward": 1}, {"update": {"name": "v", "image": IMAGE}}]
        ),
        {"read_gains": NETWORK},
    ]
    many = {
        "networks": [{"id": THIRD - 1}, {"id": THIRD}],
        "inputs": [{"name": "d", "values": array("f4", 1, 2, 3, 4)}],
        "rewards": array("f8", 1, 0),
        "resets": array("u1", 0, 1),
        "seeds": array("u8", 1, 2),
        "counts": {**COUNTS, "active": False},
        "readouts": ["o"],
        "rates": ["o"],
    }
    yield [
        on_network("set_readout", define=READOUT),
        on_network("fork_network", name="f"),
        {"step_many": {**many, "steps": 5}},
        {"step_many": {**many, "steps": 2**40}},
        {"delete_network": NETWORK},
    ]
    yield [on_network("write_state", arrays=[STATE[model]], neurons=neurons(1)), on_network("read_state")]
    yield [
        on_network(
            "control_clock", start={"period_steps": 2, "speed": 0.1, "outputs": OUTPUTS, "silence_ms": 3}
        ),
        on_network("read_frames", wait_ms=5),
        on_network("change_inputs", changes=CHANGES, apply_late=True, then_read={"wait_ms": 5}),
        *(on_network("control_clock", **{action: {}}) for action in ("pause", "resume", "stop")),
    ]
    yield [
        on_network("subscribe", lossless=True, lease_ms=2, buffer_bytes=100),
        STEP,
        {"read_stream": {"stream": THIRD, "step": 4, "wait_ms": 1}},
        {"list_streams": {}},
        {"unsubscribe": {"stream": THIRD}},
    ]
    yield [
        on_network("record", on=True),
        on_network("step", steps=40, changes=CHANGES),
        on_network("export_network", recording={}),
        {"read_file": {"file": THIRD}},
        {"import_network": {"file": THIRD, "name": "i"}},
        {"step": {"network": {"name": "i"}, "steps": 40}},
    ]
    yield [
        on_network("save_snapshot", label="l"),
        {"list_snapshots": NETWORK},
        on_network("export_network", snapshot="l"),
        on_network("restore_snapshot", label="l"),
        STEP,
        on_network("delete_snapshot", label="l"),
    ]
    yield [on_network("trace_timeline", duration_ms=3), STEP, {"describe_network": NETWORK}]
    adas = {**NETWORK, "owner": "ada"}
    yield [
        on_network("share", grant={"user": "bob", "access": common_pb2.ACCESS_CONTROL}),
        (BOB, {"subscribe": {"network": adas, "lossless": True, "buffer_bytes": 4096}}),
        (BOB, {"step": {"network": adas, "steps": 2**40}}),
        on_network("share", grant={"user": "bob"}),
        (ROOT, {"delete_network": adas}),
    ]
    yield [
        {"share": {"graph": GRAPH, "grant": {"user": "bob", "access": common_pb2.ACCESS_READ}}},
        (BOB, {"create_network": {"name": "n", "graph": {**GRAPH, "owner": "ada"}, "model": {model: {}}}}),
        (BOB, on_network("step", steps=2**40)),
        {"describe_graph": GRAPH},
        {"take_back_graph": {"graph": GRAPH, "user": "bob"}},
    ]


def stories():
    for model, inputs in INPUTS.items():
        common = {
            "graph": GRAPH,
            "model": {model: {"dt_ms": 0.1, **(DESCRIPTION if model == "description" else {})}},
            "inputs": inputs,
        }
        for story in network_stories(model):
            yield [GENERATE, {"create_network": {"name": "n", **common}}, *story]
        job = {"name": "j", "steps": 30, "repeats": 2, "counts": COUNTS, "spikes": ALL, "readout": READOUT}
        job |= {"traces": OUTPUTS["traces"], "bin_steps": 10, "other_models": [common["model"]]}
        conditions = [
            {"inputs": [{**DRIVE, "name": "c"}]},
            {"changes": [*CHANGES, {"at_step": 4, "reward": 1}], "model": 1},
            {
                "first_values": [
                    {**STATE[model], "neurons": neurons(1)},
                    {**STATE[model], "indices": array("u4", 2)},
                ]
            },
        ]
        yield [
            GENERATE,
            {"start_job": {**job, **common, "first_values": [STATE[model]], "conditions": conditions}},
            *({"read_job": {"job": JOB, "cursor": cursor, "wait_ms": 5}} for cursor in (0, 1)),
            *({call: JOB} for call in ("describe_job", "cancel_job", "delete_job")),
            {"list_jobs": {}},
        ]
    parts = [array("u8", 0, 1, 2), array("u4", 1, 0), array("i2", 5, -5), array("u8", 70, 71)]
    labels = {
        "groups": [{"name": "a", "neurons": {"ids": array("u8", 71)}}],
        "annotations": [{"column": "c", "values": ["x"], "codes": array("u4", 0, 0)}],
    }
    edits = [
        {"between": {"sources": {"group": "a"}, "targets": ALL}, "scale": 2},
        {"indices": array("u4", 0)},
    ]
    yield [
        {"begin_upload": {"name": "g", "neurons": 2, "edges": 2, "metadata": [{"key": "k", "value": "v"}]}},
        *(
            {"upload_chunk": {"upload": 1, "part": part, "values": values}}
            for part, values in enumerate(parts, 1)
        ),
        {"upload_chunk": {"upload": 1, **labels}},
        {"finish_upload": {"upload": 1}},
        {"derive_graph": {"parent": GRAPH, "name": "h", "edits": edits}},
        {"read_graph": {"graph": GRAPH, "part": graph_pb2.GRAPH_PART_INDPTR, "offset": 1}},
        {"read_graph": {"graph": GRAPH, "annotation": "c"}},
        *({call: GRAPH} for call in ("describe_graph", "delete_graph")),
        {"list_graphs": {}},
    ]
    yield [
        *({call: {}} for call in ("server_info", "usage", "issue_token", "list_tokens")),
        {"echo": {"data": b"echo"}},
        {"revoke_token": {"id": "0" * 16}},
        {"write_file": {"bytes": 4, "data": b"ab"}},
        {"write_file": {"file": 1, "offset": 2, "data": b"cd"}},
        {"import_network": {"file": 1, "name": "i"}},
    ]


def requests():
    for story in stories():
        data = b""
        for sequence, entry in enumerate(story):
            user, call = entry if isinstance(entry, tuple) else (ADA, entry)
            data += piece(
                bytes([user]) + rpc_pb2.Request(client_id=1, sequence=sequence, **call).SerializeToString()
            )
        yield data


def stored_file(path):
    data = path.read_bytes()
    kind, parts = (JOURNAL, container.records(data)) if path.suffix == ".journal" else container.unpack(data)
    head = bytes([kind, len(parts), container.version_of(data) % 256]) + path.name.encode()
    return piece(head) + b"".join(map(piece, parts))


def folders():
    """Each fixture's graph with each other object's files in turn, and each small file's raw bytes."""
    for fixture in FIXTURES:
        paths = sorted((fixture / "state").iterdir())
        [graph] = (path for path in paths if path.suffix == ".graph")
        for _, group in itertools.groupby(paths, lambda path: path.name.partition(".")[0]):
            files = [path for path in group if path != graph and path.suffix != ".previous"]
            yield b"".join(map(stored_file, [graph, *files]))
        for path in paths:
            if path.stat().st_size < 1000:
                yield piece(bytes([RAW_BYTES, 1, 0]) + path.name.encode()) + piece(path.read_bytes())
