"""Runs operations on CUDA tensors, in the order of the current stream."""

import time
from collections.abc import Hashable, Sequence
from datetime import timedelta
from typing import Any

import torch
from torch.futures import Future

from ferry import _native
from ferry._errors import TimedOutError
from ferry.torch._enums import STREAM
from ferry.torch._operation import Operation
from ferry.torch._work import Work

_CPU = torch.device("cpu")


def has_gpu() -> bool:
    """Unlike torch.cuda.is_available, this leaves CUDA usable in forked children."""
    return torch.cuda.device_count() > 0


def is_gpu(device: torch.device) -> bool:
    return device != _CPU and device.type == "cuda"  # the first test is much quicker


def await_event(event: torch.cuda.Event, limit: float) -> None:
    """Blocks the host, but not Ctrl-C. A limit of 0 is none."""
    began = time.monotonic()
    while not event.query():  # type: ignore[no-untyped-call]
        waited = time.monotonic() - began
        if limit and waited > limit:
            raise TimedOutError(f"the work has not ended in {limit} s")
        time.sleep(min(waited / 8, 0.01))
    _native.check()


class StreamWork(Work):
    """Operations on a stream of the group's. Like NCCL's, a wait only holds the current stream."""

    def __init__(self, operations: Sequence[Operation], stream: torch.cuda.Stream) -> None:
        super().__init__([tensor for operation in operations for tensor in operation.outputs])
        # A future orders streams only on the devices of its tensors, so a send's has its input.
        self._value = self.outputs or operations[0].held
        self._stream = stream
        self._event = stream.record_event()

    def wait(self, timeout: timedelta = timedelta(0)) -> bool:
        torch.cuda.current_stream(self._stream.device).wait_event(self._event)
        if timeout.total_seconds() > 0:
            await_event(self._event, timeout.total_seconds())
        _native.check()
        return True

    def synchronize(self) -> None:
        self.wait()

    def is_completed(self) -> bool:
        return bool(self._event.query())

    def make_future(self) -> Future[Any]:
        # It is complete at once, and makes its users' streams wait for the one that is current.
        future: Future[Any] = Future(devices=[self._stream.device])
        with torch.cuda.stream(self._stream):
            future.set_result(self._value)
        return future


def queue(team: int, timeout: float, operations: Sequence[Operation]) -> None:
    """Puts the operations on the current stream."""
    stream = torch.cuda.current_stream(operations[0].device).cuda_stream
    try:
        _native.group(True, timeout)
        for operation in operations:
            start = _native.message if operation.is_message else _native.collective
            for call in operation.calls:
                start(team, timeout, STREAM, stream, *call)
    finally:
        _native.group(False, timeout)
    for operation in operations:
        operation.copy_out()


class SideStreams:
    """A group's own streams, on which asynchronous work runs beside the program's."""

    def __init__(self) -> None:
        self._streams: dict[Hashable, torch.cuda.Stream] = {}

    def start(self, team: int, timeout: float, operations: Sequence[Operation]) -> StreamWork:
        first = operations[0]
        # A lone message holds its stream until it is matched, so each peer and direction has one.
        is_lone = first.is_message and len(operations) == 1
        key = (first.calls[0][0], first.calls[0][-1]) if is_lone else None
        if key not in self._streams:
            new = torch.cuda.Stream(first.device, priority=-1)  # type: ignore[no-untyped-call]
            self._streams[key] = new
        stream = self._streams[key]
        stream.wait_stream(torch.cuda.current_stream(first.device))
        for operation in operations:
            for tensor in operation.held + operation.outputs:
                tensor.record_stream(stream)
        with torch.cuda.stream(stream):
            queue(team, timeout, operations)
        return StreamWork(operations, stream)

    def drain(self, device: torch.device) -> None:
        """Waits for the current stream, and for the group's collectives."""
        await_event(torch.cuda.current_stream(device).record_event(), 0)
        if None in self._streams:
            await_event(self._streams[None].record_event(), 0)
