"""The gated delta rule and KDA in chunks: one pass prepares every chunk, and one carries the states through them.

Within a chunk, each token must correct what the earlier ones wrote. That is a triangular system, whose inverse is built
from blocks of 1, 2, 4 and more tokens. Every exponent is a plain sum of gates and never a difference of two sums. So
none is positive, and a very negative gate takes no precision from its neighbours.
"""

import torch
import triton
import triton.language as tl
from torch import Tensor

from ascend_kernels._arguments import request_lengths, require_shape, require_tensor
from ascend_kernels._triton.blocks import kernel, launch_options, load_tile, product, store_tile
from ascend_kernels._triton.cores import one_program_per_core
from ascend_kernels._triton.delta_rule import STATE_DTYPES, Strided, inverse_length, key_tile, token_arguments

_CHUNK = 32
_COLUMNS = 64
_STATE_TILE = 4096


@triton.jit
def _sums(is_counted, gates):
    """Adds up, for each token, the gates of the tokens that its row of `is_counted` flags."""
    return product(tl.where(is_counted, 1.0, 0.0), gates)


@triton.jit
def _are_paired(size, apart, lag):
    """Flags each token of a block of this size, with each token of the earlier block that is joined to it."""
    return (apart >= size.to(tl.float32)) & (apart < 2 * size.to(tl.float32)) & (lag > 0)


@triton.jit
def _with_decayed_products(scores, overlaps, queries, keys, gates, levels, apart, lag, dtype: tl.constexpr):
    """Adds the products q·k and k·k of all pairs of tokens, where each column has its own gates."""
    scores += tl.where(lag == 0, tl.sum(queries * keys, 1)[:, None], 0.0)
    for level in range(levels):
        # The decay between a pair has two factors: up to the border between their blocks, and from there on.
        size = tl.cast(1 << level, tl.int32)
        is_in_later_block = (tl.arange(0, lag.shape[0]) & size).to(tl.float32)[:, None] > 0
        is_towards_border = tl.where(is_in_later_block, lag, -1 - lag) >= 0
        to_border = tl.exp(_sums(is_towards_border & (apart < size.to(tl.float32)), gates))
        border_keys = (keys * to_border).to(dtype)
        is_pair = _are_paired(size, apart, lag)
        scores += tl.where(is_pair, product(queries * to_border, tl.trans(border_keys)), 0.0)
        overlaps += tl.where(is_pair, product(border_keys, tl.trans(border_keys)), 0.0)
    return scores, overlaps


@triton.jit
def _inverse_lengths(start, step, count, width, ROWS: tl.constexpr, COLUMNS: tl.constexpr):
    squares = tl.zeros([ROWS], tl.float32)
    for column in range(0, width, COLUMNS):
        vectors = load_tile(start + column, step, count, width - column, ROWS, COLUMNS).to(tl.float32)
        squares += tl.sum(vectors * vectors, 1)
    return inverse_length(squares)


@kernel
def _prepare_kernel(
    q, q_token, q_head, k, k_token, k_head, g, g_token, g_head, beta, beta_head, heads, group, key_width,
    normalize, early_queries, early_keys, late_keys, all_scores, inverses, decays, chunks, tasks,
    PER_ROW: tl.constexpr, CHUNK: tl.constexpr, COLUMNS: tl.constexpr,
):  # fmt: skip
    dtype: tl.constexpr = q.dtype.element_ty
    tokens = tl.arange(0, CHUNK)
    # Ascend's vector unit compares only floats. Two tokens are in one block if `apart` is below its size.
    lag = (tokens[:, None] - tokens[None, :]).to(tl.float32)
    apart = (tokens[:, None] ^ tokens[None, :]).to(tl.float32)
    key_step = heads.to(tl.int64) * key_width
    for task in range(tl.program_id(0).to(tl.int64), tasks, tl.num_programs(0)):
        head = task % heads
        entry = chunks + task // heads * 3
        first = tl.load(entry)
        count = tl.load(entry + 1).to(tl.int32)
        levels = tl.load(entry + 2).to(tl.int32)
        row = first * heads + head
        q_at = q + first * q_token + head // group * q_head
        k_at = k + first * k_token + head // group * k_head
        g_at = g + first * g_token + head * g_head
        query_factor = tl.full([CHUNK], 1, tl.float32)
        key_factor = query_factor
        if normalize != 0:
            query_factor = _inverse_lengths(q_at, q_token, count, key_width, CHUNK, COLUMNS)
            key_factor = _inverse_lengths(k_at, k_token, count, key_width, CHUNK, COLUMNS)
        if not PER_ROW:
            head_gates = tl.load(g_at + tokens, tokens < count, other=0)
            from_start = tl.exp(tl.sum(tl.where(lag >= 0, head_gates[None, :], 0.0), 1))[:, None]
            to_end = tl.exp(tl.sum(tl.where(lag < 0, head_gates[None, :], 0.0), 1))[:, None]
            total = tl.zeros([COLUMNS], tl.float32) + tl.sum(head_gates, 0)

        scores = tl.zeros([CHUNK, CHUNK], tl.float32)
        overlaps = tl.zeros([CHUNK, CHUNK], tl.float32)
        for column in range(0, key_width, COLUMNS):
            width = key_width - column
            queries = query_factor[:, None] * load_tile(q_at + column, q_token, count, width, CHUNK, COLUMNS)
            keys = key_factor[:, None] * load_tile(k_at + column, k_token, count, width, CHUNK, COLUMNS)
            if PER_ROW:
                gates = load_tile(g_at + column, g_token, count, width, CHUNK, COLUMNS)
                from_start = tl.exp(_sums(lag >= 0, gates))
                to_end = tl.exp(_sums(lag < 0, gates))
                total = tl.sum(gates, 0)
                scores, overlaps = _with_decayed_products(
                    scores, overlaps, queries, keys, gates, levels, apart, lag, dtype
                )
            else:
                scores += product(queries, tl.trans(keys.to(dtype)))
                overlaps += product(keys, tl.trans(keys.to(dtype)))
            store_tile(early_queries + row * key_width + column, key_step, count, width, queries * from_start)
            store_tile(early_keys + row * key_width + column, key_step, count, width, keys * from_start)
            store_tile(late_keys + row * key_width + column, key_step, count, width, keys * to_end)
            columns = tl.arange(0, COLUMNS)
            tl.store(decays + task * key_width + column + columns, tl.exp(total), columns < width)
        if not PER_ROW:
            between = tl.exp(_sums(lag >= 0, tl.where(lag > 0, head_gates[:, None], 0.0)))
            scores = tl.where(lag >= 0, between * scores, 0.0)
            overlaps *= between

        betas = tl.load(beta + head * beta_head.to(tl.int64) + first + tokens, tokens < count, other=0)
        overlaps *= betas[:, None]
        inverse = tl.where(lag == 0, 1.0, 0.0)
        for level in range(levels):
            inverse -= product(product(inverse, tl.where(_are_paired(1 << level, apart, lag), overlaps, 0.0)), inverse)
        store_tile(all_scores + row * CHUNK, heads * CHUNK, count, CHUNK, scores)
        store_tile(inverses + row * CHUNK, heads * CHUNK, count, CHUNK, inverse * betas[None, :])


@kernel
def _carry_kernel(
    v, v_token, v_head, heads, key_width, value_width, scale, early_queries, early_keys, late_keys, all_scores,
    inverses, decays, out, states, sequences, tasks, CHUNK: tl.constexpr, KEYS: tl.constexpr, VALUES: tl.constexpr,
):  # fmt: skip
    dtype: tl.constexpr = v.dtype.element_ty
    key_step = heads.to(tl.int64) * key_width
    state_rows = tl.arange(0, KEYS)
    tiles = tl.cdiv(value_width, VALUES)
    for task in range(tl.program_id(0).to(tl.int64), tasks, tl.num_programs(0)):
        column = task % tiles * VALUES
        width = (value_width - column).to(tl.int32)
        head = task // tiles % heads
        entry = sequences + task // tiles // heads * 4
        start = tl.load(entry + 1)
        end = tl.load(entry + 2)
        decay_at = decays + (tl.load(entry + 3) * heads + head) * key_width
        state_at = states + (tl.load(entry) * heads + head) * key_width * value_width + column
        state = load_tile(state_at, value_width, key_width, width, KEYS, VALUES)

        for chunk in range(tl.cdiv(end - start, CHUNK)):
            first = start + chunk * CHUNK
            count = tl.minimum(end - first, CHUNK).to(tl.int32)
            row = first * heads + head
            # Only this copy of the state is rounded. The one that is carried stays in fp32.
            operand = state.to(dtype)
            values = load_tile(v + first * v_token + head * v_head + column, v_token, count, width, CHUNK, VALUES)
            keys = load_tile(early_keys + row * key_width, key_step, count, key_width, CHUNK, KEYS)
            errors = (values.to(tl.float32) - product(keys, operand)).to(dtype)
            inverse = load_tile(inverses + row * CHUNK, heads * CHUNK, count, CHUNK, CHUNK, CHUNK)
            new_values = product(inverse, errors).to(dtype)

            queries = load_tile(early_queries + row * key_width, key_step, count, key_width, CHUNK, KEYS)
            scores = load_tile(all_scores + row * CHUNK, heads * CHUNK, count, CHUNK, CHUNK, CHUNK)
            result = scale * product(queries, operand) + scale * product(scores, new_values)
            store_tile(out + row * value_width + column, heads.to(tl.int64) * value_width, count, width, result)

            keys = load_tile(late_keys + row * key_width, key_step, count, key_width, CHUNK, KEYS)
            decay = tl.load(decay_at + chunk * key_step + state_rows, state_rows < key_width, other=0)
            state = decay[:, None] * state + product(tl.trans(keys), new_values)
        store_tile(state_at, value_width, key_width, width, state)


def _along_tokens(numbers: Strided) -> Strided:
    """Copies [T, Hv] so that a head's tokens are adjacent. Ascend would pad all that comes from a strided load."""
    copy = numbers.tensor.t().contiguous()
    return Strided(copy, token_stride=1, head_stride=copy.stride(0))


def _tables(lengths: list[int]) -> tuple[list[list[int]], list[list[int]]]:
    """Lists the sequences that have tokens, and their chunks.

    A sequence's entry has its number, its first token, its end and its first chunk. A chunk's entry has its first
    token, its number of tokens, and how often blocks must be joined until one holds them all.
    """
    sequences: list[list[int]] = []
    chunks: list[list[int]] = []
    end = 0
    for number, length in enumerate(lengths):
        start = end
        end += length
        if length:
            sequences.append([number, start, end, len(chunks)])
        for first in range(start, end, _CHUNK):
            count = min(end - first, _CHUNK)
            chunks.append([first, count, (count - 1).bit_length()])
    return sequences, chunks


def gated_delta_rule(
    q: Tensor,
    k: Tensor,
    v: Tensor,
    g: Tensor,
    beta: Tensor,
    cu_seqlens: Tensor,
    *,
    scale: float | None = None,
    initial_state: Tensor | None = None,
    normalize: bool = False,
) -> tuple[Tensor, Tensor]:
    """Linear attention by the gated delta rule over packed sequences. Gives the output and the final states in fp32.

    `g` has a gate for each head, or as in KDA one for each row of the state.
    """
    given = token_arguments(q, k, v, g, beta, scale, normalize)
    lengths = request_lengths("cu_seqlens", cu_seqlens, q)
    tokens, heads, value_width = v.shape
    key_width = q.shape[2]
    states = q.new_zeros((len(lengths), heads, key_width, value_width), dtype=torch.float32)
    if initial_state is not None:
        require_tensor("initial_state", initial_state, "B, Hv, Dk, Dv", STATE_DTYPES, beside=q)
        require_shape("initial_state", initial_state, states.shape)
        states.copy_(initial_state.detach())
    out = v.new_empty(v.shape)
    if not tokens:
        return out, states

    sequences, chunks = (torch.tensor(table, dtype=torch.int64, device=q.device) for table in _tables(lengths))
    # For each token: q and k with the decay since the chunk's start, k with that up to its end, and a row of the
    # chunk's scores and of its inverse. For each chunk: its whole decay.
    prepared = [q.new_empty((tokens, heads, width)) for width in (key_width, key_width, key_width, _CHUNK, _CHUNK)]
    prepared.append(states.new_empty((len(chunks), heads, key_width)))
    gates = given.g if g.ndim == 3 else _along_tokens(given.g)
    betas = _along_tokens(given.beta)
    tasks = len(chunks) * heads
    with one_program_per_core(q, tasks, "num_aicore") as grid:
        _prepare_kernel[grid](
            *given.q, *given.k, *gates, betas.tensor, betas.head_stride, heads, given.group, key_width,
            int(normalize), *prepared, chunks, tasks, g.ndim == 3, _CHUNK, _COLUMNS, **launch_options(q),
        )  # fmt: skip

    keys = key_tile(q)
    values = _STATE_TILE // keys
    tasks = len(sequences) * heads * triton.cdiv(value_width, values)
    with one_program_per_core(q, tasks, "num_aicore") as grid:
        _carry_kernel[grid](
            *given.v, heads, key_width, value_width, given.scale, *prepared, out, states, sequences, tasks,
            _CHUNK, keys, values, **launch_options(q),
        )  # fmt: skip
    return out, states
