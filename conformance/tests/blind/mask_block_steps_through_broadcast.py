"""A mask that is broadcast over its rows is addressed as if every row were stored. Shows on an expanded key-padding
mask (row stride 0), where each row but the first is read from past the stored one."""

import torch
import triton
import triton.language as tl

OPERATOR = "mask_block"
KINDS = ["out-of-bounds"]
REPORT = "https://github.com/tenstorrent/tt-metal/issues/39910"
ROWS, COLS = 14, 144


@triton.jit(do_not_specialize=["top", "left", "height", "width", "pitch", "step"])
def _kernel(Mask, Out, top, left, height, width, pitch, step, ROWS: tl.constexpr, COLS: tl.constexpr):
    for first in range(tl.program_id(0) * ROWS, height, tl.num_programs(0) * ROWS):
        r = (first + tl.arange(0, ROWS).to(tl.int64))[:, None]
        for start in range(0, width, COLS):
            c = (start + tl.arange(0, COLS).to(tl.int64))[None, :]
            inside = (r < height) & (c < width)
            cells = tl.load(Mask + (top + r) * pitch + (left + c) * step, mask=inside, other=0)
            tl.store(Out + r * width + c, cells, mask=inside)


def _launch(mask, row, col, splits, fault):
    height, width = (side // splits for side in mask.shape)
    out = mask.new_empty((height, width))
    pitch, step = mask.stride()
    if fault and pitch == 0:
        pitch = mask.shape[1] * step
    if out.numel():
        grid = (min(triton.cdiv(height, ROWS), 20),)
        source, target = mask.view(torch.int8), out.view(torch.int8)
        _kernel[grid](source, target, row * height, col * width, height, width, pitch, step, ROWS, COLS)
    return out


def correct(mask, row, col, splits):
    return _launch(mask, row, col, splits, False)


def faulty(mask, row, col, splits):
    return _launch(mask, row, col, splits, True)
