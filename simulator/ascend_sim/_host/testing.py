"""`torch_npu.testing.testcase`, the base class of tests that are written in torch_npu's own style."""

# ruff: noqa: PT009

import types
import unittest
from collections.abc import Sequence
from typing import Any

import torch

from ascend_sim._host.modules import fake_module

_DEFAULT_PRECISION = 1e-5


def _on_host(value: Any) -> torch.Tensor:
    return torch.as_tensor(value).detach().cpu()


class TestCase(unittest.TestCase):
    """Compares tensors by the rules of torch_npu's class, so that a test has the verdict that it has on a device."""

    precision = _DEFAULT_PRECISION

    def assertRtolEqual(
        self,
        x: Any,
        y: Any,
        prec: float = 1e-4,
        prec16: float = 1e-3,
        auto_trans_dtype: bool = False,
        message: str | None = None,
    ) -> None:
        """Allows an absolute or a relative error of the precision, and more in that same share of the elements."""
        if isinstance(x, Sequence) and isinstance(y, Sequence):
            for one, other in zip(x, y, strict=False):
                self.assertRtolEqual(one, other, prec, prec16, auto_trans_dtype, message)
            return
        first = _on_host(x)
        second = _on_host(y)
        if auto_trans_dtype or isinstance(x, Sequence):
            first = first.to(second.dtype)
        if isinstance(y, Sequence):
            second = second.to(first.dtype)
        if first.shape != second.shape or first.dtype != second.dtype:
            self.fail(message or f"{first.dtype} {list(first.shape)} is not {second.dtype} {list(second.shape)}")
        if not _are_close(first, second, prec16 if first.dtype in (torch.float16, torch.bfloat16) else prec):
            self.fail(message or f"the values differ: {first} and {second}")

    def assertEqual(  # type: ignore[override]
        self, x: Any, y: Any, prec: float | str | None = None, message: str = "", **options: Any
    ) -> None:
        """Allows an absolute error of `prec` in numbers and tensors, also inside lists and dicts."""
        if isinstance(prec, str):
            message = prec
        allowed = self.precision if prec is None or isinstance(prec, str) else prec
        if isinstance(x, dict) and isinstance(y, dict):
            super().assertEqual(set(x), set(y), message)
            self.assertEqual([x[key] for key in x], [y[key] for key in x], allowed, message)
        elif isinstance(x, (list, tuple)) and isinstance(y, (list, tuple)):
            super().assertEqual(len(x), len(y), message)
            for one, other in zip(x, y, strict=True):
                self.assertEqual(one, other, allowed, message)
        elif any(isinstance(value, float) or hasattr(value, "__array__") for value in (x, y)):
            torch.testing.assert_close(
                _on_host(x), _on_host(y), rtol=0, atol=allowed, equal_nan=True, check_dtype=False, msg=message or None
            )
        else:
            super().assertEqual(x, y, message)


def _are_close(first: torch.Tensor, second: torch.Tensor, precision: float) -> bool:
    if first.dtype == torch.bool:
        return torch.equal(first, second)
    if first.dtype == torch.bfloat16:
        return torch.allclose(first, second, rtol=precision, atol=precision)
    if not torch.equal(first.isnan(), second.isnan()):
        return False
    first = first.double()
    second = second.double()
    error = (first - second).abs().masked_fill(first.isnan(), 0)
    relative_error = error / torch.maximum(first.abs(), second.abs())
    within_absolute = error <= precision
    within_relative = (relative_error <= precision) | (error == 0)
    outliers = min(int((~within_absolute).sum()), int((~within_relative).sum()))
    return outliers <= precision * first.numel()


def testcase_module() -> types.ModuleType:
    return fake_module("torch_npu.testing.testcase", TestCase=TestCase, run_tests=unittest.main)
