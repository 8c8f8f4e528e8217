import math
from collections.abc import Callable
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
from ascend_conformance._model.values import FLOAT_DTYPE, as_tensor, dtype_named
from ascend_conformance._oracle.expected import FP32_ROUNDOFF, BoundedResult, cap_loose_bound, roundoff
from ascend_conformance.tolerances import Custom

_GROSS_SHARE = 0.25
_NEGLIGIBLE_WEIGHT = 2.0**-8
_RECIPES: list[str | tuple[str, ...]] = [
    "normal",
    ("wide", "rising", "falling", "peak", "faint_tail", "constant", "tiny"),
    ("large", "negative", "very_negative", "huge", "lowest"),
    ("masked_runs", "first_only"),
    "masked_rows",
]


def _shape(axes: Any) -> list[int]:
    return [axes[name] for name in ("B", "H", "M", "N") if name in axes]


def _scores(recipe: str, shape: list[int], limits: torch.finfo, random: Random) -> NDArray[Any]:
    noise, width, rows = random.normal(shape), shape[-1], [*shape[:-1], 1]
    columns = np.arange(width)
    # Half of the rows choose their last column, where partial tiles end.
    chosen = np.where((random / "end").below(2, rows), width - 1, (random / "column").below(width, rows))
    is_odd_row = np.arange(math.prod(rows)).reshape(rows) % 2 == 1
    level = (random / "level").uniform(rows)
    recipes: dict[str, Callable[[], Any]] = {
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
        "very_negative": lambda: noise - (6e4 if limits.bits == 16 and limits.max < 1e5 else 2.0**34),
        "huge": lambda: (random / "sign").among([1, 1, 0.5, 0, -1], shape) * limits.max,
        "lowest": lambda: np.where((columns < chosen) | is_odd_row, limits.min, noise),
        "masked_runs": lambda: np.where(np.where(is_odd_row, columns > chosen, columns < chosen), -np.inf, noise),
        # As in the first rows of a causal mask.
        "first_only": lambda: np.where(columns > is_odd_row, -np.inf, noise),
        "masked_rows": lambda: np.where(is_odd_row, noise, -np.inf),
    }
    return np.asarray(recipes[recipe]())


def _build(axes: Any, random: Random) -> Arguments:
    dtype = dtype_named(axes["dtype"])
    return {"x": as_tensor(_scores(axes["values.x"], _shape(axes), torch.finfo(dtype), random), dtype)}


def _expect(x: Tensor) -> list[BoundedResult]:
    """docs/tolerances.md derives these bounds."""
    u, w, width = roundoff(x.dtype), FP32_ROUNDOFF, x.shape[-1]
    scores = x.double()
    out, lse = ascend_references.softmax_lse(scores)
    visible = scores.isfinite()
    size, lse_size = scores.abs().where(visible, 0), lse.abs().where(lse.isfinite(), 0)
    peak = scores.amax(-1, keepdim=True) if width else lse
    depth = (peak - scores).where(visible, 0)

    drift = w * (8 + 4 * depth)
    too_small_to_add = out.where(out < 2 * w, 0).sum(-1, keepdim=True)
    sums = w * (8 + math.sqrt(width)) + (out * drift).sum(-1, keepdim=True) + too_small_to_add
    underflow = (u * torch.finfo(x.dtype).tiny + torch.finfo(torch.float32).tiny) * visible
    tight_out = 2 * (out * (2 * u + drift + sums) + underflow)
    tight_lse = 2 * (sums + 2 * w * lse_size + 2 * w * math.log(width + 1))

    # With every score moved by its rounding, the LSE lies between these two, and is then rounded itself.
    moved = 2 * u * size
    lowest, highest = ((scores + sign * moved).logsumexp(-1, keepdim=True) for sign in (-1, 1))
    lse_shift = torch.maximum(highest - lse, lse - lowest).nan_to_num(0) + 2 * u * lse_size + width * w
    exponent = (2 * moved + lse_shift + 2 * u * (depth + math.log(width + 1))).clamp(max=700)
    largest = (scores - peak + exponent).clamp(max=0).exp().where(visible, 0)
    loose_out = tight_out + torch.minimum(
        out * exponent.expm1() + (out == 0) * largest, torch.maximum(largest - out, out)
    )
    # The scores are exact, so no rounding excuses much. Weights far below their row's largest matter less.
    sizes = out.maximum(out.amax(-1, keepdim=True) * _NEGLIGIBLE_WEIGHT) if width else out
    loose_out = cap_loose_bound(tight_out, loose_out, sizes, _GROSS_SHARE)
    return [
        BoundedResult("out", out, x.dtype, tight_out, loose_out, benchmark=x.float().softmax(-1).to(x.dtype)),
        BoundedResult("lse", lse, torch.float32, tight_lse, tight_lse + lse_shift + 4 * u, optional=True),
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
        {"M": 4, "N": 16},
        {"M": 1, "N": 1},
        {"M": 49, "N": 129, "dtype": "float16", "values.x": "peak"},
        {"M": 3, "N": 60, "values.x": "masked_rows"},
        {"M": 6, "N": 8193, "dtype": "bfloat16", "values.x": "masked_runs"},
        *({"M": 2, "N": 33, "values.x": recipe} for recipe in ("large", "negative", "very_negative", "huge", "lowest")),
        {"M": 2, "N": 100, "dtype": "float16", "values.x": "very_negative"},
        *(
            {"M": 5, "N": 17, "strides.x": name}
            for name in ("transposed", "stepped", "padded", "expanded", "offset", "sliced")
        ),
        {"rank": "4", "B": 2, "H": 3, "M": 5, "N": 7, "strides.x": "permuted"},
        {"rank": "1", "N": 31},
        {"M": 5, "N": 17, "out": "given", "strides.out": "transposed"},
        {"M": 0, "N": 4},
        {"M": 2, "N": 0},
        {"M": 2, "N": 100_003, "values.x": "rising"},
        {"M": 2, "N": 100_003, "dtype": "float16", "values.x": "constant"},
        *({"M": 8, "N": 32_771, "dtype": dtype, "values.x": "faint_tail"} for dtype in ("float16", "bfloat16")),
        {"M": 1, "N": 400_009, "values.x": "first_only"},
        {"M": 65_539, "N": 2},
        *({"M": 3, "N": 5, "dtype": "float16", "strides.x": name} for name in ("far", "far_last")),
    ],
    invalid={"x with no axes": lambda given: {"x": given["x"].flatten()[0]}},
    _details=Details(
        signature="x [..., N] -> out [..., N], lse [..., 1]",
        octave_base={"values.x": "rising"},
    ),
)
