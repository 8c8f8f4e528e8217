"""Orders of tokens for context-parallel attention, in which device d holds the d-th of `splits` equal runs."""

import math

import torch
from torch import Tensor

from ascend_references._torch.masks import coarsen_mask, select_mask


def order_score(mask: Tensor, splits: int, order: Tensor | None = None) -> tuple[float, float, list[int]]:
    """Gives the share of device pairs with work, the standard deviation of the devices' tasks, and those tasks.

    A device's tasks are those in its row or column of the grid. Lower is better, the first figure first.
    """
    if mask.ndim != 2 or mask.shape[0] != mask.shape[1]:
        raise ValueError(f"mask must be square, not {list(mask.shape)}")
    if order is not None and order.sort().values.tolist() != list(range(len(mask))):
        raise ValueError(f"order must name each of the {len(mask)} tokens once")
    if order is not None:
        mask = select_mask(mask, order, order)
    work = (~coarsen_mask(mask, splits)).long()
    tasks = work.sum(0) + work.sum(1) - work.diagonal()
    # In integers, so that equal spreads compare equal.
    scatter = splits * int(tasks.square().sum()) - int(tasks.sum()) ** 2
    return int(work.sum()) / splits**2, math.sqrt(scatter) / splits, tasks.tolist()


def document_labels(mask: Tensor) -> Tensor:
    """Labels each token of a square mask with the first token that it is connected to, directly or through others."""
    linked = ~(mask & mask.T)
    labels = torch.arange(len(mask))
    if len(mask) == 0:
        return labels
    while True:
        lowest = labels.where(linked, labels[:, None]).amin(1).minimum(labels)
        if lowest.equal(labels):
            return labels
        # Taking the label's own label shortens long chains.
        labels = lowest[lowest]


def document_order(mask: Tensor) -> Tensor:
    """Gives the order that puts connected tokens together. Within a group, those that see fewer keys come first."""
    visible_keys = (~mask).sum(1)
    return (document_labels(mask) * (len(mask) + 1) + visible_keys).argsort(stable=True)


def search_order(mask: Tensor, splits: int) -> Tensor:
    """A permutation of a square mask's tokens whose score is no worse than the identity's, and is better on shuffled
    documents.

    Many are right. This one is the identity or `document_order`.
    """
    identity_density, identity_spread, _ = order_score(mask, splits)
    order = document_order(mask)
    density, spread, _ = order_score(mask, splits, order)
    if (density, spread) < (identity_density, identity_spread):
        return order
    return torch.arange(len(mask))
