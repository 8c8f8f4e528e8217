"""Production kernels for Ascend NPUs. The Triton ones also run on NVIDIA GPUs and in `ascend_sim`."""

import importlib
import importlib.util
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from ascend_kernels import aclnn, adaptive_cp, ascendc, npu
    from ascend_kernels._masks.cells import coarsen_mask, mask_block, select_mask
    from ascend_kernels._masks.orders import OrderScore, order_score, search_order
    from ascend_kernels._triton.attention.backward import attention_backward
    from ascend_kernels._triton.attention.dense import attention
    from ascend_kernels._triton.attention.indexer import lightning_indexer
    from ascend_kernels._triton.attention.latent import mla_attention
    from ascend_kernels._triton.attention.merge import merge_attention
    from ascend_kernels._triton.attention.ragged import paged_attention, varlen_attention, varlen_attention_backward
    from ascend_kernels._triton.attention.sparse import sparse_attention
    from ascend_kernels._triton.causal_conv1d import causal_conv1d
    from ascend_kernels._triton.gated_delta_rule import gated_delta_rule
    from ascend_kernels._triton.gated_delta_rule_step import gated_delta_rule_step
    from ascend_kernels._triton.gather import gather
    from ascend_kernels._triton.mhc.backward import mhc_pre_backward
    from ascend_kernels._triton.mhc.forward import mhc_pre
    from ascend_kernels._triton.mhc_post import mhc_post
    from ascend_kernels._triton.reverse import reverse_by_length
    from ascend_kernels._triton.rope import rope
    from ascend_kernels._triton.sinkhorn import sinkhorn
    from ascend_kernels._triton.softmax import softmax_lse
    from ascend_kernels._triton.write_cache import write_cache

__all__ = [
    "OrderScore",
    "aclnn",
    "adaptive_cp",
    "ascendc",
    "attention",
    "attention_backward",
    "causal_conv1d",
    "coarsen_mask",
    "gated_delta_rule",
    "gated_delta_rule_step",
    "gather",
    "lightning_indexer",
    "mask_block",
    "merge_attention",
    "mhc_post",
    "mhc_pre",
    "mhc_pre_backward",
    "mla_attention",
    "npu",
    "order_score",
    "paged_attention",
    "reverse_by_length",
    "rope",
    "search_order",
    "select_mask",
    "sinkhorn",
    "softmax_lse",
    "sparse_attention",
    "varlen_attention",
    "varlen_attention_backward",
    "write_cache",
]

# Loaded on first use, so that the C++ operators need no Triton. One that is not listed is in `_triton/NAME.py`.
_MODULES = {
    **dict.fromkeys(["coarsen_mask", "mask_block", "select_mask"], "_masks.cells"),
    **dict.fromkeys(["OrderScore", "order_score", "search_order"], "_masks.orders"),
    "attention": "_triton.attention.dense",
    "attention_backward": "_triton.attention.backward",
    "merge_attention": "_triton.attention.merge",
    "paged_attention": "_triton.attention.ragged",
    "varlen_attention": "_triton.attention.ragged",
    "varlen_attention_backward": "_triton.attention.ragged",
    "mla_attention": "_triton.attention.latent",
    "sparse_attention": "_triton.attention.sparse",
    "lightning_indexer": "_triton.attention.indexer",
    "mhc_pre": "_triton.mhc.forward",
    "mhc_pre_backward": "_triton.mhc.backward",
    "reverse_by_length": "_triton.reverse",
    "softmax_lse": "_triton.softmax",
}


def _module_of(name: str) -> str | None:
    """Gives the module that should define a public name, if there is one."""
    if name in _MODULES:
        return f"{__name__}.{_MODULES[name]}"
    module = f"{__name__}._triton.{name}"
    if name.isidentifier() and not name.startswith("_") and importlib.util.find_spec(module):
        return module
    return None


def __getattr__(name: str) -> Any:
    if name in ("aclnn", "adaptive_cp", "ascendc", "npu"):
        return importlib.import_module(f"{__name__}.{name}")
    module_name = _module_of(name)
    if module_name is not None:
        module = importlib.import_module(module_name)
        if hasattr(module, name):
            return getattr(module, name)
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
