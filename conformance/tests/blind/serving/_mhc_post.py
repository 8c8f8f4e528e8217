"""Two correct versions of mhc_post, with switches for faults."""

import torch
import triton
import triton.language as tl
from _batches import grid
from _tiles import first_task, store_tile

STREAMS, COLUMNS = 8, 128


@triton.jit(do_not_specialize=range(11))
def mix(X, Res, HOut, Post, Y, T, n, D, covered, x_token, x_stream, BS: tl.constexpr, BD: tl.constexpr):
    j = tl.arange(0, BS)
    for token in range(first_task(), T, tl.num_programs(0)):
        post = tl.load(Post + token * n + j, mask=j < n, other=0.0)
        for start in range(0, covered, BD):
            columns = (start + tl.arange(0, BD)).to(tl.int64)
            branch = tl.load(HOut + token * D + columns, mask=columns < D, other=0.0).to(tl.float32)
            acc = post[:, None] * branch[None, :]
            for i in range(n.to(tl.int64)):
                shares = tl.load(Res + (token * n + i) * n + j, mask=j < n, other=0.0)
                stream = tl.load(X + token * x_token + i * x_stream + columns, mask=columns < D, other=0.0)
                acc += shares[:, None] * stream.to(tl.float32)[None, :]
            store_tile(Y, (token * n + j) * D, j < n, columns, D, 1, acc)


def triton_version(fault=""):
    """Adds one input stream at a time to all output streams of a token."""

    def mhc_post(x, h_res, h_out, h_post):
        T, n, D = x.shape
        y = x.new_empty(x.shape)
        if fault != "mixes_taken_as_contiguous":
            h_res, h_post = h_res.contiguous(), h_post.contiguous()
        if x.stride(2) != 1:
            x = x.contiguous()
        strides = list(x.stride()[:2])
        if fault == "stream_stride_from_token_stride":
            strides[1] = x.stride(0) // n
        covered = min(D, 16384) if fault == "wide_rows_unfinished" else D
        if y.numel():
            mix[grid(T)](x, h_res, h_out.contiguous(), h_post, y, T, n, D, covered, *strides, STREAMS, COLUMNS)
        return y

    return mhc_post


def torch_version(fault=""):
    """Takes the branch for one more stream, so that one matrix product does all."""

    def mhc_post(x, h_res, h_out, h_post):
        shares = torch.cat([h_res, h_post[:, None]], 1)
        if fault == "mixes_rounded_to_half":
            shares = shares.to(x.dtype).float()
        streams = torch.cat([x, h_out[:, None]], 1).float()
        return (shares.mT @ streams).to(x.dtype)

    return mhc_post


in_triton = triton_version()
in_torch = torch_version()
