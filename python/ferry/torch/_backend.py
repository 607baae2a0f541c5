"""The calls of torch.distributed, each as an Operation."""

import time
from collections.abc import Callable, Sequence
from datetime import timedelta
from typing import Any, TypeVar

import torch
from torch import Tensor

from ferry import _native
from ferry._errors import ArgumentError, Error, TimedOutError
from ferry.torch import _enums as kinds
from ferry.torch._group import Group
from ferry.torch._operation import Operation, pack_blocks, require_like, split_rows
from ferry.torch._work import Work

_MONITOR_TAG = 2**31 - 1
_T = TypeVar("_T")
_NO_TENSOR = torch.empty(0, device="cpu")


def _only(items: Sequence[_T]) -> _T:
    if len(items) != 1:
        raise ArgumentError(f"a rank passes one tensor, or one list of them, and not {len(items)}")
    return items[0]


class FerryBackend(Group):
    """torch calls these, with lists of tensors and its own structs of options."""

    def _blocks(
        self,
        address: Callable[[Tensor], int],
        tensors: Sequence[Tensor],
        like: Tensor,
        unit: int = 1,
    ) -> bytes:
        """The list of blocks for a tensor of each rank's, counted in `unit` bytes."""
        if len(tensors) != self._size:
            raise ArgumentError(f"the list has {len(tensors)} tensors for {self._size} ranks")
        for tensor in tensors:
            require_like(like, tensor)
        return pack_blocks(list(map(address, tensors)), [t.nbytes // unit for t in tensors])

    def broadcast(self, tensors: list[Tensor], opts: Any) -> Work | None:
        tensor, root = _only(tensors), opts.rootRank
        operation = Operation(tensor)
        address = operation.write(tensor)
        operation.move(kinds.BROADCAST, address, address, tensor.nbytes, root)
        return self._run(operation, opts)

    def allreduce(self, tensors: list[Tensor], opts: Any) -> Work | None:
        if _only(tensors).is_sparse:
            return self.allreduce_sparse(tensors, opts)
        return self.allreduce_coalesced(tensors, opts)

    def allreduce_coalesced(self, tensors: list[Tensor], opts: Any) -> Work | None:
        operation = Operation(tensors[0])
        for tensor in tensors:
            address = operation.write(tensor)
            operation.reduce(kinds.ALLREDUCE, address, address, tensor, opts.reduceOp)
        return self._run(operation, opts)

    def allreduce_sparse(self, tensors: list[Tensor], opts: Any) -> Work:
        """Gathers every rank's entries. It blocks, as their number decides the rest."""
        tensor = _only(tensors)
        if not tensor.is_sparse or opts.reduceOp != torch.distributed.ReduceOp.SUM:
            raise ArgumentError("a sparse all_reduce takes a COO tensor and ReduceOp.SUM")
        own = tensor.detach().coalesce()
        shape = torch.tensor([own._nnz(), own.sparse_dim(), hash(own.shape)], device="cpu")
        shapes = self._gather_rows(shape[None], [1] * self._size, opts)
        if (shapes[:, 1:] != shape[1:]).any():
            raise ArgumentError("the ranks' sparse tensors differ in shape")
        counts = shapes[:, 0].tolist()
        indices = self._gather_rows(own.indices().t(), counts, opts).t()
        values = self._gather_rows(own.values(), counts, opts)
        total = torch.sparse_coo_tensor(indices, values, own.shape, check_invariants=False)
        with torch.no_grad():
            tensor.copy_(total.coalesce())
        return Work([tensor])

    def _gather_rows(self, rows: Tensor, counts: list[int], opts: Any) -> Tensor:
        result = rows.new_empty((sum(counts), *rows.shape[1:]))
        operation = Operation(rows)
        blocks = split_rows(result, operation.write(result), counts, self._size)
        operation.move(kinds.ALLGATHER, blocks, operation.read(rows), rows.nbytes, 0)
        self._start([operation], self._limit(opts)).wait()
        return result

    def reduce(self, tensors: list[Tensor], opts: Any) -> Work | None:
        tensor = _only(tensors)
        operation = Operation(tensor)
        address = operation.write(tensor)
        operation.reduce(kinds.REDUCE, address, address, tensor, opts.reduceOp, opts.rootRank)
        return self._run(operation, opts)

    def allgather(
        self, outputs: list[list[Tensor]], inputs: list[Tensor], opts: Any
    ) -> Work | None:
        return self.allgather_coalesced([[t] for t in _only(outputs)], [_only(inputs)], opts)

    def allgather_coalesced(
        self, outputs: list[list[Tensor]], inputs: list[Tensor], opts: Any
    ) -> Work | None:
        """`outputs` has a list for each rank."""
        if any(len(row) != len(inputs) for row in outputs):
            raise ArgumentError(f"each rank's list of outputs needs {len(inputs)} tensors")
        operation = Operation(inputs[0])
        for index, source in enumerate(inputs):
            blocks = self._blocks(operation.write, [row[index] for row in outputs], source)
            operation.move(kinds.ALLGATHER, blocks, operation.read(source), source.nbytes, 0)
        return self._run(operation, opts)

    def all_gather_single(self, output: Tensor, source: Tensor, opts: Any) -> Work | None:
        return self.all_gather_single_coalesced([output], [source], opts)

    def all_gather_single_coalesced(
        self, outputs: list[Tensor], inputs: list[Tensor], opts: Any
    ) -> Work | None:
        operation = Operation(inputs[0])
        for output, source in zip(outputs, inputs, strict=True):
            require_like(source, output, self._size)
            dest = operation.write(output)
            operation.move(kinds.ALLGATHER, dest, operation.read(source), source.nbytes, 0)
        return self._run(operation, opts)

    def gather(self, outputs: list[list[Tensor]], inputs: list[Tensor], opts: Any) -> Work | None:
        source, root = _only(inputs), opts.rootRank
        operation = Operation(source)
        dest = self._blocks(operation.write, _only(outputs), source) if root == self._rank else 0
        operation.move(kinds.GATHER, dest, operation.read(source), source.nbytes, root)
        return self._run(operation, opts)

    def gather_single(self, output: Tensor, source: Tensor, opts: Any) -> Work | None:
        operation, dest, root = Operation(source), 0, opts.rootRank
        if root == self._rank:
            require_like(source, output, self._size)
            dest = operation.write(output)
        operation.move(kinds.GATHER, dest, operation.read(source), source.nbytes, root)
        return self._run(operation, opts)

    def scatter(self, outputs: list[Tensor], inputs: list[list[Tensor]], opts: Any) -> Work | None:
        output, root = _only(outputs), opts.rootRank
        operation = Operation(output)
        source = self._blocks(operation.read, _only(inputs), output) if root == self._rank else 0
        operation.move(kinds.SCATTER, operation.write(output), source, output.nbytes, root)
        return self._run(operation, opts)

    def reduce_scatter(
        self, outputs: list[Tensor], inputs: list[list[Tensor]], opts: Any
    ) -> Work | None:
        output = _only(outputs)
        operation = Operation(output)
        unit = output.dtype.to_real().itemsize
        source = self._blocks(operation.read, _only(inputs), output, unit)
        dest = operation.write(output)
        operation.reduce(kinds.REDUCE_SCATTER, dest, source, output, opts.reduceOp)
        return self._run(operation, opts)

    def reduce_scatter_single(self, output: Tensor, source: Tensor, opts: Any) -> Work | None:
        return self.reduce_scatter_single_coalesced([output], [source], opts)

    def reduce_scatter_single_coalesced(
        self, outputs: list[Tensor], inputs: list[Tensor], opts: Any
    ) -> Work | None:
        operation = Operation(inputs[0])
        for output, source in zip(outputs, inputs, strict=True):
            require_like(output, source, self._size)
            dest, address = operation.write(output), operation.read(source)
            operation.reduce(kinds.REDUCE_SCATTER, dest, address, output, opts.reduceOp)
        return self._run(operation, opts)

    def all_to_all_single(
        self, output: Tensor, source: Tensor, to_receive: list[int], to_send: list[int], opts: Any
    ) -> Work | None:
        operation = Operation(source)
        dest, address = operation.write(output), operation.read(source)
        if to_receive or to_send:
            require_like(source, output)
            received = split_rows(output, dest, to_receive, self._size)
            sent = split_rows(source, address, to_send, self._size)
            operation.move(kinds.ALLTOALL, received, sent, 0, 0)
        elif not source.dim() or source.size(0) % self._size:
            raise ArgumentError(f"the rows of {list(source.shape)} do not divide by {self._size}")
        else:
            require_like(source, output, 1)
            operation.move(kinds.ALLTOALL, dest, address, source.nbytes // self._size, 0)
        return self._run(operation, opts)

    def alltoall(self, outputs: list[Tensor], inputs: list[Tensor], opts: Any) -> Work | None:
        operation = Operation(inputs[0])
        dest = self._blocks(operation.write, outputs, inputs[0])
        operation.move(kinds.ALLTOALL, dest, self._blocks(operation.read, inputs, inputs[0]), 0, 0)
        return self._run(operation, opts)

    def _message(self, tensor: Tensor, is_send: bool, rank: int, tag: int) -> Operation:
        operation = Operation(tensor, is_message=True)
        address = operation.read(tensor) if is_send else operation.write(tensor)
        operation.calls.append((is_send, address, tensor.nbytes, tag, rank))
        return operation

    def _exchange(self, tensors: list[Tensor], is_send: bool, rank: int, tag: int) -> Work | None:
        try:
            if not 0 <= tag < _MONITOR_TAG:
                raise ArgumentError(f"the tag is {tag}, and has to be in 0..{_MONITOR_TAG - 1}")
            if rank < 0 and not _only(tensors).is_cpu:
                raise ArgumentError("only a CPU tensor can be received from any rank")
            return self._run(self._message(_only(tensors), is_send, rank, tag))
        except Error as error:
            if self._batch is None:
                raise
            # torch never closes a block that has raised, and then drops the group's later calls.
            self._batch.error = self._batch.error or error
            return self._batch

    def send(self, tensors: list[Tensor], rank: int, tag: int) -> Work | None:
        return self._exchange(tensors, True, rank, tag)

    def recv(self, tensors: list[Tensor], rank: int, tag: int) -> Work | None:
        return self._exchange(tensors, False, rank, tag)

    def recv_anysource(self, tensors: list[Tensor], tag: int) -> Work | None:
        return self._exchange(tensors, False, -1, tag)

    def barrier(self, opts: Any) -> Work | None:
        """Like gloo's and NCCL's, it comes after the group's earlier collectives."""
        self._limit(opts)
        self._drain_gpu()
        operation = Operation(_NO_TENSOR)
        operation.move(kinds.BARRIER, 0, 0, 0, 0)
        earlier = [work for work in self._pending() if not work.has_messages]
        work = self._run(operation, opts)
        for done in earlier if work is None else ():
            done.end(kinds.WAIT)
        return work

    def monitored_barrier(self, opts: Any, wait_all_ranks: bool = False) -> None:
        """Rank 0 hears from each of the others, and names those that do not come in time."""
        timeout = self._limit(opts)

        def start(is_send: bool, rank: int) -> Work:
            # The others wait longer than rank 0, so that its report comes first.
            message = self._message(_NO_TENSOR, is_send, rank, _MONITOR_TAG)
            return self._start([message], timeout + self._timeout)

        if self._rank:
            start(True, 0).wait()
            start(False, 0).wait()
            return
        deadline, late = time.monotonic() + timeout, []
        for rank in range(1, self._size):
            try:
                start(False, rank).wait(timedelta(seconds=max(deadline - time.monotonic(), 1e-3)))
            except TimedOutError:
                late.append(str(rank))
                if not wait_all_ranks:
                    break
        if late:
            who = f"Rank{'s' * wait_all_ranks} {', '.join(late)}"
            why = f"{who} failed to pass monitoredBarrier in {round(1000 * timeout)} ms"
            _native.abort(why)
            raise TimedOutError(why)
        for rank in range(1, self._size):
            start(True, rank).wait()
