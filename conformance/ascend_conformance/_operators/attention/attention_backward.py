from typing import Any

import numpy as np

import ascend_references
from ascend_conformance import Operator
from ascend_conformance._declaration.declaration import Details
from ascend_conformance._model.axes import Choice
from ascend_conformance._model.case import Arguments
from ascend_conformance._model.layouts import PART_OF, as_laid_out, strides_axis
from ascend_conformance._model.random import Random
from ascend_conformance._model.values import as_tensor
from ascend_conformance._operators.attention import _dense as dense
from ascend_conformance._operators.attention._axes import remark_on_align
from ascend_conformance._operators.attention._edges import OCTAVE_BASE
from ascend_conformance._operators.attention._gradient_bounds import estimate_gradients
from ascend_conformance._operators.attention._values import BEYOND_FLOAT16, fits_the_dtype, scores_axis
from ascend_conformance._oracle.expected import BoundedResult
from ascend_conformance._oracle.laws import repeat
from ascend_conformance.tolerances import Custom
from ascend_references.blocks import from_bnsd, to_bnsd

# More than forward has, since weights are not normalised again: a rounded score moves all of a row's the same way.
_GROSS_SHARE = 0.75
# For the same reason, a rounded scale moves the weights of all rows by several of its roundings.
_GAIN_ROUNDINGS = 8


def _build(axes: Any, random: Random) -> Arguments:
    """The saved results come from the inputs as they will lie in memory."""
    arguments = dense.build_dense(axes, random)
    for name in ("q", "k", "v", "mask", "bias"):
        if name in arguments:
            arguments[name] = as_laid_out(arguments[name], axes[f"strides.{name}"])
    if axes["strides.v"].startswith(PART_OF):
        arguments["v"] = arguments["k"][..., : axes["Dv"]]
    out, lse = ascend_references.attention(**arguments)
    shape = [axes[name] for name in ("B", "Hq", "Sq", "Dv")]
    upstream = (random / "grad_out").normal(shape) if axes["values.grad_out"] != "constant" else np.full(shape, 0.03)
    upstream *= BEYOND_FLOAT16.get(axes["values.grad_out"], 1)
    return {"grad_out": from_bnsd(as_tensor(upstream, out.dtype), axes["layout"]), **arguments, "out": out, "lse": lse}


def _expect(**arguments: Any) -> list[BoundedResult]:
    problem, layout = dense.problem_of(arguments), arguments["layout"]
    grad_out, out = (to_bnsd(name, arguments[name], layout, problem.q.shape[1]) for name in ("grad_out", "out"))
    gradients = estimate_gradients(problem, grad_out, out, arguments["lse"])
    return [
        gradient.map(lambda x: from_bnsd(x, layout)).expected(name, out.dtype, _GROSS_SHARE, _GAIN_ROUNDINGS)
        for name, gradient in zip(("dq", "dk", "dv"), gradients)
    ]


_LONG_COLUMNS = {"B": 1, "Hkv": 1, "Hq": 1, "Skv": 2, "D": 4, "values.q": "flat", "values.grad_out": "constant"}

OPERATOR = Operator(
    ascend_references.attention_backward,
    axes=[
        *dense.dense_axes(),
        # Weights are not normalised again, so a huge score that is rounded to half precision has no finite bound.
        scores_axis(is_valid=lambda value, axes: value != "very_negative" or axes["dtype"] == "float32"),
        Choice(
            "values.grad_out",
            "the upstream gradient",
            ["normal", "constant", tuple(BEYOND_FLOAT16)],
            {"normal": 40, "constant": 8, "huge": 2, "tiny": 2},
            fits_the_dtype,
        ),
        strides_axis("grad_out", "expanded_all"),
        strides_axis("out", may_repeat=False),
        strides_axis("lse", may_repeat=False),
    ],
    build=_build,
    tolerance=Custom(_expect),
    cost=lambda axes: dense.dense_cost(axes) * 3 // 2,
    edge_cases=dense.dense_edges(
        *({"strides.grad_out": layout} for layout in ("expanded_all", "permuted")),
        {"strides.out": "permuted"},
        *({"Sq": 70, "dtype": "float16", f"strides.{name}": "far_inner"} for name in ("grad_out", "out")),
        {"strides.lse": "transposed"},
        *({"dtype": "bfloat16", "values.grad_out": size} for size in BEYOND_FLOAT16),
        # Enough tiles of 128 rows for a sum in bf16 to stall at half its value.
        _LONG_COLUMNS | {"Sq": 65_539, "dtype": "bfloat16"},
        _LONG_COLUMNS | {"Sq": 32_771, "dtype": "float16"},
        {"B": 1, "Hkv": 1, "Hq": 1, "Sq": 2, "Skv": 16_411, "D": 4, "values.q": "last_key"},
    ),
    invalid={**dense.INVALID, "an LSE for twice the queries": lambda given: {"lse": given["lse"].repeat(1, 1, 2)}},
    laws=[repeat("grad_out"), *dense.DENSE_LAWS],
    _details=Details(
        signature="grad_out, q, k, v, out, lse, as attention has them -> dq, dk, dv",
        # With one key that has all the weight, dq and dk nearly cancel, and their bounds would reject little.
        octave_base=OCTAVE_BASE | {"values.q": "normal"},
        npu_adapters=["fusion_attention_backward", "fusion_packed_attention_backward"],
        models=dense.MODELS,
        resampled_axes=("Sq", "Skv", "values.q", "law"),
        option_groups=[("layout", "heads")],
        notes=remark_on_align,
        workloads=dense.WORKLOADS,
        work=dense.dense_work,
    ),
)
