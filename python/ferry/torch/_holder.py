"""Mends what torch 2.14 and 2.15 do not pass on to a backend in Python.

The wrapper in which they hand its work to the program passes on only `wait` and `get_future`. So
is_completed() would stay false for ever, and a receive from any rank would raise. Here the other
methods find our work through `get_future`.
"""

import contextlib
import threading
from collections.abc import Callable
from typing import Any

import torch.distributed as dist
from torch.futures import Future

_asking = threading.local()


def answer(work: dist.Work) -> Future[Any] | None:
    """For a work's get_future: returns a future that means nothing if `_unwrap` is the caller."""
    found = getattr(_asking, "found", None)
    if found is None:
        return None
    found.append(work)
    return Future()


def _unwrap(wrapper: dist.Work) -> Any:
    found: list[dist.Work] = []
    _asking.found = found
    try:
        with contextlib.suppress(RuntimeError):  # another backend's work may have no future
            wrapper.get_future()
    finally:
        _asking.found = None
    return found[0] if found else None


def _forwarding(name: str, original: Callable[[dist.Work], Any]) -> Callable[[dist.Work], Any]:
    def method(wrapper: dist.Work) -> Any:
        work = _unwrap(wrapper) if type(wrapper) is dist.Work else None
        return original(wrapper) if work is None else getattr(work, name.lstrip("_"))()

    return method


def _forward_gather_single(ours: type[Any]) -> None:
    """They never call that method of the backend."""
    original = dist.ProcessGroup.gather_single

    def gather_single(group: Any, output: Any, input: Any, *rest: Any, **named: Any) -> Any:
        backend = None
        with contextlib.suppress(RuntimeError):  # the group has none for this device
            backend = group._get_backend(input.device)
        if isinstance(backend, ours) and rest and isinstance(rest[0], dist.GatherOptions):
            return backend.gather_single(output, input, rest[0])
        return original(group, output, input, *rest, **named)

    dist.ProcessGroup.gather_single = gather_single  # type: ignore[assignment]


def install(ours: type[Any]) -> None:
    asking = ("is_completed", "result", "source_rank", "_source_rank")
    for name in (*asking, "synchronize", "block_current_stream"):
        setattr(dist.Work, name, _forwarding(name, getattr(dist.Work, name)))
    _forward_gather_single(ours)
