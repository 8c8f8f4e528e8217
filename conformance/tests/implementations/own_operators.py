"""Operators as users would declare them, each with another correct version and with faulty ones."""

import torch
import torch.nn.functional as F

from ascend_conformance import Input, operator


@operator({"x": "T H D", "positions": Input("T", "int32", 0, 4096)}, options={"base": [500_000.0]}, sizes="D=2..128:2")
def rope(x, positions, base=10_000.0):
    angles = positions[:, None, None] * base ** -(torch.arange(0, x.shape[-1], 2) / x.shape[-1])
    left, right = x.float().chunk(2, -1)
    return torch.cat([left * angles.cos() - right * angles.sin(), right * angles.cos() + left * angles.sin()], -1).to(
        x.dtype
    )


def rope_by_complex(x, positions, base=10_000.0, sign=1):
    rates = torch.exp(-torch.arange(0, x.shape[-1], 2) / x.shape[-1] * torch.tensor(base).log())
    turned = torch.complex(*x.float().chunk(2, -1)) * torch.exp(sign * 1j * positions[:, None, None] * rates)
    return torch.cat([turned.real, turned.imag], -1).to(x.dtype)


def rope_backwards(x, positions):
    return rope_by_complex(x, positions, sign=-1)


@operator({"x": "M N", "weight": "N", "bias": "N"}, sizes="N=2..")
def layer_norm(x, weight, bias):
    return F.layer_norm(x, x.shape[-1:], weight, bias), x.float().mean(-1)


def layer_norm_in_steps(x, weight, bias, mean_of=lambda x: x.flip(-1).sum(-1, keepdim=True) / x.shape[-1]):
    centred = x.float() - (mean := mean_of(x.float()))
    return (centred / (mean_of(centred**2) + 1e-5).sqrt() * weight + bias).to(x.dtype), mean[:, 0]


def layer_norm_without_the_last(x, weight, bias):
    return layer_norm_in_steps(x, weight, bias, lambda x: x[:, :4096].sum(-1, keepdim=True) / x.shape[-1])


def layer_norm_summed_in_half(x, weight, bias):
    def mean_of(values):
        total = 0
        for tile in values.split(8, -1):
            total = (total + tile.sum(-1, keepdim=True)).to(x.dtype)
        return total.float() / x.shape[-1]

    return layer_norm_in_steps(x, weight, bias, mean_of)


layer_norm_summed_in_half.only = "N=2..8193 dtype=bfloat16 values.x=offset"


@operator({"x": "M K", "gate": "K N", "up": "K N"}, dtypes=["bfloat16", torch.float32])
def swiglu(x, gate, up):
    return F.silu(x @ gate) * (x @ up)


def swiglu_in_fp32(x, gate, up, activation=torch.sigmoid):
    gated, plain = (x.float() @ torch.cat([gate, up], 1).float()).chunk(2, -1)
    return (gated * activation(gated) * plain).to(x.dtype)


def swiglu_with_gelu(x, gate, up):
    return swiglu_in_fp32(x, gate, up, lambda gated: torch.sigmoid(1.702 * gated))


@operator({"x": "H S S"}, sizes="S=1..200")
def causal_softmax(x):
    scores = x.clone()
    scores[:, torch.ones(x.shape[1:], dtype=torch.bool).triu(1)] = -torch.inf
    return scores.softmax(-1)


def causal_softmax_in_steps(x, diagonal=1):
    scores = x.float() + torch.full(x.shape[1:], -torch.inf).triu(diagonal)
    weights = torch.exp2((scores - scores.amax(-1, keepdim=True)) * 1.4426950408889634)
    return (weights * (1 / weights.sum(-1, keepdim=True))).to(x.dtype)


def causal_softmax_one_too_far(x):
    return causal_softmax_in_steps(x, 2)


@operator({"x": "M N"})
def quantise(x):
    scale = x.float().abs().amax(-1, keepdim=True).clamp(min=1e-8) / 127
    return (x.float() / scale).round().to(torch.int8), scale


def quantise_by_reciprocal(x, to_integer=torch.round):
    peak = x.float().abs().amax(-1, keepdim=True).clamp(min=1e-8)
    return to_integer(x.float() * (127 / peak)).to(torch.int8), peak * (1 / 127)


def quantise_truncating(x):
    return quantise_by_reciprocal(x, torch.trunc)


@operator({"table": "R C", "rows": Input("M", "int64", 0, "R")})
def embed(table, rows):
    return table[rows]


def embed_by_selecting(table, rows):
    return table.index_select(0, rows)


def embed_through_half(table, rows):
    return table[rows].half().to(table.dtype)


@operator({"x": "N"})
def spectrum(x):
    return torch.fft.fft(x.float()).real


@operator({"x": "N"}, bound=lambda x: 1e-5 * x.abs().sum())
def bounded_spectrum(x):
    return torch.fft.fft(x.double()).real.float()


@operator({"x": "T H D", "positions": Input("T", "int32", 0, 4096)}, sizes="D=2..128:2")
def turn(x, positions):
    angles = positions[:, None, None] * 10_000.0 ** -torch.linspace(0, 1, x.shape[-1] // 2)
    pairs = torch.view_as_complex(x.float().clone(memory_format=torch.contiguous_format).unflatten(-1, (-1, 2)))
    return torch.view_as_real(pairs * torch.polar(torch.ones_like(angles), angles)).flatten(-2).to(x.dtype)


def turn_in_fp64(x, positions, sign=1):
    angles = sign * positions[:, None, None] * 10_000.0 ** -torch.linspace(0, 1, x.shape[-1] // 2, dtype=torch.float64)
    even, odd = x[..., ::2].double(), x[..., 1::2].double()
    turned = even * angles.cos() - odd * angles.sin(), odd * angles.cos() + even * angles.sin()
    return torch.stack(turned, -1).flatten(-2).to(x.dtype)


def turn_backwards(x, positions):
    return turn_in_fp64(x, positions, -1)


@operator({"x": "M N"})
def relu(x):
    return x.relu()


def relu_with_other_zeros(x):
    return x * (x > 0)


def relu_leaking(x):
    return torch.where(x > 0, x, x / 1024)


@operator({"x": Input("M N", low=0.09, high=0.11)})
def count(x):
    return (x > 0.1).sum(-1), (x >= 0.1).to(x.dtype), torch.linalg.vector_norm(x, -torch.inf, dtype=torch.float32)


def count_in_fp32(x, limit=0.1):
    assert ((x.double() >= 0.09) & (x.double() < 0.11)).all()
    return (x.float() > limit).sum(-1), (x.float() >= limit).to(x.dtype), x.float().min()


def count_too_few(x):
    return count_in_fp32(x, 0.101)


@operator({"x": "N"})
def through_numpy(x):
    return torch.from_numpy(x.float().numpy().cumsum())


@operator({"x": "N"})
def conjugated(x):
    return (torch.complex(x.float(), x.float()).conj() * 1j).real
