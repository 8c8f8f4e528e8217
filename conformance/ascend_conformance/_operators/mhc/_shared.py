"""What `mhc_pre` and `mhc_pre_backward` share."""

import math
from collections.abc import Callable, Mapping
from typing import Any

import numpy as np
import torch

from ascend_conformance._model.axes import Axis, Choice, Size
from ascend_conformance._model.case import Arguments
from ascend_conformance._model.layouts import strides_axis
from ascend_conformance._model.random import Random
from ascend_conformance._model.values import as_tensor, dtype_named

FORWARD_RESULTS = "h_in", "h_post", "h_res", "inv_rms", "h_mix", "h_pre"
# Unsaturated gates need a small phi, which the vendor's own tests do not have.
_PHI_SIZES = {"saturated": 30}
_X_SIZES = {"large": 300.0, "tiny": 2.0**-10}


def epsilon_axis(name: str, meaning: str, large: str) -> Choice:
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
    strides_axis("gamma", when=lambda axes: axes["gamma"] == "given", option="gamma"),
]


def tokens_of(axes: Any) -> list[int]:
    return [axes[name] for name in "TBS" if name in axes]


def build_forward(axes: Any, random: Random) -> Arguments:
    n, width, tokens, recipe = axes["n"], axes["D"], tokens_of(axes), axes["values.x"]
    gates, whole = n * n + 2 * n, n * width
    x = (random / "x").normal([*tokens, n, width]) * _X_SIZES.get(recipe, 1)
    phi = (random / "phi").normal([gates, whole]) * _PHI_SIZES.get(recipe, 1) / math.sqrt(whole)
    if recipe == "uneven":
        x = x * (random / "sizes").among([0.125, 1, 8], [*tokens, n, 1])
    elif recipe == "zero_tokens":
        x = x * (random / "zero").below(2, [*tokens, 1, 1])
    elif recipe == "aligned":
        # Terms of one sign stall an accumulator in half precision.
        x, phi = 1 + x / 16, (1 + phi * math.sqrt(whole) / 16) / whole
    arguments: Arguments = {
        "x": as_tensor(x, dtype_named(axes["dtype"])),
        "phi": as_tensor(phi, torch.float32),
        "alpha": as_tensor(np.array([0.5, 0.9, 1.4]) + (random / "alpha").uniform([3]) / 4, torch.float32),
        "bias": as_tensor((random / "bias").normal([gates]) / 2, torch.float32),
        "norm_eps": float(axes.get("norm_eps", 1e-6)),
        "hc_eps": float(axes["hc_eps"]),
    }
    if axes["gamma"] == "given":
        arguments["gamma"] = as_tensor(1 + (random / "gamma").normal([n, width]) / 2, torch.float32)
    return arguments


def cost(axes: Any) -> int:
    return int((math.prod(tokens_of(axes)) + axes["n"] ** 2 + 2 * axes["n"]) * axes["n"] * max(axes["D"], 16))


INVALID: Mapping[str, Callable[[Arguments], Arguments]] = {
    "x with two axes": lambda given: {"x": given["x"].flatten(0, -2)},
    "phi for streams twice as wide": lambda given: {"phi": given["phi"].repeat(1, 2)},
    "alpha with six entries": lambda given: {"alpha": given["alpha"].repeat(2)},
}
_PLAIN: dict[str, Any] = {"T": 5, "n": 4, "D": 128}
_EDGES: list[dict[str, Any]] = [
    {},
    {"T": 1, "n": 1, "D": 1},
    *({"T": tokens, "D": 64, "gamma": "given"} for tokens in (15, 17, 41, 129, 641)),
    {"n": 6, "D": 80, "gamma": "given", "hc_eps": "0.125", "dtype": "float16", "values.x": "uneven"},
    {"n": 8, "D": 65, "layout": "BSND", "B": 2, "S": 3},
    *({"values.x": recipe, "dtype": "float16"} for recipe in ("saturated", "large", "tiny", "zero_tokens")),
    *({"gamma": "given", f"strides.{name}": "stepped"} for name in ("x", "phi", "alpha", "gamma")),
    {"strides.x": "permuted"},
    {"strides.x": "far"},
    {"out": "given", "strides.out": "transposed"},
    {"T": 70, "law": "repeat"},
    {"T": 2, "D": 16_384, "values.x": "aligned"},
    {"T": 65_539, "n": 1, "D": 2, "values.x": "aligned"},
]


def edges(*further: dict[str, Any]) -> list[dict[str, Any]]:
    merged = (_PLAIN | edge for edge in (*_EDGES, *further))
    return [{name: value for name, value in edge.items() if name != "T" or "S" not in edge} for edge in merged]
