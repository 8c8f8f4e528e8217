"""Orders of tokens for context-parallel attention, in which device d holds the d-th of `splits` equal runs."""

import math

import torch
from torch import Tensor

from ascend_references._torch.masks import coarsen_mask, select_mask


def order_score(mask: Tensor, splits: int, order: Tensor | None = None) -> tuple[float, float, list[int]]:
    """The share of device pairs with work, the standard deviation of the devices' tasks, and those tasks.

    A device's tasks are those in its row or column of the grid. Lower is better, the first figure first.
    """
    if mask.ndim != 2 or mask.shape[0] != mask.shape[1]:
        raise ValueError(f"mask must be square, not {list(mask.shape)}")
    if order is not None and order.sort().values.tolist() != list(range(len(mask))):
        raise ValueError(f"order must name each of the {len(mask)} tokens once")
    work = (~coarsen_mask(mask if order is None else select_mask(mask, order, order), splits)).long()
    tasks = work.sum(0) + work.sum(1) - work.diagonal()
    # In integers, so that equal spreads compare equal.
    scatter = splits * int(tasks.square().sum()) - int(tasks.sum()) ** 2
    return int(work.sum()) / splits**2, math.sqrt(scatter) / splits, tasks.tolist()


def document_labels(mask: Tensor) -> Tensor:
    """For each token, the first one that it is connected to."""
    linked, labels = ~(mask & mask.T), torch.arange(len(mask))
    while len(mask) and not (lower := labels.where(linked, labels[:, None]).amin(1).minimum(labels)).equal(labels):
        labels = lower[lower]
    return labels


def document_order(mask: Tensor) -> Tensor:
    """Connected tokens together, each group by the number of keys that its tokens see."""
    return (document_labels(mask) * (len(mask) + 1) + (~mask).sum(1)).argsort(stable=True)


def search_order(mask: Tensor, splits: int) -> Tensor:
    """A permutation of a square mask's tokens whose score is no worse than the identity's, and is better on shuffled
    documents.

    Many are right. This one is the identity or `document_order`.
    """
    identity = order_score(mask, splits)[:2]
    order = document_order(mask)
    return order if order_score(mask, splits, order)[:2] < identity else torch.arange(len(mask))
