"""The numbers of shmemx_collective.h and python/native, and torch's names for them."""

import torch
from torch.distributed import ReduceOp

BLOCKING, BACKGROUND, STREAM = range(3)
TEST, WAIT, CANCEL = range(3)
GPU_CUDA, GPU_EXECUTOR = 1, 2

BARRIER, BROADCAST, ALLGATHER, GATHER, SCATTER, ALLTOALL = range(1, 7)
ALLREDUCE, REDUCE, REDUCE_SCATTER = range(7, 10)

BYTE = 0
TYPES = {
    dtype: number
    for number, dtype in enumerate(
        (torch.uint8, torch.uint16, torch.uint32, torch.uint64)
        + (torch.int8, torch.int16, torch.int32, torch.int64, torch.bool)
        + (torch.float8_e4m3fn, torch.float8_e5m2)
        + (torch.float16, torch.bfloat16, torch.float32, torch.float64)
    )
}

SUM, AVG, SCALED_SUM = 0, 4, 8
# By the hash of a ReduceOp, which is its kind and is quicker to get.
OPERATORS = {
    hash(op): number
    for number, op in enumerate(
        (ReduceOp.SUM, ReduceOp.PRODUCT, ReduceOp.MIN, ReduceOp.MAX, ReduceOp.AVG)
        + (ReduceOp.BAND, ReduceOp.BOR, ReduceOp.BXOR, ReduceOp.PREMUL_SUM)
    )
}
