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
