"""The merge of attention's results over parts of the keys."""

import torch
from torch import Tensor

from ascend_references._torch.softmax import lse_dtype, softmax_lse


def merge_attention(outs: Tensor, lses: Tensor) -> tuple[Tensor, Tensor]:
    """Joins attention over parts of the keys. A part whose LSE is -inf has no weight, whatever its `outs` hold."""
    if outs.ndim != 4 or lses.shape != outs.shape[:3] or not len(outs):
        raise ValueError(f"outs must be [P, T, H, D] and lses [P, T, H], not {list(outs.shape)} and {list(lses.shape)}")
    weights, lse = softmax_lse(lses.double().permute(1, 2, 0))
    parts = outs.double().masked_fill(lses[..., None] == -torch.inf, 0)
    out = torch.einsum("thp,pthd->thd", weights, parts)
    return out.to(outs.dtype).contiguous(), lse[..., 0].to(lse_dtype(outs))
