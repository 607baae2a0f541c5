"""Checks that a library which ferrycc built is in the job that the process group started."""

import ctypes

import torch
import torch.distributed as dist

dist.init_process_group("ferry")
dist.all_reduce(torch.ones(1))
assert ctypes.CDLL("./plugin.so").plugin_n_pes() == 2
dist.destroy_process_group()
