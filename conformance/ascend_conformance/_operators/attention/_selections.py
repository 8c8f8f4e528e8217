"""Builds the `indices` of sparse attention, and aims each query's weight at a key in or beside its selection."""

import numpy as np

from ascend_conformance._model.axes import Choice
from ascend_conformance._model.case_axes import CaseAxes
from ascend_conformance._model.random import Random
from ascend_conformance._operators._shared import Array, ceil_div

# `random` is what an indexer gives: as many visible entries as fit, in no order of position.
SELECTIONS = Choice(
    "values.indices",
    "the entries",
    ["random", ("sorted", "in_order", "recent"), ("short", "one", "empty_rows"), ("hidden", "hidden_first")],
    {"random": 12, "short": 8},
)
# Recipes of `values.q`.
ENTRY_AIMS = ("first_entry", "last_entry", "any_entry", "beside_entry")


def block_size_of(axes: CaseAxes) -> int:
    return 1 if axes["block_size"] == "none" else int(axes["block_size"])


def _visible_counts(axes: CaseAxes, queries: int, keys: int) -> Array:
    """Gives the number of keys that each query sees, as [queries, 1]."""
    later_queries = np.arange(queries)[::-1, None] * (axes["causal"] == "True")
    return np.asarray(np.maximum(keys - later_queries, 0))


def _preference(recipe: str, visible_blocks: Array, blocks: int, random: Random) -> Array:
    """Gives each block a number for each query. A query takes the blocks with the lowest numbers, in that order."""
    block = np.arange(blocks)
    noise = random.uniform([len(visible_blocks), blocks])
    is_hidden = block >= visible_blocks
    if recipe == "hidden":
        # The blocks on both sides of the diagonal are always taken.
        is_at_diagonal = (block == visible_blocks - 1) | (block == visible_blocks)
        return np.asarray(noise - is_at_diagonal)
    if recipe == "hidden_first":
        # A kernel's first tiles then hold no visible key.
        return np.asarray(noise - is_hidden)
    orders = {"in_order": block, "recent": -block}
    return np.where(is_hidden, np.inf, orders.get(recipe, noise))


def selected_entries(axes: CaseAxes, queries: int, keys: int, random: Random) -> Array:
    """Builds one request's rows of `indices`."""
    recipe = axes.choice("values.indices")
    width = axes.size("K")
    block_size = block_size_of(axes)
    blocks = ceil_div(keys, block_size)
    visible_blocks = -(-_visible_counts(axes, queries, keys) // block_size)
    preference = _preference(recipe, visible_blocks, blocks, random / "order")
    chosen = np.argsort(preference, axis=1, kind="stable")[:, :width]

    counts = np.minimum(np.isfinite(preference).sum(1, keepdims=True), width)
    if recipe == "short":
        counts = np.minimum(counts, 1 + (random / "counts").below(counts, counts.shape))
    elif recipe == "one":
        counts = np.minimum(counts, 1)
    elif recipe == "empty_rows":
        counts = counts * (random / "empty").below(2, counts.shape)
    is_entry = np.arange(chosen.shape[1]) < counts
    if recipe == "sorted":
        chosen = np.sort(np.where(is_entry, chosen, blocks), axis=1)
    entries = np.full((queries, width), -1)
    entries[:, : chosen.shape[1]] = np.where(is_entry, chosen, -1)
    return entries


def entry_targets(axes: CaseAxes, entries: Array, keys: int, random: Random) -> Array | None:
    """Gives the key that gets the weight of each head and query, or None if the recipe does not aim by entry."""
    recipe = axes.choice("values.q")
    if recipe not in ENTRY_AIMS or not keys or not entries.size:
        return None
    queries = len(entries)
    shape = (axes.size("H"), queries)
    block_size = block_size_of(axes)
    counts = (entries >= 0).sum(1)
    columns = {"first_entry": 0, "last_entry": counts - 1}
    column = columns.get(recipe, (random / "column").below(counts, shape))
    start = entries[np.arange(queries), column] * block_size
    last = np.minimum(start + block_size, _visible_counts(axes, queries, keys)[:, 0]) - 1
    targets = {
        "first_entry": start,
        "last_entry": last,
        "any_entry": start + (random / "within").below(last + 1 - start, shape),
        # This key must get no weight, unless another entry names it.
        "beside_entry": np.where((random / "side").below(2, shape), start - 1, last + 1),
    }
    return np.broadcast_to(np.clip(targets[recipe], 0, keys - 1), (1, *shape))
