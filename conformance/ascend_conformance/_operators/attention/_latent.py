"""What `mla_attention` and `sparse_attention` share: keys in two parts, of which the first is also the value."""

import math
from collections.abc import Callable, Iterable, Mapping, Sequence

import numpy as np
from torch import Tensor

from ascend_conformance._model.axes import Axis, Choice, Size
from ascend_conformance._model.case import Arguments
from ascend_conformance._model.case_axes import CaseAxes
from ascend_conformance._model.layouts import strides_axis
from ascend_conformance._model.random import Random
from ascend_conformance._model.values import FLOAT_DTYPE, as_tensor, dtype_named
from ascend_conformance._operators._shared import Array
from ascend_conformance._operators.attention._axes import with_head_axes
from ascend_conformance._operators.attention._paged_axes import (
    BATCH,
    BATCH_STRIDES,
    CHUNKED,
    INVALID_BATCHES,
    PAGE_VALUES,
)
from ascend_conformance._operators.attention._pages import PagedBatch
from ascend_conformance._operators.attention._values import (
    AIMED_WITHOUT_WINDOW,
    BEYOND_FLOAT16,
    LEVELS,
    QKV,
    fits_the_dtype,
    packed,
    qkv_values,
)
from ascend_references.internal import band

# Recipes that shape the values. Here those are a part of the keys.
_SHAPE_THE_VALUES = ("flat", "faint_tail", *LEVELS)
_LSE_BYTES = 4


def latent_axes(*own_axes: Axis, own_aims: tuple[str, ...] = ()) -> list[Axis]:
    """Lists an operator's axes. `own_aims` are further recipes that give a query's weight to one key."""
    spreads = ("sharp", "rising", "falling", "flat", "faint_tail")
    scores: list[str | tuple[str, ...]] = ["normal", (*AIMED_WITHOUT_WINDOW, *own_aims), "rope", spreads, tuple(LEVELS)]
    sizes: list[str | tuple[str, ...]] = ["normal", tuple(BEYOND_FLOAT16)]
    return [
        FLOAT_DTYPE,
        Size("H", "heads", typical_max=33, lowest=1),
        Size("C", "the size of the latent part", typical_max=129, lowest=1),
        Size("R", "the size of the rope part", typical_max=64, lowest=1),
        # A model takes it from its head size before absorption, so none of these follows from C and R.
        Choice("scale", "the factor of the scores", ["0.37", ("1", "0.1352", "0.02")]),
        CHUNKED,
        *BATCH,
        *own_axes,
        Choice("values.q", "the scores", scores, {"normal": 12}),
        Choice("values.kv_cache", "the size of the latent part", sizes, {"normal": 80}, fits_the_dtype),
        *PAGE_VALUES,
        strides_axis("q"),
        strides_axis("q_rope"),
        # A cache that repeats would copy what is unused into what is used.
        strides_axis("kv_cache", may_repeat=False),
        strides_axis("rope_cache", may_repeat=False),
        *BATCH_STRIDES,
    ]


def latent_values(
    axes: CaseAxes, queries: int, keys: int, random: Random, causal: bool = True, targets: Array | None = None
) -> QKV:
    """Builds one request as BNSD. In q and k, the rope part comes first, since recipes steer by the first column."""
    recipe = axes.choice("values.q")
    rope_width = axes.size("R")
    joined_axes = CaseAxes({**with_head_axes(axes), "values.v": "normal"})
    limits = band(causal, "bottom_right", None, queries, keys)
    q, k, v = qkv_values(joined_axes, 1, queries, range(keys), limits, random, targets)
    if recipe in _SHAPE_THE_VALUES:
        k[..., rope_width:] = v
    elif recipe == "rope":
        # A few rope columns among hundreds would move the scores too little to be missed.
        q[..., :rope_width] *= math.sqrt(q.shape[-1] / rope_width)
        q[..., rope_width:] /= 4
    # The scores stay as they are.
    size = BEYOND_FLOAT16.get(axes.choice("values.kv_cache"), 1)
    q[..., rope_width:] /= size
    k[..., rope_width:] *= size
    return QKV(q, k, k[..., rope_width:])


def latent_arguments(axes: CaseAxes, batch: PagedBatch, requests: Sequence[QKV], random: Random) -> Arguments:
    """Builds the arguments of `mla_attention` from the values of each request."""
    dtype = dtype_named(axes.choice("dtype"))
    q, k, _ = packed(with_head_axes(axes), requests)
    q_rope, q_latent = np.split(q, [axes.size("R")], -1)
    k_rope, k_latent = np.split(batch.written(k[:, 0]), [axes.size("R")], -1)
    return {
        "q": as_tensor(q_latent, dtype),
        "q_rope": as_tensor(q_rope, dtype),
        "kv_cache": batch.cache(k_latent, dtype, random / "kv_cache"),
        "rope_cache": batch.cache(k_rope, dtype, random / "rope_cache"),
        "scale": float(axes.choice("scale")),
        **batch.arguments(),
    }


def latent_work(q: Tensor, q_rope: Tensor, is_attended: Iterable[Tensor]) -> tuple[int, int]:
    """Counts operations and bytes, for `bench`. `is_attended` flags each request's pairs of a query and a key."""
    tokens, heads, width = q.shape
    key_width = width + q_rope.shape[2]
    operations = 0
    moved_bytes = 2 * q.nbytes + q_rope.nbytes + tokens * heads * _LSE_BYTES
    for flags in is_attended:
        operations += 2 * heads * int(flags.sum()) * (key_width + width)
        moved_bytes += int(flags.any(0).sum()) * key_width * q.element_size()
    return operations, moved_bytes


INVALID_LATENT: Mapping[str, Callable[[Arguments], Arguments]] = {
    "a latent cache of another size than q": lambda given: {"kv_cache": given["kv_cache"].repeat(1, 1, 2)},
    "a rope cache of another size than q_rope": lambda given: {"rope_cache": given["rope_cache"].repeat(1, 1, 2)},
    "q_rope with twice the heads": lambda given: {"q_rope": given["q_rope"].repeat(1, 2, 1)},
    "caches with different page sizes": lambda given: {"rope_cache": given["rope_cache"].repeat(1, 2, 1)},
    **INVALID_BATCHES,
}
