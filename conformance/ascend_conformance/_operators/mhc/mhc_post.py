"""The step of mHC that mixes a token's streams and adds a block's output to them."""

import math

import torch
from torch import Tensor

import ascend_references
from ascend_conformance._declaration.declaration import Details, Operator
from ascend_conformance._declaration.recipes import float_values
from ascend_conformance._model.axes import PAST_THE_GRID, Choice, Size
from ascend_conformance._model.batches import Batch
from ascend_conformance._model.case import Arguments
from ascend_conformance._model.case_axes import CaseAxes
from ascend_conformance._model.layouts import FAR, strides_axis
from ascend_conformance._model.random import Random
from ascend_conformance._model.values import as_tensor, dtype_named
from ascend_conformance._operators._shared import Array, Edge
from ascend_conformance._operators._short_sums import expect_short_sum, largest_size, values_of_x
from ascend_conformance._operators._tokens import token_alone
from ascend_conformance._oracle.laws import repeat
from ascend_conformance.tolerances import BoundedResult, Custom

_INPUTS = "x", "h_res", "h_out", "h_post"


def _gates(recipe: str, shape: list[int], largest: float, random: Random) -> Array:
    """Gives gates of any sign, or ones from 0 to `largest` as a model has them."""
    return random.normal(shape) if recipe == "normal" else largest * random.uniform(shape)


def _build(axes: CaseAxes, random: Random) -> Arguments:
    dtype = dtype_named(axes.choice("dtype"))
    recipe = axes.choice("values.x")
    gates = axes.choice("values.h_res")
    tokens, n, width = axes.sizes("T", "n", "D")
    return {
        "x": as_tensor(float_values(recipe, [tokens, n, width], random / "x"), dtype),
        "h_res": as_tensor(_gates(gates, [tokens, n, n], 2 / n, random / "h_res"), torch.float32),
        "h_out": as_tensor(float_values(recipe, [tokens, width], random / "h_out"), dtype),
        "h_post": as_tensor(_gates(gates, [tokens, n], 2, random / "h_post"), torch.float32),
    }


def _expect(x: Tensor, h_res: Tensor, h_out: Tensor, h_post: Tensor) -> list[BoundedResult]:
    value = ascend_references.mhc_post(x.double(), h_res, h_out, h_post)
    sizes = ascend_references.mhc_post(x.double().abs(), h_res.abs(), h_out.abs(), h_post.abs())
    largest = largest_size(x, h_out)
    return [expect_short_sum("y", value, x.dtype, sizes=sizes, terms=x.shape[1] + 1, largest_factor=largest)]


def _work(x: Tensor, h_res: Tensor, h_out: Tensor, h_post: Tensor) -> tuple[int, int]:
    return 2 * (x.shape[1] + 1) * x.numel(), 2 * x.nbytes + h_res.nbytes + h_out.nbytes + h_post.nbytes


_PLAIN: Edge = {"T": 5, "n": 4, "D": 128}
_CHANGES: list[Edge] = [
    # The plain case, the smallest, and sizes that end inside a tile.
    {},
    {"T": 1, "n": 1, "D": 1},
    *(Edge({"T": tokens, "D": 64}) for tokens in (17, 41, 49, 641)),
    *({"n": n, "D": 80, "dtype": "float16", "values.x": "uneven"} for n in (2, 3, 5, 6, 7, 8)),
    # Sums that are large, that underflow, or whose terms have one sign.
    *({"n": 8, "dtype": "float16", "values.x": recipe} for recipe in ("large", "tiny", "zero_rows")),
    {"T": 41, "n": 8, "values.x": "offset", "values.h_res": "positive"},
    {"values.x": "past_fp16"},
    # Strides.
    *(Edge({f"strides.{name}": layout}) for name in _INPUTS for layout in ("sliced", "transposed", "expanded")),
    {"strides.x": "permuted"},
    {"out": "given", "strides.out": "transposed"},
    # Streams that do not fit on chip, and more tokens than a grid may have programs.
    {"T": 2, "n": 8, "D": 16_400},
    {"T": PAST_THE_GRID, "n": 1, "D": 2},
    # Offsets past 32 bits.
    *(Edge({"strides.x": layout}) for layout in FAR),
    *(Edge({f"strides.{name}": "far"}) for name in _INPUTS[1:]),
    *({"T": 70, "law": law} for law in ("alone", "repeat")),
]
_DEEPSEEK_V4: Edge = {"n": 4, "values.h_res": "positive"}

OPERATOR = Operator(
    ascend_references.mhc_post,
    axes=[
        Choice("dtype", "of x and h_out", ["bfloat16", "float16"]),
        Size("T", "tokens", typical_max=257, lowest=1),
        Size("n", "streams", typical_max=8, lowest=1, highest=8),
        Size("D", "the width of a stream", typical_max=1025, lowest=1),
        values_of_x("the streams and the block's output", ("uneven", "offset"), ("large", "tiny", "zero_rows")),
        Choice("values.h_res", "gates of any sign, or as a model has them", ["normal", "positive"]),
        *(strides_axis(name) for name in _INPUTS),
    ],
    build=_build,
    tolerance=Custom(_expect),
    cost=lambda axes: math.prod(axes.sizes("T", "n")) * (axes.size("D") + axes.size("n")),
    edge_cases=[_PLAIN | change for change in _CHANGES],
    invalid={
        "h_res for twice the streams": lambda given: {"h_res": given["h_res"].repeat(1, 2, 2)},
        "h_out twice as wide": lambda given: {"h_out": given["h_out"].repeat(1, 2)},
        "h_post for twice the tokens": lambda given: {"h_post": given["h_post"].repeat(2, 1)},
    },
    laws=[repeat("x"), token_alone(*_INPUTS)],
    _details=Details(
        signature="x [T, n, D], h_res [T, n, n], h_out [T, D], h_post [T, n] -> y [T, n, D]",
        batch=Batch(
            count="T",
            elements="T*n*D",
            tensors=dict.fromkeys(["x", "h_res", "h_out", "h_post"], 0),
            item={"dtype": "bfloat16", "n": 4, "D": 1024},
        ),
        npu_adapters=["mhc_post"],
        models=[_DEEPSEEK_V4 | {"T": 49, "D": 4096}, _DEEPSEEK_V4 | {"T": 17, "D": 7168}],
        workloads={
            "DeepSeek-V4 decode": _DEEPSEEK_V4 | {"T": 128, "D": 7168},
            "DeepSeek-V4 prefill": _DEEPSEEK_V4 | {"T": 2048, "D": 4096},
        },
        work=_work,
    ),
)
