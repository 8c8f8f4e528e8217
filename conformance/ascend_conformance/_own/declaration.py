"""The public way to declare an operator. A declaration is plain data, so that only the child runs the user's code."""

import inspect
import re
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, TypeVar

from ascend_conformance._own.sizes import size_names

_Reference = TypeVar("_Reference", bound=Callable[..., Any])
_FLOATS = ("float32", "float16", "bfloat16")
_DTYPES = (*_FLOATS, "int8", "int32", "int64", "bool")
_RESERVED = ("dtype", "out", "strides", "values", "law")
ATTRIBUTE = "_ascend_conformance_operator"


@dataclass(frozen=True)
class Input:
    """A tensor argument.

    `shape` names its sizes, as in "T H D//2". Without a `dtype` it has the case's floating-point one. Its values lie
    in [low, high), either of which may be an expression of sizes; give both or neither.
    """

    shape: str
    dtype: str | None = None
    low: float | str | None = None
    high: float | str | None = None

    @property
    def _sizes(self) -> list[str]:
        return self.shape.replace(",", " ").split()


@dataclass(frozen=True)
class Declaration:
    name: str
    summary: str
    inputs: dict[str, Input]
    options: dict[str, list[str]]  # the values' names
    positional: list[str]
    sizes: list[str]
    domain: str
    dtypes: list[str]


@dataclass(frozen=True)
class Declared:
    declaration: Declaration
    reference: Callable[..., Any]
    values: dict[str, dict[str, Any]]  # of the options, by their names
    bound: Callable[..., Any] | None


def _dtype_name(dtype: object, allowed: Sequence[str]) -> str:
    if (name := str(dtype).removeprefix("torch.")) not in allowed:
        raise ValueError(f"dtype {dtype} is not one of {', '.join(allowed)}")
    return name


def _input(name: str, given: Input | str) -> Input:
    if not isinstance(given, (Input, str)):
        raise TypeError(f'the input {name} must be a shape, such as "M N", or an Input, not {given!r}')
    given = Input(given) if isinstance(given, str) else given
    if not given._sizes:
        raise ValueError(f"the input {name} needs at least one axis; a number belongs among the options")
    if (given.low is None) != (given.high is None):
        raise ValueError(f"the input {name} needs both low and high, or neither")
    return Input(given.shape, given.dtype and _dtype_name(given.dtype, _DTYPES), given.low, given.high)


def _values(parameter: inspect.Parameter, given: Sequence[Any]) -> dict[str, Any]:
    """The default comes first, since it is what an implementation without the option is judged by."""
    if not isinstance(given, (list, tuple)) or not given:
        raise TypeError(f"the option {parameter.name} must be a list of values, not {given!r}")
    default = [] if parameter.default is parameter.empty else [parameter.default]
    return {re.sub(r"[\s,;=:]+", "_", str(value)): value for value in [*default, *given]}


def operator(
    inputs: Mapping[str, Input | str],
    *,
    options: Mapping[str, Sequence[Any]] | None = None,
    sizes: str = "",
    dtypes: Sequence[object] = _FLOATS,
    bound: Callable[..., Any] | None = None,
) -> Callable[[_Reference], _Reference]:
    """Declares the decorated torch function as the reference of an operator.

    `options` lists values for its other parameters. `sizes` limits sizes in the words of `--only`; one that it does not
    name is 1 or more. The error bound is derived from the reference's own steps. `bound` replaces that: it is called
    like the reference, on fp64 tensors, and gives each result's allowed absolute error.
    """

    def declare(reference: _Reference) -> _Reference:
        parameters, others = inspect.signature(reference).parameters, options or {}
        for name in (*inputs, *others):
            if name not in parameters or name in _RESERVED:
                raise ValueError(f"{name} is reserved, or is no parameter of {reference.__name__}")
        for name, parameter in parameters.items():
            if name not in (*inputs, *others) and parameter.default is parameter.empty:
                raise ValueError(f"{name}, a parameter of {reference.__name__}, is in neither inputs nor options")
        tensors = {name: _input(name, inputs[name]) for name in parameters if name in inputs}
        limits = [limit for each in tensors.values() for limit in (each.low, each.high) if isinstance(limit, str)]
        expressions = [*(size for each in tensors.values() for size in each._sizes), *limits]
        names = list(dict.fromkeys(name for expression in expressions for name in size_names(expression)))
        if not tensors or (clashes := {*names} & {*others, *_RESERVED}):
            raise ValueError(f"{', '.join(clashes)} cannot name a size" if tensors else "an operator needs an input")
        values = {name: _values(parameters[name], given) for name, given in others.items()}
        required = [n for n, p in parameters.items() if p.default is p.empty and p.kind != p.KEYWORD_ONLY]
        declaration = Declaration(
            name=reference.__name__,
            summary=inspect.getdoc(reference) or "",
            inputs=tensors,
            options={name: list(named) for name, named in values.items()},
            positional=[name for name in parameters if name in tensors or name in required],
            sizes=names,
            domain=sizes,
            dtypes=sorted({_dtype_name(dtype, _FLOATS) for dtype in dtypes or [None]}, key=_FLOATS.index),
        )
        setattr(reference, ATTRIBUTE, Declared(declaration, reference, values, bound))
        return reference

    return declare
