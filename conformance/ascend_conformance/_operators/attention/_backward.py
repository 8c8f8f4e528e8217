"""The axes and the arguments that only a backward pass has."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
from torch import Tensor

from ascend_conformance._model.axes import Axis, Choice
from ascend_conformance._model.case import Arguments
from ascend_conformance._model.case_axes import CaseAxes
from ascend_conformance._model.layouts import PART_OF, as_laid_out, strides_axis
from ascend_conformance._model.random import Random
from ascend_conformance._model.values import as_tensor, dtype_named
from ascend_conformance._operators._shared import Edge
from ascend_conformance._operators.attention._values import BEYOND_FLOAT16, SCORES, fits_the_dtype

BACKWARD_ONLY = ("grad_out", "out", "lse")


def _has_finite_bound(recipe: str, axes: CaseAxes) -> bool:
    """Rules out a huge score in half precision. Weights are not normalised again, so its rounding has no bound."""
    return recipe != "very_negative" or axes["dtype"] == "float32"


BACKWARD_AXES: list[Axis] = [
    replace(SCORES, is_valid=_has_finite_bound),
    Choice(
        "values.grad_out",
        "the upstream gradient",
        ["normal", "constant", tuple(BEYOND_FLOAT16)],
        weights={"normal": 40, "constant": 8, "huge": 2, "tiny": 2},
        is_valid=fits_the_dtype,
    ),
    strides_axis("grad_out", "expanded_all"),
    strides_axis("out", may_repeat=False),
    strides_axis("lse", may_repeat=False),
]
BACKWARD_ONLY_EDGES: list[Edge] = [
    # Strides of the tensors that only this pass has. The gradient of a sum is expanded along every axis.
    *(Edge({"strides.grad_out": layout}) for layout in ("expanded_all", "permuted")),
    {"strides.out": "permuted"},
    {"strides.lse": "transposed"},
    # Gradients that float16 cannot hold.
    *(Edge({"dtype": "bfloat16", "values.grad_out": size}) for size in BEYOND_FLOAT16),
]


def upstream_gradient(axes: CaseAxes, shape: Sequence[int], random: Random) -> Tensor:
    """Builds `grad_out`."""
    recipe = axes.choice("values.grad_out")
    dtype = dtype_named(axes.choice("dtype"))
    if recipe == "constant":
        return as_tensor(np.full(shape, 0.03), dtype)
    return as_tensor((random / "grad_out").normal(shape) * BEYOND_FLOAT16.get(recipe, 1), dtype)


def as_in_memory(forward: Arguments, axes: CaseAxes) -> Arguments:
    """Gives the forward pass's arguments as they will lie in memory.

    A layout may repeat values, and `out` and `lse` must be the results of what the implementation is given.
    """
    arguments = dict(forward)
    for name in ("q", "k", "v", "mask", "bias"):
        if name in arguments:
            arguments[name] = as_laid_out(arguments[name], axes.choice(f"strides.{name}"))
    if axes.choice("strides.v").startswith(PART_OF):
        arguments["v"] = arguments["k"][..., : axes.size("Dv")]
    return arguments
