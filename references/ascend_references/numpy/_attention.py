"""Attention one query at a time, over the list of keys that it sees."""

from collections.abc import Iterator
from typing import Any

import numpy as np
from numpy.typing import NDArray

Array = NDArray[Any]
_KEYS_AT_ONCE = 4096


def lse_like(values: Array, lse: Array) -> Array:
    """Rounds an LSE to fp32, unless the values are in fp64."""
    return lse.astype(np.float64 if values.dtype == np.float64 else np.float32)


def _head(tensor: Array, layout: str, request: int, head: int, heads: int) -> Array:
    """Gives a writable [S, D] view of one head of one request."""
    if layout == "BNSD":
        return tensor[request, head, :, :]
    if layout == "BSND":
        return tensor[request, :, head, :]
    width = tensor.shape[2] // heads
    return (tensor[request] if layout == "BSH" else tensor[:, request])[:, head * width : (head + 1) * width]


def _pieces(keys: Array) -> Iterator[slice]:
    return (slice(start, start + _KEYS_AT_ONCE) for start in range(0, len(keys), _KEYS_AT_ONCE))


def _dots(matrix: Array, keys: Array, vector: Array) -> Array:
    """Multiplies the given rows of a matrix by a vector, in fp64."""
    return np.concatenate([[], *(matrix[keys[piece]].astype(np.float64) @ vector for piece in _pieces(keys))])


def _mixture(matrix: Array, keys: Array, weights: Array) -> Any:
    """Adds up the given rows of a matrix with these weights, in fp64."""
    return sum(weights[piece] @ matrix[keys[piece]].astype(np.float64) for piece in _pieces(keys))


class _Dense:
    """The sizes and options of one call. A row is a request, a head and a query."""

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
        self.q = q
        self.k = k
        self.layout = layout
        if "N" in layout:
            self.heads = q.shape[layout.index("N")]
            width = q.shape[-1]
            self.kv_heads = k.shape[layout.index("N")]
        else:
            self.heads = heads or 1
            width = q.shape[-1] // self.heads
            self.kv_heads = k.shape[-1] // width
        self.queries = q.shape[layout.index("S")]
        self.keys = k.shape[layout.index("S")]
        self.rows = (q.shape[layout.index("B")], self.heads, self.queries)
        self.scale = 1 / np.sqrt(width) if scale is None else scale
        self.causal = causal
        self.align = align
        self.window = window
        self.softcap = softcap
        self.mask = np.broadcast_to(False if mask is None else mask, (*self.rows, self.keys))
        self.bias = np.broadcast_to(0.0 if bias is None else bias, (*self.rows, self.keys))

    def of_query(self, tensor: Array, row: tuple[int, ...]) -> Array:
        """Views the row's own vector in a tensor that is shaped like q."""
        request, head, query = row
        return _head(tensor, self.layout, request, head, self.heads)[query, :]

    def of_keys(self, tensor: Array, row: tuple[int, ...]) -> Array:
        """Views the row's KV head in a tensor that is shaped like k."""
        request, head, _ = row
        return _head(tensor, self.layout, request, head * self.kv_heads // self.heads, self.kv_heads)

    def visible(self, row: tuple[int, ...]) -> tuple[Array, Array, Array]:
        """Gives the keys that a query sees, their scores, and the derivative of each score by q·k."""
        _, _, diagonal = row
        if self.align != "top_left":
            diagonal += self.keys - self.queries
        first = 0
        last = self.keys - 1
        if self.window:
            left, right = self.window
            first = max(first, diagonal - left)
            last = min(last, diagonal + right)
        if self.causal:
            last = min(last, diagonal)
        keys = np.arange(first, last + 1)
        keys = keys[~self.mask[row][keys] & (self.bias[row][keys] > -np.inf)]
        scores = self.scale * _dots(self.of_keys(self.k, row), keys, self.of_query(self.q, row).astype(np.float64))
        slopes = np.full(len(keys), self.scale)
        if self.softcap is not None:
            slopes = slopes / np.cosh(np.clip(scores / self.softcap, -300, 300)) ** 2
            scores = self.softcap * np.tanh(scores / self.softcap)
        return keys, scores + self.bias[row][keys].astype(np.float64), slopes


def attention(q: Array, k: Array, v: Array, *, sinks: Array | None = None, **options: Any) -> tuple[Array, Array]:
    """Gives attention's result and LSE. The options are those of `ascend_references.attention`."""
    dense = _Dense(q, k, **options)
    value_width = v.shape[-1] if q.ndim == 4 else v.shape[-1] // dense.kv_heads * dense.heads
    out = np.zeros((*q.shape[:-1], value_width))
    lse = np.zeros(dense.rows)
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
    """Gives the gradients of `attention` for q, k and v."""
    dense = _Dense(q, k, **options)
    dq, dk, dv = np.zeros(q.shape), np.zeros(k.shape), np.zeros(v.shape)
    for row in np.ndindex(dense.rows):
        keys, scores, slopes = dense.visible(row)
        query, upstream, result = (dense.of_query(tensor, row).astype(np.float64) for tensor in (q, grad_out, out))
        weights = np.exp(scores - float(lse[row]))
        grad_products = slopes * weights * (_dots(dense.of_keys(v, row), keys, upstream) - upstream @ result)
        dense.of_query(dq, row)[:] = _mixture(dense.of_keys(k, row), keys, grad_products)
        for piece in _pieces(keys):
            dense.of_keys(dk, row)[keys[piece]] += np.outer(grad_products[piece], query)
            dense.of_keys(dv, row)[keys[piece]] += np.outer(weights[piece], upstream)
    return dq.astype(q.dtype), dk.astype(q.dtype), dv.astype(q.dtype)


def merge_attention(outs: Array, lses: Array) -> tuple[Array, Array]:
    """Joins attention over parts of the keys, by folding the parts in one after another."""
    out = np.zeros(outs.shape[1:])
    lse = np.full(lses.shape[1:], -np.inf)
    for part, part_lse in zip(outs.astype(np.float64), lses.astype(np.float64)):
        live = part_lse > -np.inf
        joined = np.logaddexp(lse[live], part_lse[live])
        out[live] += np.exp(-np.logaddexp(0, lse[live] - part_lse[live]))[:, None] * (part[live] - out[live])
        lse[live] = joined
    return out.astype(outs.dtype), lse_like(outs, lse)
