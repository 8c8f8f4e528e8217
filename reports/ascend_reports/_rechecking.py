"""Decides whether a run that no longer has a finding can show that it looked for it."""

from collections.abc import Iterator
from pathlib import PurePath
from typing import NamedTuple

from ascend_reports._kinds import kind_named
from ascend_reports._phrases import (
    OTHER_OPTIONS,
    is_about_on_chip_memory,
    is_count_of_cases,
    is_declined_by_reference,
    omitted_result,
)
from ascend_reports._results import Check, Finding, Results
from ascend_reports._stored_text import ReplayCommand

# With other cases, a fault must have been due this often. The chance of missing it is then about 5%.
_FEWEST_EXPECTED_HITS = 3


class Run(NamedTuple):
    """A check, with the results that it is part of."""

    check: Check
    results: Results


def why_not_rechecked(finding: Finding, old: Run, new: Run) -> str | None:
    """Gives the first reason to doubt that the new run judged cases like the finding's, or None if it is fixed."""
    return next(_doubts(finding, old, new), None)


def _doubts(finding: Finding, old: Run, new: Run) -> Iterator[str]:
    """Lists every reason why the new run may have missed the finding."""
    before = old.check
    now = new.check
    if finding.tests:
        yield from _doubts_about_tests(finding, before, now)
        return
    if now.reason is not None or not (now.has_passed or now.verdict == "fail"):
        yield "the new check did not finish"
    if not _devices(before) <= _devices(now):
        yield f"the new check ran on {now.where}"
    if before.reached and now.reached and before.largest.keys() - now.reached.keys():
        yield "the operator has other sizes now"
    if before.launches and not now.launches and kind_named(finding.kind).needs_launch:
        yield "the new check launched no kernel"
    yield from _gaps(finding, before, now)
    yield from _errors_in_the_way(finding, before, now)
    if replayed := new.results.settings.get("replayed"):
        if PurePath(str(replayed)).name != _case_file(finding):
            yield "the new run replayed another case"
        return
    if narrower := [clause for clause in now.domain if clause not in before.domain]:
        yield f"the domain now has {' '.join(narrower)}"
    has_same_cases = _has_same_cases(old, new)
    yield from _declines(before, now, has_same_cases)
    yield from _unjudged(finding, before, now, has_same_cases)
    yield from _unreached(finding, before, now)
    if not has_same_cases and finding.occurrences * _tried(now) < _FEWEST_EXPECTED_HITS * _tried(before):
        yield "the new run drew other cases, and this fault is too rare for them; replay its case"


def _doubts_about_tests(finding: Finding, before: Check, now: Check) -> Iterator[str]:
    """Lists why a run of a project's tests may have missed the finding. Each test that showed it must be judged."""
    if not _devices(before) <= _devices(now):
        yield f"the new check ran on {now.where}"
    launched_before = {test.id for test in before.tests if test.launches}
    tests = {test.id: test for test in now.tests}
    for test_id in finding.tests:
        test = tests.get(test_id)
        if test is None:
            yield f"{test_id} did not run"
        elif test.reason is not None:
            yield f"{test_id} did not pass: {test.reason}"
        elif test_id in launched_before and not test.launches:
            yield f"{test_id} launched no kernel"
    yield from _gaps(finding, before, now)


def _devices(check: Check) -> set[str]:
    return set(check.where.split("; "))


def _tried(check: Check) -> int:
    return check.cases + check.trivial_cases


def _case_file(finding: Finding) -> str | None:
    command = ReplayCommand.parse(finding.replay)
    return PurePath(command.case_file).name if command else None


def _trigger_axes(finding: Finding) -> set[str]:
    return {clause.partition("=")[0] for clause in finding.trigger or ()}


def _source_of_cases(run: Run) -> tuple[object, ...]:
    """Gives what decides which cases are drawn in a domain."""
    settings = run.results.settings
    versions = run.check.versions
    return settings.get("seed"), settings.get("profile"), versions.get("hypothesis"), versions.get("ascend-conformance")


def _has_same_cases(old: Run, new: Run) -> bool:
    """True if the new check drew the cases of the old one again."""
    for run in (old, new):
        if "fuzzed" in run.results.settings or "replayed" in run.results.settings:
            return False
    before = old.check
    now = new.check
    return (
        _source_of_cases(old) == _source_of_cases(new)
        and set(before.domain) == set(now.domain)
        and before.reached.keys() == now.reached.keys()
        and before.kept_cases <= now.kept_cases
        and _tried(before) <= _tried(now)
    )


def _gaps(finding: Finding, before: Check, now: Check) -> Iterator[str]:
    """Lists what the new check says that it left out, unless the old one found the bug with that same gap."""
    results = {comparison.result for comparison in finding.comparisons}
    for gap in now.not_checked:
        if omitted := omitted_result(gap):
            matters = omitted in results or (not results and gap not in before.not_checked)
        elif is_about_on_chip_memory(gap) and not kind_named(finding.kind).needs_launch:
            matters = False
        else:
            # A count of cases that were left out does not say which ones they were.
            matters = gap not in before.not_checked or is_count_of_cases(gap)
        if matters:
            yield f"the new check did not check {gap}"
    law = OTHER_OPTIONS if finding.case and "earlier" in finding.case else finding.axes.get("law")
    if finding.kind == "broken-law" and isinstance(law, str) and not now.laws.get(law):
        yield f"the law `{law}` was not tried"


def _errors_in_the_way(finding: Finding, before: Check, now: Check) -> Iterator[str]:
    """Lists the errors that may hide the finding. An error, known or not, ends its case early."""
    if not finding.axes:
        return
    for error in now.findings:
        if error.severity != "error" or _needs_other_cases(error, finding):
            continue
        alike = [old for old in before.findings if (old.kind, old.source_line) == (error.kind, error.source_line)]
        was_there = any(old is not finding and _share(old, before) >= _share(error, now) for old in alike)
        if not was_there:
            yield f"the {'known ' if error.known else ''}{error.kind} may hide it"


def _share(finding: Finding, check: Check) -> float:
    return finding.occurrences / max(_tried(check), 1)


def _needs_other_cases(error: Finding, finding: Finding) -> bool:
    """True if the error needs an unusual value on an axis where the finding's case has the plain one."""
    if error.trigger is None or finding.trigger is None:
        return False
    return not _trigger_axes(error) <= _trigger_axes(finding)


def _declines(before: Check, now: Check, has_same_cases: bool) -> Iterator[str]:
    """Lists declined cases that may be new. Results only count them, so equal counts of equal cases are safe."""
    for reason, count in now.declined.items():
        if has_same_cases and count == before.declined.get(reason):
            continue
        if not has_same_cases and is_declined_by_reference(reason) and reason in before.declined:
            continue
        yield f"{count} cases are declined: {reason}"


def _unjudged(finding: Finding, before: Check, now: Check, has_same_cases: bool) -> Iterator[str]:
    """Lists the cases that ran, but in which this bug could not have shown."""
    stopped = sum(now.cases_stopped.values())
    if stopped and not (has_same_cases and stopped <= sum(before.cases_stopped.values())):
        yield f"known failures stopped {stopped} cases"
    has_more_too_wide = now.cases_too_wide * _tried(before) > before.cases_too_wide * _tried(now)
    if has_more_too_wide and kind_named(finding.kind).needs_tight_bound:
        yield f"the error bound was too wide to judge {now.cases_too_wide} cases"
    if kind_named(finding.kind).needs_launch:
        if now.cases_without_launch * _tried(before) > before.cases_without_launch * _tried(now):
            yield f"{now.cases_without_launch} cases launched no kernel"


def _unreached(finding: Finding, before: Check, now: Check) -> Iterator[str]:
    """Lists the values of the finding's case that the new check did not reach."""
    needed = _trigger_axes(finding)
    for name, value in finding.axes.items():
        if name in before.reached and name not in now.reached:
            if finding.trigger is None or name in needed:
                yield f"the option for {name} is no longer offered"
        elif before.reached.get(name, {}).get(str(value)) and not now.reached[name].get(str(value)):
            yield f"no case with {name}={value} was judged"
        elif isinstance(value, int) and now.largest.get(name, 0) < min(value, before.largest.get(name, 0)):
            yield f"no case with {name} as large as {value} was judged"
