"""`npu_top_k_top_p`, which filters logits before sampling."""

import torch
from torch import Tensor

from ascend_conformance._torch_npu_cpu.dtypes import require_floats
from ascend_conformance._torch_npu_cpu.registry import answers, require

_LARGEST_K = 1024


@answers("npu_top_k_top_p")
def npu_top_k_top_p(logits: Tensor, p: Tensor | None = None, k: Tensor | None = None) -> Tensor:
    """Sets to -inf all but the k largest logits of each row, then the smallest whose probabilities sum to 1 - p."""
    require_floats(logits)
    require(logits.ndim == 2, "logits that do not have two axes")
    require(p is not None or k is not None, "a call with neither p nor k")
    values, order = logits.sort(dim=-1, stable=True)
    if k is not None:
        vocabulary = logits.shape[1]
        require(((k >= 1) & (k <= min(vocabulary, _LARGEST_K))).all(), "a k outside its documented range")
        threshold = values.gather(1, vocabulary - k.long()[:, None])
        values = values.masked_fill(values < threshold, -torch.inf)
    if p is not None:
        is_dropped = values.double().softmax(-1).cumsum(-1) <= 1 - p.double()[:, None]
        is_dropped[:, -1] = False
        values = values.masked_fill(is_dropped, -torch.inf)
    return values.scatter(1, order, values)
