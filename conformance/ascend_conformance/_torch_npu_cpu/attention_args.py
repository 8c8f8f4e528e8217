"""What the vendor's attention operators share: sparse modes, lengths on the host, and packed tensors."""

from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

import torch
from torch import Tensor

from ascend_conformance._torch_npu_cpu.registry import require
from ascend_references.internal import Problem, heads_first, make_problem, to_bnsd
from ascend_sim import Unsupported

Lengths = Sequence[int] | None
UNLIMITED = 2**31 - 1
_OPEN_BAND = (-UNLIMITED, UNLIMITED)
# The values of `sparse_mode`.
BAND_FROM_TOP_LEFT = 0
WHOLE_MASK = 1
CAUSAL_FROM_TOP_LEFT = 2
CAUSAL_FROM_BOTTOM_RIGHT = 3
BAND_FROM_BOTTOM_RIGHT = 4


class Scoring(NamedTuple):
    """How an operator scales and masks its scores."""

    scale: float
    mask: Tensor | None
    sparse_mode: int
    # How many keys a query sees before and after its own position, in the modes that have a band.
    before: int
    after: int
    sinks: Tensor | None = None
    bias: Tensor | None = None


def spans(ends: Sequence[int]) -> list[slice]:
    """Turns cumulative lengths into a slice for each sequence. Unused slots at the end of a batch may be 0."""
    slices = []
    start = 0
    for end in ends:
        stop = max(start, int(end))
        slices.append(slice(start, stop))
        start = stop
    return slices


def unpacked(tokens: Tensor, span: slice) -> Tensor:
    """Returns one sequence of a TND tensor as a BNSD view."""
    return heads_first(tokens[span])


def request_views(name: str, tensor: Tensor, layout: str, heads: int, lengths: Lengths) -> list[Tensor]:
    """Returns a BNSD view for each request. Lengths are cumulative only in TND. Elsewhere, a single one serves all."""
    if layout == "TND":
        return [unpacked(tensor, span) for span in spans([len(tensor)] if lengths is None else lengths)]
    padded = to_bnsd(name, tensor, layout, heads)
    limits = [padded.shape[2]] if lengths is None else list(lengths)
    if len(limits) == 1:
        limits *= len(padded)
    return [padded[request : request + 1, :, : limits[request]] for request in range(len(padded))]


def _gathered(cache: Tensor, heads: int, table: Tensor, lengths: Sequence[int]) -> list[Tensor]:
    """Gathers the tokens of each request from a paged cache, as BNSD."""
    require(cache.ndim <= 4, "a cache in the NZ format")
    if cache.ndim == 4:
        slots = cache.transpose(1, 2)
    else:
        slots = cache.view(*cache.shape[:2], heads, -1)
    page_size = slots.shape[1]
    requests = []
    for pages, length in zip(table, lengths):
        positions = torch.arange(length)
        tokens = slots[pages[positions // page_size].long(), positions % page_size]
        requests.append(unpacked(tokens, slice(None)))
    return requests


def key_views(
    name: str, tensor: Tensor, layout: str, heads: int, lengths: Lengths, table: Tensor | None
) -> list[Tensor]:
    """Returns each request's keys or values as BNSD. With a block table, `tensor` is a cache."""
    if table is None:
        return request_views(name, tensor, layout, heads, lengths)
    if lengths is None:
        raise ValueError("block_table needs the lengths of the keys")
    return _gathered(tensor, heads, table, lengths)


def peak_scores(problem: Problem) -> Tensor:
    """Returns the largest score of each row, or -inf if it has none."""
    peak = problem.q.new_full(problem.q.shape[:3], -torch.inf, dtype=torch.float64)
    if problem.k.shape[2] > 0:
        for rows, _, block in problem.blocks():
            peak[rows] = block.with_sinks(block.scores(block.products())).amax(-1)
    return peak


def masked_problem(q: Tensor, k: Tensor, v: Tensor, scoring: Scoring) -> Problem:
    """Makes the references' problem for BNSD inputs."""
    queries = q.shape[2]
    keys = k.shape[2]
    offset = keys - queries
    bands = {
        BAND_FROM_TOP_LEFT: (-scoring.before, scoring.after),
        WHOLE_MASK: _OPEN_BAND,
        CAUSAL_FROM_TOP_LEFT: (-UNLIMITED, 0),
        CAUSAL_FROM_BOTTOM_RIGHT: (-UNLIMITED, offset),
        BAND_FROM_BOTTOM_RIGHT: (offset - scoring.before, offset + scoring.after),
    }
    if scoring.sparse_mode not in bands:
        raise Unsupported(f"sparse_mode {scoring.sparse_mode}")
    # In the other modes, the mask is only a pattern for the kernel to sample.
    dense = None
    if scoring.mask is not None and scoring.sparse_mode in (BAND_FROM_TOP_LEFT, WHOLE_MASK):
        dense = scoring.mask[..., :queries, :keys].bool()
    problem = make_problem(q, k, v, scale=scoring.scale, mask=dense, sinks=scoring.sinks, bias=scoring.bias)
    # With no mask, every key is visible in every mode.
    if scoring.mask is None:
        return replace(problem, band=_OPEN_BAND)
    return replace(problem, band=bands[scoring.sparse_mode])
