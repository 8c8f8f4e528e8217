"""Attention over a padded batch."""

from collections.abc import Sequence
from typing import TYPE_CHECKING

from torch import Tensor

import ascend_references
from ascend_conformance._declaration.declaration import Details, Operator
from ascend_conformance._model.case import Arguments
from ascend_conformance._model.case_axes import CaseAxes
from ascend_conformance._model.random import Random
from ascend_conformance._operators._sequences import pick_below
from ascend_conformance._operators._shared import Edge
from ascend_conformance._operators.attention import _laws as laws
from ascend_conformance._operators.attention._axes import SINKS, notes_on_align
from ascend_conformance._operators.attention._batches import DENSE_BATCH
from ascend_conformance._operators.attention._bounds import estimate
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
from ascend_conformance._operators.attention._values import SCORES
from ascend_conformance._oracle.expected import BoundedResult
from ascend_conformance._oracle.laws import FollowUp, Results, repeat
from ascend_conformance.tolerances import Custom
from ascend_references.internal import ScoreOptions, dense_problem, from_bnsd, to_bnsd

if TYPE_CHECKING:
    from typing_extensions import Unpack


def _expect(
    q: Tensor, k: Tensor, v: Tensor, *, layout: str, heads: int | None, **options: "Unpack[ScoreOptions]"
) -> list[BoundedResult]:
    out, lse = estimate(dense_problem(q, k, v, layout=layout, heads=heads, **options))
    out = out.map(lambda tensor: from_bnsd(tensor, layout))
    return [out.expected("out", q.dtype), lse.expected_lse(q.dtype)]


def _can_split(axes: CaseAxes) -> bool:
    """Says whether the keys can be cut in two so that every query sees all of the first part."""
    batch, queries, keys = axes.sizes("B", "Sq", "Skv")
    if batch == 0 or queries == 0 or keys < 2 or axes["window"] != "none":
        return False
    return axes["causal"] == "False" or (axes["align"] == "bottom_right" and keys > queries)


def _on_keys(given: Arguments, start: int, stop: int) -> Arguments:
    """Gives the arguments for the keys from `start` to `stop` only."""
    call = dict(given)
    for name in ("k", "v"):
        call[name] = given[name].narrow(given["layout"].index("S"), start, stop - start)
    for name in ("mask", "bias"):
        if name in given and given[name].shape[-1] > 1:
            call[name] = given[name][..., start:stop]
    return call


def _split(given: Arguments, random: Random) -> FollowUp:
    """Runs two parts of the keys and merges the results. Under a causal mask, every query sees the whole first part."""
    layout = given["layout"]
    token_axis = layout.index("S")
    keys = given["k"].shape[token_axis]
    fewest_later_keys = given["q"].shape[token_axis] if given["causal"] else 1
    cut = 1 + pick_below(keys - fewest_later_keys, random)
    # The sink must count only once.
    first = _on_keys(given, 0, cut) | {"causal": False, "sinks": None}
    second = _on_keys(given, cut, keys)

    def merge(parts: Sequence[Results]) -> tuple[Tensor, Tensor]:
        out, lse = laws.merge_tokens([[to_bnsd("out", out, layout, lse.shape[1]), lse] for out, lse in parts])
        return from_bnsd(out, layout), lse

    return FollowUp([first, second], merge=merge)


_LONG_ROWS: Edge = ONE_HEAD | {"Sq": 16, "D": 4, "values.q": "faint_tail"}
_EDGES: list[Edge] = [
    # Sinks: in rows that see no key, and past the softcap, which must not apply to them.
    {"Sq": 9, "Skv": 4, "causal": "True", "sinks": "normal", "strides.sinks": "stepped"},
    {"Hq": 6, "sinks": "extreme", "softcap": "30"},
    # Visible scores that are as low as a finite stand-in for -inf.
    {"Skv": 200, "bias": "lowest"},
    {"Sq": 19, "causal": "True", "values.q": "very_negative", "dtype": "float16"},
    # An LSE with which parts can be merged.
    {"Sq": 2, "Skv": 300, "causal": "True", "law": "split"},
    {"law": "split"},
    # The caller's buffer for the result.
    {"out": "given", "strides.out": "permuted"},
    # Rows that are long enough for a sum in half precision to stall, and for a kernel to split them.
    *(_LONG_ROWS | {"Skv": 32_771, "dtype": dtype} for dtype in ("bfloat16", "float16")),
    _LONG_ROWS | {"Sq": 1, "Skv": 131_075, "values.q": "last_key"},
    _LONG_ROWS | {"Sq": 4, "Skv": 20_011, "values.q": "normal", "mask": "padding"},
    # Many tiles of queries.
    _LONG_ROWS | {"Sq": 8300, "Skv": 3, "values.q": "normal"},
]

OPERATOR = Operator(
    ascend_references.attention,
    axes=[*dense_axes("lowest"), *SINKS, SCORES],
    build=build_dense,
    tolerance=Custom(_expect),
    cost=dense_cost,
    edge_cases=dense_edges(_EDGES, sinks="normal"),
    invalid=INVALID,
    laws=[
        repeat("q"),
        *DENSE_LAWS,
        laws.split(_split, ["Skv"], _can_split, needs={"causal": "False", "sinks": "none"}),
    ],
    _details=Details(
        signature="q [B, Hq, Sq, D], k [B, Hkv, Skv, D], v [B, Hkv, Skv, Dv] -> out [B, Hq, Sq, Dv], lse [B, Hq, Sq]",
        batch=DENSE_BATCH,
        octave_base=OCTAVE_BASE,
        npu_adapters=["fusion_attention", "infer_attention"],
        models=MODELS,
        resampled_axes=("Sq", "Skv", "values.q", "law"),
        option_groups=[("layout", "heads")],
        notes=notes_on_align,
        workloads=WORKLOADS,
        work=dense_work,
    ),
)
