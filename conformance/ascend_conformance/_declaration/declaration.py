"""The one way to declare an operator, for users and for the built-in ones alike."""

import inspect
import re
from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any, TypeVar

from ascend_conformance._declaration.inputs import Input, checked_input, dtype_name, expressions_of, sizes_of
from ascend_conformance._model.axes import Axis
from ascend_conformance._model.batches import Batch
from ascend_conformance._model.case import Arguments, Axes
from ascend_conformance._model.case_axes import CaseAxes
from ascend_conformance._model.dtypes import FLOAT_DTYPES
from ascend_conformance._model.expressions import size_names

if TYPE_CHECKING:
    from ascend_conformance._model.random import Random
    from ascend_conformance._oracle.laws import Law
    from ascend_conformance.tolerances import Tolerance

_Reference = TypeVar("_Reference", bound=Callable[..., Any])
_RESERVED = ("dtype", "out", "strides", "values", "law")
_ATTRIBUTE = "_ascend_conformance_operator"


@dataclass(frozen=True, kw_only=True)
class Details:
    """What the project's own operators add for its commands. None of it changes how a case is judged."""

    signature: str = ""  # as `list` shows it
    octave_base: Axes = field(default_factory=dict)  # the other axes of the cases that make one size long
    models: Sequence[Mapping[str, Any]] = ()  # further edge cases, for the ci profile
    # Lowering a kernel costs more than running it, so each drawn case gets a twin with these axes drawn again.
    resampled_axes: Collection[str] = ()
    batch: Batch | None = None  # how a huge case is made
    option_groups: Sequence[Collection[str]] = ()  # options that need each other
    notes: Callable[[Collection[str]], Sequence[str]] = lambda unsupported: ()  # on options that are not supported
    runs_on_host: bool = False
    npu_adapters: Sequence[str] = ()  # the functions in ascend_kernels.npu that a run on an NPU also checks
    workloads: Mapping[str, Mapping[str, Any]] = field(default_factory=dict)  # what `bench` times
    work: Callable[..., tuple[int, int]] | None = None  # operations and bytes; called like the reference


@dataclass(frozen=True, eq=False)
class Operator:
    """An operator: its reference, the cases to try and how to judge them. Calling it calls the reference.

    - `inputs` gives the shape of each tensor, or an `Input`. `options` lists values for the other parameters.
    - `sizes` limits the sizes, in the syntax of `--only`. A size that it does not name is 1 or more.
    - `constraints` relate sizes to each other, as in "T <= slots".
    - `results` names the results, for messages.
    - `tolerance` comes from `ascend_conformance.tolerances`. By default it is derived from the reference's steps.
    - `check` takes the place of a tolerance where several answers are right. It is called as
      `check(results, **arguments)`, and raises `AssertionError` for a wrong answer.
    - `edge_cases` always run. Each gives values to some axes.
    - `laws` are functions `law(run, **arguments)` that reach the same results by other calls of `run`.
    - `invalid` names changes to the arguments that an implementation should refuse.
    - `axes` are further sizes and choices, and `build(axes, random)` makes arguments from them.
    - `mutated` names the tensors from `build` that are changed in place.
    - `cost` is about the number of elements that a case handles, as an expression of sizes.

    A user's operator reaches the process that draws its cases as plain data. So only a built-in one may have a
    function as its `cost` or in an axis. `constraints` serve in their place.
    """

    reference: Callable[..., Any]
    inputs: Mapping[str, Input | str] = field(default_factory=dict)
    options: Mapping[str, Sequence[Any]] = field(default_factory=dict, kw_only=True)
    sizes: str = field(default="", kw_only=True)
    constraints: Sequence[str] = field(default=(), kw_only=True)
    dtypes: Sequence[object] = field(default=FLOAT_DTYPES, kw_only=True)
    results: Sequence[str] = field(default=(), kw_only=True)
    tolerance: "Tolerance | None" = field(default=None, kw_only=True)
    check: Callable[..., object] | None = field(default=None, kw_only=True)
    edge_cases: Sequence[Mapping[str, Any]] = field(default=(), kw_only=True)
    laws: "Sequence[Callable[..., Any] | Law]" = field(default=(), kw_only=True)
    invalid: Mapping[str, Callable[[Arguments], Arguments]] = field(default_factory=dict, kw_only=True)
    axes: Sequence[Axis] = field(default=(), kw_only=True)
    build: "Callable[[CaseAxes, Random], Arguments] | None" = field(default=None, kw_only=True)
    mutated: Sequence[str] = field(default=(), kw_only=True)
    cost: str | Callable[[CaseAxes], int] | None = field(default=None, kw_only=True)
    _details: Details = field(default=Details(), kw_only=True)

    def __post_init__(self) -> None:
        _check_parameters(self)
        _check_sizes(self)
        _check_block_tables(self)
        _check_tolerance(self)
        option_values(self)
        float_dtypes(self)

    def __call__(self, *arguments: Any, **options: Any) -> Any:
        return self.reference(*arguments, **options)


def operator(
    inputs: Mapping[str, Input | str],
    *,
    options: Mapping[str, Sequence[Any]] | None = None,
    bound: Callable[..., Any] | None = None,
    **others: Any,
) -> Callable[[_Reference], _Reference]:
    """Declares the decorated torch function as the reference of an operator. It stays a plain function.

    The arguments are those of `Operator`. `bound=function` is short for `tolerance=Absolute(function)`.
    """
    if bound is not None:
        from ascend_conformance.tolerances import Absolute

        if "tolerance" in others:
            raise ValueError("give either `bound` or `tolerance`, not both")
        others["tolerance"] = Absolute(bound)

    def declare(reference: _Reference) -> _Reference:
        setattr(reference, _ATTRIBUTE, Operator(reference, inputs, options=options or {}, **others))
        return reference

    return declare


def declaration_of(thing: object) -> Operator | None:
    """Gives the operator that a decorated function, or an `Operator` itself, stands for."""
    found = thing if isinstance(thing, Operator) else getattr(thing, _ATTRIBUTE, None)
    return found if isinstance(found, Operator) else None


def parameters_of(declared: Operator) -> Mapping[str, inspect.Parameter]:
    return inspect.signature(declared.reference).parameters


def tensor_inputs(declared: Operator) -> dict[str, Input]:
    """Gives the inputs in the order of the reference's parameters."""
    names = [name for name in parameters_of(declared) if name in declared.inputs]
    return {name: checked_input(name, declared.inputs[name]) for name in names}


def mutated_inputs(declared: Operator) -> list[str]:
    """Gives the tensors that are changed in place, in the order of the reference's parameters."""
    names = {*declared.mutated, *(name for name, given in tensor_inputs(declared).items() if given.mutated)}
    return [name for name in parameters_of(declared) if name in names]


def named_sizes(declared: Operator) -> list[str]:
    """Gives the sizes that the inputs name, those of shapes first."""
    inputs = tensor_inputs(declared).values()
    shapes = [size for given in inputs for size in sizes_of(given)]
    limits = [expression for given in inputs for expression in expressions_of(given)]
    return list(dict.fromkeys(name for expression in (*shapes, *limits) for name in size_names(expression)))


def float_dtypes(declared: Operator) -> list[str]:
    names = {dtype_name(dtype, FLOAT_DTYPES) for dtype in declared.dtypes or [None]}
    return sorted(names, key=FLOAT_DTYPES.index)


def option_values(declared: Operator) -> dict[str, dict[str, Any]]:
    """Gives each option's values by name. The default is first: it judges an implementation without that option."""
    options = {}
    for name, given in declared.options.items():
        if not isinstance(given, (list, tuple)) or not given:
            raise TypeError(f"the option {name} must be a list of values, not {given!r}")
        parameter = parameters_of(declared)[name]
        values = list(given) if parameter.default is parameter.empty else [parameter.default, *given]
        options[name] = {re.sub(r"[\s,;=:]+", "_", str(value)): value for value in values}
    return options


def _check_parameters(declared: Operator) -> None:
    parameters = parameters_of(declared)
    function = declared.reference.__name__
    given = [*declared.inputs, *declared.options]
    if isinstance(declared.mutated, str):
        raise TypeError(f'mutated must be a list, such as ["{declared.mutated}"]')
    if both := set(declared.mutated) & set(given):
        raise ValueError(f"`mutated` is for tensors from `build`; declare {min(both)} as Input(..., mutated=True)")
    for name in (*given, *declared.mutated):
        if name not in parameters or name in _RESERVED:
            raise ValueError(f"{name} is reserved, or is no parameter of {function}")
    if declared.build is not None:
        return
    for name, parameter in parameters.items():
        if name not in given and parameter.default is parameter.empty:
            raise ValueError(f"{name}, a parameter of {function}, is in neither inputs nor options")
    if not declared.inputs:
        raise ValueError("an operator needs an input")


def _check_sizes(declared: Operator) -> None:
    if clashes := set(named_sizes(declared)) & {*declared.options, *_RESERVED}:
        raise ValueError(f"{', '.join(sorted(clashes))} cannot name a size")
    if isinstance(declared.constraints, str):
        raise TypeError(f'constraints must be a list, such as ["{declared.constraints}"]')


def _check_tolerance(declared: Operator) -> None:
    if declared.tolerance is None:
        return
    from ascend_conformance.tolerances import Custom, Tolerance

    if not isinstance(declared.tolerance, Tolerance):
        raise TypeError(f"the tolerance must be one such as tolerances.Exact(), not {declared.tolerance!r}")
    if isinstance(declared.tolerance, Custom) and declared.check is not None:
        raise ValueError("give either `check` or a `Custom` tolerance, not both")


def _check_block_tables(declared: Operator) -> None:
    inputs = tensor_inputs(declared)
    for name, table in inputs.items():
        if table.lengths is not None:
            lengths = inputs.get(table.lengths)
            if lengths is None or lengths.lengths is not None or sizes_of(lengths) != sizes_of(table)[:1]:
                raise ValueError(f"`lengths` of {name} must name an input that has one length for each of its rows")
