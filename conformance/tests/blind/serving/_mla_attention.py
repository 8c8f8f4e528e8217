"""Two correct versions of mla_attention, with switches for faults."""

import torch
import triton
import triton.language as tl
from _batches import arange, equal_lengths, grid, paged_rows, query_spans, tiles_of
from _tiles import add_key_products, first_task, gather_tile, look_up_pages, softmax_step, store_tile

ROWS, KEYS, ROW_BYTES = 32, 32, 256
SPLIT = 256


@triton.jit(do_not_specialize=range(25))
def attend(Q, QRope, Kv, Rope, Table, Owners, Firsts, QStarts, QLengths, KvLengths, Out, Lse, tasks, H, C, R, page_size,
           max_pages, scale, kv_page, kv_row, kv_column, rope_page, rope_row, rope_column, BM: tl.constexpr,
           BN: tl.constexpr, BD: tl.constexpr, FAULT: tl.constexpr):  # fmt: skip
    chunks = tl.cdiv(C, BD)
    for task in range(first_task(), tasks, tl.num_programs(0)):
        request = tl.load(Owners + task // chunks)
        first = tl.load(Firsts + task // chunks)
        Sq = tl.load(QLengths + request)
        Skv = tl.load(KvLengths + request)
        # A row is one head of one query.
        local = first + tl.arange(0, BM)
        live = local < Sq * H
        rows = tl.load(QStarts + request) * H + local
        visible = Skv - Sq + local // H + 1
        end = tl.minimum(Skv - Sq + (first + BM - 1) // H + 1, Skv)
        columns = task % chunks * BD + tl.arange(0, BD)
        peak = tl.full([BM], float("-inf"), tl.float32)
        total = tl.zeros([BM], tl.float32)
        acc = tl.zeros([BM, BD], tl.float32)
        for start in range(0, end, BN):
            j = start + tl.arange(0, BN)
            present = j < Skv
            if FAULT == "page_tail_times_zero":
                present = j < tl.cdiv(Skv, page_size) * page_size
            pages, slots = look_up_pages(Table + request * max_pages, j, present, page_size)
            in_kv = pages * kv_page + slots * kv_row
            in_rope = pages * rope_page + slots * rope_row
            scores = tl.zeros([BM, BN], tl.float32)
            scores = add_key_products(scores, Q, rows, live, Kv, in_kv, present, C, kv_column, BD)
            scores = add_key_products(scores, QRope, rows, live, Rope, in_rope, present, R, rope_column, BD // 2)
            scores = tl.where(j[None, :] < visible[:, None], scores * scale, float("-inf"))
            values = gather_tile(Kv, in_kv, present, columns, C, kv_column)
            peak, total, acc = softmax_step(scores, values, peak, total, acc, True)
        total = tl.where(total == 0, 1.0, total)
        store_tile(Out, rows * C, live, columns, C, 1, acc / total[:, None])
        if task % chunks == 0:
            tl.store(Lse + rows, peak + tl.log(total), mask=live)


def triton_version(fault=""):
    """Runs a flash loop over tiles of heads and queries, with probabilities in the input dtype."""

    def mla_attention(q, q_rope, kv_cache, rope_cache, block_table, kv_lengths, scale, *, cu_seqlens_q=None):
        Tq, H, C = q.shape
        page_size = kv_cache.shape[1]
        out = q.new_empty(q.shape)
        lse = q.new_empty(Tq, H, dtype=torch.float32)
        if Tq == 0:
            return out, lse
        starts, lengths = query_spans(cu_seqlens_q, kv_lengths)
        if fault == "decode_path_with_idle_requests" and lengths.max() == 1:
            starts, lengths = query_spans(None, kv_lengths[:Tq])
        strides = [*kv_cache.stride(), *rope_cache.stride()]
        if fault == "rope_pages_taken_as_packed":
            strides[3] = page_size * rope_cache.stride(1)
        owners, firsts = tiles_of(lengths * H, ROWS)
        width = ROW_BYTES // q.element_size() if C > 64 else 32
        tasks = len(owners) * triton.cdiv(C, width)
        tensors = q.contiguous(), q_rope.contiguous(), kv_cache, rope_cache, block_table.contiguous()
        plan = owners, firsts, starts, lengths, kv_lengths.long().contiguous()
        numbers = tasks, H, C, q_rope.shape[2], page_size, block_table.shape[1], float(scale)
        attend[grid(tasks)](*tensors, *plan, out, lse, *numbers, *strides, ROWS, KEYS, width, fault)
        return out, lse

    return mla_attention


def torch_version(fault=""):
    """Attends to parts of the keys in fp32, and merges the parts."""

    def mla_attention(q, q_rope, kv_cache, rope_cache, block_table, kv_lengths, scale, *, cu_seqlens_q=None):
        out = q.new_zeros(q.shape)
        lse = q.new_full(q.shape[:2], -torch.inf, dtype=torch.float32)
        starts, lengths = query_spans(cu_seqlens_q, kv_lengths)
        for requests, Sq, Skv in equal_lengths(lengths, kv_lengths):
            # The queries before these see nothing.
            rows = arange(Sq, q)[-Skv:]
            tokens = starts[requests, None] + rows
            queries = torch.cat([q[tokens], q_rope[tokens]], -1).float()
            parts, peaks, totals = [], [], []
            for positions in arange(Skv, q).split(SPLIT):
                values = paged_rows(kv_cache, block_table, requests, positions)
                keys = torch.cat([values, paged_rows(rope_cache, block_table, requests, positions)], -1)
                scores = torch.einsum("bihd,bjd->bihj", queries, keys) * scale
                scores.masked_fill_(positions > (rows + Skv - Sq)[:, None, None], -torch.inf)
                peak = scores.amax(-1, keepdim=True)
                shift = peak if fault == "hidden_split_is_nan" else peak.nan_to_num(neginf=0.0)
                weights = (scores - shift).exp()
                parts.append(torch.einsum("bihj,bjd->bihd", weights, values))
                peaks.append(peak)
                totals.append(weights.sum(-1, keepdim=True))
            peak = torch.stack(peaks).amax(0)
            shares = (torch.stack(peaks) - peak).exp()
            total = (shares * torch.stack(totals)).sum(0)
            out[tokens] = ((shares * torch.stack(parts)).sum(0) / total).to(q.dtype)
            lse[tokens] = (peak + total.log()).squeeze(-1)
        return out, lse

    return mla_attention


in_triton = triton_version()
in_torch = torch_version()
