"""The edge cases that `mla_attention` and `sparse_attention` share, and the model shapes of the first."""

from ascend_conformance._operators._shared import Edge
from ascend_conformance._operators.attention._batch_edges import CHUNKS, DRAFTS, IN_USE, ONE_HEAD, batch_edges
from ascend_conformance._operators.attention._paged_edges import SERVING

PLAIN_LATENT: Edge = {"B": 3, "H": 4, "Skv": 40, "C": 24, "R": 8, "page_size": 16}
DEEPSEEK: Edge = SERVING | {"C": 512, "R": 64, "scale": "0.1352", "dtype": "bfloat16"}
LATENT_CHANGES: list[Edge] = [
    # The smallest case, sizes that end inside a tile, and a rope part that is the wider one.
    ONE_HEAD | {"Skv": 1, "C": 1, "R": 1, "page_size": 1},
    {"H": 10, "Skv": 129, "C": 60, "R": 6, "dtype": "float16", "values.q": "last_key"},
    {"C": 8, "R": 40, "values.q": "any_key", "scale": "1"},
    {"C": 100, "R": 1, "values.q": "rope", "dtype": "bfloat16"},
    *batch_edges(["q", "q_rope"], ["kv_cache", "rope_cache"]),
    # Both parts as slices of wider tensors.
    {f"strides.{name}": "sliced" for name in ("q", "q_rope", "kv_cache", "rope_cache")},
    # Scores that overflow exp, or that are below a finite stand-in for -inf.
    *({"Skv": 150, "values.q": level, "dtype": "bfloat16"} for level in ("large", "negative", "rising")),
    *(Edge({"values.q": "very_negative", "dtype": dtype}) for dtype in ("float32", "float16")),
    # Numbers that float16 cannot hold.
    *(Edge({"dtype": "bfloat16", "values.kv_cache": size}) for size in ("huge", "tiny")),
    # Wide keys, which fill on-chip memory, and the sizes that the vendor's operators take.
    {"B": 2, "C": 512, "R": 128},
    {"B": 2, "C": 256, "R": 32, "dtype": "float16"},
    DEEPSEEK | {"B": 2, "H": 16, "Skv": 150, "values.q": "rope"},
    DEEPSEEK | DRAFTS | {"B": 2, "Tq": 4, "H": 2, "Skv": 130, "values.q": "hidden_key"},
    # Offsets past 32 bits in both caches, from the number of a page.
    {"C": 16, "R": 16, "pages": 2**23 + 9, "values.block_table": "highest", "dtype": "float16"},
    # More heads in all than a grid may have programs.
    {"B": 1, "cu_seqlens_q": "given", "Tq": 129, "H": 512, "Skv": 2, "C": 1, "R": 1, "values.lengths": "empty_between"},
]
# Rows that are long enough for a sum in half precision to stall.
LONG_ROWS: list[Edge] = [
    {"B": 1, "H": 16, "Skv": 32_771, "C": 4, "R": 2, "page_size": 128, "values.q": "faint_tail", "dtype": dtype}
    for dtype in ("bfloat16", "float16")
]
# The last key has the weight, so that a long row cannot lose its last tile unnoticed.
LATENT_OCTAVES: Edge = ONE_HEAD | SERVING | {"C": 4, "R": 4, "values.q": "last_key"}

_MLA_CHANGES: list[Edge] = [
    *LATENT_CHANGES,
    *LONG_ROWS,
    # Many tiles of queries, as tokens and as heads.
    ONE_HEAD | CHUNKS | {"Tq": 600, "Skv": 1100, "C": 4, "R": 4, "page_size": 128, "values.q": "diagonal"},
    CHUNKS | {"H": 6, "Tq": 150, "Skv": 200, "values.q": "hidden_key"},
]
# The first has even lengths and pages in order, so that a failure in it is easy to read.
MLA_EDGES: list[Edge] = [
    PLAIN_LATENT | {"pages": 20, "max_pages": 5},
    *(PLAIN_LATENT | IN_USE | change for change in _MLA_CHANGES),
]
MLA_MODELS: list[Edge] = [
    IN_USE | DEEPSEEK | {"B": 2, "H": 128, "Skv": 1100},
    IN_USE | DEEPSEEK | DRAFTS | {"B": 3, "H": 64, "Skv": 700, "values.q": "diagonal"},
    IN_USE | DEEPSEEK | CHUNKS | {"B": 2, "H": 16, "Tq": 70, "Skv": 300},
]
MLA_WORKLOADS: dict[str, Edge] = {
    "DeepSeek-V3 decode": DEEPSEEK | {"B": 16, "H": 128, "Skv": 4096},
    "Kimi K2 speculative decode": DEEPSEEK | DRAFTS | {"B": 16, "Tq": 64, "H": 64, "Skv": 4096},
}
