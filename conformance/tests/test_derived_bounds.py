"""The derived bound holds for correct arithmetic, stays narrow, and lets no small bias through."""

import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

from ascend_conformance._errors import CannotJudge
from ascend_conformance._oracle.judge import judge
from ascend_conformance._oracle.tracing.bounds import derive_bounds
from ascend_conformance._oracle.tracing.machines import Machines

FILE = "other_steps.py:"
UNARY = {
    "tanh": torch.tanh,
    "exp": lambda x: x.clamp(max=3).exp(),
    "sin": torch.sin,
    "rsqrt": lambda x: (x * x + 0.5).rsqrt(),
    "softmax": lambda x: x.softmax(-1),
    "centre": lambda x: x - x.mean(-1, keepdim=True),
    "cumsum": lambda x: x.cumsum(0) / 3,
    "transpose": lambda x: x.T,
    "relu": torch.relu,
}
BINARY = {
    "add": torch.add,
    "sub": torch.sub,
    "mul": torch.mul,
    "div": lambda x, y: x / (y.abs() + 0.3),
    "maximum": torch.maximum,
    "matmul": lambda x, y: x @ y / 3,
}
EXPRESSIONS = st.recursive(
    st.integers(0, 2),
    lambda inner: (
        st.tuples(st.sampled_from(list(UNARY)), inner) | st.tuples(st.sampled_from(list(BINARY)), inner, inner)
    ),
    max_leaves=6,
)


def evaluate(expression, inputs):
    if isinstance(expression, int):
        return inputs[expression]
    name, *operands = expression
    return (UNARY | BINARY)[name](*(evaluate(operand, inputs) for operand in operands))


def kinds(expected, answer):
    return [observation.kind for observation in judge([expected], answer, {}).observations]


@given(EXPRESSIONS, st.sampled_from([torch.float32, torch.float16, torch.bfloat16]), st.integers(0, 99))
def test_a_random_expression_lies_within_its_bound(expression, dtype, seed):
    inputs = torch.randn(3, 12, 12, generator=torch.Generator().manual_seed(seed)).to(dtype)
    (expected,) = derive_bounds(lambda: {"out": evaluate(expression, inputs.float()).to(dtype)}, dtype)
    exact = evaluate(expression, inputs.double())
    torch.testing.assert_close(expected.value.double(), exact, rtol=1e-6, atol=1e-6)
    assert kinds(expected, evaluate(expression, inputs.float()).to(dtype)) == []
    assert kinds(expected, exact.to(dtype)) == []
    assert "wrong-value" not in kinds(expected, evaluate(expression, inputs))
    assert kinds(expected, (exact + 1 + exact.abs().max()).to(dtype)) == ["wrong-value"]


@pytest.mark.parametrize("dtype", [torch.float32, torch.float16, torch.bfloat16])
def test_each_machine_rounds_like_the_dtype_on_a_grid_of_its_own(dtype):
    values = torch.rand(1, 4096, dtype=torch.float64, generator=torch.Generator().manual_seed(0)) + 1
    stack = Machines(8, 1).rounded(values, (dtype,))
    errors = stack[1:] / values - 1
    assert stack[0].equal(values[0])
    assert torch.finfo(dtype).eps / 4 < errors.abs().max() <= torch.finfo(dtype).eps / 2
    assert len(errors[:, 0].unique()) == 8
    held = values.to(dtype).double()
    assert (Machines(8, 1).rounded(held, (dtype,)) == held).all()


def test_the_bound_does_not_grow_along_a_recurrence():
    keys = torch.nn.functional.normalize(torch.randn(400, 16, generator=torch.Generator().manual_seed(0)), dim=-1)

    def run():
        state, out = torch.zeros(16, 16), []
        for key in keys:
            state = state + torch.outer(key, key.flip(0) - key @ state)
            out.append(key @ state)
        return {"out": torch.stack(out)}

    (expected,) = derive_bounds(run, torch.float32)
    assert expected.tight[-50:].max() < 3 * expected.tight[50:100].max() < 1e-4


def test_a_product_that_is_split_and_rounded_in_parts_is_no_error():
    left, right = torch.randn(2, 64, 64, generator=torch.Generator().manual_seed(0)).bfloat16()
    (expected,) = derive_bounds(lambda: {"out": left @ right}, torch.bfloat16)
    assert kinds(expected, left[:, :32] @ right[:32] + left[:, 32:] @ right[32:]) == ["reduced-precision"]


def test_a_loop_that_is_too_long_is_declined():
    with pytest.raises(CannotJudge, match="loops for too long"):
        derive_bounds(lambda: {"out": sum(torch.ones(20_000))}, torch.float32)


@pytest.mark.parametrize(
    ("name", "correct", "faulty", "only"),
    [
        ("delta_rule", "in_chunks", ["losing_its_state", "constant_late"], "T=1..140 D=16 dtype=bfloat16"),
        ("rms_norm", "in_half", ["too_large", "too_high"], "dtype=bfloat16"),
        ("attend", "online", ["without_the_last_key"], "dtype=bfloat16"),
        ("suffix_sums", "from_the_total", ["exclusive"], "dtype=float32"),
        ("turn", "with_a_half_table", ["from_another_base"], "dtype=bfloat16"),
        ("route", "to_the_last_of_equals", ["to_the_worst"], "dtype=bfloat16"),
    ],
)
@pytest.mark.sweep(sample="^(?!delta_rule)")
def test_other_steps_pass_and_faults_fail(check, name, correct, faulty, only):
    domain = [only, "strides=contiguous"]
    assert check(FILE + name, f"{FILE}{name}_{correct}", domain, cases=40).verdict == "pass"
    for fault in faulty:
        result = check(FILE + name, f"{FILE}{name}_{fault}", domain, exit_first=True)
        assert {finding.kind for finding in result.findings if finding.severity == "error"} == {"wrong-value"}


def test_sizes_that_take_too_long_are_declined_and_the_rest_judged(check):
    result = check(f"{FILE}decay", f"{FILE}decay", ["D=1..4 T=1..40,65539 strides=contiguous"], cases=1)
    assert result.verdict == "pass"
    assert "loops for too long" in "".join(result.declined)


def test_a_bias_fails_attention_too(check):
    result = check("attention", "misjudged.py:attention_too_large", ["dtype=bfloat16"], cases=1, exit_first=True)
    assert "too large in size by 1." in result.findings[0].message
