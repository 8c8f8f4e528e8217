"""Laws: further calls whose results must agree with those of a case."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, Literal

from torch import Tensor

from ascend_conformance._model.axes import Choice
from ascend_conformance._model.case import Arguments
from ascend_conformance._model.case_axes import CaseAxes
from ascend_conformance._model.layouts import FAR, REPEATING
from ascend_conformance._model.observation import Observation
from ascend_conformance._model.random import Random
from ascend_conformance._oracle.comparison import show_element
from ascend_conformance._oracle.elements import bits_differ, bits_of, first_index, is_wrong, share_of
from ascend_conformance._oracle.expected import BoundedResult, CheckedResult, ExactResult, Expected
from ascend_conformance._oracle.judge import answers_to, as_results, failed_check

Results = list[Any]
# Results that are merged carry the errors of their values and twice those of their LSEs.
_MERGED_SLACK = 3


@dataclass(frozen=True)
class FollowUp:
    """The further calls that a law makes for one case, and how their results compare with the first call's."""

    calls: Sequence[Arguments]
    part: Callable[[int, Tensor], Tensor] = lambda number, result: result  # of each result that the calls give again
    merge: Callable[[Sequence[Results]], Sequence[Tensor]] | None = None  # without it, the last call counts
    # In place of `calls`: is given a function that makes one call, and returns what the first call did.
    chain: Callable[[Callable[..., object]], tuple[object, Arguments]] | None = None
    # For a result that the further calls give whole, such as a pool: the part of it that they write again.
    rewritten: Callable[[int, Tensor], Tensor] = lambda number, result: result

    @property
    def is_combined(self) -> bool:
        """Whether the results are put together from several calls, so that their bits may differ."""
        return self.merge is not None or self.chain is not None


@dataclass(frozen=True)
class Law:
    """A metamorphic relation: a change of the arguments under which the results must stay as they are."""

    name: str
    change: str  # completes "when …"
    vary: Callable[[Arguments, Random], FollowUp | None]
    varies: Sequence[str] = ()  # axes along which the calls may leave the case
    applies: Callable[[CaseAxes], bool] = lambda axes: True
    severity: Literal["error", "warning"] = "error"
    needs: Mapping[str, str] = field(default_factory=dict)  # choices that the calls make, whatever the case has


def repeat(argument: str, applies: Callable[[CaseAxes], bool] = lambda axes: True) -> Law:
    """Makes the law that a call gives the same again. Another comes between, for workspaces that outlive a call."""
    return Law(
        "repeat",
        "the same call is made again",
        lambda given, random: FollowUp([given | {argument: -given[argument]}, given]),
        applies=applies,
    )


def chained_law(function: Callable[..., object], sizes: Sequence[str]) -> Law:
    """Makes a law of a function `law(run, **arguments)`. Its attribute `varies` may name the sizes that it changes."""

    def vary(given: Arguments, random: Random) -> FollowUp:
        def chain(run: Callable[..., object]) -> tuple[object, Arguments]:
            copies = {name: value.clone() if isinstance(value, Tensor) else value for name, value in given.items()}
            return function(run, **copies), copies

        return FollowUp([], chain=chain)

    varies = getattr(function, "varies", " ".join(sizes)).replace(",", " ").split()
    return Law(function.__name__, f"it is computed as the law `{function.__name__}` says", vary, varies)


def law_axis(laws: Sequence[Law]) -> Choice:
    """Makes the axis that chooses a case's law."""
    by_name = {law.name: law for law in laws}

    def is_valid(name: str, axes: CaseAxes) -> bool:
        # A layout that repeats would change the values of a further call, and a far one costs too much.
        layouts = {value for axis, value in axes.items() if axis.startswith("strides.")}
        is_plain = axes.get("out") != "given" and layouts.isdisjoint([*REPEATING, *FAR])
        return name == "none" or (is_plain and by_name[name].applies(axes))

    return Choice("law", "further calls that must agree with the first", ["none", *by_name], {"none": 8}, is_valid)


def on_host(returned: object) -> Results:
    """Copies each result to the CPU."""
    return [x.detach().to("cpu", copy=True) if isinstance(x, Tensor) else None for x in as_results(returned)]


def _is_same(result: Tensor, first: Tensor) -> Tensor:
    """Flags the elements that are equal or both NaN, as the garbage in a pool may be."""
    return (result == first) | (result.isnan() & first.isnan())


class LawComparison:
    """Collects the results of a law's further calls, and holds them against those of the first."""

    def __init__(self, law: Law, follow_up: FollowUp, expected: Sequence[Expected], returned: object) -> None:
        self.follow_up = follow_up
        self._law = law
        self._expected = expected
        self._returned = returned
        self._first = on_host(returned)
        self._further: list[Results] = []
        self._was_overwritten = False

    def add(self, returned: object, arguments: Arguments) -> None:
        """Takes the results of one more call, and the arguments that it may have changed in place."""
        answers = answers_to(self._expected, returned, arguments)
        self._further.append(on_host(answers or [None] * len(self._expected)))
        pairs = zip(self._first, on_host(self._returned))
        self._was_overwritten |= any(
            before is not None and not bits_of(before).equal(bits_of(now)) for before, now in pairs
        )

    def judge(self) -> list[Observation] | None:
        """Gives the worst way in which the law is broken, if any. None if it needs a result that is missing."""
        if self._was_overwritten:
            message = "a later call overwrote the results of an earlier one, so the two share memory"
            return [Observation(kind="broken-law", message=message, variety="shared results")]
        results: Sequence[Any] = self._further[-1]
        if self.follow_up.merge is not None:
            if any(len(each) < len(self._expected) or any(x is None for x in each) for each in self._further):
                return None
            results = self.follow_up.merge(self._further)
        found = [self._compare(number, result) for number, result in enumerate(results[: len(self._first)])]
        if self.follow_up.chain is not None and not any(found):
            found.append(self._failed_check(results))
        return sorted(filter(None, found), key=lambda observation: observation.severity)[:1]

    def _failed_check(self, results: Sequence[Tensor]) -> Observation | None:
        """Runs the operator's own check on the law's results, unless a known failure has spoiled the first call's."""
        if any(result is None for result in self._first) or failed_check(self._expected, self._first):
            return None
        failure = failed_check(self._expected, results)
        if failure is None:
            return None
        message = f"when {self._law.change}, {failure.message}"
        return Observation(kind="broken-law", message=message, argument=failure.argument, variety=self._law.name)

    def _compare(self, number: int, result: Tensor | None) -> Observation | None:
        expected = self._expected[number]
        whole = self._first[number]
        if whole is None:
            return None
        first = self.follow_up.part(number, whole)
        if result is not None:
            result = self.follow_up.rewritten(number, result)
        has_other_dtype = result is not None and not self.follow_up.is_combined and result.dtype != first.dtype
        if result is None or result.shape != first.shape or has_other_dtype:
            return Observation(kind="broken-law", message=f"{expected.name} has another form when {self._law.change}")
        if isinstance(expected, CheckedResult):
            # Where many answers are right, a further call may give another.
            if expected.within is None:
                return None
            expected = expected.within
        # A known failure may have spoiled the first call. What it spoiled is no measure for the others.
        if whole.shape != expected.value.shape or whole.dtype != expected.dtype:
            return None
        was_right = ~self.follow_up.part(number, is_wrong(expected, whole))
        if self.follow_up.is_combined and not was_right.all():
            return None
        broken = was_right & self._is_outside(number, expected, result, first)
        if broken.any():
            return self._observation("broken-law", expected, first, result, broken)
        if isinstance(expected, BoundedResult) and not self.follow_up.is_combined:
            if (changed := was_right & ~_is_same(result, first)).any():
                return self._observation("unstable-bits", expected, first, result, changed)
        return None

    def _is_outside(self, number: int, expected: ExactResult | BoundedResult, result: Tensor, first: Tensor) -> Tensor:
        if isinstance(expected, ExactResult):
            return bits_differ(result.to(first.dtype), first)
        value = self.follow_up.part(number, expected.value)
        slack = _MERGED_SLACK if self.follow_up.is_combined else 1
        bound = slack * self.follow_up.part(number, expected.loose)
        return ~(((result - value).abs() <= bound) | (result == value) | _is_same(result, first))

    def _observation(self, kind: str, expected: Expected, first: Tensor, result: Tensor, flags: Tensor) -> Observation:
        index = first_index(flags)
        message = (
            f"{expected.name}{list(index)} changes from {show_element(first, index)} to {show_element(result, index)} "
            f"when {self._law.change} ({share_of(flags)})"
        )
        if kind == "unstable-bits":
            message += "; both are within the bound"
            return Observation(kind=kind, message=message, argument=expected.name, variety=self._law.name)
        return Observation(
            kind=kind, own_severity=self._law.severity, message=message, argument=expected.name, variety=self._law.name
        )
