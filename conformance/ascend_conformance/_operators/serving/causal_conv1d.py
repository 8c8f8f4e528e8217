"""The short causal convolution in front of a linear attention layer, for prefill and for decode."""

import dataclasses
from typing import Any

from torch import Tensor

import ascend_references
from ascend_conformance._declaration.declaration import Details, Operator
from ascend_conformance._model.axes import Choice, Size
from ascend_conformance._model.case_axes import CaseAxes
from ascend_conformance._model.layouts import strides_axis
from ascend_conformance._model.values import FLOAT_DTYPE
from ascend_conformance._operators import _pools as pools
from ascend_conformance._operators._option_axes import only_with, optional
from ascend_conformance._operators._short_sums import expect_short_sum, values_of_x
from ascend_conformance._operators.serving._convolution_edges import EDGES, MODELS, WORKLOADS
from ascend_conformance._operators.serving._convolution_inputs import MAY_BE_EMPTY, build_convolution, longest_sequence
from ascend_conformance._operators.serving._convolution_laws import CONVOLUTION_LAWS
from ascend_conformance._oracle.expected import Expected
from ascend_conformance.tolerances import Custom, ExactResult

# SiLU's slope is at most 1.1, and its own steps add less than this to the errors of the sum.
_SILU_FACTOR = 1.5
# The cost of a sequence's own work, whatever its size.
_SEQUENCE_COST = 64


def _fewest_rows(axes: CaseAxes) -> int:
    """Gives the smallest L. With `accepted`, a state also holds all of its sequence's new tokens."""
    new_tokens = 1 if axes["accepted"] == "none" else max(longest_sequence(axes), 1)
    return axes.size("W") - 2 + new_tokens


def _cost(axes: CaseAxes) -> int:
    batch, tokens, width, channels, rows = axes.sizes("B", "T", "W", "C", "L")
    convolution = (tokens + 1) * channels * max(width // 2, 1)
    return convolution + batch * (rows * channels + _SEQUENCE_COST) + pools.pool_cost(axes.sizes("N", "L", "C"))


def _expect(
    x: Tensor,
    weight: Tensor,
    states: Tensor,
    slots: Tensor,
    cu_seqlens: Tensor,
    *,
    bias: Tensor | None = None,
    activation: str = "none",
    **history: Any,
) -> list[Expected]:
    copy = pools.PoolCopy(states, slots)
    batch = copy.renumbered(slots), cu_seqlens
    convolve = ascend_references.causal_conv1d
    wide_states = copy.values.double()
    bias_sizes = None if bias is None else bias.abs()
    sizes = convolve(x.double().abs(), weight.abs(), wide_states.abs(), *batch, bias=bias_sizes, **history)
    value = convolve(x.double(), weight, wide_states, *batch, bias=bias, activation=activation, **history)
    if activation == "silu":
        sizes *= _SILU_FACTOR
    out = expect_short_sum("out", value, x.dtype, sizes=sizes, terms=len(weight) + 1, largest_factor=0)
    is_padding = (slots < 0).repeat_interleave(cu_seqlens.diff())
    # The states only get copies, so their way through fp64 changes none but a NaN.
    new_states = copy.values.where(wide_states.isnan() & copy.values.isnan(), wide_states.to(states.dtype))
    return [
        dataclasses.replace(out, ignored=is_padding[:, None].expand(x.shape)),
        ExactResult("states", new_states, rows=copy.rows),
    ]


def _work(x: Tensor, weight: Tensor, slots: Tensor, **others: Any) -> tuple[int, int]:
    history_bytes = len(slots) * weight[1:].nbytes
    return 2 * len(weight) * x.numel(), 2 * (x.nbytes + history_bytes) + weight.nbytes


OPERATOR = Operator(
    ascend_references.causal_conv1d,
    axes=[
        FLOAT_DTYPE,
        optional("bias", "whether a bias is added", "given", odds=1),
        Choice("activation", "what is applied to the sum", ["none", "silu"], option="activation"),
        Choice(
            "has_state",
            "which sequences have a history",
            ["none", ("mixed", "all_false"), "all_true"],
            {"none": 8, "mixed": 12, "all_false": 2, "all_true": 2},
            option="has_state",
        ),
        optional("accepted", "how many tokens of the last call were accepted", ("random", "most"), "one"),
        Choice(
            "values.lengths",
            "how tokens are shared among sequences",
            ["even", ("ragged", "one_long"), MAY_BE_EMPTY],
            {"even": 12, "ragged": 16},
        ),
        Size("B", "sequences", typical_max=17),
        Size(
            "T",
            "tokens in all",
            typical_max=257,
            at_least=lambda axes: 0 if axes["values.lengths"] in MAY_BE_EMPTY else axes.size("B"),
            must_equal=lambda axes, unsupported: None if axes["B"] else "B",
        ),
        Size("W", "the width of the window", typical_max=7, lowest=2),
        Size("C", "channels", typical_max=1025, lowest=1),
        Size("L", "rows of each state", typical_max=9, lowest=1, at_least=_fewest_rows),
        Size("N", "states", typical_max=17, lowest=1, at_least=lambda axes: axes.size("B")),
        values_of_x("tokens and histories", ("uneven", "offset"), ("large", "tiny")),
        pools.SLOTS,
        pools.PADDING,
        pools.UNUSED,
        strides_axis("x"),
        strides_axis("weight"),
        *(strides_axis(name, may_repeat=False) for name in ("states", "slots", "cu_seqlens")),
        strides_axis("bias", **only_with("bias")),
        # If these repeated, other rows of the states would be read, and those hold garbage.
        *(strides_axis(name, may_repeat=False, **only_with(name)) for name in ("has_state", "accepted")),
    ],
    build=build_convolution,
    mutated=["states"],
    tolerance=Custom(_expect, on_copies=False),
    cost=_cost,
    edge_cases=EDGES,
    invalid={
        "weights for twice the channels": lambda given: {"weight": given["weight"].repeat(1, 2)},
        "a window that is longer than the states": lambda given: {
            "weight": given["weight"][:1].repeat(given["states"].shape[1] + 2, 1)
        },
        "cu_seqlens without its leading 0": lambda given: {"cu_seqlens": given["cu_seqlens"][1:]},
    },
    laws=CONVOLUTION_LAWS,
    _details=Details(
        signature="x [T, C], weight [W, C], states [N, L, C], slots [B], cu_seqlens [B+1] -> [T, C]; changes states",
        octave_base={"values.lengths": "mostly_empty", "values.slots": "ends"},
        npu_adapters=["fused_causal_conv1d"],
        models=MODELS,
        workloads=WORKLOADS,
        work=_work,
    ),
)
