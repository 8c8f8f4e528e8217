"""The gradients of attention over requests that are packed end to end."""

from typing import TYPE_CHECKING

from torch import Tensor

import ascend_references
from ascend_conformance._declaration.declaration import Details, Operator
from ascend_conformance._model.case import Arguments
from ascend_conformance._model.case_axes import CaseAxes
from ascend_conformance._model.random import Random
from ascend_conformance._operators.attention._axes import CAUSAL, HEADS, SCORING, notes_on_align
from ascend_conformance._operators.attention._backward import BACKWARD_AXES, as_in_memory, upstream_gradient
from ascend_conformance._operators.attention._batches import VARLEN_BATCH
from ascend_conformance._operators.attention._edges import OCTAVE_BASE
from ascend_conformance._operators.attention._estimate import Estimate
from ascend_conformance._operators.attention._gradient_bounds import estimate_gradients, expected_gradient
from ascend_conformance._operators.attention._packed import (
    INVALID_PACKED,
    PACKED_BATCH,
    PACKED_LAWS,
    PACKED_STRIDES,
    build_packed,
    packed_cost,
    packed_work,
)
from ascend_conformance._operators.attention._stacks import Request, stacks
from ascend_conformance._operators.attention._values import V_SIZE
from ascend_conformance._operators.attention._varlen_edges import BACKWARD_EDGES, MODELS, WORKLOADS
from ascend_conformance._oracle.expected import BoundedResult
from ascend_conformance._oracle.laws import repeat
from ascend_conformance.tolerances import Custom
from ascend_references.internal import ScoreOptions, varlen_requests

if TYPE_CHECKING:
    from typing_extensions import Unpack


def _build(axes: CaseAxes, random: Random) -> Arguments:
    """Builds the forward pass's arguments, its two results and the upstream gradient."""
    arguments = as_in_memory(build_packed(axes, random), axes)
    out, lse = ascend_references.varlen_attention(**arguments)
    return {"grad_out": upstream_gradient(axes, out.shape, random), **arguments, "out": out, "lse": lse}


def _expect(
    grad_out: Tensor,
    q: Tensor,
    k: Tensor,
    v: Tensor,
    out: Tensor,
    lse: Tensor,
    cu_seqlens_q: Tensor,
    cu_seqlens_k: Tensor,
    **options: "Unpack[ScoreOptions]",
) -> list[BoundedResult]:
    gradients = [Estimate.zeros(*tensor.shape) for tensor in (q, k, v)]
    problems = varlen_requests(q, k, v, cu_seqlens_q, cu_seqlens_k, **options)
    first_keys = cu_seqlens_k.tolist()
    for stack in stacks([Request(problem, rows.start, first) for (rows, problem), first in zip(problems, first_keys)]):
        padded = stack.queries.padded
        parts = estimate_gradients(stack.problem, padded(grad_out), padded(out), padded(lse), stack.lengths)
        for gradient, places, part in zip(gradients, (stack.queries, stack.keys, stack.keys), parts):
            gradient.add(places.tokens, part.map(places.real_rows))
    return [expected_gradient(name, gradient, q.dtype) for name, gradient in zip(("dq", "dk", "dv"), gradients)]


OPERATOR = Operator(
    ascend_references.varlen_attention_backward,
    axes=[*HEADS, *SCORING, *CAUSAL, *PACKED_BATCH, V_SIZE, *PACKED_STRIDES, *BACKWARD_AXES],
    build=_build,
    tolerance=Custom(_expect),
    cost=lambda axes: packed_cost(axes) * 3 // 2,
    edge_cases=BACKWARD_EDGES,
    invalid={
        **INVALID_PACKED,
        "an LSE for twice the queries": lambda given: {"lse": given["lse"].repeat(2, 1)},
        "an upstream gradient of another head size": lambda given: {"grad_out": given["grad_out"].repeat(1, 1, 2)},
    },
    laws=[repeat("grad_out"), *PACKED_LAWS],
    _details=Details(
        signature="grad_out, q, k, v, out, lse, cu_seqlens_q, cu_seqlens_k, as varlen_attention has them -> dq, dk, dv",
        batch=VARLEN_BATCH,
        # With one key that has all the weight, dq and dk nearly cancel, and their bounds would reject little.
        octave_base=OCTAVE_BASE | {"values.q": "normal"},
        npu_adapters=["fusion_varlen_attention_backward"],
        models=MODELS,
        resampled_axes=("Tq", "Tk", "values.q", "values.lengths", "law"),
        notes=notes_on_align,
        workloads=WORKLOADS,
        work=packed_work,
    ),
)
