"""The ways in which a tensor can lie in memory. Stored cases name them, so a layout never changes."""

import math
from collections.abc import Callable, Iterable, Sequence
from typing import Any, NamedTuple

from torch import Tensor

from ascend_conformance._model.axes import Choice

# In a far layout, some elements lie more than 2**31 elements from the start, where a 32-bit offset overflows.
FAR_OUTER = ("far", "far_second", "far_inner")
FAR = (*FAR_OUTER, "far_last")
LAST_CONTIGUOUS = ("contiguous", "offset", "padded", "padded_by_one", "sliced", "permuted", "expanded", *FAR_OUTER)
# These have a stride of 0.
REPEATING = ("expanded", "expanded_last", "expanded_all")
# Followed by another tensor's name: the first columns of that tensor, as V is of K in MLA.
PART_OF = "part_of_"
# Followed by an offset and strides: the layout of a tensor that a user has made.
_EXPLICIT = "explicit:"
_ORDINARY = (
    "transposed",
    "stepped",
    "padded",
    "permuted",
    "expanded",
    "expanded_last",
    "offset",
    "odd_units",
    "sliced",
    "padded_by_one",
)
# Each index of a far axis costs a page of its own.
_MOST_FAR_INDICES = 512
_PAST_INT32 = 2**31
# Half as far again, so that the start of a tile lies past 2**31 too, whatever its size.
_WELL_PAST_INT32 = 3 * 2**30
# No hardware asks for a coarser alignment, so an offset matters only up to this many elements.
_COARSEST_ALIGNMENT = 512

_Shape = Sequence[int]


class Layout(NamedTuple):
    """The strides and the offset of a tensor, both in elements."""

    strides: list[int]
    offset: int = 0

    def span(self, shape: _Shape) -> int:
        """Gives the number of elements that the tensor's storage must hold."""
        if 0 in shape:
            return self.offset
        last = sum((size - 1) * stride for size, stride in zip(shape, self.strides))
        return self.offset + last + 1


def strides_axis(tensor: str, *special: str, may_repeat: bool = True, **conditions: Any) -> Choice:
    """Makes the axis that chooses a tensor's layout. `conditions` are further fields of the `Choice`."""
    ordinary = tuple(name for name in _ORDINARY if may_repeat or name not in REPEATING)
    weights = {"contiguous": 56} | dict.fromkeys(FAR, 0) | dict.fromkeys(ordinary, 6) | dict.fromkeys(special, 16)
    value_groups: list[str | tuple[str, ...]] = ["contiguous", ordinary, FAR, *special]
    return Choice(f"strides.{tensor}", f"how {tensor} lies in memory", value_groups, weights, **conditions)


def _dense(shape: _Shape, inner_first: Iterable[int], step: int = 1) -> Layout:
    """Packs these axes one around the other. An axis that is not listed gets a stride of 0."""
    strides = [0] * len(shape)
    for axis in inner_first:
        strides[axis] = step
        step *= max(shape[axis], 1)
    return Layout(strides)


def _contiguous(shape: _Shape, step: int = 1, without: int | None = None) -> Layout:
    """Packs the axes in their usual order, all but the axis `without`."""
    return _dense(shape, [axis for axis in reversed(range(len(shape))) if axis != without], step)


def _outer_axes(shape: _Shape) -> range:
    return range(len(shape) - 1)


def _padded(shape: _Shape) -> Layout:
    outer = [size + 1 for size in shape[:-1]]
    return _contiguous([*outer, shape[-1] + 3])


def _odd_units(shape: _Shape) -> Layout:
    """Gives each axis of size 1 a stride that makes no sense, as torch may."""
    strides = _contiguous(shape).strides
    for axis, size in enumerate(shape):
        if size == 1:
            strides[axis] = 7 + 10 * axis
    return Layout(strides)


def _expanded(shape: _Shape) -> Layout:
    """Repeats along the first outer axis that has several indices."""
    repeated = next((axis for axis in _outer_axes(shape) if shape[axis] > 1), None)
    return _contiguous(shape, without=repeated)


def _far(shape: _Shape, axes: Sequence[int], reach: int) -> Layout:
    """Spreads one of these axes so that its last index lies past `reach` elements."""
    usable = [axis for axis in axes if 2 <= shape[axis] <= _MOST_FAR_INDICES]
    if not usable or 0 in shape:
        return _contiguous(shape)
    # With three indices or more, the stride itself fits 32 bits.
    axis = next((axis for axis in usable if shape[axis] >= 3), usable[0])
    strides = _contiguous(shape, without=axis).strides
    strides[axis] = max(reach // (shape[axis] - 1) + 65, math.prod(shape))
    return Layout(strides)


_LAYOUTS: dict[str, Callable[[_Shape], Layout]] = {
    "contiguous": _contiguous,
    "offset": lambda shape: Layout(_contiguous(shape).strides, offset=3),
    "padded": _padded,
    "padded_by_one": lambda shape: _contiguous([*shape[:-1], shape[-1] + 1]),
    "sliced": lambda shape: _contiguous([*shape[:-1], 3 * shape[-1]]),
    "permuted": lambda shape: _dense(shape, [len(shape) - 1, *_outer_axes(shape)]),
    "transposed": lambda shape: _dense(shape, range(len(shape))),
    "stepped": lambda shape: _contiguous(shape, step=2),
    "odd_units": _odd_units,
    "expanded": _expanded,
    "expanded_last": lambda shape: _contiguous(shape, without=len(shape) - 1),
    "expanded_all": lambda shape: _dense(shape, []),
    "far": lambda shape: _far(shape, _outer_axes(shape), _PAST_INT32),
    "far_second": lambda shape: _far(shape, _outer_axes(shape)[1:2], _WELL_PAST_INT32),
    "far_inner": lambda shape: _far(shape, _outer_axes(shape)[-1:], _WELL_PAST_INT32),
    "far_last": lambda shape: _far(shape, [len(shape) - 1], _PAST_INT32),
}


def is_exotic(layout: str) -> bool:
    """Says whether a layout may give the last axis a stride other than 1, as few callers' tensors do."""
    return layout not in LAST_CONTIGUOUS and not layout.startswith(PART_OF)


def layout_name_of(tensor: Tensor) -> str:
    """Gives a name for which `lay_out` gives this tensor's strides and alignment."""
    numbers = [int(tensor.storage_offset()) % _COARSEST_ALIGNMENT, *tensor.stride()]
    return _EXPLICIT + ",".join(map(str, numbers))


def lay_out(name: str, shape: _Shape) -> Layout:
    """Gives the layout of this name. It is contiguous if the shape has no room for it, as for `far` with one row."""
    if name.startswith(_EXPLICIT):
        offset, *strides = map(int, name.removeprefix(_EXPLICIT).split(","))
        return Layout(strides, offset)
    if name not in _LAYOUTS:
        raise ValueError(f"there is no layout named {name!r}")
    return _LAYOUTS[name](shape)


def distinct(tensor: Tensor, strides: Sequence[int]) -> Tensor:
    """Keeps the first index of each axis that repeats."""
    return tensor[tuple(slice(None if stride else 1) for stride in strides)]


def as_laid_out(values: Tensor, name: str) -> Tensor:
    """Gives what a tensor will hold once a layout has made it repeat."""
    if name.startswith(PART_OF):
        return values
    return distinct(values, lay_out(name, values.shape).strides).expand(values.shape)
