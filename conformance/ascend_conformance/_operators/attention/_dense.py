"""What `attention` and `attention_backward` share: padded batches in four layouts, with a mask and a bias."""

from collections.abc import Callable, Collection, Mapping

import numpy as np
import torch
from torch import Tensor

import ascend_references
from ascend_conformance._model.axes import Axis, Choice, Size
from ascend_conformance._model.case import Arguments
from ascend_conformance._model.case_axes import CaseAxes
from ascend_conformance._model.layouts import strides_axis
from ascend_conformance._model.random import Random
from ascend_conformance._model.values import as_tensor, dtype_named
from ascend_conformance._operators._option_axes import only_with, optional
from ascend_conformance._operators._sequences import pick_below
from ascend_conformance._operators._shared import Array
from ascend_conformance._operators.attention import _laws as laws
from ascend_conformance._operators.attention._axes import (
    CAUSAL,
    HEADS,
    SCORING,
    needs_equal_lengths,
    request_cost,
    scoring_options,
    value_strides,
)
from ascend_conformance._operators.attention._backward import BACKWARD_ONLY
from ascend_conformance._operators.attention._values import V_SIZE, qkv_values
from ascend_conformance._oracle.laws import FollowUp, Law
from ascend_references.internal import band, dense_problem, from_bnsd, qkv_to_bnsd

# The letters in which the shape of a mask or a bias is written. A "1" is an axis that is broadcast.
_SIZE_OF_LETTER = {"B": "B", "H": "Hq", "Q": "Sq", "K": "Skv"}
_BROADCASTS = ("QK", "B11K", "B1QK", "1HQK", "H1K", "Q1", "K")


def _per_score_axes(name: str, meaning: str, *recipes: str | tuple[str, ...]) -> list[Axis]:
    """Makes the axes of an optional tensor that has an element for each score."""
    shapes = f"the axes of {name} among batch, heads, queries and keys"
    return [
        optional(name, meaning, *recipes, odds=3),
        Choice(f"{name}_shape", shapes, ["BHQK", _BROADCASTS], **only_with(name)),
        strides_axis(name, **only_with(name)),
    ]


def _keys_must_equal(axes: CaseAxes, unsupported: Collection[str]) -> str | None:
    return "Sq" if needs_equal_lengths(axes, unsupported) else None


def dense_axes(*further_biases: str) -> list[Axis]:
    """Lists the axes that both passes have. `further_biases` are recipes that only one of them can judge."""
    return [
        *HEADS,
        *SCORING,
        *CAUSAL,
        Size("B", "requests", typical_max=5),
        Size("Sq", "queries", typical_max=257),
        Size("Skv", "keys", typical_max=1025, defaults_to="Sq", must_equal=_keys_must_equal),
        Choice("layout", "the order of the axes", ["BNSD", "BSND", ("BSH", "SBH")], {"BNSD": 10}, option="layout"),
        *_per_score_axes("mask", "the keys that are hidden", ("random", "padding", "leading", "blocks"), "rows"),
        *_per_score_axes("bias", "what is added to the scores", ("normal", "alibi"), "hiding", *further_biases),
        V_SIZE,
        strides_axis("q"),
        strides_axis("k"),
        value_strides("v", "k"),
    ]


def _per_score_shape(name: str, axes: CaseAxes) -> list[int]:
    return [1 if letter == "1" else axes.size(_SIZE_OF_LETTER[letter]) for letter in axes.choice(f"{name}_shape")]


def _mask(recipe: str, shape: list[int], random: Random) -> Array:
    """Builds a mask, in which True hides. Except with `rows` and `blocks`, each row keeps a visible key."""
    keys = np.arange(shape[-1])
    rows = [*shape[:-1], 1]
    if recipe == "rows":
        return np.asarray(np.broadcast_to((random / "rows").below(2, rows) == 1, shape))
    if recipe == "blocks":
        # Whole tiles are hidden between visible ones, as in block-sparse attention.
        tile = 128 if shape[-1] > 256 else 16
        row_tile = np.arange(shape[-2])[:, None] // tile if len(shape) > 1 else 0
        return np.asarray(np.broadcast_to((row_tile + keys // tile) % 2 == 1, shape))
    kept_key = random.below(shape[-1], rows)
    if recipe == "random":
        return np.asarray((random.below(2, shape) == 1) & (keys != kept_key))
    if recipe == "padding":
        return np.asarray(keys > kept_key)
    return np.asarray(keys < kept_key)


def _bias(recipe: str, shape: list[int], dtype: torch.dtype, random: Random) -> Array:
    """Builds a bias. `hiding` and `lowest` hide leading keys, with -inf and with the dtype's minimum."""
    if recipe == "alibi":
        slopes = 2.0 ** -(1 + random.below(8, [*shape[:-1], 1]))
        return (np.arange(shape[-1]) - shape[-1]) * slopes
    noise = 2 * random.normal(shape)
    if recipe == "normal":
        return noise
    fill = -np.inf if recipe == "hiding" else torch.finfo(dtype).min
    return np.where(_mask("leading", shape, random / "hidden"), fill, noise)


def build_dense(axes: CaseAxes, random: Random) -> Arguments:
    """Builds the arguments of the forward pass."""
    dtype = dtype_named(axes.choice("dtype"))
    layout = axes.choice("layout")
    batch, queries, keys = axes.sizes("B", "Sq", "Skv")
    options = scoring_options(axes, random)
    limits = band(options["causal"], options["align"], options["window"], queries, keys)

    arguments: Arguments = {}
    for name, values in zip("qkv", qkv_values(axes, batch, queries, range(keys), limits, random)):
        arguments[name] = from_bnsd(as_tensor(values, dtype), layout)
    arguments |= options
    if axes["mask"] != "none":
        mask = _mask(axes.choice("mask"), _per_score_shape("mask", axes), random / "mask")
        arguments["mask"] = as_tensor(mask, torch.bool)
    if axes["bias"] != "none":
        bias = _bias(axes.choice("bias"), _per_score_shape("bias", axes), dtype, random / "bias")
        arguments["bias"] = as_tensor(bias, dtype)
    arguments["layout"] = layout
    arguments["heads"] = axes.size("Hq") if "H" in layout else None
    return arguments


def dense_cost(axes: CaseAxes) -> int:
    return max(axes.size("B"), 1) * request_cost(axes, axes.size("Sq"), axes.size("Skv"))


def dense_work(**given: object) -> tuple[int, int]:
    """Counts the operations and the bytes of a call, for `bench`."""
    names = ("q", "k", "v", "layout", "heads", "causal", "align", "window")
    arguments: Arguments = {name: given[name] for name in names}
    cost = ascend_references.attention_cost(**arguments, backward="grad_out" in given)
    return cost.operations, cost.bytes_read + cost.bytes_written


def _alone(given: Arguments, random: Random) -> FollowUp:
    """Runs one request of the batch by itself."""
    batch_axis = given["layout"].index("B")
    request = pick_below(given["q"].shape[batch_axis], random)
    changes: Arguments = {}
    for name in ("q", "k", "v", "grad_out", "out"):
        if name in given:
            changes[name] = given[name].narrow(batch_axis, request, 1)
    # In every layout these have the batch first, unless they are broadcast over it.
    for name, rank in (("lse", 3), ("mask", 4), ("bias", 4)):
        if name in given and given[name].ndim == rank and len(given[name]) > 1:
            changes[name] = given[name].narrow(0, request, 1)
    is_forward = "lse" not in given

    def part(number: int, result: Tensor) -> Tensor:
        is_lse = is_forward and number == 1
        return result.narrow(0 if is_lse else batch_axis, request, 1)

    return FollowUp([given | changes], part)


def _change_hidden_keys(given: Arguments, random: Random) -> FollowUp | None:
    """Changes the keys and values that no query sees."""
    layout = given["layout"]
    problem = dense_problem(**{name: value for name, value in given.items() if name not in BACKWARD_ONLY})
    unseen = laws.unseen_keys(problem)
    heads_in_last_axis = problem.k.shape[1] if "H" in layout else 1

    def hidden_in(tensor: Tensor) -> Tensor:
        width = tensor.shape[-1] // heads_in_last_axis
        return from_bnsd(unseen.expand(-1, -1, -1, width), layout)

    return laws.with_other_hidden_keys(given, hidden_in)


def _may_hide_keys(axes: CaseAxes) -> bool:
    return any(axes[name] != "none" for name in ("window", "mask", "bias"))


DENSE_LAWS: list[Law] = [
    laws.alone(_alone, ["B"], lambda axes: axes.size("B") > 1),
    laws.unused(_change_hidden_keys, [], _may_hide_keys),
]


def _changing(names: str, change: Callable[[Tensor, Tensor], Tensor]) -> Callable[[Arguments], Arguments]:
    """Applies `change` to the named ones of q, k and v, in any layout. It is given the tensor and q, both as BNSD."""

    def make_invalid(given: Arguments) -> Arguments:
        layout = given["layout"]
        views = dict(zip("qkv", qkv_to_bnsd(given["q"], given["k"], given["v"], layout, given["heads"])))
        return {name: from_bnsd(change(views[name], views["q"]), layout) for name in names}

    return make_invalid


def _one_head_more_than(tensor: Tensor, q: Tensor) -> Tensor:
    return tensor[:, :1].repeat(1, q.shape[1] + 1, 1, 1)


INVALID: Mapping[str, Callable[[Arguments], Arguments]] = {
    "KV heads that do not divide the query heads": _changing("kv", _one_head_more_than),
    "more values than keys": _changing("v", lambda v, q: v.repeat(1, 1, 2, 1)),
    "a larger batch of keys than of queries": _changing("kv", lambda tensor, q: tensor.repeat(3, 1, 1, 1)),
    "q with two axes": lambda given: {"q": given["q"].flatten(1)},
}
