"""The small operators around attention in a served model, one token at a time."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

Array = NDArray[Any]


def write_cache(k: Array, v: Array, k_cache: Array, v_cache: Array, slots: Array) -> None:
    """Copies each token's key and value into its slot, unless that is -1."""
    for token, slot in enumerate(slots.tolist()):
        if slot != -1:
            place = divmod(slot, k_cache.shape[1])
            k_cache[place] = k[token]
            v_cache[place] = v[token]


def rope(
    x: Array,
    cos: Array,
    sin: Array,
    positions: Array,
    *,
    style: str = "half",
    start: int | None = None,
    inverse: bool = False,
) -> Array:
    """Rotates each pair of columns, as a product of complex numbers."""
    pair = np.arange(cos.shape[1])
    halves = (start or 0) + np.stack([pair, pair + len(pair)])
    neighbours = (start or 0) + np.stack([2 * pair, 2 * pair + 1])
    read = halves if style == "half" else neighbours
    written = neighbours if style == "interleaved" else halves
    out = x.copy()
    for token, position in enumerate(positions.tolist()):
        turn = cos[position].astype(np.float64) + 1j * sin[position].astype(np.float64)
        heads = x[token].astype(np.float64)
        turned = (heads[:, read[0]] + 1j * heads[:, read[1]]) * (turn.conj() if inverse else turn)
        out[token][:, written[0]] = turned.real
        out[token][:, written[1]] = turned.imag
    return out


def causal_conv1d(
    x: Array,
    weight: Array,
    states: Array,
    slots: Array,
    cu_seqlens: Array,
    *,
    bias: Array | None = None,
    activation: str = "none",
    has_state: Array | None = None,
    accepted: Array | None = None,
) -> Array:
    """Slides a window along each sequence, and leaves the rows that it has seen last in the sequence's slot."""
    history = len(weight) - 1
    out = np.zeros(x.shape)
    for sequence, slot in enumerate(slots.tolist()):
        tokens = range(cu_seqlens[sequence], cu_seqlens[sequence + 1])
        if slot == -1 or not tokens:
            continue
        first = 0 if accepted is None else accepted[sequence] - 1
        seen = list(states[slot, first : first + history].copy())
        if has_state is not None and not has_state[sequence]:
            seen = list(np.zeros((history, x.shape[1]), x.dtype))
        for token in tokens:
            seen.append(x[token])
            window = np.array(seen[-len(weight) :], np.float64)
            out[token] = (window * weight).sum(0) + (0 if bias is None else bias)
        kept = seen[-history:] if accepted is None else seen[1:]
        states[slot, : len(kept)] = kept
    if activation == "silu":
        # The sigmoid of z is exp(-log(1 + exp(-z))).
        out *= np.exp(-np.logaddexp(0, -out))
    return out.astype(x.dtype)


def mhc_post(x: Array, h_res: Array, h_out: Array, h_post: Array) -> Array:
    """Gives each new stream as a weighted sum of the old streams and of the block's output."""
    y = np.zeros(x.shape)
    for token, stream in np.ndindex(x.shape[:2]):
        weights = np.append(h_res[token, :, stream], h_post[token, stream]).astype(np.float64)
        y[token, stream] = weights @ np.vstack([x[token], h_out[token]])
    return y.astype(x.dtype)


def sinkhorn(logits: Array, *, iterations: int | None = None, eps: float | None = None) -> Array:
    """Finds a factor for each row and for each column, and applies them at the end."""
    eps = eps or 1e-6
    out = np.zeros(logits.shape)
    for token, scores in enumerate(logits.astype(np.float64)):
        weights = np.exp(scores - scores.max(1, keepdims=True))
        matrix = weights / weights.sum(1, keepdims=True) + eps
        rows = np.ones(len(matrix))
        columns = 1 / (rows @ matrix + eps)
        for _ in range((iterations or 20) - 1):
            rows = rows / (rows * (matrix @ columns) + eps)
            columns = columns / (columns * (rows @ matrix) + eps)
        out[token] = rows[:, None] * matrix * columns
    return out.astype(logits.dtype)
