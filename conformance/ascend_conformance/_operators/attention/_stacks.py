"""Pads the small requests of a batch to one size, so that their bounds are computed together.

A bound takes hundreds of torch operators. For a small request, calling those takes far longer than their work.
"""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import NamedTuple

import torch
from torch import Tensor

from ascend_references.internal import Problem, band

# Padding a stack by this many elements costs less than one more stack would.
_CHEAP_PADDING = 1 << 14


class Request(NamedTuple):
    """One request of a packed batch."""

    problem: Problem
    first_query: int
    first_key: int = 0

    @property
    def lengths(self) -> tuple[int, int]:
        """Its numbers of queries and of keys."""
        return self.problem.q.shape[2], self.problem.k.shape[2]


class Places(NamedTuple):
    """Links the padded rows of a stack with the tokens of the packed batch."""

    is_real: Tensor  # [requests, rows]
    tokens: Tensor  # the token of each real row

    @classmethod
    def of(cls, firsts: Sequence[int], counts: Sequence[int]) -> "Places":
        rows = torch.arange(max(counts))
        is_real = rows < torch.tensor(counts)[:, None]
        return cls(is_real, (torch.tensor(firsts)[:, None] + rows)[is_real])

    def padded(self, packed: Tensor) -> Tensor:
        """Takes the stack's tokens out of a packed tensor. The heads come before the rows, as in BNSD."""
        padded = packed.new_zeros((*self.is_real.shape, *packed.shape[1:]))
        padded[self.is_real] = packed[self.tokens]
        return padded.transpose(1, 2)

    def real_rows(self, padded: Tensor) -> Tensor:
        """Gives the values for `tokens`, from a tensor that has the heads before the rows."""
        return padded.transpose(1, 2)[self.is_real]


class Stack(NamedTuple):
    """Some requests as one problem, in which all padding is hidden."""

    problem: Problem
    queries: Places
    keys: Places
    lengths: list[tuple[int, int]]  # each request's numbers of queries and of keys


def _elements(problem: Problem, queries: int, keys: int) -> int:
    """Counts the elements of a request that has these lengths, and the heads of this problem."""
    width = problem.q.shape[3] + problem.v.shape[3]
    return problem.q.shape[1] * queries * (keys + width) + problem.k.shape[1] * keys * width // 8


def _groups(requests: Sequence[Request]) -> Iterator[list[Request]]:
    """Puts requests of similar sizes together."""
    group: list[Request] = []
    needed = 0
    most_queries = 0
    for request in sorted(requests, key=lambda request: request.lengths[::-1]):
        queries, keys = request.lengths
        own = _elements(request.problem, queries, keys)
        padded = (len(group) + 1) * _elements(request.problem, max(most_queries, queries), keys)
        if group and padded - needed - own > _CHEAP_PADDING:
            yield group
            group = []
            needed = 0
            most_queries = 0
        group.append(request)
        needed += own
        most_queries = max(most_queries, queries)
    if group:
        yield group


def _stacked(tensors: Sequence[Tensor]) -> Tensor:
    """Joins BNSD batches of one, with zeros after the shorter ones."""
    sequences = [tensor[0].transpose(0, 1) for tensor in tensors]
    return torch.nn.utils.rnn.pad_sequence(sequences, batch_first=True).transpose(1, 2)


def _padded_problem(problems: Sequence[Problem], queries: Places, keys: Places) -> Problem:
    """Joins problems that differ only in their lengths, their bands and their masks, which all heads share."""
    if len(problems) == 1:
        return problems[0]
    q = _stacked([problem.q for problem in problems])
    k = _stacked([problem.k for problem in problems])
    v = _stacked([problem.v for problem in problems])
    lowest, highest = torch.tensor([problem.band for problem in problems]).T[..., None, None]
    distance = torch.arange(k.shape[2]) - torch.arange(q.shape[2])[:, None]
    is_real = queries.is_real[:, :, None] & keys.is_real[:, None]
    hidden = ~is_real | (distance < lowest) | (distance > highest)
    for flags, problem in zip(hidden, problems):
        if problem.mask is not None:
            flags[: problem.q.shape[2], : problem.k.shape[2]] |= problem.mask[0, 0]
    mask = hidden[:, None].expand(-1, q.shape[1], -1, -1)
    return replace(problems[0], q=q, k=k, v=v, band=band(False, "top_left", None, 0, 0), mask=mask)


def stacks(requests: Sequence[Request]) -> Iterator[Stack]:
    """Yields stacks that together hold every request that has a query."""
    for group in _groups([request for request in requests if request.lengths[0]]):
        problems, first_queries, first_keys = zip(*group)
        lengths = [request.lengths for request in group]
        query_counts, key_counts = zip(*lengths)
        queries = Places.of(first_queries, query_counts)
        keys = Places.of(first_keys, key_counts)
        yield Stack(_padded_problem(problems, queries, keys), queries, keys, lengths)
