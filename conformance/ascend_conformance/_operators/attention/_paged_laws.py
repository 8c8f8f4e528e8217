"""The laws of `paged_attention`."""

import torch
from torch import Tensor

from ascend_conformance._model.case import Arguments
from ascend_conformance._model.case_axes import CaseAxes
from ascend_conformance._model.random import Random
from ascend_conformance._operators.attention import _laws as laws
from ascend_conformance._operators.attention._pages import is_filled
from ascend_conformance._oracle.laws import FollowUp, Law, repeat

# An int8 cache cannot hold NaN.
_INT8_FILLER = 77


def _query_rows(given: Arguments) -> list[slice]:
    """Gives each request's rows of q. In a decode, each has one."""
    return laws.spans(given.get("cu_seqlens_q", torch.arange(len(given["q"]) + 1)))


def _alone(given: Arguments, random: Random) -> FollowUp | None:
    """Runs one request by itself, unless it is empty."""
    request = laws.pick_below(len(given["kv_lengths"]), random)
    rows = _query_rows(given)[request]
    if rows.start == rows.stop or given["kv_lengths"][request] == 0:
        return None
    changes = {"q": given["q"][rows]}
    for name in ("block_table", "kv_lengths", "kv_start"):
        if name in given:
            changes[name] = given[name][request : request + 1]
    if "cu_seqlens_q" in given:
        changes["cu_seqlens_q"] = laws.one_request(rows)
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


def _used_slots(given: Arguments, starts: Tensor | None = None) -> Tensor:
    """Flags the slots that hold keys, as [pages, page_size, 1, 1]. `starts` leaves out each request's first keys."""
    table = given["block_table"]
    pages, page_size = given["k_cache"].shape[:2]
    positions = torch.arange(table.shape[1] * page_size)
    is_key = positions < given["kv_lengths"][:, None]
    if starts is not None:
        is_key &= positions >= starts[:, None]
    request, position = is_key.nonzero().T
    flags = torch.zeros((pages, page_size), dtype=torch.bool)
    flags[table[request, position // page_size].long(), position % page_size] = True
    return flags[..., None, None]


def _refilled(given: Arguments, slots: Tensor, filler: float) -> Arguments:
    """Gives both caches with `filler` in the flagged slots."""
    if "k_scale" in given:
        filler = _INT8_FILLER
    return {name: given[name].masked_fill(slots, filler) for name in ("k_cache", "v_cache")}


def _change_unused(given: Arguments, random: Random) -> FollowUp:
    """Changes the spare slots and table entries: to NaN and -1 if the cache is finite, and otherwise to zeros."""
    table = given["block_table"]
    page_size = given["k_cache"].shape[1]
    is_finite = bool(given["k_cache"].isfinite().all())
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
        queries = torch.tensor([rows.stop - rows.start for rows in _query_rows(given)], dtype=torch.int64)
        starts = starts.maximum(counts - queries - left)
    freed = _used_slots(given) & ~_used_slots(given, starts)
    if not freed.any():
        return None
    return FollowUp([given | _refilled(given, freed, torch.nan)])


def _has_laws(axes: CaseAxes) -> bool:
    """Says whether a case has a request, and a cache that is small enough to copy."""
    return axes.size("B") > 0 and is_filled(axes)


PAGED_LAWS = [
    repeat("q", _has_laws),
    laws.alone(_alone, ["B", "Tq", "Skv", "values.lengths"], lambda axes: _has_laws(axes) and axes.size("B") > 1),
    laws.unused(_change_unused, ["values.unused"], _has_laws),
    laws.split(
        _split,
        ["Skv", "kv_start", "values.lengths"],
        lambda axes: _has_laws(axes) and axes["cu_seqlens_q"] == "none" and axes["window"] == "none",
        needs={"sinks": "none"},
    ),
    # The contract does not ask for this, but servers free and reuse the pages that a window has left behind.
    Law(
        "freed",
        "the keys before every query's window or kv_start hold NaN",
        _free_passed_keys,
        ["values.unused"],
        lambda axes: _has_laws(axes) and (axes["window"] != "none" or axes["kv_start"] != "none"),
        severity="warning",
    ),
]
