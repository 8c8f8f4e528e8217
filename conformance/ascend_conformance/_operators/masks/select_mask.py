from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray

import ascend_references
from ascend_conformance import Operator
from ascend_conformance._declaration.declaration import Details
from ascend_conformance._model.axes import Choice, Size
from ascend_conformance._model.case import Arguments
from ascend_conformance._model.layouts import strides_axis
from ascend_conformance._model.masks import FILLED_UP_TO, mask_axis, mask_cost, mask_strides, mask_with_rows
from ascend_conformance._model.random import Random
from ascend_conformance._model.values import as_tensor
from ascend_conformance._oracle.expected import ExactResult
from ascend_conformance.tolerances import Custom


def _indices(recipe: str, count: int, side: int, random: Random) -> NDArray[Any]:
    position = np.arange(count) % max(side, 1)
    if recipe == "permutation":
        return np.argsort(random.bits([side]), kind="stable")[position]
    if recipe == "ends":
        return np.where(position % 2, position // 2, side - 1 - position // 2)
    return position if recipe == "ordered" else random.below(side, [count])


def _build(axes: Any, random: Random) -> Arguments:
    rows, cols = (
        _indices(axes["values.indices"], axes[count], axes[side], random / side) for count, side in ("MR", "NC")
    )
    mask = mask_with_rows(axes, rows, random)
    return {"mask": mask, "rows": as_tensor(rows, torch.int64), "cols": as_tensor(cols, torch.int64)}


def _cost(axes: Any) -> int:
    filled = axes["M"] * axes["C"] * (axes["R"] * axes["C"] > FILLED_UP_TO)
    return mask_cost(axes) + int(filled + (axes["M"] + 1) * (axes["N"] + 1)) // 2


_PLAIN: dict[str, Any] = {"R": 24, "C": 40, "M": 9, "N": 17}
_EDGES: list[dict[str, Any]] = [
    {"R": 16, "C": 16, "M": 8, "N": 8},
    dict.fromkeys("RCMN", 1),
    dict.fromkeys("RCMN", 200) | {"values.indices": "permutation", "values.mask": "causal"},
    {"M": 131, "N": 67},
    *({"strides.mask": name} for name in ("transposed", "stepped", "padded", "expanded", "offset", "far")),
    *({f"strides.{name}": "stepped"} for name in ("rows", "cols")),
    *({"M": 70, "out": "given", "strides.out": name} for name in ("transposed", "padded")),
    *({empty: 0} for empty in "MN"),
    {"R": 0, "M": 0},
    {"C": 131_075, "N": 131_075, "R": 3, "M": 3, "values.indices": "permutation"},
    {"R": 131_075, "M": 131_075, "C": 3, "N": 3, "values.indices": "permutation"},
    {"R": 65_600, "C": 65_600, "M": 4, "values.indices": "ends"},
]

OPERATOR = Operator(
    ascend_references.select_mask,
    axes=[
        Size("R", "rows of the mask", typical_max=257),
        Size("C", "its columns", typical_max=1025, defaults_to="R"),
        Size(
            "M",
            "rows to select",
            typical_max=257,
            defaults_to="R",
            must_equal=lambda axes, absent: None if axes["R"] else "R",
        ),
        Size(
            "N",
            "columns to select",
            typical_max=1025,
            defaults_to="C",
            must_equal=lambda axes, absent: None if axes["C"] else "C",
        ),
        mask_axis("random"),
        Choice("values.indices", "which are selected", ["random", ("permutation", "ordered", "ends")], {"ordered": 2}),
        mask_strides(),
        strides_axis("rows"),
        strides_axis("cols"),
    ],
    build=_build,
    tolerance=Custom(lambda mask, rows, cols: [ExactResult("out", ascend_references.select_mask(mask, rows, cols))]),
    cost=_cost,
    edge_cases=[_PLAIN | edge for edge in _EDGES],
    invalid={
        "a row past the end": lambda given: {"rows": torch.full_like(given["rows"], given["mask"].shape[0])},
        "a column of -1": lambda given: {"cols": torch.full_like(given["cols"], -1)},
        "a mask with three axes": lambda given: {"mask": given["mask"][..., None].repeat(1, 1, 2)},
    },
    _details=Details(
        signature="mask [R, C], rows [M], cols [N] -> [M, N]",
        runs_on_host=True,
    ),
)
