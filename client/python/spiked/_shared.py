"""What graphs, networks and jobs have in common: an id, an owner, and people they are shared with."""

from __future__ import annotations

import secrets
from contextlib import suppress
from typing import TYPE_CHECKING, Any, ClassVar, Literal

from ._arguments import text
from ._transport import Watcher
from .errors import DisconnectedError, InvalidError, NotFoundError, SpikedError
from .v1 import common_pb2, graph_pb2, job_pb2, network_pb2, rpc_pb2

if TYPE_CHECKING:
    from typing_extensions import Self

    from .server import Server

_ACCESS = {"read": common_pb2.ACCESS_READ, "control": common_pb2.ACCESS_CONTROL, None: common_pb2.ACCESS_NONE}


def name_or_random(name: str | None, prefix: str) -> str:
    return f"{prefix}-{secrets.token_hex(6)}" if name is None else text(name, "name")


Access = Literal["read", "control"] | None


def share(server: Server, kind: str, what: int, user: str, access: Access) -> None:
    if not isinstance(access, str | None) or access not in _ACCESS:
        raise InvalidError(f"access is 'read', 'control' or None, not {access!r}")
    server.call(share={kind: {"id": what}, "grant": {"user": text(user, "user"), "access": _ACCESS[access]}})


def create(server: Server, kind: str, request: rpc_pb2.Request, cancel_as: str | None = None) -> Any:
    """Sends a request that makes a graph, network or job. After Ctrl-C, nothing of it is left.

    `cancel_as` is the name of a graph, whose making the daemon stops when it is told to delete it.
    """
    interrupted = False

    def delete(**ref: Any) -> None:
        with suppress(SpikedError):
            server.call(**{f"delete_{kind}": ref})

    def interrupt() -> None:
        nonlocal interrupted
        interrupted = True
        # A graph that can be listed is finished, and may be an older one of the same name.
        if cancel_as and (cancel_as, server.user) not in [(g.name, g.owner) for g in server.graphs()]:
            delete(name=cancel_as)

    try:
        info = server._transport.send(request, Watcher(lambda: None, interrupt))
    except SpikedError:
        if interrupted:
            raise KeyboardInterrupt from None
        raise
    if interrupted:
        delete(id=info.network.id if request.HasField("import_network") else info.id)
        raise KeyboardInterrupt
    return info


class Shared:
    """A handle on something that lives in the server. Used in a `with`, it is deleted at the end."""

    _kind: ClassVar[str]

    def __init__(
        self, server: Server | None, info: graph_pb2.GraphInfo | network_pb2.NetworkInfo | job_pb2.JobInfo
    ) -> None:
        self._server = server
        self.id = info.id
        self.name = info.name
        self.owner = info.owner
        self._ref = common_pb2.Ref(id=info.id)

    @property
    def server(self) -> Server:
        if self._server is None:
            raise DisconnectedError(
                f"{self._kind} {self.name!r} came from a saved result, and has no daemon to ask; "
                f"server.{self._kind}({self.name!r}) finds the one on a daemon"
            )
        return self._server

    def share(self, user: str, access: Access = "read") -> None:
        """Gives a user ("*" for all) access, or takes it back with None."""
        share(self.server, self._kind, self.id, user, access)

    def delete(self) -> None:
        self.server.call(**{f"delete_{self._kind}": {"id": self.id}})

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        with suppress(NotFoundError):  # already deleted
            self.delete()

    def __eq__(self, other: object) -> bool:
        if not isinstance(other, type(self)) or self._server is None:
            return other is self
        return other._server is self._server and other.id == self.id

    def __hash__(self) -> int:
        return hash((self._kind, self.id))

    def __repr__(self) -> str:
        where = "from a saved result" if self._server is None else f"at {self._server.address}"
        return f"<{self._kind} {self.name!r} (id {self.id}) {where}>"
