"""Attention masks as models have them, and as they trip up block-wise code. True hides."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from ascend_conformance._cases.axes import Choice
from ascend_conformance._cases.random import Random

MASK_VALUES = Choice(
    "values.mask",
    "the pattern of the mask",
    ["blocks", ("one_visible", "causal", "window", "documents", "shuffled_documents", "all_hidden", "none_hidden")],
    {"blocks": 12, "one_visible": 16, "all_hidden": 2, "none_hidden": 1},
)


def _single_cells(rows: int, columns: int, splits: int, random: Random) -> NDArray[np.bool_]:
    """Hides everything but one cell in about half of the blocks; two in three of those lie on each edge."""
    mask, grid = np.ones((rows, columns), bool), (splits, splits)
    if mask.size:
        cells = []
        for axis, (blocks, side) in enumerate(zip(np.indices(grid), (rows // splits, columns // splits))):
            within: list[Any] = [0, side - 1, (random / f"within{axis}").below(side, grid)]
            cells.append(blocks * side + np.choose((random / f"edge{axis}").below(3, grid), within))
        mask[cells[0], cells[1]] = random.below(2, grid) == 1
    return mask


def mask_values(recipe: str, rows: int, columns: int, splits: int, random: Random) -> NDArray[Any]:
    shape, side = (rows, columns), max(rows, columns)
    if recipe == "one_visible":
        return _single_cells(rows, columns, splits, random)
    query, key = np.indices(shape, sparse=True)
    if recipe == "blocks":
        hidden = random.below(2, (splits, splits))[query * splits // max(rows, 1), key * splits // max(columns, 1)]
        return np.asarray((hidden == 1) | ((random / "cells").below(2, shape) == 1))
    if recipe.endswith("documents"):
        document = np.cumsum((random / "starts").below(max(side // 6, 2), [side]) == 0)
        position = np.argsort(random.bits([side]), kind="stable") if recipe.startswith("shuffled") else np.arange(side)
        query, key = position[query], position[key]
        return np.asarray((document[query] != document[key]) | (key > query))
    if recipe == "window":
        return np.asarray(abs(query - key) > random.below(side // 4 + 1, [1]))
    return np.asarray(key > query) if recipe == "causal" else np.full(shape, recipe == "all_hidden")
