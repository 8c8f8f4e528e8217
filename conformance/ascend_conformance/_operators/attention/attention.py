from collections.abc import Sequence
from typing import Any

from torch import Tensor

import ascend_references
from ascend_conformance import Operator
from ascend_conformance._declaration.declaration import Details
from ascend_conformance._model.case import Arguments
from ascend_conformance._model.random import Random
from ascend_conformance._operators.attention import _dense as dense
from ascend_conformance._operators.attention import _laws as laws
from ascend_conformance._operators.attention._axes import SINKS, remark_on_align
from ascend_conformance._operators.attention._bounds import estimate
from ascend_conformance._operators.attention._edges import OCTAVE_BASE
from ascend_conformance._operators.attention._values import scores_axis
from ascend_conformance._oracle.expected import BoundedResult
from ascend_conformance._oracle.laws import FollowUp, Results, repeat
from ascend_conformance.tolerances import Custom
from ascend_references.blocks import from_bnsd, to_bnsd


def _expect(**arguments: Any) -> list[BoundedResult]:
    out, lse = estimate(dense.problem_of(arguments))
    out = out.map(lambda x: from_bnsd(x, arguments["layout"]))
    return [out.expected("out", arguments["q"].dtype), lse.expected("lse", arguments["q"].dtype)]


def _can_split(axes: Any) -> bool:
    is_aligned = axes["causal"] == "False" or (axes["align"] == "bottom_right" and axes["Skv"] > axes["Sq"])
    return bool(is_aligned and axes["window"] == "none" and axes["Skv"] > 1 and axes["B"] and axes["Sq"])


def _split(given: Arguments, random: Random) -> FollowUp:
    """Under a causal mask, the first part is a prefix that every query sees."""
    layout, axis = given["layout"], given["layout"].index("S")
    keys = given["k"].shape[axis]
    cut = 1 + int(random.below(keys - (given["q"].shape[axis] if given["causal"] else 1), [1])[0])
    calls = [given | {"causal": False, "sinks": None}, dict(given)]
    for call, span in zip(calls, ((0, cut), (cut, keys - cut))):
        call |= {name: given[name].narrow(axis, *span) for name in "kv"}
        call |= {n: given[n].narrow(-1, *span) for n in ("mask", "bias") if n in given and given[n].shape[-1] > 1}

    def merge(parts: Sequence[Results]) -> tuple[Tensor, Tensor]:
        out, lse = laws.merge_tokens([[to_bnsd("out", out, layout, lse.shape[1]), lse] for out, lse in parts])
        return from_bnsd(out, layout), lse

    return FollowUp(calls, merge=merge)


_LONG_ROWS = {"B": 1, "Hkv": 1, "Hq": 1, "Sq": 16, "D": 4, "values.q": "faint_tail"}

OPERATOR = Operator(
    ascend_references.attention,
    axes=[*dense.dense_axes("lowest"), *SINKS, scores_axis()],
    build=dense.build_dense,
    tolerance=Custom(_expect),
    cost=dense.dense_cost,
    edge_cases=dense.dense_edges(
        {"Sq": 9, "Skv": 4, "causal": "True", "sinks": "normal", "strides.sinks": "stepped"},
        {"Hq": 6, "sinks": "extreme", "softcap": "30"},
        {"Skv": 200, "bias": "lowest"},
        {"Sq": 19, "causal": "True", "values.q": "very_negative", "dtype": "float16"},
        {"Sq": 2, "Skv": 300, "causal": "True", "law": "split"},
        {"law": "split"},
        {"out": "given", "strides.out": "permuted"},
        *(_LONG_ROWS | {"Skv": 32_771, "dtype": dtype} for dtype in ("bfloat16", "float16")),
        _LONG_ROWS | {"Sq": 1, "Skv": 131_075, "values.q": "last_key"},
        _LONG_ROWS | {"Sq": 4, "Skv": 20_011, "values.q": "normal", "mask": "padding"},
        _LONG_ROWS | {"Sq": 8300, "Skv": 3, "values.q": "normal"},
        sinks="normal",
    ),
    invalid=dense.INVALID,
    laws=[
        repeat("q"),
        *dense.DENSE_LAWS,
        laws.split(_split, ["Skv"], _can_split, needs={"causal": "False", "sinks": "none"}),
    ],
    _details=Details(
        signature="q [B, Hq, Sq, D], k [B, Hkv, Skv, D], v [B, Hkv, Skv, Dv] -> out [B, Hq, Sq, Dv], lse [B, Hq, Sq]",
        octave_base=OCTAVE_BASE,
        npu_adapters=["fusion_attention", "infer_attention"],
        models=dense.MODELS,
        resampled_axes=("Sq", "Skv", "values.q", "law"),
        option_groups=[("layout", "heads")],
        notes=remark_on_align,
        workloads=dense.WORKLOADS,
        work=dense.dense_work,
    ),
)
