"""Comparisons, selections and gathers give their documented results."""

import numpy as np
import pytest

MODES = {"LT": "<", "GT": ">", "EQ": "==", "LE": "<=", "GE": ">=", "NE": "!="}
BITS = "bits = np.unpackbits(m, bitorder='little'); "


def packs(truths):
    return f"packed = np.packbits({truths}, bitorder='little'); m[: len(packed)] = packed"


@pytest.mark.parametrize(
    ("code", "expect"),
    [
        *((f"half: Compare(m, a, b, CMPMODE::{mode}, 256)", packs(f"(a {op} b)[:256]")) for mode, op in MODES.items()),
        *((f"float: m = a {op} b", packs(f"a {op} b")) for op in MODES.values()),
        ("int32_t: Compare(m, a, b, CMPMODE::EQ, 64)", packs("(a == b)[:64]")),
        ("float: Compares(m, a, 2, CMPMODE::LE, 128)", packs("a[:128] <= 2")),
        ("half: CompareScalar(m, a, 2, CMPMODE::GE, 1, 2, {})", packs("a[:256] >= 2")),
        ("float: Compare(m, a, b, CMPMODE::LT, 1, 2, {1, 1, 1, 8, 8, 0})", packs("a[:128] < np.tile(b[:64], 2)")),
        ("half: Compare(a, b, CMPMODE::GT, 128, {}); barrier(); GetCmpMask(m)", packs("(a > b)[:128]")),
        ('float: Duplicate(u, __builtin_nanf(""), 64); barrier(); Compare(m, a, u, CMPMODE::NE, 64)', "m[:8] = 0"),
    ],
)
def test_comparisons(bench, code, expect):
    bench.check(code, expect, a=[1, 2, 3], b=[3, 2, 1])


@pytest.mark.parametrize(
    ("code", "expect"),
    [
        (
            "half: Select(d, m, a, b, SELMODE::VSEL_TENSOR_TENSOR_MODE, 300)",
            "d[:300] = np.where(bits[:300], a[:300], b[:300])",
        ),
        ("float: Select(d, m, a, 7, SELMODE::VSEL_TENSOR_SCALAR_MODE, 99)", "d[:99] = np.where(bits[:99], a[:99], 7)"),
        (
            "float: Select(d, m, a, b, SELMODE::VSEL_CMPMASK_SPR, 64, 2, {})",
            "d[:128] = np.where(np.tile(bits[:64], 2), a[:128], b[:128])",
        ),
        (
            "float: Select(d, m, a, 7, SELMODE::VSEL_TENSOR_SCALAR_MODE, 10, 2, {})",
            "i = np.r_[:10, 64:74]; d[i] = np.where(bits[i], a[i], 7)",
        ),
        (
            "half: SetCmpMask(m); barrier(); Select<half, SELMODE::VSEL_CMPMASK_SPR>(d, a, b, 1, {})",
            "d[:128] = np.where(bits[:128], a[:128], b[:128])",
        ),
        ("float: SetCmpMask(b); barrier(); Select(d, m, a, 2, {})", "d[:128] = np.where(bits[:128], a[:128], b[0])"),
        (
            "float: Duplicate(as<uint32_t>(t), m.GetPhyAddr(), 8); barrier(); SetCmpMask(t); barrier();"
            " Select<float, SELMODE::VSEL_TENSOR_TENSOR_MODE>(d, a, b, 2, {})",
            "d[:128] = np.where(bits[:128], a[:128], b[:128])",
        ),
        (
            "float: uint64_t n; GatherMask(d, a, as<uint32_t>(m), false, 0, {1, 2, 8, 1}, n); b.SetValue(0, n)",
            "kept = a[:128][bits[np.r_[:64, 256:320]] == 1]; d[: len(kept)] = kept; b[0] = len(kept)",
        ),
        (
            "half: uint64_t n; GatherMask(d, a, as<uint16_t>(m), true, 150, {1, 2, 10, 0}, n); b.SetValue(0, n)",
            "kept = a[np.r_[:150, 160:310]][np.tile(bits[:150], 2) == 1]; d[: len(kept)] = kept; b[0] = len(kept)",
        ),
        *(
            (f"half: uint64_t n; GatherMask(d, a, {number}, false, 0, {{1, 2, 8, 0}}, n)", expect)
            for number, expect in {
                1: "d[:128] = a[:256:2]",
                2: "d[:128] = a[1:256:2]",
                3: "d[:64] = a[:256:4]",
                4: "d[:64] = a[1:256:4]",
                5: "d[:64] = a[2:256:4]",
                6: "d[:64] = a[3:256:4]",
                7: "d[:256] = a[:256]",
            }.items()
        ),
    ],
)
def test_selections(bench, code, expect):
    bench.check(code, BITS + expect)


@pytest.mark.parametrize(
    ("code", "expect"),
    [
        ("half: Gather(d, a, as<uint32_t>(m), 6, 100)", "d[:100] = a[3 + offsets // 2]"),
        ("float: Gather(d, a, as<uint32_t>(m), 0, 8, 2, 1)", "d[:16] = a[offsets[np.r_[:8, 64:72]] // 4]"),
        (
            "uint16_t: Gatherb(d, a, as<uint32_t>(m), 2, {1, 9})",
            "d.reshape(-1, 16)[np.r_[:8, 9:17]] = a.reshape(-1, 16)[offsets[:16] // 32]",
        ),
    ],
)
def test_gathers(bench, code, expect):
    offsets = np.random.default_rng(1).permutation(100).astype(np.uint32) * 32
    bench.check(code, f"offsets = m.view('uint32')[:100]; {expect}", m=offsets.view(np.uint8))
