"""The edge cases and model shapes that `attention` and `attention_backward` share."""

from collections.abc import Sequence

from ascend_conformance._operators._shared import Edge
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

_PLAIN: Edge = {"B": 2, "Hkv": 2, "Hq": 2, "Sq": 5, "Skv": 19, "D": 16}
_EDGES: list[Edge] = [
    # Whole tiles, the smallest case, and sizes that end inside a tile.
    {"Sq": 16, "Skv": 16},
    ONE_HEAD | {"Sq": 1, "Skv": 1, "D": 1},
    {"B": 3, "Hq": 10, "Sq": 7, "Skv": 65, "D": 24, "Dv": 40, "values.q": "any_key", "scale": "0.37"},
    {"Hkv": 3, "Hq": 21, "Sq": 1, "Skv": 129, "D": 60, "dtype": "float16", "values.q": "last_key"},
    # A diagonal that is off by one, or that ends in the wrong corner.
    *({"Sq": 65, "Skv": 65, "values.q": aim, **WITH_CAUSAL} for aim in ("diagonal", "hidden_key")),
    *(
        {"Sq": queries, "Skv": keys, "align": align, "values.q": "diagonal", **WITH_CAUSAL}
        for queries, keys in ((33, 70), (70, 33))
        for align in ("bottom_right", "top_left")
    ),
    # A window that is off by one, and the narrowest and the widest.
    *({"Sq": 200, "Skv": 200, "B": 1, "values.q": aim, **WINDOW} for aim in ("window_edge", "hidden_key")),
    {"Sq": 3, "Skv": 600, "values.q": "window_edge", "law": "unused", **WINDOW, **WITH_CAUSAL},
    {"Sq": 9, "Skv": 9, "window": "given", "left": 0, "right": 0},
    {"Sq": 9, "Skv": 9, **WIDEST_WINDOW},
    # Scores that overflow exp, or that are below a finite stand-in for -inf.
    *({"Skv": 150, "values.q": level, "dtype": "bfloat16"} for level in ("large", "negative", "rising")),
    {"Skv": 150, "values.q": "very_negative"},
    # The order in which scale, softcap and bias are applied.
    {"softcap": "3", "values.q": "sharp", "bias": "normal", "scale": "1"},
    # Masks and biases that hide whole tiles or rows, or that are broadcast or strided.
    {"Skv": 600, "mask": "leading", "mask_shape": "B11K", "law": "unused"},
    {"mask": "rows", "mask_shape": "Q1"},
    {"mask": "random", "strides.mask": "transposed", "bias": "alibi", "bias_shape": "H1K"},
    {"Skv": 200, "bias": "hiding", "bias_shape": "QK", "strides.bias": "padded"},
    # Layouts and strides.
    *({"Hq": 6, "Dv": 8, "layout": layout, "law": "alone"} for layout in ("BSND", "BSH", "SBH")),
    *(Edge({f"strides.{name}": layout}) for name in "qkv" for layout in ("permuted", "stepped")),
    {"D": 24, "Dv": 16, "strides.v": "part_of_k"},
    # Results that depend on the other requests, or on an earlier call.
    {"B": 4, "Sq": 33, "Skv": 70, "dtype": "bfloat16", "law": "alone"},
    {"Skv": 70, "law": "repeat"},
    # Empty tensors.
    *(Edge({empty: 0}) for empty in ("B", "Sq", "Skv")),
    # Wide heads, which fill on-chip memory.
    *({"B": 1, "Skv": 40, "D": width, "dtype": "float16"} for width in (192, 256)),
    {"B": 1, "D": 256},
    # Whole tiles of queries and keys with such heads.
    *(ONE_HEAD | {"Sq": 131, "Skv": 259, "D": width, "dtype": "float16"} for width in (128, 192)),
    # Batch offsets past 32 bits.
    *(Edge({"B": 3, "dtype": "float16", f"strides.{name}": "far"}) for name in "qkv"),
    {"B": 3, "dtype": "float16", "mask": "random", "strides.mask": "far"},
    {"B": 3, "dtype": "float16", "bias": "normal", "strides.bias": "far"},
    # A mask and a bias together.
    *(
        {"B": 3, "Hq": 6, "mask": "random", "bias": "normal", "mask_shape": shape, "bias_shape": shape}
        for shape in ("B1QK", "1HQK")
    ),
    {"Sq": 70, "Skv": 150, "mask": "random", "bias": "normal", **WINDOW, **WITH_CAUSAL},
    # More heads in all than a grid may have programs.
    {"B": 257, "Hkv": 1, "Hq": 256, "Sq": 1, "Skv": 1, "D": 2, "dtype": "float16"},
]
_LONG_MASKS: list[Edge] = [
    {"B": 1, "Sq": 260, "Skv": 520, "D": 4, "mask": "blocks", "mask_shape": "QK"},
    {"Sq": 3, "Skv": 2100, "D": 4, "mask": "random", "bias": "normal"},
]


def _with_lengths(queries: int, keys: int) -> Edge:
    return {"Sq": queries, "Skv": keys}


def dense_edges(further: Sequence[Edge], **options: str) -> list[Edge]:
    """Lists all the edge cases, given an operator's `further` ones and the `options` that only it has."""
    shared = shared_edges(_with_lengths, "qkv", **options)
    long = long_edges(lambda queries, keys: _with_lengths(queries, keys) | WITH_CAUSAL, **options)
    return [_PLAIN | edge for edge in (*_EDGES, *further, *shared, *long, *_LONG_MASKS)]


_PREFILL: Edge = {"B": 1, **WITH_CAUSAL}
MODELS: list[Edge] = [
    _PREFILL | LLAMA_3_8B | {"Sq": 192},
    _PREFILL | QWEN_2_5_7B | {"Sq": 65, "Skv": 577, "layout": "BSND", "values.q": "diagonal"},
    _PREFILL | DEEPSEEK_V3 | {"Sq": 65},
]
WORKLOADS: dict[str, Edge] = {
    "Llama 3 8B prefill": _PREFILL | LLAMA_3_8B | {"Sq": 2048},
    "Qwen2.5 7B prefill": _PREFILL | QWEN_2_5_7B | {"B": 4, "Sq": 1024},
    "DeepSeek-V3 prefill": _PREFILL | DEEPSEEK_V3 | {"Sq": 1024},
}
