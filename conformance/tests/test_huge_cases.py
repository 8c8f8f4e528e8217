"""The case with a dense tensor of more than 2**31 elements, of whose work only a sample runs."""

import msgspec
import pytest

from ascend_conformance import Input
from ascend_conformance._declaration.inputs import implied_batch
from ascend_conformance._generation.huge_cases import huge_case
from ascend_conformance._generation.space import Space
from ascend_conformance._model.case import Case
from ascend_conformance._operators import OPERATORS

FILE = "dense_offsets.py:"
DOMAIN = "strides=contiguous dtype=float16 T=2,3,9000000.. D=256"
GAP = "offsets in a dense tensor of 2**31 elements"


@pytest.fixture
def run(check):
    def run(name, *only, **settings):
        return check(FILE + "doubled", FILE + name, [DOMAIN, *only], **{"cases": 4, "compiles": False} | settings)

    return run


def gaps(result):
    return [reason for reason in result.not_checked if reason.startswith(GAP)]


@pytest.mark.parametrize("name", ["in_int32", "tuned_in_int32", "in_int32_after_host_work"])
def test_an_offset_that_wraps_only_in_a_dense_tensor_is_found(run, source_at, name):
    result = run(name)
    (finding,) = result.findings
    assert (result.verdict, finding.kind, finding.input_class) == ("fail", "offset-overflow", "huge")
    assert "start = row" in source_at(finding.location)
    assert finding.case["axes"]["T"] * finding.case["axes"]["D"] > 2**31


@pytest.mark.parametrize("name", ["in_int64", "in_int64_when_needed", "refusing_huge_inputs"])
def test_a_kernel_that_is_safe_at_that_size_passes(run, name):
    result = run(name, strict=True)
    assert (result.verdict, gaps(result)) == ("pass", [])


@pytest.mark.parametrize(("name", "reason"), [("reading_its_input", "real values"), ("walking", "carries integers")])
def test_work_that_cannot_be_sampled_is_listed_as_not_checked(run, name, reason):
    result = run(name)
    assert result.verdict == "pass"
    assert reason in gaps(result)[0]


@pytest.mark.parametrize("clause", ["T=..8000000", "strides!=far"])
def test_a_domain_can_leave_it_out(run, clause):
    assert run("in_int32", clause).verdict == "pass"


def test_the_clause_that_leaves_it_out_is_suggested_once(run):
    assert run("in_int32", cases=25).passing_domain.only == ["strides!=far"]


def test_it_is_replayed(run):
    case = msgspec.convert(run("in_int32").findings[0].case, Case)
    verdicts = [run(name, case=case).verdict for name in ("in_int32", "in_int64", "walking")]
    assert verdicts == ["fail", "pass", "inconclusive"]


@pytest.mark.parametrize("name", [name for name, operator in OPERATORS.items() if operator.details.batch])
def test_the_items_of_a_built_in_operator_add_up_to_its_own_larger_case(name):
    operator = OPERATORS[name]
    batch = operator.details.batch
    space = Space.of(operator)
    item = batch.item_of(huge_case(space))
    single, twice = (operator.arguments(case) for case in (item, space.changed(item, batch.repeated(item, 2).axes)))
    # All the items share the caches, which the operator's own builder would enlarge.
    for tensor in [tensor for tensor, value in single.items() if hasattr(value, "shape") and "cache" not in tensor]:
        shape = list(single[tensor].shape)
        if tensor in batch.tensors:
            shape[batch.tensors[tensor]] *= 2
        if tensor in batch.cumulative:
            shape = [3]
        assert list(twice[tensor].shape) == shape, tensor


@pytest.mark.parametrize(
    "other", [Input("T", "int32", 0, 9, unique=True), Input("M", "int32", 0, "T"), Input("T+1"), Input("T T")]
)
def test_no_batch_is_implied_where_repeating_could_make_an_input_invalid(other):
    assert implied_batch({"x": Input("T D"), "y": Input("D T")}).tensors == {"x": 0, "y": 1}
    assert implied_batch({"x": Input("T D"), "y": other}) is None
