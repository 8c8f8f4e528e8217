"""What `attention` and `attention_backward` share: padded batches in four layouts, with a mask and a bias."""

from collections.abc import Callable, Mapping, Sequence
from typing import Any

import numpy as np
import torch
from torch import Tensor

from ascend_conformance._model.axes import Axis, Choice, Size
from ascend_conformance._model.case import Arguments
from ascend_conformance._model.layouts import strides_axis
from ascend_conformance._model.random import Random
from ascend_conformance._model.values import as_tensor, dtype_named
from ascend_conformance._operators.attention import _laws as laws
from ascend_conformance._operators.attention._axes import (
    CAUSAL,
    DEEPSEEK_V3,
    HEADS,
    LLAMA_3_8B,
    QWEN_2_5_7B,
    SCORING,
    given,
    needs_equal_lengths,
    optional,
    request_cost,
    scoring_options,
    value_strides,
)
from ascend_conformance._operators.attention._edges import WINDOW, long_edges, shared_edges
from ascend_conformance._operators.attention._values import V_SIZE, Array, qkv_values
from ascend_conformance._oracle.laws import FollowUp, Law
from ascend_references import attention_cost
from ascend_references.blocks import Problem, band, dense_problem, from_bnsd, qkv_to_bnsd

_LETTERS = {"B": "B", "H": "Hq", "Q": "Sq", "K": "Skv"}
_BROADCASTS = ("QK", "B11K", "B1QK", "1HQK", "H1K", "Q1", "K")
_SAVED = ("grad_out", "out", "lse")


def _per_score(name: str, meaning: str, *recipes: str | tuple[str, ...]) -> list[Axis]:
    shapes = f"the axes of {name} among batch, heads, queries and keys"
    return [
        optional(name, meaning, *recipes, odds=3),
        Choice(f"{name}_shape", shapes, ["BHQK", _BROADCASTS], **given(name)),
        strides_axis(name, **given(name)),
    ]


def dense_axes(*further_biases: str) -> list[Axis]:
    return [
        *HEADS,
        *SCORING,
        *CAUSAL,
        Size("B", "requests", typical_max=5),
        Size("Sq", "queries", typical_max=257),
        Size(
            "Skv",
            "keys",
            typical_max=1025,
            defaults_to="Sq",
            must_equal=lambda *a: "Sq" if needs_equal_lengths(*a) else None,
        ),
        Choice("layout", "the order of the axes", ["BNSD", "BSND", ("BSH", "SBH")], {"BNSD": 10}, option="layout"),
        *_per_score("mask", "the keys that are hidden", ("random", "padding", "leading", "blocks"), "rows"),
        *_per_score("bias", "what is added to the scores", ("normal", "alibi"), "hiding", *further_biases),
        V_SIZE,
        strides_axis("q"),
        strides_axis("k"),
        value_strides("v", "k"),
    ]


def _hidden(recipe: str, shape: list[int], random: Random) -> Array:
    keys, rows = np.arange(shape[-1]), [*shape[:-1], 1]
    edge = random.below(shape[-1], rows)
    if recipe == "rows":
        return np.asarray(np.broadcast_to((random / "rows").below(2, rows) == 1, shape))
    if recipe == "blocks":
        # Whole tiles are hidden between visible ones, as in block-sparse attention.
        tile = 128 if shape[-1] > 256 else 16
        row_tile = np.arange(shape[-2])[:, None] // tile if len(shape) > 1 else 0
        return np.asarray(np.broadcast_to((row_tile + keys // tile) % 2 == 1, shape))
    if recipe == "random":
        return np.asarray((random.below(2, shape) == 1) & (keys != edge))
    return np.asarray(keys > edge if recipe == "padding" else keys < edge)


def _bias(recipe: str, shape: list[int], dtype: torch.dtype, random: Random) -> Array:
    if recipe == "alibi":
        return (np.arange(shape[-1]) - shape[-1]) * 2.0 ** -(1 + random.below(8, [*shape[:-1], 1]))
    fill = {"hiding": -np.inf, "lowest": torch.finfo(dtype).min}.get(recipe)
    noise = 2 * random.normal(shape)
    return noise if fill is None else np.where(_hidden("leading", shape, random / "hidden"), fill, noise)


def build_dense(axes: Any, random: Random) -> Arguments:
    dtype, layout, options = dtype_named(axes["dtype"]), axes["layout"], scoring_options(axes, random)
    limits = band(options["causal"], options["align"], options["window"], axes["Sq"], axes["Skv"])
    values = qkv_values(axes, axes["B"], axes["Sq"], range(axes["Skv"]), limits, random)
    arguments: Arguments = {name: from_bnsd(as_tensor(x, dtype), layout) for name, x in zip("qkv", values)}
    shapes = {name: [axes.get(_LETTERS.get(n), 1) for n in axes.get(f"{name}_shape", "")] for name in ("mask", "bias")}
    if axes["mask"] != "none":
        options["mask"] = as_tensor(_hidden(axes["mask"], shapes["mask"], random / "mask"), torch.bool)
    if axes["bias"] != "none":
        options["bias"] = as_tensor(_bias(axes["bias"], shapes["bias"], dtype, random / "bias"), dtype)
    return arguments | options | {"layout": layout, "heads": axes["Hq"] if "H" in layout else None}


def dense_cost(axes: Any) -> int:
    return max(int(axes["B"]), 1) * request_cost(axes, axes["Sq"], axes["Skv"])


def problem_of(arguments: Arguments) -> Problem:
    return dense_problem(**{name: value for name, value in arguments.items() if name not in _SAVED})


def dense_work(**arguments: Any) -> tuple[int, int]:
    names = "q", "k", "v", "layout", "heads", "causal", "align", "window"
    cost = attention_cost(**{name: arguments[name] for name in names}, backward="grad_out" in arguments)
    return cost.operations, cost.bytes_read + cost.bytes_written


def _alone(given: Arguments, random: Random) -> FollowUp:
    axis = given["layout"].index("B")
    request = int(random.below(given["q"].shape[axis], [1])[0])
    changes = {name: given[name].narrow(axis, request, 1) for name in ("q", "k", "v", *_SAVED[:2]) if name in given}
    for name, rank in (("lse", 3), ("mask", 4), ("bias", 4)):
        if name in given and given[name].ndim == rank and len(given[name]) > 1:
            changes[name] = given[name].narrow(0, request, 1)
    lse_number = None if "lse" in given else 1
    return FollowUp([given | changes], lambda n, result: result.narrow(0 if n == lse_number else axis, request, 1))


def _hidden_keys(given: Arguments, random: Random) -> FollowUp | None:
    problem, layout = problem_of(given), given["layout"]
    unseen = laws.unseen_keys(problem)

    def where(tensor: Tensor) -> Tensor:
        width = tensor.shape[-1] // (problem.k.shape[1] if "H" in layout else 1)
        return from_bnsd(unseen.expand(-1, -1, -1, width), layout)

    return laws.disturbed(given, ("k", "v"), where)


DENSE_LAWS: list[Law] = [
    laws.alone(_alone, ["B"], lambda axes: axes["B"] > 1),
    laws.unused(_hidden_keys, [], lambda axes: {axes["window"], axes["mask"], axes["bias"]} != {"none"}),
]


def _changed(**changes: Callable[[Tensor, Tensor], Tensor]) -> Callable[[Arguments], Arguments]:
    """Each change is given its tensor and q, both as BNSD."""

    def change(given: Arguments) -> Arguments:
        views = dict(zip("qkv", qkv_to_bnsd(given["q"], given["k"], given["v"], given["layout"], given["heads"])))
        return {name: from_bnsd(make(views[name], views["q"]), given["layout"]) for name, make in changes.items()}

    return change


def _one_head_more_than(tensor: Tensor, q: Tensor) -> Tensor:
    return tensor[:, :1].repeat(1, q.shape[1] + 1, 1, 1)


INVALID: Mapping[str, Callable[[Arguments], Arguments]] = {
    "KV heads that do not divide the query heads": _changed(k=_one_head_more_than, v=_one_head_more_than),
    "more values than keys": _changed(v=lambda v, q: v.repeat(1, 1, 2, 1)),
    "a larger batch of keys than of queries": _changed(**dict.fromkeys("kv", lambda x, q: x.repeat(3, 1, 1, 1))),
    "q with two axes": lambda given: {"q": given["q"].flatten(1)},
}

_PLAIN = {"B": 2, "Hkv": 2, "Hq": 2, "Sq": 5, "Skv": 19, "D": 16}
_CAUSAL = {"causal": "True"}
_EDGES: list[dict[str, Any]] = [
    {"Sq": 16, "Skv": 16},
    {"B": 1, "Hkv": 1, "Hq": 1, "Sq": 1, "Skv": 1, "D": 1},
    {"B": 3, "Hq": 10, "Sq": 7, "Skv": 65, "D": 24, "Dv": 40, "values.q": "any_key", "scale": "0.37"},
    {"Hkv": 3, "Hq": 21, "Sq": 1, "Skv": 129, "D": 60, "dtype": "float16", "values.q": "last_key"},
    *({"Sq": 65, "Skv": 65, "values.q": aim, **_CAUSAL} for aim in ("diagonal", "hidden_key")),
    *(
        {"Sq": sq, "Skv": skv, "align": align, "values.q": "diagonal", **_CAUSAL}
        for sq, skv in ((33, 70), (70, 33))
        for align in ("bottom_right", "top_left")
    ),
    *({"Sq": 200, "Skv": 200, "B": 1, "values.q": aim, **WINDOW} for aim in ("window_edge", "hidden_key")),
    {"Sq": 3, "Skv": 600, "values.q": "window_edge", "law": "unused", **WINDOW, **_CAUSAL},
    {"Sq": 9, "Skv": 9, "window": "given", "left": 0, "right": 0},
    {"Sq": 9, "Skv": 9, "window": "given", "left": 2**31 - 1, "right": 2**31 - 1},
    *({"Skv": 150, "values.q": level, "dtype": "bfloat16"} for level in ("large", "negative", "rising")),
    {"Skv": 150, "values.q": "very_negative"},
    {"softcap": "3", "values.q": "sharp", "bias": "normal", "scale": "1"},
    {"Skv": 600, "mask": "leading", "mask_shape": "B11K", "law": "unused"},
    {"mask": "rows", "mask_shape": "Q1"},
    {"mask": "random", "strides.mask": "transposed", "bias": "alibi", "bias_shape": "H1K"},
    {"Skv": 200, "bias": "hiding", "bias_shape": "QK", "strides.bias": "padded"},
    *({"Hq": 6, "Dv": 8, "layout": layout, "law": "alone"} for layout in ("BSND", "BSH", "SBH")),
    *({f"strides.{name}": layout} for name in "qkv" for layout in ("permuted", "stepped")),
    {"D": 24, "Dv": 16, "strides.v": "part_of_k"},
    {"B": 4, "Sq": 33, "Skv": 70, "dtype": "bfloat16", "law": "alone"},
    {"Skv": 70, "law": "repeat"},
    *({empty: 0} for empty in ("B", "Sq", "Skv")),
    *({"B": 1, "Skv": 40, "D": width, "dtype": "float16"} for width in (192, 256)),
    {"B": 1, "D": 256},
    *({"B": 3, "dtype": "float16", f"strides.{name}": "far"} for name in "qkv"),
    *(
        {"B": 3, "dtype": "float16", name: "normal" if name == "bias" else "random", f"strides.{name}": "far"}
        for name in ("mask", "bias")
    ),
    *(
        {"B": 3, "Hq": 6, "mask": "random", "bias": "normal", "mask_shape": shape, "bias_shape": shape}
        for shape in ("B1QK", "1HQK")
    ),
    {"Sq": 70, "Skv": 150, "mask": "random", "bias": "normal", **WINDOW, **_CAUSAL},
    {"B": 257, "Hkv": 1, "Hq": 256, "Sq": 1, "Skv": 1, "D": 2, "dtype": "float16"},
]

_LONG_MASKS: list[dict[str, Any]] = [
    {"B": 1, "Sq": 260, "Skv": 520, "D": 4, "mask": "blocks", "mask_shape": "QK"},
    {"Sq": 3, "Skv": 2100, "D": 4, "mask": "random", "bias": "normal"},
]


def dense_edges(*further: Mapping[str, Any], **options: str) -> Sequence[Mapping[str, Any]]:
    shared = shared_edges(lambda queries, keys: {"Sq": queries, "Skv": keys}, "qkv", **options)
    long = long_edges(lambda queries, keys: {"Sq": queries, "Skv": keys, "causal": str(queries != 400)}, **options)
    return [{**_PLAIN, **edge} for edge in (*_EDGES, *further, *shared, *long, *_LONG_MASKS)]


_PREFILL: dict[str, Any] = {"B": 1, **_CAUSAL}
MODELS = [
    _PREFILL | LLAMA_3_8B | {"Sq": 192},
    _PREFILL | QWEN_2_5_7B | {"Sq": 65, "Skv": 577, "layout": "BSND", "values.q": "diagonal"},
    _PREFILL | DEEPSEEK_V3 | {"Sq": 65},
]
WORKLOADS = {
    "Llama 3 8B prefill": _PREFILL | LLAMA_3_8B | {"Sq": 2048},
    "Qwen2.5 7B prefill": _PREFILL | QWEN_2_5_7B | {"B": 4, "Sq": 1024},
    "DeepSeek-V3 prefill": _PREFILL | DEEPSEEK_V3 | {"Sq": 1024},
}
