"""Operators that use each part of the declaration, with right and wrong implementations."""

import torch

from ascend_conformance import Choice, Input, Operator, Size, operator, tolerances

SMALL = "T=1..9 S=1..20 D=1..9"


@operator(
    {"state": Input("S D", mutated=True), "x": "T D", "rows": Input("T", "int64", 0, "S", unique=True)}, sizes=SMALL
)
def decay_rows(state, x, rows):
    state[rows] = (0.9 * state[rows].float() + x.float()).to(state.dtype)
    return state


def decay_rows_in_steps(state, x, rows):
    for row, new in zip(rows.tolist(), x):
        state[row] = torch.add(new.double(), state[row].double(), alpha=0.9)


def decay_rows_in_a_copy(state, x, rows):
    return decay_rows(state.clone(), x, rows)


def decay_rows_touching_the_rest(state, x, rows):
    """Changes nothing but the sign of zeros in the other rows."""
    decay_rows(state, x, rows).add_(0.0)


def decay_rows_spoiling_an_input(state, x, rows):
    decay_rows(state, x, rows)
    x.zero_()


@operator({"cache": "S D", "new": "1 D"}, sizes="S=1..9 D=1..9")
def undeclared_write(cache, new):
    cache[:1] = new
    return cache


def undeclared_write_in_a_copy(cache, new):
    return torch.cat([new, cache[1:]])


@operator({"x": "T D"}, sizes="T=1..9 D=1..9")
def with_scratch(x):
    x *= 2
    return x + 1


def with_scratch_untouched(x):
    return (x.float() * 2 + 1).to(x.dtype)


def _is_a_top_k(places, scores, k):
    chosen = scores.gather(-1, places)
    assert chosen.equal(scores.topk(min(k, scores.shape[1])).values), "they are not the largest, in order"
    assert (places.sort().values.diff() > 0).all(), "a place is named twice"


@operator({"scores": Input("T S", "int8", 0, 4)}, options={"k": [2, 5]}, sizes="T=1..9 S=1..20", check=_is_a_top_k)
def top_k(scores, k):
    return scores.sort(descending=True, stable=True).indices[:, :k]


def top_k_last_of_equals(scores, k):
    return scores.shape[1] - 1 - top_k(scores.flip(1), k)


def top_k_repeating(scores, k):
    places = top_k(scores, k)
    return torch.where(scores.gather(-1, places) == scores.amax(-1, keepdim=True), places[:, :1], places)


def top_k_from_one(scores, k):
    return top_k(scores, k) + 1


@operator(
    {
        "cache": "pages P",
        "table": Input("B W", "int32", 0, "pages", lengths="lengths", page_size="P", padding=-1),
        "lengths": Input("B", "int32", 0, "W*P+1"),
    },
    sizes="pages=1..40 P=1..4 B=1..4 W=1..4",
)
def paged_sum(cache, table, lengths):
    used = table[table >= 0]
    assert len(used.unique()) == len(used) == (-(-lengths // cache.shape[1])).sum()
    assert (used < len(cache)).all()
    is_live = torch.arange(table.shape[1] * cache.shape[1]) < lengths[:, None]
    return torch.where(is_live, cache[table.long()].flatten(1).float(), 0).sum(-1)


def paged_sum_of_whole_pages(cache, table, lengths):
    return torch.where(table[..., None] >= 0, cache[table.long()].float(), 0).sum((1, 2))


def halves(run, x):
    if len(x) < 2:
        raise NotImplementedError
    return torch.cat([run(x[:1]), run(x[1:])])


halves.varies = "T"


def _negate(x):
    return -x


negate = Operator(
    _negate,
    {"x": "T D"},
    sizes="T=2..9 D=1..9",
    tolerance=tolerances.Exact(),
    laws=[halves],
    invalid={"x with one axis": lambda given: {"x": given["x"][0]}},
    axes=[Size("D", "columns", typical_max=9, lowest=1), Choice("sign", "of x", ["any", "positive"])],
    build=lambda axes, random: {"x": torch.ones(axes["T"], axes["D"])} if axes["sign"] == "positive" else {},
    edge_cases=[{"T": 7, "D": 3, "sign": "positive"}],
)


def negate_rows(x):
    _, _ = x.shape
    return -x


def negate_except_one_row(x):
    return negate_rows(x) if len(x) > 1 else x


def negate_except_at_the_edge(x):
    return x if x.shape == (7, 3) and (x == 1).all() else negate_rows(x)


def _expect_doubled(x):
    return [tolerances.ExactResult("x", x.mul_(2))]


@operator({"x": Input("T D", mutated=True)}, sizes="T=1..9 D=1..9", tolerance=tolerances.Custom(_expect_doubled))
def double_in_place(x):
    x.mul_(2)


def double_in_a_copy(x):
    x.mul(2)


@operator({"x": Input("T D", mutated=True)}, sizes="T=1..9 D=1..9", tolerance=tolerances.Custom(lambda x: []))
def double_unjudged(x):
    x.mul_(2)
