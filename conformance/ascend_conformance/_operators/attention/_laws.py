"""The laws of attention: other calls that must give the same results. Each operator says how it makes those calls."""

import functools
from collections.abc import Callable, Sequence

import numpy as np
import torch
from torch import Tensor

import ascend_references
from ascend_conformance._model import lengths
from ascend_conformance._model.case import Arguments
from ascend_conformance._oracle.laws import FollowUp, Law, Results
from ascend_references.internal import Problem

alone = functools.partial(Law, "alone", "its request is run alone")
split = functools.partial(Law, "split", "the keys are split and the results merged")
unused = functools.partial(Law, "unused", "memory that no query uses is changed")


def one_request(tokens: slice) -> Tensor:
    """Gives the cumulative lengths of a batch that has only these tokens."""
    return lengths.cumulative(np.array([tokens.stop - tokens.start]))


def merge_tokens(parts: Sequence[Results]) -> tuple[Tensor, Tensor]:
    """Merges the results of calls on parts of the keys. Each LSE has the shape of its `out` without the last axis."""
    outs, lses = (torch.stack(results).double() for results in zip(*parts))
    out, lse = ascend_references.merge_attention(outs.flatten(1, -2)[:, :, None], lses.flatten(1)[:, :, None])
    return out.view(outs.shape[1:]), lse.view(lses.shape[1:])


def unseen_keys(problem: Problem) -> Tensor:
    """Flags the keys that no query sees, as [B, Hkv, Skv, 1]."""
    _, kv_heads, keys, _ = problem.k.shape
    scores = problem.scores(torch.zeros((*problem.q.shape[:3], keys)))
    is_seen = scores.isfinite().any(2)
    return torch.unflatten(~is_seen, 1, (kv_heads, -1)).all(2)[..., None]


def with_other_hidden_keys(given: Arguments, hidden_in: Callable[[Tensor], Tensor]) -> FollowUp | None:
    """Changes the elements of k and v that `hidden_in` flags. Gives None if there are none."""
    changes: Arguments = {}
    for name in ("k", "v"):
        tensor = given[name]
        # Hidden keys stay finite, since most kernels multiply them by a weight of 0.
        changes[name] = tensor.where(~hidden_in(tensor), 3 - tensor.clamp(-9, 9))
    if all(given[name].equal(changed) for name, changed in changes.items()):
        return None
    return FollowUp([given | changes])
