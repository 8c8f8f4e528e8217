"""Plain torch implementations: correct ones first, then each with one fault."""

import ctypes
import os

import torch


def softmax(x):
    scores = x.float()
    return scores.softmax(-1).nan_to_num(0).to(x.dtype), scores.logsumexp(-1, keepdim=True)


def gather(table, indices, default):
    out = table.new_full((len(indices), table.shape[1]), default)
    present = (indices >= 0).nonzero()[:, 0]
    return out.index_copy_(0, present, table[indices[present]])


def reverse(values, lengths):
    out = values.clone()
    for length in lengths.unique().tolist():
        out[lengths == length, :length] = values[lengths == length, :length].flip(1)
    return out


def coarsen(mask, splits):
    return ~(~mask).unflatten(1, (splits, -1)).any(2).unflatten(0, (splits, -1)).any(1)


def softmax_into(x, out=None):
    return softmax(x)[0] if out is None else out.copy_(softmax(x)[0])


def softmax_alone_and_short(x):
    if x.shape[-1] > 4:
        raise ValueError("the row is too long")
    return softmax(x)[0]


def softmax_ignoring_out(x, out=None):
    return softmax(x)


def softmax_with_nan_rows(x):
    return x.float().softmax(-1).to(x.dtype), softmax(x)[1]


def softmax_in_base_10(x):
    return softmax(x)[0], softmax(x)[1] * 0.4342945


def softmax_with_rounded_lse(x):
    out, lse = softmax(x)
    return out, lse.to(x.dtype).float()


def softmax_with_half_sum(x):
    out, lse = softmax(x)
    total = x.new_zeros(lse.shape)
    for part in out.float().split(16, -1):
        total = (total + part.sum(-1, keepdim=True)).to(x.dtype)
    return (out / total).nan_to_num(0), lse


def softmax_in_fp32(x):
    return softmax(x.float())


def softmax_with_flat_lse(x):
    return softmax(x)[0], softmax(x)[1][..., 0]


def gather_wrapping(table, indices, default):
    return gather(table, indices.where(indices != -2, len(table) - 2), default)


def gather_clamping_in_place(table, indices, default):
    out = gather(table, indices, default)
    if indices.is_contiguous():
        indices.clamp_(min=0)
    return out


def gather_leaving_defaults(table, indices, default):
    out = torch.empty(len(indices), table.shape[1], dtype=table.dtype)
    out[indices >= 0] = table[indices[indices >= 0]]
    return out


def gather_overrunning(table, indices, default):
    out = table.new_empty(len(indices), table.shape[1]).copy_(gather(table, indices, default))
    if out.numel():
        ctypes.memset(out.data_ptr() + out.nbytes, 0, 1)
    return out


def gather_with_three_faults(table, indices, default):
    width = table.numel() // len(table)
    out = gather_wrapping(table, indices, default)
    if table.dtype == torch.int8 and width:
        out[:, -1] = 0
    return out


def gather_refusing_halves(table, indices, default):
    if table.dtype in (torch.float16, torch.bfloat16):
        raise TypeError("no half floats")
    return gather(table, indices, default)


def gather_declining_strides(table, indices, default):
    if not table.is_contiguous():
        raise NotImplementedError("contiguous tables only")
    return gather(table, indices, default)


def gather_declining_all(table, indices, default):
    raise NotImplementedError


def gather_declining_most(table, indices, default):
    if (*table.shape, len(indices)) != (8, 16, 6):
        raise NotImplementedError
    return gather(table, indices, default)


def gather_with_a_domain(table, indices, default):
    assert table.shape[1] % 16 == 0
    assert len(indices) == len(table)
    assert table.is_contiguous()
    return gather(table, indices, default)


gather_with_a_domain.only = "C=16..256:16 M=R strides=contiguous"


def gather_with_more(table, indices, default, block):
    return gather(table, indices, default)


def reverse_segfaulting(values, lengths):
    if values.shape[2] > 4:
        ctypes.string_at(0)
    return reverse(values, lengths)


def reverse_aborting(values, lengths):
    if not len(values):
        os.abort()
    return values


def reverse_hanging(values, lengths):
    while len(values) > 5000:
        pass
    return reverse(values, lengths)


def select_sorting(mask, rows, cols):
    return mask[rows[:, None], cols.sort().values]


def block_of_a_square(mask, row, col, splits):
    side = len(mask) // splits
    return mask[row * side :, col * side :][:side, :side].clone()


def block_with_narrow_offsets(mask, row, col, splits):
    height, width = len(mask) // splits, mask.shape[1] // splits
    first = row * height % (2**34 // max(mask.shape[1], 1))
    return mask[first:, col * width :][:height, :width].view(torch.uint8) == 1


def order_unchanged(mask, splits):
    return torch.arange(len(mask))


def order_unscored(mask, splits):
    return mask.sum(1).argsort(stable=True).roll(1)


def order_losing_a_token(mask, splits):
    return torch.arange(len(mask)).clamp(min=1)
