"""Errors are exceptions, and no rank is left waiting."""

import contextlib
import os
import signal
import subprocess
import sys
import threading
from datetime import timedelta

import ferry
import pytest
import torch
import torch.distributed as dist
from jobs import DEADLINE, LAYOUTS, each_layout, gate, run, start


def reduce_for_ever(count=1):
    while True:
        dist.all_reduce(tensor := torch.ones(count))
        assert (tensor == dist.get_world_size()).all()


@pytest.mark.parametrize("victim", [0, 2])
@pytest.mark.parametrize("count", [1, 1 << 20])
@each_layout
def test_a_killed_rank_makes_the_others_raise(nodes, count, victim):
    def body(rank, size):
        if rank == victim:
            threading.Timer(0.05, os.kill, (os.getpid(), signal.SIGKILL)).start()
        pending = dist.irecv(torch.zeros(1), (rank + 1) % size).get_future()
        with pytest.raises(ferry.PeerLostError, match=f"PE {victim}"):
            reduce_for_ever(count)
        with pytest.raises(RuntimeError, match=f"PE {victim}"):
            pending.wait()
        with pytest.raises(ferry.PeerLostError):
            dist.barrier()

    run(body, nodes, statuses=[-signal.SIGKILL * (rank == victim) for rank in range(3)])


def test_a_dead_rank_is_noticed_although_its_children_live():
    def body(rank, size):
        if rank == 0:
            if os.fork() == 0:
                gate("noticed", 0, size)
                os._exit(0)
            os.kill(os.getpid(), signal.SIGKILL)
        with pytest.raises(ferry.PeerLostError):
            dist.barrier()
        gate("noticed", rank, size)

    run(body, LAYOUTS["mixed"], statuses=[-signal.SIGKILL, 0, 0])


WAITS = {
    "collective": lambda: dist.all_reduce(torch.ones(1)),
    "work": lambda: dist.all_reduce(torch.ones(1), async_op=True).wait(),
    "receive": lambda: dist.recv(torch.ones(1), 1),
    "new_group": lambda: dist.new_group(
        [0, 1], timeout=dist.group.WORLD._get_backend(torch.device("cpu")).options._timeout
    ),
}
each_wait = pytest.mark.parametrize("wait", WAITS.values(), ids=WAITS)


@each_wait
def test_the_groups_timeout_and_then_a_new_job(wait):
    def body(rank, size):
        if rank == 0:
            dist.group.WORLD.set_timeout(timedelta(seconds=0.2))
            with pytest.raises(ferry.TimedOutError):
                wait()
        gate("gave up", rank, size)
        with pytest.raises(ferry.Error):
            reduce_for_ever()
        dist.destroy_process_group()
        start()
        dist.barrier()

    run(body, (0, 0))


def press_ctrl_c_soon():
    threading.Timer(0.3, os.kill, (os.getpid(), signal.SIGINT)).start()


@each_wait
def test_ctrl_c_ends_a_wait(wait):
    def body(rank, size):
        if rank == 0:
            with pytest.raises(KeyboardInterrupt):
                press_ctrl_c_soon()
                wait()
        gate("interrupted", rank, size)

    run(body, (0, 1))


def test_ctrl_c_ends_a_wait_for_a_future():
    def body(rank, size):
        if rank == 0:
            future = dist.all_reduce(torch.ones(1), async_op=True).get_future()
            with pytest.raises(KeyboardInterrupt):
                press_ctrl_c_soon()
                with contextlib.suppress(RuntimeError):  # the future's own error comes first
                    future.wait()
        gate("interrupted", rank, size)

    run(body, (0, 1))


def test_a_rank_that_never_comes():
    def body(rank, size):
        for alone in range(size):
            if rank == alone:
                with pytest.raises(ferry.TimedOutError, match=["other ranks", "rank 0"][rank]):
                    start(timeout=0.2)
                with pytest.raises(KeyboardInterrupt):
                    press_ctrl_c_soon()
                    start()
            gate(f"{alone} gave up", rank, size)
        start()
        dist.barrier()

    run(body, (0, 0), backend=None)


def test_a_bad_setting_raises():
    def body(rank, size):
        if rank == 0:
            os.environ["FERRY_PROXIES"] = "many"
        with pytest.raises(ferry.ArgumentError, match="FERRY_PROXIES"):
            start()
        os.environ.pop("FERRY_PROXIES", None)
        start()
        dist.barrier()

    run(body, (0, 0), backend=None)


def test_handlers_of_signals():
    def body(rank, size):
        if rank == 0:
            # One that only takes note lets the wait go on.
            signal.signal(signal.SIGINT, lambda *_: gate("handled", rank, size))
            press_ctrl_c_soon()
        else:
            gate("handled", rank, size)
        dist.barrier()
        if rank == 0:
            signal.signal(signal.SIGINT, lambda *_: dist.destroy_process_group())
            press_ctrl_c_soon()
        with pytest.raises(ferry.Error):
            dist.recv(torch.ones(1), 1 - rank)

    run(body, (0, 0))


def test_another_thread_aborts_the_group():
    def body(rank, size):
        abort = threading.Timer(0.3, dist.distributed_c10d._abort_process_group)
        if rank == 0:
            abort.start()
        with pytest.raises(ferry.Error, match="aborted|destroy"):
            dist.recv(torch.ones(1), 1 - rank)
        if rank == 0:
            abort.join()

    run(body, (0, 1))


def test_a_rank_that_cleans_up_early_does_not_hang_the_others(monkeypatch):
    # Otherwise it would stay until the timeout, in case the others come to start the GPU heap.
    monkeypatch.setattr("ferry.torch._streams.has_gpu", lambda: False)

    def body(rank, size):
        if rank:
            with pytest.raises(ferry.Error, match="PE 0"):
                dist.all_reduce(torch.ones(1))

    run(body)


def test_a_monitored_barrier_names_who_is_late():
    def body(rank, size):
        if rank != 2:
            with pytest.raises(ferry.Error, match="Rank 2 failed to pass"):
                gate("ready", rank, 2)
                dist.monitored_barrier(timeout=timedelta(seconds=3))
        gate("reported", rank, size)

    run(body)


def test_a_monitored_barrier_times_out_without_rank_0():
    def body(rank, size):
        if rank:
            dist.group.WORLD.set_timeout(timedelta(seconds=0.2))
            with pytest.raises(ferry.TimedOutError):
                dist.monitored_barrier(timeout=timedelta(seconds=0.1))
        gate("gave up", rank, size)

    run(body, (0, 0))


# No rank destroys its group, and rank 1 leaves work and a future behind.
LEAVING = """
import sys, torch, torch.distributed as dist
rank, how = int(sys.argv[1]), sys.argv[2]
dist.init_process_group("ferry", init_method="file://" + sys.argv[3], rank=rank, world_size=2)
if rank == 1:
    dist.irecv(torch.ones(1), 0).get_future()
    dist.isend(torch.full([1 << 20], 7.0), 0)
    dist.barrier()
    sys.exit(0) if how == "quietly" else 1 / 0
dist.barrier()
try:
    dist.recv(tensor := torch.zeros(1 << 20), 1)
    assert (tensor == 7).all()
    print("received", flush=True)
    dist.barrier()
except RuntimeError as error:
    print(error)
"""


@pytest.mark.parametrize("how, status", [("quietly", 0), ("raising", 1)])
def test_exit_without_cleaning_up(how, status, tmp_path):
    ranks = [
        subprocess.Popen(
            [sys.executable, "-c", LEAVING, str(rank), how, tmp_path / "store"],
            stdout=subprocess.PIPE,
            text=True,
        )
        for rank in range(2)
    ]
    try:
        output = ranks[0].communicate(timeout=DEADLINE)[0]
        assert [process.wait(DEADLINE) for process in ranks] == [0, status]
    finally:
        for process in ranks:
            process.kill()
    assert "PE 1" in output and ("received" in output or how == "raising")


def test_an_old_torch_is_refused_by_name(monkeypatch):
    monkeypatch.setattr(torch, "__version__", "2.13.0")
    monkeypatch.delitem(sys.modules, "ferry.torch._version")
    with pytest.raises(ImportError, match=r"needs torch 2\.14 or later, and this is 2\.13\.0"):
        __import__("ferry.torch._version")
