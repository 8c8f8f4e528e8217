"""`strategies.inputs` and `assert_conforms`, as users' own Hypothesis tests use them."""

import copy
import re
import shutil
import subprocess
import sys
import time
from pathlib import Path

import hypothesis
import pytest
import torch
from hypothesis import given, settings

import ascend_references
import ascend_sim
from ascend_conformance import Input, assert_conforms, operator, strategies
from ascend_conformance._errors import CannotJudge, UsageError
from ascend_conformance._generation import hypothesis_internals
from ascend_conformance._operators import OPERATORS
from ascend_conformance._oracle.elements import bits_of

EXAMPLE = Path(__file__).parents[2] / "examples/cache_write"
few = settings(max_examples=15)


@operator({"x": "M N"}, options={"shift": [1.0]})
def doubled(x, shift=0.0):
    return 2 * x + shift


@operator({"total": Input("N", mutated=True), "x": "N"})
def accumulate(total, x):
    total += x


def doubled_without_shift(x):
    return x + x


def failure_of(declared, implementation, only=None):
    """Gives the message of the failure that Hypothesis reports, and the inputs that it has shrunk to."""
    tried = []

    @settings(phases=[hypothesis.Phase.generate, hypothesis.Phase.shrink])
    @given(strategies.inputs(declared, only))
    def test(inputs):
        tried.append(inputs)
        assert_conforms(declared, implementation, inputs)

    with pytest.raises(AssertionError) as raised:
        test()
    return str(raised.value), tried[-1]


def test_importing_the_package_loads_neither_torch_nor_hypothesis():
    code = "import sys, ascend_conformance; print(sorted({'torch', 'hypothesis'} & set(sys.modules)))"
    assert subprocess.check_output([sys.executable, "-c", code], text=True) == "[]\n"


@pytest.mark.parametrize("name", OPERATORS)
@pytest.mark.slow
def test_each_reference_takes_the_drawn_inputs_and_conforms(name):
    reference = OPERATORS[name].reference

    @settings(max_examples=4)
    @given(strategies.inputs(name))
    def test(inputs):
        reference(**inputs | {key: inputs[key].clone() for key in OPERATORS[name].mutated})
        assert inputs.is_unchanged()
        assert_conforms(name, reference, inputs)
        assert_conforms(name, reference, {key: value for key, value in inputs.items() if value is not None})

    test()


@few
@given(strategies.inputs("attention", only="strides.q=stepped strides.v=part_of_k B=1..2 Sq=1..9 Skv=1..9 D=2..8 Dv=2"))
def test_drawn_tensors_have_real_strides(inputs):
    hypothesis.assume(inputs["layout"] == "BNSD")
    assert inputs["q"].stride(-1) == 2
    assert inputs["v"].data_ptr() == inputs["k"].data_ptr()


def test_a_fault_shrinks_to_a_small_readable_example():
    def drops_a_tail(x, shift):
        result = 2 * x + shift
        result[:, 32:] = 0
        return result

    message, inputs = failure_of(doubled, drops_a_tail)
    assert "wrong-value: out[0, 32] is 0" in message
    assert inputs["x"].shape == (1, 33)
    assert repr(inputs) == "{  # dtype=float32 M=1 N=33\n    'x': <float32[1, 33]>,\n    'shift': 0.0,\n}"


def ignores_strides(x, shift):
    return 2 * x.as_strided(x.shape, (x.shape[1], 1)) + shift


def works_in_place(x, shift):
    return x.mul_(2).add_(shift)


def writes_nothing(x, shift):
    return torch.empty(x.shape, dtype=x.dtype)


def ignores_out(x, shift, out):
    return 2 * x + shift


@pytest.mark.parametrize(
    ("implementation", "kind", "only"),
    [
        (ignores_strides, "wrong-value", "strides=transposed"),
        (works_in_place, "input-modified", "strides=contiguous"),
        (writes_nothing, "unwritten-result", None),
        (ignores_out, "unwritten-result", "out=given"),
        (lambda x, shift: x[x.shape[0]], "exception", None),
    ],
)
def test_faults_fail_on_drawn_and_on_given_inputs(implementation, kind, only):
    message, inputs = failure_of(doubled, implementation, ["M=2 N=3 dtype=fp32 values=normal", only])
    assert f"\n{kind}: " in message
    assert inputs.is_unchanged()
    buffer = {"out": torch.zeros(3, 2).T} if implementation is ignores_out else {}
    with pytest.raises(AssertionError, match=f"\n{kind}: "):
        assert_conforms(doubled, implementation, {"x": inputs["x"], **buffer})


def test_a_small_bias_is_found_in_drawn_inputs():
    @operator({"x": "M N"})
    def normalised(x):
        return x * (x * x).mean(-1, keepdim=True).rsqrt()

    only = "dtype=bf16 M=128 N=64 values=normal strides=contiguous"
    inputs = hypothesis.find(strategies.inputs(normalised, only), lambda inputs: True)
    with pytest.raises(AssertionError, match="on average"):
        assert_conforms(normalised, lambda x: (normalised(x.float()) * 1.012).to(x.dtype), inputs)
    assert_conforms(normalised, lambda x: normalised(x.float()).to(x.dtype), inputs)


@few
@given(strategies.inputs(accumulate))
def test_an_input_that_is_changed_in_place_is_judged_on_a_copy(inputs):
    before = copy.deepcopy(inputs)
    assert_conforms(accumulate, accumulate, inputs)
    assert_conforms(accumulate, accumulate, dict(inputs))
    assert bits_of(inputs["total"]).equal(bits_of(before["total"]))


def test_an_input_that_should_have_changed_fails():
    message, _ = failure_of(accumulate, lambda total, x: total + x)
    assert "wrong-value: total[0]" in message


@few
@given(strategies.inputs(doubled, "strides=contiguous"))
def test_inputs_that_the_test_has_changed_are_the_ones_judged(inputs):
    inputs["x"][0, 0] = 77
    with pytest.raises(AssertionError, match="wrong-value"):
        assert_conforms(doubled, lambda x, shift: 2 * x.where(x != 77, 0) + shift, inputs)


def test_a_drawn_option_that_the_implementation_lacks_is_named():
    @few
    @given(strategies.inputs(doubled))
    def test(inputs):
        assert_conforms(doubled, doubled_without_shift, inputs)

    with pytest.warns(UserWarning, match="Not tested: shift"):
        test()


def test_an_option_that_is_asked_for_and_lacking_is_no_pass():
    inputs = hypothesis.find(strategies.inputs(doubled, "shift=1.0"), lambda inputs: True)
    with pytest.raises(UsageError, match="supports none of the drawn inputs"):
        assert_conforms(doubled, doubled_without_shift, inputs)
    with pytest.raises(CannotJudge, match="has no such parameter"):
        assert_conforms(doubled, doubled_without_shift, dict(inputs))
    assert_conforms(doubled, lambda x, **options: doubled(x, **options), dict(inputs))


def causal_attention(q, k, v, causal):
    assert q.dtype == torch.float16
    return ascend_references.attention(q, k, v, causal=causal)[0]


causal_attention.only = "dtype=fp16"


@pytest.mark.filterwarnings("error:Not tested")
@few
@given(strategies.inputs("attention", only=[causal_attention, "D=1..16"]))
def test_an_implementation_as_only_takes_the_dict_as_it_is(inputs):
    causal_attention(**inputs)
    assert_conforms("attention", causal_attention, inputs)


@pytest.mark.filterwarnings("ignore:Not tested")
@few
@given(strategies.inputs("attention"))
def test_a_drawn_case_is_moved_into_the_implementations_domain(inputs):
    assert_conforms("attention", causal_attention, inputs)


def test_a_skipped_case_is_never_a_pass():
    def skips(x, shift):
        raise NotImplementedError("not this one")

    with pytest.raises(CannotJudge, match="not this one"):
        assert_conforms(doubled, skips, {"x": torch.ones(2, 2)})
    with pytest.raises((hypothesis.errors.FailedHealthCheck, hypothesis.errors.Unsatisfiable)):
        given(strategies.inputs(doubled))(lambda inputs: assert_conforms(doubled, skips, inputs))()


def test_a_tolerance_that_rejects_nothing_is_no_pass():
    @operator({"x": "N"}, bound=lambda x: 1000.0)
    def vague(x):
        return x + 1

    with pytest.raises(CannotJudge, match="too wide"):
        assert_conforms(vague, vague, {"x": torch.ones(8)})


def test_a_hazard_is_a_warning():
    x = torch.randn(4, 64, generator=torch.Generator().manual_seed(0)).bfloat16()

    def in_half_precision(x):
        weights = (x - x.amax(-1, keepdim=True)).exp()
        return weights / weights.sum(-1, keepdim=True)

    with pytest.warns(ascend_sim.KernelWarning, match="reduced-precision"):
        assert_conforms("softmax_lse", in_half_precision, {"x": x})


def test_an_interrupt_gets_through_and_the_patches_end():
    def interrupted(x):
        assert x.device.type == "npu"
        raise KeyboardInterrupt

    empty = torch.empty
    with pytest.raises(KeyboardInterrupt):
        assert_conforms(doubled, interrupted, {"x": torch.ones(2, 2)})
    assert torch.empty is empty


def test_a_slow_first_call_does_not_miss_the_deadline():
    delays = [1.5]

    def compiles_first(x, shift):
        time.sleep(delays.pop() if delays else 0)
        return doubled(x, shift)

    @settings(max_examples=12, deadline=200)
    @given(strategies.inputs(doubled, "M=1..2 N=1..9"))
    def test(inputs):
        assert_conforms(doubled, compiles_first, inputs)

    test()
    assert not delays


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: strategies.inputs("gathr"), "did you mean gather"),
        (lambda: strategies.inputs(doubled_without_shift), "is not an operator"),
        (lambda: strategies.inputs(doubled, only=3), "`only` must be"),
        (lambda: strategies.inputs(doubled, only="M>N N>M"), "contradict"),
        (lambda: assert_conforms(doubled, doubled, {}), "has no `x`"),
        (lambda: assert_conforms(doubled, doubled, {"x": torch.ones(1, 1), "shfit": 1}), "did you mean shift"),
        (lambda: assert_conforms(doubled, doubled, {"x": torch.ones(1, 1)}, target="gpu"), "unknown target"),
    ],
)
def test_a_mistake_is_explained(call, message):
    with pytest.raises(UsageError, match=message):
        call()


def test_a_private_name_that_hypothesis_has_dropped_is_an_error(monkeypatch):
    monkeypatch.delattr("hypothesis.internal.conjecture.engine.ConjectureRunner.generate_mutations_from")
    with pytest.raises(UsageError, match="generate_mutations_from"), hypothesis_internals.independent_draws():
        pass


@pytest.mark.parametrize(("fault", "options"), [("slot >= 0", []), ("slot >= -1", ["--npu-sim"])])
@pytest.mark.slow
def test_the_example_passes_until_a_fault_is_planted(tmp_path, fault, options):
    folder = shutil.copytree(EXAMPLE, tmp_path / "example")
    kernel = folder / "kernel.py"
    kernel.write_text(kernel.read_text().replace("slot >= 0", fault))
    # Hypothesis's default deadline and health checks, which it would switch off on a CI runner.
    (folder / "conftest.py").write_text(
        "from hypothesis import settings\n"
        "settings.register_profile('few', settings.get_profile('default'), max_examples=25, derandomize=True,\n"
        "                          suppress_health_check=[], deadline=200)\n"
        "settings.load_profile('few')\n"
    )
    command = [sys.executable, "-m", "pytest", "-q", *options]
    done = subprocess.run(command, cwd=folder, capture_output=True, text=True)
    if fault == "slot >= 0":
        assert done.returncode == 0, done.stdout
    else:
        assert done.returncode == 1, done.stdout
        assert re.search(r"out-of-bounds.*\n.*kernel.py:18", done.stdout)
        assert "dtype=bfloat16 T=1 H=1 D=64 pages=1 page_size=1" in done.stdout
