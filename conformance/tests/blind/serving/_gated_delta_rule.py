"""Two correct versions of gated_delta_rule, with switches for faults."""

import torch
import triton
import triton.language as tl
from _batches import arange, equal_lengths, grid, spans
from _delta_recurrence import advance, state_tile, token_arguments
from _tiles import first_task, load_tile, store_tile


@triton.jit(do_not_specialize=range(18))
def recur(Q, K, V, G, Beta, Out, Hk, Hv, Dk, Dv, gates, scale, normalize, Starts, Lengths, Initial, Final, tasks,
          BK: tl.constexpr, BV: tl.constexpr, FAULT: tl.constexpr):  # fmt: skip
    chunks = tl.cdiv(Dv, BV)
    i = tl.arange(0, BK)
    for task in range(first_task(), tasks, tl.num_programs(0)):
        sequence = task // chunks // Hv
        head = task // chunks % Hv
        j = task % chunks * BV + tl.arange(0, BV)
        offsets = (task // chunks * Dv + j) * Dk
        start = tl.load(Starts + sequence)
        length = tl.load(Lengths + sequence)
        state = load_tile(Initial, offsets, j < Dv, i, Dk, 1)
        for token in range(start, start + length):
            state = advance(state, token, head, i, j, Q, K, V, G, Beta, Out, Hk, Hv, Dk, Dv, gates, scale, normalize,
                            FAULT)  # fmt: skip
        if FAULT == "empty_sequence_loses_its_state":
            state = tl.where(length > 0, state, 0.0)
        store_tile(Final, offsets, j < Dv, i, Dk, 1, state)


def fp32_state(initial_state, q, v, B):
    if initial_state is None:
        return q.new_zeros(B, v.shape[1], q.shape[2], v.shape[2], dtype=torch.float32)
    return initial_state.to(torch.float32, copy=True, memory_format=torch.contiguous_format)


def triton_version(fault=""):
    """Runs the recurrence token by token, in fp32."""

    def gated_delta_rule(q, k, v, g, beta, cu_seqlens, *, scale=None, initial_state=None, normalize=False):
        starts, lengths = spans(cu_seqlens)
        initial = fp32_state(initial_state, q, v, len(starts))
        out = v.new_empty(v.shape)
        if len(v) == 0:
            return out, initial
        initial = initial.mT.contiguous()
        final = torch.empty_like(initial)
        keys, values = state_tile(q.shape[2], 2048)
        tasks = len(starts) * v.shape[1] * triton.cdiv(v.shape[2], values)
        arguments = token_arguments(q, k, v, g, beta, out, scale, normalize)
        recur[grid(tasks)](*arguments, starts, lengths, initial, final, tasks, keys, values, fault)
        return out, final.mT.contiguous()

    return gated_delta_rule


def decayed_products(rows, k, sums, fault):
    """Gives rows[i]·k[j], decayed from token j to token i, for j ≤ i. `sums` are the running sums of g."""
    if sums.shape[-1] > 1 and fault == "decay_split_into_two_factors":
        return ((rows * sums.exp()) @ (k * (-sums).exp()).mT).tril()
    decay = (sums[..., :, None, :] - sums[..., None, :, :]).clamp(max=0).exp()
    if sums.shape[-1] == 1:
        return (rows @ k.mT * decay[..., 0]).tril()
    return (rows[..., :, None, :] * k[..., None, :, :] * decay).sum(-1).tril()


def run_chunk(state, q, k, v, g, beta, dtype, fault):
    """Gives a chunk's unscaled output and the next state. Tokens are on the last axis but one."""

    def half(x):
        return x.to(dtype).float()

    sums = g.cumsum(-2)
    last = sums[..., -1:, :]
    lower = (beta * decayed_products(k, k, sums, fault)).tril(-1)
    identity = torch.eye(k.shape[-2], device=k.device)
    if fault == "inverse_by_doubling":
        power = half(lower)
        inverse = identity - power
        for _ in range(5):
            power = half(power @ power)
            inverse = half(inverse + inverse @ power)
    else:
        inverse = half(torch.linalg.solve_triangular(lower, identity, upper=False, unitriangular=True))
    u = half(inverse @ half(beta * v))
    w = half(inverse @ half(beta * k * sums.exp()))
    corrections = half(u - w @ half(state))
    out = half(q * sums.exp()) @ half(state) + half(decayed_products(q, k, sums, fault)) @ corrections
    return out, state * last.exp().mT + half(k * (last - sums).exp()).mT @ corrections


def unit_length(x, fault):
    squares = x * x if fault == "squares_in_half" else x.float() ** 2
    return (x.float() * (squares.sum(-1, keepdim=True).float() + 1e-6).rsqrt()).to(x.dtype)


def torch_version(fault=""):
    """Solves a triangular system for each chunk. Sums are in fp32, and matrix operands are rounded to q's dtype."""

    def gated_delta_rule(q, k, v, g, beta, cu_seqlens, *, scale=None, initial_state=None, normalize=False):
        starts, lengths = spans(cu_seqlens)
        final = fp32_state(initial_state, q, v, len(starts))
        out = v.new_empty(v.shape)
        scale = q.shape[2] ** -0.5 if scale is None else scale
        if normalize:
            q, k = unit_length(q, fault), unit_length(k, fault)
        q, k = (x.repeat_interleave(v.shape[1] // x.shape[1], 1) for x in (q, k))
        # A gate for each key column makes a chunk cost far more.
        chunk = 32 if g.dim() == 3 else 64
        inputs = q, k, v, g if g.dim() == 3 else g[..., None], beta[..., None]
        for sequences, length in equal_lengths(lengths):
            state = final[sequences]
            for rows in arange(length, q).split(chunk):
                tokens = starts[sequences, None] + rows
                operands = [x[tokens].float().transpose(1, 2).contiguous() for x in inputs]
                result, state = run_chunk(state, *operands, q.dtype, fault)
                out[tokens] = (result * scale).transpose(1, 2).to(v.dtype)
            final[sequences] = state
        return out, final

    return gated_delta_rule


in_triton = triton_version()
in_torch = torch_version()
