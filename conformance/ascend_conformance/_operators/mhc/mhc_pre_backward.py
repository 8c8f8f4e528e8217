"""The gradients of `mhc_pre`."""

import torch
from torch import Tensor

import ascend_references
from ascend_conformance._declaration.declaration import Details, Operator
from ascend_conformance._model.axes import Choice
from ascend_conformance._model.batches import Batch
from ascend_conformance._model.case import Arguments
from ascend_conformance._model.case_axes import CaseAxes
from ascend_conformance._model.layouts import strides_axis
from ascend_conformance._model.random import Random
from ascend_conformance._model.values import as_tensor
from ascend_conformance._operators._option_axes import only_with
from ascend_conformance._operators._shared import Edge
from ascend_conformance._operators.mhc import _shared as shared
from ascend_conformance._oracle.expected import CheckedResult, Expected
from ascend_conformance._oracle.laws import repeat
from ascend_conformance._oracle.tracing.bounds import derive_bounds
from ascend_conformance.tolerances import Custom

_RESULTS = ("grad_x", "grad_phi", "grad_alpha", "grad_bias", "grad_gamma")
_UPSTREAM = ("grad_h_in", "grad_h_post", "grad_h_res")
# The results of the forward pass that the backward pass is given.
_SAVED = ("inv_rms", "h_mix", "h_pre", "h_post")


def _gradient_of(name: str, like: Tensor, axes: CaseAxes, random: Random) -> Tensor:
    noise = (random / name).normal(like.shape) / 2
    if axes["values.x"] == "aligned":
        # Terms of one sign stall an accumulator in half precision.
        noise = 1 + noise / 8
    return as_tensor(noise, like.dtype)


def _build(axes: CaseAxes, random: Random) -> Arguments:
    forward = shared.build_forward(axes, random)
    results = dict(zip(shared.FORWARD_RESULTS, ascend_references.mhc_pre(**forward)))
    arguments = {name: value for name, value in forward.items() if name not in ("bias", "norm_eps")}
    for name in ("h_in", "h_post", "h_res"):
        arguments[f"grad_{name}"] = _gradient_of(name, results[name], axes, random)
    if axes["grad_x_post"] == "given":
        arguments["grad_x_post"] = _gradient_of("x_post", forward["x"], axes, random)
    return arguments | {name: results[name] for name in _SAVED}


def _expect(x: Tensor, **others: Tensor | float) -> list[Expected]:
    """Derives the bounds as `Derived` does, but accepts any grad_gamma where there is no gamma."""
    arguments: Arguments = {"x": x, **others}

    def run_reference() -> dict[str, Tensor]:
        return dict(zip(_RESULTS, ascend_references.mhc_pre_backward(**arguments)))

    *expected, grad_gamma = derive_bounds(run_reference, x.dtype, is_fp32_inside=True)
    if "gamma" not in arguments:
        # The vendor's operator leaves it unwritten.
        value = grad_gamma.value.float()
        return [*expected, CheckedResult("grad_gamma", value, lambda answers: None, is_trivial=True, optional=True)]
    return [*expected, grad_gamma]


OPERATOR = Operator(
    ascend_references.mhc_pre_backward,
    axes=[
        *shared.AXES,
        Choice("grad_x_post", "whether a gradient reaches x by another way", ["none", "given"], option="grad_x_post"),
        strides_axis("grad_x_post", **only_with("grad_x_post")),
        *(strides_axis(name, "expanded_all") for name in _UPSTREAM),
        *(strides_axis(name, may_repeat=False) for name in _SAVED),
    ],
    build=_build,
    tolerance=Custom(_expect),
    cost=shared.cost,
    edge_cases=shared.edges(
        # A gradient that reaches x by another way.
        {"grad_x_post": "given"},
        {"grad_x_post": "given", "gamma": "given", "strides.grad_x_post": "permuted"},
        # Strides. The gradient of a sum is expanded along every axis.
        *(Edge({f"strides.{name}": "expanded_all"}) for name in _UPSTREAM),
        *(Edge({f"strides.{name}": "stepped"}) for name in _SAVED),
    ),
    invalid={
        **shared.INVALID,
        "grad_h_in for twice the tokens": lambda given: {"grad_h_in": torch.cat([given["grad_h_in"]] * 2)},
        "grad_h_post for twice the streams": lambda given: {"grad_h_post": torch.cat([given["grad_h_post"]] * 2, -1)},
    },
    laws=[repeat("x")],
    _details=Details(
        signature=f"x, phi, alpha, {', '.join(_UPSTREAM + _SAVED)} -> {', '.join(_RESULTS)}",
        batch=Batch(
            count="T",
            elements="T*n*D",
            tensors=dict.fromkeys(["x", *_UPSTREAM, *_SAVED], 0),
            item={"dtype": "bfloat16", "n": 4, "D": 1024},
        ),
        octave_base={"n": 1},
        npu_adapters=["mhc_pre_backward", "aclnn_mhc_pre_backward"],
    ),
)
