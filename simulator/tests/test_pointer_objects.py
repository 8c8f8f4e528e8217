"""An object with `data_ptr()` and `dtype` is a pointer, as FlagGems' buffers with negative strides are."""

import types

import pytest
import torch
import triton
import triton.language as tl

import ascend_sim


@triton.jit
def gather(source, out, step):
    lanes = tl.arange(0, 4)
    tl.store(out + lanes, tl.load(source + lanes * step))


def pointer_to(tensor, index, **more):
    address = tensor.data_ptr() + index * tensor.element_size()
    return types.SimpleNamespace(data_ptr=lambda: address, dtype=tensor.dtype, **more)


def gathered(source, step):
    out = torch.empty(4, device="npu")
    gather[(1,)](source, pointer_to(out, 0, base=out), step)
    return out.tolist()


def test_it_may_reach_the_view_that_it_describes(simulation):
    x = torch.arange(16.0, device="npu")
    backwards = pointer_to(x, 9, base=x, shape=(4,), stride=lambda: (-2,))
    assert gathered(backwards, -2) == [9, 7, 5, 3]
    with pytest.raises(ascend_sim.KernelFault, match="out-of-bounds"):
        gathered(backwards, 2)


def test_a_bare_address_may_reach_its_allocation(simulation):
    x = torch.arange(16.0, device="npu")
    assert gathered(pointer_to(x, 12), -3) == [12, 9, 6, 3]
    with pytest.raises(ascend_sim.KernelFault, match="out-of-bounds"):
        gathered(pointer_to(x, 12), 2)


def test_an_address_in_no_tensor_is_not_simulated(simulation):
    with pytest.raises(ascend_sim.Unsupported, match="SimpleNamespace"):
        gathered(types.SimpleNamespace(data_ptr=lambda: 64, dtype=torch.float32), 1)
