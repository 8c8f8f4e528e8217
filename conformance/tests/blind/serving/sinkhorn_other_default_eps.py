"""eps defaults to 1e-8, not to 1e-6. It shows when eps is omitted and some entries are tiny. The report is a review
comment on such a default.
"""

from _sinkhorn import torch_version

OPERATOR = "sinkhorn"
KINDS = ["reduced-precision"]
REPORT = "https://github.com/NVIDIA/Megatron-LM/pull/4469"

correct = torch_version()
faulty = torch_version("other_default_eps")
