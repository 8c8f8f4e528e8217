"""Chosen rows and columns of a mask."""

import numpy as np
import torch

import ascend_references
from ascend_conformance._declaration.declaration import Details, Operator
from ascend_conformance._declaration.recipes import from_both_ends
from ascend_conformance._model.axes import Choice, Size
from ascend_conformance._model.case import Arguments
from ascend_conformance._model.case_axes import CaseAxes
from ascend_conformance._model.layouts import strides_axis
from ascend_conformance._model.masks import FILLED_UP_TO, mask_axis, mask_cost, mask_strides, mask_with_rows
from ascend_conformance._model.random import Random
from ascend_conformance._model.values import as_tensor
from ascend_conformance._operators._shared import Array, Edge, exact_without_copies


def _indices(recipe: str, count: int, side: int, random: Random) -> Array:
    """Builds `count` indices below `side`."""
    position = np.arange(count) % max(side, 1)
    if recipe == "ordered":
        return position
    if recipe == "permutation":
        return np.argsort(random.bits([side]), kind="stable")[position]
    if recipe == "ends":
        return from_both_ends(position, side)
    return random.below(side, [count])


def _build(axes: CaseAxes, random: Random) -> Arguments:
    recipe = axes.choice("values.indices")
    rows = _indices(recipe, axes.size("M"), axes.size("R"), random / "R")
    cols = _indices(recipe, axes.size("N"), axes.size("C"), random / "C")
    mask = mask_with_rows(axes, rows, random)
    return {"mask": mask, "rows": as_tensor(rows, torch.int64), "cols": as_tensor(cols, torch.int64)}


def _cost(axes: CaseAxes) -> int:
    cells = (axes.size("M") + 1) * (axes.size("N") + 1)
    if axes.size("R") * axes.size("C") > FILLED_UP_TO:
        # Only the selected rows get values.
        cells += axes.size("M") * axes.size("C")
    return mask_cost(axes) + cells // 2


_PLAIN: Edge = {"R": 24, "C": 40, "M": 9, "N": 17}
_EDGES: list[Edge] = [
    # The plain case and the smallest.
    {"R": 16, "C": 16, "M": 8, "N": 8},
    {"R": 1, "C": 1, "M": 1, "N": 1},
    # A whole mask in a new order, and more indices than the mask has rows and columns.
    {"R": 200, "C": 200, "M": 200, "N": 200, "values.indices": "permutation", "values.mask": "causal"},
    {"M": 131, "N": 67},
    # Strides.
    *(Edge({"strides.mask": name}) for name in ("transposed", "stepped", "padded", "expanded", "offset", "far")),
    *(Edge({f"strides.{name}": "stepped"}) for name in ("rows", "cols")),
    *({"M": 70, "out": "given", "strides.out": name} for name in ("transposed", "padded")),
    # Empty selections.
    *(Edge({empty: 0}) for empty in "MN"),
    {"R": 0, "M": 0},
    # Indices past 16 bits, and offsets past 32.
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
            must_equal=lambda axes, unsupported: "R" if axes["R"] == 0 else None,
        ),
        Size(
            "N",
            "columns to select",
            typical_max=1025,
            defaults_to="C",
            must_equal=lambda axes, unsupported: "C" if axes["C"] == 0 else None,
        ),
        mask_axis("random"),
        Choice("values.indices", "which are selected", ["random", ("permutation", "ordered", "ends")], {"ordered": 2}),
        mask_strides(),
        strides_axis("rows"),
        strides_axis("cols"),
    ],
    build=_build,
    tolerance=exact_without_copies(ascend_references.select_mask),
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
