"""Whether a run that no longer has a finding can show that it looked for it."""

import re
import shlex
from collections.abc import Iterator
from pathlib import PurePath
from typing import Any, NamedTuple

from ascend_reports._results import Check, Finding, Results

# With other cases, a fault must have been due this often. The chance of missing it is then about 5%.
_FEWEST_EXPECTED_HITS = 3
# These are seen in a call's results or its ending, whether or not it launches a kernel.
_SEEN_WITHOUT_A_LAUNCH = (
    "wrong-value",
    "wrong-shape",
    "wrong-dtype",
    "wrong-type",
    "unwritten-result",
    "input-modified",
    "unstable-bits",
    "reduced-precision",
    "broken-law",
    "exception",
    "missing-refusal",
    "crash",
    "hang",
)
_SEEN_BY_THE_BOUND = ("wrong-value", "reduced-precision")


class Run(NamedTuple):
    """A check, with the results that it is part of."""

    check: Check
    results: Results


def why_not_rechecked(finding: Finding, old: Run, new: Run) -> str | None:
    """The first reason to doubt that the new run judged cases like the finding's. None means that it is fixed."""
    return next(_doubts(finding, old, new), None)


def _doubts(finding: Finding, old: Run, new: Run) -> Iterator[str]:
    before = old.check
    now = new.check
    if now.reason is not None or not (now.has_passed or now.verdict == "fail"):
        yield "the new check did not finish"
    if not _devices(before) <= _devices(now):
        yield f"the new check ran on {now.where}"
    if before.reached and now.reached and before.largest.keys() - now.reached.keys():
        yield "the operator has other sizes now"
    if before.launches and not now.launches and finding.kind not in _SEEN_WITHOUT_A_LAUNCH:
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


def _devices(check: Check) -> set[str]:
    return set(check.where.split("; "))


def _tried(check: Check) -> int:
    return check.cases + check.trivial_cases


def _axes(finding: Finding) -> dict[str, Any]:
    axes = (finding.case or {}).get("axes")
    return axes if isinstance(axes, dict) else {}


def _case_file(finding: Finding) -> str | None:
    try:
        return PurePath(shlex.split(finding.replay or "")[2]).name
    except (ValueError, IndexError):
        return None


def _has_same_cases(old: Run, new: Run) -> bool:
    """True if the new check drew the cases of the old one again."""
    for run in (old, new):
        if "fuzzed" in run.results.settings or "replayed" in run.results.settings:
            return False
    settings = [[run.results.settings.get(name) for name in ("seed", "profile")] for run in (old, new)]
    versions = [[run.check.versions.get(name) for name in ("hypothesis", "ascend-conformance")] for run in (old, new)]
    before = old.check
    now = new.check
    return (
        settings[0] == settings[1]
        and versions[0] == versions[1]
        and set(before.domain) == set(now.domain)
        and before.reached.keys() == now.reached.keys()
        and before.kept_cases <= now.kept_cases
        and _tried(before) <= _tried(now)
    )


def _gaps(finding: Finding, before: Check, now: Check) -> Iterator[str]:
    """What the new check says that it left out, unless the old one found the fault in spite of that same gap."""
    results = {comparison.result for comparison in finding.comparisons}
    for gap in now.not_checked:
        if omitted := re.fullmatch(r"(\w+): it is not returned", gap):
            matters = omitted[1] in results or (not results and gap not in before.not_checked)
        elif gap.startswith("on-chip memory") and finding.kind in _SEEN_WITHOUT_A_LAUNCH:
            matters = False
        else:
            # A count of cases that were left out does not say which ones they were.
            matters = gap not in before.not_checked or gap[:1].isdigit()
        if matters:
            yield f"the new check did not check {gap}"
    law = _axes(finding).get("law")
    if finding.kind == "broken-law" and isinstance(law, str) and not now.laws.get(law):
        yield f"the law `{law}` was not tried"


def _errors_in_the_way(finding: Finding, before: Check, now: Check) -> Iterator[str]:
    """An error, excused or not, ends its case, and so can hide whatever else is wrong with that case."""
    if not _axes(finding):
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
    unusual = {clause.partition("=")[0] for clause in finding.trigger}
    return any(clause.partition("=")[0] not in unusual for clause in error.trigger)


def _declines(before: Check, now: Check, has_same_cases: bool) -> Iterator[str]:
    """Results count declined cases, but do not list them. So only the same count of the same cases is no news."""
    for reason, count in now.declined.items():
        if has_same_cases and count == before.declined.get(reason):
            continue
        if not has_same_cases and "the reference" in reason and reason in before.declined:
            continue
        yield f"{count} cases are declined: {reason}"


def _unjudged(finding: Finding, before: Check, now: Check, has_same_cases: bool) -> Iterator[str]:
    """Cases that ran, but in which this fault could not have shown."""
    stopped = sum(now.cases_stopped.values())
    if stopped and not (has_same_cases and stopped <= sum(before.cases_stopped.values())):
        yield f"known failures stopped {stopped} cases"
    if finding.kind in _SEEN_BY_THE_BOUND and now.cases_too_wide * _tried(before) > before.cases_too_wide * _tried(now):
        yield f"the error bound was too wide to judge {now.cases_too_wide} cases"
    if finding.kind not in _SEEN_WITHOUT_A_LAUNCH:
        if now.cases_without_launch * _tried(before) > before.cases_without_launch * _tried(now):
            yield f"{now.cases_without_launch} cases launched no kernel"


def _unreached(finding: Finding, before: Check, now: Check) -> Iterator[str]:
    needed = {clause.partition("=")[0] for clause in finding.trigger or ()}
    for name, value in _axes(finding).items():
        if name in before.reached and name not in now.reached:
            if finding.trigger is None or name in needed:
                yield f"the option for {name} is no longer offered"
        elif before.reached.get(name, {}).get(str(value)) and not now.reached[name].get(str(value)):
            yield f"no case with {name}={value} was judged"
        elif isinstance(value, int) and now.largest.get(name, 0) < min(value, before.largest.get(name, 0)):
            yield f"no case with {name} as large as {value} was judged"
