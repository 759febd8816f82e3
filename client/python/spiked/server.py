"""A connection to a daemon."""

from __future__ import annotations

import math
import os
import time
from collections.abc import Callable, Iterable, Mapping
from contextlib import ExitStack, suppress
from functools import cache
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from . import _upload
from ._arguments import by_name, file_path, flag, instance, real, text, whole, wrong_type
from ._arrays import pack
from ._connections import Endpoint
from ._hints import near
from ._shared import create, name_or_random
from ._transport import Transport
from .errors import ExistsError, NotFoundError, UnavailableError, WrongTypeError
from .graph import Graph
from .jobs import Job
from .loops import flush_loops
from .network import Network
from .selection import Selection
from .v1 import common_pb2, graph_pb2, network_pb2, rpc_pb2, server_pb2, storage_pb2, stream_pb2

_SERVICE_SOCKET = "/run/spiked/spiked.sock"
_RETRY_PAUSE_SECONDS = 0.05


def default_address() -> str:
    """The user's own socket or, if there is none, the system's."""
    runtime = os.environ.get("XDG_RUNTIME_DIR")
    private = f"{runtime}/spiked/spiked.sock" if runtime else f"/tmp/spiked-{os.geteuid()}/spiked.sock"
    with suppress(OSError):  # another user's file there must not keep this one from the service
        if os.lstat(private).st_uid in _trusted_owners(f"ipc://{private}"):
            return f"ipc://{private}"
    return f"ipc://{_SERVICE_SOCKET if os.path.exists(_SERVICE_SOCKET) else private}"


def _trusted_owners(address: str) -> frozenset[int]:
    """Who may serve a default socket. Anyone else may have made its path first, to be sent tokens and data.

    They are the caller, root and, for the system's socket, the user to whom root gave its folder.
    """
    owners = {os.geteuid(), 0}
    if address == f"ipc://{_SERVICE_SOCKET}":
        with suppress(OSError):
            owners.add(os.stat(os.path.dirname(_SERVICE_SOCKET)).st_uid)
    return frozenset(owners)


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
    connection or reply that takes longer than that many seconds raises `DisconnectedError`. With no address
    at all, a default socket that another user serves raises `DeniedError`.
    """
    named = text("" if address is None else address, "address") or os.environ.get("SPIKED_ADDRESS")
    address = named or default_address()
    authority = ca_file or os.environ.get("SPIKED_CA_FILE")
    endpoint = Endpoint(
        address,
        os.environ.get("SPIKED_TOKEN") if token is None else text(token, "token"),
        str(file_path(authority, "ca_file")) if authority else None,
        real(retry_seconds, "retry_seconds"),
        None if timeout is None else real(timeout, "timeout"),
        owners=None if named else _trusted_owners(address),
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

    def _across_restart(self, call: Callable[[], Any]) -> Any:
        """A daemon that is stopping refuses calls, so they are tried again for up to `retry_seconds`."""
        give_up = math.inf
        while True:
            try:
                return call()
            except UnavailableError:
                give_up = min(give_up, time.monotonic() + self._transport.endpoint.retry_seconds)
                if time.monotonic() >= give_up:
                    raise
                time.sleep(_RETRY_PAUSE_SECONDS)

    def _call_across_restart(self, **call: Any) -> Any:
        return self._across_restart(lambda: self.call(**call))

    def close(self) -> None:
        try:
            flush_loops(self)
        finally:
            self._transport.close()
            self._cleanup.close()

    def __reduce__(self) -> str:
        raise WrongTypeError(
            "a connection cannot be pickled, nor can its networks and jobs: connect anew in each process"
        )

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
        text(owner, "owner")
        if not isinstance(key, str | int | np.integer):
            raise wrong_type(key, "key", f"a {kind}'s name or id")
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

    def streams(self) -> list[stream_pb2.StreamInfo]:
        """The streams that you may read. `Network.stream` opens one by its id."""
        return list(self.call(list_streams={}).streams)

    def upload(
        self,
        name: str | None,
        indptr: ArrayLike,
        targets: ArrayLike,
        weights: ArrayLike,
        *,
        ids: ArrayLike | Selection | None = None,
        names: Iterable[str] | None = None,
        annotations: Mapping[str, Iterable[str]] | None = None,
        groups: Mapping[str, ArrayLike | Selection] | None = None,
        metadata: Mapping[str, str] | None = None,
        replace: bool = False,
    ) -> Graph:
        """Uploads compressed sparse rows by source. Ids default to positions, and groups list ids.

        With `replace`, a graph of that name gives way to this one, unless it is in use.
        """
        name = name_or_random(name, "graph")
        parts = _upload.graph_parts(indptr, targets, weights, ids.ids if isinstance(ids, Selection) else ids)
        columns = {
            column: _upload.annotation(column, texts, f"annotations[{column!r}]")
            for column, texts in by_name(annotations, "annotations")
        }
        if names is not None:
            columns["name"] = _upload.annotation("name", names, "names")
        extras = [graph_pb2.UploadChunk(annotations=[column]) for column in columns.values()]
        neurons_to_be = cache(lambda: self._neurons_to_be(name, parts, columns))
        for group, members in by_name(groups, "groups"):
            if isinstance(members, Selection):
                members = neurons_to_be().select(members).ids
            extras.append(graph_pb2.UploadChunk(groups=[_upload.group(group, members)]))
        notes = {key: text(value, f"metadata[{key!r}]") for key, value in by_name(metadata, "metadata")}
        replace = flag(replace, "replace")

        def send(under: str) -> Graph:
            return Graph(self, _upload.send_graph(self, under, parts, extras, notes))

        try:
            return send(name)
        except ExistsError:
            if not replace:
                raise
        send(name_or_random(None, "check")).delete()  # a bad upload must not cost the old graph
        self.graph(name).delete()
        return send(name)

    @staticmethod
    def _neurons_to_be(
        name: str,
        parts: Mapping[graph_pb2.GraphPart, NDArray[Any]],
        columns: Mapping[str, graph_pb2.Annotation],
    ) -> Graph:
        """The neurons of an upload, among which another graph's selection can be found."""
        size = len(parts[graph_pb2.GRAPH_PART_INDPTR]) - 1
        ids = parts.get(graph_pb2.GRAPH_PART_IDS, np.arange(size, dtype=np.uint64))
        info = graph_pb2.GraphInfo(name=name, neurons=size, annotations=columns)
        return Graph._without_server(
            info, graph_pb2.UploadChunk(values=pack(ids), annotations=columns.values())
        )

    def generate(self, name: str | None, neurons: int, edges: int, *, seed: int = 0) -> Graph:
        """A seeded random graph with heavy-tailed degrees and weights, made on the server."""
        request = graph_pb2.GenerateGraph(
            name=name_or_random(name, "graph"),
            neurons=whole(neurons, "neurons"),
            edges=whole(edges, "edges"),
            seed=whole(seed, "seed"),
        )
        return Graph(self, create(self, "graph", rpc_pb2.Request(generate_graph=request), request.name))

    def load_recording(
        self, path: str | os.PathLike[str], name: str | None = None, *, graph: Graph | None = None
    ) -> tuple[Network, int]:
        """A network as it was when a recording began, and the steps to run for the whole replay."""
        request = storage_pb2.Import(
            name=name_or_random(name, "network"),
            graph=None if graph is None else instance(graph, Graph, "graph")._ref,
            file=_upload.send_file(self, file_path(path).read_bytes()),
        )
        imported = create(self, "network", rpc_pb2.Request(import_network=request))
        return self.network(imported.network.id), imported.end_step - imported.step

    def load(
        self, path: str | os.PathLike[str], name: str | None = None, *, graph: Graph | None = None
    ) -> Network:
        """A network from an exported file. The server must have its graph."""
        return self.load_recording(path, name, graph=graph)[0]

    def issue_token(self, user: str = "", *, label: str = "") -> server_pb2.Token:
        """A token for connecting over the network. Its `secret` is shown only this once."""
        token: server_pb2.Token = self.call(
            issue_token={"user": text(user, "user"), "label": text(label, "label")}
        )
        return token

    def tokens(self) -> list[server_pb2.Token]:
        return list(self.call(list_tokens={}).tokens)

    def revoke_token(self, token_id: str) -> None:
        self.call(revoke_token={"id": text(token_id, "token_id")})
