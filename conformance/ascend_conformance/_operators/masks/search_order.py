from collections.abc import Sequence
from typing import Any

import torch
from torch import Tensor

import ascend_references
from ascend_conformance import Operator
from ascend_conformance._declaration.declaration import Details
from ascend_conformance._model.axes import Size
from ascend_conformance._model.case import Arguments
from ascend_conformance._model.layouts import strides_axis
from ascend_conformance._model.masks import mask_axis, mask_values
from ascend_conformance._model.random import Random
from ascend_conformance._model.values import as_tensor
from ascend_conformance._oracle.expected import CheckedResult
from ascend_conformance.tolerances import Custom

# A search must improve on the identity only where putting documents together saves at least a third of the tasks.
_CLEAR_GAIN = 2 / 3


def _build(axes: Any, random: Random) -> Arguments:
    mask = mask_values(axes["values.mask"], axes["S"], axes["S"], axes["splits"], random)
    return {"mask": as_tensor(mask, torch.bool), "splits": axes["splits"]}


def _planted_density(mask: Tensor, splits: int) -> float | None:
    """That of the documents put together, if the mask is one of documents, causal or seeing both ways."""
    order = ascend_references.document_order(mask)
    labels, ordered = ascend_references.document_labels(mask)[order], ascend_references.select_mask(mask, order, order)
    apart = labels[:, None] != labels
    is_documents = ordered.equal(apart) or ordered.equal(apart | torch.ones_like(apart).triu(1))
    return ascend_references.order_score(ordered, splits)[0] if is_documents else None


def _expect(mask: Tensor, splits: int) -> list[CheckedResult]:
    identity, baseline = torch.arange(len(mask)), ascend_references.order_score(mask, splits)[:2]
    planted = _planted_density(mask, splits)
    must_improve = planted is not None and planted <= _CLEAR_GAIN * baseline[0] and baseline[0] > 0

    def score(order: Tensor) -> tuple[float, float] | None:
        is_permutation = order.sort().values.equal(identity)
        return ascend_references.order_score(mask, splits, order)[:2] if is_permutation else None

    def problem(answers: Sequence[Tensor]) -> tuple[str, str] | None:
        (order,) = answers
        if (own := score(order)) is None:
            return "no permutation", f"is not a permutation: it lacks token {identity[~torch.isin(identity, order)][0]}"
        both = "a task density of {:.4g} and a spread of {:.4g}, and the identity {:.4g} and {:.4g}".format(
            *own, *baseline
        )
        if own > baseline:
            return "worse", f"is worse than the identity: it has {both}"
        if own == baseline and must_improve:
            return "no better", f"is no better on shuffled documents: it has {both}; a density of {planted:.4g} exists"
        return None

    def scores(order: Tensor) -> dict[str, float]:
        masks = "on shuffled documents" if must_improve else "on other masks"
        return dict(zip((f"task density {masks}", f"task spread {masks}"), score(order) or ()))

    return [CheckedResult("order", identity, problem, is_trivial=not must_improve, scores=scores)]


_PLAIN: dict[str, Any] = {"splits": 8, "S": 128}
_EDGES: list[dict[str, Any]] = [
    {},
    {"splits": 1, "S": 1},
    {"splits": 3, "S": 51},
    {"splits": 16, "S": 16},
    {"splits": 4, "S": 64, "values.mask": "shuffled_two_way_documents"},
    *({"values.mask": name} for name in ("causal", "window", "documents", "shuffled_window", "one_visible")),
    *({"values.mask": name} for name in ("all_hidden", "none_hidden", "random")),
    *({"strides.mask": name} for name in ("transposed", "stepped", "padded", "expanded", "offset", "far")),
    {"out": "given", "strides.out": "stepped"},
    {"S": 0},
    {"S": 1024},
]

OPERATOR = Operator(
    ascend_references.search_order,
    axes=[
        Size("splits", "devices", typical_max=17, lowest=1),
        Size("S", "tokens", typical_max=65, multiple_of="splits"),
        mask_axis(
            *("shuffled_documents", "shuffled_two_way_documents", "shuffled_window", "blocks", "random"),
            shuffled_documents=40,
            shuffled_two_way_documents=24,
        ),
        strides_axis("mask"),
    ],
    build=_build,
    tolerance=Custom(_expect),
    cost=lambda axes: max(axes["S"], axes["splits"]) ** 2 // 2,
    edge_cases=[_PLAIN | edge for edge in _EDGES],
    invalid={
        "a mask that is not square": lambda given: {"mask": given["mask"].repeat(1, 2)},
        "splits that do not divide the mask": lambda given: {"splits": len(given["mask"]) + 1},
        "splits of 0": lambda given: {"splits": 0},
    },
    _details=Details(
        signature="mask [S, S], splits -> order [S]",
        runs_on_host=True,
    ),
)
