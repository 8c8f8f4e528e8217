"""The edge cases and model shapes of `gated_delta_rule_step`."""

from ascend_conformance._operators._shared import Edge
from ascend_conformance._operators.delta_rule import _shared as shared
from ascend_conformance._operators.delta_rule._shared import KDA, KIMI_LINEAR, QWEN3_NEXT

_PLAIN: Edge = {
    "B": 2,
    "L": 3,
    "Hk": 1,
    "Hv": 2,
    "Dk": 16,
    "Dv": 16,
    "values.lengths": "ragged",
    "values.slots": "shuffled",
}
_SPECULATIVE: Edge = {"accepted": "random"}
_CHANGES: list[Edge] = [
    *shared.EDGES,
    # Plain decoding, the smallest case, and no tokens.
    {"B": 5, "L": 1, "values.slots": "ends", "values.unused": "nan"},
    {"B": 1, "L": 1, "Hv": 1, "Dk": 1, "Dv": 1},
    {"B": 0},
    {"B": 1, "values.lengths": "empty_first"},
    # Padding, beside sequences that use the first slot and the last.
    *({"B": 4, "padding": recipe, "values.slots": "ends", "values.unused": "nan"} for recipe in ("some", "tail")),
    {"B": 4, "L": 1, "padding": "some", "state_dtype": "bfloat16"},
    # The slot that a sequence starts from.
    *({"B": 4, "L": 4, "accepted": recipe, "Dv": 8} for recipe in ("random", "all")),
    _SPECULATIVE | {"B": 5, "values.lengths": "empty_between", "padding": "tail", "strides.accepted": "stepped"},
    _SPECULATIVE | {"L": 8, "Dk": 8, "state_dtype": "bfloat16", "dtype": "float16", "values.lengths": "even", **KDA},
    # A state that is rounded from token to token.
    *(
        {"B": 1, "L": length, "values.g": "faint", "state_dtype": state_dtype, "gate": gate}
        for length, state_dtype in ((1, "float32"), (8, "bfloat16"), (33, "bfloat16"))
        for gate in ("per_head", "per_row")
    ),
    # A beta in fp32 that must not be rounded, which only a state in fp32 shows.
    {"beta_dtype": "float32", "normalize": "True"},
    # Gates that overflow exp in a kernel that takes many tokens at once, and sequences longer than such a chunk.
    *({"L": 8, "values.g": "strong", "gate": gate} for gate in ("per_head", "per_row")),
    {"B": 1, "L": 70, "Hv": 1, "values.k": "correlated", "accepted": "all", "dtype": "float16"},
    # Strides.
    *({"Dv": 8, "strides.states": layout} for layout in ("padded", "permuted", "transposed", "stepped", "far")),
    {"strides.slots": "stepped"},
    _SPECULATIVE | {"law": "steps"},
    # More sequences than cores, and more heads in all than a grid may have programs.
    {"B": 49, "L": 1, "Hv": 1, "Dk": 4, "Dv": 4},
    {"B": 4099, "L": 1, "Hv": 16, "Dk": 1, "Dv": 1, "padding": "all_but_last"},
    # Slots whose offsets are past 32 bits.
    {"B": 1, "L": 2, "N": 2**15 + 3, "Hv": 4, "Dk": 128, "Dv": 128, "values.slots": "ends", "state_dtype": "bfloat16"},
]
EDGES: list[Edge] = [_PLAIN | change for change in _CHANGES]

_DECODE: Edge = {"values.slots": "shuffled", "L": 1}
MODELS: list[Edge] = [
    _DECODE | QWEN3_NEXT | {"B": 3, "N": 4},
    _DECODE | QWEN3_NEXT | _SPECULATIVE | {"B": 1, "L": 3, "N": 4099, "state_dtype": "bfloat16"},
    _DECODE | KIMI_LINEAR | {"B": 3, "N": 4, "padding": "tail"},
]
WORKLOADS: dict[str, Edge] = {
    "Qwen3-Next decode": _DECODE | QWEN3_NEXT | {"B": 32, "N": 64},
    "Kimi Linear decode": _DECODE | KIMI_LINEAR | {"B": 32, "N": 64},
}
