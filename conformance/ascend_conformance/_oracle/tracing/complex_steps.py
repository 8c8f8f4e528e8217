"""The complex operations that rotary embeddings use, as steps on real numbers."""

from collections.abc import Callable
from typing import Any

import torch
from torch import Tensor


def _joined(real: Tensor, imaginary: Tensor) -> Tensor:
    return torch.view_as_complex(torch.stack(torch.broadcast_tensors(real, imaginary), -1))


def _parts(x: Any) -> Any:
    if not isinstance(x, Tensor):
        return x.real, x.imag
    return torch.view_as_real(x).unbind(-1) if x.is_complex() else (x, 0)


def _product(left: Any, right: Any) -> Tensor:
    (a, b), (c, d) = _parts(left), _parts(right)
    return _joined(a * c - b * d, a * d + b * c)


def _exponential(x: Tensor) -> Tensor:
    real, imaginary = _parts(x)
    return torch.polar(real.exp(), imaginary)


def _on_each_part(operation: Callable[..., Tensor]) -> Callable[..., Tensor]:
    return lambda x, *arguments, **options: _joined(*(operation(part, *arguments, **options) for part in _parts(x)))


COMPLEX_STEPS: dict[str, Callable[..., Tensor]] = {
    "complex": _joined,
    "polar": lambda size, angle: _joined(size * angle.cos(), size * angle.sin()),
    "mul": _product,
    "exp": _exponential,
    **{name: _on_each_part(getattr(torch.ops.aten, name)) for name in ("clone", "index", "index_select")},
}
