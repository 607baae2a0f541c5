"""Each collective against plain torch, on every rank's inputs, which any rank can make."""

import functools
import gc
import itertools

import ferry
import pytest
import torch
import torch.distributed as dist
import torch.distributed._functional_collectives as functional
from jobs import LAYOUTS, each_device, each_layout, needs_gpu, run
from torch.distributed import ReduceOp

equal = functools.partial(torch.testing.assert_close, rtol=0, atol=0)
INTEGERS = [torch.uint8, torch.int8, torch.int16, torch.int32, torch.int64]
FLOATS = [torch.float16, torch.bfloat16, torch.float32, torch.float64]


def values(seed, rows, dtype=torch.float32, strided=False):
    """Small whole numbers, so that any order of sums gives the same."""
    generator = torch.Generator().manual_seed(seed)
    tensor = torch.randint(0, 4, (rows, 3), generator=generator, device="cpu").to(dtype)
    tensor = tensor.to(torch.get_default_device())
    return tensor.t().contiguous().t() if strided else tensor


def each_collective(rank, size, rows, strided, call):
    make = functools.partial(values, strided=strided)
    inputs = [make(other, rows) for other in range(size)]
    root = size - 1

    call(dist.broadcast, tensor := make(rank, rows), root)
    equal(tensor, inputs[root])
    call(dist.all_reduce, tensor := make(rank, rows))
    equal(tensor, sum(inputs))
    call(dist.reduce, tensor := make(rank, rows), root)
    equal(tensor, sum(inputs) if rank == root else inputs[rank])

    call(dist.all_gather_single, tensor := make(9, size * rows), inputs[rank])
    equal(tensor, torch.cat(inputs))
    wide = [make(other, size * rows) for other in range(size)]
    own = slice(rank * rows, (rank + 1) * rows)
    call(dist.reduce_scatter_single, tensor := make(9, rows), wide[rank])
    equal(tensor, sum(wide)[own])
    call(dist.all_to_all_single, tensor := make(9, size * rows), wide[rank])
    equal(tensor, torch.cat([whole[own] for whole in wide]))

    outputs = [make(9, rows) for _ in range(size)]
    call(dist.gather, inputs[rank], outputs if rank == root else None, root)
    equal(outputs, inputs if rank == root else [make(9, rows)] * size)
    whole = make(9, size * rows)
    call(dist.gather_single, inputs[rank], whole if rank == root else None, root)
    equal(whole, torch.cat(inputs) if rank == root else make(9, size * rows))
    call(dist.scatter, tensor := make(9, rows), inputs if rank == root else None, root)
    equal(tensor, inputs[rank])
    call(dist.barrier)


def each_uneven_collective(rank, size, rows, strided, call):
    make = functools.partial(values, strided=strided)
    blocks = [[make(9 * a + b, (a + 2 * b) % 3 * rows) for b in range(size)] for a in range(size)]
    arriving = [row[rank] for row in blocks]

    outputs = [make(99, len(block)) for block in blocks[0]]
    call(dist.all_gather, outputs, blocks[0][rank])
    equal(outputs, blocks[0])
    outputs = [make(99, len(block)) for block in arriving]
    call(dist.all_to_all, outputs, blocks[rank])
    equal(outputs, arriving)
    tensor = make(99, sum(map(len, arriving)))
    splits = list(map(len, arriving)), list(map(len, blocks[rank]))
    call(dist.all_to_all_single, tensor, torch.cat(blocks[rank]), *splits)
    equal(tensor, torch.cat(arriving))
    parts = [block * (rank + 1) for block in blocks[0]]
    call(dist.reduce_scatter, tensor := make(99, len(parts[rank])), parts)
    equal(tensor, blocks[0][rank] * sum(range(size + 1)))


def blocking(collective, *arguments):
    assert collective(*arguments) is None


def waited(collective, *arguments):
    assert collective(*arguments, async_op=True).wait()


def polled(collective, *arguments):
    work = collective(*arguments, async_op=True)
    while not work.is_completed():
        pass


def by_future(collective, *arguments):
    collective(*arguments, async_op=True).get_future().wait()


@each_device
@each_layout
def test_every_collective(nodes, device):
    def body(rank, size):
        forms = [blocking, waited, polled, by_future]
        cases = [*itertools.product([0, 5], [False, True], forms), (200_003, False, blocking)]
        for rows, strided, call in [*cases, (70_001, True, waited)]:
            each_collective(rank, size, rows, strided, call)
            each_uneven_collective(rank, size, rows, strided, call)

    run(body, nodes, device=device)


@each_device
def test_a_group_of_one(device):
    def body(rank, size):
        each_collective(rank, size, 5, False, waited)
        each_uneven_collective(rank, size, 5, True, blocking)

    run(body, [0], device=device)


@each_device
def test_types_and_operators(device):
    def body(rank, size):
        def check(dtype, op, combine, through=None):
            inputs = [values(other, 100, dtype) for other in range(size)]
            dist.all_reduce(tensor := inputs[rank].clone(), op)
            expected = functools.reduce(combine, [x.to(through or dtype) for x in inputs])
            equal(tensor.to(through or dtype), expected)

        for dtype in [*INTEGERS, *FLOATS, torch.bool]:
            check(dtype, ReduceOp.SUM, torch.add)
            check(dtype, ReduceOp.PRODUCT, torch.mul)
            check(dtype, ReduceOp.MIN, torch.minimum)
            check(dtype, ReduceOp.MAX, torch.maximum)
        for dtype in [*INTEGERS, torch.bool]:
            check(dtype, ReduceOp.BAND, torch.bitwise_and)
            check(dtype, ReduceOp.BOR, torch.bitwise_or)
            check(dtype, ReduceOp.BXOR, torch.bitwise_xor)
        for dtype in (torch.float8_e4m3fn, torch.float8_e5m2, torch.uint16, torch.uint64):
            check(dtype, ReduceOp.SUM, torch.add, torch.float32)
        check(torch.complex64, ReduceOp.SUM, torch.add)

        for dtype, expected in ((torch.float32, 1.5), (torch.int32, 1)):
            dist.all_reduce(tensor := torch.tensor([3 * rank], dtype=dtype), ReduceOp.AVG)
            assert tensor.item() == expected
        for factor in (0.5, torch.tensor([0.5])):
            dist.all_reduce(tensor := torch.tensor([rank + 2.0]), ReduceOp.PREMUL_SUM(factor))
            assert tensor.item() == 2.5
        parts = [torch.tensor([1 + 2j * rank])] * size
        dist.reduce_scatter(tensor := torch.tensor([0j]), parts)
        assert tensor.item() == 2 + 2j

    run(body, (0, 0), device=device)


@each_device
def test_in_place_and_coalesced(device):
    def body(rank, size):
        whole = torch.zeros(size, 4)
        whole[rank] = rank + 1
        dist.all_gather_single(whole.view(-1), whole[rank])
        equal(whole[:, 0], torch.arange(1.0, size + 1))
        dist.reduce_scatter_single(whole[rank], whole.view(-1))
        equal(whole[rank], torch.full([4], size * (rank + 1.0)))

        for where in (None, whole.device):
            tensors = [torch.ones(3), torch.ones(70_000, dtype=torch.int64)]
            with dist._coalescing_manager(device=where, async_ops=True) as manager:
                for tensor in tensors:
                    dist.all_reduce(tensor)
            manager.wait()
            assert all((tensor == size).all() for tensor in tensors)
        tensors = [torch.full([2], rank), torch.full([5], -rank)]
        with dist._coalescing_manager(device=whole.device):
            dist.broadcast(tensors[0], 1)
            dist.broadcast(tensors[1], 2)
        assert [tensor[-1] for tensor in tensors] == [1, -2]
        with dist._coalescing_manager(device=whole.device, async_ops=True):
            work = dist.broadcast(strided := torch.full([2, 2], rank).t(), 1, async_op=True)
        assert work.wait() and (strided == 1).all()

    run(body, LAYOUTS["mixed"], device=device)


def test_what_is_built_on_collectives():
    def body(rank, size):
        own, world = torch.tensor([rank + 1.0]), dist.group.WORLD
        equal(functional.all_reduce(own, "sum", world) + 0, torch.tensor([6.0]))
        equal(functional.all_gather_single(own, 0, world) + 0, torch.tensor([1.0, 2, 3]))
        dist.all_gather_object(objects := [None] * size, {"rank": "x" * rank})
        assert objects == [{"rank": "x" * other} for other in range(size)]
        dist.all_reduce(sparse := torch.eye(size)[rank].expand(2, size).to_sparse())
        equal(sparse.to_dense(), torch.ones(2, size))
        dist.monitored_barrier()
        with torch.inference_mode():
            strided = torch.ones(2, 3).t()
        dist.all_reduce(strided, async_op=True).get_future().wait()
        equal(strided, torch.full([3, 2], 3.0))

    run(body)


def test_a_callback_may_wait_for_another_collective():
    def body(rank, size):
        def again(future):
            return dist.all_reduce(future.value()[0], async_op=True).get_future().wait()[0]

        assert dist.all_reduce(torch.ones(1), async_op=True).get_future().then(again).wait() == 9

    run(body)


@each_layout
def test_temporaries_live_until_their_work_is_done(nodes):
    def body(rank, size):
        outputs = [torch.zeros(size, 50_000) for _ in range(20)]
        if rank == 0:  # so that the others' work cannot finish early
            dist.recv(torch.empty(0), 1)
        for step, output in enumerate(outputs):
            dist.all_gather_single(output.t().t(), torch.full([50_000], step + 0.0), async_op=True)
            torch.full([50_000], -1.0)
        gc.collect()
        if rank == 1:
            dist.send(torch.empty(0), 0)
        dist.barrier()
        assert all((output == step).all() for step, output in enumerate(outputs))
        assert not ferry.torch._work.HostWork.pending

    run(body, nodes)


def test_bad_arguments_raise_and_leave_the_group_sound():
    def body(rank, size):
        one = torch.ones(size)
        for text, call, *arguments in [
            ("needs 3 x 3", dist.all_gather_single, torch.ones(8), one),
            ("float32 and torch.int64", dist.all_gather_single, torch.ones(9).long(), one),
            ("2 tensors for 3 ranks", dist.all_gather, [one, one], one),
            ("cannot be split", dist.all_to_all_single, one.clone(), one, [1, 1, 2], [1, 1, 1]),
            ("do not divide", dist.all_to_all_single, torch.ones(4), torch.ones(4)),
            ("overlap", dist.all_to_all_single, one, one),
            ("expanded", dist.all_reduce, torch.ones(1).expand(4)),
            ("(?i)and", dist.all_reduce, one, ReduceOp.BAND),
            ("does not take", dist.reduce, one.to(torch.float8_e8m0fnu), 0),
            ("tag", dist.send, one, (rank + 1) % size, None, -1),
            ("tag", dist.batch_isend_irecv, [dist.P2POp(dist.isend, one, 0, tag=-1)]),
        ]:
            with pytest.raises(ferry.ArgumentError, match=text):
                call(*arguments)
        with pytest.raises(ferry.ArgumentError, match="(?i)and"):
            dist.all_reduce(one, ReduceOp.BAND, async_op=True)
        dist.all_reduce(one)
        assert (one == size).all()

    run(body)


@each_layout
def test_ranks_that_disagree_get_an_error(nodes):
    def body(rank, size):
        with pytest.raises(ferry.Error):
            dist.all_reduce(torch.ones(2 + (rank == 1)))

    run(body, nodes)


@needs_gpu
def test_a_graph_captures_collectives():
    def body(rank, size):
        tensor, graph = torch.ones(1000), torch.cuda.CUDAGraph()
        dist.all_reduce(tensor)
        with torch.cuda.graph(graph):
            dist.all_reduce(tensor)
            dist.all_reduce(tensor, async_op=True).wait()
        for value in (1, 5):
            tensor.fill_(value)
            graph.replay()
            assert (tensor == value * size * size).all()

    run(body, (0, 0), device="cuda")
