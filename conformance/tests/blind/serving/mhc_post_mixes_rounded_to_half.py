"""h_res and h_post are rounded to x's dtype before use. It shows most where the streams cancel. In the report, the
kernel that makes them does the rounding.
"""

from _mhc_post import torch_version

OPERATOR = "mhc_post"
KINDS = ["reduced-precision"]
REPORT = "https://github.com/NVIDIA/Megatron-LM/pull/6172"

correct = torch_version()
faulty = torch_version("mixes_rounded_to_half")
