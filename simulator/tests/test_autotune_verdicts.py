"""Each wrong autotuned kernel is reported, and its correct twin is not."""

import pytest
import torch
import triton
import triton.language as tl

import ascend_sim


def tune(kernel, blocks=(16, 64), programs=1, **options):
    return triton.autotune([triton.Config({"BLOCK": block}) for block in blocks], key=[], **options)(kernel)[programs,]


@pytest.fixture(autouse=True)
def seeded(values_only):
    torch.manual_seed(0)


@triton.jit
def decay(state, rounded, BLOCK: tl.constexpr, CENTRES: tl.constexpr = False):
    lanes = tl.arange(0, 64)
    old = tl.load(state + lanes)
    new = old - tl.sum(old, 0) / 64 if CENTRES else old * 0.99999
    tl.store(state + lanes, new)
    tl.store(rounded + lanes, new.to(tl.bfloat16))


@pytest.mark.parametrize("config", [None, 0])
def test_an_update_in_place_beside_another_result(values_only, fault, config):
    values_only.restart_capture(autotune_config=config)
    rounded = torch.empty(64, dtype=torch.bfloat16)
    assert fault("autotune-side-effect", tune(decay), torch.ones(64), rounded).argument == "state"
    tune(decay, restore_value=["state"])(state := torch.ones(64), rounded)
    assert state.eq(0.99999).all()


def test_an_update_that_settles_is_no_side_effect(values_only):
    tune(decay)(torch.randn(64) + 3, torch.empty(64, dtype=torch.bfloat16), CENTRES=True)
    assert values_only.findings == []


@triton.jit
def row_sums(x, out, rows, width, BLOCK: tl.constexpr, DROPS_TAIL: tl.constexpr = False):
    row = tl.program_id(0)
    total = tl.zeros([BLOCK], tl.float32)
    for start in range(0, width - width % BLOCK if DROPS_TAIL else width, BLOCK):
        lanes = start + tl.arange(0, BLOCK)
        total += tl.load(x + row * width + lanes, (lanes < width) & (row < rows), other=0.0)
    tl.store(out + row, tl.where(row < rows, tl.sum(total, 0), -1e9))


@pytest.mark.parametrize("programs", [2, 3], ids=["plain", "beside a fill"])
def test_a_config_that_is_slightly_wrong(values_only, programs):
    arguments = (torch.rand(2, 1040), torch.empty(programs), 2, 1040)
    tune(row_sums, programs=programs)(*arguments)
    assert values_only.findings == []
    with pytest.warns(ascend_sim.KernelWarning, match="autotune-mismatch"):
        tune(row_sums, programs=programs)(*arguments, DROPS_TAIL=True)


@pytest.mark.parametrize("cancelling", [3, 4])
@pytest.mark.parametrize("size", [1e-3, 1, 1e5])
def test_sums_that_cancel_agree(values_only, cancelling, size):
    x = torch.randn(4, 2000) * size
    x[:cancelling] -= x[:cancelling].mean(1, keepdim=True)
    tune(row_sums, programs=4)(x, torch.empty(4), 4, 2000)
    assert values_only.findings == []


@triton.jit
def attend(q, k, v, out, BLOCK: tl.constexpr, WEIGHTS: tl.constexpr):
    square = tl.arange(0, 16)[:, None] * 16 + tl.arange(0, 16)
    top = tl.full([16], float("-inf"), tl.float32)
    total = tl.zeros([16], tl.float32)
    result = tl.zeros([16, 16], tl.float32)
    for start in range(0, 256, BLOCK):
        tile = (start + tl.arange(0, BLOCK))[:, None] * 16 + tl.arange(0, 16)
        scores = tl.dot(tl.load(q + square), tl.trans(tl.load(k + tile)))
        new_top = tl.maximum(top, tl.max(scores, 1))
        weights = tl.exp(scores - new_top[:, None])
        shrink = tl.exp(top - new_top)
        total = total * shrink + tl.sum(weights, 1)
        result = result * shrink[:, None] + tl.dot(weights.to(WEIGHTS), tl.load(v + tile).to(WEIGHTS))
        top = new_top
    tl.store(out + square, result / total[:, None])


@pytest.mark.parametrize("weights", [tl.float32, tl.float16, tl.bfloat16], ids=str)
def test_attention_agrees_in_the_type_that_it_computes_in(values_only, weights):
    for size in (0.1, 1, 30):
        q = torch.randn(16, 16) * size
        tune(attend)(q, torch.randn(256, 16), torch.randn(256, 16), torch.empty(16, 16), WEIGHTS=weights)
    assert values_only.findings == []


@triton.jit
def count(out, width, BLOCK: tl.constexpr):
    tl.store(out, tl.sum((tl.arange(0, BLOCK) < width).to(tl.int32), 0))


def counter(key):
    def smallest_that_fits(configs, given, **_):
        return [config for config in configs if config.kwargs["BLOCK"] >= given["width"]][:1]

    configs = [triton.Config({"BLOCK": block}) for block in (16, 64)]
    return triton.autotune(configs, key, prune_configs_by={"early_config_prune": smallest_that_fits})(count)


def counted(kernel, width):
    kernel[(1,)](out := torch.empty(1, dtype=torch.int32), width)
    return out.item()


def test_a_later_call_is_not_pruned_again(values_only):
    right = counter(["width"])
    assert [counted(right, 10), counted(right, 40), values_only.capture.hints] == [10, 40, []]
    wrong = counter([])
    assert [counted(wrong, 10), counted(wrong, 40)] == [10, 16]
    assert "an earlier call with the same key" in values_only.capture.hints[0].message


@pytest.mark.parametrize("way", ["cleared cache", "next test", "suite"])
def test_a_key_is_forgotten(values_only, way):
    kernel = counter([])
    values_only.restart_capture(autotune_config=0 if way == "suite" else None)
    counted(kernel, 10)
    if way == "cleared cache":
        kernel.cache.clear()
    elif way == "next test":
        values_only.restart_capture(retune=True)
    assert counted(kernel, 40) == 40


def test_a_simulation_leaves_no_config_in_the_cache():
    kernel = counter([])
    with ascend_sim.Simulation(ascend_sim.Options(compile_kernels=False)):
        counted(kernel, 10)
    assert kernel.cache == {}
