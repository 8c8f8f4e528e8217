"""The gradients of attention over a padded batch."""

from dataclasses import replace
from typing import TYPE_CHECKING

import numpy as np
from torch import Tensor

import ascend_references
from ascend_conformance._declaration.declaration import Details, Operator
from ascend_conformance._model.axes import Choice
from ascend_conformance._model.case import Arguments
from ascend_conformance._model.case_axes import CaseAxes
from ascend_conformance._model.layouts import PART_OF, as_laid_out, strides_axis
from ascend_conformance._model.random import Random
from ascend_conformance._model.values import (
    as_tensor,
)
from ascend_conformance._operators._shared import Array, Edge
from ascend_conformance._operators.attention._axes import notes_on_align
from ascend_conformance._operators.attention._dense import (
    DENSE_LAWS,
    INVALID,
    build_dense,
    dense_axes,
    dense_cost,
    dense_work,
)
from ascend_conformance._operators.attention._dense_edges import MODELS, WORKLOADS, dense_edges
from ascend_conformance._operators.attention._edges import OCTAVE_BASE, ONE_HEAD
from ascend_conformance._operators.attention._gradient_bounds import estimate_gradients
from ascend_conformance._operators.attention._values import BEYOND_FLOAT16, SCORES, fits_the_dtype
from ascend_conformance._oracle.expected import (
    BoundedResult,
)
from ascend_conformance._oracle.laws import repeat
from ascend_conformance.tolerances import Custom
from ascend_references.internal import (
    ScoreOptions,
    dense_problem,
    from_bnsd,
    to_bnsd,
)

if TYPE_CHECKING:
    from typing_extensions import Unpack

# More than forward has, since weights are not normalised again: a rounded score moves all of a row's the same way.
_GROSS_SHARE = 0.75
# For the same reason, a rounded scale moves the weights of all rows by several of its roundings.
_GAIN_ROUNDINGS = 8


def _grad_out(axes: CaseAxes, random: Random) -> Array:
    recipe = axes.choice("values.grad_out")
    shape = axes.sizes("B", "Hq", "Sq", "Dv")
    if recipe == "constant":
        return np.full(shape, 0.03)
    return random.normal(shape) * BEYOND_FLOAT16.get(recipe, 1)


def _build(axes: CaseAxes, random: Random) -> Arguments:
    """Builds the forward pass's arguments, its two results and the upstream gradient."""
    arguments = build_dense(axes, random)
    # A layout may repeat values, so the results must come from the inputs as they will lie in memory.
    for name in ("q", "k", "v", "mask", "bias"):
        if name in arguments:
            arguments[name] = as_laid_out(arguments[name], axes.choice(f"strides.{name}"))
    if axes.choice("strides.v").startswith(PART_OF):
        arguments["v"] = arguments["k"][..., : axes.size("Dv")]
    out, lse = ascend_references.attention(**arguments)
    grad_out = as_tensor(_grad_out(axes, random / "grad_out"), out.dtype)
    return {"grad_out": from_bnsd(grad_out, axes.choice("layout")), **arguments, "out": out, "lse": lse}


def _expect(
    grad_out: Tensor,
    q: Tensor,
    k: Tensor,
    v: Tensor,
    out: Tensor,
    lse: Tensor,
    *,
    layout: str,
    heads: int | None,
    **options: "Unpack[ScoreOptions]",
) -> list[BoundedResult]:
    problem = dense_problem(q, k, v, layout=layout, heads=heads, **options)
    grad_out = to_bnsd("grad_out", grad_out, layout, problem.q.shape[1])
    out = to_bnsd("out", out, layout, problem.q.shape[1])
    expected = []
    for name, gradient in zip(("dq", "dk", "dv"), estimate_gradients(problem, grad_out, out, lse)):
        in_layout = gradient.map(lambda tensor: from_bnsd(tensor, layout))
        expected.append(in_layout.expected(name, out.dtype, _GROSS_SHARE, _GAIN_ROUNDINGS))
    return expected


def _has_finite_bound(recipe: str, axes: CaseAxes) -> bool:
    """Rules out a huge score in half precision. Weights are not normalised again, so its rounding has no bound."""
    return recipe != "very_negative" or axes["dtype"] == "float32"


_LONG_COLUMNS: Edge = ONE_HEAD | {"Skv": 2, "D": 4, "values.q": "flat", "values.grad_out": "constant"}
_EDGES: list[Edge] = [
    # Strides of the tensors that only this pass has. The gradient of a sum is expanded along every axis.
    *(Edge({"strides.grad_out": layout}) for layout in ("expanded_all", "permuted")),
    {"strides.out": "permuted"},
    *(Edge({"Sq": 70, "dtype": "float16", f"strides.{name}": "far_inner"}) for name in ("grad_out", "out")),
    {"strides.lse": "transposed"},
    # Gradients that float16 cannot hold.
    *(Edge({"dtype": "bfloat16", "values.grad_out": size}) for size in BEYOND_FLOAT16),
    # Enough tiles of 128 rows for a sum in half precision to stall at half its value.
    _LONG_COLUMNS | {"Sq": 65_539, "dtype": "bfloat16"},
    _LONG_COLUMNS | {"Sq": 32_771, "dtype": "float16"},
    # Many tiles of keys.
    ONE_HEAD | {"Sq": 2, "Skv": 16_411, "D": 4, "values.q": "last_key"},
]

OPERATOR = Operator(
    ascend_references.attention_backward,
    axes=[
        *dense_axes(),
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
    ],
    build=_build,
    tolerance=Custom(_expect),
    cost=lambda axes: dense_cost(axes) * 3 // 2,
    edge_cases=dense_edges(_EDGES),
    invalid={**INVALID, "an LSE for twice the queries": lambda given: {"lse": given["lse"].repeat(1, 1, 2)}},
    laws=[repeat("grad_out"), *DENSE_LAWS],
    _details=Details(
        signature="grad_out, q, k, v, out, lse, as attention has them -> dq, dk, dv",
        # With one key that has all the weight, dq and dk nearly cancel, and their bounds would reject little.
        octave_base=OCTAVE_BASE | {"values.q": "normal"},
        npu_adapters=["fusion_attention_backward", "fusion_packed_attention_backward"],
        models=MODELS,
        resampled_axes=("Sq", "Skv", "values.q", "law"),
        option_groups=[("layout", "heads")],
        notes=notes_on_align,
        workloads=WORKLOADS,
        work=dense_work,
    ),
)
