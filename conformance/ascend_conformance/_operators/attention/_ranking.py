"""Judges the indexer's choice of keys. docs/tolerances.md derives the bounds.

Each score is known only up to its error bound. An answer is right if some scores within those bounds give it.
"""

from collections.abc import Sequence
from typing import NamedTuple

import torch
from torch import Tensor

from ascend_conformance._operators.attention._bounds import dot_error
from ascend_conformance._operators.attention._estimate import DEVIATIONS
from ascend_conformance._oracle.elements import first_index, holds_poison
from ascend_conformance._oracle.expected import CheckedResult
from ascend_conformance._oracle.rounding import roundoff, sum_error, underflow
from ascend_references.internal import PagedRequest

_BLOCK_ELEMENTS = 1 << 20
# Of a product of q and k, of its weight, and of the product of the two.
_ROUNDINGS_OF_A_TERM = 3
# A variety of fault, and what to say of it.
_Problem = tuple[str, str]


class Scores(NamedTuple):
    """Each query's score for each key, with its two bounds. A key that is not visible scores -inf."""

    value: Tensor
    tight: Tensor
    loose: Tensor


def _block_scores(q: Tensor, keys: Tensor, weights: Tensor) -> Scores:
    """Scores fp64 keys for some queries."""
    u = roundoff(q.dtype)
    _, heads, width = q.shape
    q = q.double()
    weights = weights.double()[..., None]
    products = q @ keys.T
    product_errors = dot_error(width) * (q.abs() @ keys.abs().T)
    # A product that is surely negative gives exactly 0.
    product_errors = product_errors.minimum((products + product_errors).relu_())
    terms = weights * products.relu_()
    value = terms.sum(1)
    term_sizes = terms.abs().sum(1)
    tight = (weights.abs() * product_errors).sum(1) + 2 * sum_error(heads) * term_sizes + underflow(torch.float32)
    random_size = DEVIATIONS * terms.square().sum(1).sqrt_()
    loose = tight + u * (_ROUNDINGS_OF_A_TERM * term_sizes.minimum(random_size) + 2 * value.abs())
    return Scores(value, tight, loose)


def _scores(q: Tensor, k_cache: Tensor, weights: Tensor, requests: Sequence[PagedRequest], visible: Tensor) -> Scores:
    """Scores a whole batch. Each row is as long as the longest request, and has one more key that is never visible."""
    longest = max((request.length for request in requests), default=0)
    scores = Scores(*torch.zeros((3, len(q), longest + 1), dtype=torch.float64))
    for request in requests:
        keys = request.read(k_cache, request.positions()).double()
        step = max(_BLOCK_ELEMENTS // (q.shape[1] * request.length + 1), 1)
        for start in range(request.rows.start, request.rows.stop, step):
            rows = slice(start, min(start + step, request.rows.stop))
            for whole, part in zip(scores, _block_scores(q[rows], keys, weights[rows])):
                whole[rows, : request.length] = part
    scores.value.masked_fill_(torch.arange(longest + 1) >= visible[:, None], -torch.inf)
    return scores


class _Ranking:
    """The scores of one case, against which any number of answers can be held."""

    def __init__(self, scores: Scores, visible: Tensor, top_k: int) -> None:
        self._scores = scores
        self._visible = visible
        # Flags the places of an answer that must hold a key.
        self.is_key = torch.arange(top_k) < visible[:, None]

    def problem(self, answers: Sequence[Tensor]) -> _Problem | None:
        """Says what is wrong with an answer, if anything."""
        (answer,) = answers
        return self._bad_entry(answer) or self._repeat(answer) or self._misranking(answer, self._scores.loose)

    def imprecision(self, answer: Tensor) -> str | None:
        """Describes a choice that only the loose bound allows."""
        if self._bad_entry(answer) or not (found := self._misranking(answer, self._scores.tight)):
            return None
        _, text = found
        return f"{text}; that is inside the loose bound, which allows for intermediate values in the input's dtype"

    def _bad_entry(self, answer: Tensor) -> _Problem | None:
        """Finds an entry that is no visible key where one is due, or that is not -1 after them."""
        is_visible = (answer >= 0) & (answer < self._visible[:, None])
        is_bad = torch.where(self.is_key, ~is_visible, answer != -1)
        if not is_bad.any():
            return None
        row, place = first_index(is_bad)
        if holds_poison(answer)[row, place]:
            return "unwritten", f"was never written at [{row}, {place}]"
        seen = f"holds {int(answer[row, place])} at [{row}, {place}]"
        count = int(self._visible[row])
        if not self.is_key[row, place]:
            return "padding", f"{seen}, but that query sees only {count} keys, so it must be -1"
        return "not visible", f"{seen}, but it must be one of the positions 0 to {count - 1}, which that query sees"

    def _repeat(self, answer: Tensor) -> _Problem | None:
        ordered = answer.sort(1).values
        is_repeated = (ordered[:, 1:] == ordered[:, :-1]) & (ordered[:, 1:] >= 0)
        if not is_repeated.any():
            return None
        row, place = first_index(is_repeated)
        return "repeated", f"names key {int(ordered[row, place])} twice in row {row}"

    def _misranking(self, answer: Tensor, bound: Tensor) -> _Problem | None:
        """Finds a key that is surely better than one that was chosen before it, or in place of it."""
        value = self._scores.value
        # The last column is never visible, and stands for the padding.
        chosen = answer.long().masked_fill(~self.is_key, value.shape[1] - 1)
        # Near ties do not chain: each key is held against the worst of all before it, not against its neighbour.
        most, weakest = (value + bound).gather(1, chosen).cummin(1)
        least = value - bound

        def described(row: int, key: int) -> str:
            return f"key {key} with a score of {float(value[row, key]):.9g} ± {float(bound[row, key]):.2g}"

        is_missed = least.scatter(1, chosen, -torch.inf) > most[:, -1:]
        if is_missed.any():
            row, key = first_index(is_missed, least - most[:, -1:])
            worse = int(chosen[row, weakest[row, -1]])
            return "omitted", f"has {described(row, worse)} in row {row}, but not {described(row, key)}"
        is_late = least.gather(1, chosen) > most
        if is_late.any():
            row, place = first_index(is_late)
            worse = int(chosen[row, weakest[row, place]])
            return "order", f"has {described(row, worse)} before {described(row, int(chosen[row, place]))} in row {row}"
        return None


def expect_best_keys(
    q: Tensor, k_cache: Tensor, weights: Tensor, requests: Sequence[PagedRequest], top_k: int, causal: bool
) -> CheckedResult:
    """Expects each query's best visible keys, best first, and then -1."""
    visible = torch.zeros(len(q), dtype=torch.int64)
    for request in requests:
        visible[request.rows] = request.visible_counts(causal)
    scores = _scores(q, k_cache, weights, requests, visible)
    ranking = _Ranking(scores, visible, top_k)
    first_keys = torch.arange(top_k, dtype=torch.int32).where(ranking.is_key, -1)
    order = scores.value.argsort(dim=1, descending=True, stable=True)[:, :top_k]
    best = first_keys.clone()
    best[:, : order.shape[1]] = order
    best[~ranking.is_key] = -1
    is_trivial = ranking.problem([first_keys]) is None
    return CheckedResult("indices", best, ranking.problem, is_trivial, imprecision=ranking.imprecision)
