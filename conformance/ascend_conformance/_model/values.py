"""Value recipes that several operators share, and the axes that choose them."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from ascend_conformance._model.axes import Choice
from ascend_conformance._model.random import Random, Shape

FLOAT_DTYPE = Choice("dtype", "of the floating-point tensors", ["float32", ("float16", "bfloat16")])
INDEX_DTYPE = Choice("index_dtype", "of the integer tensor", ["int32", "int64"])


@dataclass(frozen=True)
class Sparse:
    """A tensor too large to fill: only these rows have values."""

    shape: tuple[int, ...]
    rows: Tensor
    values: Tensor

    @property
    def dtype(self) -> torch.dtype:
        return self.values.dtype


def cost_of_table(elements: int, filled_up_to: int) -> int:
    """A sparse one is cheap, until it is larger than a 32-bit overflow needs: a device must hold all of it."""
    return elements >> 12 if filled_up_to < elements <= 2**32 + 2**24 else elements


def dtype_named(name: str) -> torch.dtype:
    dtype: torch.dtype = getattr(torch, name)
    return dtype


def as_tensor(values: NDArray[Any], dtype: torch.dtype) -> Tensor:
    """Floats go by way of fp32, so that every version of torch rounds them alike."""
    return torch.from_numpy(np.array(values, np.float32 if dtype.is_floating_point else None)).to(dtype)


def payload_axis(tensor: str) -> Choice:
    return Choice(f"values.{tensor}", "ordinary numbers, or the dtype's special ones too", ["normal", "special"])


def payload(recipe: str, shape: Shape, dtype: torch.dtype, random: Random) -> Tensor:
    """Data that is only moved. Special values show a copy that goes through arithmetic or another dtype."""
    if not dtype.is_floating_point:
        whole_range = random.bits(shape).view(np.int64) >> 64 - 8 * dtype.itemsize
        return as_tensor(whole_range if recipe == "special" else random.below(201, shape) - 100, dtype)
    values = random.normal(shape)
    if recipe == "special":
        limits = torch.finfo(dtype)
        special = [np.nan, np.inf, -np.inf, -0.0, limits.max, limits.min, limits.tiny, limits.tiny * limits.eps]
        values = np.where((random / "where").below(2, shape), values, (random / "special").among(special, shape))
    return as_tensor(values, dtype)
