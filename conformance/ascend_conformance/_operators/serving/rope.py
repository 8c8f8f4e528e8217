"""Rotary position embedding, in its three styles."""

import functools
from typing import Any

import numpy as np
import torch
from torch import Tensor

import ascend_references
from ascend_conformance._declaration.declaration import Details, Operator
from ascend_conformance._declaration.recipes import float_values, from_both_ends
from ascend_conformance._model.axes import PAST_THE_GRID, Choice, Size
from ascend_conformance._model.batches import Batch
from ascend_conformance._model.case import Arguments
from ascend_conformance._model.case_axes import CaseAxes
from ascend_conformance._model.layouts import FAR, strides_axis
from ascend_conformance._model.random import Random
from ascend_conformance._model.values import FLOAT_DTYPE, INDEX_DTYPE, as_tensor, dtype_named
from ascend_conformance._operators._sequences import pick_below
from ascend_conformance._operators._shared import Array, Edge
from ascend_conformance._operators._short_sums import expect_short_sum, largest_size, values_of_x
from ascend_conformance._operators._tokens import token_alone
from ascend_conformance._oracle.laws import repeat
from ascend_conformance.tolerances import BoundedResult, Custom

_STYLES = "half", "interleaved", "interleaved_to_half"


def _start(axes: CaseAxes, random: Random) -> int | None:
    spare = axes.size("D") - axes.size("R")
    inside = min(1 + pick_below(spare - 1, random), spare)
    return {"none": None, "last": spare, "inside": inside, "0": 0}[axes.choice("start")]


def _x(axes: CaseAxes, start: int, random: Random) -> Array:
    recipe = axes.choice("values.x")
    shape = axes.sizes("T", "H", "D")
    if recipe != "infinite_rest":
        return float_values(recipe, shape, random)
    if start and axes["strides.x"] == "expanded_last":
        # The first column is repeated, so an infinity in it would also be rotated.
        return random.normal(shape)
    # The columns that are only copied show any arithmetic, such as a rotation by an angle of 0.
    column = np.arange(axes.size("D"))
    is_rotated = (start <= column) & (column < start + axes.size("R"))
    return np.where(is_rotated, random.normal(shape), (random / "rest").among([np.inf, -np.inf, 1.5], shape))


def _tables(recipe: str, shape: list[int], random: Random) -> tuple[Array, Array]:
    if recipe == "normal":
        return (random / "cos").normal(shape), (random / "sin").normal(shape)
    # Points on the unit circle, from the tangent of half their angle. This needs no function that differs by platform.
    tangent = 2 * random.normal(shape)
    return (1 - tangent**2) / (1 + tangent**2), 2 * tangent / (1 + tangent**2)


def _positions(recipe: str, tokens: int, rows: int, random: Random) -> Array:
    token = np.arange(tokens)
    recipes = {
        "random": random.below(rows, [tokens]),
        "ordered": token % rows,
        "ends": from_both_ends(token, rows),
    }
    return recipes[recipe]


def _build(axes: CaseAxes, random: Random) -> Arguments:
    dtype = dtype_named(axes.choice("dtype"))
    table_dtype = dtype if axes["table_dtype"] == "like_x" else torch.float32
    tokens, rows, rotated = axes.sizes("T", "P", "R")
    start = _start(axes, random / "start")
    cos, sin = _tables(axes.choice("values.cos"), [rows, rotated // 2], random / "tables")
    positions = _positions(axes.choice("values.positions"), tokens, rows, random / "positions")
    return {
        "x": as_tensor(_x(axes, start or 0, random / "x"), dtype),
        "cos": as_tensor(cos, table_dtype),
        "sin": as_tensor(sin, table_dtype),
        "positions": as_tensor(positions, dtype_named(axes.choice("index_dtype"))),
        "style": axes["style"],
        "start": start,
        "inverse": axes["inverse"] == "True",
    }


def _cost(axes: CaseAxes) -> int:
    tokens, heads, width, rotated, rows = axes.sizes("T", "H", "D", "R", "P")
    return tokens * heads * width + rows * rotated


def _expect(x: Tensor, cos: Tensor, sin: Tensor, positions: Tensor, **options: Any) -> list[BoundedResult]:
    value = ascend_references.rope(x.double(), cos, sin, positions, **options)
    start = options.get("start") or 0
    rotated = slice(start, start + 2 * cos.shape[1])
    magnitudes = torch.zeros_like(value)
    magnitudes[..., rotated] = x[..., rotated].abs()
    # With sizes for factors, one direction of the rotation adds the two terms of an element and the other subtracts.
    rotate = functools.partial(ascend_references.rope, magnitudes, cos.abs(), sin.abs(), positions, **options)
    sizes = torch.maximum(rotate(inverse=False), rotate(inverse=True))
    return [expect_short_sum("out", value, x.dtype, sizes=sizes, terms=2, largest_factor=largest_size(x))]


def _work(x: Tensor, cos: Tensor, sin: Tensor, positions: Tensor, **options: Any) -> tuple[int, int]:
    pairs = len(x) * cos.shape[1]
    return 6 * pairs * x.shape[1], 2 * x.nbytes + 2 * pairs * cos.element_size() + positions.nbytes


_PLAIN: Edge = {"T": 5, "H": 3, "D": 16, "R": 16, "P": 9}
_PARTIAL: Edge = {"D": 40, "R": 12}
_CHANGES: list[Edge] = [
    {},
    {"T": 1, "H": 1, "D": 2, "R": 2, "P": 1},
    {"T": 0},
    # Each style in each direction, on all the columns and on some that end inside a tile.
    *(
        {"style": style, **change}
        for style in _STYLES
        for change in (
            Edge({"T": 49, "H": 5, "D": 128, "R": 128, "dtype": "bfloat16", "inverse": "True"}),
            Edge({"D": 96, "R": 96, "dtype": "float16"}),
            Edge({"D": 200, "R": 138, "start": "last", "inverse": "True"}),
            Edge({"D": 41, "R": 6, "start": "inside", "values.x": "infinite_rest"}),
            Edge({"H": 33, "D": 256, "R": 64, "dtype": "bfloat16", "table_dtype": "float32"}),
        )
    ),
    # Several tiles of columns before the rotated ones.
    {"D": 256, "R": 16, "start": "last"},
    _PARTIAL | {"start": "0", "values.x": "infinite_rest", "dtype": "float16"},
    # Tables in fp32 that must not be rounded, and products that underflow or are large.
    *({"T": 41, "dtype": dtype, "table_dtype": "float32", "values.cos": "angles"} for dtype in ("float16", "bfloat16")),
    *(Edge({"dtype": "float16", "values.x": recipe}) for recipe in ("tiny", "large")),
    {"dtype": "bfloat16", "values.x": "past_fp16"},
    # Positions at both ends of a long table.
    *({"R": 2, "P": 70_001, "values.positions": "ends", "index_dtype": dtype} for dtype in ("int32", "int64")),
    # Strides.
    *(
        _PARTIAL | {f"strides.{name}": layout}
        for name in ("x", "cos", "sin")
        for layout in ("sliced", "padded", "transposed", "stepped")
    ),
    {"strides.x": "permuted"},
    *(Edge({"strides.positions": layout}) for layout in ("stepped", "expanded_last")),
    _PARTIAL | {"out": "given", "strides.out": "permuted"},
    # Tokens that do not fit on chip, and more tokens than a grid may have programs.
    {"T": 2, "H": 129, "D": 576, "R": 576},
    {"T": 2, "H": 2, "D": 2100, "R": 1030, "start": "inside"},
    {"T": PAST_THE_GRID, "H": 1, "D": 2, "R": 2},
    # Offsets past 32 bits.
    *(Edge({"dtype": "float16", "strides.x": layout}) for layout in FAR),
    {"dtype": "float16", "H": 9, "strides.x": "far_inner"},
    *(Edge({"dtype": "float16", "values.positions": "ends", f"strides.{name}": "far"}) for name in ("cos", "sin")),
    *({"T": 70, "dtype": "bfloat16", "law": law} for law in ("alone", "repeat")),
]
_SERVING: Edge = {"dtype": "bfloat16", "index_dtype": "int64", "values.cos": "angles", "P": 8192}
_LLAMA_3_8B: Edge = _SERVING | {"H": 32, "D": 128, "R": 128, "strides.x": "sliced"}
_QWEN_3_NEXT: Edge = _SERVING | {"H": 16, "D": 256, "R": 64}
_DEEPSEEK_V3: Edge = _SERVING | {"H": 128, "D": 64, "R": 64, "style": "interleaved_to_half"}
_DEEPSEEK_V4: Edge = _SERVING | {"H": 64, "D": 512, "R": 64, "style": "interleaved", "start": "last"}

OPERATOR = Operator(
    ascend_references.rope,
    axes=[
        FLOAT_DTYPE,
        Choice("table_dtype", "of cos and sin", ["like_x", "float32"]),
        INDEX_DTYPE,
        Choice("style", "which columns form a pair", list(_STYLES), option="style"),
        Choice("start", "where the rotated columns lie", ["none", ("last", "inside"), "0"], {"0": 1}, option="start"),
        Choice("inverse", "whether the rotation is undone", ["False", "True"], option="inverse"),
        Size("T", "tokens", typical_max=257),
        Size("H", "heads", typical_max=65, lowest=1),
        Size("D", "the head size", typical_max=577, lowest=2),
        Size("R", "columns that are rotated", typical_max=257, lowest=2),
        Size("P", "rows of the tables", typical_max=300, lowest=1),
        values_of_x("the values of x", "uneven", ("large", "tiny"), "infinite_rest"),
        Choice("values.cos", "any numbers in the tables, or those of real angles", ["normal", "angles"]),
        Choice("values.positions", "the tokens' rows", ["random", ("ordered", "ends")], {"random": 8}),
        *(strides_axis(name) for name in ("x", "cos", "sin", "positions")),
    ],
    sizes="R=2..:2",
    constraints=["R <= D"],
    build=_build,
    tolerance=Custom(_expect),
    cost=_cost,
    edge_cases=[_PLAIN | change for change in _CHANGES],
    invalid={
        "tables that are wider than the heads": lambda given: {
            name: given[name][:, :1].repeat(1, given["x"].shape[2]) for name in ("cos", "sin")
        },
        "sin with twice the columns of cos": lambda given: {"sin": given["sin"].repeat(1, 2)},
        "positions for twice the tokens": lambda given: {"positions": given["positions"].repeat(2)},
    },
    laws=[repeat("x"), token_alone("x", "positions")],
    _details=Details(
        signature="x [T, H, D], cos [P, R/2], sin, positions [T] -> [T, H, D]",
        batch=Batch(
            count="T",
            elements="T*H*D",
            tensors={"x": 0, "positions": 0},
            item={"dtype": "bfloat16", "H": 32, "D": 128, "R": 128, "P": 9},
        ),
        octave_base={"values.positions": "ends"},
        npu_adapters=["rotary_mul", "interleave_rope"],
        models=[
            _LLAMA_3_8B | {"T": 130, "values.positions": "ordered"},
            _QWEN_3_NEXT | {"T": 48},
            _DEEPSEEK_V3 | {"T": 41},
            _DEEPSEEK_V4 | {"T": 17, "table_dtype": "float32", "inverse": "True"},
        ],
        workloads={
            "Llama 3 8B prefill": _LLAMA_3_8B | {"T": 4096, "values.positions": "ordered"},
            "DeepSeek-V3 decode": _DEEPSEEK_V3 | {"T": 256},
            "DeepSeek-V4 prefill": _DEEPSEEK_V4 | {"T": 1024, "values.positions": "ordered"},
        },
        work=_work,
    ),
)
