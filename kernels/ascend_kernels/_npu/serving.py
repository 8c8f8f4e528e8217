"""torch_npu's cache write, RoPE and convolution, and the steps of mHC that follow `mhc_pre`."""

from typing import Any

import torch
from torch import Tensor

from ascend_kernels import _cann
from ascend_kernels._npu.domains import decline_if, only

_HALF = "dtype=float16,bfloat16"
# The vendor takes no infinities, and tables from -1 to 1.
_ROPE = "T=1.. table_dtype=like_x values.cos=angles values.x!=infinite_rest"


@only("T=1.. values.padding=none strides.k_cache=contiguous strides.v_cache=contiguous")
def scatter_pa_kv_cache(k: Tensor, v: Tensor, k_cache: Tensor, v_cache: Tensor, slots: Tensor) -> None:
    """Runs `write_cache` through `npu_scatter_pa_kv_cache`."""
    call = _cann.vendor_function("npu_scatter_pa_kv_cache")
    call(k.contiguous(), v.contiguous(), k_cache, v_cache, slots.contiguous(), cache_mode="Norm")


def _rotate(
    name: str, x: Tensor, tables: list[Tensor], start: int | None, inverse: bool, token_axis: int, **options: Any
) -> Tensor:
    """Calls a vendor's operator on the rotated columns. The `tables` have a row for each token, and all R columns."""
    cos, sin = (table[:, None, None].movedim(0, token_axis).contiguous() for table in tables)
    first = start or 0
    end = first + cos.shape[-1]
    columns = x[:, :, None, first:end] if token_axis == 0 else x[None, :, :, first:end]
    rotated = _cann.vendor_function(name)(columns.contiguous(), cos, -sin if inverse else sin, **options)
    return torch.cat([x[..., :first], rotated.view(*x.shape[:2], -1), x[..., end:]], -1)


@only(f"{_ROPE} style=half,interleaved H=1..999 R=2..894")
def rotary_mul(
    x: Tensor,
    cos: Tensor,
    sin: Tensor,
    positions: Tensor,
    *,
    style: str = "half",
    start: int | None = None,
    inverse: bool = False,
) -> Tensor:
    """Runs `rope` through `npu_rotary_mul`, with x as BSND."""
    decline_if(style not in ("half", "interleaved"), f"npu_rotary_mul has no style {style}")
    rows = [table[positions] for table in (cos, sin)]
    tables = [row.repeat(1, 2) if style == "half" else row.repeat_interleave(2, 1) for row in rows]
    mode = "half" if style == "half" else "interleave"
    return _rotate("npu_rotary_mul", x, tables, start, inverse, token_axis=1, rotary_mode=mode)


@only(f"{_ROPE} {_HALF} style=interleaved_to_half R=64")
def interleave_rope(
    x: Tensor,
    cos: Tensor,
    sin: Tensor,
    positions: Tensor,
    *,
    style: str = "half",
    start: int | None = None,
    inverse: bool = False,
) -> Tensor:
    """Runs `rope` through `npu_interleave_rope`, with x as BNSD and each token a batch entry."""
    decline_if(style != "interleaved_to_half", f"npu_interleave_rope has no style {style}")
    tables = [table[positions].repeat(1, 2) for table in (cos, sin)]
    return _rotate("npu_interleave_rope", x, tables, start, inverse, token_axis=0)


@only(f"{_HALF} W=3 L=2 B=1..256 C=64..16384:16 values.lengths=even,ragged,one_long values.unused=stale")
def fused_causal_conv1d(
    x: Tensor, weight: Tensor, states: Tensor, slots: Tensor, cu_seqlens: Tensor, *, has_state: Tensor | None = None
) -> Any:
    """Runs `causal_conv1d` through `npu_fused_causal_conv1d`, which ignores a bias and an activation."""
    # A sequence starts from zeros if none of its tokens has been computed before.
    computed = torch.ones_like(slots) if has_state is None else has_state.int()
    return _cann.vendor_function("npu_fused_causal_conv1d")(
        x,
        weight.contiguous(),
        states,
        query_start_loc=cu_seqlens.contiguous(),
        cache_indices=slots.contiguous(),
        max_query_len=int(cu_seqlens.diff().max()),
        num_computed_tokens=computed.contiguous(),
    )


def mhc_post(x: Tensor, h_res: Tensor, h_out: Tensor, h_post: Tensor) -> Any:
    """Runs `mhc_post` through torch_npu's wrapper."""
    return _cann.vendor_function("npu_mhc_post")(x, h_res, h_out, h_post)


@only("n=4,6,8")
def mhc_sinkhorn(logits: Tensor, *, iterations: int | None = None, eps: float | None = None) -> Any:
    """Runs `sinkhorn` through `npu_mhc_sinkhorn`."""
    options = {name: value for name, value in (("num_iters", iterations), ("eps", eps)) if value is not None}
    return _cann.vendor_function("npu_mhc_sinkhorn")(logits, **options)[0]
