"""A copy of one block of a mask."""

import numpy as np

import ascend_references
from ascend_conformance._declaration.declaration import Details, Operator
from ascend_conformance._model.axes import Choice, Size
from ascend_conformance._model.case import Arguments
from ascend_conformance._model.case_axes import CaseAxes
from ascend_conformance._model.masks import FILLED_UP_TO, mask_axis, mask_cost, mask_strides, mask_with_rows
from ascend_conformance._model.random import Random
from ascend_conformance._operators._shared import Edge, exact_without_copies


def _build(axes: CaseAxes, random: Random) -> Arguments:
    splits = axes.size("splits")
    last = splits - 1
    corners = {"first": (0, 0), "last": (last, last), "lower_left": (last, 0), "upper_right": (0, last)}
    if axes["block"] == "any":
        row, col = (random / "block").below(splits, [2]).tolist()
    else:
        row, col = corners[axes.choice("block")]
    height = axes.size("R") // splits
    mask = mask_with_rows(axes, row * height + np.arange(height), random)
    return {"mask": mask, "row": row, "col": col, "splits": splits}


def _cost(axes: CaseAxes) -> int:
    rows, columns, splits = axes.sizes("R", "C", "splits")
    cost = mask_cost(axes)
    if rows * columns > FILLED_UP_TO:
        # Only the block's rows get values.
        cost += rows // splits * columns // 2
    if axes["values.mask"] == "one_visible":
        cost += splits**2
    return cost


_PLAIN: Edge = {"splits": 4, "R": 32, "C": 32, "block": "lower_left"}
_EDGES: list[Edge] = [
    # The plain case and the smallest.
    {"block": "first"},
    {"splits": 1, "R": 1, "C": 1, "values.mask": "all_hidden"},
    # Masks that are not square, so that rows and columns cannot be swapped.
    *({"C": 64, "block": block} for block in ("last", "upper_right", "any")),
    {"splits": 3, "R": 201, "C": 15},
    # Strides.
    *(Edge({"strides.mask": name}) for name in ("transposed", "stepped", "padded", "expanded", "offset", "far")),
    *({"splits": 2, "R": 144, "out": "given", "strides.out": name} for name in ("transposed", "padded")),
    # Empty masks, and long rows.
    *(Edge({empty: 0}) for empty in "RC"),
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
    tolerance=exact_without_copies(ascend_references.mask_block),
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
