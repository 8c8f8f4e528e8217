"""A careful conventional test: a fixed grid of shapes and options, random normal inputs and `assert_close`.

Like such tests, it runs on a real device. It is a program of its own, since a mutant can crash or hang it:
`python baseline.py DEVICE OPERATOR FILE.py:NAME` exits with 0 if all cases pass.
"""

import itertools
import runpy
import subprocess
import sys
from collections.abc import Iterator, Mapping
from typing import Any

import torch
from torch import randn

import ascend_references

Call = tuple[list[Any], dict[str, Any]]
_TOLERANCES = {torch.float32: 1e-3, torch.float16: 1e-2, torch.bfloat16: 2e-2}
_SECONDS = 120
_HALF = (torch.float16, torch.bfloat16)


def _ints(values: Any) -> torch.Tensor:
    return torch.tensor(values, dtype=torch.int32)


def attention() -> Iterator[Call]:
    shapes = [(1, 4, 4, 128, 64), (2, 8, 2, 200, 64), (2, 4, 1, 512, 128)]
    for (batch, heads, kv_heads, tokens, width), dtype, causal in itertools.product(shapes, _HALF, (False, True)):
        yield (
            [randn(batch, count, tokens, width).to(dtype) for count in (heads, kv_heads, kv_heads)],
            {"causal": causal},
        )
    extras = {"mask": randn(2, 1, 200, 200) > 1, "bias": randn(2, 4, 200, 200).half()}
    for options in ({"window": (64, 0)}, {"softcap": 30.0}, extras):
        yield [randn(2, 4, 200, 64).half() for _ in "qkv"], options


def attention_backward() -> Iterator[Call]:
    for inputs, options in attention():
        out, lse = ascend_references.attention(*inputs, **options)
        yield [torch.randn_like(out), *inputs, out, lse], options


def varlen_attention() -> Iterator[Call]:
    for ends, dtype, causal in itertools.product(([0, 128], [0, 100, 117, 400]), _HALF, (False, True)):
        yield (
            [*(randn(ends[-1], heads, 64).to(dtype) for heads in (8, 2, 2)), _ints(ends), _ints(ends)],
            {"causal": causal},
        )


def paged_attention() -> Iterator[Call]:
    for page_size, dtype, lengths in itertools.product((16, 128), _HALF, ([128], [523, 37, 2011])):
        pages = -(-max(lengths) // page_size)
        table = torch.randperm(len(lengths) * pages).int().view(len(lengths), pages)
        caches = [randn(table.numel(), page_size, 2, 64).to(dtype) for _ in "kv"]
        yield [randn(len(lengths), 8, 64).to(dtype), *caches, table, _ints(lengths)], {}
    yield [randn(40, 8, 64).to(dtype), *caches, table, _ints(lengths)], {"cu_seqlens_q": _ints([0, 5, 6, 40])}


def merge_attention() -> Iterator[Call]:
    for shape, dtype in itertools.product([(2, 256, 8, 64), (4, 613, 4, 128)], _TOLERANCES):
        yield [randn(shape).to(dtype), randn(shape[:3])], {}


def mhc_pre() -> Iterator[Call]:
    for (tokens, n, width), dtype in itertools.product([(128, 4, 128), (100, 4, 1024), (256, 8, 256)], _HALF):
        gates, whole = n * n + 2 * n, n * width
        inputs = [randn(tokens, n, width).to(dtype), randn(gates, whole) / whole**0.5, randn(3), randn(gates)]
        yield inputs, {"gamma": randn(n, width)}


def mhc_pre_backward() -> Iterator[Call]:
    for inputs, options in mhc_pre():
        h_in, h_post, h_res, *saved = ascend_references.mhc_pre(*inputs, **options)
        yield [*inputs[:3], *map(torch.randn_like, (h_in, h_post, h_res)), *saved, h_post], options


def softmax_lse() -> Iterator[Call]:
    for shape, dtype in itertools.product([(128, 128), (1823, 781), (16, 8192)], _TOLERANCES):
        yield [randn(shape).to(dtype)], {}


def gather() -> Iterator[Call]:
    for (rows, columns, count), dtype in itertools.product([(500, 16, 100), (1000, 200, 777)], _TOLERANCES):
        yield [randn(rows, columns).to(dtype), torch.randint(-1, rows, [count]), 0.0], {}


def reverse_by_length() -> Iterator[Call]:
    for shape, dtype in itertools.product([(4, 128, 64), (8, 100, 200)], _TOLERANCES):
        yield [randn(shape).to(dtype), torch.randint(1, shape[1] + 1, shape[:1])], {}


GRIDS = {
    grid.__name__: grid
    for grid in (
        *(attention, attention_backward, varlen_attention, paged_attention, merge_attention),
        *(mhc_pre, mhc_pre_backward, softmax_lse, gather, reverse_by_length),
    )
}


def main(device: str, operator: str, implementation: str) -> None:
    file, _, name = implementation.rpartition(":")
    function = runpy.run_path(file)[name]

    def moved(value: Any) -> Any:
        return value.to(device) if isinstance(value, torch.Tensor) else value

    torch.manual_seed(0)
    for inputs, options in GRIDS[operator]():
        expected = getattr(ascend_references, operator)(*inputs, **options)
        actual = function(*map(moved, inputs), **{name: moved(value) for name, value in options.items()})
        tolerance = _TOLERANCES[inputs[0].dtype]
        torch.testing.assert_close(actual, expected, rtol=tolerance, atol=tolerance, check_device=False)


def outcome(device: str, loaders: Mapping[str, str]) -> str:
    """Runs this program on the implementation of each operator, and says what becomes of it."""
    for operator, loader in loaders.items():
        command = [sys.executable, __file__, device, operator, loader]
        try:
            done = subprocess.run(command, capture_output=True, errors="replace", timeout=_SECONDS)
        except subprocess.TimeoutExpired:
            return "killed: hang"
        if done.returncode:
            errors = [line for line in done.stderr.splitlines() if "Error" in line.partition(":")[0]]
            return f"killed: {errors[-1][:100] if errors else done.returncode}"
    return "survived"


if __name__ == "__main__":
    main(*sys.argv[1:])
