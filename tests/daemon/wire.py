"""A client that speaks nng's wire format on a plain socket, so it can pipeline, repeat, stall and vanish."""

import itertools
import socket
import struct

import numpy as np

from spiked.v1 import common_pb2, rpc_pb2

REQ_GREETING = b"\0SP\0\0\x30\0\0"
TYPES = {"u1": "U8", "i2": "I16", "u4": "U32", "u8": "U64", "f4": "F32", "f8": "F64"}


def array(values, dtype):
    return {"type": f"DATA_TYPE_{TYPES[dtype]}", "data": np.asarray(values, dtype).tobytes()}


def values(message, dtype):
    return np.frombuffer(message.data, dtype)


def ref(thing):
    return {"id": thing.id}


def error_code(response):
    assert response.WhichOneof("result") == "error", response
    return common_pb2.ErrorCode.Name(response.error.code).removeprefix("ERROR_CODE_")


def result(response):
    assert response.WhichOneof("result") != "error", response.error.message
    return getattr(response, response.WhichOneof("result"))


class Wire:
    def __init__(self, daemon):
        self.socket = socket.socket(socket.AF_UNIX)
        self.socket.settimeout(60)
        self.socket.connect(daemon.address.removeprefix("ipc://"))
        self.socket.sendall(REQ_GREETING)
        self._read(len(REQ_GREETING))
        self._tickets = itertools.count(1 << 31)
        self._replies = {}

    def _read(self, size):
        data = bytearray()
        while len(data) < size:
            if not (more := self.socket.recv(size - len(data))):
                raise ConnectionError("the daemon hung up")
            data += more
        return bytes(data)

    def send_bytes(self, body):
        """Returns a ticket for `receive`."""
        ticket = next(self._tickets)
        self.socket.sendall(struct.pack(">BQI", 1, len(body) + 4, ticket) + body)
        return ticket

    def send(self, **request):
        return self.send_bytes(rpc_pb2.Request(**request).SerializeToString())

    def receive(self, ticket):
        while ticket not in self._replies:
            _, size, answered = struct.unpack(">BQI", self._read(13))
            self._replies[answered] = rpc_pb2.Response.FromString(self._read(size - 4))
        return self._replies.pop(ticket)

    def ask(self, **request):
        return self.receive(self.send(**request))

    def call(self, **request):
        return result(self.ask(**request))

    def close(self):
        self.socket.close()
