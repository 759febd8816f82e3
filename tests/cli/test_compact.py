"""libspiked expands the protocol's compact outputs, and refuses malformed ones."""

import json
import socket
import struct

import numpy as np
import pytest

import spiked
from spiked.v1 import rpc_pb2
from tests.cli.programs import Programs
from tests.cli.test_library import listening, read_message

HEADER_BYTES = 13


@pytest.fixture
def wide(server):
    """Two pages of neurons, most of which fire."""
    graph = server.generate("wide", 70_000, 70_000)
    return graph.network(spiked.Tick(), "wide", baseline=np.linspace(0, 1.5, 70_000, dtype=np.float32))


def test_c_and_python_get_the_same_spikes_and_counts(ctl, daemon, wide):
    expected = wide.step(6, spikes=True, counts=True)
    assert len(expected.spikes) > 50_000
    wide.reset()
    counted = ctl("step wide 6 --counts all --spikes spikes.csv")["counts"]
    written = np.loadtxt(ctl.folder / "spikes.csv", np.uint64, delimiter=",", skiprows=1)
    assert np.array_equal(written, np.column_stack([expected.spikes.steps, expected.spikes.ids]))
    active = np.flatnonzero(expected.counts)
    assert {int(row["id"]): row["spikes"] for row in counted if row["spikes"]} == dict(
        zip(wide.graph.ids[active].tolist(), expected.counts[active].tolist(), strict=True)
    )
    for mode in ("spikes 1 2", "stream 1"):
        figures = json.loads(ctl.text(f"{daemon.address} wide 6 {mode}", "bench_step"))
        assert figures["spikes"] == len(expected.spikes)


def replacing_outputs(daemon, outputs, spike_count=0):
    """A proxy that puts these outputs in every Step's result."""

    def serve(client):
        with socket.socket(socket.AF_UNIX) as server:
            server.connect(daemon.address.removeprefix("ipc://"))
            server.sendall(client.recv(8, socket.MSG_WAITALL))
            client.sendall(server.recv(8, socket.MSG_WAITALL))
            while True:
                server.sendall(read_message(client))
                reply = read_message(server)
                response = rpc_pb2.Response.FromString(reply[HEADER_BYTES:])
                if response.HasField("step"):
                    response.step.outputs.CopyFrom(type(response.step.outputs)(**outputs))
                    response.step.spike_count = spike_count
                body = reply[HEADER_BYTES - 4 : HEADER_BYTES] + response.SerializeToString()
                client.sendall(struct.pack(">BQ", 1, len(body)) + body)

    (daemon.folder / "replacing.sock").unlink(missing_ok=True)
    return listening(daemon.folder / "replacing.sock", serve)


def counts(fired, width, values):
    return {"counts": {"compact": {"fired": fired.to_bytes(8, "little"), "width": width, "counts": values}}}


def spikes(count, runs, offsets):
    def u32(values):
        return {"type": "DATA_TYPE_U32", "data": np.array(values, "u4").tobytes()}

    return {
        "spikes": {"per_step": u32([count]), "compact": {"runs": u32(runs), "offsets": bytes(2 * offsets)}}
    }


@pytest.mark.parametrize("width", [1, 2, 4, 8])
def test_counts_of_every_width_are_unsigned(daemon, busy, tmp_path, width):
    values = [2 ** (8 * width) - 9, 3]
    outputs = counts(0b101, width, np.array(values, f"u{width}").tobytes())
    with replacing_outputs(daemon, outputs, sum(values)) as address:
        figures = Programs(address, tmp_path).text(f"{address} n 1 counts 0", "bench_step")
    assert json.loads(figures)["spikes"] == sum(values)


@pytest.mark.parametrize(
    "outputs",
    [
        counts(1, 0, b""),
        counts(1, 3, b"abc"),
        counts(2**64 - 1, 1, b"a"),
        counts(1, 1, b"ab"),
        spikes(2, [0, 3], 2),
        spikes(2, [0, 1], 2),
        spikes(2, [0, 2], 1),
        spikes(2, [0, 2, 0], 2),
    ],
)
def test_malformed_compact_outputs_are_reported(daemon, busy, tmp_path, outputs):
    with replacing_outputs(daemon, outputs) as address:
        assert "malformed compact" in Programs(address, tmp_path).refusal("step n 1", 3)
