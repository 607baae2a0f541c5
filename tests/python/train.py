"""For torchrun, on four ranks: trains a small model in several ways, each to the weights that one
process reaches. The arguments are the device, and the node of each rank."""

import copy
import os
import sys

import torch
import torch.distributed as dist
from torch import nn
from torch.distributed.device_mesh import init_device_mesh
from torch.distributed.fsdp import fully_shard
from torch.nn.parallel import DistributedDataParallel

device, *nodes = sys.argv[1:]
rank = int(os.environ["RANK"])
os.environ["FERRY_NODE"] = nodes[rank]
if device == "cuda":
    torch.cuda.set_device(rank % torch.cuda.device_count())
dist.init_process_group("ferry")

torch.manual_seed(0)
initial = nn.Sequential(nn.Linear(13, 301), nn.Tanh(), nn.Linear(301, 301), nn.Linear(301, 5))
initial.to(device, torch.float64)
batches = [torch.randn(8, 18).to(device, torch.float64).split([13, 5], 1) for _ in range(5)]


def train(model, part=0, parts=1):
    optimizer = torch.optim.SGD(model.parameters(), lr=0.05, momentum=0.9)
    for inputs, targets in batches:
        optimizer.zero_grad()
        loss = nn.functional.mse_loss(model(inputs.chunk(parts)[part]), targets.chunk(parts)[part])
        loss.backward()
        optimizer.step()
    return [p.full_tensor() if hasattr(p, "full_tensor") else p for p in model.parameters()]


def replicated(group):
    model = copy.deepcopy(initial)
    if dist.get_rank(group):  # DDP has to bring it rank 0's
        nn.init.zeros_(model[0].weight)
    return DistributedDataParallel(model, process_group=group, bucket_cap_mb=0.05)


def sharded(mesh):
    model = copy.deepcopy(initial)
    for module in (model[0], model[2], model):
        fully_shard(module, mesh=mesh)
    return model


expected = train(copy.deepcopy(initial))
assert not torch.allclose(expected[0], initial[0].weight)
grid = init_device_mesh(device, (2, 2), mesh_dim_names=("replicas", "shards"))
for name, weights in {
    "DDP": train(replicated(None), rank, 4),
    "DDP on subgroups": train(replicated(grid.get_group("replicas")), rank // 2, 2),
    "FSDP2": train(sharded(init_device_mesh(device, (4,))), rank, 4),
    "FSDP2 on subgroups": train(sharded(grid["shards"]), rank % 2, 2),
    "FSDP2 with replicas": train(sharded(grid), rank, 4),
}.items():
    torch.testing.assert_close(weights, expected, rtol=0, atol=1e-12, msg=name)
print(f"rank {rank} has the same weights\n", end="")
dist.destroy_process_group()
