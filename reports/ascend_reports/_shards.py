"""Joins the results of several runs, or of the shards of one run."""

import re
from collections.abc import Iterator, Mapping, Sequence
from typing import NamedTuple, TypeVar

from ascend_reports._merge import merge_by_identity
from ascend_reports._results import Check, Results
from ascend_reports._sources import merge_sources

_Value = TypeVar("_Value")
_SHARD_SETTINGS = ("shard", "plan")


class _ShardedRun(NamedTuple):
    """What the shards of one run have in common."""

    shard_count: int
    plan: str


def merge_results(runs: Sequence[Results]) -> Results:
    """Merges results into one. The shards of a run become that run, and a missing shard makes it incomplete."""
    if len(runs) == 1 and "shard" not in runs[0].settings:
        return runs[0]
    checks: list[Check] = []
    # The parts of a project's tests are joined, so that a kernel line that ran in any part counts as run.
    test_runs: list[Check] = []
    gaps = [run.incomplete for run in runs if run.incomplete]
    sharded: dict[_ShardedRun, dict[int, list[Check]]] = {}
    for run in runs:
        shard = re.fullmatch(r"(?P<number>\d{1,4})/(?P<count>\d{1,4})", str(run.settings.get("shard")))
        if shard is None:
            checks += [check for check in run.checks if not check.tests]
            test_runs += [check for check in run.checks if check.tests]
            continue
        shards = sharded.setdefault(_ShardedRun(int(shard["count"]), str(run.settings.get("plan"))), {})
        shards.setdefault(int(shard["number"]), []).extend(run.checks)
    for whole, shards in sharded.items():
        parts = [check for number in sorted(shards) for check in shards[number]]
        checks += merge_by_identity(parts).values()
        for number in range(1, whole.shard_count + 1):
            if number not in shards:
                gaps.append(f"shard {number}/{whole.shard_count} is missing")
    gaps += _unlike_shards(runs)
    checks += merge_by_identity(test_runs).values()
    settings = _list_differences([run.settings for run in runs])
    return Results(
        checks=checks,
        created=max(run.created for run in runs),
        settings={name: value for name, value in settings.items() if name not in _SHARD_SETTINGS},
        versions=_list_differences([run.versions for run in runs]),
        incomplete="; ".join(dict.fromkeys(gaps)) or None,
        required=sorted({name for run in runs for name in run.required}),
        sources=merge_sources(runs),
    )


def _list_differences(mappings: Sequence[Mapping[str, _Value]]) -> dict[str, _Value | str]:
    """Joins mappings. Where they have different values for a name, it gets a text that lists them all."""
    found: dict[str, dict[str, _Value]] = {}
    for mapping in mappings:
        for name, value in mapping.items():
            found.setdefault(name, {})[str(value)] = value
    joined: dict[str, _Value | str] = {}
    for name, values in found.items():
        if len(values) == 1:
            (joined[name],) = values.values()
        else:
            joined[name] = ", ".join(values)
    return joined


def _unlike_shards(runs: Sequence[Results]) -> Iterator[str]:
    """Lists the differences of version among shards. A seed gives other cases under another version."""
    for package in ("ascend-conformance", "hypothesis"):
        by_plan: dict[str, set[str]] = {}
        for run in runs:
            if "shard" in run.settings and package in run.versions:
                by_plan.setdefault(str(run.settings.get("plan")), set()).add(run.versions[package])
        for versions in by_plan.values():
            if len(versions) > 1:
                listed = " and ".join(sorted(versions))
                yield f"the shards ran with {package} {listed}, which draw different cases; run them with one version"
