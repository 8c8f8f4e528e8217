"""Attention over a paged KV cache, for decode and for chunked prefill."""

from typing import TYPE_CHECKING, TypedDict

from torch import Tensor

import ascend_references
from ascend_conformance._declaration.declaration import Details, Operator
from ascend_conformance._model.layouts import strides_axis
from ascend_conformance._operators._option_axes import only_with, optional
from ascend_conformance._operators.attention._axes import HEADS, SCORING, SINKS, value_strides
from ascend_conformance._operators.attention._batches import PAGED_BATCH
from ascend_conformance._operators.attention._bounds import expect_requests
from ascend_conformance._operators.attention._edges import OCTAVE_BASE
from ascend_conformance._operators.attention._paged_axes import (
    BATCH,
    BATCH_STRIDES,
    CHUNKED,
    INVALID_BATCHES,
    PAGE_VALUES,
    paged_cost,
)
from ascend_conformance._operators.attention._paged_edges import EDGES, MODELS, SERVING, WORKLOADS
from ascend_conformance._operators.attention._paged_laws import PAGED_LAWS
from ascend_conformance._operators.attention._pages import build_paged
from ascend_conformance._operators.attention._values import SCORES, V_SIZE
from ascend_conformance._oracle.expected import BoundedResult
from ascend_conformance.tolerances import Custom
from ascend_references.internal import paged_requests

if TYPE_CHECKING:
    from typing_extensions import Unpack


class _Arguments(TypedDict, total=False):
    q: Tensor
    k_cache: Tensor
    v_cache: Tensor
    block_table: Tensor
    kv_lengths: Tensor
    scale: float | None
    cu_seqlens_q: Tensor
    window: tuple[int, int] | None
    softcap: float | None
    sinks: Tensor | None
    kv_start: Tensor
    k_scale: Tensor
    v_scale: Tensor


def _expect(**given: "Unpack[_Arguments]") -> list[BoundedResult]:
    value_width = given["v_cache"].shape[-1]
    return expect_requests(paged_requests(**given), given["q"], value_width, is_quantised="k_scale" in given)


def _work(**given: "Unpack[_Arguments]") -> tuple[int, int]:
    """Counts the operations and the bytes of a call, for `bench`. Keys count in the dtype in which they are stored."""
    cache_dtype = given["k_cache"].dtype
    is_v_part_of_k = given["v_cache"].data_ptr() == given["k_cache"].data_ptr()
    operations = 0
    moved_bytes = 0
    for _, problem in paged_requests(**given):
        k = problem.k.to("meta", cache_dtype)
        v = problem.v.to("meta", cache_dtype)
        cost = ascend_references.attention_cost(problem.q, k, v, causal=True, window=given["window"])
        operations += cost.operations
        moved_bytes += cost.bytes_read + cost.bytes_written
        if is_v_part_of_k:
            moved_bytes -= v.nbytes
    return operations, moved_bytes


OPERATOR = Operator(
    ascend_references.paged_attention,
    axes=[
        *HEADS,
        *SCORING,
        *SINKS,
        CHUNKED,
        optional("kv_start", "where the visible keys begin", ("random", "page_edge"), "all"),
        optional("k_scale", "whether the caches are int8, with k_scale and v_scale", "given", odds=3),
        *BATCH,
        SCORES,
        V_SIZE,
        *PAGE_VALUES,
        strides_axis("q"),
        # A cache that repeats would copy what is unused into what is used.
        strides_axis("k_cache", may_repeat=False),
        value_strides("v_cache", "k_cache", may_repeat=False),
        *BATCH_STRIDES,
        strides_axis("kv_start", may_repeat=False, **only_with("kv_start")),
        strides_axis("k_scale", may_repeat=False, **only_with("k_scale")),
        strides_axis("v_scale", may_repeat=False, **only_with("k_scale")),
    ],
    build=build_paged,
    tolerance=Custom(_expect),
    cost=paged_cost,
    edge_cases=EDGES,
    invalid={
        "KV heads that do not divide the query heads": lambda given: {
            name: given[name][:, :, :1].repeat(1, 1, given["q"].shape[1] + 1, 1) for name in ("k_cache", "v_cache")
        },
        "keys of another head size": lambda given: {"k_cache": given["k_cache"].repeat(1, 1, 1, 2)},
        **INVALID_BATCHES,
    },
    laws=PAGED_LAWS,
    _details=Details(
        signature="q [Tq, Hq, D], k_cache [pages, page_size, Hkv, D], v_cache, block_table [B, max_pages], "
        "kv_lengths [B] -> out [Tq, Hq, Dv], lse [Tq, Hq]",
        batch=PAGED_BATCH,
        octave_base=OCTAVE_BASE | SERVING,
        npu_adapters=["infer_paged_attention"],
        models=MODELS,
        resampled_axes=("Skv", "values.q", "values.lengths", "values.block_table", "values.unused", "law"),
        option_groups=[("k_scale", "v_scale")],
        workloads=WORKLOADS,
        work=_work,
    ),
)
