"""An Ascend C kernel with a planted race, and its fixed twin.

ascend-conformance run examples/ascend_c/scale.py:scale --impl examples/ascend_c/scale.py:racy
"""

from pathlib import Path

import torch

import ascend_conformance
from ascend_sim import ascendc

SOURCE = Path(__file__).with_name("scale.cpp")
BLOCKS = 2


@ascend_conformance.operator(inputs={"x": "N"}, options={"factor": [0.5, 3.0]}, dtypes=["float32"])
def scale(x, *, factor=0.5):
    return x * factor


def implementation(kernels):
    def call(x, factor=0.5):
        out = torch.empty_like(x.contiguous())
        kernels.scale[BLOCKS](x.contiguous(), out, len(x), factor)
        return out

    return call


racy = implementation(ascendc.load(SOURCE))
fixed = implementation(ascendc.load(SOURCE, defines={"FIXED": 1}))
