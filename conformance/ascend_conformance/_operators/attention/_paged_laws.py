"""The laws of `paged_attention`, and those that hold for every operator whose keys lie in pages."""

import torch
from torch import Tensor

from ascend_conformance._model.case import Arguments
from ascend_conformance._model.case_axes import CaseAxes
from ascend_conformance._model.random import Random
from ascend_conformance._operators._sequences import pick_below
from ascend_conformance._operators.attention import _laws as laws
from ascend_conformance._operators.attention._pages import is_filled
from ascend_conformance._oracle.laws import FollowUp, Law, repeat
from ascend_references.internal import PagedRequest, requests_in_pages

# An int8 cache cannot hold NaN.
_INT8_FILLER = 77
_PER_QUERY = ("q", "q_rope", "indices", "weights")


def only_queries(given: Arguments, rows: slice) -> Arguments:
    """Gives the arguments that change if these queries are the only ones, and make up one request."""
    changes = {name: given[name][rows] for name in _PER_QUERY if name in given}
    if "cu_seqlens_q" in given:
        changes["cu_seqlens_q"] = laws.one_request(rows)
    return changes


def _caches(given: Arguments) -> dict[str, Tensor]:
    """Gives the caches by name, that of the keys first."""
    return {name: value for name, value in given.items() if name.endswith("_cache")}


def _key_cache(given: Arguments) -> Tensor:
    return next(iter(_caches(given).values()))


def paged_requests_of(given: Arguments) -> list[PagedRequest]:
    """Lists the requests of a call."""
    cache = _key_cache(given)
    return requests_in_pages(
        given["q"], cache.shape[1], given["block_table"], given["kv_lengths"], given.get("cu_seqlens_q")
    )


def _alone(given: Arguments, random: Random) -> FollowUp | None:
    """Runs one request by itself, unless it is empty."""
    request = pick_below(len(given["kv_lengths"]), random)
    rows = paged_requests_of(given)[request].rows
    if rows.start == rows.stop or given["kv_lengths"][request] == 0:
        return None
    changes = only_queries(given, rows)
    for name in ("block_table", "kv_lengths", "kv_start"):
        if name in given:
            changes[name] = given[name][request : request + 1]
    return FollowUp([given | changes], lambda number, result: result[rows])


def _split(given: Arguments, random: Random) -> FollowUp | None:
    """Cuts each request's keys in two, runs both parts and merges the results."""
    counts = given["kv_lengths"]
    if counts.min() < 2:
        return None
    cuts = 1 + torch.from_numpy(random.below(counts.numpy() - 1, counts.shape)).int()
    first = given | {"kv_lengths": cuts}
    if "kv_start" in given:
        # No case has a start past its length, so no further call may.
        first["kv_start"] = given["kv_start"].minimum(cuts)
    # The sink must count only once.
    second = given | {"kv_start": cuts.maximum(given.get("kv_start", cuts)), "sinks": None}
    return FollowUp([first, second], merge=laws.merge_tokens)


def table_positions(given: Arguments) -> Tensor:
    """Lists all the positions for which a row of the block table has room."""
    cache = _key_cache(given)
    return torch.arange(given["block_table"].shape[1] * cache.shape[1])


def _used_slots(given: Arguments, is_needed: Tensor | bool = True) -> Tensor:
    """Flags the slots that hold keys, as [pages, page_size]. `is_needed` limits them, by request and position."""
    table = given["block_table"]
    cache = _key_cache(given)
    pages, page_size = cache.shape[:2]
    is_key = table_positions(given) < given["kv_lengths"][:, None]
    request, position = (is_key & is_needed).nonzero().T
    flags = torch.zeros((pages, page_size), dtype=torch.bool)
    flags[table[request, position // page_size].long(), position % page_size] = True
    return flags


def _refilled(given: Arguments, slots: Tensor, filler: float) -> Arguments:
    """Gives the caches with `filler` in the flagged slots."""
    if "k_scale" in given:
        filler = _INT8_FILLER
    changes = {}
    for name, cache in _caches(given).items():
        changes[name] = cache.clone()
        changes[name][slots] = filler
    return changes


def with_freed_keys(given: Arguments, is_needed: Tensor) -> FollowUp | None:
    """Puts NaN in the keys that are not needed. Gives None if there are none."""
    freed = _used_slots(given) & ~_used_slots(given, is_needed)
    if not freed.any():
        return None
    return FollowUp([given | _refilled(given, freed, torch.nan)])


def _change_unused(given: Arguments, random: Random) -> FollowUp:
    """Changes the spare slots and table entries: to NaN and -1 if the cache is finite, and otherwise to zeros."""
    table = given["block_table"]
    cache = _key_cache(given)
    page_size = cache.shape[1]
    is_finite = bool(cache.isfinite().all())
    is_used_entry = torch.arange(table.shape[1]) * page_size < given["kv_lengths"][:, None]
    changes = _refilled(given, ~_used_slots(given), torch.nan if is_finite else 0)
    changes["block_table"] = table.where(is_used_entry, -1 if is_finite else 0)
    return FollowUp([given | changes])


def _free_passed_keys(given: Arguments, random: Random) -> FollowUp | None:
    """Puts NaN in the keys that lie before every query's window or kv_start."""
    counts = given["kv_lengths"]
    starts = given.get("kv_start", torch.zeros_like(counts))
    if given["window"] is not None:
        left, _ = given["window"]
        queries = given["cu_seqlens_q"].diff().long() if "cu_seqlens_q" in given else torch.ones_like(counts).long()
        starts = starts.maximum(counts - queries - left)
    return with_freed_keys(given, table_positions(given) >= starts[:, None])


def has_laws(axes: CaseAxes) -> bool:
    """Says whether a case has a request, and a cache that is small enough to copy."""
    return axes.size("B") > 0 and is_filled(axes)


BATCH_LAWS = [
    repeat("q", has_laws),
    laws.alone(_alone, ["B", "Tq", "Skv", "values.lengths"], lambda axes: has_laws(axes) and axes.size("B") > 1),
    laws.unused(_change_unused, ["values.unused"], has_laws),
]
PAGED_LAWS = [
    *BATCH_LAWS,
    laws.split(
        _split,
        ["Skv", "kv_start", "values.lengths"],
        lambda axes: has_laws(axes) and axes["cu_seqlens_q"] == "none" and axes["window"] == "none",
        needs={"sinks": "none"},
    ),
    # The contract does not ask for this, but servers free and reuse the pages that a window has left behind.
    Law(
        "freed",
        "the keys before every query's window or kv_start hold NaN",
        _free_passed_keys,
        ["values.unused"],
        lambda axes: has_laws(axes) and (axes["window"] != "none" or axes["kv_start"] != "none"),
        severity="warning",
    ),
]
