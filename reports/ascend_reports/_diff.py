"""Finds what changed between two results."""

import itertools
from collections import Counter
from collections.abc import Iterable, Iterator
from typing import NamedTuple

from ascend_reports._markdown import section, shortened
from ascend_reports._merge import merge_by_identity
from ascend_reports._rechecking import Run, why_not_rechecked
from ascend_reports._results import OWN_PREFIX, Check, Finding, Results
from ascend_reports._same_bug import is_same_bug
from ascend_reports._text import heading_of, name_of

_HEADINGS = ("new", "fixed", "unchanged", "not checked again", "verdict", "accuracy")
_ALL_DTYPES = "all dtypes"
# The largest share of the bound varies with the seed, so only a large change in it is a regression.
_SMALLEST_DRIFT = 0.02
_WORSE_BY_FACTOR = 2
_WORSE_BY_SHARE = 0.2
_Checks = dict[tuple[str, ...], Check]


class Change(NamedTuple):
    """One difference between two results."""

    heading: str
    check: str
    text: str
    is_regression: bool = False


def compare(old: Results, new: Results) -> list[Change]:
    """Lists the changes, by heading, with the regressions first under each."""
    before = merge_by_identity(old.checks)
    now = merge_by_identity(new.checks)
    partners = _partners(before, now)
    changes: list[Change] = []
    for identity, check in now.items():
        partner = partners.get(identity)
        changes += _verdict_changes(partner, check)
        if partner is None:
            changes += _finding_changes(None, Run(check, new))
        else:
            changes += _finding_changes(Run(partner, old), Run(check, new))
            changes += _accuracy_changes(partner, check)
            changes += _test_changes(partner, check)
    compared = {check.identity for check in partners.values()}
    for identity, check in before.items():
        if identity not in compared:
            changes += _changes_of_absent_check(check)
    if new.incomplete:
        changes.append(Change("verdict", "the new run", new.incomplete, not old.incomplete))
    return sorted(changes, key=lambda change: (_HEADINGS.index(change.heading), not change.is_regression))


def conclusion(changes: list[Change]) -> str:
    """Sums the changes up in one line."""
    numbers = Counter(change.heading for change in changes)
    headings = ["new", "fixed", "unchanged"]
    if numbers["not checked again"]:
        headings.append("not checked again")
    counts = ", ".join(f"{numbers[heading]} {heading}" for heading in headings)
    article = "A" if any(change.is_regression for change in changes) else "No"
    return f"Findings: {counts}. {article} regression."


def render_changes(changes: list[Change]) -> str:
    """Writes the changes as Markdown."""
    lines = ["## ascend-conformance: changes", "", conclusion(changes), ""]
    for heading, group in itertools.groupby(changes, lambda change: change.heading):
        entries = []
        for change in group:
            lead = "**Regression** in" if change.is_regression else "In"
            entries.append(f"- {lead} {shortened(change.check)}: {shortened(change.text)}")
        lines += section(heading.capitalize(), entries)
    return "\n".join(lines)


def _describe(finding: Finding) -> str:
    text = f"{heading_of(finding)}: {finding.message}"
    return f"known {text}" if finding.known else text


def _finding_changes(old: Run | None, new: Run) -> Iterator[Change]:
    """Sorts the findings of two runs of a check into new, unchanged, fixed and not checked again."""
    name = name_of(new.check)
    is_strict = new.results.settings.get("strict") is True
    unmatched = list(old.check.findings) if old else []
    for finding in new.check.findings:
        twins = [earlier for earlier in unmatched if is_same_bug(earlier, finding, across_edits=True)]
        twin = min(twins, key=lambda earlier: earlier.known != finding.known, default=None)
        fails = finding.known is None and (is_strict or finding.severity == "error")
        # A finding that is no longer a known failure, or has become an error, is new.
        if twin is None or (fails and (twin.known or twin.severity != finding.severity)):
            yield Change("new", name, _describe(finding), fails)
        else:
            unmatched.remove(twin)
            yield Change("unchanged", name, _describe(finding))
    for finding in unmatched:
        if old is None or any(is_same_bug(finding, other, across_edits=True) for other in new.check.findings):
            continue
        if doubt := why_not_rechecked(finding, old, new):
            yield Change("not checked again", name, f"{_describe(finding)} ({doubt})")
        else:
            yield Change("fixed", name, _describe(finding))


def _changes_of_absent_check(check: Check) -> Iterator[Change]:
    yield Change("verdict", name_of(check), f"from {check.verdict} to absent", check.verdict != "not_run")
    for finding in check.findings:
        yield Change("not checked again", name_of(check), _describe(finding))


def _bound_shares(check: Check) -> dict[str, float]:
    """Gives the largest share of the tight bound that was used, for each dtype and for all together."""
    shares = {dtype: counts.bound_used for dtype, counts in check.dtypes.items()}
    shares[_ALL_DTYPES] = check.bound_used
    return {name: share for name, share in shares.items() if share is not None}


def _accuracy_changes(old: Check, new: Check) -> Iterator[Change]:
    before = _bound_shares(old)
    now = _bound_shares(new)
    drifted = [name for name in now if name in before and abs(now[name] - before[name]) >= _SMALLEST_DRIFT]
    if len(drifted) > 1 and _ALL_DTYPES in drifted:
        drifted.remove(_ALL_DTYPES)
    for name in drifted:
        was = before[name]
        share = now[name]
        is_worse = was <= 1 < share or share >= max(_WORSE_BY_FACTOR * was, was + _WORSE_BY_SHARE)
        yield Change("accuracy", name_of(new), f"{name}: from {was:.3g} to {share:.3g} of the tight bound", is_worse)


def _verdict_changes(old: Check | None, new: Check) -> Iterator[Change]:
    before = old.verdict if old else "absent"
    if before == new.verdict:
        return
    is_worse = new.verdict in ("fail", "inconclusive") or new.is_setup_error
    if new.verdict == "not_run" and before in ("pass", "known", "fail"):
        # A failure that gives way to no verdict at all has not been fixed.
        is_worse = True
    text = f"from {before} to {new.verdict}"
    if new.reason:
        text += f": {new.reason}"
    yield Change("verdict", name_of(new), text, is_worse)


def _test_changes(old: Check, new: Check) -> Iterator[Change]:
    """Lists the tests of a project whose outcome has changed. One that is gone may just have been renamed."""
    before = {test.id: test for test in old.tests}
    now = {test.id: test for test in new.tests}
    for test in new.tests:
        was = before[test.id].outcome if test.id in before else "absent"
        if was == test.outcome or (was == "absent" and test.outcome == "pass"):
            continue
        had_kernels = test.id in before and before[test.id].launches > 0
        is_no_longer_checked = had_kernels and test.outcome in ("no_kernel", "skipped")
        is_worse = is_no_longer_checked or test.outcome in ("fail", "inconclusive")
        yield Change("verdict", test.id, f"from {was} to {test.outcome}", is_worse)
    for test in old.tests:
        if test.id not in now:
            yield Change("verdict", test.id, f"from {test.outcome} to absent")


def _partners(old: _Checks, new: _Checks) -> _Checks:
    """Finds the old check that each new one is compared with.

    That is the one with the same identity. If an operator has just one check left on each side, those two are compared
    whatever their names and domains.
    """
    partners = {identity: old[identity] for identity in new if identity in old}
    old_left = _left_over(old, new)
    for key, checks in _left_over(new, old).items():
        candidates = old_left.get(key, [])
        if len(checks) == len(candidates) == 1:
            partners[checks[0].identity] = candidates[0]
    return partners


def _left_over(checks: _Checks, others: _Checks) -> dict[tuple[str, str], list[Check]]:
    """Groups the checks that the other side lacks, by operator and target."""
    left: dict[tuple[str, str], list[Check]] = {}
    for identity, check in checks.items():
        if identity not in others:
            left.setdefault((_operator_of(check, others.values()), check.target), []).append(check)
    return left


def _operator_of(check: Check, others: Iterable[Check]) -> str:
    """Names the check's operator as the other side does.

    A user's operator gains a prefix when a release adds a built-in of its name. Equal axes show that it is the same.
    """
    for other in others:
        has_same_axes = check.reached and check.reached.keys() == other.reached.keys()
        if has_same_axes and other.operator == OWN_PREFIX + check.operator:
            return other.operator
    return check.operator
