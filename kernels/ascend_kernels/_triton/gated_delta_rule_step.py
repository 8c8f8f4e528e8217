"""The gated delta rule and KDA in decoding. One task takes some rows of one head's state through its few tokens."""

import torch
import triton
import triton.language as tl
from torch import Tensor

from ascend_kernels._arguments import request_lengths, require_shape, require_slots, require_tensor, require_writable
from ascend_kernels._triton.blocks import kernel, load_tile, store_tile
from ascend_kernels._triton.cores import one_program_per_core
from ascend_kernels._triton.delta_rule import STATE_DTYPES, inverse_length, key_tile, token_arguments

_STATE_TILE = 4096


@kernel
def _step_kernel(
    q, q_token, q_head, k, k_token, k_head, v, v_token, v_head, g, g_token, g_head, beta, beta_token, beta_head,
    heads, group, key_width, value_width, scale, normalize, out, states, state_slot, state_head, state_row, slots,
    sequences, tasks, PER_ROW: tl.constexpr, KEYS: tl.constexpr, VALUES: tl.constexpr,
):  # fmt: skip
    columns = tl.arange(0, KEYS)
    is_key = columns < key_width
    rows = tl.arange(0, VALUES)
    tiles = tl.cdiv(value_width, VALUES)
    for task in range(tl.program_id(0).to(tl.int64), tasks, tl.num_programs(0)):
        top = task % tiles * VALUES
        count = (value_width - top).to(tl.int32)
        head = task // tiles % heads
        key_head = head // group
        entry = sequences + task // tiles // heads * 3
        tile_at = states + head * state_head + top * state_row
        state = load_tile(tile_at + tl.load(entry) * state_slot, state_row, count, key_width, VALUES, KEYS)
        state = state.to(tl.float32)

        for token in range(tl.load(entry + 1), tl.load(entry + 2)):
            query = tl.load(q + token * q_token + key_head * q_head + columns, is_key, other=0).to(tl.float32)[None, :]
            key = tl.load(k + token * k_token + key_head * k_head + columns, is_key, other=0).to(tl.float32)[None, :]
            if normalize != 0:
                query *= inverse_length(tl.sum(query * query, 1))[:, None]
                key *= inverse_length(tl.sum(key * key, 1))[:, None]
            if PER_ROW:
                state *= tl.exp(tl.load(g + token * g_token + head * g_head + columns, is_key, other=0))[None, :]
            else:
                state *= tl.exp(tl.load(g + token * g_token + head * g_head))
            value = tl.load(v + token * v_token + head * v_head + top + rows, rows < count, other=0).to(tl.float32)
            new_value = tl.load(beta + token * beta_token + head * beta_head) * (value - tl.sum(state * key, 1))
            state += new_value[:, None] * key
            out_at = out + (token * heads + head) * value_width + top
            tl.store(out_at + rows, scale * tl.sum(state * query, 1), rows < count)
            store_tile(tile_at + tl.load(slots + token).to(tl.int64) * state_slot, state_row, count, key_width, state)


def _running_sequences(lengths: list[int], slots: list[int], accepted: list[int]) -> list[tuple[int, int, int]]:
    """Gives an entry for each sequence that is neither empty nor padding: the slot it loads, its start and its end."""
    entries = []
    end = 0
    for length, count in zip(lengths, accepted):
        start = end
        end += length
        if not 1 <= count <= max(length, 1):
            raise ValueError(f"accepted holds {count} for a sequence of {length} tokens")
        padded = slots[start:end].count(-1)
        if 0 < padded < length:
            raise ValueError(f"slots must be -1 for all of a sequence's tokens or for none, not {slots[start:end]}")
        if padded < length:
            entries.append((slots[start + count - 1], start, end))
    return entries


def gated_delta_rule_step(
    q: Tensor,
    k: Tensor,
    v: Tensor,
    g: Tensor,
    beta: Tensor,
    cu_seqlens: Tensor,
    states: Tensor,
    slots: Tensor,
    *,
    scale: float | None = None,
    accepted: Tensor | None = None,
    normalize: bool = False,
) -> Tensor:
    """Decodes by the gated delta rule or KDA, and stores the transposed state after every token in that token's slot.

    A sequence starts from the slot of its last accepted token. One whose slots are -1 is padding, and its output is 0.
    """
    given = token_arguments(q, k, v, g, beta, scale, normalize)
    lengths = request_lengths("cu_seqlens", cu_seqlens, q)
    tokens, heads, value_width = v.shape
    require_tensor("states", states, "N, Hv, Dv, Dk", STATE_DTYPES, beside=q)
    require_shape("states", states, [len(states), heads, value_width, q.shape[2]])
    require_writable("states", states)
    require_tensor("slots", slots, "T", [torch.int32], beside=q)
    require_shape("slots", slots, [tokens])
    require_slots("slots", slots, len(states))
    if accepted is not None:
        require_tensor("accepted", accepted, "B", [torch.int32], beside=q)
        require_shape("accepted", accepted, [len(lengths)])
    slot_list = slots.tolist()
    used = [slot for slot in slot_list if slot != -1]

    pool = states.detach()
    is_copied = pool.stride(3) != 1 and pool.shape[3] != 1
    if is_copied:
        # Ascend moves only adjacent elements in bulk, so the kernel works on a copy of the slots in use.
        pool = pool[used].contiguous()
        places = {slot: place for place, slot in enumerate(used)}
        slot_list = [places.get(slot, -1) for slot in slot_list]
        slots = slots.new_tensor(slot_list)
    entries = _running_sequences(lengths, slot_list, [1] * len(lengths) if accepted is None else accepted.tolist())
    out = v.new_empty(v.shape) if len(used) == tokens else v.new_zeros(v.shape)
    if not entries:
        return out

    sequences = torch.tensor(entries, dtype=torch.int64, device=q.device)
    keys = key_tile(q)
    values = _STATE_TILE // keys
    tasks = len(entries) * heads * triton.cdiv(value_width, values)
    with one_program_per_core(q, tasks) as grid:
        _step_kernel[grid](
            *given.q, *given.k, *given.v, *given.g, *given.beta, heads, given.group, q.shape[2], value_width,
            given.scale, int(normalize), out, pool, *pool.stride()[:3], slots.contiguous(), sequences, tasks,
            g.ndim == 3, keys, values,
        )  # fmt: skip
    if is_copied:
        states.detach()[used] = pool
    return out
