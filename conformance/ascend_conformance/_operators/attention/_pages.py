"""Builds a paged cache: the requests' lengths, their pages, and what lies in all that they do not use."""

import math
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from ascend_conformance._model import lengths
from ascend_conformance._model.case import Arguments
from ascend_conformance._model.case_axes import CaseAxes
from ascend_conformance._model.random import Random
from ascend_conformance._model.values import Sparse, as_tensor, dtype_named
from ascend_conformance._operators._shared import Array
from ascend_conformance._operators.attention._axes import scoring_options, with_head_axes
from ascend_conformance._operators.attention._values import packed, qkv_values
from ascend_references.internal import band

# In a cache with more elements, only the pages in use get values.
FILLED_UP_TO = 1 << 22
# A stale table entry names one of the last pages that have values.
_STALE_PAGES = 64


class _Slots(NamedTuple):
    """Where the requests' keys lie in the cache."""

    tokens: Array  # the keys that are written, numbered as if the requests were packed end to end
    pages: Array  # the page of each
    offsets: Array  # its slot within that page


def cache_elements(axes: CaseAxes) -> int:
    axes = with_head_axes(axes)
    return math.prod(axes.sizes("pages", "page_size", "Hkv")) * max(axes.sizes("D", "Dv"))


def is_filled(axes: CaseAxes) -> bool:
    """Says whether the cache is small enough for all of its pages to get values."""
    return cache_elements(axes) <= FILLED_UP_TO


def _query_counts(axes: CaseAxes, random: Random) -> Array:
    recipe = axes.choice("values.lengths")
    if axes["cu_seqlens_q"] == "none":
        recipe = "even"
    elif recipe == "few_queries":
        recipe = "empty_first"
    return lengths.share_out(axes.size("Tq"), axes.size("B"), recipe, random)


def _kv_lengths(axes: CaseAxes, query_counts: Array, random: Random) -> Array:
    """Gives each request's number of keys. The one in the middle has the most, unless the recipe leaves it short."""
    recipe = axes.choice("values.lengths")
    batch, longest, page_size = axes.sizes("B", "Skv", "page_size")
    request = np.arange(batch)
    counts = np.full(batch, longest) if recipe == "even" else longest - random.below(longest, [batch])
    if recipe == "page_edges":
        counts = counts // page_size * page_size + request % 3 - 1
    counts[request == batch // 2] = longest
    if recipe == "few_keys":
        return np.where(request % 2, counts, np.minimum(query_counts // 2, longest))
    counts = np.minimum(np.maximum(counts, np.maximum(query_counts, 1)), longest)
    return np.where(lengths.is_empty(recipe, batch), 0, counts)


def _kv_start(axes: CaseAxes, kv_lengths: Array, random: Random) -> Array:
    """Gives each request's first visible key. With `all`, every other request sees none."""
    page_size = axes.size("page_size")
    starts = random.below(kv_lengths, kv_lengths.shape)
    recipes = {
        "none": np.zeros_like(kv_lengths),
        "random": starts,
        "page_edge": starts // page_size * page_size,
        "all": np.where(np.arange(len(kv_lengths)) % 2, starts, kv_lengths),
    }
    return np.asarray(recipes[axes.choice("kv_start")])


def _block_table(axes: CaseAxes, kv_lengths: Array, random: Random) -> Array:
    """Gives each request's pages, and -1 in the entries after them."""
    recipe = axes.choice("values.block_table")
    pool, page_size = axes.sizes("pages", "page_size")
    entry = np.arange(axes.size("max_pages"))
    is_used = entry * page_size < kv_lengths[:, None]
    needed = int(is_used.sum())
    pages = np.arange(needed)
    if recipe != "ordered":
        candidates = pool if recipe != "highest" and is_filled(axes) else needed
        pages = np.argsort(random.bits([candidates]), kind="stable")[:needed]
    if recipe == "highest":
        # The end of the pool, and page 0 if two or more are needed.
        pages = np.where((pages == needed - 1) & (pages > 0), 0, pool - 1 - pages)
    table = np.full(is_used.shape, -1)
    table[is_used] = pages
    if recipe == "shared" and len(kv_lengths):
        # Full pages are shared with the longest request, as a common prefix is.
        longest = kv_lengths.argmax()
        is_full = (entry + 1) * page_size <= kv_lengths[:, None]
        table = np.where(is_full & is_full[longest], table[longest], table)
    return table


def _slots(axes: CaseAxes, table: Array, kv_lengths: Array) -> _Slots:
    """Looks up every key in the block table. Where a page is shared, its first writer wins."""
    page_size = axes.size("page_size")
    request, position = np.nonzero(np.arange(axes.size("Skv")) < kv_lengths[:, None])
    pages = table[request, position // page_size]
    offsets = position % page_size
    _, first_writers = np.unique(pages * page_size + offsets, return_index=True)
    return _Slots(first_writers, pages[first_writers], offsets[first_writers])


def _spare_page(recipe: str, shape: tuple[int, ...], dtype: torch.dtype, random: Random) -> Array:
    """Gives what a page holds where no key has been written."""
    if recipe == "zeros":
        return np.zeros(shape)
    if recipe == "stale" or dtype == torch.int8:
        return random.among([100.0, -100.0, 37.0], shape)
    return random.among([np.nan, np.nan, np.inf, -np.inf], shape)


def _spare_entries(recipe: str, shape: tuple[int, ...], filled_pages: Array, random: Random) -> Array | int:
    """Gives what the block table holds after a request's pages."""
    if recipe == "stale":
        return random.among(list(filled_pages[-_STALE_PAGES:]), shape)
    return {"zeros": 0, "nan": -1, "wild": 2**31 - 1}[recipe]


class PagedBatch:
    """The requests of a case, and the pages that hold their keys."""

    def __init__(self, axes: CaseAxes, random: Random) -> None:
        self._axes = axes
        self._random = random
        self.query_counts = _query_counts(axes, random / "q")
        self.kv_lengths = _kv_lengths(axes, self.query_counts, random / "kv_lengths")
        self._table = _block_table(axes, self.kv_lengths, random / "table")
        self._slots = _slots(axes, self._table, self.kv_lengths)
        self._filled_pages = np.arange(axes.size("pages")) if is_filled(axes) else np.union1d(self._slots.pages, [0])

    def requests(self) -> Iterator[tuple[int, int, Random]]:
        """Yields each request's number of queries, its number of keys, and random numbers of its own."""
        for number, (queries, keys) in enumerate(zip(self.query_counts.tolist(), self.kv_lengths.tolist())):
            yield queries, keys, self._random / str(number)

    def written(self, tokens: Array) -> Array:
        """Gives those of the packed keys that reach a cache. Of a page that is shared, only one request's do."""
        return np.asarray(tokens[self._slots.tokens])

    def cache(self, written: Array, dtype: torch.dtype, random: Random) -> Tensor | Sparse:
        """Builds a cache that holds the `written` keys."""
        page_shape = (self._axes.size("page_size"), *written.shape[1:])
        spare = _spare_page(self._axes.choice("values.unused"), page_shape, dtype, random)
        values = np.broadcast_to(spare, (len(self._filled_pages), *page_shape)).astype(np.float32)
        values[np.searchsorted(self._filled_pages, self._slots.pages), self._slots.offsets] = written
        filled = as_tensor(values, dtype)
        pool = self._axes.size("pages")
        if len(filled) == pool:
            return filled
        return Sparse((pool, *page_shape), as_tensor(self._filled_pages, torch.int64), filled)

    def arguments(self) -> Arguments:
        """Builds `block_table` and `kv_lengths`, and `cu_seqlens_q` if the case has it."""
        recipe = self._axes.choice("values.unused")
        spare_entries = _spare_entries(recipe, self._table.shape, self._filled_pages, self._random / "stale")
        arguments: Arguments = {
            "block_table": as_tensor(np.where(self._table < 0, spare_entries, self._table), torch.int32),
            "kv_lengths": as_tensor(self.kv_lengths, torch.int32),
        }
        if self._axes["cu_seqlens_q"] != "none":
            arguments["cu_seqlens_q"] = lengths.cumulative(self.query_counts)
        return arguments


def _cache(axes: CaseAxes, name: str, tokens: Array, batch: PagedBatch, random: Random) -> Arguments:
    """Builds the cache of k or of v, and its scale if it is in int8."""
    tokens = batch.written(tokens)
    if axes["k_scale"] == "none":
        return {f"{name}_cache": batch.cache(tokens, dtype_named(axes.choice("dtype")), random)}
    steps = abs(tokens).max(0, initial=2.0**-6) / 127 * (1 + random.uniform(tokens.shape[1:]))
    cache = batch.cache(np.rint(tokens / steps), torch.int8, random)
    return {f"{name}_cache": cache, f"{name}_scale": as_tensor(steps, torch.float32)}


def build_paged(axes: CaseAxes, random: Random) -> Arguments:
    """Builds the arguments of `paged_attention`."""
    options = scoring_options(axes, random)
    batch = PagedBatch(axes, random)
    starts = _kv_start(axes, batch.kv_lengths, random / "kv_start")
    requests = []
    for start, (queries, keys, own_random) in zip(starts.tolist(), batch.requests()):
        limits = band(True, "bottom_right", options["window"], queries, keys)
        requests.append(qkv_values(axes, 1, queries, range(start, keys), limits, own_random))
    q, k, v = packed(axes, requests)

    arguments: Arguments = {"q": as_tensor(q, dtype_named(axes.choice("dtype")))}
    arguments |= _cache(axes, "k", k, batch, random / "k")
    arguments |= _cache(axes, "v", v, batch, random / "v")
    arguments |= batch.arguments()
    if axes["kv_start"] != "none":
        arguments["kv_start"] = as_tensor(starts, torch.int32)
    return arguments | options
