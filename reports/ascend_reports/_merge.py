"""Joins the parts of one check, which ran on several workers, in several shards or in several rounds."""

from collections.abc import Callable, Hashable, Iterable, Mapping, Sequence
from itertools import zip_longest
from operator import add
from typing import TypeVar

from msgspec.structs import replace

from ascend_reports._phrases import ALL_DECLINED
from ascend_reports._ranking import rank_of
from ascend_reports._results import (
    GRADES,
    WORST_FIRST,
    WORST_OUTCOME_FIRST,
    Check,
    DtypeCounts,
    Finding,
    KnownEntry,
    PassingDomain,
    Precision,
    ProjectTest,
    Score,
    Verdict,
)
from ascend_reports._same_bug import is_same_bug

_Key = TypeVar("_Key")
_Value = TypeVar("_Value")


def merge_by_identity(checks: Iterable[Check]) -> dict[tuple[str, ...], Check]:
    """Merges the checks that have one operator, implementation, target and domain."""
    merged: dict[tuple[str, ...], Check] = {}
    for check in checks:
        if check.identity in merged:
            check = merge_checks(merged[check.identity], check)
        merged[check.identity] = check
    return merged


def merge_checks(old: Check, new: Check) -> Check:
    """Merges two parts of one check. Every field of `Check` has a line here."""
    verdict, worst = _verdict(old, new)
    covered = _join(old.covered, new.covered, _union)
    return Check(
        operator=old.operator,
        implementation=old.implementation,
        target=old.target,
        only=old.only,
        verdict=verdict,
        reason=worst.reason,
        was_all_declined=verdict == "not_run" and _was_all_declined(worst),
        is_setup_error=old.is_setup_error or new.is_setup_error,
        findings=_findings(old.findings, new.findings),
        device="; ".join(_union(old.devices, new.devices)) or None,
        versions=new.versions | old.versions,
        domain=_union(old.domain, new.domain),
        notes=_union(old.notes, new.notes),
        not_checked=_union(old.not_checked, new.not_checked),
        seconds=old.seconds + new.seconds,
        cases=old.cases + new.cases,
        trivial_cases=old.trivial_cases + new.trivial_cases,
        kept_cases=old.kept_cases + new.kept_cases,
        cases_without_launch=old.cases_without_launch + new.cases_without_launch,
        cases_too_wide=old.cases_too_wide + new.cases_too_wide,
        cases_stopped=_add_counts(old.cases_stopped, new.cases_stopped),
        declined=_add_counts(old.declined, new.declined),
        laws=_add_counts(old.laws, new.laws),
        elements=old.elements + new.elements,
        unjudged_elements=old.unjudged_elements + new.unjudged_elements,
        launches=_launches(old.launches, new.launches),
        bound_used=_larger(old.bound_used, new.bound_used),
        bound_shares=[sum(counts) for counts in zip_longest(old.bound_shares, new.bound_shares, fillvalue=0)],
        precision=_join_rows(old.precision, new.precision, lambda row: (row.result, row.dtype), _worse_precision),
        scores=_join_rows(old.scores, new.scores, lambda row: row.name, _mean_score),
        known=_join_rows(old.known, new.known, lambda row: row.place, _known_entry),
        dtypes=_join(old.dtypes, new.dtypes, _dtype_counts),
        reached=_join(old.reached, new.reached, _add_counts),
        largest=_join(old.largest, new.largest, max),
        covered=covered,
        lines_never_run=_not_covered(_union(old.lines_never_run, new.lines_never_run), covered),
        branches_never_taken=_not_covered(_union(old.branches_never_taken, new.branches_never_taken), covered),
        specialisations=_join(old.specialisations, new.specialisations, max),
        on_chip_bytes=_join(old.on_chip_bytes, new.on_chip_bytes, max),
        on_chip_limit=old.on_chip_limit or new.on_chip_limit,
        tests=_join_rows(old.tests, new.tests, lambda row: row.id, _worse_test),
        family=old.family or new.family,
        ran_on_host=old.ran_on_host or new.ran_on_host,
        passing_domain=_passing_domain(old, new),
    )


def _verdict(old: Check, new: Check) -> tuple[Verdict, Check]:
    """Gives the worse verdict, and the part that explains it.

    A part that did not run makes the whole inconclusive, unless its cases were declined.
    """
    parts = [part for part in (old, new) if not (part.declined and _was_all_declined(part))] or [old]
    worst = min(parts, key=lambda part: WORST_FIRST.index(part.verdict))
    if worst.verdict == "not_run" and any(part.verdict != "not_run" for part in parts):
        return "inconclusive", worst
    return worst.verdict, worst


def _was_all_declined(part: Check) -> bool:
    # The counts alone cannot tell: the part may have been merged from a declined one and one that could not run.
    if part.verdict != "not_run":
        return False
    if part.was_all_declined is None:
        # Older results say it only in words.
        return (part.reason or "").startswith(ALL_DECLINED)
    return part.was_all_declined


def _findings(old: Sequence[Finding], new: Sequence[Finding]) -> list[Finding]:
    """Lists each bug once, with its simplest case. Two findings of one part are never merged with each other."""
    merged = list(old)
    unmatched = dict(enumerate(old))
    for finding in new:
        for number, twin in unmatched.items():
            if twin.known == finding.known and is_same_bug(twin, finding):
                simpler = min(twin, finding, key=_complexity)
                occurrences = twin.occurrences + finding.occurrences
                merged[number] = replace(simpler, occurrences=occurrences, tests=_union(twin.tests, finding.tests))
                del unmatched[number]
                break
        else:
            merged.append(finding)
    return sorted(merged, key=rank_of)


def _passing_domain(old: Check, new: Check) -> PassingDomain | None:
    """Keeps a passing domain only if every part that failed has found that same one."""
    domains = [part.passing_domain for part in (old, new) if part.verdict == "fail"]
    found = [domain for domain in domains if domain is not None]
    if not found or len(found) < len(domains) or found[0].only != found[-1].only:
        return None
    return PassingDomain(found[0].only, sum(domain.cases for domain in found))


def _complexity(finding: Finding) -> tuple[bool, tuple[bool, bool, int], int, int]:
    """Orders findings: shrunk ones first, then by their inputs, the length of the trigger and their size."""
    sizes = [value for value in finding.axes.values() if isinstance(value, int)]
    return finding.trigger is None, rank_of(finding), len(finding.trigger or ()), sum(sizes)


def _join(
    old: Mapping[_Key, _Value], new: Mapping[_Key, _Value], combine: Callable[[_Value, _Value], _Value]
) -> dict[_Key, _Value]:
    """Joins two mappings, and combines the values of a key that both have."""
    joined = dict(old)
    for key, value in new.items():
        joined[key] = combine(old[key], value) if key in old else value
    return joined


def _join_rows(
    old: Iterable[_Value],
    new: Iterable[_Value],
    key: Callable[[_Value], Hashable],
    combine: Callable[[_Value, _Value], _Value],
) -> list[_Value]:
    """Joins two tables, and combines the rows that have the same key."""
    old_rows = {key(row): row for row in old}
    new_rows = {key(row): row for row in new}
    return list(_join(old_rows, new_rows, combine).values())


def _add_counts(old: dict[str, int], new: dict[str, int]) -> dict[str, int]:
    return _join(old, new, add)


def _union(old: Iterable[str], new: Iterable[str]) -> list[str]:
    return list(dict.fromkeys([*old, *new]))


def _larger(old: float | None, new: float | None) -> float | None:
    return max((value for value in (old, new) if value is not None), default=None)


def _launches(old: int | None, new: int | None) -> int | None:
    """Adds two counts of launches. None means that the target does not count them."""
    if old is None and new is None:
        return None
    return (old or 0) + (new or 0)


def _not_covered(locations: list[str], covered: dict[str, list[str]]) -> list[str]:
    ran = {f"{file}:{place}" for file, places in covered.items() for place in places}
    return [location for location in locations if location not in ran]


def _dtype_counts(old: DtypeCounts, new: DtypeCounts) -> DtypeCounts:
    return DtypeCounts(
        cases=old.cases + new.cases,
        failing=old.failing + new.failing,
        excused=old.excused + new.excused,
        bound_used=_larger(old.bound_used, new.bound_used),
    )


def _worse_precision(old: Precision, new: Precision) -> Precision:
    return Precision(
        result=old.result,
        dtype=old.dtype,
        mare=max(old.mare, new.mare),
        mere=max(old.mere, new.mere),
        rmse=max(old.rmse, new.rmse),
        small_values=max(old.small_values, new.small_values),
        grade=min(old.grade, new.grade, key=GRADES.index),
    )


def _mean_score(old: Score, new: Score) -> Score:
    cases = max(old.cases + new.cases, 1)
    mean = (old.mean * old.cases + new.mean * new.cases) / cases
    identity = (old.identity * old.cases + new.identity * new.cases) / cases
    return Score(old.name, mean, identity, cases)


def _worse_test(old: ProjectTest, new: ProjectTest) -> ProjectTest:
    return min(old, new, key=lambda test: WORST_OUTCOME_FIRST.index(test.outcome))


def _known_entry(old: KnownEntry, new: KnownEntry) -> KnownEntry:
    return replace(old, cases=old.cases + new.cases, failing=old.failing + new.failing)
