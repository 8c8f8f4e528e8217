"""Pools of pages or states, of which a call reads and changes only some rows."""

import math
from collections.abc import Sequence

import numpy as np
import torch
from torch import Tensor

from ascend_conformance._declaration.recipes import PADDED, distinct_numbers, padded_entries
from ascend_conformance._model.axes import Choice
from ascend_conformance._model.random import Random
from ascend_conformance._model.values import Sparse, as_tensor, cost_of_table
from ascend_conformance._operators._shared import Array
from ascend_conformance._oracle.elements import holds_poison

# In a pool with more elements, only the rows in use, the first and the last get values.
_FILLED_UP_TO = 1 << 22

SLOTS = Choice("values.slots", "which slots are used", ["ordered", ("shuffled", "ends")], {"shuffled": 8})
PADDING = Choice("values.padding", "which slots are -1", ["none", PADDED], {"none": 12, "all_padded": 1})
UNUSED = Choice("values.unused", "what is in the elements that are not read", ["stale", "nan"], {"nan": 8})


def is_filled(shape: Sequence[int]) -> bool:
    """Says whether a pool is small enough for all of its rows to get values."""
    return math.prod(shape) <= _FILLED_UP_TO


def pool_cost(shape: Sequence[int]) -> int:
    """Gives what a pool of this shape adds to the cost of a case."""
    return cost_of_table(math.prod(shape), _FILLED_UP_TO)


def choose_slots(recipe: str, count: int, available: int, random: Random) -> Array:
    """Gives `count` distinct slots below `available`. With `ends`, the first is the highest and the second is 0."""
    return np.arange(count) if recipe == "ordered" else distinct_numbers(recipe, count, available, random)


def with_padding(recipe: str, slots: Array, random: Random) -> Array:
    """Puts -1 in the place of some slots, by a recipe of `PADDING`."""
    return np.where(padded_entries(recipe, [len(slots)], random), -1, slots)


def garbage(recipe: str, shape: Sequence[int], dtype: torch.dtype, random: Random) -> Tensor:
    """Gives values for elements that must not be read. They differ, so that a copy from one to another shows."""
    values = 37 + random.below(64, shape).astype(np.float32)
    if recipe == "nan" and dtype.is_floating_point:
        values = np.where(values % 4, np.where(values % 2, np.nan, np.inf), -values)
    return as_tensor(values, dtype)


def _rows_with_values(size: int, used: Array) -> Array:
    """A slot of -1 that is taken for a real one lands in the first row or in the last."""
    return np.union1d(used[used >= 0], [0, size - 1]).astype(np.int64)


def make_pool(
    shape: Sequence[int], dtype: torch.dtype, unused: str, random: Random, used: Array, contents: Tensor | None = None
) -> Tensor | Sparse:
    """Makes a pool that is full of `unused` garbage. The `used` rows get the `contents`, if there are any."""
    rows = np.arange(shape[0]) if is_filled(shape) else _rows_with_values(shape[0], used)
    values = garbage(unused, [len(rows), *shape[1:]], dtype, random)
    if contents is not None:
        values[as_tensor(np.searchsorted(rows, used), torch.int64)] = contents
    return values if is_filled(shape) else Sparse(tuple(shape), as_tensor(rows, torch.int64), values)


def _rows_to_compare(pool: Tensor, used: Tensor) -> Tensor | None:
    """Gives the rows that have values, or None for all. A pool of a user's own has values in all of them."""
    if is_filled(pool.shape):
        return None
    rows = _rows_with_values(len(pool), used.numpy())
    others = np.setdiff1d(np.arange(min(len(rows) + 1, len(pool))), rows)
    is_sparse = len(others) and holds_poison(pool[int(others[0])]).all()
    return as_tensor(rows, torch.int64) if is_sparse else None


class PoolCopy:
    """A copy of a pool, for a reference to change. Of a very large pool, it holds only the rows that have values.

    `used` names the rows that the call uses, and may hold -1. Give `rows` to the result that is expected of the pool.
    """

    def __init__(self, pool: Tensor, used: Tensor) -> None:
        self.rows = _rows_to_compare(pool, used)
        self.values = (pool if self.rows is None else pool[self.rows]).clone(memory_format=torch.contiguous_format)

    def renumbered(self, used: Tensor) -> Tensor:
        """Gives the places that rows of the pool have in this copy. -1 stays as it is."""
        if self.rows is None:
            return used
        places = torch.searchsorted(self.rows, used.long().contiguous())
        return torch.where(used < 0, used, places.to(used.dtype))
