"""How an operator is declared. Generation, `list`, judging and the reports all derive from this."""

import functools
import inspect
from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

from ascend_conformance._cases.axes import Axis, Choice
from ascend_conformance._cases.case import Arguments, Case
from ascend_conformance._cases.layouts import strides_axis
from ascend_conformance._cases.random import Random
from ascend_conformance._judging.expected import Expected
from ascend_conformance._judging.laws import Law, Variant, law_axis

OUT_AXES = (
    Choice("out", "whether a buffer is given for the first result", ["none", "given"], option="out"),
    strides_axis("out", may_repeat=False, when=lambda axes: axes["out"] == "given", option="out"),
)


@dataclass(frozen=True, kw_only=True)
class Operator:
    reference: Callable[..., Any]  # gives the name, the summary and the signature
    signature: str
    own_axes: Sequence[Axis]  # an axis may depend on those before it
    domain: str = ""  # further limits, in the words of --only
    # The arguments for a case, by name. Each tensor is then laid out as its `strides` axis says.
    build: Callable[[Any, Random], Arguments]
    expect: Callable[..., Sequence[Expected]]  # called like the reference
    cost: Callable[[Any], int]  # about the number of elements that a case handles
    edges: Sequence[Mapping[str, Any]]  # always run; the first is plain
    # The other axes of the cases that make one size long. A size that is not named is 2.
    octave_base: Mapping[str, Any] = field(default_factory=dict)
    # Changes that turn an accepted case into one to refuse.
    invalid: Mapping[str, Callable[[Arguments], Arguments]] = field(default_factory=dict)
    runs_on_host: bool = False
    on_npu: Sequence[str] = ()  # the adapters in ascend_kernels.npu that a run on an NPU also checks
    laws: Sequence[Law] = ()
    models: Sequence[Mapping[str, Any]] = ()  # further edges, for the ci profile
    # Lowering a kernel costs more than running it, so each drawn case gets a twin with these axes drawn again.
    redrawn: Collection[str] = ()
    together: Sequence[Collection[str]] = ()  # options that need each other
    remarks: Callable[[Collection[str]], Sequence[str]] = lambda absent: ()  # on the options that are not offered
    workloads: Mapping[str, Mapping[str, Any]] = field(default_factory=dict)  # what `bench` times
    work: Callable[..., tuple[int, int]] | None = None  # operations and bytes; called like the reference

    @property
    def name(self) -> str:
        return self.reference.__name__

    @property
    def summary(self) -> str:
        return " ".join(inspect.cleandoc(self.reference.__doc__ or "").split("\n\n")[0].split())

    @functools.cached_property
    def axes(self) -> list[Axis]:
        buffer = OUT_AXES if "out" in self.options else ()
        return [*self.own_axes, *buffer, *([law_axis(self.laws)] if self.laws else [])]

    @functools.cached_property
    def positional(self) -> list[str]:
        parameters = inspect.signature(self.reference).parameters.values()
        return [parameter.name for parameter in parameters if parameter.kind != parameter.KEYWORD_ONLY]

    @functools.cached_property
    def options(self) -> list[str]:
        names = [*inspect.signature(self.reference).parameters, "out"]
        return [name for name in names if name not in self.positional]

    @property
    def ordinary_values(self) -> dict[str, str]:
        """The simplest recipe of each axis that chooses values."""
        return {axis.name: axis.simplest for axis in self.axes if isinstance(axis, Choice) and "values." in axis.name}

    def absent_options(self, offered: Collection[str]) -> list[str]:
        broken = [name for group in self.together if not set(group) <= set(offered) for name in group]
        return [name for name in self.options if name not in offered or name in broken]

    def axis(self, name: str) -> Axis:
        return next(axis for axis in self.axes if axis.name == name)

    def arguments(self, case: Case) -> Arguments:
        arguments = self.build(case.axes, Random(str(case.seed)))
        return arguments | self.invalid[case.invalid](arguments) if case.invalid else arguments

    def law_and_variant(self, case: Case, arguments: Arguments) -> tuple[Law, Variant] | None:
        law = next((law for law in self.laws if law.name == case.axes.get("law")), None)
        variant = law and law.vary(arguments, Random(f"{case.seed}/law"))
        return (law, variant) if law and variant else None

    def describe(self, case: Case) -> str:
        """The case in the words of `--only`, less the choices that have their simplest value."""
        shown = (
            a
            for a in self.axes
            if a.name == "dtype" or not isinstance(a, Choice) or case.axes.get(a.name) != a.simplest
        )
        text = " ".join(f"{axis.name}={case.axes[axis.name]}" for axis in shown if axis.name in case.axes)
        return f"{text}, changed to {case.invalid}" if case.invalid else text
