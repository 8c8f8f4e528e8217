"""Operators that have no `inputs`, and whose builder leaves an option out."""

import torch

from ascend_conformance import Operator, Size


def _build(axes, random):
    return {"x": torch.from_numpy(random.normal([axes["N"], 3])).float()}


def times(x, factor=0.3):
    return x * factor


def _as_a_product(x, factor=0.3):
    return torch.addmm(torch.full_like(x, torch.nan), x, torch.eye(3), beta=0, alpha=factor)


scaled = Operator(times, axes=[Size("N", "rows", typical_max=40, lowest=1)], build=_build)
scaled_by_a_product = Operator(_as_a_product, axes=scaled.axes, build=_build)
