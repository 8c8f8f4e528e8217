"""What the vendor's attention operators share: sparse modes, lengths on the host, and packed tensors."""

import itertools
from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import NamedTuple

from torch import Tensor

from ascend_references.blocks import Problem, make_problem
from ascend_sim import Unsupported

UNLIMITED = 2**31 - 1


class Sparsity(NamedTuple):
    mode: int
    before: int
    after: int


def refuse(operator: str, given: Mapping[str, object]) -> None:
    if names := [name for name, value in given.items() if value is not None and value is not False]:
        raise Unsupported(f"torch_npu.{operator} is answered from the references, which lack {', '.join(names)}")


def spans(ends: Sequence[int]) -> list[slice]:
    """Unused slots at the end of a batch may be 0."""
    return [slice(*pair) for pair in itertools.pairwise(itertools.accumulate([0, *map(int, ends)], max))]


def unpacked(tokens: Tensor, span: slice) -> Tensor:
    return tokens[span].transpose(0, 1)[None]


def masked_problem(
    inputs: Sequence[Tensor], scale: float, mask: Tensor | None, sparsity: Sparsity, **options: Tensor | None
) -> Problem:
    """In modes 2 to 4 the mask is only a pattern for the kernel to sample, and without one every key is visible."""
    q, k, v = inputs
    offset, open_band = k.shape[2] - q.shape[2], (-UNLIMITED, UNLIMITED)
    bands = [
        (-sparsity.before, sparsity.after),
        open_band,
        (-UNLIMITED, 0),
        (-UNLIMITED, offset),
        (offset - sparsity.before, offset + sparsity.after),
    ]
    if not 0 <= sparsity.mode < len(bands):
        raise Unsupported(f"the references that answer for torch_npu lack sparse_mode {sparsity.mode}")
    dense = mask[..., : q.shape[2], : k.shape[2]].bool() if mask is not None and sparsity.mode < 2 else None
    problem = make_problem(q, k, v, scale=scale, mask=dense, sinks=options.get("sinks"), bias=options.get("bias"))
    return replace(problem, band=open_band if mask is None else bands[sparsity.mode])
