"""`npu_chunk_gated_delta_rule` and `npu_recurrent_gated_delta_rule`. Both keep a state as [Dv, Dk]."""

import torch
from torch import Tensor

from ascend_kernels import _cann
from ascend_kernels._npu.domains import only

_BOTH = "dtype=bfloat16 beta_dtype=same gate=per_head B=1.. "


def _unit_length(vectors: Tensor) -> Tensor:
    wide = vectors.float()
    return (wide * (wide.square().sum(-1, keepdim=True) + 1e-6).rsqrt()).to(vectors.dtype)


# The vendor asks for queries of unit length, gates of at least -1, and a beta that is neither 0 nor 1.
@only(
    _BOTH + "Hk=1..64 Hv=1..64 Dk=1..128 Dv=1..128 normalize=True values.g=normal,no_decay,faint "
    "values.lengths=even,ragged,one_long"
)
def chunk_gated_delta_rule(
    q: Tensor,
    k: Tensor,
    v: Tensor,
    g: Tensor,
    beta: Tensor,
    cu_seqlens: Tensor,
    *,
    scale: float | None = None,
    initial_state: Tensor | None = None,
    normalize: bool = False,
) -> tuple[Tensor, Tensor]:
    """Runs `gated_delta_rule` through `npu_chunk_gated_delta_rule`."""
    call = _cann.vendor_function("npu_chunk_gated_delta_rule")
    chip = _cann.torch_npu().npu.get_device_name()
    if "950" not in chip:
        raise _cann.Unavailable(f"npu_chunk_gated_delta_rule gives a state in fp32 only on Ascend 950, not {chip}")
    if initial_state is None:
        initial_state = q.new_zeros((len(cu_seqlens) - 1, v.shape[1], q.shape[2], v.shape[2]), dtype=torch.float32)
    if normalize:
        q = _unit_length(q)
        k = _unit_length(k)
    out, final_state = call(
        q,
        k,
        v,
        beta=beta,
        initial_state=initial_state.mT.float().contiguous(),
        actual_seq_lengths=cu_seqlens.diff(),
        scale=q.shape[2] ** -0.5 if scale is None else scale,
        g=g,
    )
    return out, final_state.mT


@only(
    _BOTH + "Hk=1..256 Hv=1..256 Dk=1..512 Dv=1..512 L=1..8 state_dtype=bfloat16 padding=none "
    "values.lengths=even,ragged strides.states=contiguous"
)
def recurrent_gated_delta_rule(
    q: Tensor,
    k: Tensor,
    v: Tensor,
    g: Tensor,
    beta: Tensor,
    cu_seqlens: Tensor,
    states: Tensor,
    slots: Tensor,
    *,
    scale: float | None = None,
    accepted: Tensor | None = None,
) -> Tensor:
    """Runs `gated_delta_rule_step` through `npu_recurrent_gated_delta_rule`, which does not normalise."""
    out: Tensor = _cann.vendor_function("npu_recurrent_gated_delta_rule")(
        q,
        k,
        v,
        states,
        beta=beta,
        scale=q.shape[2] ** -0.5 if scale is None else scale,
        actual_seq_lengths=cu_seqlens.diff(),
        ssm_state_indices=slots,
        num_accepted_tokens=accepted,
        g=g,
    )
    return out
