"""The edge cases and model shapes of `lightning_indexer`."""

from ascend_conformance._operators._shared import Edge
from ascend_conformance._operators.attention._batch_edges import CHUNKS, DRAFTS, IN_USE, ONE_HEAD, batch_edges
from ascend_conformance._operators.attention._paged_edges import SERVING

_PLAIN: Edge = {"B": 3, "H": 4, "Skv": 40, "D": 16, "page_size": 16, "top_k": 10}
_DEEPSEEK: Edge = SERVING | {"H": 64, "D": 128, "top_k": 2048, "dtype": "bfloat16"}
_LONG: Edge = SERVING | {"B": 2, "Skv": 4500, "D": 8}
_CROWDED: Edge = _LONG | {"Skv": 17_000, "H": 2, "values.weights": "positive"}
_CHANGES: list[Edge] = [
    # The smallest case, and sizes that end inside a tile.
    ONE_HEAD | {"Skv": 2, "D": 1, "page_size": 1, "top_k": 1},
    {"H": 10, "Skv": 129, "D": 60, "dtype": "bfloat16", "values.q": "last_key", "top_k": 1},
    # As many keys as places, one more and one fewer, and far fewer. Even then the order counts.
    *({"values.lengths": "even", "top_k": top_k} for top_k in (39, 40, 41, 300)),
    CHUNKS | {"B": 1, "Tq": 40, "Skv": 40, "top_k": 32},
    # Scores below 0, which a hidden key or an empty slot must not beat.
    *(form | {"values.weights": "negative", "values.unused": "zeros"} for form in ({}, CHUNKS)),
    CHUNKS | {"values.weights": "negative", "top_k": 64, "H": 17},
    # Equal scores at the threshold, at 0 and elsewhere. With negative weights, the zeros are the best and may be -0.
    *(
        DRAFTS | {"Skv": 150, "top_k": 70, "values.q": recipe, "values.weights": signs}
        for recipe in ("ties", "mostly_zero")
        for signs in ("mixed", "positive", "negative")
    ),
    # Scores that only fp32 tells apart, and weights that need it too.
    *(Edge({"Skv": 300, "values.q": "near_ties", "dtype": dtype}) for dtype in ("float16", "bfloat16")),
    DRAFTS | {"Skv": 300, "top_k": 300, "weights_dtype": "float32", "dtype": "bfloat16"},
    # Scores that float16 cannot hold, or that are below a finite stand-in for -inf.
    *(Edge({"values.q": size}) for size in ("huge", "tiny")),
    CHUNKS | {"values.q": "huge", "values.weights": "negative", "top_k": 64, "dtype": "bfloat16"},
    # Without a diagonal.
    *(
        CHUNKS | {"causal": "False", "values.q": "last_key", "values.lengths": recipe}
        for recipe in ("ragged", "few_keys")
    ),
    # Long rows, which kernels rank in parts. The best keys are in the first part, in the last, or in all.
    *(_LONG | {"top_k": 2048, "values.q": recipe} for recipe in ("normal", "rising", "falling", "ties")),
    _LONG | {"top_k": 100, "values.q": "rising"},
    _LONG | {"top_k": 4096, "values.q": "mostly_zero"},
    # Thousands of keys with nearly the score of the last one that is chosen.
    _CROWDED | {"top_k": 100, "values.q": "close"},
    _CROWDED | {"top_k": 2048, "values.q": "close"},
    _CROWDED | {"top_k": 2048, "values.q": "near_ties"},
    # Positions that 16 bits cannot hold.
    SERVING | {"B": 1, "H": 2, "Skv": 70_001, "D": 4, "top_k": 64, "values.q": "rising"},
    # Wide heads, which fill on-chip memory, and the sizes that the vendor's operator takes.
    {"B": 2, "H": 64, "D": 256, "page_size": 128},
    _DEEPSEEK | DRAFTS | {"B": 2, "Tq": 4, "Skv": 130},
    # Offsets past 32 bits, from the number of a page.
    {"pages": 2**23 + 9, "values.block_table": "highest"},
    # Many queries.
    CHUNKS | {"B": 1, "H": 2, "Tq": 300, "Skv": 300, "D": 4, "page_size": 128, "values.q": "hidden_key"},
    *batch_edges(["q", "weights"], ["k_cache"]),
]
# The first has even lengths and pages in order, so that a failure in it is easy to read.
EDGES: list[Edge] = [_PLAIN | {"pages": 20, "max_pages": 5}, *(_PLAIN | IN_USE | change for change in _CHANGES)]
# The last key is the best, so that a long row cannot lose its last tile unnoticed.
OCTAVES: Edge = SERVING | {"B": 1, "Skv": 20, "D": 16, "values.q": "last_key", "values.weights": "positive"}

MODELS: list[Edge] = [
    IN_USE | _DEEPSEEK | {"B": 2, "Skv": 8192, "weights_dtype": "float32"},
    IN_USE | _DEEPSEEK | CHUNKS | {"B": 2, "H": 32, "Tq": 20, "Skv": 2100},
]
WORKLOADS: dict[str, Edge] = {
    "DeepSeek-V3.2 decode": _DEEPSEEK | {"B": 16, "Skv": 16_384},
    "GLM-5 chunked prefill": _DEEPSEEK | CHUNKS | {"B": 1, "H": 32, "Tq": 512, "Skv": 8192},
}
