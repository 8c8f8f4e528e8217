"""Tables in fp32 are rounded to x's dtype before use. It shows with half x, most where the two products cancel."""

from _rope import torch_version

OPERATOR = "rope"
KINDS = ["reduced-precision"]
REPORT = "https://github.com/sgl-project/sglang/pull/33117"

correct = torch_version()
faulty = torch_version("tables_rounded_to_dtype_of_x")
