"""Times the mask library against a plain read, a memcpy and numpy and torch expressions, and scores its orders.

Everything runs on one thread, so that no ratio comes from having more cores than its baseline.
"""

import functools
import itertools
import os
import statistics
import sys
import timeit

os.environ["OMP_NUM_THREADS"] = os.environ["OPENBLAS_NUM_THREADS"] = "1"

import numpy as np
import torch

from ascend_kernels import coarsen_mask, order_score, search_order, select_mask

SIDE, TOKENS, DEVICES = 16_384, 4096, 8
READ_TARGET, COPY_TARGET, SEARCH_SECONDS = 1.25, 3, 0.5


def seconds(*calls, rounds=7):
    """The best time of each. They take turns, so that a busy spell of the machine falls on all alike."""
    return np.min([[timeit.timeit(call, number=1) for call in calls] for _ in range(rounds)], 0).tolist()


def band(side, left, right):
    return ~np.tri(side, k=right, dtype=bool) | np.tri(side, k=-left - 1, dtype=bool)


def documents(side, count, random, causal=True):
    labels = np.searchsorted(np.sort(random.integers(side, size=count - 1)), np.arange(side))
    return (labels[:, None] != labels) | band(side, side, 0 if causal else side)


def shuffled(mask, random):
    order = random.permutation(len(mask))
    return select_mask(mask, order, order)


def large_masks(random):
    yield "all hidden", (hidden := np.ones((SIDE, SIDE), bool))
    yield "transposed", hidden.T
    yield "sliced", np.ones((SIDE, SIDE + 64), bool)[:, 3 : SIDE + 3]
    yield "stepped", np.ones((SIDE, 2 * SIDE), bool)[:, ::2]
    yield "expanded", np.lib.stride_tricks.as_strided(hidden, strides=(0, 1))
    yield "non-square", hidden.reshape(SIDE // 2, -1)
    yield "none hidden", ~hidden
    hidden[2047::2048, 2047::2048] = False
    yield "single cells", hidden
    yield "causal", band(SIDE, SIDE, 0)
    yield "window", band(SIDE, 1024, 1024)
    yield "documents", (packed := documents(SIDE, 12, random))
    yield "shuffled documents", shuffled(packed, random)


def expressions(mask, splits):
    if mask.strides[0] == 1:
        mask = mask.T
    blocks = mask.reshape(splits, len(mask) // splits, splits, -1)
    cells = torch.from_numpy(blocks).view(torch.uint8)
    yield lambda: blocks.all(1).all(2)
    yield lambda: blocks.view(np.uint8).min(1).min(2)
    yield lambda: cells.amin(1).amin(2)
    if blocks.shape[3] > 256:
        yield lambda: blocks.all(3).all(1)
        yield lambda: [[blocks[i, :, j].all() for j in range(splits)] for i in range(splits)]
    if blocks.strides[3] == 1:
        yield lambda: np.bitwise_and.reduce(blocks.view(np.uint64), 1).view(bool).all(2)


def time_coarsen(random):
    met = True
    print(f"{'coarsen_mask':20} {'splits':>6} {'ms':>7} {'of the best expression':>23} {'of a read':>10}")
    for (name, mask), splits in ((pair, splits) for pair in large_masks(random) for splits in (8, 1024)):
        call = functools.partial(coarsen_mask, mask, splits, threads=1)
        ours, *others = seconds(call, *expressions(mask, splits), rounds=4)
        best, of_a_read = min(others), ""
        met = met and ours <= best
        if name == "all hidden":
            # The quickest of three ways to look at every byte.
            words = mask.view(np.uint64).ravel()
            own, *reads = seconds(call, mask.all, words.max, torch.from_numpy(words.view(np.int64)).sum, rounds=15)
            met, of_a_read = met and own <= READ_TARGET * min(reads), f"{own / min(reads):.2f}"
        print(f"{name:20} {splits:6} {ours * 1e3:7.1f} {ours / best:23.2f} {of_a_read:>10}")
    return met


def time_select(random):
    mask, order, out = documents(SIDE, 12, random), random.permutation(SIDE), np.ones((SIDE, SIDE), bool)
    ours, copy = seconds(lambda: select_mask(mask, order, order, out=out, threads=1), lambda: np.copyto(out, mask))
    print(f"select_mask: {ours * 1e3:.0f} ms, {ours / copy:.2f} times a memcpy (target {COPY_TARGET})")
    return ours <= COPY_TARGET * copy


def kmeans_orders(mask, random):
    """MindSpeed's method, written apart from the library, on the mask coarsened to 1,024 and with a stable sort."""
    cells = coarsen_mask(mask, 1024).astype(np.float64)
    centred = cells - cells.mean(0)
    points = cells @ np.linalg.eigh(centred.T @ centred).eigenvectors[:, -10:]
    # Coarsening blurs a shuffled mask, so the method is also given the mask itself, through a sketch of its rows.
    centred = mask - mask.mean(0, dtype=np.float32)
    basis = random.normal(size=(len(mask), 30)).astype(np.float32)
    for _ in range(6):
        basis = np.linalg.qr(centred.T @ (centred @ basis)).Q
    sketch = np.linalg.svd(centred @ basis, full_matrices=False)
    for features, k in itertools.product((points, (sketch.U * sketch.S)[:, :10]), range(2, 9)):
        centres = features[random.permutation(len(features))[:k]]
        for _ in range(100):
            labels = ((features[:, None] - centres) ** 2).sum(2).argmin(1)
            moved = np.array(
                [features[labels == c].mean(0) if c in labels else random.choice(features) for c in range(k)]
            )
            if np.allclose(moved, centres):
                break
            centres = moved
        yield np.repeat(labels, len(mask) // len(labels)).argsort(kind="stable")


def score_search(random):
    families = {
        "causal documents": [documents(TOKENS, count, random) for count in (2, 3, 5, 8, 12, 20, 40, 100)],
        "two-way documents": [documents(TOKENS, count, random, causal=False) for count in (3, 6, 12, 40)],
        "windows": [band(TOKENS, *sides) for sides in ((256, 256), (1024, 1024), (512, 0), (TOKENS, 0))],
    }
    met = True
    print(f"{'search_order':20} {'slowest':>8}   mean task density: shuffled, k-means, unshuffled, ours")
    for name, masks in families.items():
        rows, slowest = [], 0
        for mask in masks:
            given = shuffled(mask, random)
            slowest = max(slowest, *seconds(functools.partial(search_order, given, DEVICES, threads=1), rounds=2))
            ours = order_score(given, DEVICES, search_order(given, DEVICES))[:2]
            theirs = min(order_score(given, DEVICES, order)[:2] for order in kmeans_orders(given, random))
            rows.append((order_score(given, DEVICES).density, theirs[0], order_score(mask, DEVICES).density, ours[0]))
            if ours > theirs:
                print(f"worse than k-means on a mask of {name}: {ours} against {theirs}")
                met = False
        means = [statistics.mean(column) for column in zip(*rows)]
        met = met and slowest <= SEARCH_SECONDS and means[3] <= means[2]
        print(f"{name:20} {slowest:6.2f} s   {', '.join(f'{mean:.3f}' for mean in means)}")
    return met


if __name__ == "__main__":
    all_met = all([part(np.random.default_rng(0)) for part in (time_coarsen, time_select, score_search)])  # noqa: C419
    print("every target is met" if all_met else "a target is missed")
    sys.exit(not all_met)
