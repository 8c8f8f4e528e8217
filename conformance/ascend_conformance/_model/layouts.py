"""The ways in which a tensor can lie in memory."""

import math
from collections.abc import Sequence
from typing import Any, NamedTuple

from torch import Tensor

from ascend_conformance._model.axes import Choice

FAR_OUTER = ("far", "far_second", "far_inner")
LAST_CONTIGUOUS = ("contiguous", "offset", "padded", "padded_by_one", "sliced", "permuted", "expanded", *FAR_OUTER)
FAR = (*FAR_OUTER, "far_last")
REPEATING = ("expanded", "expanded_last", "expanded_all")
# Followed by another tensor's name: the first columns of that tensor, as V is of K in MLA.
PART_OF = "part_of_"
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
_NAMES = {"contiguous", *_ORDINARY, *REPEATING, *FAR}
# Each index of a far axis costs a page of its own.
_MOST_FAR_INDICES = 512


class Layout(NamedTuple):
    strides: list[int]
    offset: int = 0

    def span(self, shape: Sequence[int]) -> int:
        return self.offset + (0 if 0 in shape else 1 + sum((n - 1) * stride for n, stride in zip(shape, self.strides)))


def strides_axis(tensor: str, *special: str, may_repeat: bool = True, **conditions: Any) -> Choice:
    ordinary = tuple(name for name in _ORDINARY if may_repeat or name not in REPEATING)
    weights = {"contiguous": 56} | dict.fromkeys(FAR, 0) | dict.fromkeys(ordinary, 6) | dict.fromkeys(special, 16)
    value_groups: list[str | tuple[str, ...]] = ["contiguous", ordinary, FAR, *special]
    return Choice(f"strides.{tensor}", f"how {tensor} lies in memory", value_groups, weights, **conditions)


def _dense(shape: Sequence[int], inner_first: Sequence[int], step: int = 1) -> list[int]:
    strides = [0] * len(shape)
    for axis in inner_first:
        strides[axis], step = step, step * max(shape[axis], 1)
    return strides


def _far(shape: Sequence[int], axes: Sequence[int], reach: int = 2**31) -> Layout | None:
    """Spreads an axis so that its last index lies past `reach` elements, with a stride that fits 32 bits if it can."""
    axis = next((axis for least in (3, 2) for axis in axes if least <= shape[axis] <= _MOST_FAR_INDICES), None)
    if axis is None or 0 in shape:
        return None
    strides = _dense(shape, [other for other in reversed(range(len(shape))) if other != axis])
    strides[axis] = max(reach // (shape[axis] - 1) + 65, math.prod(shape))
    return Layout(strides)


def lay_out(name: str, shape: Sequence[int]) -> Layout:
    """A layout that the shape has no room for, such as `permuted` with two axes, is contiguous."""
    if name not in _NAMES:
        raise ValueError(f"there is no layout named {name!r}")
    rank = len(shape)
    outer, backwards = range(rank - 1), range(rank - 1, -1, -1)
    strides = _dense(shape, backwards)
    if name == "offset":
        return Layout(strides, 3)
    if name == "padded":
        return Layout(_dense([*(size + 1 for size in shape[:-1]), shape[-1] + 3], backwards))
    if name in ("padded_by_one", "sliced"):
        return Layout(_dense([*shape[:-1], 3 * shape[-1] if name == "sliced" else shape[-1] + 1], backwards))
    if name == "permuted":
        return Layout(_dense(shape, [rank - 1, *outer]))
    if name == "transposed":
        return Layout(_dense(shape, range(rank)))
    if name == "stepped":
        return Layout(_dense(shape, backwards, step=2))
    if name == "odd_units":
        return Layout(
            [stride if size != 1 else 7 + 10 * axis for axis, (size, stride) in enumerate(zip(shape, strides))]
        )
    if name == "expanded_all":
        return Layout([0] * rank)
    if name in REPEATING:
        repeated = rank - 1 if name == "expanded_last" else next((axis for axis in outer if shape[axis] > 1), None)
        return Layout(_dense(shape, [axis for axis in backwards if axis != repeated]))
    if name in FAR_OUTER[1:]:
        # Half as far again, so that the start of a tile lies past 2**31 too, whatever its size.
        return _far(shape, outer[1:2] if name == "far_second" else outer[-1:], 3 * 2**30) or Layout(strides)
    if name in FAR:
        return _far(shape, outer if name == "far" else [rank - 1]) or Layout(strides)
    return Layout(strides)


def distinct(tensor: Tensor, strides: Sequence[int]) -> Tensor:
    """Keeps the first index of each axis that repeats."""
    return tensor[tuple(slice(None if stride else 1) for stride in strides)]


def as_laid_out(values: Tensor, name: str) -> Tensor:
    """What a tensor will hold once a layout has made it repeat."""
    if name.startswith(PART_OF):
        return values
    return distinct(values, lay_out(name, values.shape).strides).expand(values.shape)
