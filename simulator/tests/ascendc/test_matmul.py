"""The Matmul library gives its documented products, and a kernel must wait for an asynchronous one."""

import re
import struct

import pytest
import torch

from ascend_sim import Unsupported
from ascend_sim._ascendc.compiling.compiler import ROOT

FIELDS = re.findall(r"FIELD\(int32_t, (\w+)\)", (ROOT / "include/ascendc/library_tilings.h").read_text())[:50]


def tiling(m, n, k, **others):
    sizes = {"M": m, "N": n, "Ka": k, "Kb": k, "singleCoreM": m, "singleCoreN": n, "singleCoreK": k}
    values = {**sizes, "baseM": 16, "baseN": 16, "baseK": 32, **others}
    assert set(values) <= set(FIELDS)
    return struct.pack("50i", *(values.get(name, 0) for name in FIELDS))


def numbers(*shape, dtype=torch.float16):
    """Small integers, whose products are exact."""
    return torch.randint(-3, 4, shape, generator=torch.Generator().manual_seed(sum(shape))).to(dtype)


def in_strips(matrix, width):
    return matrix.unflatten(1, (-1, width)).transpose(0, 1).contiguous()


@pytest.fixture
def kernels(load, simulation):
    return load("matmul.cpp", auto_sync=False)


@pytest.mark.parametrize("transposed", range(4))
def test_a_part_of_larger_matrices(kernels, transposed):
    a, b, bias = numbers(40, 50), numbers(60, 30), numbers(30, dtype=torch.float32)
    c = torch.zeros(40, 30)
    stored = a.T.contiguous() if transposed & 1 else a, b.T.contiguous() if transposed & 2 else b
    sizes = tiling(35, 21, 43, M=40, N=30, Ka=50, Kb=60, isBias=1)
    kernels.whole[1](*stored, c, bias, sizes, transposed + 4)
    expected = torch.zeros(40, 30)
    expected[:35, :21] = a[:35, :43].float() @ b[:43, :21].float() + bias[:21]
    assert torch.equal(c, expected)


@pytest.mark.parametrize(("atomic", "combine"), [(1, torch.add), (2, torch.maximum), (3, torch.minimum)])
def test_atomic_results(kernels, atomic, combine):
    a, b, c = numbers(3, 5), numbers(5, 7), torch.ones(3, 7)
    kernels.whole[1](a, b, c, None, tiling(3, 7, 5), atomic << 3)
    assert torch.equal(c, combine(a.float() @ b.float(), torch.ones(3, 7)))


@pytest.mark.parametrize("is_transposed", [False, True])
def test_nz_matrices(kernels, is_transposed):
    a, b = numbers(32, 16, dtype=torch.float32), numbers(16, 32, dtype=torch.float32).flip(0)
    c = torch.zeros(2, 32, 16, dtype=torch.bfloat16)
    kernels.fractals[1](
        in_strips(a, 8), in_strips(b.T if is_transposed else b, 8), c, None, tiling(1, 1, 1), is_transposed
    )
    expected = torch.zeros(32, 32)
    expected[:20] = a[:20, :12] @ b[:12]
    assert torch.equal(c.float(), in_strips(expected, 16))


def test_integers_need_a_scale(kernels, fault, line_in):
    a, b = numbers(5, 40, dtype=torch.int8), numbers(40, 20, dtype=torch.int8)
    c = torch.zeros(5, 20, dtype=torch.float16)
    scales = torch.arange(20.0)
    kernels.scaled[1](a, b, c, None, tiling(5, 20, 40), 1)
    assert torch.equal(c.float(), a.float() @ b.float() / 2)
    kernels.scaled[1](a, b, c, scales.view(torch.int32).long(), tiling(5, 20, 40), 2)
    assert torch.equal(c, (a.float() @ b.float() * scales).half())
    finding = fault("bad-parameter", kernels.scaled[1], a, b, c, None, tiling(5, 20, 40), 0)
    assert finding.location == line_in("matmul.cpp", "// scales")


def test_partial_sums(kernels):
    a, b, c = numbers(9, 32), numbers(32, 11), torch.zeros(9, 11)
    kernels.in_two_steps[1](a, b, c, None, tiling(9, 11, 32), 0)
    assert torch.equal(c, a.float() @ b.float())


@pytest.mark.parametrize("through_workspace", [False, True])
@pytest.mark.parametrize(("order", "axes"), [(0, (2, 0, 1, 3)), (1, (0, 2, 1, 3))])
def test_tiles_come_in_the_order_of_the_tiling(kernels, order, axes, through_workspace):
    a, b, c = numbers(32, 16), numbers(16, 48), torch.zeros(6 * 256)
    kernels.tiles[1](a, b, c, torch.zeros(6 * 256), tiling(32, 48, 16, iterateOrder=order), through_workspace)
    assert torch.equal(c, 2 * (a.float() @ b.float()).view(2, 16, 3, 16).permute(axes).flatten())


def test_an_order_of_tiles_that_is_not_known_is_inconclusive(kernels):
    with pytest.raises(Unsupported, match="stepM or stepN"):
        kernels.tiles[1](numbers(32, 16), numbers(16, 48), torch.zeros(6 * 256), None, tiling(32, 48, 16, stepN=2), 0)


def test_a_batch_of_grouped_heads(kernels):
    q, k, scores = numbers(2, 5, 2, 2, 8), numbers(2, 7, 2, 8), torch.zeros(2, 2, 2, 5, 7)
    layouts = {"CLayoutInfoG": 2}
    for name, sizes in {"A": (2, 5, 2, 2, 8), "B": (2, 7, 2, 1, 8)}.items():
        layouts |= {f"{name}LayoutInfo{axis}": size for axis, size in zip("BSNGD", sizes)}
    kernels.heads[1](q, k, scores, None, tiling(5, 7, 8, **layouts), 2)
    assert torch.equal(scores, torch.einsum("bqngd,bknd->bngqk", q.float(), k.float()))


@pytest.mark.parametrize(
    ("kind", "sizes", "how", "words", "line"),
    [
        ("out-of-bounds", tiling(5, 16, 16), 0, "0 to 159 of a", "// multiplies all"),
        ("bad-parameter", tiling(4, 16, 16), 4, "EnableBias", "// sets the bias"),
        ("bad-parameter", tiling(4, 0, 16), 0, "singleCoreN of Matmul is 0", "// multiplies all"),
        ("bad-parameter", tiling(4, 16, 16, N=8), 0, "writes some bytes twice", "// multiplies all"),
        ("on-chip-overflow", tiling(4, 16, 16, baseM=256, baseN=256), 0, "L0C", "// multiplies all"),
    ],
    ids=["rows", "bias", "empty", "narrow", "tile"],
)
def test_a_wrong_tiling(kernels, fault, line_in, kind, sizes, how, words, line):
    finding = fault(
        kind, kernels.whole[1], numbers(4, 16), numbers(16, 16), torch.zeros(5, 16), torch.ones(16), sizes, how
    )
    assert words in finding.message
    assert finding.location == line_in("matmul.cpp", line)


def test_an_undefined_row_stays_undefined(kernels, fault):
    a = torch.empty(2, 16, dtype=torch.float16, device="npu")
    a[0] = 1
    c = torch.zeros(2, 16, device="npu")
    kernels.whole[1](a, numbers(16, 16).npu(), c, None, tiling(1, 16, 16), 0)
    fault("undefined-value", kernels.whole[1], a, numbers(16, 16).npu(), c, None, tiling(2, 16, 16), 0)


@pytest.fixture
def asynchronous(kernels):
    def launch(how):
        c = torch.zeros(2, 16, 16)
        kernels.asynchronous[1](numbers(16, 16), torch.eye(16).half(), c, numbers(256), tiling(16, 16, 16), how)
        return c

    return launch


def test_a_request_follows_the_copies_before_it(asynchronous, simulation):
    assert torch.equal(asynchronous(0), numbers(16, 16).float().expand(2, 16, 16))
    assert not simulation.findings


@pytest.mark.parametrize("how", [1, 2], ids=["no wait", "a wait for the earlier request"])
def test_a_result_that_is_not_waited_for_is_a_race(asynchronous, fault, line_in, how):
    finding = fault("pipe-race", asynchronous, how)
    assert finding.location == line_in("matmul.cpp", "// reads back")
    assert finding.other_location == line_in("matmul.cpp", "// asks")
    assert "WaitIterateAll" in finding.message


def test_a_wait_that_no_request_asked_for_is_a_deadlock(asynchronous, fault, line_in):
    assert fault("deadlock", asynchronous, 3).location == line_in("matmul.cpp", "// waits")
