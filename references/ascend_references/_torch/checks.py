"""Checks of arguments that several references share."""

import itertools

from torch import Tensor


def spans(name: str, cumulative: Tensor, total: int) -> list[slice]:
    """Checks cumulative lengths, and gives the tokens of each request."""
    ends = cumulative.tolist()
    if cumulative.ndim != 1 or ends[:1] != [0] or ends[-1] != total or ends != sorted(ends):
        raise ValueError(f"{name} must rise from 0 to the number of tokens, {total}")
    return [slice(*pair) for pair in itertools.pairwise(ends)]


def require_ranks(**tensors: tuple[Tensor, int]) -> None:
    """Checks the number of axes of each named tensor."""
    for name, (tensor, rank) in tensors.items():
        if tensor.ndim != rank:
            raise ValueError(f"{name} must have {rank} axes, not shape {list(tensor.shape)}")


def require_shapes(x: Tensor, **others: tuple[Tensor | None, tuple[int, ...]]) -> None:
    for name, (tensor, shape) in others.items():
        if tensor is not None and tensor.shape != shape:
            raise ValueError(f"{name} must have shape {list(shape)} for x of {list(x.shape)}, not {list(tensor.shape)}")
