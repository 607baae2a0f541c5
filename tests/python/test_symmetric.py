"""The symmetric heap as tensors."""

import ctypes
import subprocess
from datetime import timedelta
from pathlib import Path
from unittest import mock

import ferry
import ferry.torch as heap
import pytest
import torch
import torch.distributed as dist
from jobs import LAYOUTS, each_device, each_layout, needs_gpu, run


@each_device
@each_layout
def test_put_get_add_and_signal(nodes, device):
    def body(rank, size):
        after, before = (rank + 1) % size, (rank - 1) % size
        inbox, words = heap.zeros((size, 70_000)), heap.zeros(3, torch.int64)
        assert not inbox.any() and not words.any()
        dist.barrier()

        for other in range(size):
            strided = torch.full([70_000, 2], rank + 1.0)[:, 0]
            heap.put(inbox[rank], strided, other, signal=words[0], add=True)
        heap.wait(words[0], size, "==")
        assert (inbox == torch.arange(1, size + 1)[:, None]).all()
        dist.barrier()

        heap.put(inbox[0, :2], torch.full([2], 10.0 * rank), after)
        heap.signal(words[1], -5, after)
        heap.wait(words[1], 0, "<")
        assert inbox[0, :3].tolist() == [10 * before, 10 * before, 1]

        heap.add(words[2], rank + 1, 0)
        heap.quiet()
        dist.barrier()
        heap.get(fetched := torch.zeros(3, 2, dtype=torch.int64)[:, 0], words, 0)
        assert fetched.tolist() == [size, -5, 6]

        peer = heap.view(inbox[0, 1:], after)
        assert (peer is not None) == (nodes[after] == nodes[rank])
        assert peer is None or peer[:2].tolist() == [10 * rank, 1]
        dist.barrier()
        dist.all_reduce(inbox[1])
        assert (inbox[1] == 2 * size).all()

    run(body, nodes, device=device)


def test_a_barrier_waits_for_the_stream_before_the_group_has_used_it():
    def body(rank, size):
        heap.zeros(1)
        with mock.patch("ferry.torch._streams.await_event") as await_event:
            dist.barrier()
        assert await_event.called

    run(body, (0, 0), device="standin")


def test_tensors_outlive_their_block_and_their_job():
    def body(rank, size):
        freed, kept = heap.zeros(4), heap.empty(4).fill_(rank)
        dist.barrier()
        part, peer = freed[1:].fill_(3), heap.view(kept, 1)
        heap.free(freed)
        heap.zeros(4)
        assert part.tolist() == [3] * 3
        for call in (lambda: heap.free(freed), lambda: heap.put(part, part, 0)):
            with pytest.raises(ferry.ArgumentError, match="has been freed"):
                call()
        dist.destroy_process_group()
        assert kept.tolist() == [rank] * 4 and peer.tolist() == [1] * 4
        with pytest.raises(ferry.ArgumentError, match="no Ferry group"):
            heap.quiet()

    run(body)


def test_mistakes():
    def body(rank, size):
        tensor, word = heap.zeros((2, 2)), heap.zeros(1, torch.int64)
        for text, call, *arguments in [
            ("not symmetric", heap.put, torch.ones(2), tensor[0], 0),
            ("contiguous", heap.put, tensor[:, 0], torch.ones(2), 0),
            ("needs 1 x 2", heap.get, torch.ones(3), tensor[0], 0),
            ("rank 3", heap.add, word, 1, 3),
            ("one torch.int64", heap.signal, tensor[0, 0], 1, 0),
            ("none of", heap.wait, word, 1, "=>"),
            ("is on cpu", heap._job.current().heap.require, torch.device("cuda", 0)),
        ]:
            with pytest.raises(ferry.ArgumentError, match=text):
                call(*arguments)
        with pytest.raises(ferry.TimedOutError):
            heap.wait(word, 1, timeout=timedelta(milliseconds=20))
        with pytest.raises(ferry.OutOfMemoryError):
            heap.empty(1 << 50)
        dist.barrier()

    run(body)


@needs_gpu
def test_the_first_use_decides():
    def body(rank, size):
        dist.all_reduce(torch.ones(1))
        with pytest.raises(ferry.ArgumentError, match="is on cuda"):
            heap.empty(1, device="cpu")
        dist.all_reduce(tensor := torch.ones(1, device="cpu"))
        assert tensor == size

    run(body, (0, 0), device="cuda")


@pytest.mark.parametrize("device", ["cpu", pytest.param("cuda", marks=needs_gpu)])
def test_a_kernel_of_ones_own(device, tmp_path):
    library, source = tmp_path / "kernel.so", Path(__file__).with_name("kernel.cu")
    flags = ["--cpu", "-fPIC"] if device == "cpu" else ["-Xcompiler", "-fPIC"]
    command = [ferry.prefix() / "bin/ferrycc", *flags, "-shared", source, "-o", library]
    subprocess.run(command, check=True)

    def body(rank, size):
        inbox = heap.zeros(4, torch.int64)
        greet = ctypes.CDLL(str(library)).run_greet
        assert greet(ctypes.c_void_p(inbox.data_ptr()), 4, rank, (rank + 1) % size) == 0
        dist.barrier()
        assert inbox.tolist() == [100 * ((rank - 1) % size) + index for index in range(4)]

    run(body, LAYOUTS["mixed"], device=device)
