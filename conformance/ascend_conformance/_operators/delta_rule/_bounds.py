"""The delta rule's error bounds, by random rounding of the steps that a chunked kernel takes.

The reference goes token by token, so its own steps say little of a chunked kernel's errors. Here the chunked form runs
on the machines of `_oracle/tracing`. They round every operand of a matrix product, and never the state that is carried.
Only the spread of these samples is used. The expected values come from the reference. docs/tolerances.md has more.
"""

import collections
from collections.abc import Iterator, Sequence
from typing import NamedTuple

import torch
from torch import Tensor

from ascend_conformance._operators._shared import ceil_div
from ascend_conformance._oracle.expected import BoundedResult
from ascend_conformance._oracle.rounding import FP32_ROUNDOFF, roundoff, size_of, sum_error, underflow
from ascend_conformance._oracle.tracing.bounds import last_rounding, radius_of, variance_of
from ascend_conformance._oracle.tracing.machines import Machines

_CHUNK = 64
# With this floor under the gates, a chunk's decay and its inverse fit fp64. It can only make a bound a little wider.
_LOWEST_GATE = -10.0
# Past this sum of gates, nothing is left of a state in fp32.
_TOTAL_DECAY = 100.0
# With at least this many tokens, rows and columns, there are enough neighbours to make up for fewer samples.
_MANY_NEIGHBOURS = 16
_LOOSENESS = 1.5


class Tokens(NamedTuple):
    """The inputs of the recurrence in fp64. The last axis of beta is 1, and so is that of one gate for a head."""

    q: Tensor
    k: Tensor
    v: Tensor
    g: Tensor
    beta: Tensor


class _Chunk(NamedTuple):
    """The samples of one chunk. Each tensor has a row for each token."""

    out: Tensor
    grown_keys: Tensor  # divided by the decay since the start of the chunk
    new_values: Tensor  # what each token adds to the state under its key
    decay: Tensor  # since the start of the chunk; it has no samples


def _run_chunk(tokens: Tokens, state: Tensor, machines: Machines, dtype: torch.dtype, gate_error: Tensor) -> _Chunk:
    def rounded(stack: Tensor) -> Tensor:
        return machines.rounded(stack, (dtype,))

    def scaled(vectors: Tensor, factor: Tensor) -> Tensor:
        """Kernels apply these factors in different places, so any number may be rounded here, even an exact one."""
        stack = rounded(vectors[None]) * factor
        return machines.with_error(stack, stack[0].abs() * (roundoff(dtype) / 2 + gate_error))

    decay = tokens.g.clamp(min=_LOWEST_GATE).cumsum(-2).exp()
    queries = scaled(tokens.q, decay)
    keys = scaled(tokens.k, decay * tokens.beta)
    grown_keys = scaled(tokens.k, 1 / decay)

    # Each token corrects what the earlier ones of its chunk wrote. That is a triangular system.
    overlaps = rounded((keys @ grown_keys.mT).tril_(-1))
    identity = torch.eye(overlaps.shape[-1], dtype=torch.float64)
    inverse = rounded(torch.linalg.solve_triangular(overlaps, identity, upper=False, unitriangular=True))
    written = rounded(inverse @ rounded((tokens.beta * tokens.v)[None]))
    erasers = rounded(inverse @ rounded(keys))

    state = rounded(state)
    new_values = rounded(written - erasers @ state)
    scores = rounded((queries @ grown_keys.mT).tril_())
    return _Chunk(queries @ state + scores @ new_values, grown_keys, new_values, decay)


def _states_in(chunk: _Chunk, first_state: Tensor, is_each_kept: bool) -> Iterator[tuple[Tensor, Tensor]]:
    """Yields the samples of the state and the decay of its rows, after each token or only after the last."""
    length = chunk.decay.shape[-2]
    piece = 1 if is_each_kept else length
    grown_state = first_state
    for start in range(0, length, piece):
        rows = slice(start, start + piece)
        grown_state = grown_state + chunk.grown_keys[..., rows, :].mT @ chunk.new_values[..., rows, :]
        decay = chunk.decay[..., rows.stop - 1, :, None]
        yield decay * grown_state, decay


def _peak(variance: Tensor) -> Tensor:
    """Estimates the largest variance in each matrix from its rows and columns, which have many more samples."""
    rows = variance.mean(-1, keepdim=True)
    columns = variance.mean(-2, keepdim=True)
    column_factor = (columns.amax(-1, keepdim=True) / rows.mean(-2, keepdim=True)).nan_to_num_(1)
    return rows.amax(-2, keepdim=True) * column_factor


def _sampled_radii(
    tokens: Tokens, state: Tensor, machines: Machines, dtype: torch.dtype, is_each_kept: bool
) -> tuple[Tensor, Tensor]:
    """Bounds sequences that are given as [B, H, T, width]. The bounds of their states are [B, H, kept, Dk, Dv].

    A kernel's chunks may be longer or start elsewhere. So the errors of each chunk also count in the next one.
    """
    # Kernels get the decay between two tokens from the difference of two running sums in fp32.
    sums = torch.cat([gates.sum(2, keepdim=True) for gates in tokens.g.split(_CHUNK, 2)], 2)
    gate_error = 2 * FP32_ROUNDOFF * sums.abs().amax(2, keepdim=True)

    out_radii = []
    state_radii = []
    earlier_out = earlier_state = torch.zeros((), dtype=torch.float64)
    state = state[None]
    for start in range(0, tokens.q.shape[2], _CHUNK):
        part = Tokens(*(tensor[:, :, start : start + _CHUNK] for tensor in tokens))
        chunk = _run_chunk(part, state, machines, dtype, gate_error)
        variance = variance_of(chunk.out[0], chunk.out[1:])
        # An output's error grows with the length of its query.
        squares = part.q.square().sum(-1, keepdim=True)
        peak = _peak((variance / squares).nan_to_num_(0, 0))
        out_radii.append(radius_of(variance.sqrt(), (squares * peak.maximum(earlier_out)).sqrt()))
        earlier_out = peak
        for later_state, decay in _states_in(chunk, state, is_each_kept):
            variance = variance_of(later_state[0], later_state[1:])
            peak = _peak(variance)
            state_radii.append(radius_of(variance.sqrt(), peak.maximum(earlier_state * decay.square()).sqrt()))
        state = later_state
        earlier_state = peak
        if not is_each_kept:
            del state_radii[:-1]
    return torch.cat(out_radii, 2), torch.stack(state_radii, 2)


def _groups(sequences: Sequence[slice]) -> list[list[int]]:
    """Gives the numbers of the sequences that have tokens. Those of about one length are in one group, to save time."""
    groups = collections.defaultdict(list)
    for number, span in enumerate(sequences):
        if length := span.stop - span.start:
            groups[length < _MANY_NEIGHBOURS, ceil_div(length, _CHUNK)].append(number)
    return list(groups.values())


class Radii(NamedTuple):
    """How far rounding can move the results, but for their own last rounding. It is 0 where no token has run."""

    out: Tensor  # [T, Hv, Dv]
    states: Tensor  # [B, Hv, Dk, Dv], or with a state for each token [T, Hv, Dk, Dv]
    decay_share: Tensor  # what the decay in fp32 adds to `states`, as a share of each element


@torch.inference_mode()
def radii(
    tokens: Tokens, sequences: Sequence[slice], first_states: Tensor, dtype: torch.dtype, is_each_kept: bool = False
) -> Radii:
    """Bounds the output and the final states, or with `is_each_kept` the state after each token."""
    count = len(tokens.v) if is_each_kept else len(sequences)
    out = torch.zeros_like(tokens.v)
    states = out.new_zeros((count, *first_states.shape[1:]))
    decay_share = out.new_zeros((count, *tokens.g.shape[1:], 1))
    for numbers in _groups(sequences):
        starts = torch.tensor([sequences[number].start for number in numbers])
        lengths = torch.tensor([sequences[number].stop for number in numbers]) - starts
        longest = int(lengths.max())
        is_token = torch.arange(longest) < lengths[:, None]
        places = (starts[:, None] + torch.arange(longest)) * is_token
        # Shorter sequences are filled up with zeros, which leave a state as it is.
        group = Tokens(*((tensor[places] * is_token[..., None, None]).transpose(1, 2) for tensor in tokens))
        places = places[is_token]
        first = first_states[numbers].double()
        machines = Machines(4 if min(longest, *first.shape[2:]) >= _MANY_NEIGHBOURS else 8, levels=1)
        out_radius, state_radius = _sampled_radii(group, first, machines, dtype, is_each_kept)

        # Any term of a chunk's sums may underflow.
        lost = _CHUNK * underflow(dtype) * (1 + float(group.v.abs().max()) + float(first.abs().max()))
        # Equal gates round alike, so their errors add up from token to token.
        total_gate = group.g.sum(2).abs().clamp(max=_TOTAL_DECAY)[..., None]
        share = 4 * longest * FP32_ROUNDOFF + sum_error(_CHUNK) * (1 + total_gate)
        out[places] = out_radius.transpose(1, 2)[is_token] + lost
        if is_each_kept:
            states[places] = state_radius.transpose(1, 2)[is_token] + lost
            decay_share[places] = share.repeat_interleave(lengths, 0)
        else:
            states[numbers] = state_radius[:, :, 0] + lost
            decay_share[numbers] = share
    return Radii(out, states, decay_share)


def bounded(
    name: str, value: Tensor, dtype: torch.dtype, radius: Tensor, tight_radius: Tensor | None = None
) -> BoundedResult:
    """Expects a result within a radius and its own rounding. Where the radius is 0, it must be exact."""
    own_rounding = last_rounding(size_of(value), dtype) * (radius > 0)
    tight = own_rounding + (radius if tight_radius is None else tight_radius)
    return BoundedResult(name, value, dtype, tight, _LOOSENESS * radius + own_rounding)
