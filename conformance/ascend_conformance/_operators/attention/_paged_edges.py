"""The edge cases and model shapes of `paged_attention`."""

from ascend_conformance._model import lengths
from ascend_conformance._model.layouts import PART_OF
from ascend_conformance._operators._shared import Edge
from ascend_conformance._operators.attention._batch_edges import IN_USE
from ascend_conformance._operators.attention._edges import (
    LLAMA_3_8B,
    ONE_HEAD,
    QWEN_2_5_7B,
    WIDEST_WINDOW,
    long_edges,
    shared_edges,
)

_MOST_DECODED = 3


def _with_lengths(queries: int, keys: int) -> Edge:
    """Gives the axes for about so many queries and keys. A few queries become a decode, and more a chunked prefill."""
    edge: Edge = {"Skv": keys}
    if queries > _MOST_DECODED:
        edge |= {"cu_seqlens_q": "given", "Tq": queries}
        if keys < queries:
            edge["values.lengths"] = "few_keys"
    return edge


_PLAIN: Edge = {"B": 3, "Hkv": 2, "Hq": 4, "Skv": 40, "D": 16, "page_size": 16}
_CHUNKS: Edge = {"cu_seqlens_q": "given", "Tq": 70, "Skv": 150}
_WINDOW: Edge = {"window": "given", "left": 17, "right": 0}
_MLA: Edge = {"Hkv": 1, "D": 576, "Dv": 512, "dtype": "bfloat16", "strides.v_cache": PART_OF + "k_cache"}
_AS_WIDE_AS_MLA: Edge = _MLA | {"Hkv": 2, "strides.v_cache": "contiguous", "page_size": 40}
_CHANGES: list[Edge] = [
    # The smallest case, and sizes that end inside a tile.
    ONE_HEAD | {"Skv": 1, "D": 1, "page_size": 1},
    {"Hq": 10, "D": 24, "Dv": 40, "values.q": "any_key", "scale": "0.37"},
    {"Hkv": 3, "Hq": 21, "Skv": 129, "D": 60, "dtype": "float16", "values.q": "last_key"},
    # Lengths just before, at and just after the end of a page.
    *(
        {"B": 6, "Skv": 300, "page_size": size, "values.lengths": "page_edges", "values.q": "tile_edge"}
        for size in (7, 128)
    ),
    # Requests without queries or keys, and one long request among short ones.
    *(Edge({"B": 5, "values.lengths": recipe}) for recipe in lengths.EMPTY),
    *(
        {"B": 5, "values.lengths": recipe, **_CHUNKS}
        for recipe in (*lengths.EMPTY, "few_keys", "few_queries", "one_long")
    ),
    # A diagonal or a window that is off by one, and the narrowest and the widest window.
    *({"values.q": aim, **_CHUNKS} for aim in ("diagonal", "hidden_key")),
    *(
        {"Skv": 300, "values.q": aim, **_WINDOW, **form}
        for aim in ("window_edge", "hidden_key")
        for form in ({}, _CHUNKS)
    ),
    {"window": "given", "left": 0, "right": 3},
    WIDEST_WINDOW,
    # A kv_start that is off by one, or that leaves no key.
    *({"Skv": 200, "kv_start": "random", "values.q": aim} for aim in ("first_key", "hidden_key")),
    {"kv_start": "all", "strides.kv_start": "stepped", **_CHUNKS},
    # Spare table entries that name other pages or none, and pages that requests share.
    *(Edge({"values.unused": recipe}) for recipe in ("stale", "wild")),
    {"values.block_table": "shared", "Skv": 100},
    # Caches in int8.
    {"k_scale": "given", "dtype": "bfloat16"},
    {"k_scale": "given", "Dv": 8, "strides.k_scale": "transposed", "strides.v_scale": "padded", **_CHUNKS},
    # Scores that overflow exp, or that are below a finite stand-in for -inf.
    *({"Skv": 150, "values.q": level, "dtype": "bfloat16"} for level in ("large", "negative", "rising")),
    *(Edge({"values.q": "very_negative", "dtype": dtype}) for dtype in ("float32", "float16")),
    {"Skv": 2500, "page_size": 128, "values.q": "very_negative"},
    # The order in which scale and softcap are applied.
    {"softcap": "3", "values.q": "sharp", "scale": "1"},
    # A sink in a request that has no key.
    {"values.lengths": "empty_last", "sinks": "normal", "strides.sinks": "stepped"},
    # Enough keys for a kernel to split them. The sink must count once, and some parts are empty.
    {"Skv": 2500, "page_size": 128, "sinks": "normal", "values.q": "any_key", "law": "alone"},
    {"Skv": 2500, "page_size": 128, "values.lengths": "empty_first", **_WINDOW},
    # Strides.
    *(Edge({f"strides.{name}": layout}) for name in ("q", "k_cache", "v_cache") for layout in ("permuted", "stepped")),
    {"strides.block_table": "padded"},
    {"strides.block_table": "transposed"},
    {"strides.kv_lengths": "stepped"},
    {"strides.cu_seqlens_q": "stepped", **_CHUNKS},
    {"out": "given", "strides.out": "permuted"},
    # The laws.
    *({"Skv": 200, "dtype": "bfloat16", "law": law} for law in ("alone", "repeat", "split", "unused")),
    {"values.unused": "zeros", "law": "unused"},
    {"Skv": 200, "law": "freed", **_WINDOW},
    # Empty tensors.
    {"B": 0},
    *({"Skv": 0, "max_pages": width, "values.lengths": "empty_first"} for width in (0, 1)),
    # Wide heads, which fill on-chip memory.
    *({"D": 256, "dtype": dtype} for dtype in ("float32", "float16")),
    {"B": 2, "Hq": 5, **_MLA},
    _AS_WIDE_AS_MLA,
    _AS_WIDE_AS_MLA | {"D": 520, "k_scale": "given"},
    # Offsets past 32 bits, from the number of a page or of a slot.
    {"Hkv": 1, "pages": 2**23 + 9, "values.block_table": "highest", "dtype": "float16"},
    {"values.block_table": "highest", "dtype": "float16", "strides.v_cache": "far"},
    {"Skv": 150, "page_size": 128, "dtype": "float16", "strides.k_cache": "far_second"},
    {"Skv": 150, "page_size": 128, "dtype": "float16", "strides.v_cache": "far_second"},
    *shared_edges(_with_lengths, ["q", "k_cache", "v_cache"], sinks="normal"),
    # The options meet where the keys are split.
    {"Skv": 1100, "kv_start": "random", "sinks": "normal", "k_scale": "given"},
    # Rows that are long enough for a sum in half precision to stall.
    *(
        ONE_HEAD | {"Hq": 16, "Skv": 32_771, "D": 4, "page_size": 128, "values.q": "faint_tail", "dtype": dtype}
        for dtype in ("bfloat16", "float16")
    ),
    # More heads in all than a grid may have programs.
    {"B": 257, "Hkv": 1, "Hq": 256, "Skv": 1, "D": 2, "dtype": "float16"},
    # Chunked prefill at sizes that every version of the vendor's operator takes.
    _CHUNKS | {"Hq": 2, "D": 128, "page_size": 128, "dtype": "bfloat16", "values.q": "diagonal"},
    _CHUNKS | {"Hq": 4, "D": 128, "page_size": 128, "dtype": "bfloat16", "values.q": "hidden_key"},
    _CHUNKS | {"Hq": 2, "D": 128, "page_size": 128, "dtype": "float16", "values.q": "any_key"},
    *long_edges(lambda queries, keys: _with_lengths(queries, keys) | {"page_size": 128}, sinks="normal"),
]
# The first has even lengths and pages in order, so that a failure in it is easy to read.
EDGES: list[Edge] = [_PLAIN | {"pages": 20, "max_pages": 5}, *(_PLAIN | IN_USE | change for change in _CHANGES)]

SERVING: Edge = {"page_size": 128, "values.block_table": "shuffled"}
MODELS: list[Edge] = [
    SERVING | IN_USE | LLAMA_3_8B | {"B": 4, "Skv": 2100},
    SERVING | IN_USE | QWEN_2_5_7B | {"B": 3, "Skv": 700, "cu_seqlens_q": "given", "Tq": 130},
    SERVING | IN_USE | _MLA | {"B": 2, "Hq": 128, "Skv": 1100},
]
WORKLOADS: dict[str, Edge] = {
    "Llama 3 8B decode": SERVING | LLAMA_3_8B | {"B": 16, "Skv": 4096},
    "Qwen2.5 7B chunked prefill": SERVING | QWEN_2_5_7B | {"B": 4, "Skv": 4096, "cu_seqlens_q": "given", "Tq": 2048},
    "DeepSeek-V3 MLA decode": SERVING | _MLA | {"B": 16, "Hq": 128, "Skv": 4096},
}
