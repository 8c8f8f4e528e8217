"""Two correct versions of varlen_attention_backward, with switches for faults."""

import torch
import triton
import triton.language as tl
from _batches import arange, equal_lengths, grid, spans, tiles_of
from _tiles import first_task, load_tile, store_tile
from triton.language import math

ROWS, KEYS, COLUMNS = 32, 64, 64


@triton.jit
def products(A, rows, live, B, keys, present, width, BM: tl.constexpr, BN: tl.constexpr, BD: tl.constexpr):
    result = tl.zeros([BM, BN], tl.float32)
    for start in range(0, width, BD):
        columns = start + tl.arange(0, BD)
        right = load_tile(B, keys * width, present, columns, width, 1)
        result += tl.dot(load_tile(A, rows * width, live, columns, width, 1), tl.trans(right))
    return result


@triton.jit
def scratch_start(q_start, sequence, BM: tl.constexpr):
    """Gives where a sequence's row sums start. Each sequence has whole tiles of its own."""
    return (q_start + sequence * BM) // BM * BM


@triton.jit(do_not_specialize=range(10))
def row_sums(G, Out, Sums, Owners, Firsts, CuQ, tasks, Hq, Dv, padded, BM: tl.constexpr, BD: tl.constexpr):
    for task in range(first_task(), tasks, tl.num_programs(0)):
        head = task % Hq
        sequence = tl.load(Owners + task // Hq)
        start = tl.load(CuQ + sequence)
        i = tl.load(Firsts + task // Hq) + tl.arange(0, BM)
        live = i < tl.load(CuQ + sequence + 1) - start
        offsets = ((start + i) * Hq + head) * Dv
        sums = tl.zeros([BM], tl.float32)
        for column in range(0, Dv, BD):
            columns = column + tl.arange(0, BD)
            grad = load_tile(G, offsets, live, columns, Dv, 1).to(tl.float32)
            sums += tl.sum(grad * load_tile(Out, offsets, live, columns, Dv, 1).to(tl.float32), 1)
        tl.store(Sums + head * padded + scratch_start(start, sequence, BM) + i, sums)


@triton.jit(do_not_specialize=range(24))
def gradients(G, Q, K, V, Lse, Sums, CuQ, CuK, Owners, Firsts, DQorK, DV, tasks, Hq, Hkv, D, Dv, padded, scale, cap,
              left, right, bottom_right, heads, OF_KEYS: tl.constexpr, BM: tl.constexpr, BN: tl.constexpr,
              BD: tl.constexpr, FAULT: tl.constexpr):  # fmt: skip
    """A task owns some columns of one tile of dq, or with OF_KEYS of dk and dv, and visits the other side's tiles."""
    chunks = tl.cdiv(tl.maximum(D, Dv), BD)
    group = Hq // Hkv
    for task in range(first_task(), tasks, tl.num_programs(0)):
        columns = task % chunks * BD + tl.arange(0, BD)
        own_head = task // chunks % heads
        sequence = tl.load(Owners + task // chunks // heads)
        first = tl.load(Firsts + task // chunks // heads)
        q_start = tl.load(CuQ + sequence)
        k_start = tl.load(CuK + sequence)
        Sq = tl.load(CuQ + sequence + 1) - q_start
        Skv = tl.load(CuK + sequence + 1) - k_start
        # Query i sees key j if j - i lies between these.
        lowest = (Skv - Sq) * bottom_right - left
        highest = (Skv - Sq) * bottom_right + right
        if OF_KEYS:
            begin = tl.maximum(first - highest, 0) // BM * BM
            tiles = tl.cdiv(tl.maximum(tl.minimum(first + BN - lowest, Sq) - begin, 0), BM)
            steps = tiles * group
            acc = tl.zeros([BN, BD], tl.float32)
        else:
            begin = tl.maximum(first + lowest, 0) // BN * BN
            steps = tl.cdiv(tl.maximum(tl.minimum(first + BM + highest, Skv) - begin, 0), BN)
            acc = tl.zeros([BM, BD], tl.float32)
        dv = tl.zeros([BN, BD], tl.float32)
        for step in range(steps):
            if OF_KEYS:
                head = own_head * group + step // tiles
                i = begin + step % tiles * BM + tl.arange(0, BM)
                j = first + tl.arange(0, BN)
            else:
                head = own_head
                i = first + tl.arange(0, BM)
                j = begin + step * BN + tl.arange(0, BN)
            rows = (q_start + i) * Hq + head
            keys = (k_start + j) * Hkv + head // group
            live = i < Sq
            present = j < Skv
            distance = j.to(tl.int32)[None, :] - i.to(tl.int32)[:, None]
            seen = live[:, None] & (distance >= lowest.to(tl.int32)) & (distance <= highest.to(tl.int32))
            if FAULT != "spare_keys_get_weight":
                seen &= present[None, :]
            scores = products(Q, rows, live, K, keys, present, D, BM, BN, BD) * scale
            slope = tl.full([BM, BN], 1.0, tl.float32)
            if cap > 0:
                squashed = math.tanh(scores / cap)
                scores = squashed * cap
                slope = 1 - squashed * squashed
            lse = tl.load(Lse + rows, mask=live, other=0.0)
            p = tl.exp(tl.where(seen & (lse > float("-inf"))[:, None], scores - lse[:, None], float("-inf")))
            sums = tl.load(Sums + head * padded + scratch_start(q_start, sequence, BM) + i)
            dp = products(G, rows, live, V, keys, present, Dv, BM, BN, BD)
            ds = (p * (dp - sums[:, None]) * slope * scale).to(Q.dtype.element_ty)
            if OF_KEYS:
                acc += tl.dot(tl.trans(ds), load_tile(Q, rows * D, live, columns, D, 1))
                dv += tl.dot(tl.trans(p.to(Q.dtype.element_ty)), load_tile(G, rows * Dv, live, columns, Dv, 1))
            else:
                acc += tl.dot(ds, load_tile(K, keys * D, present, columns, D, 1))
        if OF_KEYS:
            own = first + tl.arange(0, BN)
            own_rows = (k_start + own) * Hkv + own_head
            store_tile(DQorK, own_rows * D, own < Skv, columns, D, 1, acc)
            store_tile(DV, own_rows * Dv, own < Skv, columns, Dv, 1, dv)
        else:
            own = first + tl.arange(0, BM)
            store_tile(DQorK, ((q_start + own) * Hq + own_head) * D, own < Sq, columns, D, 1, acc)


def reach(window, causal, longest):
    """Gives how far a query sees to the left and to the right of its diagonal."""
    left, right = (min(side, longest) for side in window or (longest, longest))
    return left, min(right, 0) if causal else right


def triton_version(fault=""):
    """Makes one pass for the row sums, one for dq, and one for dk and dv. Operands are in the input dtype."""

    def varlen_attention_backward(grad_out, q, k, v, out, lse, cu_seqlens_q, cu_seqlens_k, *, scale=None, causal=False,
                                  align="bottom_right", window=None, softcap=None):  # fmt: skip
        Tq, Hq, D = q.shape
        Tk, Hkv, Dv = v.shape
        if Tq == 0 or Tk == 0:
            return q.new_zeros(q.shape), k.new_zeros(k.shape), v.new_zeros(v.shape)
        dq, dk, dv = q.new_empty(q.shape), k.new_empty(k.shape), v.new_empty(v.shape)
        grad_out, q, k, v, out, lse = (x.contiguous() for x in (grad_out, q, k, v, out, lse))
        cu_q, cu_k = cu_seqlens_q.long().contiguous(), cu_seqlens_k.long().contiguous()
        k_lengths = cu_k.diff()
        if fault == "keys_without_queries_unwritten":
            k_lengths *= cu_q.diff() > 0
        q_tiles = tiles_of(cu_q.diff(), ROWS)
        k_tiles = tiles_of(k_lengths, KEYS)

        padding = ROWS // 2 if fault == "scratch_padded_for_smaller_tiles" else ROWS
        padded = triton.cdiv(Tq + len(cu_q) * padding, ROWS) * ROWS
        sums = lse.new_empty(Hq, padded)
        tasks = len(q_tiles[0]) * Hq
        row_sums[grid(tasks)](grad_out, out, sums, *q_tiles, cu_q, tasks, Hq, Dv, padded, ROWS, COLUMNS)

        tensors = grad_out, q, k, v, lse, sums, cu_q, cu_k
        scale = D**-0.5 if scale is None else float(scale)
        options = scale, float(softcap or 0), *reach(window, causal, Tq + Tk), int(align == "bottom_right")
        for of_keys, tiles, heads, result in (False, q_tiles, Hq, dq), (True, k_tiles, Hkv, dk):
            tasks = len(tiles[0]) * heads * triton.cdiv(max(D, Dv), COLUMNS)
            numbers = tasks, Hq, Hkv, D, Dv, padded, *options, heads
            if tasks:
                gradients[grid(tasks)](*tensors, *tiles, result, dv, *numbers, of_keys, ROWS, KEYS, COLUMNS, fault)
        return dq, dk, dv

    return varlen_attention_backward


def torch_version(fault=""):
    """Forms whole matrices of scores in fp32, for sequences of equal lengths together."""

    def varlen_attention_backward(grad_out, q, k, v, out, lse, cu_seqlens_q, cu_seqlens_k, *, scale=None, causal=False,
                                  align="bottom_right", window=None, softcap=None):  # fmt: skip
        dq, dk, dv = q.new_zeros(q.shape), k.new_zeros(k.shape), v.new_zeros(v.shape)
        scale = q.shape[2] ** -0.5 if scale is None else scale
        longest = len(q) + len(k)
        if fault == "window_of_zero_is_unbounded" and window:
            window = [side or longest for side in window]
        left, right = reach(window, causal, longest)
        q_starts, q_lengths = spans(cu_seqlens_q)
        k_starts, k_lengths = spans(cu_seqlens_k)
        for sequences, Sq, Skv in equal_lengths(q_lengths, k_lengths):
            rows = q_starts[sequences, None] + arange(Sq, q)
            columns = k_starts[sequences, None] + arange(Skv, q)
            # The axes are the sequence b, query i, key j, KV head h, member of its group g, and column d.
            grads, queries, outs, lses = (
                x[rows].float().unflatten(2, (k.shape[1], -1)) for x in (grad_out, q, out, lse)
            )
            keys, values = k[columns].float(), v[columns].float()
            distance = arange(Skv, q) - arange(Sq, q)[:, None] - (Skv - Sq if align == "bottom_right" else 0)
            hidden = (distance < -left) | (distance > right)
            scores = torch.einsum("bihgd,bjhd->bhgij", queries, keys) * scale
            slope = 1.0
            if softcap:
                squashed = (scores / softcap).tanh()
                scores = squashed * softcap
                slope = 1 - squashed.square()
            p = (scores - lses.permute(0, 2, 3, 1)[..., None]).masked_fill(hidden, -torch.inf).exp()
            sums = (grads * outs).sum(-1).permute(0, 2, 3, 1)[..., None]
            ds = p * (torch.einsum("bihgd,bjhd->bhgij", grads, values) - sums) * slope * scale
            dq[rows] = torch.einsum("bhgij,bjhd->bihgd", ds, keys).flatten(2, 3).to(q.dtype)
            dk[columns] = torch.einsum("bhgij,bihgd->bjhd", ds, queries).to(q.dtype)
            dv[columns] = torch.einsum("bhgij,bihgd->bjhd", p, grads).to(q.dtype)
        return dq, dk, dv

    return varlen_attention_backward


in_triton = triton_version()
in_torch = torch_version()
