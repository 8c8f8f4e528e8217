"""Turns a declaration into an operator that can be run: its axes, its edge cases and its builder."""

import functools
import inspect
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from typing import Any

from ascend_conformance._declaration import declaration
from ascend_conformance._declaration.declaration import Details, Operator
from ascend_conformance._declaration.expecting import Expecting
from ascend_conformance._declaration.inputs import Input, implied_batch, implied_constraint, sizes_of
from ascend_conformance._declaration.recipes import WIDE, make_input, values_axis
from ascend_conformance._declaration.schema import RunnableOperator
from ascend_conformance._errors import UsageError, unknown
from ascend_conformance._model.axes import PAST_THE_GRID, Axis, Choice, Size
from ascend_conformance._model.case import Arguments, Axes, AxisValue
from ascend_conformance._model.case_axes import CaseAxes
from ascend_conformance._model.clauses import sizes_from_zero, sizes_with_ranges, split_clauses
from ascend_conformance._model.expressions import ElementCount, size_names
from ascend_conformance._model.layouts import FAR, strides_axis
from ascend_conformance._model.random import Random
from ascend_conformance._oracle.laws import Law, chained_law

Wrapper = Callable[[Callable[..., Any]], Callable[..., Any]]
_EDGE_SIZES = 0, 1, 17, 49, 129, 1025
# This row is long enough for a sum in half precision to stall.
_LONG_ROW = 8193


def _positional(declared: Operator) -> list[str]:
    names = []
    for name, parameter in declaration.parameters_of(declared).items():
        is_required = parameter.default is parameter.empty and parameter.kind != parameter.KEYWORD_ONLY
        if name in declared.inputs or is_required:
            names.append(name)
    return names


def _options(declared: Operator) -> list[str]:
    """A builder of the operator's own may give a value to any parameter."""
    names = declared.options if declared.build is None else declaration.parameters_of(declared)
    return [name for name in dict.fromkeys([*names, "out"]) if name not in _positional(declared)]


def _size_axes(declared: Operator, inputs: dict[str, Input]) -> Iterator[Size]:
    """Makes an axis for each size. It starts at 1, unless the declaration lists its values or names 0 for it."""
    innermost = {name for given in inputs.values() for name in size_names(sizes_of(given)[-1])}
    names = declaration.named_sizes(declared)
    axes = [Size(name, "a size", typical_max=4097 if name in innermost else 129) for name in names]
    clauses = split_clauses([_domain(declared, inputs)])
    may_be_zero = {axis.name for axis in sizes_with_ranges(clauses, axes) + sizes_from_zero(clauses, axes)}
    may_be_zero |= {name for edge in declared.edge_cases for name, value in edge.items() if value == 0}
    for axis in axes:
        yield axis if axis.name in may_be_zero else replace(axis, lowest=1)


def _input_axes(declared: Operator, inputs: dict[str, Input]) -> Iterator[Axis]:
    first, *others = declaration.float_dtypes(declared)
    yield Choice("dtype", "of the floating-point tensors", [first, tuple(others)] if others else [first])
    yield from _size_axes(declared, inputs)
    for name, values in declaration.option_values(declared).items():
        yield Choice(name, "an option", list(values), option=None if name in _positional(declared) else name)
    structured = {given.lengths for given in inputs.values()}
    for name, given in inputs.items():
        yield values_axis(name, given)
        # A layout that repeats would undo a structure, and no kernel can write through one.
        is_structured = given.unique or given.cumulative or given.lengths or name in structured
        yield strides_axis(name, may_repeat=not (given.mutated or is_structured))


def _axes(declared: Operator, inputs: dict[str, Input]) -> list[Axis]:
    """An axis that the declaration gives takes the place of one of that name that its inputs imply."""
    implied = _input_axes(declared, inputs) if inputs else ()
    return list({axis.name: axis for axis in (*implied, *declared.axes)}.values())


def _usual_edges(declared: Operator, axes: Sequence[Axis], plain: dict[str, AxisValue]) -> Iterator[Axes]:
    dtypes = declaration.float_dtypes(declared)
    half = next((name for name in dtypes if name != "float32"), "float32")
    yield plain
    yield dict.fromkeys(plain, 1)
    for name in plain:
        yield from (plain | {name: size} for size in _EDGE_SIZES)
        yield dict.fromkeys(plain, 2) | {name: PAST_THE_GRID}
    for axis in axes:
        for value in axis.values[1:] if isinstance(axis, Choice) else ():
            is_for_half = value in FAR or axis.name.startswith("values.")
            yield {**plain, "dtype": half, axis.name: value} if is_for_half else {**plain, axis.name: value}
    for name in plain:
        for recipe in ("offset", "peak"):
            alike = {f"values.{tensor}": recipe for tensor in declared.inputs}
            yield {**dict.fromkeys(plain, 2), name: _LONG_ROW, **alike, "dtype": dtypes[-1]}
    # A product overflows only if both of its factors are large.
    all_wide = {axis.name: WIDE for axis in axes if isinstance(axis, Choice) and WIDE in axis.values}
    if len(all_wide) > 1:
        yield {**plain, **all_wide}


def _edges(declared: Operator, axes: Sequence[Axis]) -> list[Axes]:
    if not declared.inputs:
        return list(declared.edge_cases) or [{}]
    # All sizes differ, so that one cannot stand in for another.
    sizes = [axis.name for axis in axes if isinstance(axis, Size)]
    plain: dict[str, AxisValue] = {name: 4 + 2 * number for number, name in enumerate(sizes)}
    return [*_usual_edges(declared, axes, plain), *({**plain, **edge} for edge in declared.edge_cases)]


def _given_edges(declared: Operator) -> list[Axes]:
    """Lists the edge cases that must run as written. A built-in operator's are meant to be moved."""
    is_built_in = declared._details != Details()
    return [] if is_built_in else list(declared.edge_cases)


def _check_edge_cases(declared: Operator, axes: Sequence[Axis]) -> None:
    by_name = {axis.name: axis for axis in axes}
    for edge in declared.edge_cases:
        for name, value in edge.items():
            if name not in by_name:
                raise unknown("axis in an edge case", name, by_name)
            axis = by_name[name]
            if isinstance(axis, Choice) and value not in axis.values:
                raise unknown(f"value of {name} in an edge case", str(value), axis.values)
            if isinstance(axis, Size) and not isinstance(value, int):
                raise UsageError(f"an edge case gives {name} the value {value!r}, but a size is a whole number")


def _domain(declared: Operator, inputs: dict[str, Input]) -> str:
    constraints = [*declared.constraints, *filter(None, map(implied_constraint, inputs.values()))]
    texts = [declared.sizes.strip(), *(constraint.replace(" ", "") for constraint in constraints)]
    # After a space alone, the start of one text could be read as the end of the one before it.
    return "; ".join(filter(None, texts))


def _cost(declared: Operator, inputs: dict[str, Input], axes: Sequence[Axis]) -> Callable[[Axes], int]:
    if callable(declared.cost):
        cost = declared.cost
        return lambda values: cost(CaseAxes(values))
    shapes = [sizes_of(given) for given in inputs.values()]
    if declared.cost is not None:
        return ElementCount([*shapes, [declared.cost.replace(" ", "")]], [])
    return ElementCount(shapes, [axis.name for axis in axes if isinstance(axis, Size)])


def _build(
    inputs: dict[str, Input],
    options: dict[str, dict[str, Any]],
    own_builder: Callable[..., Arguments] | None,
    defaults: Arguments,
    axes: Axes,
    random: Random,
) -> Arguments:
    tensors: Arguments = {}
    # A block table comes after its lengths.
    for name in sorted(inputs, key=lambda name: inputs[name].lengths is not None):
        tensors[name] = make_input(name, inputs[name], axes, tensors, random / name)
    arguments = {name: tensors[name] for name in inputs}
    arguments |= {name: values[str(axes[name])] for name, values in options.items()}
    if own_builder is None:
        return arguments
    arguments |= own_builder(CaseAxes(axes), random)
    # An option that is left out would reach the implementation as None, but the reference as its default.
    return arguments | {name: value for name, value in defaults.items() if name not in arguments}


def _defaults(declared: Operator) -> Arguments:
    """Gives the defaults of the reference's parameters, apart from those that are None."""
    defaults = {name: parameter.default for name, parameter in declaration.parameters_of(declared).items()}
    return {
        name: value for name, value in defaults.items() if value is not None and value is not inspect.Parameter.empty
    }


def _laws(declared: Operator, axes: Sequence[Axis]) -> list[Law]:
    sizes = [axis.name for axis in axes if isinstance(axis, Size)]
    return [law if isinstance(law, Law) else chained_law(law, sizes) for law in declared.laws]


def _details(declared: Operator, inputs: dict[str, Input]) -> Details:
    """Fills in the details that follow from the inputs."""
    details = declared._details
    shapes = ", ".join(f"{name} [{', '.join(sizes_of(given))}]" for name, given in inputs.items())
    # Nothing is known of the tensors that a builder makes.
    batch = None if declared.build else implied_batch(inputs)
    return replace(details, signature=details.signature or shapes, batch=details.batch or batch)


def make_runnable(declared: Operator, name: str | None = None, wrap: Wrapper = lambda code: code) -> RunnableOperator:
    """Works out everything that a declaration leaves to be implied. `wrap` surrounds each call of the user's code."""
    inputs = declaration.tensor_inputs(declared)
    axes = _axes(declared, inputs)
    own_builder = wrap(declared.build) if declared.build else None
    expecting = Expecting(declared, wrap)
    runnable = RunnableOperator(
        name=name or declared.reference.__name__,
        summary=" ".join((inspect.getdoc(declared.reference) or "").split("\n\n")[0].split()),
        positional=_positional(declared),
        options=_options(declared),
        declared_axes=axes,
        domain=_domain(declared, inputs),
        cost=_cost(declared, inputs, axes),
        edges=_edges(declared, axes),
        given_edges=_given_edges(declared),
        invalid=list(declared.invalid),
        laws=_laws(declared, axes),
        details=_details(declared, inputs),
        reference=declared.reference,
        build=functools.partial(_build, inputs, declaration.option_values(declared), own_builder, _defaults(declared)),
        expect=expecting.expect,
        make_invalid=declared.invalid,
        mutated=declaration.mutated_inputs(declared),
        scratch_inputs=expecting.scratch_inputs,
    )
    _check_edge_cases(declared, runnable.axes)
    return runnable
