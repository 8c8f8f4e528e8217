"""Checks the mask operators' arguments, and views torch tensors and numpy arrays alike without copying them."""

import os
from typing import Any, TypeVar

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from ascend_kernels._arguments import require_integer

Array = NDArray[Any]
Kind = TypeVar("Kind", Tensor, Array)
MAX_THREADS = 64
# Memory is saturated by then, and a host's ranks share its cores.
_USUAL_THREADS = 8
_BYTES_FOR_A_THREAD = 1 << 20


def view_of(name: str, value: object, dtype: str, rank: int) -> Array:
    """Checks a tensor or an array, and views it as an array."""
    if not isinstance(value, (Tensor, np.ndarray)):
        raise TypeError(f"{name} must be a tensor or an array, not {type(value).__name__}")
    if str(value.dtype).removeprefix("torch.") != dtype:
        raise TypeError(f"{name} must have dtype {dtype}, not {value.dtype}")
    if value.ndim != rank:
        raise ValueError(f"{name} must have {rank} {'axes' if rank > 1 else 'axis'}, not shape {list(value.shape)}")
    if isinstance(value, Tensor) and not (value.is_cpu and value.layout == torch.strided):
        raise ValueError(f"{name} must be a dense tensor on the CPU, not {value.layout} on {value.device}")
    return value.numpy() if isinstance(value, Tensor) else value


def divided(name: str, mask: object, splits_name: str, splits: object, square: bool = False) -> tuple[Array, int]:
    """Checks a mask and a number of splits that divides it. Gives the mask as an array, and that number."""
    cells = view_of(name, mask, "bool", 2)
    count = require_integer(splits_name, splits, 1)
    if square and cells.shape[0] != cells.shape[1]:
        raise ValueError(f"{name} must be square, not {list(cells.shape)}")
    if cells.shape[0] % count or cells.shape[1] % count:
        raise ValueError(f"{splits_name} ({count}) must divide both sides of {name} ({list(cells.shape)})")
    return cells, count


def indices_below(name: str, indices: object, limit: int) -> Array:
    """Checks indices that must be at least 0 and below `limit`, and gives them as an array."""
    if isinstance(indices, (list, tuple, range)):
        indices = np.array(indices) if len(indices) else np.zeros(0, np.int64)
    values = view_of(name, indices, "int64", 1)
    outside = values[(values < 0) | (values >= limit)]
    if outside.size:
        raise ValueError(f"{name} holds {outside[0]}, but must be at least 0 and below {limit}")
    return values


def block_of(cells: Array, splits: int, **position: object) -> Array:
    """Views one block of a mask. `position` gives its row and then its column, under their names for errors."""
    spans = []
    for (name, value), side in zip(position.items(), cells.shape):
        index = require_integer(name, value, 0)
        if index >= splits:
            raise ValueError(f"{name} is {index}, but there are only {splits} blocks along a side")
        spans.append(slice(index * side // splits, (index + 1) * side // splits))
    return cells[tuple(spans)]


def _overlaps_itself(array: Array) -> bool:
    """Says whether two elements of an array with one or two axes lie at the same address."""
    axes = [(abs(stride), size) for stride, size in zip(array.strides, array.shape) if size > 1]
    if not array.size or not axes:
        return False
    if any(step == 0 for step, _ in axes):
        return True
    if len(axes) == 1:
        return False
    # The two axes first meet at the least common multiple of their strides.
    (step, count), (other_step, other_count) = axes
    common = int(np.gcd(step, other_step))
    return bool(other_step // common < count and step // common < other_count)


def writable(name: str, out: object, shape: tuple[int, ...], mask: Array, dtype: str = "bool") -> Array:
    """Checks a buffer for a result, and views it as an array."""
    target = view_of(name, out, dtype, len(shape))
    if target.shape != shape:
        raise ValueError(f"{name} must have shape {list(shape)}, not {list(target.shape)}")
    if not target.flags.writeable or _overlaps_itself(target):
        raise ValueError(f"{name} must be writable, with no two cells at one address")
    if np.shares_memory(target, mask):
        raise ValueError(f"{name} shares memory with the mask")
    return target


def result_like(mask: Kind, out: Kind | None, shape: tuple[int, ...], dtype: str = "bool") -> Kind:
    """Gives `out`, or else a new tensor or array, whichever the mask is."""
    if out is not None:
        return out
    # numpy asks for huge pages, which makes a large result several times cheaper to fill.
    fresh = np.empty(shape, dtype)
    return torch.from_numpy(fresh) if isinstance(mask, Tensor) else fresh


def thread_count(threads: int | None, work: int) -> int:
    """Checks the number of threads that was asked for, or else chooses one for `work` bytes."""
    if threads is None:
        cores = len(os.sched_getaffinity(0))
        return max(min(cores, _USUAL_THREADS, work // _BYTES_FOR_A_THREAD), 1)
    if require_integer("threads", threads, 1) > MAX_THREADS:
        raise ValueError(f"threads must be at most {MAX_THREADS}, not {threads}")
    return threads
