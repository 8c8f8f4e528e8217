"""Chooses the keys that sparse attention reads. Among equal scores, any choice is right."""

from collections.abc import Callable
from dataclasses import replace
from typing import Any

import numpy as np
import torch

import ascend_references
from ascend_conformance._declaration.declaration import Details, Operator
from ascend_conformance._model.axes import Choice, Size
from ascend_conformance._model.case import Arguments
from ascend_conformance._model.case_axes import CaseAxes
from ascend_conformance._model.layouts import strides_axis
from ascend_conformance._model.random import Random
from ascend_conformance._model.values import as_tensor, dtype_named
from ascend_conformance._operators._shared import first_result
from ascend_conformance._operators.attention._indexer_edges import EDGES, MODELS, OCTAVES, WORKLOADS
from ascend_conformance._operators.attention._indexer_values import INDEXER_SCORES, WEIGHT_SIGNS, indexer_values
from ascend_conformance._operators.attention._paged_axes import (
    BATCH,
    BATCH_STRIDES,
    CAUSAL_BY_DEFAULT,
    CHUNKED,
    INVALID_BATCHES,
    PAGE_VALUES,
    paged_cost,
)
from ascend_conformance._operators.attention._paged_laws import BATCH_LAWS, paged_requests_of
from ascend_conformance._operators.attention._pages import PagedBatch
from ascend_conformance._operators.attention._ranking import expect_best_keys
from ascend_conformance._oracle.expected import CheckedResult
from ascend_conformance._oracle.laws import FollowUp, Law
from ascend_conformance.tolerances import Custom

# Each query has weights of its own, so kernels take one query at a time. This is the cost of one tile of its keys.
_TILE_COST = 256
_KEYS_IN_A_TILE = 32
_INDEX_BYTES = 4


def _build(axes: CaseAxes, random: Random) -> Arguments:
    dtype = dtype_named(axes.choice("dtype"))
    batch = PagedBatch(axes, random)
    # An empty request comes first, so that an empty batch still has its shapes.
    requests = [indexer_values(axes, 0, 0, random)]
    requests += [indexer_values(axes, queries, keys, own_random) for queries, keys, own_random in batch.requests()]
    q, k, weights = map(np.concatenate, zip(*requests))
    return {
        "q": as_tensor(q, dtype),
        "k_cache": batch.cache(batch.written(k), dtype, random / "k_cache"),
        "weights": as_tensor(weights, torch.float32 if axes["weights_dtype"] == "float32" else dtype),
        **batch.arguments(),
        "top_k": axes.size("top_k"),
        "causal": axes["causal"] == "True",
    }


def _expect(**given: Any) -> list[CheckedResult]:
    tensors = (given["q"], given["k_cache"], given["weights"])
    return [expect_best_keys(*tensors, paged_requests_of(given), given["top_k"], given["causal"])]


def _request_cost(axes: CaseAxes, queries: int, keys: int) -> int:
    heads, width = axes.sizes("H", "D")
    scoring = heads * axes.size("Skv") * (64 + width) // 512
    tiles = 1 + keys // _KEYS_IN_A_TILE
    per_query = scoring + heads * width // 4 + axes.size("top_k") + tiles * _TILE_COST
    return queries * per_query + axes.size("Skv") * width // 4


def _work(**given: Any) -> tuple[int, int]:
    """Counts the operations of the products of q and k, and the bytes of a call, for `bench`."""
    q = given["q"]
    tokens, heads, width = q.shape
    pairs = sum(int(request.visible_counts(given["causal"]).sum()) for request in paged_requests_of(given))
    key_bytes = int(given["kv_lengths"].sum()) * width * q.element_size()
    result_bytes = tokens * given["top_k"] * _INDEX_BYTES
    return 2 * pairs * heads * width, q.nbytes + given["weights"].nbytes + key_bytes + result_bytes


def _judged_by_the_scores(law: Law) -> Law:
    """Holds a law's last call against the scores, not against the first call. The two may break ties differently."""

    def vary(given: Arguments, random: Random) -> FollowUp | None:
        follow_up = law.vary(given, random)
        if follow_up is None:
            return None
        *earlier_calls, last_call = follow_up.calls

        def chain(run: Callable[..., Any]) -> tuple[object, Arguments]:
            answer = first_result(run(**last_call))
            # The reference answers for the requests that the call leaves out.
            whole = ascend_references.lightning_indexer(**given)
            part = follow_up.part(0, whole)
            if not isinstance(answer, torch.Tensor) or answer.shape != part.shape:
                return None, given
            part.copy_(answer)
            return whole, given

        return FollowUp(earlier_calls, chain=chain)

    return replace(law, vary=vary)


OPERATOR = Operator(
    ascend_references.lightning_indexer,
    axes=[
        Choice("dtype", "of q and the cache", [("float16", "bfloat16")]),
        Choice("weights_dtype", "of the weights", ["same", "float32"]),
        Size("H", "heads", typical_max=65, lowest=1),
        Size("D", "the head size", typical_max=129, lowest=1),
        Size("top_k", "keys to choose", typical_max=257, lowest=1),
        CHUNKED,
        CAUSAL_BY_DEFAULT,
        *BATCH,
        INDEXER_SCORES,
        WEIGHT_SIGNS,
        *PAGE_VALUES,
        strides_axis("q"),
        # A cache that repeats would copy what is unused into what is used.
        strides_axis("k_cache", may_repeat=False),
        strides_axis("weights"),
        *BATCH_STRIDES,
    ],
    build=_build,
    tolerance=Custom(_expect),
    cost=lambda axes: paged_cost(axes, _request_cost),
    edge_cases=EDGES,
    invalid={
        "keys of another head size": lambda given: {"k_cache": given["k_cache"].repeat(1, 1, 2)},
        "weights for twice the heads": lambda given: {"weights": given["weights"].repeat(1, 2)},
        "a top_k of 0": lambda given: {"top_k": 0},
        **INVALID_BATCHES,
    },
    laws=[_judged_by_the_scores(law) for law in BATCH_LAWS],
    _details=Details(
        signature="q [Tq, H, D], k_cache [pages, page_size, D], weights [Tq, H], block_table [B, max_pages], "
        "kv_lengths [B], top_k -> indices [Tq, top_k]",
        octave_base=OCTAVES,
        npu_adapters=["lightning_indexer"],
        models=MODELS,
        resampled_axes=("Skv", "top_k", "values.q", "values.weights", "values.lengths", "values.unused", "law"),
        workloads=WORKLOADS,
        work=_work,
    ),
)
