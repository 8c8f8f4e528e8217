"""Value recipes that several operators share, and the axes that choose them."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from ascend_conformance._model.axes import Choice
from ascend_conformance._model.dtypes import FLOAT_DTYPES
from ascend_conformance._model.random import Random, Shape

FLOAT_DTYPE = Choice("dtype", "of the floating-point tensors", [FLOAT_DTYPES[0], FLOAT_DTYPES[1:]])
INDEX_DTYPE = Choice("index_dtype", "of the integer tensor", ["int32", "int64"])
# A sparse tensor costs as much as a filled one with this many times fewer elements.
SPARSE_DISCOUNT = 4096
# A little more than it takes to overflow a 32-bit offset.
_LARGEST_CHEAP_TABLE = 2**32 + 2**24


@dataclass(frozen=True)
class Sparse:
    """A tensor too large to fill: only these rows have values."""

    shape: tuple[int, ...]
    rows: Tensor
    values: Tensor

    @property
    def dtype(self) -> torch.dtype:
        return self.values.dtype

    def repeat(self, *times: int) -> "Sparse":
        """Repeats the parts of each row, as `Tensor.repeat` does. The first number must be 1."""
        values = self.values.repeat(*times)
        return Sparse((self.shape[0], *values.shape[1:]), self.rows, values)


def cost_of_table(elements: int, filled_up_to: int) -> int:
    """Gives the cost of a table that is sparse if it has more than `filled_up_to` elements.

    A sparse table is cheap only up to a limit, since a device must hold all of it.
    """
    if filled_up_to < elements <= _LARGEST_CHEAP_TABLE:
        return elements // SPARSE_DISCOUNT
    return elements


def dtype_named(name: str) -> torch.dtype:
    dtype: torch.dtype = getattr(torch, name)
    return dtype


def as_tensor(values: NDArray[Any], dtype: torch.dtype) -> Tensor:
    """Converts an array. Floats go by way of fp32, so that every version of torch rounds them alike."""
    return torch.from_numpy(np.array(values, np.float32 if dtype.is_floating_point else None)).to(dtype)


def payload_axis(tensor: str) -> Choice:
    """Makes the axis that chooses the recipe of `payload`."""
    return Choice(f"values.{tensor}", "ordinary numbers, or the dtype's special ones too", ["normal", "special"])


def payload(recipe: str, shape: Shape, dtype: torch.dtype, random: Random) -> Tensor:
    """Makes data that an operator only moves. Special values show a copy through arithmetic or another dtype."""
    if not dtype.is_floating_point:
        if recipe == "special":
            spare_bits = 64 - 8 * dtype.itemsize
            return as_tensor(random.bits(shape).view(np.int64) >> spare_bits, dtype)
        return as_tensor(random.below(201, shape) - 100, dtype)
    values = random.normal(shape)
    if recipe == "special":
        limits = torch.finfo(dtype)
        special = [np.nan, np.inf, -np.inf, -0.0, limits.max, limits.min, limits.tiny, limits.tiny * limits.eps]
        values = np.where((random / "where").below(2, shape), values, (random / "special").among(special, shape))
    return as_tensor(values, dtype)
