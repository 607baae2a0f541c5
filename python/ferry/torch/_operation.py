"""Turns the tensors of one call of torch.distributed into calls of the library."""

from array import array
from collections.abc import Sequence
from itertools import accumulate
from typing import Any

import torch
from torch import Tensor

from ferry._errors import ArgumentError
from ferry.torch._enums import AVG, BYTE, OPERATORS, SCALED_SUM, SUM, TYPES


class Operation:
    """The library's calls for it, with the tensors that have to outlive them.

    Making one checks the arguments, and starts nothing.
    """

    __slots__ = ("calls", "copies", "device", "held", "is_message", "outputs")

    def __init__(self, first: Tensor, is_message: bool = False) -> None:
        self.device = first.device
        self.is_message = is_message
        # The arguments of _native.collective or _native.message, from the fifth on.
        self.calls: list[tuple[Any, ...]] = []
        self.held: list[Tensor] = []
        self.outputs: list[Tensor] = []
        self.copies: list[tuple[Tensor, Tensor]] = []  # an output, and what stands in for it

    def read(self, tensor: Tensor) -> int:
        """The address of the tensor's elements in order, which may be that of a copy."""
        if tensor.layout is not torch.strided:
            raise ArgumentError(
                f"only all_reduce takes sparse tensors, and this is {tensor.layout}"
            )
        if tensor.device != self.device:
            raise ArgumentError(f"the tensors are on both {self.device} and {tensor.device}")
        if not tensor.is_contiguous():
            tensor = tensor.detach().contiguous()
        self.held.append(tensor)
        return tensor.data_ptr()

    def write(self, tensor: Tensor) -> int:
        """The same for a tensor that the call changes."""
        address = self.read(tensor)
        self.outputs.append(tensor)
        if self.held[-1] is not tensor:
            if any(
                step == 0 and size > 1
                for size, step in zip(tensor.shape, tensor.stride(), strict=True)
            ):
                raise ArgumentError("an output is an expanded tensor; clone it first")
            self.copies.append((tensor, self.held[-1]))
        return address

    def copy_out(self) -> None:
        """Completes the outputs, once the calls have finished."""
        if self.copies:
            # As in the library's own writes, it makes no difference how a tensor was made.
            with torch.inference_mode():
                for output, copy in self.copies:
                    output.copy_(copy)

    def move(self, kind: int, dest: int | bytes, source: int | bytes, size: int, root: int) -> None:
        """Adds a collective that only moves bytes."""
        self.calls.append((kind, dest, source, size, root, BYTE, 0, 0.0))

    def reduce(
        self, kind: int, dest: int, source: int | bytes, like: Tensor, op: Any, root: int = 0
    ) -> None:
        """Adds a reduction whose result is like `like`."""
        operator = OPERATORS[hash(op)]
        element, count, scale = TYPES.get(like.dtype), like.numel(), 0.0
        if element is None:
            element, count = _parts_of(like, op), 2 * count
        if operator == SCALED_SUM:
            scale = float(op.factor)
        self.calls.append((kind, dest, source, count, root, element, operator, scale))


def _parts_of(tensor: Tensor, op: Any) -> int:
    """The type of a complex tensor's real and imaginary parts, which are reduced apart."""
    element = TYPES.get(tensor.dtype.to_real()) if tensor.is_complex() else None
    if element is None or OPERATORS[hash(op)] not in (SUM, AVG, SCALED_SUM):
        raise ArgumentError(f"ReduceOp.{op.op.name} does not take {tensor.dtype}")
    return element


def require_like(first: Tensor, other: Tensor, times: int | None = None) -> None:
    """Checks that `other` has the type of `first`, and `times` as many elements."""
    if other.dtype != first.dtype:
        raise ArgumentError(f"the tensors are of both {first.dtype} and {other.dtype}")
    if times is not None and other.numel() != times * first.numel():
        raise ArgumentError(
            f"a tensor has {other.numel()} elements, but needs {times} x {first.numel()}"
        )


def pack_blocks(addresses: Sequence[int], counts: Sequence[int]) -> bytes:
    """An array of shmemx_block_t."""
    return array(
        "Q", [word for block in zip(addresses, counts, strict=True) for word in block]
    ).tobytes()


def split_rows(tensor: Tensor, address: int, splits: Sequence[int], ranks: int) -> bytes:
    """The blocks that have `splits` rows of the tensor each, or with none an equal number."""
    rows = tensor.size(0) if tensor.dim() else 1
    splits = splits or [rows // ranks] * ranks
    if len(splits) != ranks or sum(splits) != rows or min(splits) < 0:
        raise ArgumentError(f"{rows} rows cannot be split as {list(splits)} among {ranks} ranks")
    sizes = [split * (tensor.nbytes // rows) if rows else 0 for split in splits]
    return pack_blocks(list(accumulate(sizes[:-1], initial=address)), sizes)
