"""`npu_lightning_indexer` and `npu_sparse_flash_attention`."""

from typing import Any

import torch
from torch import Tensor

from ascend_kernels._cann import vendor_function
from ascend_kernels._npu.domains import decline_if, only

_BATCH = "dtype=float16,bfloat16 B=1.. Tq=1.. Skv=1.. page_size=16..1024:16 strides=contiguous "
# The values of `sparse_mode`, by `causal`.
_MODES = {False: 0, True: 3}
# The value of `attention_mode` in which the keys' latent part is the value.
_ABSORBED = 2


def _batch_options(q: Tensor, block_table: Tensor, cu_seqlens_q: Tensor | None, causal: bool) -> dict[str, Any]:
    """Gives the options that the two operators share. The vendor's cumulative lengths have no leading 0."""
    if cu_seqlens_q is None:
        cu_seqlens_q = torch.arange(len(q) + 1, dtype=torch.int32, device=q.device)
    return {
        "actual_seq_lengths_query": cu_seqlens_q[1:].clone(),
        "block_table": block_table,
        "layout_query": "TND",
        "sparse_mode": _MODES[causal],
    }


@only(_BATCH + "H=1..64 D=128 top_k=1..2048,3072..8192:1024")
def lightning_indexer(
    q: Tensor,
    k_cache: Tensor,
    weights: Tensor,
    block_table: Tensor,
    kv_lengths: Tensor,
    top_k: int,
    *,
    cu_seqlens_q: Tensor | None = None,
    causal: bool = True,
) -> Tensor:
    """Runs `lightning_indexer` with `npu_lightning_indexer`."""
    indices, _ = vendor_function("npu_lightning_indexer")(
        q,
        k_cache[:, :, None],
        weights,
        actual_seq_lengths_key=kv_lengths,
        layout_key="PA_BSND",
        sparse_count=top_k,
        **_batch_options(q, block_table, cu_seqlens_q, causal),
    )
    best: Tensor = indices[:, 0]
    return best


# The vendor's kernel reads only as many entries as a query has visible blocks, so a hidden one can push out another.
@only(
    _BATCH + "H=1,2,4,8,16,32,64,128 C=512 R=64 K=1.. block_size=none,1,2,4,8,16,32,64,128 "
    "values.indices!=hidden,hidden_first"
)
def sparse_flash_attention(
    q: Tensor,
    q_rope: Tensor,
    kv_cache: Tensor,
    rope_cache: Tensor,
    block_table: Tensor,
    kv_lengths: Tensor,
    indices: Tensor,
    scale: float,
    *,
    cu_seqlens_q: Tensor | None = None,
    block_size: int | None = None,
    causal: bool = True,
) -> tuple[Tensor, None]:
    """Runs `sparse_attention` with `npu_sparse_flash_attention`, which gives no LSE for a paged cache."""
    block_size = block_size or 1
    decline_if(kv_cache.shape[1] % block_size, "block_size must divide the page size")
    latent = kv_cache[:, :, None]
    out, *_ = vendor_function("npu_sparse_flash_attention")(
        q,
        latent,
        latent,
        indices[:, None],
        scale,
        query_rope=q_rope,
        key_rope=rope_cache[:, :, None],
        actual_seq_lengths_kv=kv_lengths,
        layout_kv="PA_BSND",
        sparse_block_size=block_size,
        attention_mode=_ABSORBED,
        **_batch_options(q, block_table, cu_seqlens_q, causal),
    )
    return out, None
