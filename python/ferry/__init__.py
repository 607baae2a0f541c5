"""Ferry, an OpenSHMEM runtime. `ferry.torch` is its backend for torch.distributed."""

from ferry._errors import ArgumentError, Error, OutOfMemoryError, PeerLostError, TimedOutError
from ferry._paths import include_dir, library_dir, prefix
from ferry._version import __version__

__all__ = [
    "__version__",
    "include_dir",
    "library_dir",
    "prefix",
    "ArgumentError",
    "Error",
    "OutOfMemoryError",
    "PeerLostError",
    "TimedOutError",
]
