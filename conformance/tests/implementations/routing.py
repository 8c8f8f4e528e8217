"""Operators with ties, with a check of their own or with writes in place, and kernels for them."""

import torch

from ascend_conformance import Input, operator

LOGITS = {"logits": "T E"}
SMALL = "T=1..9 E=4..64"


def _gate(logits, k):
    weights = logits.float().softmax(-1)
    kept = weights * (weights >= weights.topk(k).values[:, -1:])
    return (kept / kept.sum(-1, keepdim=True)).to(logits.dtype)


@operator(LOGITS, sizes="T=1..9 E=64..256:64")
def gate(logits):
    return _gate(logits, 4)


def gate_from_logits(logits):
    hidden = logits < logits.topk(4).values[:, -1:]
    return logits.float().masked_fill(hidden, -torch.inf).softmax(-1).to(logits.dtype)


def gate_one_short(logits):
    return _gate(logits, 3)


def _top_two(logits):
    values, places = logits.float().topk(2)
    return values.softmax(-1), places


def _are_top_places(results, logits):
    assert logits.gather(1, results[1]).equal(logits.topk(2).values)


@operator(LOGITS, sizes=SMALL, results=["weights", "ids"], check=_are_top_places, bound=lambda logits: (1e-3, 0))
def route(logits):
    return _top_two(logits)


@operator(LOGITS, sizes=SMALL, results=["weights", "ids"], check=_are_top_places)
def route_without_a_bound(logits):
    return _top_two(logits)


def route_with_even_weights(logits):
    return torch.full((len(logits), 2), 0.5), _top_two(logits)[1]


def _is_best_token(results, logits):
    scaled, token = results
    assert scaled.gather(1, token[:, None]).equal(scaled.amax(-1, keepdim=True))


@operator({"logits": Input("T E", mutated=True)}, sizes=SMALL, results=["negated", "token"], check=_is_best_token)
def sample(logits):
    return logits.neg_(), logits.argmax(-1)


def sample_returning_the_token(logits):
    return None, sample(logits)[1]


def sample_the_worst(logits):
    return None, logits.neg_().argmin(-1)


def _is_argmax(token, logits):
    assert logits.gather(1, token[:, None]).equal(logits.amax(-1, keepdim=True))


def mirrored(run, logits):
    return logits.shape[1] - 1 - run(logits.flip(1))


def negated(run, logits):
    return run(-logits)


@operator(LOGITS, sizes=SMALL, check=_is_argmax, laws=[mirrored])
def argmax_with_a_true_law(logits):
    return logits.argmax(-1)


@operator(LOGITS, sizes=SMALL, check=_is_argmax, laws=[negated])
def argmax_with_a_false_law(logits):
    return logits.argmax(-1)


@operator(LOGITS, sizes="T=1..9 E=2..2048")
def argmax(logits):
    return logits.argmax(-1)


def argmax_last_of_equals(logits):
    return mirrored(argmax, logits)


def argmax_without_the_last(logits):
    return logits[:, :-1].argmax(-1)


@operator({"experts": Input("N", "int32", low=0, high=8)}, sizes="N=1..64", dtypes=["float32"])
def by_expert(experts):
    return experts.argsort(stable=True)


def by_expert_in_reverse(experts):
    return len(experts) - 1 - by_expert(experts.flip(0))


def _normed(x, lost_columns=0):
    x = x.float()
    return x * (x.square().sum(-1, keepdim=True) / (x.shape[-1] - lost_columns) + 1e-6).rsqrt()


@operator({"x": Input("T D", mutated=True), "weight": "D"}, sizes="T=1..9 D=1..64")
def norm_in_place(x, weight):
    x.copy_(_normed(x) * (1 + weight.float()))


def norm_in_place_by_adding(x, weight):
    """Gives 0 where the reference gives -0."""
    x.copy_(_normed(x) * (1 + weight.float()) + 0.0)


@operator(
    {"keys": "T D", "cache": Input("S D", mutated=True), "slots": Input("T", "int64", 0, "S", unique=True)},
    sizes="T=64..128 D=48 S=2048",
    dtypes=["bfloat16"],
)
def norm_into_a_cache(keys, cache, slots):
    cache[slots] = _normed(keys).to(cache.dtype)


def norm_into_a_cache_one_percent_low(keys, cache, slots):
    cache[slots] = _normed(keys, lost_columns=1).to(cache.dtype)
