"""The short causal convolution in front of a linear attention layer."""

import torch
from torch import Tensor


def _check_shapes(x: Tensor, weight: Tensor, states: Tensor, slots: Tensor, cu_seqlens: Tensor) -> None:
    if x.ndim != 2 or weight.shape[1:] != x.shape[1:] or len(weight) < 2:
        raise ValueError(f"x must be [T, C] and weight [W, C] with W >= 2, not {list(x.shape)}, {list(weight.shape)}")
    if states.shape[2:] != x.shape[1:] or states.shape[1] < len(weight) - 1:
        raise ValueError(f"states must be [N, L, {x.shape[1]}] with L >= {len(weight) - 1}, not {list(states.shape)}")
    if slots.ndim != 1 or cu_seqlens.shape != (len(slots) + 1,):
        raise ValueError(f"slots must be [B] and cu_seqlens [B+1], not {list(slots.shape)}, {list(cu_seqlens.shape)}")
    if cu_seqlens[0] != 0 or cu_seqlens[-1] != len(x) or (cu_seqlens.diff() < 0).any():
        raise ValueError(f"cu_seqlens must rise from 0 to {len(x)}")
    if ((slots < -1) | (slots >= len(states))).any():
        raise ValueError(f"slots must lie in -1..{len(states) - 1}")


def _runs(counts: Tensor) -> tuple[Tensor, Tensor]:
    """Lays runs of these lengths end to end. Gives each element's run, and its place within that run."""
    run = torch.repeat_interleave(counts)
    starts = counts.cumsum(0) - counts
    return run, torch.arange(len(run), device=counts.device) - starts[run]


def causal_conv1d(
    x: Tensor,
    weight: Tensor,
    states: Tensor,
    slots: Tensor,
    cu_seqlens: Tensor,
    *,
    bias: Tensor | None = None,
    activation: str = "none",
    has_state: Tensor | None = None,
    accepted: Tensor | None = None,
) -> Tensor:
    """Convolves each channel of each sequence, continuing from the history in its slot, and updates that history.

    The rows of a sequence whose slot is -1 are 0 here. A kernel may leave anything in them.
    """
    _check_shapes(x, weight, states, slots, cu_seqlens)
    if activation not in ("none", "silu"):
        raise ValueError(f"activation must be none or silu, not {activation!r}")
    history = len(weight) - 1
    is_live = (slots >= 0) & (cu_seqlens.diff() > 0)
    live_slots = slots[is_live].long()
    first_tokens = cu_seqlens[:-1][is_live].long()
    lengths = cu_seqlens.diff()[is_live].long()
    first_rows = torch.zeros_like(lengths) if accepted is None else accepted[is_live].long() - 1
    room = states.shape[1] - history + 1
    if accepted is not None and ((first_rows < 0) | (first_rows >= room) | (lengths > room)).any():
        raise ValueError(f"accepted must lie in 1..{room}, and then no sequence may be longer than {room}")

    # z holds each sequence after its history, end to end.
    z = x.new_zeros(int((lengths + history).sum()), x.shape[1])
    z_starts = (lengths + history).cumsum(0) - (lengths + history)
    is_read = torch.ones_like(lengths) if has_state is None else has_state[is_live].long()
    sequence, row = _runs(is_read * history)
    z[z_starts[sequence] + row] = states[live_slots[sequence], first_rows[sequence] + row]
    sequence, step = _runs(lengths)
    tokens = first_tokens[sequence] + step
    windows = z_starts[sequence] + step
    z[windows + history] = x[tokens]

    total = torch.stack([z[windows + tap].double() * row for tap, row in enumerate(weight.double())]).sum(0)
    if bias is not None:
        total = total + bias
    out = x.new_zeros(x.shape)
    out[tokens] = (total * total.sigmoid() if activation == "silu" else total).to(x.dtype)

    dropped = lengths if accepted is None else torch.ones_like(lengths)
    sequence, row = _runs(lengths + history - dropped)
    states[live_slots[sequence], row] = z[z_starts[sequence] + dropped[sequence] + row]
    return out
