"""Declared operators, each with correct kernels that take other steps than its reference, and with faulty ones."""

import torch
import torch.nn.functional as F

from ascend_conformance import Input, operator

_CHUNK = 16


@operator({"q": "T D", "k": "T D", "v": "T E", "beta": Input("T", low=0, high=1)}, sizes="T=1..200 D=16,64 E=16")
def delta_rule(q, k, v, beta):
    keys, state, out = F.normalize(k.float(), dim=-1), torch.zeros(k.shape[1], v.shape[1]), []
    for query, key, value, rate in zip(q.float(), keys, v.float(), beta.float()):
        state = state + torch.outer(key, rate * (value - key @ state))
        out.append(query @ state)
    return (torch.stack(out) / 64).to(q.dtype)


def delta_rule_in_chunks(q, k, v, beta, kept=1.0):
    """Solves each chunk at once, with the operands of every matrix product in the input's dtype."""

    def product(left, right):
        return left.to(q.dtype).float() @ right.to(q.dtype).float()

    state, out = torch.zeros(k.shape[1], v.shape[1]), []
    chunks = (x.split(_CHUNK) for x in (q, F.normalize(k.float(), dim=-1), v, beta.float()[:, None]))
    for queries, keys, values, rates in zip(*chunks):
        identity = torch.eye(len(keys))
        inverse = torch.linalg.inv(identity + product(rates * keys, keys.T).tril(-1))
        updates = product(inverse, rates * values) - product(product(inverse, rates * keys), state)
        out.append(product(queries, state) + product(product(queries, keys.T).tril(), updates))
        state = kept * state + product(keys.T, updates)
    return (torch.cat(out) / 64).to(q.dtype)


def delta_rule_losing_its_state(q, k, v, beta):
    return delta_rule_in_chunks(q, k, v, beta, kept=0.75)


def delta_rule_constant_late(q, k, v, beta):
    return delta_rule(q, k, v, beta).index_fill(0, torch.arange(min(128, len(q)), len(q)), 1)


@operator({"x": "M N", "weight": "N"}, sizes="M=1..64 N=1..512")
def rms_norm(x, weight):
    wide = x.float()
    return (wide * torch.rsqrt(wide.square().mean(-1, keepdim=True) + 1e-6) * weight.float()).to(x.dtype)


def rms_norm_in_half(x, weight):
    factor = torch.rsqrt(x.float().square().mean(-1, keepdim=True) + 1e-6).to(x.dtype)
    return x * factor * weight


def rms_norm_too_large(x, weight):
    return (rms_norm(x.float(), weight) * 1.01).to(x.dtype)


def rms_norm_too_high(x, weight):
    return (rms_norm(x.float(), weight) + 0.008 * weight.float().abs()).to(x.dtype)


@operator({"q": "H D", "k": "N D", "v": "N D"}, sizes="H=1..16 D=16,128 N=1..300")
def attend(q, k, v):
    return ((q.float() @ k.float().T * q.shape[1] ** -0.5).softmax(-1) @ v.float()).to(q.dtype)


def attend_online(q, k, v, last=None):
    peak, total, sums = torch.full((len(q), 1), -torch.inf), 0, 0
    for keys, values in zip(k[:last].split(32), v[:last].split(32)):
        scores = q.float() @ keys.float().T * (q.shape[1] ** -0.5 * 1.4426950408889634)
        new_peak = peak.maximum(scores.amax(-1, keepdim=True))
        weights, fade, peak = (scores - new_peak).exp2(), (peak - new_peak).exp2(), new_peak
        total = total * fade + weights.sum(-1, keepdim=True)
        sums = sums * fade + weights.to(q.dtype).float() @ values.float()
    return (sums / total).to(q.dtype)


def attend_without_the_last_key(q, k, v):
    return attend_online(q, k, v, -1 if len(k) > 64 else None)


@operator({"x": "M N"}, sizes="M=1..8 N=1..512")
def suffix_sums(x):
    return x.float().flip(-1).cumsum(-1).flip(-1).to(x.dtype)


def suffix_sums_from_the_total(x):
    wide = x.float()
    return (wide.sum(-1, keepdim=True) - wide.cumsum(-1) + wide).to(x.dtype)


def suffix_sums_exclusive(x):
    return suffix_sums(x) - x


@operator({"x": "T D", "angles": Input("T", "int32", 0, 4096)}, sizes="T=1..16 D=64")
def turn(x, angles, base=10_000.0):
    turns = angles[:, None] * base ** -(torch.arange(x.shape[1]) / x.shape[1])
    return (x.float() * turns.cos()).to(x.dtype)


def turn_with_a_half_table(x, angles):
    return x * turn(torch.ones(x.shape), angles).to(x.dtype)


def turn_from_another_base(x, angles):
    return turn(x, angles, 10_030.0)


@operator({"scores": "T E", "x": "E D"}, sizes="T=1..64 E=2..16 D=1..8")
def route(scores, x):
    """Each token takes the row of its best expert. Among equal scores, any is right."""
    return x[scores.float().argmax(-1)]


def route_to_the_last_of_equals(scores, x):
    return route(scores.flip(1), x.flip(0))


def route_to_the_worst(scores, x):
    return route(-scores, x)


@operator({"x": "T D"})
def decay(x):
    state, out = torch.zeros(x.shape[1]), []
    for row in x.float():
        state = 0.9 * state + row
        out.append(state)
    return torch.stack(out).to(x.dtype)
