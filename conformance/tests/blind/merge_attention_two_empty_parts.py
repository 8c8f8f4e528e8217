"""Parts are merged two at a time, with no guard for a pair that is empty on both sides. A row whose first two parts
both have an LSE of -inf becomes NaN, whatever follows them.
"""

import triton
import triton.language as tl

OPERATOR = "merge_attention"
KINDS = ["wrong-value"]
REPORT = "https://github.com/vllm-project/vllm/pull/39148"
ROWS, COLUMNS = 24, 112


@triton.jit
def load(X, rows, live, columns, width):
    mask = live[:, None] & (columns < width)[None, :]
    # Ascend touches the masked lanes of a gather too, so they stay inside the tensor.
    at = tl.where(live, rows, 0)[:, None] * width + tl.minimum(columns, width - 1)[None, :]
    return tl.load(X + at, mask=mask, other=0.0).to(tl.float32)


@triton.jit(do_not_specialize=range(8))
def kernel(Outs, Lses, Out, Lse, tasks, P, R, D, BM: tl.constexpr, BD: tl.constexpr, FAULTY: tl.constexpr):
    chunks = tl.cdiv(D, BD)
    for task in range(tl.program_id(0).to(tl.int64), tasks, tl.num_programs(0)):
        rows, e = task // chunks * BM + tl.arange(0, BM), task % chunks * BD + tl.arange(0, BD)
        live = rows < R
        top = tl.load(Lses + rows, mask=live, other=0.0)
        total, acc = tl.where(top == float("-inf"), 0.0, 1.0), load(Outs, rows, live & (top > float("-inf")), e, D)
        for part in range(1, P):
            at = part * R.to(tl.int64) + rows
            lse = tl.load(Lses + at, mask=live, other=0.0)
            peak = tl.maximum(top, lse)
            shift = peak if FAULTY else tl.where(peak == float("-inf"), 0.0, peak)
            decay, weight = tl.exp(top - shift), tl.exp(lse - shift)
            acc = acc * decay[:, None] + weight[:, None] * load(Outs, at, live & (lse > float("-inf")), e, D)
            total, top = total * decay + weight, peak
        total = tl.where(total == 0, 1.0, total)
        out = (acc / total[:, None]).to(Out.dtype.element_ty)
        tl.store(Out + rows[:, None] * D + e[None, :], out, mask=live[:, None] & (e < D)[None, :])
        tl.store(Lse + rows, top + tl.log(total), mask=live & (task % chunks == 0))


def launch(outs, lses, fault):
    P, T, H, D = outs.shape
    out, lse = outs.new_empty(T, H, D), lses.new_empty(T, H)
    if tasks := triton.cdiv(T * H, ROWS) * triton.cdiv(D, COLUMNS):
        tensors = outs.contiguous(), lses.contiguous(), out, lse
        kernel[(min(tasks, 48),)](*tensors, tasks, P, T * H, D, ROWS, COLUMNS, fault)
    return out, lse


def correct(outs, lses):
    return launch(outs, lses, False)


def faulty(outs, lses):
    return launch(outs, lses, True)
