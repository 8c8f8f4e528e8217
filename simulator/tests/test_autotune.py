import pytest
import torch
import triton
import triton.language as tl

import ascend_sim


@triton.jit
def increment(x, count, BLOCK: tl.constexpr, MASKED: tl.constexpr = True, STEP: tl.constexpr = 1):
    tl.static_assert(BLOCK > 2)
    lanes = tl.program_id(0) * BLOCK + tl.arange(0, BLOCK)
    live = lanes < count if MASKED else lanes >= 0
    tl.store(x + lanes, tl.load(x + lanes, live) + STEP, live)


def grid(meta):
    return (triton.cdiv(12, meta["BLOCK"]),)


def launch(*configs):
    configs = [triton.Config(config) for config in configs]
    tuned = triton.autotune(configs, key=["count"], restore_value=["x"])(increment)
    tuned[grid](x := torch.zeros(12), 12)
    return x.unique().tolist()


def tune(kernel, blocks=(4, 8), config_hook=None, **options):
    configs = [triton.Config({"BLOCK": block}, pre_hook=config_hook) for block in blocks]
    return triton.autotune(configs, key=[], **options)(kernel)[grid]


@pytest.fixture(params=[None, 0, 1], ids=["every config", "first config", "second config"])
def either_way(request, values_only):
    """As `simulate` runs configs, and as the suite does."""
    values_only.restart_capture(autotune_config=request.param)
    return values_only


def test_restored_trials_leave_no_trace(simulation):
    assert launch({"BLOCK": 4}, {"BLOCK": 8}) == [1]
    assert (simulation.launches, simulation.findings) == (3, [])


def test_configs_that_make_the_same_launch_run_once(values_only):
    configs = [triton.Config({"BLOCK": block}, num_warps=warps) for block in (4, 8) for warps in (1, 2, 4)]
    triton.autotune(configs, key=[], restore_value=["x"])(increment)[grid](x := torch.zeros(12), 12)
    assert (x.unique().tolist(), values_only.launches) == ([1], 3)


def test_num_warps_counts_if_a_heuristic_reads_it(values_only):
    kernel = triton.heuristics({"STEP": lambda given: given["num_warps"]})(increment)
    configs = [triton.Config({"BLOCK": 4}, num_warps=warps) for warps in (1, 2)]
    with pytest.warns(ascend_sim.KernelWarning, match="autotune-mismatch"):
        triton.autotune(configs, key=[], restore_value=["x"])(kernel)[grid](torch.zeros(12), 12)


def test_a_fault_in_any_config_is_found(simulation, fault):
    assert "'BLOCK': 8" in fault("out-of-bounds", launch, *({"BLOCK": n, "MASKED": False} for n in (4, 8))).message


def test_configs_that_disagree(simulation):
    with pytest.warns(ascend_sim.KernelWarning, match="autotune-mismatch"):
        launch({"BLOCK": 4}, {"BLOCK": 4, "STEP": 2})


@pytest.mark.parametrize("unusable", [2, pytest.param(2**17, marks=pytest.mark.ascend_compiler)])
def test_a_config_that_a_device_would_skip_is_no_fault(simulation, unusable):
    assert launch({"BLOCK": unusable}, {"BLOCK": 4}) == [1]


def test_heuristics_and_ascend_launch_options(simulation):
    kernel = triton.heuristics({"BLOCK": lambda given: triton.next_power_of_2(given["count"])})(increment)
    kernel[(1,)](x := torch.zeros(12), 12, multibuffer=False, force_simt_only=False)
    assert x.unique().tolist() == [1]


@triton.jit
def scale(x, out, factor, BLOCK: tl.constexpr):
    lanes = tl.program_id(0) * BLOCK + tl.arange(0, BLOCK)
    tl.store(out + lanes, tl.load(x + lanes, lanes < 12) * factor, lanes < 12)


@triton.jit
def total(out, BLOCK: tl.constexpr):
    lanes = tl.program_id(0) * BLOCK + tl.arange(0, BLOCK)
    tl.atomic_add(out, tl.sum((lanes < 12).to(tl.float32), 0))


@pytest.mark.parametrize("factor", [2.0, -1.0, 1.01], ids=["doubles", "undoes itself", "drifts"])
def test_in_place_needs_restore_value(either_way, fault, line_of, factor):
    x = torch.ones(12, dtype=torch.bfloat16)
    finding = fault("autotune-side-effect", tune(scale), x, x, factor)
    assert (finding.location, finding.argument) == (line_of(scale, "def scale"), "out")
    assert "restore_value=['out']" in finding.message
    tune(scale, restore_value=["out"])(x, x, factor)
    assert x.eq(torch.tensor(factor, dtype=x.dtype)).all()


def test_pruning_to_one_config_still_times_it(either_way, fault):
    pruning = {"early_config_prune": lambda configs, *_, **__: configs[:1]}
    fault("autotune-side-effect", tune(total, prune_configs_by=pruning), torch.zeros(1))


@pytest.mark.parametrize(
    "remedy",
    [
        {"reset_to_zero": ["out"]},
        {"restore_value": ["out"]},
        {"pre_hook": lambda given, reset_only=False: given["out"].zero_()},
        {"post_hook": lambda given, exception: given["out"].zero_()},
        {"config_hook": lambda given: given["out"].zero_()},
        {"blocks": [4]},
    ],
    ids=lambda remedy: next(iter(remedy)),
)
def test_a_sum_with_a_remedy_is_right(either_way, remedy):
    tune(total, **remedy)(out := torch.zeros(1))
    assert (out.item(), either_way.findings, either_way.capture.hints) == (12, [], [])


def test_reset_to_zero_does_not_serve_later_calls(either_way, fault):
    kernel = tune(total, reset_to_zero=["out"])
    assert "allocate with zeros" in fault("undefined-value", kernel, torch.empty(1)).message
    assert "only on the first call" in fault("autotune-side-effect", kernel, torch.ones(1)).message


def test_only_the_first_call_with_a_key_is_tuned(values_only, fault):
    kernel = tune(total)
    fault("autotune-side-effect", kernel, torch.zeros(1))
    kernel(out := torch.zeros(1))
    assert out.item() == 12


def test_a_kernel_that_can_be_repeated_needs_nothing(either_way):
    x = torch.ones(12)
    tune(scale)(x, out := torch.zeros(12), 3.0)
    tune(scale)(x, x, 0.0)
    assert (out.unique().tolist(), x.unique().tolist()) == ([3], [0])
    assert (either_way.findings, either_way.capture.hints) == ([], [])


@triton.jit
def fill_and_count(out, counter, BLOCK: tl.constexpr):
    lanes = tl.program_id(0) * BLOCK + tl.arange(0, BLOCK)
    tl.store(out + lanes, 5.0, lanes < 12)
    tl.atomic_add(counter, tl.sum((lanes < 12).to(tl.int32), 0))


def test_what_may_be_scratch_is_left_as_a_device_leaves_it(either_way):
    tune(fill_and_count)(out := torch.empty(12), counter := torch.zeros(1, dtype=torch.int32))
    assert (out.unique().tolist(), either_way.findings) == ([5], [])
    assert counter.item() > 12
    assert [(hint.kind, hint.argument) for hint in either_way.capture.hints] == [("autotune-side-effect", "counter")]


@triton.jit
def partial_counts(parts, BLOCK: tl.constexpr):
    lanes = tl.program_id(0) * BLOCK + tl.arange(0, BLOCK)
    tl.store(parts + tl.program_id(0), tl.sum((lanes < 12).to(tl.float32), 0))


@pytest.mark.filterwarnings("ignore::ascend_sim.KernelWarning")
@pytest.mark.parametrize("kept", [None, 1])
def test_one_config_leaves_parts_that_another_does_not_overwrite(values_only, kept):
    values_only.restart_capture(autotune_config=kept)
    tune(partial_counts)(parts := torch.zeros(3))
    assert parts.sum() == 16
    tune(partial_counts, reset_to_zero=["parts"])(parts := torch.zeros(3))
    assert parts.sum() == 12


def later_ascend_tuner():
    """Has the shape of triton-ascend 3.2.1's: a `run` of its own that times all configs in one call."""

    class Tuner(triton.runtime.Autotuner):
        __module__ = "triton.backends.ascend.runtime.autotuner"
        compile_parallel = True

        def run(self, *arguments, **options):
            if "key" not in self.cache:
                times = self._batch_bench(*arguments, configs=self.configs, **options)
                self.cache["key"] = min(times, key=times.get)
            return self.fn.run(*arguments, **options, **self.cache["key"].kwargs)

        def _batch_bench(self, *arguments, configs, **options):
            assert not self.compile_parallel
            for config in configs:
                self.fn.run(*arguments, **options, **config.kwargs)
            return {config: self.do_bench(None) for config in configs}

    return Tuner


def test_the_autotuner_of_later_versions(values_only, fault):
    tuner = later_ascend_tuner()
    configs = [triton.Config({"BLOCK": block, "MASKED": False}) for block in (4, 8)]
    kernel = tuner(increment, increment.arg_names, configs, [], None, None)
    assert "'BLOCK': 8" in fault("out-of-bounds", kernel[grid], torch.zeros(12), 12).message
    configs = [triton.Config({"BLOCK": block}) for block in (4, 8)]
    fault("autotune-side-effect", tuner(total, total.arg_names, configs, [], None, None)[grid], torch.zeros(1))


@pytest.mark.ascend_front_end
def test_configs_that_only_later_versions_generate(values_only):
    import triton.backends.ascend.runtime

    with pytest.raises(ascend_sim.Unsupported, match="later versions"):
        triton.autotune([], key=[], hints={"low_dim_axes": ["x"]})(total)[(1,)](torch.zeros(1))


@triton.jit
def through_a_workspace(out, workspace, BLOCK: tl.constexpr):
    lanes = tl.arange(0, BLOCK)
    tl.store(workspace + lanes, 1.0)
    tl.store(out, tl.max(tl.load(workspace + lanes), 0))


def test_configs_may_use_more_or_less_of_a_workspace(values_only):
    configs = [triton.Config({"BLOCK": block}) for block in (8, 4)]
    triton.autotune(configs, [])(through_a_workspace)[(1,)](out := torch.empty(1), workspace := torch.empty(8))
    assert (out.item(), values_only.findings) == (1, [])
    # Were it a result, a test of it would fail.
    assert workspace.tolist() != [1] * 8


def test_configs_may_copy_a_partly_written_buffer(either_way):
    x = torch.empty(12)
    x[:5] = 1

    @triton.jit
    def copy(x, out, BLOCK: tl.constexpr):
        lanes = tl.program_id(0) * BLOCK + tl.arange(0, BLOCK)
        tl.store(out + lanes, tl.load(x + lanes, lanes < 12), lanes < 12)

    tune(copy)(x, out := torch.zeros(12))
    assert (out[:5].tolist(), either_way.findings) == ([1] * 5, [])


@triton.jit
def count_at_an_address(table, BLOCK: tl.constexpr):
    if tl.program_id(0) == 0:
        tl.atomic_add(tl.load(table).to(tl.pointer_type(tl.float32)), 1.0)


def test_a_hook_resets_what_is_reached_through_an_address(either_way):
    out = torch.zeros(1)
    table = torch.tensor([out.data_ptr()])
    tune(count_at_an_address, pre_hook=lambda given, reset_only=False: out.zero_())(table)
    assert out.item() == 1
    tune(count_at_an_address)(table)
    assert out.item() > 2


def test_a_failure_in_the_block_names_what_the_autotuner_spoiled():
    def count_wrongly():
        with ascend_sim.simulate(compile_seconds=0):
            tune(fill_and_count)(torch.empty(12), counter := torch.zeros(1, dtype=torch.int32))
            assert counter.item() == 12

    with pytest.raises(AssertionError) as caught:
        count_wrongly()
    assert "restore_value=['counter']" in caught.value.__notes__[0]
