"""The lengths of the requests in a batch."""

from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from ascend_conformance._model.axes import Choice
from ascend_conformance._model.case import Axes
from ascend_conformance._model.random import Random
from ascend_conformance._model.values import as_tensor

EMPTY = ("empty_first", "empty_last", "empty_between")
# The cost of building and judging a request, whatever its size.
REQUEST_COST = 1000


def lengths_axis(*ordinary: str, **conditions: Any) -> Choice:
    """Makes the axis that chooses the lengths. `ordinary` are further recipes that leave no request empty."""
    value_groups: list[str | tuple[str, ...]] = [
        "even",
        ("ragged", "one_long", *ordinary),
        EMPTY,
        "few_keys",
        "few_queries",
    ]
    return Choice(
        "values.lengths",
        "how tokens are shared among requests",
        value_groups,
        {"ragged": 16, "few_keys": 6},
        **conditions,
    )


def may_be_empty(axes: Axes) -> bool:
    return axes["values.lengths"] in EMPTY


def is_empty(recipe: str, batch: int) -> NDArray[np.bool_]:
    """Flags the requests that a recipe leaves empty."""
    number = np.arange(batch)
    inner = (number % 3 != 0) & (number < batch - 1)
    recipes = {"empty_first": number == 0, "empty_last": number == batch - 1, "empty_between": inner}
    return np.asarray(recipes.get(recipe, np.zeros(batch, bool)))


def share_out(total: int, batch: int, recipe: str, random: Random) -> NDArray[np.int64]:
    """Shares `total` tokens among the requests. Each that the recipe does not leave empty gets one, while they last."""
    lengths = np.zeros(batch, np.int64)
    live = np.flatnonzero(~is_empty(recipe, batch) | (batch == 1))
    lengths[live[:total]] = 1
    if spare := total - int(lengths.sum()):
        cuts = np.sort(random.below(spare + 1, [len(live) - 1]))
        if recipe == "even":
            cuts = np.arange(1, len(live)) * spare // len(live)
        elif recipe == "one_long":
            cuts = np.where(np.arange(1, len(live)) > len(live) // 2, spare, 0)
        lengths[live] += np.diff(cuts, prepend=0, append=spare)
    return lengths


def cumulative(lengths: NDArray[np.int64]) -> Tensor:
    """Gives the start of each request, and then the total."""
    return as_tensor(np.concatenate([[0], lengths.cumsum()]), torch.int32)


def packed(requests: list[NDArray[Any]], heads: int, width: int) -> NDArray[Any]:
    """Lays BNSD requests end to end as TND."""
    return np.concatenate([np.zeros((0, heads, width)), *(request[0].transpose(1, 0, 2) for request in requests)])
