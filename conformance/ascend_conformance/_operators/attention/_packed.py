"""What `varlen_attention` and its backward pass share: requests that are packed end to end."""

from collections.abc import Callable, Collection, Mapping

import torch
from torch import Tensor

import ascend_references
from ascend_conformance._model import lengths
from ascend_conformance._model.axes import Axis, Size
from ascend_conformance._model.case import Arguments
from ascend_conformance._model.case_axes import CaseAxes
from ascend_conformance._model.layouts import strides_axis
from ascend_conformance._model.random import Random
from ascend_conformance._model.values import as_tensor, dtype_named
from ascend_conformance._operators._sequences import pick_below, spans
from ascend_conformance._operators._shared import Array, ceil_div
from ascend_conformance._operators.attention import _laws as laws
from ascend_conformance._operators.attention._axes import (
    needs_equal_lengths,
    request_cost,
    scoring_options,
    uses_diagonal,
    value_strides,
)
from ascend_conformance._operators.attention._backward import BACKWARD_ONLY
from ascend_conformance._operators.attention._values import packed, qkv_values
from ascend_conformance._oracle.laws import FollowUp, Law
from ascend_references.internal import band, tokens_first, varlen_requests


def _fewest_tokens(axes: CaseAxes) -> int:
    return 0 if lengths.may_be_empty(axes) else axes.size("B")


def _keys_must_equal(axes: CaseAxes, unsupported: Collection[str]) -> str | None:
    return "Tq" if axes["B"] == 0 or needs_equal_lengths(axes, unsupported) else None


def _is_valid_split(recipe: str, axes: CaseAxes) -> bool:
    """Rules out `other_splits` with a diagonal. There, equal totals promise equal lengths to code without `align`."""
    return recipe != "other_splits" or not uses_diagonal(axes)


def _request_lengths(axes: CaseAxes, random: Random) -> tuple[Array, Array]:
    """Gives the number of queries and the number of keys of each request."""
    recipe = axes.choice("values.lengths")
    batch, query_total, key_total = axes.sizes("B", "Tq", "Tk")
    query_recipe = "empty_first" if recipe == "few_queries" else recipe
    queries = lengths.share_out(query_total, batch, query_recipe, random / "queries")
    if key_total == query_total and recipe != "other_splits":
        return queries, queries
    key_recipe = "empty_first" if recipe == "few_keys" else recipe
    return queries, lengths.share_out(key_total, batch, key_recipe, random / "keys")


def build_packed(axes: CaseAxes, random: Random) -> Arguments:
    """Builds the arguments of the forward pass."""
    options = scoring_options(axes, random)
    query_counts, key_counts = _request_lengths(axes, random)
    requests = []
    for number, (queries, keys) in enumerate(zip(query_counts.tolist(), key_counts.tolist())):
        limits = band(options["causal"], options["align"], options["window"], queries, keys)
        requests.append(qkv_values(axes, 1, queries, range(keys), limits, random / str(number)))
    dtype = dtype_named(axes.choice("dtype"))
    arguments = {name: as_tensor(values, dtype) for name, values in zip("qkv", packed(axes, requests))}
    arguments["cu_seqlens_q"] = lengths.cumulative(query_counts)
    arguments["cu_seqlens_k"] = lengths.cumulative(key_counts)
    return arguments | options


def packed_cost(axes: CaseAxes) -> int:
    batch = max(axes.size("B"), 1)
    queries, keys = axes.sizes("Tq", "Tk")
    cost = batch * (lengths.REQUEST_COST + request_cost(axes, ceil_div(queries, batch), ceil_div(keys, batch)))
    if axes["values.lengths"] != "even":
        # One request may have most of the tokens.
        cost += request_cost(axes, queries, keys) // 2
    return cost


def packed_work(**given: object) -> tuple[int, int]:
    """Counts the operations and the bytes of a call, for `bench`."""
    names = ("q", "k", "v", "cu_seqlens_q", "cu_seqlens_k", "causal", "align", "window")
    arguments: Arguments = {name: given[name] for name in names}
    cost = ascend_references.attention_cost(**arguments, layout="TND", backward="grad_out" in given)
    return cost.operations, cost.bytes_read + cost.bytes_written


def _alone(given: Arguments, random: Random) -> FollowUp | None:
    """Runs one request by itself, unless it is empty."""
    request = pick_below(len(given["cu_seqlens_q"]) - 1, random)
    rows = spans(given["cu_seqlens_q"])[request]
    keys = spans(given["cu_seqlens_k"])[request]
    if rows.start == rows.stop or keys.start == keys.stop:
        return None
    changes = {
        "k": given["k"][keys],
        "v": given["v"][keys],
        "cu_seqlens_q": laws.one_request(rows),
        "cu_seqlens_k": laws.one_request(keys),
    }
    changes |= {name: given[name][rows] for name in ("q", *BACKWARD_ONLY) if name in given}

    def part(number: int, result: Tensor) -> Tensor:
        is_gradient_of_keys = "grad_out" in given and number > 0
        return result[keys if is_gradient_of_keys else rows]

    return FollowUp([given | changes], part)


def _change_hidden_keys(given: Arguments, random: Random) -> FollowUp | None:
    """Changes the keys and values that no query sees."""
    forward = {name: value for name, value in given.items() if name not in BACKWARD_ONLY}
    unseen = torch.cat([tokens_first(laws.unseen_keys(problem)) for _, problem in varlen_requests(**forward)])
    return laws.with_other_hidden_keys(given, lambda tensor: unseen)


PACKED_BATCH: list[Axis] = [
    lengths.lengths_axis("other_splits", is_valid=_is_valid_split, untied_sizes={"other_splits": "Tk"}),
    Size("B", "requests", typical_max=9),
    Size(
        "Tq",
        "queries in all",
        typical_max=257,
        at_least=_fewest_tokens,
        must_equal=lambda axes, unsupported: "B" if axes["B"] == 0 else None,
    ),
    Size(
        "Tk",
        "keys in all; if it equals Tq, so do the lengths of each request, except with other_splits",
        typical_max=1025,
        defaults_to="Tq",
        at_least=_fewest_tokens,
        must_equal=_keys_must_equal,
    ),
]
PACKED_STRIDES: list[Axis] = [
    strides_axis("q"),
    strides_axis("k"),
    value_strides("v", "k"),
    strides_axis("cu_seqlens_q", may_repeat=False),
    strides_axis("cu_seqlens_k", may_repeat=False),
]
INVALID_PACKED: Mapping[str, Callable[[Arguments], Arguments]] = {
    "KV heads that do not divide the query heads": lambda given: {
        name: given[name][:, :1].repeat(1, given["q"].shape[1] + 1, 1) for name in "kv"
    },
    "keys of another head size": lambda given: {"k": given["k"].repeat(1, 1, 2)},
    "one request more for the keys": lambda given: {
        "cu_seqlens_k": torch.cat([given["cu_seqlens_k"][:1], given["cu_seqlens_k"]])
    },
    "q with four axes": lambda given: {"q": given["q"][None]},
}
PACKED_LAWS: list[Law] = [
    laws.alone(_alone, ["B", "Tq", "Tk", "values.lengths"], lambda axes: axes.size("B") > 1),
    laws.unused(_change_hidden_keys, [], lambda axes: axes.size("B") > 0 and axes["window"] != "none"),
]
