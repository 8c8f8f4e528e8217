"""The laws of attention. Each operator says how its own arguments are varied."""

import functools
import itertools
from collections.abc import Callable, Sequence

import torch
from torch import Tensor

import ascend_references
from ascend_conformance._model.case import Arguments
from ascend_conformance._oracle.laws import FollowUp, Law, Results
from ascend_references.blocks import Problem

alone = functools.partial(Law, "alone", "its request is run alone")
split = functools.partial(Law, "split", "the keys are split and the results merged")
unused = functools.partial(Law, "unused", "memory that no query uses is changed")


def spans(cumulative: Tensor) -> list[slice]:
    """Gives the tokens of each request, from cumulative lengths."""
    return [slice(start, stop) for start, stop in itertools.pairwise(cumulative.tolist())]


def merge_tokens(parts: Sequence[Results]) -> tuple[Tensor, Tensor]:
    """Of results whose LSE has the shape of `out` less its last axis."""
    outs, lses = (torch.stack(results).double() for results in zip(*parts))
    out, lse = ascend_references.merge_attention(outs.flatten(1, -2)[:, :, None], lses.flatten(1)[:, :, None])
    return out.view(outs.shape[1:]), lse.view(lses.shape[1:])


def unseen_keys(problem: Problem) -> Tensor:
    """[B, Hkv, Skv, 1]: those that no query sees."""
    seen = problem.scores(torch.zeros((*problem.q.shape[:3], problem.k.shape[2]))).isfinite().any(2)
    return torch.unflatten(~seen, 1, (problem.k.shape[1], -1)).all(2)[..., None]


def disturbed(given: Arguments, names: Sequence[str], where: Callable[[Tensor], Tensor]) -> FollowUp | None:
    """Hidden keys stay finite, since most kernels multiply them by a weight of 0."""
    changes = {name: given[name].where(~where(given[name]), 3 - given[name].clamp(-9, 9)) for name in names}
    return None if all(given[name].equal(changes[name]) for name in names) else FollowUp([given | changes])
