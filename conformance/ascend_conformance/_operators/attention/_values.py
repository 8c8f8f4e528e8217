"""Values of q, k and v. Plain random ones let a dropped key hide in the tolerance, so most recipes aim the weight."""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ascend_conformance._model.axes import Choice
from ascend_conformance._model.random import Random

Array = NDArray[Any]
AIMED = ("last_key", "first_key", "diagonal", "window_edge", "hidden_key", "tile_edge", "any_key")
_LEVELS = {"large": [120.0], "negative": [-120.0], "very_negative": [-5.8e4, -(2.0**17), -(2.0**21)]}
# One factor of a huge score is a power of two, so that the product is exact.
_LEVER = 256
# Powers of two that float16 cannot hold, and so show a cast to it.
BEYOND_FLOAT16 = {"huge": 2.0**20, "tiny": 2.0**-28}


def fits_the_dtype(recipe: str, axes: Any) -> bool:
    return recipe not in BEYOND_FLOAT16 or axes["dtype"] != "float16"


V_SIZE = Choice("values.v", "the size of v", ["normal", tuple(BEYOND_FLOAT16)], {"normal": 80}, fits_the_dtype)


def scores_axis(**conditions: Any) -> Choice:
    ordinary = ("sharp", "rising", "falling", "flat", "faint_tail")
    return Choice("values.q", "the scores", ["normal", AIMED, ordinary, tuple(_LEVELS)], {"normal": 12}, **conditions)


def _targets(recipe: str, rows: Sequence[int], keys: range, band: tuple[int, int], unit: int, random: Random) -> Array:
    """For each query, the key that gets its weight."""
    first, last = (np.clip(np.arange(rows[2]) + edge, keys.start, keys.stop - 1) for edge in band)
    coin, anywhere = (random / "coin").below(2, rows), first + random.below(last - first + 1, rows)
    recipes: dict[str, Any] = {
        "last_key": keys.stop - 1,
        "first_key": keys.start,
        "diagonal": last,
        "window_edge": first,
        "hidden_key": np.where((first > 0) & ((coin == 1) | (last == keys.stop - 1)), first - 1, last + 1),
        "tile_edge": np.clip(anywhere // unit * unit - coin, first, last),
        "any_key": anywhere,
    }
    return np.asarray(np.clip(np.broadcast_to(recipes[recipe], rows), 0, keys.stop - 1))


def qkv_values(
    axes: Any, batch: int, queries: int, keys: range, band: tuple[int, int], random: Random
) -> tuple[Array, Array, Array]:
    """As BNSD. There are `keys.stop` keys, and those before `keys.start` are hidden."""
    recipe, width, rows = axes["values.q"], axes["D"], (batch, axes["Hq"], queries)
    scale = 1 / math.sqrt(width) if axes["scale"] == "none" else float(axes["scale"])
    q = (random / "q").normal([*rows, width]) * (6 if recipe == "sharp" else 1.5) / (scale * math.sqrt(width))
    k, v = ((random / name).normal([batch, axes["Hkv"], keys.stop, axes[name]]) for name in ("D", "Dv"))
    row_number = np.arange(math.prod(rows)).reshape(rows)
    if recipe in AIMED and keys.stop:
        k = np.where(k < 0, -1, 1) + k / 4
        chosen = _targets(recipe, rows, keys, band, axes.get("page_size", 16), random / "targets")
        request, head, _ = np.indices(rows, sparse=True)
        # Enough to outweigh all the other keys.
        score = 2 + 0.7 * keys.stop.bit_length()
        q = q / 8 + k[request, head * axes["Hkv"] // axes["Hq"], chosen] * score / (1.45 * scale * width)
    elif recipe in ("rising", "falling"):
        q, k[..., 0] = q / 4, np.arange(keys.stop) / max(keys.stop, 1)
        q[..., 0] = (40 if recipe == "rising" else -40) / scale
    elif recipe in _LEVELS:
        levels = np.array(_LEVELS[recipe][: 1 if axes["dtype"] == "float16" else None])
        q[..., 0], k[..., 0] = levels[row_number % len(levels)] / (scale * _LEVER), _LEVER
        # Values away from 0, which is what a kernel gives when it mistakes such a row for a hidden one.
        v = 3 + v / 4
    elif recipe in ("flat", "faint_tail"):
        # An accumulator in half precision stalls on many small terms of one sign.
        q, v = q / 64, 1 + v / 16
        if recipe == "faint_tail":
            k[..., 0], q[..., 0] = np.arange(keys.stop) > keys.start, -(14.5 - row_number % 16 / 2) / scale
            v[:, :, keys.start + 1 :, 1::2] *= -1
    return q, k, v * BEYOND_FLOAT16.get(axes.get("values.v"), 1)
