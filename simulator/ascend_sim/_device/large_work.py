"""Hooks for a caller that limits time and memory. One call of torch cannot be interrupted, so it must be foreseen."""

import functools
import math
import time
from collections.abc import Callable
from contextlib import AbstractContextManager
from typing import Any, NamedTuple

import torch

from ascend_sim._device.dispatch_keys import EVERY_CALL_KEY, LATER_KEYS
from ascend_sim._session.patches import Patches

# For each matrix product, the place of its first factor among the arguments.
_PRODUCTS = {"mm": 0, "bmm": 0, "addmm": 1, "baddbmm": 1}
# In multiplications. A smaller product takes a few seconds at the very most.
_LARGE_PRODUCT = 1 << 30
_FIRST_SAMPLE = 1 << 22
_LARGE_SAMPLE_ELEMENTS = 1 << 22
_LONG_ENOUGH_SAMPLE_SECONDS = 0.25


class _Clocks(NamedTuple):
    wall: float
    cpu: float

    @classmethod
    def now(cls) -> "_Clocks":
        return cls(time.perf_counter(), time.process_time())

    def seconds_since(self) -> float:
        """Gives the smaller of the two times. A busy machine makes one too long, and many threads the other."""
        return min(time.perf_counter() - self.wall, time.process_time() - self.cpu)


def _sample_like(factor: torch.Tensor, batch: int, rows: int, columns: int) -> torch.Tensor:
    """Makes a smaller factor on the CPU. It keeps the order of the axes, on which the speed depends."""
    if factor.stride(-1) == 1:
        return torch.ones(batch, rows, columns, dtype=factor.dtype, device="cpu")
    return torch.ones(batch, columns, rows, dtype=factor.dtype, device="cpu").mT


def _seconds_for(left: torch.Tensor, right: torch.Tensor, seconds_left: float) -> float:
    """Estimates the time of a product from ever larger samples. Small ones give too high an estimate."""
    whole = [math.prod(left.shape[:-2]), *left.shape[-2:], right.shape[-1]]
    most_work = _FIRST_SAMPLE
    while True:
        sizes = list(whole)
        while math.prod(sizes) > most_work:
            sizes[sizes.index(max(sizes))] //= 2
        batch, rows, depth, columns = sizes
        factors = _sample_like(left, batch, rows, depth), _sample_like(right, batch, depth, columns)
        started = _Clocks.now()
        torch.ops.aten.bmm.default.redispatch(torch._C.DispatchKeySet(torch._C.DispatchKey.CPU), *factors)
        seconds = started.seconds_since()
        estimate = seconds * math.prod(whole) / math.prod(sizes)
        is_large = sizes == whole or sum(factor.numel() for factor in factors) > _LARGE_SAMPLE_ELEMENTS
        if estimate <= seconds_left or seconds > _LONG_ENOUGH_SAMPLE_SECONDS or is_large:
            return estimate
        most_work *= 4


def foresee_products(patches: Patches, seconds_left: Callable[[], float], refuse: Callable[[float], None]) -> None:
    """Calls `refuse` with the estimated seconds, before a matrix product that would not end in the time left."""

    def run(operator: Any, first: int, keys: torch._C.DispatchKeySet, *arguments: Any, **options: Any) -> Any:
        __tracebackhide__ = True
        left, right = arguments[first : first + 2]
        is_dense = all(each.layout == torch.strided and not each.is_nested for each in (left, right))
        if is_dense and not left.is_meta and left.dim() == right.dim() > 1:
            if left.numel() * right.shape[-1] > _LARGE_PRODUCT:
                allowed = seconds_left()
                estimate = _seconds_for(left, right, allowed) if allowed < math.inf else 0
                if estimate > allowed:
                    refuse(estimate)
        return operator.redispatch(keys & LATER_KEYS, *arguments, **options)

    library = torch.library.Library("aten", "IMPL")
    patches.callback(library._destroy)
    for name, first in _PRODUCTS.items():
        library.impl(
            name, functools.partial(run, getattr(torch.ops.aten, name).default, first), EVERY_CALL_KEY, with_keyset=True
        )


def allow_lazy_tensors(patches: Patches, without_limit: Callable[[], AbstractContextManager[None]]) -> None:
    """Lets `torch.empty` and the like pass a limit on memory, since a huge one costs only its written pages."""

    def make(original: Callable[..., Any], *arguments: Any, **options: Any) -> Any:
        __tracebackhide__ = True
        try:
            return original(*arguments, **options)
        except (MemoryError, RuntimeError):
            pass
        with without_limit():
            return original(*arguments, **options)

    for name in ("empty", "empty_like", "empty_strided"):
        patches.wrap(torch, name, make)
    for name in ("new_empty", "new_empty_strided"):
        patches.wrap(torch.Tensor, name, make)
