"""The symmetric heap as tensors. Ranks are global ones.

Calls on CUDA tensors follow the current stream, and those on CPU tensors block.
"""

from collections.abc import Sequence
from datetime import timedelta

import torch
from torch import Tensor

from ferry import _native
from ferry._errors import ArgumentError
from ferry.torch import _job, _streams
from ferry.torch._enums import BLOCKING, STREAM
from ferry.torch._heap import Heap
from ferry.torch._operation import Operation, require_like

_COMPARISONS = ("<", "<=", "==", "!=", ">", ">=")
_Device = torch.device | str | int | None


def _allocate(
    size: int | Sequence[int], dtype: torch.dtype | None, device: _Device, is_zeroed: bool
) -> Tensor:
    # torch checks the shape, and fills in its defaults.
    plan = torch.empty(size, device="meta")
    tensor = torch.empty(0, dtype=dtype, device=device)
    if tensor.device.type not in ("cpu", "cuda"):
        raise ArgumentError(f"a symmetric tensor is on the CPU or CUDA, and not {tensor.device}")
    nbytes = max(plan.numel(), 1) * tensor.element_size()
    heap = _job.current().heap
    heap.require(tensor.device)
    return tensor.set_(heap.allocate(nbytes, is_zeroed), 0, plan.shape, plan.stride())


def empty(
    size: int | Sequence[int], dtype: torch.dtype | None = None, device: _Device = None
) -> Tensor:
    """Allocates a symmetric tensor. Every rank calls this, with the same size and dtype."""
    return _allocate(size, dtype, device, False)


def zeros(
    size: int | Sequence[int], dtype: torch.dtype | None = None, device: _Device = None
) -> Tensor:
    """Like `empty`. On return, every rank's copy is zero."""
    return _allocate(size, dtype, device, True)


def _block_of(heap: Heap, tensor: Tensor) -> int:
    block = tensor.untyped_storage().data_ptr()
    if block not in heap.blocks:
        raise ArgumentError(
            "the tensor is not symmetric, or has been freed; use ferry.torch.empty or zeros"
        )
    return block


def free(tensor: Tensor) -> None:
    """Frees a symmetric tensor. Every rank calls this. What still uses it gets a private copy."""
    heap = _job.current().heap
    heap.free(_block_of(heap, tensor))


def view(tensor: Tensor, rank: int) -> Tensor | None:
    """That rank's copy of a symmetric tensor, or None if this one does not map it."""
    job = _job.current()
    block = _block_of(job.heap, tensor)
    pe = job.pe_of(rank)
    address = _native.pointer(block, pe)
    if not address:
        return None
    storage = job.heap.show(block, address)
    return tensor.new_empty(0).set_(storage, tensor.storage_offset(), tensor.shape, tensor.stride())


def _how(heap: Heap) -> tuple[float, int, int]:
    """The first arguments of each access."""
    if heap.device and _streams.is_gpu(heap.device):
        return heap.timeout, STREAM, torch.cuda.current_stream(heap.device).cuda_stream
    return heap.timeout, BLOCKING, 0


def _remote(heap: Heap, tensor: Tensor) -> int:
    _block_of(heap, tensor)
    if not tensor.is_contiguous():
        raise ArgumentError("the symmetric side has to be contiguous")
    return tensor.data_ptr()


def _word(heap: Heap, word: Tensor) -> int:
    if word.dtype != torch.int64 or word.numel() != 1:
        raise ArgumentError(f"a word is one torch.int64, and not {word.numel()} of {word.dtype}")
    return _remote(heap, word)


def put(
    dest: Tensor,
    source: Tensor,
    rank: int,
    *,
    signal: Tensor | None = None,
    value: int = 1,
    add: bool = False,
) -> None:
    """Copies `source` to that rank's `dest`, and then sets its word `signal`, or adds to it."""
    job = _job.current()
    address = _remote(job.heap, dest)
    word = 0 if signal is None else _word(job.heap, signal)
    require_like(dest, source, 1)
    operation = Operation(dest)
    local, pe = operation.read(source), job.pe_of(rank)
    _native.put(*_how(job.heap), address, local, dest.nbytes, pe, word, value, add)


def get(dest: Tensor, source: Tensor, rank: int) -> None:
    """Copies that rank's `source` to `dest`."""
    job = _job.current()
    address = _remote(job.heap, source)
    require_like(source, dest, 1)
    operation = Operation(source)
    _native.get(*_how(job.heap), operation.write(dest), address, dest.nbytes, job.pe_of(rank))
    operation.copy_out()


def _update(word: Tensor, value: int, rank: int, adds: bool) -> None:
    job = _job.current()
    address = _word(job.heap, word)
    _native.put(*_how(job.heap), 0, 0, 0, job.pe_of(rank), address, value, adds)


def add(word: Tensor, value: int, rank: int) -> None:
    """Adds to that rank's word, atomically."""
    _update(word, value, rank, True)


def signal(word: Tensor, value: int, rank: int) -> None:
    """Sets that rank's word. Whoever sees the value also sees this rank's earlier puts."""
    quiet()
    _update(word, value, rank, False)


def wait(
    word: Tensor, value: int, comparison: str = ">=", timeout: timedelta | None = None
) -> None:
    """Waits until this rank's word compares so with `value`."""
    heap = _job.current().heap
    if comparison not in _COMPARISONS:
        raise ArgumentError(f"{comparison!r} is none of {', '.join(_COMPARISONS)}")
    limit, mode, stream = _how(heap)
    limit = limit if timeout is None else max(timeout.total_seconds(), 1e-9)
    _native.wait(limit, mode, stream, _word(heap, word), _COMPARISONS.index(comparison), value)


def quiet() -> None:
    """Waits until this rank's puts, adds and signals are complete at their targets."""
    _native.quiet(*_how(_job.current().heap))
