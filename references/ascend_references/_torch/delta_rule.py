"""The gated delta rule, one token at a time. With a gate for each row of the state, it is KDA."""

from collections.abc import Iterator

import torch
from torch import Tensor

from ascend_references._torch.checks import spans
from ascend_references._torch.softmax import lse_dtype

_NORM_EPS = 1e-6


def _require_shape(name: str, tensor: Tensor, *shapes: tuple[int, ...]) -> None:
    if tensor.shape not in shapes:
        allowed = " or ".join(str(list(shape)) for shape in shapes)
        raise ValueError(f"{name} must have shape {allowed}, not {list(tensor.shape)}")


def _unit_length(vectors: Tensor) -> Tensor:
    return vectors / (vectors.square().sum(-1, keepdim=True) + _NORM_EPS).sqrt()


def delta_rule_tokens(
    q: Tensor, k: Tensor, v: Tensor, g: Tensor, beta: Tensor, scale: float | None, normalize: bool
) -> list[Tensor]:
    """Checks q, k, v, g and beta, and gives them as the recurrence uses them: in fp64, each as [T, Hv, width].

    q is scaled. The width of beta is 1, and so is that of g unless it has a gate for each row.
    """
    if q.ndim != 3 or v.ndim != 3 or len(q) != len(v) or not q.shape[1] or v.shape[1] % q.shape[1]:
        shapes = f"{list(q.shape)} and {list(v.shape)}"
        raise ValueError(f"q must be [T, Hk, Dk] and v [T, Hv, Dv], with Hv a multiple of Hk, not {shapes}")
    tokens, key_heads, key_width = q.shape
    heads = v.shape[1]
    _require_shape("k", k, q.shape)
    _require_shape("g", g, (tokens, heads), (tokens, heads, key_width))
    _require_shape("beta", beta, (tokens, heads))
    q = q.double().repeat_interleave(heads // key_heads, 1)
    k = k.double().repeat_interleave(heads // key_heads, 1)
    if normalize:
        q = _unit_length(q)
        k = _unit_length(k)
    if scale is None:
        scale = key_width**-0.5
    if g.ndim == 2:
        g = g[..., None]
    return [scale * q, k, v.double(), g.double(), beta.double()[..., None]]


def _recurrence(tokens: list[Tensor], span: slice, state: Tensor) -> Iterator[tuple[Tensor, Tensor]]:
    """Yields the output [Hv, 1, Dv] and the state [Hv, Dk, Dv] after each token of one sequence."""
    q, k, v, g, beta = (tensor[span, :, None] for tensor in tokens)
    for query, key, value, decay, weighted_key in zip(q, k, v, g.exp().mT, (beta * k).mT):
        state = decay * state
        state = state.addcmul(weighted_key, value - key.bmm(state))
        yield query.bmm(state), state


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
    """Linear attention by the gated delta rule or KDA, over packed sequences. Gives the output and the final states.

    For each token, S = diag(exp(g))·S, then S += beta·k ⊗ (v - Sᵀk), and out = scale·Sᵀq.
    """
    tokens = delta_rule_tokens(q, k, v, g, beta, scale, normalize)
    sequences = spans("cu_seqlens", cu_seqlens, len(q))
    final_state = v.new_zeros((len(sequences), v.shape[1], q.shape[2], v.shape[2]), dtype=torch.float64)
    if initial_state is not None:
        _require_shape("initial_state", initial_state, final_state.shape)
        final_state.copy_(initial_state)
    outputs = [v.new_empty((v.shape[1], 0, v.shape[2]), dtype=torch.float64)]
    for sequence, span in enumerate(sequences):
        if span.start == span.stop:
            continue
        last_state = final_state[sequence].clone()
        for output, state in _recurrence(tokens, span, last_state):
            outputs.append(output)
            last_state = state
        final_state[sequence] = last_state
    out = torch.cat(outputs, 1).transpose(0, 1).to(v.dtype).contiguous()
    return out, final_state.to(lse_dtype(v))


def loaded_slots(cu_seqlens: Tensor, slots: Tensor, accepted: Tensor | None) -> list[tuple[slice, int]]:
    """Gives the tokens of each sequence that is neither empty nor padding, and the slot from which it starts."""
    sequences = spans("cu_seqlens", cu_seqlens, len(slots))
    counts = [1] * len(sequences)
    if accepted is not None:
        _require_shape("accepted", accepted, (len(sequences),))
        counts = accepted.tolist()
    found = []
    for span, count in zip(sequences, counts):
        own_slots = slots[span].tolist()
        if not 1 <= count <= max(len(own_slots), 1):
            raise ValueError(f"accepted holds {count} for a sequence of {len(own_slots)} tokens")
        if all(slot == -1 for slot in own_slots):
            continue
        if min(own_slots) < 0:
            raise ValueError(f"slots must be -1 for all of a sequence's tokens or for none, not {own_slots}")
        found.append((span, own_slots[count - 1]))
    return found


def gated_delta_rule_step(
    q: Tensor,
    k: Tensor,
    v: Tensor,
    g: Tensor,
    beta: Tensor,
    cu_seqlens: Tensor,
    states: Tensor,
    slots: Tensor,
    *,
    scale: float | None = None,
    accepted: Tensor | None = None,
    normalize: bool = False,
) -> Tensor:
    """Decodes by the gated delta rule or KDA, and stores the transposed state after every token in that token's slot.

    A sequence starts from the slot of its last accepted token. A sequence whose slots are -1 is padding; its output
    is 0 here, and may be anything in a kernel.
    """
    tokens = delta_rule_tokens(q, k, v, g, beta, scale, normalize)
    _require_shape("states", states, (len(states), v.shape[1], v.shape[2], q.shape[2]))
    _require_shape("slots", slots, (len(q),))
    if (slots >= len(states)).any():
        raise ValueError(f"slots holds {int(slots.max())}, but there are only {len(states)} states")
    out = v.new_zeros(v.shape)
    for span, first_slot in loaded_slots(cu_seqlens, slots, accepted):
        steps = _recurrence(tokens, span, states[first_slot].double().mT)
        for token, (output, state) in enumerate(steps, span.start):
            out[token] = output[:, 0]
            states[int(slots[token])] = state.mT
    return out
