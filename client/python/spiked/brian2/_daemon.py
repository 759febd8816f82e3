"""Finding a daemon, the graphs and networks that a script makes there only for itself, and their arrays."""

from __future__ import annotations

import os
import re
import secrets
import socket
from collections.abc import Iterable, Mapping
from contextlib import suppress
from typing import Any

import numpy as np
from numpy.typing import NDArray

from spiked._arrays import unpack
from spiked._local import HeadStart, found_or_local
from spiked.errors import SpikedError
from spiked.graph import Graph
from spiked.network import Network
from spiked.server import Server
from spiked.v1 import network_pb2, rpc_pb2

from ._arrays import fill


def find_server(address: str | None, head_start: HeadStart | None) -> Server:
    server = found_or_local(address, head_start=head_start)
    _delete_abandoned(server)
    return server


def _prefix() -> str:
    return f"brian2-{socket.gethostname()}-"


def scratch_name() -> str:
    return f"{_prefix()}{os.getpid()}-{secrets.token_hex(4)}"


def scratch_graph(server: Server, neurons: int) -> Graph:
    return server.upload(scratch_name(), np.zeros(neurons + 1, np.uint64), [], [])


def read(network: Network, paths: Iterable[str]) -> dict[str, NDArray[Any]]:
    request = network_pb2.ReadState(network=network._ref, names=paths)
    arrays = network.server.call(read_state=request).arrays if request.names else ()
    return {array.name: unpack(array.values) for array in arrays}


def write(network: Network, arrays: Mapping[str, NDArray[Any]]) -> dict[str, NDArray[Any]]:
    """Returns copies of them."""
    request = rpc_pb2.Request(write_state={"network": network._ref})
    copies = {path: fill(request.write_state.arrays.add(name=path).values, it) for path, it in arrays.items()}
    if copies:
        network.server._transport.send(request)
    return copies


def _has_ended(process: int) -> bool:
    try:
        os.kill(process, 0)
    except OSError as error:
        return isinstance(error, ProcessLookupError)
    return False


def _delete_abandoned(server: Server) -> None:
    """Networks outlive a script that was killed, and a pool's worker, which ends without cleaning up."""
    for thing in (*server.networks(), *server.graphs()):
        found = re.fullmatch(re.escape(_prefix()) + r"(\d{1,9})-[0-9a-f]{8}", thing.name)
        if found and thing.owner == server.user and _has_ended(int(found[1])):
            with suppress(SpikedError):
                thing.delete()
