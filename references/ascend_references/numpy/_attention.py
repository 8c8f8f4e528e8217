"""Attention one query at a time, over the list of keys that it sees."""

from collections.abc import Iterator
from typing import Any

import numpy as np
from numpy.typing import NDArray

Array = NDArray[Any]
_KEYS_AT_ONCE = 4096


def lse_like(values: Array, lse: Array) -> Array:
    return lse.astype(np.float64 if values.dtype == np.float64 else np.float32)


def _head(tensor: Array, layout: str, request: int, head: int, heads: int) -> Array:
    """A writable [S, D] view."""
    if layout == "BNSD":
        return tensor[request, head, :, :]
    if layout == "BSND":
        return tensor[request, :, head, :]
    width = tensor.shape[2] // heads
    return (tensor[request] if layout == "BSH" else tensor[:, request])[:, head * width : (head + 1) * width]


def _pieces(keys: Array) -> Iterator[slice]:
    return (slice(start, start + _KEYS_AT_ONCE) for start in range(0, len(keys), _KEYS_AT_ONCE))


def _dots(matrix: Array, keys: Array, vector: Array) -> Array:
    return np.concatenate([[], *(matrix[keys[piece]].astype(np.float64) @ vector for piece in _pieces(keys))])


def _mixture(matrix: Array, keys: Array, weights: Array) -> Any:
    return sum(weights[piece] @ matrix[keys[piece]].astype(np.float64) for piece in _pieces(keys))


class _Dense:
    def __init__(
        self,
        q: Array,
        k: Array,
        *,
        scale: float | None = None,
        causal: bool = False,
        align: str = "bottom_right",
        window: tuple[int, int] | None = None,
        softcap: float | None = None,
        mask: Array | None = None,
        bias: Array | None = None,
        layout: str = "BNSD",
        heads: int | None = None,
    ) -> None:
        self.q, self.k, self.layout = q, k, layout
        self.heads = q.shape[layout.index("N")] if "N" in layout else heads or 1
        width = q.shape[-1] if "N" in layout else q.shape[-1] // self.heads
        self.kv_heads = k.shape[layout.index("N")] if "N" in layout else k.shape[-1] // width
        self.rows = q.shape[layout.index("B")], self.heads, q.shape[layout.index("S")]
        self.keys = k.shape[layout.index("S")]
        self.scale = 1 / np.sqrt(width) if scale is None else scale
        self.causal, self.align, self.window, self.softcap = causal, align, window, softcap
        self.mask = np.broadcast_to(False if mask is None else mask, (*self.rows, self.keys))
        self.bias = np.broadcast_to(0.0 if bias is None else bias, (*self.rows, self.keys))

    def of_query(self, tensor: Array, row: tuple[int, ...]) -> Array:
        return _head(tensor, self.layout, row[0], row[1], self.heads)[row[2], :]

    def of_keys(self, tensor: Array, row: tuple[int, ...]) -> Array:
        return _head(tensor, self.layout, row[0], row[1] * self.kv_heads // self.heads, self.kv_heads)

    def visible(self, row: tuple[int, ...]) -> tuple[Array, Array, Array]:
        """The keys that a query sees, their scores, and the derivative of each score by q·k."""
        own = row[2] + (0 if self.align == "top_left" else self.keys - self.rows[2])
        first, last = (own - self.window[0], own + self.window[1]) if self.window else (0, self.keys)
        keys = np.arange(max(first, 0), min(last, own if self.causal else last, self.keys - 1) + 1)
        keys = keys[~self.mask[row][keys] & (self.bias[row][keys] > -np.inf)]
        scores = self.scale * _dots(self.of_keys(self.k, row), keys, self.of_query(self.q, row).astype(np.float64))
        slopes = np.full(len(keys), self.scale)
        if self.softcap is not None:
            slopes = slopes / np.cosh(np.clip(scores / self.softcap, -300, 300)) ** 2
            scores = self.softcap * np.tanh(scores / self.softcap)
        return keys, scores + self.bias[row][keys].astype(np.float64), slopes


def attention(q: Array, k: Array, v: Array, *, sinks: Array | None = None, **options: Any) -> tuple[Array, Array]:
    dense = _Dense(q, k, **options)
    value_width = v.shape[-1] if q.ndim == 4 else v.shape[-1] // dense.kv_heads * dense.heads
    out, lse = np.zeros((*q.shape[:-1], value_width)), np.zeros(dense.rows)
    for row in np.ndindex(dense.rows):
        keys, scores, _ = dense.visible(row)
        logits = np.append(scores, -np.inf if sinks is None else float(sinks[row[1]]))
        peak = logits.max() if np.isfinite(logits).any() else 0.0
        log_total = np.logaddexp.reduce(logits - peak)
        lse[row] = peak + log_total
        dense.of_query(out, row)[:] = _mixture(dense.of_keys(v, row), keys, np.exp(scores - peak - log_total))
    return out.astype(q.dtype), lse_like(q, lse)


def attention_backward(
    grad_out: Array, q: Array, k: Array, v: Array, out: Array, lse: Array, **options: Any
) -> tuple[Array, Array, Array]:
    dense = _Dense(q, k, **options)
    dq, dk, dv = np.zeros(q.shape), np.zeros(k.shape), np.zeros(v.shape)
    for row in np.ndindex(dense.rows):
        keys, scores, slopes = dense.visible(row)
        query, upstream, result = (dense.of_query(tensor, row).astype(np.float64) for tensor in (q, grad_out, out))
        weights = np.exp(scores - float(lse[row]))
        pull = slopes * weights * (_dots(dense.of_keys(v, row), keys, upstream) - upstream @ result)
        dense.of_query(dq, row)[:] = _mixture(dense.of_keys(k, row), keys, pull)
        for piece in _pieces(keys):
            dense.of_keys(dk, row)[keys[piece]] += np.outer(pull[piece], query)
            dense.of_keys(dv, row)[keys[piece]] += np.outer(weights[piece], upstream)
    return dq.astype(q.dtype), dk.astype(q.dtype), dv.astype(q.dtype)


def merge_attention(outs: Array, lses: Array) -> tuple[Array, Array]:
    """Folds the parts in one after another."""
    out, lse = np.zeros(outs.shape[1:]), np.full(lses.shape[1:], -np.inf)
    for part, part_lse in zip(outs.astype(np.float64), lses.astype(np.float64)):
        live = part_lse > -np.inf
        joined = np.logaddexp(lse[live], part_lse[live])
        out[live] += np.exp(-np.logaddexp(0, lse[live] - part_lse[live]))[:, None] * (part[live] - out[live])
        lse[live] = joined
    return out.astype(outs.dtype), lse_like(outs, lse)
