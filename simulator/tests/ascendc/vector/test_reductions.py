"""Reductions and sorts give their documented results, in the documented order."""

import numpy as np
import pytest

# Sums of these are exact in any order, and they have ties.
SMALL = np.random.default_rng(2).integers(-4, 5, 1024)
INDICES = "i = d.view(f'uint{8 * d.itemsize}'); "


@pytest.mark.parametrize(
    ("code", "expect"),
    [
        ("half: PairReduceSum(d, a, 2, 128, 1, 1, 8)", "d[:128] = a[:256:2] + a[1:256:2]"),
        (
            "float: ReducePairElem<ReduceType::SUM>(d, a, 3, 2, 2, 1, 8)",
            "d[[0, 64]] = a[[0, 64]] + a[[1, 65]]; d[[1, 65]] = a[[2, 66]]",
        ),
        ("half: BlockReduceSum(d, a, 2, 128, 1, 1, 8)", "d[:16] = a[:256].reshape(16, 16).sum(1)"),
        (
            "float: BlockReduceMax(d, a, 2, 64, 2, 1, 9)",
            "d[np.r_[:8, 16:24]] = a.reshape(-1, 8).max(1)[np.r_[:8, 9:17]]",
        ),
        ("float: BlockReduceMin(d, a, 1, 10, 1, 2, 8)", "d[:2] = a[:8].min(), a[16:18].min()"),
        (
            "float: uint64_t bits[2] = {0x0300ff, 0}; ReduceDataBlock<ReduceType::SUM>(d, a, bits, 1, 1, 1, 8)",
            "d[[0, 2]] = a[:8].sum(), a[16:18].sum()",
        ),
        (
            "float: SetMaskCount(); set_vector_mask(0, 84); BlockReduceSum<float, false>(d, a, 1, 0, 1, 1, 8)",
            "d[:11] = np.add.reduceat(a[:84], range(0, 84, 8))",
        ),
        ("float: BlockReduceSum(a, a, 4, 64, 1, 1, 8)", "a[:32] = a[:256].reshape(32, 8).sum(1)"),
        ("half: WholeReduceSum(d[1], a, 100, 3, 2, 1, 8)", "d[1:7:2] = a[:384].reshape(3, 128)[:, :100].sum(1)"),
        ("float: RepeatReduceSum(d, a, 3, 64, 0, 1, 2, 8)", "d[:6:2] = a[:192].reshape(3, 64).sum(1)"),
        ("float: ReduceRepeat<ReduceType::SUM>(d, a, 64, 3, 1, 1, 8)", "d[:3] = a[:192].reshape(3, 64).sum(1)"),
        (
            "half: WholeReduceMax(d, a, 128, 2, 1, 1, 8)",
            "r = a[:256].reshape(2, 128); d[:4:2] = r.max(1); i[1:4:2] = r.argmax(1)",
        ),
        (
            "float: WholeReduceMin(d, a, 64, 1, 1, 1, 8, ReduceOrder::ORDER_INDEX_VALUE)",
            "i[0] = a[:64].argmin(); d[1] = a[:64].min()",
        ),
        (
            "half: WholeReduceMax(d, a, 128, 2, 1, 1, 8, ReduceOrder::ORDER_ONLY_VALUE)",
            "d[:2] = a[:256].reshape(2, 128).max(1)",
        ),
        (
            "half: ReduceRepeat<ReduceType::MIN>(d, a, 128, 2, 1, 1, 8, ReduceOrder::ORDER_ONLY_INDEX)",
            "d.view('uint32')[:2] = a[:256].reshape(2, 128).argmin(1)",
        ),
        ("float: ReduceSum(d[1], a, u, 1000)", "d[1] = a[:1000].sum()"),
        ("half: ReduceSum(d, a, u, 10, 300, 0)", "d[0] = 300 * a[:10].sum()"),
        ("float: ReduceSum(u, a, u, 100); d.SetValue(0, GetAccVal<float>())", "d[0] = a[:100].sum()"),
        ("half: ReduceMax(d, a, u, 600, true)", "d[0] = 9; i[1] = 500"),
        ("float: ReduceMin(d, a, u, 100)", "d[0] = a[:100].min()"),
        ("float: ReduceMin(d, a, u, 64, 9, 8, true)", "d[0] = a[:576].min(); i[1] = a[:576].argmin()"),
        (
            "float: WholeReduceMax(u, a, 64, 9, 1, 1, 8); barrier(); float value, index;"
            " GetReduceMaxMinCount(value, index); d.SetValue(0, value); d.SetValue(1, index)",
            "d[0] = 9; i[1] = 500",
        ),
    ],
)
def test_reductions(bench, code, expect):
    bench.check(code, INDICES + expect, a=[*SMALL[:500], 9, 9, *SMALL[502:]])


@pytest.mark.parametrize(
    ("code", "a", "result"),
    [
        # One by one, each 1 would be lost. As a pair they count.
        ("half: BlockReduceSum(d, a, 1, 4, 1, 1, 8)", [2048, 0, 1, 1], 2050),
        ("half: BlockReduceSum(d, a, 1, 4, 1, 1, 8)", [2048, 1, 0, 1], 2048),
        ("half: BlockReduceSum(d, a, 1, 4, 1, 1, 8)", [60000, 60000, -30000, 100], np.inf),
        ("float: BlockReduceMax(d, a, 1, 3, 1, 1, 8)", [1, np.nan, 2], np.nan),
        ("float: ReduceMax(d, a, u, 2)", [-np.inf, -np.inf], -np.inf),
    ],
)
def test_rounding_and_special_values(bench, code, a, result):
    np.testing.assert_equal(bench.run(code, bench.inputs(code, a=a)).d[0], result)


NUMBERED = "auto i = as<uint32_t>(t); CreateVecIndex(as<int32_t>(t), 0, 256); barrier()"
LISTS = "uint16_t n[4] = {32, 32, 32, 32}; int s = GetSortOffset<float>(32); Sort32(u, a, i, 8); barrier()"


@pytest.mark.parametrize(
    ("code", "run", "count"),
    [
        (f"{type}: {NUMBERED}; {statements}", run, count)
        for type, statements, run, count in [
            ("half", "Sort32(d, a, i, 2)", 32, 64),
            ("float", "Sort32(d, a, i, 2)", 32, 64),
            ("float", "Sort<float, false>(d, a, i, u, 3)", 32, 96),
            ("half", "LocalTensor<half> c; Concat(c, a, u, 6); Sort<half, true>(d, c, i, u, 3)", 96, 96),
            ("float", f"{LISTS}; MrgSort(d, {{u, u[s], u[2 * s], u[3 * s]}}, {{n, false, 15, 2}})", 128, 256),
            ("float", f"{LISTS}; MrgSort<float>(d, {{u, u[s], u[2 * s], u}}, n, nullptr, 7, 1)", 96, 96),
        ]
    ],
)
def test_sorting_is_stable_and_descending(bench, code, run, count):
    def expect(x):
        order = np.argsort(-x.a[:count].reshape(-1, run), kind="stable") + np.arange(0, count, run)[:, None]
        entries = x.d.reshape(-1, 8 // x.d.itemsize)[:count]
        entries[:] = 0
        entries[:, 0] = x.a[order.ravel()]
        entries.view(np.uint32)[:, 1] = order.ravel()

    bench.check(code, expect, a=SMALL)


@pytest.mark.parametrize(
    ("code", "expect"),
    [
        (
            "float: uint16_t n[4] = {2, 3}; MrgSort(d, {a, b, a, a}, {n, true, 3, 1}); barrier();"
            " GetMrgSortResult(n[0], n[1], n[2], n[3]); m.SetValue(0, n[0]); m.SetValue(1, n[1])",
            "d[:6] = 9, 0, 8, 2, 7, 1; m[:2] = 2, 1",
        ),
        ("float: Extract(d, as<uint32_t>(m), a, 2)", "d[:64] = a[:128:2]; m.view('float32')[:64] = a[1:128:2]"),
        (
            "half: Extract(d, as<uint32_t>(m), a, 1)",
            "d[:32] = a[:128:4]; m.view('int32')[:32] = a.view('int32')[1:64:2]",
        ),
    ],
)
def test_an_early_stop_and_extracting(bench, code, expect):
    bench.check(code, expect, a=[9, 0, 7, 1], b=[8, 2, 6, 3, 5, 4])
