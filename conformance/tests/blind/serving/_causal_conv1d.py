"""Two correct versions of causal_conv1d, with switches for faults."""

import torch
import triton
import triton.language as tl
from _batches import arange, equal_lengths, grid, spans
from _tiles import first_task, gather_tile, store_tile

TOKENS, CHANNELS = 8, 64


@triton.jit(do_not_specialize=range(20))
def convolve(X, Weight, Bias, States, Slots, Starts, Lengths, Offsets, HasState, Out, B, C, W, silu, speculative,
             x_token, x_channel, state_slot, state_row, state_channel, FAULT: tl.constexpr, BT: tl.constexpr,
             BC: tl.constexpr):  # fmt: skip
    chunks = tl.cdiv(C, BC)
    for task in range(first_task(), chunks.to(tl.int64) * B, tl.num_programs(0)):
        sequence = task // chunks
        channels = task % chunks * BC + tl.arange(0, BC)
        live = channels < C
        slot = tl.load(Slots + sequence)
        start = tl.load(Starts + sequence)
        length = tl.load(Lengths + sequence)
        if (slot >= 0) & (length > 0):
            state = States + slot * state_slot
            history = state + tl.load(Offsets + sequence) * state_row
            history_rows = tl.load(HasState + sequence) * (W - 1)
            bias = tl.load(Bias + channels, mask=live, other=0.0).to(tl.float32)
            for first in range(0, length, BT):
                t = (first + tl.arange(0, BT)).to(tl.int64)
                acc = tl.zeros([BT, BC], tl.float32) + bias[None, :]
                for tap in range(W):
                    tokens = t + tap - (W - 1)
                    if FAULT == "token_offset_in_int32":
                        offsets = (start + tokens).to(tl.int32) * x_token
                    else:
                        offsets = (start + tokens) * x_token
                    inside = (tokens >= 0) & (tokens < length)
                    z = gather_tile(X, offsets, inside, channels, C, x_channel).to(tl.float32)
                    if first + tap < history_rows:
                        old = gather_tile(history, (t + tap) * state_row, t + tap < W - 1, channels, C, state_channel)
                        z += old.to(tl.float32)
                    acc += z * tl.load(Weight + tap * C + channels, mask=live, other=0.0).to(tl.float32)[None, :]
                if silu != 0:
                    acc = acc / (1 + tl.exp(-acc))
                store_tile(Out, (start + t) * C, t < length, channels, C, 1, acc)
            # Each row comes from a later one, so rising order never reads what it has overwritten.
            dropped = tl.where(speculative != 0, 1, length)
            for source in range(dropped, W - 1 + length):
                row = tl.zeros([BC], States.dtype.element_ty)
                if source >= W - 1:
                    row = tl.load(X + (start + source - (W - 1)) * x_token + channels * x_channel, mask=live, other=0.0)
                elif source < history_rows:
                    row = tl.load(history + source * state_row + channels * state_channel, mask=live, other=0.0)
                tl.store(state + (source - dropped) * state_row + channels * state_channel, row, mask=live)


def triton_version(fault=""):
    """Gives each task some channels of one sequence. It writes their outputs, and then their state."""
    kernel, tiles = convolve, {"BC": CHANNELS}
    if fault == "autotuner_advances_the_state":
        configs = [triton.Config({"BC": channels}) for channels in (CHANNELS // 2, CHANNELS)]
        kernel, tiles = triton.autotune(configs, key=["C", "W"])(convolve), {}

    def causal_conv1d(x, weight, states, slots, cu_seqlens, *, bias=None, activation="none", has_state=None,
                      accepted=None):  # fmt: skip
        out = x.new_zeros(x.shape)
        if x.numel() == 0:
            return out
        W, C = weight.shape
        starts, lengths = spans(cu_seqlens)
        offsets = torch.zeros_like(starts) if accepted is None else accepted.long() - 1
        has_state = torch.ones_like(starts) if has_state is None else has_state.long()
        bias = x.new_zeros(C) if bias is None else bias
        plan = [each.contiguous() for each in (slots.long(), starts, lengths, offsets, has_state)]
        tensors = x, weight.contiguous(), bias.contiguous(), states, *plan, out
        numbers = len(starts), C, W, int(activation == "silu"), int(accepted is not None)
        tasks = len(starts) * triton.cdiv(C, CHANNELS)
        kernel[grid(tasks)](*tensors, *numbers, *x.stride(), *states.stride(), fault, TOKENS, **tiles)
        return out

    return causal_conv1d


def torch_version(fault=""):
    """Joins history and tokens for sequences of equal length, and sums shifted slices."""

    def causal_conv1d(x, weight, states, slots, cu_seqlens, *, bias=None, activation="none", has_state=None,
                      accepted=None):  # fmt: skip
        out = x.new_zeros(x.shape)
        W = len(weight)
        starts, lengths = spans(cu_seqlens)
        for sequences, length in equal_lengths(lengths * (slots >= 0)):
            tokens = starts[sequences, None] + arange(length, x)
            own = slots[sequences, None].long()
            rows = arange(W - 1, x)
            if accepted is not None:
                counts = accepted[sequences, None]
                if fault == "accepted_capped_at_length":
                    counts = counts.clamp(max=length)
                rows = rows + counts - 1
            history = states[own, rows]
            if has_state is not None:
                history = history.masked_fill(~has_state[sequences, None, None], 0)
            z = torch.cat([history, x[tokens]], 1)
            result = sum(z[:, tap : tap + length].float() * weight[tap].float() for tap in range(W))
            if bias is not None:
                result += bias
            if activation == "silu":
                # In fp32, the last bit of silu depends on where an element lies in its tensor.
                result = torch.nn.functional.silu(result.double())
            out[tokens] = result.to(x.dtype)
            kept = z[:, length:] if accepted is None else z[:, 1:]
            targets = arange(kept.shape[1], x)
            if fault == "short_sequence_does_not_shift" and accepted is None:
                kept, targets = kept[:, -length:], targets[-length:]
            states[own, targets] = kept
        return out

    return causal_conv1d


in_triton = triton_version()
in_torch = torch_version()
