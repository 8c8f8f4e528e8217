"""The gated delta rule and KDA over whole sequences, as in a prefill."""

from collections.abc import Callable
from dataclasses import replace
from typing import Any

import torch
from torch import Tensor

import ascend_references
from ascend_conformance._declaration.declaration import Details, Operator
from ascend_conformance._model import lengths
from ascend_conformance._model.axes import Choice, Size
from ascend_conformance._model.batches import Batch
from ascend_conformance._model.case import Arguments
from ascend_conformance._model.case_axes import CaseAxes
from ascend_conformance._model.layouts import strides_axis
from ascend_conformance._model.random import Random
from ascend_conformance._model.values import dtype_named
from ascend_conformance._operators._option_axes import only_with
from ascend_conformance._operators._sequences import cut_in_two, pick_below, prefill_and_steps, spans
from ascend_conformance._operators._shared import Edge
from ascend_conformance._operators.delta_rule import _shared as shared
from ascend_conformance._operators.delta_rule._bounds import Tokens, bounded, radii
from ascend_conformance._operators.delta_rule._shared import KDA, KIMI_LINEAR, QWEN3_NEXT
from ascend_conformance._oracle.expected import BoundedResult
from ascend_conformance._oracle.laws import FollowUp, Law, repeat
from ascend_conformance.tolerances import Custom
from ascend_references.internal import delta_rule_tokens

# What it costs to run one head of a sequence, and of a token, whatever the head sizes are.
_SEQUENCE_COST = 4000
_TOKEN_COST = 112
_CHANGED_BY_LAWS = "B", "T", "values.lengths"


def _build(axes: CaseAxes, random: Random) -> Arguments:
    batch, tokens = axes.sizes("B", "T")
    counts = lengths.share_out(tokens, batch, axes.choice("values.lengths"), random / "lengths")
    arguments = shared.build_tokens(axes, tokens, random)
    arguments["cu_seqlens"] = lengths.cumulative(counts)
    arguments["initial_state"] = None
    if axes["initial_state"] != "none":
        dtype = dtype_named(axes.choice("initial_state"))
        arguments["initial_state"] = shared.values_of_size(axes, axes.sizes("B", "Hv", "Dk", "Dv"), dtype, random / "S")
    return arguments


def _expect(
    q: Tensor,
    k: Tensor,
    v: Tensor,
    g: Tensor,
    beta: Tensor,
    cu_seqlens: Tensor,
    scale: float | None = None,
    initial_state: Tensor | None = None,
    normalize: bool = False,
) -> list[BoundedResult]:
    out, final_state = ascend_references.gated_delta_rule(
        q, k, v.double(), g, beta, cu_seqlens, scale=scale, initial_state=initial_state, normalize=normalize
    )
    tokens = Tokens(*delta_rule_tokens(q, k, v, g, beta, scale, normalize))
    sequences = spans(cu_seqlens)
    radius = radii(
        tokens, sequences, torch.zeros_like(final_state) if initial_state is None else initial_state, q.dtype
    )
    return [
        replace(bounded("out", out, v.dtype, radius.out), gain_limit=torch.finfo(v.dtype).eps),
        bounded("final_state", final_state, torch.float32, radius.states + radius.decay_share * final_state.abs()),
    ]


def _cost(axes: CaseAxes) -> int:
    batch, tokens, heads, key_width, value_width = axes.sizes("B", "T", "Hv", "Dk", "Dv")
    state = key_width * value_width
    per_token = _TOKEN_COST + key_width + value_width + state // 128
    return heads * (batch * state + min(batch, tokens) * _SEQUENCE_COST + tokens * per_token)


def _work(**given: Any) -> tuple[int, int]:
    """Counts the operations and the bytes of a call, for `bench`."""
    operations, moved = shared.work_on_tokens(given)
    state_elements = (len(given["cu_seqlens"]) - 1) * given["v"].shape[1:].numel() * given["q"].shape[2]
    loaded = 0 if given["initial_state"] is None else given["initial_state"].nbytes
    return operations, moved + loaded + 4 * state_elements


def _alone(given: Arguments, random: Random) -> FollowUp | None:
    """Runs one sequence by itself, unless it is empty."""
    counts = given["cu_seqlens"].diff()
    number = pick_below(len(counts), random)
    if not counts[number]:
        return None
    sequence = slice(number, number + 1)
    tokens = spans(given["cu_seqlens"])[number]
    call = shared.on_tokens(given, tokens, counts[sequence])
    if given["initial_state"] is not None:
        call["initial_state"] = given["initial_state"][sequence]
    return FollowUp([call], lambda result_number, result: result[sequence if result_number else tokens])


def _in_pieces(given: Arguments, pieces: list[Tensor]) -> FollowUp | None:
    """Makes a call for each of `pieces`, which gives every sequence's number of tokens, and carries the states over."""
    pieces = [piece for piece in pieces if piece.any()]
    if len(pieces) < 2:
        return None

    def chain(run: Callable[..., Any]) -> tuple[object, Arguments]:
        starts = given["cu_seqlens"][:-1].long()
        out = torch.empty_like(given["v"])
        states = torch.zeros(len(starts), out.shape[1], given["q"].shape[2], out.shape[2])
        if given["initial_state"] is not None:
            states.copy_(given["initial_state"])
        for counts in pieces:
            is_running = counts > 0
            places = torch.cat([start + torch.arange(count) for start, count in zip(starts.tolist(), counts.tolist())])
            call = shared.on_tokens(given, places, counts[is_running])
            out[places], states[is_running] = run(**call | {"initial_state": states[is_running]})
            starts = starts + counts
        return (out, states), given

    return FollowUp([], chain=chain)


def _cut(given: Arguments, random: Random) -> FollowUp | None:
    """Cuts each sequence that has several tokens in two."""
    return _in_pieces(given, cut_in_two(given["cu_seqlens"], random))


def _steps(given: Arguments, random: Random) -> FollowUp | None:
    """Runs the last few tokens of each sequence one at a time, as decoding does after a prefill."""
    return _in_pieces(given, prefill_and_steps(given["cu_seqlens"]))


def _carrying(name: str, change: str, vary: Callable[[Arguments, Random], FollowUp | None]) -> Law:
    """Makes a law whose calls hand the state on."""
    return Law(
        name, change, vary, _CHANGED_BY_LAWS, lambda axes: axes.size("T") > 1, needs={"initial_state": "float32"}
    )


_PLAIN: Edge = {"B": 2, "T": 12, "Hk": 1, "Hv": 2, "Dk": 16, "Dv": 16, "values.lengths": "ragged"}
_STATE: Edge = {"initial_state": "float32"}
_ONE: Edge = {"B": 1, "Hv": 1}
_CHANGES: list[Edge] = [
    *(_STATE | change for change in shared.EDGES),
    # No state at first, the smallest case, and no tokens.
    {"B": 3, "values.lengths": "empty_between"},
    _ONE | {"T": 1, "Dk": 1, "Dv": 1},
    {"B": 0, "T": 0},
    _STATE | {"T": 0, "values.lengths": "empty_first"},
    # Sequences that end at the edge of a chunk or beside it. The second starts where no chunk of the batch does.
    *(_STATE | Edge({"Hv": 1, "T": 2 * length, "values.lengths": "even"}) for length in (1, 16, 17, 63, 64, 65, 129)),
    *({"T": 2 * length, "Dv": 8, "values.lengths": "even", "dtype": "float16", **KDA} for length in (64, 65)),
    {"B": 4, "T": 200, "Hk": 2, "Hv": 4, "Dk": 20, "Dv": 12, "dtype": "float16", "initial_state": "bfloat16"},
    _STATE | {"B": 4, "T": 140, "Hv": 1, "values.lengths": "empty_between"},
    _STATE | {"B": 25, "T": 90, "Hv": 1, "values.lengths": "one_long"},
    # Several chunks together with several tiles of the state.
    *(_ONE | _STATE | {"T": 70, "Dk": 130, "Dv": 130, "gate": gate} for gate in ("per_head", "per_row")),
    # A state that is rounded, and gates that overflow exp or drown the later ones in a running sum.
    *(
        _ONE | _STATE | {"T": 140, "values.g": recipe, "gate": gate, "dtype": dtype}
        for recipe in ("faint", "strong", "resets")
        for gate, dtype in (("per_head", "bfloat16"), ("per_head", "float16"), ("per_row", "bfloat16"))
    ),
    # Keys that are alike, on which a triangular inverse that is cut short or unstable fails.
    *(
        _ONE | Edge({"T": 140, "values.k": keys, "values.g": "no_decay", "dtype": "float16", "gate": gate})
        for keys, gate in (("correlated", "per_head"), ("correlated", "per_row"), ("recurring", "per_head"))
    ),
    _ONE | {"T": 140, "values.k": "correlated"},
    # Strides of the state.
    *(_STATE | {"strides.initial_state": layout} for layout in ("transposed", "padded", "expanded", "far")),
    # The laws.
    {"T": 150, "Hv": 1, "law": "cut"},
    _STATE | {"T": 40, "Hv": 1, "Dv": 8, "values.g": "faint", "law": "steps", **KDA},
    # A long sequence, and more heads in all than a grid may have programs.
    _ONE | _STATE | {"T": 1025, "Dk": 8, "Dv": 8, "values.g": "faint"},
    {"B": 4099, "T": 2, "Hv": 16, "Dk": 1, "Dv": 1, "values.lengths": "empty_first"},
]
_PREFILL: Edge = {"values.lengths": "ragged", **_STATE}

OPERATOR = Operator(
    ascend_references.gated_delta_rule,
    axes=[
        *shared.AXES,
        Choice(
            "initial_state",
            "its dtype, if it is given",
            ["none", ("float32", "bfloat16")],
            {"float32": 6},
            option="initial_state",
        ),
        strides_axis("initial_state", **only_with("initial_state")),
        Choice(
            "values.lengths",
            "how tokens are shared among sequences",
            ["even", ("ragged", "one_long"), lengths.EMPTY],
            {"ragged": 16},
        ),
        Size("B", "sequences", typical_max=5),
        Size(
            "T",
            "tokens in all",
            typical_max=513,
            at_least=lambda axes: 0 if lengths.may_be_empty(axes) else axes.size("B"),
            must_equal=lambda axes, unsupported: "B" if axes["B"] == 0 else None,
        ),
    ],
    build=_build,
    tolerance=Custom(_expect),
    cost=_cost,
    edge_cases=[_PLAIN | change for change in _CHANGES],
    invalid=shared.INVALID,
    laws=[
        repeat("v"),
        Law("alone", "its sequence is run alone", _alone, _CHANGED_BY_LAWS, lambda axes: axes.size("B") > 1),
        _carrying("cut", "the sequences are cut and their states carried over", _cut),
        _carrying("steps", "the last tokens are run one at a time", _steps),
    ],
    _details=Details(
        signature="q [T, Hk, Dk], k, v [T, Hv, Dv], g [T, Hv] or [T, Hv, Dk], beta [T, Hv], cu_seqlens [B + 1]"
        " -> out [T, Hv, Dv], final_state [B, Hv, Dk, Dv]",
        batch=Batch(
            count="B",
            totals=["T"],
            elements="T*Hv*Dv",
            tensors=dict.fromkeys(["q", "k", "v", "g", "beta", "initial_state"], 0),
            cumulative=["cu_seqlens"],
            item={"dtype": "bfloat16", "Hk": 8, "Hv": 8, "Dk": 128, "Dv": 128, "T": 257},
        ),
        octave_base={"B": 1, "Hk": 1, "Hv": 1, "values.lengths": "empty_first", **_STATE},
        npu_adapters=["chunk_gated_delta_rule"],
        models=[
            _PREFILL | QWEN3_NEXT | {"B": 2, "T": 200},
            _PREFILL | KIMI_LINEAR | {"B": 2, "T": 140, "values.k": "correlated"},
            # More rows of q than a grid may have programs.
            {"B": 1, "T": 1025, "Hk": 64, "Hv": 64, "Dk": 2, "Dv": 2, "normalize": "True"},
        ],
        resampled_axes=("T", "values.k", "values.g", "values.lengths", "law"),
        workloads={
            "Qwen3-Next prefill": _PREFILL | QWEN3_NEXT | {"B": 4, "T": 8192},
            "Kimi Linear prefill": _PREFILL | KIMI_LINEAR | {"B": 4, "T": 4096},
        },
        work=_work,
    ),
)
