"""Two correct versions of gated_delta_rule_step, with switches for faults."""

import torch
import triton
import triton.language as tl
from _batches import grid, spans
from _delta_recurrence import advance, state_tile, token_arguments
from _tiles import first_task, load_tile, store_tile


@triton.jit(do_not_specialize=range(23))
def recur(Q, K, V, G, Beta, Out, Hk, Hv, Dk, Dv, gates, scale, normalize, Starts, Lengths, Accepted, Slots, States,
          tasks, state_slot, state_head, state_value, state_key, BK: tl.constexpr, BV: tl.constexpr,
          FAULT: tl.constexpr):  # fmt: skip
    chunks = tl.cdiv(Dv, BV)
    i = tl.arange(0, BK)
    for task in range(first_task(), tasks, tl.num_programs(0)):
        sequence = task // chunks // Hv
        head = task // chunks % Hv
        j = task % chunks * BV + tl.arange(0, BV)
        offsets = head * state_head + j * state_value
        start = tl.load(Starts + sequence)
        length = tl.load(Lengths + sequence)
        if length > 0:
            slot = tl.load(Slots + start + tl.load(Accepted + sequence) - 1)
            if slot >= 0:
                state = load_tile(States + slot * state_slot, offsets, j < Dv, i, Dk, state_key).to(tl.float32)
                for token in range(start, start + length):
                    state = advance(state, token, head, i, j, Q, K, V, G, Beta, Out, Hk, Hv, Dk, Dv, gates, scale,
                                    normalize, FAULT)  # fmt: skip
                    target = States + tl.load(Slots + token) * state_slot
                    store_tile(target, offsets, j < Dv, i, Dk, state_key, state)


def triton_version(fault=""):
    """Keeps a tile of one sequence's state on the chip, and stores it after each token."""

    def gated_delta_rule_step(q, k, v, g, beta, cu_seqlens, states, slots, *, scale=None, accepted=None,
                              normalize=False):  # fmt: skip
        out = v.new_zeros(v.shape)
        if len(v) == 0:
            return out
        starts, lengths = spans(cu_seqlens)
        if accepted is None or (fault == "mixed_batch_ignores_accepted" and (lengths == 1).any()):
            accepted = torch.ones_like(lengths)
        if fault == "beta_rounded_to_half":
            beta = beta.to(q.dtype)
        # A stride that is not known to be 1 makes the compiler pad each element, so the tile is small.
        keys, values = state_tile(q.shape[2], 512)
        tasks = len(starts) * v.shape[1] * triton.cdiv(v.shape[2], values)
        arguments = token_arguments(q, k, v, g, beta, out, scale, normalize)
        plan = starts, lengths, accepted.long().contiguous(), slots.long().contiguous()
        recur[grid(tasks)](*arguments, *plan, states, tasks, *states.stride(), keys, values, fault)
        return out

    return gated_delta_rule_step


def torch_version(fault=""):
    """Advances all sequences together, one token at a time."""

    def gated_delta_rule_step(q, k, v, g, beta, cu_seqlens, states, slots, *, scale=None, accepted=None,
                              normalize=False):  # fmt: skip
        out = v.new_zeros(v.shape)
        scale = q.shape[2] ** -0.5 if scale is None else scale
        q, k = (x.float().repeat_interleave(v.shape[1] // x.shape[1], 1).contiguous() for x in (q, k))
        if normalize:
            q, k = (x * (x.square().sum(-1, keepdim=True) + 1e-6).rsqrt() for x in (q, k))
        decay = (g if g.dim() == 3 else g[..., None]).exp()
        slots = slots.long()
        if fault == "padding_goes_to_last_slot":
            slots = slots.where(slots >= 0, len(states) - 1)
        starts, lengths = spans(cu_seqlens)
        (sequences,) = torch.nonzero(lengths > 0, as_tuple=True)
        sequences = sequences[slots[starts[sequences]] >= 0]
        tokens = starts[sequences]
        ends = tokens + lengths[sequences]
        sources = tokens if accepted is None else tokens + accepted[sequences] - 1
        state = states[slots[sources]].float().contiguous()
        while len(tokens):
            key = k[tokens, :, None]
            state = state * decay[tokens, :, None]
            correction = (v[tokens].float() - (state * key).sum(-1)) * beta[tokens, :, None].float()
            state = state + correction[..., None] * key
            out[tokens] = ((state * q[tokens, :, None]).sum(-1) * scale).to(v.dtype)
            states[slots[tokens]] = state.to(states.dtype)
            going_on = tokens + 1 < ends
            tokens, ends, state = tokens[going_on] + 1, ends[going_on], state[going_on]
        return out

    return gated_delta_rule_step


in_triton = triton_version()
in_torch = torch_version()
