"""A Hypothesis test of the kernel. Run `pytest` in this folder; without an NPU, the kernel runs in the simulator."""

from hypothesis import given
from kernel import triton_write_cache
from write_cache import write_cache

from ascend_conformance import assert_conforms, strategies


@given(strategies.inputs(write_cache, only="dtype=bfloat16 D=64,128"))
def test_the_kernel_writes_the_cache(inputs):
    assert_conforms(write_cache, triton_write_cache, inputs)
