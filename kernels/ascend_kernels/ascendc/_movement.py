"""The operators that only move data. Their kernels take bytes, and follow any strides."""

import torch
from torch import Tensor

from ascend_kernels._operands import check_gather, check_reverse
from ascend_kernels.ascendc._project import ProjectOperator

_GATHER = ProjectOperator("Gather", inputs=2, attributes=["int64_t"] * 3, outputs=1)
_REVERSE = ProjectOperator("ReverseByLength", inputs=2, attributes=["int64_t"] * 3, outputs=1)


def _as_bytes(tensor: Tensor) -> Tensor:
    """Views a tensor with one more axis, which holds the bytes of an element."""
    return tensor.detach().unsqueeze(-1).view(torch.int8)


def _repeated_bits(value: float, dtype: torch.dtype) -> int:
    """Gives the int64 whose bytes are copies of one element."""
    element = torch.tensor([value], dtype=dtype, device="cpu")
    return int(element.repeat(torch.int64.itemsize // dtype.itemsize).view(torch.int64))


def gather(table: Tensor, indices: Tensor, default: float) -> Tensor:
    """The rows of `table` that `indices` name. Every negative index gives a row of `default`."""
    check_gather(table, indices, default)
    out = table.new_empty((len(indices), table.shape[1]))
    if out.numel():
        source = _as_bytes(table)
        _GATHER(source, indices.long(), *source.stride()[:2], _repeated_bits(default, table.dtype), _as_bytes(out))
    return out


def reverse_by_length(values: Tensor, lengths: Tensor) -> Tensor:
    """Reverses the first `lengths[b]` steps of each sequence and copies the rest."""
    check_reverse(values, lengths)
    out = values.new_empty(values.shape)
    if out.numel():
        source = _as_bytes(values)
        _REVERSE(source, lengths.long(), *source.stride()[:3], _as_bytes(out))
    return out
