"""Specialisations share their lowering only where Triton's rule that 1 becomes a constant cannot change a result."""

import pytest
import torch
import triton
import triton.language as tl
from hypothesis import HealthCheck, example, given, settings
from hypothesis import strategies as st

import ascend_sim
from ascend_sim._triton.ascend_checks.compiler import Compiler
from ascend_sim._triton.frontend import lowering, ones

pytestmark = pytest.mark.ascend_front_end


@triton.jit
def _offsets(lanes, stride):
    return lanes * stride


@triton.jit
def _strided_copy(x, out, count, stride):
    for tile in range(tl.cdiv(count, 4)):
        lanes = tile * 4 + tl.arange(0, 4)
        tl.store(out + lanes, tl.load(x + _offsets(lanes, stride), lanes < count), lanes < count)


@triton.jit
def _widen(n):
    return n.to(tl.int64)


@triton.jit
def _converts(x, out, n):
    tl.store(out, n.to(tl.int64))


@triton.jit
def _converts_in_a_helper(x, out, n):
    tl.store(out, _widen(n))


@triton.jit
def _converts_a_sum(x, out, n):
    tl.store(out, (n + 2).to(tl.int64))


@triton.jit
def _rounds_down(x, out, n):
    tl.store(out, (n - 4) // 2)


@triton.jit
def _grows_past_int32(x, out, n):
    large = n * 65536 * 65536
    tl.store(out, large)


@triton.jit
def _stays_narrow(x, out, n):
    tl.store(out, tl.load(x) + n)


@triton.jit
def _sizes_a_block(x, out, n):
    tl.store(out + tl.arange(0, n), 7)


@triton.jit
def _filled(out, BLOCK: tl.constexpr):
    tl.store(out + tl.arange(0, BLOCK), 1)


def run_with_one(kernel):
    out = torch.zeros(1, dtype=torch.int64).npu()
    kernel[(1,)](torch.tensor([127], dtype=torch.int8).npu(), out, 1)
    return out.item()


def counting(monkeypatch, owner, name):
    calls = []
    real = getattr(owner, name)
    monkeypatch.setattr(owner, name, lambda *arguments: calls.append(arguments) or real(*arguments))
    return calls


@pytest.fixture
def cold(monkeypatch, tmp_path):
    monkeypatch.setenv("ASCEND_SIM_CACHE", str(tmp_path))


def test_sizes_and_strides_of_one_share_a_lowering_and_still_reach_ascends_tools(cold, monkeypatch):
    lowered = counting(monkeypatch, lowering, "_make_ttir")
    for_ascend = counting(monkeypatch, lowering, "_make_linalg")
    with ascend_sim.simulate(compile_seconds=0):
        x = torch.arange(20.0).npu()
        for count, stride in [(5, 3), (1, 3), (5, 1), (1, 1)]:
            out = torch.zeros(count).npu()
            _strided_copy[(1,)](x, out, count, stride)
            assert out.tolist() == x[::stride][:count].tolist()
    assert len(lowered) == 1
    assert {name for source, *_ in for_ascend for name in source.constants} == {"count", "stride"}


@pytest.mark.parametrize("kernel", [_converts, _converts_in_a_helper, _converts_a_sum], ids=lambda each: each.__name__)
def test_a_one_that_is_converted_does_not_compile(kernel, values_only):
    with pytest.raises(ascend_sim.KernelFault, match="no attribute"):
        run_with_one(kernel)


@pytest.mark.parametrize(
    ("kernel", "expected"), [(_rounds_down, -2), (_grows_past_int32, 2**32), (_stays_narrow, -128), (_sizes_a_block, 7)]
)
def test_a_one_gives_the_result_of_a_constant(kernel, expected, values_only):
    assert run_with_one(kernel) == expected


_FORMS = "({} + {})", "({} - {})", "({} * {})", "({} // {})", "({} % {})", "({} < {})", "tl.cdiv({}, {})"
_FORMS += "tl.minimum({}, {})", "helper({}, {})", "({} & {})", "({} / {})", "max({}, {})", "({} == {})", "({} >= {})"
_ATOMS = ["n", "n", "m", "3", "(-3)", "65536", "C", "GLOBAL", "tl.program_id(0)", "tl.load(x)", "five"]
expressions = st.recursive(
    st.sampled_from(_ATOMS), lambda inner: st.builds(str.format, st.sampled_from(_FORMS), inner, inner), max_leaves=5
)


def outcome_of(kernel):
    out = torch.zeros(1, dtype=torch.int64).npu()
    try:
        kernel[(1,)](torch.tensor([127], dtype=torch.int8).npu(), out, 1, 1, 5, C=4)
        return out.item()
    except ascend_sim.KernelFault as fault:
        return fault.finding.kind


@settings(max_examples=25, suppress_health_check=[HealthCheck.function_scoped_fixture])
@given(expressions)
@example("tl.cdiv(n, 4) * 4")
@example("GLOBAL * n")
@example("n & five")
@example("n // (-3)")
@example("tl.cdiv(n, -3)")
@pytest.mark.filterwarnings("ignore::ascend_sim.KernelWarning")
def test_sharing_changes_the_outcome_of_no_expression(module_from, values_only, expression):
    source = f"""
        GLOBAL: tl.constexpr = 7

        @triton.jit
        def helper(a, b):
            return a - b * 2

        @triton.jit
        def kernel(x, out, n, m, five, C: tl.constexpr):
            result = {expression}
            tl.store(out.to(tl.pointer_type(result.dtype)), result)
    """
    shared = outcome_of(module_from(source)["kernel"])
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(ones, "harmless_ones", lambda source: frozenset())
        assert shared == outcome_of(module_from(source)["kernel"])


@pytest.mark.ascend_compiler
@pytest.mark.parametrize(("every_layout", "plans"), [(False, 1), (True, 3)])
def test_each_layout_is_planned_once_whatever_the_budget(every_layout, plans, cold, monkeypatch):
    planned = counting(monkeypatch, Compiler, "plan")
    with ascend_sim.Simulation(ascend_sim.Options(compile_seconds=0, compile_every_layout=every_layout)):
        for block, dtype in [(64, torch.float32), (32, torch.float32), (32, torch.float16), (32, torch.float16)]:
            _filled[(1,)](torch.zeros(block, dtype=dtype).npu(), block)
    assert len(planned) == plans
