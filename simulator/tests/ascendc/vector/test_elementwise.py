"""Elementwise calls give their documented results, and touch only the elements that were chosen."""

import numpy as np
import pytest

FLOATS = ["half", "float"]
SIGNED = [*FLOATS, "int16_t", "int32_t"]
SHORTS = ["int16_t", "uint16_t"]
INTEGERS = [*SHORTS, "int32_t", "uint32_t"]

# The arguments before the count, the types, and the result.
CALLS = [
    ("Abs(d, a", FLOATS, "abs(a)"),
    ("Exp(d, a", FLOATS, "np.exp(a)"),
    ("Ln(d, a", FLOATS, "np.log(a)"),
    ("Reciprocal(d, a", FLOATS, "1 / a"),
    ("Rsqrt(d, a", FLOATS, "1 / np.sqrt(a)"),
    ("Sqrt(d, a", FLOATS, "np.sqrt(a)"),
    ("Relu(d, a", [*FLOATS, "int32_t"], "np.maximum(a, 0)"),
    ("Not(d, a", SHORTS, "~a"),
    ("Add(d, a, b", SIGNED, "a + b"),
    ("Sub(d, a, b", SIGNED, "a - b"),
    ("Mul(d, a, b", SIGNED, "a * b"),
    ("Div(d, a, b", FLOATS, "a / b"),
    ("Max(d, a, b", SIGNED, "np.maximum(a, b)"),
    ("Min(d, a, b", SIGNED, "np.minimum(a, b)"),
    ("And(d, a, b", SHORTS, "a & b"),
    ("Or(d, a, b", SHORTS, "a | b"),
    ("AddRelu(d, a, b", [*FLOATS, "int16_t"], "np.maximum(a + b, 0)"),
    ("SubRelu(d, a, b", [*FLOATS, "int16_t"], "np.maximum(a - b, 0)"),
    ("FusedMulAdd(d, a, b", FLOATS, "a * d + b"),
    ("MulAddRelu(d, a, b", FLOATS, "np.maximum(a * d + b, 0)"),
    ("FusedMulAddRelu(d, a, b", ["float"], "np.maximum(a * d + b, 0)"),
    ("MulAddDst(d, a, b", [*FLOATS, "float <- half"], "a * b + d"),
    ("AddReluCast(d, a, b", ["half <- float"], "np.maximum(a + b, 0)"),
    ("SubReluCast(d, a, b", ["half <- float"], "np.maximum(a - b, 0)"),
    ("AddReluCast(d, a, b", ["int8_t <- half", "int8_t <- int16_t"], "np.rint(1.0 * a + b).clip(0, 127)"),
    ("SubReluCast(d, a, b", ["int8_t <- half", "int8_t <- int16_t"], "np.rint(1.0 * a - b).clip(0, 127)"),
    ("MulCast(d, a, b", ["int8_t <- half"], "np.rint(a * b)"),
    ("MulCast(d, a, b", ["uint8_t <- half"], "np.rint(a * b).clip(0)"),
    ("SetDeqScale(half(0x1p-20)); AddDeqRelu(d, a, b", ["half <- int32_t"], "np.maximum(a + b, 0) / 2**20"),
    ("Adds(d, a, 3", SIGNED, "a + 3"),
    ("Muls(d, a, 3", SIGNED, "a * 3"),
    ("Maxs(d, a, 3", SIGNED, "np.maximum(a, 3)"),
    ("Mins(d, a, 3", SIGNED, "np.minimum(a, 3)"),
    ("Adds<half, half>(d, a, 3", ["half"], "a + 3"),
    ("LeakyRelu(d, a, 0.25", FLOATS, "np.where(a > 0, a, a / 4)"),
    ("Axpy(d, a, 3", [*FLOATS, "float <- half"], "3 * a + d"),
    ("ShiftLeft(d, a, 3", ["uint16_t", "uint32_t"], "a << 3"),
    ("ShiftRight(d, a, 3", INTEGERS, "a >> 3"),
    ("Duplicate(d, 3", [*SIGNED, "uint16_t", "uint32_t"], "0 * d + 3"),
    ("CreateVecIndex(d, 5", SIGNED, "np.arange(5, 205)"),
]


@pytest.mark.parametrize(
    ("code", "result"), [(f"{type}: {call}, 200)", result) for call, types, result in CALLS for type in types]
)
def test_a_call_with_a_count(bench, code, result):
    def expect(x):
        operands = {name: getattr(x, name)[:200] for name in "dab"}
        exact = {name: value.astype(float) if value.dtype.kind == "f" else value for name, value in operands.items()}
        x.d[:200] = eval(result, {"np": np, **exact})

    bench.check(code, expect, ulps=1)


@pytest.mark.parametrize(
    ("code", "expect"),
    [
        ("float: Add(d, a, b, 0)", ""),
        ("float: Add(d, a, b, 64, 0, {})", ""),
        ("float: Add(d, a, b, 0, 2, {})", ""),
        ("half: Add(d, a, b, 128, 2, {})", "d[:256] = (a + b)[:256]"),
        ("half: Abs(d, a, 70, 2, {})", "d[:70] = abs(a[:70]); d[128:198] = abs(a[128:198])"),
        ("float: uint64_t odd[2] = {0xaaaaaaaaaaaaaaaa, 0}; Abs(d, a, odd, 2, {})", "d[1:128:2] = abs(a[1:128:2])"),
        ("half: uint64_t ends[2] = {1, 1ull << 63}; Abs(d, a, ends, 1, {})", "d[[0, 127]] = abs(a[[0, 127]])"),
        (
            "float: Adds(d, a, 1, 16, 2, {2, 3, 9, 1})",
            "d.reshape(-1, 8)[[0, 2, 9, 11]] = a.reshape(-1, 8)[[0, 3, 1, 4]] + 1",
        ),
        (
            "float: Sub(d, a, b, 64, 3, {1, 1, 0, 8, 8, 1})",
            "d[:192] = (a[:192].reshape(3, 8, 8) - b[:24].reshape(3, 1, 8)).ravel()",
        ),
        ("float: Add(d, a, d, 64, 3, {1, 1, 1, 0, 8, 0})", "for i in range(3): d[:64] += a[64 * i :][:64]"),
        ("float: Duplicate(d, 7, 9, 2, 2, 4)", "d[:8] = d[16] = d[32:40] = d[48] = 7"),
        ("float: CreateVecIndex(d, 1, 2, 2, 1, 1)", "d[[0, 1, 8, 9]] = 1, 2, 65, 66"),
        ("float <- half: Axpy(d, a, 2, 64, 2, {1, 1, 8, 4})", "d[:128] += 2 * a[:128]"),
        ("int32_t: And(d, a, b, 20)", "d[:10] = (a & b)[:10]"),
        ("float: d = a * b", "d[:] = a * b"),
        ("float: d = a + b; barrier(); a = d - b; barrier(); b = a / d", "d[:] = a + b; a[:] = d - b; b[:] = a / d"),
        ("int16_t: d = a & b; barrier(); a = d | b", "d[:] = a & b; a[:] = d | b"),
    ],
)
def test_masks_and_strides(bench, code, expect):
    bench.check(code, expect)


@pytest.mark.parametrize(
    ("code", "count"),
    [
        ("half: Abs<half, false>(d, a, 0, 1, {})", 128),
        ("half: SetVectorMask<half>(100); Abs<half, false>(d, a, 0, 1, {})", 100),
        ("half: SetVectorMask<half>(1, -1); Abs<half, false>(d, a, 0, 1, {})", 65),
        ("float: SetVectorMask<int8_t>(-1, -1); Abs<float, false>(d, a, 0, 1, {})", 64),
        ("half: set_vector_mask(0, 7); Abs<half, false>(d, a, 0, 1, {})", 3),
        ("half: AscendCUtils::SetMask<half>(9); Abs<half, false>(d, a, 0, 1, {})", 9),
        ("half: SetVectorMask<half>(5); ResetMask(); Abs<half, false>(d, a, 0, 1, {})", 128),
        # A call with a mask leaves it in the register. A call with a count resets the register and the mode.
        ("half: Abs(u, a, 5, 1, {}); Abs<half, false>(d, a, 0, 1, {})", 5),
        ("half: SetMaskCount(); SetVectorMask<half>(0, 5); Abs(u, a, 7); Abs<half, false>(d, a, 0, 1, {})", 128),
        ("half: SetMaskCount(); SetVectorMask<half, MaskMode::COUNTER>(300); Abs<half, false>(d, a, 0, 1, {})", 300),
        ("half: SetMaskCount(); uint64_t count[2] = {130, 0}; Abs(d, a, count, 1, {})", 130),
        ("half: SetMaskCount(); SetMaskNorm(); Abs(d, a, 128, 2, {})", 256),
        ("half: Abs(u, a, 512); barrier(); SetMaskCount(); set_vector_mask(0, 300); Adds<half, 0>(d, u, 0, 1)", 300),
    ],
)
def test_the_mask_register(bench, code, count):
    bench.check(code, f"d[:{count}] = abs(a[:{count}])")


@pytest.mark.parametrize(
    ("code", "a", "b", "result"),
    [
        ("float: Max(d, a, b, 3)", [np.nan, 1, -np.inf], [1, np.nan, -np.inf], [np.nan, np.nan, -np.inf]),
        ("float: Min(d, a, b, 2)", [np.nan, 1], [1, np.nan], [np.nan, np.nan]),
        ("half: Relu(d, a, 2)", [np.nan, -np.inf], [], [np.nan, 0]),
        ("half: Add(d, a, b, 2)", [65504, 2048], [65504, 1], [np.inf, 2048]),
        ("int16_t: Add(d, a, b, 1)", [32767], [32767], [-2]),
        ("int16_t: ShiftLeft(d, a, 1, 2)", [0xAAAA - 2**16, 3], [], [0xD554 - 2**16, 6]),
        ("int32_t: ShiftLeft(d, a, 4, 2)", [-3, 3], [], [-48, 48]),
        ("int16_t: ShiftRight(d, a, 5, 2, 1, {}, true)", [17, 15], [], [1, 0]),
        ("uint32_t: ShiftRight(d, a, 32, 1)", [2**32 - 1], [], [0]),
    ],
)
def test_special_values(bench, code, a, b, result):
    seen = bench.run(code, bench.inputs(code, a=a, b=b))
    np.testing.assert_array_equal(seen.d[: len(result)], result)
