"""The `TensorDescriptor` of later versions, which is made on the host. Its rules were read from the source of main."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import triton.language as tl

_MAX_RANK = 5
_ALIGNMENT_BYTES = 16


def _require(condition: bool, message: str) -> None:
    """Raises the kind of error that Triton's own class raises."""
    __tracebackhide__ = True
    if not condition:
        raise AssertionError(message)


@dataclass
class TensorDescriptor:
    """A tensor that a kernel loads and stores in blocks. An autotuner's hook may change the fields before a launch."""

    base: Any
    shape: Sequence[int]
    strides: Sequence[int]
    block_shape: Sequence[int]
    padding: str = "zero"

    def __post_init__(self) -> None:
        __tracebackhide__ = True
        rank = len(self.shape)
        _require(len(self.strides) == len(self.block_shape) == rank, "shape, strides and block_shape differ in rank")
        _require(1 <= rank <= _MAX_RANK, f"the rank must be from 1 to {_MAX_RANK}, not {rank}")
        _require(self.base.data_ptr() % _ALIGNMENT_BYTES == 0, "the base must be 16-byte aligned")
        if not all(isinstance(size, int) for size in self.block_shape):
            raise TypeError(f"block_shape must hold integers, not {self.block_shape}")
        if math.prod(self.block_shape) > tl.TRITON_MAX_TENSOR_NUMEL:
            raise ValueError(f"a block of {self.block_shape} has more than {tl.TRITON_MAX_TENSOR_NUMEL} elements")
        *outer_strides, last_stride = self.strides
        is_aligned = all(stride * self.base.dtype.itemsize % _ALIGNMENT_BYTES == 0 for stride in outer_strides)
        _require(is_aligned, "all strides but the last must be 16-byte aligned")
        _require(last_stride == 1, f"the last stride must be 1, not {last_stride}")
        _require(self.padding in ("zero", "nan"), f'padding must be "zero" or "nan", not {self.padding!r}')
        _require(self.padding == "zero" or self.base.dtype.is_floating_point, "only floats can be padded with NaN")

    @staticmethod
    def from_tensor(tensor: Any, block_shape: Sequence[int], padding: str = "zero") -> "TensorDescriptor":
        """Describes the whole of a tensor."""
        return TensorDescriptor(tensor, tensor.shape, tensor.stride(), block_shape, padding)
