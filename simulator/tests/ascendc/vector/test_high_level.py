"""High-level calls give their documented results."""

import numpy as np
import pytest

CHOICES = "c = m[:64].reshape(2, 32)[:, :16].ravel() == 0; "


@pytest.mark.parametrize(
    ("code", "expect"),
    [
        ("float: Log(d, a, 100)", "d[:100] = np.log(a[:100])"),
        ("half: Sigmoid(d, a, t, 100)", "d[:100] = 1 / (1 + np.exp(-a[:100].astype(float)))"),
        ("float: Silu(d, a, 100)", "d[:100] = a[:100] / (1 + np.exp(-a[:100].astype(float)))"),
        ("float: Tanh(d, a, t)", "d[:] = np.tanh(a.astype(float))"),
        (
            "float: uint32_t to[] = {3, 8}, from[] = {1, 8}; BroadCast<float, 2, 0>(d, a, to, from, t)",
            "d[:24] = np.tile(a[:8], 3)",
        ),
        (
            "half: uint32_t to[] = {3, 5}, from[] = {3, 1}; Broadcast<half, 2, 1>(d, a, to, from)",
            "d[:15] = a[:3].repeat(5)",
        ),
        ("int8_t: uint32_t to[] = {9}, from[] = {1}; Broadcast<int8_t, 1, 0>(d, a, to, from)", "d[:9] = a[0]"),
        (
            "float: uint32_t shape[] = {2, 10}; ReduceSum<float, Pattern::Reduce::RA>(d, a, t, shape, true)",
            "d[:10] = a[:10] + a[16:26]",
        ),
        (
            "half: uint32_t shape[] = {3, 10}; ReduceMax<half, Pattern::Reduce::AR>(d, a, shape, true)",
            "d[:3] = a[:48].reshape(3, 16)[:, :10].max(1)",
        ),
        (
            "float: uint32_t shape[] = {5, 8}; ReduceMin<float, Pattern::Reduce::RA>(d, a, shape, true)",
            "d[:8] = a[:40].reshape(5, 8).min(0)",
        ),
        ("float: Sum(d, a, {2, 8, 3})", "d[:2] = a[[0, 8]] + a[[1, 9]] + a[[2, 10]]"),
        ("float: SelectWithBytesMask(a, a, 7, m, t, {2, 16, 32})", CHOICES + "a[:32] = np.where(c, a[:32], 7)"),
        ("half: Select(d, 7, a, m, t, {2, 16, 32})", CHOICES + "d[:32] = np.where(c, 7, a[:32])"),
        ("int32_t: Arange(d, 5, 3, 70)", "d[:70] = 5 + 3 * np.arange(70)"),
        ("half: ArithProgression(d, 1, 0.5, 9)", "d[:9] = 1 + np.arange(9) / 2"),
        (
            "float: InitOutput(g[1], 5); Fill(g[10], 3, 7); InitGlobalMemory(g[20], 1, 8)",
            "g[1:6] = 0; g[10:13] = 7; g[20] = 8",
        ),
        ("float: Log<float32_t>(d, a, 8); static_assert(std::is_same_v<float16_t, half>)", "d[:8] = np.log(a[:8])"),
        ("half: DumpTensor(a, 0, 16); DumpAccChkPoint(a, 0, 0, 16)", ""),
    ],
)
def test_high_level_calls(bench, code, expect):
    bench.check(code, expect, ulps=1, m=np.random.default_rng(3).integers(0, 3, 64))


# The source has 3 rows of 16 floats, of which 10 count. `b` holds the sums, then the maxima, then the corrections.
SHAPE = "SoftMaxTiling(), {3, 16, 3, 10}"
START = (
    "x = a[:48].reshape(3, 16).astype(float); y = d[:48].reshape(3, 16); sums, maxima, more = b[:72].reshape(3, 3, 8)"
)
MAXIMA = "maxima[:] = x[:, :10].max(1)[:, None]"
WEIGHTS = "e = np.exp(x - maxima[:, :1]); total = e[:, :10].sum(1)[:, None]"
BARE = "static constexpr SoftmaxConfig bare{true, 0, 0, SoftmaxMode::SOFTMAX_OUTPUT_WITHOUT_BRC}"


@pytest.mark.parametrize(
    ("code", "expect"),
    [
        (f"float: SoftMax(d, b, b[24], a, t, {SHAPE})", f"{MAXIMA}; {WEIGHTS}; sums[:] = total; y[:] = e / total"),
        (f"float: SoftMax(d, a, {SHAPE})", "e = np.exp(x); y[:] = e / e[:, :10].sum(1)[:, None]"),
        (
            "float: uint32_t shape[] = {3, 16}; a.SetShapeInfo({2, shape});"
            " SimpleSoftMax(d, b, b[24], a, t, SoftMaxTiling())",
            "y[:] = np.exp(x - maxima[:, :1]) / sums[:, :1]",
        ),
        (
            f"float: SoftmaxFlashV2(d, b, b[24], a, b[48], u, u, t, {SHAPE})",
            f"{MAXIMA}; {WEIGHTS}; sums[:] = total; y[:] = e",
        ),
        (
            f"float: SoftmaxFlashV2<float, true>(d, b, b[24], a, b[48], b, b[24], {SHAPE})",
            f"old = maxima.copy(); {MAXIMA}; maxima[:] = np.maximum(old, maxima); more[:] = np.exp(old - maxima);"
            f" {WEIGHTS}; sums[:] = more * sums + total; y[:] = e",
        ),
        (
            f"float: {BARE}; SoftmaxFlashV2<float, false, false, false, false, bare>(d, b, b[24], a, u, u, u, {SHAPE})",
            "b[24:27] = x[:, :10].max(1); y[:] = np.exp(x - b[24:27, None]); b[:3] = y[:, :10].sum(1)",
        ),
    ],
)
def test_softmax(bench, code, expect):
    bench.check(code, f"{START}; {expect}", ulps=8, b=np.repeat([1, 2, 3, 5, 1, 0], 8))


SUMS = "total = (x * b[:48].reshape(3, 16))[:, :10].sum(1)[:, None]"


@pytest.mark.parametrize(
    ("code", "expect"),
    [
        (
            "float: SoftmaxGrad(d, b, a, t, SoftMaxTiling(), false, {3, 16, 3, 10})",
            f"{SUMS}; y[:] = (b[:48].reshape(3, 16) - total) * x",
        ),
        (f"float: SoftmaxGradFront(d, b, a, {SHAPE})", f"{SUMS}; d[:24] = total.repeat(8)"),
        (
            "float: d.SetValue(99, AdjustSoftMaxRes(d, b, 0x40000000, 7, {3, 16, 3, 10}))",
            "y[1] = 7; d[99] = 1",
        ),
        ("float: d.SetValue(99, AdjustSoftMaxRes<float, float, false, 1>(d, b, 0x40000000, 7, {3, 16}))", "d[99] = 0"),
    ],
)
def test_what_follows_a_softmax(bench, code, expect):
    bench.check(code, f"{START}; {expect}", b=np.repeat([1, 2, 3, 5, 1, 0], 8), a=np.arange(48) % 7)


BITS = "keep = np.unpackbits(m, bitorder='little')"


@pytest.mark.parametrize(
    ("code", "expect"),
    [
        ("float: DropOut(d, a, m, t, 0.5, {2, 32, 32})", "d[:64] = 2 * a[:64] * m[:64]"),
        (
            "float: SetVectorMask<float>(3); DropOutBitModeInit(t); Abs<float, false>(d, a, uint64_t(0), 1, {})",
            "d[:64] = abs(a[:64])",
        ),
        ("half: DropOut(a, a, m, 0.5, {2, 16, 32})", "a[:32] *= 2 * m[:64].reshape(2, 32)[:, :16].ravel()"),
        ("float: DropOut(d, a, m, t, 0.25, {2, 32, 4})", f"{BITS}; d[:64] = 4 * a[:64] * keep[:64]"),
        (
            "float: DropOut<float, false, DROPOUT_MODE_BIT_MISALIGN>(d, a, m, 0.5, {2, 16, 32})",
            f"{BITS}; d[:32] = 2 * a[:32] * keep[:512].reshape(2, 256)[:, :16].ravel()",
        ),
    ],
)
def test_drop_out(bench, code, expect):
    bench.check(code, expect, m=np.random.default_rng(3).integers(0, 2, 64))


RANKS = "x = a[:64].reshape(2, 32)[:, :20]; i = b.view('int32'); best = np.argsort(SIGN * x, kind='stable')[:, :8]"
TOP = "d[:16] = np.take_along_axis(x, best, 1).ravel()"


@pytest.mark.parametrize(
    ("code", "expect"),
    [
        (
            "float: TopK(d, as<int32_t>(b), a, {}, {}, t, 8, {}, {2, 32, 20})",
            f"SIGN = -1; {RANKS}; {TOP}; i[:16] = best.ravel()",
        ),
        (
            "float: TopK<float, true, true>(d, as<int32_t>(b), a,"
            " as<int32_t>(b)[64], as<bool>(m), 8, {}, {2, 32, 20}, 0)",
            f"SIGN = 1; {RANKS}; {TOP}; i[:8] = i[64:][best[0]]; i[8:16] = 20",
        ),
        (
            "float: TopK<float, false, false, false, TopKMode::TOPK_NSMALL>"
            "(d, as<int32_t>(b), a, {}, {}, 1, {}, {2, 32, 20})",
            f"SIGN = -1; {RANKS}; d[:2] = x.max(1); i[:2] = best[:, 0]",
        ),
    ],
)
def test_top_k(bench, code, expect):
    bench.check(code, expect, a=np.random.default_rng(4).integers(0, 9, 64), m=[0, 1])
