"""Sets a wrong result beside the expected one, for the report."""

import torch
from torch import Tensor

from ascend_conformance._oracle.expected import BoundedResult, ExactResult, true_index
from ascend_reports import Comparison, Sample

_MOST_CELLS = 48, 96
_NEIGHBOURS = 3
# Entries in the report's list of levels.
_WRONG, _FAR_OFF, _NAN_OR_UNWRITTEN = 3, 4, 5


def show_element(tensor: Tensor, index: tuple[int, ...]) -> str:
    value = tensor[index].item()
    return f"{value:.9g}" if isinstance(value, float) else str(value)


def _levels(expected: ExactResult | BoundedResult, actual: Tensor, at_fault: Tensor) -> Tensor:
    """Gives each element its colour on the map: the number of its entry in the report's list of levels."""
    if isinstance(expected, ExactResult):
        return torch.where(actual.isnan(), _NAN_OR_UNWRITTEN, _FAR_OFF) * at_fault
    error = expected.error(actual)
    limits = expected.tight / 10, expected.tight, expected.loose, 10 * expected.loose
    passed_limits = torch.stack([error > limit for limit in limits]).sum(0)
    return passed_limits.masked_fill(error.isnan(), _NAN_OR_UNWRITTEN)


def _worst_in_cells(levels: Tensor, axes: list[int]) -> tuple[Tensor, tuple[int, int]]:
    """Shrinks the map to a grid of cells. Each spans a power of two, so that a tile's edge is a cell's edge."""
    others = [axis for axis in range(levels.ndim) if axis not in axes]
    plane = torch.atleast_2d(levels.amax(others) if others else levels).float()
    down, across = (1 << ((size - 1) // most).bit_length() for size, most in zip(plane.shape, _MOST_CELLS))
    cells = torch.nn.functional.max_pool2d(plane[None], (down, across), ceil_mode=True)[0]
    return cells.int(), (down, across)


def _neighbours(index: tuple[int, ...], axis: int, size: int) -> list[tuple[int, ...]]:
    near = range(max(index[axis] - _NEIGHBOURS, 0), min(index[axis] + _NEIGHBOURS + 1, size))
    return [(*index[:axis], position, *index[axis + 1 :]) for position in near]


def compare(
    expected: ExactResult | BoundedResult,
    actual: Tensor,
    at_fault: Tensor,
    index: tuple[int, ...],
    unwritten: Tensor | None = None,
) -> Comparison:
    """Makes a map of the error, and a table of the elements around `index`."""
    shape = list(actual.shape)
    if unwritten is None:
        unwritten = torch.zeros_like(at_fault)
    places = at_fault.nonzero()
    spans = list(zip(places.amin(0).tolist(), places.amax(0).tolist())) if shape else []
    # The axes that best tell right from wrong come last, and among those the longest.
    ranked = sorted(range(len(shape)), key=lambda axis: (spans[axis] != (0, shape[axis] - 1), shape[axis], axis))
    axes = sorted(ranked[-2:])
    levels = _levels(expected, actual, at_fault)
    cells, steps = _worst_in_cells(levels.masked_fill(unwritten, _NAN_OR_UNWRITTEN), axes)
    shown = _neighbours(index, ranked[-1], shape[ranked[-1]]) if shape else [index]
    samples = []
    for at in shown:
        seen = "unwritten" if unwritten[at] else show_element(actual, at)
        allowed = "exactly"
        if isinstance(expected, BoundedResult):
            bound = expected.tight if levels[index] < _WRONG else expected.loose
            allowed = f"± {bound[at].item():.2g}"
        wanted = show_element(expected.value, at)
        samples.append(Sample(true_index(expected, at), wanted, seen, allowed, bool(at_fault[at])))
    return Comparison(
        result=expected.name,
        shape=shape,
        samples=samples,
        spans=spans,
        axes=(axes[0] if len(axes) == 2 else None, axes[-1] if axes else None),
        steps=steps,
        cells=[row.tobytes().decode() for row in (cells + ord("0")).byte().numpy()],
    )
