"""The laws of `sparse_attention`."""

import torch
from torch import Tensor

from ascend_conformance._model.case import Arguments
from ascend_conformance._model.random import Random
from ascend_conformance._operators._sequences import pick_below
from ascend_conformance._operators._shared import ceil_div
from ascend_conformance._operators.attention._paged_laws import (
    BATCH_LAWS,
    has_laws,
    only_queries,
    paged_requests_of,
    table_positions,
    with_freed_keys,
)
from ascend_conformance._oracle.laws import FollowUp, Law
from ascend_references.internal import selected_positions


def _cache_of(keys: Tensor, like: Tensor) -> Tensor:
    """Makes a cache whose first slots hold these keys."""
    cache = like.new_zeros(like.shape)
    cache.flatten(0, 1)[: len(keys)] = keys
    return cache


def _dense(given: Arguments, random: Random) -> FollowUp | None:
    """Gives one query a request that holds only the keys that it attends to, and selects every one of them."""
    if not len(given["q"]):
        return None
    token = pick_below(len(given["q"]), random)
    request = next(request for request in paged_requests_of(given) if token < request.rows.stop)
    is_selected = selected_positions(request, given["indices"], given["block_size"], given["causal"])
    positions = request.positions()[is_selected[token - request.rows.start]]
    if not len(positions):
        return None
    rows = slice(token, token + 1)
    changes = only_queries(given, rows)
    for name in ("kv_cache", "rope_cache"):
        changes[name] = _cache_of(request.read(given[name], positions), given[name])
    pages = torch.arange(len(request.table), dtype=torch.int32)
    changes["block_table"] = pages.clamp(max=len(given["kv_cache"]) - 1)[None]
    changes["kv_lengths"] = torch.tensor([len(positions)], dtype=torch.int32)
    entries = torch.arange(given["indices"].shape[1], dtype=torch.int32)
    blocks = ceil_div(len(positions), given["block_size"] or 1)
    changes["indices"] = entries.where(entries < blocks, -1)[None]
    # The keys come in another order, so the results count as combined ones, whose bits may differ.
    return FollowUp([given | changes], lambda number, result: result[rows], merge=lambda calls: calls[0])


def _free_other_keys(given: Arguments, random: Random) -> FollowUp | None:
    """Puts NaN in the keys that no entry names."""
    is_named = torch.zeros((len(given["kv_lengths"]), len(table_positions(given))), dtype=torch.bool)
    for flags, request in zip(is_named, paged_requests_of(given)):
        named = selected_positions(request, given["indices"], given["block_size"], causal=False)
        flags[: request.length] = named.any(0)
    return with_freed_keys(given, is_named)


SPARSE_LAWS = [
    *BATCH_LAWS,
    Law(
        "dense",
        "a query's keys make up a request of their own, and all of them are selected",
        _dense,
        ["B", "Tq", "Skv", "values.lengths", "values.indices", "values.block_table", "values.unused"],
        has_laws,
    ),
    # Servers can keep the other keys off the device. Most leave them in place, where a weight of 0 does no harm.
    Law("freed", "the keys that no entry names hold NaN", _free_other_keys, ["values.unused"], has_laws, "warning"),
]
