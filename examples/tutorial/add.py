"""What the suite needs to know of add.cpp: what is right, and how to launch the kernel."""

from pathlib import Path

from ascend_conformance import operator
from ascend_sim import ascendc

kernels = ascendc.load(Path(__file__).with_name("add.cpp"))


@operator(inputs={"x": "N", "y": "N"}, dtypes=["float32"])
def add(x, y):
    return x + y


def launch(x, y):
    out = x.new_empty(x.shape)
    kernels.add[2](x, y, out, len(x))
    return out


launch.only = "N=1..4096 strides=contiguous"
