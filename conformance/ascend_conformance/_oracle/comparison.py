"""Sets a wrong result beside the expected one, for the report."""

import torch
from torch import Tensor

from ascend_conformance._oracle.expected import BoundedResult, ExactResult
from ascend_reports import Comparison, Sample

_MOST_CELLS = 48, 96
_NEIGHBOURS = 3


def show_element(tensor: Tensor, index: tuple[int, ...]) -> str:
    value = tensor[index].item()
    return f"{value:.9g}" if isinstance(value, float) else str(value)


def _levels(expected: ExactResult | BoundedResult, actual: Tensor, at_fault: Tensor) -> Tensor:
    """Each element's entry in the report's LEVELS."""
    if isinstance(expected, ExactResult):
        return at_fault * (4 + actual.isnan())
    error = expected.error(actual)
    limits = expected.tight / 10, expected.tight, expected.loose, 10 * expected.loose
    return torch.stack([error > limit for limit in limits]).sum(0).masked_fill(error.isnan(), 5)


def _worst_in_cells(levels: Tensor, axes: list[int]) -> tuple[Tensor, tuple[int, int]]:
    """Cells span a power of two, so that the edge of a tile is the edge of a cell."""
    others = [axis for axis in range(levels.ndim) if axis not in axes]
    plane = torch.atleast_2d(levels.amax(others) if others else levels).float()
    down, across = (1 << ((size - 1) // most).bit_length() for size, most in zip(plane.shape, _MOST_CELLS))
    return torch.nn.functional.max_pool2d(plane[None], (down, across), ceil_mode=True)[0].int(), (down, across)


def compare(
    expected: ExactResult | BoundedResult,
    actual: Tensor,
    at_fault: Tensor,
    index: tuple[int, ...],
    unwritten: Tensor | None = None,
) -> Comparison:
    shape, places = list(actual.shape), at_fault.nonzero()
    spans = list(zip(places.amin(0).tolist(), places.amax(0).tolist())) if shape else []
    # The axes that best tell right from wrong, and then the longest.
    ranked = sorted(range(len(shape)), key=lambda axis: (spans[axis] != (0, shape[axis] - 1), shape[axis], axis))
    axes = sorted(ranked[-2:])
    levels = _levels(expected, actual, at_fault)
    cells, steps = _worst_in_cells(levels if unwritten is None else levels.masked_fill(unwritten, 5), axes)
    indices = [index]
    for axis in ranked[-1:]:
        near = range(max(index[axis] - _NEIGHBOURS, 0), min(index[axis] + _NEIGHBOURS + 1, shape[axis]))
        indices = [(*index[:axis], position, *index[axis + 1 :]) for position in near]
    samples = []
    for at in indices:
        seen = "unwritten" if unwritten is not None and unwritten[at] else show_element(actual, at)
        allowed = "exactly"
        if isinstance(expected, BoundedResult):
            allowed = f"± {(expected.tight if levels[index] < 3 else expected.loose)[at].item():.2g}"
        samples.append(Sample(at, show_element(expected.value, at), seen, allowed, bool(at_fault[at])))
    return Comparison(
        result=expected.name,
        shape=shape,
        samples=samples,
        spans=spans,
        axes=(axes[0] if len(axes) == 2 else None, axes[-1] if axes else None),
        steps=steps,
        cells=[row.tobytes().decode() for row in (cells + ord("0")).byte().numpy()],
    )
