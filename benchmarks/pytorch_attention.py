"""PyTorch's fused attention kernels behind the suite's signatures. They are correct, so they test the error bounds.

    ascend-conformance run attention --impl benchmarks/pytorch_attention.py:cpu --profile ci
    ascend-conformance run attention_backward --impl benchmarks/pytorch_attention.py:flash_backward --target cuda

The kernels are `cpu`, `flash`, `efficient` and `cudnn`.
"""

import torch
from torch.nn.attention import SDPBackend, sdpa_kernel
from torch.utils._python_dispatch import TorchDispatchMode

_COMMON = "B=1.. Sq=1.. Skv=1.. law=none "
_HALF = "dtype=float16,bfloat16 "


class _KeepingLse(TorchDispatchMode):
    """The public function drops the LSE that each fused operator returns second."""

    def __torch_dispatch__(self, operator, types, arguments=(), options=None):
        results = operator(*arguments, **options or {})
        if operator.__name__.startswith("_scaled_dot_product"):
            self.lse = results[1]
        return results


def _additive_mask(q, k, causal, align, window, mask, bias):
    queries, keys = q.shape[2], k.shape[2]
    if window is mask is bias is None and (not causal or align == "top_left" or queries == keys):
        return None
    distance = torch.arange(keys, device=q.device) - torch.arange(queries, device=q.device)[:, None]
    distance -= 0 if align == "top_left" else keys - queries
    left, right = window or (2**40, 2**40)
    hidden = (distance < -left) | (distance > (0 if causal else right))
    scores = q.new_zeros(*q.shape[:3], keys) + (0 if bias is None else bias)
    return scores.masked_fill(hidden if mask is None else hidden | mask, -torch.inf).contiguous()


def _attend(backend, q, k, v, scale, causal, align=None, window=None, mask=None, bias=None):
    # The CPU's kernel does not check this, and its backward pass then writes outside its results.
    if k.shape[:3] != v.shape[:3] or len(q) != len(k) or q.shape[1] % k.shape[1]:
        raise ValueError("the shapes of q, k and v do not fit together")
    additive = _additive_mask(q, k, causal, align, window, mask, bias)
    if backend == SDPBackend.EFFICIENT_ATTENTION:
        k, v = (x.repeat_interleave(q.shape[1] // k.shape[1], 1) for x in (k, v))
    options = {"is_causal": causal and additive is None, "scale": scale, "enable_gqa": q.shape[1] != k.shape[1]}
    try:
        with sdpa_kernel(backend):
            return torch.nn.functional.scaled_dot_product_attention(q, k, v, additive, **options), additive
    except RuntimeError as error:
        if "No available kernel" in str(error) or "No viable backend" in str(error):
            raise NotImplementedError("PyTorch does not offer this kernel for the case") from None
        raise


def _fresh(tensor):
    """These kernels need aligned rows."""
    return torch.empty(tensor.shape, dtype=tensor.dtype, device=tensor.device).copy_(tensor)


def _forward(backend, inputs, *options):
    # cuDNN computes the LSE only where a gradient may be wanted.
    with _KeepingLse() as kept:
        out, additive = _attend(backend, *(_fresh(x).requires_grad_() for x in inputs), *options)
    lse = kept.lse.flatten(2)[..., : out.shape[2]]
    # Each kernel has its own LSE for a row that sees nothing.
    return out, lse if additive is None else lse.masked_fill(
        (additive <= torch.finfo(out.dtype).min).all(-1), -torch.inf
    )


def _backward(backend, grad_out, inputs, *options):
    inputs = [_fresh(x).requires_grad_() for x in inputs]
    return torch.autograd.grad(_attend(backend, *inputs, *options)[0], inputs, _fresh(grad_out))


def _with_masks(backend, only):
    def forward(q, k, v, *, scale, causal, align, window, mask, bias):
        return _forward(backend, (q, k, v), scale, causal, align, window, mask, bias)

    def backward(grad_out, q, k, v, out, lse, *, scale, causal, align, window, mask, bias):
        return _backward(backend, grad_out, (q, k, v), scale, causal, align, window, mask, bias)

    forward.only = backward.only = _COMMON + only
    return forward, backward


def flash(q, k, v, *, scale, causal):
    return _forward(SDPBackend.FLASH_ATTENTION, (q, k, v), scale, causal)


def flash_backward(grad_out, q, k, v, out, lse, *, scale, causal):
    return _backward(SDPBackend.FLASH_ATTENTION, grad_out, (q, k, v), scale, causal)


flash.only = flash_backward.only = _COMMON + _HALF + "D=1..256 Dv=D"
cpu, cpu_backward = _with_masks(SDPBackend.FLASH_ATTENTION, "Dv=D")
# It adds each block of queries to dk and dv in the input's dtype, which the suite rightly fails on long inputs.
cpu_backward.only += " Sq=1..1024"
efficient, efficient_backward = _with_masks(SDPBackend.EFFICIENT_ATTENTION, "D=8..:8 Dv=8..:8")
cudnn, cudnn_backward = _with_masks(SDPBackend.CUDNN_ATTENTION, _HALF + "D=8..128:8 Dv=D Skv=2..")
# It gives NaN, which the suite rightly fails, for a single query that sees nothing, and for a low LSE with 64 keys.
cudnn_backward.only += " Sq=2.. Skv=2..63,65..:2,128..:128"
