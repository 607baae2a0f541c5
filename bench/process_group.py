"""Times collectives of torch.distributed on Ferry and on another backend, in one run.

    torchrun --nproc-per-node 2 bench/process_group.py [--tcp] [--device cuda --against nccl]

A size is that of the call's largest tensor. The backends take turns, and each figure is the median
of its rounds, on the slowest rank.
"""

import argparse
import os
import statistics
import time
from collections.abc import Callable

import torch
import torch.distributed as dist

SHORT = [8 << shift for shift in (0, 3, 6, 9, 11, 13)]
LONG = [1 << 20, 16 << 20]
ROUND_SECONDS = 0.05

Call = Callable[[dist.ProcessGroup], object]


def calls_for(size: int, device: torch.device) -> dict[str, Call]:
    ranks = dist.get_world_size()
    block = torch.zeros(max(size // 4 // ranks, 1), device=device)
    whole, other = block.repeat(ranks), block.repeat(ranks)
    return {
        "all-reduce": lambda group: dist.all_reduce(whole, group=group),
        "all-gather": lambda group: dist.all_gather_single(whole, block, group=group),
        "all-to-all": lambda group: dist.all_to_all_single(whole, other, group=group),
    }


def exchange(tensor: torch.Tensor, group: dist.ProcessGroup) -> None:
    """Each even rank's round trip to the next."""
    rank = dist.get_rank()
    if rank ^ 1 < dist.get_world_size():
        for step in (dist.recv, dist.send) if rank % 2 else (dist.send, dist.recv):
            step(tensor, rank ^ 1, group)


def more_calls_for(size: int, device: torch.device) -> dict[str, Call]:
    ranks = dist.get_world_size()
    block = torch.zeros(max(size // 4 // ranks, 1), device=device)
    whole, other, splits = block.repeat(ranks), block.repeat(ranks), [len(block)] * ranks
    parts = list(whole.chunk(ranks))
    return {
        "broadcast": lambda group: dist.broadcast(whole, 0, group=group),
        "reduce-scatter": lambda group: dist.reduce_scatter_single(block, whole, group=group),
        "all-gather, list": lambda group: dist.all_gather(parts, block, group=group),
        "all-to-all, splits": lambda g: dist.all_to_all_single(whole, other, splits, splits, g),
        "all-reduce, async": lambda g: dist.all_reduce(whole, group=g, async_op=True).wait(),
        "all-reduce, future": lambda g: (
            dist.all_reduce(whole, group=g, async_op=True).get_future().wait()
        ),
        "round trip": lambda group: exchange(whole, group),
    }


def seconds_per_call(call: Call, group: dist.ProcessGroup, count: int, is_gpu: bool) -> float:
    call(group)
    began = 0.0
    for repeats in (1, count):
        began = time.perf_counter()
        for _ in range(repeats):
            call(group)
        if is_gpu:
            torch.cuda.synchronize()
    seconds = torch.tensor((time.perf_counter() - began) / count, dtype=torch.float64)
    dist.all_reduce(seconds, dist.ReduceOp.MAX)
    return seconds.item()


def compare(call: Call, groups: list[dist.ProcessGroup], rounds: int, is_gpu: bool) -> list[float]:
    counts = [max(int(ROUND_SECONDS / seconds_per_call(call, g, 5, is_gpu)), 3) for g in groups]
    turns = list(zip(groups, counts, strict=True))
    times = [[seconds_per_call(call, *turn, is_gpu) for turn in turns] for _ in range(rounds)]
    return [statistics.median(column) for column in zip(*times, strict=True)]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    parser.add_argument("--tcp", action="store_true", help="make each rank a node of its own")
    parser.add_argument("--device", default="cpu", choices=["cpu", "cuda"])
    parser.add_argument("--against", default="gloo", help="the other backend")
    parser.add_argument("--all", action="store_true", help="time seven more kinds of call")
    parser.add_argument("--rounds", type=int, default=7)
    options = parser.parse_args()
    if options.tcp:
        os.environ["FERRY_NODE"] = os.environ["RANK"]
    is_gpu = options.device == "cuda"
    if is_gpu:
        torch.cuda.set_device(int(os.environ["LOCAL_RANK"]))
    device = torch.device(options.device)
    dist.init_process_group("ferry")
    groups = [dist.group.WORLD, dist.new_group(backend=options.against)]
    report = print if dist.get_rank() == 0 else lambda _: None

    def calls(size: int) -> dict[str, Call]:
        return calls_for(size, device) | (more_calls_for(size, device) if options.all else {})

    report(f"{'call':20}{'bytes':>10}{'ferry, us':>12}{options.against + ', us':>12}{'ratio':>8}")
    for name in calls(8):
        ratios = []
        for size in SHORT + LONG:
            own, other = compare(calls(size)[name], groups, options.rounds, is_gpu)
            ratios.append(other / own)
            report(f"{name:20}{size:10}{1e6 * own:12.1f}{1e6 * other:12.1f}{other / own:8.2f}")
        mean = statistics.geometric_mean(ratios[: len(SHORT)])
        report(f"{name:20}{'geometric mean up to 64 KiB':>34}{mean:8.2f}")
    dist.destroy_process_group()


if __name__ == "__main__":
    main()
