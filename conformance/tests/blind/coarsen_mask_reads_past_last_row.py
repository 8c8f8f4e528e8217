"""The scan loads whole groups of 6 rows and drops the surplus only afterwards. The result is right, but the last
blocks read past the end of the mask when a block's height is not a multiple of 6."""

import torch
import triton
import triton.language as tl

OPERATOR = "coarsen_mask"
KINDS = ["out-of-bounds"]
REPORT = "https://github.com/ggml-org/llama.cpp/pull/29220"
ROWS, COLS = 6, 104


@triton.jit(do_not_specialize=["splits", "height", "width", "pitch", "step"])
def _kernel(Mask, Out, splits, height, width, pitch, step,
            ROWS: tl.constexpr, COLS: tl.constexpr, FAULTY: tl.constexpr):  # fmt: skip
    for block in range(tl.program_id(0), splits * splits, tl.num_programs(0)):
        top = tl.cast(block // splits, tl.int64) * height
        left = tl.cast(block % splits, tl.int64) * width
        visible = 0
        for first in range(0, height, ROWS):
            r = (first + tl.arange(0, ROWS))[:, None]
            for start in range(0, width, COLS):
                c = (start + tl.arange(0, COLS))[None, :]
                inside = (r < height) & (c < width)
                guard = c < width if FAULTY else inside
                cells = tl.load(Mask + (top + r) * pitch + (left + c) * step, mask=guard, other=1)
                visible |= tl.max(tl.max((inside & (cells == 0)).to(tl.int32), 1), 0)
        tl.store(Out + block, (1 - visible).to(tl.int8))


def _launch(mask, splits, fault):
    out = mask.new_ones((splits, splits))
    if mask.numel():
        height, width = (side // splits for side in mask.shape)
        grid = (min(splits * splits, 40),)
        _kernel[grid](
            mask.view(torch.int8), out.view(torch.int8), splits, height, width, *mask.stride(), ROWS, COLS, fault
        )
    return out


def correct(mask, splits):
    return _launch(mask, splits, False)


def faulty(mask, splits):
    return _launch(mask, splits, True)
