"""Splits a batch into tasks for Triton kernels, and into groups for torch."""

import torch

CORES = 40


def grid(tasks):
    """Gives at most one program for each core."""
    return (min(tasks, CORES),)


def arange(count, like):
    return torch.arange(count, device=like.device)


def spans(cu_seqlens):
    """Gives the start and the length of each sequence, as int64."""
    ends = cu_seqlens.long()
    return ends[:-1].contiguous(), ends.diff()


def query_spans(cu_seqlens_q, kv_lengths):
    """Is like `spans`, but each request has one query by default."""
    return spans(arange(len(kv_lengths) + 1, kv_lengths) if cu_seqlens_q is None else cu_seqlens_q)


def tiles_of(lengths, size):
    """Cuts sequences into tiles. Gives each tile's sequence, and its first row within that sequence."""
    counts = (lengths + size - 1) // size
    owners = torch.repeat_interleave(counts)
    tiles_before = counts.cumsum(0) - counts
    return owners, (arange(len(owners), lengths) - tiles_before[owners]) * size


def equal_lengths(*lengths):
    """Yields the numbers of the sequences that share their lengths, then those lengths. Skips empty sequences."""
    groups = {}
    for sequence, sizes in enumerate(zip(*(each.tolist() for each in lengths))):
        if all(sizes):
            groups.setdefault(sizes, []).append(sequence)
    for sizes, sequences in groups.items():
        yield torch.tensor(sequences, device=lengths[0].device), *sizes


def visible_keys(q_lengths, kv_lengths, causal):
    """Gives the request of each query, and the number of keys that the query sees."""
    requests, rows = tiles_of(q_lengths, 1)
    counts = kv_lengths.long()[requests]
    if causal:
        counts = (counts - q_lengths[requests] + rows + 1).clamp(min=0)
    return requests, counts


def paged_rows(cache, block_table, requests, positions):
    """Reads [requests, positions, width] from a paged cache, as fp32."""
    page_size = cache.shape[1]
    pages = block_table[requests[:, None], positions // page_size].long()
    return cache[pages, positions % page_size].float()
