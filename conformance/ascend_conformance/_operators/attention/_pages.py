"""Builds a paged cache: the requests' lengths, their pages, and what lies in all that they do not use."""

from typing import Any

import numpy as np
import torch
from torch import Tensor

from ascend_conformance._model import lengths
from ascend_conformance._model.case import Arguments
from ascend_conformance._model.random import Random
from ascend_conformance._model.values import Sparse, as_tensor, dtype_named
from ascend_conformance._operators.attention._axes import scoring_options
from ascend_conformance._operators.attention._values import Array, qkv_values
from ascend_references.blocks import band

# In a cache with more elements, only the pages in use get values.
FILLED_UP_TO = 1 << 22


def cache_elements(axes: Any) -> int:
    return int(axes["pages"] * axes["page_size"] * axes["Hkv"] * max(axes["D"], axes["Dv"]))


def _kv_lengths(axes: Any, queries: Array, random: Random) -> Array:
    recipe, batch, longest, page_size = axes["values.lengths"], axes["B"], axes["Skv"], axes["page_size"]
    counts = np.full(batch, longest) if recipe == "even" else longest - random.below(longest, [batch])
    if recipe == "page_edges":
        counts = counts // page_size * page_size + np.arange(batch) % 3 - 1
    counts[batch // 2 : batch // 2 + 1] = longest
    if recipe == "few_keys":
        return np.asarray(np.where(np.arange(batch) % 2, counts, np.minimum(queries // 2, longest)))
    return np.asarray(
        np.minimum(np.maximum(counts, np.maximum(queries, 1)), longest) * ~lengths.is_empty(recipe, batch)
    )


def _kv_start(axes: Any, counts: Array, random: Random) -> Array:
    starts = random.below(counts, counts.shape)
    recipes = {
        "none": 0 * counts,
        "random": starts,
        "page_edge": starts // axes["page_size"] * axes["page_size"],
        "all": np.where(np.arange(len(counts)) % 2, starts, counts),
    }
    return np.asarray(recipes[axes["kv_start"]])


def _table(axes: Any, counts: Array, random: Random) -> Array:
    """With -1 past each request's pages."""
    recipe, pool, entry = axes["values.block_table"], axes["pages"], np.arange(axes["max_pages"])
    is_used = entry * axes["page_size"] < counts[:, None]
    pages = np.arange(is_used.sum())
    if recipe != "ordered":
        near = pool if recipe != "highest" and cache_elements(axes) <= FILLED_UP_TO else len(pages)
        pages = np.argsort(random.bits([near]), kind="stable")[: len(pages)]
    if recipe == "highest":
        # The end of the pool, and page 0 if two or more are needed.
        pages = np.where((pages == len(pages) - 1) & (pages > 0), 0, pool - 1 - pages)
    table = np.full(is_used.shape, -1)
    table[is_used] = pages
    if recipe == "shared" and len(counts):
        is_full = (entry + 1) * axes["page_size"] <= counts[:, None]
        table = np.where(is_full & is_full[counts.argmax()], table[counts.argmax()], table)
    return table


def _spare(recipe: str, shape: tuple[int, ...], dtype: torch.dtype, random: Random) -> Array:
    if recipe == "zeros":
        return np.zeros(shape)
    if recipe == "stale" or dtype == torch.int8:
        return np.asarray(random.among([100.0, -100.0, 37.0], shape))
    return np.asarray(random.among([np.nan, np.nan, np.inf, -np.inf], shape))


def _cache(axes: Any, name: str, tokens: Array, slots: tuple[Array, Array], filled: Array, random: Random) -> Arguments:
    dtype, arguments = dtype_named(axes["dtype"]), {}
    if axes["k_scale"] != "none":
        steps = abs(tokens).max(0, initial=2.0**-6) / 127 * (1 + random.uniform(tokens.shape[1:]))
        dtype, tokens, arguments = (
            torch.int8,
            np.rint(tokens / steps),
            {f"{name}_scale": as_tensor(steps, torch.float32)},
        )
    shape = axes["page_size"], *tokens.shape[1:]
    values = np.broadcast_to(_spare(axes["values.unused"], shape, dtype, random), (len(filled), *shape)).astype(
        np.float32
    )
    values[np.searchsorted(filled, slots[0]), slots[1]] = tokens
    cache: Tensor | Sparse = as_tensor(values, dtype)
    if len(filled) < axes["pages"]:
        cache = Sparse((axes["pages"], *shape), as_tensor(filled, torch.int64), as_tensor(values, dtype))
    return {f"{name}_cache": cache} | arguments


def build_paged(axes: Any, random: Random) -> Arguments:
    options, is_decode = scoring_options(axes, random), axes["cu_seqlens_q"] == "none"
    recipe = "even" if is_decode else axes["values.lengths"].replace("few_queries", "empty_first")
    queries = lengths.share_out(axes["Tq"], axes["B"], recipe, random / "q")
    counts = _kv_lengths(axes, queries, random / "kv_lengths")
    starts, table = _kv_start(axes, counts, random / "kv_start"), _table(axes, counts, random / "table")
    requests = []
    for number, (rows, start, count) in enumerate(zip(queries.tolist(), starts.tolist(), counts.tolist())):
        limits = band(True, "bottom_right", options["window"], rows, count)
        requests.append(qkv_values(axes, 1, rows, range(start, count), limits, random / str(number)))
    q, k, v = (
        lengths.packed([request[n] for request in requests], axes[heads], axes[width])
        for n, (heads, width) in enumerate((("Hq", "D"), ("Hkv", "D"), ("Hkv", "Dv")))
    )

    owner, position = np.nonzero(np.arange(axes["Skv"]) < counts[:, None])
    slots = table[owner, position // axes["page_size"]], position % axes["page_size"]
    # Where a page is shared, its first writer wins.
    first = np.unique(slots[0] * axes["page_size"] + slots[1], return_index=True)[1]
    slots = slots[0][first], slots[1][first]
    filled = np.arange(axes["pages"]) if cache_elements(axes) <= FILLED_UP_TO else np.union1d(slots[0], [0])
    spare: dict[str, Any] = {
        "zeros": 0,
        "stale": (random / "stale").among(list(filled[-64:]), table.shape),
        "nan": -1,
        "wild": 2**31 - 1,
    }

    arguments: Arguments = {"q": as_tensor(q, dtype_named(axes["dtype"]))}
    for name, tokens in (("k", k), ("v", v)):
        arguments |= _cache(axes, name, tokens[first], slots, filled, random / name)
    arguments["block_table"] = as_tensor(np.where(table < 0, spare[axes["values.unused"]], table), torch.int32)
    arguments["kv_lengths"] = as_tensor(counts, torch.int32)
    if not is_decode:
        arguments["cu_seqlens_q"] = lengths.cumulative(queries)
    if axes["kv_start"] != "none":
        arguments["kv_start"] = as_tensor(starts, torch.int32)
    return arguments | options
