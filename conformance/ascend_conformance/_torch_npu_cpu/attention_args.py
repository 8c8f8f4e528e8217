"""What the vendor's attention operators share: sparse modes, lengths on the host, and packed tensors."""

from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

from torch import Tensor

from ascend_references.internal import Problem, make_problem
from ascend_sim import Unsupported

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
    return tokens[span].transpose(0, 1)[None]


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
