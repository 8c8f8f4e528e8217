"""Gives the simulator's stand-in for torch_npu the operators that the references can answer."""

import sys
from collections.abc import Callable, Sequence
from typing import Any

import torch
from torch import Tensor

import ascend_references
from ascend_conformance._torch_npu_cpu.attention_args import refuse
from ascend_conformance._torch_npu_cpu.fusion import npu_fusion_attention, npu_fusion_attention_grad
from ascend_conformance._torch_npu_cpu.inference import npu_fused_infer_attention_score
from ascend_conformance._torch_npu_cpu.namespace import answer_in_namespace

# The release whose operators the answers follow. The adapters choose their limits by it.
_CANN_VERSION = "9.0.0"


def npu_attention_update(
    lse: Sequence[Tensor], local_out: Sequence[Tensor], update_type: int
) -> tuple[Tensor, Tensor | None]:
    """The kernel takes +inf for an empty part too."""
    lses = torch.stack(list(lse)).nan_to_num(torch.nan, -torch.inf, -torch.inf)
    out, joined = ascend_references.merge_attention(torch.stack(list(local_out))[:, :, None], lses[:, :, None])
    return out[:, 0], joined[:, 0] if update_type else None


def npu_mhc_pre(
    x: Tensor, phi: Tensor, alpha: Tensor, bias: Tensor, *, out_flag: int = 0, inner_precise: int = 0, **options: Any
) -> tuple[Tensor | None, ...]:
    refuse("npu_mhc_pre", {"an alpha of two elements": len(alpha) == 2})
    results = ascend_references.mhc_pre(x, phi, alpha, bias, **options)
    return results if out_flag else (*results[:3], None, None, None)


def npu_mhc_pre_backward(*arguments: Any, **options: Any) -> tuple[Tensor, ...]:
    options |= zip(("gamma", "hc_eps", "grad_x_post", "inner_precise"), arguments[10:])
    options.pop("inner_precise", None)
    return ascend_references.mhc_pre_backward(*arguments[:10], **options)


def answer_from_references(watched: Callable[[Any], Any] = lambda answer: answer) -> None:
    """Answers `torch_npu.X` and `torch.ops.npu.X`. Call it inside a simulation, whose end takes the answers away."""
    functions: list[Callable[..., Any]] = [
        npu_attention_update,
        npu_fused_infer_attention_score,
        npu_fusion_attention,
        npu_fusion_attention_grad,
        npu_mhc_pre,
        npu_mhc_pre_backward,
    ]
    answers = {function.__name__: watched(function) for function in functions}
    vars(sys.modules["torch_npu"]).update(answers, _answers_as_cann=_CANN_VERSION)
    answer_in_namespace(answers, watched)
