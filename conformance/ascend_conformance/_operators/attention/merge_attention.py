"""The merge of attention's results over parts of the keys."""

import math

import numpy as np
import torch
from torch import Tensor

import ascend_references
from ascend_conformance._declaration.declaration import Details, Operator
from ascend_conformance._model.axes import PAST_THE_GRID, Choice, Size
from ascend_conformance._model.batches import Batch
from ascend_conformance._model.case import Arguments
from ascend_conformance._model.case_axes import CaseAxes
from ascend_conformance._model.layouts import REPEATING, strides_axis
from ascend_conformance._model.random import Random
from ascend_conformance._model.values import FLOAT_DTYPE, as_tensor, dtype_named
from ascend_conformance._operators._sequences import pick_below
from ascend_conformance._operators._shared import Array, Edge
from ascend_conformance._operators.attention import _laws as laws
from ascend_conformance._operators.attention._bounds import Softmax, weighted_mean
from ascend_conformance._operators.attention._estimate import Estimate
from ascend_conformance._oracle.expected import BoundedResult
from ascend_conformance._oracle.laws import FollowUp, repeat
from ascend_conformance.tolerances import Custom

_EMPTY = ("first_empty", "some_empty", "all_empty", "first_only")
_EXTREME = ("large", "negative", "very_negative", "lowest")


def _lses(axes: CaseAxes, random: Random) -> Array:
    """Builds the parts' LSEs. A part whose LSE is -inf is empty."""
    shape = axes.sizes("P", "T", "H")
    parts, *rows = shape
    noise = 2 * (random / "lses").normal(shape)
    part = np.arange(parts)[:, None, None]
    chosen = (random / "chosen").below(parts, rows)
    is_odd_row = np.arange(math.prod(rows)).reshape(rows) % 2 == 1
    first_live_part = np.maximum(chosen, 1 if parts > 1 else 0)
    recipes = {
        "normal": noise + 4,
        "dominant": np.where(part == chosen, noise + 12, noise),
        "flat": noise / 16,
        "large": noise + 200,
        "negative": noise - 200,
        "very_negative": noise - 5.8e4,
        "lowest": np.where(part < chosen, torch.finfo(torch.float32).min, noise),
        "first_empty": np.where(part < first_live_part, -np.inf, noise),
        "some_empty": np.where((part != chosen) & (random.below(2, shape) == 1), -np.inf, noise),
        "first_only": np.where(part == 0, noise, -np.inf),
        "all_empty": np.where(is_odd_row, noise, -np.inf),
    }
    return recipes[axes.choice("values.lses")]


def _build(axes: CaseAxes, random: Random) -> Arguments:
    lses = _lses(axes, random)
    outs = (random / "outs").normal(axes.sizes("P", "T", "H", "D"))
    if axes["values.lses"] in ("flat", "very_negative"):
        # Values away from 0 show a sum that stalls, and a row that is mistaken for an empty one.
        outs = 3 + outs / 4
    if axes["values.unused"] == "nan":
        outs = np.where(np.isinf(lses)[..., None], random.among([np.nan, np.inf], outs.shape), outs)
    return {"outs": as_tensor(outs, dtype_named(axes.choice("dtype"))), "lses": as_tensor(lses, torch.float32)}


def _expect(outs: Tensor, lses: Tensor) -> list[BoundedResult]:
    """Bounds the merge as attention: each row is a query, its keys are the parts, and their LSEs are exact scores."""
    out = Estimate.zeros(*outs.shape[1:])
    lse = Estimate.zeros(*lses.shape[1:])
    if out.value.numel():
        scores = lses.permute(1, 2, 0)[:, :, None]
        values = outs.masked_fill(lses.isinf()[..., None], 0).permute(1, 2, 0, 3)
        softmax = Softmax(scores.double())
        errors = softmax.score_errors(0, 0, outs.dtype)
        out, lse = weighted_mean(softmax, errors, values, outs.dtype, roundings=1, fp32_scores=scores)
        out = out.map(lambda tensor: tensor[:, :, 0])
        lse = lse.map(lambda tensor: tensor[:, :, 0])
    return [out.expected("out", outs.dtype), lse.expected_lse(outs.dtype)]


def _cost(axes: CaseAxes) -> int:
    parts, tokens, heads, width = axes.sizes("P", "T", "H", "D")
    return parts * max(tokens, 1) * heads * max(width, 16)


def _alone(given: Arguments, random: Random) -> FollowUp:
    """Merges one token by itself."""
    start = pick_below(given["lses"].shape[1], random)
    token = slice(start, start + 1)
    call = {name: tensor[:, token] for name, tensor in given.items()}
    return FollowUp([call], lambda number, result: result[token])


def _split(given: Arguments, random: Random) -> FollowUp:
    """Merges the earlier parts and the later parts, and then those two results."""
    cut = 1 + pick_below(len(given["lses"]) - 1, random)
    first = {name: tensor[:cut] for name, tensor in given.items()}
    second = {name: tensor[cut:] for name, tensor in given.items()}
    return FollowUp([first, second], merge=laws.merge_tokens)


def _change_unused(given: Arguments, random: Random) -> FollowUp:
    """Changes the values of the empty parts: to NaN if they are finite, and otherwise to zeros."""
    filler = torch.nan if given["outs"].isfinite().all() else 0
    is_empty = given["lses"].isinf()[..., None]
    return FollowUp([given | {"outs": given["outs"].masked_fill(is_empty, filler)}])


def _work(outs: Tensor, lses: Tensor) -> tuple[int, int]:
    """Counts the operations and the bytes of a call, for `bench`. Each part is read, and one more is written."""
    part_bytes = (outs.nbytes + lses.nbytes) // len(outs)
    return 2 * outs.numel(), part_bytes * (len(outs) + 1)


def _layout_fits(layout: str, axes: CaseAxes) -> bool:
    """Rules out a layout that repeats together with NaN, which it would move into parts that have weight."""
    return layout not in REPEATING or axes["values.unused"] != "nan"


_PLAIN: Edge = {"P": 2, "T": 5, "H": 3, "D": 16}
_EDGES: list[Edge] = [
    # The plain case, the smallest, and sizes that end inside a tile.
    {},
    {"P": 1, "T": 1, "H": 1, "D": 1},
    {"P": 17, "T": 49, "H": 3, "D": 60, "dtype": "float16", "values.lses": "dominant"},
    # Empty parts, whose values must not count.
    *({"P": 4, "values.lses": recipe, "values.unused": unused} for recipe in _EMPTY for unused in ("finite", "nan")),
    # LSEs that overflow exp, or that are below a finite stand-in for -inf.
    *(Edge({"values.lses": recipe}) for recipe in _EXTREME),
    # Strides.
    *(
        Edge({f"strides.{name}": layout})
        for name in ("outs", "lses")
        for layout in ("transposed", "permuted", "padded")
    ),
    {"out": "given", "strides.out": "transposed"},
    # The laws.
    *({"P": 5, "values.lses": "some_empty", "law": law} for law in ("repeat", "alone", "split", "unused")),
    # No tokens, and wide heads.
    {"T": 0},
    *({"D": width, "dtype": "bfloat16"} for width in (512, 577, 2051)),
    # Many parts: enough for a sum in half precision to stall, and whole tiles of empty ones.
    *({"P": 1025, "T": 1, "values.lses": "flat", "dtype": dtype} for dtype in ("bfloat16", "float16")),
    {"P": 129, "values.lses": "first_only"},
    # Enough work for each core of a chip to take whole tiles.
    {"P": 2, "T": 771, "H": 8, "D": 64, "dtype": "float16"},
    # More tokens than a grid may have programs, and offsets past 32 bits.
    {"T": PAST_THE_GRID, "H": 1, "D": 2},
    *(Edge({"dtype": "float16", f"strides.{name}": "far"}) for name in ("outs", "lses")),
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
    cost=_cost,
    edge_cases=[_PLAIN | edge for edge in _EDGES],
    invalid={
        "LSEs for twice the parts": lambda given: {"lses": given["lses"].repeat(2, 1, 1)},
        "outs with three axes": lambda given: {"outs": given["outs"][..., 0]},
    },
    laws=[
        repeat("outs"),
        laws.alone(_alone, ["T"], lambda axes: axes.size("T") > 1),
        laws.unused(_change_unused, ["values.unused"], lambda axes: axes["values.lses"] in _EMPTY),
        laws.split(_split, ["P", "values.lses"], lambda axes: axes.size("P") > 1 and axes.size("T") > 0),
    ],
    _details=Details(
        signature="outs [P, T, H, D], lses [P, T, H] -> out [T, H, D], lse [T, H]",
        batch=Batch(
            count="T",
            elements="T*H*D",
            tensors={"outs": 1, "lses": 1},
            item={"dtype": "bfloat16", "P": 3, "H": 8, "D": 128},
        ),
        octave_base={"H": 1},
        npu_adapters=["attention_update"],
        models=[
            {"P": 8, "T": 16, "H": heads, "D": width, "dtype": "bfloat16"} for heads, width in ((32, 128), (64, 512))
        ],
        workloads={"Llama 3 8B, 8 parts": {"P": 8, "T": 1024, "H": 32, "D": 128, "dtype": "bfloat16"}},
        work=_work,
    ),
)
