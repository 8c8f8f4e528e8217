"""The laws of `paged_attention`."""

from typing import Any

import numpy as np
import torch
from torch import Tensor

from ascend_conformance._model import lengths
from ascend_conformance._model.case import Arguments
from ascend_conformance._model.random import Random
from ascend_conformance._operators.attention import _laws as laws
from ascend_conformance._operators.attention._pages import FILLED_UP_TO, cache_elements
from ascend_conformance._oracle.laws import FollowUp, Law, repeat


def _rows(given: Arguments) -> list[slice]:
    return laws.spans(given.get("cu_seqlens_q", torch.arange(len(given["q"]) + 1)))


def _alone(given: Arguments, random: Random) -> FollowUp | None:
    request = int(random.below(len(given["kv_lengths"]), [1])[0])
    rows = _rows(given)[request]
    if rows.start == rows.stop or not given["kv_lengths"][request]:
        return None
    changes: Arguments = {
        n: given[n][request : request + 1] for n in ("block_table", "kv_lengths", "kv_start") if n in given
    }
    if "cu_seqlens_q" in given:
        changes["cu_seqlens_q"] = lengths.cumulative(np.array([rows.stop - rows.start]))
    return FollowUp([given | changes | {"q": given["q"][rows]}], lambda number, result: result[rows])


def _split(given: Arguments, random: Random) -> FollowUp | None:
    counts = given["kv_lengths"]
    if counts.min() < 2:
        return None
    cuts = 1 + torch.from_numpy(random.below(counts.numpy() - 1, counts.shape)).int()
    later = given | {"kv_start": cuts.maximum(given.get("kv_start", cuts)), "sinks": None}
    # No case has a start past its length, so no further call may.
    earlier = {"kv_start": given["kv_start"].minimum(cuts)} if "kv_start" in given else {}
    return FollowUp([given | earlier | {"kv_lengths": cuts}, later], merge=laws.merge_tokens)


def _slots_from(given: Arguments, starts: Tensor) -> Tensor:
    """[pages, page_size, 1, 1]: the slots that hold some request's keys from its start on."""
    page_size, table = given["k_cache"].shape[1], given["block_table"]
    positions = torch.arange(table.shape[1] * page_size)
    owner, position = ((positions >= starts[:, None]) & (positions < given["kv_lengths"][:, None])).nonzero().T
    flags = torch.zeros(given["k_cache"].shape[:2], dtype=torch.bool)
    flags[table[owner, position // page_size].long(), position % page_size] = True
    return flags[..., None, None]


def _refilled(given: Arguments, slots: Tensor, filler: float) -> Arguments:
    filler = filler if "k_scale" not in given else 77
    return {name: given[name].masked_fill(slots, filler) for name in ("k_cache", "v_cache")}


def _unused(given: Arguments, random: Random) -> FollowUp:
    """Harmless filling is swapped for NaN and -1, and any other for zeros."""
    table, spare = given["block_table"], ~_slots_from(given, 0 * given["kv_lengths"])
    is_harmless = bool(given["k_cache"].isfinite().all())
    is_used = torch.arange(table.shape[1]) * given["k_cache"].shape[1] < given["kv_lengths"][:, None]
    changes = _refilled(given, spare, torch.nan if is_harmless else 0)
    return FollowUp([given | changes | {"block_table": table.where(is_used, -1 if is_harmless else 0)}])


def _freed(given: Arguments, random: Random) -> FollowUp | None:
    counts = given["kv_lengths"]
    starts = given.get("kv_start", 0 * counts)
    if given["window"] is not None:
        queries = torch.tensor([rows.stop - rows.start for rows in _rows(given)], dtype=torch.int64)
        starts = starts.maximum(counts - queries - given["window"][0])
    hidden = _slots_from(given, 0 * counts) & ~_slots_from(given, starts)
    return FollowUp([given | _refilled(given, hidden, torch.nan)]) if hidden.any() else None


def _is_small(axes: Any) -> bool:
    return bool(axes["B"] and cache_elements(axes) <= FILLED_UP_TO)


PAGED_LAWS = [
    repeat("q", _is_small),
    laws.alone(_alone, ["B", "Tq", "Skv", "values.lengths"], lambda axes: _is_small(axes) and axes["B"] > 1),
    laws.unused(_unused, ["values.unused"], _is_small),
    laws.split(
        _split,
        ["Skv", "kv_start", "values.lengths"],
        lambda axes: _is_small(axes) and axes["cu_seqlens_q"] == axes["window"] == "none",
        needs={"sinks": "none"},
    ),
    # The contract does not ask for this, but servers free and reuse the pages that a window has left behind.
    Law(
        "freed",
        "the keys before every query's window or kv_start hold NaN",
        _freed,
        ["values.unused"],
        lambda axes: _is_small(axes) and {axes["window"], axes["kv_start"]} != {"none"},
        "warning",
    ),
]
