import torch
import torch.distributed as dist

dist.init_process_group("ferry")
total = torch.tensor([dist.get_rank() + 1.0])
dist.all_reduce(total)
print(f"rank {dist.get_rank()}: the sum is {total.item():g}")
dist.destroy_process_group()
