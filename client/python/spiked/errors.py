"""One exception for each of the protocol's error codes. A call that is refused has changed nothing."""

from __future__ import annotations

from typing import Any

from .v1 import common_pb2


class SpikedError(Exception):
    """The base of all errors that this package raises."""


class InvalidError(SpikedError, ValueError):
    """The request is wrong, whatever the server's state."""


class WrongTypeError(InvalidError, TypeError):
    """An argument is of the wrong Python type."""


class NotFoundError(SpikedError, LookupError):
    """There is no such thing, or the caller may not see it."""


class ExistsError(SpikedError):
    """The name is taken."""


class ConflictError(SpikedError):
    """Not now: the thing is in use, clocked, or at another step than expected."""


class CancelledError(ConflictError):
    """A Step or a job was cancelled before its end. `partial` is the result of the part that ran, or None."""

    def __init__(self, message: str, partial: Any = None) -> None:
        super().__init__(message)
        self.partial = partial


class StaleEpochError(SpikedError):
    """The network was reset or restored by someone else. `Network.refresh` accepts that."""


class LimitError(SpikedError):
    """Past one of `Server.limits`."""


class NoMemoryError(SpikedError):
    """The server has no memory left for this."""


class QuotaError(SpikedError):
    """Past one of the caller's quotas."""


class UnauthenticatedError(SpikedError):
    """The token is missing, wrong or revoked."""


class DeniedError(SpikedError):
    """The caller may see the thing, but not do this to it."""


class UnsupportedError(SpikedError):
    """The server does not know this call or option."""


class LateError(SpikedError):
    """An input's step has passed."""


class StorageError(SpikedError):
    """The server could not read or write its state folder, or a file is damaged."""


class UnavailableError(SpikedError):
    """The server is stopping, or its device has failed. Try again later."""


class DisconnectedError(SpikedError, ConnectionError):
    """No reply came. This is the one error after which a request may or may not have run."""


class StepInterrupted(KeyboardInterrupt):
    """Ctrl-C cancelled a Step. The network stopped with `step` as the next to run.

    `partial` is the result of the steps that ran.
    """

    def __init__(self, step: int, partial: Any = None) -> None:
        super().__init__(step)
        self.step = step
        self.partial = partial

    def __str__(self) -> str:
        return f"stopped at step {self.step}"


_BY_CODE: dict[int, type[SpikedError]] = {
    common_pb2.ERROR_CODE_INVALID: InvalidError,
    common_pb2.ERROR_CODE_NOT_FOUND: NotFoundError,
    common_pb2.ERROR_CODE_EXISTS: ExistsError,
    common_pb2.ERROR_CODE_CONFLICT: ConflictError,
    common_pb2.ERROR_CODE_STALE_EPOCH: StaleEpochError,
    common_pb2.ERROR_CODE_LIMIT: LimitError,
    common_pb2.ERROR_CODE_NO_MEMORY: NoMemoryError,
    common_pb2.ERROR_CODE_QUOTA: QuotaError,
    common_pb2.ERROR_CODE_UNAUTHENTICATED: UnauthenticatedError,
    common_pb2.ERROR_CODE_DENIED: DeniedError,
    common_pb2.ERROR_CODE_UNSUPPORTED: UnsupportedError,
    common_pb2.ERROR_CODE_LATE: LateError,
    common_pb2.ERROR_CODE_STORAGE: StorageError,
    common_pb2.ERROR_CODE_UNAVAILABLE: UnavailableError,
}


def from_message(error: common_pb2.Error) -> SpikedError:
    hint = "; `refresh()` accepts that" if error.code == common_pb2.ERROR_CODE_STALE_EPOCH else ""
    return _BY_CODE.get(error.code, SpikedError)(error.message + hint)
