"""Makes a full operator of a declaration: axes, values and edge cases."""

import functools
import inspect
import math
from collections.abc import Callable, Iterator
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from ascend_conformance._cases.axes import Axis, Choice, Size
from ascend_conformance._cases.case import Arguments
from ascend_conformance._cases.domain import split_clauses
from ascend_conformance._cases.layouts import FAR, strides_axis
from ascend_conformance._cases.random import Random
from ascend_conformance._cases.values import as_tensor, dtype_named
from ascend_conformance._operator import Operator
from ascend_conformance._own.declaration import Declaration, Declared, Input
from ascend_conformance._own.expecting import expect
from ascend_conformance._own.sizes import evaluate, size_names

_RECIPES: list[str | tuple[str, ...]] = ["normal", ("offset", "peak", "uneven"), "large", ("tiny", "zero_rows")]
_IN_A_RANGE: list[str | tuple[str, ...]] = ["random", "ends"]


def _shape(given: Input, axes: Any) -> list[int]:
    return [max(evaluate(size, axes), 0) for size in given._sizes]


def _recipes(given: Input) -> list[str | tuple[str, ...]]:
    return _RECIPES if given.low is None and "float" in (given.dtype or "float") else _IN_A_RANGE


def _limits(given: Input, axes: Any) -> list[float]:
    usual = (0, 2) if given.dtype == "bool" else (-100, 101)
    return [
        evaluate(limit, axes) if isinstance(limit, str) else default if limit is None else limit
        for limit, default in zip((given.low, given.high), usual)
    ]


def _within(values: Tensor, low: float, high: float) -> Tensor:
    """Rounding can carry a value just past its limit."""
    up, down = (values.nextafter(torch.full_like(values, side)) for side in (math.inf, -math.inf))
    return torch.where(values.double() < low, up, torch.where(values.double() >= high, down, values))


def _values(given: Input, recipe: str, axes: Any, random: Random) -> NDArray[Any]:
    shape = _shape(given, axes)
    rows = [*shape[:-1], 1]
    if _recipes(given) is _RECIPES:
        noise = random.normal(shape)
        recipes: dict[str, Callable[[], Any]] = {
            "normal": lambda: noise,
            # Terms of one sign stall an accumulator in half precision.
            "offset": lambda: 1 + noise / 16,
            # The last element then decides a sum, so that losing it cannot hide in the bound.
            "peak": lambda: np.where(np.arange(shape[-1]) == shape[-1] - 1, 8, noise / 64),
            "uneven": lambda: noise * (random / "sizes").among([0.125, 1, 8], rows),
            "large": lambda: 300 * noise,
            "tiny": lambda: noise / 1024,
            "zero_rows": lambda: noise * (random / "zero").below(2, rows),
        }
        return np.asarray(recipes[recipe]())
    low, high = _limits(given, axes)
    share = random.uniform(shape) if recipe == "random" else random.below(2, shape) * (1 - 2.0**-40)
    values = low + (high - low) * share
    return np.asarray(values if "float" in (given.dtype or "float") else np.floor(values).astype(np.int64))


def _build(declared: Declared, axes: Any, random: Random) -> Arguments:
    arguments = {name: values[axes[name]] for name, values in declared.values.items()}
    for name, given in declared.declaration.inputs.items():
        values = _values(given, axes[f"values.{name}"], axes, random / name)
        arguments[name] = as_tensor(values, dtype_named(given.dtype or axes["dtype"]))
        if given.low is not None and arguments[name].is_floating_point():
            arguments[name] = _within(arguments[name], *_limits(given, axes))
    return {name: arguments[name] for name in (*declared.declaration.inputs, *declared.values)}


def _axes(declaration: Declaration) -> Iterator[Axis]:
    first, *others = declaration.dtypes
    yield Choice("dtype", "of the floating-point tensors", [first, *[tuple(others)] * bool(others)])
    named = {clause.partition("=")[0] for clause in split_clauses([declaration.domain])}
    innermost = {name for given in declaration.inputs.values() for name in size_names(given._sizes[-1])}
    for name in declaration.sizes:
        yield Size(name, "a size", usual=4097 if name in innermost else 129, lowest=int(name not in named))
    for name, values in declaration.options.items():
        yield Choice(name, "an option", values, option=None if name in declaration.positional else name)
    for name, given in declaration.inputs.items():
        yield Choice(f"values.{name}", f"the values of {name}", _recipes(given), {"normal": 16, "random": 12})
        yield strides_axis(name)


def _edges(declaration: Declaration, axes: list[Axis]) -> Iterator[dict[str, Any]]:
    # All sizes differ, so that one cannot stand in for another.
    plain = {name: 4 + 2 * number for number, name in enumerate(declaration.sizes)}
    half = {"dtype": next((name for name in ("float16", "bfloat16") if name in declaration.dtypes), "float32")}
    yield from (plain, dict.fromkeys(plain, 1))
    for name in plain:
        yield from (plain | {name: size} for size in (0, 1, 17, 49, 129, 1025))
        yield dict.fromkeys(plain, 2) | {name: 65_539}
    for axis in (axis for axis in axes if isinstance(axis, Choice)):
        for value in axis.values[1:]:
            is_narrow = value in FAR or axis.name.startswith("values.")
            yield {**plain, **(half if is_narrow else {}), axis.name: value}
    for name in plain:
        for recipe in ("offset", "peak"):
            alike = {f"values.{tensor}": recipe for tensor in declaration.inputs}
            yield {**dict.fromkeys(plain, 2), name: 8193, **alike, "dtype": declaration.dtypes[-1]}


def _cost(declaration: Declaration, axes: Any) -> int:
    """A result may have every size, though seldom does."""
    tensors = sum(math.prod(max(size, 1) for size in _shape(given, axes)) for given in declaration.inputs.values())
    return max(tensors, math.prod(max(int(axes[name]), 1) for name in declaration.sizes) // 8)


def operator_of(declaration: Declaration, declared: Declared | None = None) -> Operator:
    """Without `declared`, which only the child has, it can draw and shrink cases but not run them."""

    def signature() -> None:
        """Stands for the reference."""

    kinds = inspect.Parameter.POSITIONAL_OR_KEYWORD, inspect.Parameter.KEYWORD_ONLY
    names = dict.fromkeys([*declaration.positional, *declaration.options])
    parameters = [inspect.Parameter(name, kinds[name not in declaration.positional]) for name in names]
    vars(signature)["__signature__"] = inspect.Signature(parameters)
    signature.__name__, signature.__doc__ = declaration.name, declaration.summary
    axes = list(_axes(declaration))
    return Operator(
        reference=signature,
        signature=", ".join(f"{name} [{', '.join(given._sizes)}]" for name, given in declaration.inputs.items()),
        own_axes=axes,
        domain=declaration.domain,
        build=functools.partial(_build, declared),  # type: ignore[arg-type]
        expect=functools.partial(expect, declared),  # type: ignore[arg-type]
        cost=functools.partial(_cost, declaration),
        edges=list(_edges(declaration, axes)),
    )
