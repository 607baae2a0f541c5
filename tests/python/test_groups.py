"""Subgroups, messages, and the start and end of the job."""

import os
import threading
from datetime import timedelta

import ferry
import pytest
import torch
import torch.distributed as dist
from jobs import each_device, each_layout, gate, run, start


def total(value, group=None):
    dist.all_reduce(tensor := torch.tensor([value]), group=group)
    return tensor.item()


@each_device
@each_layout
def test_send_and_receive(nodes, device):
    def body(rank, size):
        after, before = (rank + 1) % size, (rank - 1) % size
        for shape in ((0, 2), (3, 2), (300_001, 2)):
            received, sent = torch.zeros(shape).t(), torch.full(shape, rank + 1.0).t()
            batch = [dist.P2POp(dist.isend, sent, after), dist.P2POp(dist.irecv, received, before)]
            for work in dist.batch_isend_irecv(batch):
                work.wait()
            assert (received == before + 1).all()
        tensor = torch.tensor([0])
        works = [dist.irecv(tensor, before), dist.isend(torch.tensor([rank]), after)]
        assert all(work.wait() for work in works) and tensor == before
        if rank:
            dist.recv(tensor, before)
        dist.send(tensor + 10, after)
        if not rank:
            dist.recv(tensor, before)
        assert tensor == size - 1 + 10 * (rank or size)

    run(body, nodes, device=device)


def test_tags_groups_and_any_source():
    def body(rank, size):
        pair, tensor = dist.new_group([1, 2]), torch.zeros(1)
        if rank == 2:
            sends = [(1, None, 0), (2, None, 7), (3, pair, 0), (4, None, 0)]
            for work in [dist.isend(torch.tensor([v + 0.0]), 1, g, tag) for v, g, tag in sends]:
                work.wait()
            dist.send(torch.ones(2), 0)
        elif rank == 1:
            for value, group, tag in [(3, pair, 0), (2, None, 7), (1, None, 0)]:
                assert dist.recv(tensor, None, group, tag) == 2 and tensor == value
            assert dist.irecv(tensor, 2).get_future().wait()[0] == 4
        else:
            with pytest.raises(ferry.ArgumentError, match="sent 8 bytes.* room for 4"):
                dist.recv(tensor, 2)

    run(body)


def test_a_wait_with_its_own_timeout_can_be_repeated():
    def body(rank, size):
        tensor = torch.tensor([rank + 1])
        if rank == 0:
            works = [dist.irecv(torch.zeros(1), 1), dist.all_reduce(tensor, async_op=True)]
            for work in works:
                with pytest.raises(ferry.TimedOutError):
                    work.wait(timedelta(milliseconds=50))
                assert not work.is_completed()
        gate("timed out", rank, size)
        if rank == 1:
            works = [dist.isend(torch.zeros(1), 0), dist.all_reduce(tensor, async_op=True)]
        assert all(work.wait() for work in works) and tensor == 3

    run(body, (0, 1))


@each_device
def test_a_subgroup_may_be_the_first_to_work(device):
    def body(rank, size):
        pair = dist.new_group([2, 3])
        if rank >= 2:
            assert total(rank, pair) == 5
        gate("done", rank, size)
        assert total(rank) == 6

    run(body, (0, 0, 1, 1), device=device)


@each_layout
def test_overlapping_groups_work_at_once(nodes):
    def body(rank, size):
        lists = [[0, 1], [1, 2], [0, 2], [0, 1, 2]]
        groups = [(ranks, dist.new_group(ranks)) for ranks in lists]
        own = [(ranks, group) for ranks, group in groups if rank in ranks]
        # In a different order on each rank.
        own = own[rank:] + own[:rank]
        tensors = [torch.full([300_000], rank) for _ in own]
        works = [
            dist.all_reduce(tensor, group=group, async_op=True)
            for tensor, (_, group) in zip(tensors, own, strict=True)
        ]
        for work, tensor, (ranks, _) in zip(works, tensors, own, strict=True):
            assert work.wait() and (tensor == sum(ranks)).all()

    run(body, nodes)


def test_many_groups_and_splits():
    def body(rank, size):
        groups = [dist.new_group([0, 2]) for _ in range(1200)]
        if rank != 1:
            assert [total(1, group) for group in groups[::100]] == [2] * 12
            dist.destroy_process_group(groups[0])
            with pytest.raises(ferry.ArgumentError, match="has been destroyed"):
                groups[0].allreduce([torch.ones(1)])
        dist.group.WORLD.bound_device_id = torch.device("cpu", 0)
        half = dist.split_group(split_ranks=[[2, 0], [1]])
        assert total(rank, half) == [2, 1, 2][rank]

    run(body)


def test_destroying_a_group_cancels_a_receive_that_a_thread_waits_for():
    def body(rank, size):
        pair = dist.new_group([0, 1])
        future = dist.irecv(torch.zeros(1), 1 - rank, pair).get_future()
        (work,) = ferry.torch._work.HostWork.pending
        while work._lock.acquire(blocking=False):  # until the future's thread has it
            work._lock.release()
        dist.destroy_process_group(pair)
        with pytest.raises(RuntimeError, match="destroyed before the message came"):
            future.wait()
        assert total(1) == size

    run(body, (0, 0))


def test_one_job_after_another_through_the_same_store():
    def body(rank, size):
        counts = []
        for _ in range(4):
            start()
            world = dist.group.WORLD
            assert total(1) == size
            unmatched = dist.irecv(torch.zeros(1))
            dist.destroy_process_group()
            with pytest.raises(ferry.Error, match="destroyed"):
                unmatched.wait()
            with pytest.raises(ferry.Error, match="destroyed"):
                world.allreduce([torch.ones(1)])
            del world, unmatched
            counts.append(len(os.listdir("/proc/self/task")))
        assert counts[-1] == counts[0]

    run(body, backend=None)


def test_ferry_groups_under_gloo():
    def body(rank, size):
        first = dist.new_group([0, 1], backend="ferry")
        if rank < 2:
            assert total(1, first) == 2
        if rank == 0:
            dist.new_group([1, 2], backend="ferry")
        else:
            with pytest.raises(ferry.ArgumentError, match="rank 1 lacks rank 2; first make"):
                dist.new_group([1, 2], backend="ferry")
        dist.barrier()
        dist.destroy_process_group()
        start()
        assert total(1) == size

    run(body, backend="gloo")


def test_under_the_wrapper_for_debugging():
    def body(rank, size):
        dist.set_debug_level(dist.DebugLevel.DETAIL)
        start()
        assert total(1) == total(1, dist.new_group([0, 1])) == size

    run(body, (0, 0), backend=None)


def test_waits_release_the_gil():
    def body(rank, size):
        if rank == 0:
            waiting = threading.Thread(target=dist.recv, args=(torch.zeros(1), 1))
            waiting.start()
            dist.send(torch.zeros(1), 1)
            waiting.join()
        else:
            dist.recv(torch.zeros(1), 0)
            dist.send(torch.zeros(1), 0)
        pair = dist.new_group([0, 1])
        groups = [None, pair] if rank else [pair, None]
        other = threading.Thread(target=total, args=(1, groups[0]))
        other.start()
        assert total(1, groups[1]) == 2
        other.join()

    run(body, (0, 0))


def test_a_forked_child_leaves_the_job_alone():
    def refused(worker):
        with pytest.raises(ferry.Error, match="forked"):
            dist.all_reduce(torch.ones(1))
        dist.destroy_process_group()

    def body(rank, size):
        data = torch.utils.data.DataLoader(
            range(6), num_workers=2, worker_init_fn=refused, multiprocessing_context="fork"
        )
        for _ in range(2):
            assert [total(item.item()) for item in data] == [size * item for item in range(6)]

    run(body, (0, 1))
