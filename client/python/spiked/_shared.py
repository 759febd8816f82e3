"""What graphs, networks and jobs have in common: an id, an owner, and people they are shared with."""

from __future__ import annotations

import secrets
from contextlib import suppress
from typing import TYPE_CHECKING, ClassVar, Literal

from .errors import InvalidError, NotFoundError
from .v1 import common_pb2, graph_pb2, job_pb2, network_pb2

if TYPE_CHECKING:
    from typing_extensions import Self

    from .server import Server

_ACCESS = {"read": common_pb2.ACCESS_READ, "control": common_pb2.ACCESS_CONTROL, None: common_pb2.ACCESS_NONE}


def name_or_random(name: str | None, prefix: str) -> str:
    return f"{prefix}-{secrets.token_hex(6)}" if name is None else name


Access = Literal["read", "control"] | None


def share(server: Server, kind: str, what: int, user: str, access: Access) -> None:
    if access not in _ACCESS:
        raise InvalidError(f"access is 'read', 'control' or None, not {access!r}")
    server.call(share={kind: {"id": what}, "grant": {"user": user, "access": _ACCESS[access]}})


class Shared:
    """A handle on something that lives in the server. Used in a `with`, it is deleted at the end."""

    _kind: ClassVar[str]

    def __init__(
        self, server: Server, info: graph_pb2.GraphInfo | network_pb2.NetworkInfo | job_pb2.JobInfo
    ) -> None:
        self.server = server
        self.id = info.id
        self.name = info.name
        self.owner = info.owner
        self._ref = common_pb2.Ref(id=info.id)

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
        return isinstance(other, type(self)) and other.server is self.server and other.id == self.id

    def __hash__(self) -> int:
        return hash((self._kind, self.id))

    def __repr__(self) -> str:
        return f"<{self._kind} {self.name!r} (id {self.id}) at {self.server.address}>"
