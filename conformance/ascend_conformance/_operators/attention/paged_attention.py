from typing import Any

import ascend_references
from ascend_conformance import Operator
from ascend_conformance._declaration.declaration import Details
from ascend_conformance._model import lengths
from ascend_conformance._model.axes import Choice, Size
from ascend_conformance._model.layouts import PART_OF, strides_axis
from ascend_conformance._model.values import cost_of_table
from ascend_conformance._operators.attention import _axes as shared
from ascend_conformance._operators.attention._bounds import expect_requests
from ascend_conformance._operators.attention._edges import OCTAVE_BASE, long_edges, shared_edges
from ascend_conformance._operators.attention._paged_laws import PAGED_LAWS
from ascend_conformance._operators.attention._pages import FILLED_UP_TO, build_paged, cache_elements
from ascend_conformance._operators.attention._values import V_SIZE, scores_axis
from ascend_conformance._oracle.expected import BoundedResult
from ascend_conformance.tolerances import Custom
from ascend_references.blocks import paged_requests


def _most_queries(axes: Any) -> int:
    if axes["values.lengths"] == "even" or axes["cu_seqlens_q"] == "none":
        return int(-(-axes["Tq"] // max(axes["B"], 1)))
    has_empty_requests = lengths.may_be_empty(axes) or axes["values.lengths"] == "few_queries"
    return int(axes["Tq"] - (0 if has_empty_requests else max(axes["B"] - 1, 0)))


def _fewest_keys(axes: Any) -> int:
    return 0 if lengths.may_be_empty(axes) or axes["values.lengths"] == "few_keys" else max(_most_queries(axes), 1)


def _pages_for_one(axes: Any) -> int:
    return int(-(-axes["Skv"] // axes["page_size"]))


def _cost(axes: Any) -> int:
    # Kernels take a page at a time, so a small one costs as much as a larger one.
    keys, batch = axes["Skv"] * max(16 // axes["page_size"], 1), max(axes["B"], 1)
    request = lengths.REQUEST_COST + axes["max_pages"] + shared.request_cost(axes, -(-axes["Tq"] // batch), keys)
    one_page = axes["page_size"] * axes["Hkv"] * (axes["D"] + axes["Dv"])
    return int(batch * (request + one_page // 4) + cost_of_table(cache_elements(axes), FILLED_UP_TO) // 4)


def _expect(**given: Any) -> list[BoundedResult]:
    return expect_requests(paged_requests(**given), given["q"], given["v_cache"].shape[-1], "k_scale" in given)


def _work(**given: Any) -> tuple[int, int]:
    """Keys are counted as the cache stores them, and values not again where they are a view of the keys."""
    k_cache, v_cache, operations, moved = given["k_cache"], given["v_cache"], 0, 0
    for _, problem in paged_requests(**given):
        k, v = (x.to("meta", k_cache.dtype) for x in (problem.k, problem.v))
        cost = ascend_references.attention_cost(problem.q, k, v, causal=True, window=given["window"])
        operations += cost.operations
        moved += cost.bytes_read + cost.bytes_written - v.nbytes * (v_cache.data_ptr() == k_cache.data_ptr())
    return operations, moved


def _lengths(queries: int, keys: int) -> dict[str, Any]:
    """A few queries are decoded one at a time."""
    chunks = {"cu_seqlens_q": "given", "Tq": queries, **({"values.lengths": "few_keys"} if keys < queries else {})}
    return {"Skv": keys, **(chunks if queries > 3 else {})}


_PLAIN: dict[str, Any] = {"B": 3, "Hkv": 2, "Hq": 4, "Skv": 40, "D": 16, "page_size": 16}
_REAL: dict[str, Any] = {"values.lengths": "ragged", "values.block_table": "shuffled", "values.unused": "nan"}
_ONE: dict[str, Any] = {"B": 1, "Hkv": 1, "Hq": 1}
_CHUNKS = {"cu_seqlens_q": "given", "Tq": 70, "Skv": 150}
_WINDOW = {"window": "given", "left": 17, "right": 0}
_MLA = {"Hkv": 1, "D": 576, "Dv": 512, "dtype": "bfloat16", "strides.v_cache": PART_OF + "k_cache"}
_EDGES: list[dict[str, Any]] = [
    _ONE | {"Skv": 1, "D": 1, "page_size": 1},
    {"Hq": 10, "D": 24, "Dv": 40, "values.q": "any_key", "scale": "0.37"},
    {"Hkv": 3, "Hq": 21, "Skv": 129, "D": 60, "dtype": "float16", "values.q": "last_key"},
    *(
        {"B": 6, "Skv": 300, "page_size": size, "values.lengths": "page_edges", "values.q": "tile_edge"}
        for size in (7, 128)
    ),
    *({"B": 5, "values.lengths": recipe} for recipe in lengths.EMPTY),
    *(
        {"B": 5, "values.lengths": recipe, **_CHUNKS}
        for recipe in (*lengths.EMPTY, "few_keys", "few_queries", "one_long")
    ),
    *({"values.q": aim, **_CHUNKS} for aim in ("diagonal", "hidden_key")),
    *(
        {"Skv": 300, "values.q": aim, **_WINDOW, **form}
        for aim in ("window_edge", "hidden_key")
        for form in ({}, _CHUNKS)
    ),
    {"window": "given", "left": 0, "right": 3},
    {"window": "given", "left": 2**31 - 1, "right": 2**31 - 1},
    *({"Skv": 200, "kv_start": "random", "values.q": aim} for aim in ("first_key", "hidden_key")),
    {"kv_start": "all", "strides.kv_start": "stepped", **_CHUNKS},
    *({"values.unused": recipe} for recipe in ("stale", "wild")),
    {"values.block_table": "shared", "Skv": 100},
    {"k_scale": "given", "dtype": "bfloat16"},
    {"k_scale": "given", "Dv": 8, "strides.k_scale": "transposed", "strides.v_scale": "padded", **_CHUNKS},
    *({"Skv": 150, "values.q": level, "dtype": "bfloat16"} for level in ("large", "negative", "rising")),
    *({"values.q": "very_negative", "dtype": dtype} for dtype in ("float32", "float16")),
    {"softcap": "3", "values.q": "sharp", "scale": "1"},
    {"values.lengths": "empty_last", "sinks": "normal", "strides.sinks": "stepped"},
    {"Skv": 2500, "page_size": 128, "sinks": "normal", "values.q": "any_key", "law": "alone"},
    {"Skv": 2500, "page_size": 128, "values.lengths": "empty_first", **_WINDOW},
    *({f"strides.{name}": layout} for name in ("q", "k_cache", "v_cache") for layout in ("permuted", "stepped")),
    {"strides.block_table": "padded"},
    {"strides.block_table": "transposed"},
    {"strides.kv_lengths": "stepped"},
    {"strides.cu_seqlens_q": "stepped", **_CHUNKS},
    {"out": "given", "strides.out": "permuted"},
    *({"Skv": 200, "dtype": "bfloat16", "law": law} for law in ("alone", "repeat", "split", "unused")),
    {"values.unused": "zeros", "law": "unused"},
    {"Skv": 200, "law": "freed", **_WINDOW},
    {"B": 0},
    *({"Skv": 0, "max_pages": width, "values.lengths": "empty_first"} for width in (0, 1)),
    *({"D": 256, "dtype": dtype} for dtype in ("float32", "float16")),
    {"B": 2, "Hq": 5, **_MLA},
    *(
        {**_MLA, "Hkv": 2, "strides.v_cache": "contiguous", "page_size": 40, **more}
        for more in ({}, {"D": 520, "k_scale": "given"})
    ),
    {"Hkv": 1, "pages": 2**23 + 9, "values.block_table": "highest", "dtype": "float16"},
    {"values.block_table": "highest", "dtype": "float16", "strides.v_cache": "far"},
    {"Skv": 150, "page_size": 128, "dtype": "float16", "strides.k_cache": "far_second"},
    {"Skv": 150, "page_size": 128, "dtype": "float16", "strides.v_cache": "far_second"},
    *shared_edges(_lengths, ["q", "k_cache", "v_cache"], sinks="normal"),
    {"Skv": 1100, "kv_start": "random", "sinks": "normal", "k_scale": "given"},
    *(
        _ONE | {"Hq": 16, "Skv": 32_771, "D": 4, "page_size": 128, "values.q": "faint_tail", "dtype": dtype}
        for dtype in ("bfloat16", "float16")
    ),
    {"B": 257, "Hkv": 1, "Hq": 256, "Skv": 1, "D": 2, "dtype": "float16"},
    # Chunked prefill at sizes that every version of the vendor's operator takes.
    *(
        _CHUNKS | {"Hq": 2 * group, "D": 128, "page_size": 128, "dtype": dtype, "values.q": aim}
        for group, dtype, aim in ((1, "bfloat16", "diagonal"), (2, "bfloat16", "hidden_key"), (1, "float16", "any_key"))
    ),
    *long_edges(lambda queries, keys: _lengths(queries, keys) | {"page_size": 128}, sinks="normal"),
]
_SERVING: dict[str, Any] = {"page_size": 128, "values.block_table": "shuffled"}

OPERATOR = Operator(
    ascend_references.paged_attention,
    axes=[
        *shared.HEADS,
        *shared.SCORING,
        *shared.SINKS,
        shared.optional("cu_seqlens_q", "whether a request may have any number of queries", "given", odds=1),
        shared.optional("kv_start", "where the visible keys begin", ("random", "page_edge"), "all"),
        shared.optional("k_scale", "whether the caches are int8, with k_scale and v_scale", "given", odds=3),
        lengths.lengths_axis("page_edges"),
        Size("B", "requests", typical_max=9),
        Size(
            "Tq",
            "queries in all",
            typical_max=129,
            at_least=lambda axes: 0 if lengths.may_be_empty(axes) else axes["B"],
            must_equal=lambda axes, absent: None if axes["B"] and axes["cu_seqlens_q"] != "none" else "B",
        ),
        Size("Skv", "the most keys that a request has", typical_max=2049, at_least=_fewest_keys),
        Size("page_size", "slots in a page", typical_max=257, lowest=1),
        Size("max_pages", "the width of block_table", typical_max=9, at_least=_pages_for_one),
        Size("pages", "in the cache", typical_max=17, at_least=lambda axes: max(axes["B"] * _pages_for_one(axes), 1)),
        scores_axis(),
        V_SIZE,
        Choice("values.block_table", "the pages", ["ordered", ("shuffled", "highest"), "shared"], {"shuffled": 8}),
        Choice("values.unused", "spare slots and table entries", ["zeros", "stale", ("nan", "wild")], {"nan": 12}),
        strides_axis("q"),
        # A cache that repeats would copy what is unused into what is used.
        strides_axis("k_cache", may_repeat=False),
        shared.value_strides("v_cache", "k_cache", may_repeat=False),
        *(strides_axis(name, may_repeat=False) for name in ("block_table", "kv_lengths")),
        *(strides_axis(name, may_repeat=False, **shared.given(name)) for name in ("cu_seqlens_q", "kv_start")),
        *(strides_axis(name, may_repeat=False, **shared.given("k_scale")) for name in ("k_scale", "v_scale")),
    ],
    build=build_paged,
    tolerance=Custom(_expect),
    cost=_cost,
    edge_cases=[_PLAIN | edge for edge in ({"pages": 20, "max_pages": 5}, *(_REAL | edge for edge in _EDGES))],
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
        "kv_lengths [B]"
        " -> out [Tq, Hq, Dv], lse [Tq, Hq]",
        octave_base=OCTAVE_BASE | _SERVING,
        npu_adapters=["infer_paged_attention"],
        models=[
            _SERVING | _REAL | shared.LLAMA_3_8B | {"B": 4, "Skv": 2100},
            _SERVING | _REAL | shared.QWEN_2_5_7B | {"B": 3, "Skv": 700, "cu_seqlens_q": "given", "Tq": 130},
            _SERVING | _REAL | _MLA | {"B": 2, "Hq": 128, "Skv": 1100},
        ],
        resampled_axes=("Skv", "values.q", "values.lengths", "values.block_table", "values.unused", "law"),
        option_groups=[("k_scale", "v_scale")],
        workloads={
            "Llama 3 8B decode": _SERVING | shared.LLAMA_3_8B | {"B": 16, "Skv": 4096},
            "Qwen2.5 7B chunked prefill": _SERVING
            | shared.QWEN_2_5_7B
            | {"B": 4, "Skv": 4096, "cu_seqlens_q": "given", "Tq": 2048},
            "DeepSeek-V3 MLA decode": _SERVING | _MLA | {"B": 16, "Hq": 128, "Skv": 4096},
        },
        work=_work,
    ),
)
