"""The causal convolution. One program takes a block of one sequence's channels, so no two share a state's element."""

import torch
import triton
import triton.language as tl
from torch import Tensor

from ascend_kernels._arguments import (
    FLOATS,
    request_lengths,
    require_between,
    require_shape,
    require_slots,
    require_tensor,
    require_writable,
)
from ascend_kernels._triton.blocks import kernel, load_tile, store_tile, with_unit_stride
from ascend_kernels._triton.cores import one_program_per_core

# The tokens and channels in a tile.
_NARROW = 128, 32
_WIDE = 16, 256
# The compiler gives each element of a strided row 32 bytes, and so it does for the tiles that meet such a row.
_STRIDED_PADDING = 8


@triton.jit
def _load_row(start, step, span, COLUMNS: tl.constexpr):
    columns = tl.arange(0, COLUMNS)
    return tl.load(start + columns * step, columns < span, other=0)


@triton.jit
def _row_of_z(index, history, first_row, state, state_row, step, tokens, x_token, span, COLUMNS: tl.constexpr):
    """Loads one row of the history that is followed by the sequence. A `first_row` of -1 means a history of zeros."""
    if index >= history:
        row = _load_row(tokens + (index - history) * x_token, 1, span, COLUMNS)
    elif first_row >= 0:
        row = _load_row(state + (first_row + index) * state_row, step, span, COLUMNS)
    else:
        row = tl.zeros([COLUMNS], tokens.dtype.element_ty)
    return row


@triton.jit
def _activated(total, is_silu):
    if is_silu:
        total *= tl.sigmoid(total)
    return total


@kernel
def _convolution_kernel(
    x, x_token, weight, weight_row, bias, states, state_slot, state_row, state_column, plan, out,
    sequences, channels, width, is_silu, is_speculative,
    ROWS: tl.constexpr, COLUMNS: tl.constexpr, IS_STRIDED: tl.constexpr,
):  # fmt: skip
    columns = tl.arange(0, COLUMNS)
    step = state_column.to(tl.int64) if IS_STRIDED else 1
    history = width.to(tl.int64) - 1
    blocks = tl.cdiv(channels, COLUMNS)
    for task in range(tl.program_id(0).to(tl.int64), sequences.to(tl.int64) * blocks, tl.num_programs(0)):
        entry = plan + task // blocks * 4
        first = task % blocks * COLUMNS
        span = tl.minimum(channels - first, COLUMNS).to(tl.int32)
        start = tl.load(entry).to(tl.int64)
        length = tl.load(entry + 1).to(tl.int64)
        state = states + tl.load(entry + 2).to(tl.int64) * state_slot + first * step
        first_row = tl.load(entry + 3)
        tokens = x + start * x_token + first
        results = out + start * channels + first
        offset = _load_row(bias + first, 1, span, COLUMNS).to(tl.float32)

        # The first tokens see the history, and are taken one at a time.
        for token in range(tl.minimum(length, history)):
            total = offset
            for tap in range(history + 1):
                row = _row_of_z(token + tap, history, first_row, state, state_row, step, tokens, x_token, span, COLUMNS)
                factor = _load_row(weight + tap * weight_row + first, 1, span, COLUMNS)
                total += factor.to(tl.float32) * row.to(tl.float32)
            tl.store(results + token * channels + columns, _activated(total, is_silu), columns < span)

        for top in range(history, length, ROWS):
            count = tl.minimum(length - top, ROWS).to(tl.int32)
            totals = tl.broadcast_to(offset[None, :], [ROWS, COLUMNS])
            for tap in range(history + 1):
                tile = load_tile(tokens + (top - history + tap) * x_token, x_token, count, span, ROWS, COLUMNS)
                factor = _load_row(weight + tap * weight_row + first, 1, span, COLUMNS)
                totals += factor.to(tl.float32)[None, :] * tile.to(tl.float32)
            store_tile(results + top * channels, channels, count, span, _activated(totals, is_silu))

        # Each row of the state comes from a later one or from x, so going upwards overwrites none that is still needed.
        dropped = tl.where(is_speculative != 0, 1, length)
        for index in range(dropped, history + length):
            row = _row_of_z(index, history, first_row, state, state_row, step, tokens, x_token, span, COLUMNS)
            tl.debug_barrier()
            tl.store(state + (index - dropped) * state_row + columns * step, row, columns < span)


def _check_floats(x: Tensor, weight: Tensor, states: Tensor, bias: Tensor | None) -> None:
    require_tensor("x", x, "T, C", FLOATS)
    require_tensor("weight", weight, "W, C", [x.dtype], beside=x)
    require_tensor("states", states, "N, L, C", [x.dtype], beside=x)
    channels = x.shape[1]
    require_shape("weight", weight, [len(weight), channels])
    require_shape("states", states, [*states.shape[:2], channels])
    require_writable("states", states)
    if len(weight) < 2:
        raise ValueError(f"weight must have at least 2 rows, not {len(weight)}")
    if states.shape[1] < len(weight) - 1:
        raise ValueError(f"states has {states.shape[1]} rows in each slot, but weight needs {len(weight) - 1}")
    if bias is not None:
        require_tensor("bias", bias, "C", [x.dtype], beside=x)
        require_shape("bias", bias, [channels])


def _per_sequence(name: str, tensor: Tensor, dtype: torch.dtype, x: Tensor, batch: int) -> Tensor:
    """Checks a tensor that has an entry for each sequence, and copies it to the host."""
    require_tensor(name, tensor, "B", [dtype], beside=x)
    if len(tensor) != batch:
        raise ValueError(f"{name} has {len(tensor)} entries, but cu_seqlens holds {batch} sequences")
    return tensor.cpu()


def _plan(
    x: Tensor, states: Tensor, width: int, slots: Tensor, cu_seqlens: Tensor, has_state: Tensor | None,
    accepted: Tensor | None,
) -> Tensor:  # fmt: skip
    """Checks the sequences. For each that has work, it gives the first token, length, slot and first row of history."""
    lengths = torch.tensor(request_lengths("cu_seqlens", cu_seqlens, x), dtype=torch.int32, device="cpu")
    slots = _per_sequence("slots", slots, torch.int32, x, len(lengths))
    require_slots("slots", slots, len(states))
    has_work = (slots >= 0) & (lengths > 0)
    first_rows = torch.zeros_like(lengths)
    if accepted is not None:
        first_rows = _per_sequence("accepted", accepted, torch.int32, x, len(lengths)) - 1
        room = states.shape[1] - width + 2
        require_between("accepted", first_rows[has_work] + 1, 1, room)
        if (lengths[has_work] > room).any():
            raise ValueError(f"with accepted, states has room for {room} new tokens, but cu_seqlens gives more")
    if has_state is not None:
        first_rows[~_per_sequence("has_state", has_state, torch.bool, x, len(lengths))] = -1
    starts = lengths.cumsum(0, dtype=torch.int32) - lengths
    return torch.stack([starts, lengths, slots, first_rows], 1)[has_work]


def causal_conv1d(
    x: Tensor,
    weight: Tensor,
    states: Tensor,
    slots: Tensor,
    cu_seqlens: Tensor,
    *,
    bias: Tensor | None = None,
    activation: str = "none",
    has_state: Tensor | None = None,
    accepted: Tensor | None = None,
) -> Tensor:
    """Convolves each channel of each sequence, continuing from the history in its slot, and updates that history.

    The rows of a sequence whose slot is -1 are 0.
    """
    if activation not in ("none", "silu"):
        raise ValueError(f"activation must be none or silu, not {activation!r}")
    _check_floats(x, weight, states, bias)
    plan = _plan(x, states, len(weight), slots, cu_seqlens, has_state, accepted)
    has_padding = int(plan[:, 1].sum()) < len(x)
    out = x.new_zeros(x.shape) if has_padding else x.new_empty(x.shape)
    channels = x.shape[1]
    if not len(plan) or not channels:
        return out
    x = with_unit_stride(x)
    weight = with_unit_stride(weight)
    # Zeros in the place of a bias save a specialisation.
    bias = x.new_zeros(channels) if bias is None else with_unit_stride(bias)
    rows, columns = _NARROW if channels <= _NARROW[1] else _WIDE
    is_strided = states.stride(2) != 1 and channels > 1
    if is_strided:
        rows //= _STRIDED_PADDING
    with one_program_per_core(x, len(plan) * triton.cdiv(channels, columns)) as grid:
        _convolution_kernel[grid](
            x, x.stride(0), weight, weight.stride(0), bias, states.detach(), *states.stride(), plan.to(x.device), out,
            len(plan), channels, len(weight), int(activation == "silu"), int(accepted is not None),
            ROWS=rows, COLUMNS=columns, IS_STRIDED=is_strided,
        )  # fmt: skip
    return out
