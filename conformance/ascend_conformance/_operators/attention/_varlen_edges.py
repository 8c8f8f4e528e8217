"""The edge cases and model shapes of `varlen_attention` and of its backward pass."""

from ascend_conformance._model import lengths
from ascend_conformance._operators._shared import Edge
from ascend_conformance._operators.attention._backward import BACKWARD_ONLY_EDGES
from ascend_conformance._operators.attention._edges import (
    DEEPSEEK_V3,
    LLAMA_3_8B,
    ONE_HEAD,
    QWEN_2_5_7B,
    WIDEST_WINDOW,
    WINDOW,
    WITH_CAUSAL,
    long_edges,
    shared_edges,
)

_PLAIN: Edge = {"B": 3, "Hkv": 2, "Hq": 2, "Tq": 12, "Tk": 40, "D": 16, "values.lengths": "ragged"}
_CHANGES: list[Edge] = [
    # Whole tiles, the smallest case, and sizes that end inside a tile.
    {"Tq": 48, "Tk": 48, "values.lengths": "even"},
    ONE_HEAD | {"Tq": 1, "Tk": 1, "D": 1},
    {"Hq": 10, "Tk": 200, "D": 24, "Dv": 40, "values.q": "any_key", "scale": "0.37"},
    {"Hkv": 3, "Hq": 21, "Tq": 3, "Tk": 300, "D": 60, "dtype": "float16", "values.q": "last_key"},
    # Requests without queries or keys, equal totals with unequal lengths, and one long request among short ones.
    *(Edge({"B": 5, "values.lengths": recipe}) for recipe in (*lengths.EMPTY, "few_keys", "few_queries")),
    {"Tq": 40, "values.lengths": "other_splits"},
    {"B": 49, "Tq": 200, "Tk": 200, "values.lengths": "one_long", **WITH_CAUSAL},
    # A diagonal that is off by one, or that ends in the wrong corner.
    *({"Tq": 200, "Tk": 200, "values.q": aim, **WITH_CAUSAL} for aim in ("diagonal", "hidden_key")),
    *(
        {"Tq": queries, "Tk": keys, "align": align, "values.q": "diagonal", **WITH_CAUSAL}
        for queries, keys in ((60, 150), (150, 60))
        for align in ("bottom_right", "top_left")
    ),
    # A window that is off by one, and the narrowest and the widest.
    *({"B": 2, "Tq": 400, "Tk": 400, "values.q": aim, **WINDOW} for aim in ("window_edge", "hidden_key")),
    {"Tk": 900, "values.q": "window_edge", "law": "unused", **WINDOW, **WITH_CAUSAL},
    {"Tq": 40, "window": "given", "left": 0, "right": 0},
    {"Tq": 40, **WIDEST_WINDOW},
    # Scores that overflow exp, or that are below a finite stand-in for -inf.
    *({"Tk": 300, "values.q": level, "dtype": "bfloat16"} for level in ("large", "negative", "rising")),
    *({"Tk": 300, "values.q": "very_negative", "dtype": dtype} for dtype in ("float32", "float16")),
    # The order in which scale and softcap are applied.
    {"softcap": "3", "values.q": "sharp", "scale": "1"},
    # Sinks: in requests that have no key, and far from the scores.
    {"Hq": 6, "values.lengths": "few_keys", "sinks": "normal", "strides.sinks": "stepped"},
    {"Hq": 6, "sinks": "extreme"},
    # Strides.
    *(Edge({f"strides.{name}": layout}) for name in "qkv" for layout in ("permuted", "stepped")),
    {"strides.cu_seqlens_q": "stepped"},
    {"strides.cu_seqlens_k": "stepped"},
    {"D": 24, "Dv": 16, "strides.v": "part_of_k"},
    {"out": "given", "strides.out": "permuted"},
    # The laws.
    *({"Tq": 90, "Tk": 300, "dtype": "bfloat16", "law": law} for law in ("alone", "repeat", "split")),
    # Empty tensors.
    {"B": 0, "Tq": 0, "Tk": 0},
    *(Edge({empty: 0, "values.lengths": "empty_first"}) for empty in ("Tq", "Tk")),
    # Wide heads, which fill on-chip memory.
    *({"D": 256, "dtype": dtype} for dtype in ("float32", "float16")),
    # The plain case has three requests.
    *shared_edges(lambda queries, keys: {"Tq": 3 * queries, "Tk": 3 * keys}, "qkv", sinks="normal"),
    # Rows that are long enough for a sum in half precision to stall.
    *(
        ONE_HEAD | {"Tq": 16, "Tk": 32_771, "D": 4, "values.q": "faint_tail", "dtype": dtype}
        for dtype in ("bfloat16", "float16")
    ),
    # More heads in all than a grid may have programs.
    {"B": 257, "Hkv": 1, "Hq": 256, "Tq": 257, "Tk": 257, "D": 2, "dtype": "float16", "values.lengths": "even"},
    *long_edges(lambda queries, keys: {"Tq": queries, "Tk": keys, **WITH_CAUSAL}, sinks="normal"),
]
EDGES: list[Edge] = [_PLAIN | change for change in _CHANGES]


def _suits_backward(edge: Edge) -> bool:
    """Rules out what only the forward pass has: a buffer for its result, split keys and huge scores in float16."""
    is_huge_in_half = edge.get("values.q") == "very_negative" and edge.get("dtype") == "float16"
    return not ("out" in edge or edge.get("law") == "split" or is_huge_in_half)


def _without_sinks(edge: Edge) -> Edge:
    return {name: value for name, value in edge.items() if not name.endswith("sinks")}


_LONG_COLUMNS: Edge = ONE_HEAD | {"Tk": 2, "D": 4, "values.q": "flat", "values.grad_out": "constant"}
_BACKWARD_CHANGES: list[Edge] = [
    *BACKWARD_ONLY_EDGES,
    # Offsets past 32 bits, from the number of a token.
    *(Edge({"Tq": 70, "dtype": "float16", f"strides.{name}": "far"}) for name in ("grad_out", "out")),
    # At most one query in each request, which looks like a decode and is none.
    {"B": 5, "Tq": 3, "values.lengths": "empty_first"},
    # Keys that no query sees, in a batch and alone.
    {"Tk": 300, "align": "top_left", "law": "alone", **WITH_CAUSAL},
    {"B": 5, "Tk": 200, "values.lengths": "few_queries", "Hq": 6, **WITH_CAUSAL},
    # Enough tiles of 128 rows for a sum in half precision to stall at half its value.
    _LONG_COLUMNS | {"Tq": 65_539, "dtype": "bfloat16"},
    _LONG_COLUMNS | {"Tq": 32_771, "dtype": "float16"},
]
BACKWARD_EDGES: list[Edge] = [
    *(_without_sinks(edge) for edge in EDGES if _suits_backward(edge)),
    *(_PLAIN | change for change in _BACKWARD_CHANGES),
]

_PREFILL: Edge = {"values.lengths": "ragged", **WITH_CAUSAL}
MODELS: list[Edge] = [
    _PREFILL | LLAMA_3_8B | {"B": 4, "Tq": 200},
    _PREFILL | QWEN_2_5_7B | {"B": 3, "Tq": 65, "Tk": 700, "values.q": "diagonal"},
    _PREFILL | DEEPSEEK_V3 | {"B": 2, "Tq": 65},
]
WORKLOADS: dict[str, Edge] = {
    "Llama 3 8B prefill": _PREFILL | LLAMA_3_8B | {"B": 8, "Tq": 8192},
    "DeepSeek-V3 prefill": _PREFILL | DEEPSEEK_V3 | {"B": 2, "Tq": 2048},
}
