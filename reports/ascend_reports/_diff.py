"""What changed between two results."""

from collections.abc import Iterator
from typing import NamedTuple

from ascend_reports._describe import name_of
from ascend_reports._merge import by_identity, is_same_fault
from ascend_reports._results import WORST_FIRST, Check, Finding, Results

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


def _findings(old: Check | None, new: Check, is_strict: bool) -> Iterator[Change]:
    unmatched, name = list(old.findings if old else ()), name_of(new)
    for finding in new.findings:
        twins = sorted((f for f in unmatched if is_same_fault(f, finding)), key=lambda f: f.known != finding.known)
        fails = finding.known is None and (is_strict or finding.severity == "error")
        # One that is no longer excused, or has become an error, is new.
        if twins and not (fails and (twins[0].known or twins[0].severity != finding.severity)):
            unmatched.remove(twins[0])
            yield Change("unchanged", name, _said(finding))
        else:
            yield Change("new", name, _said(finding), fails)
    was_finished = new.reason is None and (new.has_passed or new.verdict == "fail")
    # A narrower domain may only have left the fault out.
    was_finished &= old is not None and set(new.domain) <= set(old.domain)
    for finding in unmatched:
        if not any(is_same_fault(finding, other) for other in new.findings):
            yield Change("fixed" if was_finished else "not checked again", name, _said(finding))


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


def _partners(old: dict[tuple[str, ...], Check], new: dict[tuple[str, ...], Check]) -> dict[object, Check]:
    """An operator's only implementation is compared with its only one, whatever their names and domains."""
    partners: dict[object, Check] = {key: old[key] for key in new if key in old}
    left: dict[tuple[str, str], tuple[list[Check], list[Check]]] = {}
    for side, (checks, others) in enumerate(((old, new), (new, old))):
        for check in (check for key, check in checks.items() if key not in others):
            left.setdefault((check.operator, check.target), ([], []))[side].append(check)
    return partners | {now[0].identity: before[0] for before, now in left.values() if len(before) == len(now) == 1}


def compare(old: Results, new: Results) -> list[Change]:
    before, now = by_identity(old.checks), by_identity(new.checks)
    partners, changes = _partners(before, now), []
    for key, check in now.items():
        partner = partners.get(key)
        changes += [*_verdict(partner, check), *_findings(partner, check, new.settings.get("strict") is True)]
        changes += _accuracy(partner, check) if partner else ()
    compared = {check.identity for check in partners.values()}
    for check in (check for key, check in before.items() if key not in compared):
        changes.append(Change("verdict", name_of(check), f"from {check.verdict} to absent", check.verdict != "not_run"))
        changes += (Change("not checked again", name_of(check), _said(finding)) for finding in check.findings)
    if new.incomplete:
        changes.append(Change("verdict", "the new run", new.incomplete, not old.incomplete))
    return sorted(changes, key=lambda change: (HEADINGS.index(change.heading), not change.is_regression))


def conclusion(changes: list[Change]) -> str:
    counts = ", ".join(f"{sum(c.heading == heading for c in changes)} {heading}" for heading in HEADINGS[:3])
    return f"Findings: {counts}. {'A' if any(change.is_regression for change in changes) else 'No'} regression."
