"""Takes CPU tensors along the backend's path for CUDA tensors, on the executor's streams.

It stands in for the parts of torch.cuda that the backend uses. torch's own CPU operations know
nothing of those streams, so each stream call is waited for before torch goes on.
"""

import contextlib
import ctypes
import threading

import ferry
import torch
from ferry.torch import _heap, _streams
from ferry.torch._operation import Operation

_current = threading.local()


def _cuda(name, *arguments):
    assert getattr(_cuda.library, name)(*arguments) == 0, name


class Stream:
    device = torch.device("cpu")

    def __init__(self, device=None, priority=0):
        self.handle = ctypes.c_void_p()
        _cuda("cudaStreamCreateWithFlags", ctypes.byref(self.handle), 1)
        self.cuda_stream = self.handle.value
        self.held = []

    def synchronize(self):
        _cuda("cudaStreamSynchronize", self.handle)
        self.held.clear()

    def record_event(self):
        return Event(self)

    def wait_event(self, event):
        event.stream.synchronize()

    def wait_stream(self, stream):
        stream.synchronize()


class Event:
    def __init__(self, stream):
        self.stream = stream

    def query(self):
        return _cuda.library.cudaStreamQuery(self.stream.handle) == 0


def _current_stream(device=None):
    if not hasattr(_current, "stream"):
        _current.stream = _current.default = Stream()
    return _current.stream


@contextlib.contextmanager
def _stream(stream):
    before, _current.stream = _current_stream(), stream
    try:
        yield
    finally:
        _current.stream = before


class _Future(torch.futures.Future):
    def __init__(self, devices):
        super().__init__()

    def set_result(self, result):
        _current_stream().synchronize()
        super().set_result(result)


@contextlib.contextmanager
def _registered(tensors):
    """Stream calls refuse memory that CUDA does not know. Some of it is in the heap already."""
    known = []
    for storage in (tensor.untyped_storage() for tensor in tensors):
        address = ctypes.c_void_p(storage.data_ptr())
        if _cuda.library.cudaHostRegister(address, ctypes.c_size_t(storage.nbytes()), 0) == 0:
            known.append(address)
    try:
        yield
    finally:
        for address in known:
            _cuda("cudaHostUnregister", address)


def _as_on_gpu(call):
    """For a call on symmetric tensors."""

    def on_gpu(*arguments):
        with _registered(_current.read):
            call(*arguments)
            _current_stream().synchronize()
        _current.read.clear()

    return on_gpu


def install():
    _cuda.library = ctypes.CDLL(str(ferry.library_dir() / "libferry_cpu.so.1"))
    queue, copy_out, read = _streams.queue, Operation.copy_out, Operation.read
    _current.read = []

    def queue_registered(team, timeout, operations):
        with _registered(tensor for operation in operations for tensor in operation.held):
            queue(team, timeout, operations)

    def copy_out_in_order(operation):
        if operation.copies or _current_stream() is _current.default:
            _current_stream().synchronize()
        copy_out(operation)

    def read_and_note(operation, tensor):
        address = read(operation, tensor)
        _current.read = operation.held[-1:]
        return address

    _streams.queue = queue_registered
    Operation.copy_out, Operation.read = copy_out_in_order, read_and_note
    for name in ("put", "get", "wait", "quiet"):
        setattr(ferry._native, name, _as_on_gpu(getattr(ferry._native, name)))
    _streams.is_gpu = lambda device: True
    _streams.has_gpu = lambda: True
    _streams.Future = _Future
    _heap.GPU_CUDA = _heap.GPU_EXECUTOR
    _heap._guess_gpu = lambda: Stream.device
    torch.Tensor.record_stream = lambda tensor, stream: stream.held.append(tensor)
    torch.cuda.Stream = Stream
    torch.cuda.stream = _stream
    torch.cuda.current_stream = _current_stream
    torch.cuda.device = contextlib.nullcontext
    torch.cuda.set_device = torch.cuda.synchronize = lambda device: None
    torch.cuda.is_current_stream_capturing = lambda: False
