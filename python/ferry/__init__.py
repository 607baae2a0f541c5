"""Ferry, an OpenSHMEM runtime. `ferry.torch` is its backend for torch.distributed."""

from ferry._errors import ArgumentError, Error, OutOfMemoryError, PeerLostError, TimedOutError

__all__ = ["ArgumentError", "Error", "OutOfMemoryError", "PeerLostError", "TimedOutError"]
