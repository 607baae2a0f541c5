"""The exceptions for the library's errors."""

from typing import NoReturn


class Error(RuntimeError):
    """Any error of Ferry's."""


class ArgumentError(Error, ValueError):
    """A bad argument, or a call out of turn."""


class OutOfMemoryError(Error, MemoryError):
    """A heap is full, or there is no room for another group."""


class TimedOutError(Error):
    """A wait has made no progress for as long as its timeout."""


class PeerLostError(Error):
    """Another rank has died, has failed or is out of reach."""


# By enum shmemx_error.
_BY_CODE = {1: ArgumentError, 2: OutOfMemoryError, 3: TimedOutError, 5: PeerLostError}


def raise_error(code: int, message: str) -> NoReturn:
    """For ferry._native."""
    raise _BY_CODE.get(code, Error)(message)
