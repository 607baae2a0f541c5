"""The process's one job, which the first Ferry group starts. Its PEs are that group's ranks."""

import atexit
import contextlib
import os
import threading
import weakref
from array import array
from collections.abc import Sequence

import torch.distributed as dist
from torch._C._distributed_c10d import Store

from ferry import _native
from ferry._errors import ArgumentError, Error
from ferry.torch._heap import Heap
from ferry.torch._rendezvous import Rendezvous
from ferry.torch._work import HostWork

# How long a job that has outlived its default group waits for its PEs, when a new one is due.
_LEFTOVER_TIMEOUT = 10.0

_lock = threading.RLock()
_current: "Job | None" = None


class Job:
    def __init__(self, store: Store, ranks: Sequence[int], pe: int, timeout: float) -> None:
        rendezvous = Rendezvous(store, ranks, timeout)
        _native.start(rendezvous.take() if pe else rendezvous.publish(), pe, len(ranks), timeout)
        self.timeout = timeout
        self.is_open = True
        # Before torch 2.16, the wrapper of TORCH_DISTRIBUTED_DEBUG does not keep them alive.
        self.open_groups: set[object] = set()
        self._pes = {rank: pe for pe, rank in enumerate(ranks)}
        self._process = os.getpid()
        # The default group, if that is another backend's.
        self._world = weakref.ref(dist.group.WORLD) if dist.is_initialized() else None
        try:
            self.heap = Heap(pe, len(ranks), timeout)
        except BaseException as error:
            _native.abort(f"the start was given up: {error!r}")
            with contextlib.suppress(Error):
                _native.finalize(timeout)
            raise

    @property
    def runs_here(self) -> bool:
        """False in a forked child too, which has to leave its parent's job alone."""
        return self.is_open and self._process == os.getpid()

    def serves_this_world(self) -> bool:
        if not self.is_open or not dist.is_initialized():
            return False
        return self._world is None or self._world() is dist.group.WORLD

    def pe_of(self, rank: int) -> int:
        if rank not in self._pes:
            raise ArgumentError(f"rank {rank} is not in this process's first Ferry group")
        return self._pes[rank]

    def why_outside(self, ranks: Sequence[int]) -> str | None:
        outside = [rank for rank in ranks if rank not in self._pes]
        if not outside:
            return None
        return (
            f"a Ferry group has to lie within each member's first one, but that of rank "
            f"{dist.get_rank()} lacks rank {outside[0]}; first make a group of all ranks, with "
            f'init_process_group("ferry") or new_group(backend="ferry")'
        )

    def make_team(self, ranks: Sequence[int], key: int, timeout: float) -> int:
        return _native.team_create(array("i", map(self.pe_of, ranks)).tobytes(), key, timeout)

    def end(self, timeout: float) -> None:
        """Waits for the other ranks to do the same, unless the job has failed."""
        global _current
        if self._process != os.getpid():
            return
        self.is_open = False
        if _native.is_in_handler():
            # The wait that this signal's handler has broken into still uses the job.
            _native.abort("the process group was destroyed in a signal's handler")
            return
        with _lock:
            if _current is not self:
                return
            _current = None
            try:
                self.heap.close()
            finally:
                # Whoever needed a rank that has failed has been told so.
                with contextlib.suppress(Error):
                    _native.finalize(timeout)
                for work in list(HostWork.pending):
                    work.abandon()


def join(store: Store, ranks: Sequence[int], rank: int, timeout: float) -> Job:
    """The job for a new group of these global ranks, in which this process has `rank`."""
    global _current
    with _lock:
        if _current and not _current.serves_this_world():
            _current.end(_LEFTOVER_TIMEOUT)
        if not _current:
            _current = Job(store, ranks, rank, timeout)
        elif why := _current.why_outside(ranks):
            Rendezvous(store, ranks, timeout).refuse(why)
            raise ArgumentError(why)
        return _current


def current() -> Job:
    if not _current or not _current.is_open:
        raise ArgumentError('there is no Ferry group; first call init_process_group("ferry")')
    return _current


# The library serves the other ranks until the process is gone, and may still use these tensors.
atexit.register(lambda: _native.leak(list(HostWork.pending)))
