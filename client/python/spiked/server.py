"""A connection to a daemon."""

from __future__ import annotations

import os
from collections.abc import Iterable, Mapping
from contextlib import ExitStack
from pathlib import Path
from typing import Any

from numpy.typing import ArrayLike

from . import _upload
from ._arguments import whole
from ._connections import Endpoint
from ._shared import name_or_random
from ._transport import Transport
from .errors import ExistsError, NotFoundError
from .graph import Graph
from .jobs import Job
from .network import Network
from .selection import near
from .v1 import common_pb2, graph_pb2, network_pb2, rpc_pb2, server_pb2, storage_pb2

_SERVICE_SOCKET = "/run/spiked/spiked.sock"


def default_address() -> str:
    if address := os.environ.get("SPIKED_ADDRESS"):
        return address
    runtime = os.environ.get("XDG_RUNTIME_DIR")
    private = f"{runtime}/spiked/spiked.sock" if runtime else f"/tmp/spiked-{os.getuid()}/spiked.sock"
    use_service = not os.path.exists(private) and os.path.exists(_SERVICE_SOCKET)
    return f"ipc://{_SERVICE_SOCKET if use_service else private}"


def connect(
    address: str | None = None,
    *,
    token: str | None = None,
    ca_file: str | os.PathLike[str] | None = None,
    retry_seconds: float = 10.0,
    timeout: float | None = None,
) -> Server:
    """Connects to a daemon. The defaults come from SPIKED_ADDRESS, SPIKED_TOKEN and SPIKED_CA_FILE.

    A lost connection is mended for up to `retry_seconds`, and no request runs twice. With a `timeout`, a
    reply that takes longer than that many seconds raises `DisconnectedError`.
    """
    authority = ca_file or os.environ.get("SPIKED_CA_FILE")
    endpoint = Endpoint(
        address or default_address(),
        os.environ.get("SPIKED_TOKEN") if token is None else token,
        os.fspath(authority) if authority else None,
        retry_seconds,
        timeout,
    )
    return Server(Transport(endpoint))


class Server:
    """A connection, which threads may share. What it creates outlives it."""

    def __init__(self, transport: Transport) -> None:
        self._transport = transport
        self.address = transport.endpoint.address
        self.token = transport.endpoint.token
        self.ca_file = transport.endpoint.ca_file
        with ExitStack() as cleanup:
            cleanup.callback(transport.close)
            info = self.info()
            self._cleanup = cleanup.pop_all()
        self.backend = info.backend
        self.user = info.user
        self.limits = info.limits
        transport.request_limit = info.limits.request_bytes
        transport.message_limit = info.limits.message_bytes

    def call(self, **call: Any) -> Any:
        """Makes any call of the protocol, as in `call(echo={"data": b"hi"})`, and returns its result."""
        return self._transport.send(rpc_pb2.Request(**call))

    def close(self) -> None:
        self._transport.close()
        self._cleanup.close()

    def __enter__(self) -> Server:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()

    def __repr__(self) -> str:
        return f"<spiked at {self.address}, on {self.backend}>"

    def info(self) -> server_pb2.ServerInfo:
        info: server_pb2.ServerInfo = self.call(server_info={})
        return info

    def usage(self) -> server_pb2.Usage:
        usage: server_pb2.Usage = self.call(usage={})
        return usage

    def _describe(self, kind: str, key: str | int, owner: str) -> Any:
        if not isinstance(key, str):
            return self.call(**{f"describe_{kind}": common_pb2.Ref(id=whole(key, f"a {kind}'s id"))})
        try:
            return self.call(**{f"describe_{kind}": common_pb2.Ref(name=key, owner=owner)})
        except NotFoundError as error:
            visible = getattr(self.call(**{f"list_{kind}s": {}}), f"{kind}s")
            names = [x.name if x.owner == self.user else f"{x.name} (owner={x.owner})" for x in visible]
            raise NotFoundError(f"{error}; {near(key, filter(None, names))}") from None

    def graph(self, key: str | int, *, owner: str = "") -> Graph:
        """A graph by name or id. Name the `owner` of one that was shared with you."""
        return Graph(self, self._describe("graph", key, owner))

    def _graph_of(self, network: network_pb2.NetworkInfo) -> Graph:
        try:
            return self.graph(network.graph.id)
        except NotFoundError:
            # The network was shared and its graph was not. Positions still work; ids and names do not.
            known = graph_pb2.GraphInfo(id=network.graph.id, name=network.graph.name, neurons=network.neurons)
            return Graph(self, known)

    def network(self, key: str | int, *, owner: str = "") -> Network:
        return Network(self, self._describe("network", key, owner))

    def job(self, key: str | int, *, owner: str = "") -> Job:
        return Job(self, self._describe("job", key, owner))

    def graphs(self) -> list[Graph]:
        return [Graph(self, info) for info in self.call(list_graphs={}).graphs]

    def networks(self) -> list[Network]:
        return [Network(self, info) for info in self.call(list_networks={}).networks]

    def jobs(self) -> list[Job]:
        return [Job(self, info) for info in self.call(list_jobs={}).jobs]

    def upload(
        self,
        name: str | None,
        indptr: ArrayLike,
        targets: ArrayLike,
        weights: ArrayLike,
        *,
        ids: ArrayLike | None = None,
        names: Iterable[str] | None = None,
        annotations: Mapping[str, Iterable[str]] | None = None,
        groups: Mapping[str, ArrayLike] | None = None,
        metadata: Mapping[str, str] | None = None,
        replace: bool = False,
    ) -> Graph:
        """Uploads compressed sparse rows by source. Groups are lists of ids, which default to positions.

        With `replace`, a graph of that name gives way to this one, unless it is in use.
        """
        name = name_or_random(name, "graph")
        parts = _upload.graph_parts(indptr, targets, weights, ids)
        columns = {**(annotations or {}), **({} if names is None else {"name": names})}
        extras = [graph_pb2.UploadChunk(annotations=[_upload.annotation(*c)]) for c in columns.items()]
        extras += [graph_pb2.UploadChunk(groups=[_upload.group(*g)]) for g in (groups or {}).items()]

        def send(under: str) -> Graph:
            return Graph(self, _upload.send_graph(self, under, parts, extras, metadata or {}))

        try:
            return send(name)
        except ExistsError:
            if not replace:
                raise
        send(name_or_random(None, "check")).delete()  # a bad upload must not cost the old graph
        self.graph(name).delete()
        return send(name)

    def generate(self, name: str | None, neurons: int, edges: int, *, seed: int = 0) -> Graph:
        """A seeded random graph with heavy-tailed degrees and weights, made on the server."""
        request = graph_pb2.GenerateGraph(
            name=name_or_random(name, "graph"),
            neurons=whole(neurons, "neurons"),
            edges=whole(edges, "edges"),
            seed=whole(seed, "seed"),
        )
        return Graph(self, self.call(generate_graph=request))

    def load_recording(
        self, path: str | os.PathLike[str], name: str | None = None, *, graph: Graph | None = None
    ) -> tuple[Network, int]:
        """A network as it was when a recording began, and the steps to run for the whole replay."""
        request = storage_pb2.Import(
            file=_upload.send_file(self, Path(path).read_bytes()),
            name=name_or_random(name, "network"),
            graph=None if graph is None else graph._ref,
        )
        imported = self.call(import_network=request)
        return self.network(imported.network.id), imported.end_step - imported.step

    def load(
        self, path: str | os.PathLike[str], name: str | None = None, *, graph: Graph | None = None
    ) -> Network:
        """A network from an exported file. The server must have its graph."""
        return self.load_recording(path, name, graph=graph)[0]

    def issue_token(self, user: str = "", *, label: str = "") -> server_pb2.Token:
        """A token for connecting over the network. Its `secret` is shown only this once."""
        token: server_pb2.Token = self.call(issue_token={"user": user, "label": label})
        return token

    def tokens(self) -> list[server_pb2.Token]:
        return list(self.call(list_tokens={}).tokens)

    def revoke_token(self, token_id: str) -> None:
        self.call(revoke_token={"id": token_id})
