"""Checks of the arguments of the operators that have both a Triton kernel and an Ascend C kernel."""

import math

import torch
from torch import Tensor

from ascend_kernels._arguments import FLOATS, INDICES, require_between, require_tensor


def check_softmax(x: Tensor) -> None:
    require_tensor("x", x, None, FLOATS)
    if x.ndim == 0:
        raise ValueError("x must have at least one axis")


def check_merge(outs: Tensor, lses: Tensor) -> None:
    require_tensor("outs", outs, "P, T, H, D", FLOATS)
    require_tensor("lses", lses, "P, T, H", [torch.float32], beside=outs)
    if lses.shape != outs.shape[:3]:
        raise ValueError(f"lses has shape {list(lses.shape)}, but outs has {list(outs.shape)}")
    if 0 in (len(outs), *outs.shape[2:]):
        raise ValueError(f"outs must have a part, a head and a head size, not shape {list(outs.shape)}")


def _check_default(default: float, dtype: torch.dtype) -> None:
    """Checks that the table's dtype can hold `default`."""
    if not isinstance(default, (int, float)):
        raise TypeError(f"default must be a number, not {type(default).__name__}")
    if dtype.is_floating_point:
        fits = abs(default) <= torch.finfo(dtype).max or not math.isfinite(default)
    else:
        fits = torch.iinfo(dtype).min <= default <= torch.iinfo(dtype).max and default == int(default)
    if not fits:
        raise ValueError(f"default ({default}) is not a value of the table's dtype, {dtype}")


def check_gather(table: Tensor, indices: Tensor, default: float) -> None:
    require_tensor("table", table, "R, C", (*FLOATS, torch.int8, *INDICES))
    require_tensor("indices", indices, "M", INDICES, beside=table)
    _check_default(default, table.dtype)
    require_between("indices", indices, None, len(table) - 1)


def check_reverse(values: Tensor, lengths: Tensor) -> None:
    require_tensor("values", values, "B, S, D", FLOATS)
    require_tensor("lengths", lengths, "B", INDICES, beside=values)
    batch, steps, _ = values.shape
    if len(lengths) != batch:
        raise ValueError(f"lengths has {len(lengths)} entries, but values has {batch} sequences")
    require_between("lengths", lengths, 0, steps)
