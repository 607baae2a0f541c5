"""Runs a function on each rank of a job. The ranks are forked, as importing torch is slow."""

import contextlib
import multiprocessing
import os
import signal
import subprocess
import sys
import tempfile
import traceback
from datetime import timedelta

import pytest
import standin
import torch
import torch.distributed as dist

DEADLINE = 200  # seconds, after which a job counts as hung

# By rank, its node: shared memory, TCP, and both.
LAYOUTS = {"shm": (0, 0, 0), "tcp": (0, 1, 2), "mixed": (0, 1, 0)}
each_layout = pytest.mark.parametrize("nodes", LAYOUTS.values(), ids=LAYOUTS)

needs_gpu = pytest.mark.skipif(not torch.cuda.device_count(), reason="torch sees no GPU")
# "standin" takes CPU tensors along the path of CUDA's.
each_device = pytest.mark.parametrize(
    "device", ["cpu", "standin", pytest.param("cuda", marks=needs_gpu)]
)

os.environ.update(GLOO_SOCKET_IFNAME="lo", OMP_NUM_THREADS="1")
torch.set_num_threads(1)


def start(backend="ferry", timeout=DEADLINE):
    """For a function that is run with `backend=None`."""
    rank, size = int(os.environ["RANK"]), int(os.environ["WORLD_SIZE"])
    store = dist.FileStore(os.environ["STORE"], -1)
    dist.init_process_group(
        backend, store=store, rank=rank, world_size=size, timeout=timedelta(seconds=timeout)
    )


def _be_rank(function, rank, nodes, folder, backend, device):
    os.environ.update(
        RANK=str(rank),
        WORLD_SIZE=str(len(nodes)),
        FERRY_NODE=str(nodes[rank]),
        STORE=f"{folder}/store",
    )
    signal.signal(signal.SIGINT, signal.default_int_handler)  # a shell's background job ignores it
    try:
        if device == "standin":
            standin.install()
        elif device == "cuda":
            torch.cuda.set_device(rank % torch.cuda.device_count())
            torch.set_default_device("cuda")
        if backend:
            start(backend)
        function(rank, len(nodes))
        if dist.is_initialized():
            dist.destroy_process_group()
    except BaseException:
        print(f"rank {rank}: {traceback.format_exc()}", file=sys.stderr, flush=True)
        os._exit(1)


def run(function, nodes=LAYOUTS["shm"], *, backend="ferry", device="cpu", statuses=None):
    """Calls function(rank, size) on each rank, and checks how they exit."""
    with tempfile.TemporaryDirectory() as folder:
        ranks = [
            multiprocessing.get_context("fork").Process(
                target=_be_rank, args=(function, rank, nodes, folder, backend, device)
            )
            for rank in range(len(nodes))
        ]
        try:
            for process in ranks:
                process.start()
            for process in ranks:
                process.join(DEADLINE)
                assert process.exitcode is not None, "the job hangs"
        finally:
            for process in ranks:
                with contextlib.suppress(AttributeError):  # it never started
                    process.kill()
        assert [process.exitcode for process in ranks] == (statuses or [0] * len(nodes))


def gate(name, rank, size):
    """A barrier that does not use Ferry."""
    store = dist.FileStore(os.environ["STORE"], -1)
    store.set(f"{name}/{rank}", "")
    store.wait([f"{name}/{other}" for other in range(size)], timedelta(seconds=DEADLINE))


def torchrun(ranks, *command, **environment):
    """Returns the job's output, once it has succeeded."""
    launcher = [sys.executable, "-m", "torch.distributed.run", f"--nproc-per-node={ranks}"]
    loopback = ["--rdzv-backend=c10d", "--rdzv-endpoint=127.0.0.1:0", "--local-addr=127.0.0.1"]
    return subprocess.run(
        [*launcher, *loopback, *map(str, command)],
        env=os.environ | environment,
        stdout=subprocess.PIPE,
        text=True,
        timeout=3 * DEADLINE,
        check=True,
    ).stdout
