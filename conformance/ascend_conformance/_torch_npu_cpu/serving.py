"""The cache write, MLA's RoPE, the convolution, and the steps of mHC that follow `npu_mhc_pre`."""

import torch
from torch import Tensor

import ascend_references
from ascend_conformance._torch_npu_cpu.dtypes import HALF_FLOATS, require_floats
from ascend_conformance._torch_npu_cpu.layers import npu_rotary_mul
from ascend_conformance._torch_npu_cpu.registry import UnsupportedArgument, answers, require


def _require_distinct(slots: Tensor, available: int) -> None:
    """The documentation does not say what other slots do. vllm-ascend relies on -1 being skipped."""
    real = slots[slots != -1].long()
    require(((real >= 0) & (real < available)).all(), "slots outside the cache")
    require(len(real.unique()) == len(real), "slots that repeat")


@answers(
    "npu_scatter_pa_kv_cache",
    unsupported=[
        UnsupportedArgument("cache_mode", when=lambda mode: mode not in (None, "Norm", "PA_NZ"), feature="mode {!r}")
    ],
)
def npu_scatter_pa_kv_cache(
    key: Tensor,
    value: Tensor,
    key_cache: Tensor,
    value_cache: Tensor,
    slot_mapping: Tensor,
    *,
    cache_mode: str | None = "PA_NZ",
    **others: object,
) -> None:
    """Writes into the caches. In the NZ layout, which is the default, a cache is [pages, Hkv * D / c, page_size, c]."""
    require(key.ndim == value.ndim == 3 and slot_mapping.ndim == 1, "keys that do not have three axes")
    require(key.dtype == value.dtype == key_cache.dtype == value_cache.dtype, "inputs of mixed dtypes")
    for tokens, cache in ((key, key_cache), (value, value_cache)):
        require(cache.ndim == 4 and cache.is_contiguous(), "a cache that is strided or does not have four axes")
        if cache_mode == "PA_NZ":
            require(cache.shape[3] * cache.element_size() == 32, "an NZ cache whose rows do not have 32 bytes")
            cache = cache.transpose(1, 2)
        require(cache.shape[2:].numel() == tokens.shape[1:].numel(), f"a cache of this shape in mode {cache_mode!r}")
        _require_distinct(slot_mapping, cache.shape[:2].numel())
        tokens = tokens.reshape(len(tokens), *cache.shape[2:])
        ascend_references.write_cache(tokens, tokens, cache, cache, slot_mapping)


@answers("npu_interleave_rope")
def npu_interleave_rope(x: Tensor, cos: Tensor, sin: Tensor) -> Tensor:
    """Moves the even columns in front of the odd ones, and then rotates the two halves."""
    require(x.dtype in HALF_FLOATS, f"inputs of {x.dtype}")
    require(x.shape[-1] == 64, "a head size other than 64")
    return npu_rotary_mul(torch.cat([x[..., ::2], x[..., 1::2]], -1), cos, sin)


@answers(
    "npu_fused_causal_conv1d",
    unsupported=[UnsupportedArgument("conv_mode", when=lambda mode: mode != "default", feature="mode {!r}")],
    # The documentation says of the first four that they have no effect.
    ignored=["initial_state_mode", "bias", "activation", "run_mode", "max_query_len", "block_size"],
)
def npu_fused_causal_conv1d(
    x: Tensor,
    weight: Tensor,
    conv_states: Tensor,
    *,
    query_start_loc: Tensor | None = None,
    cache_indices: Tensor | None = None,
    pad_slot_id: int = -1,
    residual_connection: int = 0,
    num_computed_tokens: Tensor | None = None,
    conv_mode: str = "default",
    **others: object,
) -> Tensor:
    """Convolves packed sequences and updates their states."""
    require_floats(x, weight, conv_states)
    require(x.ndim == 2 and query_start_loc is not None, "sequences that are not packed")
    require(len(weight) == 3 and conv_states.shape[1] == 2, "a window other than 3, or states with spare rows")
    assert query_start_loc is not None
    slots = torch.arange(len(query_start_loc) - 1) if cache_indices is None else cache_indices
    require(slots.ndim == 1, "prefix caching")
    slots = slots.masked_fill(slots == pad_slot_id, -1)
    _require_distinct(slots, len(conv_states))
    has_state = None if num_computed_tokens is None else num_computed_tokens != 0
    # In fp64, so that the result is rounded only once.
    used = slots[slots >= 0].long()
    states = conv_states[used].double()
    places = ((slots >= 0).cumsum(0) - 1).masked_fill(slots < 0, -1)
    out = ascend_references.causal_conv1d(x.double(), weight, states, places, query_start_loc, has_state=has_state)
    conv_states[used] = states.to(conv_states.dtype)
    return (out + x if residual_connection else out).to(x.dtype)


@answers("npu_mhc_post")
def npu_mhc_post(x: Tensor, h_res: Tensor | None, h_out: Tensor, h_post: Tensor) -> Tensor:
    """Takes tokens on one axis or on two. Without `h_res`, the streams are not mixed."""
    require(x.dtype in HALF_FLOATS, f"inputs of {x.dtype}")
    require_floats(x, h_out)
    n = x.shape[-2]
    if h_res is None:
        h_res = torch.eye(n).expand(*x.shape[:-1], n)
    last_token_axis = x.ndim - 3
    flat = (tensor.flatten(0, last_token_axis) for tensor in (x, h_res, h_out, h_post))
    return ascend_references.mhc_post(*flat).view(x.shape)


@answers("npu_mhc_sinkhorn", unsupported=[UnsupportedArgument("out_flag", when=bool)])
def npu_mhc_sinkhorn(
    x: Tensor, *, eps: float = 1e-6, num_iters: int = 20, out_flag: int = 0
) -> tuple[Tensor, None, None]:
    """Gives the matrices, but not the two results that only the vendor's gradient reads."""
    require(x.dtype == torch.float32, f"inputs of {x.dtype}")
    require(x.shape[-1] in (4, 6, 8), "a number of streams other than 4, 6 or 8")
    require(eps > 0, "an eps that is not positive")
    return ascend_references.sinkhorn(x.flatten(0, -3), iterations=num_iters, eps=eps).view(x.shape), None, None
