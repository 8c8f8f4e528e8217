"""The delta rule as chunked kernels compute it, with every matrix operand in q's dtype, and with planted faults."""

import functools
import itertools

import torch


def _prepared(q, k, v, g, beta, scale, normalize, fault, dtype):
    """Gives each tensor as [Hv, T, width] in fp32."""
    group = v.shape[1] // q.shape[1]
    q, k = (x.float().repeat_interleave(group, 1) for x in (q, k))
    if normalize and fault == "eps_outside":
        q, k = (x / (x.norm(dim=-1, keepdim=True) + 1e-6) for x in (q, k))
    elif normalize:
        q, k = ((x * (x.square().sum(-1, keepdim=True) + 1e-6).rsqrt()).to(dtype).float() for x in (q, k))
    q = q * (q.shape[-1] ** -0.5 if scale is None else scale)
    if fault == "wrong_small_batches" and len(q) < 12:
        q = -q
    g = g[..., None] if g.ndim == 2 else g
    if fault == "clamped_gates":
        g = g.clamp(min=-5)
    return [x.float().transpose(0, 1) for x in (q, k, v, g, beta[..., None])]


def _chunk(q, k, v, g, beta, state, dtype, fault):
    def half(x):
        return x.to(dtype).float()

    size = q.shape[1]
    # Not cumsum, which adds in fp64 on a CPU.
    total = torch.stack(list(itertools.accumulate(g.unbind(1))), 1)
    if fault == "half_gate_sums":
        total = half(total)
    decay = (total[:, :, None] - total[:, None]).clamp(max=0).exp()
    if fault == "factored_decay":
        decay = total.exp()[:, :, None] * (-total).exp()[:, None]

    def against_keys(x):
        if g.shape[-1] == 1:
            return half(x) @ k.mT * decay[..., 0]
        return (half(x)[:, :, None] * half(decay * k[:, None])).sum(-1)

    overlaps = against_keys(beta * k).tril(-1)
    identity = torch.eye(size)
    inverse = torch.linalg.solve_triangular(overlaps, identity, upper=False, unitriangular=True)
    if fault == "short_series":
        inverse = sum(torch.matrix_power(-overlaps, power) for power in range(8))
    written = half(half(inverse) @ half(beta * v))
    erasers = half(half(inverse) @ half(beta * k * total.exp()))
    new_values = written - erasers @ half(state)
    out = half(q * total.exp()) @ half(state) + half(against_keys(q).tril()) @ half(new_values)
    to_end = (total[:, -1:] - total).exp()
    return out, total[:, -1:].exp().mT * state + half(k * to_end).mT @ half(new_values)


def chunked(q, k, v, g, beta, cu_seqlens, *, scale=None, initial_state=None, normalize=False, size=64, fault=None):
    tokens = _prepared(q.cpu(), k.cpu(), v.cpu(), g.cpu(), beta.cpu(), scale, normalize, fault, q.dtype)
    out = torch.zeros(v.shape)
    states = torch.zeros(len(cu_seqlens) - 1, v.shape[1], q.shape[2], v.shape[2])
    if initial_state is not None:
        states.copy_(initial_state)
    for number, (start, end) in enumerate(itertools.pairwise(cu_seqlens.tolist())):
        for first in range(start, end, size):
            rows = slice(first, min(first + size, end))
            state = states[number]
            if first > start and fault == "lost_state":
                state = torch.zeros_like(state)
            if first > start and fault in ("bfloat16_state", "float16_state"):
                state = state.to(getattr(torch, fault.removesuffix("_state"))).float()
            result, states[number] = _chunk(*(x[:, rows] for x in tokens), state, q.dtype, fault)
            out[rows] = result.transpose(0, 1)
    return out.to(v), states.to(v.device)


def step(q, k, v, g, beta, cu_seqlens, states, slots, *, scale=None, accepted=None, normalize=False, fault=None):
    """Takes each token as the end of one chunk that starts with its sequence. Its operands stay in fp32."""
    dtype = q.dtype if fault == "half_operands" else torch.float32
    tokens = _prepared(q.cpu(), k.cpu(), v.cpu(), g.cpu(), beta.cpu(), scale, normalize, fault, dtype)
    out = torch.full(v.shape, torch.nan)
    slots = slots.tolist()
    for number, (start, end) in enumerate(itertools.pairwise(cu_seqlens.tolist())):
        if start == end or slots[start] < {"slot_0_as_padding": 1, "stored_padding": -1}.get(fault, 0):
            continue
        last_accepted = start if accepted is None or fault == "first_slot" else start + int(accepted[number]) - 1
        state = states[slots[last_accepted]].to("cpu", torch.float32, copy=True).mT
        for token in range(start, end):
            rows = slice(token if fault == "reloaded_state" else start, token + 1)
            result, after = _chunk(*(x[:, rows] for x in tokens), state, dtype, fault)
            out[token] = result[:, -1]
            states[slots[token]] = after.mT.to(states)
            if fault == "reloaded_state":
                state = after.to(states.dtype).float()
    return out.to(v)


def __getattr__(name):
    """Makes `chunks_of_16`, `chunked_with_lost_state`, `step_with_first_slot` and the like."""
    if name.startswith("chunks_of_"):
        return functools.partial(chunked, size=int(name.removeprefix("chunks_of_")))
    form, _, fault = name.partition("_with_")
    if form in ("chunked", "step"):
        return functools.partial(globals()[form], fault=fault)
    raise AttributeError(name)
