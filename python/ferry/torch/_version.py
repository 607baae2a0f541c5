"""Refuses a torch in which a backend cannot be written in Python."""

import torch
import torch.distributed as dist

TORCH = tuple(int(part) for part in torch.__version__.split(".")[:2])

if TORCH < (2, 14):
    raise ImportError(f"ferry.torch needs torch 2.14 or later, and this is {torch.__version__}")
if not dist.is_available():
    raise ImportError(f"ferry.torch needs torch.distributed, which torch {torch.__version__} lacks")
