"""The first eps goes into the softmax's denominator, and is not added to its result. It shows on entries that are not
much larger than eps. The report proposes this change, and was closed.
"""

from _sinkhorn import torch_version

OPERATOR = "sinkhorn"
KINDS = ["reduced-precision"]
REPORT = "https://github.com/sgl-project/sglang/pull/36817"

correct = torch_version()
faulty = torch_version("eps_in_softmax_denominator")
