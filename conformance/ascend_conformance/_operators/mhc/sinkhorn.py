"""The normalisation that makes mHC's mixing matrices nearly doubly stochastic."""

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
from ascend_conformance._model.layouts import FAR, strides_axis
from ascend_conformance._model.random import Random
from ascend_conformance._model.values import as_tensor
from ascend_conformance._operators._shared import Array, Edge
from ascend_conformance._operators._tokens import token_alone
from ascend_conformance._oracle.laws import repeat
from ascend_conformance._oracle.rounding import FP32_ROUNDOFF, cap_loose_bound, underflow
from ascend_conformance.tolerances import BoundedResult, Custom

_USUAL_ITERATIONS = 20
_USUAL_EPS = 1e-6
_SLOW = "wide", "sharp", "one_column", "triangular"
_EXTREME = "large", "very_negative", "masked"


def _logits(recipe: str, shape: list[int], random: Random) -> Array:
    noise = random.normal(shape)
    tokens, n, _ = shape
    column = np.arange(n)
    recipes: dict[str, Callable[[], Array]] = {
        "normal": lambda: noise,
        # These converge slowly, so that every iteration counts. In the last two, eps outweighs some entries.
        "wide": lambda: 4 * noise,
        "triangular": lambda: noise - 12 * (column < column[:, None]),
        "sharp": lambda: 30 * noise,
        "one_column": lambda: noise + 16 * (column == (random / "column").below(n, [tokens, 1, 1])),
        # The exp of these overflows or underflows, unless each row's own peak is subtracted.
        "large": lambda: noise + (random / "level").among([100, -120, 300], [tokens, n, 1]),
        "very_negative": lambda: noise - (random / "level").among([2.0**16, 2.0**34, 2.0**110], [tokens, n, 1]),
        "masked": lambda: np.where((random / "mask").below(2, shape) & (column != column[:, None]), -(2.0**100), noise),
    }
    return recipes[recipe]()


def _build(axes: CaseAxes, random: Random) -> Arguments:
    logits = _logits(axes.choice("values.logits"), axes.sizes("T", "n", "n"), random)
    return {
        "logits": as_tensor(logits, torch.float32),
        "iterations": None if axes["iterations"] == "none" else int(axes["iterations"]),
        "eps": None if axes["eps"] == "none" else float(axes["eps"]),
    }


def _expect(logits: Tensor, iterations: int | None = None, eps: float | None = None) -> list[BoundedResult]:
    """Bounds the relative error. A division by a sum does not enlarge the relative errors that it is given."""
    scores = logits.double()
    value = ascend_references.sinkhorn(scores, iterations=iterations, eps=eps)
    weights = scores.softmax(-1)
    # An error in a weight counts only as far as eps does not outweigh it.
    share = weights / (weights + (eps or _USUAL_EPS))
    distance = scores.amax(-1, keepdim=True) - scores
    softmax_error = (share * (8 + 4 * distance)).amax((-2, -1), keepdim=True)
    step_error = FP32_ROUNDOFF * (softmax_error + logits.shape[-1] + 4)
    steps = 2 * (iterations or _USUAL_ITERATIONS)
    tight = 2 * (1 + math.sqrt(steps)) * step_error * value + underflow(torch.float32)
    # A kernel that scales the logits before it subtracts their peak, as for exp2, rounds them once more.
    scaling_error = 2 * FP32_ROUNDOFF * (share * scores.abs()).amax((-2, -1), keepdim=True)
    loose = tight + ((1 + steps) * step_error + 2 * (1 + math.sqrt(steps)) * scaling_error) * value
    return [BoundedResult("out", value, torch.float32, tight, cap_loose_bound(tight, loose, value, share=0.25))]


def _work(logits: Tensor, iterations: int | None = None, eps: float | None = None) -> tuple[int, int]:
    return 4 * (iterations or _USUAL_ITERATIONS) * logits.numel(), 2 * logits.nbytes


_PLAIN: Edge = {"T": 5, "n": 4}
_CHANGES: list[Edge] = [
    # The plain case, the smallest, and sizes that end inside a tile.
    {},
    {"T": 1, "n": 1, "eps": "0.125"},
    *({"T": tokens, "values.logits": "wide"} for tokens in (17, 41, 49, 641)),
    # An eps that is large enough to show where it is added, and whether lanes of padding get it too.
    *({"n": n, "eps": "0.125", "iterations": count} for n in (2, 3, 5, 6, 7, 8) for count in ("1", "3")),
    # An iteration too many or too few.
    *({"T": 9, "iterations": count, "values.logits": "triangular"} for count in ("none", "2", "7", "100")),
    *({"T": 9, "n": n, "values.logits": recipe} for n in (4, 6) for recipe in (*_SLOW[1:], *_EXTREME)),
    {"values.logits": "one_column", "eps": "1e-12", "iterations": "1"},
    # Strides, and offsets past 32 bits.
    *(Edge({"strides.logits": layout}) for layout in ("sliced", "padded", "transposed", "stepped", "expanded", *FAR)),
    {"out": "given", "strides.out": "transposed"},
    # More tokens than a grid may have programs.
    {"T": PAST_THE_GRID, "n": 2, "iterations": "1"},
    *({"T": 70, "values.logits": "wide", "law": law} for law in ("alone", "repeat")),
]

OPERATOR = Operator(
    ascend_references.sinkhorn,
    axes=[
        Choice(
            "iterations",
            "how often rows and columns are normalised",
            ["none", ("1", "2", "3"), ("7", "100")],
            {"none": 12, "100": 1},
            option="iterations",
        ),
        Choice(
            "eps",
            "added to the weights and to each sum",
            ["none", ("0.125", "0.001"), "1e-12"],
            {"none": 12},
            option="eps",
        ),
        Size("T", "tokens", typical_max=257, lowest=1),
        Size("n", "streams", typical_max=8, lowest=1, highest=8),
        Choice("values.logits", "the logits", ["normal", _SLOW, _EXTREME], {"normal": 8}),
        strides_axis("logits"),
    ],
    build=_build,
    tolerance=Custom(_expect),
    cost=lambda axes: axes.size("T") * axes.size("n") ** 2,
    edge_cases=[_PLAIN | change for change in _CHANGES],
    invalid={"matrices that are not square": lambda given: {"logits": given["logits"].repeat(1, 1, 2)}},
    laws=[repeat("logits"), token_alone("logits")],
    _details=Details(
        signature="logits [T, n, n] -> [T, n, n]",
        batch=Batch(count="T", elements="T*n*n", tensors={"logits": 0}, item={"n": 4}),
        octave_base={"iterations": "2"},
        npu_adapters=["mhc_sinkhorn"],
        models=[{"T": 4096, "n": 4, "values.logits": "wide"}],
        workloads={"DeepSeek-V4 decode": {"T": 128, "n": 4}, "DeepSeek-V4 prefill": {"T": 16_384, "n": 4}},
        work=_work,
    ),
)
