"""Values of q, k and v. Plain random ones let a dropped key hide in the tolerance, so most recipes aim the weight."""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from ascend_conformance._model import lengths
from ascend_conformance._model.axes import Choice
from ascend_conformance._model.case_axes import CaseAxes
from ascend_conformance._model.random import Random
from ascend_conformance._operators._shared import Array

# Recipes that give nearly all of a query's weight to one key.
_AIMED = ("last_key", "first_key", "diagonal", "window_edge", "hidden_key", "tile_edge", "any_key")
# The same, for operators that have no window.
AIMED_WITHOUT_WINDOW = tuple(recipe for recipe in _AIMED if recipe != "window_edge")
# Recipes that move all the scores of a row to one of these levels.
LEVELS = {"large": [120.0], "negative": [-120.0], "very_negative": [-5.8e4, -(2.0**17), -(2.0**21)]}
# One factor of a huge score is a power of two, so that the product is exact.
_KEY_FACTOR = 256
_USUAL_TILE = 16
# Powers of two that float16 cannot hold, and so show a cast to it.
BEYOND_FLOAT16 = {"huge": 2.0**20, "tiny": 2.0**-28}


def fits_the_dtype(recipe: str, axes: CaseAxes) -> bool:
    return recipe not in BEYOND_FLOAT16 or axes["dtype"] != "float16"


V_SIZE = Choice(
    "values.v", "the size of v", ["normal", tuple(BEYOND_FLOAT16)], weights={"normal": 80}, is_valid=fits_the_dtype
)
SCORES = Choice(
    "values.q",
    "the scores",
    ["normal", _AIMED, ("sharp", "rising", "falling", "flat", "faint_tail"), tuple(LEVELS)],
    weights={"normal": 12},
)


class QKV(NamedTuple):
    q: Array
    k: Array
    v: Array


def target_keys(axes: CaseAxes, rows: Sequence[int], keys: range, limits: tuple[int, int], random: Random) -> Array:
    """Gives, for each query, the key that gets its weight."""
    first, last = (np.clip(np.arange(rows[2]) + limit, keys.start, keys.stop - 1) for limit in limits)
    coin = (random / "coin").below(2, rows)
    anywhere = first + random.below(last - first + 1, rows)
    tile = axes.size("page_size") if "page_size" in axes else _USUAL_TILE
    is_before_first = (first > 0) & ((coin == 1) | (last == keys.stop - 1))
    recipes: dict[str, Array | int] = {
        "last_key": keys.stop - 1,
        "first_key": keys.start,
        "diagonal": last,
        "window_edge": first,
        "hidden_key": np.where(is_before_first, first - 1, last + 1),
        "tile_edge": np.clip(anywhere // tile * tile - coin, first, last),
        "any_key": anywhere,
    }
    targets = np.broadcast_to(recipes[axes.choice("values.q")], rows)
    return np.asarray(np.clip(targets, 0, keys.stop - 1))


def qkv_values(
    axes: CaseAxes,
    batch: int,
    queries: int,
    keys: range,
    limits: tuple[int, int],
    random: Random,
    targets: Array | None = None,
) -> QKV:
    """Builds q, k and v as BNSD.

    There are `keys.stop` keys, and those before `keys.start` are hidden. `limits` is the band that `band` gives.
    `targets` names the key that gets each query's weight, for a recipe that is not known here.
    """
    recipe = axes.choice("values.q")
    heads, kv_heads, width = axes.sizes("Hq", "Hkv", "D")
    rows = (batch, heads, queries)
    row_number = np.arange(math.prod(rows)).reshape(rows)
    scale = 1 / math.sqrt(width) if axes["scale"] == "none" else float(axes.choice("scale"))
    score_spread = 6 if recipe == "sharp" else 1.5
    q = (random / "q").normal([*rows, width]) * score_spread / (scale * math.sqrt(width))
    k = (random / "D").normal([batch, kv_heads, keys.stop, width])
    v = (random / "Dv").normal([batch, kv_heads, keys.stop, axes.size("Dv")])

    if recipe in _AIMED and keys.stop:
        targets = target_keys(axes, rows, keys, limits, random / "targets")
    if targets is not None:
        # The keys get about the same length, and each query points along its target.
        k = np.where(k < 0, -1, 1) + k / 4
        mean_square = 1.45
        request, head, _ = np.indices(rows, sparse=True)
        # Enough to outweigh all the other keys.
        score = 2 + 0.7 * keys.stop.bit_length()
        q = q / 8 + k[request, head * kv_heads // heads, targets] * score / (mean_square * scale * width)
    elif recipe in ("rising", "falling"):
        q = q / 4
        q[..., 0] = (40 if recipe == "rising" else -40) / scale
        k[..., 0] = np.arange(keys.stop) / max(keys.stop, 1)
    elif recipe in LEVELS:
        levels = np.array(LEVELS[recipe])
        if axes["dtype"] == "float16":
            # The other levels do not fit.
            levels = levels[:1]
        q[..., 0] = levels[row_number % len(levels)] / (scale * _KEY_FACTOR)
        k[..., 0] = _KEY_FACTOR
        # Values away from 0, which is what a kernel gives when it mistakes such a row for a hidden one.
        v = 3 + v / 4
    elif recipe in ("flat", "faint_tail"):
        # An accumulator in half precision stalls on many small terms of one sign.
        q = q / 64
        v = 1 + v / 16
        if recipe == "faint_tail":
            # The keys after the first score between 7 and 14.5 less than it.
            k[..., 0] = np.arange(keys.stop) > keys.start
            q[..., 0] = -(14.5 - row_number % 16 / 2) / scale
            v[:, :, keys.start + 1 :, 1::2] *= -1
    return QKV(q, k, v * BEYOND_FLOAT16.get(axes.choice("values.v"), 1))


def packed(axes: CaseAxes, requests: Sequence[QKV]) -> QKV:
    """Lays single requests end to end, as TND."""
    return QKV(
        lengths.packed([request.q for request in requests], axes.size("Hq"), axes.size("D")),
        lengths.packed([request.k for request in requests], axes.size("Hkv"), axes.size("D")),
        lengths.packed([request.v for request in requests], axes.size("Hkv"), axes.size("Dv")),
    )
