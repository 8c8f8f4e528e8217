"""Builds the arguments of `causal_conv1d`."""

import numpy as np
import torch

from ascend_conformance._declaration.recipes import float_values
from ascend_conformance._model import lengths
from ascend_conformance._model.case import Arguments
from ascend_conformance._model.case_axes import CaseAxes
from ascend_conformance._model.random import Random
from ascend_conformance._model.values import as_tensor, dtype_named
from ascend_conformance._operators import _pools as pools
from ascend_conformance._operators._shared import Array, ceil_div

MAY_BE_EMPTY = (*lengths.EMPTY, "mostly_empty")
# With `mostly_empty`, at most so many sequences have tokens.
_FEW_SEQUENCES = 5


def longest_sequence(axes: CaseAxes) -> int:
    """Gives the most tokens that one sequence can have."""
    batch, total = axes.sizes("B", "T")
    if axes["values.lengths"] == "even":
        return ceil_div(total, max(batch, 1))
    if axes["values.lengths"] in MAY_BE_EMPTY:
        return total
    # Each of the other sequences has one at least.
    return total - max(batch - 1, 0)


def _lengths(axes: CaseAxes, random: Random) -> Array:
    recipe = axes.choice("values.lengths")
    batch, total = axes.sizes("B", "T")
    if recipe != "mostly_empty" or not batch:
        return lengths.share_out(total, batch, recipe, random)
    live = np.arange(batch - 1, -1, -ceil_div(batch, _FEW_SEQUENCES))
    counts = np.zeros(batch, np.int64)
    counts[live] = lengths.share_out(total, len(live), "ragged", random)
    return counts


def _has_state(recipe: str, batch: int, random: Random) -> Array:
    if recipe == "mixed":
        # The first two differ, so that even a small batch has both.
        flags = random.below(2, [batch])
        flags[1:2] = 1 - flags[:1]
        return np.asarray(flags == 1)
    return np.full(batch, recipe != "all_false")


def _accepted(axes: CaseAxes, random: Random) -> Array:
    batch, rows, width = axes.sizes("B", "L", "W")
    most = rows - width + 2
    recipes = {"random": 1 + random.below(most, [batch]), "most": np.full(batch, most)}
    return recipes.get(axes.choice("accepted"), np.ones(batch, np.int64))


def _floats(recipe: str, shape: list[int], dtype: torch.dtype, random: Random) -> torch.Tensor:
    """Gives values that may reach the states. Adding 0 removes -0, which a kernel may turn into 0 as it joins rows."""
    return as_tensor(float_values(recipe, shape, random), dtype) + 0


def build_convolution(axes: CaseAxes, random: Random) -> Arguments:
    """Builds the arguments. Of the states, only the rows that are read hold ordinary numbers."""
    dtype = dtype_named(axes.choice("dtype"))
    recipe = axes.choice("values.x")
    unused = axes.choice("values.unused")
    batch, tokens, width, channels, rows, pool = axes.sizes("B", "T", "W", "C", "L", "N")
    counts = _lengths(axes, random / "lengths")
    slots = pools.choose_slots(axes.choice("values.slots"), batch, pool, random / "slots")
    slots = pools.with_padding(axes.choice("values.padding"), slots, random / "padding")
    has_state = _has_state(axes.choice("has_state"), batch, random / "has_state")
    accepted = _accepted(axes, random / "accepted")

    has_slot = slots >= 0
    row_of_history = np.arange(rows) - (accepted[:, None] - 1)
    is_read = (row_of_history >= 0) & (row_of_history < width - 1) & (has_state & (counts > 0))[:, None]
    shape = [int(has_slot.sum()), rows, channels]
    contents = torch.where(
        as_tensor(is_read[has_slot, :, None], torch.bool),
        _floats(recipe, shape, dtype, random / "history"),
        pools.garbage(unused, shape, dtype, random / "spare rows"),
    )

    arguments: Arguments = {
        "x": _floats(recipe, [tokens, channels], dtype, random / "x"),
        "weight": as_tensor((random / "weight").normal([width, channels]) / 2, dtype),
        "states": pools.make_pool([pool, rows, channels], dtype, unused, random / "states", slots[has_slot], contents),
        "slots": as_tensor(slots, torch.int32),
        "cu_seqlens": lengths.cumulative(counts),
        "activation": axes["activation"],
    }
    if axes["bias"] != "none":
        arguments["bias"] = as_tensor((random / "bias").normal([channels]), dtype)
    if axes["has_state"] != "none":
        arguments["has_state"] = as_tensor(has_state, torch.bool)
    if axes["accepted"] != "none":
        arguments["accepted"] = as_tensor(accepted, torch.int32)
    return arguments
