"""Attention over a paged KV cache, for decode and for chunked prefill."""

from collections.abc import Collection
from typing import TYPE_CHECKING, TypedDict

from torch import Tensor

import ascend_references
from ascend_conformance._declaration.declaration import Details, Operator
from ascend_conformance._model import lengths
from ascend_conformance._model.axes import Choice, Size
from ascend_conformance._model.case_axes import CaseAxes
from ascend_conformance._model.layouts import strides_axis
from ascend_conformance._model.values import (
    cost_of_table,
)
from ascend_conformance._operators._shared import ceil_div
from ascend_conformance._operators.attention._axes import (
    HEADS,
    SCORING,
    SINKS,
    only_with,
    optional,
    request_cost,
    value_strides,
)
from ascend_conformance._operators.attention._bounds import expect_requests
from ascend_conformance._operators.attention._edges import OCTAVE_BASE
from ascend_conformance._operators.attention._paged_edges import EDGES, MODELS, SERVING, WORKLOADS
from ascend_conformance._operators.attention._paged_laws import PAGED_LAWS
from ascend_conformance._operators.attention._pages import FILLED_UP_TO, build_paged, cache_elements
from ascend_conformance._operators.attention._values import SCORES, V_SIZE
from ascend_conformance._oracle.expected import (
    BoundedResult,
)
from ascend_conformance.tolerances import Custom
from ascend_references.internal import (
    paged_requests,
)

if TYPE_CHECKING:
    from typing_extensions import Unpack

_SMALLEST_TILE = 16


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


def _queries_must_equal(axes: CaseAxes, unsupported: Collection[str]) -> str | None:
    """Ties the queries to the requests in a decode, which has one for each, and in an empty batch."""
    return "B" if axes["B"] == 0 or axes["cu_seqlens_q"] == "none" else None


def _most_queries(axes: CaseAxes) -> int:
    """Gives the most queries that one request can have."""
    batch, total = axes.sizes("B", "Tq")
    if axes["values.lengths"] == "even" or axes["cu_seqlens_q"] == "none":
        return ceil_div(total, max(batch, 1))
    if lengths.may_be_empty(axes) or axes["values.lengths"] == "few_queries":
        return total
    # Each of the other requests has one at least.
    return total - max(batch - 1, 0)


def _fewest_keys(axes: CaseAxes) -> int:
    """Gives the smallest Skv. A request's keys include those of its queries, unless the recipe says otherwise."""
    if lengths.may_be_empty(axes) or axes["values.lengths"] == "few_keys":
        return 0
    return max(_most_queries(axes), 1)


def _pages_for_one(axes: CaseAxes) -> int:
    return ceil_div(axes.size("Skv"), axes.size("page_size"))


def _pages_for_all(axes: CaseAxes) -> int:
    return max(axes.size("B") * _pages_for_one(axes), 1)


def _cost(axes: CaseAxes) -> int:
    batch = max(axes.size("B"), 1)
    page_size = axes.size("page_size")
    queries = ceil_div(axes.size("Tq"), batch)
    # Kernels take a page at a time, so a small one costs as much as a tile.
    keys = axes.size("Skv") * max(_SMALLEST_TILE // page_size, 1)
    page_elements = page_size * axes.size("Hkv") * (axes.size("D") + axes.size("Dv"))
    request = lengths.REQUEST_COST + axes.size("max_pages") + request_cost(axes, queries, keys) + page_elements // 4
    return batch * request + cost_of_table(cache_elements(axes), FILLED_UP_TO) // 4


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
        optional("cu_seqlens_q", "whether a request may have any number of queries", "given", odds=1),
        optional("kv_start", "where the visible keys begin", ("random", "page_edge"), "all"),
        optional("k_scale", "whether the caches are int8, with k_scale and v_scale", "given", odds=3),
        lengths.lengths_axis("page_edges"),
        Size("B", "requests", typical_max=9),
        Size(
            "Tq",
            "queries in all",
            typical_max=129,
            at_least=lambda axes: 0 if lengths.may_be_empty(axes) else axes.size("B"),
            must_equal=_queries_must_equal,
        ),
        Size("Skv", "the most keys that a request has", typical_max=2049, at_least=_fewest_keys),
        Size("page_size", "slots in a page", typical_max=257, lowest=1),
        Size("max_pages", "the width of block_table", typical_max=9, at_least=_pages_for_one),
        Size("pages", "in the cache", typical_max=17, at_least=_pages_for_all),
        SCORES,
        V_SIZE,
        Choice("values.block_table", "the pages", ["ordered", ("shuffled", "highest"), "shared"], {"shuffled": 8}),
        Choice("values.unused", "spare slots and table entries", ["zeros", "stale", ("nan", "wild")], {"nan": 12}),
        strides_axis("q"),
        # A cache that repeats would copy what is unused into what is used.
        strides_axis("k_cache", may_repeat=False),
        value_strides("v_cache", "k_cache", may_repeat=False),
        strides_axis("block_table", may_repeat=False),
        strides_axis("kv_lengths", may_repeat=False),
        strides_axis("cu_seqlens_q", may_repeat=False, **only_with("cu_seqlens_q")),
        strides_axis("kv_start", may_repeat=False, **only_with("kv_start")),
        strides_axis("k_scale", may_repeat=False, **only_with("k_scale")),
        strides_axis("v_scale", may_repeat=False, **only_with("k_scale")),
    ],
    build=build_paged,
    tolerance=Custom(_expect),
    cost=_cost,
    edge_cases=EDGES,
    invalid={
        "KV heads that do not divide the query heads": lambda given: {
            name: given[name][:, :, :1].repeat(1, 1, given["q"].shape[1] + 1, 1) for name in ("k_cache", "v_cache")
        },
        "keys of another head size": lambda given: {"k_cache": given["k_cache"].repeat(1, 1, 1, 2)},
        "lengths for twice the requests": lambda given: {"kv_lengths": given["kv_lengths"].repeat(2)},
        "a block table with one axis": lambda given: {"block_table": given["block_table"][:, 0]},
    },
    laws=PAGED_LAWS,
    _details=Details(
        signature="q [Tq, Hq, D], k_cache [pages, page_size, Hkv, D], v_cache, block_table [B, max_pages], "
        "kv_lengths [B] -> out [Tq, Hq, Dv], lse [Tq, Hq]",
        octave_base=OCTAVE_BASE | SERVING,
        npu_adapters=["infer_paged_attention"],
        models=MODELS,
        resampled_axes=("Skv", "values.q", "values.lengths", "values.block_table", "values.unused", "law"),
        option_groups=[("k_scale", "v_scale")],
        workloads=WORKLOADS,
        work=_work,
    ),
)
