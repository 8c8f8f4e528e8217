"""`npu_attention_update`, which merges the results of attention over separate keys."""

from collections.abc import Sequence

import torch
from torch import Tensor

import ascend_references
from ascend_conformance._torch_npu_cpu.registry import answers


@answers("npu_attention_update")
def npu_attention_update(
    lse: Sequence[Tensor], local_out: Sequence[Tensor], update_type: int
) -> tuple[Tensor, Tensor | None]:
    """Returns the merged output, and the merged LSE if `update_type` is 1."""
    # The vendor's kernel takes +inf for an empty part too.
    lses = torch.stack(list(lse)).nan_to_num(nan=torch.nan, posinf=-torch.inf, neginf=-torch.inf)
    outs = torch.stack(list(local_out))
    out, merged_lse = ascend_references.merge_attention(outs[:, :, None], lses[:, :, None])
    if not update_type:
        return out[:, 0], None
    return out[:, 0], merged_lse[:, 0]
