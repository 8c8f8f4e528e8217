import functools
from typing import Any

import torch

import ascend_references
from ascend_conformance._cases.axes import Choice
from ascend_conformance._cases.case import Arguments
from ascend_conformance._cases.layouts import strides_axis
from ascend_conformance._cases.random import Random
from ascend_conformance._cases.values import as_tensor
from ascend_conformance._judging.balls import Ball
from ascend_conformance._judging.expected import Expected, Satisfying
from ascend_conformance._judging.laws import repeat
from ascend_conformance._operator import Operator
from ascend_conformance._operators import _mhc
from ascend_references._torch.mhc import gate_scales

_PER_TOKEN = "grad_h_in", "grad_h_post", "grad_h_res", "inv_rms", "h_mix", "h_pre", "h_post"


def _build(axes: Any, random: Random) -> Arguments:
    forward = _mhc.build_forward(axes, random)
    results = dict(zip(("h_in", "h_post", "h_res", "inv_rms", "h_mix", "h_pre"), ascend_references.mhc_pre(**forward)))
    arguments = {name: value for name, value in forward.items() if name not in ("bias", "norm_eps")}
    for name, like in (results | {"x_post": forward["x"]}).items():
        if f"grad_{name}" in _PER_TOKEN or (name == "x_post" and axes["grad_x_post"] == "given"):
            noise = (random / name).normal(like.shape) / 2
            arguments[f"grad_{name}"] = as_tensor(1 + noise / 8 if axes["values.x"] == "aligned" else noise, like.dtype)
    return arguments | {name: results[name] for name in _PER_TOKEN[3:]}


def _results(given: dict[str, Any], coarse: _mhc.Coarse) -> dict[str, Ball]:
    (n, width), tokens, one = given["x"].shape[-2:], given["inv_rms"].numel(), Ball.number(1)
    upstream, grad_post, grad_res, r, mix, pre, post = (
        Ball.exact(given[name].reshape(tokens, -1)) for name in _PER_TOKEN
    )
    x, weight = Ball.exact(given["x"].reshape(tokens, -1)), Ball.exact(given.get("gamma", torch.ones(1)).flatten())
    gate, repeated = pre - Ball.number(given["hc_eps"]), upstream.arranged(lambda g: g.repeat(1, n))
    grad_pre = (x * repeated).arranged(lambda p: p.view(tokens, n, width)).sum(2) * gate * (one - gate)
    grad_z = Ball.joined([grad_pre, grad_post * post * (one - post * Ball.number(0.5)), grad_res])
    grad_mix = Ball.exact(gate_scales(given["alpha"], n)) * grad_z * r
    pulled = coarse(grad_mix) @ coarse(Ball.exact(given["phi"]))
    through_norm = (grad_mix * mix).sum(1).arranged(lambda g: g[:, None]) * r * r * Ball.number(1 / (n * width))
    grad_x = (
        pulled * weight - through_norm * x + coarse(pre).arranged(lambda h: h.repeat_interleave(width, 1)) * repeated
    )
    if "grad_x_post" in given:
        grad_x = coarse(grad_x) + Ball.exact(given["grad_x_post"].reshape(tokens, -1))
    terms, segments = (grad_z * r * mix).sum(0), gate_scales(torch.arange(3), n)[:, None] == torch.arange(3)
    return {
        "grad_x": grad_x,
        "grad_phi": coarse(grad_mix).arranged(lambda g: g.T) @ coarse(x * weight),
        "grad_alpha": terms @ Ball.exact(segments),
        "grad_bias": grad_z.sum(0),
        "grad_gamma": (x * pulled).sum(0),
    }


def _expect(**given: Any) -> list[Expected]:
    references = ascend_references.mhc_pre_backward(**given | {"x": given["x"].double()})
    expected: list[Expected] = [*_mhc.bounded(functools.partial(_results, given), given["x"].dtype, references)]
    if "gamma" not in given:
        # The vendor's operator leaves it unwritten.
        expected[-1] = Satisfying("grad_gamma", references[-1].float(), lambda _: None, lambda _: {}, optional=True)
    return expected


OPERATOR = Operator(
    reference=ascend_references.mhc_pre_backward,
    signature=f"x, phi, alpha, {', '.join(_PER_TOKEN)} -> grad_x, grad_phi, grad_alpha, grad_bias, grad_gamma",
    own_axes=[
        *_mhc.AXES,
        Choice("grad_x_post", "whether a gradient reaches x by another way", ["none", "given"], option="grad_x_post"),
        strides_axis("grad_x_post", when=lambda axes: axes["grad_x_post"] == "given", option="grad_x_post"),
        *(strides_axis(name, "expanded_all") for name in _PER_TOKEN[:3]),
        *(strides_axis(name, may_repeat=False) for name in _PER_TOKEN[3:]),
    ],
    build=_build,
    expect=_expect,
    cost=_mhc.cost,
    edges=_mhc.edges(
        {"grad_x_post": "given"},
        {"grad_x_post": "given", "gamma": "given", "strides.grad_x_post": "permuted"},
        *({f"strides.{name}": "expanded_all"} for name in _PER_TOKEN[:3]),
        *({f"strides.{name}": "stepped"} for name in _PER_TOKEN[3:]),
    ),
    octave_base={"n": 1},
    invalid={
        **_mhc.INVALID,
        "grad_h_in for twice the tokens": lambda given: {"grad_h_in": torch.cat([given["grad_h_in"]] * 2)},
        "grad_h_post for twice the streams": lambda given: {"grad_h_post": torch.cat([given["grad_h_post"]] * 2, -1)},
    },
    on_npu=["mhc_pre_backward", "aclnn_mhc_pre_backward"],
    laws=[repeat("x")],
)
