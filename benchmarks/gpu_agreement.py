"""Runs the same Triton kernels on an NVIDIA GPU and in the simulator, and compares every result. Needs upstream Triton.

Integers, casts and basic arithmetic must agree bit for bit, and the rest within rounding.
"""

import multiprocessing
import runpy
import sys
import tempfile
from collections import Counter
from pathlib import Path

import torch

import ascend_sim

SIDE = 32
INTEGERS = ["int8", "int16", "int32", "int64", "uint8"]
FLOATS = ["float16", "bfloat16", "float32"]
# Operands: x and y span the dtype, special values included; a and b are ordinary; p is positive; n is a valid shift.
_ANY = [
    *(f"x {sign} y" for sign in ("+", "-", "*", "<", "<=", "==", "!=", ">", ">=")),
    *("-a", "tl.abs(x)", "tl.minimum(a, b)", "tl.maximum(a, b)", "tl.where(a > b, x, y)", "tl.trans(x)"),
    *("tl.max(a, 1)[:, None]", "tl.min(a, 0)[None, :]", "tl.argmax(a, 1)[:, None]", "tl.argmin(a, 0)[None, :]"),
    *("tl.sort(a)", "tl.flip(x, 1)", "tl.gather(x, n.to(tl.int32), 1)", "tl.split(tl.join(x, y))[1]"),
    "tl.reshape(tl.permute(tl.reshape(x, [4, 8, 32]), [2, 0, 1]), [32, 32])",
    *(f"x.to(tl.{name})" for name in [*FLOATS, "int1"]),
]
_INTEGER = [
    *(f"x {sign} y" for sign in "&|^"),
    *("x // p", "x % p", "x << n", "x >> n", "~x", "tl.cdiv(p, n + 1)", "tl.minimum(x, y)", "tl.cumsum(x, 1)"),
    *("tl.sum(x, 1)[:, None]", "tl.xor_sum(x, 0)[None, :]", "tl.associative_scan(x, 1, larger, reverse=True)"),
    *("tl.umulhi(x.to(tl.uint32), y.to(tl.uint32))", "tl.randint(7, x.to(tl.int32))", "tl.rand(7, x.to(tl.int32))"),
    *("tl.histogram(tl.ravel(n).to(tl.int32), 32)[None, :]", "x.to(tl.uint32) // p.to(tl.uint32)"),
    *(f"x.to(tl.{name})" for name in INTEGERS),
]
_FLOAT = [
    # The GPU flushes subnormal numbers in these two.
    *(f"tl.{name}(tl.where(tl.abs(X) < 1.2e-38, 0.0, X))" for name in ("floor", "ceil")),
    *("tl.div_rn(X, Y)", "tl.sqrt_rn(X)", "tl.fma(A, B, P)", "tl.clamp(a, -p, p)"),
    *("tl.maximum(x, p)", "tl.minimum(x, p, propagate_nan=tl.PropagateNan.ALL)", "A.to(tl.int32, bitcast=True)"),
    *(f'X.to(tl.{name}, fp_downcast_rounding="rtz")' for name in FLOATS[:2]),
    *(f"(a * 9).to(tl.{name})" for name in INTEGERS[:4]),
]
_ROUNDED = [
    *(f"tl.{name}(A)" for name in ("exp", "exp2", "sin", "cos", "erf", "sigmoid", "softmax")),
    *(f"tl.{name}(P)" for name in ("log", "log2", "sqrt", "rsqrt")),
    *(f"libdevice.{name}(A)" for name in ("tanh", "atan", "expm1", "rint")),
    *("libdevice.pow(P, A)", "libdevice.log1p(P)", "a / p", "tl.sum(P, 1)[:, None]", "tl.cumsum(P, 0)"),
    *('tl.dot(a, b, input_precision="ieee")', "tl.randn(3, at)", "tl.cumprod(1 + A / 64, 1)"),
]
_HEADER = """
import triton
import triton.language as tl
from triton.language.extra import libdevice

@triton.jit
def larger(a, b):
    return tl.maximum(a, b)

@triton.jit
def structured(x, out, counters, limit):
    block = tl.make_block_ptr(x, (29, 30), (32, 1), (tl.program_id(0) * 8, 0), (8, 16), (1, 0))
    total = tl.zeros([8, 16], tl.int32)
    for _ in range(2):
        total += tl.load(block, boundary_check=(0, 1), padding_option="zero")
        block = tl.advance(block, (0, 16))
    steps = 0
    while tl.max(tl.abs(total)) > limit:
        total, steps = total // 3, steps + 1
    tl.atomic_add(counters + (total & 7), total)
    tl.atomic_max(counters + 8, steps)
    tl.atomic_xor(counters + 9 + (total & 3), total)
    if tl.program_id(0) == 2:
        return
    tl.store(out + tl.program_id(0) * 128 + tl.arange(0, 8)[:, None] * 16 + tl.arange(0, 16)[None, :], total)

@triton.jit
def expressions(x, y, a, b, p, n, out):
    at = tl.arange(0, 32)[:, None] * 32 + tl.arange(0, 32)[None, :]
    x, y, a = tl.load(x + at), tl.load(y + at), tl.load(a + at)
    b, p, n = tl.load(b + at), tl.load(p + at), tl.load(n + at)
    X, Y, A, B, P = x.to(tl.float32), y.to(tl.float32), a.to(tl.float32), b.to(tl.float32), p.to(tl.float32)
"""
# Widening to 64 bits loses nothing, so that one buffer can hold results of every dtype. Any NaN is stored as -1.
_STORE = """
    result = {expression}
    if result.dtype.is_floating():
        result = result.to(tl.float32).to(tl.float64)
        result = tl.where(result != result, -1, result.to(tl.int64, bitcast=True))
    tl.store(out + {number} * 1024 + at, result.to(tl.int64))
"""


def _operands(dtype):
    wide = torch.randint(256, (2, SIDE, SIDE * dtype.itemsize), dtype=torch.uint8).view(dtype)
    if dtype.is_floating_point:
        limits = torch.finfo(dtype)
        special = torch.tensor([0, -0.0, torch.inf, -torch.inf, torch.nan, limits.max, limits.tiny, 1], dtype=dtype)
        wide[0, :8, :8], wide[1, :8, :8], wide[:, 16:] = special[:, None], special, 100 * torch.randn(2, 16, SIDE)
        ordinary, positive = 2 * torch.randn(2, SIDE, SIDE), torch.rand(SIDE, SIDE) * 4 + 0.1
    else:
        ordinary, positive = torch.randint(-50, 50, (2, SIDE, SIDE)), torch.randint(1, 100, (SIDE, SIDE))
    return [x.to(dtype) for x in (*wide, *ordinary, positive, torch.randint(7, (SIDE, SIDE)))]


def _on_both(run, *inputs):
    real = run(*(x.cuda() for x in inputs))
    # One expression narrows a random counter on purpose. Only the values are compared here.
    with ascend_sim.Simulation(is_known=lambda finding: finding.kind == "offset-overflow"):
        return [x.cpu() for x in real], [x.cpu() for x in run(*(x.npu() for x in inputs))]


def _compare_expressions(name):
    torch.manual_seed(0)
    exact, rounded = (_ANY + _FLOAT, _ROUNDED) if name in FLOATS else (_ANY + _INTEGER, [])
    with tempfile.TemporaryDirectory() as folder:
        stores = (_STORE.format(expression=text, number=number) for number, text in enumerate(exact + rounded))
        Path(folder, "kernels.py").write_text(_HEADER + "".join(stores))
        kernels = runpy.run_path(f"{folder}/kernels.py")

        def run(*operands):
            out = operands[0].new_zeros(len(exact + rounded), SIDE, SIDE, dtype=torch.int64)
            kernels["expressions"][(1,)](*operands, out, enable_fp_fusion=False)
            others = out.new_zeros(2, 512, dtype=torch.int32)
            kernels["structured"][(4,)](operands[2].int() * 999, others[0], others[1], 50)
            return out, others

        (real, real_others), (simulated, others) = _on_both(run, *_operands(getattr(torch, name)))
    rows = [("bit for bit", f"{name}: block pointers, while and atomics", real_others.equal(others))]
    for text, one, other in zip(exact + rounded, real, simulated):
        if text in exact:
            rows.append(("bit for bit", f"{name}: {text}", one.equal(other)))
        else:
            tolerance = max(torch.finfo(getattr(torch, name)).eps * (text == "a / p"), 2e-5)
            close = torch.allclose(one.view(torch.float64), other.view(torch.float64), tolerance, tolerance)
            rows.append(("within rounding", f"{name}: {text}", close))
    return rows


def _compare_kernels(name):
    import ascend_kernels as kernels
    import ascend_references

    torch.manual_seed(0)
    dtype = getattr(torch, name)
    (q, grad), (k, v) = torch.randn(2, 2, 4, 70, 40).to(dtype), torch.randn(2, 2, 2, 1100, 40).to(dtype)
    options = {"causal": True, "softcap": 9.0, "window": (300, 0)}
    saved, table, lengths = (
        ascend_references.attention(q, k, v, **options),
        torch.randperm(44).int(),
        torch.tensor([1100, 37]),
    )

    def run(q, k, v, grad, out, lse, table, lengths):
        caches = (x.transpose(1, 2).reshape(44, 50, 2, 40) for x in (k, v))
        return [
            *kernels.attention(q, k, v, **options),
            *kernels.attention_backward(grad, q, k, v, out, lse, **options),
            *kernels.paged_attention(q[:, :, 0], *caches, table.view(2, 22), lengths.int()),
            *kernels.softmax_lse(k),
            kernels.gather(k[0, 0], table - 5, 0.5),
            kernels.reverse_by_length(k[0], lengths),
        ]

    labels = "attention lse dq dk dv paged paged_lse softmax softmax_lse gather reverse".split()  # noqa: SIM905
    step = max(torch.finfo(dtype).eps, 1e-5)
    return [
        ("within rounding", f"{name}: {label}", torch.allclose(real, simulated, step, step * float(real.abs().max())))
        for label, real, simulated in zip(labels, *_on_both(run, q, k, v, grad, *saved, table, lengths))
    ]


def main():
    with multiprocessing.get_context("spawn").Pool(4) as pool:
        jobs = pool.map_async(_compare_expressions, INTEGERS + FLOATS), pool.map_async(_compare_kernels, FLOATS)
        rows = [row for job in jobs for group in job.get() for row in group]
    for standard, label, agrees in rows:
        if not agrees:
            print(f"not {standard}: {label}")
    for standard, count in Counter(row[0] for row in rows).items():
        print(f"{sum(row[2] for row in rows if row[0] == standard)} of {count} agree {standard}")
    print(f"on {torch.cuda.get_device_name()}")
    return int(not all(row[2] for row in rows))


if __name__ == "__main__":
    sys.exit(main())
