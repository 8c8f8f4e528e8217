import functools
from typing import Any

import torch
from torch import Tensor

import ascend_references
from ascend_conformance._cases.layouts import strides_axis
from ascend_conformance._judging.balls import Ball
from ascend_conformance._judging.expected import FP32_ROUNDOFF, Bounded
from ascend_conformance._judging.laws import repeat
from ascend_conformance._operator import Operator
from ascend_conformance._operators import _mhc
from ascend_references._torch.mhc import gate_scales


def _sigmoid(logits: Ball) -> Ball:
    """Its own error is absolute, as it is when computed from tanh."""
    return logits.through(torch.sigmoid, lambda value: torch.full_like(value, 8 * FP32_ROUNDOFF))


def _results(given: dict[str, Any], coarse: _mhc.Coarse) -> dict[str, Ball]:
    n, width = given["x"].shape[-2:]
    x, phi = Ball.exact(given["x"].reshape(-1, n * width)), Ball.exact(given["phi"].T)
    mean = (x * x).sum(1) * Ball.number(1 / (n * width)) + Ball.number(given["norm_eps"])
    inv_rms = mean.through(torch.rsqrt, lambda value: 8 * FP32_ROUNDOFF * value)
    h_mix = coarse(x * Ball.exact(given.get("gamma", torch.ones(1)).flatten())) @ coarse(phi)
    scales = Ball.exact(gate_scales(given["alpha"], n)) * inv_rms.arranged(lambda r: r[:, None])
    logits = scales * h_mix + Ball.exact(given["bias"])
    h_pre = _sigmoid(logits.arranged(lambda z: z[:, :n])) + Ball.number(given["hc_eps"])
    return {
        "h_in": (coarse(h_pre).arranged(lambda h: h[..., None]) * x.arranged(lambda x: x.view(-1, n, width))).sum(1),
        "h_post": _sigmoid(logits.arranged(lambda z: z[:, n : 2 * n])) * Ball.number(2),
        "h_res": logits.arranged(lambda z: z[:, 2 * n :]),
        "inv_rms": inv_rms,
        "h_mix": h_mix,
        "h_pre": h_pre,
    }


def _expect(**given: Any) -> list[Bounded]:
    references: tuple[Tensor, ...] = ascend_references.mhc_pre(**given | {"x": given["x"].double()})
    return _mhc.bounded(functools.partial(_results, given), given["x"].dtype, references)


OPERATOR = Operator(
    reference=ascend_references.mhc_pre,
    signature="x [T, n, D], phi [n² + 2n, nD], alpha [3], bias -> h_in, h_post, h_res, inv_rms, h_mix, h_pre",
    own_axes=[*_mhc.AXES, _mhc.epsilon_axis("norm_eps", "added to the mean square", "0.25"), strides_axis("bias")],
    build=_mhc.build_forward,
    expect=_expect,
    cost=_mhc.cost,
    edges=_mhc.edges({"norm_eps": "0.25", "strides.bias": "stepped"}),
    octave_base={"n": 1},
    invalid={**_mhc.INVALID, "a bias twice as long": lambda given: {"bias": given["bias"].repeat(2)}},
    on_npu=["mhc_pre", "aclnn_mhc_pre"],
    laws=[repeat("x")],
)
