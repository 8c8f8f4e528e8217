"""The two forms of the gated delta rule. Both take each sequence's length, and keep a state as [Dv, Dk]."""

import torch
from torch import Tensor

import ascend_references
from ascend_conformance._torch_npu_cpu.registry import UnsupportedArgument, answers


def _cumulative(lengths: Tensor) -> Tensor:
    return torch.cat([lengths.new_zeros(1), lengths.cumsum(0)])


def _gates(g: Tensor | None, beta: Tensor) -> Tensor:
    return torch.zeros(beta.shape) if g is None else g


@answers("npu_chunk_gated_delta_rule")
def npu_chunk_gated_delta_rule(
    query: Tensor,
    key: Tensor,
    value: Tensor,
    *,
    beta: Tensor,
    initial_state: Tensor,
    actual_seq_lengths: Tensor,
    scale: float | None = None,
    g: Tensor | None = None,
) -> tuple[Tensor, Tensor]:
    """Returns the output, and the final states in the dtype of the initial ones. The default scale is 1."""
    out, final_state = ascend_references.gated_delta_rule(
        query,
        key,
        value,
        _gates(g, beta),
        beta,
        _cumulative(actual_seq_lengths),
        scale=1.0 if scale is None else scale,
        initial_state=initial_state.mT,
    )
    return out, final_state.mT.to(initial_state.dtype).contiguous()


@answers(
    "npu_recurrent_gated_delta_rule",
    unsupported=[
        UnsupportedArgument("gk"),
        UnsupportedArgument("scale", when=lambda scale: scale is None, feature="a default scale"),
        UnsupportedArgument("ssm_state_indices", when=lambda slots: (slots < 0).any(), feature="negative slots"),
    ],
)
def npu_recurrent_gated_delta_rule(
    query: Tensor,
    key: Tensor,
    value: Tensor,
    state: Tensor,
    *,
    beta: Tensor,
    scale: float,
    actual_seq_lengths: Tensor,
    ssm_state_indices: Tensor,
    num_accepted_tokens: Tensor | None = None,
    g: Tensor | None = None,
    gk: Tensor | None = None,
) -> Tensor:
    """Returns the output, and changes `state` in place."""
    return ascend_references.gated_delta_rule_step(
        query,
        key,
        value,
        _gates(g, beta),
        beta,
        _cumulative(actual_seq_lengths),
        state,
        ssm_state_indices,
        scale=scale,
        accepted=num_accepted_tokens,
    )
