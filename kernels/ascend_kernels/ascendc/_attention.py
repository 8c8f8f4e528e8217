"""Flash attention, the merge of its parts, and the softmax."""

import torch
from torch import Tensor

from ascend_kernels._arguments import require_tensor
from ascend_kernels._npu.domains import only
from ascend_kernels._operands import check_merge, check_softmax
from ascend_kernels._triton.attention.arguments import Window, as_bnsd, dense_views, scoring
from ascend_kernels.ascendc._project import ProjectOperator

_SOFTMAX = ProjectOperator("SoftmaxLse", inputs=1, attributes=[], outputs=2)
_MERGE = ProjectOperator("MergeAttention", inputs=2, attributes=[], outputs=2)
_ATTENTION = ProjectOperator("Attention", inputs=3, attributes=["double", "int64_t", "int64_t"], outputs=2)
# The largest head sizes of q and of v.
_WIDEST = 65_535, 512


def softmax_lse(x: Tensor) -> tuple[Tensor, Tensor]:
    """Softmax over the last axis, and its natural log-sum-exp. A row that is empty or all -inf gives 0 and -inf."""
    check_softmax(x)
    out = x.new_empty(x.shape)
    lse = x.new_empty((*x.shape[:-1], 1), dtype=torch.float32)
    if x.numel() == 0:
        return out, lse.fill_(-torch.inf)
    # aclnn takes at most eight axes.
    _SOFTMAX(x.reshape(-1, x.shape[-1]), out.view(-1, x.shape[-1]), lse.view(-1, 1))
    return out, lse


def merge_attention(outs: Tensor, lses: Tensor) -> tuple[Tensor, Tensor]:
    """Joins attention over parts of the keys. A part whose LSE is -inf has no weight, whatever its `outs` hold."""
    check_merge(outs, lses)
    out = outs.new_empty(outs.shape[1:])
    lse = lses.new_empty(lses.shape[1:])
    if out.numel():
        _MERGE(outs, lses, out, lse)
    return out, lse


@only("dtype=float16,bfloat16")
def attention(
    q: Tensor,
    k: Tensor,
    v: Tensor,
    *,
    scale: float | None = None,
    causal: bool = False,
    align: str = "bottom_right",
    window: Window = None,
    layout: str = "BNSD",
    heads: int | None = None,
) -> tuple[Tensor, Tensor]:
    """Attention over padded batches of half floats, and the natural log-sum-exp of its scores."""
    require_tensor("q", q, None, [torch.float16, torch.bfloat16])
    queries, keys, values = dense_views(q, k, v, layout, heads, _WIDEST)
    rules = scoring(queries, scale, causal, align, window, softcap=None)
    out = q.new_empty((*queries.shape[:3], values.shape[3]))
    lse = q.new_empty(queries.shape[:3], dtype=torch.float32)
    if queries.numel() and keys.numel():
        diagonal = keys.shape[2] - queries.shape[2] if rules.bottom_right else 0
        _ATTENTION(queries, keys, values, rules.scale, diagonal - rules.left, diagonal + rules.right, out, lse)
    else:
        out.zero_()
        lse.fill_(-torch.inf)
    if layout == "BNSD":
        return out, lse
    in_layout = q.new_empty((*q.shape[:-1], q.shape[-1] // queries.shape[3] * values.shape[3]))
    as_bnsd("out", in_layout, layout, queries.shape[1]).copy_(out)
    return in_layout, lse
