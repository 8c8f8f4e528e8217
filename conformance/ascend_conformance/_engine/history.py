"""The law that a call's results do not depend on the options of an earlier call, as they do with a stale tiling cache.

Such a fault lives in the process, so it also spoils cases that have nothing to do with each other, and none of those
would fail when it is replayed. This module finds the two calls that show it in a new process.
"""

import time
from collections.abc import Iterator

from msgspec import UNSET
from msgspec.structs import replace

from ascend_conformance._engine.known_failures import known_at, unmatched
from ascend_conformance._engine.stats import CheckStats
from ascend_conformance._generation.other_options import option_axes, other_values
from ascend_conformance._generation.space import Space
from ascend_conformance._model.axes import Choice
from ascend_conformance._model.case import Case
from ascend_conformance._model.observation import Observation
from ascend_conformance._running.huge_cases import only_overflows
from ascend_conformance._running.results import CaseResult
from ascend_conformance._sandbox.client import Sandbox
from ascend_conformance._sandbox.protocol import Request
from ascend_reports.internal import OTHER_OPTIONS


class History:
    """Runs the cases of a check, so that each error can be replayed from its case alone."""

    def __init__(self, space: Space, sandbox: Sandbox, stats: CheckStats) -> None:
        self._space = space
        self._sandbox = sandbox
        self._stats = stats
        self._depends_on_earlier_calls = False

    @property
    def is_wanted(self) -> bool:
        """False if the domain asks for no law, or for one other law only."""
        for axis in self._space.operator.axes:
            if isinstance(axis, Choice) and axis.name == "law":
                laws = self._space.domain.choices(axis)
                return "none" in laws and len(laws) > 1
        return True

    def run(self, case: Case, result: CaseResult | None = None) -> CaseResult:
        """Runs a case, unless another process has already given this `result`.

        Once the law is broken, an error counts only if it shows in a new process too.
        """
        if case.earlier_case is not None:
            return self._run_after(case.earlier_case, case)
        if self._space.operator.is_huge(case):
            return only_overflows(self._ask(case))
        result = result or self._ask(case)
        if self._depends_on_earlier_calls and self._errors(case, result):
            start = time.monotonic()
            result = self._ask_new_process(case)
            self._sandbox.lost_seconds += time.monotonic() - start
        return result

    def change_each_option(self, passed: Case) -> Iterator[tuple[Case, CaseResult]]:
        """Goes on from a case that has passed, changing one option at a time. Yields each case as it ran."""
        previous = self._space.changed(passed, {"law": "none"}) or passed
        # The call that has passed must be this process's last. It may have run on another core, or with a law.
        self._ask(previous)
        for axis in option_axes(self._space):
            for value in other_values(self._space, axis, previous):
                case = self._space.changed(previous, {axis.name: value})
                if case is None or case.axes.get(axis.name) != value:
                    continue
                case, result = self._run_next(previous, case)
                yield case, result
                if result.has_passed:
                    previous = case
                else:
                    # The next change must again follow a call that has passed.
                    self._ask(previous)
                    break

    def _run_next(self, previous: Case, case: Case) -> tuple[Case, CaseResult]:
        """Runs a case that follows another. If it fails only for that reason, the case that is given back says so."""
        result = self._ask(case)
        if result.has_run:
            self._stats.laws[OTHER_OPTIONS] += 1
        if not self._errors(case, result) or self._errors(case, self._ask_new_process(case)):
            return case, result
        pair = replace(case, earlier=previous.axes)
        after = self._run_after(previous, pair)
        if self._errors(pair, after) or self._depends_on_earlier_calls:
            return pair, after
        return case, result

    def _run_after(self, earlier: Case, pair: Case) -> CaseResult:
        """Makes both calls in a new process. An error that the second call shows alone too is not the law's."""
        case = replace(pair, earlier=UNSET)
        first = self._ask_new_process(earlier)
        if not first.has_run:
            return first
        result = self._ask(case)
        errors = self._errors(case, result)
        if not errors:
            return result
        alone = self._ask_new_process(case)
        if self._errors(case, alone):
            return alone
        self._depends_on_earlier_calls = True
        result.observations = [_broken_law(pair, errors[0])]
        return result

    def _errors(self, case: Case, result: CaseResult) -> list[Observation]:
        return [each for each in unmatched(self._stats.known_failures, case, result.observations) if each.is_error]

    def request_for(self, case: Case) -> Request:
        return Request(case, known=known_at(self._stats.known_failures, case))

    def _ask(self, case: Case) -> CaseResult:
        return self._sandbox.run(self.request_for(case))

    def _ask_new_process(self, case: Case) -> CaseResult:
        self._sandbox.close()
        return self._ask(case)


def _broken_law(pair: Case, error: Observation) -> Observation:
    place = f" at {error.location}" if error.location else ""
    message = (
        f"the call is right in a new process, but not after one with {pair.describe_earlier()}. Something is kept "
        f"between calls, such as a tiling whose key lacks that option. It gives {error.kind}{place}: {error.message}"
    )
    option = next(iter(pair.earlier_changes), "")
    return Observation(kind="broken-law", message=message, variety=f"{OTHER_OPTIONS} {option}")
