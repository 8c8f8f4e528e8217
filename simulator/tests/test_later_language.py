"""What triton-ascend 3.2.1 added to the language runs on 3.2.0, and what it removed gets a warning."""

import math

import pytest
import torch
import triton
import triton.language as tl

import ascend_sim

pytestmark = pytest.mark.ascend_front_end

CANN = "from triton.language.extra.cann import extension, libdevice"
X = torch.tensor([-7.5, -0.25, 1.0, 5.5])
N = torch.tensor([-3, 0, 1, 4], dtype=torch.int32)
WIDE = torch.tensor([2**62, 3, 2**40, 2**63 - 1])
JUST_BELOW_A_THIRD = torch.tensor(1 / 3).nextafter(torch.tensor(0.0))


@pytest.mark.parametrize(
    ("expression", "expected"),
    [
        ("tl.maximum(x > 2, x < -1)", torch.tensor([True, False, False, True])),
        ("tl.minimum(x > -1, x < 2)", torch.tensor([False, True, True, False])),
        ("tl.max(x > 5, 0) + 2 * tl.min(x > 5, 0)", torch.tensor(1)),
        ("tl.umulhi(w, w)", torch.tensor([value * value >> 64 for value in WIDE.tolist()])),
        ("(n * 100).to(tl.int8, overflow_mode='trunc')", (N * 100).to(torch.int8)),
        ("libdevice.fmod(x, 2.0)", X.fmod(2)),
        ("libdevice.ldexp(x, n)", X * 2.0**N),
        ("libdevice.div_rz(x, 3 * x)", JUST_BELOW_A_THIRD.expand(4)),
        ("tl.math.tanh(x.to(tl.bfloat16))", X.bfloat16().tanh()),
        ("x * extension.sub_vec_num()", X * 2),
        ("x % 2.0", X.fmod(2)),
    ],
)
def test_additions(evaluate, expression, expected):
    assert torch.equal(evaluate(expression, expected, CANN, x=X, n=N, w=WIDE), expected)


def test_the_remainder_of_3_2_0_explains_itself(evaluate, values_only):
    assert torch.equal(evaluate("x % 2.0", X, x=X.abs()), X.abs() % 2)
    assert values_only.restart_capture().hints == []
    assert torch.equal(evaluate("x % 2.0", X, x=X), X % 2)
    assert [hint.kind for hint in values_only.restart_capture().hints] == ["version-difference"]


@pytest.mark.parametrize(("dtype", "expected"), [(torch.float32, 16.0), (torch.float16, 16 + 2**-6)])
def test_tf32_means_hf32_and_only_for_fp32(evaluate, dtype, expected):
    x = torch.full((16, 16), 1 + (2**-12 if dtype == torch.float32 else 2**-10), dtype=dtype)
    product = evaluate("tl.dot(x, y, input_precision='tf32')", torch.empty(16, 16), x=x, y=torch.ones_like(x))
    assert product.unique().tolist() == [expected]


def test_a_scope_runs_its_body_and_the_need_for_a_later_version_is_said(simulation, module_from):
    kernel = module_from(f"""
        {CANN}
        @triton.jit
        def kernel(out):
            total = tl.arange(0, 8)
            with extension.scope(core_mode="vector"):
                total += 1
                extension.debug_barrier(extension.SYNC_IN_VF.VV_ALL)
            tl.store(out + tl.arange(0, 8), total)
    """)["kernel"]
    kernel[(1,)](out := torch.empty(8, dtype=torch.int32))
    assert out.tolist() == list(range(1, 9))
    assert any("needs triton-ascend 3.2.1 or later for cann.extension.scope" in line for line in simulation.not_checked)


def test_scopes_that_wait_for_each_other_are_not_judged(values_only, module_from):
    kernel = module_from(f"""
        {CANN}
        @triton.jit
        def kernel(out):
            with extension.scope(core_mode="vector"):
                extension.sync_block_wait("cube", "vector", 0)
                tl.store(out + 1, tl.load(out))
            with extension.scope(core_mode="cube"):
                tl.store(out, 1.0)
                extension.sync_block_set("cube", "vector", 0)
    """)["kernel"]
    with pytest.raises(ascend_sim.Unsupported, match="sync_block_wait in a scope"):
        kernel[(1,)](torch.zeros(2))


def test_an_autotuner_takes_the_later_arguments(values_only, module_from):
    kernel = module_from("""
        import triton.backends.ascend.runtime
        from triton.backends.ascend.testing import do_bench_npu

        configs = [triton.Config({"BLOCK": size, "enable_dynamic_cv_pipeline": False}) for size in (4, 8)]

        @triton.autotune(configs, key={"x": "n"}, auto_prof_dir="unused", hints={"low_dim_axes": ["x"]})
        @triton.jit
        def kernel(out, n, BLOCK: tl.constexpr):
            lanes = tl.arange(0, BLOCK)
            tl.store(out + lanes, lanes, lanes < n)
    """)["kernel"]
    kernel[(1,)](out := torch.empty(3, dtype=torch.int32), 3)
    assert (out.tolist(), kernel.keys) == ([0, 1, 2], ["n"])


def test_the_compiled_modules_of_later_versions_can_be_imported_but_not_used(values_only):
    from triton._C.libtriton import buffer_ir
    from triton._C.libtriton.ascend import ir

    for module in (buffer_ir, ir):
        with pytest.raises(ascend_sim.Unsupported, match=r"3\.2\.0, lacks .*load_dialects"):
            module.load_dialects(None)


def test_a_kernel_that_only_later_versions_bring_is_not_judged(values_only):
    from triton.language.extra.kernels import gather_2d_simd

    with pytest.raises(ascend_sim.Unsupported, match=r"lacks .*gather_2d_simd"):
        gather_2d_simd[(1,)]()


def test_a_name_whose_meaning_has_changed_is_not_given_the_old_one(evaluate):
    with pytest.raises(ascend_sim.Unsupported, match="the later form of gather_out_to_ub"):
        evaluate("extension.gather_out_to_ub(x_at, n, 4, 0, (1,), (4,), (1,))", X, CANN, x=X, n=N.abs() % 3)


def test_the_drivers_utilities_answer_without_cann(values_only):
    from triton.backends.ascend.driver import NPUUtils

    assert (NPUUtils().get_arch(), NPUUtils().get_aivector_core_num()) == ("Ascend910B4", 40)


@triton.jit
def copy_by_descriptors(x, out, rows, ROWS_WRITTEN: tl.constexpr):
    source = tl.make_tensor_descriptor(x, [rows, 6], [6, 1], [2, 8])
    target = tl.make_tensor_descriptor(out, [ROWS_WRITTEN, 8], [8, 1], [2, 8])
    for row in range(0, ROWS_WRITTEN, 2):
        target.store([row, 0], source.load([row, 0]))


def test_descriptors_pad_with_zeros_and_are_checked(values_only, fault):
    x = torch.arange(18.0).view(3, 6)
    copy_by_descriptors[(1,)](x, out := torch.empty(4, 8), 3, 4)
    assert torch.equal(out, torch.nn.functional.pad(x, (0, 2, 0, 1)))
    assert fault("out-of-bounds", copy_by_descriptors[(1,)], x, out, 4, 4).argument == "x"


@pytest.mark.parametrize(
    ("preamble", "expression", "advice"),
    [
        ("", "tl.insert_slice(x, x, (0,), (4,), (1,))", "cann.extension.insert_slice"),
        ("check = 'isnan'", "tl.math.isnan(x)", "cann.libdevice.isnan"),
        ("", "tl.cast(x, tl.int8, overflow_mode='trunc')", "cann.extension.cast"),
        ("from triton.language.math import pow as power", "power(x, x)", "cann.libdevice.pow"),
        ("from triton.language.extra.ascend import libdevice", "libdevice.tan(x)", "cann.libdevice.tan"),
        ("@triton.jit\ndef helper(x):\n    return tl.tanh(x)", "helper(x)", "cann.libdevice.tanh"),
    ],
)
def test_a_removed_name_gets_a_warning_at_its_line(evaluate, values_only, preamble, expression, advice):
    with pytest.warns(ascend_sim.KernelWarning, match=f"removed-name.*3.2.1.*{advice}"):
        evaluate(expression, X, preamble, x=X)
    ((file, line),) = [finding.location for finding in values_only.findings]
    with open(file) as source:
        assert expression.replace("helper", "tl.tanh") in source.readlines()[line - 1]


@pytest.mark.parametrize(
    ("preamble", "expression"),
    [
        (CANN, "extension.insert_slice(x, x, (0,), (4,), (1,))"),
        ("", "tl.math.tanh(x)"),
        ("has_it = hasattr(tl, 'insert_slice')", "tl.insert_slice(x, x, (0,), (4,), (1,))"),
        ("try:\n    from triton.language.math import isnan\nexcept ImportError:\n    pass", "isnan(x)"),
    ],
)
def test_code_that_allows_for_later_versions_gets_no_warning(evaluate, values_only, preamble, expression):
    evaluate(expression, X, preamble, x=X)
    assert values_only.findings == []


class TestFp8:
    @pytest.fixture
    def simulation(self):
        options = ascend_sim.Options(soc="Ascend950PR_9589", compile_kernels=False)
        with ascend_sim.Simulation(options) as running:
            yield running

    @pytest.mark.parametrize("dtype", [torch.float8_e4m3fn, torch.float8_e5m2])
    def test_every_byte_is_read_and_copied(self, evaluate, dtype):
        x = torch.arange(256, dtype=torch.uint8).view(dtype)
        widened = evaluate("x.to(tl.float32)", torch.empty(256), x=x)
        torch.testing.assert_close(widened, x.float(), rtol=0, atol=0, equal_nan=True)
        assert evaluate("x", x, x=x).view(torch.uint8).tolist() == list(range(256))

    @pytest.mark.parametrize(("dtype", "name"), [(torch.float8_e4m3fn, "float8e4nv"), (torch.float8_e5m2, "float8e5")])
    def test_every_half_float_in_range_rounds_as_in_torch(self, evaluate, dtype, name):
        x = torch.arange(-(2**15), 2**15, dtype=torch.int16).view(torch.float16)
        x = x.where(x.abs() <= torch.finfo(dtype).max, math.nan)
        rounded = evaluate(f"tl.cast(x, tl.{name})", x.to(dtype), x=x)
        torch.testing.assert_close(rounded.float(), x.to(dtype).float(), rtol=0, atol=0, equal_nan=True)

    def test_a_product(self, evaluate):
        x = (torch.arange(256.0).view(16, 16) % 7 - 3).to(torch.float8_e4m3fn)
        assert torch.equal(evaluate("tl.dot(x, x)", torch.empty(16, 16), x=x), x.float() @ x.float())

    def test_an_overflow_is_not_given_a_value(self, evaluate):
        with pytest.raises(ascend_sim.Unsupported, match="beyond 448"):
            evaluate("x * 100", X.to(torch.float8_e4m3fn), x=X)

    def test_accesses_are_checked(self, simulation, module_from, fault):
        kernel = module_from("""
            @triton.jit
            def kernel(x, out, n):
                lanes = tl.arange(0, 8)
                tl.store(out + lanes, tl.load(x + lanes, lanes < n, other=1.5).to(tl.float32) * 2)
        """)["kernel"][(1,)]
        x = X.to(torch.float8_e4m3fn)
        kernel(x, out := torch.empty(8), 4)
        assert out.tolist() == [-15, -0.5, 2, 11, 3, 3, 3, 3]
        fault("out-of-bounds", kernel, x, out, 5)
        fault("undefined-value", kernel, torch.empty(4, dtype=x.dtype, device="npu"), out, 4)


def test_flagtrees_slices_run_and_are_noted(simulation, monkeypatch):
    from triton.experimental.tle import language

    monkeypatch.setitem(globals(), "tle", language)

    @triton.jit
    def third(x, out):
        tl.store(out, tle.dsa.extract_element(tl.load(x + tl.arange(0, 4)), (2,)))  # noqa: F821

    third[(1,)](X.npu(), out := torch.empty(1, device="npu"))
    assert out.item() == X[2].item()
    assert "needs FlagTree" in " ".join(simulation.not_checked)


def test_a_variable_that_holds_a_tuple_is_a_matter_of_the_version(simulation):
    @triton.jit
    def pick(out, first, second, IS_TUPLE: tl.constexpr):
        if IS_TUPLE:
            both = (first, second)
            tl.store(out, both[1])
        else:
            tl.store(out, first[1])

    with pytest.raises(ascend_sim.Unsupported, match="holds a tuple"):
        pick[(1,)](N.npu(), 2, 3, True)
    with pytest.raises(ascend_sim.KernelFault, match="compile-error"):
        pick[(1,)](N.npu(), 2, 3, False)
