"""An operator as the suite uses it, once everything that its declaration implies has been worked out."""

import functools
from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from ascend_conformance._declaration.declaration import Details
from ascend_conformance._model.axes import Axis, Choice
from ascend_conformance._model.case import Arguments, Axes, Case
from ascend_conformance._model.layouts import REPEATING, strides_axis
from ascend_conformance._model.random import Random
from ascend_conformance._oracle.expected import Expected
from ascend_conformance._oracle.laws import FollowUp, Law, law_axis

# These say where values lie, and leave the values themselves random.
_PLACING = ("values.lengths", "values.block_table", "values.unused", "values.slots", "values.positions")
_OUT_AXES = (
    Choice("out", "whether a buffer is given for the first result", ["none", "given"], option="out"),
    strides_axis("out", may_repeat=False, when=lambda axes: axes["out"] == "given", option="out"),
)


@dataclass(frozen=True, kw_only=True)
class OperatorSchema:
    """What is needed to draw, shrink and describe an operator's cases. It makes no tensor."""

    name: str
    summary: str
    positional: Sequence[str]
    options: Sequence[str]
    declared_axes: Sequence[Axis]  # an axis may depend on those before it
    domain: str  # further limits, in the syntax of --only
    cost: Callable[[Axes], int]  # about the number of elements that a case handles
    edges: Sequence[Axes]  # always run; the first is plain
    # A user's edge cases, with only the axes that were given. The last of `edges` are these with the others filled in.
    given_edges: Sequence[Axes] = ()
    invalid: Sequence[str]  # the names of the changes that turn an accepted case into one to refuse
    laws: Sequence[Law]
    details: Details

    @functools.cached_property
    def axes(self) -> list[Axis]:
        axes = list(self.declared_axes)
        if "out" in self.options:
            axes += _OUT_AXES
        if self.laws:
            axes.append(law_axis(self.laws))
        return axes

    def axis(self, name: str) -> Axis:
        return next(axis for axis in self.axes if axis.name == name)

    @functools.cached_property
    def ordinary_values(self) -> dict[str, str]:
        """The simplest recipe of each axis that chooses values."""
        recipes = [axis for axis in self.axes if isinstance(axis, Choice) and "values." in axis.name]
        return {axis.name: axis.simplest for axis in recipes if axis.name not in _PLACING}

    def has_random_inputs(self, case: Case) -> bool:
        """Says whether a case has ordinary random values, none of which a layout repeats."""
        is_ordinary = all(case.axes.get(name, recipe) == recipe for name, recipe in self.ordinary_values.items())
        return is_ordinary and not any(value in REPEATING for value in case.axes.values())

    def is_huge(self, case: Case) -> bool:
        """Says whether a case is a repeated item, and too large to be computed."""
        return self.details.batch is not None and self.details.batch.is_huge(case.axes)

    def unsupported_options(self, supported_options: Collection[str]) -> list[str]:
        """Gives the options that cannot be tested, if an implementation has only the supported ones."""
        broken = [
            name for group in self.details.option_groups if not set(group) <= set(supported_options) for name in group
        ]
        return [name for name in self.options if name not in supported_options or name in broken]

    def describe(self, case: Case) -> str:
        """Writes a case in the syntax of `--only`, without the choices that have their simplest value."""
        clauses = []
        for axis in self.axes:
            value = case.axes.get(axis.name)
            is_plain = isinstance(axis, Choice) and axis.name != "dtype" and value == axis.simplest
            if value is not None and not is_plain:
                clauses.append(f"{axis.name}={value}")
        text = " ".join(clauses)
        if case.earlier:
            return f"{text}, after a call with {case.describe_earlier()}"
        return f"{text}, changed to {case.invalid}" if case.invalid else text


@dataclass(frozen=True, kw_only=True)
class RunnableOperator(OperatorSchema):
    """A schema with the code that builds and judges its cases."""

    reference: Callable[..., Any]
    # Gives the arguments for a case, by name. Each tensor is then laid out as its `strides` axis says.
    build: Callable[[Axes, Random], Arguments]
    expect: Callable[..., Sequence[Expected]]  # called like the reference
    make_invalid: Mapping[str, Callable[[Arguments], Arguments]]
    mutated: Sequence[str]  # the inputs that are changed in place
    scratch_inputs: Collection[str]  # other inputs that the reference has been seen to write

    def arguments(self, case: Case) -> Arguments:
        arguments = self.build(case.axes, Random(str(case.seed)))
        return arguments | self.make_invalid[case.invalid](arguments) if case.invalid else arguments

    def law_and_follow_up(self, case: Case, arguments: Arguments) -> tuple[Law, FollowUp] | None:
        """Gives the case's law and its further calls, if it has any."""
        for law in self.laws:
            if law.name == case.axes.get("law"):
                follow_up = law.vary(arguments, Random(f"{case.seed}/law"))
                return (law, follow_up) if follow_up else None
        return None
