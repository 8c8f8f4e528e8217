"""The form that every attention operator is brought into, and its matrix products, taken in blocks."""

import itertools
from collections.abc import Iterator
from dataclasses import dataclass, replace

import torch
from torch import Tensor

Window = tuple[int, int] | None
Index = tuple[slice, ...]
_BLOCK_ELEMENTS = 1 << 20
_UNLIMITED = 1 << 60


def _grouped(rows: Tensor, kv_heads: int) -> Tensor:
    """Stacks the query heads that share a KV head."""
    batch, heads, count, width = rows.shape
    return rows.reshape(batch, kv_heads, heads // kv_heads * count, width)


def _key_step(keys: Tensor) -> int:
    return max(_BLOCK_ELEMENTS // max(keys.shape[0] * keys.shape[1] * keys.shape[3], 1), 1)


def against_keys(rows: Tensor, keys: Tensor) -> Tensor:
    """[B, Hq, Sq, D] and [B, Hkv, Skv, D] give [B, Hq, Sq, Skv]."""
    stacked = _grouped(rows, keys.shape[1])
    products = [stacked @ block.to(rows.dtype).mT for block in keys.split(_key_step(keys), 2)]
    return torch.cat(products, -1).view(*rows.shape[:3], keys.shape[2])


def over_keys(weights: Tensor, values: Tensor) -> Tensor:
    """[B, Hq, Sq, Skv] and [B, Hkv, Skv, D] give [B, Hq, Sq, D]."""
    step = _key_step(values)
    blocks = zip(_grouped(weights, values.shape[1]).split(step, 3), values.split(step, 2))
    first, *others = (part @ block.to(weights.dtype) for part, block in blocks)
    total: Tensor = sum(others, first)
    return total.view(*weights.shape[:3], values.shape[3])


def over_queries(weights: Tensor, rows: Tensor, kv_heads: int) -> Tensor:
    """[B, Hq, Sq, Skv] and [B, Hq, Sq, D] give [B, Hkv, Skv, D]."""
    return _grouped(weights, kv_heads).mT @ _grouped(rows.to(weights.dtype), kv_heads)


def band(causal: bool, align: str, window: Window, queries: int, keys: int) -> tuple[int, int]:
    """Query i sees the keys from i + lowest to i + highest."""
    if align not in ("bottom_right", "top_left"):
        raise ValueError(f"align must be bottom_right or top_left, not {align!r}")
    if window is not None and (len(window) != 2 or min(window) < 0):
        raise ValueError(f"window must be two sizes of 0 or more, not {window}")
    left, right = (min(side, _UNLIMITED) for side in window or (_UNLIMITED, _UNLIMITED))
    diagonal = keys - queries if align == "bottom_right" else 0
    return diagonal - left, diagonal + (0 if causal else right)


@dataclass(frozen=True)
class Problem:
    """Tensors are BNSD. `mask` and `bias` have all four axes at full size."""

    q: Tensor
    k: Tensor
    v: Tensor
    scale: float
    band: tuple[int, int]
    softcap: float | None = None
    sinks: Tensor | None = None
    mask: Tensor | None = None
    bias: Tensor | None = None

    def blocks(self) -> Iterator[tuple[Index, Index, "Problem"]]:
        """Smaller problems, each with its place among the queries and among the keys."""
        (batch, heads, queries, width), (_, kv_heads, keys, value_width) = self.q.shape, self.v.shape
        group, sizes = heads // kv_heads, (batch, kv_heads, queries)
        room, steps = _BLOCK_ELEMENTS // (group * (keys + width + value_width)), [1, 1, 1]
        for axis in (2, 1, 0):
            steps[axis] = max(min(room, sizes[axis]), 1)
            room //= max(sizes[axis], 1)
        for starts in itertools.product(*map(range, (0, 0, 0), sizes, steps)):
            requests, kv, rows = (slice(start, start + step) for start, step in zip(starts, steps))
            index = requests, slice(kv.start * group, kv.stop * group), rows
            block = replace(
                self,
                q=self.q[index],
                k=self.k[requests, kv],
                v=self.v[requests, kv],
                band=(self.band[0] + rows.start, self.band[1] + rows.start),
                sinks=None if self.sinks is None else self.sinks[index[1]],
                mask=None if self.mask is None else self.mask[index],
                bias=None if self.bias is None else self.bias[index],
            )
            yield index, (requests, kv), block

    def products(self, dtype: torch.dtype = torch.float64) -> Tensor:
        return against_keys(self.q.to(dtype), self.k) * self.scale

    def capped(self, products: Tensor) -> Tensor:
        return products if self.softcap is None else self.softcap * (products / self.softcap).tanh()

    def slope(self, products: Tensor) -> Tensor | float:
        """Of `capped`."""
        return 1.0 if self.softcap is None else 1 - (products / self.softcap).tanh().square()

    def scores(self, products: Tensor) -> Tensor:
        """-inf where a key is hidden."""
        queries, keys = (torch.arange(size, device=products.device) for size in products.shape[2:])
        distance = keys - queries[:, None]
        hidden = (distance < self.band[0]) | (distance > self.band[1])
        scores = self.capped(products) if self.bias is None else self.capped(products) + self.bias
        return scores.masked_fill(hidden if self.mask is None else hidden | self.mask, -torch.inf)

    def with_sinks(self, scores: Tensor) -> Tensor:
        """A last column for the logit that has no value."""
        if self.sinks is None:
            return scores
        return torch.cat([scores, self.sinks.to(scores.dtype)[:, None, None].expand(*scores.shape[:3], 1)], -1)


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
    (batch, heads, queries, width), (_, kv_heads, keys, _) = q.shape, k.shape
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
    full = batch, heads, queries, keys
    for name, extra in (("mask", mask), ("bias", bias)):
        if extra is not None and (
            extra.ndim > 4 or any(n not in (1, m) for n, m in zip(extra.shape[::-1], full[::-1]))
        ):
            raise ValueError(f"{name} has shape {list(extra.shape)}, which does not broadcast to {list(full)}")
    mask, bias = (None if extra is None else extra.expand(full) for extra in (mask, bias))
    limits = band(causal, align, window, queries, keys)
    return Problem(q, k, v, width**-0.5 if scale is None else scale, limits, softcap, sinks, mask, bias)
