"""Attention masks as models have them, and as they trip up block-wise code. True hides."""

from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from ascend_conformance._model.axes import Choice
from ascend_conformance._model.case import Axes
from ascend_conformance._model.layouts import strides_axis
from ascend_conformance._model.random import Random
from ascend_conformance._model.values import SPARSE_DISCOUNT, Sparse, as_tensor

_PATTERNS = ("one_visible", "causal", "window", "documents", "shuffled_documents", "all_hidden", "none_hidden")
# In a mask with more cells, only the rows that are read get values.
FILLED_UP_TO = 1 << 26


def mask_axis(*recipes: str, **weights: int) -> Choice:
    """Makes the axis that chooses a mask's pattern. The first recipe is the simplest."""
    others = tuple(name for name in dict.fromkeys([*_PATTERNS, *recipes]) if name != recipes[0])
    odds = {recipes[0]: 12, "all_hidden": 2, "none_hidden": 1} | weights
    return Choice("values.mask", "the pattern of the mask", [recipes[0], others], odds)


def _cells(axes: Axes) -> int:
    return int(axes["R"]) * int(axes["C"])


def mask_strides() -> Choice:
    """Makes the axis of a mask's layout. A huge mask is contiguous: otherwise each cell of a row could take a page."""
    return strides_axis("mask", is_valid=lambda name, axes: name == "contiguous" or _cells(axes) <= FILLED_UP_TO)


def mask_cost(axes: Axes) -> int:
    """Gives the cost of a mask. A cell costs half as much as a float."""
    cells = _cells(axes)
    return cells // 2 if cells <= FILLED_UP_TO else cells // SPARSE_DISCOUNT


def mask_with_rows(axes: Axes, rows: NDArray[Any], random: Random) -> Tensor | Sparse:
    """Makes a mask of which only `rows` are read. If it is huge, the other rows get no values."""
    recipe = str(axes["values.mask"])
    height = int(axes["R"])
    width = int(axes["C"])
    if _cells(axes) <= FILLED_UP_TO:
        splits = int(axes.get("splits", 1))
        return as_tensor(mask_values(recipe, height, width, splits, random), torch.bool)
    rows = np.unique(rows)
    values = mask_values(recipe, len(rows), width, 1, random)
    return Sparse((height, width), as_tensor(rows, torch.int64), as_tensor(values, torch.bool))


def _single_cells(rows: int, columns: int, splits: int, random: Random) -> NDArray[np.bool_]:
    """Hides everything but one cell in about half of the blocks; two in three of those lie on each edge."""
    mask = np.ones((rows, columns), bool)
    grid = (splits, splits)
    if mask.size:
        cells = []
        for axis, (blocks, side) in enumerate(zip(np.indices(grid), (rows // splits, columns // splits))):
            within: list[Any] = [0, side - 1, (random / f"within{axis}").below(side, grid)]
            cells.append(blocks * side + np.choose((random / f"edge{axis}").below(3, grid), within))
        mask[cells[0], cells[1]] = random.below(2, grid) == 1
    return mask


def mask_values(recipe: str, rows: int, columns: int, splits: int, random: Random) -> NDArray[Any]:
    """Makes the cells of a mask. Some recipes divide it into `splits` by `splits` blocks."""
    shape = (rows, columns)
    side = max(rows, columns)
    if recipe == "one_visible":
        return _single_cells(rows, columns, splits, random)
    query, key = np.indices(shape, sparse=True)
    if recipe == "blocks":
        hidden = random.below(2, (splits, splits))[query * splits // max(rows, 1), key * splits // max(columns, 1)]
        return np.asarray((hidden == 1) | ((random / "cells").below(2, shape) == 1))
    if recipe == "random":
        return np.asarray(random.below(2, shape) == 1)
    if recipe.startswith("shuffled"):
        position = np.argsort(random.bits([side]), kind="stable")
        query = position[query]
        key = position[key]
    if recipe.endswith("documents"):
        document = np.cumsum((random / "starts").below(max(side // 6, 2), [side]) == 0)
        is_apart = document[query] != document[key]
        return np.asarray(is_apart if "two_way" in recipe else is_apart | (key > query))
    if recipe.endswith("window"):
        return np.asarray(abs(query - key) > random.below(side // 4 + 1, [1]))
    if recipe == "causal":
        return np.asarray(key > query)
    return np.full(shape, recipe == "all_hidden")
