"""Joins the parts of a check, and the results of several runs."""

import operator
import re
from collections.abc import Callable, Iterable, Mapping, Sequence
from itertools import zip_longest
from pathlib import PurePath
from typing import Any, TypeVar

from msgspec.structs import replace

from ascend_reports._results import (
    GRADES,
    WORST_FIRST,
    Check,
    DtypeCounts,
    Finding,
    KnownEntry,
    Precision,
    Results,
    Score,
    Verdict,
)

_Key = TypeVar("_Key")
_Value = TypeVar("_Value")


def _place(finding: Finding) -> object:
    """By the text of its line, so that edits elsewhere in the file do not make it another."""
    if finding.location is None:
        return finding.argument
    return PurePath(finding.location.rpartition(":")[0]).name, finding.source_line or finding.location


def is_same_fault(first: Finding, second: Finding) -> bool:
    """What either of them does not record, such as the trigger of a case that was not shrunk, cannot differ."""
    if (first.kind, _place(first)) != (second.kind, _place(second)):
        return False
    if None not in (first.variety, second.variety) and first.variety != second.variety:
        return False
    if first.trigger is None or second.trigger is None or first.location is not None:
        return True
    fewer, more = sorted((set(first.trigger), set(second.trigger)), key=len)
    return fewer == more or (bool(fewer) and fewer < more)


def _awkwardness(finding: Finding) -> tuple[bool, int, int]:
    axes = (finding.case or {}).get("axes")
    sizes = [value for value in axes.values() if isinstance(value, int)] if isinstance(axes, dict) else []
    return finding.trigger is None, len(finding.trigger or ()), sum(sizes)


def _findings(old: Sequence[Finding], new: Sequence[Finding]) -> list[Finding]:
    merged, unmatched = list(old), list(range(len(old)))
    for finding in new:
        alike = (n for n in unmatched if (old[n].known, old[n].location) == (finding.known, finding.location))
        twin = next((number for number in alike if is_same_fault(old[number], finding)), None)
        if twin is None:
            merged.append(finding)
        else:
            unmatched.remove(twin)
            occurrences = old[twin].occurrences + finding.occurrences
            merged[twin] = replace(min(old[twin], finding, key=_awkwardness), occurrences=occurrences)
    return sorted(merged, key=lambda finding: (finding.known is not None, finding.severity))


def _joined(
    old: Mapping[_Key, _Value], new: Mapping[_Key, _Value], join: Callable[[_Value, _Value], _Value]
) -> dict[_Key, _Value]:
    return {**old, **{key: join(old[key], value) if key in old else value for key, value in new.items()}}


def _rows(old: Iterable[_Value], new: Iterable[_Value], key: Any, join: Callable[[_Value, _Value], _Value]) -> Any:
    return list(_joined({key(row): row for row in old}, {key(row): row for row in new}, join).values())


def _union(old: Iterable[str], new: Iterable[str]) -> list[str]:
    return list(dict.fromkeys([*old, *new]))


def _larger(old: float | None, new: float | None) -> float | None:
    return max((value for value in (old, new) if value is not None), default=None)


def _summed(old: Any, new: Any, *names: str) -> dict[str, Any]:
    return {name: getattr(old, name) + getattr(new, name) for name in names}


def _dtype_counts(old: DtypeCounts, new: DtypeCounts) -> DtypeCounts:
    counts = _summed(old, new, "cases", "failing", "excused")
    return DtypeCounts(**counts, bound_used=_larger(old.bound_used, new.bound_used))


def _precision(old: Precision, new: Precision) -> Precision:
    worst = {name: max(getattr(old, name), getattr(new, name)) for name in ("mare", "mere", "rmse", "small_values")}
    return replace(old, **worst, grade=min(old.grade, new.grade, key=GRADES.index))


def _score(old: Score, new: Score) -> Score:
    cases = max(old.cases + new.cases, 1)
    mean, identity = (
        sum(getattr(row, name) * row.cases for row in (old, new)) / cases for name in ("mean", "identity")
    )
    return Score(old.name, mean, identity, cases)


def _known(old: KnownEntry, new: KnownEntry) -> KnownEntry:
    return replace(old, **_summed(old, new, "cases", "failing"))


def _verdict(old: Check, new: Check) -> tuple[Verdict, str | None]:
    """A part that did not run leaves the whole undecided, unless it only had its cases declined."""
    parts = [part for part in (old, new) if part.verdict != "not_run" or not part.declined] or [old]
    worst = min(parts, key=lambda part: WORST_FIRST.index(part.verdict))
    is_mixed = worst.verdict == "not_run" and any(part.verdict != "not_run" for part in parts)
    return "inconclusive" if is_mixed else worst.verdict, worst.reason


def merge_checks(old: Check, new: Check) -> Check:
    """Of one implementation on one target. Precision ratios are the worst of the two."""
    verdict, reason = _verdict(old, new)
    covered = _joined(old.covered, new.covered, _union)
    ran = {f"{file}:{place}" for file, places in covered.items() for place in places}
    sums = ("cases", "trivial_cases", "kept_cases", "seconds")
    gaps = ("cases_without_launch", "cases_too_wide", "elements", "unjudged_elements")
    return replace(
        old,
        **_summed(old, new, *sums, *gaps),
        cases_stopped=_joined(old.cases_stopped, new.cases_stopped, operator.add),
        **{name: _union(getattr(old, name), getattr(new, name)) for name in ("domain", "notes", "not_checked")},
        **{name: _joined(getattr(old, name), getattr(new, name), operator.add) for name in ("declined", "laws")},
        **{n: _joined(getattr(old, n), getattr(new, n), max) for n in ("largest", "specialisations", "on_chip_bytes")},
        **{
            name: [place for place in _union(getattr(old, name), getattr(new, name)) if place not in ran]
            for name in ("lines_never_run", "branches_never_taken")
        },
        verdict=verdict,
        reason=reason,
        is_setup_error=old.is_setup_error or new.is_setup_error,
        findings=_findings(old.findings, new.findings),
        device="; ".join(_union(*(part.device.split("; ") if part.device else () for part in (old, new)))) or None,
        versions=new.versions | old.versions,
        launches=None if old.launches is new.launches is None else (old.launches or 0) + (new.launches or 0),
        bound_used=_larger(old.bound_used, new.bound_used),
        precision=_rows(old.precision, new.precision, operator.attrgetter("result", "dtype"), _precision),
        scores=_rows(old.scores, new.scores, operator.attrgetter("name"), _score),
        known=_rows(old.known, new.known, operator.attrgetter("place"), _known),
        dtypes=_joined(old.dtypes, new.dtypes, _dtype_counts),
        bound_shares=[sum(counts) for counts in zip_longest(old.bound_shares, new.bound_shares, fillvalue=0)],
        reached=_joined(old.reached, new.reached, lambda some, more: _joined(some, more, operator.add)),
        covered=covered,
        on_chip_limit=old.on_chip_limit or new.on_chip_limit,
    )


def merge_by_identity(checks: Iterable[Check]) -> dict[tuple[str, ...], Check]:
    merged: dict[tuple[str, ...], Check] = {}
    for check in checks:
        merged[check.identity] = merge_checks(merged[check.identity], check) if check.identity in merged else check
    return merged


def _shared(mappings: Sequence[Mapping[str, Any]]) -> dict[str, Any]:
    """Where they differ, each value is listed."""
    values: dict[str, dict[str, Any]] = {}
    for mapping in mappings:
        for name, value in mapping.items():
            values.setdefault(name, {})[str(value)] = value
    return {name: ", ".join(found) if len(found) > 1 else next(iter(found.values())) for name, found in values.items()}


def merge_results(runs: Sequence[Results]) -> Results:
    """The shards of one run become that run, and a shard that is missing makes it incomplete."""
    if len(runs) == 1 and "shard" not in runs[0].settings:
        return runs[0]
    checks: list[Check] = []
    gaps = [run.incomplete for run in runs if run.incomplete]
    sharded: dict[tuple[int, str], dict[int, list[Check]]] = {}
    for run in runs:
        if shard := re.fullmatch(r"(\d{1,4})/(\d{1,4})", str(run.settings.get("shard"))):
            whole = int(shard[2]), str(run.settings.get("plan"))
            sharded.setdefault(whole, {}).setdefault(int(shard[1]), []).extend(run.checks)
        else:
            checks += run.checks
    for (count, _), shards in sharded.items():
        checks += merge_by_identity(check for number in sorted(shards) for check in shards[number]).values()
        gaps += [f"shard {number}/{count} is missing" for number in range(1, count + 1) if number not in shards]
    return Results(
        checks=checks,
        created=max(run.created for run in runs),
        settings=_shared([{n: v for n, v in run.settings.items() if n not in ("shard", "plan")} for run in runs]),
        versions=_shared([run.versions for run in runs]),
        incomplete="; ".join(dict.fromkeys(gaps)) or None,
        required=sorted({name for run in runs for name in run.required}),
    )
