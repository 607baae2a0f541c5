"""The backend "ferry" of torch.distributed, and the symmetric heap as tensors.

Importing this registers the backend. Manual: docs/pytorch.md.
"""

from ferry.torch._version import TORCH  # isort: skip

from typing import Any

import torch.distributed as dist

from ferry.torch import _holder, _job
from ferry.torch._backend import FerryBackend
from ferry.torch._symmetric import add, empty, free, get, put, quiet, signal, view, wait, zeros

__all__ = ["add", "empty", "free", "get", "put", "quiet", "signal", "view", "wait", "zeros"]


def _create(group: Any, options: object) -> FerryBackend:
    # torch lists no ranks for the default group.
    ranks = group.global_ranks_in_group or list(range(group.group_size))
    job = _job.join(group.store, ranks, group.group_rank, group.timeout.total_seconds())
    backend = FerryBackend(job, ranks, group.group_rank, group.group_id, group.timeout)
    backend.ends_job = not dist.is_initialized()
    return backend


def register() -> None:
    """What torch calls through the entry point, if the program has not imported this module."""
    dist.Backend.register_backend("ferry", _create, extended_api=True, devices=["cpu", "cuda"])


if TORCH < (2, 16):
    _holder.install(FerryBackend)
register()
