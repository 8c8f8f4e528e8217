"""Implementations that keep a "tiling" between calls. Each `key` says what their cache knows of a call."""

import os

import torch

import ascend_references
from ascend_conformance import operator


@operator(inputs={"x": "N"}, options={"factor": [2.0, 3.0], "negate": [True]}, dtypes=["float32"], sizes="N=1..64")
def scale(x, *, factor=None, negate=False):
    return (-x if negate else x) * (factor or 1)


def _scale_with(key, keeps_one=False):
    tilings = {}

    def implementation(x, *, factor=None, negate=False):
        known_as = key(len(x), factor, negate)
        if keeps_one and known_as not in tilings:
            tilings.clear()
        factor, negate = tilings.setdefault(known_as, (factor, negate))
        return scale(x, factor=factor, negate=negate)

    return implementation


whole_key = _scale_with(lambda size, factor, negate: (size, factor, negate))
without_negate = _scale_with(lambda size, factor, negate: (size, factor))
without_negate_of_the_last_call = _scale_with(lambda size, factor, negate: (size, factor), keeps_one=True)
without_the_factors_value = _scale_with(lambda size, factor, negate: (size, factor is None, negate))


def never_negates(x, *, factor=None, negate=False):
    return scale(x, factor=factor)


def stale_and_wrong_at_the_end(x, *, factor=None, negate=False):
    out = without_negate(x, factor=factor, negate=negate)
    out[32:] = 0
    return out


_FIRST_NEGATE = {}


def crashing(x, *, negate=False):
    if _FIRST_NEGATE.setdefault(len(x), negate) != negate:
        os._exit(3)
    return scale(x, negate=negate)


_TOP_K = {}


def indexer(q, k_cache, weights, block_table, kv_lengths, top_k):
    """Its cache lacks `top_k`, which is no option by name but a size."""
    cached = _TOP_K.setdefault((q.shape, block_table.shape), top_k)
    best = ascend_references.lightning_indexer(
        q.cpu(), k_cache.cpu(), weights.cpu(), block_table.cpu(), kv_lengths.cpu(), cached
    )
    return torch.nn.functional.pad(best, (0, top_k - cached), value=-1).to(q.device)
