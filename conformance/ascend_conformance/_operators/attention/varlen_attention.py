from collections.abc import Collection
from typing import Any

import numpy as np
import torch
from torch import Tensor

import ascend_references
from ascend_conformance import Operator
from ascend_conformance._declaration.declaration import Details
from ascend_conformance._model import lengths
from ascend_conformance._model.axes import Size
from ascend_conformance._model.case import Arguments
from ascend_conformance._model.layouts import strides_axis
from ascend_conformance._model.random import Random
from ascend_conformance._model.values import as_tensor, dtype_named
from ascend_conformance._operators.attention import _axes as shared
from ascend_conformance._operators.attention import _laws as laws
from ascend_conformance._operators.attention._bounds import expect_requests
from ascend_conformance._operators.attention._edges import OCTAVE_BASE, WINDOW, long_edges, shared_edges
from ascend_conformance._operators.attention._values import V_SIZE, qkv_values, scores_axis
from ascend_conformance._oracle.laws import FollowUp, repeat
from ascend_conformance.tolerances import Custom
from ascend_references.blocks import band, varlen_requests


def _keys_tied_to(axes: Any, absent: Collection[str]) -> str | None:
    return "Tq" if not axes["B"] or shared.needs_equal_lengths(axes, absent) else None


def _may_split_otherwise(recipe: str, axes: Any) -> bool:
    """Equal totals promise equal lengths where a diagonal is in use, since an implementation may lack `align`."""
    return recipe != "other_splits" or (axes["causal"] == "False" and axes["window"] == "none")


def _build(axes: Any, random: Random) -> Arguments:
    recipe, options = axes["values.lengths"], shared.scoring_options(axes, random)
    queries = lengths.share_out(axes["Tq"], axes["B"], recipe.replace("few_queries", "empty_first"), random / "queries")
    keys = queries
    if axes["Tk"] != axes["Tq"] or recipe == "other_splits":
        keys = lengths.share_out(axes["Tk"], axes["B"], recipe.replace("few_keys", "empty_first"), random / "keys")
    requests = []
    for number, (rows, count) in enumerate(zip(queries.tolist(), keys.tolist())):
        limits = band(options["causal"], options["align"], options["window"], rows, count)
        requests.append(qkv_values(axes, 1, rows, range(count), limits, random / str(number)))
    tensors = {
        name: as_tensor(lengths.packed([r[n] for r in requests], axes[heads], axes[width]), dtype_named(axes["dtype"]))
        for n, (name, heads, width) in enumerate((("q", "Hq", "D"), ("k", "Hkv", "D"), ("v", "Hkv", "Dv")))
    }
    return tensors | {"cu_seqlens_q": lengths.cumulative(queries), "cu_seqlens_k": lengths.cumulative(keys)} | options


def _cost(axes: Any) -> int:
    batch = max(axes["B"], 1)
    even = batch * shared.request_cost(axes, -(-axes["Tq"] // batch), -(-axes["Tk"] // batch))
    uneven = 0 if axes["values.lengths"] == "even" else shared.request_cost(axes, axes["Tq"], axes["Tk"]) // 2
    return int(batch * lengths.REQUEST_COST + even + uneven)


def _work(q: Tensor, k: Tensor, v: Tensor, **options: Any) -> tuple[int, int]:
    names = "cu_seqlens_q", "cu_seqlens_k", "causal", "align", "window"
    cost = ascend_references.attention_cost(q, k, v, layout="TND", **{name: options[name] for name in names})
    return cost.operations, cost.bytes_read + cost.bytes_written


def _alone(given: Arguments, random: Random) -> FollowUp | None:
    request = int(random.below(len(given["cu_seqlens_q"]) - 1, [1])[0])
    rows, keys = (laws.spans(given[f"cu_seqlens_{name}"])[request] for name in "qk")
    changes = {"q": given["q"][rows], "k": given["k"][keys], "v": given["v"][keys]}
    if not (len(changes["q"]) and len(changes["k"])):
        return None
    changes |= {f"cu_seqlens_{name}": lengths.cumulative(np.array([len(changes[name])])) for name in "qk"}
    return FollowUp([given | changes], lambda number, result: result[rows])


def _split(given: Arguments, random: Random) -> FollowUp | None:
    counts = given["cu_seqlens_k"].diff().numpy()
    if counts.min() < 2:
        return None
    cuts = 1 + random.below(counts - 1, counts.shape)
    is_first = torch.from_numpy(np.concatenate([np.arange(count) < cut for count, cut in zip(counts, cuts)]))
    calls = [
        given | {"k": given["k"][chosen], "v": given["v"][chosen], "cu_seqlens_k": lengths.cumulative(part)}
        for chosen, part in ((is_first, cuts), (~is_first, counts - cuts))
    ]
    return FollowUp([calls[0], calls[1] | {"sinks": None}], merge=laws.merge_tokens)


def _hidden_keys(given: Arguments, random: Random) -> FollowUp | None:
    unseen = torch.cat([laws.unseen_keys(problem)[0].transpose(0, 1) for _, problem in varlen_requests(**given)])
    return laws.disturbed(given, ("k", "v"), lambda tensor: unseen)


def _can_split(axes: Any) -> bool:
    return bool(axes["B"] and axes["Tq"] and axes["causal"] == "False" and axes["window"] == "none")


_PLAIN: dict[str, Any] = {"B": 3, "Hkv": 2, "Hq": 2, "Tq": 12, "Tk": 40, "D": 16, "values.lengths": "ragged"}
_ONE: dict[str, Any] = {"B": 1, "Hkv": 1, "Hq": 1}
_CAUSAL = {"causal": "True"}
_EDGES: list[dict[str, Any]] = [
    {"Tq": 48, "Tk": 48, "values.lengths": "even"},
    _ONE | {"Tq": 1, "Tk": 1, "D": 1},
    {"Hq": 10, "Tk": 200, "D": 24, "Dv": 40, "values.q": "any_key", "scale": "0.37"},
    {"Hkv": 3, "Hq": 21, "Tq": 3, "Tk": 300, "D": 60, "dtype": "float16", "values.q": "last_key"},
    *({"B": 5, "values.lengths": recipe} for recipe in (*lengths.EMPTY, "few_keys", "few_queries")),
    {"Tq": 40, "values.lengths": "other_splits"},
    {"B": 49, "Tq": 200, "Tk": 200, "values.lengths": "one_long", **_CAUSAL},
    *({"Tq": 200, "Tk": 200, "values.q": aim, **_CAUSAL} for aim in ("diagonal", "hidden_key")),
    *(
        {"Tq": tq, "Tk": tk, "align": align, "values.q": "diagonal", **_CAUSAL}
        for tq, tk in ((60, 150), (150, 60))
        for align in ("bottom_right", "top_left")
    ),
    *({"B": 2, "Tq": 400, "Tk": 400, "values.q": aim, **WINDOW} for aim in ("window_edge", "hidden_key")),
    {"Tk": 900, "values.q": "window_edge", "law": "unused", **WINDOW, **_CAUSAL},
    {"Tq": 40, "window": "given", "left": 0, "right": 0},
    {"Tq": 40, "window": "given", "left": 2**31 - 1, "right": 2**31 - 1},
    *({"Tk": 300, "values.q": level, "dtype": "bfloat16"} for level in ("large", "negative", "rising")),
    *({"Tk": 300, "values.q": "very_negative", "dtype": dtype} for dtype in ("float32", "float16")),
    {"softcap": "3", "values.q": "sharp", "scale": "1"},
    {"Hq": 6, "values.lengths": "few_keys", "sinks": "normal", "strides.sinks": "stepped"},
    {"Hq": 6, "sinks": "extreme"},
    *({f"strides.{name}": layout} for name in "qkv" for layout in ("permuted", "stepped")),
    {"strides.cu_seqlens_q": "stepped"},
    {"strides.cu_seqlens_k": "stepped"},
    {"D": 24, "Dv": 16, "strides.v": "part_of_k"},
    {"out": "given", "strides.out": "permuted"},
    *({"Tq": 90, "Tk": 300, "dtype": "bfloat16", "law": law} for law in ("alone", "repeat", "split")),
    {"B": 0, "Tq": 0, "Tk": 0},
    *({empty: 0, "values.lengths": "empty_first"} for empty in ("Tq", "Tk")),
    *({"D": 256, "dtype": dtype} for dtype in ("float32", "float16")),
    *shared_edges(lambda queries, keys: {"Tq": 3 * queries, "Tk": 3 * keys}, "qkv", sinks="normal"),
    *(_ONE | {"Tq": 16, "Tk": 32_771, "D": 4, "values.q": "faint_tail", "dtype": t} for t in ("bfloat16", "float16")),
    {"B": 257, "Hkv": 1, "Hq": 256, "Tq": 257, "Tk": 257, "D": 2, "dtype": "float16", "values.lengths": "even"},
    *long_edges(lambda queries, keys: {"Tq": queries, "Tk": keys, "causal": str(queries != 400)}, sinks="normal"),
]
_RAGGED: dict[str, Any] = {"values.lengths": "ragged", **_CAUSAL}

OPERATOR = Operator(
    ascend_references.varlen_attention,
    axes=[
        *shared.HEADS,
        *shared.SCORING,
        *shared.CAUSAL,
        *shared.SINKS,
        lengths.lengths_axis("other_splits", is_valid=_may_split_otherwise, untied_sizes={"other_splits": "Tk"}),
        Size("B", "requests", typical_max=9),
        Size(
            "Tq",
            "queries in all",
            typical_max=257,
            at_least=lambda axes: 0 if lengths.may_be_empty(axes) else axes["B"],
            must_equal=lambda axes, absent: None if axes["B"] else "B",
        ),
        Size(
            "Tk",
            "keys in all; if it equals Tq, so do the lengths of each request, except with other_splits",
            typical_max=1025,
            defaults_to="Tq",
            at_least=lambda axes: 0 if lengths.may_be_empty(axes) else axes["B"],
            must_equal=_keys_tied_to,
        ),
        scores_axis(),
        V_SIZE,
        strides_axis("q"),
        strides_axis("k"),
        shared.value_strides("v", "k"),
        *(strides_axis(name, may_repeat=False) for name in ("cu_seqlens_q", "cu_seqlens_k")),
    ],
    build=_build,
    tolerance=Custom(lambda **given: expect_requests(varlen_requests(**given), given["q"], given["v"].shape[-1])),
    cost=_cost,
    edge_cases=[_PLAIN | edge for edge in _EDGES],
    invalid={
        "KV heads that do not divide the query heads": lambda given: {
            name: given[name][:, :1].repeat(1, given["q"].shape[1] + 1, 1) for name in "kv"
        },
        "keys of another head size": lambda given: {"k": given["k"].repeat(1, 1, 2)},
        "one request more for the keys": lambda given: {
            "cu_seqlens_k": given["cu_seqlens_k"][[0, *range(len(given["cu_seqlens_k"]))]]
        },
        "q with four axes": lambda given: {"q": given["q"][None]},
    },
    laws=[
        repeat("q"),
        laws.alone(_alone, ["B", "Tq", "Tk", "values.lengths"], lambda axes: axes["B"] > 1),
        laws.unused(_hidden_keys, [], lambda axes: axes["B"] > 0 and axes["window"] != "none"),
        laws.split(_split, ["Tk"], _can_split, needs={"sinks": "none"}),
    ],
    _details=Details(
        signature="q [Tq, Hq, D], k [Tk, Hkv, D], v, cu_seqlens_q [B + 1], cu_seqlens_k"
        " -> out [Tq, Hq, Dv], lse [Tq, Hq]",
        octave_base=OCTAVE_BASE,
        npu_adapters=["fusion_varlen_attention"],
        models=[
            _RAGGED | shared.LLAMA_3_8B | {"B": 4, "Tq": 200},
            _RAGGED | shared.QWEN_2_5_7B | {"B": 3, "Tq": 65, "Tk": 700, "values.q": "diagonal"},
            _RAGGED | shared.DEEPSEEK_V3 | {"B": 2, "Tq": 65},
        ],
        resampled_axes=("Tq", "Tk", "values.q", "values.lengths", "law"),
        notes=shared.remark_on_align,
        workloads={
            "Llama 3 8B prefill": _RAGGED | shared.LLAMA_3_8B | {"B": 8, "Tq": 8192},
            "DeepSeek-V3 prefill": _RAGGED | shared.DEEPSEEK_V3 | {"B": 2, "Tq": 2048},
        },
        work=_work,
    ),
)
