"""Multi-head latent attention (MLA) over two paged caches."""

from typing import Any

import torch

import ascend_references
from ascend_conformance._declaration.declaration import Details, Operator
from ascend_conformance._model.case import Arguments
from ascend_conformance._model.case_axes import CaseAxes
from ascend_conformance._model.random import Random
from ascend_conformance._operators.attention._batches import LATENT_BATCH
from ascend_conformance._operators.attention._bounds import expect_requests
from ascend_conformance._operators.attention._latent import (
    INVALID_LATENT,
    latent_arguments,
    latent_axes,
    latent_values,
    latent_work,
)
from ascend_conformance._operators.attention._latent_edges import LATENT_OCTAVES, MLA_EDGES, MLA_MODELS, MLA_WORKLOADS
from ascend_conformance._operators.attention._paged_axes import paged_cost
from ascend_conformance._operators.attention._paged_laws import BATCH_LAWS
from ascend_conformance._operators.attention._pages import PagedBatch
from ascend_conformance._oracle.expected import BoundedResult
from ascend_conformance.tolerances import Custom
from ascend_references.internal import mla_requests


def _build(axes: CaseAxes, random: Random) -> Arguments:
    batch = PagedBatch(axes, random)
    requests = [latent_values(axes, queries, keys, own_random) for queries, keys, own_random in batch.requests()]
    return latent_arguments(axes, batch, requests, random)


def _expect(**given: Any) -> list[BoundedResult]:
    return expect_requests(mla_requests(**given), given["q"], given["q"].shape[-1])


def _work(**given: Any) -> tuple[int, int]:
    is_visible = []
    for _, problem in mla_requests(**given):
        pairs = torch.ones(problem.q.shape[2], problem.k.shape[2], dtype=torch.bool)
        is_visible.append(pairs.tril(problem.band[1]))
    return latent_work(given["q"], given["q_rope"], is_visible)


OPERATOR = Operator(
    ascend_references.mla_attention,
    axes=latent_axes(),
    build=_build,
    tolerance=Custom(_expect),
    cost=paged_cost,
    edge_cases=MLA_EDGES,
    invalid=INVALID_LATENT,
    laws=BATCH_LAWS,
    _details=Details(
        signature="q [Tq, H, C], q_rope [Tq, H, R], kv_cache [pages, page_size, C], rope_cache, "
        "block_table [B, max_pages], kv_lengths [B], scale -> out [Tq, H, C], lse [Tq, H]",
        batch=LATENT_BATCH,
        octave_base=LATENT_OCTAVES,
        npu_adapters=["infer_mla_attention"],
        models=MLA_MODELS,
        resampled_axes=("Skv", "values.q", "values.lengths", "values.block_table", "values.unused", "law"),
        workloads=MLA_WORKLOADS,
        work=_work,
    ),
)
