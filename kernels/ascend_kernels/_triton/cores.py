"""Shares work among the device's cores. A grid of one program for each core is always within Ascend's limit."""

import contextlib
from collections.abc import Iterator

import torch
from torch import Tensor
from triton.runtime import driver


@contextlib.contextmanager
def one_program_per_core(tensor: Tensor, tasks: int, cores: str = "num_vectorcore") -> Iterator[tuple[int]]:
    """Gives the grid, with the tensor's device made current, since that is where Triton launches."""
    # The simulator also takes CPU tensors, with a warning.
    is_simulated = tensor.is_cpu and getattr(getattr(torch, "npu", None), "_is_simulating", False)
    if not (tensor.is_cuda or tensor.device.type == "npu" or is_simulated):
        raise ValueError(f"the arguments are on {tensor.device}; use an NPU, a GPU or ascend_sim.simulate()")
    with getattr(torch, "cuda" if tensor.is_cuda else "npu").device(tensor.device):
        properties = driver.active.utils.get_device_properties(driver.active.get_current_device())
        # A GPU hides latency by keeping several programs on each multiprocessor.
        yield (min(tasks, properties.get(cores) or 8 * properties["multiprocessor_count"]),)
