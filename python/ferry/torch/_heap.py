"""The job's GPU heap: its start, and the tensors that lie in it."""

import contextlib
import os
import sys
import threading
import weakref
from array import array
from typing import Any

import torch

from ferry import _native
from ferry._errors import ArgumentError, Error
from ferry.torch import _streams
from ferry.torch._enums import (
    BACKGROUND,
    BARRIER,
    BLOCKING,
    CANCEL,
    GPU_CUDA,
    GPU_EXECUTOR,
    TEST,
    WAIT,
)

_STAGING_BYTES = 96 << 20  # for the collectives on CUDA tensors
_LISTEN_EVERY = 0.05  # seconds


def _guess_gpu() -> torch.device | None:
    """This rank's GPU, as far as a thread other than the program's can tell."""
    count = torch.cuda.device_count()
    in_use = [index for index in range(count) if torch._C._cuda_hasPrimaryContext(index)]
    if len(in_use) == 1:
        return torch.device("cuda", in_use[0])
    if count == 1 or "LOCAL_RANK" in os.environ:
        return torch.device("cuda", int(os.environ.get("LOCAL_RANK", 0)) % count)
    return None


class _Listener:
    """Lets a subgroup be the first to use the GPU, although all ranks have to start the heap.

    A rank that needs the heap tells its neighbours in a binary tree. A thread on each passes that
    on, and takes part in the start.
    """

    def __init__(self, heap: "Heap", pe: int, size: int) -> None:
        self._heap = heap
        self._team = _native.team_create(array("i", range(size)).tobytes(), -1, heap.timeout)
        near = {(pe - 1) // 2, 2 * pe + 1, 2 * pe + 2}
        self._neighbours = [other for other in near if 0 <= other < size]
        self._requests = array("Q", [0, 0])  # for a receive, and for sends
        self._message(False, -1)
        self.stopped = threading.Event()
        self._thread = threading.Thread(target=self._listen, name="ferry-gpu-start", daemon=True)
        self._thread.start()

    def _message(self, is_send: bool, member: int) -> None:
        where = self._requests.buffer_info()[0] + 8 * is_send
        _native.message(self._team, 0, BACKGROUND, where, is_send, 0, 0, 0, member)

    def tell_neighbours(self) -> None:
        while self._neighbours:
            self._message(True, self._neighbours.pop())
            _native.end_message(self._requests.buffer_info()[0] + 8, WAIT, self._heap.timeout, 0)

    def _listen(self) -> None:
        try:
            while not self.stopped.wait(_LISTEN_EVERY):
                _native.end_message(self._requests.buffer_info()[0], TEST, 0, 0)
                if not self._requests[0] and (device := _guess_gpu()):
                    self._heap.require(device)
        except Exception as error:
            _native.abort(f"cannot start the GPU heap, which another rank needs: {error}")

    def close(self) -> None:
        with contextlib.suppress(Error):
            # Another rank may still ask. One that is on its way out of an error waits for none.
            if not self.stopped.is_set() and not sys.exc_info()[0]:
                call = (BARRIER, 0, 0, 0, 0, 0, 0, 0.0)
                _native.collective(self._team, self._heap.timeout, BLOCKING, 0, *call)
        self.stopped.set()
        self._thread.join()
        with contextlib.suppress(Error):
            _native.end_message(self._requests.buffer_info()[0], CANCEL, 0, 0)


class Heap:
    """Its first use decides whether it is CUDA's or, for the device "cpu", the executor's."""

    def __init__(self, pe: int, size: int, timeout: float) -> None:
        self.timeout = timeout
        self.device: torch.device | None = None
        self._lock = threading.RLock()  # for what all ranks do together
        # By the address of a block: its size, and the storages that show some rank's copy of it.
        self.blocks: dict[int, tuple[int, weakref.WeakSet[Any]]] = {}
        self._listener = _Listener(self, pe, size) if size > 1 and _streams.has_gpu() else None

    def require(self, device: torch.device) -> None:
        """Starts the heap on this device, with all ranks, unless it has started."""
        if device == self.device:
            return
        with self._lock:
            if self.device is None:
                self._start(device)
        if device != self.device:
            raise ArgumentError(
                f"this process's symmetric heap is on {self.device}, since its first use, and "
                f"cannot serve {device} too; give each process one device"
            )

    def _start(self, device: torch.device) -> None:
        if not _streams.is_gpu(device):
            _native.gpu_start(GPU_EXECUTOR, 0, self.timeout)
        else:
            with torch.cuda.device(device):
                if torch.cuda.is_current_stream_capturing():
                    raise ArgumentError("use the group once before the capture, to start its GPU")
                if self._listener:
                    self._listener.tell_neighbours()
                torch.cuda.set_device(device)  # which makes its context this thread's
                _native.gpu_start(GPU_CUDA, _STAGING_BYTES, self.timeout)
        self.device = device
        if self._listener:
            self._listener.stopped.set()

    def allocate(self, size: int, is_zeroed: bool) -> Any:
        with self._lock:
            block = _native.allocate(size, is_zeroed, self.timeout)
        self.blocks[block] = size, weakref.WeakSet()
        return self.show(block, block)

    def free(self, block: int) -> None:
        self._forget(block)
        if self.device and _streams.is_gpu(self.device):
            torch.cuda.synchronize(self.device)
        with self._lock:
            _native.free(block, self.timeout)

    def show(self, block: int, address: int) -> Any:
        """A storage for the copy of a block at `address`."""
        assert self.device
        size, storages = self.blocks[block]
        storage = torch._C._construct_storage_from_data_pointer(address, self.device, size)
        storages.add(storage)
        return storage

    def _forget(self, block: int) -> None:
        """Moves the tensors that still use a block to memory of their own."""
        for storage in self.blocks.pop(block)[1]:
            storage._swap_data_ptr_(storage.clone())

    def close(self) -> None:
        if self._listener:
            self._listener.close()
        for block in list(self.blocks):
            self._forget(block)
