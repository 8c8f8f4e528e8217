from typing import Any

import numpy as np

import ascend_references
from ascend_conformance import Operator
from ascend_conformance._declaration.declaration import Details
from ascend_conformance._model.axes import Choice, Size
from ascend_conformance._model.case import Arguments
from ascend_conformance._model.masks import FILLED_UP_TO, mask_axis, mask_cost, mask_strides, mask_with_rows
from ascend_conformance._model.random import Random
from ascend_conformance._oracle.expected import ExactResult
from ascend_conformance.tolerances import Custom


def _build(axes: Any, random: Random) -> Arguments:
    splits, last, height = axes["splits"], axes["splits"] - 1, axes["R"] // axes["splits"]
    corners = {"first": (0, 0), "last": (last, last), "lower_left": (last, 0), "upper_right": (0, last)}
    row, col = corners.get(axes["block"]) or (random / "block").below(splits, [2]).tolist()
    mask = mask_with_rows(axes, row * height + np.arange(height), random)
    return {"mask": mask, "row": row, "col": col, "splits": splits}


def _cost(axes: Any) -> int:
    filled = axes["R"] // axes["splits"] * axes["C"] * (axes["R"] * axes["C"] > FILLED_UP_TO)
    return mask_cost(axes) + int(filled // 2 + axes["splits"] ** 2 * (axes["values.mask"] == "one_visible"))


_PLAIN: dict[str, Any] = {"splits": 4, "R": 32, "C": 32, "block": "lower_left"}
_EDGES: list[dict[str, Any]] = [
    {"block": "first"},
    {"splits": 1, "R": 1, "C": 1, "values.mask": "all_hidden"},
    *({"C": 64, "block": block} for block in ("last", "upper_right", "any")),
    {"splits": 3, "R": 201, "C": 15},
    *({"strides.mask": name} for name in ("transposed", "stepped", "padded", "expanded", "offset", "far")),
    *({"splits": 2, "R": 144, "out": "given", "strides.out": name} for name in ("transposed", "padded")),
    *({empty: 0} for empty in "RC"),
    {"splits": 2, "R": 16, "C": 131_088, "block": "last"},
    # Past 2**31 words of eight cells.
    {"splits": 17_408, "R": 139_264, "C": 139_264, "block": "last"},
]

OPERATOR = Operator(
    ascend_references.mask_block,
    axes=[
        Size("splits", "blocks along each side", typical_max=9, lowest=1),
        Size("R", "rows", typical_max=129, multiple_of="splits"),
        Size("C", "columns", typical_max=129, multiple_of="splits", defaults_to="R"),
        Choice("block", "which is asked for", ["first", ("any", "last", "lower_left", "upper_right")], {"any": 12}),
        mask_axis("random"),
        mask_strides(),
    ],
    build=_build,
    tolerance=Custom(lambda **given: [ExactResult("out", ascend_references.mask_block(**given))]),
    cost=_cost,
    edge_cases=[_PLAIN | edge for edge in _EDGES],
    invalid={
        "a row of blocks past the last": lambda given: {"row": given["splits"]},
        "a column of -1": lambda given: {"col": -1},
        "splits that do not divide the mask": lambda given: {"splits": max(given["mask"].shape) + 1},
    },
    _details=Details(
        signature="mask [R, C], row, col, splits -> [R / splits, C / splits]",
        runs_on_host=True,
    ),
)
