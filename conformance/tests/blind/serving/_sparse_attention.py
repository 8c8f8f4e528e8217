"""Two correct versions of sparse_attention, with switches for faults."""

import torch
import triton
import triton.language as tl
from _batches import arange, equal_lengths, grid, paged_rows, query_spans, visible_keys
from _tiles import add_key_products, first_task, gather_tile, look_up_pages, softmax_step, store_tile

HEADS, KEYS, ROW_BYTES = 16, 32, 256


@triton.jit(do_not_specialize=range(27))
def attend(Q, QRope, Kv, Rope, Table, Indices, Sinks, Requests, Visible, Listed, Out, Lse, tasks, H, C, R, K, block,
           page_size, max_pages, scale, kv_page, kv_row, kv_column, rope_page, rope_row, rope_column,
           BH: tl.constexpr, BN: tl.constexpr, BD: tl.constexpr, FAULT: tl.constexpr):  # fmt: skip
    chunks = tl.cdiv(C, BD)
    head_tiles = tl.cdiv(H, BH)
    for task in range(first_task(), tasks, tl.num_programs(0)):
        token = task // chunks // head_tiles
        heads = task // chunks % head_tiles * BH + tl.arange(0, BH)
        live = heads < H
        rows = token * H + heads
        columns = task % chunks * BD + tl.arange(0, BD)
        table = Table + tl.load(Requests + token) * max_pages
        visible = tl.load(Visible + token)
        # The sink is the first key. Without one, its logit is -inf and the first real key cancels it.
        peak = tl.load(Sinks + heads, mask=live, other=0.0)
        total = tl.full([BH], 1.0, tl.float32)
        acc = tl.zeros([BH, BD], tl.float32)
        for start in range(0, tl.load(Listed + token) * block, BN):
            lanes = (start + tl.arange(0, BN)).to(tl.int64)
            entries = tl.load(Indices + token * K + tl.minimum(lanes // block, K - 1)).to(tl.int64)
            positions = entries * block + lanes % block
            listed = lanes // block < K
            seen = listed & (entries >= 0) & (positions < visible)
            pages, slots = look_up_pages(table, positions, seen, page_size)
            in_kv = pages * kv_page + slots * kv_row
            in_rope = pages * rope_page + slots * rope_row
            scores = tl.zeros([BH, BN], tl.float32)
            scores = add_key_products(scores, Q, rows, live, Kv, in_kv, seen, C, kv_column, BD)
            scores = add_key_products(scores, QRope, rows, live, Rope, in_rope, seen, R, rope_column, BD // 2)
            scores = tl.where(seen[None, :], scores * scale, float("-inf"))
            fetched = seen
            if FAULT == "padding_entry_times_zero":
                fetched = seen | (listed & (entries < 0))
                in_kv = tl.where(seen, in_kv, 0)
            values = gather_tile(Kv, in_kv, fetched, columns, C, kv_column)
            if FAULT == "hidden_first_tile_is_nan":
                peak, total, acc = softmax_step(scores, values, peak, total, acc, False)
            else:
                peak, total, acc = softmax_step(scores, values, peak, total, acc, True)
        empty = peak == float("-inf")
        total = tl.where(empty, 1.0, total)
        store_tile(Out, rows * C, live, columns, C, 1, tl.where(empty[:, None], 0.0, acc / total[:, None]))
        if task % chunks == 0:
            tl.store(Lse + rows, peak + tl.log(total), mask=live)


def triton_version(fault=""):
    """Gathers each query's keys tile by tile, with probabilities in the input dtype."""

    def sparse_attention(q, q_rope, kv_cache, rope_cache, block_table, kv_lengths, indices, scale, *,
                         cu_seqlens_q=None, block_size=None, causal=True, sinks=None):  # fmt: skip
        Tq, H, C = q.shape
        out = q.new_empty(q.shape)
        lse = q.new_empty(Tq, H, dtype=torch.float32)
        if Tq == 0:
            return out, lse
        if sinks is None:
            sinks = lse.new_full((H,), -torch.inf)
        _, lengths = query_spans(cu_seqlens_q, kv_lengths)
        requests, visible = visible_keys(lengths, kv_lengths, causal)
        listed = (indices >= 0).sum(1)
        width = ROW_BYTES // q.element_size() if C > 64 else 32
        tasks = Tq * triton.cdiv(H, HEADS) * triton.cdiv(C, width)
        tensors = q.contiguous(), q_rope.contiguous(), kv_cache, rope_cache, block_table.contiguous()
        plan = indices.contiguous(), sinks.contiguous(), requests, visible, listed
        sizes = tasks, H, C, q_rope.shape[2], indices.shape[1], block_size or 1, kv_cache.shape[1], block_table.shape[1]
        strides = *kv_cache.stride(), *rope_cache.stride()
        attend[grid(tasks)](*tensors, *plan, out, lse, *sizes, float(scale), *strides, HEADS, KEYS, width, fault)
        return out, lse

    return sparse_attention


def torch_version(fault=""):
    """Turns the indices into a mask, and attends in fp32 to the keys that some query chose."""

    def sparse_attention(q, q_rope, kv_cache, rope_cache, block_table, kv_lengths, indices, scale, *,
                         cu_seqlens_q=None, block_size=None, causal=True, sinks=None):  # fmt: skip
        block = block_size or 1
        out = q.new_zeros(q.shape, dtype=torch.float32)
        total = out.new_zeros(*q.shape[:2], 1)
        peak = torch.full_like(total, -torch.inf)
        starts, lengths = query_spans(cu_seqlens_q, kv_lengths)
        for requests, Sq, Skv in equal_lengths(lengths, kv_lengths):
            tokens = starts[requests, None] + arange(Sq, q)
            blocks = triton.cdiv(Skv, block)
            # Column 0 takes the entries of -1.
            chosen = q.new_zeros(*tokens.shape, 1 + blocks, dtype=torch.bool)
            chosen.scatter_(2, indices[tokens].long() + 1, True)
            positions = arange(blocks * block if fault == "last_block_is_not_cut" else Skv, q)
            seen = chosen[..., 1 + positions // block]
            if causal:
                seen &= positions <= arange(Sq, q)[:, None] + Skv - Sq
            positions = positions[seen.any(1).any(0)]
            if len(positions) == 0:
                continue
            seen = seen[..., positions]
            stored = positions.clamp(max=Skv - 1)
            keys = torch.cat([paged_rows(cache, block_table, requests, stored) for cache in (kv_cache, rope_cache)], -1)
            keys = keys.where((seen.any(1) & (positions < Skv))[..., None], 0.0)
            queries = torch.cat([q[tokens], q_rope[tokens]], -1).float()
            scores = torch.einsum("bihd,bjd->bihj", queries, keys) * scale
            scores.masked_fill_(~seen[:, :, None], -torch.inf)
            peak[tokens] = scores.amax(-1, keepdim=True)
            weights = (scores - peak[tokens].nan_to_num(neginf=0.0)).exp()
            total[tokens] = weights.sum(-1, keepdim=True)
            out[tokens] = torch.einsum("bihj,bjd->bihd", weights, keys[..., : q.shape[2]])
        lse = peak + total.log()
        # A row that sees a key has a total of at least 1.
        divisor = total.clamp(min=1.0)
        if sinks is not None:
            logits = sinks[:, None]
            if fault == "sink_divides_empty_row":
                divisor = total
            out *= torch.sigmoid(peak - logits + total.log()).where(total > 0, 0.0)
            lse = torch.logaddexp(lse, logits)
        return (out / divisor).to(q.dtype), lse.squeeze(-1)

    return sparse_attention


in_triton = triton_version()
in_torch = torch_version()
