"""What `mhc_pre` and `mhc_pre_backward` share."""

import math
from collections.abc import Callable, Mapping

import numpy as np
import torch

from ascend_conformance._model.axes import PAST_THE_GRID, Axis, Choice, Size
from ascend_conformance._model.case import Arguments
from ascend_conformance._model.case_axes import CaseAxes
from ascend_conformance._model.layouts import strides_axis
from ascend_conformance._model.random import Random
from ascend_conformance._model.values import as_tensor, dtype_named
from ascend_conformance._operators._option_axes import only_with
from ascend_conformance._operators._shared import Edge

FORWARD_RESULTS = "h_in", "h_post", "h_res", "inv_rms", "h_mix", "h_pre"
# Factors of phi and of x, by recipe. Unsaturated gates need a small phi, which the vendor's own tests do not have.
_PHI_SIZES = {"saturated": 30}
_X_SIZES = {"large": 300.0, "tiny": 2.0**-10}


def epsilon_axis(name: str, meaning: str, large: str) -> Choice:
    """Makes the axis of an epsilon: the usual value, and one that is large enough to show where it is added."""
    return Choice(name, meaning, ["1e-06", large], option=name)


AXES: list[Axis] = [
    Choice("dtype", "of x and of what is like it", ["bfloat16", "float16"]),
    Choice("layout", "x is [T, n, D] or [B, S, n, D]", ["TND", "BSND"], {"TND": 8}),
    Size("T", "tokens", typical_max=257, lowest=1, when=lambda axes: axes["layout"] == "TND"),
    Size("B", "sequences", typical_max=5, lowest=1, when=lambda axes: axes["layout"] == "BSND"),
    Size("S", "tokens in each", typical_max=65, lowest=1, when=lambda axes: axes["layout"] == "BSND"),
    Size("n", "streams", typical_max=8, lowest=1, highest=8),
    Size("D", "the width of a stream", typical_max=1025, lowest=1),
    Choice("gamma", "whether the norm has a weight", ["none", "given"], option="gamma"),
    epsilon_axis("hc_eps", "added to h_pre", "0.125"),
    Choice("values.x", "the streams", ["normal", ("uneven", "aligned", "saturated"), ("large", "tiny", "zero_tokens")]),
    *(strides_axis(name) for name in ("x", "phi", "alpha")),
    strides_axis("gamma", **only_with("gamma")),
]


def _token_shape(axes: CaseAxes) -> list[int]:
    return axes.sizes("T") if axes["layout"] == "TND" else axes.sizes("B", "S")


def _gate_count(n: int) -> int:
    """Counts a token's gates: n for pre, n for post and n * n for res."""
    return n * n + 2 * n


def build_forward(axes: CaseAxes, random: Random) -> Arguments:
    """Builds the arguments of `mhc_pre`."""
    recipe = axes.choice("values.x")
    tokens = _token_shape(axes)
    n, width = axes.sizes("n", "D")
    gates = _gate_count(n)
    token_width = n * width
    x = (random / "x").normal([*tokens, n, width]) * _X_SIZES.get(recipe, 1)
    phi = (random / "phi").normal([gates, token_width]) * _PHI_SIZES.get(recipe, 1) / math.sqrt(token_width)
    if recipe == "uneven":
        x = x * (random / "sizes").among([0.125, 1, 8], [*tokens, n, 1])
    elif recipe == "zero_tokens":
        x = x * (random / "zero").below(2, [*tokens, 1, 1])
    elif recipe == "aligned":
        # Terms of one sign stall an accumulator in half precision.
        x = 1 + x / 16
        phi = (1 + phi * math.sqrt(token_width) / 16) / token_width
    arguments: Arguments = {
        "x": as_tensor(x, dtype_named(axes.choice("dtype"))),
        "phi": as_tensor(phi, torch.float32),
        "alpha": as_tensor(np.array([0.5, 0.9, 1.4]) + (random / "alpha").uniform([3]) / 4, torch.float32),
        "bias": as_tensor((random / "bias").normal([gates]) / 2, torch.float32),
        "norm_eps": float(axes.get("norm_eps", 1e-6)),
        "hc_eps": float(axes["hc_eps"]),
    }
    if axes["gamma"] == "given":
        arguments["gamma"] = as_tensor(1 + (random / "gamma").normal([n, width]) / 2, torch.float32)
    return arguments


def cost(axes: CaseAxes) -> int:
    """Counts the elements of x and phi."""
    n, width = axes.sizes("n", "D")
    return (math.prod(_token_shape(axes)) + _gate_count(n)) * n * max(width, 16)


INVALID: Mapping[str, Callable[[Arguments], Arguments]] = {
    "x with two axes": lambda given: {"x": given["x"].flatten(0, -2)},
    "phi for streams twice as wide": lambda given: {"phi": given["phi"].repeat(1, 2)},
    "alpha with six entries": lambda given: {"alpha": given["alpha"].repeat(2)},
}
_PLAIN: Edge = {"T": 5, "n": 4, "D": 128}
_EDGES: list[Edge] = [
    # The plain case, the smallest, and sizes that end inside a tile.
    {},
    {"T": 1, "n": 1, "D": 1},
    *({"T": tokens, "D": 64, "gamma": "given"} for tokens in (15, 17, 41, 129, 641)),
    {"n": 6, "D": 80, "gamma": "given", "hc_eps": "0.125", "dtype": "float16", "values.x": "uneven"},
    {"n": 8, "D": 65, "layout": "BSND", "B": 2, "S": 3},
    # Gates that saturate, and squares that overflow or underflow in half precision.
    *(Edge({"values.x": recipe, "dtype": "float16"}) for recipe in ("saturated", "large", "tiny", "zero_tokens")),
    # Strides.
    *(Edge({"gamma": "given", f"strides.{name}": "stepped"}) for name in ("x", "phi", "alpha", "gamma")),
    {"strides.x": "permuted"},
    {"strides.x": "far"},
    {"out": "given", "strides.out": "transposed"},
    # Enough work for each core of a chip to take whole tiles.
    {"T": 1543, "n": 8, "D": 8},
    {"T": 1543, "n": 1, "D": 64},
    # Sums whose order changes from call to call.
    {"T": 70, "law": "repeat"},
    # Sums over columns and over tokens that are long enough to stall in half precision.
    {"T": 2, "D": 16_384, "values.x": "aligned"},
    {"T": PAST_THE_GRID, "n": 1, "D": 2, "values.x": "aligned"},
]


def edges(*further: Edge) -> list[Edge]:
    """Lists all the edge cases, given an operator's `further` ones."""
    cases = [_PLAIN | edge for edge in (*_EDGES, *further)]
    for case in cases:
        if case.get("layout") == "BSND":
            del case["T"]
    return cases
