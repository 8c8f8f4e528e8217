"""Latent attention, its sparse form and the indexer: the cases reach their faults, and right answers pass."""

import pytest
import torch
from msgspec.structs import replace

import ascend_references
from ascend_conformance._generation.space import Space
from ascend_conformance._model.values import Sparse
from ascend_conformance._operators import OPERATORS
from ascend_conformance._oracle.judge import judge

LATENT = ["mla_attention", "sparse_attention", "lightning_indexer"]


def kinds(result, severity="error"):
    return {finding.kind for finding in result.findings if finding.severity == severity} - {"missing-refusal"}


@pytest.mark.parametrize("operator", LATENT)
@pytest.mark.sweep
def test_plain_torch_passes_within_the_tight_bound(check, operator):
    result = check(operator, f"latent_in_torch.py:{operator}", cases=150)
    assert (result.verdict, kinds(result, "warning") - {"unstable-bits"}) == ("pass", set())


FAULTS = {
    "mla_attention": "leaky nan_rows own_scale rope_of_one_page",
    "sparse_attention": "padding_as_key_0 key_0_as_padding leaky always_causal whole_blocks nan_rows no_sink_in_lse "
    "only_as_many_as_visible 2047_entries short_positions",
    "lightning_indexer": "leaky always_causal padding_of_0 weights_before_relu finite_fill sorted_bits tie_breaker "
    "unsorted_short_rows repeats_among_ties",
}


@pytest.mark.parametrize(
    ("operator", "fault"), [(operator, fault) for operator, faults in FAULTS.items() for fault in faults.split()]
)
@pytest.mark.sweep(sample="padding_as_key_0|own_scale|repeats_among_ties")
def test_an_edge_case_shows_the_fault_even_in_bf16(check, operator, fault):
    result = check(
        operator, f"latent_in_torch.py:{operator}_with_{fault}", ["dtype=bfloat16"], cases=1, exit_first=True
    )
    assert (result.verdict, kinds(result)) == ("fail", {"wrong-value"})


@pytest.mark.slow
def test_scores_in_bf16_pass_with_a_warning(check):
    result = check(
        "lightning_indexer",
        "latent_in_torch.py:lightning_indexer_with_rounded_scores",
        ["dtype=bfloat16", "Tq=0..9", "Skv=0..300"],
    )
    assert (result.verdict, kinds(result, "warning")) == ("pass", {"reduced-precision"})


def judged(scores, answer):
    """Judges one row, whose keys have these scores. Each is the sum of a large part and a small one, both in fp16."""
    scores = torch.tensor(scores, dtype=torch.float64)
    large = scores.half()
    k_cache = torch.stack([large, (scores - large).half()], 1)[None]
    pages = {"block_table": torch.zeros(1, 1).int(), "kv_lengths": torch.tensor([len(scores)]).int()}
    arguments = {"q": torch.ones(1, 1, 2).half(), "k_cache": k_cache, "weights": torch.ones(1, 1), **pages}
    expected = OPERATORS["lightning_indexer"].expect(**arguments, top_k=len(answer), causal=True)
    found = judge(expected, torch.tensor([answer]).int(), {}).observations
    return [observation.variety or observation.kind for observation in found]


# Steps of 0.004 are inside the tight bounds of two scores near 1024, and steps of 4 inside their loose bounds.
@pytest.mark.parametrize(
    ("scores", "answer", "found"),
    [
        ([1, 3, 2], [1, 2], []),
        ([1, 3, 2], [1, 0], ["omitted"]),
        ([1, 3, 2], [2, 1], ["order"]),
        ([1, 3, 2], [1, 1], ["repeated"]),
        ([1, 3, 2], [1, 3], ["not visible"]),
        ([1, 3, 2], [1, -1], ["not visible"]),
        ([1, 3], [1, 0, -1], []),
        ([1, 3], [0, 1, -1], ["order"]),
        ([1, 3], [1, 0, 0], ["padding"]),
        ([1, 3], [1, 0, -2], ["padding"]),
        ([2, 2, 2, 3], [3, 2, 0], []),
        ([2, 2, 2, 3], [0, 1, 2], ["omitted"]),
        ([-1, -2, 0, 1e-4], [3, 1], []),
        ([-1, -2, 0, 1e-4], [0, 3], ["order"]),
        ([1024, 1024.004], [0], []),
        ([1024, 1024.1], [0], ["reduced-precision"]),
        ([1024, 1028], [0, 1], ["reduced-precision"]),
        ([1024, 1030], [0], ["omitted"]),
        # Near ties do not add up to a tie.
        ([1024, 1024.004, 1024.008, 1024.012], [0, 1, 2, 3], ["reduced-precision"]),
        ([1024, 1028, 1032], [0, 1, 2], ["order"]),
        ([1024, 1028, 1032], [0, 1], ["omitted"]),
    ],
)
def test_a_choice_is_right_if_scores_within_the_bounds_give_it(scores, answer, found):
    assert judged(scores, answer) == found


def test_the_indexers_reference_passes_each_edge_case_and_a_swap_of_its_ends_fails():
    operator = OPERATORS["lightning_indexer"]
    swaps = 0
    for case in Space.of(operator, ["pages=1..1000"]).edge_cases():
        arguments = operator.arguments(case)
        (expected,) = operator.expect(**arguments)
        right = ascend_references.lightning_indexer(**arguments)
        assert judge([expected], right, {}).observations == [], case
        full_rows = (right[:, -1] >= 0).nonzero()
        if (
            (case.axes["values.q"], case.axes["values.weights"]) == ("normal", "mixed")
            and right.shape[1] > 1
            and len(full_rows)
        ):
            right[full_rows, [0, -1]] = right[full_rows, [-1, 0]]
            assert [each.variety for each in judge([expected], right, {}).observations] == ["order"], case
            swaps += 1
    assert swaps > 20


def test_the_dense_law_selects_every_key_of_a_smaller_request():
    operator = OPERATORS["sparse_attention"]
    wanted = {"B": 3, "cu_seqlens_q": "given", "Tq": 9, "Skv": 50, "page_size": 8, "K": 4, "block_size": "3"}
    case = Space.of(operator).closest_valid_case(wanted | {"law": "dense"})
    arguments = operator.arguments(case)
    _, follow_up = operator.law_and_follow_up(case, arguments)
    (call,) = follow_up.calls
    assert call["indices"].tolist() == [[0, 1, 2, 3]]
    dense = ascend_references.mla_attention(*(call[name] for name in OPERATORS["mla_attention"].positional))
    for number, result in enumerate(ascend_references.sparse_attention(**arguments)):
        torch.testing.assert_close(follow_up.part(number, result), dense[number])


def test_an_invalid_input_can_be_made_from_a_cache_that_is_too_large_to_fill():
    operator = OPERATORS["mla_attention"]
    case = Space.of(operator).closest_valid_case({"pages": 1 << 20, "page_size": 16, "C": 16})
    assert isinstance(operator.arguments(case)["kv_cache"], Sparse)
    changed = operator.arguments(replace(case, invalid="a latent cache of another size than q"))
    assert changed["kv_cache"].shape == (1 << 20, 16, 32)
