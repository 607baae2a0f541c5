"""What an asynchronous call returns. A wait raises the error that its call has met."""

import threading
from array import array
from collections.abc import Sequence
from datetime import timedelta
from typing import Any

import torch.distributed as dist
from torch import Tensor
from torch.futures import Future

from ferry import _native
from ferry._errors import ArgumentError, Error, TimedOutError
from ferry.torch import _holder, _waiters
from ferry.torch._enums import BACKGROUND, CANCEL, TEST, WAIT
from ferry.torch._operation import Operation


class Work(dist.Work):
    """Work that is over, and the base of all other."""

    def __init__(self, outputs: list[Tensor]) -> None:
        super().__init__()
        self.outputs = outputs

    def wait(self, timeout: timedelta = timedelta(0)) -> bool:
        return True

    def is_completed(self) -> bool:
        return True

    def synchronize(self) -> None:
        """Holds the current stream until the work is over. Only work on a stream needs that."""

    def block_current_stream(self) -> None:
        self.wait()

    def result(self) -> list[Tensor]:
        return self.outputs

    def source_rank(self) -> int:
        raise ArgumentError("only a receive of a CPU tensor has a source rank, once it is over")

    def get_future(self) -> Future[Any]:
        return _holder.answer(self) or self.make_future()

    def make_future(self) -> Future[Any]:
        future: Future[Any] = Future()
        future.set_result(self.outputs)
        return future


class Batch(Work):
    """Gathers the operations of a coalescing block. It is also what each call in there returns."""

    def __init__(self) -> None:
        super().__init__([])
        self.operations: list[Operation] = []
        self.error: Error | None = None
        self.work = Work([])  # until the block ends, so that dist.send does not block within it

    def wait(self, timeout: timedelta = timedelta(0)) -> bool:
        return self.work.wait(timeout)

    def is_completed(self) -> bool:
        return self.work.is_completed()

    def synchronize(self) -> None:
        self.work.synchronize()

    def make_future(self) -> Future[Any]:
        return self.work.make_future()


class HostWork(Work):
    """Requests of the library's, for operations on CPU tensors."""

    # All that have yet to end, oldest first. This keeps their tensors alive.
    pending: dict["HostWork", None] = {}  # noqa: RUF012
    _sweep_at = 1

    def __init__(self, team: int, timeout: float, operations: Sequence[Operation]) -> None:
        super().__init__([tensor for operation in operations for tensor in operation.outputs])
        self.team = team
        self._timeout = timeout
        self._operations = operations
        self._calls = [(op.is_message, call) for op in operations for call in op.calls]
        self._requests = array("Q", [0]) * len(self._calls)  # the library writes these
        self._lock = threading.RLock()  # for ending them, also from a signal's handler
        self._is_cancelled = array("B", [0])  # a thread that waits for a message watches this
        self._is_over = False
        self._error: Exception | None = None
        self._sender: int | None = None
        self._future: Future[Any] | None = None
        self._start()

    def _start(self) -> None:
        # Work that nobody waits for is noticed here, at a cost that is constant on average.
        if len(self.pending) >= HostWork._sweep_at:
            for work in list(self.pending):
                work.end(TEST)
            HostWork._sweep_at = 2 * len(self.pending) + 1
        with self._lock:
            self.pending[self] = None
            where = self._requests.buffer_info()[0]
            try:
                for index, (is_message, call) in enumerate(self._calls):
                    start = _native.message if is_message else _native.collective
                    start(self.team, self._timeout, BACKGROUND, where + 8 * index, *call)
            except BaseException:
                self._error = Error("the call was refused")
                raise

    @property
    def has_messages(self) -> bool:
        return any(is_message for is_message, _ in self._calls)

    def _end_request(self, index: int, action: int, limit: float) -> None:
        is_message, call = self._calls[index]
        where = self._requests.buffer_info()[0] + 8 * index
        if not is_message:
            # The collective has the group's timeout itself.
            _native.end_collective(where, action, limit)
            return
        flag = self._is_cancelled.buffer_info()[0]
        if received := _native.end_message(where, action, limit or self._timeout, flag):
            self._sender, length = received
            if length > call[2]:
                raise ArgumentError(
                    f"rank {self._sender} of the group has sent {length} bytes, but the tensor "
                    f"has room for {call[2]}"
                )
        elif not call[0] and not self._requests[index]:
            raise ArgumentError("the process group was destroyed before the message came")

    def _end_requests(self, action: int, limit: float) -> None:
        for index, request in enumerate(self._requests):
            try:
                if request:
                    self._end_request(index, action, limit)
            except Error as error:
                if self._requests[index]:
                    raise
                self._error = self._error or error
        if not any(self._requests):
            self._finish()

    def _finish(self) -> None:
        if not self._error:
            for operation in self._operations:
                operation.copy_out()
        self._is_over = True
        self._operations = ()
        self.pending.pop(self, None)

    def end(self, action: int, limit: float = 0.0) -> bool:
        """Tests, waits for or cancels the requests, and returns whether all have ended."""
        if self._is_over:
            return True
        if action == CANCEL:
            self._is_cancelled[0] = True
        if not self._lock.acquire(timeout=(limit or -1) if action == WAIT else 0):
            return False
        try:
            if not self._is_over:
                self._end_requests(action, limit)
        finally:
            self._lock.release()
        return self._is_over

    def abandon(self) -> None:
        """For when the job has ended, and taken the requests with it."""
        self._error = self._error or Error("the process group was destroyed before the work ended")
        self._finish()

    def wait(self, timeout: timedelta = timedelta(0)) -> bool:
        limit = max(timeout.total_seconds(), 0.0)
        try:
            if not self.end(WAIT, limit):
                raise TimedOutError(f"the work has not ended in {limit} s")
        except BaseException as error:
            # The caller may have no way to wait again: dist.recv would take the next message.
            if not limit and not self._is_cancelled[0]:
                _native.abort(f"a wait was given up: {error!r}")
            raise
        if self._error:
            raise self._error
        return True

    def is_completed(self) -> bool:
        return self.end(TEST)

    def source_rank(self) -> int:
        return super().source_rank() if self._sender is None else self._sender

    def make_future(self) -> Future[Any]:
        if self._future is None:
            self._future = _waiters.future_of(self.wait, self.outputs)
        return self._future
