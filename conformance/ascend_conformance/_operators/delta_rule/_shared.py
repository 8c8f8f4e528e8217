"""What both forms of the delta rule share: the axes and values of their tokens, invalid inputs and models."""

import math
from collections.abc import Callable, Mapping

import numpy as np
import torch
from torch import Tensor

from ascend_conformance._model.axes import Axis, Choice, Size
from ascend_conformance._model.case import Arguments
from ascend_conformance._model.case_axes import CaseAxes
from ascend_conformance._model.layouts import as_laid_out, strides_axis
from ascend_conformance._model.random import Random
from ascend_conformance._model.values import as_tensor, dtype_named
from ascend_conformance._operators._shared import Array, Edge

TOKEN_INPUTS = "q", "k", "v", "g", "beta"
_LOWEST_GATE = -100.0
# Heads and rows take these in turn. With the first, a token still matters two chunks later.
_DECAY_RATES = np.array([1 / 32, 1 / 4, 1])
# One token changes the state by about this share, which is less than a rounding to bf16 does.
_FAINT = 2.0**-10
# The factor of v and of the states. In bf16 they are then past the largest fp16 number.
_LARGE = {"float16": 64.0, "bfloat16": 2.0**17}
_ONLY_NORMALIZED = ("tiny", "large")

AXES: list[Axis] = [
    Choice("dtype", "of q, k and v", ["bfloat16", "float16"]),
    Choice("beta_dtype", "of beta: that of q, or fp32", ["same", "float32"]),
    Choice("gate", "g is [T, Hv], or [T, Hv, Dk] as in KDA", ["per_head", "per_row"]),
    Size("Hk", "heads of q and k", typical_max=3, lowest=1),
    Size("Hv", "heads of v", typical_max=3, lowest=1, multiple_of="Hk"),
    Size("Dk", "the head size of q and k", typical_max=256, lowest=1),
    Size("Dv", "the head size of v", typical_max=256, lowest=1, defaults_to="Dk"),
    Choice("scale", "the factor of the output", ["none", ("0.37", "1")], {"none": 8}, option="scale"),
    Choice("normalize", "whether q and k are scaled to unit length", ["False", "True"], option="normalize"),
    Choice(
        "values.k",
        "the queries and keys",
        ["normal", ("correlated", "recurring"), "uneven", *_ONLY_NORMALIZED],
        {"normal": 16},
        is_valid=lambda recipe, axes: recipe not in _ONLY_NORMALIZED or axes["normalize"] == "True",
    ),
    Choice(
        "values.g",
        "g and beta",
        ["normal", "no_decay", "faint", ("strong", "resets", "extremes")],
        {"normal": 10, "faint": 6},
    ),
    Choice("values.v", "the size of v and of the states", ["normal", "large"], {"normal": 28}),
    *(strides_axis(name) for name in TOKEN_INPUTS),
    strides_axis("cu_seqlens", may_repeat=False),
]


def _vectors(recipe: str, shape: list[int], random: Random, common: Random) -> Array:
    """Makes queries or keys. What the two have in common comes from `common`."""
    noise = random.normal(shape)
    if recipe == "correlated":
        # As in real models. The tokens of a chunk then undo much of each other's work.
        return common.normal(shape[1:]) + noise / 2
    if recipe == "recurring":
        return np.asarray(common.normal([5, *shape[1:]])[(random / "which").below(5, shape[:1])])
    # A tiny vector is about as long as the root of the norm's epsilon. The squares of a large one overflow fp16.
    return noise * {"tiny": 2.0**-10 / math.sqrt(shape[2]), "large": 300}.get(recipe, 1)


def _with_unit_length(keys: Array, layout: str) -> Array:
    """Scales each key to the length 1, as it will be once the layout has made its elements repeat."""
    keys = as_laid_out(torch.from_numpy(keys), layout).numpy()
    # A running sum has one order, so it gives the same bits in every numpy.
    lengths = np.sqrt(np.square(keys).cumsum(-1)[..., -1:])
    return np.asarray(keys / np.where(lengths > 0, lengths, 1))


def _queries_and_keys(axes: CaseAxes, tokens: int, random: Random) -> tuple[Array, Array]:
    recipe = axes.choice("values.k")
    shape = [tokens, *axes.sizes("Hk", "Dk")]
    q = _vectors(recipe, shape, random / "q", random / "common")
    k = _vectors(recipe, shape, random / "k", random / "common")
    if axes["normalize"] == "False":
        k = _with_unit_length(k, axes.choice("strides.k"))
    if recipe == "uneven":
        q = q * (random / "q lengths").among([0, 0.5, 1, 1], [*shape[:2], 1])
        k = k * (random / "k lengths").among([0, 0.5, 1, 1], [*shape[:2], 1])
    return q, k


def _gates(axes: CaseAxes, tokens: int, random: Random) -> tuple[Array, Array]:
    """Makes g and beta."""
    recipe = axes.choice("values.g")
    heads = axes.size("Hv")
    rows = axes.size("Dk") if axes["gate"] == "per_row" else 1
    shape = [tokens, heads, rows]
    share = (random / "g").uniform(shape)
    beta = (random / "beta").uniform(shape[:2])
    rates = _DECAY_RATES[(np.arange(heads)[:, None] + np.arange(rows)) % len(_DECAY_RATES)]
    g = -rates * share
    if recipe == "no_decay":
        g = np.zeros(shape)
    elif recipe == "faint":
        g = -_FAINT * (1 + share)
        beta = _FAINT * (1 + beta) / 2
    elif recipe == "strong":
        # The sums of a few such gates overflow exp if they are negated. A quarter of them are above -0.4.
        g = _LOWEST_GATE * np.square(np.square(share))
    elif recipe == "resets":
        # After one of these, a running sum in half precision no longer sees the small gates.
        g = np.where((random / "resets").below(16, shape) == 0, _LOWEST_GATE, g)
    elif recipe == "extremes":
        g = np.where(share < 0.25, _LOWEST_GATE, 0)
        beta = np.round(beta)
    return (g if axes["gate"] == "per_row" else g[..., 0]), beta


def values_of_size(axes: CaseAxes, shape: list[int], dtype: torch.dtype, random: Random) -> Tensor:
    """Makes v or states, of the size that the case asks for."""
    size = _LARGE[axes.choice("dtype")] if axes["values.v"] == "large" else 1
    return as_tensor(size * random.normal(shape), dtype)


def build_tokens(axes: CaseAxes, tokens: int, random: Random) -> Arguments:
    """Builds q, k, v, g and beta, and the options that go with them."""
    dtype = dtype_named(axes.choice("dtype"))
    q, k = _queries_and_keys(axes, tokens, random)
    g, beta = _gates(axes, tokens, random)
    return {
        "q": as_tensor(q, dtype),
        "k": as_tensor(k, dtype),
        "v": values_of_size(axes, [tokens, *axes.sizes("Hv", "Dv")], dtype, random / "v"),
        "g": as_tensor(g, torch.float32),
        "beta": as_tensor(beta, dtype if axes["beta_dtype"] == "same" else torch.float32),
        "scale": None if axes["scale"] == "none" else float(axes["scale"]),
        "normalize": axes["normalize"] == "True",
    }


def on_tokens(given: Arguments, places: Tensor | slice, lengths: Tensor) -> Arguments:
    """Gives the arguments for only some tokens, which make sequences of these lengths."""
    cu_seqlens = torch.cat([lengths.new_zeros(1), lengths.cumsum(0)]).int()
    return given | {name: given[name][places] for name in TOKEN_INPUTS} | {"cu_seqlens": cu_seqlens}


def work_on_tokens(given: Arguments) -> tuple[int, int]:
    """Counts the operations of the recurrence's three products, and the bytes of the tokens and the output."""
    operations = 6 * given["v"].numel() * given["q"].shape[2]
    return operations, sum(given[name].nbytes for name in TOKEN_INPUTS) + given["v"].nbytes


INVALID: Mapping[str, Callable[[Arguments], Arguments]] = {
    "key heads that do not divide the value heads": lambda given: {
        name: given[name][:, :1].repeat(1, given["v"].shape[1] + 1, 1) for name in "qk"
    },
    "keys of another head size": lambda given: {"k": given["k"].repeat(1, 1, 2)},
    "beta for twice as many heads": lambda given: {"beta": given["beta"].repeat(1, 2)},
    "cu_seqlens that end past the last token": lambda given: {"cu_seqlens": given["cu_seqlens"] + 1},
}

KDA: Edge = {"gate": "per_row"}
# Changes to a plain case that matter to both forms.
EDGES: list[Edge] = [
    {},
    KDA,
    # Groups of heads, and head sizes that differ, end inside a tile or fill on-chip memory.
    {"Hk": 2, "Hv": 6, "Dk": 24, "Dv": 40, "scale": "0.37", "beta_dtype": "float32", "dtype": "float16"},
    {"Hk": 3, "Hv": 6, "Dk": 40, "Dv": 24, "normalize": "True", **KDA},
    {"B": 1, "Dk": 100, "Dv": 130, "normalize": "True", "dtype": "float16"},
    {"B": 1, "Hv": 1, "Dk": 256, "Dv": 65},
    {"B": 1, "Hv": 1, "Dk": 256, "Dv": 33, "dtype": "float16", **KDA},
    # The norm's epsilon, its overflow and its zeros, and keys that are shorter than 1.
    *(Edge({"normalize": "True", "values.k": k, "dtype": "float16"}) for k in ("tiny", "large", "uneven")),
    {"values.k": "uneven"},
    {"values.v": "large"},
    # Gates at both ends of their range.
    *({"B": 6, "Hv": 3, "values.g": "extremes", "gate": gate} for gate in ("per_head", "per_row")),
    # Strides.
    *({"Hk": 2, f"strides.{name}": layout} for name in TOKEN_INPUTS for layout in ("stepped", "permuted", "far")),
    *({"strides.g": layout, **KDA} for layout in ("transposed", "sliced", "far")),
    {"strides.g": "transposed", "strides.beta": "transposed"},
    {"Hk": 2, **{f"strides.{name}": "sliced" for name in TOKEN_INPUTS}},
    {"strides.cu_seqlens": "stepped"},
    {"out": "given", "strides.out": "permuted"},
    # Empty sequences.
    *(Edge({"B": 4, "values.lengths": recipe}) for recipe in ("empty_first", "empty_last", "empty_between")),
    {"law": "alone"},
    {"law": "repeat"},
]

QWEN3_NEXT: Edge = {"Hk": 16, "Hv": 32, "Dk": 128, "Dv": 128, "normalize": "True"}
KIMI_LINEAR: Edge = {"Hk": 32, "Hv": 32, "Dk": 128, "Dv": 128, "normalize": "True", "beta_dtype": "float32", **KDA}
