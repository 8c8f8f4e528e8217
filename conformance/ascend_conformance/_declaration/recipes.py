"""Makes the values of a declared input. A recipe never changes, since stored cases name it."""

import math
from collections.abc import Callable

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from ascend_conformance._declaration.inputs import Input, is_floating, sizes_of
from ascend_conformance._model.axes import Choice
from ascend_conformance._model.case import Arguments, Axes
from ascend_conformance._model.expressions import evaluate
from ascend_conformance._model.lengths import EMPTY, cumulative, share_out
from ascend_conformance._model.random import Random
from ascend_conformance._model.values import as_tensor, dtype_named

_Families = list[str | tuple[str, ...]]
_FLOATS: _Families = ["normal", ("offset", "peak", "uneven"), "large", ("tiny", "zero_rows")]
_IN_A_RANGE: _Families = ["random", "ends"]
WIDE = "wide"
# Far past the largest fp16 number. Sums of a thousand such values still fit int32, and each is exact in fp32.
_WIDE_LIMIT = 1 << 20
PADDED = ("some_padded", "padded_tail", "all_padded")
_LENGTHS: _Families = ["ragged", ("even", "one_long"), EMPTY]
# From a wider range, distinct values are taken at equal steps and not by shuffling all of it.
_WIDEST_SHUFFLE = 1 << 16


def _families(given: Input) -> _Families:
    if given.cumulative is not None:
        return _LENGTHS
    if given.low is None and is_floating(given):
        return _FLOATS
    if given.low is None and given.dtype != "bool":
        return [*_IN_A_RANGE, WIDE]
    has_free_padding = given.padding is not None and given.lengths is None
    return [*_IN_A_RANGE, PADDED] if has_free_padding else _IN_A_RANGE


def values_axis(name: str, given: Input) -> Choice:
    return Choice(
        f"values.{name}", f"the values of {name}", _families(given), {"normal": 16, "random": 12, "ragged": 12}
    )


def shape_of(given: Input, axes: Axes) -> list[int]:
    return [max(evaluate(size, axes), 0) for size in sizes_of(given)]


def _limits(given: Input, axes: Axes) -> tuple[float, float]:
    if given.low is None or given.high is None:
        return (0, 2) if given.dtype == "bool" else (-100, 101)
    low, high = (evaluate(limit, axes) if isinstance(limit, str) else limit for limit in (given.low, given.high))
    return low, high


def float_values(recipe: str, shape: list[int], random: Random) -> NDArray[np.float64]:
    """Gives floats that have no limits, by one of the recipes of a declared input."""
    noise = random.normal(shape)
    rows = [*shape[:-1], 1]
    recipes: dict[str, Callable[[], object]] = {
        "normal": lambda: noise,
        # Terms of one sign stall an accumulator in half precision.
        "offset": lambda: 1 + noise / 16,
        # The last element then decides a sum, so that losing it cannot hide in the bound.
        "peak": lambda: np.where(np.arange(shape[-1]) == shape[-1] - 1, 8, noise / 64),
        "uneven": lambda: noise * (random / "sizes").among([0.125, 1, 8], rows),
        "large": lambda: 300 * noise,
        "past_fp16": lambda: 2**18 * noise,
        "tiny": lambda: noise / 1024,
        "zero_rows": lambda: noise * (random / "zero").below(2, rows),
    }
    return np.asarray(recipes[recipe]())


def _in_range(recipe: str, shape: list[int], low: float, high: float, random: Random) -> NDArray[np.float64]:
    share = random.below(2, shape) * (1 - 2.0**-40) if recipe == "ends" else random.uniform(shape)
    return np.asarray(low + (high - low) * share)


def _within(values: Tensor, low: float, high: float) -> Tensor:
    """Moves back the values that rounding has carried just past a limit."""
    up = values.nextafter(torch.full_like(values, math.inf))
    down = values.nextafter(torch.full_like(values, -math.inf))
    return torch.where(values.double() < low, up, torch.where(values.double() >= high, down, values))


def from_both_ends(position: NDArray[np.int64], size: int) -> NDArray[np.int64]:
    """Gives the last index, the first, the second last, the second, and so on."""
    step = position // 2 % max(size, 1)
    return np.where(position % 2, step, size - 1 - step)


def distinct_numbers(recipe: str, count: int, width: int, random: Random) -> NDArray[np.int64]:
    """Gives `count` distinct numbers below `width`, and -1 for those that it has no room for."""
    position = np.arange(min(count, width))
    if recipe == "ends":
        chosen = from_both_ends(position, width)
    elif width <= _WIDEST_SHUFFLE:
        chosen = np.argsort(random.bits([width]), kind="stable")[: len(position)]
    else:
        step = width // max(len(position), 1)
        chosen = np.argsort(random.bits([len(position)]), kind="stable") * step
        chosen += (random / "within").below(step, [len(position)])
    return np.concatenate([chosen, np.full(count - len(position), -1)]).astype(np.int64)


def _wide_integers(shape: list[int], dtype: torch.dtype, random: Random) -> NDArray[np.int64]:
    """Gives integers from all of a narrow dtype, or up to `_WIDE_LIMIT`. A quarter of them are at the two ends."""
    lowest = max(torch.iinfo(dtype).min, -_WIDE_LIMIT)
    highest = min(torch.iinfo(dtype).max, _WIDE_LIMIT)
    anywhere = lowest + random.below(highest - lowest + 1, shape)
    ends = (random / "ends").among([lowest, highest], shape)
    values = np.where((random / "where").below(4, shape) == 0, ends, anywhere)
    # Even a tiny tensor gets both ends.
    values.flat[:2] = [lowest, highest]
    return values


def padded_entries(recipe: str, shape: list[int], random: Random) -> NDArray[np.bool_]:
    """Flags the entries that a recipe makes padding. Only those in `PADDED` make any."""
    column = np.arange(shape[-1])
    if recipe == "some_padded":
        # The last is always among them: in a later row, a stray -1 stays inside the buffer.
        return np.asarray((random.below(3, shape) == 0) | (column == shape[-1] - 1))
    if recipe == "padded_tail":
        return np.asarray(np.broadcast_to(column >= shape[-1] // 2, shape))
    return np.full(shape, recipe == "all_padded")


def _integers(given: Input, recipe: str, axes: Axes, earlier: Arguments, random: Random) -> NDArray[np.int64]:
    shape = shape_of(given, axes)
    low, high = _limits(given, axes)
    is_padded = padded_entries(recipe, shape, random / "padded")
    if given.unique or given.lengths is not None:
        rows = math.prod(shape[:-1]) if given.unique == "row" else 1
        count = math.prod(shape) // max(rows, 1)
        offsets = [distinct_numbers(recipe, count, max(int(high - low), 0), random / str(row)) for row in range(rows)]
        offset = np.array(offsets, np.int64).reshape(shape)
        values = offset + int(low)
        is_padded = is_padded | (offset < 0)
    else:
        values = np.floor(_in_range(recipe, shape, low, high, random)).astype(np.int64)
        is_padded = is_padded | (high <= low)
    if given.lengths is not None:
        page_size = evaluate(str(given.page_size), axes)
        is_padded = np.arange(shape[1]) * page_size >= earlier[given.lengths].numpy()[:, None]
    return values if given.padding is None else np.where(is_padded, given.padding, values)


def make_input(name: str, given: Input, axes: Axes, earlier: Arguments, random: Random) -> Tensor:
    """Makes one input's tensor. A block table needs its lengths among the `earlier` arguments."""
    recipe = str(axes[f"values.{name}"])
    dtype = dtype_named(given.dtype or str(axes["dtype"]))
    shape = shape_of(given, axes)
    if given.cumulative is not None:
        batch = max(shape[0] - 1, 0)
        total = evaluate(given.cumulative, axes) if batch else 0
        return cumulative(share_out(total, batch, recipe, random))[: shape[0]].to(dtype)
    if recipe == WIDE:
        return as_tensor(_wide_integers(shape, dtype, random), dtype)
    if not is_floating(given):
        return as_tensor(_integers(given, recipe, axes, earlier, random), dtype)
    if given.low is None:
        return as_tensor(float_values(recipe, shape, random), dtype)
    low, high = _limits(given, axes)
    return _within(as_tensor(_in_range(recipe, shape, low, high, random), dtype), low, high)
