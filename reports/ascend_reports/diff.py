"""What changed between two results."""

import itertools
from collections import Counter
from collections.abc import Iterable, Iterator
from typing import NamedTuple

from ascend_reports._markdown import section, shortened
from ascend_reports._merge import is_same_fault, merge_by_identity
from ascend_reports._rechecking import Run, why_not_rechecked
from ascend_reports._results import OWN_PREFIX, WORST_FIRST, Check, Finding, Results
from ascend_reports.text import name_of

__all__ = ["Change", "compare", "conclusion", "render_changes"]

HEADINGS = ("new", "fixed", "unchanged", "not checked again", "verdict", "accuracy")
# The largest share of the bound varies with the seed, so only a large change in it is a regression.
_DRIFT, _WORSE_BY_FACTOR, _WORSE_BY_SHARE = 0.02, 2, 0.2


class Change(NamedTuple):
    heading: str
    check: str
    text: str
    is_regression: bool = False


def _said(finding: Finding) -> str:
    severity = f"known {finding.severity}" if finding.known else finding.severity
    return f"{severity} {finding.kind}{f' at {finding.location}' if finding.location else ''}: {finding.message}"


def _findings(old: Run | None, new: Run) -> Iterator[Change]:
    name = name_of(new.check)
    is_strict = new.results.settings.get("strict") is True
    unmatched = list(old.check.findings if old else ())
    for finding in new.check.findings:
        twins = sorted((f for f in unmatched if is_same_fault(f, finding)), key=lambda f: f.known != finding.known)
        fails = finding.known is None and (is_strict or finding.severity == "error")
        # One that is no longer excused, or has become an error, is new.
        if twins and not (fails and (twins[0].known or twins[0].severity != finding.severity)):
            unmatched.remove(twins[0])
            yield Change("unchanged", name, _said(finding))
        else:
            yield Change("new", name, _said(finding), fails)
    for finding in unmatched:
        if old is None or any(is_same_fault(finding, other) for other in new.check.findings):
            continue
        if doubt := why_not_rechecked(finding, old, new):
            yield Change("not checked again", name, f"{_said(finding)} ({doubt})")
        else:
            yield Change("fixed", name, _said(finding))


def _shares(check: Check) -> dict[str, float]:
    shares = {dtype: counts.bound_used for dtype, counts in check.dtypes.items()} | {"all dtypes": check.bound_used}
    return {name: share for name, share in shares.items() if share is not None}


def _accuracy(old: Check, new: Check) -> Iterator[Change]:
    before, now = _shares(old), _shares(new)
    drifted = [name for name in now if name in before and abs(now[name] - before[name]) >= _DRIFT]
    for name in drifted[:-1] if len(drifted) > 1 and drifted[-1] == "all dtypes" else drifted:
        was, share = before[name], now[name]
        is_worse = was <= 1 < share or share >= max(_WORSE_BY_FACTOR * was, was + _WORSE_BY_SHARE)
        yield Change("accuracy", name_of(new), f"{name}: from {was:.3g} to {share:.3g} of the tight bound", is_worse)


def _verdict(old: Check | None, new: Check) -> Iterator[Change]:
    before = old.verdict if old else "absent"
    if before != new.verdict:
        is_worse = new.verdict in WORST_FIRST[:3] and (bool(old and old.has_passed) or new.verdict == "fail")
        # A failure that gives way to no verdict at all has not been mended.
        is_worse |= new.verdict == "inconclusive" or new.is_setup_error or (before, new.verdict) == ("fail", "not_run")
        text = f"from {before} to {new.verdict}" + (f": {new.reason}" if new.reason else "")
        yield Change("verdict", name_of(new), text, is_worse)


def _operator_of(check: Check, others: Iterable[Check]) -> str:
    """A user's operator gains the prefix when a release adds a built-in of its name. Its axes show that it is one."""
    for other in others:
        if other.operator == OWN_PREFIX + check.operator and check.reached.keys() == other.reached.keys():
            return other.operator
    return check.operator


def _partners(old: dict[tuple[str, ...], Check], new: dict[tuple[str, ...], Check]) -> dict[object, Check]:
    """An operator's only implementation is compared with its only one, whatever their names and domains."""
    partners: dict[object, Check] = {key: old[key] for key in new if key in old}
    left: dict[tuple[str, str], tuple[list[Check], list[Check]]] = {}
    for side, (checks, others) in enumerate(((old, new), (new, old))):
        for check in (check for key, check in checks.items() if key not in others):
            operator = _operator_of(check, others.values()) if check.reached else check.operator
            left.setdefault((operator, check.target), ([], []))[side].append(check)
    return partners | {now[0].identity: before[0] for before, now in left.values() if len(before) == len(now) == 1}


def compare(old: Results, new: Results) -> list[Change]:
    before, now = merge_by_identity(old.checks), merge_by_identity(new.checks)
    partners = _partners(before, now)
    changes: list[Change] = []
    for key, check in now.items():
        partner = partners.get(key)
        changes += _verdict(partner, check)
        changes += _findings(Run(partner, old) if partner else None, Run(check, new))
        changes += _accuracy(partner, check) if partner else ()
    compared = {check.identity for check in partners.values()}
    for check in (check for key, check in before.items() if key not in compared):
        changes.append(Change("verdict", name_of(check), f"from {check.verdict} to absent", check.verdict != "not_run"))
        changes += (Change("not checked again", name_of(check), _said(finding)) for finding in check.findings)
    if new.incomplete:
        changes.append(Change("verdict", "the new run", new.incomplete, not old.incomplete))
    return sorted(changes, key=lambda change: (HEADINGS.index(change.heading), not change.is_regression))


def conclusion(changes: list[Change]) -> str:
    numbers = Counter(change.heading for change in changes)
    headings = HEADINGS[:4] if numbers["not checked again"] else HEADINGS[:3]
    counts = ", ".join(f"{numbers[heading]} {heading}" for heading in headings)
    return f"Findings: {counts}. {'A' if any(change.is_regression for change in changes) else 'No'} regression."


def render_changes(changes: list[Change]) -> str:
    lines = ["## ascend-conformance: changes", "", conclusion(changes), ""]
    for heading, group in itertools.groupby(changes, lambda change: change.heading):
        entries = []
        for change in group:
            lead = "**Regression** in" if change.is_regression else "In"
            entries.append(f"- {lead} {shortened(change.check)}: {shortened(change.text)}")
        lines += section(heading.capitalize(), entries)
    return "\n".join(lines)
