from typing import Any

import torch

import ascend_references
from ascend_conformance import Operator
from ascend_conformance._declaration.declaration import Details
from ascend_conformance._model.axes import Choice
from ascend_conformance._model.case import Arguments
from ascend_conformance._model.layouts import strides_axis
from ascend_conformance._model.random import Random
from ascend_conformance._model.values import as_tensor
from ascend_conformance._operators.mhc import _shared as _mhc
from ascend_conformance._oracle.expected import CheckedResult, Expected
from ascend_conformance._oracle.laws import repeat
from ascend_conformance._oracle.tracing.bounds import derive_bounds
from ascend_conformance.tolerances import Custom

_RESULTS = "grad_x", "grad_phi", "grad_alpha", "grad_bias", "grad_gamma"
_PER_TOKEN = "grad_h_in", "grad_h_post", "grad_h_res", "inv_rms", "h_mix", "h_pre", "h_post"


def _build(axes: Any, random: Random) -> Arguments:
    forward = _mhc.build_forward(axes, random)
    results = dict(zip(_mhc.FORWARD_RESULTS, ascend_references.mhc_pre(**forward)))
    arguments = {name: value for name, value in forward.items() if name not in ("bias", "norm_eps")}
    for name, like in (results | {"x_post": forward["x"]}).items():
        if f"grad_{name}" in _PER_TOKEN or (name == "x_post" and axes["grad_x_post"] == "given"):
            noise = (random / name).normal(like.shape) / 2
            arguments[f"grad_{name}"] = as_tensor(1 + noise / 8 if axes["values.x"] == "aligned" else noise, like.dtype)
    return arguments | {name: results[name] for name in _PER_TOKEN[3:]}


def _expect(**given: Any) -> list[Expected]:
    def run_reference() -> dict[str, torch.Tensor]:
        return dict(zip(_RESULTS, ascend_references.mhc_pre_backward(**given)))

    expected = derive_bounds(run_reference, given["x"].dtype, is_fp32_inside=True)
    if "gamma" not in given:
        # The vendor's operator leaves it unwritten.
        expected[-1] = CheckedResult(
            "grad_gamma", expected[-1].value.float(), lambda answers: None, True, optional=True
        )
    return expected


OPERATOR = Operator(
    ascend_references.mhc_pre_backward,
    axes=[
        *_mhc.AXES,
        Choice("grad_x_post", "whether a gradient reaches x by another way", ["none", "given"], option="grad_x_post"),
        strides_axis("grad_x_post", when=lambda axes: axes["grad_x_post"] == "given", option="grad_x_post"),
        *(strides_axis(name, "expanded_all") for name in _PER_TOKEN[:3]),
        *(strides_axis(name, may_repeat=False) for name in _PER_TOKEN[3:]),
    ],
    build=_build,
    tolerance=Custom(_expect),
    cost=_mhc.cost,
    edge_cases=_mhc.edges(
        {"grad_x_post": "given"},
        {"grad_x_post": "given", "gamma": "given", "strides.grad_x_post": "permuted"},
        *({f"strides.{name}": "expanded_all"} for name in _PER_TOKEN[:3]),
        *({f"strides.{name}": "stepped"} for name in _PER_TOKEN[3:]),
    ),
    invalid={
        **_mhc.INVALID,
        "grad_h_in for twice the tokens": lambda given: {"grad_h_in": torch.cat([given["grad_h_in"]] * 2)},
        "grad_h_post for twice the streams": lambda given: {"grad_h_post": torch.cat([given["grad_h_post"]] * 2, -1)},
    },
    laws=[repeat("x")],
    _details=Details(
        signature=f"x, phi, alpha, {', '.join(_PER_TOKEN)} -> grad_x, grad_phi, grad_alpha, grad_bias, grad_gamma",
        octave_base={"n": 1},
        npu_adapters=["mhc_pre_backward", "aclnn_mhc_pre_backward"],
    ),
)
