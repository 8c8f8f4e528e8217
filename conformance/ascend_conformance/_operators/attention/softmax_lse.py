"""Softmax over the last axis, with its log-sum-exp."""

import math
from collections.abc import Callable

import numpy as np
import torch
from torch import Tensor

import ascend_references
from ascend_conformance._declaration.declaration import Details, Operator
from ascend_conformance._model.axes import PAST_THE_GRID, Choice, Size
from ascend_conformance._model.batches import Batch
from ascend_conformance._model.case import Arguments
from ascend_conformance._model.case_axes import CaseAxes
from ascend_conformance._model.layouts import strides_axis
from ascend_conformance._model.random import Random
from ascend_conformance._model.values import FLOAT_DTYPE, as_tensor, dtype_named
from ascend_conformance._operators._shared import Array
from ascend_conformance._oracle.expected import BoundedResult
from ascend_conformance._oracle.rounding import FP32_ROUNDOFF, cap_loose_bound, roundoff, size_of, underflow
from ascend_conformance.tolerances import Custom

# An error of more than this share of a weight is never allowed.
_GROSS_SHARE = 0.25
# Weights below this share of their row's largest are held only to the size of that share.
_NEGLIGIBLE_WEIGHT = 2.0**-8
# exp of a larger number overflows fp64.
_LARGEST_EXPONENT = 700
_RECIPES: list[str | tuple[str, ...]] = [
    "normal",
    ("wide", "rising", "falling", "peak", "faint_tail", "constant", "tiny"),
    ("large", "negative", "very_negative", "huge", "lowest"),
    ("masked_runs", "first_only"),
    "masked_rows",
]


def _shape(axes: CaseAxes) -> list[int]:
    return [axes.size(name) for name in ("B", "H", "M", "N") if name in axes]


def _scores(recipe: str, shape: list[int], dtype: torch.dtype, random: Random) -> Array:
    """Builds the scores that a recipe describes."""
    limits = torch.finfo(dtype)
    width = shape[-1]
    rows = [*shape[:-1], 1]
    noise = random.normal(shape)
    columns = np.arange(width)
    # Half of the rows choose their last column, where partial tiles end.
    chosen = np.where((random / "end").below(2, rows), width - 1, (random / "column").below(width, rows))
    is_odd_row = np.arange(math.prod(rows)).reshape(rows) % 2 == 1
    level = (random / "level").uniform(rows)
    recipes: dict[str, Callable[[], Array]] = {
        "normal": lambda: noise,
        "wide": lambda: 12 * noise,
        "rising": lambda: noise / 4 + 40 * columns / max(width, 1),
        "falling": lambda: noise / 4 - 40 * columns / max(width, 1),
        "peak": lambda: np.where(columns == chosen, 20, noise),
        # A running sum in half precision loses a long tail of small terms after a large one.
        "faint_tail": lambda: np.where(columns == 0, 0, noise / 4 - 8 - 7 * level),
        "constant": lambda: np.zeros(shape) + np.round(8 * level - 4),
        "tiny": lambda: noise * 4 * limits.tiny,
        "large": lambda: noise + np.where(is_odd_row, 1e4, 100),
        "negative": lambda: noise - np.where(is_odd_row, 1e4, 120),
        "very_negative": lambda: noise - (6e4 if dtype == torch.float16 else 2.0**34),
        "huge": lambda: (random / "sign").among([1, 1, 0.5, 0, -1], shape) * limits.max,
        "lowest": lambda: np.where((columns < chosen) | is_odd_row, limits.min, noise),
        "masked_runs": lambda: np.where(np.where(is_odd_row, columns > chosen, columns < chosen), -np.inf, noise),
        # One or two visible scores, as in the first rows of a causal mask.
        "first_only": lambda: np.where(columns > np.where(is_odd_row, 1, 0), -np.inf, noise),
        "masked_rows": lambda: np.where(is_odd_row, noise, -np.inf),
    }
    return recipes[recipe]()


def _build(axes: CaseAxes, random: Random) -> Arguments:
    dtype = dtype_named(axes.choice("dtype"))
    return {"x": as_tensor(_scores(axes.choice("values.x"), _shape(axes), dtype, random), dtype)}


def _expect(x: Tensor) -> list[BoundedResult]:
    """Gives the bounds that docs/tolerances.md derives. `u` is the unit roundoff of x, and `w` is that of fp32."""
    u = roundoff(x.dtype)
    w = FP32_ROUNDOFF
    width = x.shape[-1]
    scores = x.double()
    out, lse = ascend_references.softmax_lse(scores)
    visible = scores.isfinite()
    lse_size = size_of(lse)
    peak = scores.amax(-1, keepdim=True) if width else lse
    below_peak = (peak - scores).where(visible, 0)

    exp_error = w * (8 + 4 * below_peak)
    too_small_to_add = out.where(out < 2 * w, 0).sum(-1, keepdim=True)
    total_error = w * (8 + math.sqrt(width)) + (out * exp_error).sum(-1, keepdim=True) + too_small_to_add
    out_tight = 2 * (out * (2 * u + exp_error + total_error) + underflow(x.dtype) * visible)
    lse_tight = 2 * (total_error + 2 * w * lse_size + 2 * w * math.log(width + 1))

    # With every score moved by its rounding, the LSE lies between these two, and is then rounded itself.
    score_move = 2 * u * size_of(scores)
    lowest_lse = (scores - score_move).logsumexp(-1, keepdim=True)
    highest_lse = (scores + score_move).logsumexp(-1, keepdim=True)
    lse_move = torch.maximum(highest_lse - lse, lse - lowest_lse).nan_to_num(0) + 2 * u * lse_size + width * w
    lse_loose = lse_tight + lse_move + 4 * u

    # A weight grows by the exponential of those moves and of a rounded x - lse, but stays between 0 and 1.
    exponent = (2 * score_move + lse_move + 2 * u * (below_peak + math.log(width + 1))).clamp(max=_LARGEST_EXPONENT)
    largest = (scores - peak + exponent).clamp(max=0).exp().where(visible, 0)
    growth = out * exponent.expm1() + largest.where(out == 0, 0)
    out_loose = out_tight + torch.minimum(growth, torch.maximum(largest - out, out))
    # The scores are exact, so no rounding explains a gross error.
    sizes = out.maximum(out.amax(-1, keepdim=True) * _NEGLIGIBLE_WEIGHT) if width else out
    out_loose = cap_loose_bound(out_tight, out_loose, sizes, _GROSS_SHARE)
    return [
        BoundedResult("out", out, x.dtype, out_tight, out_loose, benchmark=x.float().softmax(-1).to(x.dtype)),
        BoundedResult("lse", lse, torch.float32, lse_tight, lse_loose, optional=True),
    ]


OPERATOR = Operator(
    ascend_references.softmax_lse,
    axes=[
        FLOAT_DTYPE,
        Choice(
            "rank", "x is [N], [M, N], [H, M, N] or [B, H, M, N]", ["2", "1", ("3", "4")], {"2": 16, "1": 2, "4": 2}
        ),
        Size("N", "the length of a row", typical_max=8193),
        Size("M", "rows", typical_max=257, when=lambda axes: axes["rank"] != "1"),
        Size("H", "the third axis from the end", typical_max=5, when=lambda axes: axes["rank"] in ("3", "4")),
        Size("B", "the fourth axis from the end", typical_max=3, when=lambda axes: axes["rank"] == "4"),
        Choice("values.x", "the scores", _RECIPES, {"normal": 12}),
        strides_axis("x"),
    ],
    build=_build,
    tolerance=Custom(_expect),
    cost=lambda axes: math.prod(max(size, 1) for size in _shape(axes)),
    edge_cases=[
        # Whole tiles, the smallest case, and sizes that end inside a tile.
        {"M": 4, "N": 16},
        {"M": 1, "N": 1},
        {"M": 49, "N": 129, "dtype": "float16", "values.x": "peak"},
        # Rows and whole tiles of -inf.
        {"M": 3, "N": 60, "values.x": "masked_rows"},
        {"M": 6, "N": 8193, "dtype": "bfloat16", "values.x": "masked_runs"},
        # Scores that overflow exp, or that are below a finite stand-in for -inf.
        *({"M": 2, "N": 33, "values.x": recipe} for recipe in ("large", "negative", "very_negative", "huge", "lowest")),
        {"M": 2, "N": 100, "dtype": "float16", "values.x": "very_negative"},
        # Strides and ranks.
        *(
            {"M": 5, "N": 17, "strides.x": name}
            for name in ("transposed", "stepped", "padded", "expanded", "offset", "sliced")
        ),
        {"rank": "4", "B": 2, "H": 3, "M": 5, "N": 7, "strides.x": "permuted"},
        {"rank": "1", "N": 31},
        {"M": 5, "N": 17, "out": "given", "strides.out": "transposed"},
        # Empty tensors.
        {"M": 0, "N": 4},
        {"M": 2, "N": 0},
        # Rows that do not fit on chip, and over which a sum in half precision stalls.
        {"M": 2, "N": 100_003, "values.x": "rising"},
        {"M": 2, "N": 100_003, "dtype": "float16", "values.x": "constant"},
        *({"M": 8, "N": 32_771, "dtype": dtype, "values.x": "faint_tail"} for dtype in ("float16", "bfloat16")),
        {"M": 1, "N": 400_009, "values.x": "first_only"},
        # Enough work for each core of a chip to take several whole tiles.
        {"M": 771, "N": 1031, "dtype": "float16"},
        # More rows than a grid may have programs, and offsets past 32 bits.
        {"M": PAST_THE_GRID, "N": 2},
        *({"M": 3, "N": 5, "dtype": "float16", "strides.x": name} for name in ("far", "far_last")),
    ],
    invalid={"x with no axes": lambda given: {"x": given["x"].flatten()[0]}},
    _details=Details(
        signature="x [..., N] -> out [..., N], lse [..., 1]",
        batch=Batch(count="M", elements="M*N", tensors={"x": -2}, item={"dtype": "bfloat16", "N": 4096}),
        octave_base={"values.x": "rising"},
    ),
)
