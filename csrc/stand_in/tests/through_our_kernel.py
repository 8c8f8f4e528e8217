"""Sends the real torch_npu's `npu_mhc_pre_backward` to our Ascend C operator, which the simulator runs.

Our package never takes the name of one of CANN's operators. So it is the stand-in's own entry that passes the call on.
"""

import ctypes

import torch

from ascend_kernels import npu
from ascend_kernels._mhc_shapes import GRADIENTS
from ascend_kernels.ascendc._project import sources
from ascend_sim import Options, ascendc
from ascend_sim._session.patches import Patches
from ascend_sim._session.session import Session

DTYPES = {0: torch.float32, 1: torch.float16, 27: torch.bfloat16}
OPERATOR = ascendc.load_operator(sources(), name="ConformanceMhcPreBackward")
# For each call that reached the delegate, its error or None. An error cannot pass through C.
outcomes = []


class PlainTensor(ctypes.Structure):
    _fields_ = (
        ("data", ctypes.c_void_p),
        ("dtype", ctypes.c_int64),
        ("rank", ctypes.c_int64),
        ("sizes", ctypes.POINTER(ctypes.c_int64)),
        ("strides", ctypes.POINTER(ctypes.c_int64)),
    )

    def on_cpu(self):
        """Gives a CPU tensor in the same memory."""
        if not self.data:
            return None
        dtype = DTYPES[self.dtype]
        sizes = self.sizes[: self.rank]
        strides = self.strides[: self.rank]
        span = 1 + sum((size - 1) * stride for size, stride in zip(sizes, strides))
        memory = (ctypes.c_char * (span * dtype.itemsize)).from_address(self.data)
        return torch.frombuffer(memory, dtype=dtype).as_strided(sizes, strides)


def run_our_operator(tensors, hc_eps):
    inputs = tensors[: -len(GRADIENTS)]
    outputs = zip(GRADIENTS, tensors[-len(GRADIENTS) :])
    # `simulate()` would replace torch_npu, so this installs only the simulator's core.
    session = Session(Options(), is_known=None, on_activity=None)
    with Patches() as patches:
        session.install(patches)
        OPERATOR(*inputs, hc_eps=hc_eps, **{name: tensor for name, tensor in outputs if tensor is not None})


@ctypes.CFUNCTYPE(None, ctypes.POINTER(PlainTensor), ctypes.c_int64, ctypes.c_float)
def delegate(tensors, count, hc_eps):
    try:
        run_our_operator([tensor.on_cpu() for tensor in tensors[:count]], hc_eps)
    except Exception as error:
        outcomes.append(error)
    else:
        outcomes.append(None)


ctypes.CDLL("libascendcl.so").aclStandInDelegateMhcPreBackward(delegate)


def mhc_pre_backward(x, *tensors, gamma=None, hc_eps=1e-6, grad_x_post=None):
    outcomes.clear()
    gradients = npu.mhc_pre_backward(x, *tensors, gamma=gamma, hc_eps=hc_eps, grad_x_post=grad_x_post)
    (error,) = outcomes
    if error is not None:
        raise error
    return gradients


mhc_pre_backward.only = npu.mhc_pre_backward.only
