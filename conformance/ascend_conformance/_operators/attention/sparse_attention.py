"""Latent attention over the keys that an indexer has selected."""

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
from ascend_conformance._model.values import as_tensor
from ascend_conformance._operators._shared import ceil_div
from ascend_conformance._operators.attention._axes import SINKS, request_cost, sink_logits, with_head_axes
from ascend_conformance._operators.attention._batches import LATENT_BATCH
from ascend_conformance._operators.attention._bounds import expect_requests
from ascend_conformance._operators.attention._latent import (
    INVALID_LATENT,
    latent_arguments,
    latent_axes,
    latent_values,
    latent_work,
)
from ascend_conformance._operators.attention._paged_axes import CAUSAL_BY_DEFAULT, paged_cost
from ascend_conformance._operators.attention._pages import PagedBatch
from ascend_conformance._operators.attention._selections import (
    ENTRY_AIMS,
    SELECTIONS,
    block_size_of,
    entry_targets,
    selected_entries,
)
from ascend_conformance._operators.attention._sparse_edges import EDGES, MODELS, OCTAVES, WORKLOADS
from ascend_conformance._operators.attention._sparse_laws import SPARSE_LAWS
from ascend_conformance._oracle.expected import BoundedResult
from ascend_conformance.tolerances import Custom
from ascend_references.internal import sparse_requests

# Each query has keys of its own, so kernels take one query at a time. This is the cost of one tile of them.
_TILE_COST = 1024
_KEYS_IN_A_TILE = 64


def _build(axes: CaseAxes, random: Random) -> Arguments:
    causal = axes["causal"] == "True"
    batch = PagedBatch(axes, random)
    requests = []
    indices = [np.zeros((0, axes.size("K")), np.int64)]
    for queries, keys, own_random in batch.requests():
        entries = selected_entries(axes, queries, keys, own_random / "indices")
        targets = entry_targets(axes, entries, keys, own_random / "entry")
        requests.append(latent_values(axes, queries, keys, own_random, causal, targets))
        indices.append(entries)
    arguments = latent_arguments(axes, batch, requests, random)
    arguments["indices"] = as_tensor(np.concatenate(indices), torch.int32)
    arguments["block_size"] = None if axes["block_size"] == "none" else block_size_of(axes)
    arguments["causal"] = causal
    if axes["sinks"] != "none":
        arguments["sinks"] = sink_logits(with_head_axes(axes), random)
    return arguments


def _request_cost(axes: CaseAxes, queries: int, _: int) -> int:
    """Estimates the cost of one request. Its keys are gathered, so small pages cost no more than large ones."""
    keys, entries = axes.sizes("Skv", "K")
    named = min(entries, ceil_div(keys, block_size_of(axes))) * block_size_of(axes)
    named_by_any = min(queries * named, keys)
    building = keys * (axes.size("D") + queries) // 4 + queries * entries // 4
    tiles = queries * (1 + named // _KEYS_IN_A_TILE)
    return request_cost(axes, queries, named_by_any) + building + tiles * _TILE_COST


def _expect(**given: Any) -> list[BoundedResult]:
    return expect_requests(sparse_requests(**given), given["q"], given["q"].shape[-1])


def _work(**given: Any) -> tuple[int, int]:
    masks = (problem.mask for _, problem in sparse_requests(**given))
    is_selected = (~mask[0, 0] for mask in masks if mask is not None)
    operations, moved_bytes = latent_work(given["q"], given["q_rope"], is_selected)
    return operations, moved_bytes + given["indices"].nbytes


OPERATOR = Operator(
    ascend_references.sparse_attention,
    axes=[
        *latent_axes(
            Size("K", "entries for each query", typical_max=257),
            Choice(
                "block_size",
                "keys that an entry names",
                ["none", "1", ("2", "4", "8", "16", "32", "64", "128"), ("3", "24")],
                {"none": 24},
                option="block_size",
            ),
            CAUSAL_BY_DEFAULT,
            *SINKS,
            SELECTIONS,
            own_aims=ENTRY_AIMS,
        ),
        # A layout that repeats would give a request the entries of another.
        strides_axis("indices", may_repeat=False),
    ],
    build=_build,
    tolerance=Custom(_expect),
    cost=lambda axes: paged_cost(axes, _request_cost),
    edge_cases=EDGES,
    invalid={
        **INVALID_LATENT,
        "indices for twice the queries": lambda given: {"indices": given["indices"].repeat(2, 1)},
    },
    laws=SPARSE_LAWS,
    _details=Details(
        signature="q, q_rope, kv_cache, rope_cache, block_table, kv_lengths, as mla_attention has them, "
        "indices [Tq, K], scale -> out [Tq, H, C], lse [Tq, H]",
        batch=LATENT_BATCH,
        octave_base=OCTAVES,
        npu_adapters=["sparse_flash_attention"],
        models=MODELS,
        resampled_axes=("Skv", "K", "values.q", "values.indices", "values.lengths", "values.unused", "law"),
        workloads=WORKLOADS,
        work=_work,
    ),
)
