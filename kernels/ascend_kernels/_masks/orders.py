"""Orders of tokens for context-parallel attention, in which device d holds the d-th of `splits` equal runs."""

import statistics
from typing import NamedTuple

import numpy as np

from ascend_kernels import _mask
from ascend_kernels._masks.arguments import Kind, divided, indices_below, result_like, thread_count, writable

_KMEANS_ROUNDS = 100


class OrderScore(NamedTuple):
    """Lower is better, `density` first. A task is a pair of devices, one with queries that see the other's keys."""

    density: float  # the share of pairs that are tasks
    spread: float  # the standard deviation of `device_tasks`
    device_tasks: list[int]  # for each device, the tasks that it has a part in


def order_score(mask: Kind, splits: int, order: Kind | None = None, *, threads: int | None = None) -> OrderScore:
    """Scores a permutation of a square mask's tokens, by default the identity."""
    cells, splits = divided("mask", mask, "splits", splits, square=True)
    tokens = np.arange(len(cells)) if order is None else indices_below("order", order, len(cells))
    if not np.array_equal(np.sort(tokens), np.arange(len(cells))):
        raise ValueError(f"order must name each of the {len(cells)} tokens once")
    tasks, device_tasks = _mask.score(cells, tokens, splits, thread_count(threads, cells.size))
    return OrderScore(tasks / splits**2, statistics.pstdev(device_tasks), device_tasks)


def search_order(mask: Kind, splits: int, *, out: Kind | None = None, threads: int | None = None) -> Kind:
    """The int64 permutation with the best `order_score` among the identity, k-means clusterings and graph orderings."""
    cells, splits = divided("mask", mask, "splits", splits, square=True)
    out = result_like(mask, out, (len(cells),), "int64")
    target = writable("out", out, (len(cells),), cells, "int64")
    target[:], _ = _mask.search(cells, splits, None, _KMEANS_ROUNDS, thread_count(threads, 4 * cells.size))
    return out
