from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

import ascend_references
from ascend_conformance import Operator
from ascend_conformance._declaration.declaration import Details
from ascend_conformance._model.axes import Choice, Size
from ascend_conformance._model.case import Arguments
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
from ascend_conformance._oracle.expected import ExactResult
from ascend_conformance.tolerances import Custom

# In a table with more elements, only the rows that are gathered get values.
_FILLED_UP_TO = 1 << 26
_FLOAT_ONLY = ("0.5", "-0.0", "-inf", "nan")
_NEGATIVE = ("some_negative", "negative_tail", "all_negative", "any_negative")


def _default(name: str, dtype: torch.dtype) -> float:
    if name == "largest":
        return torch.finfo(dtype).max if dtype.is_floating_point else torch.iinfo(dtype).max
    return float(name) if dtype.is_floating_point else int(name)


def _indices(recipe: str, count: int, rows: int, dtype: torch.dtype, random: Random) -> NDArray[Any]:
    position, valid = np.arange(count), random.below(rows, [count])
    negative = (random / "negative").among([-1, -2, -max(rows, 1), -rows - 1, torch.iinfo(dtype).min], [count])
    # The last is always among them: in a later row, a stray -1 stays inside the buffer.
    is_picked = ((random / "picked").below(3, [count]) == 0) | (position == count - 1)
    recipes = {
        "random": valid,
        "ends": np.where(position % 2, position // 2 % max(rows, 1), rows - 1 - position // 2 % max(rows, 1)),
        "some_negative": np.where(is_picked, -1, valid),
        "negative_tail": np.where(position >= count // 2, -1, valid),
        "all_negative": np.full(count, -1),
        "any_negative": np.where(is_picked, negative, valid),
    }
    return recipes[recipe] if rows else np.minimum(recipes[recipe], -1)


def _build(axes: Any, random: Random) -> Arguments:
    dtype, index_dtype, shape = dtype_named(axes["dtype"]), dtype_named(axes["index_dtype"]), (axes["R"], axes["C"])
    reachable = min(axes["R"], torch.iinfo(index_dtype).max)
    indices = as_tensor(
        _indices(axes["values.indices"], axes["M"], reachable, index_dtype, random / "indices"), index_dtype
    )
    table: Tensor | Sparse
    if axes["R"] * axes["C"] <= _FILLED_UP_TO:
        table = payload(axes["values.table"], shape, dtype, random)
    else:
        rows = indices.clamp(min=0).long().unique()
        table = Sparse(shape, rows, payload(axes["values.table"], (len(rows), axes["C"]), dtype, random))
    return {"table": table, "indices": indices, "default": _default(axes["default"], dtype)}


def _cost(axes: Any) -> int:
    return int(max(axes["M"], 1) * max(axes["C"], 1) + cost_of_table(axes["R"] * axes["C"], _FILLED_UP_TO))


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
            ["0", ("-3", *_FLOAT_ONLY[:1]), *_FLOAT_ONLY[1:], "largest"],
            {"0": 12, "-3": 12},
            is_valid=lambda value, axes: "float" in str(axes["dtype"]) or value not in _FLOAT_ONLY,
        ),
        payload_axis("table"),
        Choice("values.indices", "which rows are asked for", ["random", "ends", _NEGATIVE], {"random": 8}),
        strides_axis("table"),
        strides_axis("indices"),
    ],
    build=_build,
    tolerance=Custom(
        lambda table, indices, default: [ExactResult("out", ascend_references.gather(table, indices, default))]
    ),
    cost=_cost,
    edge_cases=[
        {"R": 8, "C": 16, "M": 6},
        {"R": 1, "C": 1, "M": 1},
        {"R": 7, "C": 17, "M": 49, "dtype": "float16", "values.indices": "some_negative", "default": "-3"},
        {"R": 7, "C": 33, "M": 41, "dtype": "int8", "values.indices": "any_negative", "default": "-3"},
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
        *(
            {"R": 5, "C": 7, "M": 9, "strides.table": name}
            for name in ("transposed", "stepped", "padded", "expanded", "offset")
        ),
        # Rows whose width is aligned, at a pitch or a start that may not be.
        *({"R": 5, "C": 16, "M": 9, "strides.table": name} for name in ("padded_by_one", "sliced", "offset")),
        *(
            {"R": 5, "C": 7, "M": 9, "strides.indices": name}
            for name in ("stepped", "expanded_last", "offset", "far_last")
        ),
        {"R": 5, "C": 7, "M": 9, "out": "given", "strides.out": "transposed"},
        {"R": 3, "C": 4, "M": 0},
        {"R": 3, "C": 0, "M": 2},
        {"R": 0, "C": 4, "M": 2, "default": "-3"},
        {"R": 3, "C": 100_003, "M": 3, "values.indices": "some_negative", "default": "-3"},
        {"R": 70_001, "C": 2, "M": 65_539, "values.indices": "ends"},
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
        octave_base={"values.indices": "ends"},
    ),
)
