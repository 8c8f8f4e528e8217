"""Attention over requests of different lengths that are packed end to end."""

from typing import TYPE_CHECKING

import numpy as np
import torch
from torch import Tensor

import ascend_references
from ascend_conformance._declaration.declaration import Details, Operator
from ascend_conformance._model import lengths
from ascend_conformance._model.case import Arguments
from ascend_conformance._model.case_axes import CaseAxes
from ascend_conformance._model.random import Random
from ascend_conformance._operators._shared import Array
from ascend_conformance._operators.attention import _laws as laws
from ascend_conformance._operators.attention._axes import CAUSAL, HEADS, SCORING, SINKS, notes_on_align, uses_diagonal
from ascend_conformance._operators.attention._batches import VARLEN_BATCH
from ascend_conformance._operators.attention._bounds import expect_requests
from ascend_conformance._operators.attention._edges import OCTAVE_BASE
from ascend_conformance._operators.attention._packed import (
    INVALID_PACKED,
    PACKED_BATCH,
    PACKED_LAWS,
    PACKED_STRIDES,
    build_packed,
    packed_cost,
    packed_work,
)
from ascend_conformance._operators.attention._values import SCORES, V_SIZE
from ascend_conformance._operators.attention._varlen_edges import EDGES, MODELS, WORKLOADS
from ascend_conformance._oracle.expected import BoundedResult
from ascend_conformance._oracle.laws import FollowUp, repeat
from ascend_conformance.tolerances import Custom
from ascend_references.internal import ScoreOptions, varlen_requests

if TYPE_CHECKING:
    from typing_extensions import Unpack


def _expect(
    q: Tensor, k: Tensor, v: Tensor, cu_seqlens_q: Tensor, cu_seqlens_k: Tensor, **options: "Unpack[ScoreOptions]"
) -> list[BoundedResult]:
    return expect_requests(varlen_requests(q, k, v, cu_seqlens_q, cu_seqlens_k, **options), q, v.shape[-1])


def _split(given: Arguments, random: Random) -> FollowUp | None:
    """Cuts each request's keys in two, runs both parts and merges the results."""
    counts = given["cu_seqlens_k"].diff().numpy()
    if counts.min() < 2:
        return None
    cuts = 1 + random.below(counts - 1, counts.shape)
    is_first = torch.from_numpy(np.concatenate([np.arange(count) < cut for count, cut in zip(counts, cuts)]))

    def on_keys(chosen: Tensor, part_counts: Array) -> Arguments:
        return given | {
            "k": given["k"][chosen],
            "v": given["v"][chosen],
            "cu_seqlens_k": lengths.cumulative(part_counts),
        }

    # The sink must count only once.
    second = on_keys(~is_first, counts - cuts) | {"sinks": None}
    return FollowUp([on_keys(is_first, cuts), second], merge=laws.merge_tokens)


def _can_split(axes: CaseAxes) -> bool:
    return axes.size("B") > 0 and axes.size("Tq") > 0 and not uses_diagonal(axes)


OPERATOR = Operator(
    ascend_references.varlen_attention,
    axes=[
        *HEADS,
        *SCORING,
        *CAUSAL,
        *SINKS,
        *PACKED_BATCH,
        SCORES,
        V_SIZE,
        *PACKED_STRIDES,
    ],
    build=build_packed,
    tolerance=Custom(_expect),
    cost=packed_cost,
    edge_cases=EDGES,
    invalid=INVALID_PACKED,
    laws=[
        repeat("q"),
        *PACKED_LAWS,
        laws.split(_split, ["Tk"], _can_split, needs={"sinks": "none"}),
    ],
    _details=Details(
        signature="q [Tq, Hq, D], k [Tk, Hkv, D], v, cu_seqlens_q [B + 1], cu_seqlens_k"
        " -> out [Tq, Hq, Dv], lse [Tq, Hq]",
        batch=VARLEN_BATCH,
        octave_base=OCTAVE_BASE,
        npu_adapters=["fusion_varlen_attention"],
        models=MODELS,
        resampled_axes=("Tq", "Tk", "values.q", "values.lengths", "law"),
        notes=notes_on_align,
        workloads=WORKLOADS,
        work=packed_work,
    ),
)
