"""Floating-point arithmetic and libdevice. Half floats are computed in fp32 and rounded after every operation."""

import math
import re
from collections.abc import Callable
from typing import Any

import numpy as np
import torch

from ascend_sim._session.findings import Finding, Unsupported
from ascend_sim._session.record import RecordEntry
from ascend_sim._session.session import Session
from ascend_sim._triton.executor import undefined
from ascend_sim._triton.executor.operations.casts import narrow_to_odd, narrow_towards_zero
from ascend_sim._triton.executor.operations.elementwise import call, elementwise
from ascend_sim._triton.executor.table import translates
from ascend_sim._triton.executor.translator import Translator
from ascend_sim._triton.executor.values import Array, Value
from ascend_sim._triton.ir.nodes import Operation

_OPERATORS = {
    "arith.addf": ("+", "add"),
    "arith.subf": ("-", "subtract"),
    "arith.mulf": ("*", "multiply"),
    "arith.divf": ("/", "divide"),
    "tt.precise_divf": ("/", "divide"),
}
# Their results are exact in the operands' type, so half floats need no rounding.
_EXACT = {
    "arith.negf": "negative",
    "arith.maximumf": "maximum",
    "arith.minimumf": "minimum",
    "arith.maxnumf": "fmax",
    "arith.minnumf": "fmin",
    "arith.remf": "fmod",
    "math.absf": "abs",
    "math.floor": "floor",
    "math.ceil": "ceil",
}
_UFUNCS = {f"math.{name}": name for name in ("exp", "exp2", "log", "log2", "sin", "cos", "tanh", "sqrt")}
_UFUNCS["tt.precise_sqrt"] = "sqrt"
# Keyed by MLIR's numbers for the predicates. An ordered one is false if an operand is NaN.
_ORDERED = {
    1: "{0}=={1}",
    2: "{0}>{1}",
    3: "{0}>={1}",
    4: "{0}<{1}",
    5: "{0}<={1}",
    6: "({0}<{1})|({0}>{1})",
    7: "({0}=={0})&({1}=={1})",
}
_ALWAYS_TRUE = 15
_UNORDERED_NOT_EQUAL = 13
# Each unordered predicate is the negation of an ordered one.
_PREDICATES = _ORDERED | {_ALWAYS_TRUE - number: f"np.logical_not({test})" for number, test in _ORDERED.items()}
_PREDICATES[_UNORDERED_NOT_EQUAL] = "{0}!={1}"
_PROPAGATES_NAN = 0xFFFF
_SIGNS_DIFFER = (
    "`%` met floats of different signs. The simulator gave the result the sign of the divisor, as triton-ascend 3.2.0 "
    "does. From 3.2.1 on it has the sign of the dividend"
)


def _in_fp64(function: Callable[..., Any]) -> Callable[..., Any]:
    return lambda *operands: function(*(np.asarray(operand, np.float64) for operand in operands))


def _from_torch(function: Callable[[torch.Tensor], torch.Tensor]) -> Callable[[Array], Any]:
    return lambda x: function(torch.from_numpy(np.array(x, np.float64))).numpy()


def _fused(a: Array, b: Array, c: Array) -> Any:
    """Computes a * b + c in a wider type, so that the caller's rounding is the only one."""
    if a.dtype == np.float64:
        return np.asarray(a, np.longdouble) * b + c
    product = np.asarray(a, np.float64) * np.asarray(b, np.float64)
    total = product + c
    # Rounding the sum to odd first keeps its second rounding, to fp32, the correct one.
    share = total - product
    error = (product - (total - share)) + (c - share)
    inexact = np.isfinite(total) & (error != 0) & (np.asarray(total).view(np.int64) & 1 == 0)
    return np.where(inexact, np.nextafter(total, np.copysign(np.inf, error)), total)


def _gamma(x: float) -> float:
    try:
        return math.gamma(x)
    except (OverflowError, ValueError):
        return math.nan if x < 0 else math.copysign(math.inf, x)


def _exponent(x: Array) -> Any:
    return np.where(np.isinf(x), 2**31 - 1, np.where((x == 0) | np.isnan(x), -(2**31), np.frexp(x)[1] - 1))


def _power(base: Array, exponent: Array) -> Any:
    if base.dtype.kind == "f":
        return np.power(np.asarray(base, np.float64), exponent)
    return np.where((exponent < 0) & (np.abs(base) != 1), 0, np.power(base, np.abs(exponent)))


_SAME_IN_NUMPY = "exp exp2 expm1 log log2 log10 log1p sin cos tan sinh cosh tanh sqrt cbrt hypot"
_LIBDEVICE: dict[str, Callable[..., Any]] = {
    **{name: _in_fp64(getattr(np, name)) for name in _SAME_IN_NUMPY.split()},
    **{f"a{name}": _in_fp64(getattr(np, f"arc{name}")) for name in "sin cos tan tan2 sinh cosh tanh".split()},  # noqa: SIM905
    **{name: getattr(np, name) for name in "floor ceil trunc rint fabs fmod fmax fmin copysign signbit".split()},  # noqa: SIM905
    **{name: _from_torch(getattr(torch.special, name)) for name in ("erf", "erfc", "erfcx", "erfinv")},
    "abs": np.abs,
    "cospi": _in_fp64(lambda x: np.cos(np.pi * x)),
    "cyl_bessel_i0": _from_torch(torch.special.i0),
    "cyl_bessel_i1": _from_torch(torch.special.i1),
    "div_rz": _in_fp64(lambda x, y: narrow_towards_zero(x / y)),
    "divide": np.divide,
    "exp10": _in_fp64(lambda x: 10.0**x),
    "fdivide": np.divide,
    "finite": np.isfinite,
    "float_as_int": lambda x: x.view(np.int32),
    "fma": _fused,
    "ilogb": _exponent,
    "int_as_float": lambda x: x.view(np.float32),
    "isfinite": np.isfinite,
    "isinf": np.isinf,
    "isnan": np.isnan,
    "ldexp": lambda x, n: np.ldexp(x, np.asarray(n, np.int32)),
    "lgamma": _from_torch(torch.lgamma),
    "llrint": np.rint,
    "nearbyint": np.rint,
    "nextafter": np.nextafter,
    "normcdf": _from_torch(torch.special.ndtr),
    "pow": _power,
    "recip": np.reciprocal,
    "relu": lambda x: np.maximum(x, 0),
    "round": _in_fp64(lambda x: np.trunc(x + np.copysign(np.nextafter(0.5, 0), x))),
    "rsqrt": _in_fp64(lambda x: 1 / np.sqrt(x)),
    "saturate": lambda x: np.fmin(np.fmax(x, 0), 1),
    "sinpi": _in_fp64(lambda x: np.sin(np.pi * x)),
    "tgamma": np.vectorize(_gamma, otypes=[float]),
}
_SYMBOL_PREFIX = re.compile(r"^__(hmf|nv)_(fast_)?")
_TYPE_SUFFIX = re.compile(r"(f|d|i|Dh|Db|_fp32|_fp16|_bf16)$")


@translates(*_OPERATORS)
def _operator(translator: Translator, operation: Operation, *operands: Value) -> Value:
    symbol, ufunc = _OPERATORS[operation.name]
    template = f"{{0}}{symbol}{{1}}"
    rule: undefined.Rule = undefined.any_operand
    if operation.name == "arith.mulf":
        rule = undefined.float_product([translator.provenance.is_always_finite(each) for each in operation.operands])
    return elementwise(translator, operation.type, operands, template, scalar=template, native=ufunc, rule=rule)


@translates(*_EXACT)
def _exact(translator: Translator, operation: Operation, *operands: Value) -> Value:
    ufunc = _EXACT[operation.name]
    template = f"np.{ufunc}({{0}},{{1}})" if len(operands) == 2 else f"np.{ufunc}({{0}})"
    return elementwise(translator, operation.type, operands, template, native=ufunc, rounds=False)


@translates(*_UFUNCS)
def _ufunc(translator: Translator, operation: Operation, operand: Value) -> Value:
    template = f"np.{_UFUNCS[operation.name]}({{0}})"
    return elementwise(translator, operation.type, [operand], template, scalar=template)


@translates("math.erf", "math.rsqrt")
def _special(translator: Translator, operation: Operation, operand: Value) -> Value:
    return call(translator, operation.type, [operand], _LIBDEVICE[operation.name.removeprefix("math.")])


def _fused_for_half(a: Array, b: Array, c: Array) -> Any:
    return narrow_to_odd(_fused(a, b, c))


@translates("math.fma")
def _fma(translator: Translator, operation: Operation, *operands: Value) -> Value:
    return call(translator, operation.type, operands, _fused_for_half if operation.type.is_narrow_float else _fused)


@translates("tt.mod")
def _modulo(translator: Translator, operation: Operation, *operands: Value) -> Value:
    """`%` on floats. The result has the sign of the divisor in 3.2.0, and that of the dividend in later versions."""
    if translator.kernel.is_for_later_versions:
        return elementwise(translator, operation.type, operands, "np.fmod({0},{1})")
    location = translator.location

    def remainder(dividend: Array, divisor: Array) -> Any:
        floored = np.remainder(dividend, divisor)
        if np.any((floored != 0) & (dividend * np.sign(divisor) < 0)):
            assert Session.active is not None
            hint = Finding(kind="version-difference", severity="warning", message=_SIGNS_DIFFER, location=location)
            Session.active.record.add(RecordEntry(hint=hint))
        return floored

    return call(translator, operation.type, operands, remainder)


@translates("tt.clampf")
def _clamp(translator: Translator, operation: Operation, *operands: Value) -> Value:
    propagates = operation.attributes["propagateNan"] == _PROPAGATES_NAN
    template = "np.minimum(np.maximum({0},{1}),{2})" if propagates else "np.fmin(np.fmax({0},{1}),{2})"
    return elementwise(translator, operation.type, operands, template, rounds=False)


@translates("arith.cmpf")
def _compare(translator: Translator, operation: Operation, *operands: Value) -> Value:
    template = _PREDICATES[operation.attributes["predicate"]]
    native = "equal" if template == "{0}=={1}" else ""
    return elementwise(translator, operation.type, operands, template, scalar=f"bool({template})", native=native)


@translates("tt.extern_elementwise")
def _libdevice(translator: Translator, operation: Operation, *operands: Value) -> Value:
    """Calls the numpy or torch function that matches a symbol of libdevice."""
    symbol = operation.attributes["symbol"]
    name = _SYMBOL_PREFIX.sub("", symbol)
    function = _LIBDEVICE.get(name) or _LIBDEVICE.get(_TYPE_SUFFIX.sub("", name))
    if function is None or name == symbol or (function is np.nextafter and operation.type.is_half):
        raise Unsupported(f"the simulator lacks the library function {symbol}")
    return call(translator, operation.type, operands, function)
