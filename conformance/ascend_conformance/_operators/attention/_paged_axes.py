"""The axes and the cost of a batch whose keys lie in pages, which several operators share."""

from collections.abc import Callable, Collection, Mapping

from ascend_conformance._model import lengths
from ascend_conformance._model.axes import Axis, Choice, Size
from ascend_conformance._model.case import Arguments
from ascend_conformance._model.case_axes import CaseAxes
from ascend_conformance._model.layouts import strides_axis
from ascend_conformance._model.values import cost_of_table
from ascend_conformance._operators._option_axes import only_with, optional
from ascend_conformance._operators._shared import ceil_div
from ascend_conformance._operators.attention._axes import request_cost, with_head_axes
from ascend_conformance._operators.attention._pages import FILLED_UP_TO, cache_elements

_SMALLEST_TILE = 16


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


CHUNKED = optional("cu_seqlens_q", "whether a request may have any number of queries", "given", odds=1)
CAUSAL_BY_DEFAULT = Choice(
    "causal", "whether keys past the diagonal are hidden", ["True", "False"], {"True": 12}, option="causal"
)
# These come after `CHUNKED`.
BATCH: list[Axis] = [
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
]
PAGE_VALUES: list[Axis] = [
    Choice("values.block_table", "the pages", ["ordered", ("shuffled", "highest"), "shared"], {"shuffled": 8}),
    Choice("values.unused", "spare slots and table entries", ["zeros", "stale", ("nan", "wild")], {"nan": 12}),
]
BATCH_STRIDES: list[Axis] = [
    strides_axis("block_table", may_repeat=False),
    strides_axis("kv_lengths", may_repeat=False),
    strides_axis("cu_seqlens_q", may_repeat=False, **only_with("cu_seqlens_q")),
]
INVALID_BATCHES: Mapping[str, Callable[[Arguments], Arguments]] = {
    "lengths for twice the requests": lambda given: {"kv_lengths": given["kv_lengths"].repeat(2)},
    "a block table with one axis": lambda given: {"block_table": given["block_table"][:, 0]},
}


def paged_cost(axes: CaseAxes, cost_of_request: Callable[[CaseAxes, int, int], int] = request_cost) -> int:
    """Estimates the cost of a case. `cost_of_request` is given the axes, and a request's queries and keys."""
    axes = with_head_axes(axes)
    batch = max(axes.size("B"), 1)
    page_size = axes.size("page_size")
    queries = ceil_div(axes.size("Tq"), batch)
    # Kernels take a page at a time, so a small one costs as much as a tile.
    keys = axes.size("Skv") * max(_SMALLEST_TILE // page_size, 1)
    page_elements = page_size * axes.size("Hkv") * (axes.size("D") + axes.size("Dv"))
    request = lengths.REQUEST_COST + axes.size("max_pages") + cost_of_request(axes, queries, keys) + page_elements // 4
    return batch * request + cost_of_table(cache_elements(axes), FILLED_UP_TO) // 4
