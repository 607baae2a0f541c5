"""Whole programs under torchrun, which never import ferry."""

from pathlib import Path

import pytest
from jobs import needs_gpu, torchrun

TESTS = Path(__file__).parent


@pytest.mark.parametrize("device", ["cpu", pytest.param("cuda", marks=needs_gpu)])
@pytest.mark.parametrize("nodes", ["0000", "0123"], ids=["shm", "tcp"])
def test_ddp_and_fsdp_reach_the_weights_of_one_process(nodes, device):
    assert torchrun(4, TESTS / "train.py", device, *nodes).count("has the same weights") == 4
