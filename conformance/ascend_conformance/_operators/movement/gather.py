"""Rows of a table, with a default row for negative indices."""

import numpy as np
import torch
from torch import Tensor

import ascend_references
from ascend_conformance._declaration.declaration import Details, Operator
from ascend_conformance._declaration.recipes import from_both_ends
from ascend_conformance._model.axes import PAST_THE_GRID, Choice, Size
from ascend_conformance._model.batches import Batch
from ascend_conformance._model.case import Arguments
from ascend_conformance._model.case_axes import CaseAxes
from ascend_conformance._model.layouts import strides_axis
from ascend_conformance._model.random import Random
from ascend_conformance._model.values import (
    INDEX_DTYPE,
    Sparse,
    as_tensor,
    cost_of_table,
    dtype_named,
    payload,
    payload_axis,
)
from ascend_conformance._operators._shared import Array, exact_without_copies

# In a table with more elements, only the rows that are gathered get values.
_FILLED_UP_TO = 1 << 26
_FLOAT_ONLY = ("0.5", "-0.0", "-inf", "nan")
_NEGATIVE = ("some_negative", "negative_tail", "all_negative", "any_negative")


def _default(name: str, dtype: torch.dtype) -> float:
    if dtype.is_floating_point:
        return torch.finfo(dtype).max if name == "largest" else float(name)
    return torch.iinfo(dtype).max if name == "largest" else int(name)


def _indices(recipe: str, count: int, rows: int, dtype: torch.dtype, random: Random) -> Array:
    """Builds `count` indices into a table of so many rows. With no rows, all of them are negative."""
    position = np.arange(count)
    valid = random.below(rows, [count])
    negative = (random / "negative").among([-1, -2, -max(rows, 1), -rows - 1, torch.iinfo(dtype).min], [count])
    # The last is always among them: in a later row, a stray -1 stays inside the buffer.
    is_picked = ((random / "picked").below(3, [count]) == 0) | (position == count - 1)
    recipes = {
        "random": valid,
        "ends": from_both_ends(position, rows),
        "some_negative": np.where(is_picked, -1, valid),
        "negative_tail": np.where(position >= count // 2, -1, valid),
        "all_negative": np.full(count, -1),
        "any_negative": np.where(is_picked, negative, valid),
    }
    return recipes[recipe] if rows else np.minimum(recipes[recipe], -1)


def _table(axes: CaseAxes, indices: Tensor, dtype: torch.dtype, random: Random) -> Tensor | Sparse:
    recipe = axes.choice("values.table")
    rows, columns = axes.sizes("R", "C")
    if rows * columns <= _FILLED_UP_TO:
        return payload(recipe, (rows, columns), dtype, random)
    gathered = indices.clamp(min=0).long().unique()
    return Sparse((rows, columns), gathered, payload(recipe, (len(gathered), columns), dtype, random))


def _build(axes: CaseAxes, random: Random) -> Arguments:
    dtype = dtype_named(axes.choice("dtype"))
    index_dtype = dtype_named(axes.choice("index_dtype"))
    reachable_rows = min(axes.size("R"), torch.iinfo(index_dtype).max)
    chosen = _indices(axes.choice("values.indices"), axes.size("M"), reachable_rows, index_dtype, random / "indices")
    indices = as_tensor(chosen, index_dtype)
    return {
        "table": _table(axes, indices, dtype, random),
        "indices": indices,
        "default": _default(axes.choice("default"), dtype),
    }


def _cost(axes: CaseAxes) -> int:
    rows, columns, count = axes.sizes("R", "C", "M")
    return max(count, 1) * max(columns, 1) + cost_of_table(rows * columns, _FILLED_UP_TO)


OPERATOR = Operator(
    ascend_references.gather,
    axes=[
        Choice(
            "dtype", "of the table", ["float32", ("float16", "bfloat16"), ("int32", "int8", "int64")], {"float32": 8}
        ),
        INDEX_DTYPE,
        Size("R", "rows of the table", typical_max=300),
        Size("C", "columns", typical_max=16385),
        Size("M", "indices", typical_max=1025),
        Choice(
            "default",
            "the value for negative indices",
            ["0", ("-3", "0.5"), "-0.0", "-inf", "nan", "largest"],
            {"0": 12, "-3": 12},
            is_valid=lambda value, axes: "float" in axes.choice("dtype") or value not in _FLOAT_ONLY,
        ),
        payload_axis("table"),
        Choice("values.indices", "which rows are asked for", ["random", "ends", _NEGATIVE], {"random": 8}),
        strides_axis("table"),
        strides_axis("indices"),
    ],
    build=_build,
    tolerance=exact_without_copies(ascend_references.gather),
    cost=_cost,
    edge_cases=[
        # The plain case and the smallest.
        {"R": 8, "C": 16, "M": 6},
        {"R": 1, "C": 1, "M": 1},
        # Negative indices, in sizes that end inside a tile.
        {"R": 7, "C": 17, "M": 49, "dtype": "float16", "values.indices": "some_negative", "default": "-3"},
        {"R": 7, "C": 33, "M": 41, "dtype": "int8", "values.indices": "any_negative", "default": "-3"},
        # Values that change if a copy goes through arithmetic or another dtype.
        {
            "R": 5,
            "C": 5,
            "M": 9,
            "dtype": "int64",
            "index_dtype": "int64",
            "values.indices": "any_negative",
            "values.table": "special",
            "default": "largest",
        },
        *(
            {"R": 3, "C": 9, "M": 4, "values.indices": "negative_tail", "values.table": "special", "default": default}
            for default in ("-0.0", "nan", "-inf")
        ),
        # Strides of the table.
        *(
            {"R": 5, "C": 7, "M": 9, "strides.table": name}
            for name in ("transposed", "stepped", "padded", "expanded", "offset")
        ),
        # Rows whose width is aligned, at a pitch or a start that may not be.
        *({"R": 5, "C": 16, "M": 9, "strides.table": name} for name in ("padded_by_one", "sliced", "offset")),
        # Strides of the indices and of the result.
        *(
            {"R": 5, "C": 7, "M": 9, "strides.indices": name}
            for name in ("stepped", "expanded_last", "offset", "far_last")
        ),
        {"R": 5, "C": 7, "M": 9, "out": "given", "strides.out": "transposed"},
        # Empty tensors.
        {"R": 3, "C": 4, "M": 0},
        {"R": 3, "C": 0, "M": 2},
        {"R": 0, "C": 4, "M": 2, "default": "-3"},
        # Rows that do not fit on chip, and more rows than a grid may have programs.
        {"R": 3, "C": 100_003, "M": 3, "values.indices": "some_negative", "default": "-3"},
        {"R": 70_001, "C": 2, "M": PAST_THE_GRID, "values.indices": "ends"},
        # Enough work for each core of a chip to take whole tiles.
        {"R": 9, "C": 512, "M": 1543, "values.indices": "some_negative", "default": "-3"},
        # Offsets past 32 bits.
        {"R": 2**21 + 3, "C": 1024, "M": 4, "dtype": "int8", "values.indices": "ends"},
        *(
            {"R": 3, "C": 5, "M": 4, "dtype": "float16", "values.indices": "ends", "strides.table": name}
            for name in ("far", "far_last")
        ),
    ],
    invalid={
        "indices with two axes": lambda given: {"indices": given["indices"][:, None].repeat(1, 2)},
        "a table with three axes": lambda given: {"table": given["table"][..., None]},
    },
    _details=Details(
        signature="table [R, C], indices [M], default -> [M, C]",
        batch=Batch(count="M", elements="M*C", tensors={"indices": 0}, item={"dtype": "bfloat16", "R": 5, "C": 4096}),
        octave_base={"values.indices": "ends"},
    ),
)
