"""Casts round as documented, in every mode. The reference here works with exact fractions."""

import math
from fractions import Fraction

import numpy as np
import pytest

ROUNDING = ["RINT", "FLOOR", "CEIL", "ROUND", "TRUNC"]
WITH_NONE = ["NONE", *ROUNDING]
CONVERSIONS = {
    "half <- float": [*WITH_NONE, "ODD"],
    "bfloat16_t <- float": ROUNDING,
    "float <- float": ROUNDING,
    "int16_t <- float": ROUNDING,
    "int32_t <- float": ROUNDING,
    "int64_t <- float": ROUNDING,
    "float <- half": ["NONE"],
    "int4b_t <- half": WITH_NONE,
    "int8_t <- half": WITH_NONE,
    "uint8_t <- half": WITH_NONE,
    "int16_t <- half": ROUNDING,
    "int32_t <- half": ROUNDING,
    "float <- bfloat16_t": ["NONE"],
    "int32_t <- bfloat16_t": ROUNDING,
    "half <- int4b_t": ["NONE"],
    "half <- int8_t": ["NONE"],
    "half <- uint8_t": ["NONE"],
    "half <- int16_t": WITH_NONE,
    "float <- int16_t": ["NONE"],
    "float <- int32_t": WITH_NONE,
    "int16_t <- int32_t": ["NONE"],
    "int64_t <- int32_t": ["NONE"],
    "float <- int64_t": ROUNDING,
    "int32_t <- int64_t": ["NONE"],
}

# The bits of the fraction, and the lowest and highest exponent.
FLOATS = {"half": (10, -14, 15), "bfloat16_t": (7, -126, 127), "float": (23, -126, 127)}
TIES = [0.5, 1.5, 2.5, 127.5, 0.5 + 2**-12, 0.5 + 3 * 2**-12, 1 + 2**-8, 1 + 3 * 2**-8, 2**-25, 3 * 2**-25, 65520]
EXTREMES = [0, 1e-40, 65504, 65519, 1e5, 3e9, 1e19, 3.4e38, math.inf, math.nan]
INTEGER_TIES = [2**12 + 2, 2**12 + 6, 2**25 + 2, 2**25 + 3, 2**25 + 6, 2**35 + 2**11, 2**62 + 2**38 + 1, 7, 0]
COUNT = 150


def whole(number, mode):
    toward_zero = math.trunc(number)
    away = toward_zero + (number > toward_zero) - (number < toward_zero)
    return {
        "NONE": round(number),
        "RINT": round(number),
        "FLOOR": math.floor(number),
        "CEIL": math.ceil(number),
        "ROUND": away if abs(number - toward_zero) >= Fraction(1, 2) else toward_zero,
        "TRUNC": toward_zero,
        "ODD": toward_zero if toward_zero % 2 else away,
    }[mode]


def to_float(number, type, mode):
    if not math.isfinite(number) or number == 0:
        return number
    bits, lowest, highest = FLOATS[type]
    step = Fraction(2) ** (max(math.frexp(number)[1] - 1, lowest) - bits)
    result = whole(Fraction(number) / step, mode) * step
    largest = (2 - 2**-bits) * 2**highest
    if abs(result) <= largest:
        return float(result)
    stays_finite = mode in ("TRUNC", "ODD", "FLOOR" if number > 0 else "CEIL")
    return math.copysign(largest if stays_finite else math.inf, number)


def to_integer(number, type, mode):
    limits = None if type == "int4b_t" else np.iinfo(type.removesuffix("_t"))
    lowest, highest = (limits.min, limits.max) if limits else (-8, 7)
    return 0 if math.isnan(number) else whole(Fraction(min(max(number, lowest), highest)), mode)


def numbers_in(tensor, type):
    if type == "bfloat16_t":
        tensor = (tensor.astype(np.uint32) << 16).view(np.float32)
    if type == "int4b_t":
        tensor = (np.stack([tensor & 15, tensor >> 4], axis=1).ravel().astype(int) ^ 8) - 8
    return tensor[:COUNT].tolist()


def hard_inputs(type):
    if type in FLOATS:
        with np.errstate(over="ignore"):
            floats = np.float32(TIES + EXTREMES) * np.float32([[1], [-1]])
            return floats.ravel().view(np.uint32) >> 16 if type == "bfloat16_t" else floats.ravel()
    if type in ("int16_t", "int32_t", "int64_t"):
        return [sign * tie for tie in INTEGER_TIES for sign in (1, -1) if tie < np.iinfo(type[:-2]).max]
    return []


@pytest.mark.filterwarnings("ignore:overflow encountered")
@pytest.mark.parametrize(
    ("code", "types", "mode"),
    [
        (f"{types}: Cast(d, a, RoundMode::CAST_{mode}, {COUNT})", types, mode)
        for types, modes in CONVERSIONS.items()
        for mode in modes
    ],
)
def test_every_conversion_and_mode(bench, code, types, mode):
    result, source = types.split(" <- ")
    inputs = bench.inputs(code, a=hard_inputs(source))
    numbers = numbers_in(inputs.a, source)
    if result == source:
        expected = [whole(Fraction(number), mode) * 1.0 if math.isfinite(number) else number for number in numbers]
    else:
        convert = to_float if result in FLOATS else to_integer
        expected = [convert(number, result, mode) for number in numbers]
    np.testing.assert_array_equal(numbers_in(bench.run(code, inputs).d, result), expected)


TABLE = "VdeqInfo v; for (int i = 0; i < 16; ++i) v.vdeqScale[i] = 2, v.vdeqOffset[i] = i; SetDeqScale(t, v)"


@pytest.mark.parametrize(
    ("code", "expect"),
    [
        ("float <- half: Cast(d, a, RoundMode::CAST_NONE, 64, 2, {1, 1, 8, 4})", "d[:128] = a[:128]"),
        (
            "half <- float: Cast(d, a, RoundMode::CAST_NONE, 32, 2, {2, 1, 8, 8})",
            "d.reshape(-1, 16)[[0, 2, 8, 10]] = a.reshape(-1, 16)[[0, 1, 4, 5]]",
        ),
        ("float: Cast(as<half>(a), a, RoundMode::CAST_NONE, 256)", "a.view('float16')[:256] = a[:256].copy()"),
        ("half <- int32_t: SetDeqScale(0.5); Cast(d, a, RoundMode::CAST_NONE, 64)", "d[:64] = a[:64] / 2"),
        ("half <- int32_t: SetDeqScale(0.5); CastDequant(d, a, 64)", "d[:64] = a[:64] / 2"),
        (
            "int8_t <- int16_t: SetDeqScale(3, -5, true); CastDeq<int8_t, int16_t, false, false>(d, a, 64)",
            "d.reshape(-1, 32)[:4, :16] = (3 * a[:64] - 5).clip(-128, 127).reshape(4, 16)",
        ),
        (
            f"uint8_t <- int16_t: {TABLE}; CastDequant(d, a, 64, 1, {{}})",
            "d.reshape(-1, 32)[:4, 16:] = 2 * a[:64].reshape(4, 16) + np.arange(16)",
        ),
    ],
)
def test_strides_and_dequantization(bench, code, expect):
    bench.check(code, expect, a=np.arange(64))


@pytest.mark.parametrize(
    ("code", "result"),
    [
        (f"int64_t: d.SetValue(0, {expression})", result)
        for expression, result in [
            ("Cast<float, int32_t, RoundMode::CAST_ROUND>(2.5f)", 3),
            ("ScalarCast<float, int32_t, RoundMode::CAST_RINT>(2.5f)", 2),
            ("Cast<float, int32_t, RoundMode::CAST_FLOOR>(-2.5f)", -3),
            ("Cast<float, half, RoundMode::CAST_ODD>(2048.5f)", 2050),
            ("Cast(Cast(257.0f))", 256),
            ("ToFloat(ToBfloat16(259))", 260),
            ("half(2049)", 2048),
            ("int32_t(int4b_t(13))", -3),
            ("GetBitCount<1>(0xf1) * 100 + ScalarGetCountOfValue<0>(0xf1)", 559),
            ("GetSFFValue<1>(0x100) * 100 + ScalarGetSFFValue<0>(7)", 803),
            ("GetSFFValue<1>(0)", -1),
            ("clz(6) * 100 + abs(-3) + int(sqrt(16.0f))", 6107),
            ("CountLeadingZero(0x0100000000000020) * 100 + ScalarCountLeadingZero(0)", 764),
            ("CountBitsCntSameAsSignBit(0x0100000000000020)", 6),
            ("CountBitsCntSameAsSignBit(-1)", -1),
            ("CeilDivision(7, 2) + CeilDivision(7, 0)", 4),
            ("Ceil(7, 2) * 100 + DivCeil(8, 2) * 10 + AlignUp(5, 4)", 448),
            ("NumericLimits<half>::Max()", 65504),
            ("NumericLimits<int16_t>::Lowest()", -32768),
            ("1 / float(NumericLimits<half>::Min())", 2**14),
            ("Std::min(3, 5) * 10 + Std::max(3, 5)", 35),
            ("min(3, 5u) * 10 + max(3, 5u)", 35),
            ("GetLastAxisShapeND({3, (const uint32_t[]){2, 3, 5}}).m", 6),
            ("GetLastAxisOriginShapeND({3, (const uint32_t[]){2, 3, 5}}).k", 5),
            ("a[24].GetSize() * 10000 + as<half>(a[24]).GetSize()", 488 * 10000 + 1952),
            ("a[8].GetPhyAddr(4) - a.GetPhyAddr()", 96),
            ("g[8].GetPhyAddr(4) - g.GetPhyAddr()", 12),
        ]
    ],
)
def test_scalar_helpers(bench, code, result):
    assert bench.run(code).d[0] == result
