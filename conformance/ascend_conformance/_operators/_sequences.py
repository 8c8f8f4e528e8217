"""Picks and splits the sequences of a batch, for the laws."""

import itertools

import torch
from torch import Tensor

from ascend_conformance._model.random import Random

_DECODED = 3


def pick_below(limit: int, random: Random) -> int:
    """Picks one number that is at least 0 and below `limit`."""
    return int(random.below(limit, [1])[0])


def spans(cumulative: Tensor) -> list[slice]:
    """Gives the tokens of each request, from cumulative lengths."""
    return [slice(start, stop) for start, stop in itertools.pairwise(cumulative.tolist())]


def cut_in_two(cumulative: Tensor, random: Random) -> list[Tensor]:
    """Gives every sequence's number of tokens before a random cut, and after it."""
    counts = cumulative.diff().long()
    first = counts.minimum(1 + torch.from_numpy(random.below((counts - 1).numpy(), counts.shape)))
    return [first, counts - first]


def prefill_and_steps(cumulative: Tensor) -> list[Tensor]:
    """Gives every sequence's number of tokens in a prefill, and in each step that decodes one of its last tokens."""
    counts = cumulative.diff().long()
    prefill = (counts - _DECODED).clamp(min=0)
    return [prefill, *((counts - prefill > step).long() for step in range(_DECODED))]
