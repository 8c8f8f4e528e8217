"""The delta rule's bound lets chunked kernels in half precision pass, and fails those that spoil the state."""

import functools
import runpy
from pathlib import Path

import pytest
import torch

import ascend_kernels
import ascend_sim
from ascend_conformance._generation.space import Space
from ascend_conformance._operators import OPERATORS
from ascend_conformance._oracle.judge import judge

FILE = "delta_rule_in_torch.py"
IN_TORCH = runpy.run_path(str(Path(__file__).with_name("implementations") / FILE))
ONE_HEAD = {"B": 1, "Hk": 1, "Hv": 1, "Dk": 32, "Dv": 32, "initial_state": "float32"}


@functools.cache
def case_of(name="gated_delta_rule", **axes):
    """Gives a case's arguments and what is expected of it. `g` and `k` name the recipes of those values."""
    operator = OPERATORS[name]
    wanted = {f"values.{key}" if key in "gk" else key: value for key, value in axes.items()}
    arguments = operator.arguments(Space.of(operator).closest_valid_case(ONE_HEAD | wanted))
    return arguments, operator.expect(**arguments)


def findings_on(case, **options):
    arguments, expected = case
    judgement = judge(expected, IN_TORCH["chunked"](**arguments, **options), arguments, has_random_inputs=True)
    assert not judgement.unjudged_elements
    return {(each.severity, each.argument) for each in judgement.observations}


@pytest.mark.parametrize("size", [16, 64, 128])
@pytest.mark.parametrize(
    "axes",
    [
        {"T": 1100},
        {"T": 1100, "k": "correlated", "g": "no_decay"},
        {"T": 129, "k": "recurring", "gate": "per_row"},
        {"T": 129, "g": "resets", "dtype": "float16"},
        {"T": 300, "g": "faint", "dtype": "float16"},
    ],
    ids=str,
)
def test_a_chunked_kernel_in_half_precision_gets_no_warning(axes, size):
    assert findings_on(case_of(**axes), size=size) == set()


@pytest.mark.parametrize(("keys", "share"), [("normal", 0.04), ("correlated", 0.15)])
def test_the_bound_does_not_grow_with_the_length(keys, share):
    _, (out, _) = case_of(T=1100, k=keys, g="no_decay")
    for part in (slice(100, 300), slice(900, 1100)):
        assert out.tight[part].mean() < share * out.value[part].abs().max()


@pytest.mark.parametrize("dtype", ["bfloat16", "float16"])
@pytest.mark.parametrize("gate", ["per_head", "per_row"])
@pytest.mark.parametrize("fault", ["bfloat16_state", "float16_state"])
def test_a_state_that_is_rounded_even_once_is_an_error(fault, gate, dtype):
    assert ("error", "final_state") in findings_on(case_of(T=65, g="faint", gate=gate, dtype=dtype), fault=fault)


@pytest.mark.parametrize("keys", ["normal", "correlated"])
def test_a_state_that_is_lost_between_chunks_is_an_error(keys):
    assert findings_on(case_of(T=65, k=keys), fault="lost_state") == {("error", "out"), ("error", "final_state")}


@pytest.mark.parametrize(
    "implementation",
    [
        "chunked_with_bfloat16_state",
        "chunked_with_lost_state",
        "chunked_with_half_gate_sums",
        "chunked_with_factored_decay",
        "chunked_with_clamped_gates",
        "chunked_with_short_series",
        "chunked_with_eps_outside",
        "step_with_reloaded_state",
        "step_with_first_slot",
        "step_with_slot_0_as_padding",
        "step_with_stored_padding",
    ],
)
@pytest.mark.sweep(sample="_state|padding")
def test_the_edge_cases_find_a_fault(check, implementation):
    operator = "gated_delta_rule_step" if implementation.startswith("step") else "gated_delta_rule"
    result = check(operator, f"{FILE}:{implementation}", cases=1, exit_first=True)
    assert (result.verdict, result.findings[0].kind) == ("fail", "wrong-value")


@pytest.mark.parametrize(
    ("operator", "implementation", "warnings"),
    [
        ("gated_delta_rule", "chunks_of_64", set()),
        ("gated_delta_rule_step", "step_with_half_operands", {"reduced-precision"}),
    ],
)
@pytest.mark.sweep(sample="chunks")
def test_plain_torch_with_half_operands_passes(check, operator, implementation, warnings):
    result = check(operator, f"{FILE}:{implementation}", cases=120)
    assert (result.verdict, {finding.kind for finding in result.findings} - {"missing-refusal"}) == ("pass", warnings)


@pytest.mark.parametrize("dtype", ["bfloat16", "float16"])
@pytest.mark.parametrize("name", ["g", "beta"])
def test_a_step_that_rounds_an_input_in_fp32_gets_a_warning(name, dtype):
    arguments, expected = case_of("gated_delta_rule_step", L=2, Hv=4, beta_dtype="float32", dtype=dtype)
    rounded = arguments[name].to(arguments["q"].dtype).float()
    for given, kinds in [(arguments[name], set()), (rounded, {"reduced-precision"})]:
        call = arguments | {name: given, "states": arguments["states"].clone()}
        assert {each.kind for each in judge(expected, IN_TORCH["step"](**call), call).observations} == kinds


@pytest.mark.parametrize(
    ("operator", "law"),
    [("gated_delta_rule", law) for law in ("alone", "cut", "steps")]
    + [("gated_delta_rule_step", law) for law in ("alone", "steps")],
)
def test_a_law_finds_a_fault_that_only_its_own_calls_show(check, operator, law):
    wanted = ONE_HEAD | {"B": 2, "T": 12, "L": 6, "law": law, "values.unused": "nan"}
    case = Space.of(OPERATORS[operator]).closest_valid_case(wanted)
    form = "step" if operator.endswith("step") else "chunked"
    for name, kinds in [(form, []), (f"{form}_with_wrong_small_batches", ["broken-law"])]:
        assert [finding.kind for finding in check(operator, f"{FILE}:{name}", case=case).findings] == kinds


@pytest.mark.parametrize(
    ("operator", "adapter", "soc", "verdict"),
    [
        ("gated_delta_rule", "chunk_gated_delta_rule", "Ascend950PR_9579", "pass"),
        ("gated_delta_rule", "chunk_gated_delta_rule", "Ascend910B4", "not_run"),
        ("gated_delta_rule_step", "recurrent_gated_delta_rule", "Ascend910B4", "pass"),
    ],
)
@pytest.mark.sweep(sample="recurrent")
def test_an_adapter_converts_to_and_from_the_vendors_conventions(check, operator, adapter, soc, verdict):
    result = check(operator, f"adapters_on_references.py:{adapter}", ["law=none"], soc=soc, cases=20)
    assert (result.verdict, {finding.kind for finding in result.findings} - {"missing-refusal"}) == (verdict, set())


def test_the_step_kernel_goes_on_where_the_chunked_one_stopped():
    arguments, expected = case_of(T=65, k="normal")
    with ascend_sim.Simulation(ascend_sim.Options(compile_kernels=False)):
        on_npu = functools.partial(torch.tensor, dtype=torch.int32, device="npu")
        prompt = {name: arguments[name][:61].to("npu") for name in ("q", "k", "v", "g", "beta")}
        rest = {name: arguments[name][61:].to("npu") for name in prompt}
        first_state = arguments["initial_state"].to("npu")
        head, state = ascend_kernels.gated_delta_rule(**prompt, cu_seqlens=on_npu([0, 61]), initial_state=first_state)
        pool = state.mT.repeat(4, 1, 1, 1)
        tail = ascend_kernels.gated_delta_rule_step(
            **rest, cu_seqlens=on_npu([0, 4]), states=pool, slots=on_npu([0, 1, 2, 3])
        )
        results = torch.cat([head, tail]).cpu(), pool[3:].mT.cpu()
    assert judge(expected, results, arguments).observations == []


@pytest.mark.parametrize(
    ("name", "axes", "operations", "moved"),
    [
        ("gated_delta_rule", {"T": 3}, 3 * 6 * 1024, 3 * (4 * 64 + 4 + 2) + 2 * 4096),
        ("gated_delta_rule_step", {"L": 3}, 3 * 6 * 1024, 3 * (4 * 64 + 4 + 2) + 4 * 4096),
    ],
)
def test_the_work_that_bench_counts(name, axes, operations, moved):
    assert OPERATORS[name].details.work(**case_of(name, **axes)[0]) == (operations, moved)
