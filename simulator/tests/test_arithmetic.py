import ml_dtypes
import numpy as np
import pytest
import torch

FLOATS = [torch.float16, torch.bfloat16, torch.float32]
INTEGERS = [torch.int8, torch.int16, torch.int32, torch.int64]


def floats(dtype, seed=0, count=256):
    generator = torch.Generator().manual_seed(seed)
    return (torch.randn(count, generator=generator) * 4.0 ** torch.randint(-6, 6, [count], generator=generator)).to(
        dtype
    )


def integers(dtype, seed=0):
    return torch.from_numpy(np.random.default_rng(seed).integers(-(2**63), 2**63 - 1, 256)).to(dtype)


def assert_same(actual, expected):
    torch.testing.assert_close(actual, expected, rtol=0, atol=0, equal_nan=True)


@pytest.mark.parametrize("dtype", FLOATS)
@pytest.mark.parametrize("expression", ["x + y", "x * y - x", "-x", "x < y", "x != y"])
def test_floats_round_after_each_operation(evaluate, dtype, expression):
    x, y = floats(dtype), floats(dtype, 1)
    expected = eval(expression)
    assert_same(evaluate(expression, expected, x=x, y=y), expected)


@pytest.mark.parametrize("dtype", INTEGERS)
@pytest.mark.parametrize("expression", ["x + y", "x * y", "(x ^ y) | (x & ~y)", "x >> 3", "x << 5", "x <= y"])
def test_integers_wrap(evaluate, dtype, expression):
    x, y = integers(dtype), integers(dtype, 1)
    expected = eval(expression)
    assert_same(evaluate(expression, expected, x=x, y=y), expected)


@pytest.mark.parametrize("shape", [(), (4,)])
def test_scalars_and_blocks_wrap_and_divide_alike(evaluate, shape):
    x, y = torch.full(shape, -7, dtype=torch.int32), torch.full(shape, 2**30, dtype=torch.int32)
    assert evaluate("x // 2", x, x=x).unique().tolist() == [-3]
    assert evaluate("y * 6", x, y=y).unique().tolist() == [-(2**31)]
    assert evaluate("x.to(tl.uint32) >> 28", x, x=x).unique().tolist() == [15]


@pytest.mark.parametrize(("name", "oracle"), [("float16", np.float16), ("bfloat16", ml_dtypes.bfloat16)])
def test_casts_round_to_nearest_even_at_every_boundary(evaluate, name, oracle):
    dropped = 16 if name == "bfloat16" else 13
    kept = np.random.default_rng(0).integers(0, 2 ** (32 - dropped), 2**13, dtype=np.uint32) << dropped
    half = 1 << dropped - 1
    x = (kept[:, None] + np.array([0, half - 1, half, half + 1], np.uint32)).view(np.float32).ravel()
    with np.errstate(all="ignore"):
        expected = torch.from_numpy(x.astype(oracle).astype(np.float32))
    assert_same(evaluate(f"x.to(tl.{name}).to(tl.float32)", expected, x=torch.from_numpy(x)), expected)


@pytest.mark.parametrize(
    ("expression", "source", "oracle"),
    [
        ("x.to(tl.int32)", floats(torch.float32), lambda x: x.int()),
        ("x.to(tl.float32)", integers(torch.int64), lambda x: x.float()),
        ("x.to(tl.int8)", integers(torch.int32), lambda x: x.to(torch.int8)),
        ("x.to(tl.int16, bitcast=True)", floats(torch.bfloat16), lambda x: x.view(torch.int16)),
        ("x.to(tl.int64)", integers(torch.uint8), lambda x: x.long()),
        ("tl.where(x > 0, x, 0.5)", floats(torch.float16), lambda x: x.where(x > 0, 0.5)),
        ("tl.clamp(x, -1.0, 2.0)", floats(torch.float32), lambda x: x.clamp(-1, 2)),
        ("tl.fma(x, x, -x)", floats(torch.float32), lambda x: (x.double() * x - x).float()),
    ],
)
def test_exact_operations(evaluate, expression, source, oracle):
    assert_same(evaluate(expression, oracle(source), x=source), oracle(source))


@pytest.mark.parametrize(
    "name", ["exp", "exp2", "log", "log2", "sin", "cos", "sqrt", "rsqrt", "erf", "sigmoid", "ceil"]
)
def test_math(evaluate, name):
    x = torch.linspace(0.1, 9, 64)
    torch.testing.assert_close(evaluate(f"tl.{name}(x)", x, x=x), getattr(torch, name)(x))


@pytest.mark.parametrize("package", ["ascend", "cann"])
@pytest.mark.parametrize("name", ["tanh", "log1p", "atan", "round"])
@pytest.mark.filterwarnings("ignore:removed-name")
def test_libdevice_under_both_names(evaluate, package, name):
    x, preamble = torch.linspace(0.1, 9, 64), f"import triton.language.extra.{package}.libdevice as libdevice"
    torch.testing.assert_close(evaluate(f"libdevice.{name}(x)", x, preamble, x=x), getattr(torch, name)(x))


def test_random_numbers_are_philox(evaluate):
    counter = torch.zeros(1, dtype=torch.int32)
    # The first word of Philox4x32-10's known answer for a key and counter of zeros.
    assert evaluate("tl.randint(0, x)", counter, x=counter).item() == 0x6627E8D5
    counters = torch.arange(4096, dtype=torch.int32)
    normal = evaluate("tl.randn(7, x)", counters.float(), x=counters)
    assert abs(normal.mean()) < 0.1
    assert 0.9 < normal.std() < 1.1
