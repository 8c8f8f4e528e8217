"""The gradients of attention over a padded batch."""

from typing import TYPE_CHECKING

from torch import Tensor

import ascend_references
from ascend_conformance._declaration.declaration import Details, Operator
from ascend_conformance._model.case import Arguments
from ascend_conformance._model.case_axes import CaseAxes
from ascend_conformance._model.random import Random
from ascend_conformance._operators._shared import Edge
from ascend_conformance._operators.attention._axes import notes_on_align
from ascend_conformance._operators.attention._backward import (
    BACKWARD_AXES,
    BACKWARD_ONLY_EDGES,
    as_in_memory,
    upstream_gradient,
)
from ascend_conformance._operators.attention._batches import DENSE_BATCH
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
from ascend_conformance._operators.attention._gradient_bounds import estimate_gradients, expected_gradient
from ascend_conformance._oracle.expected import BoundedResult
from ascend_conformance._oracle.laws import repeat
from ascend_conformance.tolerances import Custom
from ascend_references.internal import ScoreOptions, dense_problem, from_bnsd, to_bnsd

if TYPE_CHECKING:
    from typing_extensions import Unpack


def _build(axes: CaseAxes, random: Random) -> Arguments:
    """Builds the forward pass's arguments, its two results and the upstream gradient."""
    arguments = as_in_memory(build_dense(axes, random), axes)
    out, lse = ascend_references.attention(**arguments)
    grad_out = upstream_gradient(axes, axes.sizes("B", "Hq", "Sq", "Dv"), random)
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
        expected.append(expected_gradient(name, in_layout, out.dtype))
    return expected


_LONG_COLUMNS: Edge = ONE_HEAD | {"Skv": 2, "D": 4, "values.q": "flat", "values.grad_out": "constant"}
_EDGES: list[Edge] = [
    *BACKWARD_ONLY_EDGES,
    # Offsets past 32 bits, from the number of a token.
    *(Edge({"Sq": 70, "dtype": "float16", f"strides.{name}": "far_inner"}) for name in ("grad_out", "out")),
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
        *BACKWARD_AXES,
    ],
    build=_build,
    tolerance=Custom(_expect),
    cost=lambda axes: dense_cost(axes) * 3 // 2,
    edge_cases=dense_edges(_EDGES),
    invalid={**INVALID, "an LSE for twice the queries": lambda given: {"lse": given["lse"].repeat(1, 1, 2)}},
    laws=[repeat("grad_out"), *DENSE_LAWS],
    _details=Details(
        signature="grad_out, q, k, v, out, lse, as attention has them -> dq, dk, dv",
        batch=DENSE_BATCH,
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
