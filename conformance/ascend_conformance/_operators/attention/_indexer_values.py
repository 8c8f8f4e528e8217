"""The indexer's queries, keys and weights. Its recipes make ties, or make one key the best by far."""

from typing import NamedTuple

import numpy as np

from ascend_conformance._model.axes import Choice
from ascend_conformance._model.case_axes import CaseAxes
from ascend_conformance._model.random import Random
from ascend_conformance._operators._shared import Array
from ascend_conformance._operators.attention._values import AIMED_WITHOUT_WINDOW, target_keys
from ascend_references.internal import band

# Factors of q, of k and of the weights. Float16 holds each of those, but not the scores.
_SIZES = {"huge": (2.0**12, 2.0**12, 2.0**8), "tiny": (2.0**-8, 2.0**-8, 2.0**-10)}
_KINDS_OF_TIED_KEYS = 3
# Scores differ by about one part in this many. Close ones share their leading bits, and so crowd one bin of a radix
# selection. Near ties are closer than a half float can tell apart.
_COMMON_PARTS = {"close": 56, "near_ties": 1024}

INDEXER_SCORES = Choice(
    "values.q",
    "the scores",
    [
        "normal",
        AIMED_WITHOUT_WINDOW,
        ("ties", "mostly_zero"),
        tuple(_COMMON_PARTS),
        ("rising", "falling"),
        tuple(_SIZES),
    ],
    {"normal": 16, "ties": 8, "mostly_zero": 8},
)
WEIGHT_SIGNS = Choice("values.weights", "the signs of the weights", ["mixed", "positive", "negative"], {"mixed": 12})


class IndexerValues(NamedTuple):
    q: Array  # [queries, H, D]
    k: Array  # [keys, D]
    weights: Array  # [queries, H]


def _weights(axes: CaseAxes, queries: int, random: Random) -> Array:
    weights = random.normal([queries, axes.size("H")])
    signed = {"mixed": weights, "positive": abs(weights), "negative": -abs(weights)}
    return signed[axes.choice("values.weights")]


def indexer_values(axes: CaseAxes, queries: int, keys: int, random: Random) -> IndexerValues:
    """Builds one request."""
    recipe = axes.choice("values.q")
    heads, width = axes.sizes("H", "D")
    q = (random / "q").normal([queries, heads, width])
    k = (random / "k").normal([keys, width])
    weights = _weights(axes, queries, random / "weights")
    signs = np.sign(weights)

    if recipe in AIMED_WITHOUT_WINDOW and keys:
        limits = band(axes["causal"] == "True", "bottom_right", None, queries, keys)
        targets = target_keys(axes, (1, 1, queries), range(keys), limits, random / "targets")[0, 0]
        # The keys get about the same length. Heads with a positive weight point along the target, and the others away.
        k = np.where(k < 0, -1, 1) + k / 4
        q = q / 4 + signs[..., None] * k[targets, None]
    elif recipe == "ties":
        # Every threshold then falls among equal scores.
        k = k[(random / "kinds").below(min(keys, _KINDS_OF_TIED_KEYS), [keys])]
    elif recipe == "mostly_zero":
        # For three keys in four, every product is negative.
        is_silent = (random / "silent").below(4, [keys, 1]) > 0
        q = abs(q)
        k = np.where(is_silent, -abs(k), k)
    elif recipe in _COMMON_PARTS:
        q[..., 0] = 1
        q[..., 1:] /= np.sqrt(width)
        k[:, 0] = _COMMON_PARTS[recipe]
    elif recipe in ("rising", "falling"):
        # With rising scores, each part of the keys pushes out all that the earlier parts had found.
        q = q / (8 * np.sqrt(width))
        q[..., 0] = 16 * signs * (1 if recipe == "rising" else -1)
        k[:, 0] = np.arange(keys) * 2 / max(keys, 1) - 1
    q_size, k_size, weight_size = _SIZES.get(recipe, (1, 1, 1))
    return IndexerValues(q * q_size, k * k_size, weights * weight_size)
