"""Turns a dict of arguments into a case that the sandbox's runner can run."""

import dataclasses
import inspect
from collections.abc import Mapping
from dataclasses import dataclass, field

from torch import Tensor

from ascend_conformance._declaration.schema import RunnableOperator
from ascend_conformance._errors import CannotJudge, UsageError, unknown
from ascend_conformance._in_process.drawn_inputs import DrawnInputs, space_with_cases
from ascend_conformance._in_process.naming import Function, implementation_of, name_of, operator_of
from ascend_conformance._model.axes import Choice
from ascend_conformance._model.case import Arguments, AxisValue, Case
from ascend_conformance._model.layouts import layout_name_of
from ascend_conformance._running.implementation import Implementation


@dataclass(frozen=True)
class PlannedCall:
    """What `assert_conforms` is to run."""

    operator: RunnableOperator
    implementation: Implementation
    case: Case
    description: str  # of the inputs, for a failure's message
    untested_options: list[str] = field(default_factory=list)  # drawn, but the implementation does not take them


class _OperatorOfOneCall(RunnableOperator):
    """An operator whose only case has the arguments that a user has made."""

    def has_random_inputs(self, case: Case) -> bool:
        """Nothing is known of these values. The test for a bias would fail a correct kernel on equal rows."""
        return False


def plan_call(named: str | Function, function: Function, inputs: Mapping[str, object]) -> PlannedCall:
    """Plans the call for drawn inputs, or for those that a test has made or changed."""
    operator = operator_of(named)
    if not isinstance(inputs, Mapping):
        raise UsageError(f"`inputs` must be a dict of arguments by name, not a {type(inputs).__name__}")
    if isinstance(inputs, DrawnInputs) and inputs.operator is operator and inputs.is_unchanged():
        return _plan_drawn_call(function, inputs)
    return _plan_given_call(operator, function, inputs)


def _plan_drawn_call(function: Function, inputs: DrawnInputs) -> PlannedCall:
    """Moves a drawn case to the closest one that the implementation supports.

    To reject the others would not do: few cases of attention are without all of its ten options.
    """
    operator = inputs.operator
    drawn_domain = inputs.space.domain
    implementation = implementation_of(function, operator)
    unsupported = set(operator.unsupported_options(implementation.supported_options))
    clauses = [*implementation.domain, *drawn_domain.clauses]
    try:
        space = space_with_cases(operator, clauses, unsupported | drawn_domain.unsupported_options)
    except UsageError as error:
        raise UsageError(
            f"{name_of(function)} supports none of the drawn inputs: {error}. "
            "Compare the strategy's `only` with the function's parameters and its `only` attribute"
        ) from None
    case = space.changed(inputs.case, {})
    if case is None:
        raise CannotJudge("declined", f"{name_of(function)} supports no case near the drawn one")
    description = operator.describe(case)
    moved = {name for name, value in case.axes.items() if value != inputs.case.axes.get(name)}
    if moved - {"out"}:
        description += f" (the closest case to the drawn one that {name_of(function)} supports)"
    untested = []
    for axis in operator.axes:
        # `out` is no input, and its absence leaves no value untested.
        if isinstance(axis, Choice) and axis.name in unsupported and axis.name != "out":
            if drawn_domain.choices(axis) != [axis.simplest]:
                untested.append(axis.name)
    return PlannedCall(operator, implementation, case, description, untested)


def _is_default(value: object, default: object) -> bool:
    return value is default or (not isinstance(value, Tensor) and bool(value == default))


def _with_defaults(operator: RunnableOperator, inputs: Mapping[str, object]) -> tuple[Arguments, list[str]]:
    """Gives a value to each parameter of the reference. Also lists the options that do not have their default."""
    parameters = inspect.signature(operator.reference).parameters
    known = dict.fromkeys([*parameters, *operator.options])
    for name in inputs:
        if name not in known:
            raise unknown(f"argument of {operator.name}", str(name), known)
    arguments: Arguments = {}
    given_options = []
    for name, parameter in parameters.items():
        if parameter.kind in (parameter.VAR_POSITIONAL, parameter.VAR_KEYWORD):
            continue
        value = inputs.get(name, parameter.default)
        if value is parameter.empty:
            raise UsageError(f"`inputs` has no `{name}`, which {operator.name} needs")
        if name not in operator.positional and not _is_default(value, parameter.default):
            given_options.append(name)
        arguments[name] = value
    return arguments, given_options


def _plan_given_call(operator: RunnableOperator, function: Function, inputs: Mapping[str, object]) -> PlannedCall:
    """Makes a case of exactly these values and strides."""
    arguments, given_options = _with_defaults(operator, inputs)
    axes: dict[str, AxisValue] = {}
    for name, value in inputs.items():
        if isinstance(value, Tensor):
            axes[f"strides.{name}"] = layout_name_of(value)
    if "out" in operator.options and inputs.get("out") is not None:
        axes["out"] = "given"
        given_options.append("out")
        arguments.pop("out", None)
    for name, value in arguments.items():
        if isinstance(value, Tensor):
            arguments[name] = value.detach().cpu()

    fields = {each.name: getattr(operator, each.name) for each in dataclasses.fields(operator)}
    fields["build"] = lambda axes, random: dict(arguments)
    fields["options"] = list(dict.fromkeys([*operator.options, *given_options]))
    of_one_call = _OperatorOfOneCall(**fields)
    implementation = _taking(given_options, implementation_of(function, of_one_call))
    description = "the given inputs"
    if implementation.domain:
        description += f" (not compared with its `only` attribute, {' '.join(implementation.domain)})"
    return PlannedCall(of_one_call, implementation, Case(operator=operator.name, axes=axes), description)


def _taking(options: list[str], implementation: Implementation) -> Implementation:
    """Makes sure that these options are passed, by name or through `**kwargs`."""
    missing = [name for name in options if name not in implementation.supported_options]
    if not missing:
        return implementation
    function = implementation.function
    if inspect.getfullargspec(getattr(function, "forward", function)).varkw is None:
        raise CannotJudge("declined", f"`inputs` gives `{missing[0]}`, and {name_of(function)} has no such parameter")
    return dataclasses.replace(implementation, supported_options=[*implementation.supported_options, *missing])
