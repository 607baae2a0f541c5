"""A process group's team: how its operations run, and its end."""

import contextlib
import zlib
from collections.abc import Sequence
from datetime import timedelta
from typing import Any

import torch
from torch._C._distributed_c10d import Backend, ErrorType

from ferry import _native
from ferry._errors import ArgumentError, Error
from ferry.torch import _streams
from ferry.torch._enums import BLOCKING, CANCEL, WAIT
from ferry.torch._job import Job
from ferry.torch._operation import Operation
from ferry.torch._work import Batch, HostWork, Work


class Group(Backend):
    """All of a backend but its collectives."""

    def __init__(
        self, job: Job, ranks: Sequence[int], rank: int, name: str, timeout: timedelta
    ) -> None:
        super().__init__(rank, len(ranks))
        self.ends_job = False
        self._job = job
        self._ranks = list(ranks)
        self._rank, self._size = rank, len(ranks)
        self._timeout = timeout.total_seconds()
        self._options = Backend.Options("ferry", timeout)
        self._side_streams = _streams.SideStreams()
        self._collectives = 0
        self._batch: Batch | None = None
        self._team = job.make_team(ranks, zlib.crc32(name.encode()), self._timeout)
        self._is_open = True
        job.open_groups.add(self)

    def _limit(self, opts: Any) -> float:
        """The seconds that a call may wait, which also checks that the group is open."""
        if not (self._is_open and self._job.is_open):
            raise ArgumentError("the process group has been destroyed")
        seconds: float = opts.timeout.total_seconds() if opts else -1
        return self._timeout if seconds < 0 else seconds

    def _run(self, operation: Operation, opts: Any = None) -> Work | None:
        """Runs it as `opts` asks, or with None in the background."""
        timeout = self._limit(opts)
        self._collectives += not operation.is_message
        if self._batch is not None:
            self._batch.operations.append(operation)
            return self._batch
        if not opts or opts.asyncOp:
            return self._start([operation], timeout)
        if self._is_on_gpu(operation):
            _streams.queue(self._team, timeout, [operation])
            return None
        for call in operation.calls:
            _native.collective(self._team, timeout, BLOCKING, 0, *call)
        operation.copy_out()
        return None

    def _start(self, operations: list[Operation], timeout: float) -> Work:
        if self._is_on_gpu(operations[0]):
            return self._side_streams.start(self._team, timeout, operations)
        return HostWork(self._team, timeout, operations)

    def _is_on_gpu(self, operation: Operation) -> bool:
        if not _streams.is_gpu(operation.device):
            return False
        self._job.heap.require(operation.device)
        return True

    def _drain_gpu(self) -> None:
        device = self._job.heap.device
        if device and _streams.is_gpu(device):
            self._side_streams.drain(device)

    def _pending(self) -> list[HostWork]:
        return [work for work in list(HostWork.pending) if work.team == self._team]

    @property
    def supports_coalescing(self) -> bool:
        return True

    def start_coalescing(self) -> None:
        self._batch = Batch()

    def end_coalescing(self) -> Work:
        batch, self._batch = self._batch or Batch(), None
        operations, batch.operations = batch.operations, []
        if batch.error:
            raise batch.error
        if not operations:
            return batch.work
        if any(operation.device != operations[0].device for operation in operations):
            raise ArgumentError("the tensors of a batch have to be on one device")
        batch.work = self._start(operations, self._limit(None))
        return batch.work

    @property
    def supports_splitting(self) -> bool:
        return True

    def split(self, store: Any, ranks: list[int], opts: Any) -> "Group | None":
        self._limit(None)
        if self._rank not in ranks:
            return None
        members = [self._ranks[rank] for rank in ranks]
        return type(self)(self._job, members, ranks.index(self._rank), "split", opts._timeout)

    def perform_nocolor_split(self, device: torch.device) -> None:
        """Ranks outside a new group have no part in making it."""

    def eager_connect_single_device(self, device: torch.device | None) -> None:
        if device is not None and _streams.is_gpu(device):
            self._job.heap.require(device)

    def getBackendName(self) -> str:  # noqa: N802
        return "ferry"

    @property
    def options(self) -> Backend.Options:
        return self._options

    def set_timeout(self, timeout: timedelta) -> None:
        self._timeout = timeout.total_seconds()
        self._options._timeout = timeout

    _set_default_timeout = set_timeout

    def _get_sequence_number_for_group(self) -> int:
        return self._collectives

    def _set_sequence_number_for_group(self) -> None:
        """Every rank counts from 0."""

    def get_error(self) -> ErrorType:
        try:
            _native.check()
        except Error:
            return ErrorType.COMM_ERROR
        return ErrorType.SUCCESS

    def abort(self) -> None:
        if self._is_open and self._job.runs_here:
            _native.abort("the program has aborted a process group")
        self.shutdown()

    def shutdown(self) -> None:
        was_open, self._is_open = self._is_open, False
        self._job.open_groups.discard(self)
        try:
            if was_open and self._job.runs_here and not _native.is_in_handler():
                self._close_team()
        finally:
            if was_open and self.ends_job:
                self._job.end(self._timeout)

    def _close_team(self) -> None:
        # An error is for whoever waits for the work.
        for work in self._pending():
            with contextlib.suppress(Error):
                work.end(CANCEL if work.has_messages else WAIT)
        with contextlib.suppress(Error):
            _native.team_destroy(self._team, self._timeout)
