"""Two correct versions of lightning_indexer, with switches for faults."""

import torch
import triton
import triton.language as tl
from _batches import arange, equal_lengths, grid, paged_rows, query_spans, visible_keys
from _tiles import add_key_products, first_task, look_up_pages

HEADS, KEYS, COLUMNS = 16, 64, 64


@triton.jit(do_not_specialize=range(16))
def score(Q, Cache, Weights, Table, Requests, Visible, Scores, Tq, H, D, longest, page_size, max_pages, cache_page,
          cache_row, cache_column, BH: tl.constexpr, BN: tl.constexpr, BD: tl.constexpr):  # fmt: skip
    for token in range(first_task(), Tq, tl.num_programs(0)):
        table = Table + tl.load(Requests + token) * max_pages
        visible = tl.load(Visible + token)
        for start in range(0, visible, BN):
            j = start + tl.arange(0, BN)
            seen = j < visible
            pages, slots = look_up_pages(table, j, seen, page_size)
            offsets = pages * cache_page + slots * cache_row
            scores = tl.zeros([BN], tl.float32)
            for head in range(0, H, BH):
                heads = head + tl.arange(0, BH)
                rows = token * H + heads
                products = tl.zeros([BH, BN], tl.float32)
                products = add_key_products(products, Q, rows, heads < H, Cache, offsets, seen, D, cache_column, BD)
                weights = tl.load(Weights + rows, mask=heads < H, other=0.0)
                scores += tl.sum(weights[:, None] * tl.maximum(products, 0.0), 0)
            tl.store(Scores + token * longest + j, scores, mask=seen)


def triton_version(fault=""):
    """Writes all scores with a kernel, and leaves the choice to `topk`."""

    def lightning_indexer(q, k_cache, weights, block_table, kv_lengths, top_k, *, cu_seqlens_q=None, causal=True):
        out = q.new_full((len(q), top_k), -1, dtype=torch.int32)
        _, lengths = query_spans(cu_seqlens_q, kv_lengths)
        requests, visible = visible_keys(lengths, kv_lengths, causal)
        longest = int(visible.max()) if len(q) else 0
        if longest == 0:
            return out
        hidden = {"hidden_keys_score_zero": 0.0, "hidden_keys_score_fp16_minimum": -65504.0}.get(fault, -torch.inf)
        scores = q.new_full((len(q), longest), hidden, dtype=torch.float32)
        tensors = q.contiguous(), k_cache, weights.float().contiguous(), block_table.contiguous(), requests, visible
        sizes = *q.shape, longest, k_cache.shape[1], block_table.shape[1]
        score[grid(len(q))](*tensors, scores, *sizes, *k_cache.stride(), HEADS, KEYS, COLUMNS)
        count = min(top_k, longest)
        best = scores.topk(count).indices.int()
        out[:, :count] = best.masked_fill(arange(count, q) >= visible[:, None], -1)
        return out

    return lightning_indexer


def overflow_of_threshold_bin(scores, count, capacity):
    """Marks the keys that a radix selection has no room for, in the coarse bin of the last key that it should keep."""
    bins = scores.half().view(torch.int16) >> 8
    threshold = scores.topk(count).indices[..., -1:]
    candidates = (bins == bins.gather(-1, threshold)) & scores.isfinite()
    return candidates & (candidates.cumsum(-1) > capacity)


def torch_version(fault=""):
    """Scores requests of equal lengths together, and sorts. Of equal scores it prefers the last, unlike most."""

    def lightning_indexer(q, k_cache, weights, block_table, kv_lengths, top_k, *, cu_seqlens_q=None, causal=True):
        out = q.new_full((len(q), top_k), -1, dtype=torch.int32)
        starts, lengths = query_spans(cu_seqlens_q, kv_lengths)
        for requests, Sq, Skv in equal_lengths(lengths, kv_lengths):
            tokens = starts[requests, None] + arange(Sq, q)
            positions = arange(Skv, q)
            keys = paged_rows(k_cache, block_table, requests, positions)
            products = torch.einsum("bihd,bjd->bihj", q[tokens].float(), keys).relu()
            scores = (products * weights[tokens].float()[..., None]).sum(2)
            if causal:
                scores.masked_fill_(positions > arange(Sq, q)[:, None] + Skv - Sq, -torch.inf)
            count = min(top_k, Skv)
            if fault == "crowded_bin_is_cut":
                scores.masked_fill_(overflow_of_threshold_bin(scores, count, max(count, 2048)), -torch.inf)
            if fault == "many_ties_leave_gaps":
                ties = scores == scores.topk(count).values[..., -1:]
                beaten = scores < scores.topk(count).values[..., -1:]
                scores.masked_fill_(beaten | (ties & (ties.cumsum(-1) > 1024)), -torch.inf)
            ranked, order = scores.sort(stable=True)
            best = order.masked_fill(ranked == -torch.inf, -1).flip(-1)
            out[tokens, :count] = best[..., :count].int()
        return out

    return lightning_indexer


in_triton = triton_version()
in_torch = torch_version()
