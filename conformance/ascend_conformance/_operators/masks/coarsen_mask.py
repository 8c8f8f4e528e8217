"""Which blocks of a mask are wholly hidden."""

import torch

import ascend_references
from ascend_conformance._declaration.declaration import Details, Operator
from ascend_conformance._model.axes import Size
from ascend_conformance._model.case import Arguments
from ascend_conformance._model.case_axes import CaseAxes
from ascend_conformance._model.layouts import strides_axis
from ascend_conformance._model.masks import mask_axis, mask_values
from ascend_conformance._model.random import Random
from ascend_conformance._model.values import as_tensor
from ascend_conformance.tolerances import Exact


def _build(axes: CaseAxes, random: Random) -> Arguments:
    rows, columns, splits = axes.sizes("R", "C", "splits")
    mask = mask_values(axes.choice("values.mask"), rows, columns, splits, random)
    return {"mask": as_tensor(mask, torch.bool), "splits": splits}


def _cost(axes: CaseAxes) -> int:
    rows, columns, splits = axes.sizes("R", "C", "splits")
    return max(rows, splits) * max(columns, splits) // 2


OPERATOR = Operator(
    ascend_references.coarsen_mask,
    axes=[
        Size("splits", "blocks along each side", typical_max=17, lowest=1),
        Size("R", "rows", typical_max=65, multiple_of="splits"),
        Size("C", "columns", typical_max=129, multiple_of="splits"),
        mask_axis("blocks", one_visible=16),
        strides_axis("mask"),
    ],
    build=_build,
    tolerance=Exact(),
    cost=_cost,
    edge_cases=[
        # The plain case and the smallest.
        {"splits": 4, "R": 32, "C": 32},
        {"splits": 1, "R": 1, "C": 1, "values.mask": "all_hidden"},
        # Block counts that few thread counts divide.
        *({"splits": splits, "R": 8 * splits, "C": 8 * splits, "values.mask": "causal"} for splits in (3, 7, 13)),
        # One visible cell in a block, whose width may not be a whole number of words.
        *(
            {"splits": 8, "R": 8 * height, "C": 8 * width, "values.mask": "one_visible"}
            for height, width in ((8, 16), (3, 9), (2, 33), (1, 65), (33, 1))
        ),
        # Strides, and results that must be written everywhere.
        *(
            {"splits": 4, "R": 32, "C": 64, "strides.mask": name}
            for name in ("transposed", "stepped", "padded", "expanded", "offset", "far")
        ),
        {"splits": 2, "R": 16, "C": 16, "values.mask": "none_hidden"},
        {"splits": 3, "R": 6, "C": 9, "out": "given", "strides.out": "transposed"},
        # Empty masks.
        {"splits": 2, "R": 0, "C": 4},
        {"splits": 2, "R": 4, "C": 0},
        # Long rows, many rows and many blocks.
        {"splits": 2, "R": 16, "C": 100_000, "values.mask": "one_visible"},
        {"splits": 2, "R": 65_552, "C": 16, "values.mask": "one_visible"},
        {"splits": 257, "R": 514, "C": 257, "values.mask": "one_visible"},
    ],
    invalid={
        "splits that do not divide the mask": lambda given: {"splits": max(given["mask"].shape) + 1},
        "splits of 0": lambda given: {"splits": 0},
        "a mask with three axes": lambda given: {"mask": given["mask"][..., None].repeat(1, 1, 2)},
    },
    _details=Details(
        signature="mask [R, C], splits -> [splits, splits]",
        runs_on_host=True,
    ),
)
