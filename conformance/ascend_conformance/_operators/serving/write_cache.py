"""The write of new keys and values into a paged cache."""

import math

import numpy as np
import torch
from torch import Tensor

import ascend_references
from ascend_conformance._declaration.declaration import Details, Operator
from ascend_conformance._model.axes import PAST_THE_GRID, Choice, Size
from ascend_conformance._model.case import Arguments
from ascend_conformance._model.case_axes import CaseAxes
from ascend_conformance._model.layouts import FAR, strides_axis
from ascend_conformance._model.random import Random
from ascend_conformance._model.values import INDEX_DTYPE, as_tensor, dtype_named, payload, payload_axis
from ascend_conformance._operators import _pools as pools
from ascend_conformance._operators._shared import Array, Edge, ceil_div
from ascend_conformance._oracle.laws import repeat
from ascend_conformance.tolerances import Custom, ExactResult

# The cost of placing one page of a cache that has values only in some.
_SPARSE_PAGE_COST = 200
_LONGEST_RUN = 24


def _cache_shapes(axes: CaseAxes) -> dict[str, list[int]]:
    return {name: axes.sizes("pages", "page_size", "Hkv", width) for name, width in (("k", "D"), ("v", "Dv"))}


def _runs(count: int, pages: int, page_size: int, random: Random) -> Array:
    """Gives slots as a prefill has them: they follow each other within a page, and begin and end inside one."""
    needed = ceil_div(count, page_size)
    chosen = pools.choose_slots("shuffled", min(2 * needed + 1, pages), pages, random)
    # Between the runs, some slots are passed over while there are any to spare.
    is_gap = (random / "gaps").below(_LONGEST_RUN, [count]) == 0
    gaps = is_gap * (random / "widths").below(page_size + 1, [count])
    gaps[:1] = page_size // 2
    places = np.arange(count) + np.minimum(gaps.cumsum(), len(chosen) * page_size - count)
    return np.asarray(chosen[places // page_size] * page_size + places % page_size)


def _slots(axes: CaseAxes, index_dtype: torch.dtype, random: Random) -> Array:
    recipe = axes.choice("values.slots")
    count, pages, page_size = axes.sizes("T", "pages", "page_size")
    reachable_pages = min(pages, (torch.iinfo(index_dtype).max + 1) // page_size)
    if recipe == "runs":
        slots = _runs(count, reachable_pages, page_size, random)
    else:
        slots = pools.choose_slots(recipe, count, reachable_pages * page_size, random)
    return pools.with_padding(axes.choice("values.padding"), slots, random / "padding")


def _build(axes: CaseAxes, random: Random) -> Arguments:
    dtype = dtype_named(axes.choice("dtype"))
    index_dtype = dtype_named(axes.choice("index_dtype"))
    slots = _slots(axes, index_dtype, random / "slots")
    used_pages = slots // axes.size("page_size")
    unused = axes.choice("values.unused")
    tokens: Arguments = {}
    caches: Arguments = {}
    for name, shape in _cache_shapes(axes).items():
        tokens[name] = payload(axes.choice("values.k"), [len(slots), *shape[2:]], dtype, random / name)
        caches[f"{name}_cache"] = pools.make_pool(shape, dtype, unused, random / f"{name}_cache", used_pages)
    return tokens | caches | {"slots": as_tensor(slots, index_dtype)}


def _cost(axes: CaseAxes) -> int:
    tokens = axes.size("T")
    cost = 0
    for shape in _cache_shapes(axes).values():
        cost += tokens * math.prod(shape[2:]) + pools.pool_cost(shape)
        if not pools.is_filled(shape):
            cost += (tokens + 2) * (math.prod(shape[1:]) + _SPARSE_PAGE_COST)
    return cost


def _expect(k: Tensor, v: Tensor, k_cache: Tensor, v_cache: Tensor, slots: Tensor) -> list[ExactResult]:
    page_size = k_cache.shape[1]
    used_pages = slots.long() // page_size
    expected = []
    # One cache may be copied in full and the other in part, so each gets a call of its own.
    for name, tokens, cache in (("k_cache", k, k_cache), ("v_cache", v, v_cache)):
        copy = pools.PoolCopy(cache, used_pages)
        places = torch.where(slots < 0, slots, copy.renumbered(used_pages) * page_size + slots % page_size)
        ascend_references.write_cache(tokens, tokens, copy.values, copy.values, places)
        expected.append(ExactResult(name, copy.values, rows=copy.rows))
    return expected


def _work(k: Tensor, v: Tensor, k_cache: Tensor, v_cache: Tensor, slots: Tensor) -> tuple[int, int]:
    return 0, 2 * (k.nbytes + v.nbytes) + slots.nbytes


_PLAIN: Edge = {"T": 6, "Hkv": 2, "D": 16, "page_size": 4, "pages": 5}
_IN_USE: Edge = {"values.slots": "shuffled", "values.padding": "some_padded", "values.unused": "nan"}
_AT_THE_ENDS: Edge = {"values.slots": "ends", "values.padding": "none"}
_CHANGES: list[Edge] = [
    # The smallest case, no tokens, and a cache that is filled to its last slot.
    {"T": 1, "Hkv": 1, "D": 1, "page_size": 1, "pages": 1, "values.padding": "none"},
    {"T": 0},
    {"T": 20, "values.padding": "none"},
    # Padding, also where slot 0 and the last slot are free.
    *({"pages": 17, "values.padding": recipe} for recipe in ("some_padded", "padded_tail", "all_padded")),
    {"values.slots": "ends", "values.padding": "padded_tail", "index_dtype": "int64"},
    # Sizes that end inside a tile, and keys and values of different widths.
    {"T": 49, "Hkv": 3, "D": 60, "page_size": 7, "pages": 9, "dtype": "float16"},
    {"T": 41, "Hkv": 5, "D": 24, "Dv": 136, "page_size": 16, "dtype": "bfloat16"},
    {"Hkv": 9, "D": 192, "Dv": 128, "dtype": "bfloat16"},
    {"Hkv": 1, "D": 512, "Dv": 64, "page_size": 128, "pages": 2, "dtype": "bfloat16"},
    # Runs of slots that cross into other pages.
    *(
        Edge({"T": 150, "page_size": size, "pages": 12, "values.slots": "runs", "values.padding": padding})
        for size, padding in ((16, "none"), (24, "some_padded"), (128, "padded_tail"))
    ),
    # Values that change if a copy goes through arithmetic or another dtype.
    *(Edge({"dtype": dtype, "values.k": "special"}) for dtype in ("float32", "float16", "bfloat16", "int8")),
    {"dtype": "int8", "Hkv": 3, "D": 33},
    # Strides.
    *(
        Edge({f"strides.{name}": layout})
        for name in ("k", "v", "k_cache", "v_cache")
        for layout in ("sliced", "padded", "permuted", "stepped")
    ),
    {"strides.slots": "stepped"},
    # Rows that do not fit on chip, and more tokens than a grid may have programs.
    {"T": 2, "Hkv": 130, "D": 520, "page_size": 1, "pages": 3, "values.padding": "none"},
    {"T": PAST_THE_GRID, "Hkv": 1, "D": 1, "page_size": 128, "pages": 600, "values.padding": "some_padded"},
    # Offsets past 32 bits, and slots that fp32 and int32 cannot hold.
    _AT_THE_ENDS | {"D": 64, "page_size": 24, "pages": 700_001, "dtype": "float16"},
    {"Hkv": 1, "D": 2, "page_size": 100, "pages": 2**21, "dtype": "int8"},
    _AT_THE_ENDS | {"Hkv": 1, "D": 1, "page_size": 128, "pages": 2**24 + 9, "dtype": "int8", "index_dtype": "int64"},
    *(_AT_THE_ENDS | {"dtype": "float16", f"strides.{name}": "far"} for name in ("k", "v", "k_cache", "v_cache")),
    *(_AT_THE_ENDS | {"dtype": "float16", "strides.v_cache": layout} for layout in FAR[1:]),
    {"law": "repeat"},
]
_SERVING: Edge = {"dtype": "bfloat16", "page_size": 128, "values.slots": "runs"}
_LLAMA_3_8B: Edge = _SERVING | {"Hkv": 8, "D": 128}
_DEEPSEEK_V3: Edge = _SERVING | {"Hkv": 1, "D": 512, "Dv": 64}

OPERATOR = Operator(
    ascend_references.write_cache,
    axes=[
        Choice("dtype", "of the keys, values and caches", ["float32", ("float16", "bfloat16"), "int8"]),
        INDEX_DTYPE,
        Size("T", "tokens", typical_max=257),
        Size("Hkv", "heads", typical_max=17, lowest=1),
        Size("D", "the head size of k", typical_max=577, lowest=1),
        Size("Dv", "the head size of v", typical_max=577, lowest=1, defaults_to="D"),
        Size("page_size", "slots in a page", typical_max=129, lowest=1),
        Size(
            "pages",
            "in each cache",
            typical_max=17,
            lowest=1,
            at_least=lambda axes: ceil_div(axes.size("T"), axes.size("page_size")),
        ),
        payload_axis("k"),
        Choice("values.slots", "which slots are used", ["ordered", ("shuffled", "ends", "runs")], {"shuffled": 8}),
        pools.PADDING,
        pools.UNUSED,
        strides_axis("k"),
        strides_axis("v"),
        *(strides_axis(name, may_repeat=False) for name in ("k_cache", "v_cache", "slots")),
    ],
    build=_build,
    mutated=["k_cache", "v_cache"],
    tolerance=Custom(_expect, on_copies=False),
    cost=_cost,
    edge_cases=[_PLAIN, *(_PLAIN | _IN_USE | change for change in _CHANGES)],
    invalid={
        "slots for twice the tokens": lambda given: {"slots": torch.cat([given["slots"], given["slots"] * 0 - 1])},
        "keys of another head size": lambda given: {"k": given["k"].repeat(1, 1, 2)},
        "values with twice the heads": lambda given: {"v": given["v"].repeat(1, 2, 1)},
    },
    laws=[repeat("k", applies=lambda axes: all(map(pools.is_filled, _cache_shapes(axes).values())))],
    _details=Details(
        signature="k [T, Hkv, D], v, k_cache [pages, page_size, Hkv, D], v_cache, slots [T]; changes the caches",
        octave_base={"Hkv": 1, "values.slots": "ends"},
        npu_adapters=["scatter_pa_kv_cache"],
        models=[
            _LLAMA_3_8B | {"T": 600, "pages": 12, "values.padding": "padded_tail"},
            _LLAMA_3_8B | {"T": 16, "pages": 17_000, "values.slots": "shuffled"},
            _DEEPSEEK_V3 | {"T": 2048, "pages": 40, "index_dtype": "int64"},
        ],
        workloads={
            "Llama 3 8B decode": _LLAMA_3_8B | {"T": 256, "pages": 512, "values.slots": "shuffled"},
            "Llama 3 8B prefill": _LLAMA_3_8B | {"T": 8192, "pages": 512},
            "DeepSeek-V3 prefill": _DEEPSEEK_V3 | {"T": 8192, "pages": 512},
        },
        work=_work,
    ),
)
