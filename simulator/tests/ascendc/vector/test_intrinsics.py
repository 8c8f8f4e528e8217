"""The compiler's functions on raw pointers do what the calls on tensors do."""

import pytest

POINTERS = "auto *to = &d(0); auto *x = &a(0), *y = &b(0); auto* gm = &g(0); set_vector_mask(-1, -1)"
UNARY = {"abs": "abs(x)", "exp": "np.exp(x)", "ln": "np.log(x)", "rec": "1 / x", "relu": "x.clip(0)"}
UNARY |= {"sqrt": "np.sqrt(x)", "rsqrt": "x**-0.5"}
BINARY = {"add": "x + y", "sub": "x - y", "mul": "x * y", "div": "x / y"}
BINARY |= {"max": "np.maximum(x, y)", "min": "np.minimum(x, y)"}
OPERANDS = "x = a[:128].astype(float); y = np.tile(b[:64], 2)"
ROWS = "rows = a[:128].reshape(2, 64); blocks = a[:64].reshape(8, 8)"

CALLS = [
    *(("float", f"v{name}(to, x, 2, 1, 1, 8, 8)", f"d[:128] = {result}") for name, result in UNARY.items()),
    *(("float", f"v{name}(to, x, y, 2, 1, 1, 1, 8, 8, 0)", f"d[:128] = {result}") for name, result in BINARY.items()),
    *(
        ("float", f"v{name}s(to, x, 2, 2, 1, 1, 8, 8)", f"y = 2; d[:128] = {BINARY[name]}")
        for name in ("add", "mul", "max", "min")
    ),
    ("float", "vector_dup(to, 7, 2, 1, 0, 16, 0)", "d[:64] = d[128:192] = 7"),
    ("float", "vbrcb(to, x, 1, 8, 2)", "d[:128] = a[:16].repeat(8)"),
    ("float <- half", "vconv_f162f32(to, x, 2, 1, 1, 8, 4)", "d[:128] = x"),
    ("half <- float", "vconv_f322f16(to, x, 2, 1, 1, 4, 8)", "d[:128] = x"),
    ("float <- bfloat16_t", "vconv_bf162f32(to, x, 1, 1, 1, 8, 4)", "d.view('uint32')[:64] = x[:64] * 2**16"),
    ("bfloat16_t <- float", "vconv_f322bf16r(to, x, 1, 1, 1, 4, 8)", "d[:64] = a.view('uint16')[1:128:2]"),
    ("float", "vcpadd(to, x, 2, 1, 1, 8)", "d[:64] = x[::2] + x[1::2]"),
    ("float", "vcgadd(to, x, 1, 1, 1, 8)", "d[:8] = blocks.sum(1)"),
    ("float", "vcgmax(to, x, 1, 1, 1, 8)", "d[:8] = blocks.max(1)"),
    ("float", "vcgmin(to, x, 1, 1, 1, 8)", "d[:8] = blocks.min(1)"),
    ("float", "vcadd(to, x, 2, 1, 1, 8, false)", "d[:2] = rows.sum(1)"),
    ("float", "vcmax(to, x, 2, 1, 1, 8, ONLY_VALUE)", "d[:2] = rows.max(1)"),
    ("float", "vcmin(to, x, 2, 1, 1, 8, ONLY_INDEX)", "d.view('int32')[:2] = rows.argmin(1)"),
    ("float", "copy_gm_to_ubuf(to, gm, 0, 2, 1, 1, 0)", "d[:16] = g[np.r_[:8, 16:24]]"),
    ("float", "copy_ubuf_to_gm(gm, x, 0, 2, 1, 1, 0)", "g[:16] = a[np.r_[:8, 16:24]]"),
    ("float", "copy_ubuf_to_ubuf(to, x, 0, 2, 1, 1, 0)", "d[:16] = a[np.r_[:8, 16:24]]"),
    *(
        ("float", f"copy_ubuf_to_gm_align_b{bits}(gm, x, 0, 2, 4, 0, 0, 0, 4)", "g[[0, 2]] = a[[0, 8]]")
        for bits in (8, 16, 32)
    ),
]


@pytest.mark.parametrize(
    ("code", "expect"), [(f"{types}: {POINTERS}; {call}", expect) for types, call, expect in CALLS]
)
def test_intrinsics(bench, code, expect):
    bench.check(code, f"{OPERANDS}; {ROWS}; {expect}", ulps=1, a=[(5 * i) % 23 for i in range(128)])
