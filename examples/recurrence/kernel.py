"""A gated scan in Triton, with one program for each sequence."""

import torch
import triton
import triton.language as tl

BLOCK = 64


@triton.jit(do_not_specialize=["width"])
def _kernel(x, gate, state, cu_seqlens, out, final, width, BLOCK: tl.constexpr):
    sequence = tl.program_id(0)
    columns = tl.arange(0, BLOCK)
    live = columns < width
    running = tl.load(state + sequence * width + columns, live)
    for token in range(tl.load(cu_seqlens + sequence), tl.load(cu_seqlens + sequence + 1)):
        at = token * width + columns
        running = tl.load(gate + at, live).to(tl.float32) * running + tl.load(x + at, live).to(tl.float32)
        tl.store(out + at, running, live)
    tl.store(final + sequence * width + columns, running, live)


def triton_gated_scan(x, gate, state, cu_seqlens):
    out = x.new_empty(x.shape)
    final = state.new_empty(state.shape, dtype=torch.float32)
    inputs = (tensor.contiguous() for tensor in (x, gate, state, cu_seqlens))
    _kernel[(len(state),)](*inputs, out, final, x.shape[1], BLOCK)
    return out, final
