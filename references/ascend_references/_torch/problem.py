"""The form that every attention operator is brought into, and its matrix products, taken in blocks."""

import itertools
from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import TypedDict

import torch
from torch import Tensor

Window = tuple[int, int] | None
Index = tuple[slice, ...]
_BLOCK_ELEMENTS = 1 << 20
_UNLIMITED = 1 << 60


class ScoreOptions(TypedDict, total=False):
    """The keywords of `make_problem`, which say how scores are made and which keys are hidden."""

    scale: float | None
    causal: bool
    align: str
    window: Window
    softcap: float | None
    sinks: Tensor | None
    mask: Tensor | None
    bias: Tensor | None


def _grouped(rows: Tensor, kv_heads: int) -> Tensor:
    """Stacks the query heads that share a KV head."""
    batch, heads, count, width = rows.shape
    return rows.reshape(batch, kv_heads, heads // kv_heads * count, width)


def _key_step(keys: Tensor) -> int:
    """Gives the number of keys to convert to fp64 at a time."""
    batch, kv_heads, _, width = keys.shape
    return max(_BLOCK_ELEMENTS // max(batch * kv_heads * width, 1), 1)


def against_keys(rows: Tensor, keys: Tensor) -> Tensor:
    """Multiplies each row by each key: [B, Hq, Sq, D] and [B, Hkv, Skv, D] give [B, Hq, Sq, Skv]."""
    stacked = _grouped(rows, keys.shape[1])
    products = [stacked @ block.to(rows.dtype).mT for block in keys.split(_key_step(keys), 2)]
    return torch.cat(products, -1).view(*rows.shape[:3], keys.shape[2])


def over_keys(weights: Tensor, values: Tensor) -> Tensor:
    """Sums weighted values over the keys: [B, Hq, Sq, Skv] and [B, Hkv, Skv, D] give [B, Hq, Sq, D]."""
    step = _key_step(values)
    blocks = zip(_grouped(weights, values.shape[1]).split(step, 3), values.split(step, 2))
    first, *others = (part @ block.to(weights.dtype) for part, block in blocks)
    total: Tensor = sum(others, first)
    return total.view(*weights.shape[:3], values.shape[3])


def over_queries(weights: Tensor, rows: Tensor, kv_heads: int) -> Tensor:
    """Sums weighted rows over the queries of a group: [B, Hq, Sq, Skv] and [B, Hq, Sq, D] give [B, Hkv, Skv, D]."""
    return _grouped(weights, kv_heads).mT @ _grouped(rows.to(weights.dtype), kv_heads)


def band(causal: bool, align: str, window: Window, queries: int, keys: int) -> tuple[int, int]:
    """Gives the limits (lowest, highest) such that query i sees the keys from i + lowest to i + highest."""
    if align not in ("bottom_right", "top_left"):
        raise ValueError(f"align must be bottom_right or top_left, not {align!r}")
    if window is not None and (len(window) != 2 or min(window) < 0):
        raise ValueError(f"window must be two sizes of 0 or more, not {window}")
    left, right = (min(side, _UNLIMITED) for side in window or (_UNLIMITED, _UNLIMITED))
    diagonal = keys - queries if align == "bottom_right" else 0
    return diagonal - left, diagonal + (0 if causal else right)


def _slices(size: int, step: int) -> list[slice]:
    return [slice(start, start + step) for start in range(0, size, step)]


@dataclass(frozen=True)
class Problem:
    """One attention call in a standard form. Tensors are BNSD, and `mask` and `bias` have all four axes in full."""

    q: Tensor
    k: Tensor
    v: Tensor
    scale: float
    band: tuple[int, int]
    softcap: float | None = None
    sinks: Tensor | None = None
    mask: Tensor | None = None
    bias: Tensor | None = None

    def _block_sizes(self) -> tuple[int, int, int]:
        """Gives the requests, KV heads and queries of a block. It takes more heads only if all queries fit."""
        batch, heads, queries, width = self.q.shape
        _, kv_heads, keys, value_width = self.v.shape
        rows = _BLOCK_ELEMENTS // (heads // kv_heads * (keys + width + value_width))
        whole_heads = rows // max(queries, 1)
        whole_requests = whole_heads // kv_heads
        return max(min(whole_requests, batch), 1), max(min(whole_heads, kv_heads), 1), max(min(rows, queries), 1)

    def blocks(self) -> Iterator[tuple[Index, Index, "Problem"]]:
        """Yields smaller problems, each after its index into q and its index into k and v. Each has all its keys."""
        batch, heads, queries, _ = self.q.shape
        kv_heads = self.k.shape[1]
        group = heads // kv_heads
        cuts = map(_slices, (batch, kv_heads, queries), self._block_sizes())
        for requests, block_kv_heads, rows in itertools.product(*cuts):
            block_heads = slice(block_kv_heads.start * group, block_kv_heads.stop * group)
            query_index = (requests, block_heads, rows)
            key_index = (requests, block_kv_heads)
            block = replace(
                self,
                q=self.q[query_index],
                k=self.k[key_index],
                v=self.v[key_index],
                band=(self.band[0] + rows.start, self.band[1] + rows.start),
                sinks=None if self.sinks is None else self.sinks[block_heads],
                mask=None if self.mask is None else self.mask[query_index],
                bias=None if self.bias is None else self.bias[query_index],
            )
            yield query_index, key_index, block

    def products(self, dtype: torch.dtype = torch.float64) -> Tensor:
        """Gives scale·q·k for each query and key."""
        return against_keys(self.q.to(dtype), self.k) * self.scale

    def capped(self, products: Tensor) -> Tensor:
        """Applies the softcap, if there is one."""
        return products if self.softcap is None else self.softcap * (products / self.softcap).tanh()

    def slope(self, products: Tensor) -> Tensor | float:
        """Gives the derivative of `capped`."""
        return 1.0 if self.softcap is None else 1 - (products / self.softcap).tanh().square()

    def scores(self, products: Tensor) -> Tensor:
        """Applies the softcap and the bias, and gives -inf where a key is hidden."""
        queries, keys = (torch.arange(size, device=products.device) for size in products.shape[2:])
        lowest, highest = self.band
        distance = keys - queries[:, None]
        hidden = (distance < lowest) | (distance > highest)
        if self.mask is not None:
            hidden = hidden | self.mask
        scores = self.capped(products)
        if self.bias is not None:
            scores = scores + self.bias
        return scores.masked_fill(hidden, -torch.inf)

    def with_sinks(self, scores: Tensor) -> Tensor:
        """Adds a last column for each head's sink, a logit that has no value."""
        if self.sinks is None:
            return scores
        return torch.cat([scores, self.sinks.to(scores.dtype)[:, None, None].expand(*scores.shape[:3], 1)], -1)


def _broadcast(name: str, tensor: Tensor | None, shape: tuple[int, ...]) -> Tensor | None:
    """Expands a mask or a bias to the shape of the scores."""
    if tensor is None:
        return None
    pairs = zip(reversed(tensor.shape), reversed(shape))
    if tensor.ndim > len(shape) or any(size not in (1, wanted) for size, wanted in pairs):
        raise ValueError(f"{name} has shape {list(tensor.shape)}, which does not broadcast to {list(shape)}")
    return tensor.expand(shape)


def make_problem(
    q: Tensor,
    k: Tensor,
    v: Tensor,
    *,
    scale: float | None = None,
    causal: bool = False,
    align: str = "bottom_right",
    window: Window = None,
    softcap: float | None = None,
    sinks: Tensor | None = None,
    mask: Tensor | None = None,
    bias: Tensor | None = None,
) -> Problem:
    """Checks the arguments of attention, whose tensors are BNSD, and gives their problem."""
    batch, heads, queries, width = q.shape
    _, kv_heads, keys, _ = k.shape
    if k.shape[:3] != v.shape[:3] or (len(k), k.shape[3]) != (batch, width):
        raise ValueError(
            f"the shapes of q, k and v disagree: {list(q.shape)}, {list(k.shape)}, {list(v.shape)} as BNSD"
        )
    if not (heads and kv_heads and width) or heads % kv_heads:
        raise ValueError(f"q has {heads} heads of size {width}, which the {kv_heads} heads of k cannot share")
    if softcap is not None and not softcap > 0:
        raise ValueError(f"softcap must be positive, not {softcap}")
    if sinks is not None and sinks.shape != (heads,):
        raise ValueError(f"sinks must have shape [{heads}], not {list(sinks.shape)}")
    mask = _broadcast("mask", mask, (batch, heads, queries, keys))
    bias = _broadcast("bias", bias, (batch, heads, queries, keys))
    if scale is None:
        scale = width**-0.5
    return Problem(q, k, v, scale, band(causal, align, window, queries, keys), softcap, sinks, mask, bias)
