"""The edge cases and model shapes of `causal_conv1d`."""

from ascend_conformance._model.axes import PAST_THE_GRID
from ascend_conformance._model.layouts import FAR
from ascend_conformance._operators._shared import Edge
from ascend_conformance._operators.serving._convolution_inputs import MAY_BE_EMPTY

_PLAIN: Edge = {"B": 3, "T": 18, "W": 4, "C": 16, "N": 7}
# A layer as a server runs it after a while.
_IN_USE: Edge = {
    "bias": "given",
    "activation": "silu",
    "has_state": "mixed",
    "values.lengths": "ragged",
    "values.slots": "shuffled",
    "values.unused": "nan",
}
_DECODE: Edge = {"B": 6, "T": 6, "values.lengths": "even"}
_SPECULATIVE: Edge = {"B": 6, "T": 24, "values.lengths": "even", "accepted": "random", "has_state": "none"}
_AT_THE_ENDS: Edge = {"values.slots": "ends", "dtype": "float16", "has_state": "all_true"}
_CHANGES: list[Edge] = [
    {"B": 1, "T": 1, "W": 2, "C": 1, "N": 1, "has_state": "none"},
    # Each option alone, in a decode and in a prefill, which often are two kernels.
    *(
        form | {"bias": "none", "activation": "none", "has_state": "none", option: value}
        for form in (_DECODE, Edge({"T": 150}))
        for option, value in (("bias", "given"), ("activation", "silu"), ("has_state", "all_false"))
    ),
    # Sequences that are shorter than the history, as long, and just longer, for each usual width.
    *(
        {"B": 4, "T": 4 * length, "W": width, "values.lengths": "even"}
        for width in (2, 3, 4, 6)
        for length in sorted({1, max(width - 2, 1), width - 1, width})
    ),
    {"T": 40, "W": 17},
    # States with spare rows.
    *(form | {"L": 9} for form in (_DECODE, Edge({"B": 5, "T": 70, "values.lengths": "one_long"}))),
    # Sequences without tokens, and padding.
    *(Edge({"B": 5, "values.lengths": recipe}) for recipe in MAY_BE_EMPTY),
    {"B": 0, "T": 0},
    {"T": 0, "values.lengths": "empty_first"},
    *(
        form | {"values.padding": recipe, "N": 17}
        for form in (_DECODE, Edge({"B": 6, "T": 70}), _SPECULATIVE)
        for recipe in ("some_padded", "padded_tail")
    ),
    _DECODE | {"values.padding": "all_padded"},
    # Speculative decoding: every count of accepted tokens, and states with and without room to spare.
    *(_SPECULATIVE | {"W": width, "accepted": recipe} for width in (2, 3, 4) for recipe in ("random", "most")),
    _SPECULATIVE | {"T": 6, "L": 7},
    _SPECULATIVE | {"T": 13, "L": 12, "values.lengths": "ragged", "has_state": "mixed"},
    _SPECULATIVE | {"T": 9, "values.lengths": "empty_between", "accepted": "one"},
    *(_SPECULATIVE | {"B": 2, "T": tokens, "W": 5} for tokens in (34, 70)),
    # Sizes that end inside a tile.
    {"T": 300, "C": 60, "dtype": "bfloat16"},
    {"B": 2, "T": 258, "C": 130, "values.lengths": "even", "dtype": "float16"},
    _DECODE | {"B": 49, "T": 49, "N": 50, "C": 300, "dtype": "bfloat16"},
    # Sums whose exp overflows, and products that underflow.
    *(Edge({"values.x": "large", "dtype": dtype}) for dtype in ("float32", "float16")),
    {"values.x": "tiny", "dtype": "float16", "bias": "none"},
    *(form | {"values.x": "past_fp16", "dtype": "bfloat16"} for form in (_DECODE, Edge())),
    # Strides.
    *(
        form | {f"strides.{name}": layout}
        for name in ("x", "weight", "states")
        for form, layout in ((_DECODE, "sliced"), (_DECODE, "transposed"), ({}, "padded"), ({}, "stepped"))
    ),
    {"strides.states": "permuted"},
    *(Edge({f"strides.{name}": "stepped"}) for name in ("slots", "cu_seqlens", "bias", "has_state")),
    _SPECULATIVE | {"strides.accepted": "stepped"},
    {"out": "given", "strides.out": "transposed"},
    # Rows that do not fit on chip, and more tokens or sequences than a grid may have programs.
    {"B": 2, "T": 5, "N": 2, "C": 16_400},
    {"B": 2, "T": PAST_THE_GRID, "C": 2},
    {"B": PAST_THE_GRID, "N": PAST_THE_GRID, "W": 2, "C": 1, "values.lengths": "mostly_empty"},
    # Offsets past 32 bits.
    *(_AT_THE_ENDS | form | {"N": 2**21 + 9, "C": 352} for form in (_DECODE, Edge())),
    *(_AT_THE_ENDS | {"strides.states": layout} for layout in FAR),
    *(_AT_THE_ENDS | {f"strides.{name}": layout} for name in ("x", "weight") for layout in ("far", "far_last")),
    # The laws.
    *({"T": 70, "dtype": "bfloat16", "law": law} for law in ("repeat", "alone", "cut", "steps")),
]
# The first has even lengths and slots in order, so that a failure in it is easy to read.
EDGES: list[Edge] = [_PLAIN, *(_PLAIN | _IN_USE | change for change in _CHANGES)]

_SERVING: Edge = {"dtype": "bfloat16", "activation": "silu", "W": 4, "values.slots": "shuffled"}
_QWEN_3_NEXT: Edge = _SERVING | {"C": 8192}
_KIMI_LINEAR: Edge = _SERVING | {"C": 4096}
MODELS: list[Edge] = [
    _QWEN_3_NEXT | {"B": 24, "T": 24, "N": 40, "values.padding": "padded_tail"},
    _QWEN_3_NEXT | _SPECULATIVE | {"N": 9},
    _KIMI_LINEAR | {"B": 3, "T": 200, "N": 5, "has_state": "mixed", "values.lengths": "ragged"},
]
WORKLOADS: dict[str, Edge] = {
    "Qwen3-Next decode": _QWEN_3_NEXT | {"B": 128, "T": 128, "N": 160},
    "Qwen3-Next speculative decode": _QWEN_3_NEXT | {"B": 64, "T": 256, "N": 80, "accepted": "random"},
    "Kimi Linear prefill": _KIMI_LINEAR | {"B": 4, "T": 4096, "N": 16, "has_state": "mixed"},
}
