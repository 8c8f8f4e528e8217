"""What is expected of a declared operator's results. docs/tolerances.md derives the bounds."""

from typing import Any

import torch
from torch import Tensor

from ascend_conformance._errors import Unjudged
from ascend_conformance._judging.expected import Bounded, Exact, Expected, cap_by_values, roundoff, size_of, underflow
from ascend_conformance._judging.results import as_results
from ascend_conformance._own.declaration import Declared
from ascend_conformance._own.shadows import NoEscapes, Shadows

_NO_LIMIT = 1e300


def _results(returned: object) -> list[Tensor]:
    results = as_results(returned)
    if not results or not all(isinstance(result, Tensor) and not result.is_complex() for result in results):
        raise Unjudged("undecided", "the reference must return a real tensor, or a tuple of them")
    return results


def _call_reference(declared: Declared, arguments: dict[str, Any]) -> list[Tensor]:
    try:
        return _results(declared.reference(**arguments))
    except NotImplementedError as error:
        raise Unjudged("declined", f"by the reference: {error}") from None


def _expected(name: str, plain: Tensor, value: Tensor, tight: Tensor, loose: Tensor, is_copy: bool) -> Expected:
    dtype, size = plain.dtype, size_of(value)
    is_float = dtype.is_floating_point
    if not (tight.any() or loose.any()):
        # Bounds of 0 differ from the same bits only in the sign of a zero.
        is_signed = is_copy or not is_float or value.isnan().any()
        return Exact(name, plain) if is_signed else Bounded(name, plain.double(), dtype, tight, loose)
    if (
        value.isnan().any()
        or not tight.isfinite().all()
        or (is_float and (size + tight > torch.finfo(dtype).max).any())
    ):
        raise Unjudged("declined", "the reference is not finite, or depends on a tie or a rounding")
    rounding = roundoff(dtype) * size + underflow(dtype) if is_float else 0
    tight, loose = ((1 + is_float) * (radius + rounding) for radius in (tight, loose.maximum(tight)))
    loose = loose.nan_to_num(_NO_LIMIT, _NO_LIMIT)
    # However coarse the reference's own arithmetic is, it conforms.
    own_error = size_of(plain.double() - value).max() if value.numel() else 0
    loose = cap_by_values(tight + 2 * own_error, loose, value)
    return Bounded(name, value, dtype, tight, loose, benchmark=plain if is_float else None)


def _with_their_bound(declared: Declared, arguments: dict[str, Any]) -> tuple[list[Tensor], list[Any]]:
    assert declared.bound is not None
    wide = {n: x.double() if isinstance(x, Tensor) and x.is_floating_point() else x for n, x in arguments.items()}
    plain, values = (_call_reference(declared, given) for given in (arguments, wide))
    radii = [torch.as_tensor(bound).double() / 2 for bound in as_results(declared.bound(**wide))]
    return plain, [
        (value.double(), *[radius.expand(value.shape)] * 2) for value, radius in zip(values, radii, strict=True)
    ]


def _with_derived_bound(declared: Declared, arguments: dict[str, Any]) -> tuple[list[Tensor], list[Any], bool]:
    floats = [x.dtype for x in arguments.values() if isinstance(x, Tensor) and x.is_floating_point()]
    dtype = max(floats, key=roundoff, default=torch.float32)
    with NoEscapes(), Shadows(dtype) as mode:
        plain = _call_reference(declared, arguments)
    shadows = [mode.of(result) for result in plain]
    # In half precision a reference may overflow by itself, which says nothing against the bound.
    for result, (value, _, loose) in zip(plain, shadows) if dtype == torch.float32 else ():
        is_outside = (result.double() - value).abs() > 2 * loose + roundoff(dtype) * value.abs()
        if (result.double().isfinite() & is_outside).any():
            raise Unjudged("undecided", "the derived bound does not hold for the reference itself: give `bound`")
    return plain, shadows, mode.only_copies


def expect(declared: Declared, /, **arguments: Any) -> list[Expected]:
    # Copies, since the reference may work in place.
    arguments = {
        n: x.clone(memory_format=torch.contiguous_format) if isinstance(x, Tensor) else x for n, x in arguments.items()
    }
    if declared.bound is not None:
        (plain, shadows), is_copy = _with_their_bound(declared, arguments), False
    else:
        plain, shadows, is_copy = _with_derived_bound(declared, arguments)
    names = ["out"] if len(plain) == 1 else [f"result{number + 1}" for number in range(len(plain))]
    return [
        _expected(name, result, value, tight, loose, is_copy)
        for name, result, (value, tight, loose) in zip(names, plain, shadows)
    ]
