"""What to tell a user whose server is of another version than this client."""

import re
from contextlib import suppress

from ._version import __version__
from .v1 import rpc_pb2


def _numbers(version: str) -> list[int]:
    return [int(number) for number in re.findall(r"[0-9]{1,9}", version)]


def _field_name(match: re.Match[str]) -> str:
    with suppress(KeyError):
        message = rpc_pb2.DESCRIPTOR.pool.FindMessageTypeByName(f"spiked.v1.{match[2]}")
        return f"{message.name}.{message.fields_by_number[int(match[1])].name}"
    return match[0]


def explain(refusal: str, server_version: str) -> str:
    """Adds both versions to a server's refusal, and names the field that it knows only by number."""
    if server_version == __version__:
        return refusal
    older = "server" if _numbers(server_version) < _numbers(__version__) else "client"
    refusal = re.sub(r"field ([0-9]{1,9}) of (\w+)", _field_name, refusal)
    versions = f"the server is spiked {server_version} and this client is {__version__}"
    return f"{versions}, so upgrade the {older}: {refusal}"
