"""Copies and transposes move exactly the documented bytes."""

import pytest


def lists(step):
    return f"decltype(a) to[16], from[16]; for (int i = 0; i < 16; ++i) to[i] = d[i * {step}], from[i] = a[i * {step}]"


SLICES = "SliceInfo part[] = {{16, 70, 7, 3, 87}, {0, 2, 1, 1, 3}}, all[] = {{0, 47, 0, 3, 48}, {0, 1, 0, 1, 2}}"
SLICED = "np.r_[16:40, 47:71, 190:214, 221:245]"


@pytest.mark.parametrize(
    ("code", "expect"),
    [
        ("half: DataCopy(d, g[3], 64)", "d[:64] = g[3:67]"),
        ("half: DataCopy(d, g, 47)", "d[:32] = g[:32]"),
        ("int64_t: DataCopy(g[1], a, 8)", "g[1:9] = a[:8]"),
        ("int8_t: DataCopy(d, a, 64)", "d[:64] = a[:64]"),
        ("int4b_t: DataCopy(d, g[64], 128)", "d[:64] = g[32:96]"),
        ("float: DataCopy(d, g, {2, 3, 1, 2})", "d[:24] = g[:24]; d[40:64] = g[32:56]"),
        ("float: DataCopy(g, a, {2, 3, 1, 2})", "g[:24] = a[:24]; g[40:64] = a[32:56]"),
        ("float: DataCopy(d, a, {2, 3, 1, 2})", "d[:24] = a[:24]; d[40:64] = a[32:56]"),
        ("float: DataCopy(d, g, {0, 3, 0, 0}); DataCopy(d, g, {3, 0, 0, 0})", ""),
        (f"float: {SLICES}; DataCopy(d, g, all, part, 2)", f"d[:96] = g[{SLICED}]"),
        (f"float: {SLICES}; DataCopy(g, a, part, all, 2)", f"g[{SLICED}] = a[:96]"),
        (
            "float: DataCopyPad(d, g, {2, 12, 4, 1, 0}, {})",
            "d[:8] = g[0]; d[:3] = g[:3]; d[16:24] = g[4]; d[16:19] = g[4:7]",
        ),
        ("float: DataCopyPad(d, g, {1, 12, 0, 0, 0}, {true, 2, 1, 7})", "d[:8] = 7; d[2:5] = g[:3]"),
        ("half: DataCopyPad(d, g, DataCopyParams{1, 30, 0, 0}, {true, 0, 2, 0x3c00})", "d[:32] = 1; d[:15] = g[:15]"),
        (
            "int8_t: SetPadValue<int8_t>(7); DataCopyPad(d, g, {1, 3, 0, 0, 0}, {false, 0, 1, 0})",
            "d[:32] = 7; d[:3] = g[:3]",
        ),
        ("half: DataCopyPad(g[1], a, {2, 34, 1, 6, 0})", "g[1:18] = a[:17]; g[21:38] = a[48:65]"),
        ("half: DataCopyPad(g, a, DataCopyParams{2, 2, 0, 0})", "g[:2] = a[[0, 16]]"),
        ("float: SetAtomicAdd<float>(); DataCopyPad(g, a, {1, 12, 0, 0, 0}); SetAtomicNone()", "g[:3] += a[:3]"),
        ("half: SetAtomicMax<half>(); DataCopy(g, a, 16); DisableDmaAtomic()", "g[:16] = np.maximum(g, a)[:16]"),
        ("half: d.SetValue(3, g[2].GetValue(5)); a(1) = b[16](2); g(9) = 4", "d[3] = g[7]; a[1] = b[18]; g[9] = 4"),
    ],
)
def test_copies(bench, code, expect):
    bench.check(code, expect)


@pytest.mark.parametrize(
    ("code", "expect"),
    [
        ("float: Copy(d, a, 12, 2, {2, 1, 8, 3})", "d[np.r_[:8, 16:20, 64:72, 80:84]] = a[np.r_[:12, 24:36]]"),
        ("float: Copy(a, a, 64, 3, {1, 1, 8, 0})", "a[:192] = np.tile(a[:64], 3)"),
        (
            "float: SetMaskCount(); set_vector_mask(0, 100); Copy<float, false>(d, a, 0, 2, {1, 1, 16, 20})",
            "d[:100] = a[:100]; d[128:228] = a[160:260]",
        ),
        ("half: Brcb(d, a, 2, {1, 8})", "d[:256] = a[:16].repeat(16)"),
        ("half: Brcb(d, a, 2, {0, 8})", "d[:256] = a[:16].repeat(16)"),
        ("float: Duplicate(d, 7, 64, 1, 0, 0)", "d[:64] = 7"),
        ("float: Brcb(d, a, 2, {2, 16})", "d.reshape(-1, 8)[:32:2] = a[:16, None]"),
        ("half: Transpose(d, a)", "d[:256] = a[:256].reshape(16, 16).T.ravel()"),
        ("uint16_t: Transpose(a, a, t, {})", "a[:256] = a[:256].reshape(16, 16).T.ravel()"),
        (
            "float: Transpose(d, a, t, {2, 3, 2, 4, TransposeType::TRANSPOSE_NCHW2NHWC})",
            "d[:48] = a[:48].reshape(2, 3, 8).swapaxes(1, 2).ravel()",
        ),
        (
            "half: Transpose(d, a, t, {2, 3, 2, 8, TransposeType::TRANSPOSE_NHWC2NCHW})",
            "d[:96] = a[:96].reshape(2, 16, 3).swapaxes(1, 2).ravel()",
        ),
        (
            f"half: {lists(16)}; TransDataTo5HD(to, from, {{false, false, 2, 16, 16}})",
            "d[:512] = a[:512].reshape(2, 16, 16).swapaxes(1, 2).ravel()",
        ),
        (f"float: {lists(8)}; TransDataTo5HD(to, from, {{}})", "d[:128] = a[:128].reshape(16, 8).T.ravel()"),
        (
            f"float: {lists(8)}; TransDataTo5HD(to, from, {{false, false, 1, 1, 2}})",
            "d[8:136] = a[16:144].reshape(16, 8).T.ravel()",
        ),
        (
            "int8_t: uint64_t to[16], from[16]; for (int i = 0; i < 16; ++i) to[i] = d.GetPhyAddr(32 * i),"
            " from[i] = a.GetPhyAddr(32 * i); TransDataTo5HD<int8_t>(to, from, {true, false, 1, 0, 0})",
            "d.reshape(-1, 32)[:16, 16:] = a.reshape(-1, 32)[:16, :16].T",
        ),
        (
            "half: auto p = as<uint64_t>(t); for (int i = 0; i < 16; ++i) p.SetValue(i, d.GetPhyAddr(16 * i)),"
            " p.SetValue(16 + i, a.GetPhyAddr(16 * i)); barrier(); TransDataTo5HD<half>(p, p[16], {})",
            "d[:256] = a[:256].reshape(16, 16).T.ravel()",
        ),
    ],
)
def test_moves_within_ub(bench, code, expect):
    bench.check(code, expect)


@pytest.mark.parametrize(
    "code",
    [
        "int64_t: ListTensorDesc list(g.GetPhyAddr(0)); uint64_t shape[2]; TensorDesc<float> t; t.SetShapeAddr(shape);"
        " list.GetDesc(t, 1); d(0) = list.GetSize(); d(1) = int64_t(list.GetDataPtr<half>(0)); d(2) = t.GetDim();"
        " d(3) = t.GetIndex(); d(4) = t.GetShape(1); d(5) = int64_t(t.GetDataObj().GetPhyAddr())"
    ],
)
def test_a_list_of_tensors(bench, code):
    bench.check(code, "d[:6] = 2, 1000, 2, 1, 9, 2000", g=[48, 1, 7, 2 + (1 << 32), 8, 9, 1000, 2000])
