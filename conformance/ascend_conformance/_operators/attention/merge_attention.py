from typing import Any

import numpy as np
import torch
from torch import Tensor

import ascend_references
from ascend_conformance import Operator
from ascend_conformance._declaration.declaration import Details
from ascend_conformance._model.axes import Choice, Size
from ascend_conformance._model.case import Arguments
from ascend_conformance._model.layouts import REPEATING, strides_axis
from ascend_conformance._model.random import Random
from ascend_conformance._model.values import FLOAT_DTYPE, as_tensor, dtype_named
from ascend_conformance._operators.attention import _laws as laws
from ascend_conformance._operators.attention._bounds import Estimate, Softmax, weighted_mean
from ascend_conformance._oracle.expected import BoundedResult
from ascend_conformance._oracle.laws import FollowUp, repeat
from ascend_conformance.tolerances import Custom

_EMPTY = ("first_empty", "some_empty", "all_empty", "first_only")
_EXTREME = ("large", "negative", "very_negative", "lowest")


def _build(axes: Any, random: Random) -> Arguments:
    rows, recipe = [axes[name] for name in "PTH"], axes["values.lses"]
    noise, part = 2 * (random / "lses").normal(rows), np.arange(axes["P"])[:, None, None]
    chosen = (random / "chosen").below(axes["P"], rows[1:])
    is_odd_row = np.arange(axes["T"] * axes["H"]).reshape(rows[1:]) % 2 == 1
    lses = {
        "normal": noise + 4,
        "dominant": np.where(part == chosen, noise + 12, noise),
        "flat": noise / 16,
        "large": noise + 200,
        "negative": noise - 200,
        "very_negative": noise - 5.8e4,
        "lowest": np.where(part < chosen, torch.finfo(torch.float32).min, noise),
        "first_empty": np.where(part < np.maximum(chosen, axes["P"] > 1), -np.inf, noise),
        "some_empty": np.where((part != chosen) & (random.below(2, rows) == 1), -np.inf, noise),
        "first_only": np.where(part == 0, noise, -np.inf),
        "all_empty": np.where(is_odd_row, noise, -np.inf),
    }[recipe]
    outs = (random / "outs").normal([*rows, axes["D"]])
    outs = 3 + outs / 4 if recipe in ("flat", "very_negative") else outs
    if axes["values.unused"] == "nan":
        outs = np.where(np.isinf(lses)[..., None], random.among([np.nan, np.inf], outs.shape), outs)
    return {"outs": as_tensor(outs, dtype_named(axes["dtype"])), "lses": as_tensor(lses, torch.float32)}


def _expect(outs: Tensor, lses: Tensor) -> list[BoundedResult]:
    """Each row is a query of its own, whose keys are the parts."""
    out, lse = Estimate.zeros(*outs.shape[1:]), Estimate.zeros(*lses.shape[1:])
    if out.value.numel():
        scores = lses.permute(1, 2, 0)[:, :, None]
        values = outs.masked_fill(lses.isinf()[..., None], 0).permute(1, 2, 0, 3)
        softmax = Softmax(scores.double())
        results = weighted_mean(softmax, softmax.errors(0, 0, outs.dtype), values, outs.dtype, 1, scores)
        out, lse = (result.map(lambda x: x[:, :, 0]) for result in results)
    return [out.expected("out", outs.dtype), lse.expected("lse", outs.dtype)]


def _alone(given: Arguments, random: Random) -> FollowUp:
    token = int(random.below(given["lses"].shape[1], [1])[0])
    return FollowUp([{n: x[:, token : token + 1] for n, x in given.items()}], lambda _, x: x[token : token + 1])


def _split(given: Arguments, random: Random) -> FollowUp:
    cut = 1 + int(random.below(len(given["lses"]) - 1, [1])[0])
    calls = [{name: x[span] for name, x in given.items()} for span in (slice(cut), slice(cut, None))]
    return FollowUp(calls, merge=laws.merge_tokens)


def _unused(given: Arguments, random: Random) -> FollowUp:
    filler = torch.nan if given["outs"].isfinite().all() else 0
    return FollowUp([given | {"outs": given["outs"].masked_fill(given["lses"].isinf()[..., None], filler)}])


def _work(outs: Tensor, lses: Tensor) -> tuple[int, int]:
    return 2 * outs.numel(), (outs.nbytes + lses.nbytes) // len(outs) * (len(outs) + 1)


def _layout_fits(layout: str, axes: Any) -> bool:
    """A layout that repeats would move NaN into parts that have weight."""
    return layout not in REPEATING or axes["values.unused"] != "nan"


_EDGES: list[dict[str, Any]] = [
    {},
    {"P": 1, "T": 1, "H": 1, "D": 1},
    {"P": 17, "T": 49, "H": 3, "D": 60, "dtype": "float16", "values.lses": "dominant"},
    *({"P": 4, "values.lses": recipe, "values.unused": unused} for recipe in _EMPTY for unused in ("finite", "nan")),
    *({"values.lses": recipe} for recipe in _EXTREME),
    *({f"strides.{name}": layout} for name in ("outs", "lses") for layout in ("transposed", "permuted", "padded")),
    {"out": "given", "strides.out": "transposed"},
    *({"P": 5, "values.lses": "some_empty", "law": law} for law in ("repeat", "alone", "split", "unused")),
    {"T": 0},
    *({"D": width, "dtype": "bfloat16"} for width in (512, 577)),
    *({"P": 1025, "T": 1, "values.lses": "flat", "dtype": dtype} for dtype in ("bfloat16", "float16")),
    {"P": 129, "values.lses": "first_only"},
    {"T": 65_539, "H": 1, "D": 2},
    *({"dtype": "float16", f"strides.{name}": "far"} for name in ("outs", "lses")),
]

OPERATOR = Operator(
    ascend_references.merge_attention,
    axes=[
        FLOAT_DTYPE,
        Size("P", "parts", typical_max=33, lowest=1),
        Size("T", "tokens", typical_max=129),
        Size("H", "heads", typical_max=9, lowest=1),
        Size("D", "the head size", typical_max=513, lowest=1),
        Choice("values.lses", "the parts' weights", ["normal", ("dominant", "flat"), _EXTREME, _EMPTY], {"normal": 8}),
        Choice(
            "values.unused",
            "the outs of empty parts",
            ["finite", "nan"],
            is_valid=lambda value, axes: value == "finite" or axes["values.lses"] in _EMPTY,
        ),
        *(strides_axis(name, is_valid=_layout_fits) for name in ("outs", "lses")),
    ],
    build=_build,
    tolerance=Custom(_expect),
    cost=lambda axes: axes["P"] * max(axes["T"], 1) * axes["H"] * max(axes["D"], 16),
    edge_cases=[{"P": 2, "T": 5, "H": 3, "D": 16} | edge for edge in _EDGES],
    invalid={
        "LSEs for twice the parts": lambda given: {"lses": given["lses"].repeat(2, 1, 1)},
        "outs with three axes": lambda given: {"outs": given["outs"][..., 0]},
    },
    laws=[
        repeat("outs"),
        laws.alone(_alone, ["T"], lambda axes: axes["T"] > 1),
        laws.unused(_unused, ["values.unused"], lambda axes: axes["values.lses"] in _EMPTY),
        laws.split(_split, ["P", "values.lses"], lambda axes: axes["P"] > 1 and axes["T"] > 0),
    ],
    _details=Details(
        signature="outs [P, T, H, D], lses [P, T, H] -> out [T, H, D], lse [T, H]",
        octave_base={"H": 1},
        npu_adapters=["attention_update"],
        models=[
            {"P": 8, "T": 16, "H": heads, "D": width, "dtype": "bfloat16"} for heads, width in ((32, 128), (64, 512))
        ],
        workloads={"Llama 3 8B, 8 parts": {"P": 8, "T": 1024, "H": 32, "D": 128, "dtype": "bfloat16"}},
        work=_work,
    ),
)
