"""An order of tokens that saves work in context-parallel attention. Many orders are right."""

from collections.abc import Sequence
from typing import NamedTuple

import torch
from torch import Tensor

import ascend_references
from ascend_conformance._declaration.declaration import Details, Operator
from ascend_conformance._model.axes import Size
from ascend_conformance._model.case import Arguments
from ascend_conformance._model.case_axes import CaseAxes
from ascend_conformance._model.layouts import strides_axis
from ascend_conformance._model.masks import mask_axis, mask_values
from ascend_conformance._model.random import Random
from ascend_conformance._model.values import as_tensor
from ascend_conformance._operators._shared import Edge
from ascend_conformance._oracle.expected import CheckedResult
from ascend_conformance.tolerances import Custom
from ascend_references.internal import document_labels, document_order

# A search must improve on the identity only where putting documents together saves at least a third of the tasks.
_CLEAR_GAIN = 2 / 3


class _Score(NamedTuple):
    """How good an order is. Lower is better, and the density counts first."""

    density: float
    spread: float


def _score(mask: Tensor, splits: int, order: Tensor | None = None) -> _Score:
    density, spread, _ = ascend_references.order_score(mask, splits, order)
    return _Score(density, spread)


def _build(axes: CaseAxes, random: Random) -> Arguments:
    tokens, splits = axes.sizes("S", "splits")
    mask = mask_values(axes.choice("values.mask"), tokens, tokens, splits, random)
    return {"mask": as_tensor(mask, torch.bool), "splits": splits}


def _document_density(mask: Tensor, splits: int) -> float | None:
    """Gives the density with each document's tokens together, or None if the mask is not one of documents."""
    order = document_order(mask)
    labels = document_labels(mask)[order]
    ordered = ascend_references.select_mask(mask, order, order)
    two_way = labels[:, None] != labels
    causal = two_way | torch.ones_like(two_way).triu(1)
    if ordered.equal(two_way) or ordered.equal(causal):
        return _score(ordered, splits).density
    return None


def _expect(mask: Tensor, splits: int) -> list[CheckedResult]:
    """Expects a permutation that is no worse than the identity, and that is better on shuffled documents."""
    identity = torch.arange(len(mask))
    baseline = _score(mask, splits)
    reachable = _document_density(mask, splits)
    must_improve = reachable is not None and baseline.density > 0 and reachable <= _CLEAR_GAIN * baseline.density

    def is_permutation(order: Tensor) -> bool:
        return order.sort().values.equal(identity)

    def problem(answers: Sequence[Tensor]) -> tuple[str, str] | None:
        (order,) = answers
        if not is_permutation(order):
            missing = identity[~torch.isin(identity, order)]
            return "no permutation", f"is not a permutation: it lacks token {missing[0]}"
        score = _score(mask, splits, order)
        both = (
            f"a task density of {score.density:.4g} and a spread of {score.spread:.4g}, "
            f"and the identity {baseline.density:.4g} and {baseline.spread:.4g}"
        )
        if score > baseline:
            return "worse", f"is worse than the identity: it has {both}"
        if score == baseline and must_improve:
            better = f"a density of {reachable:.4g} exists"
            return "no better", f"is no better on shuffled documents: it has {both}; {better}"
        return None

    def scores(order: Tensor) -> dict[str, float]:
        if not is_permutation(order):
            return {}
        score = _score(mask, splits, order)
        masks = "on shuffled documents" if must_improve else "on other masks"
        return {f"task density {masks}": score.density, f"task spread {masks}": score.spread}

    return [CheckedResult("order", identity, problem, is_trivial=not must_improve, scores=scores)]


_PLAIN: Edge = {"splits": 8, "S": 128}
_EDGES: list[Edge] = [
    # The plain case, the smallest, odd sizes, and one token for each device.
    {},
    {"splits": 1, "S": 1},
    {"splits": 3, "S": 51},
    {"splits": 16, "S": 16},
    # Other patterns. On some, a search must see that the identity is already the best.
    {"splits": 4, "S": 64, "values.mask": "shuffled_two_way_documents"},
    *(Edge({"values.mask": name}) for name in ("causal", "window", "documents", "shuffled_window", "one_visible")),
    *(Edge({"values.mask": name}) for name in ("all_hidden", "none_hidden", "random")),
    # Strides.
    *(Edge({"strides.mask": name}) for name in ("transposed", "stepped", "padded", "expanded", "offset", "far")),
    {"out": "given", "strides.out": "stepped"},
    # No tokens, and many.
    {"S": 0},
    {"S": 1024},
]

OPERATOR = Operator(
    ascend_references.search_order,
    axes=[
        Size("splits", "devices", typical_max=17, lowest=1),
        Size("S", "tokens", typical_max=65, multiple_of="splits"),
        mask_axis(
            "shuffled_documents",
            "shuffled_two_way_documents",
            "shuffled_window",
            "blocks",
            "random",
            shuffled_documents=40,
            shuffled_two_way_documents=24,
        ),
        strides_axis("mask"),
    ],
    build=_build,
    tolerance=Custom(_expect),
    cost=lambda axes: max(axes.sizes("S", "splits")) ** 2 // 2,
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
